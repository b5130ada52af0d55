/* Maps and folds over the layouts that skeletons treat in ways of their own: tiles, rows with edges, lines
 * within a row, states of mixed widths, and outputs too large for any cache. */
#include "runtime/device.h"
#include "support/arrays.h"

/* clang-format off */
KILN_SHARED(states,
    typedef struct { uint8_t tag; double total; uint16_t parts[3]; } mixed;
    typedef struct { uint32_t words[75]; } bulky;

    static inline mixed mixed_from(uint32_t s) {
        return (mixed){(uint8_t)s, (double)(s >> 20), {(uint16_t)s, (uint16_t)(s >> 8), (uint16_t)(s >> 16)}};
    }
    static inline mixed join(mixed p, mixed q) {
        uint32_t cross = (uint32_t)p.parts[0] * q.parts[1];
        return (mixed){q.tag, p.total + q.total,
                       {(uint16_t)(p.parts[0] + q.parts[0]), (uint16_t)(p.parts[1] + q.parts[1]),
                        (uint16_t)(p.parts[2] + q.parts[2] + cross)}};
    })
/* clang-format on */

static void transposes_move_elements_of_every_width(void **state) {
    enum { rows = 131, columns = 75 };
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(rows, columns));
    kiln_array *bytes = kiln_cast(a, "uint8_t"), *shorts = kiln_cast(a, "uint16_t"),
               *doubles = kiln_cast(a, "double");
    kiln_array *triples = kiln_map("uint3 (uint32_t s) { return make_uint3(0, 1, s); }", a);
    assert_ok(kiln_eval(bytes, shorts, doubles, triples));
    assert_elements(uint8_t, kiln_transpose(bytes), scrambled(i % rows * columns + i / rows));
    assert_elements(uint16_t, kiln_transpose(shorts), scrambled(i % rows * columns + i / rows));
    assert_elements(double, kiln_transpose(doubles), scrambled(i % rows * columns + i / rows));
    assert_elements(uint32_t, kiln_field(kiln_transpose(triples), "z"),
                    scrambled(i % rows * columns + i / rows));
}

static void rolls_of_any_distance_meet_in_one_row(void **state) {
    enum { rows = 70, n = 1001 };
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(rows, n));
    const char *fn = "uint32_t (uint32_t a, uint32_t b, uint32_t c) { return a + 3 * b + 5 * c; }";
    for (int far = -900; far < n; far += 600) {
        kiln_array *sum = kiln_map(fn, kiln_roll(a, 1, far), kiln_roll(a, 1, 2), kiln_roll(a, 1, 450));
        assert_elements(uint32_t, sum,
                        scrambled(i / n * n + (i + n - far) % n) +
                            3 * scrambled(i / n * n + (i + n - 2) % n) +
                            5 * scrambled(i / n * n + (i + n - 450) % n));
    }
}

static void short_rows_of_odd_widths(void **state) {
    enum { height = 41, length = 67, rows = height * length };
    const char *blur = "uint32_t (const uint32_t w[3][3][1]) { return w[0][1][0] + 3 * w[1][2][0]; }";
    for (int64_t n = 5; n <= 7; n += 2) {
        kiln_array *a = scrambled_array(*state, KILN_SHAPE(rows, n));
        kiln_array *places = kiln_map("int (uint32_t s, int n) { return s % n; }", kiln_pick(a, 1, 0), rows);
        assert_elements(uint32_t, kiln_gather(a, places), scrambled(scrambled(i / n * n) % rows * n + i % n));
        assert_elements(uint32_t, kiln_concatenate(1, a, kiln_reverse(a, 1)),
                        scrambled(i / (2 * n) * n + (i / n % 2 ? n - 1 - i % n : i % n)));
        assert_elements(uint32_t,
                        kiln_stencil(blur, KILN_WRAP, kiln_reshape(a, KILN_SHAPE(height, length, n))),
                        scrambled((i + (rows - length) * n) % (rows * n)) +
                            3 * scrambled(i / (length * n) * length * n + (i + n) % (length * n)));
        uint32_t total;
        kiln_array *stray = kiln_gather(a, kiln_map("+", places, 1000));
        assert_ok(kiln_eval(stray));
        assert_int_equal(kiln_read(kiln_fold("+", 0, stray, KILN_ALL), &total, sizeof total),
                         KILN_ERROR_INDEX);
        assert_error_has("is out of range");
    }
}

