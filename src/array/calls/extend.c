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

static const char *fix(kiln__call *call, const kiln__function *fn) {
    const char *name = fn ? kiln__function_name(&call->evaluator->graph.functions, fn) : NULL;
    kiln__function_use(name ? fn : NULL, 1);
    kiln__call_end(call, name ? KILN_OK : kiln__last_status());
    return name;
}

const char *kiln_fixed(kiln_device *dev, const char *fn) {
    kiln__call call;
    return kiln__call_on_device(&call, __func__, dev, 0, NULL) ? fix(&call, kiln__call_function(&call, fn))
                                                               : NULL;
}

void kiln_unfix(kiln_device *dev, const char *name) {
    kiln__call call;
    if (!name || !kiln__call_on_device(&call, __func__, dev, 0, NULL))
        return;
    kiln__function_use(kiln__call_function(&call, name), -1);
    kiln__call_end(&call, KILN_OK);
}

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

typedef struct guarding {
    kiln_device *dev;
    const kiln__function *fn;
    const char *text; /* NULL where it needs no guard */
} guarding;

static kiln_status guard(kiln__arena *arena, void *context) {
    guarding *g = context;
    kiln__tokens tokens = kiln__tokenize(arena, g->fn->text);
    if (g->fn->head.param_count > 0 && !kiln__function_is_harmless(g->dev, arena, g->fn))
        g->text = with_guard(arena, g->fn, &tokens);
    return KILN_OK;
}

/* It is made once for each of the user's functions. */
static const kiln__function *with_any_guard(kiln__call *call, const kiln__function *fn) {
    if (!fn || fn->functor || fn->guarded)
        return fn && fn->guarded ? fn->guarded : fn;
    guarding g = {call->dev, fn, NULL};
    kiln__arena arena = {0};
    const kiln__function *guarded = kiln__guarded(&arena, guard, &g) ? NULL
                                    : g.text                         ? kiln__call_function(call, g.text)
                                                                     : fn;
    kiln__arena_free(&arena);
    if (guarded && !fn->guarded) {
        ((kiln__function *)fn)->guarded = guarded;
        kiln__function_use(guarded == fn ? NULL : guarded, 1);
    }
    return guarded;
}

const char *kiln_guarded(kiln_device *dev, const char *fn) {
    kiln__call call;
    if (!kiln__call_on_device(&call, __func__, dev, 0, NULL))
        return NULL;
    const kiln__function *found = kiln__call_function(&call, fn), *guarded = with_any_guard(&call, found);
    if (!guarded || guarded != found)
        return fix(&call, guarded);
    kiln__call_end(&call, KILN_OK);
    return fn;
}
