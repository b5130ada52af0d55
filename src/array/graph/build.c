#include "array/graph/build.h"

#include <stdlib.h>
#include <string.h>

static const kiln__function cast = {.label = "a cast", .functor = "kiln::cast", .typed = true, .cost = 1};
static const kiln__function choose = {.label = "a choice", .functor = "kiln::choose", .cost = 1};

void kiln__builder_end(kiln__builder *builder) {
    for (size_t i = 0; i < builder->count; i++)
        kiln__node_release(builder->graph, builder->held[i]);
    if (builder->held != builder->few)
        free(builder->held);
    kiln__builder_begin(builder, builder->graph);
}

bool kiln__builder_grow(kiln__builder *builder) {
    kiln__node **held = malloc(2 * builder->capacity * sizeof(kiln__node *));
    if (!held)
        return !kiln__fail_memory();
    memcpy(held, builder->held, builder->count * sizeof(kiln__node *));
    if (builder->held != builder->few)
        free(builder->held);
    builder->held = held;
    builder->capacity *= 2;
    return true;
}

kiln__node *kiln__make(kiln__builder *builder, const kiln__form *form, int count, kiln__node *const *inputs) {
    for (int i = 0; i < count; i++)
        if (!inputs[i])
            return NULL;
    return form->type ? kiln__hold(builder, kiln__node_new(builder->graph, form, count, inputs)) : NULL;
}

/* ---- Shapes ---- */

static kiln__form shaped(const kiln__form *shape, kiln__op op, const kiln__type *type) {
    kiln__form form = kiln__form_like(shape, op);
    form.type = type;
    return form;
}

kiln__form kiln__vector_shape(int64_t length) { return (kiln__form){.rank = 1, .dims = {length}}; }

kiln__form kiln__shape_without(const kiln__form *form, int axis) {
    kiln__form shape = {.type = form->type};
    for (int from = 0; from < form->rank; from++)
        if (from != axis)
            shape.dims[shape.rank++] = form->dims[from];
    return shape;
}

kiln__form kiln__shape_with(const kiln__form *form, int axis, int64_t extent) {
    kiln__form shape = {.type = form->type, .rank = (int16_t)(form->rank + 1)};
    for (int to = 0; to < shape.rank; to++)
        shape.dims[to] = to == axis ? extent : form->dims[to - (to > axis)];
    return shape;
}

bool kiln__shape_widen(kiln__form *shape, const kiln__form *other) {
    if (other->rank == 0 || kiln__same_shape(shape, other))
        return true;
    if (shape->rank == 0) {
        shape->rank = other->rank;
        memcpy(shape->dims, other->dims, sizeof shape->dims);
        return true;
    }
    while (shape->rank < other->rank) {
        memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof *shape->dims);
        shape->dims[0] = 1;
    }
    int64_t *dims = shape->dims + shape->rank - other->rank;
    for (int axis = 0; axis < other->rank; axis++) {
        if (dims[axis] == 1)
            dims[axis] = other->dims[axis];
        else if (other->dims[axis] != 1 && other->dims[axis] != dims[axis])
            return false;
    }
    return true;
}

/* ---- Sources ---- */

kiln__node *kiln__blank(kiln__builder *builder, const kiln__form *like) {
    kiln__form form = kiln__form_like(like, KILN__STORED);
    return kiln__make(builder, &form, 0, NULL);
}

kiln__node *kiln__scalar(kiln__builder *builder, const kiln__type *type, const kiln_arg *value) {
    return type ? kiln__hold(builder, kiln__node_scalar(builder->graph, type, value)) : NULL;
}

kiln__node *kiln__integer(kiln__builder *builder, const kiln__type *type, int64_t value) {
    return kiln__scalar(builder, type, KILN__ARG(value));
}

kiln__node *kiln__position(kiln__builder *builder, const kiln__type *type, const kiln__form *shape) {
    kiln__form form = shaped(shape, KILN__POSITION, type);
    return kiln__make(builder, &form, 0, NULL);
}

kiln__node *kiln__index_along(kiln__builder *builder, const kiln__type *type, const kiln__form *shape,
                              int axis) {
    kiln__form line = {.rank = shape->rank};
    for (int other = 0; other < shape->rank; other++)
        line.dims[other] = other == axis ? shape->dims[axis] : 1;
    return kiln__position(builder, type, &line);
}

/* ---- Index changes ---- */

