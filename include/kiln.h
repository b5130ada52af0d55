/* kiln: compile and run GPU code from C at run time, or run the same program on the CPU.
 *
 * Errors. A call returns a handle or NULL, or a kiln_status. A call that is given a NULL handle fails and
 * keeps the earlier message, so a whole expression needs one check.
 *
 * Threads. Any thread may use any handle, and many threads may use one at once, but a handle that is being
 * written, set or released needs an order among its users. Scopes, open recordings and kiln_error() belong to
 * a thread. Any number of devices may be open. They share no handles, and kiln_copy_to goes between them.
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
typedef struct kiln_event kiln_event;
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
#define KILN_SHARED(name, ...) __VA_ARGS__ static const char name[] KILN__UNUSED = KILN__PLACE #__VA_ARGS__;

/* ---- Devices ---- */

/* `name` is "cpu", "cuda" or "cuda:N". NULL means $KILN_DEVICE, else the first GPU, else the CPU.
 * Without NVRTC a GPU runs only bundles, and opens only by name. */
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

/* Since the device was opened. Like the other inline calls that give a struct, it gives zeros on failure. */
KILN_API kiln_status kiln_stats_of_v(kiln_device *dev, kiln_stats *stats);
static inline kiln_stats kiln_stats_of(kiln_device *dev) {
    kiln_stats stats = {sizeof stats, 0, 0, 0, 0, 0};
    kiln_stats_of_v(dev, &stats);
    return stats;
}

typedef struct kiln_properties {
    size_t size;
    char name[16];      /* for kiln_open: "cuda:0", "cpu" */
    char model[128];    /* "NVIDIA H100 80GB HBM3" */
    char target[32];    /* "sm_90", "x86-64" */
    int32_t processors; /* multiprocessors, or threads */
    int32_t threads_per_processor, max_block_threads;
    uint64_t shared_per_block; /* the most that a launch can ask for */
    uint64_t shared_per_processor;
    uint64_t cache_bytes; /* the GPU's L2, or one core's */
    uint64_t memory_bytes;
    bool host_memory; /* device addresses are host addresses */
} kiln_properties;

KILN_API kiln_status kiln_properties_of_v(kiln_device *dev, kiln_properties *properties);
static inline kiln_properties kiln_properties_of(kiln_device *dev) {
    kiln_properties properties = {sizeof properties, "", "", "", 0, 0, 0, 0, 0, 0, 0, false};
    kiln_properties_of_v(dev, &properties);
    return properties;
}

/* Calls `visit` for each device, in the order in which kiln_open(NULL) tries them, and once for each kind of
 * which there is none. `problem` is NULL for a usable device. Otherwise it says why and what to install, and
 * only `device->name` is filled in. Both last for that call of `visit`. */
KILN_API void kiln_list_devices(void (*visit)(void *user, const kiln_properties *device, const char *problem),
                                void *user);

/* ---- Streams, events and pinned memory ----
 * A NULL stream is the device's own. kiln_close ends whatever has not been released. */

/* Its work may overlap that of other streams. kiln orders an array's uses across them. */
KILN_API kiln_stream *kiln_stream_new(kiln_device *dev);

/* `native` is a CUstream or a cudaStream_t of the device's primary context; NULL is CUDA's default stream. It
 * must outlive the wrapper, and kiln never destroys it. */
KILN_API kiln_stream *kiln_stream_wrap(kiln_device *dev, void *native);

/* The CUstream, for another library; NULL on the CPU. */
KILN_API void *kiln_stream_native(kiln_device *dev, kiln_stream *stream);

/* Waits for the work on one stream. A bad index shows only to kiln_wait or a read. */
KILN_API kiln_status kiln_stream_wait(kiln_device *dev, kiln_stream *stream);

/* Does not wait: the stream's work goes on, and kiln_wait still covers it. NULL is ignored. */
KILN_API void kiln_stream_release(kiln_stream *stream);

