/* The same sources through the real NVRTC, which needs no GPU. */
#include "support/support.h"

#include "base/error.h"

#include <stdio.h>
#include <string.h>

static int compiler_is_absent;

static kiln_binary *compiled(const char *source) {
    if (compiler_is_absent)
        skip();
    kiln_binary *binary = kiln_compile_for(
        "sm_90", source, &(kiln_options){.include_dirs = (const char *[]){"tests/sources", NULL}});
    assert_made(binary);
    return binary;
}

static void compiles_every_source(void **state) {
    (void)state;
    static const char *const sources[] = {"#include <idioms.cu>", "#include <standard.cu>",
                                          "#include <program.cu>", "#include <halves.cu>"};
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        kiln_binary *binary = compiled(sources[i]);
        assert_int_equal(binary->kernel_count, 1);
        kiln_binary_free(binary);
    }
}

static void standard_names_suit_the_toolkit(void **state) {
    (void)state;
    static const char *const headers[] = {"cub/block/block_reduce.cuh", "curand_kernel.h",
                                          "cooperative_groups.h", "mma.h", "cuda.h"};
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        char source[512];
        (void)snprintf(source, sizeof source,
                       "#include <cstdint>\n#include <array>\n#if __has_include(<%s>)\n#include "
                       "<%s>\n#endif\n#include <limits.h>\n"
                       "__global__ void k(half *h, bfloat16 *b, int64_t *n, float *f) { *n = INT64_MAX - "
                       "INT_MAX; *f = fminf(INFINITY, FLT_MAX); *h = *h * *h; *b = b[1]; }",
                       headers[i], headers[i]);
        kiln_binary *binary = compiled(source);
        assert_string_equal(binary->log, "");
        kiln_binary_free(binary);
    }
}

static int statement_count(const char *ptx) {
    int count = 0;
    for (; *ptx; ptx++)
        count += *ptx == ';';
    return count;
}

static void idioms_cost_nothing(void **state) {
    (void)state;
#define START "struct p { float x, v[2]; }; extern \"C\" __global__ void k(p *out, float a) {"
    kiln_binary *plain = compiled(START "out->x = a * a; out->v[0] = 0; out->v[1] = a; }");
    kiln_binary *idiomatic = compiled(START "float *row = (float[]){[1] = a}; *out = (struct p){.v = "
                                            "{row[0], row[1]}, .x = ({ float t = a; t * t; })}; }");
    assert_null(strstr(idiomatic->ptx, ".local"));
    assert_null(strstr(idiomatic->ptx, "call"));
    assert_int_equal(idiomatic->kernels[0]->registers, plain->kernels[0]->registers);
    assert_int_equal(statement_count(idiomatic->ptx), statement_count(plain->ptx));
    kiln_binary_free(plain);
    kiln_binary_free(idiomatic);
}

static void float_code_has_no_double_instruction(void **state) {
    (void)state;
    kiln_binary *binary = compiled("__global__ void k(half *h, bfloat16 *b, float *f) { *f = fminf(*h * *b + "
                                   "FLT_EPSILON, INFINITY); *h = *f; *b = *h + *h; f[1] = NAN; }");
    assert_null(strstr(binary->ptx, "f64"));
    kiln_binary_free(binary);
}

static void errors_have_a_place_and_a_caret(void **state) {
    (void)state;
    kiln_binary_free(compiled(""));
    assert_null(kiln_compile_for("sm_90", "\n__global__ void k(int *restrict o) { *o = nope; }",
                                 &(kiln_options){.name = "k.cu"}));
    assert_error_has("k.cu:2: error");
    assert_error_has("    __global__ void k(int *restrict o) { *o = nope; }\n"
                     "                                              ^");
}

static void the_working_folder_is_not_searched(void **state) {
    (void)state;
    kiln_binary_free(compiled(""));
    assert_null(
        kiln_compile_for("sm_90", "#include <math_constants.h>\n#include \"kernels/kiln/fault.h\"", NULL));
    assert_error_has("kernels/kiln/fault.h");
}

int main(void) {
    kiln_binary *trial = kiln_compile_for("sm_90", "", NULL);
    compiler_is_absent = !trial && kiln__last_status() == KILN_ERROR_UNAVAILABLE;
    kiln_binary_free(trial);
    const struct CMUnitTest tests[] = {cmocka_unit_test(compiles_every_source),
                                       cmocka_unit_test(standard_names_suit_the_toolkit),
                                       cmocka_unit_test(the_working_folder_is_not_searched),
                                       cmocka_unit_test(idioms_cost_nothing),
                                       cmocka_unit_test(float_code_has_no_double_instruction),
                                       cmocka_unit_test(errors_have_a_place_and_a_caret)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
