/* Lowers terms to values. A term is asked for its element at a row-major position; an index change works out
 * its input's position, and asks the input in turn. */
#include "array/emit/side.h"

#include "array/graph/build.h"

#include <kiln/fault.h>

/* Where the element is wanted. A load whose address needs no data is safe wherever it is `in_range`, so it
 * can go ahead of a filter's test; functions run only where `wanted`. NULL means everywhere. */
typedef struct guards {
    kiln__value *in_range, *wanted;
} guards;

typedef struct kiln__lowered {
    const kiln__term *term;
    kiln__value *guard, *value;
    struct kiln__lowered *next;
} kiln__lowered;

#define VALUE(side, ...) kiln__value_of(&(side)->values, &(kiln__value){__VA_ARGS__})

static kiln__value *lower(kiln__side *side, const kiln__term *term, kiln__value *at, guards where);

static kiln__value *both(kiln__side *side, kiln__value *first, kiln__value *second) {
    return first && second ? VALUE(side, .kind = KILN__V_AND, KILN__VALUES(first, second))
           : first         ? first
                           : second;
}

static guards within(kiln__side *side, guards where, kiln__value *range) {
    return (guards){both(side, where.in_range, range), both(side, where.wanted, range)};
}

static kiln__value *offset_by(kiln__side *side, kiln__value *index, int64_t delta) {
    return kiln__scale_add(&side->values, index, 1, kiln__constant(&side->values, delta));
}

/* ---- Positions ---- */

typedef struct indices {
    kiln__value *along[KILN_MAX_RANK];
} indices;

static indices unflatten(kiln__side *side, kiln__value *at, const kiln__form *form) {
    indices index = {{0}};
    for (int axis = form->rank - 1; axis >= 0; axis--) {
        bool outermost = kiln__extent(form, 0, axis) == 1;
        kiln__division split = outermost ? (kiln__division){kiln__constant(&side->values, 0), at}
                                         : kiln__divide(&side->values, at, form->dims[axis]);
        index.along[axis] = form->dims[axis] == 1 ? kiln__constant(&side->values, 0) : split.remainder;
        at = split.quotient;
    }
    return index;
}

static kiln__value *flatten(kiln__side *side, kiln__value *const *along, const kiln__form *form) {
    kiln__value *at = kiln__constant(&side->values, 0);
    for (int axis = 0; axis < form->rank; axis++)
        if (form->dims[axis] != 1)
            at = kiln__scale_add(&side->values, at, form->dims[axis], along[axis]);
    return at;
}

/* A position as (before, along, after) one axis. */
typedef struct around_axis {
    indices index;
    kiln__form shape;
} around_axis;

static around_axis split_around(kiln__side *side, kiln__value *at, int64_t outer, int64_t length,
                                int64_t inner) {
    kiln__form shape = {.rank = 3, .dims = {outer, length, inner}};
    return (around_axis){unflatten(side, at, &shape), shape};
}

static around_axis split_at_axis(kiln__side *side, kiln__value *at, const kiln__form *form) {
    return split_around(side, at, kiln__extent(form, 0, form->axis), form->dims[form->axis],
                        kiln__extent(form, form->axis + 1, form->rank));
}

static kiln__value *join_with(kiln__side *side, around_axis split, kiln__value *along, int64_t length) {
    split.index.along[1] = along;
    split.shape.dims[1] = length;
    return flatten(side, split.index.along, &split.shape);
}

static kiln__value *broadcast_position(kiln__side *side, const kiln__term *term, const kiln__term *input,
                                       kiln__value *at) {
    if (input->size == term->size)
        return at;
    if (input->size == 1)
        return kiln__constant(&side->values, 0);
    indices index = unflatten(side, at, &term->form);
    return flatten(side, index.along + term->form.rank - input->form.rank, &input->form);
}

static kiln__value *narrow(kiln__side *side, kiln__value *index, int64_t extent) {
    return VALUE(side, .kind = KILN__V_NARROW, .number = extent, KILN__VALUES(index));
}

