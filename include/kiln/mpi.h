/* kiln-mpi: kiln's arrays, split along axis 0 over the ranks of an MPI communicator. Link with kiln-mpi.
 *
 * Calls. Every rank makes the same calls in the same order, with the same arguments, from one thread at a
 * time. Each call means what its namesake in kiln/arrays.h means, on the whole array.
 *
 * Arrays. A kiln_mpi_array is split, or is whole on every rank, as a fold's result is. Either kind goes
 * anywhere. An input or an `init` may also be a plain kiln_array that is the same on every rank.
 *
 * Errors. A call that makes an array does not return NULL after a failure, so that all ranks keep to one
 * path. The calls under "Results" report the failure: on every rank, with one status and one message. */
#ifndef KILN_MPI_H
#define KILN_MPI_H

#include "../kiln.h"

#if defined(__cplusplus) && !defined(OMPI_SKIP_MPICXX)
#define OMPI_SKIP_MPICXX /* MPI's withdrawn C++ bindings need a library of their own */
#endif
#include <mpi.h>

#define KILN_MPI_API KILN_API

typedef struct kiln_mpi kiln_mpi;
typedef struct kiln_mpi_array kiln_mpi_array;
typedef struct kiln_mpi_scope kiln_mpi_scope;

/* ---- Arguments ---- */

/* More kinds of kiln_arg: `pointer` is a kiln_mpi_array, or a kiln_mpi_bounded. */
enum { KILN_ARG_MPI_ARRAY = 64, KILN_ARG_MPI_BOUNDED };

typedef struct kiln_mpi_bounded {
    kiln_mpi_array *array;
    kiln_boundary boundary;
} kiln_mpi_bounded;

static inline kiln_arg kiln__mpi_arg(uint32_t kind, const void *pointer) {
    kiln_arg arg = kiln__arg(KILN_ARG_NONE, 0, pointer);
    arg.kind = kind;
    return arg;
}

static inline kiln_arg KILN__TAGGER(mpi)(const kiln_mpi_array *a) {
    return kiln__mpi_arg(KILN_ARG_MPI_ARRAY, a);
}

static inline kiln_mpi_bounded kiln__mpi_bounded(kiln_mpi_array *a, kiln_boundary boundary) {
    kiln_mpi_bounded bounded = {a, boundary};
    return bounded;
}

#ifdef __cplusplus
#define KILN__MPI_TAG(x) kiln__tag(x)
#else
/* clang-format off */
#define KILN__MPI_TAG(x)                                                                                     \
    _Generic((x), KILN__NUMBERS(KILN__TAG_CASE) kiln_mpi_array *: kiln__tag_mpi,                             \
             const kiln_mpi_array *: kiln__tag_mpi, kiln_array *: kiln__tag_array,                           \
             const kiln_array *: kiln__tag_array, kiln_arg: kiln__tag_arg, default: kiln__tag_pointer)(x)
/* clang-format on */
#endif

#define KILN__MPI_ARG(...) KILN__LIST(kiln_arg, KILN__MPI_TAG((__VA_ARGS__)))
#define KILN__MPI_ARGS(...)                                                                                  \
    KILN__COUNT(__VA_ARGS__), KILN__LIST(kiln_arg, KILN__EACH(KILN__MPI_TAG, __VA_ARGS__))
#define KILN__MPI_HEAD_AND_ARGS(...)                                                                         \
    KILN__JOIN(KILN__MPI_HEAD_AND_, KILN__ONE_OR_MANY(__VA_ARGS__))(__VA_ARGS__)
#define KILN__MPI_HEAD_AND_ONE(head) head, 0, NULL
#define KILN__MPI_HEAD_AND_MANY(head, ...) head, KILN__MPI_ARGS(__VA_ARGS__)

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Worlds ---- */

/* Opens a device on each rank, or returns NULL on all. `device` is as for kiln_open, but "cuda" and NULL take
 * a GPU by the rank's number on its host. If MPI has not been started, this starts it, and ends it at exit.
 */
KILN_MPI_API kiln_mpi *kiln_mpi_open(MPI_Comm ranks, const char *device);

/* Reports a failure that no call has reported, and ends every handle and the device. NULL is ignored. */
KILN_MPI_API kiln_status kiln_mpi_close(kiln_mpi *world);

/* These three concern one rank, which may call them alone. The numbers are -1 for NULL. */
KILN_MPI_API kiln_device *kiln_mpi_device(kiln_mpi *world);
KILN_MPI_API int kiln_mpi_rank(kiln_mpi *world);
KILN_MPI_API int kiln_mpi_ranks(kiln_mpi *world);

/* Arrays that are split from now on give each rank rows in proportion to its share: exactly that many, if the
 * shares add up to the rows. `count` is the number of ranks. NULL is an even split, as at the start. */
KILN_MPI_API void kiln_mpi_set_shares(kiln_mpi *world, size_t count, const int64_t *shares);

