/* Folds whose results flow straight back into arrays: row by row in one launch, and small ones that their
 * consumers finish. */
#include "runtime/device.h"
#include "support/arrays.h"

/* x -> a * x + b in each half of the word, which is associative and does not commute. */
KILN_SHARED(
    composition, static inline uint32_t compose(uint32_t p, uint32_t q) {
        return ((p >> 16 | 1) * (q >> 16 | 1)) << 16 | (((q >> 16 | 1) * p + q) & 0xFFFF);
    })
static const char compose_fn[] = "uint32_t (uint32_t p, uint32_t q) { return compose(p, q); }";

static uint64_t launches_for(kiln_device *dev, kiln_array *a) {
    uint64_t before = kiln_stats_of(dev).launches;
    assert_ok(kiln_eval(a));
    return kiln_stats_of(dev).launches - before;
}

static void rows_go_through_their_folds_together(void **state) {
    kiln_device *dev = *state;
    const int64_t shapes[][2] = {{1, 1000}, {3, 2}, {300, 1024}, {301, 1001}, {7001, 40}, {140, 9000}};
    assert_ok(kiln_define(dev, composition));
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++) {
        int64_t rows = shapes[k][0], columns = shapes[k][1];
        kiln_scope *scope = kiln_scope_begin(dev);
        kiln_array *x = scrambled_array(dev, KILN_SHAPE(rows, columns));
        kiln_array *lowered = kiln_map("-", x, kiln_replicate(kiln_max(x, 1), 1, 1));
        kiln_array *out = kiln_keep(
            kiln_map("^", lowered, kiln_replicate(kiln_fold(compose_fn, KILN_NONE, lowered, 1), 1, 1)));
        assert_ok(kiln_scope_end(scope));
        assert_in_range(launches_for(dev, out), 1, dev->traits.skeletons == KILN__GPU_SKELETONS ? 1 : 3);

        uint32_t *most = must_allocate(rows, sizeof *most), *composed = must_allocate(rows, sizeof *composed);
        for (int64_t i = 0; i < rows * columns; i++)
            most[i / columns] = scrambled(i) > most[i / columns] ? scrambled(i) : most[i / columns];
        for (int64_t i = 0; i < rows * columns; i++) {
            uint32_t element = scrambled(i) - most[i / columns];
            composed[i / columns] = i % columns ? compose(composed[i / columns], element) : element;
        }
        assert_elements(uint32_t, out, (scrambled(i) - most[i / columns]) ^ composed[i / columns]);
        free(most);
        free(composed);
    }
}

/* A row's sum that goes to a column belongs to another block. */
static void results_that_cross_rows_wait_for_them_all(void **state) {
    enum { n = 520 };
    kiln_array *x = scrambled_array(*state, KILN_SHAPE(n, n));
    uint32_t sums[n] = {0};
    for (int i = 0; i < n * n; i++)
        sums[i / n] += scrambled(i);
    assert_elements(uint32_t, kiln_map("-", x, kiln_fold("+", 0, x, 1)), scrambled(i) - sums[i % n]);
}

static void serial_step(uint32_t *p, uint32_t *q, int64_t n) {
    uint32_t total = 7;
    for (int64_t i = 0; i < n; i++) {
        q[i] = p[(i + n - 1) % n] * 3 + p[(i + 1) % n];
        total = compose(total, q[i]);
    }
    for (int64_t i = 0; i < n; i++)
        p[i] += q[i] * total;
}

/* The shape of conjugate gradients: neighbours, a fold to one value, and an update by it. */
static void a_small_loop_folds_in_order(void **state) {
    enum { STEPS = 4 };
    const int64_t lengths[] = {8200, 65536, 100003};
    kiln_device *dev = *state;
    assert_ok(kiln_define(dev, composition));
    for (size_t k = 0; k < sizeof lengths / sizeof *lengths; k++) {
        int64_t n = lengths[k];
        kiln_array *p = scrambled_array(dev, KILN_SHAPE(n));
        uint32_t *want = read_all(p, sizeof *want), *spare = must_allocate(n, sizeof *spare);
        for (int step = 0; step < STEPS; step++) {
            kiln_scope *scope = kiln_scope_begin(dev);
            kiln_array *q = kiln_map("uint32_t (uint32_t a, uint32_t b) { return a * 3 + b; }",
                                     kiln_roll(p, 0, 1), kiln_roll(p, 0, -1));
            assert_ok(
                kiln_set(&p, kiln_map("uint32_t (uint32_t p, uint32_t q, uint32_t k) { return p + q * k; }",
                                      p, q, kiln_fold(compose_fn, 7, q, 0))));
            assert_ok(kiln_scope_end(scope));
            serial_step(want, spare, n);
        }
        assert_in_range(launches_for(dev, p), STEPS + 1, 2 * STEPS);
        assert_elements(uint32_t, p, want[i]);
        free(want);
        free(spare);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_go_through_their_folds_together),
        cmocka_unit_test(results_that_cross_rows_wait_for_them_all),
        cmocka_unit_test(a_small_loop_folds_in_order),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
