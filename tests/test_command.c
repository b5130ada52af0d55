/* The kiln command, end to end. Each test works in an empty folder of its own. */
#include "support/children.h"

#include "base/system.h"
#include "runtime/bundle.h"
#include "support/npy.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char source[] = "__global__ void saxpy(float a, const float *x, float *y, int n) {\n"
                             "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                             "    if (i < n) y[i] += a * x[i];\n"
                             "}\n"
                             "template <class T> __global__ void put(T *out, T value) {\n"
                             "    if (blockIdx.x == 0 && threadIdx.x == 0) *out = value;\n"
                             "}\n"
                             "__global__ void places(int *rows, float4 *corners) {\n"
                             "    int at = blockIdx.y * blockDim.x + threadIdx.x;\n"
                             "    rows[at] = blockIdx.y;\n"
                             "    corners[at].w = threadIdx.x;\n"
                             "}\n";

static const char *program;
static kiln__text printed;
static whole_npy result;

static int run_with(const char *const *argv) {
    int code;
    kiln__text_free(&printed);
    kiln__text_add(&printed, "");
    assert_ok(kiln__process_run(argv, 300, &printed, &code));
    return code;
}

#define KILN(...) run_with((const char *[]){program, __VA_ARGS__, NULL})
#define RUN(...) KILN("run", "--device", support_device_name(), __VA_ARGS__)

static void check_ending(int code, int expected, const char *part, int line) {
    support_check_contains(printed.data, part, __FILE__, line);
    if (code != expected)
        fail_msg("line %d: exit status %d, not %d, after: %s", line, code, expected, printed.data);
}
#define assert_ends(code, expected, part) check_ending(code, expected, part, __LINE__)
#define assert_passes(code) assert_ends(code, 0, "")

static void save(const char *name, const char *type, kiln_shape shape, const void *data, size_t bytes) {
    kiln__text file = {0};
    assert_ok(kiln__npy_header(type, &shape, &file));
    kiln__text_append(&file, data, bytes);
    support_write_bytes(".", name, file.data, file.length);
    kiln__text_free(&file);
}

static const void *load(const char *name, const char *type) {
    free(result.data);
    assert_ok(read_whole_npy(name, &result));
    assert_string_equal(result.type, type);
    return result.data;
}

static const float xs[] = {1, 2, 3}, ys[] = {10, 20, 30};

static void enter_new_folder(void) {
    assert_int_equal(chdir(support_temp_dir()), 0);
    support_write_file(".", "k.cu", source);
    save("x.npy", "float", KILN_SHAPE(3), xs, sizeof xs);
    save("y.npy", "float", KILN_SHAPE(3), ys, sizeof ys);
}

static void assert_floats(const char *name, float a, float b, float c) {
    const void *got = load(name, "float");
    assert_int_equal(result.bytes, 3 * sizeof(float));
    assert_memory_equal(got, ((float[]){a, b, c}), result.bytes);
}

/* ---- On each device ---- */

static void arrays_go_in_and_out(void **state) {
    (void)state;
    enter_new_folder();
    assert_passes(RUN("k.cu", "saxpy", "--threads", "3", "-2", "x.npy", "out é.npy=y.npy", "3"));
    assert_floats("out é.npy", 8, 16, 24);
    assert_floats("y.npy", 10, 20, 30);
    assert_passes(RUN("k.cu", "saxpy", "-.5", "y.npy", "y.npy=y.npy", "3", "--check"));
    assert_floats("y.npy", 5, 10, 15);

    save("rate=1/x.npy", "float", KILN_SHAPE(3), xs, sizeof xs);
    assert_ends(RUN("k.cu", "saxpy", "--time", "2.0f", "rate=1/x.npy", "rate=1/z.npy=float[3]", "3"), 0,
                " ms on ");
    assert_contains(printed.data, "  saxpy\n");
    assert_contains(printed.data, "  (clear)\n");
    assert_floats("rate=1/z.npy", 2, 4, 6);
    assert_passes(RUN("k.cu", "saxpy", "--threads=0", "1", "x.npy", "none.npy=float[0,5]", "0"));
    load("none.npy", "float");
    assert_true(result.bytes == 0 && result.shape.dims[1] == 5);
}