/* The most stencil steps that one exchange of halos serves, up to 120. Zero, as at the start, lets kiln
 * choose. */
KILN_MPI_API void kiln_mpi_set_halo_steps(kiln_mpi *world, int steps);

/* ---- Making arrays ---- */

/* As a root: every rank has all the data, or gets it. */
#define KILN_MPI_EVERY_RANK (-1)

/* Only the root's `data` and `bytes` are looked at. */
#define kiln_mpi_upload(world, type, shape, data, bytes)                                                     \
    kiln_mpi_upload_from(KILN_MPI_EVERY_RANK, world, type, shape, data, bytes)
#define kiln_mpi_upload_from(root, world, type, shape, data, bytes)                                          \
    kiln_mpi_upload_v(root, world, type, KILN__ADDRESS(shape), data, bytes, KILN__POINTEE(data))
KILN_MPI_API kiln_mpi_array *kiln_mpi_upload_v(int root, kiln_mpi *world, const char *type,
                                               const kiln_shape *shape, const void *data, size_t bytes,
                                               const char *pointee);

/* `fn` gets indices into the whole array. */
#define kiln_mpi_generate(world, shape, ...)                                                                 \
    kiln_mpi_generate_v(world, KILN__ADDRESS(shape), KILN__MPI_HEAD_AND_ARGS(__VA_ARGS__))
KILN_MPI_API kiln_mpi_array *kiln_mpi_generate_v(kiln_mpi *world, const kiln_shape *shape, const char *fn,
                                                 size_t count, const kiln_arg *inputs);

/* Splits a plain array that is the same on every rank. Of a lazy one, as from kiln_zeros or
 * kiln_random_normal, each rank computes only its own rows. */
KILN_MPI_API kiln_mpi_array *kiln_mpi_split(kiln_mpi *world, kiln_array *whole);

/* The array whose rows are the ranks' parts, in rank order. They may have any numbers of rows, or none. */
KILN_MPI_API kiln_mpi_array *kiln_mpi_join(kiln_mpi *world, kiln_array *part);

/* The same values, split by the present shares. */
KILN_MPI_API kiln_mpi_array *kiln_mpi_balance(kiln_mpi_array *a);

/* ---- Operations ----
 * Inputs whose splits differ are moved to the first one's. One that a function takes whole, or that
 * broadcasts along axis 0, is gathered on every rank. */

#define kiln_mpi_map(fn, ...) kiln_mpi_map_v(fn, KILN__MPI_ARGS(__VA_ARGS__))
KILN_MPI_API kiln_mpi_array *kiln_mpi_map_v(const char *fn, size_t count, const kiln_arg *inputs);
KILN_MPI_API kiln_mpi_array *kiln_mpi_field(kiln_mpi_array *a, const char *name);
KILN_MPI_API kiln_mpi_array *kiln_mpi_cast(kiln_mpi_array *a, const char *type);

#define KILN_MPI_BOUNDED(a, boundary)                                                                        \
    kiln__mpi_arg(KILN_ARG_MPI_BOUNDED, KILN__ADDRESS(kiln__mpi_bounded(a, boundary)))
#define kiln_mpi_stencil(fn, boundary, ...)                                                                  \
    kiln_mpi_stencil_v(fn, KILN__ADDRESS(boundary), KILN__MPI_ARGS(__VA_ARGS__))
KILN_MPI_API kiln_mpi_array *kiln_mpi_stencil_v(const char *fn, const kiln_boundary *boundary, size_t count,
                                                const kiln_arg *inputs);

/* Along axis 0 or KILN_ALL, a fold's result is whole on every rank, with the same bits. */
#define kiln_mpi_fold(fn, init, a, axis) kiln_mpi_fold_v(fn, KILN__MPI_ARG(init), a, axis)
KILN_MPI_API kiln_mpi_array *kiln_mpi_fold_v(const char *fn, const kiln_arg *init, kiln_mpi_array *a,
                                             int axis);

/* KILN_WITH_TOTAL's extra row goes to the last rank, or with KILN_REVERSE to the first. */
#define kiln_mpi_scan(fn, init, a, axis, mode) kiln_mpi_scan_v(fn, KILN__MPI_ARG(init), a, axis, mode)
KILN_MPI_API kiln_mpi_array *kiln_mpi_scan_v(const char *fn, const kiln_arg *init, kiln_mpi_array *a,
                                             int axis, int mode);

