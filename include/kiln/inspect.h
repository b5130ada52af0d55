/* What kernels become, the log and the profile. Part of kiln.h. */
#ifndef KILN_INSPECT_H
#define KILN_INSPECT_H

#ifdef __cplusplus
extern "C" {
#endif

/* ---- What a kernel becomes ---- */

typedef struct kiln_parameter {
    const char *name; /* "" if it has none, or if a macro or a pack hides it */
    const char *type; /* "const float *" */
    int64_t bytes;
} kiln_parameter;

/* What the compiler reports of one kernel. On the CPU the registers, barriers and bytes are zero. */
typedef struct kiln_resources {
    const char *name;   /* as in the source; for a fused kernel, as in the log and the profile */
    const char *symbol; /* in the PTX and the cubin */
    int64_t registers, barriers;
    int64_t shared_bytes; /* static */
    int64_t stack_bytes;  /* each thread's local memory, with its spills */
    int64_t spill_store_bytes, spill_load_bytes;
    int64_t constant_bytes; /* of the whole source */
    int64_t max_block_threads;
    const char *target;
    size_t parameter_count;
    const kiln_parameter *parameters;
    int64_t blocks, block_threads, dynamic_shared_bytes; /* of a fused kernel's first launch; else zero */
} kiln_resources;

/* One thread at a time may use it. It outlasts any device. */
typedef struct kiln_binary {
    const char *target; /* "sm_90", "x86-64" */
    const char *log;    /* the compiler's warnings */
    const char *ptx;    /* "" where there is none */
    const void *cubin;  /* NULL where there is none */
    size_t cubin_bytes;
    size_t kernel_count;
    const kiln_resources *const *kernels; /* the source's own, then the options' */

    /* Fused kernels are compiled apart, so each has its PTX and cubin in a part, which ends with the whole.
     */
    size_t part_count;
    struct kiln_binary *const *parts;
} kiln_binary;

/* Compiles for a `target` such as "sm_90" or "cpu", and waits. It needs no GPU or driver, and uses no cache.
 * A NULL `target` is the first GPU's, or "sm_90" where there is none. */
KILN_API kiln_binary *kiln_compile_for(const char *target, const char *source, const kiln_options *options);
KILN_API kiln_binary *kiln_compile_file_for(const char *target, const char *path,
                                            const kiln_options *options);

/* Compiles a kernel's source again, with its options and for its device. */
KILN_API kiln_binary *kiln_binary_of(kiln_kernel *kernel);

/* kiln_compile_arrays_for(target, arrays...) compiles each distinct kernel that kiln_eval would launch, and
 * evaluates nothing. A NULL `target` is the arrays' own device. */
#define kiln_compile_arrays_for(target, ...) kiln_compile_arrays_for_v(target, KILN__ARRAYS(__VA_ARGS__))
KILN_API kiln_binary *kiln_compile_arrays_for_v(const char *target, size_t count, kiln_array *const *arrays);

typedef enum kiln_text_form {
    KILN_SOURCE,   /* the C++ that kiln made of the source, or generated */
    KILN_PTX,      /* a linked program has none */
    KILN_ASSEMBLY, /* SASS, which needs the toolkit's nvdisasm, or the CPU's; each with the source's lines */
    KILN_STATS     /* each kernel's parameters, resources and occupancy */
} kiln_text_form;

/* The text lasts as long as the binary, and covers all its parts. */
KILN_API const char *kiln_binary_text(kiln_binary *binary, kiln_text_form form);
KILN_API void kiln_binary_free(kiln_binary *binary); /* NULL is ignored */

typedef struct kiln_occupancy {
    size_t size;
    int64_t block_threads;
    int64_t blocks;    /* on one processor at once; 0 if such a block cannot run */
    double fraction;   /* of the warps that a processor can hold */
    const char *limit; /* "threads", "blocks", "registers", "shared memory", "barriers"; NULL on failure */
} kiln_occupancy;

/* For blocks of `block_threads` with `shared` dynamic bytes; zero threads means kiln_best_block's size. The
 * first works from the limits of the kernel's architecture, and the second asks the device. */
KILN_API kiln_status kiln_occupancy_for_v(const kiln_resources *kernel, int block_threads, size_t shared,
                                          kiln_occupancy *occupancy);
static inline kiln_occupancy kiln_occupancy_for(const kiln_resources *kernel, int block_threads,
                                                size_t shared) {
    kiln_occupancy occupancy = {sizeof occupancy, 0, 0, 0, NULL};
    kiln_occupancy_for_v(kernel, block_threads, shared, &occupancy);
    return occupancy;
}

KILN_API kiln_status kiln_occupancy_of_v(kiln_kernel *kernel, int block_threads, size_t shared,
                                         kiln_occupancy *occupancy);
static inline kiln_occupancy kiln_occupancy_of(kiln_kernel *kernel, int block_threads, size_t shared) {
    kiln_occupancy occupancy = {sizeof occupancy, 0, 0, 0, NULL};
    kiln_occupancy_of_v(kernel, block_threads, shared, &occupancy);
    return occupancy;
}

/* ---- The log ---- */

/* It gets one message at a time, on any thread, perhaps while kiln holds a lock: it must not call kiln. */
typedef void kiln_log_callback(void *user, const char *topic, const char *message);

/* Sets the whole process's log. `topics` lists any of "compile", "cache", "plan", "launch", "api" and "all";
 * NULL means $KILN_LOG. "notice" and "profile" are always on, and "api" holds for devices opened afterwards.
 * A NULL `callback` means the standard error stream. On return, the earlier callback has had its last call.
 */
KILN_API kiln_status kiln_log_to(const char *topics, kiln_log_callback *callback, void *user);

/* ---- The profile ---- */

typedef enum kiln_activity {
    KILN_KERNEL,
    KILN_UPLOAD,   /* from the host */
    KILN_DOWNLOAD, /* to the host */
    KILN_COPY,     /* between device addresses, or from kiln_copy_async */
    KILN_CLEAR,
    KILN_COMPILE /* on the host, beside the device's work */
} kiln_activity;

typedef struct kiln_profile_row {
    const char *name;
    kiln_activity activity;
    uint64_t calls;
    uint64_t bytes; /* of all calls. A kernel's are those of the arrays that it takes, each counted once. */
    double milliseconds, shortest, longest;
} kiln_profile_row;

typedef struct kiln_profile {
    const char *table;   /* the rows, as text */
    double milliseconds; /* of all rows but the compiles' */
    size_t row_count;
    const kiln_profile_row *const *rows; /* by falling time, and the compiles' last */
} kiln_profile;

/* Times each kernel, copy and compile on `dev`, from any thread and on any stream, until kiln_profile_stop.
 * `trace` is NULL, or the path of a file to write for Perfetto or chrome://tracing. Lazy arrays count when
 * they are evaluated. Replays and loops run kernel by kernel meanwhile. */
KILN_API kiln_status kiln_profile_start(kiln_device *dev, const char *trace);

/* Waits for the work that was timed. The result outlasts the device. */
KILN_API kiln_profile *kiln_profile_stop(kiln_device *dev);
KILN_API void kiln_profile_free(kiln_profile *profile); /* NULL is ignored */

#ifdef __cplusplus
}
#endif

#endif
