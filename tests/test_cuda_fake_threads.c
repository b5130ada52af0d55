/* The CUDA back end on a fake driver, with the real NVRTC: its loader's messages, and all of its logic that
 * does not need a kernel to really run. */
#include "support/children.h"
#include "support/kernels.h"

#include "backend/cuda/driver.h"
#include "backend/cuda/toolkit.h"
#include "base/system.h"
#include "fakes/fake_cuda.h"
#include "runtime/arguments.h"
#include "runtime/memory.h"
#include "runtime/program.h"

#include <string.h>
#include <sys/stat.h>

#define MIB ((size_t)1 << 20)
#define ARGS "struct args { unsigned *cell; long long add; };\n"
static const char USER[] = ARGS "__global__ void k(args a) {}\n__global__ void by_pointer(int *p) {}\n";
static const char GENERATED[] = ARGS "__global__ void kiln_main(args a) {}\n";

static fake_controls *fake;
static const char *fake_path;
static kiln_device *dev;

static int plug_in(void **state) {
    (void)state;
    *fake = (fake_controls){
        .version = 13000, .devices = 2, .arch = 90, .has_pools = 1, .memory_bytes = 256 * MIB};
    return setenv("KILN_CUDA_DRIVER", fake_path, 1);
}

static int check_nothing_is_left(void **state) {
    (void)state;
    kiln__device_close(dev);
    dev = NULL;
    return fake->misuses || (fake->objects && !fake->fault);
}

static void open_fake(void) {
    assert_made(dev = kiln__device_open("cuda"));
    if (dev->traits.no_compiler)
        skip();
}

static kiln__buffer *new_cell(void) {
    kiln__buffer *cell = kiln__buffer_new(dev, sizeof(uint32_t));
    assert_made(cell);
    assert_ok(kiln__buffer_zero(dev, cell, 0, cell->bytes));
    return cell;
}

static uint32_t take_cell(kiln__buffer *cell) {
    uint32_t value = 0;
    assert_ok(kiln__buffer_read(dev, cell, 0, &value, sizeof value));
    kiln__buffer_release(dev, cell);
    return value;
}

static kiln_status launch(kiln_kernel *k, kiln_grid grid, kiln__buffer *cell, int add) {
    fake_args args = {cell ? (uint32_t *)cell->address : NULL, add};
    if (cell && kiln__buffer_use(dev, cell, grid.stream, true))
        return kiln__last_status();
    kiln_arg arg = KILN_VALUE(args);
    kiln__packed packed;
    kiln__launch prepared;
    kiln_stream *stream = kiln__kernel_prepare(k, &grid, 1, &arg, &packed, &prepared);
    return stream ? kiln__kernel_start(k, stream, &prepared, NULL) : kiln__last_status();
}

/* ---- The loader ---- */

static void assert_unavailable(const char *name, const char *part) {
    assert_null(kiln__device_open(name));
    assert_int_equal(kiln__last_status(), KILN_ERROR_UNAVAILABLE);
    assert_error_has(part);
}

static void each_loader_failure_names_its_cause(void **state) {
    const struct {
        unsigned result;
        const char *message;
    } starts[] = {{34, "stub"}, {100, "finds no GPU"}, {803, "differ in version"}, {999, "999"}};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        fake->start_result = starts[i].result;
        assert_unavailable("cuda", starts[i].message);
    }
    plug_in(state);
    assert_unavailable("cuda:2", "found 2");
    fake->missing_function = "cuLaunchKernel";
    assert_unavailable("cuda", "lacks cuLaunchKernel");
    fake->version = 11080;
    assert_unavailable("cuda", "CUDA 11.8");
    setenv("KILN_CUDA_DRIVER", support_path(support_temp_dir(), "absent.so"), 1);
    assert_unavailable("cuda", "install driver");
}

