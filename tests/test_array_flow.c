/* Repeat, while and if. Each case runs more than once, since the device takes over from the second use. */
#include "support/arrays.h"
#include "support/kernels.h"

#include "runtime/device.h"

static int body_runs;

static kiln_function *function_of(kiln_device *dev, kiln_body *body, size_t inputs, size_t outputs) {
    kiln_function *f = kiln_function_new(dev, body, NULL, inputs, outputs);
    assert_made(f);
    body_runs = 0;
    return f;
}

static kiln_array *truth(kiln_device *dev, bool value) {
    return kiln_upload(dev, "bool", KILN_SHAPE(), &value, sizeof value);
}

static kiln_array *integer(kiln_device *dev, int value) {
    return kiln_upload(dev, "int", KILN_SHAPE(), &value, sizeof value);
}

static kiln_array *below(kiln_array *a, kiln_array *b) {
    return kiln_map("bool (int a, int b) { return a < b; }", a, b);
}

/* (u, previous) becomes (3 u + previous rolled + sum(u), u). */
static void wave(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    body_runs++;
    out[0] = kiln_map("uint32_t (uint32_t u, uint32_t p, uint32_t sum) { return 3 * u + p + sum; }", in[0],
                      kiln_roll(in[1], 0, 1), kiln_fold("+", 0, in[0], KILN_ALL));
    out[1] = in[0];
}

/* The state is (going, count, u, previous, unchanged), and the limit follows. */
static void counted_wave(void *user, kiln_array *const *in, kiln_array **out) {
    out[1] = kiln_map("+", in[1], 1);
    out[0] = below(out[1], in[5]);
    wave(user, in + 2, out + 2);
    out[4] = in[4];
}

static void check_wave(kiln_array *u, kiln_array *previous, int64_t n, int64_t turns) {
    uint32_t *now = must_allocate(n, sizeof *now), *before = must_allocate(n, sizeof *now);
    uint32_t *next = must_allocate(n, sizeof *now);
    for (int64_t i = 0; i < n; i++)
        now[i] = before[i] = scrambled(i);
    for (int64_t turn = 0; turn < turns; turn++) {
        uint32_t sum = 0, *spare = before;
        for (int64_t i = 0; i < n; i++)
            sum += now[i];
        for (int64_t i = 0; i < n; i++)
            next[i] = 3 * now[i] + before[(i + n - 1) % n] + sum;
        before = now;
        now = next;
        next = spare;
    }
    assert_elements(uint32_t, u, now[i]);
    assert_elements(uint32_t, previous, before[i]);
    free(now);
    free(before);
    free(next);
}

static void repeat_takes_each_count_of_turns(void **state) {
    kiln_function *f = function_of(*state, wave, 2, 2);
    const int64_t counts[] = {0, 1, 2, 23, 24, 25, 100, 1000};
    for (size_t k = 0; k < sizeof counts / sizeof *counts; k++) {
        kiln_array *u = scrambled_array(*state, KILN_SHAPE(777)), *previous = kiln_copy(u);
        kiln_array *earlier = kiln_reverse(u, 0);
        assert_ok(kiln_repeat(counts[k], f, u, previous));
        check_wave(u, previous, 777, counts[k]);
        assert_elements(uint32_t, earlier, scrambled(776 - i));
    }
    assert_int_equal(body_runs, 25);
}

static void while_takes_each_count_of_turns(void **state) {
    kiln_device *dev = *state;
    kiln_function *f = function_of(dev, counted_wave, 6, 5);
    const int limits[] = {0, 5, 0, 1, 2, 3, 4, 101};
    for (int64_t n = 777; n < 1000000; n *= 400) {
        enum { LOOPS = sizeof limits / sizeof *limits };
        kiln_array *start = scrambled_array(dev, KILN_SHAPE(n)), *s[LOOPS][5];
        for (int k = 0; k < LOOPS; k++) {
            s[k][0] = truth(dev, limits[k] > 0);
            s[k][1] = integer(dev, 0);
            for (int i = 2; i < 5; i++)
                s[k][i] = kiln_copy(start);
            assert_ok(kiln_while(f, s[k][0], s[k][1], s[k][2], s[k][3], s[k][4], limits[k]));
        }
        for (int k = 0; k < LOOPS; k++) {
            assert_elements(bool, s[k][0], false);
            assert_elements(int, s[k][1], limits[k]);
            check_wave(s[k][2], s[k][3], n, limits[k]);
            assert_elements(uint32_t, s[k][4], scrambled(i));
        }
        assert_elements(uint32_t, start, scrambled(i));
    }
    assert_in_range(body_runs, 2, 4);
}

