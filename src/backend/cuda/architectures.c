/* tests/test_occupancy.c compares all of this with the toolkit's own calculator. */
#include "backend/cuda/architectures.h"

#include "base/integers.h"

#include <stdlib.h>
#include <string.h>

enum { WARP = 32, MOST_BLOCK_THREADS = 1024, REGISTERS = 64 << 10, REGISTER_UNIT = 256, PARTITIONS = 4 };

typedef struct architecture {
    int arch;
    int warps, blocks, barriers; /* on one multiprocessor; barriers are 0 where they never run out */
    int shared_kib, block_shared_kib, block_registers;
    int processors, cache_mib; /* of one well-known GPU */
} architecture;

static const architecture architectures[] = {
    {50, 64, 32, 0, 64, 48, REGISTERS, 5, 2},       {52, 64, 32, 0, 96, 48, REGISTERS, 24, 3},
    {53, 64, 32, 0, 64, 48, REGISTERS / 2, 2, 1},   {60, 64, 32, 0, 64, 48, REGISTERS, 56, 4},
    {61, 64, 32, 0, 96, 48, REGISTERS, 28, 3},      {62, 64, 32, 0, 64, 48, REGISTERS / 2, 2, 1},
    {70, 64, 32, 0, 96, 96, REGISTERS, 80, 6},      {72, 64, 32, 0, 96, 96, REGISTERS, 8, 1},
    {75, 32, 16, 0, 64, 64, REGISTERS, 40, 4},      {80, 64, 32, 0, 164, 163, REGISTERS, 108, 40},
    {86, 48, 16, 0, 100, 99, REGISTERS, 82, 6},     {87, 48, 16, 0, 164, 163, REGISTERS, 16, 4},
    {88, 48, 16, 0, 100, 99, REGISTERS, 12, 1},     {89, 48, 24, 0, 100, 99, REGISTERS, 128, 72},
    {90, 64, 32, 64, 228, 227, REGISTERS, 132, 50}, {100, 64, 32, 64, 228, 227, REGISTERS, 148, 126},
    {101, 48, 24, 24, 228, 227, REGISTERS, 20, 32}, {103, 64, 32, 64, 228, 227, REGISTERS, 148, 126},
    {110, 48, 24, 24, 228, 227, REGISTERS, 20, 32}, {120, 48, 24, 24, 100, 99, REGISTERS, 170, 96},
    {121, 48, 24, 24, 100, 99, REGISTERS, 48, 24},
};

int kiln__cuda_read_arch(const char *target) {
    size_t digits = strncmp(target, "sm_", 3) == 0 ? strspn(target + 3, "0123456789") : 0;
    if (digits < 2 || digits > 3 || !strchr("af", target[3 + digits]) || strlen(target) > 4 + digits)
        return 0;
    return (int)strtol(target + 3, NULL, 10);
}

static const architecture *nearest(int arch) {
    const architecture *a = architectures + sizeof architectures / sizeof *architectures - 1;
    while (a > architectures && a->arch > arch)
        a--;
    return a;
}

void kiln__cuda_typical_traits(int arch, kiln__traits *traits) {
    const architecture *a = nearest(arch);
    traits->processors = a->processors;
    traits->threads_per_processor = a->warps * WARP;
    traits->max_block_threads = MOST_BLOCK_THREADS;
    traits->shared_per_block = (size_t)a->block_shared_kib << 10;
    traits->shared_per_processor = (size_t)a->shared_kib << 10;
    traits->cache_bytes = (size_t)a->cache_mib << 20;
}

static int warp_registers(int64_t registers) {
    return (int)kiln__align((size_t)(registers > 0 ? registers : 1) * WARP, REGISTER_UNIT);
}

