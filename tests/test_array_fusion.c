/* What fuses, as counts of launches, kernels and bytes. */
#include "support/counts.h"

#include <math.h>
#include <string.h>

/* A skeleton's own scratch memory stays below SLACK. */
enum { N = 1 << 18, BYTES = N * sizeof(float), SLACK = BYTES / 4, SIDE = 512 };

/* Evaluates the arrays together, in so many launches and with so many bytes more than were live. */
#define assert_costs(dev, launch_count, bytes, ...)                                                          \
    do {                                                                                                     \
        uint64_t launches_ = launches(dev), peak_ = live_bytes(dev) + (bytes) + SLACK;                       \
        peak_ = peak_ > peak_bytes(dev) ? peak_ : peak_bytes(dev);                                           \
        const char *plan_ = kiln_explain(KILN_TEXT, __VA_ARGS__);                                            \
        assert_ok(kiln_eval(__VA_ARGS__));                                                                   \
        if (launches(dev) - launches_ != (launch_count) || peak_bytes(dev) > peak_)                          \
            fail_msg("%d launches and a peak of %zu bytes:\n%s", (int)(launches(dev) - launches_),           \
                     (size_t)peak_bytes(dev), plan_);                                                        \
    } while (0)

static int occurrences(const char *text, const char *part) {
    assert_made(text);
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void nothing_runs_until_a_result_is_needed(void **state) {
    kiln_array *x = kiln_sum(kiln_map("+", kiln_zeros(*state, "float", KILN_SHAPE(N)), 1), 0);
    assert_shape(x);
    assert_made(kiln_explain(KILN_TEXT, x));
    assert_int_equal(launches(*state) + peak_bytes(*state) + compiles(*state), 0);
    assert_true(read_float(x) == N && read_float(x) == N);
    assert_int_equal(launches(*state), 1);
}

static void a_dot_product_is_one_kernel_with_no_temporary(void **state) {
    kiln_array *dot = kiln_sum(kiln_map("*", ramp(*state, N), kiln_reverse(ramp(*state, N), 0)), 0);
    assert_costs(*state, 1, 0, dot);
    assert_true(read_float(dot) == 7 * N);
}

static void five_statistics_share_a_pass(void **state) {
    kiln_array *x = ramp(*state, N);
    kiln_array *mean = kiln_mean(x, 0), *variance = kiln_variance(x, 0), *low = kiln_min(x, 0),
               *high = kiln_max(x, 0), *where = kiln_argmax(x, 0);
    assert_costs(*state, 1, 0, mean, variance, low, high, where);
    assert_true(read_float(mean) == 3.5F && fabsf(read_float(variance) - 5.25F) < 1e-4F);
    assert_true(read_float(low) == 0 && read_float(high) == 7);
    assert_elements(int64_t, where, 7);
}

static void maps_and_folds_of_one_input_share_a_pass(void **state) {
    kiln_array *x = ramp(*state, N), *square = kiln_map("*", x, x), *less = kiln_map("-", x, 1);
    kiln_array *total = kiln_sum(square, 0);
    assert_costs(*state, 1, 2 * BYTES, square, less, total);
    assert_elements(float, less, i % 8 - 1);
    assert_true(read_float(total) == 17.5F * N);
}

static void views_are_never_a_pass_of_their_own(void **state) {
    kiln_array *x = ramp(*state, N), *square = kiln_reshape(x, KILN_SHAPE(SIDE, SIDE));
    assert_costs(*state, 0, 0, square, kiln_slice(square, 0, 3, 400, 1), kiln_pick(square, 0, 7),
                 kiln_copy(x));
    kiln_array *twisted = kiln_roll(kiln_slice(kiln_transpose(square), 1, 0, KILN_END, 2), 0, 1);
    kiln_array *sums = kiln_fold("+", 0, kiln_cast(kiln_concatenate(1, twisted, twisted), "int"), 1);
    assert_costs(*state, 1, 0, sums);
    assert_elements(int, sums, (i + 7) % 8 * SIDE);
}

static void equal_subexpressions_are_computed_once(void **state) {
    const char *wave = "float wave(float v, float k) { return sinf(k * v); }";
    kiln_array *x = ramp(*state, N), *first = kiln_map(wave, x, 2), *second = kiln_map(wave, x, 2);
    kiln_array *gap = kiln_map("-", kiln_sum(first, 0), kiln_sum(second, 0));
    const char *plan = kiln_explain(KILN_TEXT, gap);
    assert_int_equal(occurrences(plan, "wave"), 1);
    assert_int_equal(occurrences(plan, "fuses   fold"), 1);
    assert_costs(*state, 1, 0, gap);
    assert_true(read_float(gap) == 0);
    assert_costs(*state, 1, BYTES, first, second);
}

static void unused_fields_are_not_stored(void **state) {
    assert_ok(kiln_define(*state, "typedef struct { float a, b; } affine;"));
    kiln_array *steps = kiln_map("affine (float b) { return (affine){b > 0, b}; }", ramp(*state, N));
    kiln_array *h =
        kiln_field(kiln_scan("affine (affine p, affine q) { return (affine){p.a * q.a, q.a * p.b + q.b}; }",
                             KILN_NONE, steps, 0, KILN_INCLUSIVE),
                   "b");
    assert_costs(*state, 1, BYTES, h);
    assert_elements(float, h, 0.5 * (double)(i % 8 * (i % 8 + 1)));
}

static void a_map_after_a_collective_fuses_into_it(void **state) {
    kiln_array *x = ramp(*state, N);
    kiln_array *norms =
        kiln_map("float (float v) { return sqrtf(v - 3); }", kiln_sum(kiln_reshape(x, KILN_SHAPE(-1, 8)), 1));
    assert_costs(*state, 1, BYTES / 8, norms);
    assert_elements(float, norms, 5);

    kiln_array *peaks = kiln_map("*", kiln_scan("max", KILN_NONE, x, 0, KILN_INCLUSIVE), 2);
    assert_costs(*state, 1, BYTES, peaks);
    assert_elements(float, peaks, i < 7 ? 2 * i : 14);

    kiln_array *kept = kiln_map("+", kiln_filter("bool (float v) { return v < 4; }", x), 1);
    assert_costs(*state, 1, BYTES, kept);
    assert_elements(float, kept, i % 4 + 1);

    kiln_array *next =
        kiln_map("*", kiln_stencil("float (const float w[3]) { return w[2]; }", KILN_WRAP, x), 3);
    assert_costs(*state, 1, BYTES, next);
    assert_elements(float, next, (i + 1) % 8 * 3);
}

static void a_loop_of_maps_is_cut_between_its_steps(void **state) {
    enum { FIELDS = 6, STEPS = 12 };
    const char *mix = "uint32_t (uint32_t a, uint32_t b, uint32_t c) { return a * 3 + (b ^ c); }";
    kiln_array *now[FIELDS], *half[FIELDS], *next[FIELDS];
    uint32_t want[3][FIELDS];
    for (int f = 0; f < FIELDS; f++)
        assert_ok(kiln_eval(now[f] = kiln_full(*state, "uint32_t", KILN_SHAPE(N), want[0][f] = (uint32_t)f)));
    for (int t = 0; t < STEPS; t++) {
        for (int f = 0; f < FIELDS; f++) {
            half[f] = kiln_map(mix, now[f], now[(f + 1) % FIELDS], now[(f + 2) % FIELDS]);
            want[1][f] = want[0][f] * 3 + (want[0][(f + 1) % FIELDS] ^ want[0][(f + 2) % FIELDS]);
        }
        for (int f = 0; f < FIELDS; f++) {
            next[f] = kiln_map(mix, now[f], half[f], half[(f + 3) % FIELDS]);
            want[2][f] = want[0][f] * 3 + (want[1][f] ^ want[1][(f + 3) % FIELDS]);
        }
        memcpy(now, next, sizeof now);
        memcpy(want[0], want[2], sizeof want[0]);
    }
    assert_costs(*state, 2, FIELDS * BYTES, now[0], now[1], now[2], now[3], now[4], now[5]);
    for (int f = 0; f < FIELDS; f++)
        assert_elements(uint32_t, now[f], want[0][f]);
}

static void temporaries_of_about_one_size_share_memory(void **state) {
    enum { STEPS = 12 };
    kiln_array *x = ramp(*state, N);
    for (int t = 0; t < STEPS; t++)
        x = kiln_scan("max", KILN_NONE, kiln_slice(x, 0, 1, KILN_END, 1), 0, KILN_INCLUSIVE);
    assert_costs(*state, STEPS, 3 * BYTES, x);
    assert_elements(float, x, 7);
}

static const char costly[] =
    "float costly(float v) { for (int k = 0; k < 50; k++) v = fabsf(sinf(v) + v); return v; }";

static void only_a_cheap_producer_is_repeated_for_each_neighbour(void **state) {
    const char *corners = "float (const float w[3][3]) { return w[0][0] + w[0][2] + w[2][0] + w[2][2]; }";
    kiln_array *x = kiln_reshape(ramp(*state, N), KILN_SHAPE(SIDE, SIDE));
    kiln_array *cheap = kiln_stencil(corners, KILN_WRAP, kiln_map("+", x, 1));
    assert_costs(*state, 1, BYTES, cheap);
    assert_elements(float, cheap, 2 * ((i + 1) % 8 + (i + 7) % 8) + 4);
    const char *plan = kiln_explain(KILN_TEXT, kiln_stencil(corners, KILN_WRAP, kiln_map(costly, x)));
    assert_int_equal(occurrences(plan, "kernel "), 2);
    assert_int_equal(occurrences(plan, "costly"), 1);
    assert_contains(plan, "cheaper than computing it again");
}

static void a_costly_producer_is_not_repeated_for_each_broadcast_row(void **state) {
    kiln_array *row = ramp(*state, SIDE), *column = kiln_reshape(row, KILN_SHAPE(SIDE, 1));
    kiln_array *sums = kiln_sum(kiln_map("*", column, kiln_map(costly, row)), 1);
    assert_contains(kiln_explain(KILN_TEXT, sums), "kernel 1: map over 512 elements");
    assert_costs(*state, 2, 0, sums);
    assert_true(read_float(kiln_pick(sums, 0, 2)) == 2 * read_float(kiln_pick(sums, 0, 1)));
}

static void a_costly_key_is_not_repeated_for_a_sort_and_a_fold(void **state) {
    kiln_array *keys = kiln_map(costly, kiln_map(costly, ramp(*state, N)));
    assert_int_equal(occurrences(kiln_explain(KILN_TEXT, kiln_sort(keys), kiln_max(keys, 0)), "costly"), 2);
}

static void a_gather_makes_one_scattered_load(void **state) {
    kiln_array *a = ramp(*state, N / 16), *b = ramp(*state, N / 16);
    kiln_array *indices = kiln_cast(ramp(*state, N), "int");
    kiln_array *of_one = kiln_gather(kiln_map("+", a, 1), indices),
               *of_two = kiln_gather(kiln_map("+", a, b), indices);
    assert_costs(*state, 1, BYTES, of_one);
    assert_costs(*state, 2, BYTES, of_two);
    assert_elements(float, of_two, i % 8 * 2);
}

static void zeros_that_a_kernel_writes_take_no_kernel_of_their_own(void **state) {
    kiln_kernel *add = kiln_kernel_get(
        kiln_compile(*state, "__global__ void add(float *a, float *b) { a[0] += 1, b[1] += 2; }", NULL),
        "add");
    kiln_array *a = kiln_zeros(*state, "float", KILN_SHAPE(N)), *b = kiln_copy(a), *earlier = kiln_copy(a);
    kiln_grid grid = KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(1));
    assert_ok(kiln_launch(add, grid, a, b));
    assert_int_equal(launches(*state), 1);
    assert_int_equal(compiles(*state), 1);
    assert_elements(float, a, i == 0);
    assert_elements(float, b, 2 * (i == 1));
    assert_elements(float, earlier, 0);

    kiln_array *negative = kiln_full(*state, "float", KILN_SHAPE(3), -0.0F);
    assert_ok(kiln_launch(add, grid, negative, b));
    assert_true(signbit(read_float(kiln_pick(negative, 0, 2))));
}

