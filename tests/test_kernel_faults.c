/* Faults that each device reports by default, at their line, and survives. */
#include "support/kernels.h"

#include "base/error.h"

#include <stdio.h>
#include <string.h>

#define GRID KILN_GRID(.blocks = KILN_DIM(3, 2), .block = KILN_DIM(8, 4))

static const char source[] =
    "#define IS_ODD_ONE (blockIdx.x == 2 && blockIdx.y == 1 && threadIdx.x == 5 && threadIdx.y == 3)\n"
    "__global__ void given(kiln_view<int, 2> v, int row) {\n"
    "    if (IS_ODD_ONE)\n"
    "        v(row, 1) = 7;\n"
    "}\n"
    "__global__ void made(int *out, int column) {\n"
    "    __shared__ int cells[4][8];\n"
    "    auto tile = kiln_view_of(cells);\n"
    "    tile(threadIdx.y, threadIdx.x) = threadIdx.x + 1;\n"
    "    __syncthreads();\n"
    "    if (IS_ODD_ONE)\n"
    "        out[1] = tile(0, column) * (kiln_view_of(&cells[1][0], 2, 3, 4)(1, 2, 0) == 5);\n"
    "}\n"
    "__global__ void asserts(int *out, int at) {\n"
    "    assert(!IS_ODD_ONE || at < 2);\n"
    "    __syncthreads();\n"
    "    if (IS_ODD_ONE)\n"
    "        out[at] = 7;\n"
    "}\n";

#define ODD_ONE ", in thread (5, 3, 0) of block (2, 1, 0) of "

/* The launch fails on the CPU, and on a GPU only the wait. */
static void expect_fault_then_success(kiln_device *dev, const char *name, int bad, int good,
                                      kiln_status status, const char *message) {
    kiln_kernel *k = kernel_of(kiln_compile(dev, source, &(kiln_options){.name = "k.cu"}), name);
    kiln_array *out = kiln_zeros(dev, "int", KILN_SHAPE(1, 2));
    kiln_launch(k, GRID, out, bad);
    assert_int_equal(kiln_wait(dev), status);
    assert_string_equal(kiln_error(), message);
    int got[2];
    assert_ok(kiln_launch(k, GRID, out, good));
    assert_ok(kiln_read(out, got, sizeof got));
    assert_memory_equal(got, ((int[]){0, 7}), sizeof got);
    assert_ok(kiln_wait(dev));
}

static void a_bad_index_names_its_line_and_thread(void **state) {
    expect_fault_then_success(
        *state, "given", -3, 0, KILN_ERROR_INDEX,
        "k.cu:4: index -3 is out of range for axis 0 of a kiln_view, whose extent is 1" ODD_ONE "given");
}

static void a_view_of_shared_memory_is_checked(void **state) {
    expect_fault_then_success(
        *state, "made", 8, 6, KILN_ERROR_INDEX,
        "k.cu:12: index 8 is out of range for axis 1 of a kiln_view, whose extent is 8" ODD_ONE "made");
}

static void a_failed_assert_stops_its_thread(void **state) {
    expect_fault_then_success(*state, "asserts", 1 << 30, 1, KILN_ERROR_DEVICE,
                              "k.cu:15: assertion `!IS_ODD_ONE || at < 2` failed" ODD_ONE "asserts");
}

/* On the CPU, threads well inside the views skip the checks of nearby indices. Each kernel here reaches as
 * far as that allows, or one further, from the threads that stay in range or from one more. */
