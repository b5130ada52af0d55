/* Opens GPUs, and fills in the back end's table. */
#include "backend/cuda/architectures.h"
#include "backend/cuda/context.h"
#include "base/integers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_WITH_DEPENDENT_LAUNCH = 90, FIRST_IN_TOOLKIT_13 = 75, OLDEST_ARCH = 50 };
enum { FIRST_DRIVER_WITH_CONDITIONS = 12040 };

static int count(void) {
    kiln__cu_driver driver;
    return kiln__cu_driver_start(&driver);
}

static void warm_up(void) {
    int version = kiln__cu_driver_version();
    if (version)
        kiln__cuda_compiler_warm_up(version / 1000);
}

static kiln__context *new_context(void) {
    kiln__context *context = kiln__zeroed(sizeof *context);
    if (!context)
        return NULL;
    kiln__mutex_init(&context->lock);
    context->epoch = 1;
    return context;
}

/* The primary context stays retained. Its last release would reset it under other libraries, and make the
 * next open start it all over again. */
static void close_context(kiln__context *context) {
    kiln__cuda_visit visit;
    if (context->primary && kiln__cuda_enter_quietly(context, &visit)) {
        for (int i = 0; i < KILN__CUDA_LANES; i++)
            kiln__cuda_clear_lane(context, &context->lanes[i]);
        kiln__cuda_memory_close(context);
        if (context->loose_fault)
            context->cu.cuMemFreeHost(context->loose_fault);
        kiln__cuda_leave(&visit, 0, NULL);
    }
    kiln__cuda_compiler_close(&context->compiler);
    kiln__failure_release(context->fault);
    kiln__mutex_destroy(&context->lock);
    free(context);
}

/* Zero for one that the driver does not know. */
static int attribute(kiln__context *context, int device, unsigned which) {
    int value = 0;
    kiln__cu_result result = context->cu.cuDeviceGetAttribute(&value, which, device);
    if (result && result != KILN__CUDA_ERROR_INVALID_VALUE)
        context->unanswered = result;
    return result ? 0 : value;
}

static void read_limits(kiln__context *context, int device, kiln__traits *traits) {
#define ATTRIBUTE(name) attribute(context, device, KILN__CU_DEVICE_ATTRIBUTE_##name)
    traits->processors = ATTRIBUTE(MULTIPROCESSOR_COUNT);
    traits->threads_per_processor = ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR);
    traits->max_block_threads = ATTRIBUTE(MAX_THREADS_PER_BLOCK);
    /* A GPU without the opt-in may give zero for it. */
    traits->shared_per_block = (size_t)kiln__most(ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                                                  ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK));
    traits->shared_per_processor = (size_t)ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    traits->cache_bytes = (size_t)ATTRIBUTE(L2_CACHE_SIZE);
    traits->cooperative = ATTRIBUTE(COOPERATIVE_LAUNCH);
    traits->clusters = ATTRIBUTE(CLUSTER_LAUNCH);
}

static int arch_of(kiln__context *context, int device) {
    return 10 * ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR) + ATTRIBUTE(COMPUTE_CAPABILITY_MINOR);
}

/* A cubin loads on any driver of its toolkit's major version, or a later one. */
static int newest_toolkit(int arch, int driver_major) {
    return arch < FIRST_IN_TOOLKIT_13 ? 12 : driver_major;
}

/* Before 12.3, NVRTC cannot compile the kernel that sets one. */
static bool has_conditions(const kiln__context *context) {
    const kiln__cu_driver *cu = &context->cu;
    const kiln__toolkit *toolkit = &context->compiler.toolkit;
    return cu->version >= FIRST_DRIVER_WITH_CONDITIONS && cu->cuGraphAddNode &&
           cu->cuGraphConditionalHandleCreate &&
           !(toolkit->major == 12 && toolkit->minor >= 0 && toolkit->minor < 3);
}

