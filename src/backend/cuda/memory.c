/* Device memory from a stream-ordered pool of kiln's own, pinned memory, and copies that only join a stream.
 * The pool's first allocation takes as long as a compile, so a program's first small blocks are cut from one
 * plain allocation, the slab. */
#include "backend/cuda/context.h"
#include "base/integers.h"

#define SLAB_BYTES ((size_t)2 << 20)
enum { ALIGNMENT = 256 };

/* A pool is only faster, so one that the driver refuses is done without. */
static void make_pool(kiln__context *context, size_t memory_bytes) {
    kiln__cu_pool_properties properties = {.allocation_type = KILN__CU_MEM_ALLOCATION_TYPE_PINNED,
                                           .location_type = KILN__CU_MEM_LOCATION_TYPE_DEVICE,
                                           .location = context->ordinal};
    if (context->cu.cuMemPoolCreate(&context->pool, &properties)) {
        context->pool = NULL;
        return;
    }
    /* By default a pool gives all its free memory back at each wait, and must map it again. */
    uint64_t keep = memory_bytes / 2;
    context->cu.cuMemPoolSetAttribute(context->pool, KILN__CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
}

kiln__cu_result kiln__cuda_memory_open(kiln__context *context, size_t pool_bytes) {
    kiln__cu_result result = context->cu.cuMemAlloc(&context->slab, SLAB_BYTES);
    if (!result && pool_bytes)
        make_pool(context, pool_bytes);
    return result;
}

void kiln__cuda_memory_close(kiln__context *context) {
    if (context->pool)
        context->cu.cuMemPoolDestroy(context->pool);
    if (context->slab)
        context->cu.cuMemFree(context->slab);
}

/* A freed block is not used again here; the runtime's own cache reuses it. */
static void *take_from_slab(kiln__context *context, size_t bytes) {
    if (bytes > SLAB_BYTES / 2 || context->fault)
        return NULL;
    bytes = kiln__align(bytes, ALIGNMENT);
    size_t used = context->slab_used;
    while (used + bytes <= SLAB_BYTES)
        if (atomic_compare_exchange_weak(&context->slab_used, &used, used + bytes))
            return kiln__cuda_pointer(context->slab + used);
    return NULL;
}

void *kiln__cuda_allocate(kiln__context *context, kiln__queue *queue, size_t bytes) {
    void *early = take_from_slab(context, bytes);
    kiln__cuda_visit visit;
    if (early || kiln__cuda_enter(context, &visit))
        return early;
    kiln__cu_address address = 0;
    kiln__cu_result result =
        context->pool ? context->cu.cuMemAllocFromPoolAsync(&address, bytes, context->pool, queue->stream)
                      : context->cu.cuMemAlloc(&address, bytes);
    return kiln__cuda_leave(&visit, result, "allocating GPU memory") ? NULL : kiln__cuda_pointer(address);
}

void kiln__cuda_deallocate(kiln__context *context, kiln__queue *queue, void *address, size_t bytes) {
    (void)bytes;
    kiln__cuda_visit visit;
    if (kiln__cuda_address(address) - context->slab < SLAB_BYTES ||
        !kiln__cuda_enter_quietly(context, &visit))
        return;
    if (context->pool)
        context->cu.cuMemFreeAsync(kiln__cuda_address(address), queue->stream);
    else if (context->cu.cuStreamSynchronize(queue->stream) == 0)
        context->cu.cuMemFree(kiln__cuda_address(address));
    kiln__cuda_leave(&visit, 0, NULL);
}

void kiln__cuda_trim(kiln__context *context) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter_quietly(context, &visit))
        kiln__cuda_leave(&visit, context->pool ? context->cu.cuMemPoolTrimTo(context->pool, 0) : 0, NULL);
}

void *kiln__cuda_allocate_pinned(kiln__context *context, size_t bytes) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return NULL;
    void *address = NULL;
    kiln__cu_result result = context->cu.cuMemHostAlloc(
        &address, bytes, KILN__CU_MEMHOSTALLOC_PORTABLE | KILN__CU_MEMHOSTALLOC_DEVICEMAP);
    kiln_status status = kiln__cuda_leave(&visit, result, "allocating pinned memory");
    if (status == KILN_ERROR_MEMORY)
        kiln__fail(status, "out of memory: cannot pin %zu bytes", bytes);
    return status ? NULL : address;
}

void kiln__cuda_deallocate_pinned(kiln__context *context, void *address) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter_quietly(context, &visit))
        kiln__cuda_leave(&visit, context->cu.cuMemFreeHost(address), NULL);
}

unsigned kiln__cuda_memory_type(kiln__context *context, const void *address) {
    unsigned which = KILN__CU_POINTER_ATTRIBUTE_MEMORY_TYPE, type = 0;
    void *out = &type;
    return context->cu.cuPointerGetAttributes(1, &which, &out, kiln__cuda_address(address)) ? 0 : type;
}

bool kiln__cuda_can_reach(kiln__context *context, const void *address) {
    kiln__cuda_visit visit;
    if (context->reaches_pageable || !kiln__cuda_enter_quietly(context, &visit))
        return true;
    /* The end of a block is a fair pointer too. */
    bool known = kiln__cuda_memory_type(context, address) ||
                 kiln__cuda_memory_type(context, (const char *)address - 1);
    kiln__cuda_leave(&visit, 0, NULL);
    return known;
}

kiln_status kiln__cuda_copy(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                            size_t bytes) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_result result =
        context->cu.cuMemcpyAsync(kiln__cuda_address(to), kiln__cuda_address(from), bytes, queue->stream);
    return kiln__cuda_leave(&visit, result, "copying memory");
}

kiln_status kiln__cuda_zero(kiln__context *context, kiln__queue *queue, void *to, size_t bytes) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    return kiln__cuda_leave(&visit,
                            context->cu.cuMemsetD8Async(kiln__cuda_address(to), 0, bytes, queue->stream),
                            "clearing memory");
}