static void assert_gpu_is_passed_over(void) {
    assert_unavailable("cuda", "starting the GPU's context");
    kiln_device *other = kiln__device_open(NULL);
    assert_made(other);
    assert_string_equal(kiln_properties_of(other).name, "cpu");
    kiln__device_close(other);
}

/* First on an empty cache, then on one that has been compiled into. */
static void an_unusable_gpu_gives_way_to_the_cpu(void **state) {
    (void)state;
    unsetenv("KILN_DEVICE");
    setenv("KILN_CACHE_DIR", support_temp_dir(), 1);
    open_fake();
    for (int round = 0; round < 2; round++) {
        fake->context_result = KILN__CUDA_ERROR_OUT_OF_MEMORY;
        assert_gpu_is_passed_over();
        fake->context_result = 0;
        fake->memory_bytes = fake->used_bytes; /* the context starts, and leaves no memory */
        assert_gpu_is_passed_over();
        kernel_from(dev, USER);
    }
}

static void toolkits_are_found_in_each_layout(void **state) {
    (void)state;
    static const char *const layouts[][2] = {
        {"targets/x86_64-linux/lib/libnvrtc.so.12", "targets/x86_64-linux/include/cuda_fp16.h"},
        {"lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
         "lib/python3.11/site-packages/nvidia/cuda_runtime/include/cuda_fp16.h"},
        {"lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
         "lib/python3.12/site-packages/nvidia/cu13/include/cuda_fp16.h"},
    };
    const char *set = getenv("CUDA_HOME");
    char *usual = set ? strdup(set) : NULL;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        const char *home = support_path(support_temp_dir(), "caf\xc3\xa9 [1]");
        assert_int_equal(mkdir(home, 0700), 0);
        support_write_file(home, layouts[i][0], "");
        support_write_file(home, layouts[i][1], "");
        setenv("CUDA_HOME", home, 1);
        kiln__toolkit toolkit = {0};
        assert_ok(kiln__toolkit_find(&toolkit, 13));
        assert_contains(toolkit.nvrtc_path, layouts[i][0]);
        assert_true(kiln__file_exists(support_path(toolkit.include_dirs[0], "cuda_fp16.h")));
        assert_null(toolkit.include_dirs[1]);
        kiln__arena_free(&toolkit.arena);
    }
    usual ? setenv("CUDA_HOME", usual, 1) : unsetenv("CUDA_HOME");
    free(usual);

    setenv("KILN_NVRTC", support_write_file(support_temp_dir(), "libnvrtc.so.13", ""), 1);
    fake->version = 12040;
    dev = kiln__device_open("cuda");
    unsetenv("KILN_NVRTC");
    assert_null(kiln_kernel_get(kiln_compile(dev, USER, NULL), "k"));
    assert_fails(kiln__last_status(), KILN_ERROR_UNAVAILABLE, "too new for this driver");
}

static void an_old_nvrtc_leaves_conditions_to_the_host(void **state) {
    (void)state;
    for (int is_old = 0; is_old < 2; is_old++) {
        const char *folder = support_temp_dir();
        support_write_file(folder, is_old ? "libnvrtc-builtins.so.12.2" : "libnvrtc-builtins.so.12.10", "");
        setenv("KILN_NVRTC", support_write_file(folder, "libnvrtc.so.12", ""), 1);
        kiln__device_close(dev);
        assert_made(dev = kiln__device_open("cuda"));
        unsetenv("KILN_NVRTC");
        assert_int_equal(dev->traits.steering == NULL, is_old);
    }
}

/* In a process of its own: 0 for a hit that left NVRTC unloaded, 1 for a compile. */
static int get_a_kernel(void) {
    kiln__text maps = {0};
    dev = kiln__device_open("cuda");
    if (!kiln_kernel_get(kiln_compile(dev, USER, NULL), "k") || kiln__file_read("/proc/self/maps", &maps))
        return 2;
    int code = kiln_stats_of(dev).compiles ? 1 : strstr(maps.data, "libnvrtc") ? 3 : 0;
    kiln__text_free(&maps);
    kiln__device_close(dev);
    return code;
}

