/* Events and timers. */
#include "runtime/streams.h"

#include <stdlib.h>

struct kiln_event {
    kiln__link link;
    kiln_device *dev;
    kiln__marker *marker;
    uint64_t stream;
};

static void free_event(kiln_event *event) {
    if (event->marker)
        event->dev->backend->marker_free(event->dev->context, event->marker);
    free(event);
}

void kiln__events_close(kiln_device *dev) {
    for (kiln_event *event; (event = kiln__chain_take(&dev->streams->events));)
        free_event(event);
}

static kiln_event *record(kiln_device *dev, uint64_t stream) {
    kiln_event *event = kiln__zeroed(sizeof *event);
    if (!event)
        return NULL;
    event->dev = dev;
    event->stream = stream;
    if ((event->marker = dev->backend->marker_new(dev->context, true))) {
        kiln__lock(&dev->streams->lock);
        kiln_status status =
            dev->backend->marker_place(dev->context, event->marker, kiln__stream_find(dev, stream)->queue);
        if (status == KILN_OK)
            kiln__chain_add(&dev->streams->events, &event->link);
        kiln__unlock(&dev->streams->lock);
        if (status == KILN_OK)
            return event;
    }
    free_event(event);
    return NULL;
}

static kiln_status check(const kiln_event *event, const char *call) {
    return kiln__device_check(event ? event->dev : NULL, call);
}

kiln_event *kiln_event_record(kiln_device *dev, kiln_stream *stream) {
    stream = kiln__stream_resolve(dev, stream, __func__);
    return stream ? kiln__device_report_made(dev, record(dev, stream->id)) : NULL;
}

kiln_status kiln_event_wait(kiln_event *event) {
    if (check(event, __func__))
        return kiln__last_status();
    kiln_device *dev = event->dev;
    return kiln__device_report(dev, dev->backend->marker_wait(dev->context, event->marker));
}

kiln_status kiln_stream_follow(kiln_stream *stream, kiln_event *event) {
    if (check(event, __func__) || !(stream = kiln__stream_resolve(event->dev, stream, __func__)))
        return kiln__last_status();
    kiln_device *dev = event->dev;
    return kiln__device_report(dev, dev->backend->queue_follow(dev->context, stream->queue, event->marker));
}

kiln_status kiln_event_elapsed(kiln_event *from, kiln_event *to, double *milliseconds) {
    if (kiln_event_wait(from) || kiln_event_wait(to))
        return kiln__last_status();
    kiln_device *dev = from->dev;
    kiln_status status;
    if (to->dev != dev)
        status = kiln__fail(KILN_ERROR_ARGUMENT, "%s: the events belong to different devices", __func__);
    else if (!milliseconds)
        status = kiln__fail(KILN_ERROR_ARGUMENT, "%s: `milliseconds` is NULL", __func__);
    else
        status = dev->backend->marker_elapsed(dev->context, from->marker, to->marker, milliseconds);
    return kiln__device_report(dev, status);
}

void kiln_event_release(kiln_event *event) {
    if (!event || kiln__device_inherited(event->dev))
        return;
    kiln__streams *streams = event->dev->streams;
    kiln__lock(&streams->lock);
    kiln__chain_remove(&streams->events, &event->link);
    kiln__unlock(&streams->lock);
    free_event(event);
}

kiln_event *kiln_timer_start(kiln_device *dev, kiln_stream *stream) { return kiln_event_record(dev, stream); }

kiln_status kiln_timer_stop(kiln_event *timer, double *milliseconds) {
    if (check(timer, __func__))
        return kiln__last_status();
    kiln_event *end = kiln__device_report_made(timer->dev, record(timer->dev, timer->stream));
    kiln_status status = end ? kiln_event_elapsed(timer, end, milliseconds) : kiln__last_status();
    kiln_event_release(end);
    kiln_event_release(timer);
    return status;
}
