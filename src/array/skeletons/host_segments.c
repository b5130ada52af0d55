/* Shapes the launches of a segmented fold or scan, and of an expansion, on the CPU. The cuts depend on the
 * sizes alone, and so do the bits. */
#include "array/skeletons/irregular.h"

enum { TASK_COST = 1 << 18, VECTOR_BYTES = 64, MAX_CODE = 400 };

static void fold(kiln__code *code) {
    const kiln__stage *stage = code->stage;
    int64_t cost = code->elements->cost + code->combine_cost, rows = kiln__rows(stage->domain);
    int64_t span = kiln__most(TASK_COST / cost, 64), path = kiln__path_length(stage);
    int64_t chunks = kiln__ceil_divide(path, span), rows_in_task = kiln__most(span / path, 1);
    int64_t width = kiln__least(VECTOR_BYTES / (int64_t)code->item_bytes, MAX_CODE / cost);

    kiln__segments_describe(code);
    kiln__code_constant(code, "commutative", code->commutative);
    kiln__code_constant(code, "width", kiln__least(kiln__power_below(width), code->commutative ? 16 : 8));
    kiln__code_number(code, "span", span);
    kiln__code_number(code, "chunks", chunks);
    kiln__code_number(code, "rows_in_task", rows_in_task);
    kiln__code_scratch(code, "ends", chunks > 1 ? (size_t)(rows * chunks) * kiln__loose_ends_bytes(code) : 0);
    kiln__code_zeroed(code, "arrivals", chunks > 1 ? (size_t)rows * sizeof(int64_t) : 0);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/segments.cuh", "kiln::host::fold_segments",
                                              kiln__ceil_divide(rows, rows_in_task) * chunks, 1, 0, 0});
}

static void scan(kiln__code *code) {
    enum { MAX_CHUNKS = 2048 }; /* each may fold the totals of all before it */
    const kiln__term *term = code->stage->operands[0];
    int64_t length = code->stage->domain.length, rows = kiln__rows(code->stage->domain);
    int64_t cost = code->elements->cost + code->combine_cost + code->results->cost;
    int64_t span = kiln__most(kiln__host_task_size((int)cost), kiln__ceil_divide(length, MAX_CHUNKS));
    int64_t chunks = kiln__ceil_divide(length, span),
            rows_in_task = kiln__most(span / (length + term->inputs[1]->size), 1);

    kiln__segments_describe(code);
    kiln__code_constant(code, "exclusive", term->form.mode == KILN__SEGMENTS_EXCLUSIVE);
    kiln__code_number(code, "segments", term->inputs[1]->size - 1);
    kiln__code_number(code, "whole_length", term->form.start);
    kiln__code_number(code, "span", span);
    kiln__code_number(code, "chunks", chunks);
    kiln__code_number(code, "rows_in_task", rows_in_task);
    kiln__code_scratch(code, "tails",
                       chunks > 1 ? (size_t)(rows * chunks) * (code->item_bytes + code->item_align) : 0);
    for (int scanning = chunks == 1; scanning < 2; scanning++) {
        kiln__code_number(code, "scanning", scanning);
        kiln__code_launch(code, &(kiln__geometry){"kiln/host/scan_segments.cuh", "kiln::host::scan_segments",
                                                  kiln__ceil_divide(rows, rows_in_task) * chunks, 1, 0, 0});
    }
}

static void launch_expansion(kiln__code *code, bool summing, int64_t length, int64_t span) {
    kiln__code_number(code, "summing", summing);
    kiln__code_number(code, "span", span);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/expand.cuh", "kiln::host::expand",
                                              kiln__ceil_divide(length, span), 1, 0, 0});
}

static void expand(kiln__code *code) {
    enum { SMALLEST_BLOCK = 512, MAX_BLOCKS = 4096, SUMMED_IN_TASK = 1 << 15, MAX_TASKS = 512 };
    const kiln__stage *stage = code->stage;
    int64_t block_size = kiln__most(SMALLEST_BLOCK, kiln__ceil_divide(stage->size, MAX_BLOCKS));
    int64_t blocks = kiln__ceil_divide(stage->size, block_size), path = stage->size + stage->result_size;
    int64_t tasks = kiln__host_tasks(path, code->elements->cost + code->results->cost, MAX_TASKS);

    kiln__code_array(code, "counts", stage->operands[0]->inputs[1]);
    kiln__code_scratch(code, "sums", (size_t)blocks * sizeof(int64_t));
    kiln__code_number(code, "block_size", block_size);
    kiln__code_number(code, "blocks", blocks);
    kiln__code_number(code, "path", path);
    launch_expansion(code, true, blocks, kiln__ceil_divide(SUMMED_IN_TASK, block_size));
    launch_expansion(code, false, path, kiln__ceil_divide(path, tasks));
}

void kiln__host_segments(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    switch (stage->operands[0]->form.mode) {
    case KILN__SEGMENTS_FOLD: fold(code); break;
    case KILN__SEGMENTS_EXPAND: expand(code); break;
    default: scan(code);
    }
}
