/* Joins neighbouring stages of stencil steps into passes. A pass takes as many steps as its tile can hold, or
 * a few less if that divides the chain evenly, so that all passes of a loop are one kernel. A stencil that no
 * pass takes stays a map, with one load for each neighbour. */
#include "array/plan/pass.h"

#include "array/skeletons/skeletons.h"

enum {
    MAX_STEPS = 24,
    MAX_GPU_STEPS = 12,
    MAX_FIELDS = 64,
    MAX_ARGUMENT_BYTES = 2048,
    LARGEST_SEALED = 256,
    LARGE_PASS = 1 << 18,
    WARP = 32,
    LARGE_GRID = 1 << 20, /* below this a GPU has too few strips to sweep */
    MAX_SHARED_BYTES = 48 << 10
};

static int64_t size_of(const kiln__pass_field *field) { return (int64_t)field->term->form.type->size; }

/* ---- Tiles ---- */

static int64_t widest_element(const kiln__pass *pass) {
    int64_t widest = 1;
    for (int i = 0; i < pass->field_count; i++)
        widest = kiln__most(widest, size_of(pass->fields[i]));
    return widest;
}

/* Those that a thread holds from one slice to the next. */
static int64_t registers_of(const kiln__pass *pass) {
    int64_t words = 0, largest = 0;
    for (int i = 0; i < pass->field_count; i++) {
        const kiln__pass_field *field = pass->fields[i];
        int64_t slice = (pass->cells[KILN__DOWN] + 2 * field->radius[KILN__DOWN]) *
                        (pass->cells[KILN__ACROSS] + 2 * field->radius[KILN__ACROSS]) *
                        kiln__ceil_divide(size_of(field), 4);
        words += (field->depth - 1) * slice;
        largest = kiln__most(largest, slice);
    }
    return kiln__most(words, 2 * largest);
}

/* A thread's neighbours hold all that it reads, and the tile is mostly results. An array that is narrower
 * than a tile may be cut in two, so that each of its edges is a thread's. */
static bool spans(const kiln__pass *pass, int role, int steps) {
    int64_t cells = pass->cells[role], span = cells * pass->threads[role], extent = pass->extents[role];
    int64_t margin = kiln__round_up(pass->reach[role], role == KILN__ACROSS ? cells : 1);
    return pass->axes[role] < 0 || (pass->radius[role] <= cells && 4 * margin <= span &&
                                    extent >= 2 * (margin + cells) + 2 && extent * steps >= span / 2);
}

static bool fits_gpu(kiln__pass *pass, int steps) {
    int64_t size = kiln__extent(pass->shape, 0, pass->shape->rank), widest = widest_element(pass);
    bool flat = size < kiln__tuned("stencil_flat", LARGE_GRID) && pass->window_axes == 2;
    kiln__pass_lay_out(pass, flat);
    bool deep = pass->axes[KILN__DOWN] >= 0;
    int64_t lanes =
        flat ? 2 : kiln__clamp(kiln__power_below((pass->window_axes == 1 ? 32 : 16) / widest), 1, 8);
    pass->cells[KILN__ACROSS] =
        (int)kiln__most(kiln__tuned("stencil_lanes", lanes), kiln__power_above(pass->radius[KILN__ACROSS]));
    pass->cells[KILN__DOWN] =
        deep ? (int)kiln__most(kiln__tuned("stencil_rows", flat ? 4 : 2), pass->radius[KILN__DOWN]) : 1;
    pass->threads[KILN__ACROSS] = WARP;
    pass->threads[KILN__DOWN] = deep ? (int)kiln__tuned("stencil_warps", flat ? 8 : 16) : 1;

    int64_t shared =
        4 * widest * pass->radius[KILN__DOWN] * pass->threads[KILN__DOWN] * WARP * pass->cells[KILN__ACROSS];
    bool aligned = pass->extents[KILN__ACROSS] % pass->cells[KILN__ACROSS] == 0;
    bool swept = pass->axes[KILN__SWEEP] >= 0;
    /* One step alone is bound by memory, which needs whole words and long strips. */
    if (steps == 1 && !(aligned && swept && pass->extents[KILN__SWEEP] >= 16))
        return false;
    return spans(pass, KILN__ACROSS, steps) && spans(pass, KILN__DOWN, steps) && shared <= MAX_SHARED_BYTES &&
           steps <= MAX_GPU_STEPS &&
           registers_of(pass) <= kiln__tuned("stencil_registers", deep ? 144 : 128) &&
           pass->work * pass->cells[KILN__ACROSS] * pass->cells[KILN__DOWN] <=
               kiln__tuned("stencil_work", 1024);
}

/* Rows are as long as the cache allows, since memory is quickest in long runs. One step alone gains nothing
 * from a copy in the cache. */
static bool fits_host(kiln__pass *pass, const kiln__traits *traits, int steps) {
    enum { SHORTEST_ROW = 64, FEW_STEPS = 4, ROWS = 24, MAX_WORK = 1024 };
    kiln__pass_lay_out(pass, false);
    int64_t rows = pass->axes[KILN__DOWN] >= 0 ? kiln__tuned("stencil_rows", ROWS) : 1, column_bytes = 0;
    for (int i = 0; i < pass->field_count; i++)
        column_bytes +=
            pass->fields[i]->depth * (rows + 2 * pass->reach[KILN__DOWN]) * size_of(pass->fields[i]);
    int64_t room =
        kiln__tuned("stencil_room", kiln__clamp((int64_t)traits->cache_bytes * 3 / 4, 384 << 10, 1 << 20));
    int64_t columns = kiln__least(kiln__power_below(room / column_bytes), pass->lag ? 4096 : 2048);
    pass->cells[KILN__DOWN] = (int)rows;
    pass->cells[KILN__ACROSS] = (int)columns;
    /* Every thread's share of the sweep should be long beside what it repeats. */
    int64_t slices = kiln__extent(pass->shape, 0, pass->shape->rank - 1) / rows *
                     kiln__ceil_divide(pass->extents[KILN__ACROSS], columns);
    if (steps > FEW_STEPS && slices < (int64_t)4 * pass->lag * traits->processors)
        return false;
    return steps > 1 && pass->work <= MAX_WORK && pass->extents[KILN__ACROSS] >= SHORTEST_ROW &&
           columns >= kiln__most(256, 16 * pass->reach[KILN__ACROSS]) && 6 * pass->reach[KILN__DOWN] <= rows;
}

