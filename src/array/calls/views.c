/* Calls that only change where elements stand. */
#include "array/calls/call.h"

#include <inttypes.h>

static kiln__node *reshape(kiln__builder *builder, kiln__node *a, const kiln_shape *wanted) {
    if (!a || !wanted)
        return a ? kiln__reject("the shape is NULL") : NULL;
    kiln_shape shape = *wanted;
    int free_axis = -1;
    for (int axis = 0; axis < shape.rank && axis < KILN_MAX_RANK && free_axis < 0; axis++)
        if (shape.dims[axis] == -1)
            shape.dims[free_axis = axis] = 1;
    kiln__form form;
    if (!kiln__shape_read(&shape, &form))
        return NULL;
    int64_t size = 1;
    bool overflows = false;
    for (int axis = 0; axis < form.rank; axis++)
        overflows |= __builtin_mul_overflow(size, form.dims[axis], &size);
    if (free_axis >= 0)
        form.dims[free_axis] = !overflows && size && a->size % size == 0 ? a->size / size : -1;
    form.type = a->form.type;
    if (overflows || (free_axis >= 0 ? form.dims[free_axis] < 0 : size != a->size))
        return kiln__reject("%s has %" PRId64 " elements, which do not fill %s",
                            kiln__form_label(&a->form).text, a->size, kiln__form_label(&form).text);
    return kiln__reshape(builder, a, &form);
}

kiln_array *kiln_reshape_v(kiln_array *a, const kiln_shape *shape) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_reshape", a))
        return NULL;
    return kiln__call_give_view(&call, reshape(&call.builder, kiln__call_array(&call, a), shape));
}

kiln__node *kiln__permute(kiln__builder *builder, kiln__node *a, const kiln_shape *axes) {
    if (!axes || axes->rank != a->form.rank)
        return kiln__reject("%s has %d axes, but the order lists %d", kiln__form_label(&a->form).text,
                            a->form.rank, axes ? axes->rank : 0);
    kiln__form form = kiln__form_like(&a->form, KILN__PERMUTE);
    unsigned taken = 0;
    int last_long_axis = -1;
    bool moves = false;
    for (int to = 0; to < form.rank; to++) {
        int from = (int)axes->dims[to];
        if (from != axes->dims[to])
            return kiln__reject("axis %" PRId64 " is out of range", axes->dims[to]);
        if (!kiln__axis_read(a, form.rank, &from))
            return NULL;
        if (taken & 1U << from)
            return kiln__reject("the order lists axis %d twice", from);
        taken |= 1U << from;
        form.order[to] = (int16_t)from;
        form.dims[to] = a->form.dims[from];
        if (form.dims[to] != 1) {
            moves |= from < last_long_axis;
            last_long_axis = from;
        }
    }
    return moves ? kiln__make(builder, &form, 1, &a) : kiln__reshape(builder, a, &form);
}

kiln_array *kiln_permute_v(kiln_array *a, const kiln_shape *axes) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_permute", a))
        return NULL;
    kiln__node *node = kiln__call_array(&call, a);
    return kiln__call_give_view(&call, node ? kiln__permute(&call.builder, node, axes) : NULL);
}

kiln_array *kiln_transpose(kiln_array *a) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_transpose", a))
        return NULL;
    kiln__node *node = kiln__call_array(&call, a);
    kiln_shape axes = {.rank = node ? node->form.rank : 0};
    for (int axis = 0; axis < axes.rank; axis++)
        axes.dims[axis] = axes.rank - 1 - axis;
    return kiln__call_give_view(&call, node ? kiln__permute(&call.builder, node, &axes) : NULL);
}

/* Begins a call on one axis of `a`, or on a place between axes if it is `inserting`. NULL ends the call. */
static kiln__node *begin_on_axis(kiln__call *call, const char *name, kiln_array *a, int *axis,
                                 bool inserting) {
    if (!KILN__CALL_ON(call, name, a))
        return NULL;
    kiln__node *node = kiln__call_array(call, a);
    if (node && kiln__axis_read(node, node->form.rank + inserting, axis))
        return node;
    kiln__call_give(call, NULL);
    return NULL;
}

/* Python's rule: a bound counts from the end if it is negative, and then stays within [low, low + extent]. */
static int64_t slice_bound(int64_t bound, int64_t missing, int64_t extent, int64_t low) {
    if (bound == KILN_END)
        return missing;
    bound += bound < 0 ? extent : 0;
    return bound < low ? low : bound > low + extent ? low + extent : bound;
}

static kiln__node *slice(kiln__builder *builder, kiln__node *a, int axis, int64_t start, int64_t stop,
                         int64_t step) {
    if (step == 0)
        return kiln__reject("the step is zero");
    step = step == KILN_END ? 1 : step;
    int64_t extent = a->form.dims[axis], low = step > 0 ? 0 : -1;
    start = slice_bound(start, step > 0 ? 0 : extent - 1, extent, low);
    stop = slice_bound(stop, step > 0 ? extent : -1, extent, low);
    int64_t distance = step > 0 ? stop - start : start - stop;
    int64_t count = distance > 0 ? (distance - 1) / (step > 0 ? step : -step) + 1 : 0;
    return kiln__slice(builder, a, axis, start, count, step);
}

