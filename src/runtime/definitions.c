/* kiln_define, and looking up what it has added. */
#include "runtime/definitions_private.h"

#include <stdlib.h>

enum { MAX_COST = 1 << 20, MAX_LISTED = 24 };

struct kiln__definitions *kiln__definitions_new(void) {
    return kiln__zeroed(sizeof(struct kiln__definitions));
}

static void layer_free(kiln__layer *layer) {
    kiln__arena_free(&layer->arena);
    free(layer);
}

void kiln__definitions_free(struct kiln__definitions *definitions) {
    for (kiln__layer *layer = definitions ? atomic_load(&definitions->top) : NULL, *below; layer;
         layer = below) {
        below = layer->below;
        layer_free(layer);
    }
    free(definitions);
}

int kiln__definitions_epoch(kiln_device *dev) {
    const kiln__layer *top = kiln__top_layer(dev);
    return top ? top->epoch : 0;
}

/* ---- Names ---- */

const kiln__binding *kiln__binding_find(const kiln__layer *layer, kiln__span name) {
    const kiln__binding *binding = NULL;
    for (; layer && !binding; layer = layer->below)
        binding = kiln__names_get(&layer->bindings, name);
    return binding;
}

static int generation_of(const kiln__layer *layer, kiln__span name) {
    const kiln__binding *binding = kiln__binding_find(layer, name);
    return binding ? binding->generation : 0;
}

static int add_cost(int cost, const kiln__layer *layer, kiln__span word) {
    const kiln__binding *binding = kiln__binding_find(layer, word);
    if (binding && binding->given.kind != KILN__NAME_OTHER)
        cost += binding->definition->cost;
    return cost < MAX_COST ? cost : MAX_COST;
}

static void bind(kiln__layer *layer, const kiln__definition *definition, kiln__given_name given,
                 bool renewed) {
    kiln__binding *binding = KILN__NEW(&layer->arena, kiln__binding, 1);
    *binding = (kiln__binding){given, definition, generation_of(layer->below, given.name) + renewed,
                               kiln__binding_find(layer, given.name)};
    kiln__names_put(&layer->arena, &layer->bindings, given.name, binding);
    layer->renames |= renewed;
}

static kiln__span digest_bytes(const kiln__declaration *d) {
    return (kiln__span){(const char *)&d->digest, sizeof d->digest};
}

static kiln__definition *add_definition(kiln__layer *layer, const kiln__declaration *d,
                                        const kiln__names *renewed) {
    kiln__definition *added = KILN__NEW(&layer->arena, kiln__definition, 1);
    *added = (kiln__definition){*d, layer, layer->definition_count++, d->cost, d->nameless, NULL};
    *(layer->last ? &layer->last->next : &layer->first) = added;
    layer->last = added;
    layer->opaque |= d->opaque;
    kiln__names_put(&layer->arena, &layer->digests, digest_bytes(&added->declaration), added);

    for (size_t i = 0; i < d->uses.count; i++)
        added->cost = add_cost(added->cost, layer, d->uses.words[i]);
    for (size_t i = 0; i < d->name_count; i++)
        bind(layer, added, d->names[i], kiln__names_get(renewed, d->names[i].name) != NULL);
    for (size_t i = 0; i < d->type_count; i++)
        kiln__names_put(&layer->arena, &layer->shapes, kiln__span_of(d->types[i].name), &d->types[i]);
    return added;
}

kiln__definition *kiln__layer_add(kiln__layer *layer, const kiln__declaration *declaration) {
    return add_definition(layer, declaration, &(kiln__names){0});
}

/* ---- What is new in a text ---- */

/* Whether the device has this declaration already, with all of its words still meaning the same. */
static bool is_known(const kiln__layer *top, const kiln__declaration *d, const kiln__names *renewed) {
    for (const kiln__layer *layer = top; layer; layer = layer->below) {
        if (!kiln__names_get(&layer->digests, digest_bytes(d)))
            continue;
        for (size_t i = 0; i < d->uses.count; i++)
            if (kiln__names_get(renewed, d->uses.words[i]) ||
                generation_of(layer, d->uses.words[i]) != generation_of(top, d->uses.words[i]))
                return false;
        return true;
    }
    return false;
}

static bool are_overloads(const kiln__given_name *a, const kiln__given_name *b) {
    return a->signature && b->signature && strcmp(a->signature, b->signature) != 0;
}

/* Whether the name's present generation has a definition that `given` clashes with, or else overloads. */
static const kiln__binding *find_rival(const kiln__layer *top, const kiln__given_name *given, bool overload) {
    const kiln__binding *latest = kiln__binding_find(top, given->name);
    for (const kiln__binding *b = latest; b && b->generation == latest->generation; b = b->earlier)
        if (b->given.defines && are_overloads(given, &b->given) == overload)
            return b;
    return NULL;
}

typedef struct text_plan {
    size_t count;
    kiln__declaration *declarations;
    bool *fresh;
    kiln__names renewed; /* the names that get a new meaning */
} text_plan;

