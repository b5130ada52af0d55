/* Launches: checked ones of users' kernels, and unchecked runs of generated ones. */
#ifndef KILN_RUNTIME_LAUNCH_H
#define KILN_RUNTIME_LAUNCH_H

#include "runtime/types.h"

#define KILN__MAX_PARAMS 256
#define KILN__MAX_PARAM_BYTES 4096

/* How a kernel's parameter takes an array. */
typedef struct kiln__array_use {
    bool writes;
    int view_rank; /* of a kiln_view; -1 for a pointer */
} kiln__array_use;

kiln_device *kiln__kernel_device(const kiln_kernel *kernel);
const char *kiln__kernel_name(const kiln_kernel *kernel);

/* Fails unless the kernel takes `count` arguments. */
kiln_status kiln__kernel_check_count(const kiln_kernel *kernel, size_t count);

/* Fails unless an array of `type` and `rank` fits the parameter at `position`, counted from 0. */
kiln_status kiln__kernel_check_array(const kiln_kernel *kernel, size_t position, const kiln__type *type,
                                     int rank, kiln__array_use *use);

/* Fails if a raw pointer that the user passed is one that the device cannot reach, such as malloc's. */
kiln_status kiln__kernel_check_pointer(const kiln_kernel *kernel, size_t position, const void *address);

/* Launches the steps in order on the device's own stream. `*replay` starts as NULL and stays with the list.
 */
kiln_status kiln__steps_run(kiln_device *dev, size_t count, const kiln__step *steps, kiln__replay **replay);
void kiln__replay_free(kiln_device *dev, kiln__replay *replay);

#endif
