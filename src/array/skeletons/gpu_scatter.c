/* Chooses a scatter's table and shapes its launches. kernels/kiln/gpu/scatter.cuh explains the ways. */
#include "array/skeletons/irregular.h"

#include <string.h>

enum {
    WARP = 32,
    THREADS = 256,
    MAX_THREADS = 1024,
    RESERVED_SHARED = 1024, /* by the system, for each block */
    CELL_ALIGNMENT = 4,     /* so many cells end on a 16-byte boundary */
    ELEMENTS_PER_CELL = 4,  /* in a block, to pay for clearing and folding its table */
    FEWEST_FOR_TABLE = 512,
    LONGEST_SPAN = 1 << 23, /* a float cell still counts ones */
    FEW_BLOCKS = 4,         /* their swaps on the result hardly queue */
    SAMPLED_BYTES = 8 << 10
};

/* What the hardware's atomics do for all of the operands. */
typedef struct atomics {
    bool global, shared;
} atomics;

static atomics atomics_for(const kiln__stage *stage) {
    static const char *const names[] = {"+", "min", "max", "&", "|", "^"};
    atomics all = {true, true};
    for (int i = 0; i < stage->operand_count; i++) {
        const kiln__form *form = &stage->operands[i]->form;
        bool integer = kiln__type_is_integer(form->type), named = false;
        for (size_t k = 0; k < (integer ? sizeof names / sizeof *names : 1); k++)
            named |= form->fn->functor && strcmp(form->fn->functor, kiln__builtin(names[k])->functor) == 0;
        all.global &= named && kiln__type_is_arithmetic(form->type) && form->type->size >= 4;
        all.shared &= named && integer && form->type->size == 4;
    }
    return all;
}

static int64_t cell_bytes_of(const kiln__stage *stage) {
    int64_t bytes = 0;
    for (int i = 0; i < stage->operand_count; i++)
        bytes += kiln__round_up((int64_t)stage->operands[i]->form.type->size, 4);
    return bytes;
}

static int log_of(int64_t power) { return __builtin_ctzll((uint64_t)power); }

typedef struct table {
    int64_t cell_bytes, copies, threads;
    bool owned;
} table;

static int64_t blocks_that_fit(const kiln__traits *traits, int64_t bytes) {
    return bytes > (int64_t)traits->shared_per_block
               ? 0
               : (int64_t)traits->shared_per_processor / (bytes + RESERVED_SHARED);
}

static int64_t owners(const kiln__code *code, table t) {
    return t.threads *
           blocks_that_fit(code->emitter->traits, code->stage->operands[0]->size * t.cell_bytes * t.threads);
}

/* No copies means that the bins do not fit. */
static table choose_table(const kiln__code *code, int64_t bins, bool counts) {
    const kiln__traits *traits = code->emitter->traits;
    bool native = counts || atomics_for(code->stage).shared;
    table t = {.cell_bytes = counts ? 4 : cell_bytes_of(code->stage)};
    int64_t bytes = kiln__round_up(bins, CELL_ALIGNMENT) * t.cell_bytes;
    for (t.threads = THREADS; t.threads >= WARP && !native && code->large; t.threads /= 2)
        if (blocks_that_fit(traits, bytes * t.threads) * t.threads >= kiln__tuned("scatter_owners", 128))
            return (table){t.cell_bytes, t.threads, t.threads, true};

    int64_t wanted_blocks = kiln__tuned("scatter_tables", native ? 2 : 4);
    t.copies = code->large ? WARP : 1;
    while (t.copies > 1 && blocks_that_fit(traits, bytes * t.copies) < wanted_blocks)
        t.copies /= 2;
    int64_t blocks = blocks_that_fit(traits, bytes * t.copies);
    int64_t wanted_threads =
        code->item_bytes > 32 || !code->large ? 0 : kiln__tuned("scatter_resident", 1024);
    t.threads = kiln__tuned("scatter_threads", native && wanted_threads ? 2 * THREADS : THREADS);
    while (t.threads < MAX_THREADS && blocks * t.threads < wanted_threads)
        t.threads *= 2;
    t.copies *= blocks > 0;
    return t;
}

/* Sets the lanes and the unrolling, and returns the elements in a tile. */
static int64_t shape_tile(kiln__code *code, int64_t threads, int64_t lanes, int64_t most) {
    enum { MAX_CODE = 1600, MAX_BYTES = 256 };
    const kiln__side *side = code->elements;
    int64_t bytes = kiln__most((int64_t)side->loaded_bytes, (int64_t)code->item_bytes + 4);
    most =
        kiln__least(most, kiln__least(MAX_BYTES / bytes, MAX_CODE / (side->cost + 4 * code->combine_cost)));
    most = kiln__tuned("scatter_items", code->large ? kiln__power_below(most) : 1);
    lanes = kiln__least(lanes, most);
    kiln__code_lanes(code, KILN__COLUMN, (int)lanes);
    kiln__code_constant(code, "unroll", most / lanes);
    return threads * most;
}