static void all_pairs_are_never_stored(void **state) {
    kiln_array *x = ramp(*state, 2048), *gaps = kiln_map("-", kiln_reshape(x, KILN_SHAPE(-1, 1)), x);
    kiln_array *highest = kiln_max(gaps, 1),
               *shifted = kiln_map("-", gaps, kiln_reshape(highest, KILN_SHAPE(-1, 1)));
    kiln_array *sums = kiln_sum(shifted, 1);
    assert_costs(*state, 2, 0, sums);
    assert_elements(float, sums, -3.5 * 2048);
}

static void new_numbers_compile_nothing(void **state) {
    const char *shift = "float (const float w[3], float by) { return w[0] + by; }";
    kiln_array *x = ramp(*state, 64);
    uint64_t first = 0;
    for (int k = 0; k < 20; k++) {
        kiln_array *shifted = kiln_stencil(shift, KILN_FILL(k), x, k);
        assert_true(read_float(kiln_fold("+", -k, shifted, 0)) == (float)(217 + 64 * k));
        assert_ok(kiln_eval(kiln_random_uniform(*state, "float", KILN_SHAPE(9), (uint64_t)k)));
        first = k ? first : compiles(*state);
    }
    assert_int_equal(compiles(*state), first);
}

static void all_sizes_share_a_few_variants(void **state) {
    kiln_array *x = kiln_cast(ramp(*state, 2 * N), "int");
    assert_ok(kiln_eval(x));
    uint64_t before = compiles(*state);
    for (int64_t n = 8; n < 2 * N; n += n / 3 + 1) {
        int64_t rest = n % 8;
        assert_elements(int, kiln_fold("+", 0, kiln_slice(x, 0, 0, n, 1), 0),
                        n / 8 * 28 + rest * (rest - 1) / 2);
    }
    assert_at_most(compiles(*state) - before, 4);
    before = compiles(*state);
    for (int64_t rows = 5; rows < 300; rows += 37)
        for (int64_t columns = 5; columns < 300; columns += 41) {
            kiln_array *grid = kiln_iota(*state, "int", KILN_SHAPE(rows, columns));
            assert_elements(int, kiln_map("+", kiln_transpose(grid), kiln_slice(x, 0, 0, rows, 1)),
                            i % rows * columns + i / rows + i % rows % 8);
        }
    assert_at_most(compiles(*state) - before, 4);
}

