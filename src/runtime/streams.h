/* Streams, and the order between them. */
#ifndef KILN_RUNTIME_STREAMS_H
#define KILN_RUNTIME_STREAMS_H

#include "base/chain.h"
#include "runtime/device.h"

/* Buffers and timers name a stream by its id, so that they can outlast it. The device's own stream takes over
 * the work, and so the id, of each one that is released. */
enum { KILN__OWN_STREAM = 0 };

struct kiln_stream {
    kiln__link link;
    kiln_device *dev;
    uint64_t id;
    kiln__queue *queue;
    kiln__marker *tail; /* placed afresh whenever another stream must follow this one */
};

typedef struct kiln__streams {
    kiln__mutex lock; /* also guards each buffer's list of users */
    kiln__chain others, events, pinned;
    uint64_t last_id;
} kiln__streams;

kiln_status kiln__streams_open(kiln_device *dev);
void kiln__streams_close(kiln_device *dev);

/* `stream` itself, or the device's own for NULL. It fails for a stream of another device. */
kiln_stream *kiln__stream_resolve(kiln_device *dev, kiln_stream *stream, const char *call);

/* These two need the lock. Later work on `stream` comes after what is now on `leader`. */
kiln_stream *kiln__stream_find(kiln_device *dev, uint64_t id);
kiln_status kiln__stream_follow(kiln_stream *stream, kiln_stream *leader);

/* Whether the bytes lie within one block from kiln_pinned_new. It takes the lock. */
bool kiln__is_pinned(kiln_device *dev, const void *memory, size_t bytes);

/* Ends the events and the pinned memory that the user left. */
void kiln__events_close(kiln_device *dev);
void kiln__pinned_close(kiln_device *dev);

#endif
