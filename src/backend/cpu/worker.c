/* Runs blocks on one host thread, in the way that kiln/cpu/abi.h describes. All of a module's code runs on
 * the worker's own stacks, so a failure can leave it at once by switching home. */
#include "backend/cpu/cpu.h"

#include "backend/cpu/check/check.h"
#include "backend/fault.h"
#include "base/host.h"
#include "base/pages.h"
#include "base/thread.h"
#include "kiln/cpu/switch.h"

#include <stdlib.h>

/* A GPU thread has at most 512 KiB of its own. The memory is only addresses until it is touched. */
#define GUARD_BYTES ((size_t)64 << 10)
#define STACK_BYTES ((size_t)704 << 10)
#define MAIN_STACK_BYTES ((size_t)16 << 20)
#define HOME_BYTES (MAIN_STACK_BYTES + GUARD_BYTES + KILN__CPU_MAX_SHARED + GUARD_BYTES)

typedef struct worker {
    kiln__cpu_worker view; /* what the module sees */
    kiln__cpu_job *job;
    uint64_t first, end;
    unsigned threads, warp_count, polling_rounds;

    kiln__cpu_fiber home, main;
    kiln__cpu_fiber *origin; /* the thread that waited first, which runs on the main stack */
    kiln__cpu_warp warps[KILN__CPU_MAX_BLOCK / 32];

    char *memory; /* the main stack, then dynamic shared memory */
    unsigned capacity;
    kiln__cpu_fiber *fibers;
    char *stacks;

    kiln__checker *checker; /* in use while `view` has checks */
    unsigned serial_rank;
} worker;

static _Thread_local worker *this_worker;

/* ---- Failures ---- */

static void keep_failure(kiln__cpu_job *job, uint64_t block) {
    kiln__failure *failure = kiln__failure_save();
    while (atomic_flag_test_and_set(&job->failing))
        kiln__yield();
    if (!job->failure || block <= job->failed_block) {
        job->failed_block = block;
        failure = atomic_exchange(&job->failure, failure);
    }
    atomic_flag_clear(&job->failing);
    kiln__failure_release(failure);
}

static bool has_failed(kiln__cpu_job *job) {
    return atomic_load_explicit(&job->failure, memory_order_relaxed) != NULL;
}

static uint64_t current_block(const worker *w) {
    const unsigned *at = w->view.at, *grid = w->view.grid;
    return ((uint64_t)at[2] * grid[1] + at[1]) * grid[0] + at[0];
}

static bool must_stop(const worker *w) {
    return has_failed(w->job) &&
           (!w->view.checks || w->view.grid_arrivals || w->job->failed_block < current_block(w));
}

static void report(worker *w, const unsigned *thread, const char *what, kiln__cpu_site site) {
    kiln__text text = {0};
    kiln__place_write(site.file, site.line, &text);
    kiln__text_printf(&text, ": %s", what);
    kiln__thread_write(thread, w->view.at, w->job->launch->label, &text);
    kiln__fail_with_text(KILN_ERROR_DEVICE, &text);
    keep_failure(w->job, current_block(w));
}

KILN__LEAVES_BY_SWITCH _Noreturn static void abandon(worker *w) {
    kiln__cpu_switch(&w->main, &w->home);
    __builtin_unreachable();
}

KILN__LEAVES_BY_SWITCH static void quit(void) { abandon(this_worker); }

KILN__LEAVES_BY_SWITCH static void fail(kiln__cpu_worker *view, const unsigned *thread, const char *what,
                                        kiln__cpu_site site) {
    worker *w = (worker *)view;
    report(w, thread, what, site);
    abandon(w);
}

KILN__LEAVES_BY_SWITCH static void fail_with(kiln__cpu_worker *view, const kiln_fault *fault) {
    worker *w = (worker *)view;
    kiln__fail_with_fault(fault, NULL, w->job->launch->label);
    keep_failure(w->job, current_block(w));
    abandon(w);
}

static unsigned lowest(unsigned lanes) { return (unsigned)__builtin_ctz(lanes); }

/* The lanes that keep `lane`'s warp call from ending. */
static unsigned awaited(const kiln__cpu_warp *warp, const kiln__cpu_fiber *lanes, unsigned lane) {
    unsigned wanted = lanes[lane].mask & warp->live, missing = wanted & ~warp->meeting;
    for (unsigned rest = wanted & warp->meeting; rest; rest &= rest - 1)
        if ((lanes[lowest(rest)].mask & warp->live) != wanted)
            missing |= 1U << lowest(rest);
    return missing;
}

