/* Deals a launch's blocks out to the cores, in rising order, so that a block may wait for an earlier one. */
#include "backend/cpu/cpu.h"

#include "base/host.h"
#include "base/thread.h"
#include "base/workers.h"

/* Less work than this is done sooner than the other cores could join in. */
#define SOLO_SECONDS 4e-6

/* A claim is large enough for the prefetchers, and small enough to balance the load. */
enum { CLAIM_THREADS = 1 << 17, CLAIMS_PER_CORE = 8 };

typedef struct deal {
    kiln__cpu_job job;
    uint64_t blocks, threads, claim;
    _Atomic uint64_t next;
} deal;

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static void note_speed(deal *d, double seconds, uint64_t blocks) {
    atomic_store_explicit(&d->job.entry->seconds_per_thread, (float)(seconds / (double)(blocks * d->threads)),
                          memory_order_relaxed);
}

static void take_claims(void *context, int rank) {
    deal *d = context;
    bool timed = rank == 0 && !d->job.entry->is_tasks;
    double start = timed ? kiln__now() : 0;
    uint64_t done = 0;
    for (;;) {
        /* Blocks that wait may wait for their neighbours, which had better be running too. */
        uint64_t count = atomic_load_explicit(&d->job.entry->waits, memory_order_relaxed) ? 1 : d->claim;
        uint64_t first = atomic_fetch_add_explicit(&d->next, count, memory_order_relaxed);
        uint64_t end = least(first + count, d->blocks);
        if (first >= d->blocks || !kiln__cpu_run_blocks(&d->job, first, end))
            break;
        done += end - first;
    }
    if (timed && done)
        note_speed(d, kiln__now() - start, done);
}

/* Runs blocks on the caller for as long as the launch looks small. Its arguments may have made it slower than
 * the last one, so a first few blocks are timed. Returns how many are done. */
static uint64_t start_alone(deal *d) {
    double guess = atomic_load_explicit(&d->job.entry->seconds_per_thread, memory_order_relaxed);
    if (guess < 0 || guess * (double)d->blocks * (double)d->threads > SOLO_SECONDS)
        return 0;
    uint64_t sample = (d->blocks + 15) / 16;
    double start = kiln__now();
    if (!kiln__cpu_run_blocks(&d->job, 0, sample))
        return d->blocks;
    double seconds = kiln__now() - start;
    if (seconds > SOLO_SECONDS)
        return sample;
    kiln__cpu_run_blocks(&d->job, sample, d->blocks);
    note_speed(d, kiln__now() - start, d->blocks);
    return d->blocks;
}

static void run_own_block(void *context, int rank) {
    kiln__cpu_run_blocks(context, (uint64_t)rank, (uint64_t)rank + 1);
}

static kiln_status outcome(kiln__cpu_job *job) {
    kiln__failure *failure = job->failure;
    if (!failure)
        return KILN_OK;
    kiln_status status = kiln__failure_raise(failure);
    kiln__failure_release(failure);
    return status;
}

kiln_status kiln__cpu_launch(const kiln__launch *launch) {
    deal d = {.job = {.launch = launch, .entry = (kiln__cpu_entry *)launch->entry},
              .blocks = (uint64_t)launch->blocks[0] * launch->blocks[1] * launch->blocks[2],
              .threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2],
              .claim = 1};
    if (!d.blocks || !d.threads)
        return KILN_OK;
    if (d.threads > KILN__CPU_MAX_BLOCK || launch->shared > KILN__CPU_MAX_SHARED)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "a block on the CPU has at most %d threads and %zu shared bytes",
                          KILN__CPU_MAX_BLOCK, KILN__CPU_MAX_SHARED);

    kiln_status status = KILN_OK;
    if (d.blocks == 1) {
        kiln__cpu_run_blocks(&d.job, 0, 1);
    } else if (launch->cooperative) {
        status = kiln__threads_run((int)d.blocks, run_own_block, &d.job);
    } else {
        uint64_t done = d.job.entry->is_tasks ? 0 : start_alone(&d), cores = (uint64_t)kiln__team_size();
        if (!d.job.entry->is_tasks && done < d.blocks)
            d.claim = least((d.blocks - 1) / (cores * CLAIMS_PER_CORE) + 1, CLAIM_THREADS / d.threads);
        atomic_init(&d.next, done);
        if (done < d.blocks)
            kiln__team_run((int)least(cores, d.blocks - done), take_claims, &d);
    }
    return status ? status : outcome(&d.job);
}

kiln_status kiln__cpu_read_bound(kiln__cpu_entry *entry) {
    /* The kernel copies its arguments first, and ignores them. */
    enum { MOST_ARGUMENTS = 1024, MOST_BYTES = 32768 };
    static char zeros[MOST_BYTES];
    unsigned bound = 0;
    kiln__cpu_job job = {.entry = entry, .bound = &bound};
    if (entry->code->is_bounded) {
        void *args[MOST_ARGUMENTS];
        for (size_t i = 0; i < MOST_ARGUMENTS; i++)
            args[i] = zeros;
        job.launch = &(kiln__launch){.blocks = {1, 1, 1}, .block = {1, 1, 1}, .args = args};
        kiln__cpu_run_blocks(&job, 0, 1);
    }
    entry->max_threads = bound && bound < KILN__CPU_MAX_BLOCK ? bound : KILN__CPU_MAX_BLOCK;
    return outcome(&job);
}
