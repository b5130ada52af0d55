/* Threads that share one function and one recording. */
#include "support/arrays.h"
#include "support/kernels.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 60 };

typedef struct shared {
    kiln_device *dev;
    kiln_function *function;
    kiln_recording *recording;
    kiln_kernel *kernel;
} shared;

static void count_up(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[1] = kiln_map("+", in[1], 1);
    out[0] = kiln_map("bool (int x, int limit) { return x < limit; }", kiln_pick(out[1], 0, -1), in[2]);
}

/* More sizes than a function remembers, so that traces come and go under the other threads. */
static bool loop_once(const shared *s, int round) {
    int values[ROUNDS + 2] = {0}, n = round + 2;
    size_t bytes = (size_t)n * sizeof *values;
    bool going = true;
    kiln_scope *scope = kiln_scope_begin(s->dev);
    kiln_array *x = kiln_upload(s->dev, "int", KILN_SHAPE(n), values, bytes);
    kiln_while(s->function, kiln_upload(s->dev, "bool", KILN_SHAPE(), &going, 1), x, 5 + round % 4);
    bool right = kiln_read(x, values, bytes) == KILN_OK && values[0] == 5 + round % 4;
    kiln_scope_end(scope);
    return right;
}

static void *work(void *context) {
    const shared *s = context;
    bool right = true;
    for (int round = 0; round < ROUNDS; round++)
        right &= loop_once(s, round) && kiln_replay(s->recording, NULL) == KILN_OK;
    return right ? context : NULL;
}

static void threads_share_a_function_and_a_recording(void **state) {
    shared s = {.dev = *state,
                .kernel = kernel_from(*state, "__global__ void k(int *n) { atomicAdd(n, 1); }")};
    kiln_array *count = zero_ints(s.dev, 1);
    s.function = kiln_function_new(s.dev, count_up, NULL, 3, 2);
    s.recording = kiln_record_begin(s.dev);
    assert_ok(kiln_launch(s.kernel, ONE_THREAD, count));
    assert_ok(kiln_launch(s.kernel, ONE_THREAD, count));
    assert_ok(kiln_record_end(s.recording));
    pthread_t threads[THREADS];
    void *results[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &s), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], &results[i]);
    for (int i = 0; i < THREADS; i++)
        assert_non_null(results[i]);
    assert_elements(int, count, 2 * THREADS * ROUNDS);
}

static void *launch_once(void *context) {
    const shared *s = context;
    kiln_array *count = zero_ints(s->dev, 1);
    int value = 0;
    kiln_launch(s->kernel, ONE_THREAD, count);
    kiln_read(count, &value, sizeof value);
    return value == 1 && kiln_record_end(s->recording) == KILN_ERROR_ARGUMENT ? context : NULL;
}

static void only_the_recording_thread_is_recorded(void **state) {
    shared s = {.dev = *state,
                .kernel = kernel_from(*state, "__global__ void k(int *n) { atomicAdd(n, 1); }")};
    s.recording = kiln_record_begin(s.dev);
    pthread_t thread;
    void *result;
    assert_int_equal(pthread_create(&thread, NULL, launch_once, &s), 0);
    pthread_join(thread, &result);
    assert_non_null(result);
    assert_ok(kiln_record_end(s.recording));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_function_and_a_recording),
        cmocka_unit_test(only_the_recording_thread_is_recorded),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
