#include "base/thread.h"

#include "base/integers.h"

#include <limits.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

uint64_t kiln__thread_id(void) {
    static _Atomic uint64_t issued;
    static _Thread_local uint64_t id;
    if (!id)
        id = atomic_fetch_add(&issued, 1) + 1;
    return id;
}

static pthread_key_t end_key;
static bool has_end_key;
static void (*_Atomic at_end)(void *);

static void end_thread(void *value) {
    void (*finish)(void *) = atomic_load(&at_end);
    finish(value);
}

static void make_end_key(void) { has_end_key = pthread_key_create(&end_key, end_thread) == 0; }

bool kiln__at_thread_end(void (*finish)(void *), void *value) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, make_end_key);
    at_end = finish;
    return has_end_key && pthread_setspecific(end_key, value) == 0;
}

void kiln__yield(void) { sched_yield(); }

unsigned kiln__forks; /* written only while the child has one thread */

static void count_fork(void) { kiln__forks++; }

/* At load, not at first use: the host's own OpenMP threads may predate a fork that predates any kiln call. */
__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

static int cores, cores_granted = INT_MAX;

/* A container may see every core of its host and yet be given the time of a few. */
static void count_cores(void) {
    cores = omp_get_num_procs();
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file)
        return;
    char line[64];
    if (fgets(line, sizeof line, file)) {
        char *rest;
        long quota = strtol(line, &rest, 10);
        long period = strtol(rest, NULL, 10);
        if (quota > 0 && period > 0 && quota / period < INT_MAX)
            cores_granted = (int)((quota + period - 1) / period);
    }
    fclose(file);
}

int kiln__core_share(int rivals, int processes) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, count_cores);
    return (int)kiln__most(1, kiln__least(cores / rivals, cores_granted / processes));
}

int kiln__core_count(void) { return kiln__core_share(1, 1); }

void kiln__core_set(void *bits, size_t bytes) {
    if (sched_getaffinity(0, bytes, bits) != 0)
        memset(bits, 0xFF, bytes);
}

double kiln__now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void kiln__sleep(double seconds) {
    time_t whole = (time_t)seconds;
    struct timespec span = {whole, (long)((seconds - (double)whole) * 1e9)};
    nanosleep(&span, NULL);
}

void kiln__condition_wait_for(kiln__condition *condition, kiln__mutex *mutex, double seconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t nanoseconds = until.tv_nsec + (int64_t)(seconds * 1e9);
    until = (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
    pthread_cond_timedwait(condition, mutex, &until);
}