static void a_hit_does_not_load_nvrtc(void **state) {
    (void)state;
    open_fake();
    setenv("KILN_CACHE_DIR", support_temp_dir(), 1);
    char *self = kiln__path_real("/proc/self/exe");
    for (int wanted = 1; wanted >= 0; wanted--) {
        kiln__text output = {0};
        int code = -1;
        assert_ok(kiln__process_run(LIST(self, "child"), 60, &output, &code));
        assert_int_equal(code, wanted);
        kiln__text_free(&output);
    }
    free(self);
}

static void a_gpu_newer_than_nvrtc_gets_ptx(void **state) {
    (void)state;
    fake->arch = 990;
    open_fake();
    kernel_from(dev, USER);
    assert_true(fake->loaded_ptx);
}

/* The third compile with one opening is the first to use what was saved. */
static void precompiled_headers_are_never_stale(void **state) {
    (void)state;
    setenv("KILN_CACHE_DIR", support_temp_dir(), 1);
    open_fake();
    if (!dev->traits.toolkit_dirs[0])
        skip();
    for (int i = 0; i < 8; i++) {
        char source[256], header[32], define[32];
        snprintf(header, sizeof header, "enum { H = %d };", i);
        snprintf(define, sizeof define, "D=%d", i / 4);
        snprintf(
            source, sizeof source,
            "#define M %d\n#include <cuda_fp16.h>\n#include \"h.h\"\n"
            "static_assert(M == %d && D == %d && H == %d && __LINE__ == 4);\n__global__ void k(half *h) {}\n",
            i / 7, i / 7, i / 4, i);
        kiln_options options = {.defines = LIST(define), .headers = (kiln_file[]){{"h.h", header, 0}, {0}}};
        kiln_program *program = kiln_compile(dev, source, &options);
        kernel_of(program, "k");
        assert_string_equal(kiln_program_log(program), "");
    }
}

/* ---- Launches ---- */

static void launches_follow_occupancy_and_opt_in_to_shared_memory(void **state) {
    (void)state;
    open_fake();
    kiln_program *program = kiln_compile(dev, USER, NULL);
    kiln_kernel *k = kernel_of(program, "k");
    kiln__buffer *cell = new_cell();
    assert_ok(launch(k, KILN_GRID(.threads = KILN_DIM(1 << 20)), cell, 1));
    assert_int_equal(fake->last_block[0], 256);
    assert_ok(launch(k, KILN_GRID(.threads = KILN_DIM(999, 999)), cell, 1));
    assert_memory_equal(fake->last_block, ((unsigned[]){32, 8, 1}), sizeof fake->last_block);
    assert_ok(launch(k, KILN_GRID(.threads = KILN_DIM(1 << 20), .shared = 100 << 10), cell, 1));
    assert_int_equal(fake->last_block[0], 1024);
    assert_ok(launch(k, KILN_GRID(.threads = KILN_DIM(1), .shared = 60 << 10), cell, 1));
    assert_int_equal(fake->dependent_launches, 0);

    k = kernel_of(program, "by_pointer");
    assert_ok(kiln__kernel_check_pointer(k, 0, cell->address));
    assert_fails(kiln__kernel_check_pointer(k, 0, &program), KILN_ERROR_ARGUMENT, "host memory");
    assert_int_equal(take_cell(cell), 27 + 9 + 3 + 1);
}

static void *launch_under_a_foreign_context(void *kernel) {
    kiln__cu_driver cu;
    kiln__cu_context foreign = (kiln__cu_context)&cu, after = NULL;
    kiln__cu_driver_start(&cu);
    cu.cuCtxSetCurrent(foreign);
    kiln__buffer *cell = new_cell();
    bool worked = launch(kernel, ONE_THREAD, cell, 5) == KILN_OK && take_cell(cell) == 5;
    cu.cuCtxGetCurrent(&after);
    return worked && after == foreign ? kernel : NULL;
}

