/* A launch's arguments, checked against the kernel's signature and laid out for the back end. */
#ifndef KILN_RUNTIME_ARGUMENTS_H
#define KILN_RUNTIME_ARGUMENTS_H

#include "runtime/launch.h"
#include "runtime/observer.h"
#include "runtime/parts.h"

typedef struct kiln__packed {
    void *addresses[KILN__MAX_PARAMS];
    uint64_t numbers[KILN__MAX_PARAMS];
} kiln__packed;

/* The addresses lead into `packed`, `args` and the caller's structs. */
kiln_status kiln__arguments_pack(const kiln_kernel *kernel, size_t count, const kiln_arg *args,
                                 kiln__packed *packed);
size_t kiln__argument_size(const kiln_kernel *kernel, size_t position);

/* The size and the type that a signature's code tells of. A struct's type is not exact: it has no name. */
kiln_status kiln__parameter_describe(kiln__arena *arena, int64_t code, kiln_parameter *parameter,
                                     bool *is_exact);

/* In launch.c: all of a launch but the launching. By now each array has become a KILN_ARG_POINTER, or a
 * KILN_ARG_VALUE that holds its kiln_view. It allocates nothing, and gives the grid's stream, or NULL after a
 * failure. */
kiln_stream *kiln__kernel_prepare(kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                  const kiln_arg *args, kiln__packed *packed, kiln__launch *launch);

/* The grid's share of that: all but the launch's arguments. Its blocks are zero where there is nothing to
 * run. */
kiln_status kiln__kernel_lay_out(kiln_kernel *kernel, const kiln_grid *grid, kiln__launch *launch);

/* The launching. `bytes` is NULL, or what its arrays hold, where it is observed. */
static inline kiln_status kiln__kernel_start(kiln_kernel *kernel, kiln_stream *stream,
                                             const kiln__launch *launch, const uint64_t *bytes) {
    kiln_device *dev = kernel->dev;
    if (!launch->blocks[0])
        return KILN_OK;
    if (kernel->part->variable_count && kiln__part_take_variables(kernel->part))
        return kiln__last_status();
    atomic_fetch_add_explicit(&dev->launches, 1, memory_order_relaxed);
    return bytes ? kiln__launch_observed(stream, launch, *bytes)
                 : dev->backend->launch(dev->context, stream->queue, launch);
}

#endif