static void report_deadlock(worker *w, unsigned index) {
    const kiln__cpu_warp *warp = &w->warps[index];
    const kiln__cpu_fiber *lanes = w->fibers + 32 * index, *stuck = &lanes[lowest(warp->meeting)];
    unsigned lane = lowest(awaited(warp, lanes, lowest(warp->meeting)));
    kiln__text what = {0};
    kiln__text_printf(&what, "deadlock: this warp call with mask 0x%08x waits for lane %u, which waits at ",
                      stuck->mask, lane);
    if (warp->meeting >> lane & 1)
        kiln__text_printf(&what, "a warp call with mask 0x%08x", lanes[lane].mask);
    else
        kiln__text_add(&what, "the barrier");
    kiln__text_add(&what, " at ");
    kiln__place_write(lanes[lane].site.file, lanes[lane].site.line, &what);
    report(w, stuck->index, kiln__text_string(&what), stuck->site);
    kiln__text_free(&what);
}

/* ---- Scheduling ---- */

static unsigned lanes_at_site(const kiln__cpu_warp *warp, const kiln__cpu_fiber *lanes, kiln__cpu_site site) {
    unsigned group = 0;
    for (unsigned rest = warp->meeting; rest; rest &= rest - 1) {
        const kiln__cpu_fiber *other = &lanes[lowest(rest)];
        if (!other->mask && other->site.line == site.line && other->site.file == site.file)
            group |= 1U << lowest(rest);
    }
    return group;
}

static void hold_meeting(kiln__cpu_warp *warp, kiln__cpu_fiber *lanes, unsigned group) {
    unsigned ballot = 0;
    for (unsigned rest = group; rest; rest &= rest - 1) {
        unsigned lane = lowest(rest);
        warp->values[lane] = lanes[lane].value;
        ballot |= (unsigned)(lanes[lane].value != 0) << lane;
    }
    for (unsigned rest = group; rest; rest &= rest - 1) {
        lanes[lowest(rest)].mask = group;
        lanes[lowest(rest)].ballot = ballot;
    }
    warp->meeting &= ~group;
}

/* Ends each warp call whose lanes have all come, and returns those lanes. */
static unsigned hold_meetings(kiln__cpu_warp *warp, kiln__cpu_fiber *lanes) {
    unsigned before = warp->meeting;
    for (unsigned rest = before; rest;) {
        unsigned lane = lowest(rest), group = (lanes[lane].mask & warp->live) | 1U << lane;
        if (!lanes[lane].mask)
            group = lanes_at_site(warp, lanes, lanes[lane].site);
        else if (awaited(warp, lanes, lane))
            group = 0;
        hold_meeting(warp, lanes, group);
        rest &= (rest - 1) & ~group;
    }
    return before & ~warp->meeting;
}

static kiln__cpu_fiber **append(kiln__cpu_fiber **tail, kiln__cpu_fiber *lanes, unsigned chosen) {
    for (; chosen; chosen &= chosen - 1) {
        *tail = &lanes[lowest(chosen)];
        tail = &(*tail)->next;
    }
    *tail = NULL;
    return tail;
}

/* Lists the threads that can go on while the rest stay at the barrier. */
static void list_stragglers(worker *w) {
    kiln__cpu_fiber **tail = &w->view.head;
    unsigned polling = 0;
    for (unsigned i = 0; i < w->warp_count; i++) {
        kiln__cpu_warp *warp = &w->warps[i];
        kiln__cpu_fiber *lanes = w->fibers + 32 * i;
        unsigned met = hold_meetings(warp, lanes);
        for (unsigned rest = w->view.checks ? met : 0; rest; rest &= ~lanes[lowest(rest)].mask)
            kiln__checker_meeting(w->checker, i, lanes[lowest(rest)].mask);
        tail = append(tail, lanes, met | warp->polling);
        polling |= warp->polling;
        warp->polling = 0;
    }
    /* They may wait for a block whose host thread has no core. */
    if (polling && ++w->polling_rounds % 16 == 0)
        kiln__yield();
}

/* Called when every fiber of the list has had its turn. */
static kiln__cpu_fiber *schedule(kiln__cpu_worker *view) {
    worker *w = (worker *)view;
    if (must_stop(w))
        return &w->home;
    if (view->irregular) {
        list_stragglers(w);
        if (w->view.head)
            return w->view.head;
        kiln__cpu_fiber **tail = &w->view.head;
        for (unsigned i = 0; i < w->warp_count; i++) {
            if (w->warps[i].meeting) {
                report_deadlock(w, i);
                return &w->home;
            }
            tail = append(tail, w->fibers + 32 * i, w->warps[i].live);
        }
        view->irregular = false;
    }
    if (view->checks && !kiln__checker_barrier(w->checker))
        return &w->home;
    view->tally = view->votes;
    view->votes = 0;
    return w->view.head ? w->view.head : w->origin;
}

/* Only the origin comes back from here, once all the others have ended too. */
KILN__LEAVES_BY_SWITCH static void end_thread(worker *w, kiln__cpu_fiber *self) {
    w->warps[self->rank / 32].live &= ~(1U << self->rank % 32);
    w->view.irregular = true;
    kiln__cpu_switch(self, self->next ? self->next : schedule(&w->view));
}

