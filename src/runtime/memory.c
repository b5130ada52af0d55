/* Buffers. A freed block is always ready on the device's own stream, so the next buffer can take it with no
 * call to the back end. Small blocks wait in bins by size class; large ones in one short list, from which the
 * stalest go when they would raise the device's use much above its peak. The latest freed is the first
 * reused, which gives a loop the same addresses on each pass. */
#include "runtime/memory.h"

#include "base/integers.h"
#include "runtime/foreign.h"
#include "runtime/streams.h"

#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define SMALL_BLOCK MIB
#define SMALL_CACHE_BYTES (32 * MIB)
#define SLACK_BYTES (32 * MIB)
enum { ALIGNMENT = 256, LARGE_STEP = 64 << 10, BIN_COUNT = 48, LARGE_CACHE_BLOCKS = 32 };

typedef struct kiln__memory {
    kiln__mutex lock;
    size_t live, peak;
    size_t small_cached, large_cached;
    kiln__chain bins[BIN_COUNT], large;
} kiln__memory;

/* Four classes for each power of two, in units of the alignment. `bytes` is from 1 to SMALL_BLOCK. */
static int bin_of(size_t bytes, size_t *capacity) {
    unsigned below = (unsigned)((bytes - 1) / ALIGNMENT);
    int shift = below < 8 ? 0 : 29 - __builtin_clz(below);
    *capacity = (size_t)((below >> shift) + 1) * ALIGNMENT << shift;
    return 4 * shift + (int)(below >> shift);
}

static void free_blocks(kiln_device *dev, kiln__chain *blocks) {
    for (kiln__buffer *buffer; (buffer = kiln__chain_take(blocks));) {
        if (buffer->address)
            dev->backend->deallocate(dev->context, dev->stream->queue, buffer->address, buffer->capacity);
        free(buffer);
    }
}

static void evict_large(kiln__memory *memory, size_t bytes_to_keep, kiln__chain *evicted) {
    while (memory->large_cached > bytes_to_keep || memory->large.count > LARGE_CACHE_BLOCKS) {
        kiln__buffer *stalest = kiln__chain_take(&memory->large);
        memory->large_cached -= stalest->capacity;
        kiln__chain_add(evicted, &stalest->link);
    }
}

static void evict_small(kiln__memory *memory, kiln__chain *evicted) {
    for (int bin = 0; bin < BIN_COUNT; bin++)
        for (kiln__link *link; (link = kiln__chain_take(&memory->bins[bin]));)
            kiln__chain_add(evicted, link);
    memory->small_cached = 0;
}

static void empty_cache(kiln_device *dev) {
    kiln__chain evicted = {0};
    kiln__lock(&dev->memory->lock);
    evict_small(dev->memory, &evicted);
    evict_large(dev->memory, 0, &evicted);
    kiln__unlock(&dev->memory->lock);
    free_blocks(dev, &evicted);
}

kiln_status kiln__memory_open(kiln_device *dev) {
    if (!(dev->memory = calloc(1, sizeof *dev->memory)))
        return kiln__fail_memory();
    kiln__mutex_init(&dev->memory->lock);
    return KILN_OK;
}

void kiln__memory_close(kiln_device *dev) {
    if (!dev->memory)
        return;
    empty_cache(dev);
    kiln__mutex_destroy(&dev->memory->lock);
    free(dev->memory);
}

void kiln__memory_measure(kiln_device *dev, uint64_t *live_bytes, uint64_t *peak_bytes) {
    kiln__lock(&dev->memory->lock);
    *live_bytes = dev->memory->live;
    *peak_bytes = dev->memory->peak;
    kiln__unlock(&dev->memory->lock);
}

static void count_live(kiln__memory *memory, size_t bytes) {
    memory->live += bytes;
    if (memory->live > memory->peak)
        memory->peak = memory->live;
}

static kiln__buffer *take_small(kiln__memory *memory, size_t bytes, size_t *capacity) {
    kiln__chain *bin = &memory->bins[bin_of(bytes, capacity)];
    kiln__link *link = bin->newest;
    if (link) {
        kiln__chain_remove(bin, link);
        memory->small_cached -= *capacity;
    }
    return (kiln__buffer *)link;
}

static kiln__buffer *take_large(kiln__memory *memory, size_t capacity, kiln__chain *evicted) {
    for (kiln__link *link = memory->large.newest; link; link = link->older) {
        kiln__buffer *buffer = (kiln__buffer *)link;
        if (buffer->capacity >= capacity && buffer->capacity - capacity <= capacity / 16) {
            kiln__chain_remove(&memory->large, link);
            memory->large_cached -= buffer->capacity;
            return buffer;
        }
    }
    size_t needed = memory->live + capacity;
    size_t below_peak = memory->peak > needed ? memory->peak - needed : 0;
    evict_large(memory, below_peak + SLACK_BYTES, evicted);
    return NULL;
}

