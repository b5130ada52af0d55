/* Turns a user's grid into blocks, and hands launches to the back end. Every device has CUDA's limits, so
 * that a launch that works on the CPU also works on a GPU. */
#include "runtime/launch.h"

#include "base/integers.h"
#include "runtime/arguments.h"
#include "runtime/parts.h"
#include "runtime/streams.h"

#include <inttypes.h>
#include <string.h>

enum { WARP = 32, MAX_BLOCK_Z = 64, MAX_BLOCKS_YZ = 65535, SMALLEST_SPREAD_BLOCK = 128 };

#define DIM_FORMAT "(%" PRId64 ", %" PRId64 ", %" PRId64 ")"
#define DIM(d) (d).x, (d).y, (d).z

static bool given(kiln_dim d) { return d.x | d.y | d.z; }
static bool negative(kiln_dim d) { return (d.x | d.y | d.z) < 0; }
static bool empty(kiln_dim d) { return !d.x || !d.y || !d.z; }
static int64_t cover(int64_t items, int64_t size) { return size == 1 ? items : (items - 1) / size + 1; }

/* The least power of two that reaches `items`, or the greatest within `limit`. */
static int64_t span(int64_t items, int64_t limit) {
    int64_t size = 1;
    while (size < items && 2 * size <= limit)
        size *= 2;
    return size;
}

static kiln_status check_shared(const kiln_kernel *kernel, size_t shared) {
    if (shared <= (size_t)kernel->attributes.max_dynamic_shared_bytes)
        return KILN_OK;
    return kiln__fail(KILN_ERROR_ARGUMENT,
                      "%s: %zu bytes of dynamic shared memory is over this kernel's limit of %" PRId64,
                      kernel->name, shared, kernel->attributes.max_dynamic_shared_bytes);
}

static int best_block(kiln_kernel *kernel, size_t shared) {
    uint64_t known = atomic_load_explicit(&kernel->best_block, memory_order_relaxed);
    if (known && known >> 32 == shared)
        return (int)(uint32_t)known;
    int threads = kernel->dev->backend->best_block(kernel->dev->context, kernel->entry, shared);
    if (threads <= 0)
        return -1;
    atomic_store_explicit(&kernel->best_block, (uint64_t)shared << 32 | (uint64_t)threads,
                          memory_order_relaxed);
    return threads;
}

/* Shares a block's threads among the axes. On a GPU a row is one warp while other axes can use the rest, so
 * that neighbours in both directions share the cache. */
static kiln_dim shape_block(const kiln_kernel *kernel, kiln_dim threads, int64_t budget) {
    const kiln__traits *traits = &kernel->dev->traits;
    if (threads.y == 1 && threads.z == 1) {
        while (budget >= 2 * SMALLEST_SPREAD_BLOCK && threads.x < budget * traits->processors)
            budget /= 2;
        return (kiln_dim){threads.x >= budget ? budget : span(kiln__most(threads.x, WARP), budget), 1, 1};
    }
    int64_t most = kernel->attributes.max_block_threads;
    kiln_dim block = {1, span(cover(threads.y, MAX_BLOCKS_YZ), most), 1};
    block.z = span(cover(threads.z, MAX_BLOCKS_YZ), kiln__least(most / block.y, MAX_BLOCK_Z));
    if (budget < block.y * block.z)
        return block;
    block.x = span(threads.x, kiln__least(budget / (block.y * block.z), traits->host_memory ? budget : WARP));
    block.y = span(threads.y, budget / (block.x * block.z));
    block.z = span(threads.z, kiln__least(budget / (block.x * block.y), MAX_BLOCK_Z));
    block.x = span(threads.x, budget / (block.y * block.z));
    return block;
}

static kiln_status check_block(const kiln_kernel *kernel, kiln_dim block) {
    int64_t most = kernel->attributes.max_block_threads;
    if (block.x <= most && block.y <= most && block.z <= MAX_BLOCK_Z && block.x * block.y * block.z <= most)
        return KILN_OK;
    return kiln__fail(KILN_ERROR_ARGUMENT,
                      "%s: a block of " DIM_FORMAT " is too large: this kernel allows %" PRId64
                      " threads, and %d along z",
                      kernel->name, DIM(block), most, MAX_BLOCK_Z);
}

static void narrow(kiln_dim d, uint32_t *out) {
    out[0] = (uint32_t)d.x;
    out[1] = (uint32_t)d.y;
    out[2] = (uint32_t)d.z;
}

