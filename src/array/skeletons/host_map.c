#include "array/skeletons/skeletons.h"

enum { TASK_COST = 1 << 17, SHORTEST_ROW = 8 };

void kiln__host_map(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t columns = kiln__side_natural_row(code->elements);
    if (columns < stage->size && columns >= SHORTEST_ROW)
        code = kiln__code_new(emitter, stage, (kiln__domain){stage->size / columns, columns, 1, false});
    int64_t span = kiln__round_up(kiln__most(TASK_COST / code->elements->cost, 1), 64);
    kiln__code_number(code, "span", span);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/map.cuh", "kiln::host::map",
                                              kiln__ceil_divide(stage->size, span), 1, 0, 0});
}
