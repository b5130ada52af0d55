/* Shapes a sort's tasks on the CPU. kernels/kiln/host/sort.cuh explains the phases. */
#include "array/skeletons/skeletons.h"

enum {
    TASK_ELEMENTS = 1 << 12,
    SHORTEST_SHARED_ROW = 1 << 13,
    SHORTEST_PART = 1 << 11,
    LONGEST_OWN_RUN = 1 << 17,
    TASKS_PER_CORE = 2,
    BUCKET_ELEMENTS = 1 << 12,
    MOST_BUCKETS = 256, /* as in the skeleton */
    CELL_BITS = 15,
    LEAST_DIGIT_BITS = 6,
    MOST_DIGIT_BITS = 11
};

enum { SAMPLING, COUNTING, DEALING, SORTING_BUCKETS };

typedef struct sizes {
    int64_t count, record; /* bytes */
} sizes;

static void launch(kiln__code *code, sizes bytes, int64_t tasks, int64_t run) {
    enum { ALL_LEVELS_BUCKETS = (64 / MOST_DIGIT_BITS + 2) << MOST_DIGIT_BITS };
    int64_t capacity = kiln__round_up(kiln__least(run, LONGEST_OWN_RUN), 64);
    kiln__code_number(code, "capacity", capacity);
    size_t shared = (size_t)(2 * capacity * bytes.record + ALL_LEVELS_BUCKETS * bytes.count);
    kiln__code_launch(code, &(kiln__geometry){"kiln/host/sort.cuh", "kiln::host::sort", tasks, 1, 0, shared});
}

static void share_rows(kiln__code *code, sizes bytes) {
    const kiln__stage *stage = code->stage;
    const kiln__term *result = stage->operands[0];
    int64_t rows = kiln__rows(stage->domain), length = stage->domain.length;
    int64_t for_cores = kiln__ceil_divide(TASKS_PER_CORE * code->emitter->traits->processors, rows);
    int64_t parts = kiln__least(for_cores, length / SHORTEST_PART);
    int64_t buckets =
        kiln__least(kiln__power_above(kiln__most(length / BUCKET_ELEMENTS, for_cores)), MOST_BUCKETS);
    kiln__code_number(code, "buckets", buckets);
    kiln__code_number(code, "parts", parts);
    kiln__code_number(code, "span", kiln__ceil_divide(length, parts));
    kiln__code_scratch(code, "guides", (size_t)rows * (3 * sizeof(int64_t) + (1 << CELL_BITS)));
    kiln__code_scratch(code, "counts", (size_t)(rows * parts * buckets * bytes.count));
    kiln__code_scratch(code, "starts", (size_t)(rows * buckets * bytes.count));
    kiln__code_scratch(code, "dealt", (size_t)(stage->size * bytes.record));
    if (bytes.record == (int64_t)result->form.type->size)
        kiln__code_memory(code, "spare_records", result->store);
    else
        kiln__code_scratch(code, "spare_records", (size_t)(stage->size * bytes.record));

    const int64_t tasks[] = {
        [SAMPLING] = 1, [COUNTING] = parts, [DEALING] = parts, [SORTING_BUCKETS] = buckets};
    for (int phase = SAMPLING; phase <= SORTING_BUCKETS; phase++) {
        kiln__code_number(code, "phase", phase);
        launch(code, bytes, rows * tasks[phase], length);
    }
}

void kiln__host_sort(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__code *code = kiln__code_new(emitter, stage, stage->domain);
    int64_t rows = kiln__rows(stage->domain), length = stage->domain.length;
    bool positions = stage->operands[0]->form.mode == KILN__SORT_POSITIONS;
    /* Sharing a row takes one more pass over it, which a short row wins back only on many cores. */
    int64_t cores = emitter->traits->processors;
    bool long_rows = length > LONGEST_OWN_RUN || (length >= SHORTEST_SHARED_ROW && rows < cores &&
                                                  length * (cores / rows) >= LONGEST_OWN_RUN);
    sizes bytes = {length > INT32_MAX ? 8 : 4, (int64_t)code->item_bytes};
    if (positions)
        bytes.record = 2 * kiln__most(bytes.record, bytes.count);

    kiln__code_constant(code, "positions", positions);
    kiln__code_constant(code, "long_rows", long_rows);
    kiln__code_constant(code, "long_counts", bytes.count == 8);
    kiln__code_constant(code, "cell_bits", CELL_BITS);
    kiln__code_constant(code, "least_digit_bits", LEAST_DIGIT_BITS);
    kiln__code_constant(code, "most_digit_bits", MOST_DIGIT_BITS);
    kiln__code_array(code, "result", stage->operands[0]);
    if (long_rows) {
        share_rows(code, bytes);
    } else {
        int64_t span = kiln__ceil_divide(TASK_ELEMENTS, length);
        kiln__code_number(code, "span", span);
        kiln__code_number(code, "buckets", 1);
        launch(code, bytes, kiln__ceil_divide(rows, span), length);
    }
}
