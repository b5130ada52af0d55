/* Big graphs and long loops take linear work, bounded memory, a small stack and few compiles. Work is counted
 * in launches. */
#include "support/counts.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>

enum { N = 4096, BYTES = N * sizeof(float), SCRATCH = 4 * BYTES };

static void a_sum_of_5000_arrays_splits_under_the_parameter_limit(void **state) {
    enum { ARRAYS = 5000 };
    kiln_array *sum = ramp(*state, 8);
    for (int i = 1; i < ARRAYS; i++)
        sum = kiln_map("+", sum, ramp(*state, 8));
    assert_elements(float, sum, ARRAYS *i);
    assert_at_most(launches(*state), ARRAYS / 20);
    assert_at_most(compiles(*state), 4);
}

static void thousands_of_arrays_are_joined_and_evaluated_together(void **state) {
    enum { ARRAYS = 2000 };
    static kiln_array *parts[ARRAYS];
    for (int i = 0; i < ARRAYS; i++)
        parts[i] = kiln_map("+", ramp(*state, 8), 8 * i);
    assert_ok(kiln_eval_v(ARRAYS, parts));
    assert_elements(float, kiln_concatenate_v(0, ARRAYS, parts), i);
    assert_at_most(launches(*state), ARRAYS / 4);
    assert_at_most(compiles(*state), 16);
}

typedef struct chain {
    kiln_array *x;
    float result[8];
    kiln_status status;
} chain;

enum { CHAIN_STEPS = 100000 };

/* One chain is dropped unevaluated, and the other is read. */
static void *run_chains(void *argument) {
    chain *c = argument;
    for (int read = 0; read < 2; read++) {
        kiln_array *x = kiln_copy(c->x);
        for (int step = 0; step < CHAIN_STEPS; step++) {
            kiln_array *next = kiln_map("+", x, 1);
            kiln_release(x);
            x = next;
        }
        if (read)
            c->status = kiln_read(x, c->result, sizeof c->result);
        kiln_release(x);
    }
    return NULL;
}

static void a_chain_of_100000_steps_needs_a_small_stack(void **state) {
    chain c = {ramp(*state, 8), {0}, KILN_OK};
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, 512 << 10), 0);
    assert_int_equal(pthread_create(&thread, &attributes, run_chains, &c), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    assert_ok(c.status);
    assert_true(c.result[5] == 5 + CHAIN_STEPS);
    assert_at_most(launches(*state), CHAIN_STEPS / 20);
    assert_at_most(compiles(*state), 4);
}

static void sixty_doublings_are_not_a_tree(void **state) {
    kiln_array *x = ramp(*state, 8), *mixed = x;
    for (int step = 0; step < 60; step++) {
        x = kiln_map("+", x, x);
        mixed = kiln_map("+", kiln_reverse(mixed, 0), kiln_roll(mixed, 0, 2));
    }
    assert_elements(float, x, ldexp((double)i, 60));
    assert_int_equal(launches(*state), 1);

    float expected[61][8] = {{0, 1, 2, 3, 4, 5, 6, 7}};
    for (int step = 0; step < 60; step++)
        for (int i = 0; i < 8; i++)
            expected[step + 1][i] = expected[step][7 - i] + expected[step][(i + 6) % 8];
    assert_elements(float, mixed, expected[60][i]);
    assert_at_most(launches(*state), 61);
    assert_at_most(compiles(*state), 6);
}

static void a_long_chain_of_views_is_sound(void **state) {
    kiln_array *x = ramp(*state, 16);
    for (int step = 0; step < 5001; step++)
        x = kiln_roll(kiln_reshape(kiln_transpose(kiln_reshape(
                                       kiln_transpose(kiln_reshape(x, KILN_SHAPE(2, 8))), KILN_SHAPE(8, 2))),
                                   KILN_SHAPE(16)),
                      0, 1);
    assert_elements(float, x, (i + 7) % 8);
    assert_at_most(compiles(*state), 8);
}

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void a_long_loop_runs_in_flat_memory(void **state) {
    enum { STEPS = 200000 };
    kiln_array *x = ramp(*state, 64);
    size_t early = 0;
    for (int step = 0; step < STEPS; step++) {
        kiln_scope *scope = kiln_scope_begin(*state);
        assert_ok(kiln_set(&x, kiln_map("-", kiln_map("+", x, step), step - 1)));
        assert_ok(kiln_scope_end(scope));
        early = step == STEPS / 10 ? heap_bytes() : early;
    }
    assert_at_most(heap_bytes(), early + (1 << 20));
    assert_elements(float, x, i % 8 + STEPS);
    assert_at_most(peak_bytes(*state), SCRATCH);
    assert_at_most(compiles(*state), 8);
}

/* ---- Loops that read as they go ---- */

