/* Recordings, and transfers on a stream. */
#include "support/arrays.h"
#include "support/kernels.h"

#include <string.h>

enum { N = 1000, BYTES = N * sizeof(uint32_t) };

static const char SOURCE[] = "struct alignas(16) pair { unsigned a, b; };\n"
                             "__device__ unsigned tally;\n"
                             "__global__ void step(char c, pair p, const unsigned *x, unsigned *y, int n) {\n"
                             "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < n) y[i] = y[i] * p.a + x[n - 1 - i] * p.b + c;\n"
                             "}\n"
                             "__global__ void pick(kiln_view<const int, 1> at, kiln_view<int, 1> out) {\n"
                             "    out(at(0)) += 1;\n"
                             "}\n"
                             "template <int K> __global__ void count() { tally = tally * K + 1; }\n";

static kiln_status step(kiln_program *program, uint32_t a, kiln_array *x, kiln_array *y, int n) {
    struct {
        _Alignas(16) uint32_t a;
        uint32_t b;
    } pair = {a, 5};
    return kiln_launch(kiln_kernel_get(program, "step"), KILN_GRID(.threads = KILN_DIM(n)), 7,
                       KILN_VALUE(pair), x, y, n);
}

static void three_steps(kiln_program *program, kiln_array *fixed, kiln_array *x, kiln_array *y) {
    assert_ok(step(program, 3, fixed, x, N));
    assert_ok(step(program, 9, x, y, 0));
    assert_ok(step(program, 5, x, y, N));
    assert_ok(step(program, 7, y, x, N / 2));
}

static void assert_same(kiln_array *a, kiln_array *b) {
    uint32_t *expected = read_all(b, sizeof *expected);
    assert_elements(uint32_t, a, expected[i]);
    free(expected);
}

static void a_replay_does_what_the_launches_would(void **state) {
    kiln_device *dev = *state;
    kiln_program *program = kiln_compile(dev, SOURCE, NULL);
    kiln_array *start = scrambled_array(dev, KILN_SHAPE(N)), *fixed = kiln_map("+", start, 1);
    kiln_array *x = kiln_copy(start), *y = kiln_copy(start), *plain_x = kiln_copy(x), *plain_y = kiln_copy(y);
    kiln_recording *recording = kiln_record_begin(dev);
    three_steps(program, fixed, x, y);
    assert_ok(kiln_record_end(recording));
    assert_elements(uint32_t, x, scrambled(i));

    kiln_stream *streams[] = {NULL, kiln_stream_new(dev)};
    uint32_t fresh[N];
    for (int round = 0; round < 12; round++) {
        kiln_array *earlier = round % 3 ? NULL : kiln_reverse(x, 0),
                   *plain_earlier = kiln_reverse(plain_x, 0);
        if (round % 4 == 3) {
            memset(fresh, round, sizeof fresh);
            assert_ok(kiln_write(fixed, fresh, BYTES));
        }
        assert_ok(kiln_replay(recording, streams[round % 2]));
        three_steps(program, fixed, plain_x, plain_y);
        if (earlier)
            assert_same(earlier, plain_earlier);
    }
    assert_same(x, plain_x);
    assert_same(y, plain_y);
    assert_elements(uint32_t, start, scrambled(i));
}

static void a_recording_keeps_what_it_needs_and_no_longer(void **state) {
    kiln_device *dev = *state;
    kiln_array *y = scrambled_array(dev, KILN_SHAPE(N));
    uint64_t live = kiln_stats_of(dev).live_bytes;
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_program *program = kiln_compile(dev, SOURCE, NULL);
    kiln_array *detached = kiln_detach(scrambled_array(dev, KILN_SHAPE(N)));
    kiln_recording *recording = kiln_record_begin(dev);
    assert_ok(step(program, 1, scrambled_array(dev, KILN_SHAPE(N)), y, N));
    assert_ok(step(program, 1, detached, y, N));
    assert_ok(kiln_record_end(recording));
    kiln_release(detached);
    kiln_program_release(program);
    kiln_scope_end(scope);

    kiln_release(kiln_upload(dev, "uint32_t", KILN_SHAPE(N), ((uint32_t[N]){0}), BYTES));
    uint64_t launches = kiln_stats_of(dev).launches;
    for (int round = 0; round < 3; round++)
        assert_ok(kiln_replay(recording, NULL));
    assert_int_equal(kiln_stats_of(dev).launches, launches + 6);
    kiln_recording_release(recording);
    assert_elements(uint32_t, y, scrambled(i) + 6 * (5 * scrambled(N - 1 - i) + 7));
    assert_int_equal(kiln_stats_of(dev).live_bytes, live);
}

