/* Shapes the tasks of a scan and of a filter on the CPU. Both keep a tile in one core's cache until the chain
 * of kernels/kiln/host/chain.cuh tells them what came before it. */
#include "array/skeletons/skeletons.h"

enum {
    TILE_BYTES = 128 << 10,
    STRIP_BYTES = 8 << 10, /* of running totals, where the vectors run across the rows */
    TASK_COST = 1 << 17,
    FEWEST_ACROSS = 8, /* rows side by side, below which vectors do not pay */
    SHORTEST_SPAN = 256,
    NARROWEST_STRIP = 256, /* that a core streams well */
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

/* Lowers all but the inits as lines of memory. */
static void lower_as_lines(kiln__code *code) {
    kiln__domain own = code->stage->domain, lines = {own.outer * own.length, own.inner, 1, false};
    code->elements = kiln__side_lower(code->arena, code->stage, KILN__ELEMENTS, lines);
    code->results = kiln__side_lower(code->arena, code->stage, KILN__RESULTS, lines);
}

void kiln__host_scan(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    kiln__domain domain = stage->domain;
    bool exclusive = stage->operands[0]->form.mode & KILN_EXCLUSIVE, across = domain.inner >= FEWEST_ACROSS;
    int64_t layers = across ? domain.outer : 1, layer_rows = kiln__rows(domain) / layers;
    if (across)
        lower_as_lines(code);

    /* The span gives the brackets, so it depends on the shape alone. */
    int64_t capacity = tile_capacity(code), max_width = items_in(code, STRIP_BYTES);
    int64_t span = kiln__most(capacity / domain.inner, SHORTEST_SPAN);
    int64_t tiles = kiln__ceil_divide(domain.length - exclusive, span);

    int64_t cost = code->elements->cost + code->combine_cost + code->results->cost;
    int64_t task_rows =
        kiln__round_up(kiln__ceil_divide(TASK_COST, cost * domain.length), across ? 1 : domain.inner);
    int64_t processors = emitter->traits->processors,
            share = kiln__ceil_divide(kiln__rows(domain), processors);
    bool chained =
        code->large && processors > 1 && tiles > 1 && share < (across ? NARROWEST_STRIP : 8 * domain.inner);
    int64_t width = chained  ? kiln__least(capacity / span, domain.inner)
                    : across ? kiln__most(task_rows, share)
                             : task_rows;
    int64_t groups = kiln__ceil_divide(layer_rows, kiln__least(width, max_width));
    width = kiln__least(across ? kiln__round_up(kiln__ceil_divide(layer_rows, groups), LANES) : width,
                        kiln__least(width, max_width));
    groups = kiln__ceil_divide(layer_rows, width);

    int64_t batch = kiln__most(task_rows / width, 1);
    int64_t tasks = chained ? layers * groups * tiles : kiln__ceil_divide(layers * groups, batch);
    if (chained)
        add_chain(code, tasks, (size_t)width * code->item_bytes);
    kiln__code_constant(code, "chained", chained);
    kiln__code_constant(code, "across", across);
    kiln__code_constant(code, "turned", across && domain.reversed);
    kiln__code_constant(code, "exclusive", exclusive);
    kiln__code_constant(code, "has_init", code->inits != NULL);
    kiln__code_constant(code, "max_width", max_width);
    kiln__code_divisor(code, "groups", groups);
    kiln__code_number(code, "all_groups", layers * groups);
    kiln__code_number(code, "batch", batch);
    kiln__code_number(code, "layer_rows", layer_rows);
    kiln__code_number(code, "length", domain.length);
    kiln__code_number(code, "width", width);
    kiln__code_number(code, "span", span);
    kiln__code_number(code, "tiles", tiles);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/scan.cuh", "kiln::host::scan", tasks, 1, 0, 0});
}

void kiln__host_filter(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t span = kiln__least(
        kiln__round_up(kiln__ceil_divide(2 * TASK_COST, code->elements->cost + 1), RUN), tile_capacity(code));
    int64_t tasks = kiln__ceil_divide(stage->size, span);
    add_chain(code, tasks, sizeof(int64_t));
    kiln__code_number(code, "span", span);
    kiln__code_memory(code, "length", stage->operands[0]->length);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/filter.cuh", "kiln::host::filter", tasks, 1, 0, 0});
}