static kiln__value *checked(kiln__side *side, const kiln__term *term, kiln__value *element, int64_t extent,
                            int fault, guards where) {
    return VALUE(side, .kind = KILN__V_CHECK, .mode = fault, .record = term->record, .number = extent,
                 .guard = where.wanted, KILN__VALUES(element));
}

/* ---- Terms ---- */

static kiln__value *call(kiln__side *side, const kiln__term *term, int count, kiln__value **args,
                         guards where) {
    return VALUE(side, .kind = KILN__V_CALL, .record = term->record, .type = term->form.type,
                 .fn = term->form.fn, .guard = where.wanted, .count = count, .args = args);
}

static kiln__value *lower_beyond_edge(kiln__side *side, const kiln__term *window, const indices *index,
                                      guards where) {
    if (window->form.mode == KILN_BOUNDARY_FILL)
        return lower(side, window->inputs[1], kiln__constant(&side->values, 0), where);
    const kiln__function *fn = window->form.fn;
    kiln__value *args[3];
    for (int i = 0; i < fn->head.param_count; i++) {
        args[i] = VALUE(side, .kind = KILN__V_CONVERT, .type = fn->params[i].type,
                        KILN__VALUES(index->along[window->form.rank - fn->head.param_count + i]));
        if (i == 0 && window->input_count > 1)
            args[i] = VALUE(side, .kind = KILN__V_CALL, .type = fn->params[i].type, .fn = kiln__builtin("+"),
                            KILN__VALUES(args[i], lower(side, window->inputs[1],
                                                        kiln__constant(&side->values, 0), where)));
    }
    return call(side, window, fn->head.param_count, args, where);
}

static kiln__value *lower_neighbour(kiln__side *side, const kiln__term *window, const indices *centre,
                                    int64_t place, guards where) {
    const kiln__form *form = &window->form;
    bool filled = form->mode == KILN_BOUNDARY_FILL || form->mode == KILN_BOUNDARY_FUNCTION;
    const kiln__term *source = window->inputs[0];
    bool masked =
        filled && !(window->unmasked && kiln__term_is_apart(source) && source->stage != side->stage);
    indices index = *centre, unbounded = *centre;
    kiln__value *inside = NULL;
    for (int axis = form->rank - 1; axis >= 0; place /= form->order[axis--]) {
        int64_t delta = place % form->order[axis] - form->order[axis] / 2, extent = form->dims[axis];
        if (delta == 0)
            continue;
        unbounded.along[axis] = offset_by(side, centre->along[axis], delta);
        kiln__value edge = {.kind = KILN__V_INSIDE,
                            .mode = form->mode,
                            .number = extent,
                            .delta = delta,
                            KILN__VALUES(centre->along[axis])};
        inside = filled ? both(side, inside, kiln__value_of(&side->values, &edge)) : NULL;
        edge.kind = KILN__V_EDGE;
        edge.mode = filled ? KILN_BOUNDARY_CLAMP : form->mode;
        index.along[axis] =
            masked ? narrow(side, unbounded.along[axis], extent) : kiln__value_of(&side->values, &edge);
    }
    kiln__value *element =
        lower(side, source, flatten(side, index.along, form), masked ? within(side, where, inside) : where);
    if (!inside)
        return element;
    guards outside = within(side, where, VALUE(side, .kind = KILN__V_NOT, KILN__VALUES(inside)));
    return VALUE(side, .kind = KILN__V_SELECT, .type = form->type,
                 KILN__VALUES(inside, element, lower_beyond_edge(side, window, &unbounded, outside)));
}

static kiln__value *lower_window(kiln__side *side, const kiln__term *window, kiln__value *at, guards where) {
    int count = (int)kiln__window_size(&window->form);
    kiln__value **elements = KILN__NEW(side->values.arena, kiln__value *, (size_t)count);
    indices centre = unflatten(side, at, &window->form);
    for (int place = 0; place < count; place++)
        elements[place] = lower_neighbour(side, window, &centre, place, where);
    return VALUE(side, .kind = KILN__V_WINDOW, .type = window->form.type, .term = window, .count = count,
                 .args = elements);
}

