/* Folds along every axis, in order, and the named reductions. */
#include "runtime/device.h"
#include "support/arrays.h"

#include <math.h>

KILN_SHARED(
    matrices, typedef struct { uint32_t a, b, c, d; } matrix;
    /* Its determinant is 1, so a long product never wears down to zero. */
    static inline matrix matrix_from(uint32_t s) {
        return (matrix){1, s, s >> 7, 1 + s * (s >> 7)};
    } static inline matrix times(matrix p, matrix q) {
        return (matrix){p.a * q.a + p.b * q.c, p.a * q.b + p.b * q.d, p.c * q.a + p.d * q.c,
                        p.c * q.b + p.d * q.d};
    })

/* (outer, length, inner): flat, rows short and long, columns few and many. */
static const int64_t shapes[][3] = {
    {1, 1, 1},     {1, 31, 1},     {1, 33, 1},     {1, 1025, 1},   {1, 1000003, 1}, {7, 5, 1},
    {70000, 3, 1}, {3, 70000, 1},  {3, 100001, 1}, {2700, 100, 1}, {9000, 33, 1},   {1, 70000, 3},
    {1, 3, 70000}, {1, 100000, 3}, {1, 3000, 100}, {1, 517, 613},  {5, 300, 200},   {3, 4, 5}};
#define SHAPES (sizeof shapes / sizeof *shapes)

static int64_t position(const int64_t *shape, int64_t row, int64_t column) {
    return (row / shape[2] * shape[1] + column) * shape[2] + row % shape[2];
}

static void matrix_products_keep_their_order(void **state) {
    assert_ok(kiln_define(*state, matrices));
    matrix init = matrix_from(12345);
    for (size_t k = 0; k < SHAPES; k++) {
        const int64_t *shape = shapes[k];
        kiln_array *seeds = scrambled_array(*state, KILN_SHAPE(shape[0], shape[1], shape[2]));
        kiln_array *products =
            kiln_fold("matrix (matrix p, matrix q) { return times(p, q); }", KILN_VALUE(init),
                      kiln_map("matrix (uint32_t s) { return matrix_from(s); }", seeds), -2);
        assert_shape(products, shape[0], shape[2]);
        matrix *got = read_all(products, sizeof *got);
        for (int64_t row = 0; row < shape[0] * shape[2]; row++) {
            matrix want = init;
            for (int64_t column = 0; column < shape[1]; column++)
                want = times(want, matrix_from(scrambled(position(shape, row, column))));
            assert_memory_equal(&got[row], &want, sizeof want);
        }
        free(got);
    }
}

static uint64_t row_sum(const int64_t *shape, int64_t row) {
    uint64_t sum = 0;
    for (int64_t column = 0; column < shape[1]; column++)
        sum += scrambled(position(shape, row, column));
    return sum;
}

static int64_t row_argmax(const int64_t *shape, int64_t row) {
    int64_t best = 0;
    for (int64_t column = 1; column < shape[1]; column++)
        if (scrambled(position(shape, row, column)) % 1000 > scrambled(position(shape, row, best)) % 1000)
            best = column;
    return best;
}

/* The remainders are stored by the same pass, and have many ties. */
static void sums_and_places_share_a_pass(void **state) {
    for (size_t k = 0; k < SHAPES; k++) {
        const int64_t *shape = shapes[k];
        kiln_array *a = scrambled_array(*state, KILN_SHAPE(shape[0], shape[1], shape[2]));
        kiln_array *rests = kiln_map("int (uint32_t v) { return v % 1000; }", a);
        kiln_array *sum = kiln_sum(a, 1), *place = kiln_argmax(rests, 1);
        assert_ok(kiln_eval(rests, sum, place));
        assert_elements(int, rests, scrambled(i) % 1000);
        assert_elements(uint64_t, sum, row_sum(shape, i));
        assert_elements(int64_t, place, row_argmax(shape, i));
    }
}

static void all_pairs_fold_without_a_matrix(void **state) {
    enum { n = 2048 };
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(n));
    kiln_array *pairs = kiln_map("^", kiln_reshape(a, KILN_SHAPE(n, 1)), a);
    uint32_t want[n] = {0};
    for (int i = 0; i < n * n; i++)
        want[i / n] += scrambled(i / n) ^ scrambled(i % n);
    assert_elements(uint32_t, kiln_fold("+", KILN_NONE, pairs, 1), want[i]);
    assert_in_range(kiln_stats_of(*state).peak_bytes, 0, n * n);
}

/* Either side's rows, or the second's columns, run along the fold. */
static kiln_array *pair_up(kiln_device *dev, const int64_t *size, bool by_rows, const char *fn) {
    int64_t batch = size[0], lines = size[1], places = size[2], length = size[3];
    return by_rows ? kiln_map(fn, scrambled_array(dev, KILN_SHAPE(batch, lines, 1, length)),
                              scrambled_array(dev, KILN_SHAPE(batch, 1, places, length)))
                   : kiln_map(fn, scrambled_array(dev, KILN_SHAPE(batch, lines, length, 1)),
                              scrambled_array(dev, KILN_SHAPE(batch, 1, length, places)));
}