static kiln_status check_cooperative(kiln_kernel *kernel, kiln_dim blocks, kiln_dim block, size_t shared) {
    kiln_device *dev = kernel->dev;
    if (!dev->traits.cooperative)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s: %s has no cooperative launch", kernel->name,
                          dev->traits.model);
    int resident = kiln_resident_blocks(kernel, (int)(block.x * block.y * block.z), shared);
    if (resident < 0)
        return kiln__last_status();
    int64_t most = (int64_t)resident * dev->traits.processors;
    if (blocks.x * blocks.y * blocks.z <= most)
        return KILN_OK;
    return kiln__fail(KILN_ERROR_ARGUMENT,
                      "%s: a cooperative launch of " DIM_FORMAT " blocks is too large: %" PRId64
                      " fit at once",
                      kernel->name, DIM(blocks), most);
}

/* A grid that was asked for in threads grows to whole clusters. */
static kiln_status fit_clusters(const kiln_kernel *kernel, const kiln_grid *grid, kiln_dim *blocks) {
    kiln_dim cluster = grid->cluster;
    if (!kernel->dev->traits.clusters)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s: %s has no clusters, which start with sm_90",
                          kernel->name, kernel->dev->traits.model);
    if (empty(cluster) || (cluster.x | cluster.y | cluster.z) > MAX_BLOCKS_YZ || blocks->x > INT32_MAX ||
        (blocks->y | blocks->z) > MAX_BLOCKS_YZ)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "%s: " DIM_FORMAT " blocks in clusters of " DIM_FORMAT " are out of range",
                          kernel->name, DIM(*blocks), DIM(cluster));
    kiln_dim whole = {cover(blocks->x, cluster.x) * cluster.x, cover(blocks->y, cluster.y) * cluster.y,
                      cover(blocks->z, cluster.z) * cluster.z};
    if (given(grid->blocks) && memcmp(&whole, blocks, sizeof whole) != 0)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "%s: " DIM_FORMAT " blocks do not divide into clusters of " DIM_FORMAT,
                          kernel->name, DIM(*blocks), DIM(cluster));
    *blocks = whole;
    return KILN_OK;
}

kiln_status kiln__kernel_lay_out(kiln_kernel *kernel, const kiln_grid *grid, kiln__launch *launch) {
    *launch = (kiln__launch){.entry = kernel->entry, .label = kernel->name};
    kiln_dim blocks = grid->blocks, block = grid->block;
    if (negative(grid->threads) || negative(blocks) || negative(block) || negative(grid->cluster))
        return kiln__fail(KILN_ERROR_ARGUMENT, "%s: the grid has a negative size", kernel->name);
    if (given(blocks) && (given(grid->threads) || !given(block)))
        return kiln__fail(KILN_ERROR_ARGUMENT, "%s: a grid takes either .threads, or .blocks and .block",
                          kernel->name);
    if (check_shared(kernel, grid->shared))
        return KILN_ERROR_ARGUMENT;
    if (empty(given(blocks) ? blocks : grid->threads) || (given(block) && empty(block)))
        return KILN_OK;

    if (!given(block)) {
        int budget = best_block(kernel, grid->shared);
        if (budget < 0)
            return kiln__last_status();
        block = shape_block(kernel, grid->threads, budget);
    }
    if (check_block(kernel, block))
        return KILN_ERROR_ARGUMENT;
    if (!given(blocks))
        blocks = (kiln_dim){cover(grid->threads.x, block.x), cover(grid->threads.y, block.y),
                            cover(grid->threads.z, block.z)};
    if (given(grid->cluster) && fit_clusters(kernel, grid, &blocks))
        return kiln__last_status();
    if (blocks.x > INT32_MAX || blocks.y > MAX_BLOCKS_YZ || blocks.z > MAX_BLOCKS_YZ)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "%s: a grid of " DIM_FORMAT " blocks is too large: the most is (%d, %d, %d)",
                          kernel->name, DIM(blocks), INT32_MAX, MAX_BLOCKS_YZ, MAX_BLOCKS_YZ);
    if (grid->cooperative && check_cooperative(kernel, blocks, block, grid->shared))
        return kiln__last_status();
    narrow(blocks, launch->blocks);
    narrow(block, launch->block);
    narrow(grid->cluster, launch->cluster);
    launch->shared = (uint32_t)grid->shared;
    launch->cooperative = grid->cooperative;
    return KILN_OK;
}

kiln_stream *kiln__kernel_prepare(kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                  const kiln_arg *args, kiln__packed *packed, kiln__launch *launch) {
    kiln_stream *stream = kiln__stream_resolve(kernel->dev, grid->stream, "kiln_launch");
    if (!stream || kiln__arguments_pack(kernel, count, args, packed) ||
        kiln__kernel_lay_out(kernel, grid, launch))
        return NULL;
    launch->args = packed->addresses;
    return stream;
}

