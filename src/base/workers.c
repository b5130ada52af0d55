/* A first-in, first-out job queue. Its threads and lock live in a pool that belongs to one process: the child
 * of a fork sets its parent's pool aside, jobs and all, and starts another. */
#include "base/workers.h"

#include "base/thread.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct job {
    struct job *next;
    void (*run)(void *);
    void *context;
    bool delays_exit;
} job;

/* A thread that waits for a job. The last to come is the first woken, since its heap is still warm: a compile
 * with a toolkit header would otherwise fault in, and keep, 100 MB more on each thread in turn. */
typedef struct idler {
    struct idler *earlier;
    kiln__condition bell;
    bool woken;
} idler;

typedef struct pool {
    struct pool *inherited;
    unsigned fork_count;
    kiln__mutex mutex;
    job *first, **end;
    idler *idlers;
    int thread_count;
    bool closing;
    pthread_t threads[];
} pool;

struct kiln__workers {
    _Atomic(pool *) current;
};

/* ---- Exit ---- */

static atomic_int unfinished_jobs; /* in all of this process's pools */
static atomic_bool awaiting_jobs, out_of_patience;
static _Thread_local bool is_worker;

static void forget_jobs(void) { atomic_store(&unfinished_jobs, 0); }

static void await_jobs(void) {
    enum { PATIENCE_SECONDS = 3 };
    atomic_store(&awaiting_jobs, true);
    for (double start = kiln__now(); atomic_load(&unfinished_jobs) > 0; kiln__sleep(1e-3))
        atomic_store(&out_of_patience, kiln__now() - start > PATIENCE_SECONDS);
    atomic_store(&out_of_patience, false);
    atomic_store(&awaiting_jobs, false);
}

bool kiln__exit_is_overdue(void) { return atomic_load(&out_of_patience); }

static void await_jobs_as_destructor(void *unused) {
    (void)unused;
    await_jobs();
}

static void watch_process(void) {
    pthread_atfork(NULL, NULL, forget_jobs);
    atexit(await_jobs);
}

extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
extern void *__dso_handle;

/* A compiler that was loaded later has its exit handlers run before ours, under a job's feet. The exiting
 * thread's own destructors run before any handler, so the main thread waits in one of those. */
__attribute__((constructor)) static void watch_main_thread(void) {
    static _Thread_local bool seen;
    if (!seen && gettid() == getpid())
        __cxa_thread_atexit_impl(await_jobs_as_destructor, NULL, &__dso_handle);
    seen = true;
}

void kiln__exit_wait_first(void) {
    enum { MOST_HANDLERS = 64 };
    static atomic_int handlers;
    if (atomic_load(&handlers) < MOST_HANDLERS && atomic_fetch_add(&handlers, 1) < MOST_HANDLERS)
        atexit(await_jobs);
}

static void watch_exit(void) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, watch_process);
    watch_main_thread();
}

/* ---- Pools ---- */

static void idle(pool *self) {
    idler me = {self->idlers, PTHREAD_COND_INITIALIZER, false};
    self->idlers = &me;
    while (!me.woken)
        kiln__condition_wait(&me.bell, &self->mutex);
    kiln__condition_destroy(&me.bell);
}

static bool wake_one(pool *self) {
    idler *latest = self->idlers;
    if (!latest)
        return false;
    self->idlers = latest->earlier;
    latest->woken = true;
    kiln__condition_wake(&latest->bell);
    return true;
}

static void *serve(void *argument) {
    pool *self = argument;
    is_worker = true;
    kiln__lock(&self->mutex);
    while (self->first || !self->closing) {
        job *next = self->first;
        if (!next) {
            idle(self);
            continue;
        }
        self->first = next->next;
        if (!self->first)
            self->end = &self->first;
        kiln__unlock(&self->mutex);

        next->run(next->context);
        atomic_fetch_sub(&unfinished_jobs, next->delays_exit);
        free(next);

        kiln__lock(&self->mutex);
    }
    kiln__unlock(&self->mutex);
    return NULL;
}

/* Returns an error number. */
static int start_thread(pool *self) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, KILN__WORKER_STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&self->threads[self->thread_count], &attributes, serve, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    self->thread_count += !error;
    return error;
}

static pool *pool_of(kiln__workers *workers) {
    pool *current = atomic_load(&workers->current);
    if (current && current->fork_count == kiln__fork_count())
        return current;
    pool *fresh = calloc(1, sizeof *fresh + (size_t)kiln__core_count() * sizeof(pthread_t));
    if (!fresh)
        return NULL;
    fresh->inherited = current;
    fresh->fork_count = kiln__fork_count();
    fresh->end = &fresh->first;
    kiln__mutex_init(&fresh->mutex);
    if (atomic_compare_exchange_strong(&workers->current, &current, fresh))
        return fresh;
    free(fresh);
    return current;
}

static void finish(pool *self) {
    kiln__lock(&self->mutex);
    self->closing = true;
    while (wake_one(self)) {
    }
    /* A job that is still running may submit another, and so start a thread. */
    for (int i = 0; i < self->thread_count; i++) {
        kiln__unlock(&self->mutex);
        pthread_join(self->threads[i], NULL);
        kiln__lock(&self->mutex);
    }
    kiln__unlock(&self->mutex);
    kiln__mutex_destroy(&self->mutex);
}

kiln__workers *kiln__workers_new(void) { return kiln__zeroed(sizeof(kiln__workers)); }

kiln_status kiln__workers_submit(kiln__workers *workers, void (*run)(void *), void *context) {
    watch_exit();
    pool *self = pool_of(workers);
    job *added = self ? malloc(sizeof *added) : NULL;
    if (!added)
        return kiln__fail_memory();
    /* Threads that go on submitting must not put an exit off for ever. */
    *added = (job){NULL, run, context, is_worker || !atomic_load(&awaiting_jobs)};

    kiln__lock(&self->mutex);
    int error = 0;
    if (!wake_one(self) && self->thread_count < kiln__core_count())
        error = start_thread(self);
    if (self->thread_count == 0) {
        kiln__unlock(&self->mutex);
        free(added);
        return kiln__fail(KILN_ERROR_MEMORY, "cannot start a worker thread: %s", strerror(error));
    }
    atomic_fetch_add(&unfinished_jobs, added->delays_exit);
    *self->end = added;
    self->end = &added->next;
    kiln__unlock(&self->mutex);
    return KILN_OK;
}

void kiln__workers_free(kiln__workers *workers) {
    if (!workers)
        return;
    pool *next = atomic_load(&workers->current);
    if (next && next->fork_count == kiln__fork_count())
        finish(next);
    while (next) {
        pool *inherited = next->inherited;
        free(next);
        next = inherited;
    }
    free(workers);
}
