/* Prints a side's values as C++. Loads whose addresses need no data get a function of their own, so that a
 * skeleton can start several elements' loads before any arithmetic. */
#include "array/emit/code.h"

#include <inttypes.h>
#include <kiln/fault.h>
#include <stdlib.h>

typedef struct printer {
    kiln__code *code;
    kiln__side *side;
    kiln__text *out;
    int *names; /* live values are numbered in order, so that dead ones do not change the text */
} printer;

#define SAY(p, ...) kiln__text_printf((p)->out, __VA_ARGS__)

static const char *const pattern_names[] = {"each", "uniform", "forward", "backward"};
static const char *const coordinate_names[] = {"row", "column", "a.line"};
static const char *const edge_names[] = {"clamp", "mirror", "wrap"};

static bool is_early_load(const kiln__value *value) {
    return value->live && value->kind == KILN__V_LOAD && !kiln__is_bulky(value->type) &&
           !value->args[0]->late && !(value->guard && value->guard->late);
}

static bool reports(const kiln__value *value) {
    return value->live && value->kind == KILN__V_CHECK && value->mode != KILN_FAULT_NONE;
}

static int name(const printer *p, const kiln__value *value) { return p->names[value->id]; }
static int arg(const printer *p, const kiln__value *value, int i) { return name(p, value->args[i]); }

static const char *type_of(const printer *p, const kiln__value *value) {
    if (value->type)
        return kiln__code_type(p->code, value->type);
    return value->kind < KILN__V_INSIDE ? "index" : "bool";
}

/* A window's reach is part of its function's text; a roll's is a number like any other. */
static const char *delta_of(const printer *p, const kiln__value *value) {
    if (value->term)
        return kiln__use_number(p->code, 'c', value->delta);
    return kiln__arena_printf(p->code->arena, "%" PRId64, value->delta);
}

static void print_sum(const printer *p, const kiln__value *sum) {
    for (int i = 0; i < sum->count; i++) {
        SAY(p, "%sv%d", i ? " + " : "", arg(p, sum, i));
        if (sum->factors[i] != 1)
            SAY(p, " * %s", kiln__use_number(p->code, 'f', sum->factors[i]));
    }
    if (sum->number || !sum->count)
        SAY(p, "%s%s", sum->count ? " + " : "", kiln__use_number(p->code, 'c', sum->number));
}

static void print_edge(const printer *p, const kiln__value *edge) {
    const char *moved = kiln__arena_printf(p->code->arena, "v%d + %s", arg(p, edge, 0), delta_of(p, edge));
    const char *extent = kiln__use_number(p->code, 'e', edge->number);
    bool margin = kiln__side_guards_margin(p->side, edge);
    if (edge->cut)
        SAY(p, "Inside ? a.anchor < %s : ", kiln__use_number(p->code, 'e', edge->cut));
    if (edge->kind == KILN__V_INSIDE && !margin && edge->args[0]->low + edge->delta >= 0) {
        SAY(p, "%s < %s", moved, extent); /* a CPU's compiler parts its loop at a plain comparison */
        return;
    }
    if (edge->kind == KILN__V_INSIDE) {
        SAY(p, "%skiln::is_below<index>(%s, %s)", margin ? "Inside || " : "", moved, extent);
        return;
    }
    if (margin)
        SAY(p, "Inside ? %s : ", moved);
    if (edge->turns)
        SAY(p, "Inside ? v%d + a.shift : ", arg(p, edge, 0));
    const char *reach = llabs(edge->delta) >= edge->number ? "far" : edge->delta < 0 ? "before" : "past";
    SAY(p, "kiln::%s<kiln::%s, index>(%s, %s)", edge_names[edge->mode], reach, moved, extent);
}

/* Lanes that have one quotient are shown to divide the same number, so that the compiler does it once. */
static void print_division(const printer *p, const kiln__value *value) {
    bool shared = p->code->lanes > 1 && value->regular && value->args[0]->slope == 1;
    bool quotient = value->kind == KILN__V_QUOTIENT;
    SAY(p, shared ? "(v%d - lane)" : "v%d", arg(p, value, 0));
    SAY(p, " %c %s%s", quotient ? '/' : '%', kiln__use_divisor(p->code, value->number),
        shared && !quotient ? " + lane" : "");
}

static void print_argument(const printer *p, const kiln__value *value) {
    if (value->kind == KILN__V_WHOLE)
        SAY(p, "%s", kiln__use_whole(p->code, value->term, value->type, value->mode, value->record));
    else
        SAY(p, "v%d", name(p, value));
}