/* ---- Generated kernels ---- */

static kiln_status run_apart(kiln_device *dev, size_t count, const kiln__step *steps, bool observed) {
    kiln_status status = KILN_OK;
    for (const kiln__step *step = steps; step < steps + count && status == KILN_OK; step++) {
        void *args = (void *)step->args;
        kiln__launch launch = kiln__launch_of_step(step, &args);
        if (step->blocks)
            status = observed ? kiln__launch_observed(dev->stream, &launch, step->bytes)
                              : dev->backend->launch(dev->context, dev->stream->queue, &launch);
    }
    return status;
}

/* Only a profile changes how the steps are launched. */
static __attribute__((noinline)) kiln_status run_observed(kiln_device *dev, size_t count,
                                                          const kiln__step *steps, kiln__replay **replay) {
    if (!dev->backend->run_steps || kiln__profiling(dev))
        return run_apart(dev, count, steps, true);
    kiln__batch batch = {0};
    for (const kiln__step *step = steps; step < steps + count; step++) {
        kiln__launch launch = kiln__launch_of_step(step, NULL);
        kiln__batch_add(&batch, &launch);
    }
    kiln__batch_begin(&batch);
    return kiln__batch_end(&batch,
                           dev->backend->run_steps(dev->context, dev->stream->queue, count, steps, replay));
}

kiln_status kiln__steps_run(kiln_device *dev, size_t count, const kiln__step *steps, kiln__replay **replay) {
    kiln_status status = kiln__device_check(dev, "kiln");
    if (status)
        return status;
    uint64_t launches = 0;
    for (const kiln__step *step = steps; step < steps + count; step++)
        launches += step->blocks != 0;
    atomic_fetch_add_explicit(&dev->launches, launches, memory_order_relaxed);
    if (kiln__observed())
        return run_observed(dev, count, steps, replay);
    if (!dev->backend->run_steps)
        return run_apart(dev, count, steps, false);
    return dev->backend->run_steps(dev->context, dev->stream->queue, count, steps, replay);
}

void kiln__replay_free(kiln_device *dev, kiln__replay *replay) {
    if (replay && !kiln__device_inherited(dev))
        dev->backend->replay_free(dev->context, replay);
}

/* ---- Attributes and occupancy ---- */

static kiln_status check_kernel(const kiln_kernel *kernel, const char *call) {
    return kiln__device_check(kernel ? kernel->dev : NULL, call);
}

static int report_count(kiln_kernel *kernel, int count) {
    if (count < 0)
        kiln__device_report(kernel->dev, kiln__last_status());
    return count;
}

kiln_status kiln_attributes_of_v(kiln_kernel *kernel, kiln_attributes *attributes) {
    if (!kernel)
        return kiln__fail_null("kiln_attributes_of");
    return kiln__device_report(kernel->dev,
                               kiln__sized_copy_out(attributes, &kernel->attributes, "kiln_attributes_of"));
}

kiln_status kiln_prefer_shared(kiln_kernel *kernel, int percent) {
    kiln_status status = check_kernel(kernel, __func__);
    if (status)
        return status;
    kiln_device *dev = kernel->dev;
    if (percent < 0 || percent > 100)
        status = kiln__fail(KILN_ERROR_ARGUMENT, "%s: %d is not a percentage", __func__, percent);
    else if (dev->backend->prefer_shared)
        status = dev->backend->prefer_shared(dev->context, kernel->entry, percent);
    kernel->best_block = 0;
    return kiln__device_report(dev, status);
}

int kiln_best_block(kiln_kernel *kernel, size_t shared) {
    if (check_kernel(kernel, __func__))
        return -1;
    return report_count(kernel, check_shared(kernel, shared) ? -1 : best_block(kernel, shared));
}

int kiln_resident_blocks(kiln_kernel *kernel, int block_threads, size_t shared) {
    if (check_kernel(kernel, __func__))
        return -1;
    kiln_device *dev = kernel->dev;
    kiln_status status = block_threads > 0
                             ? check_block(kernel, (kiln_dim){block_threads, 1, 1})
                             : kiln__fail(KILN_ERROR_ARGUMENT, "%s: a block needs a thread", __func__);
    if (status || check_shared(kernel, shared))
        return report_count(kernel, -1);
    return report_count(kernel,
                        dev->backend->resident_blocks(dev->context, kernel->entry, block_threads, shared));
}
