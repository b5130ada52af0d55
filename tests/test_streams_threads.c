/* Streams, events, buffers and transfers, and one device used from many threads. */
#include "support/kernels.h"

#include "runtime/launch.h"
#include "runtime/memory.h"
#include "runtime/program.h"

#include <string.h>

/* Slow enough that a missing order shows. */
static const char MIX[] = KILN_C(__global__ void k(volatile int *to, const volatile int *from, int add) {
    for (int i = 0; i < 5000; i++) (void)*from;
    *to = (*from * 3 + add) % 1000003;
});
static int mix(int from, int add) { return (from * 3 + add) % 1000003; }

static kiln_grid on(kiln_stream *stream) {
    return KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(1), .stream = stream);
}

static void arrays_keep_their_order_across_streams(void **state) {
    enum { STREAMS = 9, ARRAYS = 3 };
    kiln_kernel *k = kernel_from(*state, MIX);
    kiln_stream *streams[STREAMS] = {NULL, kiln_stream_wrap(*state, NULL)};
    for (int i = 2; i < STREAMS; i++)
        assert_made(streams[i] = kiln_stream_new(*state));
    kiln_array *arrays[ARRAYS];
    int wanted[ARRAYS] = {0};
    for (int i = 0; i < ARRAYS; i++)
        arrays[i] = zero_ints(*state, 1);
    uint32_t seed = 1;
    for (int step = 0; step < 200; step++) {
        seed = seed * 1664525U + 1013904223U;
        int to = (int)(seed >> 8) % ARRAYS, from = (to + 1 + (int)(seed >> 20) % 2) % ARRAYS,
            s = (int)(seed >> 24) % STREAMS;
        assert_ok(kiln_launch(k, on(streams[s]), arrays[to], arrays[from], step));
        wanted[to] = mix(wanted[from], step);
        if (step % 17 == 0 && streams[s]) {
            kiln_stream_release(streams[s]);
            streams[s] = kiln_stream_new(*state);
        }
    }
    for (int i = 0; i < ARRAYS; i++)
        assert_int_equal(read_int(arrays[i]), wanted[i]);
}

static void a_block_in_use_on_another_stream_is_not_reused_early(void **state) {
    kiln_kernel *k = kernel_from(*state, MIX);
    kiln_array *from = kiln_upload(*state, "int", KILN_SHAPE(1), &(int){7}, sizeof(int)),
               *to = zero_ints(*state, 1);
    assert_ok(kiln_launch(k, on(kiln_stream_new(*state)), to, from, 0));
    kiln_release(from);
    zero_ints(*state, 1);
    assert_int_equal(read_int(to), 21);
}

static void events_order_streams_and_time_them(void **state) {
    kiln_device *dev = *state;
    kiln_kernel *k = kernel_from(dev, MIX);
    kiln_stream *first = kiln_stream_new(dev), *second = kiln_stream_new(dev);
    int *cells = kiln_pinned_new(dev, 4 * sizeof *cells);
    assert_made(cells);
    memcpy(cells, (int[]){1, 0, 0, 0}, 4 * sizeof *cells);

    kiln_event *timer = kiln_timer_start(dev, second), *start = kiln_event_record(dev, first);
    assert_ok(kiln_launch(k, on(first), cells + 1, cells, 1));
    kiln_event *done = kiln_event_record(dev, first);
    assert_ok(kiln_stream_follow(second, done));
    assert_ok(kiln_launch(k, on(second), cells + 2, cells + 1, 2));
    assert_ok(kiln_copy_async(dev, cells + 3, cells + 2, sizeof *cells, second));
    double part = -1, whole = -1;
    assert_ok(kiln_timer_stop(timer, &whole));
    assert_int_equal(cells[3], mix(mix(1, 1), 2));
    assert_ok(kiln_event_elapsed(start, done, &part));
    assert_true(part >= 0 && whole >= 0);

    assert_ok(kiln_launch(k, on(first), cells, cells + 3, 0));
    kiln_stream_release(first);
    assert_ok(kiln_wait(dev));
    assert_int_equal(cells[0], mix(cells[3], 0));
    assert_ok(kiln_pinned_free(dev, cells));
    assert_fails(kiln_pinned_free(dev, &part), KILN_ERROR_ARGUMENT, "kiln_pinned_new");
}

static void a_stream_of_another_device_is_refused(void **state) {
    kiln_device *other = kiln_open(support_device_name());
    assert_fails(kiln_launch(kernel_from(*state, "__global__ void k() {}"), on(kiln_stream_new(other))),
                 KILN_ERROR_ARGUMENT, "another device");
    kiln_close(other);
}

static void transfers_of_any_size_keep_their_bytes(void **state) {
    const size_t sizes[] = {1, 65536, 65537, (2 << 20) + 1, (4 << 20) + 3, (37 << 20) + 5}, most = sizes[5];
    unsigned char *ordinary = test_malloc(most), *pinned = kiln_pinned_new(*state, most);
    assert_made(pinned);
    for (int round = 0; round < 12; round++) {
        size_t size = sizes[round / 2], wrong = 0;
        unsigned char *host = round % 2 ? pinned : ordinary;
        for (size_t i = 0; i < size; i++)
            host[i] = (unsigned char)(i % 251 + round);
        kiln__buffer *buffer = kiln__buffer_new(*state, size + 3);
        assert_made(buffer);
        assert_ok(kiln__buffer_write(*state, buffer, 3, host, size));
        memset(host, 0, size);
        assert_ok(kiln__buffer_read(*state, buffer, 3, host, size));
        for (size_t i = 0; i < size; i++)
            wrong += host[i] != (unsigned char)(i % 251 + round);
        assert_int_equal(wrong, 0);
        kiln__buffer_release(*state, buffer);
    }
    test_free(ordinary);
}

