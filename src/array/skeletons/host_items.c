/* How a stage's Items go into the CPU's vectors. */
#include "array/skeletons/skeletons.h"

enum { MAX_SEAMS = 31 };

/* One bit for each grain at which a scalar starts or ends; or, with `truths`, at which a bool lies. */
static uint64_t seams_of(const kiln__type *type, int64_t offset, int64_t grain, bool truths) {
    uint64_t seams = 0;
    int64_t size = (int64_t)type->size, scalar = type->leaf ? (int64_t)type->leaf->size : size;
    bool wanted = !truths || (type->leaf && type->leaf->kind == KILN__BOOL);
    for (int64_t at = offset; wanted && at < offset + size + !truths; at += scalar)
        seams |= (uint64_t)(at % grain == 0) << at / grain;
    for (size_t f = 0; !type->leaf && f < type->field_count; f++) {
        const kiln__field *field = &type->fields[f];
        for (size_t i = 0; field->type && i < (field->length ? field->length : 1); i++)
            seams |= seams_of(field->type, offset + (int64_t)(field->offset + i * field->type->size), grain,
                              truths);
    }
    return seams;
}

void kiln__host_describe_items(kiln__code *code, int64_t abreast, bool in_vectors) {
    int64_t bytes = abreast * (int64_t)code->item_bytes;
    int64_t grain = kiln__power_above(kiln__ceil_divide(bytes, MAX_SEAMS));
    uint64_t seams = 0, truths = 0;
    for (int64_t k = 0; in_vectors && bytes <= KILN__HOST_VECTOR_ITEM && k < abreast; k++) {
        int64_t offset = k * (int64_t)code->item_bytes;
        for (int i = 0; i < code->stage->operand_count; i++) {
            const kiln__type *type = kiln__elements_of(code->stage->operands[i])->form.type;
            offset = kiln__round_up(offset, (int64_t)type->align);
            seams |= seams_of(type, offset, grain, false);
            truths |= seams_of(type, offset, grain, true);
            offset += (int64_t)type->size;
        }
    }
    uint64_t inner = (UINT64_C(1) << kiln__ceil_divide(bytes, grain)) - 2;
    kiln__code_constant(code, "grain", grain);
    kiln__code_constant(code, "seams", (int64_t)(seams & inner));
    kiln__code_constant(code, "truths", (int64_t)truths);
}

bool kiln__host_in_registers(const kiln__code *code) {
    const kiln__form *form = &code->stage->operands[0]->form;
    const kiln__function *fn = form->fn;
    bool is_native = kiln__type_is_integer(form->type) ||
                     (form->type->kind == KILN__REAL && form->type->size >= sizeof(float));
    return code->stage->operand_count == 1 && is_native && fn->functor && fn->commutative &&
           fn != kiln__builtin("&&") && fn != kiln__builtin("||");
}
