/* Gives an operation its elements through an index change whose rows are not the operation's own, so that
 * every skeleton meets divisions, edges and checks in the middle of its vectors. */
#ifndef KILN_TESTS_RANDOM_DISGUISE_H
#define KILN_TESTS_RANDOM_DISGUISE_H

#include "random/program.h"

static kiln_array *stored(kiln_array *a) { return kiln_eval(a) == KILN_OK ? a : NULL; }

static int64_t any_factor(int64_t size) {
    int64_t factor = 1 + below(one_in(2) ? 40 : size);
    while (size % factor)
        factor--;
    return factor;
}

/* Stores a changed matrix, and leaves the way back lazy. */
static kiln_array *there_and_back(kiln_array *m, int way, int axis, int64_t extent) {
    int64_t cut = below(extent);
    switch (way) {
    case 0: return kiln_transpose(stored(kiln_transpose(m)));
    case 1: return kiln_reverse(stored(kiln_reverse(m, axis)), axis);
    case 2: return kiln_roll(stored(kiln_roll(m, axis, cut)), axis, -cut);
    case 3: return kiln_slice(stored(kiln_concatenate(axis, m, m)), axis, extent, KILN_END, 1);
    case 4: return kiln_pick(stored(kiln_replicate(m, axis + 1, 3)), axis + 1, 1);
    case 5:
        return kiln_concatenate(axis, stored(kiln_slice(m, axis, 0, cut, 1)),
                                stored(kiln_slice(m, axis, cut, KILN_END, 1)));
    default:
        return kiln_gather(
            stored(kiln_reverse(m, 0)),
            kiln_reverse(kiln_iota(program.dev, "int", KILN_SHAPE(kiln_shape_of(m).dims[0])), 0));
    }
}

/* The same elements as `a`, which has some. */
static value *disguised(const value *a) {
    int64_t factor = any_factor(a->is.size);
    kiln_shape matrix =
        one_in(2) ? KILN_SHAPE(a->is.size / factor, factor) : KILN_SHAPE(factor, a->is.size / factor);
    int way = (int)below(7), axis = !one_in(4);
    kiln_scope *scope = kiln_scope_begin(program.dev);
    kiln_array *same = kiln_reshape(
        there_and_back(kiln_reshape(a->array, matrix), way, axis, matrix.dims[axis]), a->is.shape);
    kiln_keep(same);
    kiln_scope_end(scope);
    return VALUE(same, a->is, "disguise v%d as %s, way %d on %d", a->id, shape_text(matrix), way, axis);
}

#endif
