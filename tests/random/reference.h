/* The array operations as plain serial loops. Their memory lasts until free_tensors. */
#ifndef KILN_TESTS_RANDOM_REFERENCE_H
#define KILN_TESTS_RANDOM_REFERENCE_H

#include "random/elements.h"

typedef struct tensor {
    type type;
    kiln_shape shape;
    int64_t size;
    element *at;
} tensor;

enum { MAX_TENSORS = 2048 };
static element *tensors[MAX_TENSORS];
static int tensor_count;

static tensor new_tensor(type t, kiln_shape shape) {
    assert_in_range(tensor_count, 0, MAX_TENSORS - 1);
    tensors[tensor_count] = must_allocate(elements_in(shape), sizeof(element));
    return (tensor){t, shape, elements_in(shape), tensors[tensor_count++]};
}

static void free_tensors(void) {
    while (tensor_count)
        free(tensors[--tensor_count]);
}

/* ---- Shapes ---- */

static int64_t extent_of(kiln_shape shape, int from, int to) {
    int64_t extent = 1;
    for (int axis = from; axis < to; axis++)
        extent *= shape.dims[axis];
    return extent;
}

/* `shape` with `count` axes at `axis` replaced by those of `with`. */
static kiln_shape spliced(kiln_shape shape, int axis, int count, kiln_shape with) {
    kiln_shape result = {0, {0}};
    for (int k = 0; k < axis; k++)
        result.dims[result.rank++] = shape.dims[k];
    for (int k = 0; k < with.rank; k++)
        result.dims[result.rank++] = with.dims[k];
    for (int k = axis + count; k < shape.rank; k++)
        result.dims[result.rank++] = shape.dims[k];
    return result;
}

static kiln_shape without_axis(kiln_shape shape, int axis) { return spliced(shape, axis, 1, KILN_SHAPE()); }

static bool broadcasts_to(kiln_shape from, kiln_shape to) {
    bool fits = from.rank <= to.rank;
    for (int k = 0; fits && k < from.rank; k++)
        fits = from.dims[k] == 1 || from.dims[k] == to.dims[to.rank - from.rank + k];
    return fits;
}

static bool same_shape(kiln_shape a, kiln_shape b) { return broadcasts_to(a, b) && broadcasts_to(b, a); }

static tensor reshaped(tensor a, kiln_shape shape) { return (tensor){a.type, shape, a.size, a.at}; }

static int64_t row_count(tensor a, int axis) { return elements_in(without_axis(a.shape, axis)); }

/* A row is one line of elements along `axis`. */
static element *cell(tensor a, int axis, int64_t row, int64_t column) {
    int64_t inner = extent_of(a.shape, axis + 1, a.shape.rank);
    return &a.at[(row / inner * a.shape.dims[axis] + column) * inner + row % inner];
}

/* ---- Index changes ---- */

static tensor strided(tensor a, kiln_shape shape, const int64_t *strides) {
    tensor result = new_tensor(a.type, shape);
    for (int64_t i = 0; i < result.size; i++) {
        int64_t from = 0, rest = i;
        for (int axis = shape.rank - 1; axis >= 0; rest /= shape.dims[axis--])
            from += rest % shape.dims[axis] * strides[axis];
        result.at[i] = a.at[from];
    }
    return result;
}

static tensor broadcast(tensor a, kiln_shape shape) {
    int64_t strides[KILN_MAX_RANK] = {0};
    for (int k = 0; k < a.shape.rank; k++)
        strides[shape.rank - a.shape.rank + k] =
            a.shape.dims[k] == 1 ? 0 : extent_of(a.shape, k + 1, a.shape.rank);
    return a.size == elements_in(shape) ? reshaped(a, shape) : strided(a, shape, strides);
}

static tensor permute(tensor a, kiln_shape axes) {
    int64_t strides[KILN_MAX_RANK] = {0};
    kiln_shape shape = a.shape;
    for (int k = 0; k < shape.rank; k++) {
        shape.dims[k] = a.shape.dims[axes.dims[k]];
        strides[k] = extent_of(a.shape, (int)axes.dims[k] + 1, shape.rank);
    }
    return strided(a, shape, strides);
}

