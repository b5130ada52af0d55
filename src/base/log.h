/* The log: the only place where the library prints. $KILN_LOG or kiln_log_to lists the topics. */
#ifndef KILN_BASE_LOG_H
#define KILN_BASE_LOG_H

#include "base/error.h"

#include <stdatomic.h>

typedef enum kiln__topic {
    KILN__LOG_NOTICE, /* these two are always on */
    KILN__LOG_PROFILE,
    KILN__LOG_COMPILE,
    KILN__LOG_CACHE,
    KILN__LOG_PLAN,
    KILN__LOG_LAUNCH,
    KILN__LOG_API,
    KILN__TOPIC_COUNT
} kiln__topic;

/* Reads $KILN_LOG again, unless kiln_log_to has chosen the topics. kiln_open calls it. */
void kiln__log_configure(void);

/* A bit for each topic that is on, and above those a count of observers, so that a launch tests one word. */
extern atomic_uint kiln__topics_on;
enum { KILN__ONE_OBSERVER = 1 << KILN__TOPIC_COUNT };

static inline bool kiln__logging(kiln__topic topic) {
    return (atomic_load_explicit(&kiln__topics_on, memory_order_relaxed) >> topic) & 1U;
}

/* Whether anything wants to hear of launches and copies: the log, a profile or an NVTX tool. */
static inline bool kiln__observed(void) {
    const unsigned bits = 1U << KILN__LOG_LAUNCH | ~(KILN__ONE_OBSERVER - 1U);
    return __builtin_expect((atomic_load_explicit(&kiln__topics_on, memory_order_relaxed) & bits) != 0, 0);
}

static inline void kiln__count_observers(int change) {
    atomic_fetch_add(&kiln__topics_on, (unsigned)(change * KILN__ONE_OBSERVER));
}

/* If the topic is on, calls the user's callback or else writes "kiln: <topic> <message>\n". */
void kiln__log(kiln__topic topic, const char *format, ...) KILN__PRINTF(2);

#endif
