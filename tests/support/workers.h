/* Rounds of work on many threads. Workers return a complaint, since only the main thread may assert. */
#ifndef KILN_TESTS_WORKERS_H
#define KILN_TESTS_WORKERS_H

#include "support/support.h"

#include <pthread.h>
#include <stdio.h>

enum { MOST_WORKERS = 16 };

typedef struct worker {
    kiln_device *dev;
    void *shared;
    int rank, rounds;
    bool (*round)(struct worker *, int);
    char complaint[512];
    pthread_t thread;
} worker;

static inline void *work_rounds(void *argument) {
    worker *w = argument;
    for (int round = 0; round < w->rounds && !*w->complaint; round++) {
        kiln_scope *scope = kiln_scope_begin(w->dev);
        if (!w->round(w, round) || kiln_scope_end(scope) != KILN_OK)
            snprintf(w->complaint, sizeof w->complaint, "round %d went wrong: %s", round, kiln_error());
    }
    return NULL;
}

/* Each round has a scope of its own on `dev`. */
static inline void run_rounds(int threads, int rounds, kiln_device *dev, bool round(worker *, int),
                              void *shared) {
    worker workers[MOST_WORKERS];
    for (int i = 0; i < threads; i++) {
        workers[i] = (worker){.dev = dev, .shared = shared, .rank = i, .rounds = rounds, .round = round};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work_rounds, &workers[i]), 0);
    }
    for (int i = 0; i < threads; i++)
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    for (int i = 0; i < threads; i++)
        assert_string_equal(workers[i].complaint, "");
}

#endif
