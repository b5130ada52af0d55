/* Maps, broadcasting and index changes, at small sizes and at sizes that take the tuned kernels. */
#include "support/arrays.h"

static const int64_t lengths[] = {0, 1, 1000, (1 << 18) + 4096, (1 << 18) + 1027};
#define LENGTHS (sizeof lengths / sizeof *lengths)

static void a_map_takes_arrays_and_numbers(void **state) {
    for (size_t k = 0; k < LENGTHS; k++) {
        kiln_array *a = scrambled_array(*state, KILN_SHAPE(lengths[k]));
        const char *fn = KILN_C(uint32_t (uint32_t a, uint32_t b, uint8_t c) { return a * c + (b >> 3); });
        assert_elements(uint32_t, kiln_map(fn, a, a, 7), scrambled(i) * 7 + (scrambled(i) >> 3));
    }
}

static void narrow_and_wide_elements_mix(void **state) {
    kiln_array *bytes = kiln_cast(scrambled_array(*state, KILN_SHAPE(lengths[4])), "uint8_t");
    assert_ok(kiln_eval(bytes));
    assert_elements(double, kiln_map("double (uint8_t b) { return b / 4.0; }", bytes),
                    (uint8_t)scrambled(i) / 4.0);
}

static void shapes_broadcast(void **state) {
    const int64_t shapes[][2] = {{5, 7}, {70000, 4}, {3, 90001}, {600, 512}};
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++) {
        int64_t rows = shapes[k][0], columns = shapes[k][1];
        kiln_array *sum = kiln_map(
            "uint32_t (uint32_t a, uint32_t b, uint32_t c) { return a + 2 * b + 3 * c; }",
            scrambled_array(*state, KILN_SHAPE(rows, columns)), scrambled_array(*state, KILN_SHAPE(rows, 1)),
            scrambled_array(*state, KILN_SHAPE(columns)));
        assert_shape(sum, rows, columns);
        assert_elements(uint32_t, sum,
                        scrambled(i) + 2 * scrambled(i / columns) + 3 * scrambled(i % columns));
    }
}

static void generate_passes_each_index(void **state) {
    const char *fn =
        "int64_t (int64_t z, int64_t y, int64_t x, int64_t base) { return base + z * 10000 + y * 100 + x; }";
    assert_elements(int64_t, kiln_generate(*state, KILN_SHAPE(3, 5, 7), fn, 1000000),
                    1000000 + i / 35 * 10000 + i / 7 % 5 * 100 + i % 7);
    assert_elements(int, kiln_generate(*state, KILN_SHAPE(), "int (void) { return 42; }"), 42);
    assert_elements(float, kiln_iota(*state, "float", KILN_SHAPE(4, 5)), i);
    assert_elements(int16_t, kiln_full(*state, "int16_t", KILN_SHAPE(9), -3), -3);
}

static void a_function_may_take_whole_arrays(void **state) {
    kiln_array *table = scrambled_array(*state, KILN_SHAPE(6, 10));
    const char *fn = KILN_C(uint32_t (int64_t i, kiln_view<uint32_t, 2> v, const uint32_t *p) { return v(i % v.dims[0], 3) ^ p[59 - i];
    });
    assert_elements(uint32_t, kiln_generate(*state, KILN_SHAPE(60), fn, table, table),
                    scrambled(i % 6 * 10 + 3) ^ scrambled(59 - i));
}

static void a_transpose_moves_every_element(void **state) {
    const int64_t shapes[][2] = {{3, 5}, {90001, 3}, {3, 90001}, {515, 613}, {9, 30011}, {30011, 17}};
    for (size_t k = 0; k < sizeof shapes / sizeof *shapes; k++) {
        int64_t rows = shapes[k][0], columns = shapes[k][1];
        kiln_array *turned = kiln_transpose(scrambled_array(*state, KILN_SHAPE(rows, columns)));
        assert_shape(turned, columns, rows);
        assert_elements(uint32_t, turned, scrambled(i % rows * columns + i / rows));
    }
    kiln_array *square = scrambled_array(*state, KILN_SHAPE(530, 530));
    assert_elements(uint32_t, kiln_map("-", square, kiln_transpose(square)),
                    scrambled(i) - scrambled(i % 530 * 530 + i / 530));
}

