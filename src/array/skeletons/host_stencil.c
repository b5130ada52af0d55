#include "array/skeletons/skeletons.h"

#include "array/emit/pass.h"

enum { LINE = 64, TASKS_PER_THREAD = 4, TASK_COST = 1 << 18, SLICES_PER_LAG = 16 };

/* As many tiles as the extent needs, all of about one size. */
static int64_t lay_tiles(kiln__code *code, int role, int64_t multiple, const char *pitch_name) {
    const kiln__pass *pass = code->stage->pass;
    int64_t count = kiln__ceil_divide(pass->extents[role], pass->cells[role]);
    int64_t pitch = kiln__round_up(kiln__ceil_divide(pass->extents[role], count), multiple);
    kiln__code_number(code, pitch_name, pitch);
    return kiln__ceil_divide(pass->extents[role], pitch);
}

void kiln__host_stencil(kiln__emitter *emitter, const kiln__stage *stage) {
    const kiln__pass *pass = stage->pass;
    kiln__code *code = kiln__pass_code(emitter, stage);
    int64_t margin = kiln__round_up(pass->reach[KILN__ACROSS], 16), bytes = 0;
    int64_t slice =
        (pass->cells[KILN__DOWN] + 2 * pass->reach[KILN__DOWN]) * (pass->cells[KILN__ACROSS] + 2 * margin);
    for (int i = 0; i < pass->field_count; i++) {
        const kiln__type *type = pass->fields[i]->term->form.type;
        bytes +=
            pass->fields[i]->depth * slice * (int64_t)type->size + 2 * kiln__most(LINE, (int64_t)type->align);
    }
    kiln__code_constant(code, "margin_across", margin);
    kiln__code_constant(code, "margin_down", pass->reach[KILN__DOWN]);
    kiln__code_constant(code, "field_bytes", bytes);

    int64_t across = lay_tiles(code, KILN__ACROSS, LINE, "pitch_across");
    int64_t down = lay_tiles(code, KILN__DOWN, 1, "pitch_down");
    int64_t strips = pass->batch * down * across, slices = pass->extents[KILN__SWEEP];
    int64_t tasks = kiln__least((int64_t)TASKS_PER_THREAD * emitter->traits->processors,
                                kiln__ceil_divide(stage->size * kiln__most(pass->work, 1), TASK_COST));
    int64_t length =
        kiln__most(kiln__ceil_divide(slices, kiln__ceil_divide(tasks, strips)),
                   (int64_t)SLICES_PER_LAG * pass->lag / (strips < emitter->traits->processors ? 4 : 1));
    int64_t along = kiln__ceil_divide(slices, length);
    kiln__code_number(code, "length", kiln__ceil_divide(slices, along));
    kiln__code_number(code, "tiles_across", across);
    kiln__code_number(code, "tiles_down", down);
    kiln__code_number(code, "tiles_along", along);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/stencil.cuh", "kiln::host::stencil", strips * along,
                                              1, 0, (size_t)bytes});
}