KILN__LEAVES_BY_SWITCH static void start_thread(kiln__cpu_fiber *from, kiln__cpu_fiber *self) {
    (void)from;
    worker *w = this_worker;
    w->view.current = self;
    w->job->entry->code->run_thread(&w->view, self->index[0], self->index[1], self->index[2]);
    end_thread(w, self);
}

static void aim(kiln__cpu_fiber *fiber, void (*function)(kiln__cpu_fiber *, kiln__cpu_fiber *), char *top) {
    fiber->pc = (void *)function;
    fiber->fp = NULL;
    fiber->sp = top - 16;
#ifdef __x86_64__
    fiber->sp = top - 8; /* as after a call */
#endif
}

static void free_fibers(worker *w) {
    kiln__pages_free(w->stacks, w->capacity * STACK_BYTES);
    free(w->fibers);
    w->capacity = 0;
}

static bool reserve_fibers(worker *w) {
    free_fibers(w);
    w->capacity = w->warp_count * 32;
    w->fibers = calloc(w->capacity, sizeof *w->fibers);
    w->stacks = kiln__pages_sparse(w->capacity * STACK_BYTES);
    if (!w->fibers || !w->stacks) {
        free_fibers(w);
        w->fibers = NULL;
        w->stacks = NULL;
        kiln__fail(KILN_ERROR_MEMORY, "out of host memory for the stacks of a block of %u threads",
                   w->threads);
        keep_failure(w->job, 0);
        return false;
    }
    for (unsigned rank = 0; rank < w->capacity; rank++)
        kiln__pages_guard(w->stacks + rank * STACK_BYTES, GUARD_BYTES);
    return true;
}

/* Stacks whose tops were a whole number of pages apart would all compete for a few sets of each cache. */
static char *stack_top(const worker *w, unsigned rank) {
    return w->stacks + (rank + 1) * STACK_BYTES - rank * 192 % 65536;
}

KILN__LEAVES_BY_SWITCH static kiln__cpu_fiber *split(kiln__cpu_worker *view, unsigned x, unsigned y,
                                                     unsigned z) {
    worker *w = (worker *)view;
    if (w->capacity < w->threads && !reserve_fibers(w))
        abandon(w);
    unsigned first = (z * view->block[1] + y) * view->block[0] + x;
    for (unsigned i = 0; i < w->warp_count; i++)
        w->warps[i].live = w->warps[i].meeting = w->warps[i].polling = 0;
    for (unsigned rank = first; rank < w->threads; rank++) {
        kiln__cpu_fiber *fiber = &w->fibers[rank];
        aim(fiber, start_thread, stack_top(w, rank));
        fiber->next = rank + 1 < w->threads ? fiber + 1 : NULL;
        fiber->index[0] = x, fiber->index[1] = y, fiber->index[2] = z;
        fiber->rank = rank;
        w->warps[rank / 32].live |= 1U << rank % 32;
        if (++x == view->block[0])
            x = 0, y++;
        if (y == view->block[1])
            y = 0, z++;
    }
    view->irregular = false;
    return w->view.head = w->origin = &w->fibers[first];
}

/* ---- Blocks ---- */

/* A store would take the entry out of every core's cache. */
static void note(atomic_bool *seen) {
    if (!atomic_load_explicit(seen, memory_order_relaxed))
        atomic_store_explicit(seen, true, memory_order_relaxed);
}

KILN__LEAVES_BY_SWITCH static void run_threads(worker *w) {
    kiln__cpu_worker *view = &w->view;
    w->serial_rank = 0;
    if (view->checks && (must_stop(w) || !kiln__checker_begin_block(w->checker)))
        abandon(w);
    for (unsigned z = 0; z < view->block[2] && !view->current; z++)
        for (unsigned y = 0; y < view->block[1] && !view->current; y++)
            for (unsigned x = 0; x < view->block[0] && !view->current; x++, w->serial_rank++)
                w->job->entry->code->run_thread(view, x, y, z);
    if (view->checks && !view->current && !kiln__checker_barrier(w->checker))
        abandon(w);
}

/* Runs the current row of blocks up to `end`. */
KILN__LEAVES_BY_SWITCH static void run_row(worker *w, unsigned end) {
    kiln__cpu_worker *view = &w->view;
    const kiln__cpu_kernel *code = w->job->entry->code;
    unsigned safe = KILN__CPU_LOOP_THREADS / view->block[0];
    safe = safe < KILN__CPU_LOOP_BLOCKS ? safe : KILN__CPU_LOOP_BLOCKS;
    view->end = view->bound ? 0 : end < safe ? end : safe;
    while (view->at[0] < end) {
        view->current = NULL;
        bool looped = code->run_blocks && view->at[0] < view->end;
        if (looped)
            code->run_blocks(view);
        else
            run_threads(w);
        if (view->current) {
            end_thread(w, w->origin);
            note(&w->job->entry->waits);
        }
        view->at[0] = looped && !view->current ? view->end : view->at[0] + 1;
    }
}

