/* The device's own stream, users' streams and wrapped foreign ones. */
#include "runtime/streams.h"

#include <stdlib.h>

static void free_stream(kiln_stream *stream) {
    kiln_device *dev = stream->dev;
    if (stream->tail)
        dev->backend->marker_free(dev->context, stream->tail);
    dev->backend->queue_free(dev->context, stream->queue);
    free(stream);
}

/* Takes over `queue`, even if it fails. */
static kiln_stream *stream_around(kiln_device *dev, kiln__queue *queue) {
    kiln_stream *stream = calloc(1, sizeof *stream);
    if (!stream) {
        dev->backend->queue_free(dev->context, queue);
        kiln__fail_memory();
        return NULL;
    }
    stream->dev = dev;
    stream->queue = queue;

    return stream;
}

kiln_status kiln__streams_open(kiln_device *dev) {
    if (!(dev->streams = calloc(1, sizeof *dev->streams)))
        return kiln__fail_memory();
    kiln__mutex_init(&dev->streams->lock);
    kiln__queue *queue = NULL;
    if (dev->backend->queue_new(dev->context, &queue) || !(dev->stream = stream_around(dev, queue)))
        return kiln__last_status();
    return KILN_OK;
}

void kiln__streams_close(kiln_device *dev) {
    if (!dev->streams)
        return;
    kiln__events_close(dev);
    kiln__pinned_close(dev);
    for (kiln_stream *stream; (stream = kiln__chain_take(&dev->streams->others));)
        free_stream(stream);
    if (dev->stream)
        free_stream(dev->stream);
    kiln__mutex_destroy(&dev->streams->lock);
    free(dev->streams);
}

kiln_stream *kiln__stream_resolve(kiln_device *dev, kiln_stream *stream, const char *call) {
    if (kiln__device_check(dev, call))
        return NULL;
    if (stream && stream->dev != dev) {
        kiln__device_report(
            dev, kiln__fail(KILN_ERROR_ARGUMENT, "%s: the stream belongs to another device", call));
        return NULL;
    }
    return stream ? stream : dev->stream;
}

kiln_stream *kiln__stream_find(kiln_device *dev, uint64_t id) {
    for (kiln__link *link = dev->streams->others.newest; link && id != KILN__OWN_STREAM; link = link->older)
        if (((kiln_stream *)link)->id == id)
            return (kiln_stream *)link;
    return dev->stream;
}

kiln_status kiln__stream_follow(kiln_stream *stream, kiln_stream *leader) {
    kiln_device *dev = stream->dev;
    if (stream == leader)
        return KILN_OK;
    if (!leader->tail && !(leader->tail = dev->backend->marker_new(dev->context, false)))
        return kiln__last_status();
    kiln_status status = dev->backend->marker_place(dev->context, leader->tail, leader->queue);
    return status ? status : dev->backend->queue_follow(dev->context, stream->queue, leader->tail);
}

/* Waiting on one stream that follows the rest needs no lock during the wait. */
kiln_status kiln__device_wait(kiln_device *dev) {
    kiln_status status = kiln__device_check(dev, "kiln_wait");
    if (status)
        return status;
    kiln__lock(&dev->streams->lock);
    for (kiln__link *link = dev->streams->others.newest; link && !status; link = link->older)
        status = kiln__stream_follow(dev->stream, (kiln_stream *)link);
    kiln__unlock(&dev->streams->lock);
    kiln_status waited = dev->backend->queue_wait(dev->context, dev->stream->queue);
    return waited ? waited : status;
}

static kiln_stream *add_stream(kiln_device *dev, kiln_status status, kiln__queue *queue) {
    kiln_stream *stream = status ? NULL : stream_around(dev, queue);
    if (stream) {
        kiln__lock(&dev->streams->lock);
        stream->id = ++dev->streams->last_id;
        kiln__chain_add(&dev->streams->others, &stream->link);
        kiln__unlock(&dev->streams->lock);
    }
    return kiln__device_report_made(dev, stream);
}

kiln_stream *kiln_stream_new(kiln_device *dev) {
    if (kiln__device_check(dev, __func__))
        return NULL;
    kiln__queue *queue = NULL;
    kiln_status status = dev->backend->queue_new(dev->context, &queue);
    return add_stream(dev, status, queue);
}

kiln_stream *kiln_stream_wrap(kiln_device *dev, void *native) {
    if (kiln__device_check(dev, __func__))
        return NULL;
    kiln__queue *queue = NULL;
    kiln_status status;
    if (dev->backend->queue_wrap)
        status = dev->backend->queue_wrap(dev->context, native, &queue);
    else if (!native)
        status = dev->backend->queue_new(dev->context, &queue);
    else
        status = kiln__fail(KILN_ERROR_ARGUMENT, "%s: the %s device has no foreign streams", __func__,
                            dev->backend->name);
    return add_stream(dev, status, queue);
}

void *kiln_stream_native(kiln_device *dev, kiln_stream *stream) {
    stream = kiln__stream_resolve(dev, stream, __func__);
    return stream && dev->backend->queue_native ? dev->backend->queue_native(stream->queue) : NULL;
}

kiln_status kiln_stream_wait(kiln_device *dev, kiln_stream *stream) {
    if (!(stream = kiln__stream_resolve(dev, stream, __func__)))
        return kiln__last_status();
    return kiln__device_report(dev, dev->backend->queue_wait(dev->context, stream->queue));
}

void kiln_stream_release(kiln_stream *stream) {
    if (!stream || kiln__device_inherited(stream->dev))
        return;
    kiln_device *dev = stream->dev;
    kiln__lock(&dev->streams->lock);
    kiln__stream_follow(dev->stream, stream);
    kiln__chain_remove(&dev->streams->others, &stream->link);
    kiln__unlock(&dev->streams->lock);
    free_stream(stream);
}
