/* One run of NVRTC, from a request to a reply. Both are plain bytes, so that the same code serves in the host
 * and in a compile server. */
#ifndef KILN_BACKEND_CUDA_EXCHANGE_H
#define KILN_BACKEND_CUDA_EXCHANGE_H

#include "backend/cuda/toolkit.h"

/* Strings follow, each with its NUL: the source, its name, and then the headers, their names, the name
 * expressions and the options. */
typedef struct kiln__nvrtc_request {
    int header_count, expression_count, option_count;
    int linkable, with_ptx;
} kiln__nvrtc_request;

/* The outputs follow, in this order. Each symbol has its NUL, and they stop at the first that is missing. */
enum { KILN__NVRTC_LOG, KILN__NVRTC_SYMBOLS, KILN__NVRTC_CODE, KILN__NVRTC_PTX, KILN__NVRTC_OUTPUTS };
typedef struct kiln__nvrtc_reply {
    unsigned result, symbol_count;
    size_t bytes[KILN__NVRTC_OUTPUTS];
} kiln__nvrtc_reply;

/* `nvrtc` is a kiln__nvrtc. `reply` starts empty, and has `failed` if memory ran out. */
void kiln__nvrtc_answer(void *nvrtc, const kiln__text *request, kiln__text *reply);

/* server/main.c, as the build has linked it. */
extern const kiln__span kiln__cuda_server;

#endif