KILN__LEAVES_BY_SWITCH static void start_blocks(kiln__cpu_fiber *home, kiln__cpu_fiber *self) {
    worker *w = this_worker;
    kiln__cpu_worker *view = &w->view;
    for (uint64_t block = w->first; block < w->end;) {
        uint64_t row = block / view->grid[0], start = row * view->grid[0];
        uint64_t length = w->end - start < view->grid[0] ? w->end - start : view->grid[0];
        view->at[1] = (unsigned)row % view->grid[1];
        view->at[2] = (unsigned)row / view->grid[1];
        view->round = 0;
        do {
            view->at[0] = (unsigned)(block - start);
            view->has_turns = false;
            run_row(w, (unsigned)length);
            view->round++;
        } while (view->has_turns);
        if (view->round > 1)
            note(&w->job->entry->strides);
        block = start + length;
    }
    kiln__cpu_switch(self, home);
}

static void free_worker(void *value) {
    worker *w = value;
    if (!w)
        return;
    free_fibers(w);
    kiln__checker_free(w->checker);
    kiln__pages_free(w->memory, HOME_BYTES);
    free(w);
    this_worker = NULL;
}

static worker *new_worker(void) {
    worker *w = calloc(1, sizeof *w);
    if (!w || !(w->memory = kiln__pages_sparse(HOME_BYTES)) || !kiln__at_thread_end(free_worker, w)) {
        free_worker(w);
        kiln__fail_memory();
        return NULL;
    }
    kiln__pages_guard(w->memory, GUARD_BYTES);
    kiln__pages_guard(w->memory + MAIN_STACK_BYTES, GUARD_BYTES);
    kiln__pages_guard(w->memory + HOME_BYTES - GUARD_BYTES, GUARD_BYTES);
    w->view = (kiln__cpu_worker){.shared = w->memory + MAIN_STACK_BYTES + GUARD_BYTES,
                                 .warps = w->warps,
                                 .split = split,
                                 .schedule = schedule,
                                 .fail = fail,
                                 .fail_with = fail_with,
                                 .quit = quit};
    return w;
}

/* ---- Checked modules ---- */

static uintptr_t top_of_stack_with(const void *frame) {
    const worker *w = this_worker;
    if ((uintptr_t)frame - (uintptr_t)w->memory < MAIN_STACK_BYTES)
        return (uintptr_t)w->memory + MAIN_STACK_BYTES;
    return (uintptr_t)stack_top(w, (unsigned)(((uintptr_t)frame - (uintptr_t)w->stacks) / STACK_BYTES));
}

static bool begin_checks(worker *w) {
    if (w->capacity < w->threads && !reserve_fibers(w))
        return false;
    kiln__checked_worker checked = {&w->view, w->job, w->fibers, &w->serial_rank, top_of_stack_with};
    if (kiln__checker_begin(&w->checker, &checked))
        return true;
    keep_failure(w->job, 0);
    return false;
}

static void end_checks(worker *w) {
    bool is_lowest = !has_failed(w->job) || current_block(w) <= w->job->failed_block;
    if (is_lowest && kiln__checker_report(w->checker))
        keep_failure(w->job, current_block(w));
}

bool kiln__cpu_run_blocks(kiln__cpu_job *job, uint64_t first, uint64_t end) {
    worker *w = this_worker ? this_worker : (this_worker = new_worker());
    if (!w) {
        keep_failure(job, 0);
        return false;
    }
    const kiln__launch *launch = job->launch;
    w->job = job;
    w->first = first;
    w->end = end;
    w->threads = launch->block[0] * launch->block[1] * launch->block[2];
    w->warp_count = (w->threads + 31) / 32;
    w->view.args = launch->args;
    w->view.votes = 0;
    w->view.checks = NULL;
    w->view.bound = job->bound;
    w->view.grid_arrivals = launch->cooperative ? &job->grid_arrivals : NULL;
    memcpy(w->view.grid, launch->blocks, sizeof w->view.grid);
    memcpy(w->view.block, launch->block, sizeof w->view.block);
    job->entry->code->attach(&w->view);
    if (job->entry->image && !job->bound && !begin_checks(w))
        return false;
    aim(&w->main, start_blocks, w->memory + MAIN_STACK_BYTES);
    uint64_t callers_mode = kiln__float_mode_reset();
    kiln__cpu_switch(&w->home, &w->main);
    kiln__float_mode_restore(callers_mode);
    if (w->view.checks)
        end_checks(w);
    return !has_failed(job);
}
