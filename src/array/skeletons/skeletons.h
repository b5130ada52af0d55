/* The host part of each skeleton: it picks a stage's domain, lanes and launch geometry for one kind of
 * device. The device parts are in kernels/kiln/gpu/ and kernels/kiln/host/. */
#ifndef KILN_ARRAY_SKELETONS_H
#define KILN_ARRAY_SKELETONS_H

#include "array/emit/code.h"

typedef void kiln__skeleton(kiln__emitter *emitter, const kiln__stage *stage);

/* Emits the stage with the skeleton that the device has for it. */
kiln__skeleton kiln__emit_stage;

kiln__skeleton kiln__gpu_map, kiln__gpu_fold, kiln__gpu_rows, kiln__gpu_scan, kiln__gpu_segments,
    kiln__gpu_scatter, kiln__gpu_filter, kiln__gpu_sort, kiln__gpu_stencil;
kiln__skeleton kiln__host_map, kiln__host_fold, kiln__host_scan, kiln__host_segments, kiln__host_scatter,
    kiln__host_filter, kiln__host_sort, kiln__host_stencil;

/* How many threads a GPU holds at once. */
static inline int64_t kiln__resident_threads(const kiln__emitter *emitter) {
    return (int64_t)emitter->traits->processors * emitter->traits->threads_per_processor;
}

/* Lanes that make 16-byte accesses, as far as registers and code size allow. */
int kiln__gpu_lanes(const kiln__code *code);

/* A launch costs so little on the CPU that the tuned variants of a map or a fold pay from this size on. */
enum { KILN__HOST_LARGE = 1 << 12 };

/* The constants that kiln::host::items needs, for `abreast` Items as one. Larger ones stay whole. */
enum { KILN__HOST_VECTOR_ITEM = 128 };
void kiln__host_describe_items(kiln__code *code, int64_t abreast, bool in_vectors);

/* Whether kernels/kiln/host/registers.cuh suits the stage's operator and its elements. */
bool kiln__host_in_registers(const kiln__code *code);

/* The fewest elements, of `cost` instructions each, that are worth a task on the CPU. */
static inline int64_t kiln__host_task_size(int cost) { return (1 << 17) / (cost + 1) + 1; }

/* What the instructions of a loop that stays scalar count for, beside a vector loop's. */
enum { KILN__SCALAR_COST = 6 };

/* How many tasks, up to `most`, so many elements are worth: one, or a number that usual counts of cores
 * divide, since waking two cores takes as long as waking all. The real count has no say, since the cuts shape
 * a fold's brackets and which elements take a vector's maths. */
static inline int64_t kiln__host_tasks(int64_t elements, int cost, int64_t most) {
    enum { CORES = 16 };
    int64_t tasks = kiln__clamp(elements / kiln__host_task_size(cost), 1, most);
    return tasks == 1 ? 1 : kiln__most(tasks - tasks % CORES, CORES);
}

/* Adds `first_block` for kiln::block_in_order. A kernel starts at the end where the one before it stopped,
 * since that data is still in the cache. */
void kiln__gpu_order_blocks(kiln__code *code, int64_t blocks);

#endif