static kiln_status examine(kiln__context *context, int ordinal, int *device, kiln__traits *traits) {
    const kiln__cu_driver *cu = &context->cu;
    if (kiln__cu_driver_start(&context->cu) <= 0)
        return KILN_ERROR_UNAVAILABLE;
    kiln__cu_result result;
    if ((result = cu->cuDeviceGet(device, ordinal)) ||
        (result = cu->cuDeviceGetName(traits->model, sizeof traits->model, *device)) ||
        (result = cu->cuDeviceTotalMem(&traits->memory_bytes, *device)))
        return kiln__cu_fail(cu, KILN_ERROR_UNAVAILABLE, "asking about the GPU", result);
    read_limits(context, *device, traits);
    int arch = arch_of(context, *device);
    if (context->unanswered)
        return kiln__cu_fail(cu, KILN_ERROR_UNAVAILABLE, "asking about the GPU", context->unanswered);
    if (arch < OLDEST_ARCH)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s is sm_%d, and kiln needs sm_%d or later", traits->model,
                          arch, OLDEST_ARCH);
    snprintf(traits->target, sizeof traits->target, "sm_%d", arch);
    context->ordinal = ordinal;
    context->arch = arch;
    context->dependent_launch = arch >= FIRST_WITH_DEPENDENT_LAUNCH;
    kiln_status status =
        kiln__cuda_compiler_open(&context->compiler, arch, newest_toolkit(arch, cu->version / 1000), traits);
    if (status && status != KILN_ERROR_UNAVAILABLE)
        return status;
    if (status && !(traits->no_compiler = kiln__arena_printf(
                        &context->compiler.toolkit.arena, "found %s, but %s", traits->model, kiln_error())))
        return KILN_ERROR_MEMORY;
    traits->steering = has_conditions(context) ? kiln__cuda_steering : NULL;
    return KILN_OK;
}

static kiln_status probe(int ordinal, kiln__traits *traits) {
    kiln__context *context = new_context();
    if (!context)
        return KILN_ERROR_MEMORY;
    int device;
    kiln_status status = examine(context, ordinal, &device, traits);
    if (status == KILN_OK && traits->no_compiler)
        status =
            kiln__fail(KILN_ERROR_UNAVAILABLE, "%s; until then it runs only bundles", traits->no_compiler);
    traits->toolkit_dirs = NULL;
    traits->no_compiler = NULL;
    close_context(context);
    return status;
}

