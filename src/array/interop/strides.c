/* Strided memory as a view of a stored array. Strides that nest, as those of any transposed, sliced or
 * broadcast array mostly do, become kiln's own views, which the planner can tile and vectorise. Any others
 * become a gather. */
#include "array/interop/interop.h"

#include <stdlib.h>

bool kiln__layout_measure(const kiln__node *array, const int64_t *strides, kiln__layout *layout) {
    const kiln__form *form = &array->form;
    const int64_t most = INT64_MAX / 4 / KILN__MAX_ELEMENT_BYTES;
    *layout = (kiln__layout){strides, 0, strides && array->size ? 1 : array->size, true};
    for (int axis = 0; axis < form->rank && strides && array->size; axis++) {
        int64_t reach;
        if (form->dims[axis] == 1)
            continue;
        if (__builtin_mul_overflow(form->dims[axis] - 1, strides[axis], &reach) || reach > most ||
            reach < -most || (layout->span += llabs(reach)) > most)
            return kiln__reject("the stride of axis %d reaches beyond any memory", axis);
        layout->before += reach < 0 ? -reach : 0;
        layout->row_major &= strides[axis] == kiln__extent(form, axis + 1, form->rank);
    }
    return true;
}

static kiln__node *stored(kiln__builder *builder, kiln__form form, const kiln__type *type,
                          kiln__buffer *buffer) {
    form.type = type;
    kiln__node *node = kiln__make(builder, &form, 0, NULL);
    if (node)
        node->buffer = kiln__buffer_retain(buffer);
    return node;
}

static kiln__node *gathered(kiln__builder *builder, const kiln__form *form, const kiln__layout *layout,
                            kiln__buffer *buffer) {
    const kiln__type *type = kiln__counter_type(layout->span);
    kiln__node *place = kiln__integer(builder, type, layout->before);
    for (int axis = 0; axis < form->rank; axis++) {
        kiln__node *stride = kiln__integer(builder, type, form->dims[axis] > 1 ? layout->strides[axis] : 0);
        place = kiln__arithmetic(
            builder, "+", place,
            kiln__arithmetic(builder, "*", kiln__index_along(builder, type, form, axis), stride));
    }
    return kiln__gather(builder, stored(builder, kiln__vector_shape(layout->span), form->type, buffer), place,
                        true);
}

/* The axes along which the address changes, from the widest step to the narrowest. */
typedef struct nest {
    int count, axes[KILN_MAX_RANK];
    int64_t steps[KILN_MAX_RANK];
} nest;

static nest sort_axes(const kiln__form *form, const int64_t *strides) {
    nest n = {0};
    for (int axis = 0; axis < form->rank; axis++) {
        if (form->dims[axis] == 1 || strides[axis] == 0)
            continue;
        int at = n.count++;
        for (; at > 0 && n.steps[at - 1] < llabs(strides[axis]); at--) {
            n.axes[at] = n.axes[at - 1];
            n.steps[at] = n.steps[at - 1];
        }
        n.axes[at] = axis;
        n.steps[at] = llabs(strides[axis]);
    }
    return n;
}

/* The row-major array that the elements are a slice of, if there is one. Its end may lie beyond the memory,
 * where no element of the slice does. */
static bool find_parent(const kiln__form *form, const nest *n, int64_t span, kiln__form *parent) {
    *parent = (kiln__form){.rank = (int16_t)n->count};
    for (int k = 0; k < n->count; k++) {
        int64_t extent = form->dims[n->axes[k]], unit = k == n->count - 1 ? 1 : n->steps[k];
        int64_t room = k > 0 ? n->steps[k - 1] : (span + unit - 1) / unit * unit;
        if (room % unit != 0 || (extent - 1) * n->steps[k] >= room)
            return false;
        parent->dims[k] = room / unit;
    }
    return true;
}

kiln__node *kiln__layout_view(kiln__builder *builder, const kiln__form *form, const kiln__layout *layout,
                              kiln__buffer *buffer) {
    if (layout->row_major)
        return stored(builder, *form, form->type, buffer);
    nest n = sort_axes(form, layout->strides);
    kiln__form parent, unrepeated = *form;
    if (!find_parent(form, &n, layout->span, &parent))
        return gathered(builder, form, layout, buffer);

    kiln__node *node = stored(builder, parent, form->type, buffer);
    kiln_shape order = {.rank = 0};
    for (int axis = 0; axis < form->rank; axis++) {
        int k = 0;
        while (k < n.count && n.axes[k] != axis)
            k++;
        if (k == n.count) {
            unrepeated.dims[axis] = 1;
            continue;
        }
        int64_t extent = form->dims[axis], step = k == n.count - 1 ? n.steps[k] : 1;
        node = layout->strides[axis] > 0 ? kiln__slice(builder, node, k, 0, extent, step)
                                         : kiln__slice(builder, node, k, (extent - 1) * step, extent, -step);
        order.dims[order.rank++] = k;
    }
    node = node ? kiln__permute(builder, node, &order) : NULL;
    return kiln__broadcast(builder, kiln__reshape(builder, node, &unrepeated), form);
}
