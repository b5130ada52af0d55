/* Streams and events. */
#include "backend/cuda/context.h"

#include <stdlib.h>

static kiln__cu_event event_of(kiln__marker *marker) { return (kiln__cu_event)marker; }

static kiln_status make_queue(kiln__context *context, kiln__queue made, kiln__queue **queue) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_context owner = context->primary;
    kiln__cu_result result = 0;
    if ((*queue = malloc(sizeof **queue)))
        result = made.foreign ? context->cu.cuStreamGetCtx(made.stream, &owner)
                              : context->cu.cuStreamCreate(&made.stream, KILN__CU_STREAM_NON_BLOCKING);
    kiln_status status =
        kiln__cuda_leave(&visit, result, made.foreign ? "wrapping a stream" : "making a stream");
    if (!*queue)
        return kiln__fail_memory();
    if (status == KILN_OK && owner != context->primary)
        status = kiln__fail(KILN_ERROR_ARGUMENT,
                            "the stream to wrap does not belong to this GPU's primary context");
    **queue = made;
    if (status) {
        free(*queue);
        *queue = NULL;
    }
    return status;
}

kiln_status kiln__cuda_queue_new(kiln__context *context, kiln__queue **queue) {
    return make_queue(context, (kiln__queue){NULL, false}, queue);
}

kiln_status kiln__cuda_queue_wrap(kiln__context *context, void *native, kiln__queue **queue) {
    return make_queue(context, (kiln__queue){native, true}, queue);
}

void *kiln__cuda_queue_native(kiln__queue *queue) { return queue->stream; }

void kiln__cuda_queue_free(kiln__context *context, kiln__queue *queue) {
    kiln__cuda_visit visit;
    if (!queue->foreign && kiln__cuda_enter_quietly(context, &visit))
        kiln__cuda_leave(&visit, context->cu.cuStreamDestroy(queue->stream), NULL);
    free(queue);
}

kiln_status kiln__cuda_queue_wait(kiln__context *context, kiln__queue *queue) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit) ||
        kiln__cuda_leave(&visit, context->cu.cuStreamSynchronize(queue->stream), "waiting for the GPU"))
        return kiln__last_status();
    context->epoch++;
    return kiln__cuda_end_wait(context);
}

kiln_status kiln__cuda_queue_follow(kiln__context *context, kiln__queue *queue, kiln__marker *marker) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    return kiln__cuda_leave(&visit, context->cu.cuStreamWaitEvent(queue->stream, event_of(marker), 0),
                            "ordering two streams");
}

kiln__marker *kiln__cuda_marker_new(kiln__context *context, bool timed) {
    kiln__cuda_visit visit;
    kiln__cu_event event = NULL;
    if (kiln__cuda_enter(context, &visit) ||
        kiln__cuda_leave(&visit, context->cu.cuEventCreate(&event, timed ? 0 : KILN__CU_EVENT_DISABLE_TIMING),
                         "making an event"))
        return NULL;
    return (kiln__marker *)event;
}

void kiln__cuda_marker_free(kiln__context *context, kiln__marker *marker) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter_quietly(context, &visit))
        kiln__cuda_leave(&visit, context->cu.cuEventDestroy(event_of(marker)), NULL);
}

kiln_status kiln__cuda_marker_place(kiln__context *context, kiln__marker *marker, kiln__queue *queue) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    return kiln__cuda_leave(&visit, context->cu.cuEventRecord(event_of(marker), queue->stream),
                            "recording an event");
}

kiln_status kiln__cuda_marker_wait(kiln__context *context, kiln__marker *marker) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    return kiln__cuda_leave(&visit, context->cu.cuEventSynchronize(event_of(marker)), "waiting for an event");
}

bool kiln__cuda_marker_reached(kiln__context *context, kiln__marker *marker) {
    kiln__cuda_visit visit;
    if (!kiln__cuda_enter_quietly(context, &visit))
        return true;
    kiln__cu_result result = context->cu.cuEventQuery(event_of(marker));
    kiln__cuda_leave(&visit, 0, NULL);
    return result != KILN__CUDA_ERROR_NOT_READY;
}

kiln_status kiln__cuda_marker_elapsed(kiln__context *context, kiln__marker *from, kiln__marker *to,
                                      double *ms) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    float elapsed = 0;
    kiln__cu_result result = context->cu.cuEventElapsedTime(&elapsed, event_of(from), event_of(to));
    *ms = elapsed;
    return kiln__cuda_leave(&visit, result, "timing two events");
}
