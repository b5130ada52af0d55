/* Named ranges for Nsight and any other tool that attaches through NVTX. */
#ifndef KILN_BASE_NVTX_H
#define KILN_BASE_NVTX_H

#include <stdbool.h>

/* The first call attaches the tool that $NVTX_INJECTION64_PATH names. It then counts as an observer. */
void kiln__nvtx_attach(void);

/* Ranges nest on their thread. The push is false, and needs no pop, where no tool listens. */
bool kiln__nvtx_push(const char *name);
void kiln__nvtx_pop(void);

#endif
