#include "array/skeletons/irregular.h"

enum { LOCKS = 1 << 16 };

static bool is_masked(const kiln__stage *stage) { return stage->operands[0]->input_count == 4; }

/* Under a mask, anything but a number is computed only for the elements that are kept. */
static bool is_same_everywhere(const kiln__value *value, bool masked) {
    return masked ? value->kind == KILN__V_SCALAR : !value->varies[KILN__ROW] && !value->varies[KILN__COLUMN];
}

bool kiln__scatter_counts(const kiln__code *code) {
    for (int i = 0; i < code->stage->operand_count; i++)
        if (!is_same_everywhere(code->elements->items[i], is_masked(code->stage)))
            return false;
    return true;
}

bool kiln__scatter_replaces(const kiln__code *code) {
    for (int i = 0; i < code->stage->operand_count; i++)
        if (code->stage->operands[i]->form.fn != kiln__builtin("replace"))
            return false;
    return true;
}

void kiln__scatter_describe(kiln__code *code) {
    int64_t locks = 1;
    for (int i = 0; i < code->stage->operand_count; i++) {
        int64_t bytes = (int64_t)code->stage->operands[i]->form.type->size;
        if (bytes > 8 || bytes != kiln__power_below(bytes))
            locks = LOCKS;
    }
    kiln__code_constant(code, "masked", is_masked(code->stage));
    kiln__code_zeroed(code, "locks", (size_t)locks * sizeof(unsigned));
    kiln__code_number(code, "lock_mask", locks - 1);
}

void kiln__segments_describe(kiln__code *code) {
    kiln__code_constant(code, "has_init", code->inits != NULL);
    kiln__code_array(code, "offsets", code->stage->operands[0]->inputs[1]);
    kiln__code_number(code, "segments", kiln__segment_count(code->stage));
    kiln__use_fault(code, code->stage->operands[0]->record);
}

size_t kiln__loose_ends_bytes(const kiln__code *code) {
    int64_t align = kiln__most((int64_t)code->item_align, 8);
    return (size_t)(2 * kiln__round_up((int64_t)code->item_bytes + 1, align) + align);
}
