/* The profile, the trace, NVTX and the log, on each device. For what the environment turns on, the test runs
 * itself as an unchanged program. */
#include "support/kernels.h"
#include "support/observing.h"

#include "base/timeline.h"
#include "base/workers.h"

#include <stdio.h>
#include <unistd.h>

#if defined(KILN_HAVE_CUDA_HEADERS) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

enum { N = 1000, BYTES = N * sizeof(int) };

static const char source[] = "__global__ void k(const int *x, int *y, const int *again) {\n"
                             "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < 1000) y[i] += x[i] + 1;\n"
                             "}\n";
static const char twice[] = "int twice(int x) { return 2 * x; }";
static const char *self;
static kiln__text text;

static kiln_status launch(kiln_kernel *k, kiln_array *x, kiln_array *y, kiln_stream *stream) {
    return kiln_launch(k, KILN_GRID(.threads = KILN_DIM(N), .stream = stream), x, y, x);
}

static void every_kind_of_work_has_its_row(void **state) {
    kiln_device *dev = *state;
    kiln_kernel *k = kernel_from(dev, source);
    kiln_array *x = zero_ints(dev, N);
    assert_ok(launch(k, x, zero_ints(dev, N), NULL));

    assert_ok(kiln_profile_start(dev, NULL));
    kiln_array *y = zero_ints(dev, N);
    assert_ok(launch(k, x, y, NULL));
    assert_ok(launch(k, x, y, NULL));
    assert_ok(launch(k, x, y, kiln_stream_new(dev)));
    kiln_recording *recording = kiln_record_begin(dev);
    assert_ok(launch(k, x, y, NULL));
    assert_ok(launch(k, x, y, NULL));
    assert_ok(kiln_record_end(recording));
    for (int i = 0; i < 4; i++)
        assert_ok(kiln_replay(recording, NULL));
    assert_int_not_equal(kiln_launch(k, ONE_THREAD, 1, 2, 3), KILN_OK);
    int got[N];
    assert_ok(kiln_read(kiln_map(twice, y), got, BYTES));
    assert_int_equal(got[N - 1], 22);
    char *pinned = kiln_pinned_new(dev, 64);
    assert_ok(kiln_copy_async(dev, pinned, pinned + 32, 32, NULL));
    kiln_profile *profile = kiln_profile_stop(dev);
    kiln_close(dev);
    *state = NULL;

    const kiln_profile_row *kernel = row_with(profile, "k");
    assert_true(kernel->activity == KILN_KERNEL && kernel->calls == 11 && kernel->bytes == 11 * 2 * BYTES);
    assert_true(kernel->shortest >= 0 && kernel->shortest <= kernel->longest);
    assert_true(kernel->longest <= kernel->milliseconds && kernel->milliseconds <= profile->milliseconds);
    assert_int_equal(row_with(profile, "map with twice")->bytes, 2 * BYTES);
    assert_int_equal(row_with(profile, "upload")->bytes, BYTES);
    assert_int_equal(row_with(profile, "download")->bytes, BYTES);
    assert_int_equal(row_with(profile, "copy")->bytes, 32);
    assert_contains(profile->table, " GB/s  name\n");
    assert_contains(profile->table, "  map with twice\n");
    for (size_t i = 1; i < profile->row_count && profile->rows[i]->activity != KILN_COMPILE; i++)
        assert_true(profile->rows[i]->milliseconds <= profile->rows[i - 1]->milliseconds);
    kiln_profile_free(profile);
}

static void count_down(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[1] = kiln_map("int less(int n) { return n - 1; }", in[1]);
    out[0] = kiln_map("bool more(int n) { return n > 0; }", out[1]);
}

static void each_turn_of_a_loop_is_counted(void **state) {
    kiln_device *dev = *state;
    kiln_function *f = kiln_function_new(dev, count_down, NULL, 2, 2);
    kiln_array *more = kiln_full(dev, "bool", KILN_SHAPE(), true),
               *n = kiln_full(dev, "int", KILN_SHAPE(), 25);
    assert_ok(kiln_eval(more, n));
    assert_ok(kiln_profile_start(dev, NULL));
    assert_ok(kiln_while(f, more, n));
    kiln_profile *profile = kiln_profile_stop(dev);
    assert_int_equal(read_int(n), 0);
    assert_int_equal(row_with(profile, "map with")->calls, 25);
    kiln_profile_free(profile);
}

enum { THREADS = 4, TURNS = 700 };
typedef struct crowd {
    kiln_kernel *k;
    kiln_array *x, *ys[THREADS];
    kiln_stream *streams[THREADS];
} crowd;

static void launch_often(void *context, int rank) {
    crowd *c = context;
    for (int turn = 0; turn < TURNS; turn++)
        launch(c->k, c->x, c->ys[rank], c->streams[rank]);
}

