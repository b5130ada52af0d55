/* The lazy graph. A node is an array's value and never changes its meaning, so any number of handles and
 * other nodes may share it. Evaluating one swaps its recipe for a buffer. All calls need the graph's lock. */
#ifndef KILN_ARRAY_NODE_H
#define KILN_ARRAY_NODE_H

#include "array/graph/function.h"
#include "array/graph/verdict.h"

#include <string.h>

typedef enum kiln__op {
    KILN__STORED,
    KILN__SCALAR,   /* a number or a value, which reaches a kernel as an argument */
    KILN__POSITION, /* each element's row-major position */

    KILN__APPLY, /* `fn` on the inputs, which broadcast */
    KILN__FIELD,
    KILN__WINDOW, /* (array, fill or first index): what a window parameter of an APPLY takes; `mode` is the
                     boundary */

    KILN__RESHAPE,
    KILN__BROADCAST,
    KILN__PERMUTE,
    KILN__SLICE,
    KILN__ROLL, /* element i is the input's i + `start` */
    KILN__CONCATENATE,
    KILN__GATHER, /* (array, indices); `mode` may be KILN__TRUSTED */

    /* Collectives need a skeleton of their own. */
    KILN__FOLD,
    KILN__SCAN,     /* (array, init): `mode` has KILN_EXCLUSIVE and KILN_REVERSE; init is one for each row */
    KILN__SEGMENTS, /* (array, offsets, init): `mode` is a kiln__segments_mode */
    KILN__SCATTER,  /* (base, indices, values, mask) */
    KILN__COMPACT,  /* (values, mask): its shape is an upper bound, and it is never another node's input */
    KILN__SORT      /* `mode` may be KILN__SORT_POSITIONS */
} kiln__op;

enum { KILN__MAX_INPUTS = 256 };
enum { KILN__TRUSTED = 1, KILN__SORT_POSITIONS = 1 };

/* Only the CPU has skeletons for more than the fold. A scan's array starts at the first offset, and `start`
 * is the length of the axis that it was cut from. An expansion takes counts in place of offsets. */
typedef enum kiln__segments_mode {
    KILN__SEGMENTS_FOLD,
    KILN__SEGMENTS_INCLUSIVE,
    KILN__SEGMENTS_EXCLUSIVE,
    KILN__SEGMENTS_EXPAND
} kiln__segments_mode;

/* All that says what a node does, but its inputs. It is compared as bytes, so it has no padding. */
typedef struct kiln__form {
    const kiln__type *type;
    const kiln__function *fn;
    const kiln__field *field;
    int64_t dims[KILN_MAX_RANK];
    int64_t start, step;
    int16_t order[KILN_MAX_RANK]; /* of a permutation; a window's extents */
    int16_t op, rank, axis, mode;
} kiln__form;

typedef struct kiln__node {
    kiln__form form;
    int64_t size;

    uint64_t hash;            /* of its recipe, or of a scalar's value */
    struct kiln__node *alike; /* the next in its bucket, while it is `shareable` */
    uint64_t serial;
    uint64_t rewrites; /* how often one of its handles has been written or set */
    int references;
    int handles, states; /* of the references, those from handles, and those that kiln_set put in place */
    int pins;            /* and those of a launch or a read in progress, which share nothing */
    int depth;           /* of the recipe */
    bool shareable;
    bool oversized;
    bool placeholder; /* a scalar that stands for any value, and so equals no other */
    bool orphan;      /* a loop's old state, which only lazy arrays kept alive when it was last used */
    bool seen;        /* an evaluation has computed it without keeping it */
    bool expected;    /* a walk took it for a loop's next state */
    bool carried;     /* it follows from a loop's earlier state */

    uint64_t heir; /* of a state that was computed before it was set: what the next is expected to do */

    kiln__buffer *buffer; /* beside a recipe it is spare: it can be dropped */
    size_t offset;
    kiln__buffer *length; /* of a filter's result, until the host has read it */
    kiln__verdict *verdict;
    struct kiln__node *next; /* among the spare, the roomy or those being freed, or on a walk's path */
    struct kiln__node **previous;
    uint64_t superseded; /* the round in which a later spare was computed from this one */
    int age;             /* of a roomy one, in evaluations and waits */

    uint64_t walk; /* the last walk that reached it, and its place there */
    int visit;

    int input_count;
    struct kiln__node *inputs[]; /* or a scalar's bytes */
} kiln__node;

typedef struct kiln__graph {
    kiln_device *dev;
    kiln__mutex lock;
    kiln__functions functions;
    kiln__verdicts verdicts;
    kiln__node **buckets; /* of the unevaluated nodes, so that equal subexpressions are one node */
    size_t bucket_count, shareable_count;
    kiln__node *spares;
    kiln__node *roomy;  /* filters' results whose buffers are much longer than they are */
    kiln__node *unused; /* freed nodes of the usual size, since loops make thousands a millisecond */
    int unused_count;
    int orphans;
    uint64_t serial, spare_round;
} kiln__graph;

