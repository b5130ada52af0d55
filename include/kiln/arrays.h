/* Lazy arrays. Part of kiln.h.
 *
 * A `type` is a C name: "float", "uint8_t", "half", "float4", or one from kiln_define. An `fn` is a C
 * function definition whose name may be left out, or one of "+", "-", "*", "/", "min", "max", "&&", "||",
 * "&", "|", "^" and "replace". An input or an `init` is an array, a number or KILN_VALUE(a_struct). A
 * negative axis counts from the end. Shapes and types are checked at the call; nothing runs until a result is
 * needed. */
#ifndef KILN_ARRAYS_H
#define KILN_ARRAYS_H

#ifdef __cplusplus
extern "C" {
#endif

/* Adds types, helpers, macros and includes that later functions and type names on `dev` may use. */
KILN_API kiln_status kiln_define(kiln_device *dev, const char *source);

/* ---- Data in and out ----
 * `bytes` must be the array's size, and a pointer to an arithmetic type must match its elements. The address
 * of such a pointer is refused. The exported forms take that type's name as `pointee`, with a `*` before it
 * for a pointer to it, or NULL for no check. */

/* `data` may be reused as soon as the call returns. */
#define kiln_upload(dev, type, shape, data, bytes)                                                           \
    kiln_upload_v(dev, type, KILN__ADDRESS(shape), data, bytes, KILN__POINTEE(data))
KILN_API kiln_array *kiln_upload_v(kiln_device *dev, const char *type, const kiln_shape *shape,
                                   const void *data, size_t bytes, const char *pointee);

/* Evaluates `a`, copies it out and waits. */
#define kiln_read(a, out, bytes) kiln_read_v(a, out, bytes, KILN__POINTEE(out))
KILN_API kiln_status kiln_read_v(kiln_array *a, void *out, size_t bytes, const char *pointee);

/* Refills `a`. Arrays made from it earlier keep their meaning. */
#define kiln_write(a, data, bytes) kiln_write_v(a, data, bytes, KILN__POINTEE(data))
KILN_API kiln_status kiln_write_v(kiln_array *a, const void *data, size_t bytes, const char *pointee);

/* Launches the work for all the arrays together, so that they share passes, and does not wait. */
#define kiln_eval(...) kiln_eval_v(KILN__ARRAYS(__VA_ARGS__))
KILN_API kiln_status kiln_eval_v(size_t count, kiln_array *const *arrays);

/* The rank is -1 on failure. Asking for a filter's shape evaluates the filter. */
KILN_API kiln_status kiln_shape_of_v(kiln_array *a, kiln_shape *shape);
static inline kiln_shape kiln_shape_of(kiln_array *a) {
    kiln_shape shape = {-1, {0}};
    kiln_shape_of_v(a, &shape);
    return shape;
}

/* The element type's name, which lasts until kiln_close. */
KILN_API const char *kiln_type_of(kiln_array *a);

typedef enum kiln_access { KILN_READ = 1, KILN_WRITE = 2, KILN_READ_WRITE = 3 } kiln_access;

/* Evaluates `a` and gives its contiguous elements' device address, ready on `stream` (NULL is the device's
 * own) and fixed until kiln_return. Array operations on an array that is borrowed for writing fail. */
KILN_API void *kiln_borrow(kiln_array *a, kiln_access access, kiln_stream *stream);
KILN_API kiln_status kiln_return(kiln_array *a, kiln_stream *stream);

/* ---- Ownership ----
 * A handle lives until kiln_release, the end of the scope that it was made in, or kiln_close. */

/* Arrays that were made from `a` keep their meaning. NULL is ignored. */
KILN_API void kiln_release(kiln_array *a);

/* Releases `*a` and puts `next` in its place and its scope. A NULL `next` leaves NULL, and so passes its
 * failure on to whatever uses `*a`. */
KILN_API kiln_status kiln_set(kiln_array **a, kiln_array *next);

/* Scopes nest and belong to a thread. Ending one ends those that are still open inside it. */
KILN_API kiln_scope *kiln_scope_begin(kiln_device *dev);
KILN_API kiln_status kiln_scope_end(kiln_scope *scope);

/* Moves `a` to the scope that encloses its own, and returns it. */
KILN_API kiln_array *kiln_keep(kiln_array *a);

/* From now on only kiln_release ends `a`: from any thread, without waiting, even after kiln_close. */
KILN_API kiln_array *kiln_detach(kiln_array *a);

/* ---- Making arrays ---- */

#define kiln_zeros(dev, type, shape) kiln_zeros_v(dev, type, KILN__ADDRESS(shape))
KILN_API kiln_array *kiln_zeros_v(kiln_device *dev, const char *type, const kiln_shape *shape);

/* `value` is a number, a KILN_VALUE, or an array that broadcasts to `shape`. Like kiln_zeros, it is lazy. */
#define kiln_full(dev, type, shape, value) kiln_full_v(dev, type, KILN__ADDRESS(shape), KILN__ARG(value))
KILN_API kiln_array *kiln_full_v(kiln_device *dev, const char *type, const kiln_shape *shape,
                                 const kiln_arg *value);

/* 0, 1, 2 and so on, in row-major order. */
#define kiln_iota(dev, type, shape) kiln_iota_v(dev, type, KILN__ADDRESS(shape))
KILN_API kiln_array *kiln_iota_v(kiln_device *dev, const char *type, const kiln_shape *shape);

/* Philox4x32-10 keyed by `seed` and counted by the element's position. Uniform floats lie in [0, 1), uniform
 * integers fill their type, and both are the same on every device. Normal values are "float" or "double". */
#define kiln_random_uniform(dev, type, shape, seed)                                                          \
    kiln_random_uniform_v(dev, type, KILN__ADDRESS(shape), seed)
KILN_API kiln_array *kiln_random_uniform_v(kiln_device *dev, const char *type, const kiln_shape *shape,
                                           uint64_t seed);
#define kiln_random_normal(dev, type, shape, seed) kiln_random_normal_v(dev, type, KILN__ADDRESS(shape), seed)
KILN_API kiln_array *kiln_random_normal_v(kiln_device *dev, const char *type, const kiln_shape *shape,
                                          uint64_t seed);

/* kiln_generate(dev, shape, fn, inputs...): `fn` takes one int64_t index for each axis, then the inputs. */
#define kiln_generate(dev, shape, ...)                                                                       \
    kiln_generate_v(dev, KILN__ADDRESS(shape), KILN__HEAD_AND_ARGS(__VA_ARGS__))
KILN_API kiln_array *kiln_generate_v(kiln_device *dev, const kiln_shape *shape, const char *fn, size_t count,
                                     const kiln_arg *inputs);

/* ---- Element by element ---- */

/* A by-value parameter takes one element, and shapes broadcast as in NumPy. A `kiln_view<T, rank>` parameter
 * takes a whole array with checked indices, and a `const T *` takes one unchecked. */
#define kiln_map(fn, ...) kiln_map_v(fn, KILN__ARGS(__VA_ARGS__))
KILN_API kiln_array *kiln_map_v(const char *fn, size_t count, const kiln_arg *inputs);

/* `name` may be a path, as in "position.x". An array field adds a last axis. */
KILN_API kiln_array *kiln_field(kiln_array *a, const char *name);

/* Converts between arithmetic types, as C does. */
KILN_API kiln_array *kiln_cast(kiln_array *a, const char *type);

/* The same values under a handle of their own, which a kernel may write. */
KILN_API kiln_array *kiln_copy(kiln_array *a);

/* ---- Views: never a pass of their own ---- */

/* One extent may be -1, for whatever is left. */
#define kiln_reshape(a, shape) kiln_reshape_v(a, KILN__ADDRESS(shape))
KILN_API kiln_array *kiln_reshape_v(kiln_array *a, const kiln_shape *shape);

/* Reverses the axes. */
KILN_API kiln_array *kiln_transpose(kiln_array *a);

/* Axis k of the result is axis `axes.dims[k]` of `a`: kiln_permute(a, KILN_AXES(2, 0, 1)). */
#define KILN_AXES(...) KILN_SHAPE(__VA_ARGS__)
#define kiln_permute(a, axes) kiln_permute_v(a, KILN__ADDRESS(axes))
KILN_API kiln_array *kiln_permute_v(kiln_array *a, const kiln_shape *axes);

/* Python's a[start:stop:step] along `axis`, with KILN_END for None. */
#define KILN_END INT64_MIN
KILN_API kiln_array *kiln_slice(kiln_array *a, int axis, int64_t start, int64_t stop, int64_t step);

/* Python's a[index] along `axis`, which the result lacks. */
KILN_API kiln_array *kiln_pick(kiln_array *a, int axis, int64_t index);

/* Python's a[::-1] along `axis`. */
KILN_API kiln_array *kiln_reverse(kiln_array *a, int axis);

/* Element i moves to i + shift, round the end. */
KILN_API kiln_array *kiln_roll(kiln_array *a, int axis, int64_t shift);

/* Inserts an axis at `axis`, along which `a` stands `count` times. */
KILN_API kiln_array *kiln_replicate(kiln_array *a, int axis, int64_t count);

/* NumPy's broadcast_to. */
#define kiln_broadcast(a, shape) kiln_broadcast_v(a, KILN__ADDRESS(shape))
KILN_API kiln_array *kiln_broadcast_v(kiln_array *a, const kiln_shape *shape);

/* kiln_concatenate(axis, arrays...), which have one type and agree along every other axis. */
#define kiln_concatenate(axis, ...) kiln_concatenate_v(axis, KILN__ARRAYS(__VA_ARGS__))
KILN_API kiln_array *kiln_concatenate_v(int axis, size_t count, kiln_array *const *arrays);

/* NumPy's a[indices], along axis 0, with indices of any integer type. One that is negative or past the end
 * fails the next read. */
#define kiln_gather(a, indices) kiln_gather_v(a, KILN__ARG(indices))
KILN_API kiln_array *kiln_gather_v(kiln_array *a, const kiln_arg *indices);

/* ---- Folds and scans ----
 * `fn` must be associative, and need not be commutative: operands keep array order. `init` counts once and
 * need not be neutral. It is KILN_NONE, a number, a value, or an array that broadcasts to one for each fold.
 */

/* As an axis: all elements, in row-major order. */
#define KILN_ALL INT32_MIN

#define kiln_fold(fn, init, a, axis) kiln_fold_v(fn, KILN__ARG(init), a, axis)
KILN_API kiln_array *kiln_fold_v(const char *fn, const kiln_arg *init, kiln_array *a, int axis);

/* A scan's mode: one of the first three, with or without `| KILN_REVERSE`, which puts `init` on the right.
 * KILN_WITH_TOTAL gives n + 1 results. It and KILN_EXCLUSIVE need an `init`. */
enum { KILN_INCLUSIVE = 0, KILN_EXCLUSIVE = 1, KILN_WITH_TOTAL = 2, KILN_REVERSE = 4 };

/* Over KILN_ALL the result is a vector. */
#define kiln_scan(fn, init, a, axis, mode) kiln_scan_v(fn, KILN__ARG(init), a, axis, mode)
KILN_API kiln_array *kiln_scan_v(const char *fn, const kiln_arg *init, kiln_array *a, int axis, int mode);

/* m + 1 rising offsets cut the last axis into m segments. Elements outside all segments are left out. */
#define kiln_fold_segments(fn, init, a, offsets) kiln_fold_segments_v(fn, KILN__ARG(init), a, offsets)
KILN_API kiln_array *kiln_fold_segments_v(const char *fn, const kiln_arg *init, kiln_array *a,
                                          kiln_array *offsets);

/* The segments' scans, one after another along the last axis. The call reads the first and the last offset,
 * which give the result's length. */
#define kiln_scan_segments(fn, init, a, offsets, mode)                                                       \
    kiln_scan_segments_v(fn, KILN__ARG(init), a, offsets, mode)
KILN_API kiln_array *kiln_scan_segments_v(const char *fn, const kiln_arg *init, kiln_array *a,
                                          kiln_array *offsets, int mode);

/* NumPy's results and result types. The variance is the population's. */
KILN_API kiln_array *kiln_sum(kiln_array *a, int axis);
KILN_API kiln_array *kiln_mean(kiln_array *a, int axis);
KILN_API kiln_array *kiln_variance(kiln_array *a, int axis);
KILN_API kiln_array *kiln_min(kiln_array *a, int axis);
KILN_API kiln_array *kiln_max(kiln_array *a, int axis);
KILN_API kiln_array *kiln_argmin(kiln_array *a, int axis);
KILN_API kiln_array *kiln_argmax(kiln_array *a, int axis);
KILN_API kiln_array *kiln_any(kiln_array *a, int axis);
KILN_API kiln_array *kiln_all(kiln_array *a, int axis);

/* ---- Moving elements ---- */

/* A new array: `base` with fn(old, value) at each index along axis 0. `fn` must be associative and
 * commutative; under "replace" any one duplicate wins, whole. The `_if` form drops the elements whose "bool"
 * mask is false, and does not check their indices. */
#define kiln_scatter(fn, base, indices, values)                                                              \
    kiln_scatter_v(fn, base, KILN__ARG(indices), KILN__ARG(values), NULL)
#define kiln_scatter_if(fn, base, indices, values, mask)                                                     \
    kiln_scatter_v(fn, base, KILN__ARG(indices), KILN__ARG(values), KILN__ARG(mask))
KILN_API kiln_array *kiln_scatter_v(const char *fn, kiln_array *base, const kiln_arg *indices,
                                    const kiln_arg *values, const kiln_arg *mask);

/* A vector of the elements for which `fn` is true, or whose place in the "bool" `mask` is, in order. */
KILN_API kiln_array *kiln_filter(const char *fn, kiln_array *a);
KILN_API kiln_array *kiln_compress(kiln_array *mask, kiln_array *a);

/* Each element x yields count_fn(x) results, element_fn(x, k) for an int64_t k from 0, in one vector. The
 * call evaluates the counts, which give the result's length. */
KILN_API kiln_array *kiln_expand(const char *count_fn, const char *element_fn, kiln_array *a);

/* Stable and rising along the last axis, NaN last. kiln_argsort gives "int64_t" positions, and kiln_sort_by
 * gives `values`, of any type, in the order of `keys`. */
KILN_API kiln_array *kiln_sort(kiln_array *a);
KILN_API kiln_array *kiln_argsort(kiln_array *a);
KILN_API kiln_array *kiln_sort_by(kiln_array *keys, kiln_array *values);

/* ---- Stencils ---- */

typedef enum kiln_boundary_kind {
    KILN_BOUNDARY_CLAMP,
    KILN_BOUNDARY_MIRROR,
    KILN_BOUNDARY_WRAP,
    KILN_BOUNDARY_FILL,
    KILN_BOUNDARY_FUNCTION
} kiln_boundary_kind;

/* What a window holds beyond the edge. */
typedef struct kiln_boundary {
    uint32_t kind; /* a kiln_boundary_kind */
    kiln_arg fill;
    const char *fn;
} kiln_boundary;

static inline kiln_boundary kiln__boundary(kiln_boundary_kind kind, kiln_arg fill, const char *fn) {
    kiln_boundary boundary = {(uint32_t)kind, fill, fn};
    return boundary;
}

#define KILN_CLAMP kiln__boundary(KILN_BOUNDARY_CLAMP, KILN_NONE, NULL)
#define KILN_MIRROR kiln__boundary(KILN_BOUNDARY_MIRROR, KILN_NONE, NULL) /* the edge is not repeated */
#define KILN_WRAP kiln__boundary(KILN_BOUNDARY_WRAP, KILN_NONE, NULL)
#define KILN_FILL(value) kiln__boundary(KILN_BOUNDARY_FILL, KILN__TAG(value), NULL)
/* `fn` takes one int64_t index for each of the window's axes, and gives the value there. */
#define KILN_OUTSIDE(fn) kiln__boundary(KILN_BOUNDARY_FUNCTION, KILN_NONE, fn)

typedef struct kiln_bounded {
    kiln_array *array;
    kiln_boundary boundary;
} kiln_bounded;

static inline kiln_bounded kiln__bounded(kiln_array *a, kiln_boundary boundary) {
    kiln_bounded bounded = {a, boundary};
    return bounded;
}

/* A stencil's input with a boundary of its own. */
#define KILN_BOUNDED(a, boundary) kiln__arg(KILN_ARG_BOUNDED, 0, KILN__ADDRESS(kiln__bounded(a, boundary)))

/* A map in which a parameter such as `const float w[3][5]` takes the centred window of that size, over the
 * last one to three axes. */
#define kiln_stencil(fn, boundary, ...) kiln_stencil_v(fn, KILN__ADDRESS(boundary), KILN__ARGS(__VA_ARGS__))
KILN_API kiln_array *kiln_stencil_v(const char *fn, const kiln_boundary *boundary, size_t count,
                                    const kiln_arg *inputs);

/* ---- Looking at plans ---- */

typedef enum kiln_format { KILN_TEXT, KILN_GRAPHVIZ } kiln_format;

/* The kernels that kiln_eval would launch, the bytes that each moves, and why each boundary is there. The
 * text lasts until this thread's next kiln_explain on the device. */
#define kiln_explain(format, ...) kiln_explain_v(format, KILN__ARRAYS(__VA_ARGS__))
KILN_API const char *kiln_explain_v(kiln_format format, size_t count, kiln_array *const *arrays);

#ifdef __cplusplus
}
#endif

#endif