/* An event marks the point that a stream has reached. Lazy arrays come before it only once evaluated. */
KILN_API kiln_event *kiln_event_record(kiln_device *dev, kiln_stream *stream);
KILN_API kiln_status kiln_event_wait(kiln_event *event);

/* Later work on `stream` starts after the event. The caller does not wait. */
KILN_API kiln_status kiln_stream_follow(kiln_stream *stream, kiln_event *event);

/* Waits for both events, and gives the device's time between them. */
KILN_API kiln_status kiln_event_elapsed(kiln_event *from, kiln_event *to, double *milliseconds);
KILN_API void kiln_event_release(kiln_event *event); /* NULL is ignored */

/* A timer is an event. Stopping it waits for its stream, gives the time since the start and releases it. */
KILN_API kiln_event *kiln_timer_start(kiln_device *dev, kiln_stream *stream);
KILN_API kiln_status kiln_timer_stop(kiln_event *timer, double *milliseconds);

/* Host memory that the device copies at full speed, and that kernels can address. Freeing it waits. */
KILN_API void *kiln_pinned_new(kiln_device *dev, size_t bytes);
KILN_API kiln_status kiln_pinned_free(kiln_device *dev, void *memory);

/* Joins `stream` and does not wait. Each side is pinned memory or a device address, as from kiln_borrow. */
KILN_API kiln_status kiln_copy_async(kiln_device *dev, void *to, const void *from, size_t bytes,
                                     kiln_stream *stream);

/* ---- Kernels ---- */

/* A file in memory. `bytes` may be left zero for a string. A list of them ends with one that has no name. */
typedef struct kiln_file {
    const char *name;
    const void *data;
    size_t bytes;
} kiln_file;

/* Nothing here needs to outlast the call that takes it.
 * Each list ends with NULL, or is NULL. Zero means the default throughout; `size` may be left zero in C. */
typedef struct kiln_options {
    size_t size;
    const char *name;                /* the file name that messages give to a string */
    const char *const *include_dirs; /* searched in order */
    const char *const *defines;      /* "NAME" or "NAME=VALUE" */
    const char *const *flags;        /* passed to the device's compiler */
    const char *const *kernels;      /* template instances to compile ahead: "k<float, 4>" */

    /* Headers from memory, then from a callback, come before those of `include_dirs`. The callback runs
     * during kiln_compile, on its thread, and returns the text or NULL. */
    const kiln_file *headers;
    const char *(*find_header)(void *user, const char *name);
    void *user;

    /* Linked with the program, on a GPU: more source (optimised across files), or by the name's ending .ptx,
     * .cubin, .fatbin, .ltoir, .o or .a. Without `data`, the name is a path to read. */
    const kiln_file *link;

    bool debug; /* no optimisation, and all that gdb or cuda-gdb needs to stop at a line and show variables */
} kiln_options;

/* Starts a compile on a worker thread. An error in the source surfaces at kiln_kernel_get. */
KILN_API kiln_program *kiln_compile(kiln_device *dev, const char *source, const kiln_options *options);
KILN_API kiln_program *kiln_compile_file(kiln_device *dev, const char *path, const kiln_options *options);

/* Loads a bundle, as `kiln embed` and `kiln compile --emit bundle` write them. A GPU takes the compiled code
 * that suits it best, and then needs no NVRTC. Otherwise the bundle's source is compiled; so it is, too, if
 * the options give defines, flags, headers or links. The bytes need not be aligned, or outlast the call. */
KILN_API kiln_program *kiln_load(kiln_device *dev, const void *bundle, size_t bytes,
                                 const kiln_options *options);
KILN_API kiln_program *kiln_load_file(kiln_device *dev, const char *path, const kiln_options *options);

/* Waits for the compile. `name` is spelled as in the source. The kernel lives as long as its program. */
KILN_API kiln_kernel *kiln_kernel_get(kiln_program *program, const char *name);