/* Parts of rising lengths, from two to more than a skeleton follows, with and without rows. */
static void concatenations_of_many_parts_meet_exactly(void **state) {
    enum { most = 5, unit = 37 };
    for (int64_t rows = 1; rows <= 9; rows += 8)
        for (int64_t count = 2; count <= most; count += count - 1) {
            kiln_array *whole = scrambled_array(*state, KILN_SHAPE(rows, unit * count * (count + 1) / 2)),
                       *parts[most];
            for (int64_t k = 0; k < count; k++) {
                parts[k] = kiln_slice(whole, 1, unit * k * (k + 1) / 2, unit * (k + 1) * (k + 2) / 2, 1);
                assert_ok(kiln_eval(parts[k]));
            }
            assert_elements(uint32_t, kiln_concatenate_v(1, (size_t)count, parts), scrambled(i));
        }
}

static void outputs_beyond_the_caches_are_whole(void **state) {
    kiln_device *dev = *state;
    if (dev->traits.host_memory && dev->traits.skeletons == KILN__GPU_SKELETONS)
        skip();
    enum { rows = 4032, columns = 2003 };
    kiln_array *a = kiln_iota(dev, "int64_t", KILN_SHAPE(rows, columns));
    assert_elements(int64_t, a, i);
    kiln_scope *scope = kiln_scope_begin(dev);
    assert_elements(int64_t, kiln_roll(a, 1, 1), i % columns ? i - 1 : i + columns - 1);
    assert_elements(int64_t, kiln_transpose(a), i % rows * columns + i / rows);
    kiln_scope_end(scope);
}

static void states_of_mixed_widths_keep_their_order(void **state) {
    static const int64_t shapes[][3] = {{1, 300001, 1}, {1, 90001, 3}, {3, 150, 700}, {500, 7, 1}};
    assert_ok(kiln_define(*state, states));
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++) {
        int64_t length = shapes[k][1], inner = shapes[k][2];
        kiln_array *seeds = scrambled_array(*state, KILN_SHAPE(shapes[k][0], length, inner));
        mixed *got = read_all(kiln_fold("mixed (mixed p, mixed q) { return join(p, q); }", KILN_NONE,
                                        kiln_map("mixed (uint32_t s) { return mixed_from(s); }", seeds), 1),
                              sizeof *got);
        for (int64_t row = 0; row < shapes[k][0] * inner; row++) {
            int64_t first = row / inner * length * inner + row % inner;
            mixed want = mixed_from(scrambled(first));
            for (int64_t column = 1; column < length; column++)
                want = join(want, mixed_from(scrambled(first + column * inner)));
            assert_true(got[row].tag == want.tag && got[row].total == want.total);
            assert_memory_equal(got[row].parts, want.parts, sizeof want.parts);
        }
        free(got);
    }
}

static void bulky_states_fold_along_either_axis(void **state) {
    enum { side = 90, words = 75 };
    assert_ok(kiln_define(*state, states));
    const char *add =
        "bulky (bulky p, bulky q) { for (int k = 0; k < 75; k++) p.words[k] += q.words[k]; return p; }";
    kiln_array *a = kiln_generate(*state, KILN_SHAPE(side, side),
                                  "bulky (int64_t r, int64_t c) { bulky b; for (int k = 0; k < 75; k++) "
                                  "b.words[k] = r + c * k; return b; }");
    int64_t triangle = side * (side - 1) / 2;
    assert_ok(kiln_eval(a));
    assert_elements(uint32_t, kiln_field(kiln_fold(add, KILN_NONE, a, 0), "words"),
                    triangle + side * (i / words) * (i % words));
    assert_elements(uint32_t, kiln_field(kiln_fold(add, KILN_NONE, a, 1), "words"),
                    side * (i / words) + triangle * (i % words));
}