static void grids_and_vector_types_work(void **state) {
    (void)state;
    enter_new_folder();
    assert_passes(
        RUN("k.cu", "places", "--blocks", "1,2", "--block", "3", "r.npy=int[2, 3]", "c.npy=float4[6]"));
    assert_memory_equal(load("r.npy", "int32_t"), ((int32_t[]){0, 0, 0, 1, 1, 1}), 24);
    const float *corners = load("c.npy", "float");
    assert_true(result.shape.rank == 2 && result.shape.dims[1] == 4 && corners[5 * 4 + 3] == 2);

    assert_passes(RUN("k.cu", "places", "--blocks", "1", "--block", "1", "r.npy", "d.npy=c.npy"));
    corners = load("d.npy", "float");
    assert_true(result.shape.rank == 2 && result.shape.dims[1] == 4 && corners[5 * 4 + 3] == 2);
    assert_ends(RUN("k.cu", "places", "r.npy", "x.npy"), 1, "argument 2");
}

static void numbers_arrive_intact(void **state) {
    (void)state;
    enter_new_folder();
    const char *texts[] = {"-0", "-inf", "4.9406564584124654e-324", "0.1", "010", "-0x10", "1e3"};
    const double values[] = {-0.0, -INFINITY, 0x1p-1074, 0.1, 10, -16, 1000};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        assert_passes(RUN("k.cu", "put<double>", "o.npy=double[]", texts[i]));
        assert_memory_equal(load("o.npy", "double"), &values[i], sizeof(double));
    }
    assert_passes(RUN("k.cu", "put<long long>", "o.npy=int64_t[1]", "-9223372036854775808"));
    assert_true(*(const int64_t *)load("o.npy", "int64_t") == INT64_MIN);
    assert_ends(RUN("k.cu", "put<long long>", "o.npy=int64_t[1]", "-9223372036854775809"), 2, "64 bits");
    assert_ends(RUN("k.cu", "put<long long>", "o.npy=int64_t[1]", "1.5"), 1, "1.5");
}

static void includes_and_macros_reach_the_source(void **state) {
    (void)state;
    enter_new_folder();
    support_write_file(".", "my headers/base.h", "#define BASE 40\n");
    support_write_file(".", "m.cu", "#include <base.h>\n__global__ void k(int *o) { *o = BASE + A * B; }");
    assert_passes(
        RUN("m.cu", "k", "--blocks=1", "--block=1", "-I", "my headers", "-DA=2", "-D", "B", "o.npy=int[]"));
    assert_int_equal(*(const int32_t *)load("o.npy", "int32_t"), 42);
}

static void a_failure_changes_no_output(void **state) {
    (void)state;
    enter_new_folder();
    support_write_file(".", "bad.cu", "\n__global__ void saxpy() { undeclared(); }\n");
    support_write_file(".", "cut.npy", "\x93NUMPY\1");
    save("ints.npy", "int32_t", KILN_SHAPE(3), xs, sizeof xs);
    assert_ends(RUN("bad.cu", "saxpy", "y.npy=x.npy"), 1, "bad.cu:2");
    assert_ends(RUN("absent.cu", "saxpy", "y.npy=x.npy"), 1, "absent.cu");
    assert_ends(RUN("k.cu", "saxby", "y.npy=x.npy"), 1, "saxpy");
    assert_ends(RUN("k.cu", "saxpy", "1", "x.npy", "y.npy=x.npy"), 1, "4");
    assert_ends(RUN("k.cu", "saxpy", "1", "ints.npy", "y.npy=x.npy", "3"), 1, "argument 2");
    assert_ends(RUN("k.cu", "saxpy", "1", "cut.npy", "y.npy=x.npy", "3"), 1, "cut.npy is cut short");
    assert_ends(RUN("k.cu", "saxpy", "1", "absent.npy", "y.npy=x.npy", "3"), 1, "absent.npy");
    assert_ends(RUN("k.cu", "saxpy", "1", "new.npy=flaot[3]", "y.npy=x.npy", "3"), 1, "flaot");
    assert_ends(RUN("k.cu", "saxpy", "1", "y.npy=x.npy", "no/o.npy=x.npy", "3"), 1, "no/o.npy");
    assert_ends(RUN("k.cu", "saxpy", "1", "y.npy=x.npy", "./y.npy=x.npy", "3"), 2, "both saved");
    assert_ends(RUN("k.cu", "saxpy", "1", "y.npy=x.npy", "k.cu=x.npy", "3"), 1, "source file");
    assert_ends(KILN("run", "--device", "abacus", "k.cu", "saxpy", "y.npy=x.npy"), 1, "abacus");

    /* The second output passes the limit on file size, after the first has been written. */
    assert_passes(RUN("k.cu", "saxpy", "1", "x.npy", "warm.npy=float[3]", "3"));
    const char *limited = "ulimit -f 8192; exec \"$0\" run --device \"$1\" k.cu saxpy 1 y.npy=x.npy "
                          "'new.npy=float[3000000]' 3";
    assert_ends(run_with((const char *[]){"sh", "-c", limited, program, support_device_name(), NULL}), 1,
                "new.npy");

    assert_floats("y.npy", 10, 20, 30);
    assert_passes(run_with((const char *[]){"ls", "-A", NULL}));
    assert_string_equal(printed.data, "bad.cu\ncut.npy\nints.npy\nk.cu\nwarm.npy\nx.npy\ny.npy\n");
}

