/* Graphs for recordings and conditions, and transfers that do not wait, on the fake driver. */
#include "support/fake.h"
#include "support/kernels.h"
#include "support/observing.h"

#include "runtime/program.h"
#include "runtime/scripts.h"

#include <string.h>

static fake_controls *fake;
static kiln_device *dev;

static int plug_in(void **state) {
    (void)state;
    *fake =
        (fake_controls){.version = 13000, .devices = 1, .arch = 90, .has_pools = 1, .memory_bytes = 1 << 28};
    return 0;
}

static int check_nothing_is_left(void **state) {
    (void)state;
    kiln_close(dev);
    dev = NULL;
    return fake->misuses || fake->objects;
}

static void open_fake(void) {
    assert_made(dev = kiln_open("cuda"));
    if (dev->traits.no_compiler)
        skip();
}

static int value_of(kiln_array *cell) {
    int value = 0;
    assert_ok(kiln_read(cell, &value, sizeof value));
    return value;
}

/* A tape lays these two arguments out as the fake's struct. */
static void replay_three_times(void) {
    kiln_kernel *k = kernel_from(dev, "__global__ void k(int *cell, long long add) {}");
    kiln_array *a = zero_ints(dev, 1), *b = zero_ints(dev, 1);
    kiln_recording *recording = kiln_record_begin(dev);
    assert_ok(kiln_launch(k, ONE_THREAD, a, 1));
    assert_ok(kiln_launch(k, ONE_THREAD, b, 2));
    assert_ok(kiln_launch(k, ONE_THREAD, a, 2));
    assert_ok(kiln_record_end(recording));
    assert_ok(kiln_replay(recording, NULL));
    assert_ok(kiln_replay(recording, kiln_stream_new(dev)));
    kiln_array *earlier = kiln_copy(b);
    assert_ok(kiln_replay(recording, NULL));
    assert_int_equal(value_of(a), 455);
    assert_int_equal(value_of(b), 26);
    assert_int_equal(value_of(earlier), 8);
}

static void a_recording_is_one_graph_whose_kernels_never_start_early(void **state) {
    (void)state;
    open_fake();
    replay_three_times();
    assert_int_equal(fake->graph_launches, 3);
    assert_int_equal(fake->node_updates, 1);
    assert_int_equal(fake->launches + fake->early_edges, 0);
}

static void a_refused_graph_leaves_a_list(void **state) {
    (void)state;
    fake->graph_result = 2;
    open_fake();
    replay_three_times();
    assert_int_equal(fake->launches, 9);
}

/* ---- Guards ---- */

typedef struct machine {
    uint32_t cell, fault;
    bool odd;
} machine;

/* Each half triples the cell and adds its own number. The condition is the cell's lowest byte. */
static bool run_guarded(machine *m, kiln__guard guard, const int64_t adds[2], kiln__script **script) {
    kiln__entry *entry =
        kiln__program_main(kiln__program_generate(dev, "__global__ void kiln_main() {}", "k"));
    guard.kernel = kiln__program_main(kiln__program_generate(dev, dev->traits.steering, "a condition"));
    assert_true(entry && guard.kernel);
    guard.conditions[0] = guard.conditions[1] = &m->cell;
    kiln__tape tape = {0};
    for (int half = 0; half < 1 + guard.loops; half++) {
        fake_args args = {&m->cell, adds[half]};
        const kiln__step steps[] = {{entry, "none", 0, 1, 0, sizeof args, &args, 0},
                                    {entry, "k", 1, 1, 0, sizeof args, &args, 0}};
        assert_ok(kiln__tape_add_steps(&tape, 2, steps));
    }
    bool launched;
    assert_ok(kiln__tape_run_guarded(dev, &tape, &guard, script, &launched));
    kiln__tape_free(&tape);
    assert_ok(kiln_wait(dev));
    return launched;
}

