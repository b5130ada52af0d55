/* Chooses the tile of a pass for a kind of device, and says whether the pass fits it and would pay. */
#include "array/plan/pass.h"

#include "base/integers.h"

enum {
    MAX_FIELDS = 128,
    MAX_ARGUMENT_BYTES = 2048,

    WARP = 32,
    MAX_GPU_STEPS = 12,
    MAX_GPU_WORK = 1024, /* of a thread for each slice, which bounds the time to compile */
    FEW_REGISTERS = 96,
    MAX_REGISTERS = 128,
    MAX_SHARED_BYTES = 48 << 10,
    SOLID_PER_PROCESSOR = 8192, /* with fewer elements, a sweep in three dimensions only waits */
    LARGE_PASS = 1 << 18,
    SMALL_GRID = 1 << 20 /* up to here there are too few strips to sweep */
};

static int64_t size_of(const kiln__pass_field *field) { return (int64_t)field->term->form.type->size; }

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

/* A thread takes 16 bytes of a row. Where warps exchange rows, a block of fewer has more registers each. */
static void choose_gpu_tile(kiln__pass *pass, bool flat) {
    int64_t run = pass->window_axes == 1 ? 32 : 16;
    int64_t lanes = flat ? 2 : kiln__clamp(kiln__power_below(run / pass->widest), 1, 8);
    pass->cells[KILN__ACROSS] = (int)kiln__most(lanes, kiln__power_above(pass->radius[KILN__ACROSS]));
    pass->threads[KILN__ACROSS] = WARP;
    pass->cells[KILN__DOWN] = pass->threads[KILN__DOWN] = 1;
    if (pass->axes[KILN__DOWN] < 0)
        return;
    pass->cells[KILN__DOWN] = (int)kiln__most(flat ? 4 : 2, pass->radius[KILN__DOWN]);
    pass->threads[KILN__DOWN] = flat ? 8 : registers_of(pass) > FEW_REGISTERS ? 12 : 16;
}

/* A map reaches the memory's speed too, unless the step has much to do for each byte. */
static bool pays_alone(const kiln__pass *pass, int64_t size) {
    bool aligned = pass->extents[KILN__ACROSS] % pass->cells[KILN__ACROSS] == 0;
    return !pass->has_rolls && size >= LARGE_PASS && pass->lag > 0 && pass->extents[KILN__SWEEP] >= 16 &&
           pass->work > 3 * pass->widest && aligned;
}

static bool fits_gpu(kiln__pass *pass, const kiln__traits *traits, int steps) {
    int64_t size = kiln__extent(pass->shape, 0, pass->shape->rank);
    if (pass->window_axes == 3 && size < (int64_t)SOLID_PER_PROCESSOR * traits->processors)
        return false;
    bool flat = size <= SMALL_GRID && pass->window_axes == 2;
    kiln__pass_lay_out(pass, flat);
    choose_gpu_tile(pass, flat);
    int64_t shared = 4 * pass->widest * pass->radius[KILN__DOWN] * pass->threads[KILN__DOWN] * WARP *
                     pass->cells[KILN__ACROSS];
    return steps <= MAX_GPU_STEPS && (steps > 1 || pays_alone(pass, size)) &&
           pass->lag <= pass->extents[KILN__SWEEP] && spans(pass, KILN__ACROSS, steps) &&
           spans(pass, KILN__DOWN, steps) && shared <= MAX_SHARED_BYTES &&
           registers_of(pass) <= (pass->axes[KILN__DOWN] < 0 ? MAX_REGISTERS : MAX_REGISTERS + 16) &&
           pass->work * pass->cells[KILN__ACROSS] * pass->cells[KILN__DOWN] <= MAX_GPU_WORK;
}

/* Rows are as long as the cache allows, since memory is quickest in long runs. One step alone gains nothing
 * from a copy in the cache. */
static bool fits_host(kiln__pass *pass, const kiln__traits *traits, int steps) {
    enum { SHORTEST_ROW = 64, FEW_STEPS = 4, ROWS = 24, MAX_WORK = 1024 };
    kiln__pass_lay_out(pass, false);
    int64_t rows = pass->axes[KILN__DOWN] >= 0 ? ROWS : 1, column_bytes = 0;
    for (int i = 0; i < pass->field_count; i++)
        column_bytes +=
            pass->fields[i]->depth * (rows + 2 * pass->reach[KILN__DOWN]) * size_of(pass->fields[i]);
    int64_t room = kiln__clamp((int64_t)traits->cache_bytes * 3 / 4, 384 << 10, 1 << 20);
    int64_t columns =
        kiln__least(kiln__power_below(room / kiln__most(column_bytes, 1)), pass->lag ? 4096 : 2048);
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

static bool arguments_fit(const kiln__pass *pass) {
    int64_t bytes = 0;
    for (int i = 0; i < pass->field_count; i++) {
        const kiln__pass_field *field = pass->fields[i];
        bytes += field->window && field->window->input_count > 1 ? size_of(field) : 0;
        for (int k = 0; k < field->input_count; k++)
            bytes +=
                field->inputs[k] ? 0 : kiln__round_up((int64_t)field->term->inputs[k]->form.type->size, 8);
    }
    return bytes <= MAX_ARGUMENT_BYTES;
}

bool kiln__pass_fits(kiln__pass *pass, const kiln__traits *traits, int steps) {
    bool fits = traits->skeletons == KILN__CPU_SKELETONS ? fits_host(pass, traits, steps)
                                                         : fits_gpu(pass, traits, steps);
    /* On a CPU, the maths library's vector and scalar forms round differently, and a map uses both. */
    fits &= !(traits->host_memory && pass->calls_maths);
    /* An index beyond the edge is brought back in one move. */
    for (int role = 0; role < KILN__ROLES; role++)
        fits &= pass->extents[role] > (pass->periodic ? pass->reach[role] : pass->radius[role]);
    return fits && pass->field_count <= MAX_FIELDS && arguments_fit(pass);
}