/* A block's warps are dealt out to the multiprocessor's partitions, each with its share of the registers. */
int kiln__cuda_largest_block(int arch, int64_t registers) {
    int threads = nearest(arch)->block_registers / warp_registers(registers) / PARTITIONS * PARTITIONS * WARP;
    return threads < MOST_BLOCK_THREADS ? threads : MOST_BLOCK_THREADS;
}

static int blocks_by_registers(const architecture *a, int64_t registers, int warps) {
    int partitions = a->arch == 60 ? 2 : PARTITIONS;
    if (warps > kiln__cuda_largest_block(a->arch, registers) / WARP)
        return 0;
    return REGISTERS / partitions / warp_registers(registers) * partitions / warps;
}

/* From sm_80 the system keeps 1 KiB of each block's. */
static int blocks_by_shared(const architecture *a, size_t fixed, size_t dynamic) {
    size_t most = (size_t)a->block_shared_kib << 10;
    if (dynamic > most || fixed + dynamic > most)
        return 0;
    size_t taken =
        a->arch < 80 ? kiln__align(fixed + dynamic, 256) : kiln__align(fixed + dynamic + 1024, 128);
    return taken ? (int)(((size_t)a->shared_kib << 10) / taken) : INT32_MAX;
}

typedef struct question {
    const architecture *a;
    const kiln_resources *kernel;
    size_t shared;
} question;

/* Among equal limits it names the first, so a full multiprocessor is limited by its threads. */
static kiln_occupancy answer(const question *q, int threads) {
    const architecture *a = q->a;
    const kiln_resources *kernel = q->kernel;
    int warps = (threads - 1) / WARP + 1;
    int by_registers = blocks_by_registers(a, kernel->registers, warps);
    bool over_bounds = threads > MOST_BLOCK_THREADS || (by_registers && threads > kernel->max_block_threads);
    const struct {
        const char *name;
        int blocks;
    } limits[] = {
        {"threads", over_bounds ? 0 : a->warps / warps},
        {"blocks", a->blocks},
        {"registers", by_registers},
        {"shared memory", blocks_by_shared(a, (size_t)kernel->shared_bytes, q->shared)},
        {"barriers", a->barriers && kernel->barriers ? a->barriers / (int)kernel->barriers : INT32_MAX},
    };
    size_t tightest = 0;
    for (size_t i = 1; i < sizeof limits / sizeof *limits; i++)
        tightest = limits[i].blocks < limits[tightest].blocks ? i : tightest;
    int blocks = limits[tightest].blocks;
    return (kiln_occupancy){sizeof(kiln_occupancy), threads, blocks, (double)(blocks * warps) / a->warps,
                            limits[tightest].name};
}

static int resident_blocks(void *context, int threads) { return (int)answer(context, threads).blocks; }

kiln_status kiln__cuda_occupancy(const kiln_resources *kernel, int block_threads, size_t shared,
                                 kiln_occupancy *occupancy) {
    int arch = kiln__cuda_read_arch(kernel->target);
    question q = {nearest(arch), kernel, shared};
    if (q.a->arch != arch)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "this version of kiln does not know the limits of %s",
                          kernel->target);
    if (!block_threads)
        block_threads = kiln__cuda_choose_block((int)kernel->max_block_threads, resident_blocks, &q);
    *occupancy = answer(&q, block_threads);
    return KILN_OK;
}

/* Of the powers of two that keep the most threads resident, the nearest to 256. The driver's own choice is
 * the largest block, which leaves multiprocessors idle for longer at the end of a grid. */
int kiln__cuda_choose_block(int largest, int (*resident)(void *context, int threads), void *context) {
    static const int sizes[] = {256, 128, 512, 1024, 64, WARP};
    int best = largest, most_resident = 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        int blocks = sizes[i] <= largest ? resident(context, sizes[i]) : 0;
        if (blocks < 0)
            return -1;
        if (blocks * sizes[i] > most_resident + most_resident / 8) {
            most_resident = blocks * sizes[i];
            best = sizes[i];
        }
    }
    return best;
}
