/* Lowers a stage and prints its struct. The user's names are only ever mentioned at file scope, where kiln's
 * own cannot hide them. */
#include "array/emit/code.h"

#include "array/emit/pass.h"
#include "runtime/definitions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LARGE_STAGE (INT64_C(1) << 18)

void kiln__code_fail(kiln__code *code, const char *message) {
    kiln__fail(KILN_ERROR_ARGUMENT, "%s", message);
    longjmp(*code->arena->escape, 1);
}

static void describe_operands(kiln__code *code) {
    code->item_align = 1;
    code->commutative = true;
    for (int i = 0; i < code->stage->operand_count; i++) {
        const kiln__form *form = &code->stage->operands[i]->form;
        const kiln__type *type = kiln__elements_of(code->stage->operands[i])->form.type;
        code->item_bytes = kiln__align(code->item_bytes, type->align) + type->size;
        code->item_align = type->align > code->item_align ? type->align : code->item_align;
        code->commutative &= form->fn && (form->fn->commutative || form->fn->unordered);
        code->combine_cost += form->fn ? form->fn->cost : 0;
    }
    code->item_bytes = kiln__align(code->item_bytes, code->item_align);
}

static void lower_other_sides(kiln__code *code, kiln__domain domain) {
    const kiln__stage *stage = code->stage;
    if (stage->kind == KILN__APPLY || stage->kind == KILN__SCATTER || stage->kind == KILN__SORT ||
        stage->pass)
        return;
    kiln__domain results = domain, inits = {domain.outer, 1, domain.inner, false};
    if (stage->kind == KILN__FOLD)
        results = stage->operands[0]->deferred ? (kiln__domain){KILN__MAX_PARTIALS, 1, 1, false} : inits;
    if (stage->kind == KILN__SEGMENTS)
        results = inits = (kiln__domain){domain.outer, stage->result_size / domain.outer, 1, false};
    if (stage->kind == KILN__COMPACT)
        results = (kiln__domain){1, stage->size, 1, false};
    code->results = kiln__side_lower(code->arena, stage, KILN__RESULTS, results);
    if (kiln__init_of(stage->operands[0]))
        code->inits = kiln__side_lower(code->arena, stage, KILN__INITS, inits);
}

kiln__code *kiln__code_new(kiln__emitter *emitter, const kiln__stage *stage, kiln__domain domain) {
    kiln__arena *arena = &emitter->planner->arena;
    kiln__code *code = KILN__NEW(arena, kiln__code, 1);
    *code = (kiln__code){
        emitter, arena, stage, .large = stage->size >= LARGE_STAGE, .lanes = 1, .along = KILN__COLUMN};
    if (emitter->part_count) {
        /* The parts of one kernel number their types and functions together. */
        const kiln__code *before = emitter->parts[emitter->part_count - 1].code;
        code->types = before->types;
        code->type_count = before->type_count;
        code->headers = before->headers;
        code->header_count = before->header_count;
        code->functions = before->functions;
        code->function_count = before->function_count;
    }
    code->elements = kiln__side_lower(arena, stage, KILN__ELEMENTS, domain);
    lower_other_sides(code, domain);
    describe_operands(code);
    const kiln__side *sides[] = {code->elements, code->results, code->inits};
    code->wide = emitter->traits->skeletons == KILN__CPU_SKELETONS;
    for (int i = 0; i < 3; i++)
        code->wide |= sides[i] && sides[i]->largest > KILN__MAX_NARROW_INDEX;
    return code;
}

void kiln__code_lanes(kiln__code *code, kiln__coordinate along, int width) {
    code->along = along;
    code->lanes = width;
}

void kiln__code_constant(kiln__code *code, const char *name, int64_t value) {
    for (int i = 0; i < code->constant_count; i++)
        if (strcmp(code->constants[i].name, name) == 0) {
            code->constants[i].value = value;
            return;
        }
    KILN__PUSH(code->arena, code->constants, code->constant_count, ((kiln__setting){name, value}));
}

