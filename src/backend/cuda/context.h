/* The inside of the CUDA back end: an open GPU, and the functions that device.c puts in the table. A queue
 * holds a CUstream, and a marker is a CUevent. */
#ifndef KILN_BACKEND_CUDA_CONTEXT_H
#define KILN_BACKEND_CUDA_CONTEXT_H

#include "backend/cuda/compiler.h"
#include "backend/cuda/driver.h"
#include "kiln/fault.h"

enum { KILN__CUDA_LANES = 8, KILN__CUDA_NAMED_KERNELS = 12, KILN__CUDA_PEERS = 64 };

/* Two pinned buffers, through which one thread moves ordinary memory. */
typedef struct kiln__cuda_lane {
    atomic_bool taken;
    char *memory;
    kiln__cu_event done[2];
    int turn;
} kiln__cuda_lane;

struct kiln__queue {
    kiln__cu_stream stream;
    bool foreign;
};

struct kiln__context {
    kiln__cu_driver cu;
    kiln__cu_context primary;
    int ordinal, arch;
    kiln__cu_result unanswered; /* why a question about the device failed */
    kiln__cu_pool pool;         /* NULL where the device has none */
    kiln__cu_address slab;      /* see memory.c */
    atomic_size_t slab_used;
    bool dependent_launch, reaches_pageable, shares_page_tables;
    kiln__cuda_compiler compiler;
    kiln__cuda_lane lanes[KILN__CUDA_LANES];
    atomic_bool peers_met[KILN__CUDA_PEERS]; /* by ordinal: those that have asked for access to its memory */
    _Atomic(kiln__failure *) fault;          /* the first fatal one */

    /* Each finished wait starts an epoch. The kernels of the latest one are named after a fault. */
    _Atomic uint64_t epoch;
    kiln__mutex lock;
    uint64_t named_epoch;
    size_t named_count;
    char named[KILN__CUDA_NAMED_KERNELS][64];
    bool named_may_fault[KILN__CUDA_NAMED_KERNELS];
    _Atomic(kiln_loose_fault *) loose_fault; /* NULL until a module needs it */
};

struct kiln__entry {
    kiln__cu_function function;
    _Atomic uint64_t epoch;   /* of its last launch */
    atomic_uint shared_limit; /* the dynamic bytes that it is known to be allowed */
    bool may_fault;           /* its module has the context's `loose_fault` */
};

/* The driver's context belongs to a thread. Each call binds kiln's, and puts a foreign one back. */
typedef struct kiln__cuda_visit {
    kiln__context *context;
    kiln__cu_context foreign;
    bool restore;
} kiln__cuda_visit;

kiln_status kiln__cuda_bind(kiln__cuda_visit *visit);
kiln_status kiln__cuda_fail(kiln__context *context, kiln__cu_result result, const char *action);

/* It fails after a fatal fault, and there is then nothing to leave. */
static inline kiln_status kiln__cuda_enter(kiln__context *context, kiln__cuda_visit *visit) {
    *visit = (kiln__cuda_visit){context, NULL, false};
    context->cu.cuCtxGetCurrent(&visit->foreign);
    return visit->foreign == context->primary && !context->fault ? KILN_OK : kiln__cuda_bind(visit);
}

/* Turns the driver's result into a status. With no `action`, a failure is silent. */
static inline kiln_status kiln__cuda_leave(kiln__cuda_visit *visit, kiln__cu_result result,
                                           const char *action) {
    if (visit->restore)
        visit->context->cu.cuCtxSetCurrent(visit->foreign);
    return result && action ? kiln__cuda_fail(visit->context, result, action) : KILN_OK;
}

/* The same for frees, which leave the thread's last failure alone. */
static inline bool kiln__cuda_enter_quietly(kiln__context *context, kiln__cuda_visit *visit) {
    return !context->fault && kiln__cuda_enter(context, visit) == KILN_OK;
}

void kiln__cuda_name_kernel(kiln__context *context, kiln__entry *entry, const char *label);
static inline void kiln__cuda_note_launch(kiln__context *context, kiln__entry *entry, const char *label) {
    if (entry->epoch != context->epoch)
        kiln__cuda_name_kernel(context, entry, label);
}

static inline kiln__cu_address kiln__cuda_address(const void *pointer) { return (uintptr_t)pointer; }
static inline void *kiln__cuda_pointer(kiln__cu_address address) { return (void *)(uintptr_t)address; }

/* inspect.c, disassembly.c and shipped.c */
kiln_status kiln__cuda_inspect(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                               kiln__inspection *result, kiln__text *log);
kiln_status kiln__cuda_disassemble(kiln__context *context, const kiln_binary *binary, kiln__text *out);
kiln_status kiln__cuda_ship(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                            kiln__shipped *shipped, kiln__text *log);
kiln__module *kiln__cuda_load_shipped(kiln__context *context, size_t count, const kiln__shipped *candidates,
                                      const kiln__shipped **chosen);

/* modules.c. Each answer that a symbol spells is a count, and then that many numbers. */
const int64_t **kiln__cuda_read_answers(kiln__arena *arena, const char *symbol, size_t question_count);
kiln__module *kiln__cuda_load_exports(kiln__context *context, const kiln__shipped *shipped, kiln__span code);
kiln__module *kiln__cuda_load(kiln__context *context, kiln__span image);
void kiln__cuda_unload(kiln__context *context, kiln__module *module);
kiln__entry *kiln__cuda_entry(kiln__context *context, kiln__module *module, size_t kernel);
const int64_t *kiln__cuda_answer(kiln__module *module, size_t question, size_t *count);
void *kiln__cuda_variable(kiln__context *context, kiln__module *module, size_t index, size_t *bytes);

