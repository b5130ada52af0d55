/* Prints a pass's fields and the steps that make them. Its sources are lowered like the operands of a
 * collective, so any producer fuses into them. */
#include "array/emit/pass.h"

#include "array/graph/build.h"
#include "runtime/definitions.h"
#include "source/tokens.h"

#define FORMAT(code, ...) kiln__arena_printf((code)->arena, __VA_ARGS__)

static kiln__term *wrap_term(kiln__arena *arena, const kiln__stage *stage, kiln__term *input) {
    kiln__term *term = KILN__NEW(arena, kiln__term, 1);
    term->form = kiln__form_like(stage->pass->shape, KILN__BROADCAST);
    term->form.type = input->form.type;
    term->size = stage->size;
    KILN__PUSH(arena, term->inputs, term->input_count, input);
    return term;
}

kiln__code *kiln__pass_code(kiln__emitter *emitter, const kiln__stage *stage) {
    kiln__arena *arena = &emitter->planner->arena;
    const kiln__pass *pass = stage->pass;
    kiln__stage *sources = KILN__NEW(arena, kiln__stage, 1);
    *sources = (kiln__stage){.index = stage->index, .kind = stage->kind, .size = stage->size, .pass = pass};
    for (int i = 0; i < pass->field_count; i++) {
        if (pass->fields[i]->kind != KILN__SOURCE)
            continue;
        kiln__term *broadcast = wrap_term(arena, stage, pass->fields[i]->term);
        KILN__PUSH(arena, sources->operands, sources->operand_count, wrap_term(arena, stage, broadcast));
    }
    int64_t columns = pass->extents[KILN__ACROSS];
    kiln__code *code =
        kiln__code_new(emitter, sources, (kiln__domain){stage->size / columns, columns, 1, false});
    for (int i = 0; i < stage->read_count; i++)
        code->wide |= stage->reads[i].term->size > KILN__MAX_NARROW_INDEX;
    kiln__code_constant(code, "periodic", pass->periodic);
    kiln__code_constant(code, "lag", pass->lag);
    kiln__code_constant(code, "reach_sweep", pass->reach[KILN__SWEEP]);
    kiln__code_constant(code, "cells_down", pass->cells[KILN__DOWN]);
    kiln__code_constant(code, "cells_across", pass->cells[KILN__ACROSS]);
    kiln__code_number(code, "slices", pass->extents[KILN__SWEEP]);
    kiln__code_number(code, "height", pass->extents[KILN__DOWN]);
    return code;
}

/* ---- Functions ---- */

static bool is_counter(const kiln__tokens *tokens, const kiln__token *name) {
    for (const kiln__token *t = tokens->first; t + 5 < tokens->end; t++)
        if (kiln__is(t, "for") && kiln__same_text(t + 3, name) && kiln__is(t + 4, "="))
            return true;
    return false;
}

/* Data may not choose an address or the length of a loop. */
bool kiln__function_is_harmless(kiln_device *dev, kiln__arena *arena, const kiln__function *fn) {
    if (fn->functor)
        return true;
    for (int i = 0; i < fn->head.param_count; i++)
        if (kiln__takes_whole(fn, i))
            return false;
    if (kiln__definitions_cost(dev, fn->text) > 0)
        return false;
    kiln__tokens tokens = kiln__tokenize(arena, fn->text);
    for (const kiln__token *t = tokens.first; t < tokens.end; t++) {
        if (kiln__is_any(t, "while goto assert printf asm __trap ->"))
            return false;
        bool unary = !kiln__is_any(t - 1, ") ]") && !kiln__is_word(t - 1) && t[-1].kind != KILN__TOKEN_NUMBER;
        if (kiln__is(t, "*") && (unary || kiln__is(t - 1, "return")))
            return false;
        const kiln__token *open = kiln__is(t, "for") ? t + 1 : kiln__is(t, "[") ? t : NULL;
        for (const kiln__token *inner = open; open && open->partner && inner < open->partner; inner++)
            if (kiln__is_word(inner) && !kiln__is_type_keyword(inner) && !is_counter(&tokens, inner))
                return false;
    }
    return true;
}

