/* The code of the pages on arrays and on control. */
#include "page.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#include <control.h>

static void recurrence(void **state) {
    kiln_device *dev = *state;
    kiln_array *x = kiln_full(dev, "float", KILN_SHAPE(8), 2), *y = kiln_full(dev, "float", KILN_SHAPE(8), 1);
#include <arrays.arrays.inc>
    assert_elements(float, h, (2 << i) - 1);
}

static void stencils(void **state) {
    kiln_array *u = counting(*state, "float", KILN_SHAPE(2, 2), 0);
    {
#include <arrays.stencils.inc>
    }
    float *cells = read_all(u, sizeof *cells);
    for (int i = 0; i < 4; i++)
        assert_float_equal(cells[i], 1.5, 1e-5);
    free(cells);
}

static void ownership(void **state) {
    kiln_device *dev = *state;
    kiln_array *x = counting(dev, "float", KILN_SHAPE(5), 0);
    int steps = 3;
#include <arrays.ownership_and_values.inc>
    assert_elements(float, x, i - 2);
}

static void functions(void **state) {
    kiln_device *dev = *state;
    kiln_array *x = counting(dev, "float", KILN_SHAPE(5), 0), *y = counting(dev, "float", KILN_SHAPE(5), 10);
#include <control.functions.inc>
    assert_elements(float, out[0], 2 * (i - 2));
    assert_elements(float, out[1], 12);
}

static void loops(void **state) {
    kiln_device *dev = *state;
    kiln_array *roots = counting(dev, "double", KILN_SHAPE(5), 1), *a = kiln_map("*", roots, roots);
#include <control.repeat_while_and_if.inc>
    assert_elements(double, x, i + 1);
}

static void recordings(void **state) {
    kiln_device *dev = *state;
    kiln_kernel *relax = kernel_from(dev, KILN_C(__global__ void k(const int *from, int *to, int n) {
                                         if (threadIdx.x < n && blockIdx.x == 0)
                                             to[threadIdx.x] = from[threadIdx.x] + 1;
                                     }));
    int n = 2, frames = 3, pixels[2];
    size_t bytes = sizeof pixels;
    kiln_array *u = zero_ints(dev, n), *v = zero_ints(dev, n);
#include <control.recordings.inc>
    assert_int_equal(pixels[1], 300);
}

static void transfers(void **state) {
    kiln_device *dev = *state;
    int n = 100, chunks = 5;
    size_t bytes = n * sizeof(float);
    float *in = kiln_pinned_new(dev, chunks * bytes), *out = kiln_pinned_new(dev, chunks * bytes);
    assert_made(in);
    assert_made(out);
    for (int i = 0; i < chunks * n; i++)
        in[i] = (float)i;
    const char *fn = "float (float x) { return 2 * x; }";
#include <control.asynchronous_transfers.inc>
    for (int i = 0; i < chunks * n; i++)
        assert_true(out[i] == 2 * in[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(recurrence), cmocka_unit_test(stencils),
                                       cmocka_unit_test(ownership),  cmocka_unit_test(functions),
                                       cmocka_unit_test(loops),      cmocka_unit_test(recordings),
                                       cmocka_unit_test(transfers)};
    return RUN_ON_EACH_DEVICE(tests);
}
