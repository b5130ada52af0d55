/* Start-up, compile, launch and transfer costs, each beside the bare NVIDIA call that is its floor. Every
 * result is checked. Each source is unique and the cache is a fresh folder, so no earlier run can answer.
 *
 * usage: kernels [start] [compile] [launch] [replay] [transfer] [headers] */
#include "backend/cuda/context.h"
#include "base/system.h"
#include "runtime/launch.h"
#include "runtime/parts.h"
#include "runtime/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNS = 9,
    STARTS = 5,
    MANY = 16,
    SMALL = 1000,
    ROUNDS = 101,
    LAUNCHES = 500,
    STEPS = 100,
    REPLAYS = 50
};
#define TRANSFER_BYTES ((size_t)256 << 20)

#define REQUIRE(condition) require(condition, #condition)
static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "failed: %s\n%s\n", what, kiln_error());
    exit(1);
}

static char **chosen;
static bool wanted(const char *part) {
    for (char **name = chosen; *name; name++)
        if (strcmp(*name, part) == 0)
            return true;
    return !*chosen;
}

static double now_ms(void) { return kiln__now() * 1e3; }
static int by_value(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median(double *times, int count) {
    qsort(times, (size_t)count, sizeof *times, by_value);
    return times[count / 2];
}

static void row(const char *what, double kiln, double reference, const char *unit, const char *against,
                const char *target) {
    printf("%-30s %9.3f %9.3f %-4s %7.3f  %-9s %s\n", what, kiln, reference, unit, kiln / reference, target,
           against);
    fflush(stdout);
}

static void use_empty_cache(const char *scratch) {
    static int serial;
    char path[512];
    snprintf(path, sizeof path, "%s/%d", scratch, serial++);
    REQUIRE(setenv("KILN_CACHE_DIR", path, 1) == 0);
}

/* ---- Start-up, in fresh processes ---- */

static int start_up(const char *mode) {
    double start = now_ms(), opened, uploaded;
    if (strcmp(mode, "context") == 0) {
        kiln__cu_driver cu;
        kiln__cu_context context;
        REQUIRE(kiln__cu_driver_start(&cu) > 0);
        opened = uploaded = now_ms();
        REQUIRE(cu.cuDevicePrimaryCtxRetain(&context, 0) == 0);
    } else {
        int numbers[SMALL];
        for (int i = 0; i < SMALL; i++)
            numbers[i] = i;
        kiln_device *dev = kiln_open("cuda");
        opened = now_ms();
        kiln_array *x = kiln_upload(dev, "int", KILN_SHAPE(SMALL), numbers, sizeof numbers);
        uploaded = now_ms();
        REQUIRE(kiln_read(kiln_map("+", x, x), numbers, sizeof numbers) == KILN_OK);
        for (int i = 0; i < SMALL; i++)
            REQUIRE(numbers[i] == 2 * i);
    }
    printf("%f %f %f\n", now_ms() - start, opened - start, uploaded - opened);
    return 0;
}

/* False where there is no GPU. */
static bool time_child(const char *self, const char *mode, double times[3][STARTS], int run) {
    kiln__text output = {0};
    int code = 1;
    bool ran =
        kiln__process_run((const char *[]){self, "--child", mode, NULL}, 60, &output, &code) == KILN_OK &&
        code == 0;
    char *at = output.data;
    for (int i = 0; ran && i < 3; i++)
        times[i][run] = strtod(at, &at);
    if (!ran)
        printf("start-up: skipped\n%s", kiln__text_string(&output));
    kiln__text_free(&output);
    return ran;
}

static void bench_start_up(const char *self, const char *scratch) {
    double bare[3][STARTS], cold[3][STARTS], warm[3][STARTS];
    for (int run = 0; run < STARTS; run++) {
        use_empty_cache(scratch);
        if (!time_child(self, "context", bare, run) || !time_child(self, "kiln", cold, run) ||
            !time_child(self, "kiln", warm, run))
            return;
    }
    double floor = median(bare[0], STARTS);
    row("start to result, empty cache", median(cold[0], STARTS), floor, "ms", "a context alone", "<= 1.2");
    row("  of which kiln_open", median(cold[1], STARTS), median(bare[1], STARTS), "ms", "cuInit alone", "");
    row("  of which the upload", median(cold[2], STARTS), floor, "ms", "a context alone", "");
    row("start to result, warm cache", median(warm[0], STARTS), floor, "ms", "a context alone", "");
}

/* ---- Compiles ---- */

typedef struct source {
    char text[320];
} source;

static source saxpy(int offset) {
    source s;
    snprintf(s.text, sizeof s.text,
             "extern \"C\" __global__ void k(float a, const float *x, float *y, int n) {\n"
             "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
             "    if (i < n) y[i] += a * x[i] + %d.f;\n}\n",
             offset);
    return s;
}

static kiln_array *ones(kiln_device *dev) {
    float values[SMALL];
    for (int i = 0; i < SMALL; i++)
        values[i] = 1;
    return kiln_upload(dev, "float", KILN_SHAPE(SMALL), values, sizeof values);
}

static void require_all(kiln_array *a, float value) {
    float values[SMALL];
    REQUIRE(kiln_read(a, values, sizeof values) == KILN_OK);
    for (int i = 0; i < SMALL; i++)
        REQUIRE(values[i] == value);
}

/* The time until `count` kernels, compiled side by side, are ready to launch. */
static double time_compiles(kiln_device *dev, int first, int count) {
    kiln_program *programs[MANY];
    kiln_kernel *kernels[MANY];
    double start = now_ms();
    for (int i = 0; i < count; i++)
        programs[i] = kiln_compile(dev, saxpy(first + i).text, NULL);
    for (int i = 0; i < count; i++)
        kernels[i] = kiln_kernel_get(programs[i], "k");
    double elapsed = now_ms() - start;
    for (int i = 0; i < count; i++) {
        kiln_array *x = ones(dev), *y = ones(dev);
        REQUIRE(kiln_launch(kernels[i], KILN_GRID(.threads = KILN_DIM(SMALL)), 2, x, y, SMALL) == KILN_OK);
        require_all(y, (float)(3 + first + i));
        kiln_program_release(programs[i]);
    }
    return elapsed;
}

typedef struct bare {
    kiln__cu_driver cu;
    kiln__toolkit toolkit;
    kiln__nvrtc nvrtc;
    char arch[48];
} bare;

/* Returns a cubin for the caller to free. */
static char *bare_compile(const bare *b, const char *text) {
    const char *options[8 + KILN__TOOLKIT_DIRS] = {b->arch};
    char dirs[KILN__TOOLKIT_DIRS][512];
    int count = 1;
    if (b->nvrtc.version >= 1209)
        options[count++] = "--no-cache";
    for (int i = 0; b->toolkit.include_dirs[i]; i++) {
        snprintf(dirs[i], sizeof dirs[i], "-I%s", b->toolkit.include_dirs[i]);
        options[count++] = dirs[i];
    }
    kiln__nvrtc_program program;
    size_t size = 0;
    REQUIRE(!b->nvrtc.CreateProgram(&program, text, "k.cu", 0, NULL, NULL) &&
            !b->nvrtc.CompileProgram(program, count, options));
    REQUIRE(!b->nvrtc.GetCUBINSize(program, &size) && size);
    char *cubin = malloc(size);
    REQUIRE(cubin && !b->nvrtc.GetCUBIN(program, cubin) && !b->nvrtc.DestroyProgram(&program));
    return cubin;
}

static double time_bare_compile(const bare *b, const char *text) {
    double start = now_ms();
    free(bare_compile(b, text));
    return now_ms() - start;
}

/* On a device that has no compile servers yet, beside one that may start none. */
static void bench_first_crowd(int count) {
    enum { TRIES = 3 };
    static int serial = 3000;
    double times[2][TRIES];
    for (int run = 0; run < 2 * TRIES; run++, serial += count) {
        kiln_device *fresh = kiln_open("cuda");
        REQUIRE(fresh != NULL);
        fresh->context->compiler.servers.refused = run % 2;
        times[run % 2][run / 2] = time_compiles(fresh, serial, count);
        kiln_close(fresh);
    }
    char what[48];
    snprintf(what, sizeof what, "  a device's first %d at once", count);
    row(what, median(times[0], TRIES), median(times[1], TRIES), "ms", "threads alone", "");
}

static void bench_compiles(kiln_device *dev, const bare *b) {
    double own[MANY], reference[MANY], together[RUNS], in_turn = 0;
    time_compiles(dev, 0, 1);
    for (int i = 0; i < MANY; i++) {
        in_turn += own[i] = time_compiles(dev, 100 + i, 1);
        reference[i] = time_bare_compile(b, saxpy(200 + i).text);
    }
    row("compile a small kernel", median(own, MANY), median(reference, MANY), "ms", "bare NVRTC", "<= 1.1");
    for (int run = 0; run < RUNS; run++)
        together[run] = time_compiles(dev, 1000 + run * MANY, MANY);
    double first = together[0], second = together[1];
    row("16 kernels at once, repeated", median(together, RUNS), in_turn, "ms", "one after another", "<= 0.1");
    row("  the first time", first, in_turn, "ms", "one after another", "");
    row("  the second time", second, in_turn, "ms", "one after another", "");
    bench_first_crowd(KILN__CUDA_CROWD + 1);
    bench_first_crowd((KILN__CUDA_CROWD + MANY) / 2);
    bench_first_crowd(MANY);

    kiln_device *fresh = kiln_open("cuda");
    for (int i = 0; i < MANY; i++)
        own[i] = time_compiles(fresh, 100 + i, 1);
    REQUIRE(kiln_stats_of(fresh).compiles == 0);
    row("a kernel from the disk cache", median(own, MANY), 0.5, "ms", "the target", "<= 1");
    kiln_close(fresh);
}

static double time_one(kiln_device *dev, const char *text) {
    double start = now_ms();
    kiln_program *program = kiln_compile(dev, text, NULL);
    REQUIRE(kiln_kernel_get(program, "k") != NULL);
    double elapsed = now_ms() - start;
    kiln_program_release(program);
    return elapsed;
}

/* The kernel is `before`, a number and `after`; another number is an edit. */
static void bench_toolkit_header(kiln_device *dev, const bare *b, const char *name, const char *before,
                                 const char *after) {
    source edits[5];
    for (int i = 0; i < 5; i++)
        snprintf(edits[i].text, sizeof edits[i].text, "%s%d%s", before, i, after);
    /* Each side has compiled once before, and so has a grown heap. Another opening precompiles nothing. */
    char other[sizeof(source) + 32];
    snprintf(other, sizeof other, "#define BENCH_WARM_UP\n%s", edits[0].text);
    time_one(dev, other);
    time_bare_compile(b, edits[0].text);
    double reference = time_bare_compile(b, edits[0].text), first = time_one(dev, edits[1].text), edited[3];
    for (int i = 0; i < 3; i++)
        edited[i] = time_one(dev, edits[2 + i].text);
    row(name, first, reference, "ms", "bare NVRTC", "<= 1.1");
    row("  after one edit", edited[0], first, "ms", "the first compile", "<= 0.33");
    row("  after more edits", edited[2], first, "ms", "the first compile", "<= 0.33");
    kiln_device *fresh = kiln_open("cuda");
    for (int i = 0; i < 3; i++)
        edited[i] = time_one(fresh, edits[1 + i].text);
    row("  from the disk cache", median(edited, 3), 5, "ms", "the target", "<= 1");
    REQUIRE(kiln_stats_of(fresh).compiles == 0);
    kiln_close(fresh);
}

static void bench_toolkit_headers(kiln_device *dev, const bare *b) {
    if (!b->toolkit.include_dirs[0]) {
        puts("cuRAND and CUB: skipped, since the toolkit's headers are not installed");
        return;
    }
    bench_toolkit_header(
        dev, b, "a kernel with cuRAND",
        "#include <curand_kernel.h>\n__global__ void k(float *o) {\ncurandState s;\ncurand_init(",
        ", threadIdx.x, 0, &s);\no[threadIdx.x] = curand_uniform(&s);\n}\n");
    bench_toolkit_header(
        dev, b, "a kernel with CUB",
        "#include <cub/block/block_reduce.cuh>\n__global__ void k(float *o) {\nusing R = "
        "cub::BlockReduce<float, 256>;\n__shared__ R::TempStorage t;\nfloat s = R(t).Sum(o[threadIdx.x] + ",
        ");\nif (!threadIdx.x) o[0] = s;\n}\n");
}

/* ---- Launches ---- */

/* Both sides launch one function on the same arrays, grid and stream, in alternate rounds. Returns the bare
 * launch's microseconds. */
static double bench_launch(kiln_device *dev, const bare *b) {
    kiln_kernel *kernel = kiln_kernel_get(kiln_compile(dev, saxpy(0).text, NULL), "k");
    REQUIRE(kernel != NULL);
    kiln_array *x = ones(dev), *y = ones(dev);
    void *from = kiln_borrow(x, KILN_READ, NULL), *to = kiln_borrow(y, KILN_READ_WRITE, NULL);
    REQUIRE(kiln_return(x, NULL) == KILN_OK && kiln_return(y, NULL) == KILN_OK);
    kiln__cu_function function = kernel->entry->function;
    kiln__cu_stream stream = kiln_stream_native(dev, NULL);
    void *args[] = {&(float){1}, &from, &to, &(int){SMALL}};

    enum { BARE, SAME, CHANGING, SIDES };
    double times[SIDES][ROUNDS];
    for (int run = 0; run < SIDES * ROUNDS; run++) {
        int side = run % SIDES;
        double start = now_ms();
        for (int i = 0; i < LAUNCHES && side == BARE; i++)
            b->cu.cuLaunchKernel(function, 8, 1, 1, 128, 1, 1, 0, stream, args, NULL);
        for (int i = 0; i < LAUNCHES && side == SAME; i++)
            kiln_launch(kernel, KILN_GRID(.threads = KILN_DIM(SMALL)), 1.0f, x, y, SMALL);
        for (int i = 0; i < LAUNCHES && side == CHANGING; i++)
            kiln_launch(kernel, KILN_GRID(.threads = KILN_DIM(SMALL + i % 2)), 1.0f, x, y, SMALL);
        REQUIRE(!b->cu.cuStreamSynchronize(stream));
        times[side][run / SIDES] = (now_ms() - start) * 1e3 / LAUNCHES;
    }
    require_all(y, 1 + SIDES * ROUNDS * LAUNCHES);
    double reference = median(times[BARE], ROUNDS);
    row("checked launch", median(times[SAME], ROUNDS), reference, "us", "cuLaunchKernel", "<= 1.05");
    row("  with another grid each time", median(times[CHANGING], ROUNDS), reference, "us", "cuLaunchKernel",
        "");
    return reference;
}

static const char STEP[] = "struct args { float *y; long long add; };\n"
                           "__global__ void kiln_main(args a) {\n"
                           "#if __CUDA_ARCH__ >= 900\n"
                           "    asm volatile(\"griddepcontrol.launch_dependents;\");\n"
                           "    asm volatile(\"griddepcontrol.wait;\" ::: \"memory\");\n"
                           "#endif\n"
                           "    a.y[blockIdx.x * blockDim.x + threadIdx.x] += a.add;\n}\n";

/* Microseconds for each small generated kernel in a list that comes back. */
static double time_steps(kiln_device *dev, bool replayed, bool changing) {
    kiln_array *y = ones(dev);
    struct {
        void *y;
        int64_t add;
    } args = {kiln_borrow(y, KILN_READ_WRITE, NULL), 1};
    kiln__step steps[STEPS] = {{kiln__program_main(kiln__program_generate(dev, STEP, "step")), "step", 8,
                                SMALL / 8, 0, sizeof args, &args, 0}};
    REQUIRE(steps[0].entry && args.y);
    for (int i = 1; i < STEPS; i++)
        steps[i] = steps[0];
    kiln__replay *replay = NULL;
    double times[RUNS];
    int64_t total = 1;
    for (int run = 0; run < RUNS; run++) {
        double start = now_ms();
        for (int i = 0; i < REPLAYS; i++) {
            args.add = changing ? 1 + i % 2 : 1;
            total += STEPS * args.add;
            REQUIRE(kiln__steps_run(dev, STEPS, steps, replayed ? &replay : NULL) == KILN_OK);
        }
        REQUIRE(kiln_wait(dev) == KILN_OK);
        times[run] = (now_ms() - start) * 1e3 / (REPLAYS * STEPS);
    }
    kiln__replay_free(dev, replay);
    REQUIRE(kiln_return(y, NULL) == KILN_OK);
    require_all(y, (float)total);
    return median(times, RUNS);
}

static void bench_replay(kiln_device *dev, double launch) {
    row("generated kernel, launched", time_steps(dev, false, false), launch, "us", "cuLaunchKernel", "");
    row("generated kernel, replayed", time_steps(dev, true, false), 1, "us", "the target", "<= 1");
    row("  with new arguments each time", time_steps(dev, true, true), launch, "us", "cuLaunchKernel", "");
}

/* ---- Transfers ---- */

static void bench_transfers(kiln_device *dev, const bare *b) {
    enum { COPIES = 5 };
    size_t count = TRANSFER_BYTES / sizeof(uint32_t);
    uint32_t *from = malloc(TRANSFER_BYTES), *to = malloc(TRANSFER_BYTES);
    kiln__cu_address memory = 0;
    REQUIRE(from && to && !b->cu.cuMemAlloc(&memory, TRANSFER_BYTES));
    for (size_t i = 0; i < count; i++)
        from[i] = (uint32_t)i * 2654435761U;
    kiln__cu_stream stream = kiln_stream_native(dev, NULL);
    double up[COPIES], down[COPIES], bare_up[COPIES], bare_down[COPIES];
    for (int run = 0; run < COPIES; run++) {
        memset(to, 1, TRANSFER_BYTES);
        double start = now_ms();
        kiln_array *a = kiln_upload(dev, "uint32_t", KILN_SHAPE((int64_t)count), from, TRANSFER_BYTES);
        REQUIRE(kiln_wait(dev) == KILN_OK);
        up[run] = now_ms() - start;
        REQUIRE(kiln_read(a, to, TRANSFER_BYTES) == KILN_OK);
        down[run] = now_ms() - start - up[run];
        REQUIRE(memcmp(from, to, TRANSFER_BYTES) == 0);
        kiln_release(a);

        start = now_ms();
        REQUIRE(!b->cu.cuMemcpyHtoDAsync(memory, from, TRANSFER_BYTES, stream) &&
                !b->cu.cuStreamSynchronize(stream));
        bare_up[run] = now_ms() - start;
        REQUIRE(!b->cu.cuMemcpyDtoHAsync(to, memory, TRANSFER_BYTES, stream) &&
                !b->cu.cuStreamSynchronize(stream));
        bare_down[run] = now_ms() - start - bare_up[run];
    }
    row("upload 256 MiB", median(up, COPIES), median(bare_up, COPIES), "ms", "the driver's copy", "<= 0.5");
    row("read 256 MiB", median(down, COPIES), median(bare_down, COPIES), "ms", "the driver's copy",
        "<= 0.67");
    b->cu.cuMemFree(memory);
    free(from);
    free(to);
}

static void bench_device(kiln_device *dev) {
    bare b = {0};
    REQUIRE(kiln__cu_driver_start(&b.cu) > 0 &&
            kiln__toolkit_find(&b.toolkit, b.cu.version / 1000) == KILN_OK);
    REQUIRE(kiln__nvrtc_load(&b.toolkit, &b.nvrtc) == KILN_OK);
    kiln_properties properties = kiln_properties_of(dev);
    snprintf(b.arch, sizeof b.arch, "-arch=%s", properties.target);
    if (wanted("compile"))
        bench_compiles(dev, &b);
    double launch = wanted("launch") || wanted("replay") ? bench_launch(dev, &b) : 0;
    if (wanted("replay"))
        bench_replay(dev, launch);
    if (wanted("transfer"))
        bench_transfers(dev, &b);
    if (wanted("headers"))
        bench_toolkit_headers(dev, &b);
    printf("%s, NVRTC %d.%d, %d cores\n", properties.model, b.nvrtc.version / 100, b.nvrtc.version % 100,
           kiln__core_count());
    kiln__arena_free(&b.toolkit.arena);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--child") == 0)
        return start_up(argv[2]);
    chosen = argv + 1;
    char *scratch = kiln__scratch_folder_new();
    REQUIRE(scratch != NULL);
    printf("%-30s %9s %9s %-4s %7s  %-9s %s\n", "", "kiln", "reference", "", "ratio", "target",
           "the reference");
    if (wanted("start"))
        bench_start_up(argv[0], scratch);
    use_empty_cache(scratch);
    kiln_device *dev = kiln_open("cuda");
    if (dev)
        bench_device(dev);
    else
        printf("skipped: %s\n", kiln_error());
    kiln_close(dev);
    kiln__scratch_folder_remove(scratch);
    free(scratch);
    return 0;
}