static void print_call(const printer *p, const kiln__value *call) {
    SAY(p, "%s(", kiln__code_callee(p->code, call->fn, call->type));
    if (call->fn->functor && call->fn->checks)
        SAY(p, "%s, ", kiln__use_fault(p->code, call->record));
    for (int i = 0; i < call->count; i++) {
        SAY(p, "%s", i ? ", " : "");
        /* The mask changes nothing, but lets the compiler see the work that the lanes share. */
        if (i == 0 && call->fn->shares_work && kiln__lanes_fill_group(call->args[0], p->code->lanes))
            SAY(p, "((v%d - lane) & -N) | lane", arg(p, call, 0));
        else
            print_argument(p, call->args[i]);
    }
    SAY(p, "%s)", call == p->side->paced ? ", pace" : "");
}

static void print_field(const printer *p, const kiln__value *value) {
    const kiln__field *field = value->term->form.field;
    if (field->length)
        SAY(p, "((const %s *)&v%d.%s)[v%d]", type_of(p, value), arg(p, value, 0), field->name,
            arg(p, value, 1));
    else
        SAY(p, "v%d.%s", arg(p, value, 0), field->name);
}

static void print_expression(const printer *p, const kiln__value *value) {
    kiln__code *code = p->code;
    switch (value->kind) {
    case KILN__V_COORDINATE:
        SAY(p, "%s%s", coordinate_names[value->number], value->number == code->along ? " + lane" : "");
        break;
    case KILN__V_SUM: print_sum(p, value); break;
    case KILN__V_QUOTIENT:
    case KILN__V_REMAINDER: print_division(p, value); break;
    case KILN__V_NARROW: SAY(p, "v%d", arg(p, value, 0)); break;
    case KILN__V_EDGE:
    case KILN__V_INSIDE: print_edge(p, value); break;
    case KILN__V_CHECK:
        if (value->mode == KILN_FAULT_NONE)
            SAY(p, "index(v%d)", arg(p, value, 0));
        else if (value->guard) /* 0 always passes, and a select keeps vector code possible */
            SAY(p, "check%d(v%d ? v%d : 0, %s)", name(p, value), name(p, value->guard), arg(p, value, 0),
                kiln__use_number(code, 'e', value->number));
        else
            SAY(p, "check%d(v%d, %s)", name(p, value), arg(p, value, 0),
                kiln__use_number(code, 'e', value->number));
        break;
    case KILN__V_VALID: SAY(p, "check%d.passed", arg(p, value, 0)); break;
    case KILN__V_AND: SAY(p, "v%d && v%d", arg(p, value, 0), arg(p, value, 1)); break;
    case KILN__V_NOT: SAY(p, "!v%d", arg(p, value, 0)); break;
    case KILN__V_LOAD: SAY(p, "%s[v%d]", kiln__use_term(code, value->term), arg(p, value, 0)); break;
    case KILN__V_SCALAR: SAY(p, "%s", kiln__use_scalar(code, value->term)); break;
    case KILN__V_RESULT: SAY(p, "items[lane].v%" PRId64, value->number); break;
    case KILN__V_CONVERT: SAY(p, "kiln::cast<%s>()(v%d)", type_of(p, value), arg(p, value, 0)); break;
    case KILN__V_CALL: print_call(p, value); break;
    case KILN__V_FIELD: print_field(p, value); break;
    default: SAY(p, "kiln::choose()(v%d, v%d, v%d)", arg(p, value, 0), arg(p, value, 1), arg(p, value, 2));
    }
}

static void print_window(const printer *p, const kiln__value *window) {
    const kiln__form *form = &window->term->form;
    SAY(p, "            %s v%d", type_of(p, window), name(p, window));
    for (int axis = form->rank - form->axis; axis < form->rank; axis++)
        SAY(p, "[%d]", form->order[axis]);
    for (int i = 0; i < window->count; i++)
        SAY(p, "%sv%d", i ? ", " : " = {", arg(p, window, i));
    SAY(p, "};\n");
}

