/* Calls that plan as an evaluation would, only to show the plan or its compiled kernels. */
#include "array/calls/call.h"
#include "runtime/offline.h"

#include <stdlib.h>
#include <string.h>

/* Known before its compile, which fills in the rest. */
typedef struct launch {
    kiln__step step;
    size_t parameter_count;
    kiln_parameter *parameters;
} launch;

typedef struct survey {
    kiln__target target;
    kiln__binary *whole;
    launch *launches; /* the first of each part */
    kiln__table sources;
} survey;

/* Generated code names each element type through a typedef, and its integers through `index`. */
static const char *plain_type(kiln__arena *arena, const kiln__member *member, const char *source) {
    static const char prefix[] = "kiln_type", opening[] = "typedef ";
    const char *type = member->type, *alias = strstr(type, prefix);
    if (strcmp(type, "index") == 0)
        return member->size == 4 ? "int" : "long long";
    size_t length = alias ? strlen(prefix) + strspn(alias + strlen(prefix), "0123456789") : 0;
    for (const char *at = source, *end; alias && (at = strstr(at, opening)) && (end = strchr(at, ';'));
         at++) {
        const char *meaning = at + strlen(opening), *name = end - length;
        if (name > meaning && strncmp(name, alias, length) == 0)
            return kiln__arena_printf(arena, "%.*s%.*s%s", (int)(alias - type), type,
                                      (int)(name - 1 - meaning), meaning, alias + length);
    }
    return kiln__arena_copy(arena, kiln__span_of(type));
}

static kiln_status list_members(kiln__arena *arena, const kiln__kernel *kernel, launch *l) {
    if (!(l->parameters = KILN__NEW(arena, kiln_parameter, (size_t)kernel->member_count + 1)))
        return KILN_ERROR_MEMORY;
    for (const kiln__member *m = kernel->members; m < kernel->members + kernel->member_count; m++) {
        kiln_parameter *p = &l->parameters[l->parameter_count++];
        *p = (kiln_parameter){kiln__arena_copy(arena, kiln__span_of(m->name)),
                              plain_type(arena, m, kernel->source), (int64_t)m->size};
        if (!p->name || !p->type)
            return KILN_ERROR_MEMORY;
    }
    return KILN_OK;
}

static kiln_status add_kernel(void *context, const kiln__kernel *kernel) {
    survey *s = context;
    kiln__digest key = kiln__digest_of(kernel->source, strlen(kernel->source));
    if (!kernel->step.blocks || kiln__table_get(&s->sources, key))
        return KILN_OK;
    size_t count = s->whole->shown.part_count;
    kiln__binary *part = kiln__binary_add_part(s->whole, &s->target, kernel->source, kernel->step.label);
    if (!part || kiln__table_put(&s->sources, key, part) ||
        !(s->launches = kiln__arena_grow(&s->whole->arena, s->launches, count, sizeof *s->launches)))
        return kiln__last_status();
    s->launches[count] = (launch){.step = kernel->step};
    return list_members(&part->arena, kernel, &s->launches[count]);
}

static kiln_status compile(survey *s) {
    kiln__binary *whole = s->whole;
    if (kiln__binaries_compile(&s->target, whole->shown.part_count, whole->parts))
        return kiln__last_status();
    for (size_t i = 0; s->launches && i < whole->shown.part_count; i++) {
        kiln_resources *kernel = whole->parts[i]->kernels;
        const launch *l = &s->launches[i];
        kernel->parameter_count = l->parameter_count;
        kernel->parameters = l->parameters;
        kernel->blocks = l->step.blocks;
        kernel->block_threads = l->step.threads;
        kernel->dynamic_shared_bytes = l->step.shared;
    }
    return kiln__binary_gather(whole, &s->target);
}

kiln_binary *kiln_compile_arrays_for_v(const char *target, size_t count, kiln_array *const *arrays) {
    kiln__call call;
    if (!kiln__call_on_arrays(&call, "kiln_compile_arrays_for", count, arrays))
        return NULL;
    survey s = {.whole = kiln__binary_new()};
    kiln__call_unlock(&call);
    kiln_status status = !s.whole ? KILN_ERROR_MEMORY
                         : target ? kiln__target_open(target, &s.target)
                                  : kiln__target_of(call.dev, &s.target);
    kiln__call_lock(&call);
    if (status == KILN_OK)
        status =
            kiln__call_nodes(&call, count, arrays)
                ? kiln__preview(call.evaluator, count, call.builder.held, &s.target.traits, add_kernel, &s)
                : kiln__last_status();
    kiln__call_unlock(&call);
    if (status == KILN_OK && s.whole)
        status = compile(&s);
    kiln__table_free(&s.sources);
    kiln__target_close(&s.target);
    kiln__call_lock(&call);
    if (kiln__call_end(&call, status) == KILN_OK)
        return (kiln_binary *)s.whole;
    kiln_binary_free((kiln_binary *)s.whole);
    return NULL;
}

const char *kiln_explain_v(kiln_format format, size_t count, kiln_array *const *arrays) {
    kiln__call call;
    if (!kiln__call_on_arrays(&call, "kiln_explain", count, arrays))
        return NULL;
    kiln__text text = {0};
    char *explanation = NULL;
    if (format != KILN_TEXT && format != KILN_GRAPHVIZ)
        kiln__reject("the format must be KILN_TEXT or KILN_GRAPHVIZ");
    else if (kiln__call_nodes(&call, count, arrays) &&
             kiln__explain(call.evaluator, count, call.builder.held, format, &text) == KILN_OK)
        explanation = kiln__text_take(&text);
    kiln__text_free(&text);

    uint64_t thread = kiln__thread_id();
    kiln__digest key = kiln__digest_of(&thread, sizeof thread);
    free(kiln__table_remove(&call.dev->arrays->explanations, key));
    if (explanation && kiln__table_put(&call.dev->arrays->explanations, key, explanation) != KILN_OK) {
        free(explanation);
        explanation = NULL;
    }
    kiln__call_end(&call, explanation ? KILN_OK : kiln__last_status());
    return explanation;
}
