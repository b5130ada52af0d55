// A whole CUDA program, of which kiln compiles the device's part.
// clang-format off
#include <cuda_runtime.h>
#include <getopt.h>
#include <iostream>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <vector>

#define CHECK(call) check(call, __LINE__)

static void check(cudaError_t status, int line) {
    if (status != cudaSuccess) {
        fprintf(stderr, "line %d: %s\n", line, cudaGetErrorString(status));
        exit(1);
    }
}

double processor_seconds() { return (double)clock() / CLOCKS_PER_SEC; }
double wall_seconds() { return omp_get_wtime(); }

void save(FILE *file, const std::vector<int> &values);
__host__ int reference(int x) { return 2 * x; }
static inline int twice(int x) { return x + x; }

__global__ void program(int three, int *failed, int *count) {
    *failed = twice(three) == 6 ? 0 : __LINE__;
    ++*count;
}

static void run(int *results) {
    program<<<1, 1>>>(3, results, results + 1);
    CHECK(cudaDeviceSynchronize());
}

int main() {
    int *results;
    CHECK(cudaMallocManaged(&results, 2 * sizeof(int)));
    run(results);
    std::cout << (twice(1) == reference(1)) << std::endl;
    return results[0];
}
