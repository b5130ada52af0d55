/* Shapes a map on the CPU: picks the rows at which its indices need no division, and cuts them into tasks. */
#include "array/skeletons/skeletons.h"

#include "array/emit/lockstep.h"

enum {
    MAX_TASKS = 1024,
    LINE = 64, /* tasks start at multiples of this many elements, so that they share no cache line */
    VECTOR = 16,
    LOOPING_COST = 64,
    BALANCED_TASKS = 128,
    SHORTEST_ROW = 4,
    SHORTEST_PIECE = 8,
    SHORTEST_GATHERED = 32,
    MAX_UNROLLED_ROW = 4,
    MAX_UNROLLED_COST = 256,
    SHORTEST_TILED = 8,
    TILE_COLUMNS = 64, /* as in the skeleton */
    SHORTEST_TURNED = 32,
    MAX_CUTS = 2, /* with more, a compiler leaves masked loads in the loop, and branches are quicker */
    TILE_RUN_BYTES = 128,
    TILES_DOWN = 4,
    MAX_ACROSS_BYTES = 32,
    LEAST_STREAMED = 120 << 20, /* bytes read and written */
    MAX_STREAMED_ELEMENT = 64,
    SHORTEST_STREAMED_ROW = 512
};

static kiln__code *lower_map(kiln__emitter *emitter, const kiln__stage *stage, kiln__domain domain) {
    kiln__code *code = kiln__code_new(emitter, stage, domain);
    code->large = stage->size >= KILN__HOST_LARGE;
    return code;
}

static kiln__code *in_rows_of(const kiln__code *flat, int64_t columns) {
    return lower_map(flat->emitter, flat->stage,
                     (kiln__domain){flat->stage->size / columns, columns, 1, false});
}

/* The costliest call of a user's function, if that may hold a loop. */
static kiln__value *looping_call(const kiln__side *side) {
    kiln__value *found = NULL;
    for (int i = 0; i < side->values.count; i++) {
        kiln__value *value = side->values.all[i];
        if (value->live && value->kind == KILN__V_CALL && !value->fn->functor &&
            value->fn->cost >= (found ? found->fn->cost : LOOPING_COST))
            found = value;
    }
    return found;
}

/* Nobody has counted a loop's turns, so even a few elements are shared out. */
static int64_t count_tasks(const kiln__side *side) {
    int64_t size = side->stage->size, tasks = kiln__host_tasks(size, side->cost, MAX_TASKS);
    return looping_call(side) ? kiln__most(tasks, kiln__least(size / VECTOR, BALANCED_TASKS)) : tasks;
}

/* A task's rows are a multiple of `least_height`, or all there are. */
static void launch(kiln__code *code, const char *header, const char *skeleton, int64_t least_height) {
    int64_t rows = kiln__rows(code->elements->domain), columns = code->elements->domain.length;
    int64_t tasks = count_tasks(code->elements);
    int64_t size = kiln__ceil_divide(code->stage->size, tasks);
    int64_t height = kiln__least(kiln__round_up(kiln__ceil_divide(rows, tasks), least_height), rows);
    int64_t pieces = kiln__most(tasks / kiln__ceil_divide(rows, height), 1);
    int64_t span = kiln__round_up(kiln__ceil_divide(columns, pieces), size < LINE ? VECTOR : LINE);
    int64_t tasks_across = kiln__ceil_divide(columns, span);
    kiln__code_number(code, "height", height);
    kiln__code_number(code, "span", span);
    kiln__code_divisor(code, "tasks_across", tasks_across);
    kiln__code_launch(
        code, &(kiln__geometry){header, skeleton, kiln__ceil_divide(rows, height) * tasks_across, 1, 0, 0});
}

static int64_t bytes_moved(const kiln__stage *stage, const kiln__term *output) {
    size_t bytes = kiln__term_bytes(output);
    for (int i = 0; i < stage->read_count; i++)
        bytes += kiln__term_bytes(stage->reads[i].term);
    return (int64_t)bytes;
}

/* The emitter finds an array under any name that begins as its own do, so the stores go through `p_out`. */
static void choose_streaming(kiln__code *code, bool pays) {
    const kiln__side *side = code->elements;
    const kiln__term *output = side->output_count == 1 ? side->outputs[0].term : NULL;
    bool streams = pays && output && !output->store->overwrites &&
                   output->form.type->size <= MAX_STREAMED_ELEMENT &&
                   bytes_moved(code->stage, output) >= LEAST_STREAMED;
    kiln__code_constant(code, "streams", streams);
    if (streams)
        kiln__code_array(code, "p_out", output);
}

/* The least number by which the row is divided, or 0. */
static int64_t row_divisor(const kiln__side *side) {
    int64_t least = 0;
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *value = side->values.all[i];
        if (value->live && value->kind == KILN__V_QUOTIENT && value->varies[KILN__ROW] &&
            (!least || value->number < least))
            least = value->number;
    }
    return least;
}

static bool try_transpose(const kiln__code *flat, int64_t columns) {
    if (columns < SHORTEST_TURNED || flat->stage->size / columns < SHORTEST_TURNED)
        return false;
    kiln__code *code = in_rows_of(flat, columns);
    int64_t bytes = (int64_t)kiln__side_mark_across(code->elements);
    if (bytes == 0 || bytes > MAX_ACROSS_BYTES || row_divisor(code->elements))
        return false;
    int64_t tile_rows = kiln__clamp(kiln__power_below(TILE_RUN_BYTES / bytes), bytes > 8 ? 8 : 32, 64);
    kiln__code_constant(code, "tile_rows", tile_rows);
    choose_streaming(code, columns % TILE_COLUMNS == 0);
    launch(code, "kiln/host/transpose.cuh", "kiln::host::transpose", TILES_DOWN * tile_rows);
    return true;
}

