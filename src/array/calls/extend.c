/* The calls of kiln/extend.h, but for kiln_open_for and kiln_unfilled. */
#include "kiln/extend.h"

#include "array/calls/call.h"
#include "array/emit/pass.h"
#include "base/workers.h"
#include "source/tokens.h"

kiln_status kiln_fail(kiln_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    kiln__vfail(status, format, args);
    va_end(args);
    return status;
}

kiln_status kiln_error_status(void) { return kiln__last_status(); }

/* ---- Processes ---- */

void kiln_own_cores(kiln_cores *cores) {
    if (cores)
        kiln__core_set(cores->bits, sizeof cores->bits);
}

void kiln_share_cores(size_t count, const kiln_cores *all) {
    kiln_cores own;
    kiln_own_cores(&own);
    int rivals = 0;
    for (size_t i = 0; all && i < count; i++) {
        uint64_t common = 0;
        for (size_t word = 0; word < sizeof own.bits / sizeof *own.bits; word++)
            common |= own.bits[word] & all[i].bits[word];
        rivals += common != 0;
    }
    if (rivals)
        kiln__team_limit(kiln__core_share(rivals, (int)count));
}

kiln_status kiln_make_current(kiln_device *dev) {
    if (kiln__device_check(dev, __func__))
        return kiln__last_status();
    return dev->backend->make_current ? kiln__device_report(dev, dev->backend->make_current(dev->context))
                                      : KILN_OK;
}

/* ---- Types and functions ---- */

size_t kiln_type_bytes(kiln_device *dev, const char *type) {
    kiln__call call;
    if (!kiln__call_on_device(&call, __func__, dev, 0, NULL))
        return 0;
    const kiln__type *found = kiln__call_type(&call, type);
    kiln__call_end(&call, found ? KILN_OK : kiln__last_status());
    return found ? found->size : 0;
}

static kiln_status describe(const kiln__function *fn, size_t index, kiln_passing *out) {
    if (index >= (fn->functor ? 2 : (size_t)fn->head.param_count))
        return kiln__fail(KILN_ERROR_ARGUMENT, "%s has no parameter %zu", fn->label, index + 1);
    kiln_passing described = {.size = sizeof described};
    if (!fn->functor) {
        const kiln__parameter *param = &fn->params[index];
        described.type = param->type->name;
        described.whole = kiln__takes_whole(fn, (int)index);
        described.window_rank = param->head->passing == KILN__BY_WINDOW ? param->head->rank : 0;
        memcpy(described.window, param->head->window, sizeof described.window);
    }
    return kiln__sized_copy_out(out, &described, "kiln_passing_of");
}

kiln_status kiln_passing_of(kiln_device *dev, const char *fn, size_t index, kiln_passing *parameter) {
    kiln__call call;
    if (!kiln__call_on_device(&call, __func__, dev, 0, NULL))
        return kiln__last_status();
    const kiln__function *found = kiln__call_function(&call, fn);
    return kiln__call_end(&call, found ? describe(found, index, parameter) : kiln__last_status());
}

/* The table leads from the function to its name, and back. A built-in keeps the name that it has. */
static const char *name_of(kiln__functions *functions, const kiln__function *fn, const char *text) {
    kiln__digest key = kiln__digest_add(kiln__digest_of(&fn, sizeof fn), "name", 4);
    char *name = kiln__table_get(&functions->known, key);
    if (name)
        return name;
    name = fn->functor
               ? kiln__arena_copy(&functions->arena, kiln__span_of(text))
               : kiln__arena_printf(&functions->arena, "function %llu", (unsigned long long)fn->serial);
    if (!name)
        return NULL;
    kiln__function_use(fn, 1); /* until the close */
    bool known = (fn->functor || kiln__table_put(&functions->known, kiln__digest_of(name, strlen(name)),
                                                 (void *)fn) == KILN_OK) &&
                 kiln__table_put(&functions->known, key, name) == KILN_OK;
    return known ? name : NULL;
}

const char *kiln_fixed(kiln_device *dev, const char *fn) {
    kiln__call call;
    if (!kiln__call_on_device(&call, __func__, dev, 0, NULL))
        return NULL;
    const kiln__function *found = kiln__call_function(&call, fn);
    const char *name = found ? name_of(&call.evaluator->graph.functions, found, fn) : NULL;
    kiln__call_end(&call, name ? KILN_OK : kiln__last_status());
    return name;
}

typedef struct guarding {
    kiln__graph *graph;
    const kiln__function *fn;
    const char *text;
} guarding;

static const char *with_guard(kiln__arena *arena, const kiln__function *fn, const kiln__tokens *tokens) {
    kiln__token *body = kiln__seek(tokens->first, "{"), *close = kiln__previous(body);
    close = kiln__is(close, "noexcept") ? kiln__previous(close) : close;
    kiln__insert_after(arena, close->partner, "int32_t kiln_place, int32_t kiln_last, ");
    kiln__insert_after(arena, body, " if (kiln_place > kiln_last) return {};");
    for (kiln__token *t = body; fn->head.name && t < tokens->end; t++)
        if (kiln__is(t, fn->head.name) && kiln__is(t + 1, "(") && !kiln__is_any(t - 1, ". -> ::"))
            kiln__insert_after(arena, t + 1, "0, 0, ");
    return kiln__edited_text(arena, tokens);
}

static kiln_status guard(kiln__arena *arena, void *context) {
    guarding *g = context;
    kiln__tokens tokens = kiln__tokenize(arena, g->fn->text);
    bool harmless = kiln__function_is_harmless(g->graph->dev, arena, g->fn);
    g->text =
        harmless || g->fn->head.param_count == 0
            ? g->fn->text
            : kiln__arena_copy(&g->graph->functions.arena, kiln__span_of(with_guard(arena, g->fn, &tokens)));
    return g->text ? KILN_OK : kiln__last_status();
}

/* It is made once for each function. */
static const char *guarded_text(kiln__graph *graph, const kiln__function *fn) {
    kiln__digest key = kiln__digest_of(&fn, sizeof fn);
    guarding g = {graph, fn, kiln__table_get(&graph->functions.known, key)};
    if (g.text)
        return g.text;
    kiln__function_use(fn, 1); /* its address is the key until the close */
    kiln__arena arena = {0};
    kiln_status status = kiln__guarded(&arena, guard, &g);
    kiln__arena_free(&arena);
    return status || kiln__table_put(&graph->functions.known, key, (void *)g.text) ? NULL : g.text;
}

const char *kiln_guarded(kiln_device *dev, const char *fn) {
    kiln__call call;
    if (!kiln__call_on_device(&call, __func__, dev, 0, NULL))
        return NULL;
    const kiln__function *found = kiln__call_function(&call, fn);
    const char *text = !found ? NULL : found->functor ? fn : guarded_text(&call.evaluator->graph, found);
    kiln__call_end(&call, text ? KILN_OK : kiln__last_status());
    return found && text == found->text ? fn : text;
}
