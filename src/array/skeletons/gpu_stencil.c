#include "array/skeletons/skeletons.h"

#include "array/emit/pass.h"

/* Along one axis of a slice; kiln::gpu::stencil_axis places them. */
static int64_t lay_tiles(kiln__code *code, int role, int64_t margin, const char *pitch_name) {
    const kiln__pass *pass = code->stage->pass;
    int64_t extent = pass->extents[role], span = (int64_t)pass->cells[role] * pass->threads[role];
    int64_t pitch = span - 2 * margin;
    int64_t count = kiln__ceil_divide(pass->periodic ? extent : extent - 2 * margin, pitch);
    if (!pass->periodic && extent < span && extent % pass->cells[role]) {
        pitch = extent / 2 - margin;
        count = 2;
    }
    kiln__code_number(code, pitch_name, pitch);
    return count;
}

/* A tile repeats some of the slices before and after it, so it should be long; but tiles should also fill
 * the device a whole number of times. A multiprocessor holds 8 or 12 warps of a long pass. */
static int64_t sweep_length(const kiln__emitter *emitter, const kiln__pass *pass, int64_t strips) {
    enum { WARPS = 12, SLICES_PER_LAG = 24 };
    int64_t slices = pass->extents[KILN__SWEEP], warps = pass->threads[KILN__DOWN];
    if (pass->lag == 0)
        return 1;
    int64_t resident = emitter->traits->processors * kiln__most(WARPS / warps, 1);
    int64_t tiles = strips * kiln__ceil_divide(slices, (int64_t)SLICES_PER_LAG * pass->lag);
    int64_t waves = warps == 1 && tiles > resident ? (tiles + resident) / (2 * resident) * 2
                                                   : kiln__ceil_divide(tiles, resident);
    return kiln__most(kiln__ceil_divide(slices, kiln__most(waves * resident / strips, 1)), pass->lag);
}

/* Over about as many moves as a window has slices, few of those need to change registers. Each move holds a
 * slice of the sources too, for which a tile with rows has little room. */
static int64_t unroll_of(const kiln__code *code) {
    enum { MAX_CODE = 4096, SMALL_SOURCES = 4 };
    const kiln__pass *pass = code->stage->pass;
    int64_t moves = kiln__most(3, (int64_t)2 * pass->radius[KILN__SWEEP]);
    bool fits =
        (pass->threads[KILN__DOWN] == 1 || (moves == 3 && code->elements->loaded_bytes <= SMALL_SOURCES)) &&
        moves * pass->work * pass->cells[KILN__ACROSS] * pass->cells[KILN__DOWN] <= MAX_CODE;
    return pass->lag == 0 ? 0 : fits ? moves : 2;
}

void kiln__gpu_stencil(kiln__emitter *emitter, const kiln__stage *stage) {
    const kiln__pass *pass = stage->pass;
    kiln__code *code = kiln__pass_code(emitter, stage);
    int lanes = pass->cells[KILN__ACROSS], warps = pass->threads[KILN__DOWN];
    int64_t margin = kiln__round_up(pass->reach[KILN__ACROSS], lanes);
    kiln__code_lanes(code, KILN__COLUMN, pass->extents[KILN__ACROSS] % lanes ? 1 : lanes);
    kiln__code_constant(code, "margin_across", margin);
    kiln__code_constant(code, "margin_down", pass->reach[KILN__DOWN]);
    kiln__code_constant(code, "edge_bytes", pass->widest * lanes * pass->radius[KILN__DOWN]);
    kiln__code_constant(code, "radius_sweep", pass->radius[KILN__SWEEP]);
    kiln__code_constant(code, "careful", !kiln__pass_is_harmless(code));
    kiln__code_constant(code, "unroll", unroll_of(code));

    int64_t across = lay_tiles(code, KILN__ACROSS, margin, "pitch_across");
    int64_t down = lay_tiles(code, KILN__DOWN, pass->reach[KILN__DOWN], "pitch_down");
    int64_t length = sweep_length(emitter, pass, pass->batch * down * across);
    int64_t along = kiln__ceil_divide(pass->extents[KILN__SWEEP], length);
    kiln__code_number(code, "length", length);
    kiln__code_divisor(code, "tiles_across", across);
    kiln__code_divisor(code, "tiles_down", down);
    kiln__code_divisor(code, "tiles_along", along);
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/stencil.cuh", "kiln::gpu::stencil",
                                              pass->batch * along * down * across,
                                              warps * pass->threads[KILN__ACROSS], 0, 0});
}
