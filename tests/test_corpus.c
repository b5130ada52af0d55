/* Kernels of the kinds that people write, on each device, against serial references. */
#include "support/support.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT = 4096, SIDE = 64, N = COUNT - 37, SHARED_BYTES = 8192 };

static int in[COUNT], want[COUNT];

/* ---- References. Each fills `want`, which starts as zeros; `size` is a length or that of a group. ---- */

#define EACH(limit) for (int i = 0; i < (limit); i++)

static void doubled(int size) { EACH(size) want[i] = 2 * in[i] + 1; }
static void strided_sums(int size) { EACH(N) want[i] = in[i] + (i >= size ? want[i - size] : 0); }
static void transposed(int size) { EACH(COUNT) want[i % size * size + i / size] = in[i]; }
static void reversed(int size) { EACH(COUNT / size * size) want[i] = in[i + size - 1 - 2 * (i % size)]; }
static void total(int size) { EACH(size) want[0] += in[i]; }
static void counted(int size) { EACH(size) want[in[i]]++; }
static void scanned(int size) { EACH(COUNT) want[i] = in[i] + (i % size ? want[i - 1] : 0); }
static void scanned_from_one(int size) { EACH(size) want[i] = in[i] + 1 + (i ? want[i - 1] : 0); }

static void scanned_backward(int size) {
    for (int i = COUNT; i--;)
        want[i] = in[i] + ((i + 1) % size ? want[i + 1] : 1);
}

static void neighbours(int size) {
    for (int r = 1; r < size - 1; r++)
        for (int i = r * size + 1; i < (r + 1) * size - 1; i++)
            want[i] = in[i - 1] + in[i + 1] + in[i - size] + in[i + size];
}

static void squared(int size) {
    for (int k = 0; k < size; k++)
        EACH(COUNT) want[i] += in[i - i % size + k] * in[k * size + i % size];
}

static void smoothed(int size) {
    static const int weights[] = {1, 4, 6, 4, 1};
    for (int k = -2; k <= 2; k++)
        EACH(size) want[i] += weights[k + 2] * in[i + k < 0 ? 0 : i + k >= size ? size - 1 : i + k];
}

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void sorted(int size) {
    memcpy(want, in, sizeof in);
    EACH(COUNT / size) qsort(want + i * size, (size_t)size, sizeof *want, compare);
}

static void divisors(int size) {
    for (int k = 1; k <= size; k++)
        EACH(COUNT) want[i] = size % k == 0 && in[i] % k == 0 ? k : want[i];
}

static void summaries(int size) {
    EACH(size) {
        int v = in[i] + 1, *bins = want + 8 * (v % 16);
        bins[0] = v > bins[0] ? v : bins[0];
        bins[1] = -bins[0];
        bins[2] |= v;
        bins[3] ^= v;
        bins[4] -= v;
        bins[5] = (bins[5] + 1) % 7;
        bins[6] = (bins[6] + 6) % 7;
    }
}

static void near_particles(int size) {
    for (int k = 0; k < size; k++) {
        EACH(size) {
            int dx = in[2 * i] - in[2 * k], dy = in[2 * i + 1] - in[2 * k + 1];
            want[i] += dx * dx + dy * dy <= 420;
        }
    }
}

static void odd_ones_first(int size) {
    int next = 0;
    EACH(COUNT) {
        next = i % size ? next : i;
        if (in[i] & 1)
            want[next++] = in[i];
    }
}

static void any_small(int size) {
    for (int k = 0; k < size; k++)
        EACH(COUNT) want[i] |= in[i - i % size + k] < 10;
}

/* ---- Running ---- */

typedef struct sample {
    const char *kernel;
    void (*reference)(int size);
    int size;
    kiln_dim blocks, block;
} sample;

#define ROW(blocks, threads)                                                                                 \
    {blocks, 1, 1}, { threads, 1, 1 }
#define SQUARE                                                                                               \
    {4, 4, 1}, { 16, 16, 1 }
#define RUN(state, file, samples) run(*(state), file, samples, sizeof(samples) / sizeof *(samples))

static void run(kiln_device *dev, const char *path, const sample *samples, size_t count) {
    unsigned seed = 1;
    EACH(COUNT) in[i] = (int)((seed = seed * 1664525 + 1013904223) >> 24);
    kiln_program *program = kiln_compile_file(dev, path, NULL);
    kiln_array *input = kiln_upload(dev, "int", KILN_SHAPE(COUNT), in, sizeof in);
    for (const sample *s = samples; s < samples + count; s++) {
        static int got[COUNT];
        memset(want, 0, sizeof want);
        s->reference(s->size);
        kiln_array *output = kiln_zeros(dev, "int", KILN_SHAPE(COUNT));
        kiln_grid grid = KILN_GRID(.blocks = s->blocks, .block = s->block, .shared = SHARED_BYTES,
                                   .cooperative = strcmp(s->kernel, "grid_transpose") == 0);
        assert_ok(kiln_launch(kiln_kernel_get(program, s->kernel), grid, input, output, N));
        assert_ok(kiln_read(output, got, sizeof got));
        EACH(COUNT) {
            if (got[i] != want[i])
                fail_msg("%s: element %d is %d, not %d", s->kernel, i, got[i], want[i]);
        }
    }
}