static void a_bad_index_in_a_replay_is_reported(void **state) {
    kiln_device *dev = *state;
    kiln_kernel *pick = kernel_of(kiln_compile(dev, SOURCE, NULL), "pick");
    kiln_array *at = zero_ints(dev, 1), *out = zero_ints(dev, 3);
    kiln_recording *recording = kiln_record_begin(dev);
    assert_ok(kiln_launch(pick, ONE_THREAD, at, out));
    assert_ok(kiln_record_end(recording));
    for (int index = 0; index < 4; index++) {
        assert_ok(kiln_write(at, &index, sizeof index));
        assert_ok(kiln_replay(recording, NULL));
    }
    assert_fails(kiln_read(out, (int[3]){0}, 3 * sizeof(int)), KILN_ERROR_INDEX,
                 "index 3 is out of range for axis 0 of a kiln_view, whose extent is 3, in thread (0, 0, 0) "
                 "of block (0, 0, 0) of pick");
    assert_elements(int, out, 1);
}

static void instances_share_their_variables_in_a_replay(void **state) {
    kiln_program *program = kiln_compile(*state, SOURCE, NULL);
    kiln_recording *recording = kiln_record_begin(*state);
    assert_ok(kiln_launch(kiln_kernel_get(program, "count<2>"), ONE_THREAD));
    assert_ok(kiln_launch(kiln_kernel_get(program, "count<3>"), ONE_THREAD));
    assert_ok(kiln_record_end(recording));
    uint32_t expected = 0, tally;
    for (int round = 0; round < 3; round++) {
        assert_ok(kiln_replay(recording, NULL));
        expected = (expected * 2 + 1) * 3 + 1;
    }
    assert_ok(kiln_variable_read(program, "tally", &tally, sizeof tally));
    assert_int_equal(tally, expected);
}

static void shorten(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[0] = kiln_slice(in[0], 0, 1, KILN_END, 1);
}

static void misuse_of_a_recording_is_refused(void **state) {
    kiln_device *dev = *state;
    kiln_program *program = kiln_compile(dev, SOURCE, NULL);
    kiln_array *x = scrambled_array(dev, KILN_SHAPE(N)), *y = kiln_copy(x);
    uint32_t host[N] = {0};
    kiln_recording *empty = kiln_record_begin(dev);
    assert_null(kiln_record_begin(dev));
    assert_error_has("already recording");
    assert_fails(kiln_replay(empty, NULL), KILN_ERROR_ARGUMENT, "has not ended");
    assert_ok(kiln_record_end(empty));
    assert_fails(kiln_record_end(empty), KILN_ERROR_ARGUMENT, "already ended");
    assert_ok(kiln_replay(empty, NULL));

    kiln_recording *good = kiln_record_begin(dev);
    assert_ok(step(program, 1, x, y, N));
    assert_null(kiln_map("+", y, 1));
    assert_fails(kiln_write(x, host, BYTES), KILN_ERROR_ARGUMENT, "open recording");
    assert_ok(kiln_record_end(good));

    kiln_recording *bad = kiln_record_begin(dev);
    assert_ok(step(program, 1, x, y, N));
    assert_fails(step(program, 1, zero_ints(dev, N), x, N), KILN_ERROR_ARGUMENT, "array of int");
    assert_fails(kiln_record_end(bad), KILN_ERROR_ARGUMENT, "array of int");
    assert_int_equal(kiln_wait(dev), KILN_ERROR_ARGUMENT);
    assert_fails(kiln_replay(bad, NULL), KILN_ERROR_ARGUMENT, "array of int");
    assert_fails(kiln_read(y, host, BYTES), KILN_ERROR_ARGUMENT, "array of int");
    assert_elements(uint32_t, y, scrambled(i));

    assert_ok(kiln_repeat(1, kiln_function_new(dev, shorten, NULL, 1, 1), x));
    assert_fails(kiln_replay(good, NULL), KILN_ERROR_ARGUMENT,
                 "recorded as uint32_t[1000] is now uint32_t[999]");
    assert_made(kiln_record_begin(dev)); /* kiln_close ends one that is open */
    assert_ok(step(program, 1, x, y, 1));
}

