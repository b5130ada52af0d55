/* Function heads, units and messages, without a compiler. */
#include "support/support.h"

#include "source/declarations.h"
#include "source/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static kiln__arena arena;

static int free_arena(void **state) {
    (void)state;
    kiln__arena_free(&arena);
    return 0;
}

/* ---- Heads ---- */

static kiln__head head_of(const char *text) {
    kiln__head head;
    assert_ok(kiln__head_read(&arena, text, &head));
    return head;
}

static void reads_results_and_names(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"float (float a) { return a; }", "float", NULL},
        {"unsigned  long\n(void) { return 1; }", "unsigned long", NULL},
        {"unsigned mix(unsigned a) { return a; };", "unsigned", "mix"},
        {"static inline __device__ const struct point (int i) { return make(i); }", "struct point", NULL},
        {"\xEF\xBB\xBF// ( {\r\n#define K 2\r\naffine /* x */ f() { return g('}'); }", "affine", "f"},
        {"ns::pair<float, 2> (int) { return {}; }", "ns::pair<float, 2>", NULL},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kiln__head head = head_of(cases[i][0]);
        assert_string_equal(head.result, cases[i][1]);
        assert_string_equal(head.name ? head.name : "-", cases[i][2] ? cases[i][2] : "-");
        assert_null(head.place);
    }
    assert_contains(head_of(KILN_C(int (int a) { return a; })).place, "test_source_text.c:");
}

static void reads_each_way_of_passing(void **state) {
    (void)state;
    kiln__head head = head_of("int (const long long n, const affine &p, float const *restrict q, int r[], "
                              "kiln_view<const unsigned char, 2> v, const float w[3][5], unsigned) {}");
    static const kiln__head_param expected[] = {
        {KILN__BY_VALUE, "long long", "n", 0, {0}},    {KILN__BY_VALUE, "affine", "p", 0, {0}},
        {KILN__BY_POINTER, "float", "q", 0, {0}},      {KILN__BY_POINTER, "int", "r", 0, {0}},
        {KILN__BY_VIEW, "unsigned char", "v", 2, {0}}, {KILN__BY_WINDOW, "float", "w", 2, {3, 5}},
        {KILN__BY_VALUE, "unsigned", "", 0, {0}},
    };
    assert_int_equal(head.param_count, 7);
    for (int i = 0; i < 7; i++) {
        assert_int_equal(head.params[i].passing, expected[i].passing);
        assert_string_equal(head.params[i].type, expected[i].type);
        assert_string_equal(head.params[i].name, expected[i].name);
        assert_int_equal(head.params[i].rank, expected[i].rank);
        assert_memory_equal(head.params[i].window, expected[i].window, sizeof expected[i].window);
    }
}

static void refuses_what_is_no_function(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "expected a function"},
        {"a + b", "expected a function"},
        {"float f(float a);", "no body"},
        {"float (float a { return a; }", "not closed"},
        {"float (float a) { return (a; }", "do not match"},
        {"float *(float *a) { return a; }", "returns a value"},
        {"int f(int a) { return a; } int g() { return 1; }", "kiln_define"},
        {"int (int a, ) {}", "parameter 2"},
        {"int (int **a) {}", "parameter 1"},
        {"int (const float w[N]) {}", "positive number"},
        {"int (const int w[3]) { return w[0] + w[-1]; }", "index -1 is outside the window w"},
        {"int (const int w[3][5]) { return w[i][5]; }", "from 0 to 4 with its centre at 2"},
        {"int (kiln_view<float> v) {}", "kiln_view<type, rank>"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kiln__head head;
        assert_int_equal(kiln__head_read(&arena, cases[i][0], &head), KILN_ERROR_ARGUMENT);
        assert_error_has(cases[i][1]);
    }
}