static void a_kernel_that_crashes_on_the_cpu_is_a_failure(void **state) {
    (void)state;
    support_write_file(".", "stray.cu", "__global__ void k(long at) { *(volatile int *)at = 1; }");
    assert_ends(KILN("run", "--device", "cpu", "stray.cu", "k", "--threads", "1000000", "8"), 1,
                "--check gives the line");
}

static void a_second_run_compiles_nothing(void **state) {
    (void)state;
    enter_new_folder();
    const char *argv[] = {"env",
                          "KILN_CACHE_DIR=cache",
                          "KILN_LOG=compile",
                          program,
                          "run",
                          "--device",
                          support_device_name(),
                          "k.cu",
                          "put<int>",
                          "o.npy=int[]",
                          "1",
                          NULL};
    assert_ends(run_with(argv), 0, "kiln: compile");
    assert_passes(run_with(argv));
    assert_string_equal(printed.data, "");

    const char *cache[] = {"env", "KILN_CACHE_DIR=cache", program, "cache", "prune", NULL};
    assert_passes(run_with(cache));
    assert_null(strstr(printed.data, " 0 now"));
    cache[4] = "clear";
    assert_ends(run_with(cache), 0, " 0 now");
    cache[4] = "info";
    assert_ends(run_with(cache), 0, "entries  0\n");
    assert_ends(run_with(argv), 0, "kiln: compile");
}

/* Two headers share a name, one is reached by two paths, and one is named by a macro. */
static void write_tree(void) {
    enter_new_folder();
    support_write_file(
        ".", "src/2 k.cu",
        "\xEF\xBB\xBF#include \"a/one.h\"\r\n#include <b/two.h>\r\n#include LAST\r\n"
        "#ifdef _WIN32\r\n#include \"windows_only.h\"\r\n#endif\r\n"
        "template <class T> __global__ void k(T *y) { y[0] = ONE, y[1] = TWO, y[2] = last(); }");
    support_write_file(".", "src/a/one.h", "#include \"value.h\"\n#include \"../../lib/last.h\"\n");
    support_write_file(".", "src/a/value.h", "#define ONE 1\n");
    support_write_file(".", "lib/b/two.h", "#include \"value.h\"\n");
    support_write_file(".", "lib/b/value.h", "#define TWO 2\n");
    support_write_file(".", "lib/last.h", "#pragma once\nstatic int last(void) { return THREE; }\n");
}
#define TREE "src/2 k.cu", "-Ilib", "-DLAST=<last.h>", "-DTHREE=3"

/* Turns the C array back into a bundle, and removes what it was made from. */
static void keep_only_the_bundle(void) {
    kiln__text code = {0}, bytes = {0};
    assert_ok(kiln__file_read("k.h", &code));
    for (char *at = strchr(code.data, '{'); at[2] != '}';)
        kiln__text_append(&bytes, &(unsigned char){(unsigned char)strtol(at + 1, &at, 10)}, 1);
    support_write_bytes(".", "k.bundle", bytes.data, bytes.length);
    kiln__text_free(&code);
    kiln__text_free(&bytes);
    kiln__scratch_folder_remove("src");
    kiln__scratch_folder_remove("lib");
    assert_false(kiln__file_exists("lib/last.h"));
}