bool kiln__pass_is_harmless(kiln__code *code) {
    const kiln__pass *pass = code->stage->pass;
    const kiln__function *known = NULL;
    for (int i = 0; i < pass->field_count; i++) {
        const kiln__term *term = pass->fields[i]->term;
        if (pass->fields[i]->kind != KILN__STEP || !term->form.fn || term->form.fn == known)
            continue;
        known = term->form.fn;
        if (!kiln__function_is_harmless(code->emitter->planner->dev, code->arena, known))
            return false;
    }
    return true;
}

/* ---- Text ---- */

typedef struct printer {
    kiln__code *code;
    const kiln__pass *pass;
    kiln__text *out;
    int functor_count;
    const char **functors;
} printer;

static const char *type_of(const printer *p, const kiln__term *term) {
    return kiln__code_type(p->code, term->form.type);
}

/* Equal steps get one type, so that a skeleton can share their code. */
static const char *functor_type(printer *p, const char *members) {
    int at = 0;
    while (at < p->functor_count && strcmp(p->functors[at], members) != 0)
        at++;
    if (at == p->functor_count) {
        KILN__PUSH(p->code->arena, p->functors, p->functor_count, members);
        kiln__text_printf(p->out, "    struct Functor%d { %s };\n", at, members);
    }
    return FORMAT(p->code, "Functor%d", at);
}

static const char *functor(printer *p, const char *members) {
    return FORMAT(p->code, "%s()", functor_type(p, members));
}

static const char *border_function(printer *p, const kiln__term *term) {
    const kiln__form *window = &term->form;
    const kiln__term *first = term->input_count > 1 ? term->inputs[1] : NULL;
    static const char *const coordinates[] = {"slice", "row", "column"};
    const char *args = "";
    for (int role = 0, i = 0; role < KILN__ROLES; role++) {
        if (p->pass->axes[role] < window->rank - window->axis)
            continue;
        args = FORMAT(p->code, "%s%s%s(%s%s)", args, i ? ", " : "",
                      kiln__code_type(p->code, window->fn->params[i].type), coordinates[role],
                      first && !i ? " + first" : "");
        i++;
    }
    const char *members = FORMAT(
        p->code,
        "static constexpr kiln::border_kind kind = kiln::given;\n        KILN_INLINE %s "
        "operator()(index slice, index row, index column) const { return %s(%s); }",
        kiln__code_type(p->code, window->type), kiln__code_callee(p->code, window->fn, window->type), args);
    if (!first)
        return functor(p, members);
    return FORMAT(p->code, "%s{%s}",
                  functor_type(p, FORMAT(p->code, "%s first; %s", type_of(p, first), members)),
                  kiln__use_scalar(p->code, first));
}

static const char *border_of(printer *p, const kiln__pass_field *field) {
    const kiln__term *window = field->window;
    switch (window ? window->form.mode : KILN_BOUNDARY_WRAP) {
    case KILN_BOUNDARY_CLAMP: return "kiln::border<kiln::clamped>()";
    case KILN_BOUNDARY_MIRROR: return "kiln::border<kiln::mirrored>()";
    case KILN_BOUNDARY_FUNCTION: return border_function(p, window);
    case KILN_BOUNDARY_FILL:
        return FORMAT(p->code, "kiln::filling<%s>{%s}", type_of(p, window),
                      kiln__use_scalar(p->code, window->inputs[1]));
    default: return "kiln::border<kiln::endless>()";
    }
}

static const char *as_window(printer *p, const kiln__term *window, int parameter) {
    const char *extents = "";
    for (int axis = window->form.rank - window->form.axis; axis < window->form.rank; axis++)
        extents = FORMAT(p->code, "%s[%d]", extents, window->form.order[axis]);
    return FORMAT(p->code, "*(%s(*)%s)x%d", type_of(p, window), extents, parameter);
}

static const char *rolled_element(printer *p, const kiln__form *roll, const kiln__form *window) {
    int64_t stride = 1;
    for (int axis = roll->axis + 1; axis < roll->rank; axis++)
        stride *= window->order[axis];
    return FORMAT(p->code, "x0[%d]", (int)(kiln__window_size(window) / 2 + roll->start * stride));
}