static void guards_loop_and_branch(void **state) {
    (void)state;
    open_fake();
    kiln__script *script = NULL;
    const int64_t adds[] = {1, 6};
    for (uint32_t start = 0; start < 256; start++) {
        uint32_t cell = start, turns = 0;
        while (cell % 256 && turns < 12)
            cell = cell * 3 + (uint32_t)adds[turns++ % 2];
        machine m = {start, 0, turns % 2 == 0};
        if (cell % 256)
            continue;
        assert_true(run_guarded(&m, (kiln__guard){.loops = true, .odd = &m.odd}, adds, &script));
        assert_int_equal(m.cell, cell);
        assert_int_equal(m.odd, turns % 2);
    }
    assert_in_range(fake->graph_launches, 10, 256);
    assert_int_equal(fake->early_edges, 2); /* one graph served them all */

    machine faulty = {1, 1, false};
    assert_true(run_guarded(&faulty, (kiln__guard){.loops = true, .fault = &faulty.fault}, adds, &script));
    assert_int_equal(faulty.cell, 1);
    for (uint32_t k = 0; k < 4; k++) {
        machine m = {k % 2, 0, false};
        assert_true(run_guarded(&m, (kiln__guard){.negated = k / 2}, adds, &script));
        assert_int_equal(m.cell, ((uint32_t[]){0, 4, 1, 1})[k]);
    }
    kiln__script_free(dev, script);
}

static void the_host_steers_where_the_driver_cannot(void **state) {
    (void)state;
    fake->graph_result = 2;
    open_fake();
    kiln__script *script = NULL;
    machine m = {1, 0, false};
    assert_false(run_guarded(&m, (kiln__guard){.loops = true}, (int64_t[]){1, 6}, &script));
    assert_int_equal(m.cell, 1);
    kiln__script_free(dev, script);
    kiln_close(dev);

    fake->missing_function = "cuGraphAddNode";
    open_fake();
    assert_null(dev->traits.steering);
}

/* ---- Transfers ---- */

static void pinned_memory_is_copied_without_a_wait(void **state) {
    (void)state;
    enum { COUNT = 1 << 20, BYTES = COUNT * sizeof(int) };
    open_fake();
    int *in = kiln_pinned_new(dev, 2 * BYTES), *out = in + COUNT;
    assert_made(in);
    memset(in, 0, 2 * BYTES);
    in[COUNT - 1] = 7;
    kiln_stream *up = kiln_stream_new(dev), *down = kiln_stream_new(dev);
    int waits = fake->waits;
    kiln_array *x = kiln_upload_async(dev, "int", KILN_SHAPE(COUNT), in, BYTES, up);
    assert_ok(kiln_read_async(x, out, BYTES, down));
    assert_ok(kiln_write_async(x, out, BYTES, up));
    kiln_release(x);
    assert_int_equal(fake->waits, waits);
    assert_int_equal(out[COUNT - 1], 0);
    assert_ok(kiln_event_wait(kiln_event_record(dev, down)));
    assert_int_equal(out[COUNT - 1], 7);
}

static void an_array_waits_for_its_own_copy_and_no_later_one(void **state) {
    (void)state;
    open_fake();
    int *host = kiln_pinned_new(dev, 3 * sizeof *host);
    assert_made(host);
    memcpy(host, (int[]){5, 0, 0}, 3 * sizeof *host);
    kiln_kernel *k = kernel_from(dev, "__global__ void k(int *cell, long long add) {}");
    kiln_stream *stream = kiln_stream_new(dev);
    kiln_array *x = kiln_upload_async(dev, "int", KILN_SHAPE(), host, sizeof *host, stream);
    assert_ok(kiln_copy_async(dev, host + 1, host, sizeof *host, stream));
    assert_int_equal(value_of(x), 5);
    assert_int_equal(host[1], 0);

    /* A later use on the same stream counts again. */
    assert_ok(kiln_read_async(x, host + 2, sizeof *host, stream));
    kiln_recording *recording = kiln_record_begin(dev);
    assert_ok(kiln_launch(k, ONE_THREAD, x, 1));
    assert_ok(kiln_record_end(recording));
    assert_ok(kiln_replay(recording, stream));
    assert_int_equal(value_of(x), 16);
    assert_int_equal(host[2], 5);
}

/* ---- The log and the profile ---- */

