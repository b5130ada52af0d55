/* An open device. src/array/ adds its own state on top, and with it kiln_open, kiln_close and kiln_wait. */
#ifndef KILN_RUNTIME_DEVICE_H
#define KILN_RUNTIME_DEVICE_H

#include "backend/backend.h"
#include "base/thread.h"

#include <stdatomic.h>

struct kiln_device {
    const kiln__backend *backend;
    kiln__context *context;
    kiln__traits traits;
    kiln_stream *stream; /* the device's own, on which all array work runs */
    struct kiln__definitions *definitions;
    struct kiln__arrays *arrays;

    /* The rest is this folder's own. */
    bool checked; /* under KILN_CHECK, each buffer is an allocation of its own exact size */
    int ordinal;
    unsigned fork_count;
    struct kiln__workers *workers;
    struct kiln__images *images;
    struct kiln__programs *programs;
    struct kiln__streams *streams;
    struct kiln__memory *memory;
    _Atomic(struct kiln__foreign *) retired;
    atomic_int references;
    struct kiln__profiler *profiler;
    _Atomic uint64_t compiles, cache_hits, launches;
    kiln__mutex failure_lock;
    kiln__failure *last_failure;
};

/* Without a number in the name, it takes device `process`, counted round those there are. */
kiln_device *kiln__device_open_for(const char *name, int process);
static inline kiln_device *kiln__device_open(const char *name) { return kiln__device_open_for(name, 0); }

/* Waits, and ends every program, stream and event. Buffers and replays must have been released. */
void kiln__device_close(kiln_device *dev);

/* For one who keeps a buffer beyond the close: the device's end is put off until the release. */
static inline kiln_device *kiln__device_retain(kiln_device *dev) {
    dev->references++;
    return dev;
}
void kiln__device_release(kiln_device *dev);

/* Whether the device was opened before a fork that made this process. Its locks may then be held for good. */
static inline bool kiln__device_inherited(const kiln_device *dev) {
    return dev->fork_count != kiln__fork_count();
}

/* Starts each public call, before any lock: fails for a NULL or an inherited device. */
kiln_status kiln__device_check(const kiln_device *dev, const char *call);

/* Waits for every stream. */
kiln_status kiln__device_wait(kiln_device *dev);

/* Ends each public call that can fail: keeps a failure for kiln_last_failure, and returns `status`. */
kiln_status kiln__device_report(kiln_device *dev, kiln_status status);

/* The same for a call that returns a handle. */
static inline void *kiln__device_report_made(kiln_device *dev, void *handle) {
    if (!handle)
        kiln__device_report(dev, kiln__last_status());
    return handle;
}

/* Copies a struct that begins with its size out to a caller's, which may be older or newer. */
kiln_status kiln__sized_copy_out(void *to, const void *from, const char *call);

/* The other way: fills in the `size` bytes at `to`, with zeros for what the caller's lacks. `from` may be
 * NULL. */
void kiln__sized_copy_in(void *to, size_t size, const void *from);

#endif
