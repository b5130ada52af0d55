#include "array/skeletons/skeletons.h"

enum { TASK_COST = 1 << 18, ENOUGH_TASKS = 256 };

void kiln__host_fold(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t rows = kiln__rows(stage->domain), length = stage->domain.length;
    int64_t each = kiln__most(TASK_COST / (code->elements->cost + code->combine_cost), 1);
    int64_t height = kiln__most(each / length, 1), groups = kiln__ceil_divide(rows, height);
    int64_t span = kiln__most(each, kiln__ceil_divide(length, kiln__ceil_divide(ENOUGH_TASKS, groups)));
    int64_t splits = kiln__ceil_divide(length, span);
    kiln__code_number(code, "height", height);
    kiln__code_number(code, "span", span);
    kiln__code_number(code, "splits", splits);
    kiln__code_scratch(code, "partials", splits > 1 ? (size_t)(rows * splits) * code->item_bytes : 0);
    kiln__code_zeroed(code, "arrivals", splits > 1 ? (size_t)groups * sizeof(unsigned) : 0);
    kiln__code_launch(code,
                      &(kiln__geometry){"kiln/host/fold.cuh", "kiln::host::fold", groups * splits, 1, 0, 0});
}