static void print_reference(const printer *p, const kiln__value *value) {
    SAY(p, "            const %s &v%d = ", type_of(p, value), name(p, value));
    if (value->kind == KILN__V_SELECT)
        SAY(p, "v%d ? v%d : v%d;\n", arg(p, value, 0), arg(p, value, 1), arg(p, value, 2));
    else if (value->guard)
        SAY(p, "%s[v%d ? v%d : 0];\n", kiln__use_term(p->code, value->term), name(p, value->guard),
            arg(p, value, 0));
    else
        SAY(p, "%s[v%d];\n", kiln__use_term(p->code, value->term), arg(p, value, 0));
}

static void print_value(const printer *p, const kiln__value *value) {
    if (value->kind == KILN__V_WHOLE)
        return;
    if (value->kind == KILN__V_WINDOW) {
        print_window(p, value);
        return;
    }
    if ((value->kind == KILN__V_LOAD || value->kind == KILN__V_SELECT) && kiln__is_bulky(value->type)) {
        print_reference(p, value);
        return;
    }
    const char *type = type_of(p, value);
    /* Not const: gcc would keep such a struct in memory, and make no vector code. */
    SAY(p, "            %s v%d = ", type, name(p, value));
    if (is_early_load(value)) {
        SAY(p, "in.%sv%d[lane];\n", value->across ? "across." : "", name(p, value));
        return;
    }
    bool guarded = value->guard && !reports(value);
    if (guarded)
        SAY(p, "!v%d ? %s() : (%s)(", name(p, value->guard), type, type);
    print_expression(p, value);
    SAY(p, "%s;\n", guarded ? ")" : "");
}

static const char *pattern_of(const printer *p, const kiln__value *offset, const kiln__value *guard,
                              const kiln__term *array) {
    return pattern_names[kiln__lanes_pattern(offset, guard, array, p->code->lanes)];
}

static const char lane_loop[] = "        KILN_UNROLL for (int lane = 0; lane < N; lane++) {\n";

static void print_loaded(const printer *p, bool across) {
    for (int i = 0; i < p->side->values.count; i++) {
        const kiln__value *value = p->side->values.all[i];
        if (is_early_load(value) && value->across == across)
            SAY(p, " %s v%d[N];", type_of(p, value), name(p, value));
    }
}

/* Told of the alignment, the compiler joins the neighbouring loads of an unrolled fold. */
static const char *base_of(const printer *p, const kiln__term *array) {
    const char *base = kiln__use_term(p->code, array);
    return (p->side->unrolls_folds || p->code->joins_loads) && array->alignment == 16
               ? kiln__arena_printf(p->code->arena, "kiln::aligned(%s)", base)
               : base;
}

/* Whether the load takes its column from a row that is made of aligned runs of four. */
static bool walks_runs(const printer *p, const kiln__value *load) {
    const kiln__value *offset = load->args[0];
    bool found = false, aligned = p->side->stage->line && !load->guard && offset->kind == KILN__V_SUM &&
                                  load->term->alignment == 16 &&
                                  (load->type->size == 4 || load->type->size == 8) &&
                                  (offset->number | p->side->domain.length) % 4 == 0;
    for (int i = 0; aligned && i < offset->count; i++) {
        bool is_column = kiln__is_coordinate(offset->args[i], KILN__COLUMN) && offset->factors[i] == 1;
        found |= is_column;
        aligned = is_column || (offset->factors[i] % 4 == 0 && !offset->args[i]->varies[KILN__COLUMN]);
    }
    return aligned && found;
}

static void print_load(const printer *p, const kiln__value *load) {
    if (walks_runs(p, load)) {
        SAY(p, "            in.v%d[lane] = kiln::from_run(%s + (v%d - column), column);\n", name(p, load),
            kiln__use_term(p->code, load->term), arg(p, load, 0));
        return;
    }
    SAY(p, "            kiln::fetch<kiln::%s>(in.v%d, lane, %s + v%d",
        pattern_of(p, load->args[0], load->guard, load->term), name(p, load), base_of(p, load->term),
        arg(p, load, 0));
    if (load->guard)
        SAY(p, ", v%d", name(p, load->guard));
    SAY(p, ");\n");
}

static void print_loads(const printer *p, bool across) {
    SAY(p, lane_loop);
    for (int i = 0; i < p->side->values.count; i++) {
        const kiln__value *value = p->side->values.all[i];
        if (value->live && !value->late)
            print_value(p, value);
        if (is_early_load(value) && value->across == across)
            print_load(p, value);
    }
    SAY(p, "        }\n");
}

