/* The only code that has NVRTC compile. */
#include "backend/cuda/exchange.h"

#include "base/heap.h"
#include "base/locale.h"

#include <stdlib.h>
#include <string.h>

typedef struct exchange {
    const kiln__nvrtc *nvrtc;
    kiln__nvrtc_program program;
    kiln__nvrtc_request asked;
    kiln__nvrtc_reply told;
    kiln__text *reply;
} exchange;

/* Appends one of NVRTC's outputs, and returns its size. */
static size_t fetch(exchange *e, unsigned (*measure)(kiln__nvrtc_program, size_t *),
                    unsigned (*get)(kiln__nvrtc_program, char *)) {
    size_t size = 0;
    char *place = measure(e->program, &size) || !size ? NULL : kiln__text_extend(e->reply, size);
    if (place && get(e->program, place) == 0)
        return size;
    e->reply->length -= place ? size : 0;
    return 0;
}

static void collect(exchange *e, const char *const *expressions) {
    const kiln__nvrtc *nvrtc = e->nvrtc;
    size_t *bytes = e->told.bytes;
    const char *symbol = NULL;
    for (int i = 0;
         i < e->asked.expression_count && !nvrtc->GetLoweredName(e->program, expressions[i], &symbol); i++) {
        kiln__text_append(e->reply, symbol, strlen(symbol) + 1);
        bytes[KILN__NVRTC_SYMBOLS] += strlen(symbol) + 1;
        e->told.symbol_count++;
    }
    if (e->asked.linkable) {
        bytes[KILN__NVRTC_CODE] = fetch(e, nvrtc->GetLTOIRSize, nvrtc->GetLTOIR);
        return;
    }
    size_t cubin = fetch(e, nvrtc->GetCUBINSize, nvrtc->GetCUBIN);
    bytes[KILN__NVRTC_CODE] = cubin ? cubin : fetch(e, nvrtc->GetPTXSize, nvrtc->GetPTX);
    if (e->asked.with_ptx)
        bytes[KILN__NVRTC_PTX] = fetch(e, nvrtc->GetPTXSize, nvrtc->GetPTX);
}

static unsigned compile(exchange *e, const char *const *strings) {
    const kiln__nvrtc *nvrtc = e->nvrtc;
    const char *const *headers = strings + 2, *const *names = headers + e->asked.header_count;
    const char *const *expressions = names + e->asked.header_count;
    unsigned result =
        nvrtc->CreateProgram(&e->program, strings[0], strings[1], e->asked.header_count, headers, names);
    for (int i = 0; i < e->asked.expression_count && !result; i++)
        result = nvrtc->AddNameExpression(e->program, expressions[i]);
    if (result)
        return result;
    bool changes_locale = nvrtc->version < 1207;
    if (changes_locale)
        kiln__locale_hold();
    result =
        nvrtc->CompileProgram(e->program, e->asked.option_count, expressions + e->asked.expression_count);
    if (changes_locale)
        kiln__locale_restore();
    e->told.bytes[KILN__NVRTC_LOG] = fetch(e, nvrtc->GetProgramLogSize, nvrtc->GetProgramLog);
    if (!result)
        collect(e, expressions);
    return result;
}

void kiln__nvrtc_answer(void *nvrtc, const kiln__text *request, kiln__text *reply) {
    kiln__heap_keep_warm();
    exchange e = {.nvrtc = nvrtc, .reply = reply};
    memcpy(&e.asked, request->data, sizeof e.asked);
    int count = 2 + 2 * e.asked.header_count + e.asked.expression_count + e.asked.option_count;
    const char **strings = calloc((size_t)count, sizeof *strings), *next = request->data + sizeof e.asked;
    for (int i = 0; strings && i < count; i++, next += strlen(next) + 1)
        strings[i] = next;
    kiln__text_extend(reply, sizeof e.told);
    e.told.result = strings ? compile(&e, strings) : KILN__NVRTC_ERROR_OUT_OF_MEMORY;
    if (!reply->failed)
        memcpy(reply->data, &e.told, sizeof e.told);
    if (e.program)
        e.nvrtc->DestroyProgram(&e.program);
    free(strings);
}
