/* What is particular to the CPU device: its errors, its compilers, and the forms that it rewrites. */
#include "support/support.h"

#include "base/system.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KERNEL "__global__ void k(int *out) {\n"

static int results[1024];

/* Runs `k`, which gets `results` as zeros. */
static kiln_status run(kiln_device *dev, const char *source, int64_t blocks, int threads) {
    memset(results, 0, sizeof results);
    kiln_program *program = kiln_compile(dev, source, &(kiln_options){.name = "k.cu"});
    kiln_status status =
        kiln_launch(kiln_kernel_get(program, "k"),
                    KILN_GRID(.blocks = KILN_DIM(blocks), .block = KILN_DIM(threads)), results);
    kiln_status waited = kiln_wait(dev);
    return status ? status : waited;
}

static void assert_usable(kiln_device *dev) {
    assert_ok(run(dev, KERNEL "atomicAdd(out, __syncthreads_count(threadIdx.x < 3)); }", 4, 40));
    assert_int_equal(results[0], 4 * 40 * 3);
}

static void a_failed_assert_names_its_line_and_thread(void **state) {
    assert_int_equal(
        run(*state, KERNEL "out[0] = 0;\nassert(threadIdx.x + 64 * blockIdx.x != 200); }", 8, 64),
        KILN_ERROR_DEVICE);
    assert_error_has("k.cu:3: assertion `threadIdx.x + 64 * blockIdx.x != 200` failed");
    assert_error_has("thread (8, 0, 0) of block (3, 0, 0)");
    assert_usable(*state);
    assert_ok(run(*state, "#define NDEBUG\n" KERNEL "assert(undeclared); }", 1, 1));
}

/* `out` holds zeros, which the compiler cannot know. */
static void a_division_never_traps(void **state) {
    const char *source =
        "template <class T> bool divides(int zero) {\n"
        "    const T none = T(zero), all = T(zero - 1), top = T(T(1) << (8 * sizeof(T) - 1));\n"
        "    volatile T by[] = {none, all, T(5)}, x[] = {T(47), top};\n"
        "    volatile T q[3][2], r[3][2];\n"
        "    for (int i = 0; i < 6; i++)\n"
        "        q[i / 2][i % 2] = x[i % 2] / by[i / 2], r[i / 2][i % 2] = x[i % 2] % by[i / 2];\n"
        "    return q[0][0] == 0 && r[0][0] == 47 && q[2][0] == 9 && r[2][0] == 2 &&\n"
        "           (T(-1) > 0 || (q[1][1] == top && r[1][1] == 0 && q[1][0] == T(-47)));\n"
        "}\n"
        "template <class... T> int count(int zero) { return (divides<T>(zero) + ...); }\n" KERNEL
        "out[1] = count<int8_t, uint8_t, short, uint16_t, int, unsigned, long, size_t, __int128_t,"
        "               __uint128_t>(out[0]);\n"
        "int by = 0; if (out[0]) by = out[3]; out[2] = out[1] / by; }";
    assert_ok(run(*state, source, 1, 1));
    assert_int_equal(results[1], 10);

    const int over[] = {7, INT32_MIN, 9}, by[] = {0, -1, 2};
    int got[3];
    assert_ok(kiln_read(kiln_map("int (int a, int b) { return a / b; }",
                                 kiln_upload(*state, "int", KILN_SHAPE(3), over, sizeof over),
                                 kiln_upload(*state, "int", KILN_SHAPE(3), by, sizeof by)),
                        got, sizeof got));
    assert_memory_equal(got, ((int[]){0, INT32_MIN, 4}), sizeof got);
}

static void a_failure_frees_the_blocks_that_wait_for_it(void **state) {
    assert_int_equal(run(*state,
                         KERNEL "__syncthreads(); while (blockIdx.x && !atomicAdd(out, 0)) {}\n"
                                "if (threadIdx.x == 5) __trap(); __syncthreads(); *out = 1; }",
                         16, 32),
                     KILN_ERROR_DEVICE);
    assert_error_has("k.cu:3: __trap()");
    assert_usable(*state);
}

static void running_off_a_functions_end_is_an_error(void **state) {
    const char *source =
        "int pick(unsigned i) { if (i < 9) return 7; }\n" KERNEL "out[threadIdx.x] = pick(threadIdx.x); }";
    assert_ok(run(*state, source, 1, 9));
    assert_int_equal(results[8], 7);
    assert_int_equal(run(*state, source, 1, 10), KILN_ERROR_DEVICE);
    assert_error_has("k.cu:1: the function ended without returning a value, in thread (9, 0, 0)");
    assert_usable(*state);
}