kiln_array *kiln_slice(kiln_array *a, int axis, int64_t start, int64_t stop, int64_t step) {
    kiln__call call;
    kiln__node *node = begin_on_axis(&call, "kiln_slice", a, &axis, false);
    return node ? kiln__call_give_view(&call, slice(&call.builder, node, axis, start, stop, step)) : NULL;
}

kiln_array *kiln_reverse(kiln_array *a, int axis) {
    kiln__call call;
    kiln__node *node = begin_on_axis(&call, "kiln_reverse", a, &axis, false);
    return node ? kiln__call_give_view(&call, slice(&call.builder, node, axis, KILN_END, KILN_END, -1))
                : NULL;
}

kiln_array *kiln_pick(kiln_array *a, int axis, int64_t index) {
    kiln__call call;
    kiln__node *node = begin_on_axis(&call, "kiln_pick", a, &axis, false);
    if (!node)
        return NULL;
    int64_t extent = node->form.dims[axis];
    if (index < -extent || index >= extent)
        return kiln__call_give(&call, kiln__reject("index %" PRId64 " is out of range for axis %d of %s",
                                                   index, axis, kiln__form_label(&node->form).text));
    kiln__form shape = kiln__shape_without(&node->form, axis);
    kiln__node *one = kiln__slice(&call.builder, node, axis, index < 0 ? index + extent : index, 1, 1);
    return kiln__call_give_view(&call, kiln__reshape(&call.builder, one, &shape));
}

kiln_array *kiln_roll(kiln_array *a, int axis, int64_t shift) {
    kiln__call call;
    kiln__node *node = begin_on_axis(&call, "kiln_roll", a, &axis, false);
    return node ? kiln__call_give_view(&call, kiln__roll(&call.builder, node, axis, shift)) : NULL;
}

kiln_array *kiln_replicate(kiln_array *a, int axis, int64_t count) {
    kiln__call call;
    kiln__node *node = begin_on_axis(&call, "kiln_replicate", a, &axis, true);
    if (!node)
        return NULL;
    if (count < 0 || node->form.rank == KILN_MAX_RANK)
        return kiln__call_give(&call, kiln__reject("%s cannot take one more axis, of extent %" PRId64 "%s",
                                                   kiln__form_label(&node->form).text, count,
                                                   count < 0 ? "" : ": the most is 8"));
    kiln__form once = kiln__shape_with(&node->form, axis, 1),
               many = kiln__shape_with(&node->form, axis, count);
    return kiln__call_give_view(
        &call, kiln__broadcast(&call.builder, kiln__reshape(&call.builder, node, &once), &many));
}

kiln_array *kiln_broadcast_v(kiln_array *a, const kiln_shape *shape) {
    kiln__call call;
    kiln__form form;
    if (!KILN__CALL_ON(&call, "kiln_broadcast", a))
        return NULL;
    kiln__node *node = kiln__shape_read(shape, &form) ? kiln__call_array(&call, a) : NULL;
    return kiln__call_give_view(&call, kiln__broadcast(&call.builder, node, &form));
}

/* A balanced tree, so that a long list is cut into kernels that each copy an element only a few times. */
static kiln__node *concatenate(kiln__call *call, int axis, const kiln__node *first, size_t count,
                               kiln_array *const *arrays) {
    if (count > 1) {
        kiln__node *left = concatenate(call, axis, first, count / 2, arrays);
        kiln__node *right =
            left ? concatenate(call, axis, first, count - count / 2, arrays + count / 2) : NULL;
        return kiln__concatenate(&call->builder, left, right, axis);
    }
    kiln__node *part = kiln__call_array(call, arrays[0]);
    bool fits =
        !part || (part->form.type->same == first->form.type->same && part->form.rank == first->form.rank);
    for (int other = 0; part && other < first->form.rank; other++)
        fits &= other == axis || part->form.dims[other] == first->form.dims[other];
    return fits ? part
                : kiln__reject("%s and %s cannot be joined along axis %d",
                               kiln__form_label(&first->form).text, kiln__form_label(&part->form).text, axis);
}

kiln_array *kiln_concatenate_v(int axis, size_t count, kiln_array *const *arrays) {
    kiln__call call;
    if (!kiln__call_on_arrays(&call, "kiln_concatenate", count, arrays))
        return NULL;
    const kiln__node *first = kiln__call_array(&call, arrays[0]);
    bool sound = first && kiln__axis_read(first, first->form.rank, &axis);
    return kiln__call_give(&call, sound ? concatenate(&call, axis, first, count, arrays) : NULL);
}

kiln_array *kiln_gather_v(kiln_array *a, const kiln_arg *indices) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_gather", a, *kiln__given(indices)))
        return NULL;
    kiln__node *source = kiln__call_array(&call, a);
    kiln__node *places = source ? kiln__call_indices(&call, kiln__given(indices)) : NULL;
    return kiln__call_give(&call, kiln__gather(&call.builder, source, places, false));
}
