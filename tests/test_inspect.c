/* What users' kernels and fused ones become, on each device and for a GPU that is not there. */
#include "support/kernels.h"
#include "support/observing.h"

#include <stdio.h>

static const char source[] =
    "struct pair { float a; int b; };\n"
    "#define MAKE(name) __global__ void name(int *hidden) {}\n"
    "MAKE(made)\n"
    "namespace other { __global__ void k(char unlike, int the, int rest, int of, int them, int all) {} }\n"
    "__global__ void k(const float *restrict x, float y[], struct pair p, /* a, b */ unsigned long,\n"
    "                  kiln_view<float, 2> v, float (*rows)[3]) {\n"
    "    __shared__ float tile[64];\n"
    "    tile[threadIdx.x] = x[threadIdx.x] * FACTOR;\n"
    "    __syncthreads();\n"
    "    y[threadIdx.x] = tile[p.b];\n"
    "}\n"
    "template <class T, class P> __global__ void generic(const T *in, P p, int n = 1 < 2) {}\n";

static kiln_program *compile(kiln_device *dev) {
    return kiln_compile(dev, source, &(kiln_options){.name = "mine.cu", .defines = LIST("FACTOR=3")});
}

static void assert_parameters(kiln_program *program, const char *name, const char *expected) {
    kiln_binary *binary = kiln_binary_of(kernel_of(program, name));
    assert_made(binary);
    assert_int_equal(binary->kernel_count, 1);
    kiln__text list = {0};
    for (size_t i = 0; i < binary->kernels[0]->parameter_count; i++) {
        const kiln_parameter *p = &binary->kernels[0]->parameters[i];
        kiln__text_printf(&list, "%s|%s|%d; ", p->name, p->type, p->bytes > 8 ? 0 : (int)p->bytes);
    }
    assert_string_equal(kiln__text_string(&list), expected);
    kiln__text_free(&list);
    kiln_binary_free(binary);
}

static void parameters_have_their_names_and_types(void **state) {
    kiln_program *program = compile(*state);
    assert_parameters(program, "k",
                      "x|const float *restrict|8; y|float[]|8; p|struct pair|8; |unsigned long|8; "
                      "v|kiln_view<float, 2>|0; rows|float (*)[3]|8; ");
    assert_parameters(program, "generic<double, pair>", "in|const double *|8; p|P|8; n|int|4; ");
    assert_parameters(program, "made", "|int32_t *|8; ");
}

/* NULL where it takes a disassembler that is not installed. */
static const char *assembly_of(kiln_binary *binary) {
    const char *text = kiln_binary_text(binary, KILN_ASSEMBLY);
    if (!text)
        assert_error_has("needs the CUDA toolkit's nvdisasm");
    return text;
}

static void assert_has_line(const char *assembly, const char *file, int line) {
    char cpu[512], gpu[512];
    snprintf(cpu, sizeof cpu, "%s:%d\n", file, line);
    snprintf(gpu, sizeof gpu, "%s\", line %d\n", file, line);
    if (assembly && !strstr(assembly, cpu) && !strstr(assembly, gpu))
        fail_msg("no instruction is from %s", cpu);
}

static void a_kernel_shows_its_code_and_outlasts_its_device(void **state) {
    kiln_kernel *k = kernel_of(compile(*state), "k");
    kiln_binary *binary = kiln_binary_of(k);
    assert_made(binary);
    kiln_properties device = kiln_properties_of(*state);
    kiln_attributes attributes = kiln_attributes_of(k);
    kiln_occupancy live = kiln_occupancy_of(k, 0, 20000);
    assert_true(live.limit && live.block_threads == kiln_best_block(k, 20000) && live.fraction > 0);
    assert_int_equal(live.blocks, kiln_resident_blocks(k, (int)live.block_threads, 20000));
    assert_null(kiln_occupancy_of(k, 2000, 0).limit);
    assert_error_has("too large");
    kiln_close(*state);
    *state = NULL;

    const kiln_resources *resources = binary->kernels[0];
    assert_string_equal(binary->target, device.target);
    assert_int_equal(resources->registers, attributes.registers);
    assert_int_equal(resources->shared_bytes, attributes.static_shared_bytes);
    assert_int_equal(resources->max_block_threads, attributes.max_block_threads);
    assert_contains(kiln_binary_text(binary, KILN_SOURCE), "x[threadIdx.x] * FACTOR");
    assert_contains(kiln_binary_text(binary, KILN_STATS), "k, for ");
    assert_has_line(assembly_of(binary), "mine.cu", 8);
    if (device.host_memory) {
        assert_null(kiln_binary_text(binary, KILN_PTX));
        assert_error_has("the CPU has no PTX");
    } else {
        kiln_occupancy modelled = kiln_occupancy_for(resources, 0, 20000);
        assert_true(modelled.blocks == live.blocks && modelled.block_threads == live.block_threads);
        assert_string_equal(modelled.limit, live.limit);
    }
    kiln_binary_free(binary);
}

/* ---- Fused kernels ---- */

/* clang-format off */
enum { FIRST_LINE = __LINE__ + 1 };
static const char *const alike[] = {KILN_C(float (float a) { return a * 3; }), KILN_C(float (float a) { return a + 5; })};
static const char divide[] = KILN_C(float (float a) { return a / 7; });
/* clang-format on */

