/* Workers, teams and failures across threads. */
#include "support/support.h"

#include "base/thread.h"
#include "base/workers.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

enum { JOBS = 200 };

typedef struct report {
    kiln__workers *workers;
    int number, follow_ups;
    bool signals_blocked;
    kiln__failure *failure;
} report;

static void follow_up(void *context) { ((report *)context)->follow_ups++; }

static void fail_with_number(void *context) {
    report *job = context;
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    job->signals_blocked = sigismember(&mask, SIGINT);
    kiln__fail(KILN_ERROR_COMPILE, "%*d", job->number + 1, 0);
    job->failure = kiln__failure_save();
    kiln__workers_submit(job->workers, follow_up, job);
}

static void every_job_runs_once_and_its_failure_travels(void **state) {
    (void)state;
    kiln__fail(KILN_ERROR_INDEX, "mine");
    kiln__workers *workers = kiln__workers_new();
    report jobs[JOBS];
    for (int i = 0; i < JOBS; i++) {
        jobs[i] = (report){.workers = workers, .number = i};
        assert_ok(kiln__workers_submit(workers, fail_with_number, &jobs[i]));
    }
    kiln__workers_free(workers);
    assert_string_equal(kiln_error(), "mine");
    for (int i = 0; i < JOBS; i++) {
        assert_true(jobs[i].signals_blocked);
        assert_int_equal(jobs[i].follow_ups, 1);
        assert_int_equal(kiln__failure_raise(jobs[i].failure), KILN_ERROR_COMPILE);
        assert_int_equal(strlen(kiln_error()), i + 1);
        kiln__failure_release(jobs[i].failure);
    }
}

static void meet(void *context) {
    atomic_int *arrived = context;
    ++*arrived;
    for (double deadline = kiln__now() + 20; *arrived < 2; kiln__sleep(1e-3))
        if (kiln__now() > deadline)
            *arrived = 100;
}

static void jobs_run_side_by_side(void **state) {
    (void)state;
    if (kiln__core_count() < 2)
        skip();
    atomic_int arrived = 0;
    kiln__workers *workers = kiln__workers_new();
    assert_ok(kiln__workers_submit(workers, meet, &arrived));
    assert_ok(kiln__workers_submit(workers, meet, &arrived));
    kiln__workers_free(workers);
    assert_int_equal(arrived, 2);
}

static void note_thread(void *id) { *(_Atomic uint64_t *)id = kiln__thread_id(); }

static void jobs_in_turn_stay_on_one_thread(void **state) {
    (void)state;
    enum { TURNS = 20 };
    atomic_int arrived = kiln__core_count() < 2;
    kiln__workers *workers = kiln__workers_new();
    assert_ok(kiln__workers_submit(workers, meet, &arrived));
    assert_ok(kiln__workers_submit(workers, meet, &arrived));
    _Atomic uint64_t ids[TURNS] = {0};
    int stays = 0;
    for (int i = 0; i < TURNS; i++) {
        assert_ok(kiln__workers_submit(workers, note_thread, &ids[i]));
        do
            kiln__sleep(5e-3);
        while (!ids[i]);
        stays += i && ids[i] == ids[i - 1];
    }
    kiln__workers_free(workers);
    assert_true(stays > TURNS / 2); /* a thread may be slow to come back for more */
}

enum { TEAM = 2, ROUNDS = 20 };

static void add_rank(void *sums, int rank) { ((int *)sums)[rank] += rank + 1; }

typedef struct caller {
    pthread_t thread;
    uint64_t id;
    int sums[TEAM];
} caller;

static void *lead_a_team(void *context) {
    caller *self = context;
    self->id = kiln__thread_id();
    for (int round = 0; round < ROUNDS; round++) {
        kiln__team_run(TEAM, add_rank, self->sums);
        self->sums[1] += self->sums[0] - (round + 1);
    }
    return NULL;
}

static void any_thread_may_lead_a_team(void **state) {
    (void)state;
    caller callers[3] = {0};
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&callers[i].thread, NULL, lead_a_team, &callers[i]), 0);
    for (size_t i = 0; i < 3; i++) {
        pthread_join(callers[i].thread, NULL);
        assert_int_equal(callers[i].sums[0], ROUNDS);
        assert_int_equal(callers[i].sums[1], 2 * ROUNDS);
        assert_int_not_equal(callers[i].id, i ? callers[i - 1].id : kiln__thread_id());
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_job_runs_once_and_its_failure_travels),
        cmocka_unit_test(jobs_run_side_by_side),
        cmocka_unit_test(jobs_in_turn_stay_on_one_thread),
        cmocka_unit_test(any_thread_may_lead_a_team),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