/* A name with a new meaning makes all that the text builds on it new as well. */
static void find_fresh(kiln__layer *layer, text_plan *plan) {
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < plan->count; i++) {
            kiln__declaration *d = &plan->declarations[i];
            if (plan->fresh[i] || is_known(layer->below, d, &plan->renewed))
                continue;
            plan->fresh[i] = changed = true;
            for (kiln__given_name *given = d->names; given < d->names + d->name_count; given++)
                if (given->defines && find_rival(layer->below, given, false))
                    kiln__names_put(&layer->scratch, &plan->renewed, given->name, given);
        }
    }
}

/* A new generation hides every overload of the old one, which would change what later calls reach. */
static kiln_status check_overloads(const kiln__layer *layer) {
    for (size_t i = 0; i < layer->bindings.capacity; i++) {
        const kiln__binding *latest = layer->bindings.slots[i].value;
        const kiln__binding *first_old = latest ? kiln__binding_find(layer->below, latest->given.name) : NULL;
        if (!first_old || first_old->generation == latest->generation)
            continue;
        for (const kiln__binding *old = first_old; old && old->generation == first_old->generation;
             old = old->earlier) {
            const kiln__binding *b = latest;
            while (b != first_old && are_overloads(&b->given, &old->given))
                b = b->earlier;
            if (b == first_old && old->given.defines)
                return kiln__fail(
                    KILN_ERROR_ARGUMENT,
                    "kiln_define: %.*s has several overloads; define all of them again in one call, or none",
                    KILN__SPAN(latest->given.name));
        }
    }
    return KILN_OK;
}

/* An operator on a defined type comes along with that type. */
static void attach(kiln__layer *layer, kiln__definition *definition, const kiln__names *renewed) {
    const kiln__declaration *d = &definition->declaration;
    for (size_t i = 0; !d->opaque && i < d->operands.count; i++) {
        kiln__given_name given = {.name = d->operands.words[i], .kind = KILN__NAME_OTHER};
        const kiln__binding *binding = kiln__binding_find(layer, given.name);
        for (; binding && definition->always; binding = binding->earlier) {
            const kiln__declaration *owner = &binding->definition->declaration;
            if (binding->given.kind == KILN__NAME_OTHER && owner->type_count && owner->types[0].body) {
                bind(layer, definition, given, kiln__names_get(renewed, given.name) != NULL);
                definition->always = false;
            }
        }
    }
}

/* ---- Adding a layer ---- */

typedef struct addition {
    kiln_device *dev;
    kiln__layer *layer;
    const char *text;
    kiln_status (*fill)(kiln__arena *arena, struct addition *a);
} addition;

/* One escape serves both of the layer's arenas. */
static kiln_status fill_layer(kiln__arena *scratch, void *context) {
    addition *a = context;
    a->layer->arena.escape = scratch->escape;
    return a->fill(&a->layer->arena, a);
}

static kiln_status fill_from_source(kiln__arena *arena, addition *a) {
    kiln__layer *layer = a->layer;
    text_plan plan = {0};
    const char *text =
        kiln__arena_copy(arena, kiln__span_of(kiln__inline_headers(&layer->scratch, "kiln_define", a->text)));
    kiln_status status =
        kiln__declarations_read(arena, &layer->scratch, text, &plan.count, &plan.declarations);
    if (status != KILN_OK)
        return status;
    plan.fresh = KILN__NEW(&layer->scratch, bool, plan.count);
    find_fresh(layer, &plan);

    size_t type_count = 0;
    kiln__given_type *types = NULL;
    layer->epoch++;
    for (size_t i = 0; i < plan.count; i++) {
        const kiln__declaration *d = &plan.declarations[i];
        if (!plan.fresh[i])
            continue;
        attach(layer, add_definition(layer, d, &plan.renewed), &plan.renewed);
        for (size_t t = 0; t < d->type_count; t++)
            if (d->types[t].sure)
                KILN__APPEND(&layer->scratch, types, type_count, d->types[t]);
    }
    status = check_overloads(layer);
    return status == KILN_OK && layer->first ? kiln__layer_probe(a->dev, layer, type_count, types) : status;
}

/* No lock is held while the compiler runs, so the work starts again if another thread got in first. */
static kiln_status add_layer(kiln_device *dev, kiln_status (*fill)(kiln__arena *, addition *),
                             const char *text) {
    for (;;) {
        kiln__layer *below = kiln__top_layer(dev), *layer = calloc(1, sizeof *layer);
        if (!layer)
            return kiln__fail_memory();
        if (below)
            *layer = (kiln__layer){.below = below,
                                   .epoch = below->epoch,
                                   .definition_count = below->definition_count,
                                   .renames = below->renames,
                                   .opaque = below->opaque};
        kiln_status status = kiln__guarded(&layer->scratch, fill_layer, &(addition){dev, layer, text, fill});
        kiln__arena_free(&layer->scratch);
        bool adds = status == KILN_OK && layer->first;
        if (adds && atomic_compare_exchange_strong(&dev->definitions->top, &below, layer))
            return KILN_OK;
        layer_free(layer);
        if (!adds)
            return status;
    }
}

