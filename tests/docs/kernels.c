/* The code of the README and of the pages on kernels, source and shipping. */
#include "page.h"

#include <readme.h>
#include <shipping.h>
#include <unistd.h>

static void readme(void **state) {
    (void)state;
    int n = 3;
    float xs[] = {1, 2, 3}, ys[] = {10, 30, 20};
#include <readme.kiln.inc>
    assert_true(widest == 32);
}

static void first_kernel(void **state) {
    (void)state;
    int n = 3;
    float xs[] = {1, 2, 3}, ys[] = {10, 30, 20};
#include <kernels.kernels.inc>
    assert_memory_equal(ys, ((float[]){12, 34, 26}), sizeof ys);
}

static void compiling(void **state) {
    const char *shapes_text = "enum { SIDES = 4 };";
#include <kernels.compiling.inc>
    const char *source = "#include \"shapes.h\"\n__global__ void k(int *out) { *out = SIDES * TILE; }";
    assert_int_equal(result_of(*state, kiln_compile(*state, source, &options), "k"), 64);
}

static void variables(void **state) {
    kiln_program *p = kiln_compile(*state,
                                   "namespace filter { __constant__ float taps[5]; }\n"
                                   "__global__ void k(int *out) { *out = filter::taps[4]; }",
                                   NULL);
    float taps[] = {1, 2, 3, 4, 5};
#include <kernels.variables.inc>
    assert_int_equal(result_of(*state, p, "k"), 5);
}

static void linking(void **state) {
    const char *ptx_text = ".version 8.0\n.target sm_70\n.address_size 64\n"
                           ".visible .func (.param .b32 r) seven() { st.param.b32 [r], 7; ret; }\n";
    const char *dir = support_temp_dir();
    support_write_file(dir, "helpers.cu", "__device__ int six() { return 6; }");
#include <kernels.linking.inc>
    char before[4096];
    assert_true(getcwd(before, sizeof before) && chdir(dir) == 0);
    kiln_program *p = kiln_compile(*state,
                                   "__device__ int six(); extern \"C\" __device__ int seven();\n"
                                   "__global__ void k(int *out) { *out = six() * seven(); }",
                                   &options);
    assert_int_equal(chdir(before), 0);
    if (kiln_properties_of(*state).host_memory) {
        assert_null(kiln_kernel_get(p, "k"));
        assert_error_has("link");
    } else {
        assert_int_equal(result_of(*state, p, "k"), 42);
    }
}

static void streams(void **state) {
    kiln_device *dev = *state;
    kiln_kernel *k = kernel_from(dev, "__global__ void k(int *x) { *x = *x * 2 + 1; }");
    kiln_stream *producer = kiln_stream_new(dev), *consumer = kiln_stream_new(dev);
    int *x = kiln_pinned_new(dev, sizeof *x);
    assert_made(x);
    *x = 0;
    kiln_grid grid = ONE_THREAD;
    grid.stream = producer;
    assert_ok(kiln_launch(k, grid, x));
#include <kernels.streams_events_and_pinned_memory.inc>
    grid.stream = consumer;
    assert_ok(kiln_launch(k, grid, x));
    assert_ok(kiln_stream_wait(dev, consumer));
    assert_int_equal(*x, 3);

    grid.stream = NULL;
#include <kernels.streams_events_and_pinned_memory.2.inc>
    assert_true(ms >= 0);
    assert_int_equal(*x, 7);
}

static void definitions(void **state) {
    kiln_device *dev = *state;
    const char *dir = support_temp_dir();
    support_write_file(dir, "physics.h", "#define G 10");
    char before[4096];
    assert_true(getcwd(before, sizeof before) && chdir(dir) == 0);
#include <source.definitions.inc>
    assert_int_equal(chdir(before), 0);
    assert_elements(float,
                    kiln_map("float (float mass) { return weight((body){.mass = mass}); }",
                             counting(dev, "float", KILN_SHAPE(3), 0)),
                    10 * i);
}

/* The arrays need the device that the block opens. */
#define in counting(dev, "float", KILN_SHAPE(5), 0)
#define out (blurred = kiln_zeros(dev, "float", KILN_SHAPE(4)))
static void shipping(void **state) {
    (void)state;
    kiln_grid grid = KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(4));
    kiln_array *blurred;
#include <shipping.bundles.inc>
    assert_elements(float, blurred, i + 0.5);
    kiln_close(dev);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(readme),      cmocka_unit_test(first_kernel),
                                       cmocka_unit_test(compiling),   cmocka_unit_test(variables),
                                       cmocka_unit_test(linking),     cmocka_unit_test(streams),
                                       cmocka_unit_test(definitions), cmocka_unit_test(shipping)};
    return RUN_ON_EACH_DEVICE(tests);
}
