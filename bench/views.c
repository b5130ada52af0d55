/* What checked views cost on kernels that are bound by memory. Each kernel is written twice, with raw
 * pointers and with views, and both must give the same bits. The two take turns, and each keeps its best
 * time.
 *
 *     views [LOG2_ELEMENTS]
 */
#include <kiln.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 15, COLUMNS = 4096 };

static const char source[] = "#define X int(blockIdx.x * blockDim.x + threadIdx.x)\n"
                             "#define Y int(blockIdx.y * blockDim.y + threadIdx.y)\n"
                             "typedef kiln_view<const float, 1> Vector;\n"
                             "typedef kiln_view<const float, 2> Matrix;\n"
                             "__global__ void saxpy_raw(const float *x, float *y, int n, int) {\n"
                             "    if (X < n) y[X] += 2 * x[X];\n"
                             "}\n"
                             "__global__ void saxpy_view(Vector x, kiln_view<float, 1> y, int n, int) {\n"
                             "    if (X < n) y(X) += 2 * x(X);\n"
                             "}\n"
                             "__global__ void copy_raw(const float *x, float *y, int w, int h) {\n"
                             "    if (X < w && Y < h) y[Y * w + X] = x[Y * w + X];\n"
                             "}\n"
                             "__global__ void copy_view(Matrix x, kiln_view<float, 2> y, int w, int h) {\n"
                             "    if (X < w && Y < h) y(Y, X) = x(Y, X);\n"
                             "}\n"
                             "__global__ void gather_raw(const float *x, float *y, int n, int) {\n"
                             "    if (X < n) y[X] = x[X * 40503U & (n - 1)];\n"
                             "}\n"
                             "__global__ void gather_view(Vector x, kiln_view<float, 1> y, int n, int) {\n"
                             "    if (X < n) y(X) = x(X * 40503U & (n - 1));\n"
                             "}\n";

static void check(bool passed) {
    if (!passed) {
        fprintf(stderr, "%s\n", kiln_error());
        exit(1);
    }
}

static void compare(kiln_device *dev, kiln_program *program, const char *name, int width, int height) {
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_shape shape = height > 1 ? KILN_SHAPE(height, width) : KILN_SHAPE(width);
    kiln_array *x =
        kiln_generate(dev, KILN_SHAPE((int64_t)width * height), "float (int64_t i) { return i % 1000; }");
    x = kiln_reshape(x, shape);
    kiln_array *y[] = {kiln_zeros(dev, "float", shape), kiln_zeros(dev, "float", shape)};
    check(kiln_eval(x, y[0], y[1]) == KILN_OK);
    double best[] = {1e30, 1e30};
    for (int turn = 0; turn < 2 * ROUNDS; turn++) {
        char kernel[32];
        snprintf(kernel, sizeof kernel, "%s_%s", name, turn % 2 ? "view" : "raw");
        kiln_kernel *k = kiln_kernel_get(program, kernel);
        double ms = 0;
        kiln_event *timer = kiln_timer_start(dev, NULL);
        check(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(width, height)), x, y[turn % 2], width, height) ==
              KILN_OK);
        check(kiln_timer_stop(timer, &ms) == KILN_OK && kiln_wait(dev) == KILN_OK);
        best[turn % 2] = ms < best[turn % 2] ? ms : best[turn % 2];
    }
    int differs = 1;
    check(kiln_read(kiln_max(kiln_map("int (float a, float b) { return a != b; }", y[0], y[1]), KILN_ALL),
                    &differs, sizeof differs) == KILN_OK);
    printf("%-8s %10.3f %10.3f %+9.1f%%%s\n", name, best[0], best[1], 100 * (best[1] / best[0] - 1),
           differs ? "  WRONG" : "");
    if (differs)
        exit(1);
    kiln_scope_end(scope);
}

int main(int argc, char **argv) {
    kiln_device *dev = kiln_open(NULL);
    check(dev != NULL);
    kiln_properties device = kiln_properties_of(dev);
    long power = argc > 1 ? strtol(argv[1], NULL, 10) : device.host_memory ? 26 : 27;
    if (power < 13 || power > 30) {
        fputs("usage: views [LOG2_ELEMENTS], from 13 to 30\n", stderr);
        return 2;
    }
    int count = 1 << power;
    kiln_program *program = kiln_compile(dev, source, NULL);
    printf("%s, 2^%ld floats\n%-8s %10s %10s %10s\n", device.model, power, "kernel", "raw ms", "view ms",
           "cost");
    compare(dev, program, "saxpy", count, 1);
    compare(dev, program, "copy", COLUMNS, count / COLUMNS);
    compare(dev, program, "gather", count, 1);
    kiln_close(dev);
    return 0;
}