static void the_log_has_each_driver_call(void **state) {
    (void)state;
    static kiln__text log;
    assert_ok(kiln_log_to("api,launch", collect_log, &log));
    fake->pin_result = 2;
    open_fake();
    replay_three_times();
    assert_null(kiln_pinned_new(dev, 100));
    assert_ok(kiln_log_to(NULL, NULL, NULL));
    assert_contains(log.data, "[api] cuDeviceGetCount(-> 1) = 0 in ");
    assert_contains(log.data, ", \"_Z1kPix\") = 0 in ");
    assert_contains(log.data, ", 100, 3) = 2 FAKE_ERROR in ");
    assert_int_equal(occurrences(log.data, "[api] cuGraphLaunch("), fake->graph_launches);
    assert_int_equal(occurrences(log.data, "[api] cuStreamSynchronize("), fake->waits);
    assert_int_equal(fake->graph_launches, 3);
    assert_int_equal(occurrences(log.data, "[launch] k: (1, 1, 1)"), 9);
    kiln__text_free(&log);
}

/* On the fake, each piece of work on a stream takes one millisecond. */
static void a_profile_times_a_replay_kernel_by_kernel(void **state) {
    (void)state;
    open_fake();
    const char *path = support_path(support_temp_dir(), "t.json");
    assert_ok(kiln_profile_start(dev, path));
    replay_three_times();
    kiln_profile *profile = kiln_profile_stop(dev);
    const kiln_profile_row *k = row_with(profile, "k");
    assert_true(k->calls == 9 && k->milliseconds == 9 && k->shortest == 1 && k->bytes == 36);
    assert_contains(profile->table, " ms on cuda:0 (Fake GPU)\n");
    assert_int_equal(fake->graph_launches, 0);
    kiln_profile_free(profile);
    kiln__text trace = {0};
    read_trace(path, &trace);
    assert_contains(trace.data, "\"stream 1\"");
    kiln__text_free(&trace);
}

static void a_long_profile_has_few_events_and_tells_of_a_fault(void **state) {
    (void)state;
    open_fake();
    static uint32_t cell;
    fake_args args = {&cell, 1};
    const char *source = "__global__ void kiln_main(int) {}";
    kiln__step step = {
        kiln__program_main(kiln__program_generate(dev, source, "")), "step", 1, 1, 0, sizeof args, &args, 8};
    int before = fake->objects;
    assert_ok(kiln_profile_start(dev, NULL));
    for (int i = 0; i < 10000; i++)
        assert_ok(kiln__steps_run(dev, 1, &step, NULL));
    assert_in_range(fake->objects - before, 2, 2100);
    assert_int_equal(fake->waits, 0);
    kiln_profile *profile = kiln_profile_stop(dev);
    assert_true(row_with(profile, "step")->milliseconds == 10000 && profile->rows[0]->bytes == 80000);
    kiln_profile_free(profile);

    args.cell = NULL;
    assert_ok(kiln_profile_start(dev, NULL));
    assert_ok(kiln__steps_run(dev, 1, &step, NULL));
    assert_null(kiln_profile_stop(dev));
    assert_error_has("illegal memory access");
    kiln_close(dev);
    dev = NULL;
    fake->objects = 0; /* a ruined context keeps its own */
}

int main(void) {
    if (!(fake = support_load_fake()))
        return 77;
#define ON_FAKE(test) cmocka_unit_test_setup_teardown(test, plug_in, check_nothing_is_left)
    const struct CMUnitTest tests[] = {
        ON_FAKE(a_recording_is_one_graph_whose_kernels_never_start_early),
        ON_FAKE(a_refused_graph_leaves_a_list),
        ON_FAKE(the_log_has_each_driver_call),
        ON_FAKE(a_profile_times_a_replay_kernel_by_kernel),
        ON_FAKE(guards_loop_and_branch),
        ON_FAKE(the_host_steers_where_the_driver_cannot),
        ON_FAKE(pinned_memory_is_copied_without_a_wait),
        ON_FAKE(an_array_waits_for_its_own_copy_and_no_later_one),
        ON_FAKE(a_long_profile_has_few_events_and_tells_of_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
