/* Shapes a segmented fold's launch on the CPU. The cuts depend on the sizes alone, and so do the bits. */
#include "array/skeletons/irregular.h"

enum { TASK_COST = 1 << 18, VECTOR_BYTES = 64, MAX_CODE = 400 };

void kiln__host_segments(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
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
