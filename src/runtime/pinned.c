/* Pinned host memory, and copies that do not wait. */
#include "runtime/observer.h"

#include <stdlib.h>

typedef struct pinned {
    kiln__link link;
    void *address;
    size_t bytes;
} pinned;

static void free_pinned(kiln_device *dev, pinned *block) {
    dev->backend->deallocate_pinned(dev->context, block->address);
    free(block);
}

void kiln__pinned_close(kiln_device *dev) {
    for (pinned *block; (block = kiln__chain_take(&dev->streams->pinned));)
        free_pinned(dev, block);
}

void *kiln_pinned_new(kiln_device *dev, size_t bytes) {
    if (kiln__device_check(dev, __func__))
        return NULL;
    pinned *block = kiln__zeroed(sizeof *block);
    if (!block)
        return kiln__device_report_made(dev, NULL);
    block->bytes = bytes;
    void *address = block->address = dev->backend->allocate_pinned(dev->context, bytes ? bytes : 1);
    if (!address) {
        free(block);
        return kiln__device_report_made(dev, NULL);
    }
    kiln__lock(&dev->streams->lock);
    kiln__chain_add(&dev->streams->pinned, &block->link);
    kiln__unlock(&dev->streams->lock);
    return address;
}

kiln_status kiln_pinned_free(kiln_device *dev, void *memory) {
    kiln_status status = kiln__device_check(dev, __func__);
    if (status || !memory)
        return status;
    kiln__lock(&dev->streams->lock);
    kiln__link *link = dev->streams->pinned.newest;
    while (link && ((pinned *)link)->address != memory)
        link = link->older;
    if (link)
        kiln__chain_remove(&dev->streams->pinned, link);
    kiln__unlock(&dev->streams->lock);
    if (!link)
        return kiln__device_report(
            dev,
            kiln__fail(KILN_ERROR_ARGUMENT, "%s: %p is not from kiln_pinned_new on this device, or was freed",
                       __func__, memory));
    status = kiln__device_wait(dev);
    free_pinned(dev, (pinned *)link);
    return kiln__device_report(dev, status);
}

kiln_status kiln_copy_async(kiln_device *dev, void *to, const void *from, size_t bytes, kiln_stream *stream) {
    if (!(stream = kiln__stream_resolve(dev, stream, __func__)))
        return kiln__last_status();
    if (bytes == 0)
        return KILN_OK;
    if (!to || !from)
        return kiln__device_report(dev, kiln__fail_null(__func__));
    return kiln__device_report(dev, kiln__transfer(stream, KILN_COPY, false, to, from, bytes));
}

bool kiln__is_pinned(kiln_device *dev, const void *memory, size_t bytes) {
    bool found = false;
    kiln__lock(&dev->streams->lock);
    for (const kiln__link *link = dev->streams->pinned.newest; link && !found; link = link->older) {
        const pinned *block = (const pinned *)link;
        uintptr_t offset = (uintptr_t)memory - (uintptr_t)block->address;
        found = offset < block->bytes && bytes <= block->bytes - offset;
    }
    kiln__unlock(&dev->streams->lock);
    return found;
}
