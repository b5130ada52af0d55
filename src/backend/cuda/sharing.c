/* Memory that a GPU shares with others: foreign allocations, peers and OpenGL. */
#include "backend/cuda/context.h"

kiln_status kiln__cuda_check_memory(kiln__context *context, const void *address, size_t bytes) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    unsigned which[] = {KILN__CU_POINTER_ATTRIBUTE_MEMORY_TYPE, KILN__CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        KILN__CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0, managed = 0, has_end = 0;
    int ordinal = 0;
    kiln__cu_result result = context->cu.cuPointerGetAttributes(
        3, which, (void *[]){&type, &managed, &ordinal}, kiln__cuda_address(address));
    if (!result)
        result = context->cu.cuPointerGetAttributes(1, which, (void *[]){&has_end},
                                                    kiln__cuda_address(address) + bytes - 1);
    if (kiln__cuda_leave(&visit, result, "asking about an address"))
        return kiln__last_status();
    if (!type && !context->reaches_pageable)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "%p is host memory that the GPU cannot reach: upload it instead", address);
    if (type == KILN__CU_MEMORYTYPE_DEVICE && !managed && ordinal != context->ordinal)
        return kiln__fail(KILN_ERROR_ARGUMENT, "%p is memory of cuda:%d, and the device is cuda:%d", address,
                          ordinal, context->ordinal);
    if (type && !has_end)
        return kiln__fail(KILN_ERROR_ARGUMENT, "the array takes %zu bytes, and the memory at %p ends sooner",
                          bytes, address);
    return KILN_OK;
}

/* Once for each pair. Without it the driver copies through the host, so a refusal is no failure. A pool's
 * memory has access rights of its own. */
static void open_to_peer(kiln__context *context, kiln__context *peer) {
    const kiln__cu_driver *cu = &context->cu;
    int device, other, possible = 0;
    if (atomic_exchange(&peer->peers_met[context->ordinal % KILN__CUDA_PEERS], true) ||
        cu->cuDeviceGet(&device, context->ordinal) || cu->cuDeviceGet(&other, peer->ordinal) ||
        cu->cuDeviceCanAccessPeer(&possible, device, other) || !possible)
        return;
    cu->cuCtxEnablePeerAccess(peer->primary, 0);
    kiln__cu_access access = {KILN__CU_MEM_LOCATION_TYPE_DEVICE, context->ordinal,
                              KILN__CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (peer->pool)
        cu->cuMemPoolSetAccess(peer->pool, &access, 1);
}

kiln_status kiln__cuda_copy_from_peer(kiln__context *context, kiln__queue *queue, void *to,
                                      kiln__context *peer, const void *from, size_t bytes) {
    if (peer->primary == context->primary)
        return kiln__cuda_copy(context, queue, to, from, bytes);
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    open_to_peer(context, peer);
    kiln__cu_result result =
        context->cu.cuMemcpyPeerAsync(kiln__cuda_address(to), context->primary, kiln__cuda_address(from),
                                      peer->primary, bytes, queue->stream);
    return kiln__cuda_leave(&visit, result, "copying between GPUs");
}

/* ---- OpenGL ---- */

kiln__graphics *kiln__cuda_graphics_open(kiln__context *context, unsigned gl_buffer) {
    kiln__cuda_visit visit;
    kiln__cu_graphics resource = NULL;
    if (!context->cu.cuGraphicsGLRegisterBuffer) {
        kiln__fail(KILN_ERROR_UNAVAILABLE, "the NVIDIA driver has no OpenGL support");
        return NULL;
    }
    if (kiln__cuda_enter(context, &visit) ||
        kiln__cuda_leave(&visit, context->cu.cuGraphicsGLRegisterBuffer(&resource, gl_buffer, 0),
                         "sharing a buffer with the OpenGL context"))
        return NULL;
    return (kiln__graphics *)resource;
}

void kiln__cuda_graphics_close(kiln__context *context, kiln__graphics *graphics) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter_quietly(context, &visit))
        kiln__cuda_leave(&visit, context->cu.cuGraphicsUnregisterResource((kiln__cu_graphics)graphics), NULL);
}

void *kiln__cuda_graphics_map(kiln__context *context, kiln__queue *queue, kiln__graphics *graphics) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return NULL;
    kiln__cu_graphics resource = (kiln__cu_graphics)graphics;
    kiln__cu_address address = 0;
    size_t bytes;
    kiln__cu_result result = context->cu.cuGraphicsMapResources(1, &resource, queue->stream);
    if (!result && (result = context->cu.cuGraphicsResourceGetMappedPointer(&address, &bytes, resource)))
        context->cu.cuGraphicsUnmapResources(1, &resource, queue->stream);
    return kiln__cuda_leave(&visit, result, "mapping an OpenGL buffer") ? NULL : kiln__cuda_pointer(address);
}

kiln_status kiln__cuda_graphics_unmap(kiln__context *context, kiln__queue *queue, kiln__graphics *graphics) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_graphics resource = (kiln__cu_graphics)graphics;
    return kiln__cuda_leave(&visit, context->cu.cuGraphicsUnmapResources(1, &resource, queue->stream),
                            "unmapping an OpenGL buffer");
}
