/* Copies between the host and the GPU. The driver moves ordinary memory through one pinned buffer on one
 * thread, which is several times slower than the bus. Here each of several threads has a lane of two pinned
 * chunks, and fills or empties one while the GPU copies the other. All the GPU's copies join the caller's
 * stream, which keeps them in order with its kernels. */
#include "backend/cuda/context.h"

#include "base/integers.h"
#include "base/workers.h"

#include <string.h>

#define CHUNK ((size_t)2 << 20)

/* Up to this size the driver takes ordinary memory into its command stream, and does not wait. That is
 * not promised, and a GPU that shares the host's page tables could read the memory later instead. */
#define INLINE_UPLOAD ((size_t)64 << 10)

typedef struct transfer {
    kiln__context *context;
    kiln__cu_stream stream;
    char *host;
    kiln__cu_address device;
    size_t bytes;
    bool upload;
    atomic_size_t claimed;
    _Atomic kiln__cu_result result;
} transfer;

typedef struct piece {
    size_t offset, bytes; /* no bytes: nothing is left */
} piece;

static piece claim(transfer *t) {
    size_t offset = atomic_fetch_add(&t->claimed, CHUNK);
    if (offset >= t->bytes || t->result)
        return (piece){0, 0};
    return (piece){offset, t->bytes - offset < CHUNK ? t->bytes - offset : CHUNK};
}

void kiln__cuda_clear_lane(kiln__context *context, kiln__cuda_lane *lane) {
    for (int i = 0; i < 2; i++) {
        if (lane->done[i]) {
            context->cu.cuEventSynchronize(lane->done[i]);
            context->cu.cuEventDestroy(lane->done[i]);
        }
        lane->done[i] = NULL;
    }
    if (lane->memory)
        context->cu.cuMemFreeHost(lane->memory);
    lane->memory = NULL;
}

static bool equip(kiln__context *context, kiln__cuda_lane *lane) {
    const kiln__cu_driver *cu = &context->cu;
    void *memory = NULL;
    if (cu->cuEventCreate(&lane->done[0], KILN__CU_EVENT_DISABLE_TIMING) ||
        cu->cuEventCreate(&lane->done[1], KILN__CU_EVENT_DISABLE_TIMING) ||
        cu->cuMemHostAlloc(&memory, 2 * CHUNK, 0)) {
        kiln__cuda_clear_lane(context, lane);
        return false;
    }
    lane->memory = memory;
    return true;
}

/* NULL if all are busy, or memory cannot be pinned. */
static kiln__cuda_lane *take_lane(kiln__context *context, int rank) {
    for (int i = 0; i < KILN__CUDA_LANES; i++) {
        kiln__cuda_lane *lane = &context->lanes[(rank + i) % KILN__CUDA_LANES];
        if (atomic_exchange(&lane->taken, true))
            continue;
        if (lane->memory || equip(context, lane))
            return lane;
        lane->taken = false;
        break;
    }
    return NULL;
}

static kiln__cu_result upload_pieces(transfer *t, kiln__cuda_lane *lane) {
    const kiln__cu_driver *cu = &t->context->cu;
    kiln__cu_result result = 0;
    for (piece p; !result && (p = claim(t)).bytes; lane->turn ^= 1) {
        char *chunk = lane->memory + lane->turn * CHUNK;
        if ((result = cu->cuEventSynchronize(lane->done[lane->turn])))
            break;
        memcpy(chunk, t->host + p.offset, p.bytes);
        if (!(result = cu->cuMemcpyHtoDAsync(t->device + p.offset, chunk, p.bytes, t->stream)))
            result = cu->cuEventRecord(lane->done[lane->turn], t->stream);
    }
    return result;
}

