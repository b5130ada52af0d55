/* The table of functions through which the runtime reaches a device. cuda/ and cpu/ each fill one in. Every
 * function may be called from any thread. */
#ifndef KILN_BACKEND_BACKEND_H
#define KILN_BACKEND_BACKEND_H

#include "kiln/signature.h"
#include "source/source.h"

/* Each back end gives these its own meaning. */
typedef struct kiln__context kiln__context;
typedef struct kiln__module kiln__module;
typedef struct kiln__entry kiln__entry;
typedef struct kiln__queue kiln__queue;
typedef struct kiln__marker kiln__marker;
typedef struct kiln__graphics kiln__graphics;

typedef enum kiln__skeleton_set { KILN__GPU_SKELETONS, KILN__CPU_SKELETONS } kiln__skeleton_set;

/* All that the rest of kiln knows about a device. */
typedef struct kiln__traits {
    char model[128]; /* "NVIDIA H100 80GB HBM3" */
    char target[32]; /* "sm_90", "x86-64" */
    kiln__skeleton_set skeletons;
    int processors; /* multiprocessors, or threads */
    int threads_per_processor, max_block_threads;
    size_t shared_per_block; /* with the opt-in */
    size_t shared_per_processor;
    size_t cache_bytes; /* the GPU's L2, or one core's */
    size_t memory_bytes;
    bool host_memory; /* device addresses are host addresses, and a launch ends before its call returns */
    bool cooperative, clusters; /* which kinds of launch it has */
    bool checks_accesses;       /* under KILN_CHECK, it finds each stray access by itself */
    bool links;                 /* it takes a build's link inputs */

    const char *no_compiler; /* NULL, or why the device can only load shipped code */
    kiln__digest compiler;   /* changes with anything on this side that shapes a binary */
    const char *const *toolkit_dirs;
    const char *embedded_dir, *prelude;
    const char *steering; /* the generated source of a guard's kernel; NULL where scripts have no guards */
} kiln__traits;

/* More source to link with, or else the bytes of a compiled file. */
typedef struct kiln__link_input {
    const char *name;
    const kiln__unit *unit;
    kiln__span bytes;
} kiln__link_input;

typedef struct kiln__build {
    const kiln__unit *unit;
    const char *const *flags; /* it ends with NULL, or is NULL */
    size_t kernel_count;
    const char *const *kernels; /* spelled as in the source */

    /* Questions for the compiler. Each is a type, valid at the end of the unit, that comes to
     * kiln__numbers<...> of kernels/kiln/questions.cuh; its answer is that list of numbers. */
    size_t question_count;
    const char *const *questions;

    size_t variable_count;
    const char *const *variables; /* __device__ and __constant__ ones, spelled as in the source */
    size_t link_count;
    const kiln__link_input *links;
} kiln__build;

/* How many parameters a kernel has, given the numbers that answer its signature question. */
static inline size_t kiln__parameter_count(size_t count, const int64_t *numbers) {
    return count && (numbers[count - 1] & KILN__ELEMENT_MEMBERS) == KILN__ELEMENT_MEMBERS ? count / 2 : count;
}

/* A kernel or a variable of shipped code. */
typedef struct kiln__export {
    const char *name, *symbol; /* in the source, and in the code */
    size_t param_count;
    const int64_t *params; /* as in kiln/signature.h */
} kiln__export;

/* Code for one architecture, in a form that outlasts this build of kiln. */
typedef struct kiln__shipped {
    const char *target;
    size_t toolkit; /* 12080 for CUDA 12.8 */
    kiln__span cubin, ptx;
    size_t kernel_count, variable_count;
    kiln__export *exports; /* the kernels, then the variables */
} kiln__shipped;

/* What a compile shows of itself. The kernels come with their names, and the back end fills in their figures.
 */
typedef struct kiln__inspection {
    kiln_resources *kernels;
    const char *ptx;
    kiln__span cubin;
    const char *assembly;    /* NULL where it takes `disassemble` */
    const int64_t **answers; /* each is a count, and then that many numbers */
} kiln__inspection;

typedef struct kiln__launch {
    kiln__entry *entry;
    uint32_t blocks[3], block[3];
    uint32_t shared;
    void **args; /* the address of each argument */
    const char *label;
    bool cooperative;
    uint32_t cluster[3]; /* zeros for none */
} kiln__launch;

/* One launch of a generated kernel, whose only parameter is a struct. On a GPU it may start before the launch
 * ahead of it has ended, and calls kiln::await_inputs() before it touches memory. */
