/* CUDA kernels on the CPU device, each beside its reference: plain OpenMP loops, the compiler alone, and PoCL
 * where it is installed. Each figure is the best of several turns, and the two sides take turns. */
#include <kiln.h>

#include "base/system.h"
#include "base/thread.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 1 << 24, SIDE = 4096, ORDER = 512, TILE = 16 };

static kiln_device *dev;
static float *x, *y;

static void check(bool passed) {
    if (!passed) {
        fprintf(stderr, "%s\n", kiln_error());
        exit(1);
    }
}

static void compare(const char *name, double target, int turns, void (*ours)(void), void (*theirs)(void)) {
    double best[2] = {INFINITY, INFINITY};
    for (int turn = 0; turn < 2 * turns; turn++) {
        double start = kiln__now();
        (turn % 2 ? theirs : ours)();
        best[turn % 2] = fmin(best[turn % 2], kiln__now() - start);
    }
    printf("%-44s %9.3f ms %9.3f ms %6.2fx  (target %.1fx)\n", name, best[0] * 1e3, best[1] * 1e3,
           best[0] / best[1], target);
}

/* ---- Kernels ---- */

#define SAXPY                                                                                                \
    "__global__ void saxpy(float a, const float *x, float *y, int n) {\n"                                    \
    "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"                                                   \
    "    if (i < n) y[i] += a * x[i];\n"                                                                     \
    "}\n"

/* The same text is OpenCL C under a few macros. */
#define PRODUCT                                                                                              \
    "__global__ void product(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *c, int n) {\n"      \
    "    __shared__ float left[16][16], right[16][16];\n"                                                    \
    "    int tx = THREAD(x, 0), ty = THREAD(y, 1), row = BLOCK(y, 1) * 16 + ty, col = BLOCK(x, 0) * 16 + "   \
    "tx;\n"                                                                                                  \
    "    float sum = 0;\n"                                                                                   \
    "    for (int t = 0; t < n; t += 16) {\n"                                                                \
    "        left[ty][tx] = a[row * n + t + tx];\n"                                                          \
    "        right[ty][tx] = b[(t + ty) * n + col];\n"                                                       \
    "        __syncthreads();\n"                                                                             \
    "        for (int k = 0; k < 16; k++) sum += left[ty][k] * right[k][tx];\n"                              \
    "        __syncthreads();\n"                                                                             \
    "    }\n"                                                                                                \
    "    c[row * n + col] = sum;\n"                                                                          \
    "}\n"

static const char source[] = SAXPY
    "template <class I> __global__ void strided(float a, const float *x, float *y, I n) {\n"
    "    for (I i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)\n"
    "        y[i] += a * x[i];\n"
    "}\n"
    "__global__ void blur(const float *x, float *y, int n) {\n"
    "    int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;\n"
    "    if (r < 1 || c < 1 || r >= n - 1 || c >= n - 1) return;\n"
    "    y[r * n + c] = x[r * n + c - 1] + x[r * n + c + 1] + x[(r - 1) * n + c] + x[(r + 1) * n + c];\n"
    "}\n"
    "#define GLOBAL\n#define THREAD(axis, number) threadIdx.axis\n#define BLOCK(axis, number) "
    "blockIdx.axis\n" PRODUCT;

static kiln_kernel *kernel;
static kiln_grid grid;
static int length;

static void launch_saxpy(void) { check(kiln_launch(kernel, grid, 2.0f, x, y, length) == KILN_OK); }
static void launch_blur(void) { check(kiln_launch(kernel, grid, x, y, SIDE) == KILN_OK); }
static void launch_product(void) {
    check(kiln_launch(kernel, grid, x, x + ORDER * ORDER, y, ORDER) == KILN_OK);
}

static void loop_saxpy(void) {
    const float *from = x;
    float *to = y;
#pragma omp parallel for simd
    for (int i = 0; i < length; i++)
        to[i] += 2.0f * from[i];
}

