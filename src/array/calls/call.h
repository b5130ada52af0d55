/* What every public array call does first and last: check its handles, take the graph's lock, and in the end
 * make a handle or name itself in the failure. */
#ifndef KILN_ARRAY_CALL_H
#define KILN_ARRAY_CALL_H

#include "array/calls/handle.h"
#include "array/graph/build.h"

typedef struct kiln__call {
    kiln__builder builder;
    const char *name;
    kiln_device *dev;
    kiln__evaluator *evaluator;
    unsigned era;
} kiln__call;

/* Where these return false the call is over: there is a failure, and nothing to end. The device is given, or
 * is that of the arrays among `args`; in either case those must be usable, and on it. */
bool kiln__call_on_device(kiln__call *call, const char *name, kiln_device *dev, size_t count,
                          const kiln_arg *args);
bool kiln__call_on_args(kiln__call *call, const char *name, size_t count, const kiln_arg *args);
bool kiln__call_on_arrays(kiln__call *call, const char *name, size_t count, kiln_array *const *arrays);
#define KILN__CALL_ON(call, name, ...) kiln__call_on_args(call, name, KILN__ARGS(__VA_ARGS__))

/* For the calls that may touch a borrowed array. */
bool kiln__call_on_handle(kiln__call *call, const char *name, kiln_array *a);

kiln_status kiln__call_end(kiln__call *call, kiln_status status);

/* For a wait, a copy or a compile in the middle of a call. */
static inline void kiln__call_unlock(kiln__call *call) { kiln__unlock(&call->evaluator->graph.lock); }
static inline void kiln__call_lock(kiln__call *call) { kiln__lock(&call->evaluator->graph.lock); }

/* A NULL node is a failure. */
kiln_array *kiln__call_give(kiln__call *call, kiln__node *node);
kiln_array *kiln__call_give_view(kiln__call *call, kiln__node *node);

/* The array of an ARRAY or a BOUNDED argument; else NULL. */
static inline kiln_array *kiln__array_in(const kiln_arg *arg) {
    if (arg->kind == KILN_ARG_ARRAY)
        return arg->as.array;
    return arg->kind == KILN_ARG_BOUNDED && arg->as.pointer ? ((const kiln_bounded *)arg->as.pointer)->array
                                                            : NULL;
}

/* The rest return NULL or false after a failure, and may let go of the lock for a while. */

/* Evaluates a filter, and makes its length the node's. */
kiln_status kiln__call_learn_length(kiln__call *call, kiln__node *node);

/* A handle's node as it is; and with its length known. */
static inline kiln__node *kiln__call_node(kiln__call *call, kiln_array *a) {
    return kiln__hold(&call->builder, kiln__node_retain(a->node));
}
static inline kiln__node *kiln__call_array(kiln__call *call, kiln_array *a) {
    kiln__node *node = kiln__call_node(call, a);
    return node && kiln__node_lacks_length(node) && kiln__call_learn_length(call, node) != KILN_OK ? NULL
                                                                                                   : node;
}

/* The arrays' nodes as they are become the builder's first held ones. */
bool kiln__call_nodes(kiln__call *call, size_t count, kiln_array *const *arrays);

/* ---- operands.c ---- */

/* An array of that type, or a number or a value converted to it. `role` names it in a message. */
kiln__node *kiln__call_operand(kiln__call *call, const kiln_arg *arg, const kiln__type *type,
                               const char *role);

/* An array of any type, or a number as an index. */
kiln__node *kiln__call_indices(kiln__call *call, const kiln_arg *arg);

const kiln__function *kiln__call_function(kiln__call *call, const char *text);
const kiln__type *kiln__call_type(kiln__call *call, const char *name);

/* An associative function of two of `type`, for a fold, a scan or a scatter. */
const kiln__function *kiln__call_operator(kiln__call *call, const char *text, const kiln__type *type);
bool kiln__builtin_accepts(const kiln__function *builtin, const kiln__type *type);

bool kiln__shape_read(const kiln_shape *shape, kiln__form *form);
bool kiln__call_form(kiln__call *call, const char *type, const kiln_shape *shape, kiln__form *form);

