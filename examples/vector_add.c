/* The smallest kernel program: compile, upload, launch, read. */
#include "common/example.h"

#include <stdio.h>
#include <stdlib.h>

static const char source[] = KILN_C(
    __global__ void add(const float *a, const float *b, float *sum, size_t n) {
        size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) sum[i] = a[i] + b[i];
    });

int main(int argc, char **argv) {
    int n = 1000000;
    const option_spec options[] = {{"length", "elements in each vector", .size = &n}, {0}};
    parse_options(argc, argv, "Adds the vectors a[i] = i and b[i] = i % 7 / 4.", options);

    /* The compile goes on while the host fills the vectors. */
    kiln_device *dev = kiln_open(NULL);
    kiln_program *program = kiln_compile(dev, source, NULL);

    size_t bytes = n * sizeof(float);
    float *values = resize(NULL, n, sizeof *values);
    for (int i = 0; i < n; i++)
        values[i] = (float)i;
    kiln_array *a = kiln_upload(dev, "float", KILN_SHAPE(n), values, bytes);
    for (int i = 0; i < n; i++)
        values[i] = (float)(i % 7) / 4;
    kiln_array *b = kiln_upload(dev, "float", KILN_SHAPE(n), values, bytes);
    kiln_array *sum = kiln_zeros(dev, "float", KILN_SHAPE(n));

    kiln_launch(kiln_kernel_get(program, "add"), KILN_GRID(.threads = KILN_DIM(n)), a, b, sum, n);
    check(kiln_read(sum, values, bytes)); /* This reports a failure of any call above. */

    double total = 0;
    for (int i = 0; i < n; i++)
        total += values[i];
    printf("last: %.2f\ntotal: %.2f\n", values[n - 1], total);
    free(values);
    report(dev);
    kiln_close(dev);
}