static kiln__value *lower_apply(kiln__side *side, const kiln__term *term, kiln__value *at, guards where) {
    const kiln__function *fn = term->form.fn;
    kiln__value **args = KILN__NEW(side->values.arena, kiln__value *, (size_t)term->input_count + 1);
    for (int i = 0; i < term->input_count; i++) {
        const kiln__term *input = term->inputs[i];
        if (kiln__takes_whole(fn, i))
            args[i] = VALUE(side, .kind = KILN__V_WHOLE, .type = fn->params[i].type, .term = input,
                            .mode = fn->params[i].head->passing == KILN__BY_VIEW, .record = term->record);
        else
            args[i] = lower(side, input, broadcast_position(side, term, input, at), where);
    }
    return call(side, term, term->input_count, args, where);
}

static kiln__value *lower_field(kiln__side *side, const kiln__term *term, kiln__value *at, guards where) {
    size_t length = term->form.field->length;
    kiln__division split = kiln__divide(&side->values, at, length ? (int64_t)length : 1);
    return VALUE(side, .kind = KILN__V_FIELD, .type = term->form.type, .term = term, .guard = where.in_range,
                 KILN__VALUES(lower(side, term->inputs[0], split.quotient, where), split.remainder));
}

static kiln__value *lower_concatenation(kiln__side *side, const kiln__term *term, kiln__value *at,
                                        guards where) {
    around_axis split = split_at_axis(side, at, &term->form);
    kiln__value *along = split.index.along[1], *parts[2];
    int64_t first = term->inputs[0]->form.dims[term->form.axis];
    kiln__value *in_first = VALUE(side, .kind = KILN__V_INSIDE, .number = first, KILN__VALUES(along));
    for (int i = 0; i < 2; i++) {
        int64_t length = term->inputs[i]->form.dims[term->form.axis];
        kiln__value *index = narrow(side, offset_by(side, along, -first * i), length);
        kiln__value *range = i ? VALUE(side, .kind = KILN__V_NOT, KILN__VALUES(in_first)) : in_first;
        parts[i] =
            lower(side, term->inputs[i], join_with(side, split, index, length), within(side, where, range));
    }
    return VALUE(side, .kind = KILN__V_SELECT, .type = term->form.type,
                 KILN__VALUES(in_first, parts[0], parts[1]));
}

static kiln__value *lower_gather(kiln__side *side, const kiln__term *term, kiln__value *at, guards where) {
    const kiln__term *source = term->inputs[0];
    int64_t row = kiln__extent(&source->form, 1, source->form.rank);
    kiln__division split = kiln__divide(&side->values, at, row);
    kiln__value *index =
        checked(side, term, lower(side, term->inputs[1], split.quotient, where), source->form.dims[0],
                term->form.mode == KILN__TRUSTED ? KILN_FAULT_NONE : KILN_FAULT_GATHER, where);
    if (term->form.mode != KILN__TRUSTED)
        kiln__value_mark_live(index); /* even where the source is the same at every index */
    return lower(side, source, kiln__scale_add(&side->values, index, row, split.remainder), where);
}

static kiln__value *lower_short_fold(kiln__side *side, const kiln__term *term, around_axis split,
                                     int64_t from, int64_t to, guards where) {
    const kiln__term *input = term->inputs[0];
    if (to - from == 1)
        return lower(
            side, input,
            join_with(side, split, kiln__constant(&side->values, from), input->form.dims[term->form.axis]),
            where);
    int64_t middle = from + (to - from + 1) / 2;
    kiln__value *halves[2];
    halves[0] = lower_short_fold(side, term, split, from, middle, where);
    halves[1] = lower_short_fold(side, term, split, middle, to, where);
    return call(side, term, 2, halves, where);
}

static kiln__value *moved_position(kiln__side *side, const kiln__term *term, kiln__value *at) {
    const kiln__form *form = &term->form, *input = &term->inputs[0]->form;
    if (form->op == KILN__PERMUTE) {
        indices index = unflatten(side, at, form), moved = index;
        for (int axis = 0; axis < form->rank; axis++)
            moved.along[form->order[axis]] = index.along[axis];
        return flatten(side, moved.along, input);
    }
    around_axis split = split_at_axis(side, at, form);
    kiln__value *along = split.index.along[1];
    if (form->op == KILN__SLICE)
        along = kiln__scale_add(&side->values, along, form->step, kiln__constant(&side->values, form->start));
    else
        along =
            VALUE(side, .kind = KILN__V_EDGE, .mode = KILN_BOUNDARY_WRAP, .number = form->dims[form->axis],
                  .delta = form->start, .term = term, KILN__VALUES(along));
    return join_with(side, split, along, input->dims[form->axis]);
}