static void the_callers_float_mode_does_not_reach_a_kernel(void **state) {
    fenv_t usual;
    assert_int_equal(fegetenv(&usual) | fesetround(FE_UPWARD), 0);
#ifdef __x86_64__
    enum { FLUSH_DENORMALS = 0x8040 };
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | FLUSH_DENORMALS);
#endif
    kiln_status status = run(*state,
                             KERNEL "volatile float tiny = 0x1p-140f; out[0] = __float_as_int(tiny * 2);\n"
                                    "out[1] = 1 + (tiny + 0x1p-30f) == 1; }",
                             1, 1);
    volatile float one = 1, small = 0x1p-30F, sum = one + small;
    assert_int_equal(fesetenv(&usual), 0);
    assert_ok(status);
    assert_int_equal(results[0], 1024);
    assert_true(results[1]);
    assert_true(sum > 1);
}

static void a_function_without_a_body_is_named(void **state) {
    assert_int_equal(run(*state, "int absent(int);\n" KERNEL "*out = absent(1); }", 1, 1),
                     KILN_ERROR_COMPILE);
    assert_error_has("uses _Z6absenti, which is declared but not defined");
}

static void a_deadlock_is_an_error(void **state) {
    assert_int_equal(run(*state, KERNEL "if (threadIdx.x != 37) __syncwarp();\n__syncthreads(); }", 2, 64),
                     KILN_ERROR_DEVICE);
    assert_error_has("k.cu:2: deadlock");
    assert_error_has("lane 5, which waits at the barrier at k.cu:3");
    assert_int_equal(run(*state, KERNEL "__syncwarp(threadIdx.x ? 7 : 3); }", 1, 3), KILN_ERROR_DEVICE);
    assert_error_has("a warp call with mask 0x00000007");
    assert_int_equal(
        run(*state, "#include <cooperative_groups.h>\n" KERNEL "cooperative_groups::this_grid().sync(); }", 2,
            8),
        KILN_ERROR_DEVICE);
    assert_error_has("k.cu:3: a grid barrier needs a cooperative launch");
    assert_usable(*state);
}

static void printf_reaches_standard_output(void **state) {
    const char *path = support_path(support_temp_dir(), "output");
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(fileno(file), STDOUT_FILENO);
    kiln_status status = run(*state, KERNEL "printf(\"%u:%.1f%s\", threadIdx.x, 0.5f, \";\"); }", 1, 2);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    fclose(file);
    assert_ok(status);
    kiln__text printed = {0};
    assert_ok(kiln__file_read(path, &printed));
    assert_string_equal(kiln__text_string(&printed), "0:0.5;1:0.5;");
    kiln__text_free(&printed);
}

static void gpu_instructions_are_errors_at_their_line(void **state) {
    assert_int_not_equal(
        run(*state, KERNEL "\nasm volatile(\"mov.u32 %0, %%laneid;\"\n: \"=r\"(*out)); }", 1, 1), KILN_OK);
    assert_error_has("k.cu:3");
    assert_error_has("inline PTX cannot run on the CPU");
    assert_int_not_equal(run(*state,
                             "#include <mma.h>\nusing namespace nvcuda::wmma;\n" KERNEL
                             "fragment<accumulator, 16, 16, 16, float> c;\nfill_fragment(c, 0.0f); }",
                             1, 1),
                         KILN_OK);
    assert_error_has("k.cu:5");
    assert_error_has("tensor-core code cannot run on the CPU");
    assert_ok(run(*state,
                  "inline __device__ void unused() { asm(\"exit;\"); }\n" KERNEL
                  "asm volatile(\"\" ::: \"memory\"); }",
                  1, 1));
}

static void launch_bounds_limit_a_block(void **state) {
    kiln_program *program = kiln_compile(
        *state,
        "template <int N> __global__ void __launch_bounds__(2 * N, 4) k(int *out) { *out = blockDim.x; }\n"
        "__global__ void plain(int *out) { *out = 1; }",
        NULL);
    kiln_kernel *kernel = kiln_kernel_get(program, "k<32>");
    assert_int_equal(kiln_attributes_of(kernel).max_block_threads, 64);
    assert_int_equal(kiln_attributes_of(kiln_kernel_get(program, "plain")).max_block_threads, 1024);
    assert_ok(kiln_launch(kernel, KILN_GRID(.threads = KILN_DIM(100000)), results));
    assert_int_equal(results[0], 64);
    assert_int_equal(kiln_launch(kernel, KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(65)), results),
                     KILN_ERROR_ARGUMENT);
}