/* Cuts the elements into about so many spans of whole tiles, and returns how many there are. */
static int64_t cut_spans(kiln__code *code, int64_t blocks, int64_t tile) {
    int64_t span = kiln__round_up(kiln__ceil_divide(code->stage->size, kiln__most(blocks, 1)), tile);
    span = kiln__least(span, LONGEST_SPAN);
    kiln__code_number(code, "span", span);
    return kiln__ceil_divide(code->stage->size, span);
}

static void describe_copies(kiln__code *code, bool folding, int64_t copies, int64_t group) {
    kiln__code_number(code, "folding", folding);
    kiln__code_number(code, "copies", copies);
    kiln__code_number(code, "group_bits", log_of(group));
}

static bool try_few(kiln__code *code) {
    const kiln__traits *traits = code->emitter->traits;
    int64_t size = code->stage->size, bins = code->stage->operands[0]->size;
    bool counts = kiln__scatter_counts(code) && size <= UINT32_MAX;
    table t = choose_table(code, bins, counts);
    int64_t cells = kiln__round_up(bins * t.copies, CELL_ALIGNMENT);
    int64_t worthwhile = size / (ELEMENTS_PER_CELL * bins);
    if (t.copies == 0 || size < FEWEST_FOR_TABLE || worthwhile < (code->large ? traits->processors / 4 : 1))
        return false;

    bool native = counts || atomics_for(code->stage).shared;
    int64_t tile = shape_tile(code, t.threads, code->elements->narrowest < 4 ? 8 : 4,
                              t.owned && owners(code, t) < 512 ? 32
                              : native || t.owned              ? 8
                                                               : 4);
    int64_t resident = kiln__least(blocks_that_fit(traits, cells * t.cell_bytes),
                                   kiln__tuned("scatter_resident", 1024) / t.threads);
    int64_t blocks = kiln__least(traits->processors * resident * kiln__tuned("scatter_waves", 1),
                                 kiln__least(worthwhile, size / (4 * t.threads)));
    blocks = cut_spans(code, blocks, tile);
    bool direct = kiln__tuned("scatter_direct", blocks <= FEW_BLOCKS || atomics_for(code->stage).global);
    int64_t total_cells = direct ? 0 : kiln__round_up(blocks * bins, CELL_ALIGNMENT);

    kiln__code_constant(code, "counts", counts);
    kiln__code_constant(code, "owned", t.owned);
    kiln__code_constant(code, "merges",
                        !native && !t.owned && (t.copies < WARP / 2 || !atomics_for(code->stage).global));
    kiln__code_number(code, "bins", bins);
    kiln__code_number(code, "cells", cells);
    kiln__code_number(code, "total_cells", total_cells);
    kiln__code_scratch(code, "totals", (size_t)(total_cells * t.cell_bytes));
    describe_copies(code, false, t.copies,
                    kiln__least(kiln__power_below(t.threads / bins), kiln__least(t.copies, WARP)));
    kiln__geometry geometry = {"kiln/gpu/scatter.cuh",
                               "kiln::gpu::scatter_to_few",
                               blocks,
                               (int)t.threads,
                               code->large && code->item_bytes <= 32 ? (int)resident : 0,
                               (size_t)(cells * t.cell_bytes)};
    kiln__code_launch(code, &geometry);
    if (direct)
        return true;

    int64_t group = kiln__least(kiln__power_below(kiln__resident_threads(code->emitter) / 2 / bins), WARP);
    describe_copies(code, true, blocks, group);
    geometry.blocks = kiln__ceil_divide(bins * group, t.threads);
    geometry.shared = 0;
    kiln__code_launch(code, &geometry);
    return true;
}

/* One element a lane keeps neighbouring targets in one access. */
static void scatter_to_many(kiln__code *code) {
    int64_t cell_bytes = cell_bytes_of(code->stage), tile = shape_tile(code, THREADS, 1, 4);
    bool replaces = kiln__scatter_replaces(code),
         samples = kiln__tuned("scatter_samples", code->large && !replaces);
    int64_t slots = samples ? kiln__clamp(kiln__power_below(SAMPLED_BYTES / cell_bytes), 8, 4 * THREADS) : 1;
    int64_t blocks = kiln__tuned("scatter_waves", 4) * kiln__resident_threads(code->emitter) / THREADS;
    kiln__code_constant(code, "counts", false);
    kiln__code_constant(code, "owned", false);
    kiln__code_constant(code, "merges", kiln__tuned("scatter_merges", !replaces || code->item_bytes > 4));
    kiln__code_constant(code, "slot_bits", log_of(slots));
    kiln__code_number(code, "cells", slots);
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/scatter.cuh", "kiln::gpu::scatter_to_many",
                                              cut_spans(code, samples ? blocks : code->stage->size, tile),
                                              THREADS, 0, samples ? (size_t)(slots * cell_bytes) : 0});
}

void kiln__gpu_scatter(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    kiln__scatter_describe(code);
    if (!try_few(code))
        scatter_to_many(code);
}
