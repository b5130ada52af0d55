/* Shapes a segmented fold's launch. kernels/kiln/gpu/segments.cuh explains chunks, windows and runs. */
#include "array/skeletons/irregular.h"

enum {
    WARP = 32,
    THREADS = 128,
    SHORT_ROW = 64,
    RESIDENT_WARPS = 32, /* on a multiprocessor */
    MIN_WINDOWS = 4,
    MAX_WINDOWS = 64, /* in a chunk, which bounds a float sum's error */
    MAX_SHARED_ITEM = 256,
    MAX_RUN = 16,
    RUN_BYTES = 64,
    MAX_CODE = 800
};

static void fold_short_rows(kiln__code *code) {
    kiln__code_divisor(code, "in_row", kiln__segment_count(code->stage));
    kiln__code_launch(code,
                      &(kiln__geometry){"kiln/gpu/segments.cuh", "kiln::gpu::fold_short_segments",
                                        kiln__ceil_divide(code->stage->result_size, THREADS), THREADS, 0, 0});
}

static int64_t run_for(const kiln__code *code) {
    const kiln__side *side = code->elements;
    int64_t bytes = kiln__most((int64_t)side->loaded_bytes / 2, (int64_t)code->item_bytes);
    int64_t run = kiln__least(RUN_BYTES / bytes, MAX_CODE / (side->cost + code->combine_cost));
    run = kiln__least(run, kiln__power_above(kiln__ceil_divide(side->domain.length, WARP)));
    return code->large ? kiln__least(kiln__power_below(run), MAX_RUN) : 1;
}

/* Chunks take equal times, so they should fill a whole number of waves. */
static int64_t span_for(const kiln__code *code, int64_t run) {
    int64_t rows = kiln__rows(code->stage->domain), path = kiln__path_length(code->stage),
            window = WARP * run;
    int64_t wave = code->emitter->traits->processors * RESIDENT_WARPS;
    int64_t waves = kiln__ceil_divide(rows * path, wave * window * MAX_WINDOWS);
    int64_t chunks = kiln__most(wave * waves / rows, kiln__ceil_divide(path, window * MAX_WINDOWS));
    return kiln__most(kiln__ceil_divide(path, chunks), MIN_WINDOWS * window - WARP);
}

/* The chunks, and every level of the tree that joins them. */
static int64_t count_loose_ends(int64_t chunks) {
    int64_t total = chunks;
    while (chunks > 1) {
        chunks = kiln__ceil_divide(chunks, WARP);
        total += chunks;
    }
    return total;
}

void kiln__gpu_segments(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t rows = kiln__rows(stage->domain), path = kiln__path_length(stage);
    code->wide |= rows * path > INT32_MAX / 2;
    kiln__segments_describe(code);
    if (stage->domain.length <= SHORT_ROW) {
        fold_short_rows(code);
        return;
    }

    int64_t run = run_for(code), threads = code->item_bytes > MAX_SHARED_ITEM ? WARP : THREADS;
    bool is_light = run >= MAX_RUN / 2; /* others would spill if their registers were bounded */
    int64_t span = span_for(code, run);
    int64_t chunks = kiln__ceil_divide(path, span), ends = count_loose_ends(chunks);
    int64_t segments_in_window = WARP * run * kiln__segment_count(stage) / stage->domain.length;

    kiln__code_lanes(code, KILN__COLUMN, (int)run);
    kiln__code_number(code, "offsets_ahead", kiln__clamp(2 * segments_in_window / WARP, 1, 2 * run));
    kiln__code_number(code, "span", span);
    kiln__code_divisor(code, "chunks", chunks);
    kiln__code_number(code, "ends_in_row", ends);
    kiln__code_scratch(code, "ends", chunks > 1 ? (size_t)(rows * ends) * kiln__loose_ends_bytes(code) : 0);
    kiln__code_zeroed(code, "arrivals", (size_t)(rows * (ends - chunks)) * sizeof(unsigned));
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/segments.cuh", "kiln::gpu::fold_segments",
                                              kiln__ceil_divide(rows * chunks * WARP, threads), (int)threads,
                                              is_light ? RESIDENT_WARPS * WARP / THREADS : 0, 0});
}
