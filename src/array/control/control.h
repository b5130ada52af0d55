/* What kiln_launch and kiln_close need of this folder. All but the last two need the graph's lock. */
#ifndef KILN_ARRAY_CONTROL_H
#define KILN_ARRAY_CONTROL_H

#include "array/calls/bindings.h"

/* The recording that this thread has open, or NULL. */
kiln_recording *kiln__recording_open(const kiln__arrays *arrays);

/* Adds a launch whose arrays have been checked. It changes `args`. */
kiln_status kiln__recording_add(kiln__call *call, kiln_recording *recording, kiln_kernel *kernel,
                                const kiln_grid *grid, size_t count, kiln_arg *args,
                                const kiln__bindings *bindings);

/* The thread's last failure becomes the recording's, unless it has one. */
void kiln__recording_fail(kiln_recording *recording);

void kiln__recordings_close(kiln__arrays *arrays);
void kiln__functions_close(kiln__arrays *arrays);

#endif