static void print_products(const printer *p) {
    const kiln__side *side = p->side;
    for (int i = 0; i < side->output_count; i++) {
        const kiln__output *output = &side->outputs[i];
        SAY(p, "            kiln::put<kiln::%s>(out%d, lane, %s + v%d, v%d);\n",
            pattern_of(p, side->position, NULL, output->term), i, kiln__use_term(p->code, output->term),
            name(p, side->position), name(p, output->value));
    }
    for (int i = 0; side->items && i < side->stage->operand_count; i++)
        SAY(p, "            items[lane].v%d = v%d;\n", i, name(p, side->items[i]));
    if (side->keep)
        SAY(p, "            items[lane].keep = v%d;\n", name(p, side->keep));
    if (side->sound)
        SAY(p, "            items[lane].sound = v%d;\n", name(p, side->sound));
    if (side->target)
        SAY(p, "            items[lane].target = v%d;\n", name(p, side->target));
}

static void print_values(const printer *p, int count) {
    const kiln__values *values = &p->side->values;
    for (int i = 0; i < count; i++)
        if (reports(values->all[i]))
            SAY(p, "        kiln::index_check<%s> check%d;\n", type_of(p, values->all[i]->args[0]),
                p->names[i]);
    SAY(p, lane_loop);
    for (int i = 0; i < count; i++)
        if (values->all[i]->live)
            print_value(p, values->all[i]);
}

/* Bad indices are reported after the loop, so that no branch parts one lane's loads from the next's. */
static void print_computation(const printer *p) {
    const kiln__values *values = &p->side->values;
    for (int i = 0; i < p->side->output_count; i++)
        SAY(p, "        %s out%d[N];\n", kiln__code_type(p->code, p->side->outputs[i].term->form.type), i);
    print_values(p, values->count);
    print_products(p);
    SAY(p, "        }\n");
    for (int i = 0; i < values->count; i++)
        if (reports(values->all[i])) {
            const char *fault = kiln__use_fault(p->code, values->all[i]->record);
            SAY(p, "        %scheck%d.report(%s, %d, %s);\n", values->all[i]->per_row ? "if (!Inside) " : "",
                p->names[i], fault, values->all[i]->mode,
                kiln__use_number(p->code, 'e', values->all[i]->number));
        }
}

static void print_head(const printer *p, const char *function, const char *before, const char *after) {
    SAY(p, "    template <bool Inside = false, int N>\n");
    SAY(p, "    KILN_INLINE static void %s(const Args &a, %sindex row, index column%s) {\n", function, before,
        after);
}

static void print_elements(const printer *p) {
    bool transposes = false;
    for (int i = 0; i < p->side->values.count; i++)
        transposes |= p->side->values.all[i]->across;
    if (transposes) {
        SAY(p, "    template <int N> struct Across {");
        print_loaded(p, true);
        SAY(p, " };\n");
        print_head(p, "load_across", "Across<N> &in, ", "");
        print_loads(p, true);
        SAY(p, "    }\n");
    }
    SAY(p, "    template <int N> struct Loaded {%s", transposes ? " Across<N> across;" : "");
    print_loaded(p, false);
    SAY(p, " };\n");
    print_head(p, "load", "Loaded<N> &in, ", "");
    print_loads(p, false);
    SAY(p, "    }\n");
    const char *last = p->side->stage->operand_count ? ", Element (&items)[N]" : "";
    if (p->side->paced) {
        last = ", kiln::host::pace pace";
        print_head(p, "approach", "const Loaded<N> &in, ", last);
        print_values(p, p->side->paced->id + 1);
        SAY(p, "        }\n    }\n");
    }
    print_head(p, "compute", "const Loaded<N> &in, ", last);
}

void kiln__print_side(kiln__code *code, kiln__side *side, kiln__text *out) {
    printer p = {code, side, out, KILN__NEW(code->arena, int, (size_t)side->values.count)};
    for (int i = 0, live = 0; i < side->values.count; i++)
        p.names[i] = side->values.all[i]->live ? live++ : -1;
    kiln__lanes_analyse(&side->values, code->along, code->lanes);

    if (side->kind == KILN__ELEMENTS) {
        print_elements(&p);
    } else {
        bool results = side->kind == KILN__RESULTS;
        print_head(&p, results ? "finish" : "start", "",
                   results ? ", const Item (&items)[N]" : ", Item (&items)[N]");
        SAY(&p, "        struct {");
        print_loaded(&p, false);
        SAY(&p, " } in;\n");
        print_loads(&p, false);
    }
    print_computation(&p);
    SAY(&p, "    }\n");
}
