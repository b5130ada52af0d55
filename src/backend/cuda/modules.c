/* Loads images, and finds their kernels, variables and answers. */
#include "backend/cuda/context.h"

#include <stdlib.h>
#include <string.h>

struct kiln__module {
    kiln__cu_module handle;
    kiln__arena arena;
    kiln__cuda_image header;
    const char **symbols;
    kiln__entry *entries;
    const int64_t **answers; /* each is a count, and then that many numbers */
    bool may_fault;
};

static kiln_status fail_damaged(void) {
    return kiln__fail(KILN_ERROR_COMPILE, "a compiled image is damaged");
}

/* In a mangled name, a long long is Lx, then n if it is negative, its digits, and E. */
const int64_t **kiln__cuda_read_answers(kiln__arena *arena, const char *symbol, size_t question_count) {
    int64_t *numbers = KILN__NEW(arena, int64_t, strlen(symbol) / 2 + 1);
    const int64_t **answers = KILN__NEW(arena, const int64_t *, question_count + 1);
    if (!numbers || !answers)
        return NULL;
    size_t count = 0;
    for (const char *at = symbol; (at = strstr(at, "Lx")); at += 2) {
        bool negative = at[2] == 'n';
        uint64_t magnitude = strtoull(at + 2 + negative, NULL, 10);
        numbers[count++] = (int64_t)(negative ? 0 - magnitude : magnitude);
    }
    for (size_t i = 0, at = 0; i < question_count; i++, at += 1 + (size_t)numbers[at]) {
        if (at >= count || (uint64_t)numbers[at] >= count - at) {
            fail_damaged();
            return NULL;
        }
        answers[i] = &numbers[at];
    }
    return answers;
}

static kiln_status read_image(kiln__module *module, kiln__span image) {
    kiln__cuda_image *header = &module->header;
    if (image.length <= sizeof *header || image.start[image.length - 1])
        return fail_damaged();
    memcpy(header, image.start, sizeof *header);
    if (header->code_bytes >= image.length - sizeof *header ||
        (header->kernel_count | header->variable_count | header->question_count) / 2 > image.length)
        return fail_damaged();
    kiln__span names = {image.start + sizeof *header + header->code_bytes,
                        image.length - sizeof *header - header->code_bytes};
    size_t count = header->kernel_count + header->variable_count;
    const char *symbol = kiln__arena_copy(&module->arena, names);
    if (!symbol || !(module->symbols = KILN__NEW(&module->arena, const char *, count + 1)) ||
        !(module->entries = KILN__NEW(&module->arena, kiln__entry, header->kernel_count + 1)))
        return KILN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++, symbol += strlen(symbol) + 1)
        if (!*(module->symbols[i] = symbol))
            return fail_damaged();
    module->answers = kiln__cuda_read_answers(&module->arena, symbol, header->question_count);
    return module->answers ? KILN_OK : kiln__last_status();
}

static kiln_status read_exports(kiln__module *module, const kiln__shipped *shipped) {
    kiln__arena *arena = &module->arena;
    size_t kernels = shipped->kernel_count, count = kernels + shipped->variable_count;
    module->header = (kiln__cuda_image){0, kernels, shipped->variable_count, kernels};
    if (!(module->symbols = KILN__NEW(arena, const char *, count + 1)) ||
        !(module->entries = KILN__NEW(arena, kiln__entry, kernels + 1)) ||
        !(module->answers = KILN__NEW(arena, const int64_t *, count + 1)))
        return KILN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const kiln__export *export = &shipped->exports[i];
        int64_t *answer = KILN__NEW(arena, int64_t, export->param_count + 1);
        if (!answer || !(module->symbols[i] = kiln__arena_copy(arena, kiln__span_of(export->symbol))))
            return KILN_ERROR_MEMORY;
        answer[0] = (int64_t) export->param_count;
        for (size_t k = 0; k < export->param_count; k++)
            answer[k + 1] = export->params[k];
        module->answers[i] = answer;
    }
    return KILN_OK;
}

static void free_module(kiln__module *module) {
    kiln__arena_free(&module->arena);
    free(module);
}

/* An image with nothing but answers never reaches the driver. */
static kiln_status load_code(kiln__context *context, kiln__module *module, kiln__span code) {
    kiln__cuda_visit visit;
    if (!module->header.kernel_count && !module->header.variable_count)
        return KILN_OK;
    if (kiln__cuda_enter(context, &visit))
        return kiln__last_status();
    kiln__cu_result result = context->cu.cuModuleLoadData(&module->handle, code.start);
    if (!result && (result = kiln__cuda_connect_faults(context, module->handle, code, &module->may_fault)))
        context->cu.cuModuleUnload(module->handle);
    return kiln__cuda_leave(&visit, result, "loading compiled code");
}

kiln__module *kiln__cuda_load(kiln__context *context, kiln__span image) {
    kiln__module *module = kiln__zeroed(sizeof *module);
    if (!module)
        return NULL;
    if (read_image(module, image) ||
        load_code(context, module,
                  (kiln__span){image.start + sizeof module->header, module->header.code_bytes})) {
        free_module(module);
        return NULL;
    }
    return module;
}

/* The driver wants a cubin aligned, and PTX ended by a NUL. A copy is both. */
kiln__module *kiln__cuda_load_exports(kiln__context *context, const kiln__shipped *shipped, kiln__span code) {
    kiln__module *module = kiln__zeroed(sizeof *module);
    if (!module)
        return NULL;
    kiln__text copy = {0};
    kiln__text_append(&copy, code.start, code.length);
    if (kiln__text_status(&copy) || read_exports(module, shipped) ||
        load_code(context, module, (kiln__span){copy.data, copy.length})) {
        free_module(module);
        module = NULL;
    }
    kiln__text_free(&copy);
    return module;
}

void kiln__cuda_unload(kiln__context *context, kiln__module *module) {
    bool launched = module->header.variable_count > 0;
    for (size_t i = 0; i < module->header.kernel_count; i++)
        launched |= module->entries[i].epoch != 0;
    kiln__cuda_visit visit;
    if (module->handle && kiln__cuda_enter_quietly(context, &visit)) {
        if (launched)
            context->cu.cuCtxSynchronize();
        kiln__cuda_leave(&visit, context->cu.cuModuleUnload(module->handle), NULL);
    }
    free_module(module);
}

kiln__entry *kiln__cuda_entry(kiln__context *context, kiln__module *module, size_t kernel) {
    kiln__entry *entry = &module->entries[kernel];
    entry->may_fault = module->may_fault;
    kiln__cuda_visit visit;
    if (kiln__cuda_enter(context, &visit))
        return NULL;
    kiln__cu_result result =
        context->cu.cuModuleGetFunction(&entry->function, module->handle, module->symbols[kernel]);
    return kiln__cuda_leave(&visit, result, "loading a kernel") ? NULL : entry;
}

const int64_t *kiln__cuda_answer(kiln__module *module, size_t question, size_t *count) {
    *count = (size_t)module->answers[question][0];
    return module->answers[question] + 1;
}

void *kiln__cuda_variable(kiln__context *context, kiln__module *module, size_t index, size_t *bytes) {
    kiln__cuda_visit visit;
    if (!kiln__cuda_enter_quietly(context, &visit))
        return NULL;
    kiln__cu_address address = 0;
    const char *symbol = module->symbols[module->header.kernel_count + index];
    kiln__cu_result result = context->cu.cuModuleGetGlobal(&address, bytes, module->handle, symbol);
    kiln__cuda_leave(&visit, result, NULL);
    return result ? NULL : kiln__cuda_pointer(address);
}