static void macros_may_hide_names_and_shared_arrays(void **state) {
    assert_ok(run(*state,
                  "#define CALL(a, b) a##b\n#define SCRATCH(T, name) extern __shared__ T name##s[]\n" KERNEL
                  "SCRATCH(int, a); SCRATCH(int, b); *out = CALL(__po, pc)(7) + (as == bs); }",
                  1, 1));
    assert_int_equal(results[0], 4);
}

/* Each of these looks like a loop that can run turn by turn, and is not one or is barely one. */
static void grid_stride_loops_keep_their_meaning(void **state) {
#define LOOP "for (int i = threadIdx.x; i < 10; i += gridDim.x * blockDim.x) "
    static const struct {
        const char *source;
        int sum;
    } cases[] = {
        {KERNEL "int turns = 0;" LOOP "*out += ++turns; }", 30},
        {KERNEL LOOP "{ if (i == 2) break; *out += 1; } }", 6},
        {KERNEL LOOP "{ *out += 1; i += 2; } }", 6},
        {"#define LEAVE return\n" KERNEL LOOP "{ if (i == 2) LEAVE; *out += 1; } }", 6},
        {KERNEL "int first = atomicAdd(out, 100);" LOOP "*out += 1; }", 210},
        {KERNEL LOOP "*out += 1; *out += 100; }", 210},
        {KERNEL "for (int i = threadIdx.x - 7; i < -2; i += gridDim.x * 2) *out += i; }", -25},
        {KERNEL "for (int i = threadIdx.x * 1000; i < 1000000500; i += gridDim.x * 1000000000) *out += 1; }",
         3},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_ok(run(*state, cases[i].source, 1, 2));
        assert_int_equal(results[0], cases[i].sum);
    }
}

static void a_fault_in_a_grid_stride_loop_leaves_no_turn_behind(void **state) {
    kiln_program *program =
        kiln_compile(*state,
                     "__global__ void fails(int *out) {\n"
                     "    for (int i = threadIdx.x; i < 100; i += gridDim.x * blockDim.x) assert(out[i]); }\n"
                     "__global__ void adds(int *out) { out[threadIdx.x] += 1; }",
                     NULL);
    kiln_grid grid = KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(2));
    memset(results, 0, sizeof results);
    kiln_launch(kiln_kernel_get(program, "fails"), grid, results);
    assert_int_equal(kiln_wait(*state), KILN_ERROR_DEVICE);
    assert_ok(kiln_launch(kiln_kernel_get(program, "adds"), grid, results));
    assert_int_equal(results[0], 1);
}

static void a_kernel_with_a_result_is_refused_at_its_line(void **state) {
    assert_int_not_equal(run(*state, "\n__global__ int k(int *out) { return 1; }", 1, 1), KILN_OK);
    assert_error_has("k.cu:2");
    assert_error_has("must return void");
}

/* In a block of three dimensions, and in rounds that go past 2^31. */
static void every_thread_runs_once(void **state) {
    kiln_program *program = kiln_compile(
        *state,
        KERNEL
        "out[((blockIdx.y * 2 + threadIdx.z) * 3 + threadIdx.y) * 85 + blockIdx.x * 5 + threadIdx.x] += 1; }",
        NULL);
    memset(results, 0, sizeof results);
    assert_ok(kiln_launch(kiln_kernel_get(program, "k"),
                          KILN_GRID(.blocks = KILN_DIM(17, 2), .block = KILN_DIM(5, 3, 2)), results));
    for (int i = 0; i < 1024; i++)
        assert_int_equal(results[i], i < 1020);

    assert_ok(run(*state,
                  KERNEL "for (unsigned i = threadIdx.x; i < 3300000000U; i += gridDim.x * 800000000U)"
                         "out[threadIdx.x] += i / 100000000; }",
                  1, 64));
    for (int i = 0; i < 64; i++)
        assert_int_equal(results[i], 80);
}

static void blocks_past_the_loop_limit_run(void **state) {
    enum { BLOCKS = (1 << 23) + 5 };
    assert_ok(run(*state, KERNEL "if (gridDim.x - blockIdx.x <= 10) out[gridDim.x - blockIdx.x] += 1; }",
                  BLOCKS, 2));
    for (int i = 1; i <= 10; i++)
        assert_int_equal(results[i], 2);
}

