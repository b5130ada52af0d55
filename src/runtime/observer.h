/* Launches, copies and compiles as the log, the profiles and NVTX see them. While nothing is kiln__observed,
 * the work goes straight to the back end. */
#ifndef KILN_RUNTIME_OBSERVER_H
#define KILN_RUNTIME_OBSERVER_H

#include "base/log.h"
#include "runtime/streams.h"

/* One piece of work on a stream, or on the host where there is none. The caller fills in the first part. */
typedef struct kiln__work {
    kiln_activity activity;
    const char *name; /* of a kernel or a source */
    kiln_stream *stream;
    uint64_t bytes;

    bool in_range;
    struct kiln__timing *timing;
} kiln__work;

/* These two go round the work. The second returns `status`; work that failed is not counted. */
void kiln__work_begin(kiln_device *dev, kiln__work *work);
kiln_status kiln__work_end(kiln_device *dev, kiln__work *work, kiln_status status);

/* Whether a profile is running, for which each kernel must be launched apart. */
bool kiln__profiling(const kiln_device *dev);

kiln_status kiln__launch_observed(kiln_stream *stream, const kiln__launch *launch, uint64_t bytes);

/* Launches that the back end runs as one. Each is logged as it is added, and all share one NVTX range, which
 * has their names. Zero is empty. */
typedef struct kiln__batch {
    char names[512];
    size_t length;
    const char *last;
    bool in_range;
} kiln__batch;

void kiln__batch_add(kiln__batch *batch, const kiln__launch *launch);
void kiln__batch_begin(kiln__batch *batch);
kiln_status kiln__batch_end(const kiln__batch *batch, kiln_status status);

static inline kiln_status kiln__transfer_plainly(kiln_stream *stream, kiln_activity activity, bool pinned,
                                                 void *to, const void *from, size_t bytes) {
    const kiln__backend *backend = stream->dev->backend;
    kiln__context *context = stream->dev->context;
    if (activity == KILN_CLEAR)
        return backend->zero(context, stream->queue, to, bytes);
    if (activity == KILN_COPY || pinned)
        return backend->copy(context, stream->queue, to, from, bytes);
    return (activity == KILN_UPLOAD ? backend->copy_in : backend->copy_out)(context, stream->queue, to, from,
                                                                            bytes);
}

kiln_status kiln__transfer_observed(kiln_stream *stream, kiln_activity activity, bool pinned, void *to,
                                    const void *from, size_t bytes);

/* The back end's copy_in, copy_out, copy or zero. An upload or a download that is `pinned` only joins the
 * stream. */
static inline kiln_status kiln__transfer(kiln_stream *stream, kiln_activity activity, bool pinned, void *to,
                                         const void *from, size_t bytes) {
    return kiln__observed() ? kiln__transfer_observed(stream, activity, pinned, to, from, bytes)
                            : kiln__transfer_plainly(stream, activity, pinned, to, from, bytes);
}

/* In profile.c. Opening starts the profile that $KILN_PROFILE or $KILN_TRACE asks for, and closing prints it.
 */
kiln_status kiln__profiler_open(kiln_device *dev);
void kiln__profiler_close(kiln_device *dev);

/* The profiles' share of kiln__work_begin and kiln__work_end. Nothing is timed where the first gives NULL. */
struct kiln__timing *kiln__timing_begin(kiln_device *dev, const kiln__work *work);
void kiln__timing_end(kiln_device *dev, const kiln__work *work, bool succeeded);

#endif
