/* Counted blocks of device memory, and the order of their uses across streams. */
#ifndef KILN_RUNTIME_MEMORY_H
#define KILN_RUNTIME_MEMORY_H

#include "runtime/device.h"

#include <stdatomic.h>

typedef struct kiln__buffer {
    char *address; /* aligned to 256 bytes; NULL where `bytes` is zero */
    size_t bytes;
    atomic_int references;
} kiln__buffer;

/* Not zeroed, and ready on the device's own stream. A block that was freed lately comes back without a call
 * to the driver. Out of memory waits, trims and tries again before it fails. */
kiln__buffer *kiln__buffer_new(kiln_device *dev, size_t bytes);
kiln__buffer *kiln__buffer_retain(kiln__buffer *buffer);

/* Never waits. The block is handed out again only after its uses on every stream. NULL is ignored. */
void kiln__buffer_release(kiln_device *dev, kiln__buffer *buffer);

/* Call it before work on `stream` reads or writes the buffer. It is one comparison while the buffer has only
 * met the device's own stream. */
kiln_status kiln__buffer_use(kiln_device *dev, kiln__buffer *buffer, kiln_stream *stream, bool writes);

/* All on the device's own stream, and each notes its own uses. Only kiln__buffer_read waits. */
kiln_status kiln__buffer_write(kiln_device *dev, kiln__buffer *to, size_t offset, const void *from,
                               size_t bytes);
kiln_status kiln__buffer_read(kiln_device *dev, kiln__buffer *from, size_t offset, void *to, size_t bytes);
kiln_status kiln__buffer_copy(kiln_device *dev, kiln__buffer *to, kiln__buffer *from, size_t from_offset,
                              size_t bytes);
kiln_status kiln__buffer_zero(kiln_device *dev, kiln__buffer *buffer, size_t offset, size_t bytes);

#endif