static void loop_blur(void) {
    const float *from = x;
    float *to = y;
#pragma omp parallel for
    for (int r = 1; r < SIDE - 1; r++)
        for (int i = r * SIDE + 1; i < (r + 1) * SIDE - 1; i++)
            to[i] = from[i - 1] + from[i + 1] + from[i - SIDE] + from[i + SIDE];
}

/* ---- Compiling ---- */

static char *folder;

static void compile_kernel(void) {
    char text[512];
    snprintf(text, sizeof text, SAXPY "// %.9f", kiln__now());
    kiln_program *program = kiln_compile(dev, text, NULL);
    check(kiln_kernel_get(program, "saxpy") != NULL);
    kiln_program_release(program);
}

static void compile_loop(void) {
    char input[4096], output[4096];
    snprintf(input, sizeof input, "%s/loop.cpp", folder);
    snprintf(output, sizeof output, "%s/loop.so", folder);
    kiln__span loop = kiln__span_of("void saxpy(float a, const float *x, float *y, int n) {"
                                    "for (int i = 0; i < n; i++) y[i] += a * x[i]; }");
    const char *compiler = kiln__environment("KILN_CXX");
    const char *argv[] = {
        compiler ? compiler : "c++", "-O3", "-march=native", "-shared", "-fPIC", input, "-o", output, NULL};
    kiln__text log = {0};
    int code = 0;
    check(!kiln__file_publish(input, 1, &loop, true) && !kiln__process_run(argv, 60, &log, &code) && !code);
    kiln__text_free(&log);
}

/* ---- PoCL, opened at run time ---- */

static kiln__library *opencl;
static void *cl_queue, *cl_kernel, *cl_buffers[3];
#define CL(Result, name, ...) ((Result(*)(__VA_ARGS__))kiln__library_symbol(opencl, #name))

static bool open_pocl(void) {
    enum { DEVICE_CPU = 2, COPY_HOST_POINTER = 32 };
    void *platforms[8], *device = NULL;
    unsigned count = 0;
    if (!(opencl = kiln__library_open("libOpenCL.so.1")) ||
        CL(int, clGetPlatformIDs, unsigned, void **, unsigned *)(8, platforms, &count))
        return false;
    for (unsigned i = 0; i < count && i < 8 && !device; i++)
        CL(int, clGetDeviceIDs, void *, uint64_t, unsigned, void **, void *)
    (platforms[i], DEVICE_CPU, 1, &device, NULL);
    if (!device)
        return false;
    const char *text = "#define __global__ __kernel\n#define GLOBAL __global\n#define __shared__ __local\n"
                       "#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)\n#define THREAD(axis, number) "
                       "get_local_id(number)\n"
                       "#define BLOCK(axis, number) get_group_id(number)\n" PRODUCT;
    void *context = CL(void *, clCreateContext, void *, unsigned, void **, void *, void *,
                       void *)(NULL, 1, &device, NULL, NULL, NULL);
    void *program = CL(void *, clCreateProgramWithSource, void *, unsigned, const char **, void *,
                       void *)(context, 1, &text, NULL, NULL);
    if (CL(int, clBuildProgram, void *, unsigned, void **, const char *, void *, void *)(program, 1, &device,
                                                                                         "", NULL, NULL))
        return false;
    cl_queue = CL(void *, clCreateCommandQueue, void *, void *, uint64_t, void *)(context, device, 0, NULL);
    cl_kernel = CL(void *, clCreateKernel, void *, const char *, void *)(program, "product", NULL);
    int (*set_argument)(void *, unsigned, size_t, void *) =
        CL(int, clSetKernelArg, void *, unsigned, size_t, void *);
    int failed = set_argument(cl_kernel, 3, sizeof(int), &(int){ORDER});
    for (unsigned i = 0; i < 3; i++) {
        cl_buffers[i] = CL(void *, clCreateBuffer, void *, uint64_t, size_t, void *, void *)(
            context, COPY_HOST_POINTER, sizeof(float) * ORDER * ORDER, x + i * ORDER * ORDER, NULL);
        failed |= set_argument(cl_kernel, i, sizeof(void *), &cl_buffers[i]);
    }
    return !failed;
}