static kiln_status start(kiln__context *context, int ordinal, kiln__traits *traits) {
    int device = 0;
    if (examine(context, ordinal, &device, traits))
        return kiln__last_status();
    context->reaches_pageable = ATTRIBUTE(PAGEABLE_MEMORY_ACCESS);
    context->shares_page_tables = ATTRIBUTE(PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
    kiln__cu_result result = context->cu.cuDevicePrimaryCtxRetain(&context->primary, device);
    if (!result) {
        kiln__cuda_visit visit;
        if (kiln__cuda_enter(context, &visit))
            return kiln__last_status();
        result =
            kiln__cuda_memory_open(context, ATTRIBUTE(MEMORY_POOLS_SUPPORTED) ? traits->memory_bytes : 0);
        kiln__cuda_leave(&visit, 0, NULL);
    }
    return result ? kiln__cu_fail(&context->cu, KILN_ERROR_UNAVAILABLE, "starting the GPU's context", result)
                  : KILN_OK;
}

static kiln__context *open_context(int ordinal, kiln__traits *traits) {
    kiln__context *context = new_context();
    if (context && start(context, ordinal, traits)) {
        close_context(context);
        return NULL;
    }
    return context;
}

static kiln_status make_current(kiln__context *context) {
    kiln__cuda_visit visit;
    return kiln__cuda_enter(context, &visit);
}

/* ---- Without a device ---- */

static int first_arch(kiln__context *context) {
    int device;
    bool found = kiln__cu_driver_start(&context->cu) > 0 && context->cu.cuDeviceGet(&device, 0) == 0;
    return found ? arch_of(context, device) : FIRST_WITH_DEPENDENT_LAUNCH;
}

static kiln_status start_target(kiln__context *context, const char *target, kiln__traits *traits) {
    int arch = target ? kiln__cuda_read_arch(target) : first_arch(context);
    if (!arch)
        return kiln__fail(KILN_ERROR_ARGUMENT, "\"%s\" is not an architecture such as sm_90, or cpu", target);
    if (target)
        snprintf(traits->target, sizeof traits->target, "%s", target);
    else
        snprintf(traits->target, sizeof traits->target, "sm_%d", arch);
    snprintf(traits->model, sizeof traits->model, "%s", traits->target);
    kiln__cuda_typical_traits(arch, traits);
    return kiln__cuda_compiler_open(&context->compiler, arch, newest_toolkit(arch, KILN__NEWEST_TOOLKIT),
                                    traits);
}

static kiln__context *open_target(const char *target, kiln__traits *traits) {
    kiln__context *context = new_context();
    if (context && start_target(context, target, traits)) {
        close_context(context);
        return NULL;
    }
    return context;
}

static kiln_status compile(kiln__context *context, const kiln__build *build, kiln__text *image,
                           kiln__text *log) {
    return kiln__cuda_compile(&context->compiler, build, image, log);
}

const kiln__backend kiln__cuda_backend = {
    .name = "cuda",
    .count = count,
    .open = open_context,
    .close = close_context,
    .probe = probe,
    .warm_up = warm_up,
    .make_current = make_current,
    .open_target = open_target,
    .compile = compile,
    .inspect = kiln__cuda_inspect,
    .disassemble = kiln__cuda_disassemble,
    .occupancy = kiln__cuda_occupancy,
    .ship = kiln__cuda_ship,
    .load_shipped = kiln__cuda_load_shipped,
    .load = kiln__cuda_load,
    .unload = kiln__cuda_unload,
    .entry = kiln__cuda_entry,
    .answer = kiln__cuda_answer,
    .variable = kiln__cuda_variable,
    .describe = kiln__cuda_describe,
    .prefer_shared = kiln__cuda_prefer_shared,
    .best_block = kiln__cuda_best_block,
    .resident_blocks = kiln__cuda_resident_blocks,
    .launch = kiln__cuda_launch,
    .run_steps = kiln__cuda_run_steps,
    .replay_free = kiln__cuda_replay_free,
    .script_prepare = kiln__cuda_script_prepare,
    .script_run = kiln__cuda_script_run,
    .script_free = kiln__cuda_script_free,
    .allocate = kiln__cuda_allocate,
    .deallocate = kiln__cuda_deallocate,
    .trim = kiln__cuda_trim,
    .allocate_pinned = kiln__cuda_allocate_pinned,
    .deallocate_pinned = kiln__cuda_deallocate_pinned,
    .can_reach = kiln__cuda_can_reach,
    .copy_in = kiln__cuda_copy_in,
    .copy_out = kiln__cuda_copy_out,
    .copy = kiln__cuda_copy,
    .zero = kiln__cuda_zero,
    .queue_new = kiln__cuda_queue_new,
    .queue_wrap = kiln__cuda_queue_wrap,
    .queue_native = kiln__cuda_queue_native,
    .queue_free = kiln__cuda_queue_free,
    .queue_wait = kiln__cuda_queue_wait,
    .queue_follow = kiln__cuda_queue_follow,
    .marker_new = kiln__cuda_marker_new,
    .marker_free = kiln__cuda_marker_free,
    .marker_place = kiln__cuda_marker_place,
    .marker_wait = kiln__cuda_marker_wait,
    .marker_elapsed = kiln__cuda_marker_elapsed,
    .marker_reached = kiln__cuda_marker_reached,
    .check_memory = kiln__cuda_check_memory,
    .copy_from_peer = kiln__cuda_copy_from_peer,
    .graphics_open = kiln__cuda_graphics_open,
    .graphics_close = kiln__cuda_graphics_close,
    .graphics_map = kiln__cuda_graphics_map,
    .graphics_unmap = kiln__cuda_graphics_unmap,
};