static kiln__value *lower_moved(kiln__side *side, const kiln__term *term, kiln__value *at, guards where) {
    return lower(side, term->inputs[0], moved_position(side, term, at), where);
}

static kiln__value *lower_broadcast(kiln__side *side, const kiln__term *term, kiln__value *at, guards where) {
    return lower(side, term->inputs[0], broadcast_position(side, term, term->inputs[0], at), where);
}

static kiln__value *lower_fold(kiln__side *side, const kiln__term *term, kiln__value *at, guards where) {
    const kiln__form *input = &term->inputs[0]->form;
    int axis = term->form.axis;
    around_axis split =
        split_around(side, at, kiln__extent(input, 0, axis), 1, kiln__extent(input, axis + 1, input->rank));
    side->unrolls_folds = true;
    return lower_short_fold(side, term, split, 0, input->dims[axis], where);
}

static kiln__value *lower_source(kiln__side *side, const kiln__term *term, kiln__value *at, guards where) {
    const kiln__stage *stage = side->stage;
    const kiln__type *type = term->form.type;
    if (term->stage != stage && kiln__term_is_apart(term) && !term->deferred)
        return VALUE(side, .kind = KILN__V_LOAD, .type = type, .term = term,
                     .guard = at->late ? where.wanted : where.in_range, KILN__VALUES(at));
    for (int i = 0; i < stage->operand_count; i++)
        if (stage->operands[i] == term)
            return VALUE(side, .kind = KILN__V_RESULT, .type = type, .number = i);
    if (term->form.op == KILN__POSITION)
        return VALUE(side, .kind = KILN__V_CONVERT, .type = type, KILN__VALUES(at));
    return VALUE(side, .kind = KILN__V_SCALAR, .type = type, .term = term);
}

typedef kiln__value *lowering(kiln__side *side, const kiln__term *term, kiln__value *at, guards where);

/* A table and not a switch, so that each level of the recursion takes the stack of one kind alone. */
static lowering *lowering_of(const kiln__side *side, const kiln__term *term) {
    static lowering *const by_op[] = {[KILN__SCALAR] = lower_source,
                                      [KILN__POSITION] = lower_source,
                                      [KILN__APPLY] = lower_apply,
                                      [KILN__FIELD] = lower_field,
                                      [KILN__WINDOW] = lower_window,
                                      [KILN__RESHAPE] = lower_broadcast,
                                      [KILN__BROADCAST] = lower_broadcast,
                                      [KILN__PERMUTE] = lower_moved,
                                      [KILN__SLICE] = lower_moved,
                                      [KILN__ROLL] = lower_moved,
                                      [KILN__CONCATENATE] = lower_concatenation,
                                      [KILN__GATHER] = lower_gather,
                                      [KILN__FOLD] = lower_fold};
    bool given = term->collective || (kiln__term_is_apart(term) && term->stage != side->stage);
    return given ? lower_source : by_op[term->form.op];
}

static bool implies(const kiln__value *guard, const kiln__value *other) {
    while (guard && guard != other && guard->kind == KILN__V_AND)
        guard = guard->args[0];
    return !other || guard == other;
}

static kiln__value *lower(kiln__side *side, const kiln__term *term, kiln__value *at, guards where) {
    for (const kiln__lowered *known = at->lowered; known; known = known->next)
        if (known->term == term && implies(where.wanted, known->guard))
            return known->value;
    side->largest = term->size > side->largest ? term->size : side->largest;
    kiln__lowered *lowered = KILN__NEW(side->values.arena, kiln__lowered, 1);
    lowered->term = term;
    lowered->guard = where.wanted;
    lowered->value = lowering_of(side, term)(side, term, at, where);
    lowered->next = at->lowered;
    at->lowered = lowered;
    return lowered->value;
}

