/* Compiles for a named architecture, with no device. */
#include "base/log.h"
#include "base/workers.h"
#include "runtime/bundle.h"

#include <stdlib.h>

typedef struct owned_binary {
    kiln_binary binary;
    kiln__arena arena;
} owned_binary;

/* It reads a source, a path or a snapshot, and fills in `binary` or `shipped`. */
typedef struct inspection {
    kiln__arena *arena;
    const char *source, *path;
    const kiln__snapshot *snapshot;
    const kiln_options *options;
    kiln_binary *binary;
    kiln__shipped *shipped;
    const char *log;

    const kiln__backend *backend;
    kiln__context *context;
    kiln__order order;
    kiln__failure *failure;
} inspection;

static kiln_status inspect(void *context, const kiln__build *build, kiln__text *log) {
    inspection *job = context;
    return job->binary ? job->backend->inspect(job->context, build, job->arena, job->binary, log)
                       : job->backend->ship(job->context, build, job->arena, job->shipped, log);
}

static void compile(void *context) {
    inspection *job = context;
    kiln__text log = {0};
    char *kept = KILN__NEW(job->arena, char, job->order.name_count + 1);
    job->order.signatures = job->shipped != NULL;
    if (!kept || kiln__order_compile(&job->order, inspect, job, kept, &log) ||
        !(job->log = kiln__arena_copy(job->arena, kiln__span_of(kiln__text_string(&log)))))
        job->failure = kiln__failure_save();
    kiln__text_free(&log);
}

/* The caller's own stack may be too small for a compiler. */
static kiln_status compile_on_worker(inspection *job) {
    kiln__workers *workers = kiln__workers_new();
    if (!workers)
        return kiln__last_status();
    kiln_status status = kiln__workers_submit(workers, compile, job);
    kiln__workers_free(workers);
    if (job->failure)
        status = kiln__failure_raise(job->failure);
    kiln__failure_release(job->failure);
    return status;
}

static kiln_status carry_out(const char *target, inspection *job) {
    kiln__log_configure();
    const kiln__backend *const *backend = kiln__backends;
    while (!(*backend)->open_target)
        backend++;
    job->backend = *backend;
    kiln__traits traits = {0};
    if (!(job->context = job->backend->open_target(target, &traits)))
        return kiln__last_status();
    kiln_status status =
        job->snapshot
            ? kiln__order_replay(job->arena, &traits, job->snapshot, job->options, &job->order)
            : kiln__order_read(job->arena, &traits, job->source, job->path, job->options, &job->order);
    if (status == KILN_OK && job->shipped)
        status = kiln__order_widen(job->arena, &job->order, job->options->kernels);
    if (status == KILN_OK)
        status = kiln__order_check_kernels(&job->order);
    if (status == KILN_OK)
        status = compile_on_worker(job);
    job->backend->close(job->context);
    return status;
}

kiln_status kiln__bundle_add_target(kiln__arena *arena, kiln__bundle *bundle, const char *target,
                                    const char **log) {
    if (!(bundle->images =
              kiln__arena_grow(arena, bundle->images, bundle->image_count, sizeof *bundle->images)))
        return KILN_ERROR_MEMORY;
    const kiln_options options = {.defines = bundle->defines, .kernels = bundle->kernels};
    inspection job = {.arena = arena,
                      .snapshot = &bundle->snapshot,
                      .options = &options,
                      .shipped = &bundle->images[bundle->image_count]};
    kiln_status status = carry_out(target, &job);
    bundle->image_count += status == KILN_OK;
    *log = job.log;
    return status;
}

static kiln_binary *compile_for(const char *target, const char *source, const char *path,
                                const kiln_options *options) {
    owned_binary *result = calloc(1, sizeof *result);
    if (!result) {
        kiln__fail_memory();
        return NULL;
    }
    inspection job = {.arena = &result->arena,
                      .source = source,
                      .path = path,
                      .options = options,
                      .binary = &result->binary};
    if (carry_out(target, &job)) {
        kiln_binary_free(&result->binary);
        return NULL;
    }
    result->binary.log = job.log;
    return &result->binary;
}

kiln_binary *kiln_compile_for(const char *target, const char *source, const kiln_options *options) {
    return compile_for(target, source, NULL, options);
}

kiln_binary *kiln_compile_file_for(const char *target, const char *path, const kiln_options *options) {
    return compile_for(target, NULL, path, options);
}

void kiln_binary_free(kiln_binary *binary) {
    if (!binary)
        return;
    kiln__arena_free(&((owned_binary *)binary)->arena);
    free(binary);
}
