/* Sixteen threads on one device and on several, with copies, wrapped memory and DLPack between them. */
#include "support/fake.h"
#include "support/foreign.h"
#include "support/workers.h"

#include <stdatomic.h>

enum { THREADS = 16, ROUNDS = 20, DEVICES = 4, N = 256 };

static kiln_array *filled(kiln_device *dev, uint32_t value) {
    uint32_t values[N];
    for (int i = 0; i < N; i++)
        values[i] = value;
    return kiln_upload(dev, "uint32_t", KILN_SHAPE(N), values, sizeof values);
}

static bool holds(kiln_array *a, uint32_t value) {
    uint32_t values[N];
    bool right = kiln_read(a, values, sizeof values) == KILN_OK;
    for (int i = 0; i < N && right; i++)
        right = values[i] == value;
    return right;
}

static bool use_a_device_of_its_own(worker *w, int round) {
    kiln_device *dev = kiln_open(support_device_name());
    kiln_array *there = kiln_map("+", kiln_copy_to(dev, w->shared), w->rank + round);
    kiln_array *back = kiln_copy_to(w->dev, there);
    kiln_close(dev);
    return holds(back, (uint32_t)(5 + w->rank + round));
}

static void threads_open_and_close_devices(void **state) {
    run_rounds(THREADS, 2, *state, use_a_device_of_its_own, filled(*state, 5));
}

/* Odd threads go round the other way, which would show a lock that is held across a copy. */
static bool go_round_the_devices(worker *w, int round) {
    kiln_device **devices = w->shared;
    uint32_t value = (uint32_t)(100 * w->rank + round);
    kiln_array *a = filled(w->dev, value);
    for (int hop = 0; hop < DEVICES; hop++)
        kiln_set(&a, kiln_copy_to(devices[(w->rank / 2 + (w->rank % 2 ? hop : DEVICES - hop)) % DEVICES], a));
    bool right = holds(a, value);
    kiln_release(a);
    return right;
}

static void share_devices(const char *const *names) {
    kiln_device *devices[DEVICES];
    for (int i = 0; i < DEVICES; i++)
        assert_made(devices[i] = kiln_open(names[i]));
    run_rounds(THREADS, ROUNDS, devices[0], go_round_the_devices, devices);
    for (int i = 0; i < DEVICES; i++) {
        assert_int_equal(kiln_stats_of(devices[i]).live_bytes, 0);
        kiln_close(devices[i]);
    }
}

static void threads_share_several_devices(void **state) {
    (void)state;
    const char *name = support_device_name();
    share_devices((const char *[]){name, name, name, "cpu"});
}

typedef struct stage {
    kiln_array *wrapped;
    pthread_barrier_t barrier;
    atomic_bool wrong;
} stage;

/* The first thread writes wrapped memory while the others use arrays made from it, each in one of four ways.
 */
static bool read_while_one_writes(worker *w, int round) {
    stage *s = w->shared;
    kiln_array *mine = w->rank % 2 ? kiln_map("+", s->wrapped, 0) : kiln_copy(s->wrapped);
    pthread_barrier_wait(&s->barrier);
    bool right = w->rank == 0
                     ? kiln_assign(s->wrapped, kiln_map("+", s->wrapped, 1)) == KILN_OK
                     : holds(w->rank % 4 < 2 ? mine : kiln_reshape(mine, KILN_SHAPE(2, -1)), (uint32_t)round);
    if (!right)
        s->wrong = true;
    pthread_barrier_wait(&s->barrier);
    return true;
}

static void a_write_to_wrapped_memory_spares_other_threads(void **state) {
    stage s = {.wrapped = kiln_wrap(*state, "uint32_t", KILN_SHAPE(N), foreign_scrambled(*state, N), NULL)};
    assert_ok(kiln_assign(s.wrapped, 0));
    pthread_barrier_init(&s.barrier, NULL, THREADS);
    run_rounds(THREADS, ROUNDS, *state, read_while_one_writes, &s);
    pthread_barrier_destroy(&s.barrier);
    assert_false(s.wrong);
    assert_true(holds(s.wrapped, ROUNDS));
}

static bool pass_tensors(worker *w, int round) {
    kiln_array *a = kiln_from_dlpack(w->dev, kiln_to_dlpack(w->shared, KILN_READ, NULL), NULL);
    kiln_array *b =
        kiln_from_dlpack(w->dev, kiln_to_dlpack(kiln_map("+", a, round), KILN_READ_WRITE, NULL), NULL);
    return kiln_assign(b, kiln_map("+", b, w->rank)) == KILN_OK && holds(b, (uint32_t)(5 + round + w->rank));
}

static void threads_lend_and_wrap_on_one_device(void **state) {
    run_rounds(THREADS, ROUNDS, *state, pass_tensors, filled(*state, 5));
    assert_ok(kiln_wait(*state));
    assert_int_equal(kiln_stats_of(*state).live_bytes, sizeof(uint32_t[N]));
}

static void threads_share_several_fake_gpus(void **state) {
    (void)state;
    fake_controls *fake = support_load_fake();
    assert_non_null(fake);
    *fake = (fake_controls){
        .version = 13000, .devices = 3, .arch = 90, .has_pools = 1, .has_peers = 1, .memory_bytes = 1 << 28};
    share_devices((const char *[]){"cuda:0", "cuda:1", "cuda:2", "cpu"});
    assert_true(fake->direct_peer_copies > 0);
    assert_int_equal(fake->misuses + fake->objects, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_open_and_close_devices),
        cmocka_unit_test(threads_share_several_devices),
        cmocka_unit_test(a_write_to_wrapped_memory_spares_other_threads),
        cmocka_unit_test(threads_lend_and_wrap_on_one_device),
    };
    const struct CMUnitTest on_fake[] = {cmocka_unit_test(threads_share_several_fake_gpus)};
    int failed = RUN_ON_EACH_DEVICE(tests);
    return cmocka_run_group_tests(on_fake, NULL, NULL) || failed;
}