/* loose_faults.c. The first is for use between entering and leaving. The last ends each wait that has
 * succeeded. */
kiln__cu_result kiln__cuda_connect_faults(kiln__context *context, kiln__cu_module module, kiln__span code,
                                          bool *connected);
kiln_status kiln__cuda_take_fault(kiln__context *context);
static inline kiln_status kiln__cuda_end_wait(kiln__context *context) {
    return context->loose_fault ? kiln__cuda_take_fault(context) : KILN_OK;
}

/* launch.c. The first two are for use between entering and leaving. */
kiln__cu_result kiln__cuda_allow_shared(kiln__context *context, kiln__entry *entry, size_t shared);
kiln__cu_result kiln__cuda_enqueue(kiln__context *context, kiln__queue *queue, const kiln__launch *launch,
                                   bool dependent);
kiln_status kiln__cuda_fail_launch(kiln__context *context, kiln__cu_result result, const char *label);
kiln_status kiln__cuda_launch(kiln__context *context, kiln__queue *queue, const kiln__launch *launch);
int kiln__cuda_best_block(kiln__context *context, kiln__entry *entry, size_t shared);
int kiln__cuda_resident_blocks(kiln__context *context, kiln__entry *entry, int threads, size_t shared);
kiln_status kiln__cuda_describe(kiln__context *context, kiln__entry *entry, kiln_attributes *attributes);
kiln_status kiln__cuda_prefer_shared(kiln__context *context, kiln__entry *entry, int percent);

/* replay.c */
kiln_status kiln__cuda_run_steps(kiln__context *context, kiln__queue *queue, size_t count,
                                 const kiln__step *steps, kiln__replay **replay);
void kiln__cuda_replay_free(kiln__context *context, kiln__replay *replay);

/* scripts.c */
extern const char kiln__cuda_steering[];
bool kiln__cuda_script_prepare(kiln__context *context, size_t count, const kiln__command *commands,
                               const kiln__guard *guard, kiln__script **place);
kiln_status kiln__cuda_script_run(kiln__context *context, kiln__queue *queue, kiln__script *script);
void kiln__cuda_script_free(kiln__context *context, kiln__script *script);

/* memory.c. The first three are for use between entering and leaving. `pool_bytes` is the device's memory, or
 * 0 where it has no pools. The type is 0 for ordinary memory. */
kiln__cu_result kiln__cuda_memory_open(kiln__context *context, size_t pool_bytes);
void kiln__cuda_memory_close(kiln__context *context);
unsigned kiln__cuda_memory_type(kiln__context *context, const void *address);
void *kiln__cuda_allocate(kiln__context *context, kiln__queue *queue, size_t bytes);
void kiln__cuda_deallocate(kiln__context *context, kiln__queue *queue, void *address, size_t bytes);
void kiln__cuda_trim(kiln__context *context);
void *kiln__cuda_allocate_pinned(kiln__context *context, size_t bytes);
void kiln__cuda_deallocate_pinned(kiln__context *context, void *address);
bool kiln__cuda_can_reach(kiln__context *context, const void *address);
kiln_status kiln__cuda_copy(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                            size_t bytes);
kiln_status kiln__cuda_zero(kiln__context *context, kiln__queue *queue, void *to, size_t bytes);

/* transfers.c. The last is for use between entering and leaving. */
kiln_status kiln__cuda_copy_in(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                               size_t bytes);
kiln_status kiln__cuda_copy_out(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                                size_t bytes);
void kiln__cuda_clear_lane(kiln__context *context, kiln__cuda_lane *lane);

/* sharing.c */
kiln_status kiln__cuda_check_memory(kiln__context *context, const void *address, size_t bytes);
kiln_status kiln__cuda_copy_from_peer(kiln__context *context, kiln__queue *queue, void *to,
                                      kiln__context *peer, const void *from, size_t bytes);
kiln__graphics *kiln__cuda_graphics_open(kiln__context *context, unsigned gl_buffer);
void kiln__cuda_graphics_close(kiln__context *context, kiln__graphics *graphics);
void *kiln__cuda_graphics_map(kiln__context *context, kiln__queue *queue, kiln__graphics *graphics);
kiln_status kiln__cuda_graphics_unmap(kiln__context *context, kiln__queue *queue, kiln__graphics *graphics);

/* queues.c */
kiln_status kiln__cuda_queue_new(kiln__context *context, kiln__queue **queue);
kiln_status kiln__cuda_queue_wrap(kiln__context *context, void *native, kiln__queue **queue);
void *kiln__cuda_queue_native(kiln__queue *queue);
void kiln__cuda_queue_free(kiln__context *context, kiln__queue *queue);
kiln_status kiln__cuda_queue_wait(kiln__context *context, kiln__queue *queue);
kiln_status kiln__cuda_queue_follow(kiln__context *context, kiln__queue *queue, kiln__marker *marker);
kiln__marker *kiln__cuda_marker_new(kiln__context *context, bool timed);
void kiln__cuda_marker_free(kiln__context *context, kiln__marker *marker);
kiln_status kiln__cuda_marker_place(kiln__context *context, kiln__marker *marker, kiln__queue *queue);
kiln_status kiln__cuda_marker_wait(kiln__context *context, kiln__marker *marker);
bool kiln__cuda_marker_reached(kiln__context *context, kiln__marker *marker);
kiln_status kiln__cuda_marker_elapsed(kiln__context *context, kiln__marker *from, kiln__marker *to,
                                      double *ms);

#endif
