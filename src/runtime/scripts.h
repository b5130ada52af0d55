/* Tapes: lists of launches with their own copies of the arguments. A back end that can turns one into a
 * script, which it runs as a whole and which follows the tape's changing arguments. Neither has a lock. */
#ifndef KILN_RUNTIME_SCRIPTS_H
#define KILN_RUNTIME_SCRIPTS_H

#include "runtime/launch.h"

/* Zero is empty. */
typedef struct kiln__tape {
    size_t count, capacity;
    kiln__command *commands;
    struct kiln__tape_entry *entries;
} kiln__tape;

/* Takes what kiln__kernel_prepare does, and keeps the kernel's program alive. `bytes` is for a profile. */
kiln_status kiln__tape_add_launch(kiln__tape *tape, kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                  const kiln_arg *args, uint64_t bytes);

/* The steps' kernels and labels must outlast the tape. */
kiln_status kiln__tape_add_steps(kiln__tape *tape, size_t count, const kiln__step *steps);

/* Changes one argument of one launch. */
void kiln__tape_set(kiln__tape *tape, size_t launch, size_t position, const void *value, size_t bytes);
void kiln__tape_free(kiln__tape *tape);

/* `*script` starts as NULL, and stays with tapes that differ only in their arguments. */
kiln_status kiln__tape_run(kiln_device *dev, const kiln__tape *tape, kiln_stream *stream,
                           kiln__script **script);

/* On the device's own stream. If the back end cannot, it launches nothing and leaves `*launched` false. */
kiln_status kiln__tape_run_guarded(kiln_device *dev, const kiln__tape *tape, const kiln__guard *guard,
                                   kiln__script **script, bool *launched);
void kiln__script_free(kiln_device *dev, kiln__script *script);

#endif