static void threads_share_a_profile_a_trace_and_a_log(void **state) {
    kiln_device *dev = *state;
    crowd c = {.k = kernel_from(dev, source), .x = zero_ints(dev, N)};
    for (int i = 0; i < THREADS; i++) {
        c.ys[i] = zero_ints(dev, N);
        c.streams[i] = i ? kiln_stream_new(dev) : NULL;
    }
    const char *path = support_path(support_temp_dir(), "trace é.json");
    kiln__text log = {0};
    assert_ok(kiln_log_to("launch", collect_log, &log));
    assert_ok(kiln_profile_start(dev, path));
    read_trace(path, &text);
    assert_ok(kiln__threads_run(THREADS, launch_often, &c));
    read_trace(path, &text);
    assert_true(occurrences(text.data, "\"name\":\"k\"") > 1000);
    kiln_profile *profile = kiln_profile_stop(dev);
    assert_ok(kiln_log_to(NULL, NULL, NULL));

    assert_int_equal(row_with(profile, "k")->calls, THREADS * TURNS);
    read_trace(path, &text);
    assert_int_equal(occurrences(text.data, "\"name\":\"k\""), THREADS * TURNS);
    assert_int_equal(occurrences(text.data, "thread_name"), THREADS);
    assert_int_equal(occurrences(log.data, "[launch] k: ("), THREADS * TURNS);
    kiln__text_free(&log);
    kiln_profile_free(profile);
}

static void misuse_names_its_cause_and_loses_nothing(void **state) {
    kiln_device *dev = *state, *other = kiln_open("cpu");
    const char *folder = support_temp_dir(), *path = support_path(folder, "t.json");
    assert_null(kiln_profile_stop(dev));
    assert_error_has("no profile has started");
    assert_fails(kiln_profile_start(dev, support_path(folder, "no/t.json")), KILN_ERROR_FILE, "no/t.json");
    assert_fails(kiln_profile_start(dev, folder), KILN_ERROR_FILE, "directory");
    assert_ok(kiln_profile_start(dev, path));
    assert_fails(kiln_profile_start(dev, NULL), KILN_ERROR_ARGUMENT, "already started");
    assert_fails(kiln_profile_start(other, path), KILN_ERROR_FILE, "another profile is writing it");
    zero_ints(other, 1);
    kiln_close(other);
    zero_ints(dev, 1);
    kiln_close(dev);
    *state = NULL;
    read_trace(path, &text);
    assert_int_equal(occurrences(text.data, "\"name\":\"upload\""), 1);
}

static void the_log_tells_of_each_topic(void **state) {
    kiln_close(*state);
    const char *cache = support_path(kiln__environment("KILN_CACHE_DIR"), ".");
    setenv("KILN_CACHE_DIR", support_temp_dir(), 1);
    kiln__text_free(&text);
    assert_fails(kiln_log_to("plan, lunch", collect_log, &text), KILN_ERROR_ARGUMENT, "'lunch'");
    assert_ok(kiln_log_to("compile, cache,plan launch", collect_log, &text));
    for (int i = 0; i < 2; i++) {
        kiln_device *dev = *state = kiln_open(support_device_name());
        assert_int_equal(read_int(kiln_map(twice, zero_ints(dev, 1))), 0);
        kiln_close(dev);
    }
    *state = NULL;
    assert_ok(kiln_log_to(NULL, NULL, NULL));
    setenv("KILN_CACHE_DIR", cache, 1);
    assert_int_equal(occurrences(text.data, "[cache] map with twice: not found\n"), 1);
    assert_int_equal(occurrences(text.data, "[compile] map with twice: done in "), 1);
    assert_int_equal(occurrences(text.data, "[cache] map with twice: found on disk\n"), 1);
    assert_int_equal(occurrences(text.data, "[plan] of 1 launches\nkernel 1: map"), 2);
    assert_int_equal(occurrences(text.data, "[launch] map with twice: (1, 1, 1) blocks"), 2);
    assert_int_equal(occurrences(text.data, "[launch] (upload): 4 bytes\n"), 2);
    assert_null(strstr(text.data, "\n\n"));
}

/* ---- An unchanged program ---- */

/* It closes its first device, and exits with the second open. */
static int be_unchanged_program(const char *name) {
    static kiln_device *dev;
    int values[N] = {0};
    for (int i = 0; i < 2; i++) {
        kiln_close(dev);
        dev = kiln_open(name);
        kiln_array *x = kiln_upload(dev, "int", KILN_SHAPE(N), values, BYTES), *y = kiln_map(twice, x);
        if (launch(kiln_kernel_get(kiln_compile(dev, source, NULL), "k"), x, y, NULL) || kiln_wait(dev))
            return 1;
    }
    return 0;
}

static void run_with(const char *setting, const char *value, const char *role) {
    kiln__text assignment = {0};
    int code;
    kiln__text_printf(&assignment, "%s=%s", setting, value);
    kiln__text_free(&text);
    kiln__text_add(&text, "");
    assert_ok(
        kiln__process_run((const char *[]){"env", assignment.data, self, role, NULL}, 300, &text, &code));
    kiln__text_free(&assignment);
    if (code)
        fail_msg("exit status %d after: %s", code, text.data);
}

