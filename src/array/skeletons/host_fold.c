/* Shapes a fold on the CPU. kernels/kiln/host/fold.cuh explains tiles, blocks and the methods.
 *
 * The elements may be lowered on another domain than the stage's, so that no vector loop holds a division: a
 * row may be several lines, and rows that run across memory come in layers, one for each outer index. */
#include "array/skeletons/skeletons.h"

typedef enum method { SERIAL, INTERLEAVED, HALVING, ACROSS } method;

enum {
    VECTOR_BYTES = 64,
    LANES = 16,
    FEWEST_ACROSS = 5,
    SHORTEST_LINE = 32,
    SHORTEST_STRIDED = 512,
    STRIDED_COST = 2,
    SHARED_BLOCK_BYTES = 24 << 10,
    STEPS = 32, /* of one running total, which bounds a float sum's error */
    MAX_RUN = 4,
    MAX_RUN_COST = 120,
    MAX_ABREAST = 4,
    HALVING_BYTES = 8 << 10,
    TILE_BYTES = 4 << 10,
    WIDE_TILE_BYTES = 16 << 10, /* for an input that comes from memory, where long runs of it stream better */
    BEYOND_CACHES = 1 << 22,
    SMALL_TILE = 64,
    STACK_DEPTH = 16,
    MAX_TASKS = 256,
    ENOUGH_TASKS = 16
};

typedef struct shape {
    method method;
    bool layered;
    int64_t width, run, group, abreast;
    int64_t item_bytes, cost; /* of all that are abreast */
    int64_t layers, rows;     /* in each layer */
    int64_t lines, line_length, block;
    int64_t tile; /* the most rows that it holds */
} shape;

/* ---- The method ---- */

static void lower_elements_as(kiln__code *code, int64_t columns) {
    kiln__domain domain = {code->stage->size / columns, columns, 1, false};
    code->elements = kiln__side_lower(code->arena, code->stage, KILN__ELEMENTS, domain);
}

static bool runs_across(const kiln__code *code) {
    const kiln__side *side = code->elements;
    kiln__domain domain = side->domain;
    if ((domain.inner > 1 ? domain.inner : domain.outer) < FEWEST_ACROSS)
        return false;
    /* Merging the lanes of a short row would cost more than loading across the rows. */
    if (domain.length < LANES * kiln__clamp(code->combine_cost, 1, 4))
        return true;
    if (!kiln__side_streams(side))
        return !code->commutative || domain.length < kiln__rows(domain) / 8;
    /* The rows that fill no half vector would go one at a time, which can cost more than strided loads. */
    int64_t left_over = domain.inner % (LANES / 2) * (side->cost + code->combine_cost);
    if (code->commutative && domain.length >= SHORTEST_STRIDED && left_over > STRIDED_COST * domain.inner)
        return false;
    return kiln__side_traffic(side, KILN__ROW) < kiln__side_traffic(side, KILN__COLUMN);
}

/* How many elements a lane folds among themselves, before it adds them to its total. */
static int64_t run_for(const kiln__code *code, const shape *s) {
    return code->large ? kiln__power_below(kiln__least(MAX_RUN_COST / s->cost, MAX_RUN)) : 1;
}

static void shape_across(kiln__code *code, shape *s) {
    kiln__domain domain = code->stage->domain;
    s->method = ACROSS;
    s->run = run_for(code, s);
    s->block = (s->run == MAX_RUN ? 2 * STEPS : STEPS) + 1;
    s->tile = kiln__power_below((code->stage->size >= BEYOND_CACHES ? WIDE_TILE_BYTES : TILE_BYTES) /
                                s->item_bytes);
    s->layered = domain.inner > 1;
    if (s->layered) {
        s->layers = domain.outer;
        s->rows = domain.inner;
        lower_elements_as(code, domain.inner);
    }
}

static void choose_lines(kiln__code *code, shape *s) {
    kiln__domain domain = code->stage->domain;
    int64_t line = kiln__side_natural_row(code->elements);
    if (domain.inner == 1 && line < domain.length && line >= SHORTEST_LINE) {
        s->lines = domain.length / line;
        s->line_length = line;
        lower_elements_as(code, line);
    } else if (code->large && domain.inner > 1 && domain.inner <= MAX_ABREAST &&
               domain.inner * s->item_bytes <= KILN__HOST_VECTOR_ITEM &&
               domain.inner * s->cost <= MAX_RUN_COST) {
        s->abreast = domain.inner;
        s->rows = domain.outer;
        s->item_bytes *= s->abreast;
        s->cost *= s->abreast;
        lower_elements_as(code, domain.inner);
    }
}

static void shape_interleaved(const kiln__code *code, shape *s) {
    const kiln__side *side = code->elements;
    int64_t narrowest = kiln__least((int64_t)side->narrowest, (int64_t)code->item_bytes);
    s->method = INTERLEAVED;
    s->width =
        kiln__clamp(kiln__power_below(VECTOR_BYTES / narrowest), LANES, kiln__power_below(s->line_length));
    if (side->shares_work && kiln__rows(side->domain) == 1 && !side->margins[0])
        s->group = 4;
    else if (s->line_length > MAX_RUN * s->width)
        s->run = run_for(code, s);
    /* Rows that share memory take a block in turn, so it has to stay in the nearest cache. */
    int64_t inner = code->stage->domain.inner, runs = STEPS;
    if (inner > s->abreast)
        runs = kiln__clamp(SHARED_BLOCK_BYTES / (inner * narrowest * s->width * s->run), 2, STEPS);
    s->block = s->width * s->group * (runs * s->run + 1);
}