/* ---- Sides ---- */

static kiln__value *position_in(kiln__side *side, kiln__domain domain) {
    kiln__value *row = kiln__coordinate_below(&side->values, KILN__ROW, kiln__rows(domain));
    kiln__value *column = kiln__coordinate_below(&side->values, KILN__COLUMN, domain.length);
    if (side->stage->line) {
        const kiln__domain *whole = &side->stage->domain;
        int64_t lines = kiln__rows(*whole) / side->stage->line;
        row = kiln__scale_add(&side->values, kiln__coordinate_below(&side->values, KILN__LINE, lines),
                              side->stage->line, row);
        domain = (kiln__domain){whole->outer, domain.length, whole->inner, false};
    }
    if (domain.reversed)
        column = kiln__scale_add(&side->values, column, -1, kiln__constant(&side->values, domain.length - 1));
    return join_with(side, split_around(side, row, domain.outer, 1, domain.inner), column, domain.length);
}

static void lower_scatter_target(kiln__side *side, const kiln__term *scatter) {
    const kiln__form *base = &scatter->form;
    int64_t row = kiln__extent(base, 1, base->rank);
    kiln__division split = kiln__divide(&side->values, side->position, row);
    guards where = {0};
    if (scatter->input_count == 4)
        where.wanted = lower(side, scatter->inputs[3], split.quotient, where);
    kiln__value *index = checked(side, scatter, lower(side, scatter->inputs[1], split.quotient, where),
                                 base->dims[0], KILN_FAULT_SCATTER, where);
    side->sound = VALUE(side, .kind = KILN__V_VALID, KILN__VALUES(index));
    side->keep = both(side, where.wanted, side->sound);
    side->target = kiln__scale_add(&side->values, index, row, split.remainder);
    side->largest = scatter->size > side->largest ? scatter->size : side->largest;
}

static void add_output(kiln__side *side, const kiln__term *term) {
    if (!term->store)
        return;
    kiln__output output = {term, lower(side, term, side->position, (guards){0})};
    KILN__PUSH(side->values.arena, side->outputs, side->output_count, output);
}

static void lower_items(kiln__side *side) {
    const kiln__stage *stage = side->stage;
    guards where = {0};
    if (side->kind == KILN__ELEMENTS && stage->kind == KILN__COMPACT)
        where.wanted = side->keep = lower(side, stage->operands[0]->inputs[1], side->position, where);
    if (side->kind == KILN__ELEMENTS && stage->kind == KILN__SCATTER) {
        lower_scatter_target(side, stage->operands[0]);
        where.wanted = side->keep->kind == KILN__V_AND ? side->keep->args[0] : NULL;
    }
    side->items = KILN__NEW(side->values.arena, kiln__value *, (size_t)stage->operand_count + 1);
    for (int i = 0; i < stage->operand_count; i++) {
        const kiln__term *operand = stage->operands[i];
        side->items[i] =
            lower(side, side->kind == KILN__INITS ? kiln__init_of(operand) : kiln__elements_of(operand),
                  side->position, where);
        kiln__value_mark_live(side->items[i]);
    }
    kiln__value_mark_live(side->keep);
    kiln__value_mark_live(side->target);
}

kiln__side *kiln__side_lower(kiln__arena *arena, const kiln__stage *stage, kiln__side_kind kind,
                             kiln__domain domain) {
    kiln__side *side = KILN__NEW(arena, kiln__side, 1);
    side->stage = stage;
    side->kind = kind;
    side->domain = domain;
    side->values.arena = arena;
    side->position = position_in(side, domain);
    for (int i = 0; i < stage->operand_count && kind == KILN__RESULTS; i++)
        add_output(side, stage->operands[i]);
    for (int i = 0; i < stage->member_count && kind != KILN__INITS; i++)
        if (stage->members[i]->after == (kind == KILN__RESULTS))
            add_output(side, stage->members[i]);
    if (kind != KILN__RESULTS)
        lower_items(side);
    for (int i = 0; i < side->output_count; i++) {
        kiln__value_mark_live(side->outputs[i].value);
        kiln__value_mark_live(side->position);
    }
    kiln__side_measure(side);
    return side;
}
