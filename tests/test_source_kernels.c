/* Real C and C++ through each device's compiler: idioms, standard names and headers, and messages. */
#include "support/support.h"

#include "kiln/half_bits.h"
#include "runtime/program.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static kiln_kernel *kernel_of(kiln_program *program, const char *name) {
    kiln_kernel *kernel = kiln_kernel_get(program, name);
    assert_made(kernel);
    return kernel;
}

/* The kernel leaves the line of its first failed check, and counts them all. */
static void run_checks(kiln_device *dev, const char *name, int expected_count) {
    char path[64];
    (void)snprintf(path, sizeof path, "tests/sources/%s.cu", name);
    const int zero = 0;
    kiln_array *failed = kiln_upload(dev, "int", KILN_SHAPE(), &zero, sizeof zero);
    kiln_array *count = kiln_upload(dev, "int", KILN_SHAPE(), &zero, sizeof zero);
    assert_ok(kiln_launch(kernel_of(kiln_compile_file(dev, path, NULL), name),
                          KILN_GRID(.threads = KILN_DIM(1), .block = KILN_DIM(1)), 3, failed, count));
    int result = -1;
    assert_ok(kiln_read(failed, &result, sizeof result));
    assert_int_equal(result, 0);
    assert_ok(kiln_read(count, &result, sizeof result));
    assert_int_equal(result, expected_count);
}

static void runs_c_idioms(void **state) { run_checks(*state, "idioms", 32); }
static void runs_the_standard_headers(void **state) { run_checks(*state, "standard", 12); }
static void runs_the_kernel_of_a_whole_program(void **state) { run_checks(*state, "program", 1); }
static void runs_half_arithmetic(void **state) { run_checks(*state, "halves", 12); }

/* Around every midpoint between two 16-bit values, the device rounds as the host does. */
static void rounds_as_the_host(void **state) {
    enum { COUNT = 3 << 16 };
    static double in[2][COUNT];
    static uint16_t out[COUNT];
    for (unsigned i = 0; i < COUNT; i++) {
        unsigned code = i / 3;
        double middles[2] = {((double)kiln__half_to_float(code) + kiln__half_to_float(code + 1)) / 2,
                             kiln__float_of(code << 16 | 0x8000)};
        for (int k = 0; k < 2; k++)
            in[k][i] = i % 3 ? nextafter(middles[k], i % 3 == 1 ? 0 : middles[k] * 2) : middles[k];
    }
    kiln_device *dev = *state;
    kiln_program *program = kiln_compile(dev, KILN_C(
        template <class T> __global__ void shorten(const double *in, T *out, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) out[i] = float(T(in[i]));
        }
        typedef half first; typedef bfloat16 second;), NULL);
    static const char *const names[][2] = {{"half", "shorten<half>"}, {"bfloat16", "shorten<bfloat16>"}};
    for (int k = 0; k < 2; k++) {
        kiln_array *result = kiln_zeros(dev, names[k][0], KILN_SHAPE(COUNT));
        assert_ok(kiln_launch(kernel_of(program, names[k][1]), KILN_GRID(.threads = KILN_DIM(COUNT)),
                              kiln_upload(dev, "double", KILN_SHAPE(COUNT), in[k], sizeof in[k]), result,
                              COUNT));
        assert_ok(kiln_read(result, (void *)out, sizeof out));
        for (int i = 0; i < COUNT; i++) {
            uint16_t expected = 0;
            assert_ok(kiln__type_convert(kiln__type_find(dev, names[k][0]), KILN__ARG(in[k][i]), &expected));
            assert_int_equal(out[i], expected);
        }
    }
}

static void the_users_names_win(void **state) {
    static const char *const sources[] = {
        "typedef unsigned long uint64_t; typedef struct { short bits; } half; const float M_PI = 3;\n"
        "__global__ void k(uint64_t *a, half *h, int32_t i) { *a = h->bits * M_PI + i; }",
        "#define INFINITY 1e9f\n#define restrict __restrict__\n#define uint unsigned\nconst int half = 2;\n"
        "__global__ void k(float *restrict a, uint n) { *a = INFINITY / half + FLT_MAX * n; }",
        "#include <stdint.h>\n#include <math.h>\n#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n"
        "__global__ void k(half *h, bfloat16 *b, int64_t *n) { int half = *n / 2; h[half] = "
        "__float2half(M_PI); *b = 1.0f; }",
        "#include <tgmath.h>\n#include <signal.h>\n#include <pthread.h>\n#include <wchar.h>\n"
        "__global__ void k(float *a) { _Static_assert(sizeof sqrt(*a) == 4, \"\"); *a = sqrt(*a) * M_PI; }",
        "\xEF\xBB\xBF#define A \\\r\n 1\r\n// \xC3\xA9\r__global__ void k(int *a) { *a = A; } // no newline",
    };
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        kiln_program *program = kiln_compile(*state, sources[i], NULL);
        kernel_of(program, "k");
        assert_string_equal(kiln_program_log(program), "");
    }
}

/* ---- Messages ---- */