/* The step's functor, and what the skeleton is to give it. */
static const char *step_of(printer *p, const kiln__pass_field *field, const char *const *borders) {
    kiln__code *code = p->code;
    const kiln__term *term = field->term;
    const char *params = "", *args = "", *given = "";
    for (int i = 0; i < field->input_count; i++) {
        const kiln__term *input = field->kind == KILN__COPY ? term : term->inputs[i];
        const kiln__pass_field *from = field->inputs[i];
        const char *arg = FORMAT(code, "x%d", i);
        if (!from && kiln__access_of(term, i) == KILN__WHOLE) {
            const kiln__parameter *param = &term->form.fn->params[i];
            arg = kiln__use_whole(code, input, param->type, param->head->passing == KILN__BY_VIEW,
                                  term->record);
        } else if (from && kiln__reads_window(field, i)) {
            arg = term->form.op == KILN__ROLL ? rolled_element(p, &term->form, &from->window->form)
                                              : as_window(p, input, i);
            params = FORMAT(code, "%s, %s *x%d", params, type_of(p, input), i);
            given = FORMAT(code, "%s, p.window(f.f%d, %s)", given, from->id, borders[from->id]);
        } else {
            params = FORMAT(code, "%s, const %s &x%d", params, type_of(p, input), i);
            given = from ? FORMAT(code, "%s, p.centre(f.f%d)", given, from->id)
                         : FORMAT(code, "%s, kiln::number<%s>{%s}", given, type_of(p, input),
                                  kiln__use_scalar(code, input));
        }
        args = FORMAT(code, "%s%s%s", args, i ? ", " : "", arg);
    }
    if (field->kind == KILN__STEP && term->form.op != KILN__ROLL)
        args = term->form.fn
                   ? FORMAT(code, "%s(%s)", kiln__code_callee(code, term->form.fn, term->form.type), args)
                   : FORMAT(code, "x0.%s", term->form.field->name);
    const char *members = FORMAT(code, "KILN_INLINE %s operator()(const Args &a%s) const { return %s; }",
                                 type_of(p, term), params, args);
    return FORMAT(code, "%s%s", functor(p, members), given);
}

static void print_fields(const printer *p) {
    kiln__text_add(p->out, "    template <class P> struct Fields {\n");
    for (int i = 0; i < p->pass->field_count; i++) {
        const kiln__pass_field *field = p->pass->fields[i];
        const int *radius = field->radius, *reach = field->reach;
        kiln__text_printf(
            p->out,
            "        typename P::template field<kiln::field_plan<%s, %d, %d, %d, %d, %d, %d, %d, %d>> f%d;\n",
            type_of(p, field->term), field->lag, field->depth, radius[0], radius[1], radius[2], reach[0],
            reach[1], reach[2], i);
    }
    kiln__text_add(p->out, "    };\n");
}

void kiln__print_pass(kiln__code *code, kiln__text *out) {
    const kiln__pass *pass = code->stage->pass;
    printer p = {code, pass, .out = out};
    const char **borders = KILN__NEW(code->arena, const char *, (size_t)pass->field_count);
    const char **steps = KILN__NEW(code->arena, const char *, (size_t)pass->field_count);
    for (int i = 0, sources = 0; i < pass->field_count; i++) {
        const kiln__pass_field *field = pass->fields[i];
        borders[i] = border_of(&p, field);
        steps[i] =
            field->kind == KILN__SOURCE ? FORMAT(code, "&Item::v%d", sources++) : step_of(&p, field, borders);
    }
    print_fields(&p);
    kiln__text_add(
        out,
        "    template <class P, class F> KILN_INLINE static void advance(const Args &a, P &p, F &f) {\n");
    for (int i = 0; i < pass->field_count; i++) {
        const kiln__pass_field *field = pass->fields[i];
        kiln__text_printf(out, "        p.%s(f.f%d, %s, %s);\n",
                          field->kind == KILN__SOURCE ? "source" : "step", i, borders[i], steps[i]);
        if (field->kind == KILN__STEP && field->term->store)
            kiln__text_printf(out, "        p.store(f.f%d, %s);\n", i, kiln__use_term(code, field->term));
    }
    kiln__text_add(out, "    }\n");
}