static void is_commutative_only_when_sure(void **state) {
    (void)state;
    static const struct {
        const char *body;
        bool commutative;
        char plain;
    } cases[] = {
        {"return a + b;", true, '+'},
        {"return ((b) * (a));", true, '*'},
        {"return a ^ b;", true, '^'},
        {"return a && b;", true, 0},
        {"return a - b;", false, 0},
        {"return a + a;", false, 0},
        {"return a + b * 2;", false, 0},
        {"return a + -b;", false, 0},
        {"return (a) + (b) + a;", false, 0},
        {"return (a + 1) * b;", false, 0},
        {"a *= 2; return a + b;", false, 0},
        {"return a += b;", false, 0},
        {"return f(a) + b;", false, 0},
        {"return a + b, a;", false, 0},
        {"return (a, b) + a;", false, 0},
        {"return a;", false, 0},
        {"return;", false, 0},
        {"", false, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kiln__head head = head_of(kiln__arena_printf(&arena, "int (int a, int b) { %s }", cases[i].body));
        assert_int_equal(head.commutative, cases[i].commutative);
        assert_int_equal(head.plain_operator, cases[i].plain);
    }
    assert_false(head_of("int (int a, char b) { return a + b; }").commutative);
    assert_false(head_of("#define a 2 * x\nint (int a, int b) { return a + b; }").commutative);
}

static void weighs_calls_and_loops(void **state) {
    (void)state;
    int sum = head_of("float (float a) { return a + 1; }").cost;
    int call = head_of("float (float a) { return expf(a) + 1; }").cost;
    int loop = head_of("float (float a) { for (int i = 0; i < 9; i++) a = expf(a); return a; }").cost;
    assert_true(sum > 0 && call > 4 * sum && loop > 4 * call);
}

/* ---- Units ---- */

static kiln__unit build(kiln__unit_request request) {
    kiln__unit unit;
    request.name = "main.cu";
    assert_ok(kiln__unit_build(&arena, &request, &unit));
    return unit;
}

static kiln__unit unit_of(const char *text) { return build((kiln__unit_request){.text = text}); }

static int headers_holding(const kiln__unit *unit, const char *text) {
    int count = 0;
    for (size_t i = 0; i < unit->header_count; i++) {
        assert_null(strpbrk(unit->headers[i].name, "/ \""));
        count += strstr(unit->headers[i].text, text) != NULL;
    }
    return count;
}

static void assert_list(size_t count, const char **names, const char *expected) {
    const char *joined = "";
    for (size_t i = 0; i < count; i++)
        joined = kiln__arena_printf(&arena, "%s%s%s", joined, i ? " " : "", names[i]);
    assert_string_equal(joined, expected);
}

static const char *subfolder(const char *name) {
    const char *path = kiln__arena_printf(&arena, "%s/%s", support_temp_dir(), name);
    assert_int_equal(mkdir(path, 0700), 0);
    return path;
}

static void gives_a_file_one_name(void **state) {
    (void)state;
    const char *dir = subfolder("caf\xC3\xA9 \"x\"");
    support_write_file(dir, "a b.h", "\xEF\xBB\xBF#pragma once\r\n#include \"main.h\"\r\nint from_a;");
    support_write_file(dir, "main.h", "#include \"./a b.h\"\n#include \"link.h\"\n");
    assert_int_equal(symlink("a b.h", kiln__arena_printf(&arena, "%s/link.h", dir)), 0);
    kiln__unit unit = build((kiln__unit_request){.text = " # include <main.h> // x",
                                                 .include_dirs = (const char *[]){dir, NULL}});
    assert_int_equal(headers_holding(&unit, "int from_a;"), 1);
    assert_int_equal(headers_holding(&unit, "\r") + headers_holding(&unit, "\xEF\xBB\xBF"), 0);
    assert_true(unit.cacheable);
}

static void digest_follows_what_is_compiled(void **state) {
    (void)state;
    const char *first = subfolder("first"), *second = subfolder("second");
    support_write_file(second, "outer.h", "#include <inner.h>\n#if __has_include(<extra.h>)\n#endif\n");
    support_write_file(second, "inner.h", "#define N 1\n");
    kiln__unit_request request = {.text = "#include <outer.h>\n",
                                  .include_dirs = (const char *[]){first, second, NULL}};
    kiln__digest digest = build(request).digest;
    support_write_file(second, "unused.h", "");
    support_write_file(second, "inner.h", "#define N 1\r\n");
    assert_true(kiln__digest_equal(digest, build(request).digest));

    const char *changes[][3] = {
        {second, "inner.h", "#define N 2\n"}, {first, "inner.h", "#define N 3\n"}, {first, "extra.h", ""}};
    for (size_t i = 0; i < 3; i++) {
        support_write_file(changes[i][0], changes[i][1], changes[i][2]);
        kiln__digest changed = build(request).digest;
        assert_false(kiln__digest_equal(digest, changed));
        digest = changed;
    }
    request.defines = (const char *[]){"M=1", NULL};
    assert_false(kiln__digest_equal(digest, build(request).digest));
}

static const char *from_memory(void *user, const char *name) {
    ++*(int *)user;
    return strcmp(name, "lib/a.h") == 0   ? "#include \"../lib/./b.h\"\nint in_a;"
           : strcmp(name, "lib/b.h") == 0 ? "int in_b;"
                                          : NULL;
}

static kiln__unit unit_with_memory(const char *text, const char *define, int *calls) {
    return build((kiln__unit_request){
        .text = text, .defines = (const char *[]){define, NULL}, .find_header = from_memory, .user = calls});
}

static void ignores_includes_that_are_not_code(void **state) {
    (void)state;
    int calls = 0;
    unit_with_memory(
        "/*\n#include <a.h>\n*/ // \\\n#include <b.h>\nconst char *s = R\"x(\n#include <c.h>\n)x\";", NULL,
        &calls);
    assert_int_equal(calls, 0);
    kiln__unit unit =
        unit_with_memory("#if 0\ndon't\n#include \"missing.h\"\n#include NOTHING\n#endif\n", NULL, &calls);
    assert_true(unit.cacheable);
}

static void follows_includes_named_by_macros(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"#include \"lib/a.h\"", NULL},
        {"#include H", "H=<lib/a.h>"},
        {"#ifndef H\n#define H \"other.h\"\n#endif\n#include H", "H=\"lib/a.h\""},
        {"#define S(x) #x\n#define T(x) S(x)\n#define IN(n) T(lib/n.h)\n#include IN(NAME)", "NAME=a"},
        {"#ifdef __CUDA_ARCH__\n#define H \"lib/a.h\"\n#else\n#define H \"lib/b.h\"\n#endif\n#include H",
         NULL},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kiln__unit unit = unit_with_memory(cases[i][0], cases[i][1], &(int){0});
        assert_int_equal(headers_holding(&unit, "int in_a;") + headers_holding(&unit, "int in_b;"), 2);
        assert_true(unit.cacheable);
    }
    assert_false(unit_of("#include __UNKNOWN__").cacheable);
}