static void axes_take_any_order(void **state) {
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(41, 70, 100));
    kiln_array *moved = kiln_permute(a, KILN_AXES(2, 0, 1));
    assert_shape(moved, 100, 41, 70);
    assert_elements(uint32_t, moved, scrambled(i % 2870 * 100 + i / 2870));
    assert_elements(uint32_t, kiln_permute(a, KILN_AXES(0, -1, 1)),
                    scrambled(i / 7000 * 7000 + i % 70 * 100 + i / 70 % 100));
    /* This reshape cuts across the axes, so no division cancels. */
    assert_elements(
        uint32_t, kiln_pick(kiln_reshape(kiln_transpose(a), KILN_SHAPE(-1, 125)), 1, 3),
        scrambled((i * 125 + 3) % 41 * 7000 + (i * 125 + 3) / 41 % 70 * 100 + (i * 125 + 3) / 2870));
}

static void a_slice_reads_as_pythons(void **state) {
    static const struct {
        int64_t start, stop, step, first, count;
    } cases[] = {{2, 9, 3, 2, 3},         {KILN_END, KILN_END, -1, 9, 10},
                 {-3, KILN_END, 1, 7, 3}, {8, -20, -4, 8, 3},
                 {50, 60, 1, 0, 0},       {50, 0, -5, 9, 2},
                 {4, 4, 1, 0, 0},         {0, 10, INT64_MAX, 0, 1}};
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(4, 10));
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        kiln_array *part = kiln_slice(a, -1, cases[k].start, cases[k].stop, cases[k].step);
        assert_shape(part, 4, cases[k].count);
        assert_elements(
            uint32_t, part,
            scrambled(i / cases[k].count * 10 + cases[k].first + i % cases[k].count * cases[k].step));
    }
}

static void runs_may_be_unaligned_or_backward(void **state) {
    int64_t n = lengths[3];
    kiln_array *a = scrambled_array(*state, KILN_SHAPE(n));
    kiln_array *tail = kiln_slice(a, 0, 1, KILN_END, 1);
    assert_elements(uint32_t, kiln_map("-", tail, kiln_slice(a, 0, 0, -1, 1)),
                    scrambled(i + 1) - scrambled(i));
    uint64_t launches = kiln_stats_of(*state).launches;
    assert_ok(kiln_eval(tail));
    assert_int_equal(kiln_stats_of(*state).launches, launches);
    assert_elements(uint32_t, kiln_map("+", tail, 1), scrambled(i + 1) + 1);
    assert_elements(uint32_t, kiln_reverse(a, 0), scrambled(n - 1 - i));
}

static void rolls_replicas_and_joins(void **state) {
    for (int64_t rows = 5; rows < 1000; rows *= 120) {
        kiln_array *a = scrambled_array(*state, KILN_SHAPE(rows, 512));
        assert_elements(uint32_t, kiln_roll(kiln_roll(a, 1, 3), 0, -rows - 1),
                        scrambled((i / 512 + 1) % rows * 512 + (i + 509) % 512));
        assert_elements(uint32_t, kiln_roll(a, 1, -8), scrambled(i / 512 * 512 + (i + 8) % 512));
        assert_elements(uint32_t, kiln_replicate(a, 1, 2), scrambled(i / 1024 * 512 + i % 512));
        kiln_array *joined =
            kiln_concatenate(1, a, kiln_full(*state, "uint32_t", KILN_SHAPE(rows, 4), 9), kiln_reverse(a, 0));
        assert_shape(joined, rows, 1028);
        assert_elements(uint32_t, joined,
                        i % 1028 < 512   ? scrambled(i / 1028 * 512 + i % 1028)
                        : i % 1028 < 516 ? 9
                                         : scrambled((rows - 1 - i / 1028) * 512 + i % 1028 - 516));
    }
}

static void indices_pass_32_bits(void **state) {
    int64_t side = 100003;
    kiln_array *huge = kiln_transpose(kiln_iota(*state, "int64_t", KILN_SHAPE(side, side)));
    assert_elements(int64_t, kiln_slice(kiln_reshape(huge, KILN_SHAPE(-1)), 0, -7, KILN_END, 1),
                    (side - 7 + i) * side + side - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_takes_arrays_and_numbers),
        cmocka_unit_test(narrow_and_wide_elements_mix),
        cmocka_unit_test(shapes_broadcast),
        cmocka_unit_test(generate_passes_each_index),
        cmocka_unit_test(a_function_may_take_whole_arrays),
        cmocka_unit_test(a_transpose_moves_every_element),
        cmocka_unit_test(axes_take_any_order),
        cmocka_unit_test(a_slice_reads_as_pythons),
        cmocka_unit_test(runs_may_be_unaligned_or_backward),
        cmocka_unit_test(rolls_replicas_and_joins),
        cmocka_unit_test(indices_pass_32_bits),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
