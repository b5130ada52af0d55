/* Compiles for a named architecture, which need NVRTC but no GPU. */
#include "support/kernels.h"

#include "base/text.h"

#include <locale.h>
#include <string.h>

static kiln_binary *compile(const char *target, const char *source, const kiln_options *options) {
    kiln_binary *binary = kiln_compile_for(target, source, options);
    if (!binary && (kiln__last_status() == KILN_ERROR_UNAVAILABLE || strstr(kiln_error(), "cannot open")))
        skip();
    assert_made(binary);
    return binary;
}

static void a_binary_has_code_and_figures(void **state) {
    (void)state;
    kiln_binary *b = compile(
        "sm_80",
        "__global__ void small(float *y) { int unused; *y = sqrtf(*y) * 0.5f; }\n"
        "template <int N> __global__ void tiled(int *y) {\n    __shared__ int tile[N];\n    int local[64];\n"
        "    for (int i = 0; i < 64; i++) local[y[i]] = i;\n    tile[threadIdx.x] = local[*y];\n    "
        "__syncthreads();\n    *y = tile[y[1]];\n}\n",
        &(kiln_options){.kernels = LIST("tiled<100>")});
    assert_string_equal(b->target, "sm_80");
    assert_contains(b->ptx, ".target sm_80");
    assert_null(strstr(b->ptx, ".f64"));
    assert_null(strstr(b->ptx, ".ftz"));
    assert_memory_equal(b->cubin, "\177ELF", 4);
    assert_contains(b->log, "unused");
    assert_null(strstr(b->log, "registers"));
    assert_int_equal(b->kernel_count, 2);
    assert_string_equal(b->kernels[1]->name, "tiled<100>");
    assert_contains(b->ptx, b->kernels[1]->symbol);
    assert_true(b->kernels[0]->registers > 0 && b->kernels[0]->shared_bytes == 0);
    assert_int_equal(b->kernels[1]->shared_bytes, 400);
    assert_int_equal(b->kernels[1]->stack_bytes, 256);
    assert_true(b->kernels[0]->barriers == 0 && b->kernels[1]->barriers == 1);
    assert_null(strstr(b->ptx, "kiln__"));
    kiln_binary_free(b);
}

/* From sm_90 the assembler's report has no constants. */
static void constants_bounds_and_spills_are_reported(void **state) {
    (void)state;
    const char *source =
        "__constant__ float w[100];\n"
        "__global__ void __launch_bounds__(1024, 2) k(float *y, int n) {\n"
        "    float a[80];\n"
        "    for (int i = 0; i < 80; i++) a[i] = y[i * n + threadIdx.x];\n"
        "    while (n--) for (int i = 0; i < 80; i++) a[i] = a[i] * a[(i + 7) % 80] + w[n];\n"
        "    for (int i = 0; i < 80; i++) y[i] = a[i];\n"
        "}\n"
        "__global__ void __launch_bounds__(96) few() {}\n";
    for (const char *const *target = LIST("sm_80", "sm_90"); *target; target++) {
        kiln_binary *b = compile(*target, source, NULL);
        const kiln_resources *k = b->kernels[0];
        assert_true(k->constant_bytes == 400 && k->registers <= 32 && k->max_block_threads == 1024);
        assert_true(k->spill_store_bytes > 0 && k->spill_load_bytes > 0 && k->stack_bytes > 0);
        kiln_occupancy few = kiln_occupancy_for(b->kernels[1], 0, 0);
        assert_true(b->kernels[1]->max_block_threads == 96 && few.block_threads == 64 && few.fraction == 1);
        assert_int_equal(kiln_occupancy_for(b->kernels[1], 128, 0).blocks, 0);
        assert_contains(kiln_binary_text(b, KILN_STATS), "few, for sm_");
        kiln_binary_free(b);
    }
}

static void each_of_many_kernels_has_its_own_parameters(void **state) {
    (void)state;
    enum { COUNT = 70 };
    kiln_binary_free(compile("sm_90", "", NULL));
    kiln__text source = {0};
    for (int i = 1; i <= COUNT; i++)
        kiln__text_printf(&source, "struct s%d { char c[%d]; };\n__global__ void k%d(s%d a%s) {}\n", i, i, i,
                          i, i % 3 ? "" : ", int b");
    kiln_binary *b = compile("sm_90", source.data, NULL);
    kiln__text_free(&source);
    for (int i = 1; i <= COUNT; i++) {
        assert_int_equal(b->kernels[i - 1]->parameter_count, i % 3 ? 1 : 2);
        assert_int_equal(b->kernels[i - 1]->parameters[0].bytes, i);
    }
    kiln_binary_free(b);
}

static void ptx_links_with_a_program_of_the_same_signature(void **state) {
    (void)state;
    const char *source = "__global__ void k(int *out) { *out = 1; }";
    kiln_binary_free(compile("sm_90", source, &(kiln_options){.link = (kiln_file[]){{"e.cu", "", 0}, {0}}}));
    kiln_binary *other = compile("sm_90", source, &(kiln_options){.defines = LIST("k=other")});
    kiln_binary *both =
        compile("sm_90", source, &(kiln_options){.link = (kiln_file[]){{"other.ptx", other->ptx, 0}, {0}}});
    assert_null(kiln_binary_text(both, KILN_PTX));
    assert_error_has("a linked program has no PTX");
    kiln_binary_free(other);
    kiln_binary_free(both);
}