static bool try_short_rows(const kiln__code *flat, int64_t columns) {
    if (!flat->large || columns > MAX_UNROLLED_ROW || columns * flat->elements->cost > MAX_UNROLLED_COST)
        return false;
    kiln__code *code = in_rows_of(flat, columns);
    kiln__code_constant(code, "width", columns);
    launch(code, "kiln/host/map.cuh", "kiln::host::map_short_rows", LINE);
    return true;
}

static bool try_lockstep(kiln__code *code, int64_t columns) {
    kiln__value *call = looping_call(code->elements);
    if (code->elements->has_stencil || !call || !kiln__may_pace(call->fn))
        return false;
    code = in_rows_of(code, columns >= LINE ? columns : code->stage->size);
    call = looping_call(code->elements);
    kiln__paced paced = kiln__pace_call(code->arena, call);
    if (!paced.fn)
        return false;
    call->fn = paced.fn;
    code->elements->paced = call;
    kiln__code_constant(code, "together", paced.reads_memory);
    launch(code, "kiln/host/lockstep.cuh", "kiln::host::map_lockstep", 1);
    return true;
}

static int count_joins(const kiln__side *side) {
    int joins = 0;
    for (int i = 0; i < side->values.count; i++) {
        const kiln__value *value = side->values.all[i];
        joins += value->live && value->kind == KILN__V_INSIDE && value->delta == 0;
    }
    return joins;
}

static void describe_pieces(kiln__code *code) {
    static const char *const names[MAX_CUTS] = {"cut0", "cut1"};
    kiln__side *side = code->elements;
    int64_t distance = kiln__side_mark_turn(side), cuts[MAX_CUTS] = {0};
    int cut_count = kiln__side_mark_cuts(side, cuts, MAX_CUTS);
    int64_t left_margin = kiln__most(side->margins[0], kiln__side_mark_row_checks(side));
    kiln__code_constant(code, "has_margins", left_margin || side->margins[1]);
    kiln__code_constant(code, "turns", distance != 0);
    kiln__code_constant(code, "has_cuts", cut_count > 0);
    kiln__code_constant(code, "vectors", count_joins(side) <= MAX_CUTS);
    kiln__code_number(code, "left_margin", left_margin);
    kiln__code_number(code, "right_margin", side->margins[1]);
    if (distance) {
        kiln__code_number(code, "distance", distance);
        kiln__code_number(code, "shift", 0);
    }
    for (int i = 0; i < MAX_CUTS && cut_count; i++)
        kiln__code_number(code, names[i], cuts[i]);
    if (cut_count)
        kiln__code_number(code, "anchor", 0);
}

static void launch_pieces(kiln__code *code, const char *skeleton, int64_t least_height) {
    describe_pieces(code);
    launch(code, count_joins(code->elements) ? "kiln/host/map_parts.cuh" : "kiln/host/map.cuh", skeleton,
           least_height);
}

static bool try_tiles(const kiln__code *flat, int64_t columns) {
    if (columns < SHORTEST_TILED || flat->stage->size / columns < SHORTEST_TILED)
        return false;
    kiln__code *code = in_rows_of(flat, columns);
    if (kiln__side_natural_row(code->elements) < columns)
        return false;
    launch_pieces(code, "kiln::host::map_tiles", SHORTEST_TURNED);
    return true;
}

/* Along short rows, most of the time goes on starting each piece, and on waiting for a gathered one. The
 * vectors then run down the axis before them. */
static bool try_down(const kiln__code *flat, int64_t width) {
    if (!flat->large || width >= LINE)
        return false;
    const kiln__side *side = in_rows_of(flat, width)->elements;
    int64_t rows = side->domain.outer, line = row_divisor(side);
    line = line && rows % line == 0 ? line : rows;
    if (line < SHORTEST_TURNED ||
        width >= (side->checks_indices ? SHORTEST_GATHERED : SHORTEST_PIECE * (count_joins(side) + 1)))
        return false;
    launch_pieces(lower_map(flat->emitter, flat->stage, (kiln__domain){rows / line, line, width, false}),
                  "kiln::host::map_tiles", width);
    return true;
}

void kiln__host_map(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = lower_map(emitter, stage, stage->domain);
    int64_t transposed = kiln__side_transposed_row(code->elements),
            columns = kiln__side_natural_row(code->elements);
    bool has_stencil = code->elements->has_stencil;
    if (try_lockstep(code, columns) || try_transpose(code, transposed) || try_tiles(code, transposed) ||
        (has_stencil && try_down(code, columns)) || try_short_rows(code, columns) ||
        (!has_stencil && !transposed && try_down(code, columns)))
        return;
    if (columns < stage->size && columns >= SHORTEST_ROW)
        code = in_rows_of(code, columns);

    kiln__side *side = code->elements;
    if (side->shares_work && side->domain.outer == 1 && side->cost <= MAX_UNROLLED_COST) {
        launch(code, "kiln/host/map.cuh", "kiln::host::map_fours", 1);
        return;
    }
    choose_streaming(code, side->domain.length >= SHORTEST_STREAMED_ROW);
    /* A few long rows, as of a narrow transpose or a broadcast, read the same memory. */
    launch_pieces(code, "kiln::host::map",
                  transposed || side->domain.outer < SHORTEST_TILED ? SHORTEST_TILED : 1);
}
