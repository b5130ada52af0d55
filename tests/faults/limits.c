/* The limits of docs/limits.md. At each one the input is taken, and past it the refusal names the limit,
 * under caps on memory, time and stack. */
#include "caps.h"

#include "runtime/recipe.h"
#include "source/declarations.h"

static bool says(const char *words) {
    if (!strstr(kiln_error(), words))
        fprintf(stderr, "expected \"%s\" in: %.300s\n", words, kiln_error());
    return strstr(kiln_error(), words) != NULL;
}

/* ---- Text ---- */

typedef enum use { SOURCE, DEFINITION, FUNCTION } use;

typedef struct text_case {
    use use;
    text_shape shape;
    int fits, too_many; /* zero leaves that side out */
    const char *refusal;
} text_case;

/* The header "d7" includes "d6", and so on down. "w" and each longer name include two more, and "big" any
 * number of ways has a mebibyte. */
static const char *find_header(void *text, const char *name) {
    kiln__text_free(text);
    long number = strtol(name + 1, NULL, 10);
    if (*name == 'd' && number > 1)
        kiln__text_printf(text, "#include \"d%ld\"\n", number - 1);
    if (*name == 'w' && strlen(name) < 40)
        kiln__text_printf(text, "#include \"%s0\"\n#include \"%s1\"\n", name, name);
    if (*name == 'b')
        repeat(text, "// a line of 32 bytes, in all .\n", 1 << 15);
    return kiln__text_string(text);
}

/* All that kiln itself does with the text. A compiler has limits of its own. */
static kiln_status read_text(kiln__arena *arena, void *context) {
    const text_case *c = context;
    kiln__text text = text_of_shape(c->shape, c->fits), header = {0};
    kiln_options options = {.find_header = find_header, .user = &header};
    kiln_status status =
        c->use == SOURCE
            ? kiln__order_read(arena, &(kiln__traits){0}, text.data, NULL, &options, &(kiln__order){0})
        : c->use == FUNCTION
            ? kiln__head_read(arena, text.data, &(kiln__head){0})
            : kiln__declarations_read(arena, arena, kiln__inline_headers(arena, "d", text.data), &(size_t){0},
                                      &(kiln__declaration *){NULL});
    kiln__text_free(&text);
    kiln__text_free(&header);
    return status;
}

static bool is_taken(void *context) {
    kiln__arena arena = {0};
    return kiln__guarded(&arena, read_text, context) == KILN_OK || says("no failure");
}

static bool is_refused(void *context) {
    const text_case *c = context;
    kiln__text text = text_of_shape(c->shape, c->too_many), header = {0};
    kiln_device *dev = kiln_open("cpu");
    bool refused =
        c->use == SOURCE
            ? !kiln_compile(dev, text.data, &(kiln_options){.find_header = find_header, .user = &header})
        : c->use == FUNCTION ? !kiln_map(text.data, kiln_zeros(dev, "int", KILN_SHAPE(1)))
                             : kiln_define(dev, text.data) != KILN_OK;
    return refused && says(c->refusal) && kiln_stats_of(dev).compiles == 0;
}

static void check_texts(const text_case *cases, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (cases[i].fits && !passes_under_caps(is_taken, (void *)&cases[i]))
            fail_msg("case %zu was not taken", i);
        if (cases[i].too_many && !passes_under_caps(is_refused, (void *)&cases[i]))
            fail_msg("case %zu was not refused", i);
    }
}

#define CHECK_TEXTS(...)                                                                                     \
    check_texts((const text_case[]){__VA_ARGS__},                                                            \
                sizeof((const text_case[]){__VA_ARGS__}) / sizeof(text_case))

#define LINE_OF_64 "// This line has 64 bytes, so a mebi of them make 64 MiB. .....\n"

static void sources_have_a_largest_size(void **state) {
    (void)state;
    CHECK_TEXTS({SOURCE,
                 {.open = LINE_OF_64},
                 1 << 20,
                 (1 << 20) + 1,
                 "source.cu is larger than the limit of 64 MiB"},
                {DEFINITION, {.open = LINE_OF_64}, 0, (1 << 20) + 1, "larger than the limit of 64 MiB"},
                {FUNCTION,
                 {"int (int a) { return a; }", .open = LINE_OF_64},
                 0,
                 1 << 20,
                 "larger than the limit of 64 MiB"},
                {SOURCE,
                 {.open = "#include \"b$\"\n"},
                 63,
                 1000,
                 "with its headers is larger than the limit of 64 MiB"});
}