static uint32_t paired(const int64_t *size, bool by_rows, int64_t row, int64_t k) {
    int64_t line = row / size[2], place = row % size[2], batch = line / size[1];
    return scrambled(line * size[3] + k) * scrambled(by_rows ? (batch * size[2] + place) * size[3] + k
                                                             : (batch * size[3] + k) * size[2] + place);
}

static uint32_t inner_product(const int64_t *size, bool by_rows, int64_t row) {
    uint32_t sum = 0;
    for (int64_t k = 0; k < size[3]; k++)
        sum += paired(size, by_rows, row, k);
    return sum;
}

static void products_of_matrices_of_any_size(void **state) {
    static const int64_t sizes[][4] = {{1, 132, 36, 900}, {1, 4099, 10, 103}, {3, 37, 41, 1000}};
    for (int k = 0; k < 6; k++) {
        const int64_t *size = sizes[k / 2];
        kiln_array *terms = pair_up(*state, size, k % 2, "*");
        assert_elements(uint32_t, kiln_fold("+", 7, terms, 2 + k % 2), 7 + inner_product(size, k % 2, i));
    }
}

static void a_matrix_of_folds_keeps_their_order(void **state) {
    static const int64_t size[] = {1, 45, 30, 3200};
    assert_ok(kiln_define(*state, matrices));
    kiln_array *terms =
        pair_up(*state, size, true, "matrix (uint32_t a, uint32_t b) { return matrix_from(a * b); }");
    matrix *got = read_all(
        kiln_fold("matrix (matrix p, matrix q) { return times(p, q); }", KILN_NONE, terms, 3), sizeof *got);
    for (int64_t row = 0; row < size[1] * size[2]; row++) {
        matrix want = {1, 0, 0, 1};
        for (int64_t k = 0; k < size[3]; k++)
            want = times(want, matrix_from(paired(size, true, row, k)));
        assert_memory_equal(&got[row], &want, sizeof want);
    }
    free(got);
}

static void many_long_folds_need_little_scratch_memory(void **state) {
    const kiln_device *dev = *state;
    if (dev->traits.host_memory)
        skip();
    enum { n = 1 << 18 };
    kiln_array *a = kiln_iota(*state, "uint32_t", KILN_SHAPE(n));
    assert_ok(kiln_eval(a));
    assert_elements(uint64_t, kiln_sum(kiln_map("^", kiln_reshape(a, KILN_SHAPE(n, 1)), a), 1),
                    (uint64_t)n / 2 * (n - 1));
    assert_in_range(kiln_stats_of(*state).peak_bytes, 0, 32 << 20);
}

static void float_sums_are_pairwise(void **state) {
    enum { n = 1 << 25 };
    assert_elements(float, kiln_sum(kiln_full(*state, "float", KILN_SHAPE(n), 1), KILN_ALL), n);
    assert_elements(float, kiln_sum(kiln_full(*state, "float", KILN_SHAPE(n, 2), 1), 0), n);
    float tenths;
    assert_ok(kiln_read(kiln_sum(kiln_full(*state, "float", KILN_SHAPE(n), 0.1), 0), &tenths, sizeof tenths));
    assert_true(fabs(tenths / (n * (double)0.1F) - 1) < 1e-6);
}

static void a_float_sum_has_the_same_bits_every_time(void **state) {
    kiln_array *a = kiln_cast(scrambled_array(*state, KILN_SHAPE(1000003)), "float");
    float first;
    assert_ok(kiln_eval(a));
    assert_ok(kiln_read(kiln_sum(a, 0), &first, sizeof first));
    for (int run = 0; run < 5; run++)
        assert_elements(float, kiln_sum(a, 0), first);
}

static void more_than_2_to_the_32_elements_fold(void **state) {
    kiln_device *dev = *state;
    if (dev->traits.host_memory && dev->traits.skeletons == KILN__GPU_SKELETONS)
        skip();
    uint64_t n = (UINT64_C(1) << 32) + 6;
    assert_elements(uint64_t, kiln_sum(kiln_iota(dev, "uint64_t", KILN_SHAPE((int64_t)n)), 0),
                    n / 2 * (n - 1));
}

static void variance_survives_a_large_mean(void **state) {
    enum { n = 300007 };
    kiln_array *a = kiln_map("float (uint32_t v) { return 1e6f + v % 8 / 4.0f; }",
                             scrambled_array(*state, KILN_SHAPE(n)));
    double mean = 0, variance = 0;
    for (int i = 0; i < n; i++)
        mean += scrambled(i) % 8 / 4.0 / n;
    for (int i = 0; i < n; i++)
        variance += pow(scrambled(i) % 8 / 4.0 - mean, 2) / n;
    float got;
    assert_ok(kiln_read(kiln_variance(a, KILN_ALL), &got, sizeof got));
    assert_true(fabs(got / variance - 1) < 1e-5);
}

static void an_infinite_element_makes_the_variance_nan(void **state) {
    const float values[] = {INFINITY, 1, 1, INFINITY, 1, -INFINITY};
    kiln_array *a = kiln_upload(*state, "float", KILN_SHAPE(3, 2), values, sizeof values);
    float got[3];
    assert_ok(kiln_read(kiln_variance(a, 1), got, sizeof got));
    assert_true(isnan(got[0]) && isnan(got[1]) && isnan(got[2]));
}

