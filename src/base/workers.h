/* Work on other threads: a queue for compiles, and parallel loops for kernels and copies. */
#ifndef KILN_BASE_WORKERS_H
#define KILN_BASE_WORKERS_H

#include "base/error.h"

#define KILN__WORKER_STACK_BYTES ((size_t)64 << 20)

typedef struct kiln__workers kiln__workers;

/* Threads start as jobs need them, up to the core count, with signals blocked and room on their stacks for a
 * compiler. A process that exits with a job in flight waits for that job first. */
kiln__workers *kiln__workers_new(void);
kiln_status kiln__workers_submit(kiln__workers *workers, void (*run)(void *), void *context);

/* For after a library may have added exit handlers that jobs must not outlive. An exit from any thread then
 * waits for the jobs before those run. */
void kiln__exit_wait_first(void);

/* Whether an exit has waited some seconds for jobs. One that can stop early should. */
bool kiln__exit_is_overdue(void);

/* Finishes every job and ends the threads. */
void kiln__workers_free(kiln__workers *workers);

/* How many threads a parallel loop uses. */
int kiln__team_size(void);
void kiln__team_limit(int threads); /* $OMP_NUM_THREADS overrides it */

/* Runs `member` once for each rank below `size`, at most kiln__team_size(), and returns when all have. A team
 * of one runs on the caller at no cost. Members share out their work themselves; they may run in turn. */
void kiln__team_run(int size, void (*member)(void *context, int rank), void *context);

/* Runs `member` once for each rank, all at the same time on threads of their own, or fails and runs none. */
kiln_status kiln__threads_run(int count, void (*member)(void *context, int rank), void *context);

#endif
