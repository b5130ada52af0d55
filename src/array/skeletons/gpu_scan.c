/* Shapes the launches of a scan and of a filter. Both keep a tile in shared memory until the chain of
 * kernels/kiln/gpu/chain.cuh tells them what came before it. gpu/scan.cuh explains slots, strands and runs.
 */
#include "array/skeletons/skeletons.h"

enum {
    WARP = 32,
    THREADS = 256,
    MAX_CODE = 1400,        /* instructions in an unrolled loop */
    MAX_LOADED_BYTES = 128, /* that a thread has in flight */
    STRIP_BYTES = 256,      /* of the rows that lie side by side in a tile */
    SECTOR_BYTES = 32
};

static int64_t item_bytes(const kiln__code *code) { return (int64_t)code->item_bytes; }

/* How many steps' loads a thread starts at once. It divides `steps`. */
static int64_t unroll_for(const kiln__code *code, int64_t steps, int64_t cost) {
    int64_t bytes = code->lanes * kiln__most((int64_t)code->elements->loaded_bytes, 4);
    int64_t most = !code->large ? 4 : kiln__least(MAX_LOADED_BYTES / bytes, 16);
    int64_t unroll = kiln__clamp(kiln__least(most, MAX_CODE / (code->lanes * (cost + 1))), 1, steps);
    while (steps % unroll)
        unroll--;
    return unroll;
}

/* A thread's share of a tile, in items. Large tiles make for few waits, but must leave room for the sums. */
static int64_t items_for_thread(const kiln__code *code) {
    int64_t bytes = item_bytes(code) <= 8 ? 160 : 128;
    int64_t share = kiln__least(bytes / kiln__power_above(item_bytes(code)), code->large ? 64 : 8);
    return share < 4 ? 1 : share;
}

static void add_steps(kiln__code *code, int64_t share) {
    kiln__code_constant(code, "steps", share / code->lanes);
    kiln__code_constant(code, "unroll", unroll_for(code, share / code->lanes, code->elements->cost));
}

static int64_t threads_for(const kiln__code *code) {
    return kiln__clamp(kiln__power_below((16 << 10) / item_bytes(code)), WARP, THREADS);
}

/* Each word of a post is marked, which doubles it. Posts of one value lie level by level, in twice the room.
 */
static void add_chain(kiln__code *code, int64_t blocks, int64_t max_width, int64_t width, int64_t bytes) {
    int64_t post_bytes = (max_width == 1 ? 2 : width) * 2 * kiln__round_up(bytes, 4);
    kiln__code_zeroed(code, "posts", (size_t)(blocks * (post_bytes + (int64_t)sizeof(unsigned))));
    kiln__code_constant(code, "max_width", max_width);
    kiln__code_constant(code, "finish_unroll",
                        code->large && code->lanes * code->results->cost < 100 ? 2 : 1);
}

static kiln__code *scan_code(kiln__emitter *emitter, const kiln__stage *stage, bool flat) {
    kiln__domain own = stage->domain;
    kiln__code *code =
        kiln__code_new(emitter, stage, flat ? (kiln__domain){1, stage->size, 1, own.reversed} : own);
    if (flat && code->inits)
        code->inits =
            kiln__side_lower(code->arena, stage, KILN__INITS, (kiln__domain){own.outer, 1, own.inner, false});
    kiln__code_constant(code, "exclusive", (stage->operands[0]->form.mode & KILN_EXCLUSIVE) != 0);
    kiln__code_constant(code, "has_init", code->inits != NULL);
    return code;
}

/* A result wider than a vector would be stored in pieces of sectors. */
static int64_t scan_lanes(const kiln__code *code, int64_t multiple) {
    int64_t lanes = kiln__gpu_lanes(code);
    while (lanes > 1 && (multiple % lanes || lanes * (int64_t)code->results->narrowest > 16 ||
                         lanes * item_bytes(code) > 64 || lanes * code->results->cost > MAX_CODE))
        lanes /= 2;
    return lanes;
}

static int across_cost(const kiln__code *code) {
    return code->elements->cost + 2 * code->combine_cost + code->results->cost + (int)item_bytes(code) / 2;
}

/* Whether a thread for each row keeps the memory busy, or is done soon anyway. */
static bool suits_across(const kiln__code *code) {
    enum { SHORT_ROW = 32, LONGEST_ROW = 1024, ROWS_FOR_PROCESSOR = 900 };
    int64_t length = code->stage->domain.length;
    int64_t wanted_rows = ROWS_FOR_PROCESSOR * code->emitter->traits->processors;
    return length <= SHORT_ROW || (length <= LONGEST_ROW && kiln__rows(code->stage->domain) >= wanted_rows);
}