/* Waits for the compile and gives the compiler's warnings and errors. */
KILN_API const char *kiln_program_log(kiln_program *program);

/* Ends its kernels too; work that has been launched still finishes. NULL is ignored. */
KILN_API void kiln_program_release(kiln_program *program);

/* A __device__ or __constant__ variable, by its qualified name. `bytes` must be its size. Both calls come
 * after all work launched so far. Each kiln_compile has its own variables. */
KILN_API kiln_status kiln_variable_write(kiln_program *program, const char *name, const void *data,
                                         size_t bytes);
KILN_API kiln_status kiln_variable_read(kiln_program *program, const char *name, void *out, size_t bytes);

typedef struct kiln_attributes {
    size_t size;
    int64_t parameters;
    int64_t max_block_threads;
    int64_t registers, local_bytes; /* for each thread; zero on the CPU */
    int64_t static_shared_bytes, max_dynamic_shared_bytes, constant_bytes;
} kiln_attributes;

/* What a kernel takes and may be launched with, on its own device. */
KILN_API kiln_status kiln_attributes_of_v(kiln_kernel *kernel, kiln_attributes *attributes);
static inline kiln_attributes kiln_attributes_of(kiln_kernel *kernel) {
    kiln_attributes attributes = {sizeof attributes, 0, 0, 0, 0, 0, 0, 0};
    kiln_attributes_of_v(kernel, &attributes);
    return attributes;
}

/* A hint: the percentage of a multiprocessor's L1 cache to use as shared memory. */
KILN_API kiln_status kiln_prefer_shared(kiln_kernel *kernel, int percent);

/* Occupancy, given `shared` dynamic bytes: the block size that `.threads` starts from, and how many blocks of
 * a size one processor holds at once. Both give -1 on failure. */
KILN_API int kiln_best_block(kiln_kernel *kernel, size_t shared);
KILN_API int kiln_resident_blocks(kiln_kernel *kernel, int block_threads, size_t shared);

/* Give `threads`, to cover at least that many (`block` is then optional), or `blocks` and `block`. */
typedef struct kiln_grid {
    size_t size;
    kiln_dim threads, blocks, block;
    size_t shared;       /* dynamic shared memory, in bytes */
    kiln_stream *stream; /* NULL is the device's own */
    kiln_dim cluster;    /* blocks in a cluster, from sm_90 */
    bool cooperative;    /* all blocks run at once, so that the grid can synchronise */
} kiln_grid;

/* KILN_GRID(.threads = KILN_DIM(width, height)). KILN_DIM pads with ones; any zero launches nothing.
 * kiln_launch also pads a plain {width, height}, but kiln_launch_v takes all three axes as they are. */
#define KILN_GRID(...) KILN__STRUCT(kiln_grid, __VA_ARGS__)

/* kiln_launch(kernel, grid, arguments...). An argument is an array, a number, KILN_VALUE(a_struct) or a raw
 * device pointer, and is checked against the kernel's signature. */
#define kiln_launch(kernel, ...) kiln__launch_grid(kernel, KILN__HEAD_AND_ARGS(__VA_ARGS__))
KILN_API kiln_status kiln_launch_v(kiln_kernel *kernel, const kiln_grid *grid, size_t count,
                                   const kiln_arg *args);
static inline kiln_status kiln__launch_grid(kiln_kernel *kernel, kiln_grid grid, size_t count,
                                            const kiln_arg *args) {
    grid.threads = kiln__padded(grid.threads);
    grid.blocks = kiln__padded(grid.blocks);
    grid.block = kiln__padded(grid.block);
    grid.cluster = kiln__padded(grid.cluster);
    return kiln_launch_v(kernel, &grid, count, args);
}

#ifdef __cplusplus
}
#endif

#include "kiln/arrays.h"
#include "kiln/control.h"
#include "kiln/inspect.h"
#include "kiln/interop.h"

#endif