/* They must fit a launch, and each must be small enough for kernels/kiln/array/sealed.cuh. */
static bool arguments_fit(const kiln__pass *pass) {
    int64_t bytes = 0;
    for (int i = 0; i < pass->field_count; i++) {
        const kiln__pass_field *field = pass->fields[i];
        bytes += field->window && field->window->input_count > 1 ? size_of(field) : 0;
        for (int k = 0; k < field->input_count; k++) {
            int64_t size = field->inputs[k] ? 0 : (int64_t)field->term->inputs[k]->form.type->size;
            if (size > LARGEST_SEALED)
                return false;
            bytes += kiln__round_up(size, 8);
        }
    }
    return bytes <= MAX_ARGUMENT_BYTES;
}

bool kiln__pass_fits(kiln__pass *pass, const kiln__traits *traits, int steps) {
    bool fits =
        traits->skeletons == KILN__CPU_SKELETONS ? fits_host(pass, traits, steps) : fits_gpu(pass, steps);
    /* An index beyond the edge is brought back in one move. */
    for (int role = 0; role < KILN__ROLES; role++)
        fits &= pass->extents[role] > (pass->periodic ? pass->reach[role] : pass->radius[role]);
    return fits && pass->field_count <= MAX_FIELDS && arguments_fit(pass) &&
           (steps > 1 ||
            kiln__extent(pass->shape, 0, pass->shape->rank) >= kiln__tuned("stencil_single", LARGE_PASS));
}

/* ---- Chains ---- */

static bool reads_from(const kiln__stage *stage, int first) {
    for (int i = 0; i < stage->read_count; i++)
        if (stage->reads[i].term->stage && stage->reads[i].term->stage->index >= first)
            return true;
    return false;
}

static bool reads_partials(const kiln__stage *stage) {
    for (int i = 0; i < stage->read_count; i++)
        if (stage->reads[i].term->deferred)
            return true;
    return false;
}

/* The end of the maps of one size, each of which reads from those before it. */
static int chain_end(const kiln__planner *planner, int first) {
    int end = first + 1;
    while (end < planner->stage_count && planner->stages[end]->kind == KILN__APPLY &&
           planner->stages[end]->size == planner->stages[first]->size &&
           reads_from(planner->stages[end], first))
        end++;
    return end;
}

/* How many of the stages, `length` in all, the first pass takes; 0 for none. */
static int choose_pass(kiln__planner *planner, kiln__stage *const *stages, int length, kiln__pass **chosen) {
    kiln__pass *passes[MAX_STEPS + 1] = {0};
    int weight = 0, most = 0;
    for (int steps = 1; steps <= length && steps <= kiln__tuned("stencil_steps", MAX_STEPS); steps++) {
        kiln__pass *pass = kiln__pass_new(planner, steps, stages);
        weight += stages[steps - 1]->weight;
        if (!pass || reads_partials(stages[steps - 1]) || weight > 4 * KILN__MAX_WEIGHT)
            break;
        if (kiln__pass_fits(pass, &planner->dev->traits, steps))
            passes[most = steps] = pass;
    }
    int steps = most;
    while (steps && (!passes[steps] || length % steps))
        steps--;
    steps = 4 * steps >= 3 * most ? steps : most;
    *chosen = passes[steps];
    return steps;
}

static void add_outer_reads(kiln__planner *planner, kiln__stage *joined, const kiln__stage *stage) {
    for (int i = 0; i < stage->read_count; i++) {
        kiln__term *term = stage->reads[i].term;
        if (term->stage != joined && term->mark != planner->mark)
            KILN__PUSH(&planner->arena, joined->reads, joined->read_count, ((kiln__read){.term = term}));
        term->mark = planner->mark;
    }
}

static kiln__stage *join(kiln__planner *planner, kiln__pass *pass, int count, kiln__stage *const *stages) {
    kiln__stage *joined = KILN__NEW(&planner->arena, kiln__stage, 1);
    *joined = (kiln__stage){
        .kind = KILN__WINDOW, .domain = stages[0]->domain, .size = stages[0]->size, .pass = pass};
    planner->mark++;
    for (int s = 0; s < count; s++) {
        add_outer_reads(planner, joined, stages[s]);
        for (int m = 0; m < stages[s]->member_count; m++) {
            stages[s]->members[m]->stage = joined;
            KILN__PUSH(&planner->arena, joined->members, joined->member_count, stages[s]->members[m]);
        }
    }
    return joined;
}

void kiln__plan_chains(kiln__planner *planner) {
    kiln__stage **stages = planner->stages;
    int count = 0;
    for (int first = 0, end = 0; first < planner->stage_count; count++) {
        end = first < end ? end : chain_end(planner, first);
        kiln__pass *pass;
        int steps = choose_pass(planner, stages + first, end - first, &pass);
        stages[count] = steps ? join(planner, pass, steps, stages + first) : stages[first];
        stages[count]->index = count;
        first += steps ? steps : 1;
    }
    planner->stage_count = count;
}
