/* Chooses a scatter's table and shapes its launches. kernels/kiln/gpu/scatter.cuh explains the ways. */
#include "array/skeletons/irregular.h"

#include <string.h>

enum {
    WARP = 32,
    THREADS = 256,
    RESIDENT_THREADS = 1024,
    FEWEST_OWNERS = 96,           /* on a multiprocessor; fewer are slower than swaps */
    FEWEST_OWNERS_FOR_SUMS = 384, /* or than the hardware's own loop of swaps */
    SMALL_ITEM = 32,
    RESERVED_SHARED = 1024, /* by the system, for each block */
    CELL_ALIGNMENT = 4,     /* so many cells end on a 16-byte boundary */
    ELEMENTS_PER_CELL = 4,  /* in a block, to pay for clearing and folding its table */
    LONGEST_SPAN = 1 << 23, /* a float cell still counts ones */
    FEW_BLOCKS = 4,         /* their swaps on the result hardly queue */
    SAMPLED_BYTES = 8 << 10,
    MAX_SLOTS = 1024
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
    bool counts, owned; /* an owned table has a copy for each thread */
    bool native;        /* its cells take the hardware's atomics */
    int64_t cell_bytes, copies, threads;
    int64_t resident; /* blocks on one multiprocessor; 0 if the bins do not fit */
} table;

static table with_shape(const kiln__code *code, table t, int64_t copies, int64_t threads) {
    const kiln__traits *traits = code->emitter->traits;
    int64_t bytes = kiln__round_up(code->stage->operands[0]->size * copies, CELL_ALIGNMENT) * t.cell_bytes;
    int64_t fit = (int64_t)traits->shared_per_processor / (bytes + RESERVED_SHARED);
    t.copies = copies;
    t.threads = threads;
    t.resident = bytes > (int64_t)traits->shared_per_block ? 0 : kiln__least(fit, RESIDENT_THREADS / threads);
    return t;
}

static table with_most_owners(const kiln__code *code, table t) {
    table best = t;
    for (int64_t threads = THREADS; threads >= 2 * WARP; threads -= WARP) {
        table other = with_shape(code, t, threads, threads);
        /* Each block size is a kernel of its own, so another has to be clearly better. */
        if (other.resident * threads * 7 > best.resident * best.threads * 8)
            best = other;
    }
    best.owned = true;
    return best;
}

static table choose_table(const kiln__code *code) {
    table t = {.counts = kiln__scatter_counts(code) && code->stage->size <= UINT32_MAX};
    t.native = t.counts || atomics_for(code->stage).shared;
    t.cell_bytes = t.counts ? (int64_t)sizeof(unsigned) : cell_bytes_of(code->stage);
    if (!code->large)
        return with_shape(code, t, 1, THREADS);
    table owned = with_most_owners(code, t);
    int64_t fewest = atomics_for(code->stage).global ? FEWEST_OWNERS_FOR_SUMS : FEWEST_OWNERS;
    if (!t.native && owned.resident * owned.threads >= fewest)
        return owned;

    /* Swaps fail less often among fewer warps, so they get more and smaller blocks. */
    t = with_shape(code, t, WARP, t.native ? 2 * THREADS : THREADS);
    while (t.copies > 1 && t.resident * t.threads < RESIDENT_THREADS)
        t = with_shape(code, t, t.copies / 2, t.threads);
    while (t.resident && 2 * t.resident * t.threads <= RESIDENT_THREADS && code->item_bytes <= SMALL_ITEM)
        t.threads *= 2;
    return t;
}

/* Sets the lanes and the unrolling, for at most `most` elements a thread, and returns those in a tile. */
static int64_t shape_tile(kiln__code *code, int64_t threads, int64_t lanes, int64_t most) {
    enum { MAX_CODE = 1600, MAX_BYTES = 256 };
    const kiln__side *side = code->elements;
    int64_t bytes = kiln__most((int64_t)side->loaded_bytes, (int64_t)code->item_bytes + 4);
    most =
        kiln__least(most, kiln__least(MAX_BYTES / bytes, MAX_CODE / (side->cost + 4 * code->combine_cost)));
    most = code->large ? kiln__power_below(most) : 1;
    lanes = kiln__least(lanes, most);
    kiln__code_lanes(code, KILN__COLUMN, (int)lanes);
    kiln__code_constant(code, "unroll", most / lanes);
    return threads * most;
}

