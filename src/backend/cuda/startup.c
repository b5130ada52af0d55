/* Starting the GPU's context takes longer than a compile, so where a compile is likely the two overlap: the
 * context starts on a thread, and calls wait for it when they enter. A program's first small uploads would
 * wait too, before it has said what to compile. So the first blocks come from a slab whose addresses can be
 * reserved without a context, and until there is one their contents are kept on the host. The slab also puts
 * off the pool's first allocation, which takes milliseconds. */
#include "backend/cuda/context.h"

#include "base/workers.h"

#include <stdlib.h>
#include <string.h>

#define SLAB_BYTES ((size_t)2 << 20)
enum { ALIGNMENT = 256 };

static kiln__cu_allocation_properties slab_properties(const kiln__context *context) {
    return (kiln__cu_allocation_properties){.allocation_type = KILN__CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location_type = KILN__CU_MEM_LOCATION_TYPE_DEVICE,
                                            .location = context->ordinal};
}

static void reserve_slab(kiln__context *context) {
    const kiln__cu_driver *cu = &context->cu;
    kiln__cu_allocation_properties properties = slab_properties(context);
    size_t page = 0;
    if (cu->cuMemGetAllocationGranularity(&page, &properties, KILN__CU_MEM_ALLOC_GRANULARITY_MINIMUM) ||
        !page || SLAB_BYTES % page || cu->cuMemAddressReserve(&context->startup.slab, SLAB_BYTES, 0, 0, 0))
        context->startup.slab = 0;
}

static kiln__cu_result map_slab(kiln__context *context) {
    const kiln__cu_driver *cu = &context->cu;
    kiln__cuda_startup *startup = &context->startup;
    kiln__cu_allocation_properties properties = slab_properties(context);
    kiln__cu_access access = {KILN__CU_MEM_LOCATION_TYPE_DEVICE, context->ordinal,
                              KILN__CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    unsigned long long memory = 0;
    kiln__cu_result result = cu->cuMemCreate(&memory, SLAB_BYTES, &properties, 0);
    if (result)
        return result;
    result = cu->cuMemMap(startup->slab, SLAB_BYTES, 0, memory, 0);
    cu->cuMemRelease(memory); /* the mapping keeps it */
    startup->mapped = !result;
    return result ? result : cu->cuMemSetAccess(startup->slab, SLAB_BYTES, &access, 1);
}

static kiln__cu_result start_context(kiln__context *context) {
    const kiln__cu_driver *cu = &context->cu;
    kiln__cuda_startup *startup = &context->startup;
    kiln__cu_result result = cu->cuDevicePrimaryCtxRetain(&context->primary, startup->device);
    if (result || (result = cu->cuCtxSetCurrent(context->primary)) ||
        (result = cu->cuStreamCreate(&context->first_queue.stream, KILN__CU_STREAM_NON_BLOCKING)) ||
        (startup->slab && (result = map_slab(context))))
        return result;
    return startup->pool_bytes ? kiln__cuda_make_pool(context, startup->pool_bytes) : 0;
}

static void start(void *argument) {
    kiln__context *context = argument;
    kiln__cuda_startup *startup = &context->startup;
    kiln__cu_context before = NULL;
    context->cu.cuCtxGetCurrent(&before);
    kiln__cu_result result = start_context(context);

    kiln__lock(&context->lock);
    if (!result && startup->written)
        result = context->cu.cuMemcpyHtoDAsync(startup->slab, startup->contents, startup->written,
                                               context->first_queue.stream);
    free(startup->contents);
    startup->contents = NULL;
    if (result) {
        kiln__cu_fail(&context->cu, KILN_ERROR_UNAVAILABLE, "starting the GPU's context", result);
        context->fault = kiln__failure_save();
    }
    context->started = true;
    kiln__condition_wake(&startup->finished);
    kiln__unlock(&context->lock);
    context->cu.cuCtxSetCurrent(before);
}

kiln_status kiln__cuda_start(kiln__context *context, bool with_slab, bool in_background) {
    kiln__cuda_startup *startup = &context->startup;
    context->first_queue.context = context;
    if (with_slab)
        reserve_slab(context);
    if (in_background && (startup->contents = calloc(1, SLAB_BYTES)) &&
        (startup->thread = kiln__workers_new()) &&
        kiln__workers_submit(startup->thread, start, context) == KILN_OK)
        return KILN_OK;
    start(context);
    return context->fault ? kiln__failure_raise(context->fault) : KILN_OK;
}

void kiln__cuda_await_start(kiln__context *context) {
    if (context->started)
        return;
    kiln__lock(&context->lock);
    while (!context->started)
        kiln__condition_wait(&context->startup.finished, &context->lock);
    kiln__unlock(&context->lock);
}

void kiln__cuda_stop(kiln__context *context) {
    const kiln__cu_driver *cu = &context->cu;
    kiln__cuda_startup *startup = &context->startup;
    kiln__workers_free(startup->thread);
    kiln__cuda_visit visit;
    if (context->started && kiln__cuda_enter_quietly(context, &visit)) {
        cu->cuStreamSynchronize(context->first_queue.stream);
        for (int i = 0; i < KILN__CUDA_LANES; i++)
            kiln__cuda_clear_lane(context, &context->lanes[i]);
        if (context->pool)
            cu->cuMemPoolDestroy(context->pool);
        if (startup->mapped)
            startup->mapped = cu->cuMemUnmap(startup->slab, SLAB_BYTES) != 0;
        cu->cuStreamDestroy(context->first_queue.stream);
        kiln__cuda_leave(&visit, 0, NULL);
    }
    if (startup->slab && !startup->mapped)
        cu->cuMemAddressFree(startup->slab, SLAB_BYTES);
}

/* ---- The slab ---- */

/* A freed block is not used again here; the runtime's own cache reuses it. */
void *kiln__cuda_slab_take(kiln__context *context, size_t bytes) {
    kiln__cuda_startup *startup = &context->startup;
    if (!startup->slab || bytes > SLAB_BYTES / 2 || context->fault)
        return NULL;
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t used = startup->used;
    while (used + bytes <= SLAB_BYTES)
        if (atomic_compare_exchange_weak(&startup->used, &used, used + bytes))
            return kiln__cuda_pointer(startup->slab + used);
    return NULL;
}

bool kiln__cuda_slab_has(const kiln__context *context, const void *address) {
    return context->startup.slab && kiln__cuda_address(address) - context->startup.slab < SLAB_BYTES;
}

bool kiln__cuda_slab_write_early(kiln__context *context, void *to, const void *from, size_t bytes) {
    kiln__cuda_startup *startup = &context->startup;
    if (context->started || !kiln__cuda_slab_has(context, to))
        return false;
    size_t offset = kiln__cuda_address(to) - startup->slab;
    kiln__lock(&context->lock);
    bool early = !context->started;
    if (early && from)
        memcpy(startup->contents + offset, from, bytes);
    else if (early)
        memset(startup->contents + offset, 0, bytes);
    if (early && offset + bytes > startup->written)
        startup->written = offset + bytes;
    kiln__unlock(&context->lock);
    return early;
}