static void a_foreign_context_is_put_back(void **state) {
    (void)state;
    open_fake();
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, launch_under_a_foreign_context, kernel_from(dev, USER)),
                     0);
    pthread_join(thread, &result);
    assert_non_null(result);
}

static void buffers_are_ordered_across_streams(void **state) {
    (void)state;
    enum { STREAMS = 10, READS = 100 };
    open_fake();
    kiln_kernel *k = kernel_from(dev, USER);
    kiln_stream *streams[STREAMS] = {NULL, kiln_stream_wrap(dev, NULL)};
    for (int i = 2; i < STREAMS; i++)
        streams[i] = kiln_stream_new(dev);
    kiln__buffer *cell = new_cell();
    uint32_t *seen = kiln_pinned_new(dev, READS * sizeof *seen), wanted[READS], value = 0, seed = 1;
    for (int i = 0; i < READS; i++) {
        seed = seed * 1664525U + 1013904223U;
        kiln_stream **stream = &streams[(seed >> 16) % STREAMS];
        if (i % 12 == 0 || i % 12 == 1) {
            assert_ok(launch(k, KILN_GRID(.threads = KILN_DIM(1), .stream = streams[(seed >> 24) % STREAMS]),
                             cell, i));
            value = value * 3 + (uint32_t)i;
        }
        assert_ok(kiln__buffer_use(dev, cell, *stream, false));
        assert_ok(kiln_copy_async(dev, &seen[i], cell->address, sizeof *seen, *stream));
        wanted[i] = value;
        if (i % 19 == 0 && *stream) {
            kiln_stream_release(*stream);
            *stream = kiln_stream_new(dev);
        }
    }
    kiln__buffer_release(dev, cell);
    assert_int_equal(fake->waits, 0);
    assert_int_equal(take_cell(new_cell()), 0);
    assert_memory_equal(seen, wanted, sizeof wanted);
}

static void a_fatal_fault_sticks_and_names_the_kernels(void **state) {
    (void)state;
    open_fake();
    kiln_kernel *k = kernel_from(dev, USER);
    kiln__buffer *cell = new_cell();
    assert_ok(launch(k, ONE_THREAD, cell, 1));
    assert_ok(kiln__device_wait(dev));
    kiln__step step = {kiln__program_main(kiln__program_generate(dev, GENERATED, "")),
                       "guilty",
                       1,
                       1,
                       0,
                       sizeof(fake_args),
                       &(fake_args){0},
                       0};
    assert_ok(kiln__steps_run(dev, 1, &step, NULL));
    assert_fails(kiln__device_wait(dev), KILN_ERROR_DEVICE, "illegal memory access");
    assert_fails(launch(k, ONE_THREAD, cell, 1), KILN_ERROR_DEVICE, "in flight: guilty.");
    assert_fails(kiln__buffer_read(dev, cell, 0, &(int){0}, 4), KILN_ERROR_DEVICE, "in flight: guilty.");
    kiln__fail(KILN_ERROR_ARGUMENT, "mine");
    kiln__buffer_release(dev, cell);
    assert_string_equal(kiln_error(), "mine");
}

/* ---- Replay ---- */

enum { STEPS = 6, RUNS = 6 };

