/* Shapes a fold's launch. kernels/kiln/gpu/fold.cuh explains slots, strands, parts and splits. */
#include "array/skeletons/skeletons.h"

enum {
    WARP = 32,
    THREADS = 256,
    WAVES = 4,       /* of blocks, where the input has that many */
    TILED_SHARE = 8, /* threads with a tile each fill the registers so much sooner */
    ROW_SHARE = 8,
    LONGEST_CACHED_ROW = 16384, /* of which four fit in a multiprocessor's cache */
    MAX_STEPS = 32,             /* of one running total, which bounds a float sum's error */
    MAX_LAPS = 128,
    MAX_PARTIAL_BYTES = 16 << 20,
    PARTIALS_PER_STRAND = 8, /* as in the skeleton */
    MAX_SHARED_ITEM = 128,
    MAX_TOTALS = 32, /* bytes, for the rows of one thread */
    MANY_ROWS = 1024,
    LONG_ROW = 1024
};

typedef struct shape {
    bool across; /* lanes and neighbouring threads run across the rows */
    bool reuses; /* and no load depends on both the row and the column, as in all-pairs work */
    int64_t rows, threads, lanes, unroll;
    int64_t slots, in_warp; /* groups of rows in a block, and a row's strands in one warp */
} shape;

static bool runs_across(const kiln__code *code) {
    const kiln__side *side = code->elements;
    int64_t rows = kiln__rows(side->domain);
    if (rows == 1)
        return false;
    if (!kiln__side_streams(side))
        return rows >= MANY_ROWS;
    return kiln__side_traffic(side, KILN__ROW) < kiln__side_traffic(side, KILN__COLUMN);
}

static int64_t unroll_for(const kiln__code *code, int64_t lanes, int64_t most) {
    enum { MAX_CODE = 1400, MAX_LOADED_BYTES = 128 };
    int64_t loaded = (int64_t)code->elements->loaded_bytes *
                     (kiln__side_streams(code->elements) || code->along == KILN__COLUMN ? lanes : 0);
    int64_t cost = lanes * (code->elements->cost + code->combine_cost);
    return kiln__power_below(
        kiln__least(most, kiln__least(MAX_CODE / cost, MAX_LOADED_BYTES / kiln__most(loaded, 1))));
}

static shape shape_along(kiln__code *code, int64_t threads, int64_t wanted_threads) {
    int64_t rows = kiln__rows(code->elements->domain), length = code->elements->domain.length;
    shape s = {.rows = rows, .threads = threads, .lanes = kiln__gpu_lanes(code)};
    /* Long rows that start off a vector's boundary do better an element at a time, unless order asks for
     * runs. */
    if (length < 2 * s.lanes || (rows > 1 && length % s.lanes && length > LONG_ROW && code->commutative))
        s.lanes = 1;
    kiln__code_lanes(code, KILN__COLUMN, (int)s.lanes);
    /* Unrolling puts more loads in flight; without any, it only slows the compile. */
    int64_t most = !code->elements->loaded_bytes ? 1 : !code->large ? 2 : s.lanes == 1 ? 8 : 4;
    s.unroll = unroll_for(code, s.lanes, most);

    int64_t steps = length / (s.lanes * s.unroll);
    int64_t strands = kiln__clamp(kiln__power_below(steps),
                                  kiln__least(8 / kiln__least(s.lanes, 4), kiln__power_below(length)), WARP);
    while (strands < threads && steps >= 2 * strands &&
           (rows * strands < wanted_threads || steps > strands * MAX_STEPS))
        strands *= 2;
    s.slots = threads / strands;
    s.in_warp = kiln__least(strands, WARP);
    return s;
}

/* Where lanes run across: fewer slots give a row more strands. */
static shape spread_slots(const kiln__code *code, shape s, int64_t wanted_threads) {
    int64_t groups = s.rows / s.lanes, steps = code->elements->domain.length / s.unroll;
    s.slots = kiln__least(kiln__power_above(groups), s.threads);
    while (s.slots > (s.lanes == 1 && code->large ? 2 * WARP : WARP) && steps >= 2 * s.threads / s.slots &&
           (groups * s.threads / s.slots < wanted_threads || steps > s.threads / s.slots * MAX_STEPS))
        s.slots /= 2;
    s.in_warp = kiln__most(WARP / s.slots, 1);
    return s;
}

