/* The controls of the fake driver, which exports them as `fake_cuda`. */
#ifndef KILN_TESTS_FAKE_CUDA_H
#define KILN_TESTS_FAKE_CUDA_H

#include <stddef.h>
#include <stdint.h>

/* Every kernel on the fake takes this, and does `*cell = *cell * 3 + add`. A NULL cell is a fatal fault. */
typedef struct fake_args {
    uint32_t *cell;
    int64_t add;
} fake_args;

enum { FAKE_GL_BYTES = 4096 };

typedef struct fake_controls {
    /* Set by tests. */
    int version, devices, arch, has_pools;
    unsigned start_result, context_result, graph_result, pin_result, graphics_result, pool_result;
    int shares_page_tables; /* then ordinary memory is read as late as pinned memory is */
    int has_peers;
    const char *missing_function;
    size_t memory_bytes;
    int takes_any_image;
    const char *only_kernel;               /* NULL, or part of a symbol: all other kernels do nothing */
    unsigned (*refusal)(const char *call); /* NULL, or asked before each call: 0 lets it run */

    /* Kept by the fake. */
    unsigned fault;
    size_t used_bytes;
    int objects; /* modules, streams, events, pools, graphs and blocks that exist */
    int modules, misuses, waits;
    int launches, dependent_launches, graph_launches, early_edges, node_updates;
    int direct_peer_copies, staged_peer_copies;
    char *gl_memory;    /* of the one registered OpenGL buffer, which has FAKE_GL_BYTES */
    void *loose_record; /* the one variable that a module has, of kiln/origin.cuh */
    int loaded_ptx;
    int thread_streams; /* threads that have used the handle of their own stream */
    unsigned last_block[3];
} fake_controls;

#endif
