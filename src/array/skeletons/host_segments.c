/* Shapes the launches of a segmented fold or scan, and of an expansion, on the CPU. The cuts depend on the
 * sizes alone, and so do the bits. */
#include "array/skeletons/irregular.h"

enum { VECTOR_BYTES = 64, MAX_CODE = 400, MAX_TASKS = 1024 };

/* A task takes one of a row's `chunks`, or all of `rows_in_task`. Returns the chunks. */
static int64_t cut_rows(kiln__code *code, int64_t length, int64_t tasks, kiln__geometry *geometry) {
    int64_t rows = kiln__rows(code->stage->domain), rows_in_task = kiln__ceil_divide(rows, tasks);
    int64_t span = kiln__ceil_divide(length, kiln__ceil_divide(tasks, rows));
    int64_t chunks = kiln__ceil_divide(length, span);
    kiln__segments_describe(code);
    kiln__code_constant(code, "in_registers", kiln__host_in_registers(code));
    kiln__code_number(code, "span", span);
    kiln__code_number(code, "chunks", chunks);
    kiln__code_number(code, "rows_in_task", rows_in_task);
    geometry->blocks = kiln__ceil_divide(rows, rows_in_task) * chunks;
    return chunks;
}

static void fold(kiln__code *code) {
    kiln__geometry geometry = {"kiln/host/segments.cuh", "kiln::host::fold_segments", 0, 1, 0, 0};
    int cost = code->elements->cost + code->combine_cost;
    int64_t rows = kiln__rows(code->stage->domain), path = kiln__path_length(code->stage);
    int64_t chunks = cut_rows(code, path, kiln__host_tasks(rows * path, cost, MAX_TASKS), &geometry);
    int64_t width = kiln__least(VECTOR_BYTES / (int64_t)code->item_bytes, MAX_CODE / cost);

    kiln__code_constant(code, "commutative", code->commutative);
    kiln__code_constant(code, "width", kiln__least(kiln__power_below(width), code->commutative ? 16 : 8));
    kiln__code_scratch(code, "ends", chunks > 1 ? (size_t)(rows * chunks) * kiln__loose_ends_bytes(code) : 0);
    kiln__code_zeroed(code, "arrivals", chunks > 1 ? (size_t)rows * sizeof(int64_t) : 0);
    kiln__code_launch(code, &geometry);
}

static void scan(kiln__code *code) {
    kiln__geometry geometry = {"kiln/host/scan_segments.cuh", "kiln::host::scan_segments", 0, 1, 0, 0};
    const kiln__term *term = code->stage->operands[0];
    int cost = code->elements->cost + code->combine_cost + code->results->cost;
    int64_t rows = kiln__rows(code->stage->domain),
            tasks = kiln__host_tasks(rows * kiln__path_length(code->stage), cost, MAX_TASKS);
    int64_t chunks = cut_rows(code, code->stage->domain.length, tasks, &geometry);

    kiln__code_constant(code, "exclusive", term->form.mode == KILN__SEGMENTS_EXCLUSIVE);
    kiln__code_number(code, "whole_length", term->form.start);
    kiln__code_scratch(code, "tails",
                       chunks > 1 ? (size_t)(rows * chunks) * (code->item_bytes + code->item_align) : 0);
    for (int scanning = chunks == 1; scanning < 2; scanning++) {
        kiln__code_number(code, "scanning", scanning);
        kiln__code_launch(code, &geometry);
    }
}

static void launch_expansion(kiln__code *code, bool summing, int64_t length, int64_t span) {
    kiln__code_number(code, "summing", summing);
    kiln__code_number(code, "span", span);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/expand.cuh", "kiln::host::expand",
                                              kiln__ceil_divide(length, span), 1, 0, 0});
}

static void expand(kiln__code *code) {
    enum {
        SMALLEST_BLOCK = 128,
        MAX_BLOCKS = 4096,
        MAX_LOCATED = 128 /* tasks, each of which searches a block */
    };
    const kiln__stage *stage = code->stage;
    int64_t block_size = kiln__most(SMALLEST_BLOCK, kiln__ceil_divide(stage->size, MAX_BLOCKS));
    int64_t blocks = kiln__ceil_divide(stage->size, block_size), path = stage->size + stage->result_size;
    int64_t tasks =
        kiln__host_tasks(path, (code->elements->cost + code->results->cost) * KILN__SCALAR_COST, MAX_LOCATED);

    kiln__code_array(code, "counts", stage->operands[0]->inputs[1]);
    kiln__code_scratch(code, "sums", (size_t)blocks * sizeof(int64_t));
    kiln__code_number(code, "block_size", block_size);
    kiln__code_number(code, "blocks", blocks);
    kiln__code_number(code, "path", path);
    launch_expansion(code, true, blocks,
                     kiln__ceil_divide(blocks, kiln__host_tasks(stage->size, 2, MAX_TASKS)));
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