static void *fail_out_of_memory(kiln_device *dev, size_t bytes) {
    uint64_t live, peak;
    kiln__memory_measure(dev, &live, &peak);
    kiln__fail(
        KILN_ERROR_MEMORY,
        "out of memory on %s: cannot allocate %zu bytes (%.1f MiB) while kiln holds %.1f MiB of its %.1f MiB",
        dev->traits.model, bytes, (double)bytes / MIB, (double)live / MIB,
        (double)dev->traits.memory_bytes / MIB);
    return NULL;
}

static void *allocate(kiln_device *dev, size_t bytes, size_t capacity) {
    void *address = dev->backend->allocate(dev->context, dev->stream->queue, capacity);
    if (address || kiln__last_status() != KILN_ERROR_MEMORY)
        return address;
    empty_cache(dev);
    if (kiln__device_wait(dev))
        return NULL;
    dev->backend->trim(dev->context);
    address = dev->backend->allocate(dev->context, dev->stream->queue, capacity);
    return address || kiln__last_status() != KILN_ERROR_MEMORY ? address : fail_out_of_memory(dev, bytes);
}

static kiln__buffer *fresh_block(kiln_device *dev, size_t bytes, size_t capacity) {
    kiln__buffer *buffer = kiln__zeroed(sizeof *buffer);
    if (!buffer)
        return NULL;
    if (capacity && !(buffer->address = allocate(dev, bytes, capacity))) {
        free(buffer);
        return NULL;
    }
    buffer->capacity = capacity;
    kiln__lock(&dev->memory->lock);
    count_live(dev->memory, bytes);
    kiln__unlock(&dev->memory->lock);
    return buffer;
}

kiln__buffer *kiln__buffer_new(kiln_device *dev, size_t bytes) {
    if (kiln__device_check(dev, "kiln"))
        return NULL;
    if (bytes > (dev->traits.host_memory ? SIZE_MAX / 2 : dev->traits.memory_bytes))
        return fail_out_of_memory(dev, bytes);
    kiln__memory *memory = dev->memory;
    kiln__buffer *buffer = NULL;
    size_t capacity = kiln__align(bytes, LARGE_STEP);
    if (dev->checked) {
        capacity = bytes;
    } else if (bytes) {
        kiln__chain evicted = {0};
        kiln__lock(&memory->lock);
        buffer = bytes <= SMALL_BLOCK ? take_small(memory, bytes, &capacity)
                                      : take_large(memory, capacity, &evicted);
        if (buffer)
            count_live(memory, bytes);
        kiln__unlock(&memory->lock);
        free_blocks(dev, &evicted);
    }
    if (!buffer && !(buffer = fresh_block(dev, bytes, capacity)))
        return NULL;
    buffer->bytes = bytes;
    buffer->pins = 0;
    atomic_store_explicit(&buffer->references, 1, memory_order_relaxed);
    return buffer;
}

kiln__buffer *kiln__buffer_retain(kiln__buffer *buffer) {
    atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
    return buffer;
}

void kiln__buffer_release(kiln_device *dev, kiln__buffer *buffer) {
    if (!buffer || kiln__device_inherited(dev) ||
        atomic_fetch_sub_explicit(&buffer->references, 1, memory_order_acq_rel) > 1)
        return;
    bool reusable = kiln__buffer_use(dev, buffer, dev->stream, true) == KILN_OK && buffer->address;
    if (buffer->foreign) {
        kiln__foreign_retire(dev, buffer->foreign);
        free(buffer);
        return;
    }
    kiln__memory *memory = dev->memory;
    kiln__chain evicted = {0};
    kiln__lock(&memory->lock);
    memory->live -= buffer->bytes;
    if (!reusable || dev->checked) {
        kiln__chain_add(&evicted, &buffer->link);
    } else if (buffer->capacity <= SMALL_BLOCK) {
        if (memory->small_cached + buffer->capacity > SMALL_CACHE_BYTES)
            evict_small(memory, &evicted);
        size_t capacity;
        kiln__chain_add(&memory->bins[bin_of(buffer->capacity, &capacity)], &buffer->link);
        memory->small_cached += capacity;
    } else {
        kiln__chain_add(&memory->large, &buffer->link);
        memory->large_cached += buffer->capacity;
        evict_large(memory, dev->traits.memory_bytes / 8, &evicted);
    }
    kiln__unlock(&memory->lock);
    free_blocks(dev, &evicted);
}

static void take_memory(kiln__buffer *to, const kiln__buffer *from) {
    to->address = from->address;
    to->foreign = from->foreign;
    to->capacity = from->capacity;
    to->travelled = from->travelled;
    to->user_count = from->user_count;
    memcpy(to->users, from->users, sizeof to->users);
}

void kiln__buffer_exchange(kiln_device *dev, kiln__buffer *a, kiln__buffer *b) {
    kiln__buffer held;
    kiln__lock(&dev->streams->lock);
    take_memory(&held, a);
    take_memory(a, b);
    take_memory(b, &held);
    kiln__unlock(&dev->streams->lock);
}