static void the_first_index_out_of_range_is_caught(void **state) {
    enum { HEIGHT = 12, WIDTH = 70 };
    static const int shifts[][2] = {{2, 8}, {0, 9}, {0, -9}, {3, 0}, {-3, 0}};
    const char *const *names = LIST("k<2, 8>", "k<0, 9>", "k<0, -9>", "k<3, 0>", "k<-3, 0>");
    kiln_program *program = kiln_compile(
        *state,
        "template <int Down, int Across> __global__ void k(kiln_view<int, 2> v, kiln_view<int, 2> out, int "
        "more) {\n"
        "    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;\n"
        "    int mx = Across ? more : 0, my = Down ? more : 0;\n"
        "    if (x < 70 && y < 12 && x + Across >= -mx && x + Across < 70 + mx && y + Down >= -my && y + "
        "Down < 12 + my)\n"
        "        out(y, x) = v(y + Down, x + Across);\n"
        "}",
        &(kiln_options){.kernels = names});
    kiln_array *in = kiln_generate(*state, KILN_SHAPE(HEIGHT, WIDTH),
                                   "int (int64_t y, int64_t x) { return 100 * y + x; }");
    kiln_grid grid = KILN_GRID(.threads = KILN_DIM(WIDTH, HEIGHT), .block = KILN_DIM(32, 4));
    for (int i = 0; names[i]; i++) {
        kiln_array *out = kiln_zeros(*state, "int", KILN_SHAPE(HEIGHT, WIDTH));
        int got[HEIGHT][WIDTH];
        assert_ok(kiln_launch(kernel_of(program, names[i]), grid, in, out, 0));
        assert_ok(kiln_read(out, (void *)got, sizeof got));
        for (int at = 0; at < HEIGHT * WIDTH; at++) {
            int y = at / WIDTH + shifts[i][0], x = at % WIDTH + shifts[i][1];
            assert_int_equal(got[at / WIDTH][at % WIDTH],
                             y >= 0 && y < HEIGHT && x >= 0 && x < WIDTH ? 100 * y + x : 0);
        }
        assert_ok(kiln_launch(kernel_of(program, names[i]), grid, in, out, 1));
        assert_fails(kiln_wait(*state), KILN_ERROR_INDEX, "is out of range");
    }
    assert_ok(kiln_launch(kernel_of(program, names[0]), grid, in,
                          kiln_zeros(*state, "int", KILN_SHAPE(HEIGHT, 40)), 0));
    assert_fails(kiln_wait(*state), KILN_ERROR_INDEX, "whose extent is 40");
}

static void an_array_functions_faults_name_its_line(void **state) {
    kiln_array *zeros = zero_ints(*state, 5000);
    int sum = 0;
    kiln_array *bad = kiln_map("int (int i, kiln_view<int, 1> v) {\n\n return v(i + 5000); }", zeros, zeros);
    assert_fails(kiln_read(kiln_fold("+", 0, bad, 0), &sum, sizeof sum), KILN_ERROR_INDEX,
                 ":3: index 5000 is out of range");
    bad = kiln_scan("int (int a, int b) {\n assert(b > 0); return a + b; }", KILN_NONE, zeros, 0,
                    KILN_INCLUSIVE);
    assert_fails(kiln_read(kiln_fold("+", 0, bad, 0), &sum, sizeof sum), KILN_ERROR_DEVICE,
                 ":2: assertion `b > 0` failed");
    assert_int_equal(read_int(kiln_fold("+", 4, zeros, 0)), 4);

    bad = kiln_map("int (int a) { assert(a); return a; }", kiln_map("int (int a) { return 2 * a; }", zeros));
    assert_fails(kiln_read(kiln_fold("+", 0, bad, 0), &sum, sizeof sum), KILN_ERROR_DEVICE,
                 "assertion `a` failed");
    assert_memory_equal(kiln_error(), "function:1: ", 12);
}

static void a_long_path_keeps_its_end(void **state) {
    char name[300];
    snprintf(name, sizeof name, "%0200d/far.cu", 0);
    kiln_program *program = kiln_compile(*state, source, &(kiln_options){.name = name});
    assert_ok(kiln_launch(kernel_of(program, "given"), GRID, kiln_zeros(*state, "int", KILN_SHAPE(1, 2)), 1));
    assert_fails(kiln_wait(*state), KILN_ERROR_INDEX, "000/far.cu:4: index 1");
    assert_memory_equal(kiln_error(), "...000", 6);
}

static const struct {
    const char *source, *message;
} host_calls[] = {
    {"#include <stdio.h>\nint opens() {\n return fopen(\"x\", \"r\") != 0; }\n__global__ void k() { opens(); "
     "}",
     "source.cu:3: error: fopen is host-only"},
    {"extern \"C\" int rand(void);\n__global__ void k(int *out) {\n *out = rand(); }",
     "source.cu:3: error: rand is host-only"},
    {"__global__ void k() {\n std::cout << 1; }", "source.cu:2: error: cout is host-only"},
};
enum { HOST_CALLS = sizeof host_calls / sizeof *host_calls };

