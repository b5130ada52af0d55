/* kiln_define on each device: layouts against the host's, and which definitions generated code gets. */
#include "support/support.h"

#include "runtime/definitions.h"
#include "runtime/program.h"

#include <string.h>

static kiln__arena arena;

static const kiln__type *type(kiln_device *dev, const char *name) {
    const kiln__type *found = kiln__type_find(dev, name);
    assert_made(found);
    return found;
}

static const kiln__field *field(const kiln__type *of, const char *name) {
    for (size_t i = 0; i < of->field_count; i++)
        if (strcmp(of->fields[i].name, name) == 0)
            return &of->fields[i];
    support_fail(name, __FILE__, __LINE__);
}

#define assert_layout(T)                                                                                     \
    (assert_int_equal(type(dev, #T)->size, sizeof(T)), assert_int_equal(type(dev, #T)->align, _Alignof(T)))
#define assert_field(T, name, type_name, count)                                                              \
    (assert_int_equal(field(type(dev, #T), #name)->offset, offsetof(T, name)),                               \
     assert_int_equal(field(type(dev, #T), #name)->length, count),                                           \
     assert_ptr_equal(field(type(dev, #T), #name)->type->same, type(dev, type_name)->same))

/* clang-format off */
KILN_SHARED(shapes,
    typedef float real;
    typedef struct { real a, b; } affine, other_name, *affine_pointer;
    enum color { RED, GREEN };
    struct padded { char tag; double value; short tail[3]; };
    typedef union { int32_t i; float f; } number;
    typedef struct node node;
    struct node {
        affine steps[2][3];
        struct padded padded;
        struct { int x, y; } corners[2];
        union { uint8_t low; uint64_t whole; };
        enum color color;
        unsigned flag : 1;
        node *next;
        int (*visit)(node *);
        _Alignas(32) const float last;
    };
    typedef struct { affine first; float rest[2]; } all_floats;
    typedef float triple[3];
);
/* clang-format on */

static void layouts_match_the_host(void **state) {
    kiln_device *dev = *state;
    assert_ok(kiln_define(dev, shapes));
    assert_layout(affine), assert_layout(struct padded), assert_layout(number), assert_layout(node);
    assert_layout(enum color);
    assert_field(affine, b, "float", 0);
    assert_field(struct padded, tail, "short", 3);
    assert_field(number, f, "float", 0);
    assert_field(node, steps, "other_name", 6);
    assert_field(struct node, padded, "padded", 0);
    assert_field(node, whole, "uint64_t", 0);
    assert_field(node, color, "enum color", 0);
    assert_field(node, last, "real", 0);

    const kiln__type *whole = type(dev, "node");
    assert_int_equal(whole->field_count, 10);
    assert_int_equal(field(field(whole, "corners")->type, "y")->offset, sizeof(int));
    assert_true(!field(whole, "flag")->type && !field(whole, "next")->type && !field(whole, "visit")->type);
    assert_ptr_equal(type(dev, "all_floats")->leaf, type(dev, "float"));
    assert_true(!whole->leaf && !type(dev, "number")->leaf);
    assert_ptr_equal(type(dev, "color")->same, type(dev, "int32_t"));

    assert_null(kiln__type_find(dev, "affine_pointer"));
    assert_null(kiln__type_find(dev, "triple"));
    assert_null(kiln__type_find(dev, "afine"));
    assert_error_has("struct padded");
}

static void vectors_match_the_compiler(void **state) {
    kiln_device *dev = *state;
    static const char *const families[] = {"char", "uchar", "short",    "ushort",    "int",   "uint",
                                           "long", "ulong", "longlong", "ulonglong", "float", "double"};
    const char *text = "struct particle { float4 at; half2 spin; bfloat16 mass; }; typedef float4 quad;";
    for (size_t i = 0; i < 4 * sizeof families / sizeof *families; i++) {
        const kiln__type *v = type(dev, kiln__arena_printf(&arena, "%s%zu", families[i / 4], i % 4 + 1));
        const kiln__field *last = &v->fields[v->field_count - 1];
        text = kiln__arena_printf(
            &arena, "%s static_assert(sizeof(%s) == %zu && alignof(%s) == %zu && offsetof(%s, %s) == %zu);",
            text, v->name, v->size, v->name, v->align, v->name, last->name, last->offset);
    }
    assert_ok(kiln_define(dev, text));
    assert_ptr_equal(field(type(dev, "particle"), "at")->type, type(dev, "quad")->same);
    assert_ptr_equal(field(type(dev, "particle"), "spin")->type, type(dev, "half2"));
    assert_ptr_equal(field(type(dev, "particle"), "mass")->type, type(dev, "bfloat16"));
    kiln__arena_free(&arena);
}

static void a_failure_changes_nothing(void **state) {
    kiln_device *dev = *state;
    static const char *const cases[][2] = {
        {"typedef struct { int a; } lost;\nint f() { return nope; }", "kiln_define:2: error"},
        {"typedef struct { int a; } lost", "expected a \";\""},
        {"typedef struct { int a; lost;", "nothing closes"},
        {"#include \"no such header.h\"", "no such header.h"},
        {"typedef struct { int a; } lost, half;", "built-in"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_not_equal(kiln_define(dev, cases[i][0]), KILN_OK);
        assert_error_has(cases[i][1]);
        assert_int_equal(kiln__definitions_epoch(dev), 0);
        assert_null(kiln__type_find(dev, "lost"));
    }
    assert_int_equal(kiln_define(dev, NULL), KILN_ERROR_ARGUMENT);
    assert_ok(kiln_define(dev, "typedef struct { char a; } lost;"));
    assert_int_equal(type(dev, "lost")->size, 1);
}

static void the_same_text_adds_nothing(void **state) {
    kiln_device *dev = *state;
    assert_ok(kiln_define(dev, "typedef struct { float a; } one; float get(one x) { return x.a; }"));
    const kiln__type *first = type(dev, "one");
    uint64_t compiles = kiln_stats_of(dev).compiles;
    assert_ok(kiln_define(dev, KILN_C(typedef struct { float a; } one;)));
    assert_ok(kiln_define(dev, "/* nothing */"));
    assert_int_equal(kiln__definitions_epoch(dev), 1);
    assert_int_equal(kiln_stats_of(dev).compiles, compiles);
    assert_ok(kiln_define(dev, "typedef struct { float a; } one; typedef one two;"));
    assert_ptr_equal(type(dev, "two")->same, first);
}

static const char *emitted(kiln_device *dev, size_t count, const kiln__dated_code *pieces) {
    kiln__text text = {0};
    kiln__definitions_emit(dev, count, pieces, &text);
    const char *copy = kiln__arena_copy(&arena, kiln__span_of(kiln__text_string(&text)));
    kiln__text_free(&text);
    return copy;
}

static const char *emitted_now(kiln_device *dev, const char *code) {
    return emitted(dev, 1, &(kiln__dated_code){code, kiln__definitions_epoch(dev)});
}

static int64_t value_in(kiln_device *dev, const char *source, const char *expression) {
    const char *question = kiln__arena_printf(&arena, "kiln__numbers<(%s)>", expression);
    kiln__answer answer;
    assert_ok(kiln__program_ask(dev, source, 1, &question, &arena, &answer));
    return answer.numbers[0];
}

static void code_gets_only_what_it_uses(void **state) {
    kiln_device *dev = *state;
    assert_ok(kiln_define(dev, "#include <utility>\n#define STEP(x) later(x)\n"
                               "enum { BASE = 4 }; struct money { int cents; };\n"
                               "constexpr int unused(int x) { return x; }\n"
                               "int early(int x); int caller() { return early(1); }\n"
                               "constexpr int scaled(int x) { return (x + 1) * BASE; }"));
    assert_ok(kiln_define(dev,
                          "int early(int x) { return x + 17; }\n"
                          "constexpr int later(int x) { return scaled(x); }\n"
                          "constexpr money operator+(money a, money b) { return {a.cents + b.cents}; }"));
    const char *plain = "float f(float a, const int *p) { int n = p[0]; return sqrtf(a) * n; }";
    assert_string_equal(emitted_now(dev, plain), emitted(dev, 1, &(kiln__dated_code){plain, 0}));

    assert_contains(emitted_now(dev, "caller()"), "x + 17");

    const char *text = emitted_now(dev, "constexpr int n = STEP(2);");
    assert_true(!strstr(text, "unused") && !strstr(text, "money") && strstr(text, "#undef STEP"));
    assert_int_equal(value_in(dev, text, "n"), 12);
    text = emitted_now(dev, "constexpr int n = (money{1} + money{std::make_pair(2, 3).second}).cents;");
    assert_int_equal(value_in(dev, text, "n"), 4);
    assert_true(kiln__definitions_cost(dev, "later(later(1))") > kiln__definitions_cost(dev, "early(1)"));
    kiln__arena_free(&arena);
}

static void old_code_keeps_old_meanings(void **state) {
    kiln_device *dev = *state;
    static const char rest[] =
        "typedef struct { item at[N]; } box; constexpr int size() { return sizeof(box); }";
    assert_ok(kiln_define(dev, kiln__arena_printf(&arena, "#define N 2\ntypedef char item; %s", rest)));
    const kiln__type *small = type(dev, "box");
    assert_ok(kiln_define(dev, kiln__arena_printf(&arena, "#define N 3\ntypedef int item; %s", rest)));
    const kiln__type *large = type(dev, "box");
    assert_ok(kiln_define(dev, "constexpr int size(void) { return 7; }"));
    assert_true(small->size == 2 && large->size == 12 && small->same != large->same);

    const char *both =
        kiln__arena_printf(&arena, "constexpr int c = size(), d = sizeof(%s) * 100 + sizeof(%s);",
                           small->spelling, large->spelling);
    const char *text =
        emitted(dev, 3,
                (kiln__dated_code[]){
                    {"constexpr int a = size() + N;", 1}, {"constexpr int b = size() + N;", 2}, {both, 3}});
    assert_int_equal(value_in(dev, text, "a == 4 && b == 15 && c == 7 && d == 212"), 1);

    assert_ok(kiln_define(dev, "int twice(int x) { return 2 * x; } float twice(float x) { return 2 * x; }"));
    assert_int_equal(kiln_define(dev, "int twice(int y) { return y + y; }"), KILN_ERROR_ARGUMENT);
    assert_error_has("overloads");
    kiln__arena_free(&arena);
}

static void headers_are_kept_as_they_were(void **state) {
    kiln_device *dev = *state;
    const char *dir = support_temp_dir();
    support_write_file(dir, "inner.h", "#pragma once\r\ntypedef struct { short a, b; } inner;");
    const char *path = support_write_file(
        dir, "outer.h",
        "#ifndef OUTER_H\n#define OUTER_H\n#include <stdio.h>\n#include \"inner.h\"\n#include \"./inner.h\"\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n"
        "typedef struct { inner in; char c; } outer;\n"
        "static inline void show(outer o) { fprintf(stderr, \"%d\", o.c); }\n"
        "#ifdef __cplusplus\n}\n#endif\n#endif\n");
    const char *include = kiln__arena_printf(&arena, "#include \"%s\"", path);
    assert_ok(kiln_define(dev, include));
    assert_ok(kiln_define(dev, include));
    assert_int_equal(kiln__definitions_epoch(dev), 1);
    assert_int_equal(field(type(dev, "outer"), "c")->offset, 4);

    support_write_file(dir, "inner.h", "#pragma once\ntypedef struct { int a, b; } inner;");
    assert_int_equal(value_in(dev, emitted_now(dev, "enum { n = sizeof(outer) };"), "n"), 6);
    assert_ok(kiln_define(dev, include));
    assert_int_equal(type(dev, "outer")->size, 12);

    support_write_file(dir, "inner.h", "#pragma once\n\ntypedef nope inner;");
    assert_int_equal(kiln_define(dev, include), KILN_ERROR_COMPILE);
    assert_error_has("inner.h:3: error");
    kiln__arena_free(&arena);
}

static void finds_types_that_need_the_compiler(void **state) {
    kiln_device *dev = *state;
    assert_ok(kiln_define(
        dev,
        "#include <complex>\n"
        "template <class T> struct duo { T a, b; T sum() const { return a + b; } static const int n = 2; };\n"
        "typedef duo<float> floats;\n"
        "namespace geo { struct point { double x, y; }; }\n"
        "#ifdef __cplusplus\nstruct chosen { int v; };\n#else\nstruct other { int v; };\n#endif\n"
        "#pragma pack(push, 1)\nstruct tight { char c; int i; };\n#pragma pack(pop)\n"));
    assert_int_equal(field(type(dev, "duo<short>"), "b")->offset, 2);
    assert_ptr_equal(type(dev, "duo< float >")->same, type(dev, "floats"));
    assert_int_equal(type(dev, "floats")->field_count, 2);
    assert_int_equal(field(type(dev, "geo::point"), "y")->offset, 8);
    assert_int_equal(type(dev, "std::complex<double>")->size, 16);
    assert_int_equal(type(dev, "struct chosen")->size, 4);
    assert_int_equal(type(dev, "tight")->size, 5);
    assert_null(kiln__type_find(dev, "other"));
    assert_null(kiln__type_find(dev, "duo<int>; int x"));
    assert_int_equal(kiln__definitions_epoch(dev), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layouts_match_the_host),        cmocka_unit_test(vectors_match_the_compiler),
        cmocka_unit_test(a_failure_changes_nothing),     cmocka_unit_test(the_same_text_adds_nothing),
        cmocka_unit_test(code_gets_only_what_it_uses),   cmocka_unit_test(old_code_keeps_old_meanings),
        cmocka_unit_test(headers_are_kept_as_they_were), cmocka_unit_test(finds_types_that_need_the_compiler),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
