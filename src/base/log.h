/* The log: the only place where the library prints. $KILN_LOG lists the topics. */
#ifndef KILN_BASE_LOG_H
#define KILN_BASE_LOG_H

#include "base/error.h"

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
bool kiln__logging(kiln__topic topic);

/* Writes "kiln: <topic> <message>\n" if the topic is on. */
void kiln__log(kiln__topic topic, const char *format, ...) KILN__PRINTF(2);

#endif
