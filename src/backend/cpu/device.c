/* The CPU's table of functions. Every operation ends before its call returns, so queues are empty and a
 * marker is only a time. */
#include "backend/cpu/cpu.h"

#include "backend/cpu/check/check.h"
#include "base/host.h"
#include "base/integers.h"
#include "base/pages.h"
#include "base/thread.h"
#include "base/workers.h"

#include <stdio.h>
#include <stdlib.h>

enum { BEST_BLOCK = 256, COOPERATIVE_BLOCKS = 4, SMALL_GPU_PROCESSORS = 4, ALIGNMENT = 256 };

typedef struct device {
    kiln__cpu_compiler compiler;
    kiln__traits traits;
    atomic_uint large_allocations;
} device;

typedef struct module {
    kiln__library *library;
    int file; /* for a debugger, or -1 */
    const kiln__cpu_exports *exports;
    kiln__checked_image *image; /* or NULL */
    kiln__cpu_entry *entries;
} module;

static int count_devices(void) { return 1; }

static void close_device(kiln__context *context) {
    kiln__cpu_compiler_free(&((device *)context)->compiler);
    free(context);
}

static kiln__context *open_device(int ordinal, kiln__traits *traits) {
    (void)ordinal;
    device *dev = calloc(1, sizeof *dev);
    if (!dev) {
        kiln__fail_memory();
        return NULL;
    }
    const kiln__host *host = kiln__host_get();
    *traits = (kiln__traits){.skeletons = KILN__CPU_SKELETONS,
                             .processors = kiln__team_size(),
                             .threads_per_processor = KILN__CPU_MAX_BLOCK,
                             .max_block_threads = KILN__CPU_MAX_BLOCK,
                             .shared_per_block = KILN__CPU_MAX_SHARED,
                             .shared_per_processor = KILN__CPU_MAX_SHARED,
                             .cache_bytes = host->cache_bytes,
                             .memory_bytes = host->memory_bytes,
                             .host_memory = true,
                             .cooperative = true,
                             .embedded_dir = "kiln/cpu/include",
                             .prelude = "kiln/questions.cuh"};
    (void)snprintf(traits->model, sizeof traits->model, "%s", host->model);
    (void)snprintf(traits->target, sizeof traits->target, "%s", host->architecture);

    const char *skeletons = kiln__environment("KILN_SKELETONS");
    if (skeletons && strcmp(skeletons, "gpu") == 0) {
        traits->skeletons = KILN__GPU_SKELETONS;
        traits->steering = kiln__cpu_steering;
        traits->processors = SMALL_GPU_PROCESSORS;
        traits->threads_per_processor = 2048;
        traits->shared_per_block = (size_t)227 << 10;
        traits->shared_per_processor = (size_t)228 << 10;
    }
    if (kiln__cpu_compiler_find(&dev->compiler, &traits->compiler) != KILN_OK) {
        close_device((kiln__context *)dev);
        return NULL;
    }
    traits->checks_accesses = dev->compiler.checks;
    dev->traits = *traits;
    return (kiln__context *)dev;
}

/* ---- Code ---- */

const kiln__cpu_compiler *kiln__cpu_compiler_of(kiln__context *context) {
    return &((device *)context)->compiler;
}

static kiln_status compile(kiln__context *context, const kiln__build *build, kiln__text *image,
                           kiln__text *log) {
    const kiln__cpu_compiler *compiler = kiln__cpu_compiler_of(context);
    kiln_status status = kiln__cpu_compile(compiler, build, image, log);
    if (status == KILN_OK && !kiln__library_is_whole(image->data, image->length))
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s gave no library that can be loaded", compiler->path);
    return status;
}

static void unload(kiln__context *context, kiln__module *loaded) {
    (void)context;
    module *m = (module *)loaded;
    kiln__library_close(m->library);
    kiln__library_drop_file(m->file);
    kiln__checked_image_free(m->image);
    free(m->entries);
    free(m);
}

static kiln_status read_exports(module *m, kiln__span image) {
    const kiln__cpu_exports *exports = m->exports = kiln__library_symbol(m->library, "kiln__module");
    if (!exports)
        return kiln__fail(KILN_ERROR_COMPILE, "the compiled code has no table of kernels");
    if (!(m->entries = calloc(exports->kernel_count + 1, sizeof *m->entries)))
        return kiln__fail_memory();
    if (exports->find_shared_end && !(m->image = kiln__checked_image_read(image, exports)))
        return kiln__last_status();
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < exports->kernel_count && status == KILN_OK; i++) {
        m->entries[i] = (kiln__cpu_entry){.code = &exports->kernels[i],
                                          .image = m->image,
                                          .is_tasks = exports->is_tasks,
                                          .is_unordered = exports->is_unordered,
                                          .seconds_per_thread = -1};
        status = kiln__cpu_read_bound(&m->entries[i]);
    }
    return status;
}

