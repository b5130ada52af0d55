/* Sizes the rings of kernels/kiln/host/stencil.cuh, and cuts a pass into tasks. */
#include "array/skeletons/skeletons.h"

#include "array/emit/pass.h"

enum {
    LINE = 64,
    UNIT = 16, /* tiles start at a multiple of it, which makes some so much wider */
    TASKS_PER_THREAD = 4,
    TASK_COST = 1 << 19,
    SLICES_PER_LAG = 16,
    LONGEST_SWEEP = 1 << 30
};

/* Each part of a sweep repeats about `lag` slices. Parts are long, unless threads would go without one. */
static int64_t parts_of_sweep(const kiln__emitter *emitter, const kiln__stage *stage, int64_t strips) {
    const kiln__pass *pass = stage->pass;
    int64_t slices = pass->extents[KILN__SWEEP], threads = emitter->traits->processors;
    int64_t rounds =
        kiln__clamp(strips * slices / (threads * SLICES_PER_LAG * (pass->lag + 1)), 1, TASKS_PER_THREAD);
    int64_t tasks =
        kiln__least(rounds * threads, kiln__ceil_divide(stage->size * (pass->work + 1), TASK_COST));
    int64_t parts = kiln__least(kiln__ceil_divide(tasks, strips), slices / (pass->lag + 1));
    return kiln__most(parts, kiln__ceil_divide(slices, LONGEST_SWEEP));
}

void kiln__host_stencil(kiln__emitter *emitter, const kiln__stage *stage) {
    const kiln__pass *pass = stage->pass;
    kiln__code *code = kiln__pass_code(emitter, stage);
    int64_t margin = kiln__round_up(pass->reach[KILN__ACROSS] + UNIT, LINE / 2), bytes = 0;
    int64_t slice =
        (pass->cells[KILN__DOWN] + 2 * pass->reach[KILN__DOWN]) * (pass->cells[KILN__ACROSS] + 2 * margin);
    for (int i = 0; i < pass->field_count; i++) {
        const kiln__type *type = pass->fields[i]->term->form.type;
        bytes +=
            pass->fields[i]->depth * slice * (int64_t)type->size + 2 * kiln__most(LINE, (int64_t)type->align);
    }
    kiln__code_constant(code, "margin_across", margin);
    kiln__code_constant(code, "margin_down", pass->reach[KILN__DOWN]);
    kiln__code_constant(code, "unit_across", UNIT);
    kiln__code_constant(code, "field_bytes", bytes);

    int64_t across = kiln__ceil_divide(pass->extents[KILN__ACROSS], pass->cells[KILN__ACROSS]);
    int64_t down = kiln__ceil_divide(pass->extents[KILN__DOWN], pass->cells[KILN__DOWN]);
    int64_t strips = pass->batch * down * across, along = parts_of_sweep(emitter, stage, strips);
    kiln__code_number(code, "tiles_across", across);
    kiln__code_number(code, "tiles_down", down);
    kiln__code_number(code, "tiles_along", along);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/stencil.cuh", "kiln::host::stencil", strips * along,
                                              1, 0, (size_t)bytes});
}
