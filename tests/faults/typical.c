#include "typical.h"

#include "base/system.h"
#include "runtime/device.h"
#include "support/children.h"
#include "support/fake.h"
#include "support/kernels.h"

#include <stdio.h>
#include <unistd.h>

enum { N = 3000 };

typedef struct path {
    char text[4096];
} path;

static path path_in(const typical_run *run, const char *name) {
    path p;
    snprintf(p.text, sizeof p.text, "%s/%s", run->folder, name);
    return p;
}

static kiln_array *upload_counts(kiln_device *dev) {
    int counts[N];
    for (int i = 0; i < N; i++)
        counts[i] = i;
    return kiln_upload(dev, "int", KILN_SHAPE(N), counts, sizeof counts);
}

/* Reads the last of N elements. */
static bool ends_with(typical_run *run, kiln_array *a, int wanted, bool is_computed) {
    int got[N];
    if (kiln_read(a, got, sizeof got))
        return false;
    run->is_wrong |= got[N - 1] != wanted && !(run->fake && is_computed);
    return true;
}

/* ---- Kernels ---- */

/* The one kernel that the fake driver carries out. */
#define STEP                                                                                                 \
    "struct args { unsigned *cell; long long add; };\n"                                                      \
    "__global__ void step(args a) { *a.cell = *a.cell * FACTOR + a.add; }\n"

static bool takes_a_step(typical_run *run, kiln_program *program) {
    kiln_kernel *step = kiln_kernel_get(program, "step");
    kiln_array *a = step ? upload_counts(run->dev) : NULL;
    uint32_t *cells = kiln_borrow(a, KILN_READ_WRITE, NULL);
    bool done = cells && !kiln_launch(step, ONE_THREAD, KILN_VALUE(((fake_args){cells + N - 1, 5})));
    done = cells && !kiln_return(a, NULL) && done && ends_with(run, a, 3 * (N - 1) + 5, false);
    kiln_program_release(program);
    return done;
}

/* Both folders have a factor.h, so a search that passes over the first gives a wrong number. */
static bool known_kernel(typical_run *run) {
    path source = path_in(run, "step.cu"), first = path_in(run, "first"), second = path_in(run, "second");
    kiln_options options = {.include_dirs = LIST(first.text, second.text)};
    return takes_a_step(run, kiln_compile_file(run->dev, source.text, &options));
}

static bool new_kernel(typical_run *run) {
    char source[256];
    snprintf(source, sizeof source, "enum { FACTOR = 3, NOVELTY = %d };\n" STEP, run->novelty);
    return takes_a_step(run, kiln_compile(run->dev, source, NULL));
}

static bool instance(typical_run *run) {
    static const char source[] = "template <int V> __global__ void put(int *a, int n) { a[n - 1] = V; }";
    kiln_program *program = kiln_compile(run->dev, source, NULL);
    kiln_kernel *put = kiln_kernel_get(program, "put<7>");
    kiln_array *a = put ? kiln_zeros(run->dev, "int", KILN_SHAPE(N)) : NULL;
    kiln_recording *recording = a ? kiln_record_begin(run->dev) : NULL;
    bool done = recording && !kiln_launch(put, ONE_THREAD, a, N) && !kiln_launch(put, ONE_THREAD, a, N - 1);
    done = recording && !kiln_record_end(recording) && done;
    for (int i = 0; i < 3 && done; i++)
        done = !kiln_replay(recording, NULL);
    done = done && ends_with(run, a, 7, true);
    kiln_recording_release(recording);
    kiln_program_release(program);
    return done;
}

static bool bundle(typical_run *run) {
    kiln_program *program = kiln_load_file(run->dev, "tests/bundles/version1.bundle", NULL);
    kiln_kernel *put = kiln_kernel_get(program, "put<double>");
    kiln_array *a = put ? kiln_zeros(run->dev, "double", KILN_SHAPE(1)) : NULL;
    double got = 0;
    bool done = a && !kiln_launch(put, ONE_THREAD, a, 2) && !kiln_read(a, &got, sizeof got);
    run->is_wrong |= done && !run->fake && got != 42;
    kiln_program_release(program);
    return done;
}

/* ---- Arrays ---- */

