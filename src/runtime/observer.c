#include "runtime/observer.h"

#include "base/nvtx.h"
#include "runtime/tally.h"

#include <stdio.h>
#include <string.h>

static bool begin_range(const kiln__work *work) {
    if (work->activity == KILN_KERNEL)
        return kiln__nvtx_push(work->name);
    char name[256];
    snprintf(name, sizeof name, "%s%s%s", kiln__activity_name(work->activity), work->name ? " " : "",
             work->name ? work->name : "");
    return kiln__nvtx_push(name);
}

void kiln__work_begin(kiln_device *dev, kiln__work *work) {
    work->in_range = kiln__observed() && begin_range(work);
    work->timing = kiln__profiling(dev) ? kiln__timing_begin(dev, work) : NULL;
}

kiln_status kiln__work_end(kiln_device *dev, kiln__work *work, kiln_status status) {
    if (work->timing)
        kiln__timing_end(dev, work, status == KILN_OK);
    if (work->in_range)
        kiln__nvtx_pop();
    return status;
}

static void log_launch(const kiln__launch *l) {
    kiln__log(KILN__LOG_LAUNCH, "%s: (%u, %u, %u) blocks of (%u, %u, %u), %u shared bytes", l->label,
              l->blocks[0], l->blocks[1], l->blocks[2], l->block[0], l->block[1], l->block[2], l->shared);
}

kiln_status kiln__launch_observed(kiln_stream *stream, const kiln__launch *launch, uint64_t bytes) {
    kiln_device *dev = stream->dev;
    kiln__work work = {.activity = KILN_KERNEL, .name = launch->label, .stream = stream, .bytes = bytes};
    log_launch(launch);
    kiln__work_begin(dev, &work);
    return kiln__work_end(dev, &work, dev->backend->launch(dev->context, stream->queue, launch));
}

void kiln__batch_add(kiln__batch *batch, const kiln__launch *launch) {
    if (!launch->blocks[0])
        return;
    log_launch(launch);
    if (batch->length < sizeof batch->names && !(batch->last && strcmp(batch->last, launch->label) == 0))
        batch->length += (size_t)snprintf(batch->names + batch->length, sizeof batch->names - batch->length,
                                          "%s%s", batch->last ? "; " : "", launch->label);
    batch->last = launch->label;
}

void kiln__batch_begin(kiln__batch *batch) { batch->in_range = batch->last && kiln__nvtx_push(batch->names); }

kiln_status kiln__batch_end(const kiln__batch *batch, kiln_status status) {
    if (batch->in_range)
        kiln__nvtx_pop();
    return status;
}

kiln_status kiln__transfer_observed(kiln_stream *stream, kiln_activity activity, bool pinned, void *to,
                                    const void *from, size_t bytes) {
    kiln__work work = {.activity = activity, .stream = stream, .bytes = bytes};
    kiln__log(KILN__LOG_LAUNCH, "(%s): %zu bytes", kiln__activity_name(activity), bytes);
    kiln__work_begin(stream->dev, &work);
    return kiln__work_end(stream->dev, &work,
                          kiln__transfer_plainly(stream, activity, pinned, to, from, bytes));
}