static void a_host_only_call_is_named_at_its_line(void **state) {
    for (int i = 0; i < HOST_CALLS; i++) {
        assert_null(kiln_kernel_get(kiln_compile(*state, host_calls[i].source, NULL), "k"));
        assert_error_has(host_calls[i].message);
    }
    const char *own = "int rand();\n__global__ void k(int *out) { *out = rand(); }\nint rand() { return 4; }";
    assert_int_equal(result_of(*state, kiln_compile(*state, own, NULL), "k"), 4);
}

/* ---- What NVRTC makes of them, which needs no GPU ---- */

static void a_gpus_compiler_agrees(void **state) {
    (void)state;
    kiln_binary *binary = kiln_compile_for("sm_90", source, NULL);
    if (!binary && kiln__last_status() == KILN_ERROR_UNAVAILABLE)
        skip();
    assert_made(binary);
    assert_null(strstr(binary->ptx, "__assertfail"));
    assert_contains(binary->ptx, "exit;");
    kiln_binary_free(binary);

    /* A thread that ended here would leave the others spinning. */
    binary = kiln_compile_for("sm_90",
                              "__global__ void k(int *lock) {\n"
                              "while (atomicCAS(lock, 0, 1)) {} assert(lock[1]); atomicExch(lock, 0); }",
                              NULL);
    assert_made(binary);
    assert_null(strstr(binary->ptx, "exit;"));
    kiln_binary_free(binary);
    for (int i = 0; i < HOST_CALLS; i++) {
        assert_null(kiln_compile_for("sm_90", host_calls[i].source, NULL));
        assert_error_has(host_calls[i].message);
    }
}

/* ---- Guard zones ---- */

static void guard_zones_blame_the_kernel_that_wrote(void **state) {
    (void)state;
    setenv("KILN_CHECK", "guards", 1);
    kiln_device *dev = kiln_open(support_device_name());
    unsetenv("KILN_CHECK");
    kiln_program *program = kiln_compile(dev,
                                         "__global__ void put(int *out, int at) { out[at] = 0; }\n"
                                         "__global__ void get(float *out) { *out = out[1]; }",
                                         NULL);
    kiln_kernel *put = kernel_of(program, "put");
    kiln_array *a = zero_ints(dev, 5);
    for (int i = 0; i < 100; i++) /* more than one batch of zones */
        zero_ints(dev, 1);
    assert_fails(kiln_launch(put, ONE_THREAD, a, 5), KILN_ERROR_DEVICE,
                 "put: out-of-bounds write at byte 20 of a global array, which has 20 bytes");
    assert_ok(kiln_launch(put, ONE_THREAD, a, 4));
    assert_fails(kiln_launch(put, ONE_THREAD, a, -1000), KILN_ERROR_DEVICE, "at byte -3997");
    assert_fails(kiln_wait(dev), KILN_ERROR_DEVICE, "put: out-of-bounds");

    kiln_recording *recording = kiln_record_begin(dev);
    assert_ok(kiln_launch(put, ONE_THREAD, a, 6));
    assert_ok(kiln_record_end(recording));
    assert_fails(kiln_replay(recording, NULL), KILN_ERROR_DEVICE, "put: out-of-bounds write at byte 24");
    kiln_wait(dev);

    float value = 0;
    kiln_array *one = kiln_upload(dev, "float", KILN_SHAPE(1), &value, sizeof value);
    assert_ok(kiln_launch(kernel_of(program, "get"), ONE_THREAD, one));
    assert_ok(kiln_read(one, &value, sizeof value));
    assert_true(value != value);
    assert_int_equal(read_int(kiln_fold("+", 3, kiln_sort(zero_ints(dev, 1001)), 0)), 3);
    kiln_close(dev);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_index_names_its_line_and_thread),
        cmocka_unit_test(a_view_of_shared_memory_is_checked),
        cmocka_unit_test(a_failed_assert_stops_its_thread),
        cmocka_unit_test(the_first_index_out_of_range_is_caught),
        cmocka_unit_test(an_array_functions_faults_name_its_line),
        cmocka_unit_test(a_long_path_keeps_its_end),
        cmocka_unit_test(a_host_only_call_is_named_at_its_line),
        cmocka_unit_test(guard_zones_blame_the_kernel_that_wrote),
    };
    const struct CMUnitTest offline[] = {cmocka_unit_test(a_gpus_compiler_agrees)};
    return RUN_ON_EACH_DEVICE(tests) | cmocka_run_group_tests(offline, NULL, NULL);
}
