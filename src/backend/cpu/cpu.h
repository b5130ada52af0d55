/* The CPU back end. translate.c and prelude.c turn a unit into C++ for the host, and compile.c makes a shared
 * object of it, with compiler.c's program and command.c's flags. launch.c deals blocks out to cores, and
 * worker.c runs them. device.c is the table. check/ finds kernels' bugs, under KILN_CHECK. */
#ifndef KILN_BACKEND_CPU_CPU_H
#define KILN_BACKEND_CPU_CPU_H

#include "backend/backend.h"
#include "base/system.h"
#include "kiln/cpu/abi.h"
#include "source/tokens.h"

#include <stdatomic.h>

#define KILN__CPU_MAX_BLOCK 1024
#define KILN__CPU_MAX_SHARED ((size_t)16 << 20)

/* ---- Compiling ---- */

typedef struct kiln__cpu_compiler {
    char *path;  /* NULL where none was found */
    char *asked; /* $KILN_CXX, or NULL */
    kiln__digest identity;
    bool checks; /* it instruments what it compiles */
} kiln__cpu_compiler;

/* Looks for the compiler without running it. `digest` covers it and the processor. */
kiln_status kiln__cpu_compiler_find(kiln__cpu_compiler *compiler, kiln__digest *digest);
void kiln__cpu_compiler_free(kiln__cpu_compiler *compiler);

/* Fails where none was found. */
kiln_status kiln__cpu_compiler_ready(const kiln__cpu_compiler *compiler, bool *is_clang);

/* Tells the cache which compiler has filled it. */
void kiln__cpu_compiler_note(const kiln__cpu_compiler *compiler);

kiln_status kiln__cpu_compile(const kiln__cpu_compiler *compiler, const kiln__build *build, kiln__text *image,
                              kiln__text *log);

const kiln__cpu_compiler *kiln__cpu_compiler_of(kiln__context *context);
kiln_status kiln__cpu_inspect(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                              kiln__inspection *result, kiln__text *log);

typedef struct kiln__cpu_source {
    const char *text;
    kiln__source_file *headers; /* as many as the unit's */
    bool is_checked, is_tasks, uses_libm, divides_wide, has_loops, has_lanes, has_steady_branches;
    bool is_thrifty; /* a plain translation might compile where this one does not */
} kiln__cpu_source;

/* A plain translation has the whole prelude, and leaves loops and local arrays as they are. */
kiln_status kiln__cpu_translate(kiln__arena *arena, const kiln__build *build, bool plain, bool checked,
                                kiln__cpu_source *source);

typedef struct kiln__cpu_command {
    const char *program, *input, *output;
    const char *const *flags; /* the user's */
    bool is_clang, is_old_gcc, checks_returns;
} kiln__cpu_command;

/* It ends with NULL. */
const char **kiln__cpu_command_line(kiln__arena *arena, const kiln__cpu_command *command,
                                    const kiln__cpu_source *source);
bool kiln__cpu_asks_for_debugging(const char *const *flags);

/* Rewrites a kernel that is one grid-stride loop, so that each call runs one turn. `body` is its open brace.
 * False where the kernel has another form. */
bool kiln__cpu_split_strides(kiln__arena *arena, kiln__token *body);

/* Writes the parts of the prelude that define any of `words`, or all parts, and fills in `source`'s flags. */
void kiln__cpu_prelude_write(kiln__writer *out, kiln__names *words, bool whole, kiln__cpu_source *source);

/* ---- Running ---- */

typedef struct kiln__cpu_entry {
    const kiln__cpu_kernel *code;
    const struct kiln__checked_image *image; /* NULL unless it is checked */
    bool is_tasks, is_unordered;
    unsigned max_threads;
    atomic_bool waits;                /* a thread has been seen to wait for another */
    atomic_bool strides;              /* a thread has been seen to take several turns of a grid-stride loop */
    _Atomic float seconds_per_thread; /* in its last launch; negative before the first */
    _Atomic float seconds_per_block;  /* of the clock, in its last launch on several cores; or 0 */
} kiln__cpu_entry;

/* One launch, shared by its workers. */
typedef struct kiln__cpu_job {
    const kiln__launch *launch;
    kiln__cpu_entry *entry;
    kiln__failure *_Atomic failure; /* the first; it stops the others */

    /* A checked launch reports its lowest failed block, so the blocks before that one go on. */
    atomic_flag failing;
    _Atomic uint64_t failed_block;
    unsigned long long grid_arrivals;
    unsigned *bound;
} kiln__cpu_job;

/* A sanitizer would lose track of a function that may never return. */
#if defined __clang__ && __clang_major__ >= 14
#define KILN__LEAVES_BY_SWITCH                                                                               \
    __attribute__((no_sanitize("address", "thread"), disable_sanitizer_instrumentation))
#else
#define KILN__LEAVES_BY_SWITCH __attribute__((no_sanitize("address", "thread")))
#endif

/* Fills in `max_threads`, which takes a call of the kernel. */
kiln_status kiln__cpu_read_bound(kiln__cpu_entry *entry);

kiln_status kiln__cpu_launch(const kiln__launch *launch);

/* Runs the blocks from `first` up to `end` on this thread, in order. False once the job has failed. */
bool kiln__cpu_run_blocks(kiln__cpu_job *job, uint64_t first, uint64_t end);

/* scripts.c */
extern const char kiln__cpu_steering[];
bool kiln__cpu_script_prepare(kiln__context *context, size_t count, const kiln__command *commands,
                              const kiln__guard *guard, kiln__script **script);
kiln_status kiln__cpu_script_run(kiln__context *context, kiln__queue *queue, kiln__script *script);
void kiln__cpu_script_free(kiln__context *context, kiln__script *script);

#endif