static void memory_that_nothing_else_needs_is_reused_in_place(void **state) {
    kiln_array *x = ramp(*state, N);
    assert_ok(kiln_set(&x, kiln_map("+", x, 1)));
    assert_contains(kiln_explain(KILN_TEXT, x), "in place");
    assert_costs(*state, 1, 0, x);

    /* Not where an element comes from another place, or a handle still means the old values. */
    assert_ok(kiln_set(&x, kiln_map("+", x, kiln_reverse(x, 0))));
    assert_elements(float, x, 9);
    kiln_array *more = kiln_map("+", x, 1);
    assert_elements(float, more, 10);
    assert_elements(float, x, 9);
}

/* Larger than the arrays whose temporaries lie in the workspace. */
static void temporaries_are_freed_at_their_last_use(void **state) {
    kiln_array *x = ramp(*state, 4 * N), *y = x;
    for (int step = 0; step < 10; step++)
        y = kiln_scan("max", KILN_NONE, kiln_reverse(y, 0), 0, KILN_INCLUSIVE);
    assert_costs(*state, 10, 8 * BYTES, y);
    assert_elements(float, y, 7);
    assert_at_most(live_bytes(*state), 8 * BYTES + SLACK);
}

static void explain_shows_kernels_bytes_and_reasons(void **state) {
    kiln_array *x = ramp(*state, 10000);
    kiln_array *centred = kiln_map("float (float v, float mean) { return v - mean; }", x, kiln_mean(x, 0));
    const char *text = kiln_explain(KILN_TEXT, centred);
    assert_contains(text, "kernel 1: fold over 10000 elements, reads 40000 bytes, writes");
    assert_contains(text, "kernel 2: map over 10000 elements, reads 40004 bytes, writes 40000 bytes");
    assert_contains(text, "float[10000], because it is a result");

    const char *drawing = kiln_explain(KILN_GRAPHVIZ, centred);
    assert_int_equal(strncmp(drawing, "digraph", 7), 0);
    assert_int_equal(occurrences(drawing, "shape=box"), 2);
    assert_contains(drawing, "a0 -> k1;");
    assert_contains(drawing, "a0 -> k2;");
    assert_contains(drawing, "k1 -> a");
    assert_int_equal(occurrences(drawing, "\"") - occurrences(drawing, "\\\""),
                     2 * occurrences(drawing, "label="));
    assert_costs(*state, 2, 40000, centred);
    assert_contains(kiln_explain(KILN_TEXT, centred), "no kernels");
}

