/* Combinations of operations in which the planner or the emitter is easy to get wrong. */
#include "support/arrays.h"

/* The state of argmax is stored, and the kernel that takes a field of it has none of its functions. */
static void a_later_kernel_knows_a_reductions_state(void **state) {
    kiln_array *a = kiln_iota(*state, "int", KILN_SHAPE(70, 10));
    kiln_array *places = kiln_argmax(a, 1), *first = kiln_cast(kiln_pick(a, 1, 0), "int64_t");
    kiln_array *sums = kiln_map("+", kiln_reverse(places, 0), kiln_map("+", places, first));
    kiln_release(places);
    assert_elements(int64_t, sums, 18 + 10 * i);
}

static void opening_the_best_device_leaves_the_last_failure_alone(void **state) {
    assert_null(kiln_zeros(*state, "no_such_type", KILN_SHAPE(1)));
    kiln_device *best = kiln_open(NULL);
    assert_made(best);
    assert_error_has("no_such_type");
    kiln_close(best);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(opening_the_best_device_leaves_the_last_failure_alone),
        cmocka_unit_test(a_later_kernel_knows_a_reductions_state)};
    return RUN_ON_EACH_DEVICE(tests);
}
