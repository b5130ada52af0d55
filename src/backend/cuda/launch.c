/* Launches, occupancy and kernels' attributes. */
#include "backend/cuda/architectures.h"
#include "backend/cuda/context.h"

#include <stdio.h>
#include <string.h>

enum { PORTABLE_CLUSTER = 8 };

/* The limit is only ever raised, since another thread's launch may rely on it. */
kiln__cu_result kiln__cuda_allow_shared(kiln__context *context, kiln__entry *entry, size_t shared) {
    if (shared <= entry->shared_limit)
        return 0;
    const unsigned which = KILN__CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int limit = 0;
    kiln__lock(&context->lock);
    kiln__cu_result result = context->cu.cuFuncGetAttribute(&limit, which, entry->function);
    if (!result && (size_t)limit < shared)
        result = context->cu.cuFuncSetAttribute(entry->function, which, limit = (int)shared);
    if (!result)
        entry->shared_limit = (unsigned)limit;
    kiln__unlock(&context->lock);
    return result;
}

static kiln__cu_result enqueue_with_attributes(kiln__context *context, kiln__queue *queue,
                                               const kiln__launch *launch, bool dependent) {
    kiln__cu_launch_attribute attributes[3], *next = attributes;
    if (dependent)
        *next++ = (kiln__cu_launch_attribute){KILN__CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                              {.flag = 1}};
    if (launch->cooperative)
        *next++ = (kiln__cu_launch_attribute){KILN__CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.flag = 1}};
    const uint32_t *cluster = launch->cluster;
    if (cluster[0])
        *next++ = (kiln__cu_launch_attribute){KILN__CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                              {.cluster = {cluster[0], cluster[1], cluster[2]}}};
    if ((uint64_t)cluster[0] * cluster[1] * cluster[2] > PORTABLE_CLUSTER)
        context->cu.cuFuncSetAttribute(launch->entry->function,
                                       KILN__CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    kiln__cu_launch_config config = {.shared = launch->shared,
                                     .stream = queue->stream,
                                     .attributes = attributes,
                                     .attribute_count = (unsigned)(next - attributes)};
    memcpy(config.blocks, launch->blocks, sizeof config.blocks);
    memcpy(config.block, launch->block, sizeof config.block);
    return context->cu.cuLaunchKernelEx(&config, launch->entry->function, launch->args, NULL);
}

kiln__cu_result kiln__cuda_enqueue(kiln__context *context, kiln__queue *queue, const kiln__launch *launch,
                                   bool dependent) {
    kiln__cu_result result = kiln__cuda_allow_shared(context, launch->entry, launch->shared);
    if (result)
        return result;
    kiln__cuda_note_launch(context, launch->entry, launch->label);
    if (dependent || launch->cooperative || launch->cluster[0])
        return enqueue_with_attributes(context, queue, launch, dependent);
    const uint32_t *blocks = launch->blocks, *block = launch->block;
    return context->cu.cuLaunchKernel(launch->entry->function, blocks[0], blocks[1], blocks[2], block[0],
                                      block[1], block[2], launch->shared, queue->stream, launch->args, NULL);
}

__attribute__((cold, noinline)) kiln_status
kiln__cuda_fail_launch(kiln__context *context, kiln__cu_result result, const char *label) {
    char action[160];
    snprintf(action, sizeof action, "launching %s", label ? label : "a kernel");
    return kiln__cuda_fail(context, result, action);
}

__attribute__((hot, flatten)) kiln_status kiln__cuda_launch(kiln__context *context, kiln__queue *queue,
                                                            const kiln__launch *launch) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_result result = kiln__cuda_enqueue(context, queue, launch, false);
    kiln__cuda_leave(&visit, 0, NULL);
    return result ? kiln__cuda_fail_launch(context, result, launch->label) : KILN_OK;
}

int kiln__cuda_resident_blocks(kiln__context *context, kiln__entry *entry, int threads, size_t shared) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return -1;
    int blocks = 0;
    kiln__cu_result result = kiln__cuda_allow_shared(context, entry, shared);
    if (!result)
        result = context->cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, entry->function, threads,
                                                                         shared);
    return kiln__cuda_leave(&visit, result, "asking for a kernel's occupancy") ? -1 : blocks;
}

typedef struct sizing {
    kiln__context *context;
    kiln__entry *entry;
    size_t shared;
} sizing;

static int resident_blocks(void *context, int threads) {
    const sizing *s = context;
    return kiln__cuda_resident_blocks(s->context, s->entry, threads, s->shared);
}

int kiln__cuda_best_block(kiln__context *context, kiln__entry *entry, size_t shared) {
    kiln_attributes attributes = {0};
    if (kiln__cuda_describe(context, entry, &attributes))
        return -1;
    return kiln__cuda_choose_block((int)attributes.max_block_threads, resident_blocks,
                                   &(sizing){context, entry, shared});
}

kiln_status kiln__cuda_describe(kiln__context *context, kiln__entry *entry, kiln_attributes *attributes) {
    const struct {
        unsigned which;
        int64_t *out;
    } rows[] = {
        {KILN__CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &attributes->max_block_threads},
        {KILN__CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &attributes->static_shared_bytes},
        {KILN__CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, &attributes->constant_bytes},
        {KILN__CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, &attributes->local_bytes},
        {KILN__CU_FUNC_ATTRIBUTE_NUM_REGS, &attributes->registers},
    };
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_result result = 0;
    for (size_t i = 0; i < sizeof rows / sizeof *rows && !result; i++) {
        int value = 0;
        result = context->cu.cuFuncGetAttribute(&value, rows[i].which, entry->function);
        *rows[i].out = value;
    }
    attributes->max_dynamic_shared_bytes -= attributes->static_shared_bytes;
    return kiln__cuda_leave(&visit, result, "asking for a kernel's attributes");
}

kiln_status kiln__cuda_prefer_shared(kiln__context *context, kiln__entry *entry, int percent) {
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_result result = context->cu.cuFuncSetAttribute(
        entry->function, KILN__CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, percent);
    return kiln__cuda_leave(&visit, result, "setting a kernel's share of the cache");
}
