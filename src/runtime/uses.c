/* Orders a buffer's uses across streams, and makes the copies that are such uses. */
#include "runtime/memory.h"

#include "runtime/observer.h"

static void forget_end(kiln_device *dev, kiln__user *user) {
    if (user->end)
        dev->backend->marker_free(dev->context, user->end);
    user->end = NULL;
}

static kiln_status follow_user(kiln_device *dev, kiln_stream *stream, const kiln__user *user) {
    if (user->end)
        return dev->backend->queue_follow(dev->context, stream->queue, user->end);
    return kiln__stream_follow(stream, kiln__stream_find(dev, user->stream));
}

static kiln__user *find_user(kiln__buffer *buffer, const kiln_stream *stream) {
    for (int i = 0; i < buffer->user_count; i++)
        if (buffer->users[i].stream == stream->id)
            return &buffer->users[i];
    return NULL;
}

static kiln_status order_write(kiln_device *dev, kiln__buffer *buffer, kiln_stream *stream) {
    kiln_status status = KILN_OK;
    for (int i = 0; i < buffer->user_count; i++) {
        status = status ? status : follow_user(dev, stream, &buffer->users[i]);
        forget_end(dev, &buffer->users[i]);
    }
    if (status)
        return status;
    buffer->users[0].stream = stream->id;
    buffer->user_count = 1;
    return KILN_OK;
}

/* Every user comes after the last write, so a reader may follow any of them. With the list full, it follows
 * the one whose place it takes. */
static kiln_status order_read(kiln_device *dev, kiln__buffer *buffer, kiln_stream *stream) {
    kiln__user *user = find_user(buffer, stream);
    if (!user) {
        bool full = buffer->user_count == KILN__BUFFER_USERS;
        if (follow_user(dev, stream, &buffer->users[full ? KILN__BUFFER_USERS - 1 : 0]))
            return kiln__last_status();
        buffer->user_count += !full;
        user = &buffer->users[buffer->user_count - 1];
        user->stream = stream->id;
    }
    forget_end(dev, user);
    return KILN_OK;
}

/* It needs the streams' lock. */
static kiln_status order_use(kiln_device *dev, kiln__buffer *buffer, kiln_stream *stream, bool writes) {
    if (!buffer->travelled) {
        buffer->users[0].stream = KILN__OWN_STREAM;
        buffer->user_count = 1;
    }
    buffer->uses++;
    kiln_status status = writes ? order_write(dev, buffer, stream) : order_read(dev, buffer, stream);
    buffer->travelled = buffer->user_count > 1 || buffer->users[0].stream != KILN__OWN_STREAM;
    return status;
}

kiln_status kiln__buffer_use(kiln_device *dev, kiln__buffer *buffer, kiln_stream *stream, bool writes) {
    if ((!stream || stream == dev->stream) && !atomic_load_explicit(&buffer->travelled, memory_order_acquire))
        return KILN_OK;
    if (!(stream = kiln__stream_resolve(dev, stream, "kiln")))
        return kiln__last_status();
    kiln__lock(&dev->streams->lock);
    kiln_status status = order_use(dev, buffer, stream, writes);
    kiln__unlock(&dev->streams->lock);
    return status;
}

/* ---- Copies ---- */

static kiln_status prepare(kiln_device *dev, kiln__buffer *buffer, bool writes) {
    kiln_status status = kiln__device_check(dev, "kiln");
    return status ? status : kiln__buffer_use(dev, buffer, dev->stream, writes);
}

kiln_status kiln__buffer_write(kiln_device *dev, kiln__buffer *to, size_t offset, const void *from,
                               size_t bytes) {
    kiln_status status = prepare(dev, to, true);
    if (status || !bytes)
        return status;
    return kiln__transfer(dev->stream, KILN_UPLOAD, false, to->address + offset, from, bytes);
}

kiln_status kiln__buffer_read(kiln_device *dev, kiln__buffer *from, size_t offset, void *to, size_t bytes) {
    kiln_status status = prepare(dev, from, false);
    if (status || !bytes)
        return status;
    return kiln__transfer(dev->stream, KILN_DOWNLOAD, false, to, from->address + offset, bytes);
}

kiln_status kiln__buffer_copy(kiln_device *dev, kiln__buffer *to, kiln__buffer *from, size_t from_offset,
                              size_t bytes) {
    kiln_status status = prepare(dev, from, false);
    if (status || (status = prepare(dev, to, true)) || !bytes)
        return status;
    return kiln__transfer(dev->stream, KILN_COPY, false, to->address, from->address + from_offset, bytes);
}

kiln_status kiln__buffer_zero(kiln_device *dev, kiln__buffer *buffer, size_t offset, size_t bytes) {
    kiln_status status = prepare(dev, buffer, true);
    if (status || !bytes)
        return status;
    return kiln__transfer(dev->stream, KILN_CLEAR, false, buffer->address + offset, NULL, bytes);
}

/* Notes where the copy ends, so that the buffer's next use need not wait for the stream's later copies. That
 * is left out where another thread may have a use on the same stream that it has yet to launch. */
static kiln_status copy_on(kiln_device *dev, kiln__buffer *buffer, bool writes, kiln_stream *stream, void *to,
                           const void *from, size_t bytes) {
    const kiln__backend *backend = dev->backend;
    bool pinned = kiln__is_pinned(dev, writes ? from : to, bytes);
    kiln__lock(&dev->streams->lock);
    const kiln__user *earlier = find_user(buffer, stream);
    bool alone = stream != dev->stream && (writes || !earlier || earlier->end);
    kiln_status status = order_use(dev, buffer, stream, writes);
    uint64_t uses = buffer->uses;
    kiln__unlock(&dev->streams->lock);
    if (status)
        return status;
    status = kiln__transfer(stream, writes ? KILN_UPLOAD : KILN_DOWNLOAD, pinned, to, from, bytes);
    if (status || !alone)
        return status;

    kiln__user done = {stream->id, backend->marker_new(dev->context, false)};
    status = done.end ? backend->marker_place(dev->context, done.end, stream->queue) : kiln__last_status();
    kiln__lock(&dev->streams->lock);
    if (status == KILN_OK && buffer->uses == uses) {
        *find_user(buffer, stream) = done;
        done.end = NULL;
    }
    kiln__unlock(&dev->streams->lock);
    forget_end(dev, &done);
    return status;
}

kiln_status kiln__buffer_send(kiln_device *dev, kiln__buffer *to, size_t offset, const void *from,
                              size_t bytes, kiln_stream *stream) {
    return copy_on(dev, to, true, stream, to->address + offset, from, bytes);
}

kiln_status kiln__buffer_fetch(kiln_device *dev, kiln__buffer *from, size_t offset, void *to, size_t bytes,
                               kiln_stream *stream) {
    return copy_on(dev, from, false, stream, to, from->address + offset, bytes);
}