typedef struct kiln__step {
    kiln__entry *entry;
    const char *label;
    uint32_t blocks, threads, shared;
    uint32_t arg_bytes;
    const void *args;
    uint64_t bytes; /* that it moves, for a profile */
} kiln__step;

/* `args` holds the address of the step's struct. A step without blocks is not launched. */
static inline kiln__launch kiln__launch_of_step(const kiln__step *step, void **args) {
    return (kiln__launch){.entry = step->entry,
                          .blocks = {step->blocks, 1, 1},
                          .block = {step->threads, 1, 1},
                          .shared = step->shared,
                          .args = args,
                          .label = step->label};
}

/* What a back end remembers of a list of steps that keeps coming back with only its arguments changed. */
typedef struct kiln__replay kiln__replay;

/* One launch of a script. Without blocks it is skipped. */
typedef struct kiln__command {
    kiln__launch launch;
    kiln__digest arguments; /* of their bytes */
    bool awaits;            /* it may start early, as a step may */
} kiln__command;

/* Makes a script depend on bools in the device's memory. It runs once if the first condition holds. If it
 * `loops`, its halves run in turn instead, each only while its own condition holds. */
typedef struct kiln__guard {
    kiln__entry *kernel;
    bool loops, negated;
    const void *conditions[2];
    const void *fault; /* NULL, or a word that stops the loop once it is not zero */
    void *odd;         /* NULL, or a bool that gets whether a loop took an odd number of halves */
} kiln__guard;

typedef struct kiln__script kiln__script;

