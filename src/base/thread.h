/* Locks, threads, cores and time. */
#ifndef KILN_BASE_THREAD_H
#define KILN_BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>

typedef pthread_mutex_t kiln__mutex;
typedef pthread_cond_t kiln__condition;
typedef pthread_once_t kiln__once;
#define KILN__MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define KILN__ONCE_INIT PTHREAD_ONCE_INIT

static inline void kiln__mutex_init(kiln__mutex *mutex) { pthread_mutex_init(mutex, NULL); }
static inline void kiln__mutex_destroy(kiln__mutex *mutex) { pthread_mutex_destroy(mutex); }
static inline void kiln__lock(kiln__mutex *mutex) { pthread_mutex_lock(mutex); }
static inline bool kiln__try_lock(kiln__mutex *mutex) { return pthread_mutex_trylock(mutex) == 0; }
static inline void kiln__unlock(kiln__mutex *mutex) { pthread_mutex_unlock(mutex); }

static inline void kiln__condition_init(kiln__condition *condition) { pthread_cond_init(condition, NULL); }
static inline void kiln__condition_destroy(kiln__condition *condition) { pthread_cond_destroy(condition); }
static inline void kiln__condition_wake(kiln__condition *condition) { pthread_cond_broadcast(condition); }
static inline void kiln__condition_wait(kiln__condition *condition, kiln__mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

void kiln__condition_wait_for(kiln__condition *condition, kiln__mutex *mutex, double seconds);

static inline void kiln__call_once(kiln__once *once, void (*function)(void)) { pthread_once(once, function); }

/* `after` runs in the parent and in the child. */
static inline void kiln__around_fork(void (*before)(void), void (*after)(void)) {
    pthread_atfork(before, after, after);
}
static inline void kiln__at_fork_in_child(void (*function)(void)) { pthread_atfork(NULL, NULL, function); }

/* Not zero, and never the same for two threads, even when one has ended. */
uint64_t kiln__thread_id(void);

/* Has `finish` called on `value` when this thread ends. Each thread has one such value, and all name the same
 * `finish`. False if memory ran out. */
bool kiln__at_thread_end(void (*finish)(void *), void *value);

/* Offers the core to another thread. */
void kiln__yield(void);

/* Grows by one in the child of each fork. What was made under another count has lost its threads. */
extern unsigned kiln__forks;
static inline unsigned kiln__fork_count(void) { return kiln__forks; }

/* The cores that this process may use. */
int kiln__core_count(void);

/* Its share, where `rivals` are bound to its cores and `processes` are in its container. Both count it too.
 */
int kiln__core_share(int rivals, int processes);

/* One bit for each core that it is bound to. All are set where that is not known. */
void kiln__core_set(void *bits, size_t bytes);

/* Seconds on a steady clock. */
double kiln__now(void);
void kiln__sleep(double seconds);

#endif
