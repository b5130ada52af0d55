#include "array/skeletons/skeletons.h"

enum {
    THREADS = 256,
    SHORTEST_TRANSPOSED_ROW = 8, /* below this, a flat pass already reads whole sectors */
    MAX_ACROSS_BYTES = 32,
    SECTOR_BYTES = 32,
    TILE_BYTES = 16 << 10,
    BYTES_IN_FLIGHT = 32 /* for each thread */
};

static bool try_transpose(kiln__emitter *emitter, const kiln__code *flat) {
    int64_t columns = flat->large ? kiln__side_transposed_row(flat->elements) : 0;
    if (columns < SHORTEST_TRANSPOSED_ROW)
        return false;
    int64_t rows = flat->stage->size / columns;
    kiln__code *code = kiln__code_new(emitter, flat->stage, (kiln__domain){rows, columns, 1, false});
    int64_t bytes = (int64_t)kiln__side_mark_across(code->elements);
    if (bytes == 0 || bytes > MAX_ACROSS_BYTES)
        return false;

    int64_t tile = kiln__clamp(kiln__power_below(TILE_BYTES / bytes), 1024, 4096);
    int64_t height = kiln__least(kiln__power_above(rows), tile > 2048 ? 64 : 32);
    int64_t width = kiln__least(kiln__least(kiln__power_above(columns), tile / height), THREADS);
    height = kiln__least(kiln__least(kiln__power_above(rows), tile / width), THREADS);
    width = tile / height;
    /* The widest loads leave room in shared memory for a short margin only. */
    int64_t sector =
        SECTOR_BYTES / kiln__clamp((int64_t)code->elements->narrowest, bytes > 16 ? 4 : 1, SECTOR_BYTES);
    int64_t skew = columns > width && columns % sector ? kiln__power_below(sector) : 1;
    int64_t down = kiln__ceil_divide(rows, height), along = kiln__ceil_divide(columns + skew - 1, width);
    kiln__code_constant(code, "tile_rows", height);
    kiln__code_constant(code, "tile_columns", width);
    kiln__code_constant(code, "skew", skew);
    kiln__code_constant(code, "unroll", code->elements->cost < 40 ? tile / THREADS : 1);
    kiln__code_number(code, "down_first", down < along);
    kiln__code_divisor(code, "tiles_in_line", kiln__least(down, along));
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/transpose.cuh", "kiln::gpu::transpose", down * along,
                                              THREADS, 0, 0});
    return true;
}

/* Where a stencil's rows are too long to stay in the cache until the next row reads them, neighbouring blocks
 * take the same place in each row. Gives the blocks to launch. */
static int64_t interleave_bands(kiln__code *code, int64_t tiles) {
    const kiln__side *side = code->elements;
    bool banded = (size_t)side->window_stride * side->narrowest > code->emitter->traits->cache_bytes / 16;
    kiln__code_constant(code, "banded", banded);
    if (!banded)
        return tiles;
    int64_t bands = kiln__ceil_divide(code->stage->size, side->window_stride);
    kiln__code_divisor(code, "bands", bands);
    kiln__code_number(code, "band_tiles", kiln__ceil_divide(tiles, bands));
    return kiln__round_up(tiles, bands);
}

/* A warp runs a loop for as long as its slowest element, so it should take a short run of them. A window
 * looks heavier than it is, since a function seldom uses all of it. */
static int64_t lanes_for(const kiln__code *code) {
    enum { LONG_LOOP = 200, HEAVY_STENCIL = 800 };
    const kiln__side *side = code->elements;
    if (side->has_stencil)
        return kiln__most(kiln__gpu_lanes(code),
                          code->large && side->cost < HEAVY_STENCIL && side->narrowest <= 8 ? 2 : 1);
    return side->iterates && side->cost >= LONG_LOOP ? 1 : kiln__gpu_lanes(code);
}

void kiln__gpu_map(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    if (try_transpose(emitter, code))
        return;
    const kiln__side *side = code->elements;
    int64_t lanes = lanes_for(code);
    int64_t bytes = lanes * kiln__most((int64_t)side->loaded_bytes, (int64_t)side->narrowest);
    int64_t unroll = code->large && lanes * side->cost < 100 ? kiln__clamp(BYTES_IN_FLIGHT / bytes, 1, 2) : 1;

    kiln__code_lanes(code, KILN__COLUMN, (int)lanes);
    kiln__code_constant(code, "unroll", unroll);
    int64_t blocks = interleave_bands(code, kiln__ceil_divide(stage->size, THREADS * lanes * unroll));
    kiln__gpu_order_blocks(code, blocks);
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/map.cuh", "kiln::gpu::map", blocks, THREADS, 0, 0});
}