static kiln_device *open_with(const char *name, const char *value) {
    const char *old = getenv(name);
    char *saved = old ? strdup(old) : NULL;
    setenv(name, value, 1);
    kiln_device *dev = kiln_open("cpu");
    if (saved)
        setenv(name, saved, 1);
    else
        unsetenv(name);
    free(saved);
    assert_made(dev);
    return dev;
}

static void elements_may_be_aligned_beyond_a_cache_line(void **state) {
    enum { COUNT = 40 };
    const char *add = "wide (wide p, wide q) { p.n += q.n; return p; }";
    assert_ok(kiln_define(*state, "struct alignas(128) wide { int n; };"));
    kiln_array *ones = kiln_generate(*state, KILN_SHAPE(COUNT), "wide (int64_t i) { return {i < 99}; }");
    kiln_array *cuts = kiln_upload(*state, "int", KILN_SHAPE(2), ((int[]){0, COUNT}), 2 * sizeof(int));
    kiln_array *made[] = {
        kiln_scan(add, KILN_NONE, ones, 0, KILN_INCLUSIVE), kiln_fold_segments(add, KILN_NONE, ones, cuts),
        kiln_filter("bool (wide w) { return w.n; }", ones),
        kiln_expand("int (wide w) { return 2; }", "wide (wide w, int k) { return w; }", ones)};
    const int64_t sums[] = {COUNT * (COUNT + 1) / 2, COUNT, COUNT, 2 * COUNT};
    for (int i = 0; i < 4; i++) {
        int64_t sum = 0;
        assert_ok(kiln_read(kiln_sum(kiln_field(made[i], "n"), 0), &sum, sizeof sum));
        assert_int_equal(sum, sums[i]);
    }
}

static void clang_works_too(void **state) {
    (void)state;
    char *path = kiln__path_of_program("clang++");
    bool found = path != NULL;
    free(path);
    if (!found)
        skip();
    void *dev = open_with("KILN_CXX", "clang++");
    a_failed_assert_names_its_line_and_thread(&dev);
    a_deadlock_is_an_error(&dev);
    a_division_never_traps(&dev);
    running_off_a_functions_end_is_an_error(&dev);
    gpu_instructions_are_errors_at_their_line(&dev);
    elements_may_be_aligned_beyond_a_cache_line(&dev);
    kiln_close(dev);
}

static void only_a_compile_needs_the_compiler(void **state) {
    (void)state;
    const char *link = support_path(support_temp_dir(), "c++");
    char *real = kiln__path_of_program("c++");
    assert_true(real && symlink(real, link) == 0);
    free(real);
    kiln_device *dev = open_with("KILN_CXX", link);
    char source[128];
    snprintf(source, sizeof source, KERNEL "*out = %d; }", (int)getpid());
    assert_ok(run(dev, source, 1, 1));
    kiln_close(dev);

    assert_int_equal(unlink(link), 0);
    dev = open_with("KILN_CXX", link);
    assert_ok(run(dev, source, 1, 1));
    assert_int_equal(results[0], getpid());
    assert_int_not_equal(run(dev, KERNEL "/* never compiled */ }", 1, 1), KILN_OK);
    assert_error_has("needs a C++ compiler");
    assert_error_has(link);
    kiln_close(dev);
}

static int open_cpu(void **state) { return !(*state = kiln_open("cpu")); }
static int close_cpu(void **state) {
    kiln_close(*state);
    return 0;
}
#define ON_CPU(test) cmocka_unit_test_setup_teardown(test, open_cpu, close_cpu)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CPU(a_failed_assert_names_its_line_and_thread),
        ON_CPU(a_division_never_traps),
        ON_CPU(a_failure_frees_the_blocks_that_wait_for_it),
        ON_CPU(running_off_a_functions_end_is_an_error),
        ON_CPU(the_callers_float_mode_does_not_reach_a_kernel),
        ON_CPU(a_function_without_a_body_is_named),
        ON_CPU(a_deadlock_is_an_error),
        ON_CPU(printf_reaches_standard_output),
        ON_CPU(gpu_instructions_are_errors_at_their_line),
        ON_CPU(launch_bounds_limit_a_block),
        ON_CPU(macros_may_hide_names_and_shared_arrays),
        ON_CPU(grid_stride_loops_keep_their_meaning),
        ON_CPU(a_fault_in_a_grid_stride_loop_leaves_no_turn_behind),
        ON_CPU(a_kernel_with_a_result_is_refused_at_its_line),
        ON_CPU(every_thread_runs_once),
        ON_CPU(blocks_past_the_loop_limit_run),
        cmocka_unit_test(clang_works_too),
        cmocka_unit_test(only_a_compile_needs_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