static shape shape_across(kiln__code *code, int64_t threads, int64_t wanted_threads) {
    int64_t rows = kiln__rows(code->elements->domain);
    shape s = {.across = true, .rows = rows, .threads = threads, .lanes = kiln__gpu_lanes(code)};
    while (s.lanes > 1 &&
           (rows % s.lanes || s.lanes * (int64_t)code->item_bytes >
                                  (kiln__side_streams(code->elements) ? MAX_TOTALS : 2 * MAX_TOTALS)))
        s.lanes /= 2;
    kiln__code_lanes(code, KILN__ROW, (int)s.lanes);
    s.unroll = unroll_for(code, s.lanes,
                          !code->large                                         ? 2
                          : s.lanes == 4 && kiln__side_streams(code->elements) ? 4
                                                                               : 8);

    s = spread_slots(code, s, wanted_threads);
    s.reuses = code->joins_loads = s.in_warp == 1 && !kiln__side_streams(code->elements);
    return s;
}

/* The length of the lines, where the stage has a matrix that is worth tiles. */
static int64_t tiled_line(const kiln__code *code) {
    enum { LEAST_WORK = 1 << 22, SHORTEST = 8, MAX_COST = 128 };
    const kiln__stage *stage = code->stage;
    int64_t rows = kiln__rows(stage->domain), line = kiln__side_matrix_line(code->elements);
    bool pays = line >= SHORTEST && rows / line >= SHORTEST && rows >= MANY_ROWS &&
                stage->size >= LEAST_WORK && stage->domain.length >= SHORTEST;
    return pays && code->item_bytes <= MAX_TOTALS / 2 && !code->elements->output_count &&
                   code->elements->cost + code->combine_cost <= MAX_COST
               ? line
               : 0;
}

/* The side of a patch, in tiles: at most `most`, and such that the patches overhang little. */
static int64_t patch_side(int64_t tiles, int64_t most) {
    return kiln__ceil_divide(tiles, kiln__ceil_divide(tiles, most));
}

/* kernels/kiln/gpu/tiles.cuh explains tiles and patches. */
static shape shape_tiled(kiln__code *code, int64_t wanted_threads) {
    enum { SIDE = 4, SECTOR_BYTES = 32, PATCH_HEIGHT = 32 };
    int64_t places = code->stage->line, lines = kiln__rows(code->stage->domain) / places;
    shape s = {.across = true, .reuses = true, .threads = THREADS, .unroll = SIDE};
    int64_t tile_places = code->item_bytes <= 8 ? SIDE : 2, tile_lines = code->item_bytes <= 4 ? SIDE : 2;
    s.lanes = tile_lines * tile_places;
    int64_t across = kiln__ceil_divide(places, tile_places), down = kiln__ceil_divide(lines, tile_lines);
    /* The cache serves eight threads at a time, and takes a turn for each line that they touch. */
    int64_t widest = kiln__side_traffic(code->elements, KILN__ROW) < SECTOR_BYTES ? 8 : 4;
    int64_t width = patch_side(across, widest), height = patch_side(down, PATCH_HEIGHT);
    s.rows = kiln__round_up(across, width) * kiln__round_up(down, height) * s.lanes;
    code->joins_loads = true;
    kiln__code_lanes(code, KILN__ROW, places % tile_places ? 1 : (int)tile_places);
    kiln__code_constant(code, "tile_lines", tile_lines);
    kiln__code_constant(code, "tile_places", tile_places);
    kiln__code_number(code, "line", 0);
    kiln__code_number(code, "lines", lines);
    kiln__code_number(code, "places", places);
    kiln__code_number(code, "tiled_rows", s.rows);
    kiln__code_divisor(code, "patch_width", width);
    kiln__code_divisor(code, "patch_height", height);
    kiln__code_divisor(code, "patches", kiln__ceil_divide(across, width));
    return spread_slots(code, s, wanted_threads);
}

/* Every level of the tree in which the last block to arrive folds its neighbours' partials. */
static int64_t count_partials(int64_t splits, int64_t fan_in) {
    int64_t total = 0;
    for (; splits > 1; splits = kiln__ceil_divide(splits, fan_in))
        total += splits;
    return total;
}

static int64_t groups_of(shape s) { return kiln__ceil_divide(s.rows, s.slots * (s.across ? s.lanes : 1)); }