static void pocl_product(void) {
    const size_t global[] = {ORDER, ORDER}, local[] = {TILE, TILE};
    check(!CL(int, clEnqueueNDRangeKernel, void *, void *, unsigned, void *, const size_t *, const size_t *,
              unsigned, void *, void *)(cl_queue, cl_kernel, 2, NULL, global, local, 0, NULL, NULL) &&
          !CL(int, clFinish, void *)(cl_queue));
}

static void choose(kiln_program *program, const char *name, int elements, kiln_grid shape) {
    check((kernel = kiln_kernel_get(program, name)) != NULL);
    length = elements;
    grid = shape;
}

int main(void) {
    check((folder = kiln__scratch_folder_new()) && !setenv("KILN_CACHE_DIR", folder, 1) &&
          (dev = kiln_open("cpu")));
    check((x = kiln_pinned_new(dev, N * sizeof *x)) && (y = kiln_pinned_new(dev, N * sizeof *y)));
    for (int i = 0; i < N; i++)
        x[i] = y[i] = (float)(i % 7);
    kiln_program *p = kiln_compile(dev, source, NULL);
    kiln_grid fixed = KILN_GRID(.blocks = KILN_DIM(256), .block = KILN_DIM(256));

    printf("%-44s %12s %12s\n", "", "kiln", "reference");
    choose(p, "saxpy", N, KILN_GRID(.threads = KILN_DIM(N)));
    compare("saxpy, 2^24 floats / OpenMP", 1.1, 30, launch_saxpy, loop_saxpy);
    choose(p, "saxpy", N / 64, KILN_GRID(.threads = KILN_DIM(N / 64)));
    compare("saxpy, 2^18 floats / OpenMP", 1.5, 100, launch_saxpy, loop_saxpy);
    choose(p, "strided<int>", N, fixed);
    compare("grid-stride, int, 256 blocks / OpenMP", 1.5, 20, launch_saxpy, loop_saxpy);
    choose(p, "strided<int>", N, KILN_GRID(.threads = KILN_DIM(N)));
    compare("grid-stride, int, one turn / OpenMP", 1.5, 20, launch_saxpy, loop_saxpy);
    choose(p, "strided<unsigned>", N, fixed);
    compare("grid-stride, unsigned, 256 blocks / OpenMP", 1.5, 20, launch_saxpy, loop_saxpy);
    choose(p, "strided<size_t>", N, fixed);
    compare("grid-stride, size_t, 256 blocks / OpenMP", 1.5, 20, launch_saxpy, loop_saxpy);
    choose(p, "blur", N, KILN_GRID(.threads = KILN_DIM(SIDE, SIDE)));
    compare("stencil, 4096^2 / OpenMP", 1.5, 20, launch_blur, loop_blur);
    choose(p, "blur", N, KILN_GRID(.threads = KILN_DIM(SIDE, SIDE), .block = KILN_DIM(TILE, TILE)));
    compare("stencil, 4096^2, 16 x 16 blocks / OpenMP", 1.5, 20, launch_blur, loop_blur);
    compare("compile saxpy / the compiler on its loop", 1.3, 8, compile_kernel, compile_loop);

    choose(p, "product", 0, KILN_GRID(.threads = KILN_DIM(ORDER, ORDER), .block = KILN_DIM(TILE, TILE)));
    if (open_pocl())
        compare("tiled product, 512^2 / PoCL", 1.2, 8, launch_product, pocl_product);
    else
        puts("tiled product: skipped, since PoCL is not installed");
    kiln_close(dev);
    kiln__scratch_folder_remove(folder);
    free(folder);
    return 0;
}