static void includes_have_a_depth_and_a_count(void **state) {
    (void)state;
    CHECK_TEXTS(
        {SOURCE, {.open = "#include \"d200\"\n"}, 1, 0, NULL},
        {SOURCE, {.open = "#include \"d201\"\n"}, 0, 1, "includes nest deeper than the limit of 200, at d1"},
        {SOURCE, {.open = "#include \"d999999999\"\n"}, 0, 1, "includes nest deeper"},
        {SOURCE, {"#if 0\n", "#include \"d@\"\n", "#endif\n#include \"d5000\"\n", NULL, NULL}, 5000, 0, NULL},
        {SOURCE, {.open = "#include \"w\"\n"}, 0, 1, "more than the limit of 16384 headers"});
}

static void nesting_has_a_depth(void **state) {
    (void)state;
    const char *brackets = "brackets nest deeper than the limit of 1024";
    CHECK_TEXTS(
        {SOURCE, {"\nint x = ", "(", "1", ")", ";"}, 1024, 1025, "source.cu:2: brackets nest deeper"},
        {SOURCE, {.open = "["}, 1024, 1000000, brackets},
        {SOURCE, {NULL, "namespace n {", "__global__ void k() {}", "}", NULL}, 1023, 100000, brackets},
        {SOURCE, {"void f() ", "{ int t = (", "{ 1; }", "); t; }", NULL}, 511, 100000, brackets},
        {SOURCE, {"s x = ", "{.a = ", "1", "}", ";"}, 1024, 100000, brackets},
        {FUNCTION, {"int (int a) { return ", "(", "a", ")", "; }"}, 1023, 100000, brackets},
        {SOURCE,
         {"int x[] = ", "{[1] = 0, [0] = ", "1", "}", ";"},
         64,
         1000,
         "nest deeper than the limit of 64"},
        {DEFINITION,
         {NULL, "struct {", "int x;", "} a, b;", NULL},
         64,
         1000,
         "structs nest deeper than the limit of 64"});
}

/* kiln leaves to the compiler a macro that it finds too large, so none of these is an error of kiln's. */
static void macros_are_followed_only_so_far(void **state) {
    (void)state;
    CHECK_TEXTS(
        {SOURCE, {NULL, "#define M$ M@ + M@\n", "#if M0\n#endif\n", NULL, NULL}, 60, 0, NULL},
        {SOURCE, {NULL, "#define M$(x) M@(x ## x)\n", "#if M0(a)\n#endif\n", NULL, NULL}, 60, 0, NULL},
        {SOURCE,
         {NULL, "#define M$ M@\n", "#if M0\n#endif\nint x = ({ M0; });", NULL, NULL},
         100000,
         0,
         NULL},
        {SOURCE, {"#define F(x) x\n#if ", "F(", "1", ")", "\n#endif\n"}, 1000, 0, NULL},
        {SOURCE, {"#if ", "!", "1\n#endif\n", NULL, NULL}, 10000, 0, NULL},
        {SOURCE, {"#define A ", "A ", "\nint x = ({ A; });", NULL, NULL}, 10000, 0, NULL});
}

static void a_short_text_cannot_fill_the_memory(void **state) {
    (void)state;
    const char *folder = support_temp_dir();
    kiln__text name = {0}, text = {0};
    for (int i = 0; i < 40; i++, name.length = text.length = 0) {
        kiln__text_printf(&name, "h%d", i);
        kiln__text_printf(&text, "#include \"h%d\"\n#include \"h%d\"\n", i + 1, i + 1);
        support_write_file(folder, name.data, text.data);
    }
    kiln__text_printf(&text, "#include \"%s/h0\"\n", folder);
    const char *far = "the source expands too far";
    CHECK_TEXTS({DEFINITION, {.open = text.data}, 0, 1, far},
                {SOURCE, {"int x[] = ", "{[0 ... 65535] = ", "1", "}", ";"}, 1, 3, far},
                {SOURCE, {.open = "int x$[] = {[65535] = 1};\n"}, 100, 10000, far},
                {SOURCE, {"int x[] = {", "[0 ... 65535] = 1,", NULL, NULL, "};"}, 10, 1000, far},
                {DEFINITION,
                 {"typedef ", "struct {", "int x;", "} a, b;", NULL},
                 0,
                 40,
                 "more than the limit of 4096 types"});
    kiln__text_free(&name);
    kiln__text_free(&text);
}

