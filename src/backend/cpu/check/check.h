/* KILN_CHECK on the CPU device. A checked module tells the host of each access (kiln/cpu/checks.cuh).
 *
 *   rewrite.c  makes the few edits to a source that the compiler's own instrumentation needs
 *   image.c    finds a module's variables, and the lines of its code
 *   arrays.c   allocates global memory, each block far from all others
 *   checker.c  follows one worker: it finds what each access touches, and words the reports
 *   shared.c   watches shared memory for races, and for reads of what nothing wrote */
#ifndef KILN_BACKEND_CPU_CHECK_H
#define KILN_BACKEND_CPU_CHECK_H

#include "backend/cpu/cpu.h"

typedef enum kiln__space {
    KILN__GLOBAL_SPACE,
    KILN__SHARED_SPACE,
    KILN__LOCAL_SPACE,
    KILN__OTHER_SPACE /* constants, and what the prelude works with */
} kiln__space;

typedef struct kiln__object {
    uintptr_t start;
    size_t bytes;
    kiln__space space;
    kiln__span name;      /* empty for an allocation */
    size_t shared_offset; /* among all of a block's shared bytes */
} kiln__object;

static inline bool kiln__object_holds(const kiln__object *object, uintptr_t address, size_t bytes) {
    return address - object->start < object->bytes && bytes <= object->bytes - (address - object->start);
}

/* ---- rewrite.c ---- */

/* Edits the text around one word. Local arrays are left alone in a `plain` translation. */
void kiln__check_rewrite(kiln__arena *arena, kiln__token *word, bool plain);

/* ---- image.c ---- */

typedef struct kiln__checked_image {
    kiln__arena arena;
    kiln__span file;
    uintptr_t base;
    size_t bytes; /* as loaded */
    const kiln__cpu_exports *exports;

    /* A shared variable's start counts from the module's thread-local memory, in which the prelude's own
     * variables run from `shared_end` to `thread_bytes`. */
    size_t object_count, shared_end, thread_bytes;
    kiln__object *objects;
} kiln__checked_image;

kiln__checked_image *kiln__checked_image_read(kiln__span file, const kiln__cpu_exports *exports);
void kiln__checked_image_free(kiln__checked_image *image);

/* Return addresses from the image's base, innermost first. Zeros fill the rest. */
enum { KILN__TRACE_DEPTH = 12 };
typedef struct kiln__call_trace {
    uint32_t calls[KILN__TRACE_DEPTH];
} kiln__call_trace;

/* Appends "file:line" for the innermost call that is in the user's text. */
void kiln__trace_write(const kiln__checked_image *image, const kiln__call_trace *trace, kiln__text *out);

/* ---- arrays.c ---- */

/* A `small` block is one of a kernel's own, of which there may be millions. NULL sets no failure. */
void *kiln__checked_allocate(size_t bytes, bool small);
bool kiln__checked_free(void *address, bool small); /* false if no such block starts there */

/* The block that has `address` in it or in its margins. */
bool kiln__checked_find(uintptr_t address, kiln__object *block);

/* ---- shared.c ---- */

/* One access to shared memory. */
typedef struct kiln__touch {
    unsigned rank;
    int how;
    kiln__call_trace trace;
    bool may_be_unwritten; /* kiln's own sorts and folds read ahead, and drop what they do not need */
} kiln__touch;

typedef struct kiln__hazard {
    bool is_race; /* or else `later` read what nothing wrote */
    uintptr_t address;
    kiln__touch earlier, later;
} kiln__hazard;

typedef struct kiln__shadow kiln__shadow;

kiln__shadow *kiln__shadow_new(void);
void kiln__shadow_free(kiln__shadow *shadow);

/* Forgets all accesses, and fills the shared objects with a pattern. False if memory ran out. */
bool kiln__shadow_begin_block(kiln__shadow *shadow, unsigned threads, size_t count,
                              const kiln__object *objects);

/* A hazard waits for the next barrier to be reported. False where it has waited long enough. */
bool kiln__shadow_touch(kiln__shadow *shadow, const kiln__object *object, uintptr_t address, size_t bytes,
                        const kiln__touch *touch);
void kiln__shadow_barrier(kiln__shadow *shadow);
const kiln__hazard *kiln__shadow_suspect(const kiln__shadow *shadow); /* or NULL */

/* What orders threads, besides a barrier. `how` is any kind of access, to any memory. */
void kiln__shadow_meeting(kiln__shadow *shadow, unsigned warp, unsigned lanes);
void kiln__shadow_fence(kiln__shadow *shadow, unsigned rank);
void kiln__shadow_signal(kiln__shadow *shadow, unsigned rank, uintptr_t address, int how);

/* ---- checker.c ---- */

typedef struct kiln__checker kiln__checker;

/* What the checker needs of its worker. */
typedef struct kiln__checked_worker {
    kiln__cpu_worker *view;
    const kiln__cpu_job *job;
    const kiln__cpu_fiber *fibers;
    const unsigned *serial_rank; /* of the thread that runs, while there is no fiber */
    uintptr_t (*stack_top)(const void *frame);
} kiln__checked_worker;

/* Makes `*checker` if it is NULL, and has it follow this thread. False, with a failure, if memory ran out. */
bool kiln__checker_begin(kiln__checker **checker, const kiln__checked_worker *worker);
void kiln__checker_free(kiln__checker *checker);

/* These return false after a finding. */
bool kiln__checker_begin_block(kiln__checker *checker);
bool kiln__checker_barrier(kiln__checker *checker); /* also where all threads have ended */
void kiln__checker_meeting(kiln__checker *checker, unsigned warp, unsigned lanes);

/* Makes the findings this thread's failure, or gives KILN_OK if there is none. It may start a process. */
kiln_status kiln__checker_report(kiln__checker *checker);

#endif