/* The roll gives each line an edge, and the broadcast makes the fold's one row many lines. */
static void a_fold_of_everything_walks_line_by_line(void **state) {
    enum { rows = 67, n = 4099 };
    assert_ok(kiln_define(*state, states));
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(rows, n)),
               *row = scrambled_array(*state, KILN_SHAPE(n));
    uint64_t sum = 0;
    mixed joined = mixed_from(0);
    for (int64_t i = 0; i < rows * n; i++) {
        uint32_t element =
            scrambled(i / n * n + (i + 3) % n) ^ scrambled(i / n * n + (i + n - 1) % n) ^ scrambled(i % n);
        sum += element;
        joined = join(joined, mixed_from(element));
    }
    for (int ordered = 0; ordered < 2; ordered++) {
        kiln_array *all = kiln_map("^", kiln_map("^", kiln_roll(a, 1, -3), kiln_roll(a, 1, 1)), row);
        kiln_array *total =
            ordered ? kiln_fold("mixed (mixed p, mixed q) { return join(p, q); }", KILN_NONE,
                                kiln_map("mixed (uint32_t s) { return mixed_from(s); }", all), KILN_ALL)
                    : kiln_sum(all, KILN_ALL);
        kiln_release(all);
        if (ordered)
            assert_elements(uint16_t, kiln_field(total, "parts"), joined.parts[i]);
        else
            assert_elements(uint64_t, total, sum);
    }
}

static void random_values_are_the_same_inside_a_fold(void **state) {
    enum { n = 100003 };
    uint32_t *values = read_all(kiln_random_uniform(*state, "uint32_t", KILN_SHAPE(n), 5), sizeof *values);
    uint64_t sum = 0;
    for (int64_t i = 0; i < n; i++)
        sum += values[i];
    free(values);
    assert_elements(uint64_t, kiln_sum(kiln_random_uniform(*state, "uint32_t", KILN_SHAPE(n), 5), 0), sum);
}

/* Lanes share a random block only where their positions start at a multiple of their number. */
static void random_values_are_the_same_through_a_slice(void **state) {
    enum { n = 300008, half = n / 2 };
    uint32_t *values = read_all(kiln_random_uniform(*state, "uint32_t", KILN_SHAPE(n), 5), sizeof *values);
    assert_elements(uint32_t, kiln_random_uniform(*state, "uint32_t", KILN_SHAPE(1000), 5), values[i]);
    for (int first = 0; first <= 4; first++) {
        kiln_array *rows = kiln_random_uniform(*state, "uint32_t", KILN_SHAPE(2, half), 5);
        int64_t width = half - 4;
        assert_elements(uint32_t, kiln_map("^", kiln_slice(rows, 1, first, first + width, 1), 1),
                        values[i / width * half + first + i % width] ^ 1);
    }
    free(values);
}

/* The doubles take the place of the elements, so an element made twice would be doubled twice. */
static void a_fold_stores_each_side_output_once(void **state) {
    static const int64_t shapes[][2] = {{1, 270001}, {517, 613}, {90001, 3}, {3000, 9}};
    for (size_t k = 0; k < 2 * sizeof shapes / sizeof *shapes; k++) {
        kiln_array *a = scrambled_array(*state, KILN_SHAPE(shapes[k / 2][0], shapes[k / 2][1]));
        kiln_set(&a, kiln_map("*", a, 2));
        assert_ok(kiln_eval(a, kiln_sum(a, (int)(k % 2))));
        assert_elements(uint32_t, a, 2 * scrambled(i));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(transposes_move_elements_of_every_width),
                                       cmocka_unit_test(rolls_of_any_distance_meet_in_one_row),
                                       cmocka_unit_test(short_rows_of_odd_widths),
                                       cmocka_unit_test(concatenations_of_many_parts_meet_exactly),
                                       cmocka_unit_test(outputs_beyond_the_caches_are_whole),
                                       cmocka_unit_test(states_of_mixed_widths_keep_their_order),
                                       cmocka_unit_test(bulky_states_fold_along_either_axis),
                                       cmocka_unit_test(a_fold_of_everything_walks_line_by_line),
                                       cmocka_unit_test(random_values_are_the_same_inside_a_fold),
                                       cmocka_unit_test(random_values_are_the_same_through_a_slice),
                                       cmocka_unit_test(a_fold_stores_each_side_output_once)};
    return RUN_ON_EACH_DEVICE(tests);
}