kiln__node *kiln__reshape(kiln__builder *builder, kiln__node *a, const kiln__form *shape) {
    if (!a || kiln__same_shape(&a->form, shape))
        return a;
    kiln__form form = shaped(shape, KILN__RESHAPE, a->form.type);
    return kiln__make(builder, &form, 1, &a);
}

kiln__node *kiln__ravel(kiln__builder *builder, kiln__node *a) {
    if (!a || a->form.rank == 1)
        return a;
    kiln__form form = kiln__form_like(&a->form, KILN__RESHAPE);
    memset(form.dims, 0, sizeof form.dims);
    form.dims[0] = a->size;
    form.rank = 1;
    return kiln__make(builder, &form, 1, &a);
}

kiln__node *kiln__broadcast(kiln__builder *builder, kiln__node *a, const kiln__form *shape) {
    if (!a || kiln__same_shape(&a->form, shape))
        return a;
    kiln__form form = shaped(shape, KILN__BROADCAST, a->form.type), widened = form;
    if (!kiln__shape_widen(&widened, &a->form) || !kiln__same_shape(&widened, &form))
        return kiln__reject("%s does not broadcast to %s", kiln__form_label(&a->form).text,
                            kiln__form_label(&form).text);
    return kiln__make(builder, &form, 1, &a);
}

kiln__node *kiln__slice(kiln__builder *builder, kiln__node *a, int axis, int64_t start, int64_t count,
                        int64_t step) {
    if (count <= 1)
        step = 1;
    if (!a || (count == a->form.dims[axis] && step == 1))
        return a;
    kiln__form form = kiln__form_like(&a->form, KILN__SLICE);
    form.axis = (int16_t)axis;
    form.dims[axis] = count;
    form.start = start;
    form.step = step;
    return kiln__make(builder, &form, 1, &a);
}

kiln__node *kiln__roll(kiln__builder *builder, kiln__node *a, int axis, int64_t shift) {
    if (!a || a->size == 0)
        return a;
    int64_t extent = a->form.dims[axis], back = shift > -extent && shift < extent ? shift : shift % extent;
    if (back == 0)
        return a;
    int64_t forward = back < 0 ? -back : extent - back;
    kiln__form form = kiln__form_like(&a->form, KILN__ROLL);
    form.axis = (int16_t)axis;
    form.start = forward <= extent / 2 ? forward : forward - extent;
    return kiln__make(builder, &form, 1, &a);
}

kiln__node *kiln__concatenate(kiln__builder *builder, kiln__node *a, kiln__node *b, int axis) {
    if (!a || !b)
        return NULL;
    if (a->form.dims[axis] == 0 || b->form.dims[axis] == 0)
        return a->form.dims[axis] ? a : b;
    kiln__form form = kiln__form_like(&a->form, KILN__CONCATENATE);
    form.axis = (int16_t)axis;
    form.dims[axis] += b->form.dims[axis];
    return kiln__make(builder, &form, KILN__NODES(a, b));
}

/* The shape of a[indices]. */
static bool indexed_shape(const kiln__node *a, const kiln__node *indices, kiln__form *form) {
    if (!kiln__type_is_integer(indices->form.type))
        return kiln__reject("the indices must be integers, not %s", kiln__form_label(&indices->form).text);
    int rank = indices->form.rank + a->form.rank - 1;
    if (a->form.rank == 0 || rank > KILN_MAX_RANK)
        return kiln__reject("%s cannot be indexed by %s: %s", kiln__form_label(&a->form).text,
                            kiln__form_label(&indices->form).text,
                            a->form.rank ? "the result would have more than 8 axes" : "it has no axis");
    *form = shaped(&indices->form, KILN__GATHER, a->form.type);
    for (int axis = 1; axis < a->form.rank; axis++)
        form->dims[form->rank++] = a->form.dims[axis];
    return true;
}

static kiln__node *refuse_empty_axis(const kiln__node *a) {
    kiln__fail(KILN_ERROR_INDEX, "every index is out of range for %s", kiln__form_label(&a->form).text);
    return NULL;
}

kiln__node *kiln__gather(kiln__builder *builder, kiln__node *a, kiln__node *indices, bool trusted) {
    kiln__form form;
    if (!a || !indices || !indexed_shape(a, indices, &form))
        return NULL;
    if (a->form.dims[0] == 0 && indices->size > 0)
        return refuse_empty_axis(a);
    form.mode = trusted ? KILN__TRUSTED : 0;
    return kiln__make(builder, &form, KILN__NODES(a, indices));
}

/* ---- Element by element ---- */