static void freed_blocks_come_back(void **state) {
    uint64_t live = kiln_stats_of(*state).live_bytes;
    for (size_t size = 1; size < 9 << 20; size += size / 3 + 1) {
        kiln__buffer *buffer = kiln__buffer_new(*state, size);
        assert_made(buffer);
        char *address = buffer->address;
        assert_true((uintptr_t)address % 256 == 0 && buffer->capacity >= size);
        assert_int_equal(kiln_stats_of(*state).live_bytes, live + size);
        kiln__buffer_release(*state, buffer);
        assert_made(buffer = kiln__buffer_new(*state, size));
        assert_ptr_equal(buffer->address, address);
        kiln__buffer_release(*state, buffer);
    }
    assert_int_equal(kiln_stats_of(*state).live_bytes, live);
}

static void out_of_memory_leaves_the_device_usable(void **state) {
    assert_null(kiln__buffer_new(*state, (size_t)1 << 50));
    assert_int_equal(kiln__last_status(), KILN_ERROR_MEMORY);
    assert_error_has("1125899906842624 bytes");
    assert_int_equal(read_int(zero_ints(*state, 1)), 0);
}

static const char STEP[] =
    "struct args { int *cell; long long add; };\n__global__ void kiln_main(args a) {\n"
    "#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 900\n"
    "asm volatile(\"griddepcontrol.launch_dependents; griddepcontrol.wait;\" ::: \"memory\");\n#endif\n"
    "if (blockIdx.x + threadIdx.x == 0) *a.cell = (*a.cell * 3 + a.add) % 1000003;\n}\n";

static void replayed_steps_keep_their_order_and_take_new_arguments(void **state) {
    enum { STEPS = 20, RUNS = 8 };
    kiln__entry *entry = kiln__program_main(kiln__program_generate(*state, STEP, "step"));
    assert_made(entry);
    kiln_array *cell = zero_ints(*state, 1);
    struct {
        void *cell;
        int64_t add;
    } args[STEPS];
    kiln__step steps[STEPS];
    kiln__replay *replay = NULL;
    void *address = kiln_borrow(cell, KILN_READ_WRITE, NULL);
    int wanted = 0;
    for (int run = 0; run < RUNS; run++) {
        for (int i = 0; i < STEPS; i++) {
            args[i].cell = address;
            args[i].add = i % 3 ? i : run / 2;
            steps[i] = (kiln__step){entry, "step", 1 + (i == 4 ? run : 0), 1, 0, sizeof *args, &args[i], 0};
            wanted = mix(wanted, (int)args[i].add);
        }
        assert_ok(kiln__steps_run(*state, STEPS, steps, &replay));
    }
    kiln__replay_free(*state, replay);
    assert_ok(kiln_return(cell, NULL));
    assert_int_equal(read_int(cell), wanted);
    assert_int_equal(kiln_stats_of(*state).launches, STEPS * RUNS);
}

typedef struct worker {
    pthread_t thread;
    kiln_device *dev;
    kiln_program *shared;
    int rank, result;
} worker;

static void *work(void *context) {
    worker *w = context;
    kiln_stream *stream = w->rank % 2 ? kiln_stream_new(w->dev) : NULL;
    kiln_program *own = kiln_compile(w->dev, MIX, NULL);
    kiln_kernel *instance = kiln_kernel_get(w->shared, w->rank % 2 ? "add<1>" : "add<0>");
    kiln_array *cell = kiln_upload(w->dev, "int", KILN_SHAPE(1), &w->rank, sizeof w->rank);
    for (int i = 0; i < 20; i++) {
        kiln_array *next = kiln_upload(w->dev, "int", KILN_SHAPE(1), &i, sizeof i);
        kiln_launch(kiln_kernel_get(own, "k"), on(stream), next, cell, i);
        kiln_launch(instance, on(NULL), next);
        kiln_release(cell);
        cell = next;
    }
    kiln_program_release(own);
    kiln_stream_release(stream);
    if (kiln_read(cell, &w->result, sizeof w->result) || kiln_wait(w->dev))
        w->result = -1;
    return NULL;
}

static void fresh_threads_share_a_device(void **state) {
    enum { THREADS = 6 };
    worker workers[THREADS];
    kiln_program *shared =
        kiln_compile(*state, "template <int N> __global__ void add(int *p) { *p += N; }", NULL);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.dev = *state, .shared = shared, .rank = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++) {
        int wanted = i;
        for (int step = 0; step < 20; step++)
            wanted = mix(wanted, step) + i % 2;
        assert_int_equal(workers[i].result, wanted);
    }
    assert_true(kiln_stats_of(*state).compiles <= 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_keep_their_order_across_streams),
        cmocka_unit_test(a_block_in_use_on_another_stream_is_not_reused_early),
        cmocka_unit_test(events_order_streams_and_time_them),
        cmocka_unit_test(a_stream_of_another_device_is_refused),
        cmocka_unit_test(transfers_of_any_size_keep_their_bytes),
        cmocka_unit_test(freed_blocks_come_back),
        cmocka_unit_test(out_of_memory_leaves_the_device_usable),
        cmocka_unit_test(replayed_steps_keep_their_order_and_take_new_arguments),
        cmocka_unit_test(fresh_threads_share_a_device),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