/* The message has `place`, and under that line an excerpt whose caret points at `word`. */
static void assert_points_at(const char *place, const char *word) {
    assert_error_has(place);
    const char *excerpt = strchr(strstr(kiln_error(), place), '\n') + 1;
    const char *marks = strchr(excerpt, '\n') + 1;
    size_t column = strspn(marks, " ");
    assert_true(marks - excerpt < 120 && marks[column] == '^');
    assert_memory_equal(excerpt + column, word, strlen(word));
}

static const char *place_of(const char *marked) {
    static char place[512];
    const char *start = strchr(marked, '@') + 1;
    (void)snprintf(place, sizeof place, "%.*s: error", (int)(strstr(start, "*/") - start), start);
    return place;
}

static void errors_point_at_the_users_text(void **state) {
    kiln_device *dev = *state;
    assert_null(kiln_kernel_get(
        kiln_compile(
            dev,
            "struct p { int x; };\r\n__global__ void k(int *restrict o) {\n\t*o = (struct p){1}.x + nope;\n}",
            &(kiln_options){.name = "a \"b\".cu"}),
        "k"));
    assert_points_at("a \"b\".cu:3: error", "nope");

#define FILLER KILN_C(__device__ int f(int a) { return a; })
#define FAULTY                                                                                               \
    KILN_C(__global__ void k(int *o) { o[0] = f(1) + f(2) + f(3) + f(4) + f(5) + f(6) + f(7) + f(8) + f(9); o[1] = nope + f(1) + f(2) + f(3) + f(4) + f(5) + f(6) + f(7) + f(8); })
    static const char both[] = "#include <math.h>\nint x; " FILLER FAULTY;
    assert_null(kiln_kernel_get(kiln_compile(dev, both, NULL), "k"));
    assert_points_at(place_of(both), "nope");

    assert_null(kiln_kernel_get(
        kiln_compile(dev, "#if 0\n" FILLER "\n#endif\n" FILLER "\n__global__ void k() { nope(); }",
                     &(kiln_options){.name = "s"}),
        "k"));
    assert_points_at("s:5: error", "nope");
}

static void errors_name_the_array_function(void **state) {
    const char *texts[] = {"int (int a) {\n  return a + first;\n}", "int (int a) {\n  return second;\n}",
                           "int named(int a) { return third; }", KILN_C(int (int a) { return fourth; })};
    kiln__arena arena = {0};
    kiln__text source = {0};
    for (int i = 0; i < 4; i++) {
        kiln__head head;
        assert_ok(kiln__head_read(&arena, texts[i], &head));
        kiln__head_emit(texts[i], &head, kiln__arena_printf(&arena, "kiln_f%d", i), &source);
    }
    assert_int_equal(kiln__program_ask(*state, source.data, 0, NULL, &arena, NULL), KILN_ERROR_COMPILE);
    assert_points_at("function:2: error", "first");
    assert_error_has("    return second;\n");
    assert_error_has("    int named(int a) { return third; }\n");
    assert_points_at(place_of(texts[3]), "fourth");
    kiln__text_free(&source);
    kiln__arena_free(&arena);
}

static void names_what_cannot_be_carried_over(void **state) {
    static const char *const cases[][2] = {
        {"int y = ({ if (i) return; 1; });", "a jump out of a statement expression"},
        {"int a[4] = {[i] = 1};", "an array designator"},
        {"struct { int a, b; } s = {.a = 1, 2};", "a value without a designator"},
        {"int y = _Generic(i, int: 1);", "the keyword _Generic"},
        {"\nenum { K };\n#define AT(K) {[K] = 1}\nint a[4] = AT(2);", "an array designator"},
        {"enum { K }; { const int K = 2; int a[4] = {[K] = 1}; }", "an array designator"},
        {"\n#define K 1\nint a[4] = {[K] = 1};\n#undef K\n#define K 2\n", "an array designator"},
        {"\n#define KEEP(p) p = (&(int){1})\nint *p; KEEP(p);", "the address of a compound literal"},
        {"int y = i ?: 1;", "middle operand"},
        {"\n#define ROW (int[]){1, 2}\nint *p = ROW;", "the address of a compound literal"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char source[256];
        (void)snprintf(source, sizeof source, "__global__ void k(int i) { %s }", cases[i][0]);
        assert_null(kiln_kernel_get(kiln_compile(*state, source, NULL), "k"));
        assert_error_has(cases[i][1]);
        (void)snprintf(source, sizeof source, "__global__ void k(int i) {\n#if 0\n%s\n#endif\n}",
                       cases[i][0]);
        kernel_of(kiln_compile(*state, source, NULL), "k");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_c_idioms),
        cmocka_unit_test(runs_the_standard_headers),
        cmocka_unit_test(runs_the_kernel_of_a_whole_program),
        cmocka_unit_test(runs_half_arithmetic),
        cmocka_unit_test(rounds_as_the_host),
        cmocka_unit_test(the_users_names_win),
        cmocka_unit_test(errors_point_at_the_users_text),
        cmocka_unit_test(errors_name_the_array_function),
        cmocka_unit_test(names_what_cannot_be_carried_over),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