static void shape_along(kiln__code *code, shape *s) {
    choose_lines(code, s);
    bool vectors = s->item_bytes <= KILN__HOST_VECTOR_ITEM && s->line_length >= LANES;
    if (vectors && code->commutative) {
        shape_interleaved(code, s);
    } else if (vectors && (s->line_length > STEPS || s->rows == 1)) {
        s->method = HALVING;
        s->width = s->block = kiln__power_below(HALVING_BYTES / s->item_bytes);
    }
    /* Rows share a tile where they share memory, or are so short that a vector of results is worth having. */
    if (code->stage->domain.inner > s->abreast || (s->rows > 1 && s->lines * s->line_length <= s->block))
        s->tile = kiln__power_below(kiln__least(TILE_BYTES / s->item_bytes, SMALL_TILE));
}

/* ---- The tasks ---- */

/* A task takes a `batch` of whole tiles, or one of a tile's `splits`, which is a `span` of blocks. */
static int64_t cut_into_tasks(kiln__code *code, const shape *s) {
    int64_t blocks_in_line = kiln__ceil_divide(s->line_length, s->block), blocks = s->lines * blocks_in_line;
    int64_t tasks = kiln__host_tasks(code->stage->size, (int)(s->cost / s->abreast), MAX_TASKS);
    /* Joining wide tiles would take over, unless each holds several blocks. */
    int64_t most_splits =
        s->method == ACROSS ? kiln__most(blocks / 2, kiln__least(blocks, ENOUGH_TASKS)) : blocks;

    int64_t height = s->tile, lowest = s->method == ACROSS ? SMALL_TILE : 1;
    while (height > lowest &&
           s->layers * kiln__ceil_divide(s->rows, height) * most_splits < kiln__least(tasks, ENOUGH_TASKS))
        height /= 2;
    int64_t tiles_in_layer = kiln__ceil_divide(s->rows, height), tiles = s->layers * tiles_in_layer;
    height = kiln__least(height, kiln__round_up(kiln__ceil_divide(s->rows, tiles_in_layer), LANES));

    int64_t most_leaves = 1 << (STACK_DEPTH - 1);
    int64_t span =
        kiln__least(kiln__ceil_divide(blocks, kiln__clamp(tasks / tiles, 1, most_splits)), most_leaves);
    int64_t splits = kiln__ceil_divide(blocks, span),
            batch = splits > 1 ? 1 : kiln__ceil_divide(tiles, tasks);
    if (splits > most_leaves)
        kiln__code_fail(code, "the operation has too many elements for one launch");

    kiln__code_number(code, "height", height);
    kiln__code_number(code, "tiles", tiles);
    kiln__code_number(code, "batch", batch);
    kiln__code_number(code, "blocks", blocks);
    kiln__code_number(code, "span", span);
    kiln__code_divisor(code, "splits", splits);
    kiln__code_divisor(code, "tiles_in_layer", tiles_in_layer);
    kiln__code_divisor(code, "blocks_in_line", blocks_in_line);
    int64_t split_tiles = splits > 1 ? tiles : 0;
    kiln__code_scratch(
        code, "partials",
        (size_t)(split_tiles * splits * kiln__round_up(s->tile * s->item_bytes, VECTOR_BYTES)));
    kiln__code_zeroed(code, "arrivals", (size_t)split_tiles * sizeof(unsigned));
    return kiln__ceil_divide(tiles, batch) * splits;
}

void kiln__host_fold(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    code->large = stage->size >= KILN__HOST_LARGE;
    shape s = {.method = SERIAL,
               .width = 1,
               .run = 1,
               .group = 1,
               .abreast = 1,
               .item_bytes = (int64_t)code->item_bytes,
               .cost = kiln__most(code->elements->cost + code->combine_cost, 1),
               .layers = 1,
               .rows = kiln__rows(stage->domain),
               .lines = 1,
               .line_length = stage->domain.length,
               .block = STEPS,
               .tile = 1};
    if (runs_across(code))
        shape_across(code, &s);
    else
        shape_along(code, &s);

    kiln__host_describe_items(code, s.abreast, s.method != SERIAL);
    kiln__code_constant(code, "method", s.method);
    kiln__code_constant(code, "layered", s.layered);
    kiln__code_constant(code, "width", s.width);
    kiln__code_constant(code, "run", s.run);
    kiln__code_constant(code, "group", s.group);
    kiln__code_constant(code, "abreast", s.abreast);
    kiln__code_constant(code, "tile", s.tile);
    kiln__code_constant(code, "depth", STACK_DEPTH);
    kiln__code_number(code, "left_margin", s.abreast > 1 ? 0 : code->elements->margins[0]);
    kiln__code_number(code, "right_margin", s.abreast > 1 ? 0 : code->elements->margins[1]);
    kiln__code_number(code, "length", stage->domain.length);
    kiln__code_number(code, "rows_in_layer", s.rows);
    kiln__code_number(code, "lines", s.lines);
    kiln__code_number(code, "line_length", s.line_length);
    kiln__code_number(code, "block", s.block);
    int64_t tasks = cut_into_tasks(code, &s);
    const char *skeleton = s.abreast > 1 ? "kiln::host::fold_abreast" : "kiln::host::fold";
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/fold.cuh", skeleton, tasks, 1, 0, 0});
}