static void a_state_may_start_inside_another_array(void **state) {
    enum { N = 310800 };
    kiln_device *dev = *state;
    kiln_function *f = function_of(dev, counted_wave, 6, 5);
    for (int turns = 2; turns < 5; turns++) {
        kiln_array *previous = scrambled_array(dev, KILN_SHAPE(N));
        kiln_array *longer = kiln_concatenate(0, kiln_zeros(dev, "uint32_t", KILN_SHAPE(1)), previous);
        kiln_array *tail = kiln_slice(longer, 0, 1, KILN_END, 1), *u = kiln_copy(tail);
        assert_ok(kiln_eval(longer));
        assert_ok(kiln_eval(tail));
        kiln_release(longer);
        kiln_release(tail);
        assert_ok(kiln_while(f, truth(dev, true), integer(dev, 0), u, previous, kiln_copy(previous), turns));
        check_wave(u, previous, N, turns);
    }
}

static void a_long_loop_has_flat_memory(void **state) {
    kiln_device *dev = *state;
    kiln_function *f = function_of(dev, counted_wave, 6, 5);
    kiln_stats stats[3];
    const int limits[] = {10, 10, 3000};
    for (int k = 0; k < 3; k++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        kiln_array *u = scrambled_array(dev, KILN_SHAPE(777)), *previous = kiln_copy(u);
        assert_ok(kiln_while(f, truth(dev, true), integer(dev, 0), u, previous, kiln_copy(u), limits[k]));
        check_wave(u, previous, 777, limits[k]);
        kiln_scope_end(scope);
        stats[k] = kiln_stats_of(dev);
    }
    assert_int_equal(stats[2].peak_bytes, stats[1].peak_bytes);
    assert_int_equal(stats[2].live_bytes, stats[1].live_bytes);
    /* The host launched a loop that the device steers just once. */
    if (dev->traits.steering)
        assert_in_range(stats[2].launches - stats[1].launches, 1, 100);
}

static void newton(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[1] = kiln_map("double (double x, double a) { return (x + a / x) / 2; }", in[1], in[2]);
    kiln_array *change = kiln_map("double (double p, double q) { return fabs(p - q); }", in[1], out[1]);
    out[0] = kiln_map("bool (double c, double t) { return c > t; }", kiln_max(change, KILN_ALL), in[3]);
}

static void a_loop_converges_to_each_tolerance(void **state) {
    kiln_function *step = function_of(*state, newton, 4, 2);
    kiln_array *roots = kiln_map("+", kiln_iota(*state, "double", KILN_SHAPE(100)), 1);
    kiln_array *a = kiln_map("*", roots, roots);
    const double tolerances[] = {1e-12, 1e-11, 1e9};
    for (int k = 0; k < 3; k++) {
        kiln_array *x = kiln_copy(a);
        assert_ok(kiln_while(step, kiln_full(*state, "bool", KILN_SHAPE(), true), x, a, tolerances[k]));
        assert_elements(double, x, k < 2 ? i + 1.0 : ((i + 1.0) * (i + 1.0) + 1) / 2);
    }
}

/* A scatter, a scan and a sort all have scratch memory, which each turn must find as it left it. */
static void shuffle(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[1] = kiln_map("+", in[1], 1);
    out[0] = below(out[1], in[4]);
    out[2] = kiln_scan("+", KILN_NONE, kiln_sort(in[2]), 0, KILN_INCLUSIVE);
    out[3] = kiln_scatter("+", in[3], kiln_map("&", in[2], 15), 1);
}

