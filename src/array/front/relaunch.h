/* A short way for a launch that is like its kernel's last one. */
#ifndef KILN_ARRAY_RELAUNCH_H
#define KILN_ARRAY_RELAUNCH_H

#include "array/calls/bindings.h"

/* Notes a launch that passed every check, while its arrays are still pinned. It needs the graph's lock. */
void kiln__relaunch_note(kiln_kernel *kernel, const kiln_arg *args, const kiln__bindings *bindings,
                         const kiln__launch *launch);

/* False, with nothing done, where the launch must go the long way. */
bool kiln__relaunch(kiln_kernel *kernel, const kiln_grid *grid, size_t count, const kiln_arg *args,
                    kiln_status *status);

#endif
