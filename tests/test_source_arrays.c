/* Definitions, idioms and messages, as users of arrays meet them. */
#include "support/support.h"

#include <math.h>

static kiln_array *one_two_three(kiln_device *dev) {
    static const float values[] = {1, 2, 3};
    return kiln_upload(dev, "float", KILN_SHAPE(3), values, sizeof values);
}

static void assert_floats(kiln_array *a, float first, float second, float third) {
    float got[3], expected[] = {first, second, third};
    assert_ok(kiln_read(a, got, sizeof got));
    assert_memory_equal(got, expected, sizeof got);
}

static void functions_are_c_without_includes(void **state) {
    kiln_device *dev = *state;
    assert_ok(kiln_define(dev, "typedef struct { half low; uint8_t high[2]; } packed;"));
    kiln_array *packs = kiln_map(
        KILN_C(packed (float x) { return (packed){.high[1] = x * 2, .low = x / 2}; }), one_two_three(dev));
    assert_floats(
        kiln_map("float (packed p) { int half = p.high[1] / 2; return half > 2 ? INFINITY : p.low + half; }",
                 packs),
        1.5F, 3, INFINITY);
    assert_floats(
        kiln_map("float factorial(float n) { return n < 2 ? 1 : n * factorial(n - 1); }", one_two_three(dev)),
        1, 2, 6);
}

static void an_array_keeps_its_definitions(void **state) {
    kiln_device *dev = *state;
    static const char make[] = "box (float x) { return (box){.v = scale(x)}; }";
    assert_ok(kiln_define(dev, "typedef struct { float v; } box; float scale(float x) { return 2 * x; }"));
    kiln_array *early = kiln_map(make, one_two_three(dev));
    assert_ok(kiln_define(
        dev, "typedef struct { char pad; float v; } box; float scale(float x) { return 10 * x; }"));
    kiln_array *late = kiln_map(make, kiln_field(early, "v"));
    assert_floats(kiln_field(late, "v"), 20, 40, 60);
    assert_floats(kiln_field(early, "v"), 2, 4, 6);
    assert_null(kiln_map("float (box b) { return b.v; }", early));
}

static void other_definitions_compile_nothing_again(void **state) {
    kiln_device *dev = *state;
    static const char function[] = "float (float x) { return used(x); }";
    assert_ok(kiln_define(dev, "float used(float x) { return x + 1; }"));
    assert_floats(kiln_map(function, one_two_three(dev)), 2, 3, 4);
    assert_ok(kiln_define(dev, "#include <complex>\n#define rows 0\nstruct unused { int i; };"));
    uint64_t compiles = kiln_stats_of(dev).compiles;
    assert_floats(kiln_map(function, one_two_three(dev)), 2, 3, 4);
    assert_int_equal(kiln_stats_of(dev).compiles, compiles);
    assert_floats(kiln_map("float (float x) { return x + rows; }", one_two_three(dev)), 1, 2, 3);
}

static void an_error_names_its_function(void **state) {
    kiln_array *fine = kiln_map(KILN_C(float (float x) { return x; }), one_two_three(*state));
    float out[3];
    assert_int_equal(kiln_read(kiln_map(KILN_C(float (float x) { return nope; }), fine), out, sizeof out),
                               KILN_ERROR_COMPILE);
    assert_error_has("test_source_arrays.c:");
    assert_error_has("    float (float x) { return nope; }\n"
                     "                             ^");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_are_c_without_includes),
                                       cmocka_unit_test(an_array_keeps_its_definitions),
                                       cmocka_unit_test(other_definitions_compile_nothing_again),
                                       cmocka_unit_test(an_error_names_its_function)};
    return RUN_ON_EACH_DEVICE(tests);
}
