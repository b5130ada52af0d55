// The kernel that the page on shipping embeds.
template <class T> __global__ void blur(const T *in, T *out) {
    int i = threadIdx.x;
    out[i] = (in[i] + in[i + 1]) / 2;
}