static kiln__cu_result fetch(transfer *t, kiln__cuda_lane *lane, int slot, piece p) {
    const kiln__cu_driver *cu = &t->context->cu;
    kiln__cu_result result = 0;
    /* An earlier upload, on another stream, may still be reading the chunk. */
    if (!p.bytes || (result = cu->cuEventSynchronize(lane->done[slot])) ||
        (result =
             cu->cuMemcpyDtoHAsync(lane->memory + slot * CHUNK, t->device + p.offset, p.bytes, t->stream)))
        return result;
    return cu->cuEventRecord(lane->done[slot], t->stream);
}

static kiln__cu_result download_pieces(transfer *t, kiln__cuda_lane *lane) {
    piece current = claim(t);
    kiln__cu_result result = fetch(t, lane, 0, current);
    for (int slot = 0; !result && current.bytes; slot ^= 1) {
        piece next = claim(t);
        if ((result = fetch(t, lane, slot ^ 1, next)) ||
            (result = t->context->cu.cuEventSynchronize(lane->done[slot])))
            break;
        memcpy(t->host + current.offset, lane->memory + slot * CHUNK, current.bytes);
        current = next;
    }
    return result;
}

static void move_pieces(void *context, int rank) {
    transfer *t = context;
    kiln__cuda_visit visit;
    if (!kiln__cuda_enter_quietly(t->context, &visit))
        return;
    kiln__cuda_lane *lane = t->claimed < t->bytes ? take_lane(t->context, rank) : NULL;
    if (lane) {
        kiln__cu_result result = t->upload ? upload_pieces(t, lane) : download_pieces(t, lane);
        if (result)
            t->result = result;
        lane->taken = false;
    }
    kiln__cuda_leave(&visit, 0, NULL);
}

/* False if no thread got a lane, so that nothing has moved. */
static bool stage(transfer *t) {
    int64_t most =
        t->stream == KILN__CU_STREAM_PER_THREAD ? 1 : kiln__least(kiln__team_size(), KILN__CUDA_LANES);
    kiln__team_run((int)kiln__least(kiln__ceil_divide((int64_t)t->bytes, 2 * CHUNK), most), move_pieces, t);
    return t->claimed > 0;
}

static kiln__cu_result copy_and_wait(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                                     size_t bytes) {
    kiln__cu_result result =
        context->cu.cuMemcpyAsync(kiln__cuda_address(to), kiln__cuda_address(from), bytes, queue->stream);
    return result ? result : context->cu.cuStreamSynchronize(queue->stream);
}

kiln_status kiln__cuda_copy_in(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                               size_t bytes) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    transfer t = {.context = context,
                  .stream = queue->stream,
                  .host = (char *)from,
                  .device = kiln__cuda_address(to),
                  .bytes = bytes,
                  .upload = true};
    /* The GPU reads pinned memory later, so that takes either a wait or a copy. */
    unsigned type = kiln__cuda_memory_type(context, from);
    bool worth_staging = !type || (type == KILN__CU_MEMORYTYPE_HOST && bytes <= INLINE_UPLOAD);
    if (!type && bytes <= INLINE_UPLOAD && !context->shares_page_tables)
        t.result = context->cu.cuMemcpyHtoDAsync(t.device, from, bytes, t.stream);
    else if (!worth_staging || !stage(&t))
        t.result = copy_and_wait(context, queue, to, from, bytes);
    return kiln__cuda_leave(&visit, t.result, "copying to the GPU");
}

kiln_status kiln__cuda_copy_out(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                                size_t bytes) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    transfer t = {.context = context,
                  .stream = queue->stream,
                  .host = to,
                  .device = kiln__cuda_address(from),
                  .bytes = bytes};
    bool staged = false;
    /* Waiting first keeps a whole team from spinning while kernels run. */
    if (bytes > 2 * CHUNK && !kiln__cuda_memory_type(context, to)) {
        t.result = context->cu.cuStreamSynchronize(t.stream);
        staged = t.result != 0 || stage(&t);
    }
    if (!staged)
        t.result = copy_and_wait(context, queue, to, from, bytes);
    if (!t.result)
        context->epoch++;
    kiln_status status = kiln__cuda_leave(&visit, t.result, "copying from the GPU");
    return status ? status : kiln__cuda_end_wait(context);
}