static kiln__node *refuse_shapes(const kiln__function *fn, int misfit, kiln__node *const *inputs) {
    const kiln__form *second = &inputs[misfit]->form, *first = second;
    for (int i = misfit - 1; i >= 0; i--) {
        kiln__form both = inputs[i]->form;
        if (!kiln__takes_whole(fn, i) && !kiln__shape_widen(&both, second))
            first = &inputs[i]->form;
    }
    return kiln__reject("the shapes of %s and %s do not broadcast, in %s", kiln__form_label(first).text,
                        kiln__form_label(second).text, fn->label);
}

kiln__node *kiln__apply(kiln__builder *builder, const kiln__function *fn, const kiln__type *result, int count,
                        kiln__node *const *inputs) {
    if (!fn)
        return NULL;
    kiln__form form = {.type = result, .fn = kiln__function_code(fn), .op = KILN__APPLY};
    for (int i = 0; i < count; i++) {
        if (!inputs[i])
            return NULL;
        if (!kiln__takes_whole(fn, i) && !kiln__shape_widen(&form, &inputs[i]->form))
            return refuse_shapes(fn, i, inputs);
    }
    return kiln__make(builder, &form, count, inputs);
}

kiln__node *kiln__field_of(kiln__builder *builder, kiln__node *a, const kiln__field *field) {
    if (!a)
        return NULL;
    kiln__form form = shaped(&a->form, KILN__FIELD, field->type);
    form.field = field;
    if (field->length && form.rank == KILN_MAX_RANK)
        return kiln__reject("the array field \"%s\" would give more than 8 axes", field->name);
    if (field->length)
        form.dims[form.rank++] = (int64_t)field->length;
    return kiln__make(builder, &form, 1, &a);
}

kiln__node *kiln__cast(kiln__builder *builder, kiln__node *a, const kiln__type *type) {
    if (!a || !type)
        return NULL;
    if (a->form.type->same == type->same)
        return a;
    if (!kiln__type_is_arithmetic(a->form.type) || !kiln__type_is_arithmetic(type))
        return kiln__reject("%s cannot be cast to %s: both must be arithmetic types", a->form.type->name,
                            type->name);
    return kiln__apply(builder, &cast, type, 1, &a);
}

kiln__node *kiln__select(kiln__builder *builder, kiln__node *condition, kiln__node *yes, kiln__node *no) {
    return yes ? kiln__apply(builder, &choose, yes->form.type, KILN__NODES(condition, yes, no)) : NULL;
}

/* ---- Collectives ---- */

static kiln__form collective(const kiln__form *shape, kiln__op op, const kiln__function *fn, int axis) {
    kiln__form form = kiln__form_like(shape, op);
    form.fn = kiln__function_code(fn);
    form.axis = (int16_t)axis;
    return form;
}

kiln__node *kiln__fold(kiln__builder *builder, const kiln__function *fn, kiln__node *a, int axis) {
    if (!a || !fn)
        return NULL;
    kiln__form shape = kiln__shape_without(&a->form, axis), form = collective(&shape, KILN__FOLD, fn, axis);
    return a->form.dims[axis] == 1 ? kiln__reshape(builder, a, &shape) : kiln__make(builder, &form, 1, &a);
}

kiln__node *kiln__scan(kiln__builder *builder, const kiln__function *fn, kiln__node *a, kiln__node *init,
                       int axis, int mode) {
    if (!a || !fn)
        return NULL;
    kiln__form form = collective(&a->form, KILN__SCAN, fn, axis);
    form.mode = (int16_t)mode;
    return kiln__make(builder, &form, init ? 2 : 1, (kiln__node *[]){a, init});
}

kiln__node *kiln__scatter(kiln__builder *builder, const kiln__function *fn, kiln__node *base,
                          kiln__node *indices, kiln__node *values, kiln__node *mask) {
    kiln__form places;
    if (!fn || !base || !indices || !indexed_shape(base, indices, &places))
        return NULL;
    kiln__node *inputs[] = {base, indices, kiln__broadcast(builder, values, &places),
                            mask ? kiln__broadcast(builder, mask, &indices->form) : NULL};
    if (!inputs[2] || (mask && !inputs[3]))
        return NULL;
    if (inputs[2]->size == 0)
        return base;
    if (base->size == 0)
        return mask ? base : refuse_empty_axis(base);
    kiln__form form = collective(&base->form, KILN__SCATTER, fn, 0);
    return kiln__make(builder, &form, mask ? 4 : 3, inputs);
}