static void an_embedded_source_needs_no_files(void **state) {
    (void)state;
    write_tree();
    assert_ends(KILN("embed", TREE), 0, "static const unsigned char _2_k_cu[] = {");
    assert_ends(KILN("embed", TREE, "-o", "lib/b/value.h"), 1, "would overwrite");
    assert_ends(KILN("embed", TREE, "-o", "k.h", "--depfile", "k.d"), 0, "\"windows_only.h\" was not found");
    kiln__text rule = {0};
    assert_ok(kiln__file_read("k.d", &rule));
    assert_contains(rule.data, "/src/2\\ k.cu /");
    assert_contains(rule.data, "/lib/b/value.h:\n");
    kiln__text_free(&rule);
    keep_only_the_bundle();
    assert_passes(RUN("k.bundle", "k<float>", "o.npy=float[3]"));
    assert_floats("o.npy", 1, 2, 3);
    assert_ends(RUN("k.bundle", "k<float>", "-DTHREE=tree", "o.npy=float[3]"), 1, "lib/last.h:2");
}

static void enter_or_skip_without_nvrtc(void) {
    enter_new_folder();
    kiln_binary *binary = kiln_compile_for("sm_80", "", NULL);
    kiln_binary_free(binary);
    if (!binary && kiln__last_status() == KILN_ERROR_UNAVAILABLE)
        skip();
}

static void a_new_bundle_runs(void **state) {
    enter_or_skip_without_nvrtc();
    write_tree();
    kiln_properties device = kiln_properties_of(*state);
    const char *own = device.host_memory ? "sm_90" : device.target;
    assert_ends(KILN("compile", TREE, "-o", "k.bundle"), 0, "has no code for k;");
    assert_ends(KILN("compile", TREE, "k<void>", "--arch", "sm_80", "-o", "k.bundle"), 1,
                "sm_80:\nsrc/2 k.cu:7");
    assert_passes(KILN("compile", TREE, "k<float>", "--emit", "bundle", "--arch", "sm_80", "--arch", own,
                       "-o", "plain"));
    assert_passes(KILN("embed", TREE, "k<float>", "--arch", "sm_80", "--arch", own, "-o", "k.h"));
    keep_only_the_bundle();
    for (int i = 0; i < 2; i++) {
        kiln_kernel *k = kiln_kernel_get(kiln_load_file(*state, i ? "plain" : "k.bundle", NULL), "k<float>");
        float got[3] = {0};
        kiln_array *y = kiln_upload(*state, "float", KILN_SHAPE(3), got, sizeof got);
        assert_ok(kiln_launch(k, KILN_GRID(.threads = KILN_DIM(1)), y));
        assert_ok(kiln_read(y, got, sizeof got));
        assert_memory_equal(got, xs, sizeof xs);
    }
    if (!device.host_memory)
        assert_int_equal(kiln_stats_of(*state).compiles + kiln_stats_of(*state).cache_hits, 0);
}

/* ---- Without a device ---- */

