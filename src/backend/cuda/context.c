/* Binding the driver's context, and telling passing failures from those that ruin it. */
#include "backend/cuda/context.h"

kiln_status kiln__cuda_bind(kiln__cuda_visit *visit) {
    kiln__context *context = visit->context;
    if (context->fault)
        return kiln__failure_raise(context->fault);
    kiln__cu_result result = context->cu.cuCtxSetCurrent(context->primary);
    /* On a thread that had none, the first GPU's may stay: CUDA's runtime would choose the same. */
    visit->restore = visit->foreign || context->ordinal;
    return result ? kiln__cuda_fail(context, result, "binding the GPU's context") : KILN_OK;
}

void kiln__cuda_name_kernel(kiln__context *context, kiln__entry *entry, const char *label) {
    kiln__lock(&context->lock);
    uint64_t epoch = context->epoch;
    entry->epoch = epoch;
    if (context->named_epoch != epoch)
        context->named_count = 0;
    context->named_epoch = epoch;
    if (context->named_count < KILN__CUDA_NAMED_KERNELS) {
        char *name = context->named[context->named_count];
        size_t length = 0;
        for (; label && label[length] && length + 1 < sizeof *context->named; length++)
            name[length] = label[length];
        name[length] = '\0';
        context->named_may_fault[context->named_count] = entry->may_fault;
    }
    context->named_count++;
    kiln__unlock(&context->lock);
}

static bool is_fatal(kiln__cu_result result) {
    static const kiln__cu_result fatal[] = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (result == fatal[i])
            return true;
    return false;
}

static void record_fault(kiln__context *context, kiln__cu_result result) {
    kiln__text names = {0};
    if (kiln__cuda_end_wait(context))
        kiln__text_printf(&names, ", after %s", kiln_error());
    kiln__lock(&context->lock);
    for (size_t i = 0; i < context->named_count && i < KILN__CUDA_NAMED_KERNELS; i++)
        kiln__text_printf(&names, "%s%s", i ? ", " : "; kernels in flight: ", context->named[i]);
    kiln__text_add(&names, context->named_count > KILN__CUDA_NAMED_KERNELS ? " and others" : "");
    if (!context->fault) {
        kiln__cu_fail(&context->cu, KILN_ERROR_DEVICE, "a kernel", result);
        kiln__fail(KILN_ERROR_DEVICE, "%s%s. The GPU cannot be used again until the process restarts",
                   kiln_error(), kiln__text_string(&names));
        context->fault = kiln__failure_save();
    }
    kiln__unlock(&context->lock);
    kiln__text_free(&names);
}

kiln_status kiln__cuda_fail(kiln__context *context, kiln__cu_result result, const char *action) {
    if (is_fatal(result))
        record_fault(context, result);
    if (context->fault)
        return kiln__failure_raise(context->fault);
    kiln_status status = result == KILN__CUDA_ERROR_OUT_OF_MEMORY ? KILN_ERROR_MEMORY : KILN_ERROR_DEVICE;
    return kiln__cu_fail(&context->cu, status, action, result);
}
