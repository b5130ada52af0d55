/* Counted blocks of device memory, and the order of their uses across streams. */
#ifndef KILN_RUNTIME_MEMORY_H
#define KILN_RUNTIME_MEMORY_H

#include "base/chain.h"
#include "runtime/device.h"

enum { KILN__BUFFER_USERS = 6 };

typedef struct kiln__user {
    uint64_t stream;
    kiln__marker *end; /* of its last use, where that is known; else all of the stream's work counts */
} kiln__user;

typedef struct kiln__buffer {
    kiln__link link; /* while it lies in the cache of freed blocks */
    char *address;   /* aligned to 256 bytes, unless it is foreign; NULL where `bytes` is zero */
    size_t bytes;
    atomic_int references;
    struct kiln__foreign *foreign; /* NULL for kiln's own memory */

    /* For src/array/: calls in progress that use the address, and borrowers that have it. */
    int pins;
    atomic_int loans;

    /* The rest is memory.c's and uses.c's own. `users` are the streams that have used it since its last
     * write, the writer included; they count only once it has `travelled` beyond the device's own stream. */
    size_t capacity;
    atomic_bool travelled;
    int user_count;
    kiln__user users[KILN__BUFFER_USERS];
    uint64_t uses; /* how many have been ordered */
} kiln__buffer;

/* Not zeroed, and ready on the device's own stream. A block that was freed lately comes back without a call
 * to the driver. Out of memory waits, trims and tries again before it fails with KILN_ERROR_MEMORY. */
kiln__buffer *kiln__buffer_new(kiln_device *dev, size_t bytes);
kiln__buffer *kiln__buffer_retain(kiln__buffer *buffer);

/* Never waits. The block is handed out again only after its uses on every stream. NULL is ignored. */
void kiln__buffer_release(kiln_device *dev, kiln__buffer *buffer);

/* Each of two buffers of one size gets the other's memory, with its uses. */
void kiln__buffer_exchange(kiln_device *dev, kiln__buffer *a, kiln__buffer *b);

/* Call it before work on `stream` (NULL is the device's own) reads or writes the buffer. It is one comparison
 * while the buffer has only met the device's own stream. */
kiln_status kiln__buffer_use(kiln_device *dev, kiln__buffer *buffer, kiln_stream *stream, bool writes);

/* All on the device's own stream, and each notes its own uses. Only kiln__buffer_read waits. */
kiln_status kiln__buffer_write(kiln_device *dev, kiln__buffer *to, size_t offset, const void *from,
                               size_t bytes);
kiln_status kiln__buffer_read(kiln_device *dev, kiln__buffer *from, size_t offset, void *to, size_t bytes);
kiln_status kiln__buffer_copy(kiln_device *dev, kiln__buffer *to, kiln__buffer *from, size_t from_offset,
                              size_t bytes);
kiln_status kiln__buffer_zero(kiln_device *dev, kiln__buffer *buffer, size_t offset, size_t bytes);

/* A write and a read of one byte or more on `stream`, which is not NULL. With kiln's own pinned memory they
 * only join the stream; they are done with any other when they return. */
kiln_status kiln__buffer_send(kiln_device *dev, kiln__buffer *to, size_t offset, const void *from,
                              size_t bytes, kiln_stream *stream);
kiln_status kiln__buffer_fetch(kiln_device *dev, kiln__buffer *from, size_t offset, void *to, size_t bytes,
                               kiln_stream *stream);

kiln_status kiln__memory_open(kiln_device *dev);
void kiln__memory_close(kiln_device *dev);
void kiln__memory_measure(kiln_device *dev, uint64_t *live_bytes, uint64_t *peak_bytes);

#endif
