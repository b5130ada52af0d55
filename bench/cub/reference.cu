// A device copy and CUB's primitives, timed on memory that bench/operations lends.
#include <algorithm>
#include <cub/cub.cuh>
#include <string>
#include <vector>

namespace {

struct above_half {
    __device__ bool operator()(float value) const { return value > 0.5f; }
};

cudaError_t run(const std::string &name, void *scratch, size_t &bytes, const float *in, float *out, int n) {
    int *counts = reinterpret_cast<int *>(out + n - 256);
    if (name == "sum")
        return cub::DeviceReduce::Sum(scratch, bytes, in, out, n);
    if (name == "scan")
        return cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n);
    if (name == "select")
        return cub::DeviceSelect::If(scratch, bytes, in, out, counts, n, above_half());
    if (name == "histogram")
        return cub::DeviceHistogram::HistogramEven(scratch, bytes, in, counts, 257, 0.0f, 1.0f, n);
    if (name == "sort")
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, n);
    return cudaMemcpyAsync(out, in, sizeof(float) * n, cudaMemcpyDeviceToDevice);
}

} // namespace

// The median of `runs` times in milliseconds, or -1.
extern "C" double reference_time(const char *name, const float *in, float *out, int n, int runs) {
    size_t bytes = 0;
    void *scratch = nullptr;
    cudaEvent_t start, stop;
    run(name, nullptr, bytes, in, out, n);
    cudaMalloc(&scratch, bytes + 1);
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    std::vector<float> times(runs);
    for (float &time : times) {
        cudaEventRecord(start);
        run(name, scratch, bytes, in, out, n);
        cudaEventRecord(stop);
        cudaEventSynchronize(stop);
        cudaEventElapsedTime(&time, start, stop);
    }
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
    cudaFree(scratch);
    std::sort(times.begin(), times.end());
    return cudaGetLastError() == cudaSuccess ? times[runs / 2] : -1;
}