/* ---- Names ---- */

static void need_header(kiln__code *code, const char *header) {
    for (int i = 0; header && i < code->header_count; i++)
        if (strcmp(code->headers[i], header) == 0)
            return;
    if (header)
        KILN__PUSH(code->arena, code->headers, code->header_count, header);
}

const char *kiln__code_type(kiln__code *code, const kiln__type *type) {
    type = type->spelling && type->kind != KILN__SIGNED && type->kind != KILN__UNSIGNED ? type->same : type;
    int at = 0;
    while (at < code->type_count && code->types[at] != type)
        at++;
    if (!type->spelling) {
        const char *spelling = type->name;
        need_header(code, type->header);
        for (size_t i = 0; i < type->field_count; i++)
            spelling = kiln__arena_printf(code->arena, "%s%s%s", spelling, i ? ", " : "<",
                                          kiln__code_type(code, type->fields[i].type));
        return kiln__arena_printf(code->arena, "%s>", spelling);
    }
    if (at == code->type_count)
        KILN__PUSH(code->arena, code->types, code->type_count, type);
    return kiln__arena_printf(code->arena, "kiln_type%d", at);
}

static int function_number(kiln__code *code, const kiln__function *fn) {
    fn = fn->code ? fn->code : fn;
    for (int i = 0; i < code->function_count; i++)
        if (code->functions[i] == fn)
            return i;
    need_header(code, fn->header);
    KILN__PUSH(code->arena, code->functions, code->function_count, fn);
    return code->function_count - 1;
}

const char *kiln__code_functor(kiln__code *code, const kiln__function *fn, const kiln__type *result) {
    int number = function_number(code, fn);
    if (!fn->functor)
        return kiln__arena_printf(code->arena, "kiln::call<kiln_function%d>", number);
    if (!fn->inner && !fn->typed)
        return fn->functor;
    return kiln__arena_printf(code->arena, "%s<%s>", fn->functor,
                              fn->inner ? kiln__code_functor(code, fn->inner, result)
                                        : kiln__code_type(code, result));
}

const char *kiln__code_callee(kiln__code *code, const kiln__function *fn, const kiln__type *result) {
    if (fn->functor)
        return kiln__arena_printf(code->arena, "%s()", kiln__code_functor(code, fn, result));
    return kiln__arena_printf(code->arena, "kiln_function%d", function_number(code, fn));
}

/* ---- The stage's struct ---- */

static void print_combination(kiln__code *code, const char *name, bool any_order, kiln__text *out) {
    const kiln__stage *stage = code->stage;
    bool swapped = code->elements->domain.reversed;
    kiln__text_printf(out, "    KILN_INLINE static Item %s(const Item &p, const Item &q) {\n        return {",
                      name);
    for (int i = 0; i < stage->operand_count; i++) {
        const kiln__form *form = &stage->operands[i]->form;
        const char *functor = any_order && form->fn->unordered
                                  ? form->fn->unordered
                                  : kiln__code_functor(code, form->fn, form->type);
        kiln__text_printf(out, "%s%s()(%c.v%d, %c.v%d)", i ? ", " : "", functor, swapped ? 'q' : 'p', i,
                          swapped ? 'p' : 'q', i);
    }
    kiln__text_add(out, "};\n    }\n");
}

static void print_each_operand(kiln__code *code, kiln__text *out) {
    kiln__text_add(out,
                   "    template <class F> KILN_INLINE static void each_operand(const Args &a, F f) {\n");
    for (int i = 0; i < code->stage->operand_count; i++) {
        const kiln__term *operand = code->stage->operands[i];
        const char *functor = kiln__code_functor(code, operand->form.fn, operand->form.type);
        kiln__text_printf(out, "        f(&Item::v%d, %s(), %s);\n", i, functor,
                          kiln__use_term(code, operand));
    }
    kiln__text_add(out, "    }\n");
}