/* ---- Files ---- */

static bool refuses_large_files(void *path) {
    kiln_device *dev = kiln_open("cpu");
    kiln__text source = {0};
    kiln__text_printf(&source, "#include \"%s\"\n", (char *)path);
    return !kiln_compile_file(dev, path, NULL) && says("larger than the limit of 64 MiB") &&
           !kiln_load_file(dev, path, NULL) && says("larger than the limit of 1024 MiB") &&
           !kiln_compile(dev, source.data, NULL) && says("larger than the limit of 64 MiB") &&
           !kiln_compile_file(dev, "/dev/zero", NULL) && says("/dev/zero is larger");
}

static void huge_and_endless_files_are_not_read(void **state) {
    (void)state;
    const char *path = support_write_file(support_temp_dir(), "huge", "");
    assert_int_equal(truncate(path, (off_t)3 << 30), 0);
    assert_true(passes_under_caps(refuses_large_files, (void *)path));
}

/* ---- Arrays ---- */

static kiln_array *map_of_many(kiln_array *a, int count) {
    static kiln_arg inputs[1000];
    for (int i = 0; i < count; i++)
        inputs[i] = KILN__TAG(a);
    kiln__text text =
        text_of_shape((text_shape){"int (", "int a$, ", "int b) { return b; }", NULL, NULL}, count - 1);
    kiln_array *result = kiln_map_v(text.data, (size_t)count, inputs);
    kiln__text_free(&text);
    return result;
}

static bool keeps_array_limits(void *unused) {
    (void)unused;
    kiln_device *dev = kiln_open("cpu");
    kiln_array *a = kiln_zeros(dev, "int", KILN_SHAPE(1, 1, 1, 1, 1, 1, 2, 2));
    return a && !kiln_replicate(a, 0, 2) && says("8") &&
           !kiln_zeros_v(dev, "int", &(kiln_shape){1000, {0}}) && says("8") && map_of_many(a, 256) &&
           !map_of_many(a, 257) && says("256") &&
           kiln_stencil("int (const int w[63][65]) { return 0; }", KILN_CLAMP, a) &&
           !kiln_stencil("int (const int w[65][65]) { return 0; }", KILN_CLAMP, a) &&
           says("at most 4096 elements") &&
           !kiln_stencil("int (const int w[2147483647][2147483647][2147483647]) { return 0; }", KILN_CLAMP,
                         a) &&
           says("at most 4096 elements") && kiln_iota(dev, "int", KILN_SHAPE(((int64_t)1 << 52) - 1)) &&
           !kiln_iota(dev, "int", KILN_SHAPE(1 << 26, 1 << 26)) && says("too many") &&
           !kiln_iota(dev, "int", KILN_SHAPE(INT64_MAX, INT64_MAX)) && says("too many") &&
           kiln_eval(kiln_iota(dev, "int", KILN_SHAPE((int64_t)1 << 50))) == KILN_ERROR_MEMORY &&
           says("bytes") &&
           !kiln_define(dev,
                        "typedef struct { char c[1024]; } fits; typedef struct { char c[1025]; } large;") &&
           kiln_zeros(dev, "fits", KILN_SHAPE(1)) && !kiln_zeros(dev, "large", KILN_SHAPE(1)) && says("1024");
}

static void arrays_have_limits(void **state) {
    (void)state;
    assert_true(passes_under_caps(keeps_array_limits, NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_have_a_largest_size),
        cmocka_unit_test(includes_have_a_depth_and_a_count),
        cmocka_unit_test(nesting_has_a_depth),
        cmocka_unit_test(macros_are_followed_only_so_far),
        cmocka_unit_test(a_short_text_cannot_fill_the_memory),
        cmocka_unit_test(huge_and_endless_files_are_not_read),
        cmocka_unit_test(arrays_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