/* Counts a negative axis from the end of `rank` axes. */
bool kiln__axis_read(const kiln__node *a, int rank, int *axis);

/* The same, but KILN_ALL flattens. */
kiln__node *kiln__call_along(kiln__call *call, kiln_array *a, int *axis);

/* ---- values.c ---- */

/* Evaluates a node that the call holds; waits for its verdict, if that is pending; and does both. */
kiln_status kiln__call_compute(kiln__call *call, kiln__node *node);
kiln_status kiln__call_hear(kiln__call *call, const kiln__node *node);
kiln_status kiln__call_settle(kiln__call *call, kiln__node *node);

/* Evaluates, waits and copies out. Given a stream, the copy is kiln__buffer_fetch's. */
kiln_status kiln__call_read_on(kiln__call *call, kiln__node *node, void *out, kiln_stream *stream);
static inline kiln_status kiln__call_read(kiln__call *call, kiln__node *node, void *out) {
    return kiln__call_read_on(call, node, out, NULL);
}

/* A stored node whose memory holds anything, or zeros. */
kiln__node *kiln__call_unfilled(kiln__call *call, const kiln__form *like);
kiln__node *kiln__call_cleared(kiln__call *call, const kiln__form *like);

/* Makes the handle's node a stored one that shares nothing, with its contents if they are `kept`. */
kiln_status kiln__call_make_writable(kiln__call *call, kiln_array *a, bool kept);

/* If the handle is all zeros and not yet evaluated, gives it a cleared buffer, which takes no compile. */
kiln_status kiln__call_store_zeros(kiln__call *call, kiln_array *a);

/* ---- Parts of public calls that others share ---- */

/* Evaluates `a`, and counts one more loan of its buffer, which is ready on `stream`. */
kiln_status kiln__call_lend(kiln__call *call, kiln_array *a, kiln_access access, kiln_stream *stream);
bool kiln__access_check(kiln_access access);

/* `pointee` names what a caller's pointer points to, or is NULL. */
bool kiln__call_check_pointee(kiln__call *call, const kiln__form *form, const char *pointee);

kiln__node *kiln__permute(kiln__builder *builder, kiln__node *a, const kiln_shape *axes);

/* Applies `fn` to `given` nodes and then `count` arguments. `boundary` is NULL outside a stencil. */
kiln__node *kiln__call_apply(kiln__call *call, const kiln__function *fn, size_t given,
                             kiln__node *const *nodes, size_t count, const kiln_arg *args,
                             const kiln_boundary *boundary);

/* A binding may pass NULL for KILN_NONE. */
static inline const kiln_arg *kiln__given(const kiln_arg *arg) {
    static const kiln_arg none = {KILN_ARG_NONE, 0, {NULL}};
    return arg ? arg : &none;
}

/* A fold's or a scan's operator, and its init in the shape of `rows`, or NULL for KILN_NONE. */
typedef struct kiln__combiner {
    const kiln__function *fn;
    kiln__node *init;
} kiln__combiner;
bool kiln__call_combiner(kiln__call *call, const char *fn, const kiln_arg *init, const kiln__node *a,
                         const kiln__form *rows, kiln__combiner *combiner);
bool kiln__scan_mode_check(int mode, const kiln__combiner *combiner);

/* Of two vectors. */
kiln__node *kiln__compact(kiln__builder *builder, kiln__node *values, kiln__node *mask);

/* Each row of `values`' last axis at its row of `positions`, which are known to be in range. */
kiln__node *kiln__take_along_last(kiln__builder *builder, kiln__node *values, kiln__node *positions);

/* A scan with n + 1 results. */
kiln__node *kiln__scan_with_total(kiln__builder *builder, const kiln__function *fn, kiln__node *a,
                                  kiln__node *init, int axis, int direction);

/* A built-in on two arrays of one type. */
kiln__node *kiln__arithmetic(kiln__builder *builder, const char *name, kiln__node *a, kiln__node *b);

#endif
