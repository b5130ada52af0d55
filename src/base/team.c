/* Parallel loops, on OpenMP's threads, which kiln thereby shares with the host program. */
#include "base/system.h"
#include "base/thread.h"
#include "base/workers.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

/* ThreadSanitizer cannot see the ordering inside libgomp, so it is told. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define UNWATCHED __attribute__((no_sanitize("thread")))
#define HAPPENS_BEFORE(token) __tsan_release(token)
#define HAPPENS_AFTER(token) __tsan_acquire(token)
#else
#define UNWATCHED
#define HAPPENS_BEFORE(token) (void)(token)
#define HAPPENS_AFTER(token) (void)(token)
#endif

static atomic_int team_size;

static void choose_team_size(void) {
    team_size = kiln__environment("OMP_NUM_THREADS") ? omp_get_max_threads() : kiln__core_count();
}

int kiln__team_size(void) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, choose_team_size);
    return team_size;
}

void kiln__team_limit(int threads) {
    if (threads < kiln__team_size() && !kiln__environment("OMP_NUM_THREADS"))
        team_size = threads;
}

UNWATCHED static void run_in_parallel(int size, void (*member)(void *context, int rank), void *context) {
    /* libgomp ends the threads that a smaller team leaves out, so the team never shrinks. */
    static _Thread_local int threads;
    threads = size > threads ? size : threads;
    char start = 0, end = 0;
    HAPPENS_BEFORE(&start);
#pragma omp parallel num_threads(threads)
    {
        HAPPENS_AFTER(&start);
        /* Inside the host's own parallel region there may be fewer threads than were asked for. */
        for (int rank = omp_get_thread_num(); rank < size; rank += omp_get_num_threads())
            member(context, rank);
        HAPPENS_BEFORE(&end);
    }
    HAPPENS_AFTER(&end);
}

void kiln__team_run(int size, void (*member)(void *context, int rank), void *context) {
    /* In a forked child, OpenMP would wait for threads that stayed with the parent. */
    if (size > 1 && kiln__fork_count() == 0) {
        run_in_parallel(size, member, context);
        return;
    }
    for (int rank = 0; rank < size; rank++)
        member(context, rank);
}

/* ---- Threads of their own ---- */

typedef struct crew {
    kiln__mutex gate; /* held until all threads exist */
    bool complete;
    atomic_int next_rank;
    void (*member)(void *context, int rank);
    void *context;
} crew;

static void *join_crew(void *argument) {
    crew *c = argument;
    kiln__lock(&c->gate);
    kiln__unlock(&c->gate);
    if (c->complete)
        c->member(c->context, c->next_rank++);
    return NULL;
}

kiln_status kiln__threads_run(int count, void (*member)(void *context, int rank), void *context) {
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    if (!threads)
        return kiln__fail_memory();
    crew c = {.member = member, .context = context};
    kiln__mutex_init(&c.gate);
    kiln__lock(&c.gate);
    int started = 1;
    while (started < count && pthread_create(&threads[started], NULL, join_crew, &c) == 0)
        started++;
    c.complete = started == count;
    kiln__unlock(&c.gate);
    join_crew(&c);
    for (int i = 1; i < started; i++)
        pthread_join(threads[i], NULL);
    kiln__mutex_destroy(&c.gate);
    free(threads);
    return c.complete ? KILN_OK : kiln__fail(KILN_ERROR_MEMORY, "cannot start %d threads", count);
}