/* NumPy's take. */
static tensor take(tensor a, int axis, tensor indices) {
    tensor result = new_tensor(a.type, spliced(a.shape, axis, 1, KILN_SHAPE(indices.size)));
    for (int64_t row = 0, rows = row_count(a, axis); row < rows; row++)
        for (int64_t i = 0; i < indices.size; i++)
            *cell(result, axis, row, i) = *cell(a, axis, row, indices.at[i].number);
    return reshaped(result, spliced(a.shape, axis, 1, indices.shape));
}

/* `count` columns from `first` on, `step` apart, round the end. */
static tensor take_run(tensor a, int axis, int64_t first, int64_t step, int64_t count) {
    tensor indices = new_tensor(INT64, KILN_SHAPE(count));
    for (int64_t i = 0, length = a.shape.dims[axis]; i < count; i++)
        indices.at[i].number = ((first + i * step) % length + length) % length;
    return take(a, axis, indices);
}

static tensor concatenate(tensor a, tensor b, int axis) {
    int64_t first = a.shape.dims[axis], length = first + b.shape.dims[axis];
    tensor result = new_tensor(a.type, spliced(a.shape, axis, 1, KILN_SHAPE(length)));
    for (int64_t row = 0, rows = row_count(a, axis); row < rows; row++)
        for (int64_t i = 0; i < length; i++)
            *cell(result, axis, row, i) = i < first ? *cell(a, axis, row, i) : *cell(b, axis, row, i - first);
    return result;
}

/* ---- Folds and scans. `init` is NULL, or has an element for each row. ---- */

static tensor fold(combiner op, const tensor *init, tensor a, int axis) {
    tensor result = new_tensor(a.type, without_axis(a.shape, axis));
    for (int64_t row = 0; row < result.size; row++) {
        result.at[row] = init ? init->at[row] : *cell(a, axis, row, 0);
        for (int64_t i = !init; i < a.shape.dims[axis]; i++)
            result.at[row] = combine(op, a.type, result.at[row], *cell(a, axis, row, i));
    }
    return result;
}

static tensor scan(combiner op, const tensor *init, tensor a, int axis, int mode) {
    bool reverse = mode & KILN_REVERSE, inclusive = (mode & ~KILN_REVERSE) == KILN_INCLUSIVE;
    int64_t length = a.shape.dims[axis], results = length + ((mode & KILN_WITH_TOTAL) != 0);
    tensor result = new_tensor(a.type, spliced(a.shape, axis, 1, KILN_SHAPE(results)));
    for (int64_t row = 0, rows = row_count(a, axis); row < rows; row++) {
        element total = init ? init->at[row] : (element){0};
        for (int64_t k = 0; k < results; k++) {
            element before = total;
            if (k < length) {
                element next = *cell(a, axis, row, reverse ? length - 1 - k : k);
                total = !init && k == 0 ? next
                        : reverse       ? combine(op, a.type, next, total)
                                        : combine(op, a.type, total, next);
            }
            *cell(result, axis, row, reverse ? results - 1 - k : k) = inclusive ? total : before;
        }
    }
    return result;
}

enum { FOLD_MODE = -1 };

/* Each segment's scan, or its fold, one after another along the last axis. `init` is one for all. */
static tensor over_segments(combiner op, const element *init, tensor a, tensor offsets, int mode) {
    int axis = a.shape.rank - 1;
    int64_t segments = offsets.size - 1, covered = offsets.at[segments].number - offsets.at[0].number;
    int64_t length = mode == FOLD_MODE ? segments : covered + (mode & KILN_WITH_TOTAL ? segments : 0);
    tensor result = new_tensor(a.type, spliced(a.shape, axis, 1, KILN_SHAPE(length)));
    element *out = result.at, first = init ? *init : (element){0};
    tensor start = {a.type, KILN_SHAPE(), 1, &first};
    for (int64_t row = 0, rows = row_count(a, axis); row < rows; row++)
        for (int64_t s = 0; s < segments; s++) {
            int64_t from = offsets.at[s].number, count = offsets.at[s + 1].number - from;
            tensor segment = {a.type, KILN_SHAPE(count), count, cell(a, axis, row, from)};
            tensor part = mode == FOLD_MODE ? fold(op, init ? &start : NULL, segment, 0)
                                            : scan(op, init ? &start : NULL, segment, 0, mode);
            for (int64_t i = 0; i < part.size; i++)
                *out++ = part.at[i];
            free(tensors[--tensor_count]);
        }
    return result;
}