static inline bool kiln__is_collective(int op) { return op >= KILN__FOLD; }
static inline bool kiln__node_is_ready(const kiln__node *node) {
    return node->buffer || node->form.op == KILN__STORED;
}
/* Whether it is a filter's result, whose shape is still an upper bound. */
static inline bool kiln__node_lacks_length(const kiln__node *node) {
    return node->form.op == KILN__COMPACT || node->length;
}
static inline size_t kiln__node_bytes(const kiln__node *node) {
    return (size_t)node->size * node->form.type->size;
}
static inline char *kiln__node_address(const kiln__node *node) {
    return node->buffer && node->buffer->address ? node->buffer->address + node->offset : NULL;
}
static inline bool kiln__node_shares_nothing(const kiln__node *node) {
    return node->form.op == KILN__STORED && node->references - node->pins == 1 &&
           (!node->buffer || (atomic_load(&node->buffer->references) == 1 && !node->buffer->foreign));
}
/* `change` is 1 or -1. */
static inline void kiln__node_pin(kiln__node *node, int change) {
    node->pins += change;
    if (node->buffer)
        node->buffer->pins += change;
}
static inline kiln__node *kiln__node_retain(kiln__node *node) {
    node->references++;
    return node;
}

/* For a node that something will still refer to. */
static inline void kiln__node_note_orphan(kiln__graph *graph, kiln__node *node) {
    if (node->form.op == KILN__STORED && node->carried && !node->handles && !node->orphan && node->size > 1) {
        node->orphan = true;
        graph->orphans++;
    }
}

/* The product of dims[from] to dims[to - 1]. */
static inline int64_t kiln__extent(const kiln__form *form, int from, int to) {
    int64_t extent = 1;
    for (int axis = from; axis < to; axis++)
        extent *= form->dims[axis];
    return extent;
}

/* What it applies or picks, as a number that is not zero. */
static inline uint64_t kiln__form_operation(const kiln__form *form) {
    return (form->fn ? kiln__function_identity(form->fn) : (uintptr_t)form->field) * 32 + (uint64_t)form->op;
}

/* Whether computing it may raise a fault. */
static inline bool kiln__form_checks(const kiln__form *form) {
    if (form->op == KILN__GATHER)
        return form->mode != KILN__TRUSTED;
    return form->op == KILN__SCATTER || form->op == KILN__SEGMENTS || (form->fn && form->fn->checks);
}

static inline bool kiln__same_shape(const kiln__form *a, const kiln__form *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, sizeof a->dims) == 0;
}
static inline bool kiln__same_type_and_shape(const kiln__form *a, const kiln__form *b) {
    return a->type->same == b->type->same && kiln__same_shape(a, b);
}

/* "float[3,4]". */
typedef struct kiln__label {
    char text[256];
} kiln__label;
kiln__label kiln__form_label(const kiln__form *form);

/* Each returns a new reference, or NULL. An empty array comes back as a stored one. */
kiln__node *kiln__node_new(kiln__graph *graph, const kiln__form *form, int count, kiln__node *const *inputs);
kiln__node *kiln__node_scalar(kiln__graph *graph, const kiln__type *type, const kiln_arg *value);

void kiln__node_free(kiln__graph *graph, kiln__node *node);
static inline void kiln__node_release(kiln__graph *graph, kiln__node *node) {
    if (node && --node->references == 0)
        kiln__node_free(graph, node);
}

void kiln__nodes_free(kiln__graph *graph);

/* The form of an array with the type and the shape of `form`. */
static inline kiln__form kiln__form_like(const kiln__form *form, kiln__op op) {
    const int64_t *d = form->dims; /* spelled out, the result is made in place */
    return (kiln__form){form->type, .dims = {d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7]},
                        .op = (int16_t)op, .rank = form->rank};
}

/* Later equal expressions get a node of their own. */
static inline void kiln__node_unshare(kiln__graph *graph, kiln__node *node) {
    if (!node->shareable)
        return;
    kiln__node **link = &graph->buckets[node->hash & (graph->bucket_count - 1)];
    while (*link != node)
        link = &(*link)->alike;
    *link = node->alike;
    node->shareable = false;
    graph->shareable_count--;
}

/* Gives the node its value, taking over a reference to `buffer`. A spare one keeps its recipe too. */
void kiln__node_store(kiln__graph *graph, kiln__node *node, kiln__buffer *buffer, size_t offset, bool spare);

/* Puts a node that has its value in one of the graph's lists, and takes it out of any. */
void kiln__node_list(kiln__node *node, kiln__node **list);
void kiln__node_unlist(kiln__node *node);

/* Drops the recipe of a node that has its value. */
void kiln__node_commit(kiln__graph *graph, kiln__node *node);

/* Drops the spare values that were superseded before `round`; UINT64_MAX drops all. */
void kiln__graph_drop_spares(kiln__graph *graph, uint64_t round);

#endif
