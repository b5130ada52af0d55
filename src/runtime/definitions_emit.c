/* Writes code after just the definitions that it needs, so that its cache key ignores all others. */
#include "runtime/definitions_private.h"

typedef struct need {
    const kiln__definition *definition;
    const kiln__layer *seen_from; /* where its late words were last looked up */
    const kiln__layer *reach;     /* the latest layer that could add to what it uses */
} need;

typedef struct emitter {
    kiln__arena *arena;
    need *needs;              /* by index */
    const kiln__layer *reach; /* the layer of the piece being followed */
    const kiln__layer *opaque_reach;
    size_t pending_count;
    need *pending;       /* a list to work through, since chains of helpers may be long */
    kiln__names emitted; /* the last binding written for each name */
    kiln__names macros;
    kiln__writer *out;
} emitter;

/* ---- What is needed ---- */

static void require(emitter *e, const kiln__definition *definition, const kiln__layer *seen_from) {
    need *n = &e->needs[definition->index];
    if (n->definition && n->reach == e->reach &&
        (!definition->declaration.late || n->seen_from->epoch >= seen_from->epoch))
        return;
    *n = (need){definition, seen_from, e->reach};
    KILN__APPEND(e->arena, e->pending, e->pending_count, *n);
}

/* A prototype's body, or an operator, may come in a later layer than the code that uses it. */
static bool require_name(emitter *e, kiln__span name, const kiln__layer *seen_from) {
    const kiln__binding *meant = kiln__binding_find(seen_from, name);
    for (const kiln__binding *b = meant ? kiln__binding_find(e->reach, name) : NULL; b; b = b->earlier)
        if (b->generation == meant->generation)
            require(e, b->definition, seen_from);
    return meant != NULL;
}

static void require_flagged(emitter *e, const kiln__layer *from, bool opaque) {
    for (const kiln__layer *layer = from; layer; layer = layer->below)
        for (const kiln__definition *d = layer->first; d; d = d->next)
            if (opaque ? d->declaration.opaque : d->always)
                require(e, d, layer);
}

static void require_uses(emitter *e, const kiln__uses *uses, const kiln__layer *seen_from) {
    bool unexplained = false;
    for (size_t i = 0; i < uses->count; i++)
        unexplained |= !require_name(e, uses->words[i], seen_from) && uses->foreign[i] &&
                       !kiln__type_built_in(kiln__arena_copy(e->arena, uses->words[i]));
    if (unexplained && seen_from->opaque && (!e->opaque_reach || e->opaque_reach->epoch < seen_from->epoch)) {
        e->opaque_reach = seen_from;
        require_flagged(e, seen_from, true);
    }
}

static void require_piece(emitter *e, const kiln__layer *layer, const char *text, bool whole_layer) {
    size_t done = e->pending_count;
    kiln__tokens tokens = kiln__tokenize(e->arena, text);
    kiln__uses uses = kiln__uses_of(e->arena, e->arena, tokens.first, tokens.end);
    e->reach = layer;
    require_uses(e, &uses, layer);
    require_flagged(e, layer, false);
    for (const kiln__definition *d = layer->first; whole_layer && d; d = d->next)
        require(e, d, layer);
    for (; done < e->pending_count; done++) {
        need n = e->pending[done];
        const kiln__declaration *d = &n.definition->declaration;
        require_uses(e, &d->uses, n.definition->layer);
        /* Whichever definition uses a macro or a template, what it then names must be there. */
        for (const kiln__layer *l = n.seen_from; d->late && l && l->epoch > n.definition->layer->epoch;
             l = l->renames ? l->below : NULL)
            require_uses(e, &d->uses, l);
    }
}

/* ---- Writing ---- */

static void write_rename(emitter *e, const kiln__binding *binding) {
    kiln__span name = binding->given.name;
    const kiln__binding *before = kiln__names_get(&e->emitted, name);
    kiln__names_put(e->arena, &e->emitted, name, (void *)binding);
    bool renamed = before && before->generation != binding->generation;
    if (renamed || binding->given.kind == KILN__NAME_MACRO)
        kiln__names_put(e->arena, &e->macros, name, (void *)binding);
    if (renamed)
        kiln__write(e->out, kiln__arena_printf(e->arena, "#undef %.*s\n", KILN__SPAN(name)));
    if (!renamed || binding->given.kind == KILN__NAME_MACRO)
        return;
    /* A function's macro leaves fields and variables of that name alone. */
    bool function = binding->given.kind == KILN__NAME_FUNCTION && !binding->definition->declaration.late;
    kiln__write(e->out, kiln__arena_printf(e->arena, "#define %.*s%s kiln_%.*s_%d%s\n", KILN__SPAN(name),
                                           function ? "(...)" : "", KILN__SPAN(name), binding->generation + 1,
                                           function ? "(__VA_ARGS__)" : ""));
}

static void write_layer(emitter *e, const kiln__layer *layer) {
    for (const kiln__definition *d = layer->first; d; d = d->next)
        for (size_t i = 0; e->needs[d->index].definition && i < d->declaration.name_count; i++)
            write_rename(e, kiln__binding_find(layer, d->declaration.names[i].name));
    for (const kiln__definition *d = layer->first; d; d = d->next)
        if (e->needs[d->index].definition)
            kiln__write(e->out, d->declaration.text);
}

void kiln__layer_emit(kiln__arena *arena, const kiln__layer *top, bool whole_top, size_t count,
                      const kiln__dated_code *pieces, kiln__writer *out) {
    emitter e = {
        .arena = arena, .needs = KILN__NEW(arena, need, top ? top->definition_count : 0), .out = out};
    size_t layer_count = 0;
    const kiln__layer **layers = NULL; /* from the top down */
    for (const kiln__layer *layer = top; layer; layer = layer->below)
        KILN__APPEND(arena, layers, layer_count, layer);

    for (size_t i = 0; i < count; i++) {
        const kiln__layer *layer = top;
        while (layer && layer->epoch > pieces[i].epoch)
            layer = layer->below;
        if (layer)
            require_piece(&e, layer, pieces[i].text, whole_top);
    }

    kiln__write(out, "\n");
    for (size_t i = 0; i < count; i++) {
        while (layer_count && layers[layer_count - 1]->epoch <= pieces[i].epoch)
            write_layer(&e, layers[--layer_count]);
        kiln__write(out, pieces[i].text);
        kiln__write(out, "\n");
    }
    for (size_t i = 0; i < e.macros.capacity; i++)
        if (e.macros.slots[i].value)
            kiln__write(out, kiln__arena_printf(arena, "#undef %.*s\n", KILN__SPAN(e.macros.slots[i].name)));
}

typedef struct request {
    const kiln__layer *top;
    size_t count;
    const kiln__dated_code *pieces;
    kiln__text *out;
} request;

static kiln_status emit(kiln__arena *arena, void *context) {
    const request *r = context;
    kiln__writer text = {.arena = arena};
    kiln__layer_emit(arena, r->top, false, r->count, r->pieces, &text);
    kiln__text_append(r->out, text.data, text.length);
    return KILN_OK;
}

void kiln__definitions_emit(kiln_device *dev, size_t count, const kiln__dated_code *pieces, kiln__text *out) {
    kiln__arena arena = {0};
    out->failed |=
        kiln__guarded(&arena, emit, &(request){kiln__top_layer(dev), count, pieces, out}) != KILN_OK;
    kiln__arena_free(&arena);
}
