/* kiln: compile and run GPU code from C at run time, or run the same program on the CPU.
 *
 * Errors. A call returns a handle or NULL, or a kiln_status. A call that is given a NULL handle fails and
 * keeps the earlier message, so a whole expression needs one check.
 *
 * Threads. Any thread may use any handle. Scopes and kiln_error() belong to a thread.
 *
 * Bindings. Each macro or inline call is a thin layer over an exported function of the same name with `_v`
 * appended, which takes structs by pointer and lists as a count and an array. A struct that may grow begins
 * with its size in bytes. */
#ifndef KILN_H
#define KILN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KILN_VERSION "0.1.0"
#define KILN_API __attribute__((visibility("default")))

typedef struct kiln_device kiln_device;
typedef struct kiln_stream kiln_stream;
typedef struct kiln_program kiln_program;
typedef struct kiln_kernel kiln_kernel;
typedef struct kiln_array kiln_array;
typedef struct kiln_scope kiln_scope;

#include "kiln/arguments.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

typedef enum kiln_status {
    KILN_OK = 0,
    KILN_ERROR_ARGUMENT,    /* a wrong count, type, shape, name or handle */
    KILN_ERROR_COMPILE,     /* the source does not compile */
    KILN_ERROR_UNAVAILABLE, /* no usable device, driver or compiler */
    KILN_ERROR_MEMORY,      /* the host or the device is out of memory */
    KILN_ERROR_FILE,        /* a file cannot be read or written */
    KILN_ERROR_DEVICE,      /* the driver refused a call, or a kernel faulted */
    KILN_ERROR_INDEX        /* an index or an offset was out of range */
} kiln_status;

/* The message of this thread's last failure, or "". It lasts until the thread's next failure. */
KILN_API const char *kiln_error(void);

/* Copies the message of the last failure on `dev`, from any thread, and returns its status. For bindings
 * whose tasks move between threads. */
KILN_API kiln_status kiln_last_failure(kiln_device *dev, char *message, size_t capacity);

/* ---- Source text ---- */

/* The text as a string that knows its file and line. It is one line: no directives, no host macros. */
#define KILN_C(...) KILN__PLACE #__VA_ARGS__

/* Compiles the declarations for the host too, and makes `name` their text. */
#define KILN_SHARED(name, ...) __VA_ARGS__ static const char name[] KILN__UNUSED = KILN__PLACE #__VA_ARGS__

/* ---- Devices ---- */

/* `name` is "cpu", "cuda" or "cuda:N". NULL means $KILN_DEVICE, else the first GPU, else the CPU. */
KILN_API kiln_device *kiln_open(const char *name);

/* Waits for the device and ends every handle made on it, except detached arrays. NULL is ignored. */
KILN_API void kiln_close(kiln_device *dev);

/* Waits for all launched work, on every stream, and reports the first failure since the last wait. */
KILN_API kiln_status kiln_wait(kiln_device *dev);

typedef struct kiln_stats {
    size_t size;
    uint64_t compiles;   /* runs of a compiler */
    uint64_t cache_hits; /* programs that came from the memory or the disk cache */
    uint64_t launches;
    uint64_t peak_bytes; /* the most device memory that arrays and temporaries held at once */
    uint64_t live_bytes; /* what they hold now */
} kiln_stats;

KILN_API kiln_status kiln_stats_of_v(kiln_device *dev, kiln_stats *stats);
static inline kiln_stats kiln_stats_of(kiln_device *dev) {
    kiln_stats stats = {sizeof stats, 0, 0, 0, 0, 0};
    kiln_stats_of_v(dev, &stats);
    return stats;
}

/* ---- Kernels ---- */

/* Each list ends with NULL, or is NULL. Zero means the default throughout; `size` may be left zero in C. */
typedef struct kiln_options {
    size_t size;
    const char *name;                /* the file name that messages give to a string */
    const char *const *include_dirs; /* searched in order */
    const char *const *defines;      /* "NAME" or "NAME=VALUE" */
    const char *const *flags;        /* passed to the device's compiler */
    const char *const *kernels;      /* template instances to compile ahead: "k<float, 4>" */
} kiln_options;

/* Starts a compile on a worker thread. An error in the source surfaces at kiln_kernel_get. */
KILN_API kiln_program *kiln_compile(kiln_device *dev, const char *source, const kiln_options *options);
KILN_API kiln_program *kiln_compile_file(kiln_device *dev, const char *path, const kiln_options *options);

/* Waits for the compile. `name` is spelled as in the source. The kernel lives as long as its program. */
KILN_API kiln_kernel *kiln_kernel_get(kiln_program *program, const char *name);

/* Waits for the compile and gives the compiler's warnings and errors. */
KILN_API const char *kiln_program_log(kiln_program *program);
KILN_API void kiln_program_release(kiln_program *program);

/* Give `threads`, to cover at least that many, or `blocks` and `block`. */
typedef struct kiln_grid {
    size_t size;
    kiln_dim threads, blocks, block;
    size_t shared;       /* dynamic shared memory, in bytes */
    kiln_stream *stream; /* NULL is the device's own */
} kiln_grid;

/* KILN_GRID(.threads = KILN_DIM(width, height)). KILN_DIM pads with ones; any zero launches nothing. */
#define KILN_GRID(...) KILN__STRUCT(kiln_grid, __VA_ARGS__)

/* kiln_launch(kernel, grid, arguments...). An argument is an array, a number, KILN_VALUE(a_struct) or a raw
 * device pointer, and is checked against the kernel's signature. */
#define kiln_launch(kernel, ...) kiln__launch_grid(kernel, KILN__HEAD_AND_ARGS(__VA_ARGS__))
KILN_API kiln_status kiln_launch_v(kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                   const kiln_arg *args);
static inline kiln_status kiln__launch_grid(kiln_kernel *kernel, kiln_grid grid, size_t count,
                                            const kiln_arg *args) {
    return kiln_launch_v(kernel, &grid, count, args);
}

#ifdef __cplusplus
}
#endif

#include "kiln/arrays.h"

#endif
