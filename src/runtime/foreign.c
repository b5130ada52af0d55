/* A buffer ends under the graph's lock, with work still in flight, and its owner's callback may block or call
 * kiln. So its record waits in a list, with a marker, for a later call to find it done. */
#include "runtime/foreign.h"

#include "runtime/observer.h"

#include <stdlib.h>

kiln_status kiln__foreign_check(kiln_device *dev, const void *address, size_t bytes) {
    return bytes && dev->backend->check_memory ? dev->backend->check_memory(dev->context, address, bytes)
                                               : KILN_OK;
}

kiln__buffer *kiln__buffer_wrap(kiln_device *dev, void *address, size_t bytes, kiln_stream *stream) {
    kiln__buffer *buffer = malloc(sizeof *buffer);
    kiln__foreign *foreign = calloc(1, sizeof *foreign);
    if (!buffer || !foreign) {
        free(buffer);
        free(foreign);
        kiln__fail_memory();
        return NULL;
    }
    bool elsewhere = stream && stream != dev->stream;
    *buffer = (kiln__buffer){.address = bytes ? address : NULL,
                             .bytes = bytes,
                             .references = 1,
                             .foreign = foreign,
                             .travelled = elsewhere,
                             .user_count = 1,
                             .users = {{elsewhere ? stream->id : KILN__OWN_STREAM, NULL}}};
    return buffer;
}

static void enlist(kiln_device *dev, kiln__foreign *foreign) {
    foreign->next = atomic_load(&dev->retired);
    while (!atomic_compare_exchange_weak(&dev->retired, &foreign->next, foreign))
        continue;
}

/* NULL after a failure. */
static kiln__marker *mark_own_stream(kiln_device *dev) {
    kiln__marker *marker = dev->backend->marker_new(dev->context, false);
    if (!marker || dev->backend->marker_place(dev->context, marker, dev->stream->queue) == KILN_OK)
        return marker;
    dev->backend->marker_free(dev->context, marker);
    return NULL;
}

void kiln__foreign_retire(kiln_device *dev, kiln__foreign *foreign) {
    if (!foreign->release) {
        free(foreign);
        return;
    }
    foreign->end = dev->backend->marker_reached ? mark_own_stream(dev) : NULL;
    enlist(dev, foreign);
}

void kiln__foreign_release_retired(kiln_device *dev) {
    const kiln__backend *backend = dev->backend;
    kiln__failure *before = kiln__failure_save();
    for (kiln__foreign *foreign = atomic_exchange(&dev->retired, NULL), *next; foreign; foreign = next) {
        next = foreign->next;
        if (foreign->end && !backend->marker_reached(dev->context, foreign->end)) {
            enlist(dev, foreign);
            continue;
        }
        if (foreign->end)
            backend->marker_free(dev->context, foreign->end);
        else
            backend->queue_wait(dev->context, dev->stream->queue);
        foreign->release(foreign->user);
        free(foreign);
    }
    kiln__failure_restore(before);
}

/* ---- Between devices ---- */

static kiln_status follow_device(kiln_device *dev, kiln_device *leader) {
    kiln__marker *marker = mark_own_stream(leader);
    if (!marker)
        return kiln__last_status();
    kiln_status status = dev->backend->queue_follow(dev->context, dev->stream->queue, marker);
    leader->backend->marker_free(leader->context, marker);
    return status;
}

kiln_status kiln__buffer_copy_across(kiln_device *to_dev, kiln__buffer *to, kiln_device *from_dev,
                                     kiln__buffer *from, size_t from_offset) {
    if (to_dev->traits.host_memory)
        return kiln__buffer_read(from_dev, from, from_offset, to->address, to->bytes);
    if (from_dev->traits.host_memory)
        return kiln__buffer_write(to_dev, to, 0, from->address + from_offset, to->bytes);
    /* The source follows the copy in turn, so that its memory is not written or reused too soon. If it
     * cannot, the host waits. */
    if (kiln__buffer_use(from_dev, from, NULL, false) || follow_device(to_dev, from_dev))
        return kiln__last_status();
    kiln__work work = {.activity = KILN_COPY, .stream = to_dev->stream, .bytes = to->bytes};
    kiln__work_begin(to_dev, &work);
    kiln_status status =
        to_dev->backend->copy_from_peer(to_dev->context, to_dev->stream->queue, to->address,
                                        from_dev->context, from->address + from_offset, to->bytes);
    if (kiln__work_end(to_dev, &work, status) || !follow_device(from_dev, to_dev))
        return status;
    return to_dev->backend->queue_wait(to_dev->context, to_dev->stream->queue);
}