static void refuses_a_header_in_utf16(void **state) {
    (void)state;
    const char *dir = subfolder("wide");
    FILE *file = fopen(kiln__arena_printf(&arena, "%s/w.h", dir), "wb");
    assert_int_equal(fwrite("\xFF\xFEi\0n\0t\0", 1, 8, file), 8);
    assert_int_equal(fclose(file), 0);
    kiln__unit unit;
    assert_int_equal(
        kiln__unit_build(&arena, &(kiln__unit_request){.text = "#include \"w.h\"", .folder = dir}, &unit),
        KILN_ERROR_FILE);
    assert_error_has("UTF-16");
}

static void lists_kernels_and_variables(void **state) {
    (void)state;
    kiln__unit unit = unit_of(
        "#define LEVEL (1 + 1)\n"
        "extern \"C\" { __global__ void __launch_bounds__(64) a(int); }\n"
        "extern \"C\" __global__ void __launch_bounds__(64) a(int) {}\n"
        "namespace n { namespace m::k { static void __global__ b() {} __device__ int v[2] = {1, 2}, *w; } }\n"
        "template <class T, int N = (1 > 2)> __global__ void t(T) {}\n"
        "__global__ void twice(int) {}\n__global__ void twice(float) {}\n"
        "#if LEVEL > 2 || defined(NO)\n__global__ void never() {\n"
        "#elif LEVEL == 2\n__global__ void chosen() {\n#endif\n}\n"
        "#if __CUDA_ARCH__ >= 800\n__global__ void perhaps() {}\n#endif\n"
        "__constant__ pair<int, int> c; __device__ const int k = 1; __device__ int f(int);\n");
    assert_list(unit.kernel_count, unit.kernels, "a n::m::k::b chosen");
    assert_list(unit.template_count, unit.templates, "t twice perhaps");
    assert_list(unit.variable_count, unit.variables, "n::m::k::v n::m::k::w c");
}

static void declares_only_the_names_in_use(void **state) {
    (void)state;
    kiln__unit unit = unit_of("int f(int n) { int half = n / 2; return half * n; }");
    assert_int_equal(unit.header_count, 1);
    assert_null(strstr(unit.text, "typedef"));

    unit = unit_of(
        "typedef unsigned long uint64_t;\n#define M_PI 3\nuint64_t f(half *h, int8_t i) { return M_PI; }");
    assert_contains(unit.text, "signed char int8_t;");
    assert_contains(unit.text, "__half half;");
    assert_null(strstr(unit.text, "long long"));
    assert_null(strstr(unit.text, "3.14"));
}

static void leaves_valid_cpp_alone(void **state) {
    (void)state;
    static const char text[] =
        "template <class T> struct s { s(T) : a(1), b{2} {} T operator()(T) { M(x) } };\n"
        "auto l = [](int) { return new int[2]{1, 2}; };\n"
        "#define PAIR(x) {x, x}\n"
        "int restrict = 2, y = (3 * restrict);\n"
        "void f(T) { if (a) {} g({1, .5}); while (x) { M(y) } h({[a] { b; }}); }\n"
        "template <> void k<int>(int) {} struct alignas(T) {} z;";
    assert_contains(unit_of(text).text, text);
}

