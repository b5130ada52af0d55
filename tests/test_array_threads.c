/* Many threads on one device. */
#include "support/counts.h"
#include "support/workers.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 6, ROUNDS = 40, N = 256 };

static void run_workers(kiln_device *dev, bool round(worker *, int), void *shared) {
    run_rounds(THREADS, ROUNDS, dev, round, shared);
}

static bool is(kiln_array *a, int expected) {
    float value;
    return kiln_read(a, &value, sizeof value) == KILN_OK && value == (float)expected;
}

static bool build_on_one_input(worker *w, int round) {
    int shift = round + w->rank % 2; /* so that threads often build the very same expression */
    return is(kiln_sum(kiln_map("+", (kiln_array *)w->shared, shift), 0), N / 8 * 28 + N * shift);
}

static void threads_share_inputs_and_kernels(void **state) {
    run_workers(*state, build_on_one_input, ramp(*state, N));
    assert_int_equal(compiles(*state), 1);
    assert_at_most(live_bytes(*state), N * sizeof(float) + 4096);
}

static bool read_the_same_lazy_arrays(worker *w, int round) {
    kiln_array *a = ((kiln_array **)w->shared)[round];
    if (w->rank % 2)
        return is(kiln_max(a, 0), 8 + round);
    float values[N];
    return kiln_read(a, values, sizeof values) == KILN_OK && values[N - 1] == (float)(8 + round);
}

static void threads_evaluate_one_chain(void **state) {
    kiln_array *steps[ROUNDS], *first = ramp(*state, N);
    for (int i = 0; i < ROUNDS; i++)
        steps[i] = kiln_map("+", i ? steps[i - 1] : first, 1);
    kiln_release(first);
    run_workers(*state, read_the_same_lazy_arrays, steps);
}

static bool ask_for_one_filter(worker *w, int round) {
    kiln_array *kept = ((kiln_array **)w->shared)[round];
    if (w->rank % 2)
        return kiln_shape_of(kept).dims[0] == N / 2;
    return is(kiln_max(kiln_map("*", kept, 2), 0), 2 * (3 + round));
}

static void threads_learn_one_filter_s_length(void **state) {
    kiln_array *filters[ROUNDS], *low = kiln_filter("bool (float v) { return v < 4; }", ramp(*state, N));
    for (int i = 0; i < ROUNDS; i++)
        filters[i] = kiln_map("+", low, i);
    run_workers(*state, ask_for_one_filter, filters);
}

static bool carry_own_state(worker *w, int round) {
    kiln_array **x = (kiln_array **)w->shared + w->rank;
    for (int step = 0; step < 3; step++)
        kiln_set(x, kiln_map("+", *x, 1));
    return is(kiln_max(*x, 0), 10 + 3 * round);
}

static void each_thread_runs_a_loop(void **state) {
    kiln_array *states[THREADS], *start = ramp(*state, N);
    for (int i = 0; i < THREADS; i++)
        states[i] = kiln_copy(start);
    kiln_release(start);
    run_workers(*state, carry_own_state, states);
}

typedef struct original {
    kiln_array *array;
    kiln_kernel *add;
} original;

static bool write_own_copy(worker *w, int round) {
    const original *o = w->shared;
    kiln_array *own = kiln_copy(o->array), *before = kiln_max(own, 0);
    kiln_stream *stream = round % 2 ? kiln_stream_new(w->dev) : NULL;
    kiln_launch(o->add, KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(N), .stream = stream), own,
                w->rank);
    bool added = is(kiln_max(own, 0), 7 + w->rank);
    kiln_stream_release(stream);
    float zeros[N] = {0};
    return added && kiln_write(own, zeros, sizeof zeros) == KILN_OK && is(kiln_max(own, 0), 0) &&
           is(before, 7);
}

static void threads_write_their_copies_of_one_array(void **state) {
    kiln_program *p =
        kiln_compile(*state, "__global__ void add(float *x, float k) { x[threadIdx.x] += k; }", NULL);
    original o = {ramp(*state, N), kiln_kernel_get(p, "add")};
    run_workers(*state, write_own_copy, &o);
    assert_elements(float, o.array, i % 8);
}

static bool fail_or_succeed(worker *w, int round) {
    int index = w->rank % 2 ? 1000 * w->rank + round : round;
    char message[32];
    snprintf(message, sizeof message, "index %d ", index);
    bool right = is(kiln_gather((kiln_array *)w->shared, index), index % 8);
    return index < N ? right : !right && strstr(kiln_error(), message);
}

static void each_thread_gets_its_own_errors(void **state) {
    run_workers(*state, fail_or_succeed, ramp(*state, N));
}

static bool swap_detached_handles(worker *w, int round) {
    kiln_array *mine = kiln_detach(kiln_map("+", kiln_full(w->dev, "float", KILN_SHAPE(), 3), 4));
    kiln_array *theirs = atomic_exchange((_Atomic(kiln_array *) *)w->shared, mine);
    bool right = !theirs || round % 2 || is(theirs, 7);
    kiln_release(theirs);
    return right;
}

static void detached_handles_pass_between_threads(void **state) {
    _Atomic(kiln_array *) slot = NULL;
    run_workers(*state, swap_detached_handles, (void *)&slot);
    kiln_release(slot);
    assert_ok(kiln_wait(*state));
    assert_int_equal(live_bytes(*state), 0);
}

static bool define_and_explain(worker *w, int round) {
    char definition[64], fn[64];
    snprintf(definition, sizeof definition, "float gain%d(float v) { return v * %d; }", w->rank, w->rank);
    snprintf(fn, sizeof fn, "float use%d(float v) { return gain%d(v); }", w->rank, w->rank);
    if (round % 10 == 0 && kiln_define(w->dev, definition) != KILN_OK)
        return false;
    kiln_array *largest = kiln_max(kiln_map(fn, (kiln_array *)w->shared), 0);
    const char *plan = kiln_explain(KILN_TEXT, largest);
    snprintf(fn, sizeof fn, "use%d", w->rank);
    return is(largest, 7 * w->rank) && plan && strstr(plan, fn);
}

static void threads_define_while_others_compile(void **state) {
    run_workers(*state, define_and_explain, ramp(*state, N));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_inputs_and_kernels),
        cmocka_unit_test(threads_evaluate_one_chain),
        cmocka_unit_test(threads_learn_one_filter_s_length),
        cmocka_unit_test(each_thread_runs_a_loop),
        cmocka_unit_test(threads_write_their_copies_of_one_array),
        cmocka_unit_test(each_thread_gets_its_own_errors),
        cmocka_unit_test(detached_handles_pass_between_threads),
        cmocka_unit_test(threads_define_while_others_compile),
    };
    turn_disk_cache_off();
    return RUN_ON_EACH_DEVICE(tests);
}
