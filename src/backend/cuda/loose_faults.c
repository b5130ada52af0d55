/* Faults that a kernel reports without being given a record: a failed assert, or a bad index into a view that
 * it made. Modules that can do so share one record in pinned memory, which each finished wait looks at. */
#include "backend/cuda/context.h"

#include "backend/fault.h"

#include <string.h>

/* kiln::loose_record<0>, of kiln/origin.cuh. */
static const char symbol[] = "_ZN4kiln12loose_recordILi0EEE";

static kiln__cu_result make_record(kiln__context *context) {
    void *record = NULL;
    kiln__cu_result result = 0;
    kiln__lock(&context->lock);
    if (!context->loose_fault && !(result = context->cu.cuMemHostAlloc(&record, sizeof(kiln_loose_fault),
                                                                       KILN__CU_MEMHOSTALLOC_PORTABLE |
                                                                           KILN__CU_MEMHOSTALLOC_DEVICEMAP)))
        context->loose_fault = memset(record, 0, sizeof(kiln_loose_fault));
    kiln__unlock(&context->lock);
    return result;
}

kiln__cu_result kiln__cuda_connect_faults(kiln__context *context, kiln__cu_module module, kiln__span code,
                                          bool *connected) {
    const kiln__cu_driver *cu = &context->cu;
    kiln__cu_address variable = 0;
    size_t bytes = 0;
    *connected = memmem(code.start, code.length, symbol, sizeof symbol - 1) &&
                 cu->cuModuleGetGlobal(&variable, &bytes, module, symbol) == 0;
    if (!*connected)
        return 0;
    kiln__cu_stream stream = NULL;
    kiln__cu_result result = make_record(context);
    if (result || (result = cu->cuStreamCreate(&stream, KILN__CU_STREAM_NON_BLOCKING)))
        return result;
    const void *record = context->loose_fault;
    if (!(result = cu->cuMemcpyHtoDAsync(variable, (const void *)&record, sizeof record, stream)))
        result = cu->cuStreamSynchronize(stream);
    cu->cuStreamDestroy(stream);
    return result;
}

/* The device knows only the function. Where that is no kernel, it was one of those in flight. */
static void name_kernel(kiln__context *context, const char *function, kiln__text *out) {
    for (size_t i = 0; i < context->named_count && i < KILN__CUDA_NAMED_KERNELS; i++)
        if (strcmp(context->named[i], function) == 0) {
            kiln__text_add(out, function);
            return;
        }
    for (size_t i = 0; i < context->named_count && i < KILN__CUDA_NAMED_KERNELS; i++)
        if (context->named_may_fault[i])
            kiln__text_printf(out, "%s%s", out->length ? " or " : "", context->named[i]);
    if (out->length && context->named_count > KILN__CUDA_NAMED_KERNELS)
        kiln__text_add(out, " or a later kernel");
}

kiln_status kiln__cuda_take_fault(kiln__context *context) {
    kiln_loose_fault *record = context->loose_fault, seen = {0};
    kiln__text kernel = {0};
    kiln__lock(&context->lock);
    if (__atomic_load_n(&record->is_complete, __ATOMIC_ACQUIRE)) {
        seen = *record;
        name_kernel(context, seen.function, &kernel);
        /* A kernel on another stream may claim it again as soon as it has no kind. */
        *record = (kiln_loose_fault){.fault.kind = seen.fault.kind};
        __atomic_store_n(&record->fault.kind, KILN_FAULT_NONE, __ATOMIC_RELEASE);
    }
    kiln__unlock(&context->lock);
    kiln_status status = seen.is_complete ? kiln__fail_with_fault(&seen.fault, seen.assertion,
                                                                  kernel.length ? kernel.data : "a kernel")
                                          : KILN_OK;
    kiln__text_free(&kernel);
    return status;
}