static kiln_array *fused_sum(kiln_device *dev) {
    kiln_array *x = kiln_iota(dev, "float", KILN_SHAPE(1 << 20));
    assert_ok(kiln_eval(x));
    return kiln_sum(kiln_map(divide, kiln_map(alike[1], kiln_map(alike[0], x))), KILN_ALL);
}

static void assert_names_the_users_lines(kiln_binary *binary) {
    assert_has_line(assembly_of(binary), __FILE__, FIRST_LINE);
    assert_has_line(assembly_of(binary), __FILE__, FIRST_LINE + 1);
    if (!binary->parts[0]->cubin)
        return;
    /* Two functions share a line, and both must lead to a file that can be opened. */
    int users = 0;
    for (const char *at = binary->parts[0]->ptx; (at = strstr(at, "\t.file\t")); at++) {
        const char *open = strchr(at, '"');
        char *path = strndup(open + 1, strcspn(open + 1, "\""));
        if (strstr(path, "test_inspect.c") && kiln__file_exists(__FILE__))
            assert_true(kiln__file_exists(path));
        users += strstr(path, "test_inspect.c") != NULL;
        free(path);
    }
    assert_int_equal(users, 2);
    assert_made(memmem(binary->parts[0]->cubin, binary->parts[0]->cubin_bytes, "test_inspect.c", 15));
}

static void fused_kernels_are_those_that_an_evaluation_launches(void **state) {
    kiln_array *sum = fused_sum(*state);
    kiln_stats before = kiln_stats_of(*state);
    kiln_binary *binary = kiln_compile_arrays_for(NULL, sum);
    assert_made(binary);
    assert_true(binary->part_count >= 1 && binary->kernel_count == binary->part_count);
    assert_int_equal(kiln_stats_of(*state).launches, before.launches);
    assert_contains(kiln_binary_text(binary, KILN_SOURCE), "return a / 7;");
    assert_contains(kiln_binary_text(binary, KILN_STATS), ": float *");
    assert_names_the_users_lines(binary);

    kiln__text log = {0}, expected = {0};
    assert_ok(kiln_log_to("launch", collect_log, &log));
    assert_ok(kiln_eval(sum));
    assert_ok(kiln_log_to(NULL, NULL, NULL));
    for (const kiln_resources *const *k = binary->kernels; k < binary->kernels + binary->kernel_count; k++) {
        expected.length = 0;
        kiln__text_printf(&expected, "%s: (%d, 1, 1) blocks of (%d, 1, 1)", (*k)->name, (int)(*k)->blocks,
                          (int)(*k)->block_threads);
        assert_contains(log.data, expected.data);
    }
    kiln__text_free(&log);
    kiln__text_free(&expected);
    kiln_binary_free(binary);

    assert_made(binary = kiln_compile_arrays_for(NULL, sum));
    assert_true(binary->kernel_count == 0 && !*kiln_binary_text(binary, KILN_ASSEMBLY));
    kiln_binary_free(binary);
}

static void any_device_shows_what_arrays_become_on_a_gpu(void **state) {
    kiln_array *sum = fused_sum(*state);
    kiln_binary *binary = kiln_compile_arrays_for("sm_80", sum);
    if (!binary && kiln__last_status() == KILN_ERROR_UNAVAILABLE)
        skip();
    assert_made(binary);
    assert_contains(kiln_binary_text(binary, KILN_SOURCE), "kiln/gpu/fold_all.cuh");
    assert_contains(kiln_binary_text(binary, KILN_PTX), ".target sm_80");
    const kiln_resources *fold = binary->kernels[0];
    assert_true(fold->registers > 0 && fold->block_threads == fold->max_block_threads);
    assert_true(
        kiln_occupancy_for(fold, (int)fold->block_threads, (size_t)fold->dynamic_shared_bytes).blocks > 0);
    assert_names_the_users_lines(binary);
    kiln_binary_free(binary);
    float total;
    assert_ok(kiln_read(sum, &total, sizeof total));
    assert_true(total > 2.356e11F && total < 2.357e11F);
}

static void bad_input_names_the_cause(void **state) {
    kiln_array *x = zero_ints(*state, 4);
    assert_null(kiln_compile_arrays_for("gpu", x));
    assert_error_has("such as sm_90");
    assert_null(kiln_compile_arrays_for(NULL, kiln_map(KILN_C(int (int a) { return oops; }), x)));
    assert_error_has("test_inspect.c:");
    assert_null(kiln_binary_text(kiln_binary_of(kiln_kernel_get(compile(*state), "lost")), KILN_STATS));
    assert_error_has("no kernel named \"lost\"");
    if (!kiln_properties_of(*state).host_memory || getenv("KILN_SKELETONS"))
        return;
    kiln_array *offsets = kiln_iota(*state, "int", KILN_SHAPE(3));
    assert_null(
        kiln_compile_arrays_for("sm_90", kiln_scan_segments("+", KILN_NONE, x, offsets, KILN_INCLUSIVE)));
    assert_true(strstr(kiln_error(), "set KILN_SKELETONS=gpu") || strstr(kiln_error(), "NVRTC"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_have_their_names_and_types),
        cmocka_unit_test(a_kernel_shows_its_code_and_outlasts_its_device),
        cmocka_unit_test(fused_kernels_are_those_that_an_evaluation_launches),
        cmocka_unit_test(any_device_shows_what_arrays_become_on_a_gpu),
        cmocka_unit_test(bad_input_names_the_cause),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