KILN_MPI_API kiln_mpi_array *kiln_mpi_sum(kiln_mpi_array *a, int axis);
KILN_MPI_API kiln_mpi_array *kiln_mpi_mean(kiln_mpi_array *a, int axis);
KILN_MPI_API kiln_mpi_array *kiln_mpi_variance(kiln_mpi_array *a, int axis);
KILN_MPI_API kiln_mpi_array *kiln_mpi_min(kiln_mpi_array *a, int axis);
KILN_MPI_API kiln_mpi_array *kiln_mpi_max(kiln_mpi_array *a, int axis);
KILN_MPI_API kiln_mpi_array *kiln_mpi_argmin(kiln_mpi_array *a, int axis);
KILN_MPI_API kiln_mpi_array *kiln_mpi_argmax(kiln_mpi_array *a, int axis);
KILN_MPI_API kiln_mpi_array *kiln_mpi_any(kiln_mpi_array *a, int axis);
KILN_MPI_API kiln_mpi_array *kiln_mpi_all(kiln_mpi_array *a, int axis);

/* `base` is an array of either kind, and counts once. The result is whole on every rank. */
#define kiln_mpi_scatter(fn, base, indices, values)                                                          \
    kiln_mpi_scatter_v(fn, KILN__MPI_ARG(base), KILN__MPI_ARG(indices), KILN__MPI_ARG(values), NULL)
#define kiln_mpi_scatter_if(fn, base, indices, values, mask)                                                 \
    kiln_mpi_scatter_v(fn, KILN__MPI_ARG(base), KILN__MPI_ARG(indices), KILN__MPI_ARG(values),               \
                       KILN__MPI_ARG(mask))
KILN_MPI_API kiln_mpi_array *kiln_mpi_scatter_v(const char *fn, const kiln_arg *base, const kiln_arg *indices,
                                                const kiln_arg *values, const kiln_arg *mask);

/* ---- Results ----
 * Each succeeds on all ranks or fails on all. */

/* Only the root's `out` and `bytes` are looked at. */
#define kiln_mpi_read(a, out, bytes) kiln_mpi_read_to(KILN_MPI_EVERY_RANK, a, out, bytes)
#define kiln_mpi_read_to(root, a, out, bytes) kiln_mpi_read_v(root, a, out, bytes, KILN__POINTEE(out))
KILN_MPI_API kiln_status kiln_mpi_read_v(int root, kiln_mpi_array *a, void *out, size_t bytes,
                                         const char *pointee);

/* Plain arrays, evaluated, in the thread's kiln_scope: all of `a`, and this rank's rows of it. */
KILN_MPI_API kiln_array *kiln_mpi_whole(kiln_mpi_array *a);
KILN_MPI_API kiln_array *kiln_mpi_part(kiln_mpi_array *a);

#define kiln_mpi_eval(...) kiln_mpi_eval_v(KILN__MPI_ARGS(__VA_ARGS__))
KILN_MPI_API kiln_status kiln_mpi_eval_v(size_t count, const kiln_arg *arrays);

/* kiln_wait on every rank. */
KILN_MPI_API kiln_status kiln_mpi_wait(kiln_mpi *world);

/* ---- The rest concern one rank, which may call them alone ---- */

/* The shape's rank is -1 and the type is NULL for an array that failed. */
KILN_MPI_API kiln_status kiln_mpi_shape_of_v(kiln_mpi_array *a, kiln_shape *shape);
static inline kiln_shape kiln_mpi_shape_of(kiln_mpi_array *a) {
    kiln_shape shape = {-1, {0}};
    kiln_mpi_shape_of_v(a, &shape);
    return shape;
}
KILN_MPI_API const char *kiln_mpi_type_of(kiln_mpi_array *a);

/* The row at which a rank's part starts, or -1 on failure. The part ends where that of rank + 1 starts. */
KILN_MPI_API int64_t kiln_mpi_first_row(kiln_mpi_array *a, int rank);

/* A handle lives until its release, the end of the kiln_mpi_scope that it was made in, or kiln_mpi_close. */
KILN_MPI_API void kiln_mpi_release(kiln_mpi_array *a);
KILN_MPI_API void kiln_mpi_set(kiln_mpi_array **a, kiln_mpi_array *next);
KILN_MPI_API kiln_mpi_array *kiln_mpi_keep(kiln_mpi_array *a);

/* It is also a kiln_scope, for plain arrays. */
KILN_MPI_API kiln_mpi_scope *kiln_mpi_scope_begin(kiln_mpi *world);
KILN_MPI_API void kiln_mpi_scope_end(kiln_mpi_scope *scope);

typedef struct kiln_mpi_stats {
    size_t size;
    uint64_t halo_exchanges;
    uint64_t bytes_sent;   /* of arrays, to other ranks */
    uint64_t bytes_staged; /* copied through pinned memory, either way */
} kiln_mpi_stats;

KILN_MPI_API kiln_status kiln_mpi_stats_of_v(kiln_mpi *world, kiln_mpi_stats *stats);
static inline kiln_mpi_stats kiln_mpi_stats_of(kiln_mpi *world) {
    kiln_mpi_stats stats = {sizeof stats, 0, 0, 0};
    kiln_mpi_stats_of_v(world, &stats);
    return stats;
}

#ifdef __cplusplus
}
#endif

#endif