static void wrong_usage_exits_with_2(void **state) {
    (void)state;
    enter_new_folder();
    assert_ends(run_with((const char *[]){program, NULL}), 2, "usage");
    assert_ends(KILN("--help"), 0, "usage");
    assert_ends(KILN("run", "-h"), 0, "usage");
    assert_ends(KILN("bake"), 2, "bake");
    assert_ends(KILN("run", "k.cu"), 2, "kernel's name");
    assert_ends(KILN("run", "k.cu", "k", "--emit", "ptx"), 2, "--emit");
    assert_ends(KILN("run", "k.cu", "k", "--threads"), 2, "needs a value");
    assert_ends(KILN("run", "k.cu", "k", "--blocks", "2"), 2, "--block");
    assert_ends(KILN("run", "k.cu", "k", "--threads", "2", "--blocks", "2", "--block", "2"), 2, "either");
    const char *grids[] = {"", "-1", "1,2,3,4", "1,,2", "2x2", "1.5", "1,000", "99999999999999999999"};
    for (size_t i = 0; i < sizeof grids / sizeof *grids; i++)
        assert_ends(KILN("run", "k.cu", "k", "--threads", grids[i]), 2, "--threads");
    const char *words[] = {"2,5", "", "o.npy=", "o.npy=float", "o.npy=float[-1]", "o.npy=[3]", "1e999"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        assert_ends(KILN("run", "k.cu", "k", words[i]), 2, words[i]);
    assert_ends(KILN("compile", "k.cu", "--emit", "elf"), 2, "elf");
    assert_ends(KILN("compile", "k.cu", "--block", "0"), 2, "out of range");
    assert_ends(KILN("compile", "k.cu", "--emit", "ptx", "--shared", "4"), 2, "--emit stats");
    assert_ends(KILN("compile", "k.cu", "--arch", "sm_80", "--arch", "sm_90"), 2, "only --emit bundle");
    assert_ends(KILN("embed", "k.cu", "--name", "a[1]"), 2, "C identifier");
    assert_ends(KILN("embed", "k.cu", "--depfile", "k.d"), 2, "needs -o");
    assert_ends(KILN("cache", "burn"), 2, "burn");
    assert_ends(KILN("devices", "all"), 2, "no arguments");
}

static void devices_are_listed(void **state) {
    (void)state;
    assert_ends(KILN("devices"), 0, "cpu ");
    assert_contains(printed.data, "cuda");
}

static void compiling_needs_no_gpu(void **state) {
    (void)state;
    enter_or_skip_without_nvrtc();
    assert_ends(KILN("compile", "k.cu", "--arch", "sm_80", "--emit", "ptx"), 0, ".target sm_80");
    assert_ends(KILN("compile", "k.cu"), 0, "places, for sm_");
    assert_contains(printed.data, "rows: int *, corners: float4 *\n");
    assert_ends(KILN("compile", "k.cu", "--arch", "sm_86", "--block", "32,32"), 0,
                "67%: 1 block of 1024 threads");
    assert_ends(KILN("compile", "k.cu", "--arch", "sm_90", "--shared", "300000"), 0,
                "the limit on shared memory");
    assert_ends(KILN("compile", "k.cu", "--emit", "source"), 0, "#line 1 \"k.cu\"\n__global__ void saxpy");
    assert_ends(KILN("compile", "k.cu", "put< float >", "saxpy", "--emit", "stats"), 0, "put<float>, for");
    assert_null(strstr(printed.data, "places"));
    assert_ends(KILN("compile", "k.cu", "saxby"), 1, "saxby");
    assert_ends(KILN("compile", "k.cu", "--arch", "sm_1"), 1, "sm_1");
    assert_ends(KILN("compile", "k.cu", "-o", "k.cu"), 1, "source file");

    assert_passes(KILN("compile", "k.cu", "-o", "k.cubin"));
    assert_ends(KILN("compile", "k.cu", "-Dsaxpy=1", "-o", "k.cubin"), 1, "k.cu:1");
    kiln__text cubin = {0};
    assert_ok(kiln__file_read("k.cubin", &cubin));
    assert_memory_equal(cubin.data, "\177ELF", 4);
    kiln__text_free(&cubin);
}

static void each_architecture_ships_the_kernels_that_it_has(void **state) {
    (void)state;
    enter_or_skip_without_nvrtc();
    support_write_file(
        ".", "some.cu",
        "#include \"k.cu\"\n#if __CUDA_ARCH__ >= 900\n__global__ void newer(int *p) {}\n#endif\n"
        "__global__ void twin(int) {}\n__global__ void twin(float) {}\n");
    assert_ends(
        KILN("compile", "some.cu", "put<int>", "--arch", "sm_80", "--arch", "sm_90", "-o", "some.bundle"), 0,
        "no code for twin");
    assert_null(strstr(printed.data, "newer"));
    kiln__text file = {0};
    kiln__arena arena = {0};
    kiln__bundle bundle;
    assert_ok(kiln__file_read("some.bundle", &file));
    assert_ok(kiln__bundle_read(&arena, "some.bundle", (kiln__span){file.data, file.length}, &bundle));
    assert_int_equal(bundle.images[0].kernel_count, 3);
    assert_int_equal(bundle.images[1].kernel_count, 4);
    assert_string_equal(bundle.images[1].exports[2].name, "newer");
    kiln__arena_free(&arena);
    kiln__text_free(&file);
}

static void machine_code_is_disassembled(void **state) {
    (void)state;
    enter_or_skip_without_nvrtc();
    int code = KILN("compile", "k.cu", "--arch", "sm_80", "--emit", "sass");
    if (code == 1 && strstr(printed.data, "needs the CUDA toolkit's nvdisasm"))
        skip();
    assert_ends(code, 0, "FFMA");
}

static void the_cpu_is_a_target_too(void **state) {
    (void)state;
    enter_new_folder();
    assert_ends(KILN("compile", "k.cu", "--arch", "cpu", "--emit", "assembly"), 0, "k.cu:3\n");
    assert_ends(KILN("compile", "k.cu", "--arch", "cpu", "-o", "k.cubin"), 1, "use --emit assembly");
    assert_ends(KILN("compile", "k.cu", "--arch", "cpu", "-o", "k.bundle"), 1, "no code for cpu");
}

/* Reads the terminal up to `part`, or for NULL until the command has closed it. */
static void read_terminal(int terminal, const char *part) {
    char bytes[256];
    for (ssize_t got = 1; got > 0 && !(part && strstr(printed.data, part));)
        if ((got = read(terminal, bytes, sizeof bytes)) > 0)
            kiln__text_append(&printed, bytes, (size_t)got);
}

static bool run_on_terminal(void *terminal) {
    int far_end = open(ptsname(*(int *)terminal), O_RDWR | O_NOCTTY);
    dup2(far_end, STDERR_FILENO);
    execlp("env", "env", "KILN_CXX=./slow", "KILN_CACHE_DIR=cache", "KILN_LOG=compile", program, "run",
           "--device", "cpu", "k.cu", "put<int>", "o.npy=int[]", "7", (char *)NULL);
    return false;
}

/* The compiler waits on a pipe until the progress has been seen. */
static void a_terminal_shows_slow_work_and_is_left_clean(void **state) {
    (void)state;
    enter_new_folder();
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0 || grantpt(terminal) || unlockpt(terminal))
        skip();
    support_write_file(".", "slow",
                       "#!/bin/sh\nif [ -p gate ]; then read -r go <gate; rm gate; fi\nexec c++ \"$@\"\n");
    assert_true(chmod("slow", 0700) == 0 && mkfifo("gate", 0600) == 0);
    int gate = open("gate", O_RDWR | O_CLOEXEC), held = open(ptsname(terminal), O_RDWR | O_NOCTTY);
    pid_t child = support_start_child(run_on_terminal, &terminal);
    close(held); /* the child's copy keeps the terminal open from the start */
    kiln__text_free(&printed);
    kiln__text_add(&printed, "");
    read_terminal(terminal, " s, compiling k.cu");
    assert_int_equal(write(gate, "\n", 1), 1);
    read_terminal(terminal, NULL);
    close(gate);
    close(terminal);
    assert_true(support_child_passed(child));
    assert_contains(printed.data, " s, compiling k.cu");
    assert_contains(printed.data, " \rkiln: compile k.cu: done in ");
    const char *ending = printed.data + printed.length - 2;
    assert_true(strcmp(ending, " \r") == 0 || strcmp(ending, "\r\n") == 0);
    assert_int_equal(*(const int32_t *)load("o.npy", "int32_t"), 7);
}

