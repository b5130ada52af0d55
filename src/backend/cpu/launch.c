/* Deals a launch's blocks out to the cores. Each core has a share of its own, the same at each launch, so it
 * finds that memory in its cache; then it helps with the others'. Blocks that wait for earlier ones are one
 * share. A share goes out in rising order, so the lowest unfinished block is never left without a core. */
#include "backend/cpu/cpu.h"

#include "base/thread.h"
#include "base/workers.h"

/* Less work than this is done sooner than the other cores could join in. */
#define SOLO_SECONDS 4e-6

/* In a shorter launch, looking for others to help would cost more than any imbalance. */
#define BRIEF_SECONDS 60e-6

/* A claim is large enough for the prefetchers, and small enough to balance the load. */
enum { CLAIM_THREADS = 1 << 17, CLAIMS_PER_CORE = 8, MAX_SHARES = 128, CACHE_LINE = 64 };

typedef struct share {
    _Alignas(CACHE_LINE) _Atomic uint64_t next;
    uint64_t end;
} share;

typedef struct deal {
    kiln__cpu_job job;
    uint64_t blocks, threads, claim, long_claim;
    int share_count;
    bool helps; /* a core that has done its own share goes on to the others */
    share *shares;
} deal;

static uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static void note_speed(deal *d, double seconds, uint64_t blocks) {
    atomic_store_explicit(&d->job.entry->seconds_per_thread, (float)(seconds / (double)(blocks * d->threads)),
                          memory_order_relaxed);
}

/* Blocks that wait may wait for their neighbours, which had better be running too. In a grid-stride loop, a
 * claim's threads are all the neighbouring elements that one round takes. */
static uint64_t next_claim(const deal *d) {
    if (atomic_load_explicit(&d->job.entry->waits, memory_order_relaxed))
        return 1;
    return atomic_load_explicit(&d->job.entry->strides, memory_order_relaxed) ? d->long_claim : d->claim;
}

/* Adds the blocks that it ran to `done`. False after a failure. */
static bool take_share(deal *d, share *from, uint64_t *done) {
    while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
        uint64_t count = next_claim(d);
        uint64_t first = atomic_fetch_add_explicit(&from->next, count, memory_order_relaxed);
        uint64_t end = least(first + count, from->end);
        if (first >= end)
            break;
        if (!kiln__cpu_run_blocks(&d->job, first, end))
            return false;
        *done += end - first;
    }
    return true;
}

static void take_claims(void *context, int rank) {
    deal *d = context;
    bool timed = rank == 0 && !d->job.entry->is_tasks;
    double start = timed ? kiln__now() : 0;
    uint64_t done = 0;
    for (int turn = 0; turn < (d->helps ? d->share_count : 1); turn++)
        if (!take_share(d, &d->shares[(rank + turn) % d->share_count], &done))
            break;
    if (timed && done)
        note_speed(d, kiln__now() - start, done);
}

static void run_on_team(deal *d, uint64_t first) {
    kiln__cpu_entry *entry = d->job.entry;
    uint64_t count = d->blocks - first, members = least((uint64_t)kiln__team_size(), count);
    if (!entry->is_tasks)
        d->claim = least((count - 1) / (members * CLAIMS_PER_CORE) + 1, CLAIM_THREADS / d->threads);
    bool any_order =
        !entry->image &&
        (entry->is_tasks ? entry->is_unordered : !atomic_load_explicit(&entry->waits, memory_order_relaxed));
    uint64_t parts = any_order ? least(members, MAX_SHARES) : 1;
    /* The kernel's last launch says how long this one may take. */
    float each = atomic_load_explicit(&entry->seconds_per_block, memory_order_relaxed);
    d->helps = parts < members || each <= 0 || each * (double)count > BRIEF_SECONDS;
    d->claim = d->helps ? d->claim : count;
    d->long_claim = least((count - 1) / members + 1, CLAIM_THREADS / d->threads);
    share shares[MAX_SHARES];
    for (uint64_t i = 0; i < parts; i++) {
        atomic_init(&shares[i].next, first);
        shares[i].end = first += count / parts + (i < count % parts);
    }
    d->shares = shares;
    d->share_count = (int)parts;
    double start = kiln__now();
    kiln__team_run((int)members, take_claims, d);
    float took = (float)((kiln__now() - start) / (double)count);
    if (took < 0.7F * each || took > 1.4F * each) /* a store takes the entry out of every core's cache */
        atomic_store_explicit(&entry->seconds_per_block, took, memory_order_relaxed);
    d->shares = NULL;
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
        uint64_t done = d.job.entry->is_tasks ? 0 : start_alone(&d);
        if (done < d.blocks)
            run_on_team(&d, done);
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
