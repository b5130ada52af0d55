/* kiln run examples/saxpy.cu saxpy --threads 1000 2.5 x.npy out.npy=y.npy 1000 */
__global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}