/* Cuts the elements into about so many spans of whole tiles, and returns how many there are. */
static int64_t cut_spans(kiln__code *code, int64_t blocks, int64_t tile) {
    int64_t tiles = kiln__ceil_divide(code->stage->size, kiln__most(blocks, 1) * tile);
    int64_t span = kiln__least(tiles, LONGEST_SPAN / tile) * tile;
    kiln__code_number(code, "span", span);
    return kiln__ceil_divide(code->stage->size, span);
}

/* Returns how many lanes fold one bin's copies. */
static int64_t describe_copies(kiln__code *code, bool folding, int64_t copies, int64_t threads_per_bin) {
    int64_t group = kiln__least(kiln__power_below(threads_per_bin), WARP);
    kiln__code_number(code, "folding", folding);
    kiln__code_number(code, "copies", copies);
    kiln__code_number(code, "group_bits", log_of(group));
    return group;
}

/* Few threads need many loads each to keep the memory busy, and swaps make long code. */
static int64_t elements_in_flight(table t) {
    if (t.owned && t.resident * t.threads < RESIDENT_THREADS / 2)
        return 32;
    return t.native || t.owned ? 8 : 4;
}

static void scatter_to_few(kiln__code *code, table t, int64_t most_blocks) {
    int64_t bins = code->stage->operands[0]->size, cells = kiln__round_up(bins * t.copies, CELL_ALIGNMENT);
    int64_t tile = shape_tile(code, t.threads, code->elements->narrowest < 4 ? 8 : 4, elements_in_flight(t));
    int64_t blocks =
        cut_spans(code, kiln__least(code->emitter->traits->processors * t.resident, most_blocks), tile);
    bool has_atomics = atomics_for(code->stage).global, one_launch = has_atomics || blocks <= FEW_BLOCKS;
    int64_t total_cells = one_launch ? 0 : kiln__round_up(blocks * bins, CELL_ALIGNMENT);

    kiln__code_constant(code, "counts", t.counts);
    kiln__code_constant(code, "owned", t.owned);
    kiln__code_constant(code, "merges", !t.native && !t.owned && (t.copies < WARP / 2 || !has_atomics));
    kiln__code_number(code, "bins", bins);
    kiln__code_number(code, "cells", cells);
    kiln__code_number(code, "total_cells", total_cells);
    kiln__code_scratch(code, "totals", (size_t)(total_cells * t.cell_bytes));
    describe_copies(code, false, t.copies, kiln__least(t.threads / bins, t.copies));
    kiln__geometry geometry = {.header = "kiln/gpu/scatter.cuh",
                               .skeleton = "kiln::gpu::scatter_to_few",
                               .blocks = blocks,
                               .threads = (int)t.threads,
                               .min_blocks =
                                   code->large && code->item_bytes <= SMALL_ITEM ? (int)t.resident : 0,
                               .shared = (size_t)(cells * t.cell_bytes)};
    kiln__code_launch(code, &geometry);
    if (one_launch)
        return;

    int64_t group = describe_copies(code, true, blocks, kiln__resident_threads(code->emitter) / 2 / bins);
    geometry.blocks = kiln__ceil_divide(bins * group, t.threads);
    geometry.shared = 0;
    kiln__code_launch(code, &geometry);
}

/* One element a lane keeps neighbouring targets in one access. */
static void scatter_to_many(kiln__code *code) {
    enum { WAVES = 4 };
    int64_t cell_bytes = cell_bytes_of(code->stage), tile = shape_tile(code, THREADS, 1, 4);
    bool replaces = kiln__scatter_replaces(code), samples = code->large && !replaces;
    int64_t slots = samples ? kiln__clamp(SAMPLED_BYTES / kiln__power_above(cell_bytes), 8, MAX_SLOTS) : 1;
    int64_t blocks = samples ? WAVES * kiln__resident_threads(code->emitter) / THREADS : code->stage->size;
    kiln__code_constant(code, "counts", false);
    kiln__code_constant(code, "owned", false);
    kiln__code_constant(code, "merges", !replaces || code->item_bytes > 4);
    kiln__code_constant(code, "slot_bits", log_of(slots));
    kiln__code_number(code, "cells", slots);
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/scatter.cuh", "kiln::gpu::scatter_to_many",
                                              cut_spans(code, blocks, tile), THREADS, 0,
                                              samples ? (size_t)(slots * cell_bytes) : 0});
}

void kiln__gpu_scatter(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    kiln__scatter_describe(code);
    table t = choose_table(code);
    int64_t worth_a_table = stage->size / ELEMENTS_PER_CELL / kiln__most(stage->operands[0]->size, t.threads);
    if (t.resident && worth_a_table > (code->large ? emitter->traits->processors / 4 : 0))
        scatter_to_few(code, t, worth_a_table);
    else
        scatter_to_many(code);
}