static void scan_across(kiln__code *code) {
    enum { LIGHT = 40, WIDEST_BLOCK = 1024 };
    kiln__domain domain = code->stage->domain;
    int64_t lanes = scan_lanes(code, domain.inner);
    if (kiln__rows(domain) < lanes * kiln__resident_threads(code->emitter))
        lanes = 1;
    kiln__code_lanes(code, KILN__ROW, (int)lanes);
    int64_t unroll = unroll_for(code, lanes > 1 || domain.length <= 4 ? 4 : 8, across_cost(code));
    kiln__code_constant(code, "unroll", unroll);

    /* Wider blocks share fewer sectors with their neighbours, but allow few registers. */
    bool widest = lanes == 1 && domain.length > unroll && across_cost(code) < LIGHT &&
                  item_bytes(code) <= 8 && kiln__rows(domain) >= kiln__resident_threads(code->emitter) / 4;
    int threads = widest ? WIDEST_BLOCK : THREADS;
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/scan.cuh", "kiln::gpu::scan_across",
                                              kiln__ceil_divide(kiln__rows(domain), threads * lanes), threads,
                                              0, 0});
}

/* Strips of equal width, in whole sectors. */
static int64_t strip_width(const kiln__code *code, int64_t max_width) {
    int64_t rows = kiln__rows(code->stage->domain),
            even = kiln__ceil_divide(rows, kiln__ceil_divide(rows, max_width));
    return kiln__least(kiln__round_up(even, kiln__power_below(SECTOR_BYTES / item_bytes(code))), max_width);
}

static void scan_tiles(kiln__code *code, bool flat, int64_t max_width) {
    kiln__domain domain = code->stage->domain;
    int64_t threads = threads_for(code);
    int64_t workers = item_bytes(code) > 512 ? threads / 2 : threads;
    int64_t width = flat ? domain.inner : strip_width(code, max_width), strands = workers / width;
    int64_t share = items_for_thread(code);

    int64_t multiple = !flat ? domain.inner | width : domain.reversed ? code->stage->size : 0;
    int64_t lanes = scan_lanes(code, multiple | share | (flat && width > 1 ? 4 : 0));
    kiln__code_lanes(code, flat ? KILN__COLUMN : KILN__ROW, (int)lanes);

    /* An odd run keeps a warp's many strands on different banks. A flat tile must hold whole vectors, for
     * which it may give up a few of them. */
    int64_t run = width > WARP / 2 ? share : (share - 1) | 1;
    while (strands * run * width % lanes)
        strands--;
    int64_t all_columns = domain.length * (flat ? domain.outer : 1);
    int64_t tiles = kiln__ceil_divide(all_columns, strands * run);
    int64_t strips = flat ? 1 : kiln__ceil_divide(kiln__rows(domain), width);
    add_chain(code, tiles * strips, domain.inner == 1 ? 1 : max_width, width, item_bytes(code));
    kiln__code_constant(code, "flat", flat);
    kiln__code_constant(code, "restarts", flat && domain.outer > 1);
    kiln__code_constant(code, "reversed", domain.reversed);
    kiln__code_constant(code, "workers", workers);
    kiln__code_constant(code, "run", run);
    add_steps(code, share);
    kiln__code_constant(code, "run_unroll", code->large && code->combine_cost < 40 && run > 4 ? 4 : 1);
    kiln__code_divisor(code, "width", width);
    kiln__code_divisor(code, "strips", strips);
    kiln__code_divisor(code, "length", domain.length);
    kiln__code_divisor(code, "span", strands * run);
    kiln__code_number(code, "strands", strands);
    kiln__code_number(code, "tiles", tiles);
    kiln__code_number(code, "all_columns", all_columns);
    kiln__code_number(code, "all_rows", kiln__rows(domain));
    kiln__code_launch(
        code, &(kiln__geometry){"kiln/gpu/scan.cuh", "kiln::gpu::scan", tiles * strips, (int)threads, 0, 0});
}

void kiln__gpu_scan(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = scan_code(emitter, stage, false);
    kiln__domain domain = stage->domain;
    int64_t max_width = kiln__least(kiln__power_below(STRIP_BYTES / item_bytes(code)), 64);

    if (domain.inner <= max_width)
        scan_tiles(scan_code(emitter, stage, true), true, max_width);
    else if (suits_across(code))
        scan_across(code);
    else
        scan_tiles(code, false, max_width);
}

void kiln__gpu_filter(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t threads = threads_for(code);
    int64_t share = items_for_thread(code);
    int64_t lanes = kiln__least(kiln__gpu_lanes(code), share & -share);
    int64_t blocks = kiln__ceil_divide(stage->size, threads * share);
    kiln__code_lanes(code, KILN__COLUMN, (int)lanes);
    add_chain(code, blocks, 1, 1, code->wide ? 8 : 4);
    add_steps(code, share);
    kiln__code_memory(code, "length", stage->operands[0]->length);
    kiln__code_launch(
        code, &(kiln__geometry){"kiln/gpu/filter.cuh", "kiln::gpu::filter", blocks, (int)threads, 0, 0});
}