static void the_environment_asks_for_a_table_or_a_trace(void **state) {
    (void)state;
    run_with("KILN_PROFILE", "1", support_device_name());
    assert_int_equal(occurrences(text.data, "kiln: profile "), 2);
    assert_int_equal(occurrences(text.data, "  map with twice\n"), 2);
    run_with("KILN_PROFILE", "0", support_device_name());
    assert_string_equal(text.data, "");

    const char *folder = support_temp_dir(), *path = support_write_file(folder, "t.json", "an older trace");
    run_with("KILN_TRACE", path, support_device_name());
    assert_string_equal(text.data, "");
    read_trace(path, &text);
    assert_int_equal(occurrences(text.data, "\"name\":\"k\""), 2);

    /* A second process, as under MPI, takes a name of its own. */
    kiln__timeline *first = kiln__timeline_open(path, false);
    run_with("KILN_TRACE", path, support_device_name());
    kiln__timeline_close(first);
    read_trace(path, &text);
    assert_string_equal(text.data, "[\n]\n");
    int code;
    assert_ok(kiln__process_run((const char *[]){"ls", folder, NULL}, 300, &text, &code));
    assert_int_equal(occurrences(text.data, ".json\n"), 2);

    run_with("KILN_TRACE", support_path(folder, "no/t.json"), support_device_name());
    assert_int_equal(occurrences(text.data, "kiln: notice $KILN_TRACE: cannot write the trace"), 1);
}

static const char *fake_tool(void) {
    char *folder = strndup(self, (size_t)(strrchr(self, '/') - self));
    const char *path = support_path(folder, "libfake_nvtx.so");
    free(folder);
    return path;
}

static void an_nvtx_tool_hears_of_kernels_and_copies(void **state) {
    (void)state;
    run_with("NVTX_INJECTION64_PATH", fake_tool(), support_device_name());
    assert_int_equal(occurrences(text.data, "push 0 k\n"), 2);
    assert_int_equal(occurrences(text.data, "push 0 map with twice\n"), 2);
    assert_int_equal(occurrences(text.data, "push 0 upload\n"), 2);
    assert_int_equal(occurrences(text.data, "push "), occurrences(text.data, "pop 0\n"));
    run_with("NVTX_INJECTION64_PATH", support_path(support_temp_dir(), "absent.so"), support_device_name());
    assert_int_equal(occurrences(text.data, "kiln: notice $NVTX_INJECTION64_PATH"), 1);
}

/* ---- Without a device ---- */

static void the_tool_sees_the_same_tables_as_from_nvidias_header(void **state) {
    (void)state;
#ifdef NVTX_VERSION
    run_with("NVTX_INJECTION64_PATH", fake_tool(), "nvtx");
    char *theirs = kiln__text_take(&text), *ranges = strstr(theirs, "push 0 theirs\npop 0\n");
    assert_made(ranges);
    run_with("NVTX_INJECTION64_PATH", fake_tool(), "cpu");
    assert_memory_equal(text.data, theirs, (size_t)(ranges - theirs) + strlen("push 0"));
    free(theirs);
#else
    skip();
#endif
}

static void any_name_stays_text_in_a_trace(void **state) {
    (void)state;
    const char *path = support_path(support_temp_dir(), "t.json");
    kiln__timeline *timeline = kiln__timeline_open(path, false);
    assert_made(timeline);
    kiln__timeline_add(timeline, &(kiln__timeline_event){"cpu", "thread", 1, "\"},\\\né\xe9\xed\xa0\x80\xc3",
                                                         "kernel", 0, 0.5, 7});
    assert_ok(kiln__timeline_flush(timeline));
    kiln__timeline_close(timeline);
    read_trace(path, &text);
    assert_contains(text.data, "\"\\u0022},\\u005c\\u000aé\\u00e9\\u00ed\\u00a0\\u0080\\u00c3\"");
    assert_contains(text.data, "\"dur\":500000.000,");
}

int main(int argc, char **argv) {
#ifdef NVTX_VERSION
    if (argc == 2 && strcmp(argv[1], "nvtx") == 0)
        return nvtxRangePushA("theirs") + nvtxRangePop();
#endif
    if (argc == 2)
        return be_unchanged_program(argv[1]);
    if (!(self = kiln__path_real("/proc/self/exe")))
        return 1;
    const struct CMUnitTest on_each_device[] = {
        cmocka_unit_test(every_kind_of_work_has_its_row),
        cmocka_unit_test(each_turn_of_a_loop_is_counted),
        cmocka_unit_test(threads_share_a_profile_a_trace_and_a_log),
        cmocka_unit_test(misuse_names_its_cause_and_loses_nothing),
        cmocka_unit_test(the_log_tells_of_each_topic),
        cmocka_unit_test(the_environment_asks_for_a_table_or_a_trace),
        cmocka_unit_test(an_nvtx_tool_hears_of_kernels_and_copies),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(the_tool_sees_the_same_tables_as_from_nvidias_header),
        cmocka_unit_test(any_name_stays_text_in_a_trace),
    };
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    return failures + RUN_ON_EACH_DEVICE(on_each_device);
}
