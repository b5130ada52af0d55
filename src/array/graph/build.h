/* Builds nodes with their shapes checked. A builder holds every node that it returns until it ends, and each
 * call passes a NULL node on, so that an expression needs no checks and no releases. */
#ifndef KILN_ARRAY_BUILD_H
#define KILN_ARRAY_BUILD_H

#include "array/graph/node.h"

typedef struct kiln__builder {
    kiln__graph *graph;
    kiln__node **held;
    size_t count, capacity;
    kiln__node *few[16];
} kiln__builder;

static inline void kiln__builder_begin(kiln__builder *builder, kiln__graph *graph) {
    builder->graph = graph;
    builder->held = builder->few;
    builder->count = 0;
    builder->capacity = sizeof builder->few / sizeof(kiln__node *);
}
void kiln__builder_end(kiln__builder *builder);
bool kiln__builder_grow(kiln__builder *builder);

/* Takes over one reference. */
static inline kiln__node *kiln__hold(kiln__builder *builder, kiln__node *node) {
    if (node && (builder->count < builder->capacity || kiln__builder_grow(builder)))
        return builder->held[builder->count++] = node;
    kiln__node_release(builder->graph, node);
    return NULL;
}

/* Sets an argument failure and returns NULL. */
#define kiln__reject(...) kiln__no_node(kiln__fail(KILN_ERROR_ARGUMENT, __VA_ARGS__))
static inline kiln__node *kiln__no_node(kiln_status status) { return (void)status, NULL; }

#define KILN__NODES(...)                                                                                     \
    (int)(sizeof((kiln__node *[]){__VA_ARGS__}) / sizeof(kiln__node *)), (kiln__node *[]) { __VA_ARGS__ }

kiln__node *kiln__make(kiln__builder *builder, const kiln__form *form, int count, kiln__node *const *inputs);

/* A stored node with the type and the shape of `like`, and no buffer yet. */
kiln__node *kiln__blank(kiln__builder *builder, const kiln__form *like);

/* A NULL `value` is all zeros. */
kiln__node *kiln__scalar(kiln__builder *builder, const kiln__type *type, const kiln_arg *value);
kiln__node *kiln__integer(kiln__builder *builder, const kiln__type *type, int64_t value);

/* In these, `shape` is any form with the wanted rank and dims. */
kiln__node *kiln__position(kiln__builder *builder, const kiln__type *type, const kiln__form *shape);
kiln__node *kiln__reshape(kiln__builder *builder, kiln__node *a, const kiln__form *shape);
kiln__node *kiln__broadcast(kiln__builder *builder, kiln__node *a, const kiln__form *shape);

/* Each element's index along `axis`, in a shape that broadcasts to `shape`. */
kiln__node *kiln__index_along(kiln__builder *builder, const kiln__type *type, const kiln__form *shape,
                              int axis);

kiln__node *kiln__ravel(kiln__builder *builder, kiln__node *a);
kiln__node *kiln__slice(kiln__builder *builder, kiln__node *a, int axis, int64_t start, int64_t count,
                        int64_t step);
kiln__node *kiln__roll(kiln__builder *builder, kiln__node *a, int axis, int64_t shift);
kiln__node *kiln__concatenate(kiln__builder *builder, kiln__node *a, kiln__node *b, int axis);
kiln__node *kiln__gather(kiln__builder *builder, kiln__node *a, kiln__node *indices, bool trusted);

/* The inputs' types are the caller's to check. */
kiln__node *kiln__apply(kiln__builder *builder, const kiln__function *fn, const kiln__type *result, int count,
                        kiln__node *const *inputs);
kiln__node *kiln__field_of(kiln__builder *builder, kiln__node *a, const kiln__field *field);
kiln__node *kiln__cast(kiln__builder *builder, kiln__node *a, const kiln__type *type);
kiln__node *kiln__select(kiln__builder *builder, kiln__node *condition, kiln__node *yes, kiln__node *no);

/* A fold with no init, of an axis that is not empty. */
kiln__node *kiln__fold(kiln__builder *builder, const kiln__function *fn, kiln__node *a, int axis);

/* An inclusive or exclusive scan. `init` has one element for each row, or is NULL for none. */
kiln__node *kiln__scan(kiln__builder *builder, const kiln__function *fn, kiln__node *a, kiln__node *init,
                       int axis, int mode);

/* `mask` is NULL for none. */
kiln__node *kiln__scatter(kiln__builder *builder, const kiln__function *fn, kiln__node *base,
                          kiln__node *indices, kiln__node *values, kiln__node *mask);

/* Whether an APPLY's input is taken whole, by a pointer or a view, and so does not broadcast. */
static inline bool kiln__takes_whole(const kiln__function *fn, int input) {
    return fn->params && fn->params[input].whole;
}

/* Widens `shape` so that `other` broadcasts to it, or returns false. */
bool kiln__shape_widen(kiln__form *shape, const kiln__form *other);
kiln__form kiln__shape_without(const kiln__form *form, int axis);
kiln__form kiln__shape_with(const kiln__form *form, int axis, int64_t extent); /* inserts an axis */
kiln__form kiln__vector_shape(int64_t length);

static inline const kiln__type *kiln__int64(void) { return kiln__type_arithmetic(KILN__SIGNED, 8); }
static inline const kiln__type *kiln__bool(void) { return kiln__type_arithmetic(KILN__BOOL, 1); }

/* The cheaper of int32_t and int64_t that counts to `extent`. */
static inline const kiln__type *kiln__counter_type(int64_t extent) {
    return kiln__type_arithmetic(KILN__SIGNED, extent < INT32_MAX ? 4 : 8);
}

#endif