static void bad_input_names_the_cause(void **state) {
    (void)state;
    kiln_binary_free(compile("sm_90a", "__global__ void k() {}", NULL));
    assert_null(
        kiln_compile_for("sm_90", "\n__global__ void k() { oops; }", &(kiln_options){.name = "mine.cu"}));
    assert_error_has("mine.cu:2");
    assert_null(kiln_compile_for("sm_90", "__global__ void k() {}",
                                 &(kiln_options){.kernels = (const char *[]){"other", NULL}}));
    assert_error_has("no kernel named \"other\"; its kernels are: k");
    assert_null(kiln_compile_for("90", "", NULL));
    assert_error_has("such as sm_90");
    assert_null(kiln_compile_for("sm_99", "", NULL));
    assert_error_has("cannot compile for sm_99");
}

static void textures_need_no_flag(void **state) {
    (void)state;
    kiln_binary *b = compile(
        "sm_90", "__global__ void k(cudaTextureObject_t t, float *y) { *y = tex2D<float>(t, 0, 0); }", NULL);
    assert_contains(b->ptx, "tex.2d");
    kiln_binary_free(b);
}

static void the_toolkits_headers_are_found(void **state) {
    (void)state;
    kiln_binary *b = compile(
        "sm_90",
        "#include <cuda_fp16.h>\n#include <cuda/std/limits>\n"
        "__global__ void k(__half *y) { *y = __float2half(cuda::std::numeric_limits<float>::max()); }",
        NULL);
    assert_int_equal(b->kernel_count, 1);
    kiln_binary_free(b);
}

static void sources_link_and_inline(void **state) {
    (void)state;
    const char *source = "int twice(int);\n__global__ void k(int *out) { *out = twice(*out); }";
    kiln_options options = {.link =
                                (kiln_file[]){{"twice.cu", "int twice(int x) { return 2 * x; }", 0}, {0}}};
    kiln_binary *b = compile("sm_90", source, &options);
    assert_memory_equal(b->cubin, "\177ELF", 4);
    assert_null(memmem(b->cubin, b->cubin_bytes, ".text._Z5twicei", 15));
    assert_true(b->kernels[0]->registers > 0);
    kiln_binary_free(b);
    options.link = (kiln_file[]){{"other.cu", "int other() { return 1; }", 0}, {0}};
    assert_null(kiln_compile_for("sm_90", source, &options));
    assert_error_has("twice");
    options.link = (kiln_file[]){{"bad.cubin", "not a cubin", 0}, {0}};
    assert_null(kiln_compile_for("sm_90", source, &options));
    assert_error_has("bad.cubin");
}

static bool same_code(const kiln_binary *a, const kiln_binary *b) {
    return a->cubin_bytes == b->cubin_bytes && memcmp(a->cubin, b->cubin, a->cubin_bytes) == 0;
}

static void flags_reach_linked_code(void **state) {
    (void)state;
    const char *source = "float f(float, float);\n"
                         "__global__ void k(float *y, int n) {\n"
                         "    float a[60];\n"
                         "    for (int i = 0; i < 60; i++) a[i] = y[i * n + threadIdx.x];\n"
                         "    while (n--) for (int i = 0; i < 60; i++) a[i] = a[i] * a[(i + 7) % 60] + 2;\n"
                         "    for (int i = 0; i < 60; i++) y[i] = a[i];\n"
                         "    y[99] = f(y[100], y[101]);\n"
                         "}\n";
    kiln_options options = {
        .link = (kiln_file[]){{"f.cu", "float f(float a, float b) { return a / b; }", 0}, {0}}};
    kiln_binary *plain = compile("sm_90", source, &options);
    assert_true(plain->kernels[0]->registers > 40);
    assert_made(memmem(plain->cubin, plain->cubin_bytes, "f.cu", 5));
    options.flags = LIST("--maxrregcount=40", "--use_fast_math", "--ftz=false");
    kiln_binary *frugal = compile("sm_90", source, &options);
    assert_true(frugal->kernels[0]->registers <= 40);
    kiln_binary_free(frugal);
    options.flags = LIST("--fmad=false", "--prec-div=false");
    kiln_binary *exact = compile("sm_90", source, &options);
    const char *code = kiln_binary_text(exact, KILN_ASSEMBLY);
    assert_true(code ? !strstr(code, "FFMA") : !same_code(plain, exact));
    kiln_binary_free(exact);
    kiln_binary_free(plain);
}

/* Only NVRTC 12 has this target. */
static void an_old_gpu_is_named_as_the_cause(void **state) {
    (void)state;
    kiln_binary_free(compile("sm_61", "", NULL));
    assert_null(kiln_compile_for(
        "sm_61", "#include <kiln/gpu/ptx.cuh>\n__global__ void k() { __nanosleep(1); }", NULL));
    assert_error_has("sm_70 or later, and this is for sm_61");
}

static void the_locale_is_left_alone(void **state) {
    (void)state;
    if (!setlocale(LC_ALL, "C.UTF-8"))
        skip();
    kiln_binary_free(compile("sm_90", "__global__ void k(float *y) { *y = 1.5f; }", NULL));
    assert_string_equal(setlocale(LC_ALL, NULL), "C.UTF-8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_binary_has_code_and_figures),
        cmocka_unit_test(bad_input_names_the_cause),
        cmocka_unit_test(constants_bounds_and_spills_are_reported),
        cmocka_unit_test(ptx_links_with_a_program_of_the_same_signature),
        cmocka_unit_test(flags_reach_linked_code),
        cmocka_unit_test(each_of_many_kernels_has_its_own_parameters),
        cmocka_unit_test(an_old_gpu_is_named_as_the_cause),
        cmocka_unit_test(textures_need_no_flag),
        cmocka_unit_test(the_toolkits_headers_are_found),
        cmocka_unit_test(sources_link_and_inline),
        cmocka_unit_test(the_locale_is_left_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
