/* gdb on a kernel of the CPU device. The program that it debugs is this one, with an argument. */
#include "support/kernels.h"

#include "base/system.h"

#include <string.h>

static int run_kernel(const char *path) {
    kiln_device *dev = kiln_open("cpu");
    kiln_kernel *k = kiln_kernel_get(kiln_compile_file(dev, path, &(kiln_options){.debug = true}), "squares");
    kiln_status status = kiln_launch(k, KILN_GRID(.blocks = KILN_DIM(2), .block = KILN_DIM(8)),
                                     kiln_zeros(dev, "int", KILN_SHAPE(16)), 16);
    kiln_close(dev);
    return status;
}

static void gdb_stops_on_a_kernels_line(void **state) {
    (void)state;
    char *gdb = kiln__path_of_program("gdb"), *self = kiln__path_real("/proc/self/exe");
    const char *path = support_write_file(support_temp_dir(), "squares.cu",
                                          "__global__ void squares(int *out, int n) {\n"
                                          "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                                          "    int square = i * i;\n"
                                          "    __syncthreads();\n"
                                          "    if (i < n)\n"
                                          "        out[i] = square;\n"
                                          "}\n");
    const char *script = support_write_file(support_temp_dir(), "commands",
                                            "set breakpoint pending on\n"
                                            "break squares.cu:6 if i == 11\n"
                                            "run\n"
                                            "print square\n"
                                            "kill\n");
    kiln__text said = {0};
    int code = 0;
    if (gdb)
        assert_ok(kiln__process_run(LIST(gdb, "-nx", "-batch", "-x", script, "--args", self, path), 600,
                                    &said, &code));
    bool can_run = gdb && !strstr(kiln__text_string(&said), "ptrace");
    if (can_run) {
        assert_contains(said.data, "squares.cu:6\n6\t        out[i] = square;");
        assert_contains(said.data, "n=16");
        assert_contains(said.data, "$1 = 121");
        assert_null(strstr(said.data, "reopening"));
    }
    kiln__text_free(&said);
    free(gdb);
    free(self);
    if (!can_run) {
        print_message("skipped: gdb is missing, or may not trace a process here\n");
        skip();
    }
}

static void a_debug_build_for_a_gpu_has_its_variables(void **state) {
    (void)state;
    const char *source = "__global__ void k(int *out) { int seven = 7; *out = seven; }";
    kiln_binary *plain = kiln_compile_for("sm_90", source, NULL);
    if (!plain && kiln__last_status() == KILN_ERROR_UNAVAILABLE)
        skip();
    kiln_binary *debug = kiln_compile_for("sm_90", source, &(kiln_options){.debug = true});
    assert_made(plain);
    assert_made(debug);
    assert_contains(debug->ptx, ".target sm_90, debug");
    assert_null(strstr(plain->ptx, ".target sm_90, debug"));
    kiln_binary_free(plain);
    kiln_binary_free(debug);
}

int main(int argc, char **argv) {
    if (argc > 1)
        return run_kernel(argv[1]);
    const struct CMUnitTest tests[] = {cmocka_unit_test(gdb_stops_on_a_kernels_line),
                                       cmocka_unit_test(a_debug_build_for_a_gpu_has_its_variables)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