typedef enum habit { SETS, RELEASES, FORGETS } habit;

static void advance(habit how, kiln_array **state, kiln_array *next) {
    if (how == SETS) {
        assert_ok(kiln_set(state, next));
        return;
    }
    if (how == RELEASES)
        kiln_release(*state);
    *state = next;
}

static float read_and_drop(habit how, kiln_array *a) {
    float value = read_float(a);
    if (how != FORGETS)
        kiln_release(a);
    return value;
}

/* A step of `x` never needs more than a few launches, however many came before. */
static void reads_a_sum_each_step(kiln_device *dev, habit how) {
    enum { STEPS = 600 };
    kiln_array *x = ramp(dev, N);
    for (int step = 1; step <= STEPS; step++) {
        advance(how, &x, kiln_map("+", x, 1));
        assert_true(read_and_drop(how, kiln_max(x, 0)) == (float)(7 + step));
    }
    assert_at_most(launches(dev), 2 * STEPS);
    assert_at_most(compiles(dev), 12);
    assert_at_most(peak_bytes(dev), 4 * BYTES + SCRATCH + STEPS * 256);
}

/* Only `r` is read, but `x` follows from it, as in conjugate gradients. */
static void reads_one_of_three_states(kiln_device *dev, habit how) {
    enum { STEPS = 300 };
    const char *axpy = "float (float a, float x, float y) { return a * x + y; }";
    kiln_array *x = ramp(dev, N), *r = ramp(dev, N), *p = kiln_full(dev, "float", KILN_SHAPE(N), 1);
    for (int step = 1; step <= STEPS; step++) {
        kiln_scope *scope = how == SETS ? kiln_scope_begin(dev) : NULL;
        kiln_array *alpha = kiln_max(p, 0);
        advance(how, &x, kiln_map(axpy, alpha, p, x));
        advance(how, &r, kiln_map(axpy, alpha, p, r));
        advance(how, &p, kiln_map("float (float r, float p) { return r > 0 ? p : 0; }", r, p));
        assert_true(read_and_drop(how, kiln_max(r, 0)) == (float)(7 + step));
        if (how == RELEASES)
            kiln_release(alpha);
        if (scope)
            assert_ok(kiln_scope_end(scope));
    }
    assert_at_most(peak_bytes(dev), 10 * BYTES + SCRATCH + STEPS * 512);
    assert_elements(float, x, i % 8 + STEPS);
    assert_at_most(launches(dev), 5 * STEPS);
    assert_at_most(compiles(dev), 24);
}

static void reads_a_frame_now_and_then(kiln_device *dev, habit how) {
    enum { FRAMES = 12, STEPS = 50 };
    kiln_array *u = ramp(dev, N);
    for (int frame = 1; frame <= FRAMES; frame++) {
        for (int step = 0; step < STEPS; step++)
            advance(how, &u, kiln_stencil("float (const float w[3]) { return w[2]; }", KILN_WRAP, u));
        kiln_array *pixels = kiln_cast(u, "uint8_t");
        assert_elements(uint8_t, pixels, (i + frame * STEPS) % 8);
        kiln_release(pixels);
    }
    assert_at_most(launches(dev), (FRAMES + 2) * (STEPS + 1));
    assert_at_most(compiles(dev), 10);
    assert_at_most(peak_bytes(dev), 6 * BYTES + SCRATCH);
}

#define WITH_EACH_HABIT(loop)                                                                                \
    static void loop##_with_set(void **state) { loop(*state, SETS); }                                        \
    static void loop##_with_release(void **state) { loop(*state, RELEASES); }                                \
    static void loop##_with_forgotten_handles(void **state) { loop(*state, FORGETS); }
WITH_EACH_HABIT(reads_a_sum_each_step)
WITH_EACH_HABIT(reads_one_of_three_states)
WITH_EACH_HABIT(reads_a_frame_now_and_then)

/* Each difference is lazy, has a handle, and refers to two states. */
static void a_convergence_loop_without_a_scope_holds_few_states(void **state) {
    enum { STEPS = 100 };
    kiln_array *u = ramp(*state, N), *early = NULL;
    for (int step = 0; step < STEPS; step++) {
        kiln_array *next = kiln_map("+", u, step), *change = kiln_map("-", next, u);
        assert_true(read_float(kiln_max(change, 0)) == (float)step);
        early = step == STEPS / 2 ? change : early;
        assert_ok(kiln_set(&u, next));
    }
    assert_at_most(kiln_stats_of(*state).peak_bytes, 14 * BYTES + SCRATCH);
    assert_at_most(launches(*state), 2 * STEPS);
    assert_elements(float, u, i % 8 + STEPS * (STEPS - 1) / 2.0);
    assert_elements(float, early, STEPS / 2.0);
}

