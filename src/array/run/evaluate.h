/* Evaluation: walk the graph, find or make the schedule, launch it, and give the nodes their values.
 *
 * Two locks. The graph's guards nodes and handles, and is only ever held briefly. `order` is the device's own
 * stream: it is held from a walk to its last launch, and is taken first. Neither is held across a compile. */
#ifndef KILN_ARRAY_EVALUATE_H
#define KILN_ARRAY_EVALUATE_H

#include "array/run/schedule.h"
#include "array/run/watch.h"

enum { KILN__RECENT_STATES = 16 };

typedef struct kiln__evaluator {
    kiln__graph graph;
    kiln__node *states[KILN__RECENT_STATES]; /* of the latest kiln_set calls, oldest first; not counted */
    size_t state_count;

    kiln__mutex order; /* guards the rest */
    kiln__walk walk;
    kiln__schedules schedules;
    kiln__buffer *zeroed, *workspace;
} kiln__evaluator;

void kiln__evaluator_init(kiln__evaluator *evaluator, kiln_device *dev);
void kiln__evaluator_free(kiln__evaluator *evaluator);

/* These need the graph's lock, and let go of it at times: the caller must hold references to the roots. */
kiln_status kiln__explain(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                          kiln_format format, kiln__text *out);
kiln_status kiln__preview(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                          const kiln__traits *traits, kiln__kernel_visitor *visit, void *context);

/* The first root's value goes to `destination`, if that is not NULL and nothing else holds it. */
kiln_status kiln__compute_into(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots,
                               kiln__buffer *destination);
static inline kiln_status kiln__compute(kiln__evaluator *evaluator, size_t count, kiln__node *const *roots) {
    return kiln__compute_into(evaluator, count, roots, NULL);
}

/* A buffer. When memory is short it first gets rid of what only laziness keeps alive. */
kiln__buffer *kiln__allocate(kiln__evaluator *evaluator, size_t bytes);

/* For a filter's result whose length has just become known; and for each evaluation and wait. */
void kiln__note_room(kiln__evaluator *evaluator, kiln__node *filtered);
void kiln__age_room(kiln__evaluator *evaluator);

/* ---- The steps of an evaluation, for those who make the evaluator's walk themselves ---- */

/* Takes `order`, which the rest need. */
void kiln__take_order(kiln__evaluator *evaluator);

/* For when memory is short: drops spare values, and the room that filters left unused. */
void kiln__give_memory_back(kiln__evaluator *evaluator);

/* Makes the walk's schedule. The locks are let go for the compiles, so the walk is stale afterwards. */
kiln_status kiln__prepare(kiln__evaluator *evaluator);

/* Launches a schedule's steps in some other way than once each. It is called without the graph's lock. */
typedef struct kiln__launcher {
    kiln_status (*launch)(void *context, kiln__schedule *schedule);
    void *context;
} kiln__launcher;

/* Allocates, patches and launches, and gives the walk's kept nodes their values. `launcher` may be NULL.
 * A failure spoils the results that depend on it or, if they are made `jointly`, all. */
kiln_status kiln__run(kiln__evaluator *evaluator, kiln__schedule *schedule, const kiln__launcher *launcher,
                      bool jointly);

#endif