static kiln__module *load(kiln__context *context, kiln__span image) {
    module *m = calloc(1, sizeof *m);
    if (!m) {
        kiln__fail_memory();
        return NULL;
    }
    bool for_debugger =
        !((device *)context)->compiler.checks && memmem(image.start, image.length, ".debug_info", 11);
    m->file = -1;
    m->library = kiln__library_load(image.start, image.length, for_debugger ? &m->file : NULL);
    if (m->library && read_exports(m, image) == KILN_OK)
        return (kiln__module *)m;
    unload(context, (kiln__module *)m);
    return NULL;
}

static kiln__entry *entry(kiln__context *context, kiln__module *loaded, size_t kernel) {
    (void)context;
    return (kiln__entry *)&((module *)loaded)->entries[kernel];
}

static const int64_t *answer(kiln__module *loaded, size_t question, size_t *count) {
    const kiln__cpu_datum *datum = &((module *)loaded)->exports->answers[question];
    *count = datum->size;
    return (const int64_t *)datum->address;
}

static void *variable(kiln__context *context, kiln__module *loaded, size_t index, size_t *bytes) {
    (void)context;
    const kiln__cpu_datum *datum = &((module *)loaded)->exports->variables[index];
    *bytes = datum->size;
    return (void *)datum->address;
}

static int best_block(kiln__context *context, kiln__entry *kernel, size_t shared) {
    (void)context, (void)shared;
    int most = (int)((kiln__cpu_entry *)kernel)->max_threads;
    return most < BEST_BLOCK ? most : BEST_BLOCK;
}

static kiln_status describe(kiln__context *context, kiln__entry *kernel, kiln_attributes *attributes) {
    (void)context;
    attributes->max_block_threads = ((kiln__cpu_entry *)kernel)->max_threads;
    return KILN_OK;
}

/* Only a cooperative launch has more than one block on a core, each on a host thread of its own. */
static int resident_blocks(kiln__context *context, kiln__entry *kernel, int threads, size_t shared) {
    (void)kernel;
    const kiln__traits *traits = &((device *)context)->traits;
    size_t by_threads = traits->skeletons == KILN__GPU_SKELETONS
                            ? (size_t)(traits->threads_per_processor / (threads < 64 ? 64 : threads))
                            : COOPERATIVE_BLOCKS;
    size_t by_shared = shared ? traits->shared_per_processor / shared : by_threads;
    return (int)(by_shared < by_threads ? by_shared : by_threads);
}

static kiln_status launch(kiln__context *context, kiln__queue *queue, const kiln__launch *what) {
    (void)context, (void)queue;
    return kiln__cpu_launch(what);
}

/* ---- Memory ---- */

/* Arrays that all began on a huge page would meet in the same cache sets, so each begins a little way in. */
enum { STAGGER_BYTES = 4096 + 512, STAGGERS = 16 };

static void *from_heap(size_t bytes) {
    return aligned_alloc(ALIGNMENT, kiln__align(bytes ? bytes : 1, ALIGNMENT));
}

static void *or_failure(void *address, size_t bytes) {
    if (!address)
        kiln__fail(KILN_ERROR_MEMORY, "cannot allocate %zu bytes of host memory", bytes);
    return address;
}

static void *allocate(kiln__context *context, kiln__queue *queue, size_t bytes) {
    (void)queue;
    device *dev = (device *)context;
    char *address = NULL;
    if (dev->compiler.checks) {
        address = kiln__checked_allocate(bytes, false);
    } else if (bytes < KILN__HUGE_PAGE) {
        address = from_heap(bytes);
    } else if (bytes <= dev->traits.memory_bytes) {
        size_t lead = dev->large_allocations++ % STAGGERS * STAGGER_BYTES;
        address = kiln__pages_dense(kiln__align(lead + bytes, KILN__HUGE_PAGE));
        address = address ? address + lead : NULL;
    }
    return or_failure(address, bytes);
}

static void deallocate(kiln__context *context, kiln__queue *queue, void *address, size_t bytes) {
    (void)queue;
    size_t lead = (uintptr_t)address % KILN__HUGE_PAGE;
    if (((device *)context)->compiler.checks)
        kiln__checked_free(address, false);
    else if (bytes < KILN__HUGE_PAGE)
        free(address);
    else if (address)
        kiln__pages_free((char *)address - lead, kiln__align(lead + bytes, KILN__HUGE_PAGE));
}