/* The columns that a part takes in one step, and the steps that a block would need for a whole row. */
static int64_t step_of(shape s) { return s.in_warp * s.unroll * (s.across ? 1 : s.lanes); }
static int64_t steps_of(const kiln__code *code, shape s) {
    return kiln__ceil_divide(code->elements->domain.length, step_of(s) * (s.threads / s.slots / s.in_warp));
}

static void launch_fold(kiln__code *code, shape s, int64_t each) {
    const kiln__domain *domain = &code->stage->domain;
    int64_t rows_in_slot = s.across ? s.lanes : 1, strands = s.threads / s.slots, span = each * step_of(s);
    int64_t in_runs = domain->length - (s.across ? 0 : domain->length % s.lanes);
    int64_t splits = kiln__ceil_divide(in_runs, span * (strands / s.in_warp)), groups = groups_of(s);
    int64_t partials = count_partials(splits, strands * PARTIALS_PER_STRAND) * groups;
    int64_t partial_bytes = kiln__round_up(rows_in_slot * (int64_t)code->item_bytes, 4);
    kiln__code_constant(code, "across", s.across);
    kiln__code_constant(code, "reuses", s.reuses);
    kiln__code_constant(code, "unroll", s.unroll);
    kiln__code_constant(code, "commutative", code->commutative);
    kiln__code_number(code, "slot_bits", __builtin_ctzll((uint64_t)s.slots));
    kiln__code_number(code, "span", span);
    kiln__code_constant(code, "has_laps", each > MAX_STEPS && !code->stage->shares_launch);
    kiln__code_number(code, "lap", MAX_STEPS * step_of(s));
    kiln__code_number(code, "splits", splits);
    /* Small inputs share one kernel, whatever their size. */
    kiln__code_constant(code, "may_split", splits > 1 || !(code->large || code->stage->shares_launch));

    kiln__code_divisor(code, "groups", groups);
    kiln__code_scratch(code, "partials", (size_t)(partials * s.slots * partial_bytes));
    kiln__code_zeroed(code, "arrivals", (size_t)partials * sizeof(unsigned));
    kiln__gpu_order_blocks(code, groups * splits);
    bool tiled = code->stage->line;
    kiln__code_launch(code, &(kiln__geometry){tiled ? "kiln/gpu/tiles.cuh" : "kiln/gpu/fold.cuh",
                                              tiled ? "kiln::gpu::fold_tiles" : "kiln::gpu::fold",
                                              groups * splits, (int)s.threads, 0, 0});
}

/* Latency is all that counts: each thread takes one run, in the smallest blocks whose partials fit. */
static void launch_deferred(kiln__code *code) {
    enum { RUN = 4, FEWEST_THREADS = 128 };
    int64_t size = code->stage->size, runs = kiln__ceil_divide(size, RUN);
    int64_t threads =
        kiln__most(kiln__power_above(kiln__ceil_divide(runs, KILN__MAX_PARTIALS)), FEWEST_THREADS);
    int64_t blocks = kiln__ceil_divide(runs, threads);
    for (int i = 0; i < code->stage->operand_count; i++)
        code->stage->operands[i]->partial_count = (int)blocks;
    kiln__code_lanes(code, KILN__COLUMN, size % RUN ? 1 : RUN);
    kiln__code_constant(code, "unroll", RUN / code->lanes);
    code->prepares_itself = true;
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/partials.cuh", "kiln::gpu::fold_to_partials", blocks,
                                              (int)threads, 0, 0});
}

static bool try_fold_all(kiln__code *code) {
    enum { MAX_ITEM = 64, MAX_BLOCKS = 1 << 16 };
    const kiln__stage *stage = code->stage;
    if (kiln__rows(stage->domain) > 1 || !code->commutative || code->item_bytes > MAX_ITEM)
        return false;
    int64_t wanted_threads = kiln__resident_threads(code->emitter) * WAVES;
    shape s = shape_along(code, THREADS, wanted_threads);
    int64_t tile = THREADS * s.lanes * s.unroll, tiles = stage->size / tile;
    int64_t each =
        kiln__clamp(kiln__ceil_divide(tiles, wanted_threads / THREADS), code->large ? 4 : 1, MAX_STEPS);
    int64_t blocks = kiln__most(kiln__ceil_divide(tiles, each), 1);
    if (blocks > MAX_BLOCKS)
        return false;
    kiln__code_constant(code, "unroll", s.unroll);
    kiln__code_number(code, "span", each * tile);
    kiln__code_number(code, "tiled", tiles * tile);
    kiln__gpu_order_blocks(code, blocks);
    kiln__code_scratch(code, "partials", (size_t)blocks * kiln__align(code->item_bytes, 4));
    kiln__code_zeroed(code, "arrivals", sizeof(unsigned));
    kiln__code_launch(
        code, &(kiln__geometry){"kiln/gpu/fold_all.cuh", "kiln::gpu::fold_all", blocks, THREADS, 0, 0});
    return true;
}