int main(void) {
    char *self = kiln__path_real("/proc/self/exe");
    if (!self)
        return 1;
    *strrchr(self, '/') = '\0';
    program = support_path(self, "../kiln");
    free(self);

    const struct CMUnitTest on_each_device[] = {
        cmocka_unit_test(arrays_go_in_and_out),
        cmocka_unit_test(grids_and_vector_types_work),
        cmocka_unit_test(numbers_arrive_intact),
        cmocka_unit_test(includes_and_macros_reach_the_source),
        cmocka_unit_test(a_failure_changes_no_output),
        cmocka_unit_test(a_kernel_that_crashes_on_the_cpu_is_a_failure),
        cmocka_unit_test(a_second_run_compiles_nothing),
        cmocka_unit_test(an_embedded_source_needs_no_files),
        cmocka_unit_test(a_new_bundle_runs),
    };
    const struct CMUnitTest once[] = {
        cmocka_unit_test(wrong_usage_exits_with_2),
        cmocka_unit_test(devices_are_listed),
        cmocka_unit_test(compiling_needs_no_gpu),
        cmocka_unit_test(each_architecture_ships_the_kernels_that_it_has),
        cmocka_unit_test(machine_code_is_disassembled),
        cmocka_unit_test(the_cpu_is_a_target_too),
        cmocka_unit_test(a_terminal_shows_slow_work_and_is_left_clean),
    };
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    return failures + RUN_ON_EACH_DEVICE(on_each_device);
}