static void a_forgotten_handle_still_has_its_value(void **state) {
    enum { STEPS = 40 };
    kiln_array *history[STEPS + 1] = {ramp(*state, N)};
    for (int step = 1; step <= STEPS; step++) {
        history[step] = kiln_map("+", history[step - 1], 1);
        assert_true(read_float(kiln_max(history[step], 0)) == (float)(7 + step));
    }
    for (int step = STEPS; step >= 0; step -= 13)
        assert_elements(float, history[step], i % 8 + step);
}

static void a_state_that_is_read_before_it_is_set_is_computed_once(void **state) {
    enum { SIZE = 1 << 16, SETTLED = 3, STEPS = 40 };
    kiln_device *dev = *state;
    const char *step = "float (const float w[3]) { return (w[0] + w[2]) / 2; }";
    const char *gap = "float (float a, float b) { return fabsf(a - b); }";
    for (int scoped = 1; scoped >= 0; scoped--) {
        kiln_array *u = ramp(dev, SIZE), *plain = kiln_copy(u);
        uint64_t launched = 0, held = live_bytes(dev);
        for (int t = 0; t < STEPS; t++) {
            kiln_scope *scope = scoped ? kiln_scope_begin(dev) : NULL;
            launched = t == SETTLED ? launches(dev) : launched;
            kiln_array *next = kiln_stencil(step, KILN_WRAP, u);
            assert_true(read_float(kiln_max(kiln_map(gap, next, u), 0)) > 0);
            kiln_set(&u, next);
            if (scope)
                kiln_scope_end(scope);
        }
        assert_at_most(launches(dev) - launched, (scoped ? 2 : 3) * (STEPS - SETTLED));
        launched = launches(dev);
        assert_ok(kiln_eval(u));
        assert_true(!scoped || launches(dev) == launched);
        assert_at_most(live_bytes(dev) - held, (scoped ? 2 : 12) * SIZE * sizeof(float));
        for (int t = 0; t < STEPS; t++)
            kiln_set(&plain, kiln_stencil(step, KILN_WRAP, plain));
        assert_true(read_float(kiln_max(kiln_map(gap, plain, u), 0)) == 0);
    }
}

static void a_spare_value_outlasts_the_evaluation_that_asks_for_it(void **state) {
    kiln_array *first = kiln_scan("max", KILN_NONE, ramp(*state, 64), 0, KILN_INCLUSIVE);
    kiln_array *second = kiln_scan("max", KILN_NONE, first, 0, KILN_INCLUSIVE);
    kiln_array *apart = kiln_scan("max", KILN_NONE, ramp(*state, 64), 0, KILN_INCLUSIVE);
    assert_true(read_float(kiln_min(first, 0)) == 0 && read_float(kiln_max(first, 0)) == 7);
    assert_true(read_float(kiln_min(second, 0)) == 0 && read_float(kiln_max(second, 0)) == 7);
    assert_true(read_float(kiln_min(apart, 0)) == 0);
    assert_ok(
        kiln_eval(first, kiln_max(apart, 0))); /* makes a third spare, which ends the first one's grace */
    assert_elements(float, first, i < 7 ? i : 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_state_that_is_read_before_it_is_set_is_computed_once),
        cmocka_unit_test(a_sum_of_5000_arrays_splits_under_the_parameter_limit),
        cmocka_unit_test(thousands_of_arrays_are_joined_and_evaluated_together),
        cmocka_unit_test(a_chain_of_100000_steps_needs_a_small_stack),
        cmocka_unit_test(sixty_doublings_are_not_a_tree),
        cmocka_unit_test(a_long_chain_of_views_is_sound),
        cmocka_unit_test(a_long_loop_runs_in_flat_memory),
        cmocka_unit_test(reads_a_sum_each_step_with_set),
        cmocka_unit_test(reads_a_sum_each_step_with_release),
        cmocka_unit_test(reads_a_sum_each_step_with_forgotten_handles),
        cmocka_unit_test(reads_one_of_three_states_with_set),
        cmocka_unit_test(reads_one_of_three_states_with_release),
        cmocka_unit_test(reads_one_of_three_states_with_forgotten_handles),
        cmocka_unit_test(reads_a_frame_now_and_then_with_set),
        cmocka_unit_test(reads_a_frame_now_and_then_with_release),
        cmocka_unit_test(reads_a_frame_now_and_then_with_forgotten_handles),
        cmocka_unit_test(a_convergence_loop_without_a_scope_holds_few_states),
        cmocka_unit_test(a_forgotten_handle_still_has_its_value),
        cmocka_unit_test(a_spare_value_outlasts_the_evaluation_that_asks_for_it),
    };
    turn_disk_cache_off();
    return RUN_ON_EACH_DEVICE(tests);
}