static bool arrays(typical_run *run) {
    if (kiln_define(run->dev, "typedef struct { int low, high; } range;\nint twice(int a) { return 2 * a; }"))
        return false;
    kiln_array *x = upload_counts(run->dev);
    kiln_array *ranges = kiln_map("range (int a) { return (range){.low = a, .high = twice(a)}; }", x);
    kiln_array *sums = kiln_scan("+", KILN_NONE, kiln_field(ranges, "high"), 0, KILN_INCLUSIVE);
    kiln_array *gaps = kiln_stencil("int (const int w[3]) { return w[1] - w[0]; }", KILN_CLAMP, sums);
    return ends_with(run, kiln_map("+", gaps, kiln_fold("max", 0, x, KILN_ALL)), 3 * (N - 1), true);
}

static bool new_definition_and_map(typical_run *run) {
    char text[128];
    snprintf(text, sizeof text, "int shift(int a) { return a + %d; }", run->novelty);
    if (kiln_define(run->dev, text))
        return false;
    snprintf(text, sizeof text, "int (int a) { return shift(a) - %d; }", run->novelty);
    return ends_with(run, kiln_map(text, upload_counts(run->dev)), N - 1, true);
}

static void add_the_largest(void *user, kiln_array *const *inputs, kiln_array **outputs) {
    (void)user;
    outputs[0] = kiln_map("+", inputs[0], kiln_fold("max", 0, inputs[0], KILN_ALL));
}

static bool function(typical_run *run) {
    kiln_array *x = upload_counts(run->dev), *y = NULL;
    kiln_function *f = x ? kiln_function_new(run->dev, add_the_largest, NULL, 1, 1) : NULL;
    bool done = f && !kiln_call(f, &y, x) && !kiln_repeat(4, f, y) && ends_with(run, y, 32 * (N - 1), true);
    kiln_function_release(f);
    return done;
}

/* ---- Data ---- */

static bool streams(typical_run *run) {
    kiln_stream *stream = kiln_stream_new(run->dev);
    int *pinned = stream ? kiln_pinned_new(run->dev, N * sizeof(int)) : NULL;
    kiln_event *timer = pinned ? kiln_timer_start(run->dev, stream) : NULL;
    bool done = timer != NULL;
    if (done) {
        for (int i = 0; i < N; i++)
            pinned[i] = -i;
        kiln_array *a = kiln_upload_async(run->dev, "int", KILN_SHAPE(N), pinned, N * sizeof(int), stream);
        done = ends_with(run, a, 1 - N, false);
        done = !kiln_timer_stop(timer, &(double){0}) && done;
    }
    done = pinned && !kiln_pinned_free(run->dev, pinned) && done;
    kiln_stream_release(stream);
    return done;
}

static bool wrapped_memory(typical_run *run) {
    kiln_array *owner = upload_counts(run->dev);
    int *memory = kiln_borrow(owner, KILN_READ_WRITE, NULL);
    kiln_array *a = memory ? kiln_wrap(run->dev, "int", KILN_SHAPE(N), memory, NULL) : NULL;
    kiln_array *earlier = kiln_copy(a);
    bool done = earlier && !kiln_assign(a, kiln_map("+", a, 1)) && !kiln_unwrap(a);
    done = memory && !kiln_return(owner, NULL) && done;
    return done && ends_with(run, earlier, N - 1, false) && ends_with(run, owner, N, true);
}

static bool npy_files(typical_run *run) {
    path file = path_in(run, "counts.npy");
    return !kiln_save_npy(upload_counts(run->dev), file.text) &&
           ends_with(run, kiln_load_npy(run->dev, file.text), N - 1, false);
}

static bool two_devices(typical_run *run) {
    kiln_device *other = kiln_open(run->fake ? "cuda:1" : "cpu");
    bool done = other && ends_with(run, kiln_copy_to(run->dev, kiln_copy_to(other, upload_counts(run->dev))),
                                   N - 1, false);
    kiln_close(other);
    return done;
}

static bool profile(typical_run *run) {
    if (kiln_profile_start(run->dev, path_in(run, "trace.json").text))
        return false;
    bool done = ends_with(run, kiln_map("+", upload_counts(run->dev), 1), N, true);
    kiln_profile *result = kiln_profile_stop(run->dev);
    size_t calls = 0;
    for (size_t i = 0; result && i < result->row_count; i++)
        calls += result->rows[i]->activity <= KILN_DOWNLOAD ? result->rows[i]->calls : 0;
    run->is_wrong |= done && result && calls < 3;
    kiln_profile_free(result);
    return done && result;
}