/* One step is empty, and one has a new argument on each run. */
static void run_a_list_again_and_again(void) {
    open_fake();
    kiln__entry *entry = kiln__program_main(kiln__program_generate(dev, GENERATED, ""));
    assert_made(entry);
    kiln__buffer *cell = new_cell();
    kiln__replay *replay = NULL;
    uint32_t wanted = 0;
    for (int run = 0; run < RUNS; run++) {
        fake_args args[STEPS];
        kiln__step steps[STEPS];
        for (int i = 0; i < STEPS; i++) {
            args[i] = (fake_args){(uint32_t *)cell->address, i == 3 ? run : i};
            steps[i] = (kiln__step){entry, "step", i != 1, 32, 50 << 10, sizeof *args, &args[i], 0};
            wanted = i == 1 ? wanted : wanted * 3 + (uint32_t)args[i].add;
        }
        assert_ok(kiln__steps_run(dev, STEPS, steps, &replay));
    }
    kiln__replay_free(dev, replay);
    assert_int_equal(take_cell(cell), wanted);
    assert_int_equal(kiln_stats_of(dev).launches, RUNS * (STEPS - 1));
}

static void a_list_that_comes_back_runs_as_a_graph(void **state) {
    (void)state;
    run_a_list_again_and_again();
    assert_int_equal(fake->dependent_launches, 2 * (STEPS - 1));
    assert_int_equal(fake->graph_launches, RUNS - 2);
    assert_int_equal(fake->early_edges, STEPS - 2);
    assert_int_equal(fake->node_updates, RUNS - 3);
}

static void an_older_gpu_replays_without_dependent_launch(void **state) {
    (void)state;
    fake->arch = 80;
    fake->has_pools = 0;
    run_a_list_again_and_again();
    assert_int_equal(fake->graph_launches, RUNS - 2);
    assert_int_equal(fake->dependent_launches + fake->early_edges, 0);
}

static void a_refused_graph_falls_back_to_launches(void **state) {
    (void)state;
    fake->graph_result = KILN__CUDA_ERROR_OUT_OF_MEMORY;
    run_a_list_again_and_again();
    assert_int_equal(fake->launches, RUNS * (STEPS - 1));
}

/* ---- Memory ---- */

static void *copy_there_and_back(void *host) {
    const size_t sizes[] = {1, 65537, 4 * MIB + 1, 21 * MIB + 3};
    uint32_t *words = host;
    bool same = true;
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        size_t count = (sizes[s] + 3) / 4;
        for (size_t i = 0; i < count; i++)
            words[i] = (uint32_t)(i * 7 + s);
        kiln__buffer *buffer = kiln__buffer_new(dev, count * 4);
        same &= kiln__buffer_write(dev, buffer, 0, host, count * 4) == KILN_OK;
        memset(host, 0xEE, count * 4);
        same &= kiln__buffer_read(dev, buffer, 0, host, count * 4) == KILN_OK;
        for (size_t i = 0; i < count; i++)
            same &= words[i] == (uint32_t)(i * 7 + s);
        kiln__buffer_release(dev, buffer);
    }
    return same ? host : NULL;
}

static void transfers_keep_their_bytes(void **state) {
    (void)state;
    open_fake();
    void *hosts[] = {test_malloc(22 * MIB), test_malloc(22 * MIB), kiln_pinned_new(dev, 22 * MIB)},
         *results[3];
    fake->pin_result = KILN__CUDA_ERROR_OUT_OF_MEMORY;
    assert_non_null(copy_there_and_back(hosts[0]));
    fake->pin_result = 0;
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, copy_there_and_back, hosts[i]), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], &results[i]);
    assert_memory_equal(results, hosts, sizeof hosts);

    int waits = fake->waits;
    kiln__buffer *buffer = kiln__buffer_new(dev, MIB);
    assert_ok(kiln__buffer_write(dev, buffer, 0, hosts[0], 100));
    assert_ok(kiln__buffer_write(dev, buffer, 0, hosts[0], MIB));
    assert_ok(kiln__buffer_write(dev, buffer, 0, hosts[2], 100));
    assert_int_equal(fake->waits, waits);
    kiln__buffer_release(dev, buffer);
    test_free(hosts[0]);
    test_free(hosts[1]);
}