typedef struct kiln__backend {
    const char *name;

    /* How many devices there are, or -1 for hardware that cannot be used. Below one, the failure says why and
     * what to install. */
    int (*count)(void);
    kiln__context *(*open)(int ordinal, kiln__traits *traits);
    void (*close)(kiln__context *context);

    /* Runs the compiler once. `image` gets all that `load` needs; `log` gets the compiler's own words. */
    kiln_status (*compile)(kiln__context *context, const kiln__build *build, kiln__text *image,
                           kiln__text *log);
    kiln__module *(*load)(kiln__context *context, kiln__span image);
    void (*unload)(kiln__context *context, kiln__module *module); /* waits for its kernels in flight */

    /* By position in the build's lists. Both last as long as the module. */
    kiln__entry *(*entry)(kiln__context *context, kiln__module *module, size_t kernel);
    const int64_t *(*answer)(kiln__module *module, size_t question, size_t *count);

    /* The block size that fills the device best; and how many blocks of a size one processor holds. -1 is a
     * failure. */
    int (*best_block)(kiln__context *context, kiln__entry *entry, size_t shared);
    int (*resident_blocks)(kiln__context *context, kiln__entry *entry, int threads, size_t shared);
    kiln_status (*launch)(kiln__context *context, kiln__queue *queue, const kiln__launch *launch);

    /* In the order of `queue`, and aligned to 256 bytes. `trim` gives unused memory back to the system. */
    void *(*allocate)(kiln__context *context, kiln__queue *queue, size_t bytes);
    void (*deallocate)(kiln__context *context, kiln__queue *queue, void *address, size_t bytes);
    void (*trim)(kiln__context *context);
    void *(*allocate_pinned)(kiln__context *context, size_t bytes);
    void (*deallocate_pinned)(kiln__context *context, void *address);

    /* `copy_in` is done with the host's bytes when it returns, and `copy_out` has filled them. `copy` only
     * joins the queue, and takes device or pinned memory on either side. */
    kiln_status (*copy_in)(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                           size_t bytes);
    kiln_status (*copy_out)(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                            size_t bytes);
    kiln_status (*copy)(kiln__context *context, kiln__queue *queue, void *to, const void *from, size_t bytes);
    kiln_status (*zero)(kiln__context *context, kiln__queue *queue, void *to, size_t bytes);

    kiln_status (*queue_new)(kiln__context *context, kiln__queue **queue);
    void (*queue_free)(kiln__context *context, kiln__queue *queue);
    kiln_status (*queue_wait)(kiln__context *context, kiln__queue *queue);
    kiln_status (*queue_follow)(kiln__context *context, kiln__queue *queue, kiln__marker *marker);

    kiln__marker *(*marker_new)(kiln__context *context, bool timed);
    void (*marker_free)(kiln__context *context, kiln__marker *marker);
    kiln_status (*marker_place)(kiln__context *context, kiln__marker *marker, kiln__queue *queue);
    kiln_status (*marker_wait)(kiln__context *context, kiln__marker *marker);
    kiln_status (*marker_elapsed)(kiln__context *context, kiln__marker *from, kiln__marker *to, double *ms);

    /* Compiles, and fills in `result` from `arena`. */
    kiln_status (*inspect)(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                           kiln__inspection *result, kiln__text *log);

    /* ---- The rest may be NULL ---- */

    /* What `open` would give, without starting the device. */
    kiln_status (*probe)(int ordinal, kiln__traits *traits);

    /* Gets the compiler ready. It runs on a worker, beside `count` and `open`, when a compile is likely. */
    void (*warm_up)(void);

    /* Leaves the device current on this thread, for other libraries. */
    kiln_status (*make_current)(kiln__context *context);

    /* By position in the build's list. */
    void *(*variable)(kiln__context *context, kiln__module *module, size_t index, size_t *bytes);

    /* Corrects `attributes`, which start from the device's own limits. */
    kiln_status (*describe)(kiln__context *context, kiln__entry *entry, kiln_attributes *attributes);
    kiln_status (*prefer_shared)(kiln__context *context, kiln__entry *entry, int percent);
    bool (*can_reach)(kiln__context *context, const void *address);

    /* Does what a `launch` of each step would, but faster. */
    kiln_status (*run_steps)(kiln__context *context, kiln__queue *queue, size_t count,
                             const kiln__step *steps, kiln__replay **replay);
    void (*replay_free)(kiln__context *context, kiln__replay *replay);

    /* Makes `*script`, or brings it up to date with commands that differ only in their arguments, or returns
     * false if the device cannot run them as one. `guard` may be NULL. One thread at a time uses a script,
     * and keeps the commands until it has run it. */
    bool (*script_prepare)(kiln__context *context, size_t count, const kiln__command *commands,
                           const kiln__guard *guard, kiln__script **script);
    kiln_status (*script_run)(kiln__context *context, kiln__queue *queue, kiln__script *script);
    void (*script_free)(kiln__context *context, kiln__script *script);

    kiln_status (*queue_wrap)(kiln__context *context, void *native, kiln__queue **queue);
    void *(*queue_native)(kiln__queue *queue);

    /* Never waits, and is true after a fatal fault. */
    bool (*marker_reached)(kiln__context *context, kiln__marker *marker);

    /* Fails, saying why, for foreign memory that kernels cannot use. */
    kiln_status (*check_memory)(kiln__context *context, const void *address, size_t bytes);

    /* Joins the queue. Two contexts that have this can also follow each other's markers. */
    kiln_status (*copy_from_peer)(kiln__context *context, kiln__queue *queue, void *to, kiln__context *peer,
                                  const void *from, size_t bytes);

    /* A buffer of the thread's OpenGL context. Mapping and unmapping order the queue with OpenGL's work. */
    kiln__graphics *(*graphics_open)(kiln__context *context, unsigned gl_buffer);
    void (*graphics_close)(kiln__context *context, kiln__graphics *graphics);
    void *(*graphics_map)(kiln__context *context, kiln__queue *queue, kiln__graphics *graphics);
    kiln_status (*graphics_unmap)(kiln__context *context, kiln__queue *queue, kiln__graphics *graphics);

    /* A context with a compiler and no device, and the traits of a typical one. It runs nothing. */
    kiln__context *(*open_target)(const char *target, kiln__traits *traits);
    kiln_status (*disassemble)(kiln__context *context, const kiln_binary *binary, kiln__text *out);

    /* From the limits of the kernel's target, as kiln_occupancy_for. */
    kiln_status (*occupancy)(const kiln_resources *kernel, int block_threads, size_t shared,
                             kiln_occupancy *occupancy);

    /* `ship` compiles on such a context, for a build whose questions are its kernels' signatures.
     * `load_shipped` loads the candidate that suits the device best; KILN_ERROR_UNAVAILABLE says why none
     * does. */
    kiln_status (*ship)(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                        kiln__shipped *shipped, kiln__text *log);
    kiln__module *(*load_shipped)(kiln__context *context, size_t count, const kiln__shipped *candidates,
                                  const kiln__shipped **chosen);
} kiln__backend;

extern const kiln__backend kiln__cuda_backend, kiln__cpu_backend;

/* In order of preference, ending with NULL. The last one needs no special hardware. */
extern const kiln__backend *const kiln__backends[];

#endif