static void a_counter_rides_with_a_fold(void **state) {
    kiln_array *x = ramp(*state, N), *turn = kiln_upload(*state, "int", KILN_SHAPE(), &(int){4}, sizeof(int));
    kiln_array *next = kiln_map("+", turn, 1), *halved = kiln_map("/", x, 2);
    kiln_array *going =
        kiln_map("bool (int i, float most) { return i < 9 && most > 3; }", next, kiln_max(halved, 0));
    assert_costs(*state, 1, BYTES, next, halved, going);
    assert_elements(int, next, 5);
    assert_elements(bool, going, true);
    assert_elements(float, halved, i % 8 / 2.0F);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_runs_until_a_result_is_needed),
        cmocka_unit_test(a_dot_product_is_one_kernel_with_no_temporary),
        cmocka_unit_test(five_statistics_share_a_pass),
        cmocka_unit_test(maps_and_folds_of_one_input_share_a_pass),
        cmocka_unit_test(views_are_never_a_pass_of_their_own),
        cmocka_unit_test(equal_subexpressions_are_computed_once),
        cmocka_unit_test(unused_fields_are_not_stored),
        cmocka_unit_test(a_loop_of_maps_is_cut_between_its_steps),
        cmocka_unit_test(temporaries_of_about_one_size_share_memory),
        cmocka_unit_test(a_map_after_a_collective_fuses_into_it),
        cmocka_unit_test(only_a_cheap_producer_is_repeated_for_each_neighbour),
        cmocka_unit_test(a_costly_producer_is_not_repeated_for_each_broadcast_row),
        cmocka_unit_test(a_costly_key_is_not_repeated_for_a_sort_and_a_fold),
        cmocka_unit_test(a_gather_makes_one_scattered_load),
        cmocka_unit_test(zeros_that_a_kernel_writes_take_no_kernel_of_their_own),
        cmocka_unit_test(all_pairs_are_never_stored),
        cmocka_unit_test(new_numbers_compile_nothing),
        cmocka_unit_test(all_sizes_share_a_few_variants),
        cmocka_unit_test(memory_that_nothing_else_needs_is_reused_in_place),
        cmocka_unit_test(temporaries_are_freed_at_their_last_use),
        cmocka_unit_test(explain_shows_kernels_bytes_and_reasons),
        cmocka_unit_test(a_counter_rides_with_a_fold),
    };
    turn_disk_cache_off();
    return RUN_ON_EACH_DEVICE(tests);
}
