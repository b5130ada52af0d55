/* A launch's arguments, checked against the kernel's signature and laid out for the back end. */
#ifndef KILN_RUNTIME_ARGUMENTS_H
#define KILN_RUNTIME_ARGUMENTS_H

#include "runtime/launch.h"

typedef struct kiln__packed {
    void *addresses[KILN__MAX_PARAMS];
    uint64_t numbers[KILN__MAX_PARAMS];
} kiln__packed;

/* The addresses lead into `packed`, `args` and the caller's structs. */
kiln_status kiln__arguments_pack(const kiln_kernel *kernel, size_t count, const kiln_arg *args,
                                 kiln__packed *packed);
size_t kiln__argument_size(const kiln_kernel *kernel, size_t position);

/* In launch.c: all of a launch but the launching. It gives the grid's stream, or NULL after a failure. */
kiln_stream *kiln__kernel_prepare(kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                  const kiln_arg *args, kiln__packed *packed, kiln__launch *launch);
void kiln__launch_log(const kiln__launch *launch);

#endif