static void print_operands(kiln__code *code, kiln__text *out) {
    const kiln__stage *stage = code->stage;
    kiln__text_add(out, "    struct Item {");
    for (int i = 0; i < stage->operand_count; i++)
        kiln__text_printf(out, " %s v%d;",
                          kiln__code_type(code, kiln__elements_of(stage->operands[i])->form.type), i);
    kiln__text_add(out, " };\n");
    if (code->elements->keep)
        kiln__text_add(out, "    struct Element : Item { bool keep, sound; index target; };\n");
    else
        kiln__text_add(out, "    typedef Item Element;\n");
    if (!stage->operands[0]->form.fn)
        return;
    const kiln__form *first = &stage->operands[0]->form;
    kiln__text_printf(out, "    typedef %s Operator;\n", kiln__code_functor(code, first->fn, first->type));
    print_combination(code, "combine", false, out);
    print_combination(code, "merge", code->commutative, out);
    if (stage->kind == KILN__SCATTER)
        print_each_operand(code, out);
}

const char *kiln__print_stage(kiln__code *code) {
    kiln__text *out = &code->emitter->body;
    for (int i = 0; i < code->constant_count; i++)
        kiln__text_printf(out, "    static constexpr int %s = %" PRId64 ";\n", code->constants[i].name,
                          code->constants[i].value);
    if (code->stage->operand_count)
        print_operands(code, out);
    kiln__side *sides[] = {code->elements, code->inits, code->results};
    for (int i = 0; i < 3; i++)
        if (sides[i])
            kiln__print_side(code, sides[i], out);
    if (code->stage->pass)
        kiln__print_pass(code, out);
    if (code->prologue || code->prepares_itself)
        kiln__text_printf(out,
                          "    KILN_INLINE static Args prepare(Args a) {\n%s%s        return a;\n    }\n",
                          code->prepares_itself ? "" : "        kiln::await_inputs();\n",
                          code->prologue ? code->prologue : "");
    return kiln__code_take(code, out);
}

/* ---- The user's part ---- */

static int by_epoch(const void *first, const void *second) {
    const kiln__dated_code *a = first, *b = second;
    return a->epoch != b->epoch ? a->epoch - b->epoch : strcmp(a->text, b->text);
}

const char *kiln__code_take(kiln__code *code, kiln__text *text) {
    if (kiln__text_status(text) != KILN_OK)
        longjmp(*code->arena->escape, 1);
    const char *copy = kiln__arena_copy(code->arena, (kiln__span){kiln__text_string(text), text->length});
    text->length = 0;
    return copy;
}

/* Each piece begins with its number, which orders those of one epoch. */
const char *kiln__print_users_part(kiln__code *code) {
    kiln_device *dev = code->emitter->planner->dev;
    kiln__text *text = &code->emitter->source;
    kiln__dated_code *pieces =
        KILN__NEW(code->arena, kiln__dated_code, (size_t)(code->function_count + code->type_count));
    size_t count = 0;
    for (int i = 0; i < code->function_count; i++) {
        const kiln__function *fn = code->functions[i];
        if (fn->functor)
            continue;
        kiln__text_printf(text, "/* %04zu */\n", count);
        kiln__head_emit(kiln__contracted_text(code->arena, fn), &fn->head,
                        kiln__arena_printf(code->arena, "kiln_function%d", i), text);
        pieces[count++] = (kiln__dated_code){kiln__code_take(code, text), fn->epoch};
    }
    for (int i = 0; i < code->type_count; i++, count++) {
        pieces[count].text = kiln__arena_printf(code->arena, "/* %04zu */ typedef %s kiln_type%d;\n", count,
                                                code->types[i]->spelling, i);
        pieces[count].epoch = kiln__definitions_epoch(dev);
    }
    qsort(pieces, count, sizeof *pieces, by_epoch);
    kiln__definitions_emit(dev, count, pieces, text);
    return kiln__code_take(code, text);
}
