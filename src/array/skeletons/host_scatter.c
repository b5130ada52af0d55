/* Chooses between the two ways of kernels/kiln/host/scatter.cuh, and shapes the launches. */
#include "array/skeletons/irregular.h"

#include <kiln/fault.h>

enum {
    SPAN = 1 << 16,
    LONGEST_SPAN = 1 << 23, /* a table's float bin still counts ones */
    ELEMENTS_PER_BIN = 8,   /* in a task, to pay for clearing and folding its table */
    ALL_TABLES_BYTES = 32 << 20,
    FOLDED_PER_TASK = 1 << 15,
    CACHE_LINE = 64,
    BATCH_BYTES = 2048,
    FEWEST_FOR_BATCHES = 4096,
    KEPT_BYTES = 16 << 10,
    CORES_FOR_ATOMICS = 4 /* fewer are slower than one that needs none */
};

static void launch(kiln__code *code, const char *skeleton, int64_t span, int64_t tasks) {
    kiln__code_number(code, "span", span);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/scatter.cuh", skeleton, tasks, 1, 0, 0});
}

static bool only_the_index_can_be_bad(const kiln__code *code) {
    const kiln__values *values = &code->elements->values;
    for (int i = 0; i < values->count; i++) {
        const kiln__value *value = values->all[i];
        bool checks = value->kind == KILN__V_CHECK ? value->mode == KILN_FAULT_GATHER
                                                   : value->kind == KILN__V_CALL && value->fn->checks;
        if (value->live && checks)
            return false;
    }
    return true;
}

static void describe_batch(kiln__code *code, int64_t element_bytes) {
    kiln__host_describe_items(code, 1, true);
    kiln__code_constant(
        code, "width",
        code->stage->size >= FEWEST_FOR_BATCHES ? kiln__power_below(BATCH_BYTES / element_bytes) : 1);
    kiln__code_constant(code, "muted", only_the_index_can_be_bad(code));
}

static bool try_tables(kiln__code *code) {
    int64_t size = code->stage->size, bins = code->stage->operands[0]->size;
    bool counts = kiln__scatter_counts(code);
    int64_t bin_bytes = (int64_t)(counts ? sizeof(unsigned) : code->item_bytes + code->item_align);
    int64_t table_bytes = kiln__round_up(bins * bin_bytes, CACHE_LINE);
    int64_t tasks = kiln__least(kiln__ceil_divide(size, SPAN), size / (bins * ELEMENTS_PER_BIN));
    tasks = kiln__least(tasks, ALL_TABLES_BYTES / table_bytes);
    int64_t busy_cores = kiln__least(code->emitter->traits->processors, kiln__ceil_divide(size, SPAN));
    if (tasks * CORES_FOR_ATOMICS < busy_cores || tasks * LONGEST_SPAN < size)
        return false;

    int64_t span = kiln__ceil_divide(size, tasks);
    tasks = kiln__ceil_divide(size, span);
    kiln__code_constant(code, "counts", counts);
    kiln__code_constant(code, "prefetches", false);
    kiln__code_scratch(code, "tables", (size_t)(tasks * table_bytes));
    kiln__code_number(code, "table_bytes", table_bytes);
    kiln__code_number(code, "table_count", tasks);
    kiln__code_number(code, "bins", bins);
    kiln__code_number(code, "folding", false);
    launch(code, "kiln::host::scatter_to_tables", span, tasks);
    if (tasks > 1) {
        span = kiln__round_up(kiln__ceil_divide(FOLDED_PER_TASK, tasks), CACHE_LINE);
        kiln__code_number(code, "folding", true);
        launch(code, "kiln::host::scatter_to_tables", span, kiln__ceil_divide(bins, span));
    }
    return true;
}

void kiln__host_scatter(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t element_bytes = (int64_t)code->item_bytes + 16;
    describe_batch(code, element_bytes);
    kiln__scatter_describe(code);
    if (try_tables(code))
        return;

    bool replaces = kiln__scatter_replaces(code), only_stores = replaces && code->item_bytes <= 8;
    bool alone = !code->large || (emitter->traits->processors < CORES_FOR_ATOMICS && !only_stores);
    int64_t slots = code->large && !replaces ? kiln__power_below(KEPT_BYTES / element_bytes) : 1;
    kiln__code_constant(code, "counts", false);
    kiln__code_constant(code, "alone", alone);
    kiln__code_constant(code, "prefetches",
                        code->large && kiln__term_bytes(stage->operands[0]) > emitter->traits->cache_bytes);
    kiln__code_constant(code, "slot_bits", __builtin_ctzll((uint64_t)slots));
    launch(code, "kiln::host::scatter_to_result", SPAN, alone ? 1 : kiln__ceil_divide(stage->size, SPAN));
}