static void runs_kernels_without_barriers(void **state) {
    static const sample samples[] = {
        {"saxpy", doubled, N, ROW(41, 100)},
        {"saxpy", doubled, N, ROW(1400, 3)},
        {"grid_stride", doubled, N, ROW(3, 64)},
        {"grid_stride", doubled, N, ROW(1, 1)},
        {"grid_stride", doubled, N, ROW(50, 1024)},
        {"grid_stride_chain", strided_sums, 192, ROW(3, 64)},
        {"stencil", neighbours, SIDE, SQUARE},
        {"naive_product", squared, SIDE, SQUARE},
        {"naive_transpose", transposed, SIDE, SQUARE},
        {"volume", doubled, N, {2, 4, 8}, {8, 4, 2}},
        {"vector_loads", reversed, 4, ROW(8, 128)},
        {"convolution", smoothed, N, ROW(16, 256)},
        {"local_sort", sorted, 4, ROW(8, 128)},
        {"recursion", divisors, 120, ROW(16, 256)},
        {"mathematics", doubled, COUNT, ROW(16, 256)},
        {"halves", doubled, COUNT, ROW(16, 256)},
        {"histogram", counted, N, ROW(16, 256)},
        {"extremes", summaries, COUNT, ROW(16, 256)},
        {"compare_and_swap", total, N, ROW(16, 256)},
        {"spin_lock", total, N, ROW(16, 256)},
        {"backward_chain", scanned_backward, 64, ROW(64, 64)},
    };
    RUN(state, "tests/corpus/plain.cu", samples);
}

static void runs_kernels_with_barriers(void **state) {
    static const sample samples[] = {
        {"tiled_product", squared, SIDE, SQUARE},
        {"tiled_transpose", transposed, SIDE, {2, 2, 1}, {32, 8, 1}},
        {"tree_sum", total, N, ROW(4, 1024)},
        {"last_block_sum", total, N, ROW(32, 128)},
        {"early_return", total, N, ROW(32, 128)},
        {"doubling_scan", scanned, 256, ROW(16, 256)},
        {"tree_scan", scanned, 512, ROW(8, 512)},
        {"chained_scan", scanned_from_one, COUNT, ROW(32, 128)},
        {"bitonic_sort", sorted, 1024, ROW(4, 1024)},
        {"radix_sort", sorted, 256, ROW(16, 256)},
        {"odd_even_sort", sorted, 64, ROW(64, 64)},
        {"shared_histogram", counted, N, ROW(3, 256)},
        {"halo_convolution", smoothed, N, ROW(41, 100)},
        {"particles", near_particles, COUNT / 2, ROW(16, 128)},
    };
    RUN(state, "tests/corpus/blocks.cu", samples);
}

static void runs_kernels_with_warp_calls(void **state) {
    static const sample samples[] = {
        {"shuffle_sum", total, N, ROW(16, 256)},
        {"shuffle_scan", scanned, 8, ROW(16, 256)},
        {"butterfly_reverse", reversed, 4, ROW(16, 256)},
        {"partial_warp", reversed, 20, ROW(205, 20)},
        {"warp_sort", sorted, 32, ROW(16, 256)},
        {"ballot_compaction", odd_ones_first, 32, ROW(16, 256)},
        {"half_votes", any_small, 16, ROW(16, 256)},
        {"matched_histogram", counted, N, ROW(16, 256)},
        {"active_sum", total, N, ROW(16, 256)},
        {"last_warp_sum", total, N, ROW(32, 128)},
        {"tile_sum", total, N, ROW(16, 256)},
        {"tile_scan", scanned, 8, ROW(16, 256)},
        {"coalesced_sum", total, N, ROW(16, 256)},
        {"grid_transpose", transposed, SIDE, ROW(3, 64)},
    };
    RUN(state, "tests/corpus/warps.cu", samples);
}

static void intrinsics_agree_at_their_edges(void **state) {
    kiln_array *failed = kiln_zeros(*state, "int", KILN_SHAPE(1));
    kiln_program *program = kiln_compile_file(*state, "tests/corpus/intrinsics.cu", NULL);
    assert_ok(kiln_launch(kiln_kernel_get(program, "intrinsics"),
                          KILN_GRID(.blocks = KILN_DIM(1), .block = KILN_DIM(1)), 1, failed));
    int line = -1;
    assert_ok(kiln_read(failed, &line, sizeof line));
    assert_int_equal(line, 0);
}

/* Where there is no GPU, this still shows that the corpus is real CUDA. */
static void compiles_for_a_gpu(void **state) {
    (void)state;
    static const char *const paths[] = {"tests/corpus/plain.cu", "tests/corpus/blocks.cu",
                                        "tests/corpus/intrinsics.cu", "tests/corpus/warps.cu"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        kiln_binary *binary = kiln_compile_file_for("sm_90", paths[i], NULL);
        if (!binary && (kiln__last_status() == KILN_ERROR_UNAVAILABLE ||
                        (strstr(kiln_error(), "cooperative_groups.h") && strstr(kiln_error(), "cannot"))))
            skip();
        assert_made(binary);
        assert_true(binary->cubin_bytes > 0);
        kiln_binary_free(binary);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_kernels_without_barriers), cmocka_unit_test(runs_kernels_with_barriers),
        cmocka_unit_test(runs_kernels_with_warp_calls), cmocka_unit_test(intrinsics_agree_at_their_edges)};
    const struct CMUnitTest offline[] = {cmocka_unit_test(compiles_for_a_gpu)};
    return RUN_ON_EACH_DEVICE(tests) | cmocka_run_group_tests(offline, NULL, NULL);
}