kiln_status kiln_define(kiln_device *dev, const char *source) {
    kiln_status status = kiln__device_check(dev, "kiln_define");
    if (status != KILN_OK)
        return status;
    return kiln__device_report(dev, source
                                        ? add_layer(dev, fill_from_source, source)
                                        : kiln__fail(KILN_ERROR_ARGUMENT, "kiln_define: the source is NULL"));
}

/* ---- Types ---- */

typedef struct lookup {
    const kiln__layer *top;
    const char *name;
    const kiln__defined_type *found;
} lookup;

static const kiln__defined_type *find_in_layers(const kiln__layer *layer, const char *key) {
    const kiln__defined_type *found = NULL;
    for (kiln__span span = kiln__span_of(key); layer && !found; layer = layer->below)
        found = kiln__names_get(&layer->types, span);
    return found;
}

static kiln_status find_by_alias(kiln__arena *arena, void *context) {
    lookup *l = context;
    l->found = find_in_layers(l->top, kiln__type_alias(arena, l->top, l->name));
    return KILN_OK;
}

static const kiln__defined_type *find_type(const kiln__layer *top, const char *name) {
    lookup l = {top, name, find_in_layers(top, name)};
    if (top && l.found && top->renames && strcmp(l.found->alias, name) != 0) {
        kiln__arena arena = {0};
        l.found = NULL;
        kiln__guarded(&arena, find_by_alias, &l);
        kiln__arena_free(&arena);
    }
    return l.found;
}

const kiln__type *kiln__definitions_find(kiln_device *dev, const char *name) {
    const kiln__defined_type *found = find_type(kiln__top_layer(dev), name);
    return found ? &found->type : NULL;
}

static kiln_status fill_from_name(kiln__arena *arena, addition *a) {
    const kiln__layer *below = a->layer->below;
    kiln__given_type type = {.name = kiln__arena_copy(arena, kiln__span_of(a->text))};
    kiln__tokens tokens = kiln__tokenize(arena, type.name);
    bool defined = below && below->opaque, templated = false;
    for (const kiln__token *t = tokens.first; t < tokens.end; t++) {
        if (!kiln__is_word(t) && t->kind != KILN__TOKEN_NUMBER && !kiln__is_any(t, ":: < > >> ,"))
            return KILN_OK;
        defined |= kiln__binding_find(below, kiln__token_span(t)) != NULL;
        templated |= kiln__is(t, "<");
        type.base = templated ? type.base : kiln__token_span(t);
    }
    if (!defined || !type.base.length || find_type(below, type.name))
        return KILN_OK;
    kiln_status status = kiln__layer_probe(a->dev, a->layer, 1, &type);
    if (!a->layer->type_list)
        a->layer->first = NULL;
    return status;
}

static kiln_status fail_unknown(const kiln__layer *top, const char *name) {
    kiln__text list = {0};
    int count = 0;
    for (const kiln__layer *layer = top; layer; layer = layer->below)
        for (const kiln__defined_type *t = layer->type_list; t; t = t->next)
            if (!strchr(t->type.name, '.') && find_type(top, t->type.name) == t && count++ < MAX_LISTED)
                kiln__text_printf(&list, "%s%s", count > 1 ? ", " : "", t->type.name);
    kiln_status status = kiln__fail(KILN_ERROR_ARGUMENT,
                                    "unknown type \"%s\": an element is a number, a vector such as float4, "
                                    "or a type from kiln_define (%s%s%s)",
                                    name, count ? "defined so far: " : "none so far",
                                    kiln__text_string(&list), count > MAX_LISTED ? ", ..." : "");
    kiln__text_free(&list);
    return status;
}

const kiln__type *kiln__definitions_discover(kiln_device *dev, const char *name) {
    kiln_status status = dev ? add_layer(dev, fill_from_name, name) : KILN_OK;
    const kiln__type *type = dev ? kiln__definitions_find(dev, name) : NULL;
    if (!type && (status == KILN_OK || status == KILN_ERROR_COMPILE))
        fail_unknown(dev ? kiln__top_layer(dev) : NULL, name);
    return type;
}

/* ---- Cost ---- */

typedef struct weighing {
    const kiln__layer *top;
    const char *text;
    int cost;
} weighing;

static kiln_status weigh(kiln__arena *arena, void *context) {
    weighing *w = context;
    kiln__tokens tokens = kiln__tokenize(arena, w->text);
    for (const kiln__token *t = tokens.first; t < tokens.end; t++)
        if (kiln__is_word(t))
            w->cost = add_cost(w->cost, w->top, kiln__token_span(t));
    return KILN_OK;
}

int kiln__definitions_cost(kiln_device *dev, const char *text) {
    weighing w = {kiln__top_layer(dev), text, 0};
    kiln__arena arena = {0};
    if (w.top)
        kiln__guarded(&arena, weigh, &w);
    kiln__arena_free(&arena);
    return w.cost;
}
