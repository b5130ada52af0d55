/* CUB, libcu++ and mma.h in use, and cubins in a link. They compile wherever the toolkit is, and run on a
 * GPU. */
#include "support/kernels.h"

#include "base/error.h"

#define LIBRARIES "tests/sources/toolkit.cu"

static void skip_without_libraries(void) {
    kiln_binary *trial =
        kiln_compile_for("sm_80",
                         "#if !__has_include(<cub/version.cuh>) || !__has_include(<crt/mma.h>)\n"
                         "#error\n#endif\n",
                         NULL);
    kiln_binary_free(trial);
    if (!trial)
        skip();
}

static void the_libraries_compile(void **state) {
    (void)state;
    skip_without_libraries();
    kiln_binary *binary = kiln_compile_file_for("sm_80", LIBRARIES, NULL);
    assert_made(binary);
    assert_int_equal(binary->kernel_count, 3);
    assert_contains(binary->ptx, "wmma.mma");
    kiln_binary_free(binary);
}

static void all_of_cub_can_be_included(void **state) {
    (void)state;
    skip_without_libraries();
    kiln_binary *binary =
        kiln_compile_for("sm_80",
                         "#include <cub/cub.cuh>\n"
                         "__global__ void k(int *x) { *x = cub::BlockReduce<int, 64>().Sum(*x); }",
                         NULL);
    assert_made(binary);
    assert_contains(binary->ptx, "bar.sync");
    kiln_binary_free(binary);
}

static void the_libraries_run(void **state) {
    kiln_device *dev = *state;
    if (kiln_properties_of(dev).host_memory)
        skip();
    skip_without_libraries();
    kiln_program *program = kiln_compile_file(dev, LIBRARIES, NULL);
    const char *names[] = {"scan_and_sort", "warp_sums", "tensor_product"};
    for (int k = 0; k < 3; k++) {
        int got[64];
        kiln_array *out = zero_ints(dev, 64);
        assert_ok(kiln_launch(kernel_of(program, names[k]),
                              KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(64)), out));
        assert_ok(kiln_read(out, got, sizeof got));
        for (int i = 0; i < 64; i++) {
            int want[] = {i * (i + 1) / 2, 496 + i / 32 * 1024, 32 * (i % 16)};
            assert_int_equal(got[i], want[k]);
        }
    }
}

static void a_cubin_links(void **state) {
    kiln_device *dev = *state;
    kiln_properties device = kiln_properties_of(dev);
    const char *target = device.host_memory ? "sm_90" : device.target;
    const char *source = "int twice(int);\n__global__ void k(int *out) { *out = twice(21); }";
    kiln_binary *helper = kiln_compile_for(target, "__device__ int twice(int x) { return 2 * x; }",
                                           &(kiln_options){.flags = LIST("-rdc=true")});
    if (!helper && kiln__last_status() == KILN_ERROR_UNAVAILABLE)
        skip();
    assert_made(helper);
    kiln_options options = {.link = (kiln_file[]){{"twice.cubin", helper->cubin, helper->cubin_bytes}, {0}}};
    kiln_binary *linked = kiln_compile_for(target, source, &options);
    kiln_program *program = linked && !device.host_memory ? kiln_compile(dev, source, &options) : NULL;
    kiln_binary_free(helper);
    if (!linked && kiln__last_status() == KILN_ERROR_UNAVAILABLE)
        skip();
    assert_made(linked);
    kiln_binary_free(linked);
    if (!device.host_memory)
        assert_int_equal(result_of(dev, program, "k"), 42);
}

int main(void) {
    const struct CMUnitTest once[] = {cmocka_unit_test(the_libraries_compile),
                                      cmocka_unit_test(all_of_cub_can_be_included)};
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_libraries_run), cmocka_unit_test(a_cubin_links)};
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    return failures + RUN_ON_EACH_DEVICE(tests);
}