void kiln__gpu_fold(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    if (stage->operands[0]->deferred) {
        launch_deferred(code);
        return;
    }
    if (try_fold_all(code))
        return;
    int64_t threads = code->item_bytes > MAX_SHARED_ITEM ? WARP : THREADS;
    int64_t line = stage->operands[0]->stage->line = tiled_line(code);
    if (line)
        code = kiln__code_new(emitter, stage, (kiln__domain){line, stage->domain.length, 1, false});

    int64_t wanted_threads = kiln__resident_threads(emitter) * WAVES / (line ? TILED_SHARE : 1);
    shape s = line                ? shape_tiled(code, wanted_threads)
              : runs_across(code) ? shape_across(code, threads, wanted_threads)
                                  : shape_along(code, threads, wanted_threads);
    int64_t steps = steps_of(code, s), to_fill = kiln__ceil_divide(wanted_threads, groups_of(s) * threads);
    /* Laps take more registers, but spare the partials' memory. */
    bool laps = steps > MAX_STEPS &&
                s.rows * (int64_t)code->item_bytes > MAX_PARTIAL_BYTES / kiln__ceil_divide(steps, MAX_STEPS);
    launch_fold(code, s,
                kiln__clamp(kiln__ceil_divide(steps, to_fill), kiln__least(steps, code->large ? 4 : 1),
                            MAX_STEPS * (laps ? MAX_LAPS : 1)));
}

/* Each thread has a few elements of its row, so that the rows in flight stay in the multiprocessor's cache.
 */
void kiln__gpu_rows(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t length = stage->domain.length;
    int64_t strands =
        kiln__clamp(kiln__power_below(length / ROW_SHARE), 2, length < LONGEST_CACHED_ROW ? 512 : 1024);
    /* Where a row is taken an element at a time, its strands should fill two sectors; one warp needs no
     * barrier. All the stages of the launch must choose alike. */
    if (code->large && length % 4)
        strands = strands == 2 * WARP
                      ? WARP
                      : kiln__most(strands, kiln__least(kiln__power_below(length / 2), WARP / 2));
    shape s = {.rows = kiln__rows(stage->domain),
               .threads = kiln__most(strands, THREADS),
               .lanes = kiln__least(kiln__gpu_lanes(code), kiln__power_below(length / strands))};
    s.lanes = length % s.lanes && code->commutative ? 1 : s.lanes;
    s.slots = s.threads / strands;
    s.in_warp = kiln__least(strands, WARP);
    kiln__code_lanes(code, KILN__COLUMN, (int)s.lanes);
    s.unroll = unroll_for(code, s.lanes, code->large ? kiln__most(ROW_SHARE / s.lanes, 1) : 2);
    if (!code->commutative || (stage->kind == KILN__FOLD && !code->large)) {
        launch_fold(code, s, steps_of(code, s));
        return;
    }
    /* A row that fits in one turn of the loop needs tests only at its end. */
    int64_t tested = s.lanes == 1 ? 2 : 1,
            runs = kiln__round_up(kiln__ceil_divide(length, strands * s.lanes), tested);
    bool one_turn = code->large && runs <= (strands == WARP ? 4 : 2) * s.unroll;
    kiln__code_constant(code, "unroll", one_turn ? runs : s.unroll);
    kiln__code_constant(code, "sure", one_turn ? kiln__most(runs - tested, 1) : 1);
    /* Small inputs share one kernel, whatever their rows' length. */
    kiln__code_constant(code, "strands", code->large ? strands : 0);
    kiln__code_number(code, "strands", strands);
    kiln__code_launch(
        code, &(kiln__geometry){"kiln/gpu/rows.cuh",
                                stage->kind == KILN__FOLD ? "kiln::gpu::fold_rows" : "kiln::gpu::map_rows",
                                groups_of(s), (int)s.threads, 0, 0});
}