static tensor place_of_best(tensor a, int axis, bool greatest) {
    tensor result = new_tensor(INT64, without_axis(a.shape, axis));
    for (int64_t row = 0; row < result.size; row++)
        for (int64_t i = 1; i < a.shape.dims[axis]; i++) {
            int64_t best = cell(a, axis, row, result.at[row].number)->number,
                    next = cell(a, axis, row, i)->number;
            if (greatest ? next > best : next < best)
                result.at[row].number = i;
        }
    return result;
}

static tensor cast(tensor a, type t) {
    tensor result = new_tensor(t, a.shape);
    for (int64_t i = 0; i < a.size; i++)
        result.at[i] = a.type == t ? a.at[i] : number_as(t, a.at[i].number);
    return result;
}

/* ---- Moving elements ---- */

/* `values` has a row of the base for each index, and `mask` is NULL or has the indices' shape. */
static tensor scatter(combiner op, tensor base, tensor indices, tensor values, const tensor *mask) {
    tensor result = cast(base, base.type);
    int64_t inner = extent_of(base.shape, 1, base.shape.rank);
    for (int64_t i = 0; i < values.size; i++)
        if (!mask || mask->at[i / inner].number) {
            element *target = &result.at[indices.at[i / inner].number * inner + i % inner];
            *target = combine(op, base.type, *target, values.at[i]);
        }
    return result;
}

static tensor compress(tensor mask, tensor a) {
    tensor result = new_tensor(a.type, KILN_SHAPE(a.size));
    int64_t count = 0;
    for (int64_t i = 0; i < a.size; i++)
        if (mask.at[i].number)
            result.at[count++] = a.at[i];
    return (tensor){a.type, KILN_SHAPE(count), count, result.at};
}

static const element *sorted_keys;

static int by_key_then_place(const void *first, const void *second) {
    int64_t i = ((const element *)first)->number, k = ((const element *)second)->number;
    int64_t a = sorted_keys[i].number, b = sorted_keys[k].number;
    return a != b ? (a > b) - (a < b) : (i > k) - (i < k);
}

static tensor argsort(tensor keys) {
    tensor result = new_tensor(INT64, keys.shape);
    int64_t length = keys.shape.dims[keys.shape.rank - 1];
    for (int64_t i = 0; i < keys.size; i++)
        result.at[i].number = i % length;
    for (int64_t at = 0; at < keys.size; at += length) {
        sorted_keys = keys.at + at;
        qsort(result.at + at, (size_t)length, sizeof(element), by_key_then_place);
    }
    return result;
}

static tensor sort_by(tensor keys, tensor values) {
    tensor places = argsort(keys), result = new_tensor(values.type, values.shape);
    for (int64_t i = 0, length = keys.shape.dims[keys.shape.rank - 1]; i < keys.size; i++)
        result.at[i] = values.at[i - i % length + places.at[i].number];
    return result;
}

/* ---- Stencils ---- */

/* Where an index beyond the edge leads, or -1. */
static int64_t bounded(int64_t i, int64_t n, kiln_boundary_kind kind) {
    while (i < 0 || i >= n)
        switch (kind) {
        case KILN_BOUNDARY_CLAMP: return i < 0 ? 0 : n - 1;
        case KILN_BOUNDARY_MIRROR: i = n == 1 ? 0 : i < 0 ? -i : 2 * n - 2 - i; break;
        case KILN_BOUNDARY_WRAP: i += i < 0 ? n : -n; break;
        default: return -1;
        }
    return i;
}

/* The window's element at `place` around position `centre`. Beyond a filled edge it is made from `seed`, with
 * each index mixed in under KILN_BOUNDARY_FUNCTION. */
static element neighbour(tensor a, kiln_shape window, int64_t centre, int64_t place, kiln_boundary_kind kind,
                         uint32_t seed) {
    int64_t position = 0, stride = 1;
    bool inside = true;
    for (int k = window.rank - 1; k >= 0; place /= window.dims[k--]) {
        int64_t n = a.shape.dims[a.shape.rank - window.rank + k];
        int64_t index = centre / stride % n + place % window.dims[k] - window.dims[k] / 2;
        seed = kind == KILN_BOUNDARY_FUNCTION ? mix(seed, (uint32_t)index) : seed;
        index = bounded(index, n, kind);
        inside &= index >= 0;
        position += index * stride;
        stride *= n;
    }
    return inside ? a.at[centre - centre % stride + position] : made_from(a.type, seed);
}

#endif
