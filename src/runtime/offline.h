/* Compiles that are for looking at or for shipping: they use no cache, and need no device. */
#ifndef KILN_RUNTIME_OFFLINE_H
#define KILN_RUNTIME_OFFLINE_H

#include "runtime/device.h"
#include "runtime/recipe.h"

/* A compiler, and what a device that takes its code is like. */
typedef struct kiln__target {
    const kiln__backend *backend;
    kiln__context *context;
    kiln__traits traits;
    bool borrowed; /* from a device */
} kiln__target;

/* `name` is as for kiln_compile_for. */
kiln_status kiln__target_open(const char *name, kiln__target *target);
kiln_status kiln__target_of(kiln_device *dev, kiln__target *target);
void kiln__target_close(kiln__target *target);

/* The back end that a target's name belongs to. */
const kiln__backend *kiln__target_backend(const char *name);

/* All of a kiln_binary. Its parts, for arrays, are binaries too. */
typedef struct kiln__binary {
    kiln_binary shown;
    kiln__arena arena;
    kiln_resources *kernels;
    struct kiln__binary **parts;
    const char *texts[KILN_STATS + 1]; /* those that have been made */

    kiln__order order;
    const kiln__target *target; /* during the compile */
    kiln__failure *failure;
} kiln__binary;

kiln__binary *kiln__binary_new(void);

/* Compiles each binary's order, side by side, and fills in the rest. */
kiln_status kiln__binaries_compile(const kiln__target *target, size_t count, kiln__binary *const *binaries);

/* Adds a part for a generated kernel, whose order is still to be compiled. */
kiln__binary *kiln__binary_add_part(kiln__binary *whole, const kiln__target *target, const char *source,
                                    const char *label);

/* Once its parts are compiled, gives the whole their kernels and their texts. */
kiln_status kiln__binary_gather(kiln__binary *whole, const kiln__target *target);

#endif
