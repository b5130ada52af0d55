/* What the host parts of scatters and segmented folds have in common on both kinds of device. */
#ifndef KILN_ARRAY_IRREGULAR_H
#define KILN_ARRAY_IRREGULAR_H

#include "array/skeletons/skeletons.h"

/* Whether all of a scatter's elements have one value, so that it is enough to count them. */
bool kiln__scatter_counts(const kiln__code *code);

/* Whether every operand's function is "replace". */
bool kiln__scatter_replaces(const kiln__code *code);

/* The constants and arguments that kiln/array/updates.cuh needs. */
void kiln__scatter_describe(kiln__code *code);

/* The constants and arguments that kiln/array/pieces.cuh needs. */
void kiln__segments_describe(kiln__code *code);

/* At least the size of a kiln::loose_ends. */
size_t kiln__loose_ends_bytes(const kiln__code *code);

static inline int64_t kiln__segment_count(const kiln__stage *stage) {
    return stage->operands[0]->inputs[1]->size - 1;
}

/* The length of a row's path: its elements, and its segments' ends. */
static inline int64_t kiln__path_length(const kiln__stage *stage) {
    return stage->domain.length + kiln__segment_count(stage);
}

#endif
