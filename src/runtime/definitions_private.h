/* How definitions are kept. Each kiln_define adds a layer that never changes afterwards, so readers take no
 * lock, and a writer publishes its layer with one compare-and-swap once the compiler has accepted it.
 *
 * A name that is defined again starts a new generation. Code keeps the generation that it was written under,
 * and where one kernel needs two, a macro renames the later one. */
#ifndef KILN_RUNTIME_DEFINITIONS_PRIVATE_H
#define KILN_RUNTIME_DEFINITIONS_PRIVATE_H

#include "runtime/definitions.h"
#include "source/declarations.h"

#include <stdatomic.h>

typedef struct kiln__definition {
    kiln__declaration declaration;
    const struct kiln__layer *layer;
    size_t index; /* among all of the device's */
    int cost;     /* with the helpers that it uses */
    bool always;  /* nothing shows when it is needed */
    struct kiln__definition *next;
} kiln__definition;

/* One definition's claim on a name. */
typedef struct kiln__binding {
    kiln__given_name given;
    const kiln__definition *definition;
    int generation;
    const struct kiln__binding *earlier; /* on the same name, in this layer or one below */
} kiln__binding;

typedef struct kiln__defined_type {
    kiln__type type;
    const char *alias;  /* unique to this meaning of the name */
    bool has_no_origin; /* it was not written out in a definition, so other names may lead to it */
    const struct kiln__defined_type *next;
} kiln__defined_type;

typedef struct kiln__layer {
    kiln__arena arena;
    kiln__arena scratch; /* for what is not needed once the layer is made */
    struct kiln__layer *below;
    int epoch;               /* a layer that only adds a type keeps the epoch of the one below */
    size_t definition_count; /* with those below */
    bool renames, opaque;    /* here or below */
    kiln__definition *first, *last;
    kiln__names bindings;
    kiln__names digests; /* kiln__definition, by its declaration's */
    kiln__names shapes;  /* kiln__given_type, by name */
    kiln__names types;   /* kiln__defined_type, by name and by alias */
    const kiln__defined_type *type_list;
} kiln__layer;

struct kiln__definitions {
    _Atomic(kiln__layer *) top;
};

static inline kiln__layer *kiln__top_layer(kiln_device *dev) {
    return atomic_load_explicit(&dev->definitions->top, memory_order_acquire);
}

/* ---- definitions.c ---- */

/* The latest binding of `name` at or below `layer`, or NULL. */
const kiln__binding *kiln__binding_find(const kiln__layer *layer, kiln__span name);
kiln__definition *kiln__layer_add(kiln__layer *layer, const kiln__declaration *declaration);

/* ---- definitions_emit.c ---- */

/* kiln__definitions_emit, from a given layer down. With `whole_top`, all of that layer is needed. */
void kiln__layer_emit(kiln__arena *arena, const kiln__layer *top, bool whole_top, size_t count,
                      const kiln__dated_code *pieces, kiln__writer *out);

/* ---- definitions_probe.c ---- */

/* The name under which generated code knows the type that `name` means in `layer`. */
const char *kiln__type_alias(kiln__arena *arena, const kiln__layer *layer, const char *name);

/* Compiles the layer, and adds to it those of `types` that an array can hold. */
kiln_status kiln__layer_probe(kiln_device *dev, kiln__layer *layer, size_t count,
                              const kiln__given_type *types);

#endif
