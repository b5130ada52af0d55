/* The calls for libraries that are built on kiln. */
#include "support/arrays.h"

#include <kiln/extend.h>

#include <stdio.h>

static void failures_can_be_set(void **state) {
    (void)state;
    assert_int_equal(kiln_fail(KILN_ERROR_FILE, "no %s", "luck"), KILN_ERROR_FILE);
    kiln_fail(KILN_ERROR_INDEX, "still %s", kiln_error());
    assert_string_equal(kiln_error(), "still no luck");
    assert_int_equal(kiln_error_status(), KILN_ERROR_INDEX);
}

static void processes_count_round_the_devices(void **state) {
    kiln_device *other = kiln_open_for(support_device_name(), 1000);
    assert_ok(kiln_make_current(other));
    kiln_close(other);
    assert_ok(kiln_make_current(*state));
    assert_null(kiln_open_for(NULL, -1));
    assert_error_has("counted from 0");
}

static void an_unfilled_array_costs_no_launch(void **state) {
    kiln_array *a = kiln_unfilled(*state, "int", KILN__ADDRESS(KILN_SHAPE(2)));
    assert_ok(kiln_write(a, ((int[]){7, 8}), 2 * sizeof(int)));
    assert_elements(int, a, 7 + i);
    assert_int_equal(kiln_stats_of(*state).launches, 0);
}

static void types_and_parameters_are_described(void **state) {
    kiln_device *dev = *state;
    assert_int_equal(kiln_type_bytes(dev, "uchar3"), 3);
    assert_int_equal(kiln_type_bytes(dev, "nothing"), 0);
    const char *fn = "int (const short w[3][5], kiln_view<float, 2> v) { return 0; }";
    kiln_passing p = {.size = sizeof p};
    assert_ok(kiln_passing_of(dev, fn, 0, &p));
    assert_string_equal(p.type, "short");
    assert_true(!p.whole && p.window_rank == 2 && p.window[0] == 3 && p.window[1] == 5);
    assert_ok(kiln_passing_of(dev, fn, 1, &p));
    assert_true(p.whole && p.window_rank == 0);
    assert_int_equal(kiln_passing_of(dev, "+", 2, &p), KILN_ERROR_ARGUMENT);
}

static void guards_keep_a_function_from_other_elements(void **state) {
    kiln_device *dev = *state;
    const char *plain = "float (const float w[3]) { return (w[0] + w[2]) / 2; }";
    assert_ptr_equal(kiln_guarded(dev, plain), plain);
    kiln_array *places = kiln_iota(dev, "int32_t", KILN_SHAPE(9));
    const char *lookup = kiln_guarded(dev, KILN_C(int (int i, kiln_view<int, 1> v) { return v(i + 5); }));
    assert_elements(int, kiln_map(lookup, places, 3, places, places), i <= 3 ? i + 5 : 0);
    const char *recursive =
        kiln_guarded(dev, "int f(int n) { while (n > 4) n++; return n ? 2 * f(n - 1) : 1; }");
    assert_elements(int, kiln_map(recursive, places, 4, places), i > 4 ? 0 : 1 << i);
}

/* One step is a map, and several are a pass. */
static void a_boundary_function_counts_from_a_first_index(void **state) {
    kiln_device *dev = *state;
    const char *step = "uint32_t (const uint32_t w[3][3]) { return w[0][0] + 3 * w[1][2] + 5 * w[2][1]; }";
    const char *counted = "uint32_t (int i, int j) { return 7 * i + j; }";
    const char *shifted = "uint32_t (int i, int j) { return 7 * (i + 1000) + j; }";
    for (int steps = 1; steps <= 4; steps += 3) {
        kiln_array *found = scrambled_array(dev, KILN_SHAPE(70, 130)), *wanted = kiln_copy(found);
        for (int t = 0; t < steps; t++) {
            kiln_set(&found, kiln_stencil(step, KILN_OUTSIDE_FROM(counted, 1000), found));
            kiln_set(&wanted, kiln_stencil(step, KILN_OUTSIDE(shifted), wanted));
        }
        uint32_t *values = read_all(wanted, sizeof *values);
        assert_elements(uint32_t, found, values[i]);
        free(values);
    }
}

static void fixed_names_outlast_many_other_functions(void **state) {
    const char *plus = kiln_fixed(*state, "+"), *twice = kiln_fixed(*state, "int (int x) { return 2 * x; }");
    kiln_array *x = kiln_iota(*state, "int", KILN_SHAPE(5));
    for (int i = 0; i < 2000; i++) {
        char text[64];
        snprintf(text, sizeof text, "int (int x) { return x + %d; }", i);
        kiln_release(kiln_map(text, x));
    }
    assert_elements(int, kiln_map(plus, x, kiln_map(twice, x)), 3 * i);
}

static void a_name_that_is_given_back_does_not_hold_its_function(void **state) {
    kiln_array *x = kiln_iota(*state, "int", KILN_SHAPE(5));
    const char *twice = "int (int x) { return 2 * x; }", *held = kiln_fixed(*state, twice);
    kiln_unfix(*state, kiln_fixed(*state, twice));
    char first[64] = "";
    for (int i = 0; i < 2000; i++) {
        char text[64];
        snprintf(text, sizeof text, "int (int x) { while (x < %d) x *= 2; return x; }", i);
        const char *guarded = kiln_guarded(*state, text);
        if (i == 0)
            snprintf(first, sizeof first, "%s", guarded);
        kiln_unfix(*state, guarded);
    }
    assert_elements(int, kiln_map(held, x), 2 * i);
    assert_null(kiln_map(first, 0, 0, x));
    assert_error_has("neither a C function definition nor a built-in");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixed_names_outlast_many_other_functions),
        cmocka_unit_test(failures_can_be_set),
        cmocka_unit_test(processes_count_round_the_devices),
        cmocka_unit_test(an_unfilled_array_costs_no_launch),
        cmocka_unit_test(types_and_parameters_are_described),
        cmocka_unit_test(guards_keep_a_function_from_other_elements),
        cmocka_unit_test(a_boundary_function_counts_from_a_first_index),
        cmocka_unit_test(a_name_that_is_given_back_does_not_hold_its_function),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
