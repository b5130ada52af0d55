/* A kernel and a fused array program, on the best device that this machine has. */
#include <kiln.h>

#include <stdio.h>
#include <stdlib.h>

int main(void) {
    enum { n = 1 << 20 };
    static float xs[n], ys[n];
    for (int i = 0; i < n; i++) {
        xs[i] = (float)(i % 100);
        ys[i] = 1;
    }
    kiln_device *dev = kiln_open(NULL);
    kiln_array *x = kiln_upload(dev, "float", KILN_SHAPE(n), xs, sizeof xs);
    kiln_array *y = kiln_upload(dev, "float", KILN_SHAPE(n), ys, sizeof ys);

    kiln_program *program = kiln_compile(dev, KILN_C(
        __global__ void saxpy(float a, const float *x, float *y, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) y[i] += a * x[i];
        }), NULL);
    kiln_launch(kiln_kernel_get(program, "saxpy"), KILN_GRID(.threads = KILN_DIM(n)), 2.0f, x, y, n);

    kiln_array *gap = kiln_map(KILN_C(float (float a, float b) { return fabsf(a - b); }), x, y);
    float widest;
    if (kiln_read(kiln_fold("max", 0, gap, KILN_ALL), &widest, sizeof widest) != KILN_OK) {
        fprintf(stderr, "%s\n", kiln_error());
        kiln_close(dev);
        return EXIT_FAILURE;
    }
    printf("widest gap between x and 2x + 1: %g\n", widest);
    kiln_properties device = kiln_properties_of(dev);
    printf("ran on %s (%s)\n", device.name, device.model);
    kiln_close(dev);
    return widest == 100 ? EXIT_SUCCESS : EXIT_FAILURE;
}