static void other_kinds_of_gpu_keep_their_bytes_too(void **state) {
    (void)state;
    fake->pool_result = KILN__CUDA_ERROR_OUT_OF_MEMORY;
    fake->shares_page_tables = 1;
    open_fake();
    void *host = test_malloc(22 * MIB);
    assert_non_null(copy_there_and_back(host));

    /* A team's threads would each put their share on a stream of their own. */
    kiln_stream *stream = kiln_stream_wrap(dev, KILN__CU_STREAM_PER_THREAD);
    kiln__buffer *buffer = kiln__buffer_new(dev, 22 * MIB);
    assert_ok(kiln__buffer_send(dev, buffer, 0, host, 22 * MIB, stream));
    assert_int_equal(fake->thread_streams, 1);
    kiln__buffer_release(dev, buffer);
    test_free(host);
}

static void the_cache_of_blocks_is_bounded_and_gives_way(void **state) {
    (void)state;
    open_fake();
    size_t room = fake->memory_bytes - fake->used_bytes;
    for (size_t size = 1; size < 30 * MIB; size += size / 16 + 1) {
        kiln__buffer_release(dev, kiln__buffer_new(dev, size));
        assert_true(fake->used_bytes <= fake->memory_bytes - room + 64 * MIB);
    }
    kiln__buffer *all = kiln__buffer_new(dev, room);
    assert_made(all);
    assert_null(kiln__buffer_new(dev, 2000000));
    assert_error_has("2000000 bytes");
    assert_error_has("256.0 MiB");
    kiln__buffer_release(dev, all);
    assert_int_equal(take_cell(new_cell()), 0);
}

static void loaded_modules_stay_bounded(void **state) {
    (void)state;
    open_fake();
    for (int i = 0; i < 300; i++) {
        char source[64];
        snprintf(source, sizeof source, "__global__ void kiln_main() {} // %d", i);
        kiln_program *program = kiln__program_generate(dev, source, "empty");
        assert_made(kiln__program_main(program));
        kiln_program_release(program);
    }
    assert_in_range(fake->modules, 100, 260);
}

int main(int argc, char **argv) {
    (void)argv;
    char *self = kiln__path_real("/proc/self/exe");
    *strrchr(self, '/') = '\0';
    fake_path = support_path(self, "libfake_cuda.so");
    free(self);
    kiln__library *library = kiln__library_open(fake_path);
    if (!library) {
        print_message("skipped: %s\n", kiln_error());
        return 77;
    }
    fake = kiln__library_symbol(library, "fake_cuda");
    if (argc > 1)
        return plug_in(NULL) ? 2 : get_a_kernel();
#define ON_FAKE(test) cmocka_unit_test_setup_teardown(test, plug_in, check_nothing_is_left)
    const struct CMUnitTest tests[] = {
        ON_FAKE(each_loader_failure_names_its_cause),
        ON_FAKE(an_unusable_gpu_gives_way_to_the_cpu),
        ON_FAKE(toolkits_are_found_in_each_layout),

        ON_FAKE(a_gpu_newer_than_nvrtc_gets_ptx),
        ON_FAKE(launches_follow_occupancy_and_opt_in_to_shared_memory),
        ON_FAKE(a_foreign_context_is_put_back),
        ON_FAKE(buffers_are_ordered_across_streams),
        ON_FAKE(a_fatal_fault_sticks_and_names_the_kernels),
        ON_FAKE(a_list_that_comes_back_runs_as_a_graph),
        ON_FAKE(an_older_gpu_replays_without_dependent_launch),
        ON_FAKE(a_refused_graph_falls_back_to_launches),
        ON_FAKE(transfers_keep_their_bytes),
        ON_FAKE(other_kinds_of_gpu_keep_their_bytes_too),
        ON_FAKE(an_old_nvrtc_leaves_conditions_to_the_host),
        ON_FAKE(the_cache_of_blocks_is_bounded_and_gives_way),
        ON_FAKE(loaded_modules_stay_bounded),
        ON_FAKE(a_hit_does_not_load_nvrtc),
        ON_FAKE(precompiled_headers_are_never_stale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
