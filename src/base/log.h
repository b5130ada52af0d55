/* The log: the only place where the library prints. $KILN_LOG lists the topics. */
#ifndef KILN_BASE_LOG_H
#define KILN_BASE_LOG_H

#include "base/error.h"

#include <stdatomic.h>

typedef enum kiln__topic {
    KILN__LOG_NOTICE, /* always on */
    KILN__LOG_COMPILE,
    KILN__LOG_CACHE,
    KILN__LOG_PLAN,
    KILN__LOG_LAUNCH,
    KILN__LOG_API
} kiln__topic;

/* Reads $KILN_LOG again. kiln_open calls it. */
void kiln__log_configure(void);
extern atomic_uint kiln__topics_on;
static inline bool kiln__logging(kiln__topic topic) {
    return (atomic_load_explicit(&kiln__topics_on, memory_order_relaxed) >> topic) & 1U;
}

/* Writes "kiln: <topic> <message>\n" if the topic is on. */
void kiln__log(kiln__topic topic, const char *format, ...) KILN__PRINTF(2);

#endif
