/* A plan as it is run: kernels, their arguments, and where a walk's addresses and numbers go among those. It
 * is made once for a graph's structure and shapes, and kept under the walk's key. */
#ifndef KILN_ARRAY_SCHEDULE_H
#define KILN_ARRAY_SCHEDULE_H

#include "array/emit/code.h"
#include "base/chain.h"

typedef struct kiln__patch {
    char *at;
    kiln__patch_kind kind;
    int from; /* a visit, a slot, a fault record, or an offset in the workspace */
    size_t size;
} kiln__patch;

typedef struct kiln__result {
    int visit, slot;
    int length_slot;        /* of a filter, or -1 */
    kiln__verdict *verdict; /* during a run */
} kiln__result;

typedef struct kiln__schedule {
    kiln__link link;
    kiln__digest key;
    kiln__arena arena;
    int step_count, patch_count, slot_count, result_count;
    kiln__step *steps;
    kiln_program **programs;
    kiln__patch *patches;
    kiln__slot *slots;
    kiln__result *results;  /* by rising visit */
    kiln__buffer **buffers; /* the slots' own, during a run */
    kiln__checks checks;
    size_t zeroed_bytes, workspace_bytes;
    const char *explanation; /* where plans are logged */
    kiln__replay *replay;
    kiln__script *script; /* of its runs under a condition */
} kiln__schedule;

/* Plans the walk and starts its compiles. */
kiln__schedule *kiln__schedule_new(kiln_device *dev, const kiln__walk *walk);
void kiln__schedule_free(kiln_device *dev, kiln__schedule *schedule);

/* Waits for the compiles. */
kiln_status kiln__schedule_link(kiln__schedule *schedule);

kiln_status kiln__walk_explain(kiln_device *dev, const kiln__walk *walk, kiln_format format, kiln__text *out);

/* Shows `visit` each kernel that a device with these traits would launch, and compiles none. */
typedef kiln_status kiln__kernel_visitor(void *context, const kiln__kernel *kernel);
kiln_status kiln__walk_preview(kiln_device *dev, const kiln__walk *walk, const kiln__traits *traits,
                               kiln__kernel_visitor *visit, void *context);

/* The schedules that ran lately. */
typedef struct kiln__schedules {
    kiln__table by_key;
    kiln__chain by_use;
    size_t steps;
} kiln__schedules;

kiln__schedule *kiln__schedules_find(kiln__schedules *schedules, kiln__digest key);

/* Takes the schedule over, whether it succeeds or not. */
kiln_status kiln__schedules_add(kiln_device *dev, kiln__schedules *schedules, kiln__schedule *schedule);
void kiln__schedules_free(kiln_device *dev, kiln__schedules *schedules);

#endif