const typical_piece typical_pieces[] = {
    {"known_kernel", known_kernel, false},
    {"new_kernel", new_kernel, true},
    {"instance", instance, false},
    {"bundle", bundle, false},
    {"arrays", arrays, false},
    {"new_definition_and_map", new_definition_and_map, true},
    {"function", function, false},
    {"streams", streams, false},
    {"wrapped_memory", wrapped_memory, false},
    {"npy_files", npy_files, false},
    {"two_devices", two_devices, false},
    {"profile", profile, false},
    {NULL, NULL, false},
};

const typical_piece *typical_piece_named(const char *name) {
    const typical_piece *piece = typical_pieces;
    while (strcmp(piece->name, name) != 0)
        piece++;
    return piece;
}

/* ---- Runs ---- */

/* In a child, since a process that has started CUDA cannot fork. */
static bool can_compile(void *run) {
    alarm(600);
    kiln_device *dev = kiln_open(((typical_run *)run)->device);
    const char *problem = dev ? dev->traits.no_compiler : kiln_error();
    if (problem)
        fprintf(stderr, "skipped: %s\n", problem);
    return !problem;
}

typical_run typical_prepare(const char *device) {
    typical_run run = {.device = device, .folder = support_temp_dir()};
    support_write_file(run.folder, "step.cu", "#include <factor.h>\n" STEP);
    support_write_file(run.folder, "first/factor.h", "#define FACTOR 3\n");
    support_write_file(run.folder, "second/factor.h", "#define FACTOR 4\n");
    setenv("KILN_CACHE_DIR", support_temp_dir(), 1);
    setenv("TMPDIR", support_temp_dir(), 1);
    unsetenv("KILN_CUDA_DRIVER");
    if (strcmp(device, "fake") == 0) {
        assert_made(run.fake = support_load_fake());
        *run.fake = (fake_controls){.version = 13000,
                                    .devices = 2,
                                    .arch = 90,
                                    .has_pools = true,
                                    .has_peers = true,
                                    .memory_bytes = 1 << 30,
                                    .only_kernel = "step"};
        run.device = "cuda";
    }
    if (strcmp(device, "cpu") != 0 && !support_child_passed(support_start_child(can_compile, &run)))
        exit(77);
    return run;
}

bool typical_do(typical_run *run, const typical_piece *piece) {
    kiln_scope *scope = kiln_scope_begin(run->dev);
    bool done = scope && piece->run(run) && !kiln_wait(run->dev);
    return scope && !kiln_scope_end(scope) && done;
}

bool typical_do_all(typical_run *run) {
    const char *failed = (run->dev = kiln_open(run->device)) ? NULL : "kiln_open";
    for (const typical_piece *piece = typical_pieces; piece->name && !failed; piece++)
        if (!typical_do(run, piece) || run->is_wrong)
            failed = piece->name;
    if (failed)
        fprintf(stderr, "%s: %s\n", failed, run->is_wrong ? "a wrong result" : kiln_error());
    kiln_close(run->dev);
    run->dev = NULL;
    return !failed;
}

/* ---- Holdings ---- */

static bool count_path(void *count, const char *name) { return (void)name, ++*(long *)count; }

static long count_paths(const char *folder) {
    char pattern[4096];
    long count = 0;
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    kiln__path_glob(pattern, count_path, &count);
    return count;
}

static long count_in_file(const char *name, const char *part) {
    kiln__text text = {0};
    long count = 0;
    kiln__file_read(name, &text);
    for (const char *at = kiln__text_string(&text); (at = strstr(at, part)) != NULL; at++)
        count++;
    kiln__text_free(&text);
    return count;
}

static bool count_children(void *count, const char *list) {
    *(long *)count += count_in_file(list, " ");
    return true;
}

holdings holdings_now(void) {
    holdings now = {.descriptors = count_paths("/proc/self/fd"),
                    .threads = count_paths("/proc/self/task"),
                    .modules = count_in_file("/proc/self/maps", "memfd:kiln"),
                    .temporary_files = count_paths(getenv("TMPDIR")),
                    .mappings = count_in_file("/proc/self/maps", "\n")};
    kiln__path_glob("/proc/self/task/*/children", count_children, &now.children);
    kiln__text pages = {0};
    if (kiln__file_read("/proc/self/statm", &pages) == KILN_OK)
        now.resident_kib = strtol(strchr(pages.data, ' '), NULL, 10) * (getpagesize() >> 10);
    kiln__text_free(&pages);
    return now;
}
