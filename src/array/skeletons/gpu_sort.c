/* Shapes a sort's launches: a merge sort where a row fits a block (kernels/kiln/gpu/sort_short.cuh), and a
 * radix sort where it does not (sort_long.cuh). */
#include "array/skeletons/skeletons.h"

enum {
    WARP = 32,
    MERGE_ITEMS = 9, /* odd, so that the threads' runs start in different banks */
    MERGE_THREADS = 256,
    MOST_MERGE_THREADS = 512,
    DIGITS = 256,
    RADIX_THREADS = 512,
    CHEAP_PRODUCER = 30
};

static bool gives_positions(const kiln__stage *stage) {
    return stage->operands[0]->form.mode == KILN__SORT_POSITIONS;
}

static void sort_short_rows(kiln__code *code) {
    int64_t rows = kiln__rows(code->stage->domain), length = code->stage->domain.length;
    int64_t strands = kiln__ceil_divide(length, MERGE_ITEMS);
    int threads = strands <= MERGE_THREADS ? MERGE_THREADS : MOST_MERGE_THREADS;
    kiln__code_constant(code, "items", MERGE_ITEMS);
    kiln__code_constant(code, "unroll", code->elements->cost < CHEAP_PRODUCER ? MERGE_ITEMS : 1);
    kiln__code_number(code, "block_rows", threads / strands);
    kiln__code_divisor(code, "padded", strands * MERGE_ITEMS);
    kiln__code_divisor(code, "length", length);
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/sort_short.cuh", "kiln::gpu::sort_short",
                                              kiln__ceil_divide(rows, threads / strands), threads, 0, 0});
}

static int64_t index_bytes(const kiln__code *code) { return code->wide ? 8 : 4; }

static void add_key_buffers(kiln__code *code) {
    const kiln__stage *stage = code->stage;
    const kiln__term *keys = kiln__elements_of(stage->operands[0]);
    while (keys->form.op == KILN__RESHAPE && !keys->cut)
        keys = keys->inputs[0];
    bool fused = !kiln__term_is_apart(keys);
    kiln__code_constant(code, "fused", fused);
    if (!fused)
        kiln__code_array(code, "keys", keys);
    kiln__code_scratch(code, "away", kiln__term_bytes(keys));
    if (gives_positions(stage)) {
        kiln__code_scratch(code, "home", kiln__term_bytes(keys));
        kiln__code_scratch(code, "away_positions", (size_t)(stage->size * index_bytes(code)));
    } else {
        kiln__code_memory(code, "home", stage->operands[0]->store);
    }
}

static void count_digits(kiln__code *code) {
    enum { UNROLL = 8, STEP = UNROLL * RADIX_THREADS };
    int64_t rows = kiln__rows(code->stage->domain), length = code->stage->domain.length;
    int64_t wanted = kiln__most(kiln__resident_threads(code->emitter) / RADIX_THREADS / rows, 1);
    int64_t span = kiln__least(kiln__round_up(kiln__ceil_divide(length, wanted), STEP), INT64_C(1) << 30);
    int64_t splits = kiln__ceil_divide(length, span);
    int64_t totals = splits > 1 ? rows * ((int64_t)code->item_bytes * DIGITS + 1) : 0;
    kiln__code_constant(code, "unroll", code->elements->cost < CHEAP_PRODUCER ? UNROLL : 1);
    kiln__code_number(code, "span", span);
    kiln__code_divisor(code, "splits", splits);
    kiln__code_zeroed(code, "totals", (size_t)(totals * index_bytes(code)));
    kiln__code_launch(code, &(kiln__geometry){"kiln/gpu/sort_long.cuh", "kiln::gpu::count_digits",
                                              rows * splits, RADIX_THREADS, 0, 0});
}

static void sort_long_rows(kiln__code *code) {
    enum { SMALL_ITEMS = 6, MOST_ITEMS = 18, HELD_WORDS = 26, STATIC_SHARED = 64 };
    const kiln__stage *stage = code->stage;
    int64_t rows = kiln__rows(stage->domain), passes = (int64_t)code->item_bytes, word = index_bytes(code);
    int64_t position_bytes = gives_positions(stage) ? word : 0;
    int64_t item_bytes = passes + position_bytes, held_words = (kiln__most(passes, 4) + position_bytes) / 4;
    int64_t table_bytes = (RADIX_THREADS / WARP * 4 + word) * DIGITS + word;
    int64_t room = (int64_t)code->emitter->traits->shared_per_block - STATIC_SHARED - table_bytes;
    int64_t items = kiln__least(code->large ? MOST_ITEMS : SMALL_ITEMS,
                                kiln__least(HELD_WORDS / held_words, room / (RADIX_THREADS * item_bytes)));
    int64_t tiles = kiln__ceil_divide(stage->domain.length, RADIX_THREADS * items);

    add_key_buffers(code);
    kiln__code_divisor(code, "tiles", tiles);
    kiln__code_scratch(code, "posts", (size_t)(rows * tiles * DIGITS * word));
    kiln__code_scratch(code, "summaries",
                       (size_t)(rows * kiln__round_up(passes * (DIGITS * word + 4) + 4, word)));
    count_digits(code);

    kiln__code_constant(code, "items", items);
    for (int pass = 0; pass < passes; pass++) {
        kiln__code_number(code, "pass", pass);
        kiln__code_launch(
            code, &(kiln__geometry){"kiln/gpu/sort_long.cuh", "kiln::gpu::sweep", rows * tiles, RADIX_THREADS,
                                    2, (size_t)(table_bytes + RADIX_THREADS * items * item_bytes)});
    }
}

void kiln__gpu_sort(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    kiln__code_constant(code, "positions", gives_positions(stage));
    kiln__code_array(code, "result", stage->operands[0]);
    if (stage->domain.length <= MOST_MERGE_THREADS * MERGE_ITEMS)
        sort_short_rows(code);
    else
        sort_long_rows(code);
}
