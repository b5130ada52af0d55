/* Shapes the tasks of a scan and of a filter on the CPU. Both keep a tile in one core's cache until the chain
 * of kernels/kiln/host/chain.cuh tells them what came before it. */
#include "array/skeletons/skeletons.h"

enum {
    TILE_BYTES = 128 << 10,
    STRIP_BYTES = 8 << 10, /* of running totals, where the vectors run across the rows */
    FEWEST_TASKS = 8,      /* for each core, if they are to balance */
    FEWEST_ACROSS = 8,     /* rows side by side, below which vectors do not pay */
    SHORTEST_SPAN = 256,
    NARROWEST_STRIP_BYTES = 192, /* that a core does better to take alone */
    MAX_TASKS = 1024,
    MAX_STEPS = 4,
    MAX_STEPPED_COST = 24,
    LANES = 16,
    RUN = 64
};

static int64_t items_in(const kiln__code *code, int64_t bytes) {
    return kiln__power_below(bytes / (int64_t)code->item_bytes);
}

static int64_t tile_capacity(const kiln__code *code) {
    return kiln__most(items_in(code, TILE_BYTES), FEWEST_ACROSS * SHORTEST_SPAN);
}

static void add_chain(kiln__code *code, int64_t tasks, size_t bytes_in_post) {
    kiln__code_constant(code, "capacity", tile_capacity(code));
    kiln__code_zeroed(code, "states", (size_t)(tasks + 1) * sizeof(unsigned));
    kiln__code_scratch(code, "posts", 2 * (size_t)tasks * bytes_in_post);
}

/* Whether making and finishing a run's items in loops of their own pays. Structs are slow to vectorise. */
static bool uses_vectors(const kiln__code *code) {
    enum { HEAVY = 24 };
    const kiln__stage *stage = code->stage;
    return (stage->operand_count == 1 && kiln__type_is_arithmetic(stage->operands[0]->form.type)) ||
           code->elements->cost + code->results->cost >= HEAVY;
}

/* Lowers all but the inits as lines of memory. */
static void lower_as_lines(kiln__code *code) {
    kiln__domain own = code->stage->domain, lines = {own.outer * own.length, own.inner, 1, false};
    code->elements = kiln__side_lower(code->arena, code->stage, KILN__ELEMENTS, lines);
    code->results = kiln__side_lower(code->arena, code->stage, KILN__RESULTS, lines);
}

/* Rows come in layers, which are cut into groups of `width`. */
typedef struct shape {
    bool across, chained;
    int64_t layers, layer_rows, span, tiles;
    int64_t task_rows; /* that are worth a task */
} shape;

static int64_t width_of(const kiln__code *code, const shape *s, int64_t share) {
    int64_t most = items_in(code, STRIP_BYTES), inner = code->stage->domain.inner;
    if (s->chained)
        most = kiln__least(most, kiln__least(tile_capacity(code) / s->span, inner));
    else
        most = kiln__least(most,
                           s->across ? kiln__most(s->task_rows, share) : kiln__round_up(s->task_rows, inner));
    int64_t even = kiln__ceil_divide(s->layer_rows, kiln__ceil_divide(s->layer_rows, most));
    return s->across ? kiln__least(kiln__round_up(even, LANES), most) : most;
}

void kiln__host_scan(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    kiln__domain domain = stage->domain;
    bool exclusive = stage->operands[0]->form.mode & KILN_EXCLUSIVE;
    shape s = {.across = domain.inner >= FEWEST_ACROSS};
    s.layers = s.across ? domain.outer : 1;
    s.layer_rows = kiln__rows(domain) / s.layers;
    if (s.across)
        lower_as_lines(code);

    /* The span gives the brackets, so it depends on the shape alone. */
    s.span = kiln__most(tile_capacity(code) / domain.inner, SHORTEST_SPAN);
    s.tiles = kiln__ceil_divide(domain.length - exclusive, s.span);

    bool in_registers = !s.across && domain.length >= 2 * LANES && kiln__host_in_registers(code);
    int cost = (code->elements->cost + code->combine_cost + code->results->cost) * (s.across ? 1
                                                                                    : in_registers
                                                                                        ? 2
                                                                                        : KILN__SCALAR_COST);
    int64_t rows = kiln__rows(domain), processors = emitter->traits->processors;
    int64_t share = kiln__ceil_divide(rows, processors),
            tasks = kiln__host_tasks(stage->size, cost, MAX_TASKS);
    s.task_rows = kiln__ceil_divide(rows, tasks);
    bool too_few_rows = s.across ? share * (int64_t)code->item_bytes < NARROWEST_STRIP_BYTES
                                 : share < FEWEST_TASKS * domain.inner;
    s.chained = code->large && processors > 1 && s.tiles > 1 && too_few_rows;
    int64_t width = width_of(code, &s, share), groups = kiln__ceil_divide(s.layer_rows, width);

    kiln__geometry geometry = {
        "kiln/host/scan_rows.cuh", "kiln::host::scan_rows", kiln__least(tasks, s.layers * groups), 1, 0, 0};
    if (s.chained) {
        geometry = (kiln__geometry){
            "kiln/host/scan.cuh", "kiln::host::scan_chained", s.layers * groups * s.tiles, 1, 0, 0};
        add_chain(code, geometry.blocks, (size_t)width * code->item_bytes);
    }
    kiln__code_constant(code, "across", s.across);
    kiln__code_constant(code, "steps",
                        s.across && code->large && cost <= MAX_STEPPED_COST
                            ? kiln__clamp(domain.length - exclusive, 1, MAX_STEPS)
                            : 1);
    kiln__code_constant(code, "vectors", uses_vectors(code));
    kiln__code_constant(code, "in_registers", in_registers);
    kiln__code_constant(code, "turned", s.across && domain.reversed);
    kiln__code_constant(code, "exclusive", exclusive);
    kiln__code_constant(code, "has_init", code->inits != NULL);
    kiln__code_constant(code, "max_width", items_in(code, STRIP_BYTES));
    kiln__code_divisor(code, "groups", groups);
    kiln__code_number(code, "all_groups", s.layers * groups);
    kiln__code_number(code, "layer_rows", s.layer_rows);
    kiln__code_number(code, "length", domain.length);
    kiln__code_number(code, "width", width);
    kiln__code_number(code, "span", s.span);
    kiln__code_number(code, "tiles", s.tiles);
    kiln__code_launch(code, &geometry);
}

void kiln__host_filter(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t span =
        kiln__least(kiln__round_up(2 * kiln__host_task_size(code->elements->cost), RUN), tile_capacity(code));
    int64_t tasks = kiln__ceil_divide(stage->size, span);
    add_chain(code, tasks, sizeof(int64_t));
    kiln__code_number(code, "span", span);
    kiln__code_memory(code, "length", stage->operands[0]->length);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/filter.cuh", "kiln::host::filter", tasks, 1, 0, 0});
}