static void result_types_are_numpys(void **state) {
    const int8_t values[] = {100, 100, -50, 0};
    kiln_array *a = kiln_upload(*state, "int8_t", KILN_SHAPE(2, 2), values, sizeof values);
    kiln_array *sum = kiln_sum(a, KILN_ALL), *mean = kiln_mean(a, 0), *variance = kiln_variance(a, 1),
               *least = kiln_min(a, KILN_ALL);
    kiln_array *any = kiln_any(a, 1), *all = kiln_all(a, 1);
    assert_ok(kiln_eval(sum, mean, variance, least, any, all));
    assert_string_equal(kiln_type_of(sum), "int64_t");
    assert_string_equal(kiln_type_of(mean), "double");
    assert_string_equal(kiln_type_of(least), "int8_t");
    assert_elements(int64_t, sum, 150);
    assert_elements(double, mean, i ? 50 : 25);
    assert_elements(double, variance, i ? 625 : 0);
    assert_elements(int8_t, least, -50);
    assert_elements(bool, any, true);
    assert_elements(bool, all, i == 0);
}

static void nan_is_passed_on_and_the_first_wins(void **state) {
    const char *fn = "float (int64_t i, int64_t from) { return i >= from && i % 7 == 0 ? NAN : i % 100; }";
    for (int64_t n = 100; n < 1000000; n *= 3000) {
        kiln_array *a = kiln_generate(*state, KILN_SHAPE(n), fn, n / 2);
        kiln_array *least = kiln_min(a, 0), *greatest = kiln_max(a, 0), *at_least = kiln_argmin(a, 0),
                   *at_greatest = kiln_argmax(a, 0);
        assert_ok(kiln_eval(least, greatest, at_least, at_greatest));
        float got[2];
        assert_ok(kiln_read(least, &got[0], sizeof *got));
        assert_ok(kiln_read(greatest, &got[1], sizeof *got));
        assert_true(isnan(got[0]) && isnan(got[1]));
        assert_elements(int64_t, at_least, (n / 2 + 6) / 7 * 7);
        assert_elements(int64_t, at_greatest, (n / 2 + 6) / 7 * 7);
    }
}

/* Row k of the first `n` has its NaN in column k, and the others have none. */
static void nan_is_passed_on_from_any_place_in_a_short_row(void **state) {
    enum { rows = 3000, n = 7 };
    kiln_array *a = kiln_generate(*state, KILN_SHAPE(rows, n),
                                  "float (int64_t i, int64_t j) { return i == j ? NAN : (i + j) % 7 - 3; }");
    assert_ok(kiln_eval(a));
    const char *marked = "float (float x) { return x != x ? 99 : x; }";
    assert_elements(float, kiln_map(marked, kiln_max(a, 1)), i < n ? 99 : 3);
    assert_elements(float, kiln_map(marked, kiln_min(a, 1)), i < n ? 99 : -3);
    assert_elements(float, kiln_map(marked, kiln_max(kiln_slice(a, 0, 3, KILN_END, 1), 0)), i < 3 ? 3 : 99);
    assert_elements(int64_t, kiln_argmin(a, 0), i);
    assert_elements(float, kiln_fold("float (float p, float q) { return fmaxf(p, q); }", KILN_NONE, a, 1),
                    i == 3 ? 2 : 3);
}

static void empty_folds_give_init_or_fail(void **state) {
    kiln_array *none = kiln_zeros(*state, "float", KILN_SHAPE(3, 0));
    assert_elements(float, kiln_fold("max", -2.5, none, 1), -2.5);
    assert_elements(float, kiln_sum(none, KILN_ALL), 0);
    assert_shape(kiln_fold("+", KILN_NONE, none, 0), 0);
    assert_null(kiln_fold("+", KILN_NONE, none, 1));
    assert_error_has("KILN_NONE");
    assert_null(kiln_argmin(none, 1));
    assert_error_has("float[3,0]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrix_products_keep_their_order),
        cmocka_unit_test(sums_and_places_share_a_pass),
        cmocka_unit_test(all_pairs_fold_without_a_matrix),
        cmocka_unit_test(products_of_matrices_of_any_size),
        cmocka_unit_test(a_matrix_of_folds_keeps_their_order),
        cmocka_unit_test(many_long_folds_need_little_scratch_memory),
        cmocka_unit_test(float_sums_are_pairwise),
        cmocka_unit_test(a_float_sum_has_the_same_bits_every_time),
        cmocka_unit_test(more_than_2_to_the_32_elements_fold),
        cmocka_unit_test(variance_survives_a_large_mean),
        cmocka_unit_test(an_infinite_element_makes_the_variance_nan),
        cmocka_unit_test(result_types_are_numpys),
        cmocka_unit_test(nan_is_passed_on_and_the_first_wins),
        cmocka_unit_test(nan_is_passed_on_from_any_place_in_a_short_row),
        cmocka_unit_test(empty_folds_give_init_or_fail),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