/* ---- Transfers ---- */

static void chunks_flow_through_streams(void **state) {
    enum { SLOTS = 3, CHUNKS = 10, LENGTH = 300000, CHUNK_BYTES = LENGTH * sizeof(uint32_t) };
    kiln_device *dev = *state;
    uint32_t *in = kiln_pinned_new(dev, CHUNKS * CHUNK_BYTES),
             *out = kiln_pinned_new(dev, CHUNKS * CHUNK_BYTES);
    assert_true(in && out);
    for (int i = 0; i < CHUNKS * LENGTH; i++)
        in[i] = scrambled(i);
    kiln_stream *streams[SLOTS] = {kiln_stream_new(dev), kiln_stream_new(dev), NULL};
    kiln_array *x = kiln_upload_async(dev, "uint32_t", KILN_SHAPE(LENGTH), in, CHUNK_BYTES, streams[0]);
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        kiln_array *y = kiln_map("*", x, 3);
        if (chunk + 1 < CHUNKS)
            assert_ok(
                kiln_write_async(x, in + (chunk + 1) * LENGTH, CHUNK_BYTES, streams[(chunk + 1) % SLOTS]));
        assert_ok(kiln_read_async(y, out + chunk * LENGTH, CHUNK_BYTES, streams[chunk % SLOTS]));
        kiln_release(y);
    }
    assert_ok(kiln_wait(dev));
    int right = 0;
    for (int i = 0; i < CHUNKS * LENGTH; i++)
        right += out[i] == 3 * scrambled(i);
    assert_int_equal(right, CHUNKS * LENGTH);
}

static void ordinary_memory_is_done_with_on_return(void **state) {
    kiln_stream *stream = kiln_stream_new(*state);
    for (int64_t n = 0; n < 3000000; n = n * 1500 + 1) {
        uint32_t *host = must_allocate(n, sizeof *host);
        size_t bytes = (size_t)n * sizeof *host;
        for (int64_t i = 0; i < n; i++)
            host[i] = scrambled(i);
        kiln_array *x = kiln_upload_async(*state, "uint32_t", KILN_SHAPE(n), host, bytes, stream);
        memset(host, 0, bytes);
        assert_ok(kiln_read_async(x, host, bytes, stream));
        int64_t right = 0;
        for (int64_t i = 0; i < n; i++)
            right += host[i] == scrambled(i);
        free(host);
        assert_int_equal(right, n);
    }
}

static void transfers_are_checked(void **state) {
    kiln_device *dev = *state, *other = kiln_open("cpu");
    int *pinned = kiln_pinned_new(dev, 3 * sizeof *pinned);
    kiln_array *x = zero_ints(dev, 3);
    assert_fails(kiln_read_async(x, pinned, 4, NULL), KILN_ERROR_ARGUMENT,
                 "kiln_read_async: int[3] takes 12");
    assert_fails(kiln_write_async(x, (float *)pinned, 12, NULL), KILN_ERROR_ARGUMENT, "pointer is to float");
    assert_fails(kiln_write_async(x, pinned, 12, kiln_stream_new(other)), KILN_ERROR_ARGUMENT,
                 "another device");
    assert_fails(kiln_read_async(kiln_gather(x, 3), pinned, 4, NULL), KILN_ERROR_INDEX, "index 3");
    assert_elements(int, x, 0);
    kiln_close(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replay_does_what_the_launches_would),
        cmocka_unit_test(a_recording_keeps_what_it_needs_and_no_longer),
        cmocka_unit_test(a_bad_index_in_a_replay_is_reported),
        cmocka_unit_test(instances_share_their_variables_in_a_replay),
        cmocka_unit_test(misuse_of_a_recording_is_refused),
        cmocka_unit_test(chunks_flow_through_streams),
        cmocka_unit_test(ordinary_memory_is_done_with_on_return),
        cmocka_unit_test(transfers_are_checked),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