static void trim(kiln__context *context) { (void)context; }

static void *allocate_pinned(kiln__context *context, size_t bytes) {
    if (((device *)context)->compiler.checks)
        return allocate(context, NULL, bytes);
    return or_failure(bytes <= ((device *)context)->traits.memory_bytes ? from_heap(bytes) : NULL, bytes);
}

static void deallocate_pinned(kiln__context *context, void *address) {
    if (((device *)context)->compiler.checks)
        kiln__checked_free(address, false);
    else
        free(address);
}

typedef struct transfer {
    char *to;
    const char *from; /* NULL for zeros */
    size_t bytes, share;
} transfer;

static void move_share(void *context, int rank) {
    const transfer *t = context;
    size_t start = (size_t)rank * t->share, rest = start < t->bytes ? t->bytes - start : 0;
    size_t count = rest < t->share ? rest : t->share;
    if (count && t->from)
        memcpy(t->to + start, t->from + start, count);
    else if (count)
        memset(t->to + start, 0, count);
}

static kiln_status copy(kiln__context *context, kiln__queue *queue, void *to, const void *from,
                        size_t bytes) {
    (void)context, (void)queue;
    size_t worthwhile = (bytes >> 19) + 1, cores = (size_t)kiln__team_size();
    size_t members = worthwhile < cores ? worthwhile : cores;
    transfer t = {to, from, bytes, kiln__align(bytes / members + 1, ALIGNMENT)};
    if (to != from)
        kiln__team_run((int)members, move_share, &t);
    return KILN_OK;
}

static kiln_status zero(kiln__context *context, kiln__queue *queue, void *to, size_t bytes) {
    return copy(context, queue, to, NULL, bytes);
}

/* ---- Queues and markers ---- */

static kiln_status queue_new(kiln__context *context, kiln__queue **queue) {
    (void)context;
    *queue = NULL;
    return KILN_OK;
}

static void queue_free(kiln__context *context, kiln__queue *queue) { (void)context, (void)queue; }

static kiln_status queue_wait(kiln__context *context, kiln__queue *queue) {
    (void)context, (void)queue;
    return KILN_OK;
}

static kiln_status queue_follow(kiln__context *context, kiln__queue *queue, kiln__marker *marker) {
    (void)marker;
    return queue_wait(context, queue);
}

typedef _Atomic double moment;

static kiln__marker *marker_new(kiln__context *context, bool timed) {
    (void)context, (void)timed;
    moment *when = calloc(1, sizeof *when);
    if (!when)
        kiln__fail_memory();
    return (kiln__marker *)when;
}

static void marker_free(kiln__context *context, kiln__marker *marker) {
    (void)context;
    free(marker);
}

static kiln_status marker_place(kiln__context *context, kiln__marker *marker, kiln__queue *queue) {
    *(moment *)marker = kiln__now();
    return queue_wait(context, queue);
}

static kiln_status marker_wait(kiln__context *context, kiln__marker *marker) {
    return queue_follow(context, NULL, marker);
}

static kiln_status marker_elapsed(kiln__context *context, kiln__marker *from, kiln__marker *to, double *ms) {
    (void)context;
    *ms = (*(moment *)to - *(moment *)from) * 1e3;
    return KILN_OK;
}

const kiln__backend kiln__cpu_backend = {
    .name = "cpu",
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .compile = compile,
    .inspect = kiln__cpu_inspect,
    .load = load,
    .unload = unload,
    .entry = entry,
    .answer = answer,
    .best_block = best_block,
    .resident_blocks = resident_blocks,
    .launch = launch,
    .script_prepare = kiln__cpu_script_prepare,
    .script_run = kiln__cpu_script_run,
    .script_free = kiln__cpu_script_free,
    .allocate = allocate,
    .deallocate = deallocate,
    .trim = trim,
    .allocate_pinned = allocate_pinned,
    .deallocate_pinned = deallocate_pinned,
    .copy_in = copy,
    .copy_out = copy,
    .copy = copy,
    .zero = zero,
    .queue_new = queue_new,
    .queue_free = queue_free,
    .queue_wait = queue_wait,
    .queue_follow = queue_follow,
    .marker_new = marker_new,
    .marker_free = marker_free,
    .marker_place = marker_place,
    .marker_wait = marker_wait,
    .marker_elapsed = marker_elapsed,
    .variable = variable,
    .describe = describe,
};