/* ---- Messages ---- */

static const char *formatted(const kiln__unit *unit, const char *log) {
    kiln__text out = {0};
    kiln__diagnostics_format(unit, log, &out);
    const char *copy = kiln__arena_copy(&arena, kiln__span_of(kiln__text_string(&out)));
    kiln__text_free(&out);
    return copy;
}

static void gives_every_compiler_one_form(void **state) {
    (void)state;
    kiln__unit unit = unit_of("int a;\n\t_Bool b = nope;\n");
    static const char expected[] = "main.cu:2: error: no\n    _Bool b = nope;\n              ^\n";
    assert_string_equal(formatted(&unit, "main.cu: In function 'f':\nmain.cu:2:11: error: no\n"), expected);
    assert_string_equal(formatted(&unit, "main.cu(2): error: no\n  \tbool b = nope;\n  \t         ^\n\n"
                                         "1 error detected in the compilation of \"x\".\n"),
                        expected);
    assert_string_equal(formatted(&unit, "a:1:2:   required from here\nb:3:4: error: no\n"),
                        "b:3: error: no\na:1: note: required from here\n");
    assert_string_equal(formatted(&unit, "ld: a (1): b\nx(1).h:7: fatal error: c"),
                        "ld: a (1): b\nx(1).h:7: error: c\n");
}

/* Any text at all gives a unit, a head or a message. */
static void survives_scrambled_text(void **state) {
    (void)state;
    static const char *const parts[] = {"(",
                                        ")",
                                        "{",
                                        "}",
                                        "[",
                                        "]",
                                        ".",
                                        "a",
                                        "=",
                                        ",",
                                        ";",
                                        "1",
                                        "\n#define M",
                                        "\n#define F(a) ",
                                        "M",
                                        "F",
                                        "\n",
                                        "\n#if ",
                                        "\n#else\n",
                                        "\n#endif\n",
                                        "\n#include ",
                                        "\n#line 3",
                                        "\"",
                                        "'",
                                        "/*",
                                        "/*kiln@f:1*/",
                                        "/*kiln:*/",
                                        "<",
                                        ">",
                                        "...",
                                        "*",
                                        "&",
                                        "void ",
                                        "struct ",
                                        "enum ",
                                        "typeof",
                                        "__global__ ",
                                        "__device__ ",
                                        "return ",
                                        "_Alignas",
                                        "#",
                                        "##",
                                        "\\",
                                        " ",
                                        "(a){",
                                        "{.a=",
                                        "{[1]=",
                                        "({",
                                        "int (int a, int b) {",
                                        "typedef ",
                                        "defined",
                                        "main",
                                        "namespace ",
                                        "template ",
                                        "using ",
                                        "kiln_view",
                                        "::",
                                        "operator",
                                        "for"};
    uint32_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        const char *text = "";
        for (int i = round % 24; i >= 0; i--) {
            seed = seed * 1664525U + 1013904223U;
            text =
                kiln__arena_printf(&arena, "%s%s", text, parts[(seed >> 8) % (sizeof parts / sizeof *parts)]);
        }
        kiln__unit unit = unit_of(text);
        assert_contains(formatted(&unit, "main.cu:1:9: error: x\nf:1:3: error: y\n"), "error");
        kiln__head head;
        kiln__head_read(&arena, text, &head);
        size_t count = 0;
        kiln__declaration *declarations = NULL;
        kiln__declarations_read(&arena, &arena, kiln__inline_headers(&arena, "text", text), &count,
                                &declarations);
        kiln__arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_results_and_names),
        cmocka_unit_test(reads_each_way_of_passing),
        cmocka_unit_test(refuses_what_is_no_function),
        cmocka_unit_test(is_commutative_only_when_sure),
        cmocka_unit_test(weighs_calls_and_loops),
        cmocka_unit_test(gives_a_file_one_name),
        cmocka_unit_test(digest_follows_what_is_compiled),
        cmocka_unit_test(ignores_includes_that_are_not_code),
        cmocka_unit_test(follows_includes_named_by_macros),
        cmocka_unit_test(refuses_a_header_in_utf16),
        cmocka_unit_test(lists_kernels_and_variables),
        cmocka_unit_test(declares_only_the_names_in_use),
        cmocka_unit_test(leaves_valid_cpp_alone),
        cmocka_unit_test(gives_every_compiler_one_form),
        cmocka_unit_test(survives_scrambled_text),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
