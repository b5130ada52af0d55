#include "array/skeletons/skeletons.h"

static kiln__skeleton *const skeletons[][2] = {
    [KILN__APPLY] = {kiln__gpu_map, kiln__host_map},
    [KILN__WINDOW] = {kiln__gpu_stencil, kiln__host_stencil},
    [KILN__FOLD] = {kiln__gpu_fold, kiln__host_fold},
    [KILN__SCAN] = {kiln__gpu_scan, kiln__host_scan},
    [KILN__SEGMENTS] = {kiln__gpu_segments, kiln__host_segments},
    [KILN__SCATTER] = {kiln__gpu_scatter, kiln__host_scatter},
    [KILN__COMPACT] = {kiln__gpu_filter, kiln__host_filter},
    [KILN__SORT] = {kiln__gpu_sort, kiln__host_sort},
};

static bool overflows_cache(const kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__traffic traffic = kiln__stage_traffic(stage);
    return traffic.read + traffic.written > emitter->traits->cache_bytes / 2;
}

void kiln__emit_stage(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__skeleton *skeleton =
        stage->shares_launch ? kiln__gpu_rows : skeletons[stage->kind][emitter->traits->skeletons];

    emitter->backward = false;
    skeleton(emitter, stage);
    if (overflows_cache(emitter, stage))
        emitter->at_end = !emitter->backward;
}

int kiln__gpu_lanes(const kiln__code *code) {
    enum { WIDEST_ACCESS = 16, MAX_LOADED_BYTES = 160, MAX_CODE = 800 };
    const kiln__side *side = code->elements;
    int64_t lanes = kiln__clamp(kiln__power_below(WIDEST_ACCESS / (int64_t)side->narrowest), 4, 16);
    if (side->narrowest == 8 || side->narrowest == 16)
        lanes = WIDEST_ACCESS / (int64_t)side->narrowest;
    while (lanes > 1 && (lanes * (int64_t)side->loaded_bytes > MAX_LOADED_BYTES ||
                         lanes * (int64_t)code->item_bytes > MAX_LOADED_BYTES ||
                         lanes * (side->cost + code->combine_cost) > MAX_CODE))
        lanes /= 2;
    /* Threads that each read a long run of their own meet in the same banks of the cache. */
    while (lanes > 1 && side->unrolls_folds && code->stage->kind != KILN__FOLD &&
           lanes * (int64_t)side->widest_step > 64)
        lanes /= 2;
    return code->large ? (int)lanes : 1;
}

void kiln__gpu_order_blocks(kiln__code *code, int64_t blocks) {
    bool backward =
        code->emitter->at_end && overflows_cache(code->emitter, code->stage) && !code->stage->shares_launch;
    kiln__code_number(code, "first_block", backward ? blocks - 1 : 0);
    code->emitter->backward = backward;
}
