/* Buffers over memory that is not kiln's, and memory that crosses between devices. */
#ifndef KILN_RUNTIME_FOREIGN_H
#define KILN_RUNTIME_FOREIGN_H

#include "runtime/memory.h"

typedef struct kiln__foreign {
    void (*release)(void *user); /* may be NULL */
    void *user;
    bool expendable; /* its values are being replaced, so an evaluation may overwrite them */

    struct kiln__foreign *next; /* among the retired */
    kiln__marker *end;
} kiln__foreign;

/* Fails, saying why, for memory that the device's kernels cannot use. */
kiln_status kiln__foreign_check(kiln_device *dev, const void *address, size_t bytes);

/* It has no `release` yet, and is ready after the work that is now on `stream`. */
kiln__buffer *kiln__buffer_wrap(kiln_device *dev, void *address, size_t bytes, kiln_stream *stream);

/* Takes over the record of a buffer that has ended, whose uses the device's own stream has followed. */
void kiln__foreign_retire(kiln_device *dev, kiln__foreign *foreign);

/* Calls `release` for the retired memory that the device is done with. No lock may be held. */
void kiln__foreign_release_retired(kiln_device *dev);
static inline void kiln__foreign_collect(kiln_device *dev) {
    if (atomic_load_explicit(&dev->retired, memory_order_relaxed))
        kiln__foreign_release_retired(dev);
}

/* Fills `to`, in the order of both devices' own streams. */
kiln_status kiln__buffer_copy_across(kiln_device *to_dev, kiln__buffer *to, kiln_device *from_dev,
                                     kiln__buffer *from, size_t from_offset);

#endif
