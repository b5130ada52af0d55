/* While a thread runs a function's body, a watch notes what the body does besides building lazy arrays. */
#ifndef KILN_ARRAY_WATCH_H
#define KILN_ARRAY_WATCH_H

#include "array/graph/node.h"

/* The node of a handle from outside the body, and how often it had been rewritten by then. */
typedef struct kiln__capture {
    kiln__node *node;
    uint64_t rewrites;
} kiln__capture;

typedef struct kiln__watch {
    kiln__graph *graph;
    uint64_t start;      /* the last serial from before the body */
    bool disturbed;      /* it computed or changed a value, so its work cannot be repeated without it */
    kiln__text captures; /* each holds a reference */
} kiln__watch;

/* The innermost one, or NULL. Those outside it are all disturbed. */
extern _Thread_local kiln__watch *kiln__watching;

static inline void kiln__watch_disturb(void) {
    if (kiln__watching)
        kiln__watching->disturbed = true;
}

static inline bool kiln__is_traced(const kiln__graph *graph) {
    return kiln__watching && kiln__watching->graph == graph && !kiln__watching->disturbed;
}

/* For each array that a traced body passes to a call. It needs the graph's lock. */
void kiln__watch_see(kiln__node *node);

#endif
