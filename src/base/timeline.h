/* A file in Chrome's trace format, written as the events come. After each flush it is whole JSON. Any thread
 * may add to it. */
#ifndef KILN_BASE_TIMELINE_H
#define KILN_BASE_TIMELINE_H

#include "base/error.h"

typedef struct kiln__timeline kiln__timeline;

/* If another timeline is being written at `path`, it fails; or, where it may `step_aside`, it puts this
 * process's id before the name's ending. */
kiln__timeline *kiln__timeline_open(const char *path, bool step_aside);

/* A viewer shows each track as a line, among those of its group. */
typedef struct kiln__timeline_event {
    const char *group, *track_kind; /* "cuda:0", "stream" */
    uint64_t track;
    const char *name, *category;
    double start, seconds; /* on kiln__now's clock */
    uint64_t bytes;
} kiln__timeline_event;

void kiln__timeline_add(kiln__timeline *timeline, const kiln__timeline_event *event);

/* Reports the first failure to write, after which nothing more was written. */
kiln_status kiln__timeline_flush(kiln__timeline *timeline);
void kiln__timeline_close(kiln__timeline *timeline); /* without a flush; NULL is ignored */

#endif