static int rising(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

static void collectives_run_in_a_loop(void **state) {
    enum { N = 20011 };
    kiln_function *f = function_of(*state, shuffle, 5, 4);
    for (int turns = 4; turns < 7; turns++) {
        static uint32_t values[N];
        int bins[16] = {0};
        for (int i = 0; i < N; i++)
            values[i] = scrambled(i);
        for (int turn = 0; turn < turns; turn++) {
            for (int i = 0; i < N; i++)
                bins[values[i] & 15]++;
            qsort(values, N, sizeof *values, rising);
            for (int i = 1; i < N; i++)
                values[i] += values[i - 1];
        }
        kiln_array *x = scrambled_array(*state, KILN_SHAPE(N)),
                   *counts = kiln_zeros(*state, "int", KILN_SHAPE(16));
        assert_ok(kiln_while(f, truth(*state, true), integer(*state, 0), x, counts, turns));
        assert_elements(uint32_t, x, values[i]);
        assert_elements(int, counts, bins[i]);
    }
}

/* Halves the even numbers and drops the odd ones, while any is above 10. */
static void thin_out(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[1] = kiln_map("/", kiln_filter("bool (int x) { return x % 2 == 0; }", in[1]), 2);
    out[0] = kiln_any(kiln_map("bool (int x) { return x > 10; }", out[1]), KILN_ALL);
}

static void drop_first(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[1] = kiln_slice(in[1], 0, 1, KILN_END, 1);
    out[0] = kiln_map("bool (int x) { return x < 3; }", kiln_pick(out[1], 0, 0));
}

static void the_state_may_change_size(void **state) {
    kiln_function *thin = function_of(*state, thin_out, 2, 2), *drop = function_of(*state, drop_first, 2, 2);
    for (int use = 0; use < 2; use++) {
        kiln_array *x = kiln_iota(*state, "int", KILN_SHAPE(1000));
        assert_ok(kiln_while(thin, truth(*state, true), x));
        assert_shape(x, 8);
        assert_ok(kiln_while(drop, truth(*state, true), x));
        assert_shape(x, 5);
        assert_elements(int, x, 3 + i);
    }
}

/* The condition knows nothing of the index, and stays true. */
static void walk_off_the_end(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[1] = kiln_map("+", in[1], 1);
    out[0] = kiln_map("bool (int count, int limit) { return count != limit; }", out[1], in[4]);
    out[2] = kiln_map("+", in[2], kiln_gather(in[3], in[1]));
}

static void a_bad_index_ends_the_loop(void **state) {
    kiln_device *dev = *state;
    kiln_function *f = function_of(dev, walk_off_the_end, 5, 3);
    for (int n = 6; n < 8; n++)
        for (int use = 0; use < 2; use++) {
            kiln_array *table = kiln_iota(dev, "int", KILN_SHAPE(n)), *total = integer(dev, 0);
            kiln_status status = kiln_while(f, truth(dev, true), integer(dev, 0), total, table, -1);
            int value;
            assert_true(status == KILN_OK || status == KILN_ERROR_INDEX);
            assert_fails(kiln_read(total, &value, sizeof value), KILN_ERROR_INDEX,
                         n == 6 ? "index 6" : "index 7");

            total = integer(dev, 0);
            assert_ok(kiln_while(f, truth(dev, true), integer(dev, 0), total, table, n));
            assert_elements(int, total, n *(n - 1) / 2);

            kiln_array *spoiled = kiln_copy(kiln_gather(table, integer(dev, 99)));
            kiln_while(f, truth(dev, true), integer(dev, 0), spoiled, table, 3);
            assert_fails(kiln_read(spoiled, &value, sizeof value), KILN_ERROR_INDEX, "index 99");
        }
}

static void look_up(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    body_runs++;
    out[0] = kiln_map("+", in[0], kiln_gather(in[0], in[1]));
}

static void double_it(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    body_runs++;
    out[0] = kiln_map("*", in[0], 2);
}

static void if_takes_only_the_branch_that_holds(void **state) {
    kiln_device *dev = *state;
    kiln_function *f = function_of(dev, look_up, 2, 1), *other = function_of(dev, double_it, 2, 1);
    for (int use = 0; use < 8; use++) {
        int index = use % 2 ? 50 : use / 2;
        kiln_array *x = kiln_iota(dev, "int", KILN_SHAPE(5)), *y = kiln_copy(x), *earlier = kiln_copy(x);
        kiln_array *fits = below(integer(dev, index), integer(dev, 5));
        assert_ok(kiln_if(fits, f, x, index));
        assert_ok(kiln_if_else(fits, f, other, y, index));
        assert_elements(int, x, index < 5 ? i + index : i);
        assert_elements(int, y, index < 5 ? i + index : 2 * i);
        assert_elements(int, earlier, i);
    }
    assert_int_equal(body_runs, 2);
    assert_ok(kiln_wait(dev));
    kiln_array *x = kiln_iota(dev, "int", KILN_SHAPE(5));
    assert_ok(kiln_if(truth(dev, true), f, x, 50));
    assert_fails(kiln_read(x, (int[5]){0}, 5 * sizeof(int)), KILN_ERROR_INDEX, "index 50");
}

/* Each turn runs a whole loop of its own, and a branch. */
static void loop_in_a_loop(void *user, kiln_array *const *in, kiln_array **out) {
    kiln_function *const *inner = user;
    kiln_array *going = below(in[1], kiln_map("+", in[1], 1)), *count = kiln_map("*", in[1], 0);
    kiln_while(inner[0], going, count, in[2], in[3], kiln_copy(in[2]), 3);
    kiln_if(below(in[1], count), inner[1], in[2], in[3]);
    kiln_repeat(2, inner[1], in[2], in[3]);
    out[1] = kiln_map("+", in[1], 1);
    out[0] = below(out[1], in[4]);
    out[2] = in[2];
    out[3] = in[3];
}

static void control_flow_nests(void **state) {
    kiln_function *inner[] = {function_of(*state, counted_wave, 6, 5), function_of(*state, wave, 2, 2)};
    kiln_function *f = kiln_function_new(*state, loop_in_a_loop, inner, 5, 4);
    kiln_array *u = scrambled_array(*state, KILN_SHAPE(777)), *previous = kiln_copy(u);
    assert_ok(kiln_while(f, truth(*state, true), integer(*state, 0), u, previous, 5));
    check_wave(u, previous, 777, 5 * 3 + 3 + 5 * 2);
}

static void misuse_is_refused_and_loses_nothing(void **state) {
    kiln_device *dev = *state;
    kiln_function *f = function_of(dev, wave, 2, 2);
    kiln_array *u = scrambled_array(dev, KILN_SHAPE(3)), *previous = kiln_copy(u);
    assert_fails(kiln_repeat(1, f, u, u), KILN_ERROR_ARGUMENT, "passed twice");
    assert_fails(kiln_repeat(1, f, u, 1), KILN_ERROR_ARGUMENT, "input 2 is part of the state, but is not an");
    assert_fails(kiln_repeat(1, f, u, kiln_reverse(u, 0)), KILN_ERROR_ARGUMENT, "is a view");
    assert_fails(kiln_repeat(-1, f, u, previous), KILN_ERROR_ARGUMENT, "negative");
    assert_fails(kiln_repeat(1, function_of(dev, wave, 1, 2), u), KILN_ERROR_ARGUMENT, "only 1 inputs");
    assert_fails(kiln_while(f, u, previous), KILN_ERROR_ARGUMENT, "condition must be bool[]");
    assert_fails(kiln_if(u, f, u, previous), KILN_ERROR_ARGUMENT, "condition must be bool[]");
    assert_fails(kiln_if_else(truth(dev, true), f, function_of(dev, wave, 3, 2), u, previous),
                 KILN_ERROR_ARGUMENT, "same device and counts");
    assert_int_equal(kiln_wait(dev), KILN_ERROR_ARGUMENT);

    assert_int_equal(kiln_repeat(1, kiln_function_new(dev, NULL, NULL, 2, 2), u, previous),
                     KILN_ERROR_ARGUMENT);
    assert_fails(kiln_read(u, (uint32_t[3]){0}, 3 * sizeof(uint32_t)), KILN_ERROR_ARGUMENT, "body is NULL");
    assert_ok(kiln_repeat(2, f, u, previous));
    check_wave(u, previous, 3, 2);
}

static void count_up(void *user, kiln_array *const *in, kiln_array **out) {
    ++*(int *)user;
    out[1] = kiln_map("+", in[1], 1);
    out[0] = kiln_map("bool (int i) { return i < 10; }", out[1]);
}

static void a_state_that_starts_as_numbers_costs_no_kernel_of_its_own(void **state) {
    int traces = 0;
    kiln_function *f = kiln_function_new(*state, count_up, &traces, 2, 2);
    kiln_array *going = kiln_full(*state, "bool", KILN_SHAPE(), true),
               *count = kiln_zeros(*state, "int", KILN_SHAPE());
    assert_ok(kiln_while(f, going, count));
    assert_int_equal(traces, 1);
    kiln_stats stats = kiln_stats_of(*state);
    assert_in_range(stats.compiles + stats.cache_hits, 1, 2); /* the turn, and on a GPU its condition */
    assert_elements(int, count, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeat_takes_each_count_of_turns),
        cmocka_unit_test(while_takes_each_count_of_turns),
        cmocka_unit_test(a_state_may_start_inside_another_array),
        cmocka_unit_test(a_long_loop_has_flat_memory),
        cmocka_unit_test(a_loop_converges_to_each_tolerance),
        cmocka_unit_test(collectives_run_in_a_loop),
        cmocka_unit_test(the_state_may_change_size),
        cmocka_unit_test(a_bad_index_ends_the_loop),
        cmocka_unit_test(if_takes_only_the_branch_that_holds),
        cmocka_unit_test(control_flow_nests),
        cmocka_unit_test(misuse_is_refused_and_loses_nothing),
        cmocka_unit_test(a_state_that_starts_as_numbers_costs_no_kernel_of_its_own),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
