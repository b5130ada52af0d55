#include "runtime/offline.h"

#include "base/host.h"
#include "base/log.h"
#include "base/workers.h"
#include "runtime/arguments.h"
#include "runtime/bundle.h"

#include <stdlib.h>
#include <string.h>

/* ---- Targets ---- */

/* The back end that needs no special hardware compiles only for the host. */
const kiln__backend *kiln__target_backend(const char *name) {
    const kiln__backend *const *last = kiln__backends;
    while (last[1])
        last++;
    bool is_host =
        name && (strcmp(name, (*last)->name) == 0 || strcmp(name, kiln__host_get()->architecture) == 0);
    return is_host ? *last : kiln__backends[0];
}

kiln_status kiln__target_open(const char *name, kiln__target *target) {
    kiln__log_configure();
    const kiln__backend *backend = kiln__target_backend(name);
    *target = (kiln__target){.backend = backend};
    target->context = backend->open_target ? backend->open_target(name, &target->traits)
                                           : backend->open(0, &target->traits);
    return target->context ? KILN_OK : kiln__last_status();
}

kiln_status kiln__target_of(kiln_device *dev, kiln__target *target) {
    *target = (kiln__target){dev->backend, dev->context, dev->traits, true};
    return dev->traits.no_compiler ? kiln__fail(KILN_ERROR_UNAVAILABLE, "%s", dev->traits.no_compiler)
                                   : KILN_OK;
}

void kiln__target_close(kiln__target *target) {
    if (target->context && !target->borrowed)
        target->backend->close(target->context);
}

/* ---- Compiling ---- */

/* Gives the compiler's words, or NULL with a saved failure. */
static const char *carry_out(const kiln__order *order, kiln__compiler *compiler, void *context,
                             kiln__arena *arena, kiln__failure **failure) {
    kiln__text log = {0};
    char *kept = KILN__NEW(arena, char, order->name_count + 1);
    const char *words = !kept || kiln__order_compile(order, compiler, context, kept, &log)
                            ? NULL
                            : kiln__arena_take(arena, &log);
    *failure = words ? NULL : kiln__failure_save();
    kiln__text_free(&log);
    return words;
}

/* The caller's own stack may be too small for a compiler. */
static kiln_status run_on_workers(void (*run)(void *), size_t count, void *const *jobs) {
    kiln__workers *workers = kiln__workers_new();
    if (!workers)
        return kiln__last_status();
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        status = kiln__workers_submit(workers, run, jobs[i]);
    kiln__workers_free(workers);
    return status;
}

static kiln_status list_parameters(kiln__binary *b, kiln_resources *kernel, const int64_t *signature) {
    size_t count = kernel->parameter_count = kiln__parameter_count((size_t)signature[0], signature + 1);
    kiln__written_parameter *written = NULL;
    kiln_parameter *parameters = KILN__NEW(&b->arena, kiln_parameter, count + 1);
    if (!parameters ||
        kiln__parameters_read(&b->arena, &b->order.recipe->unit, kernel->name, count, &written))
        return KILN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        bool is_exact;
        if (kiln__parameter_describe(&b->arena, signature[i + 1], &parameters[i], &is_exact))
            return KILN_ERROR_MEMORY;
        parameters[i].name = written ? written[i].name : "";
        /* A template's text may only say T. */
        if (written && (written[i].is_builtin || !is_exact || !strchr(kernel->name, '<')))
            parameters[i].type = written[i].type;
    }
    kernel->parameters = parameters;
    return KILN_OK;
}

static kiln_status inspect(void *context, const kiln__build *build, kiln__text *log) {
    kiln__binary *b = context;
    kiln__arena *arena = &b->arena;
    const char *target = kiln__arena_copy(arena, kiln__span_of(b->target->traits.target));
    const kiln_resources **list = KILN__NEW(arena, const kiln_resources *, build->kernel_count + 1);
    if (!target || !list || !(b->kernels = KILN__NEW(arena, kiln_resources, build->kernel_count + 1)))
        return KILN_ERROR_MEMORY;
    for (size_t i = 0; i < build->kernel_count; i++) {
        b->kernels[i] = (kiln_resources){.name = build->kernels[i], .symbol = "", .target = target};
        list[i] = &b->kernels[i];
    }
    kiln__inspection result = {.kernels = b->kernels, .ptx = ""};
    kiln_status status = b->target->backend->inspect(b->target->context, build, arena, &result, log);
    for (size_t i = 0; i < build->question_count && status == KILN_OK; i++)
        status = list_parameters(b, &b->kernels[i], result.answers[i]);
    b->shown = (kiln_binary){.target = target,
                             .ptx = result.ptx,
                             .cubin = result.cubin.start,
                             .cubin_bytes = result.cubin.length,
                             .kernel_count = build->kernel_count,
                             .kernels = list};
    b->texts[KILN_ASSEMBLY] = result.assembly;
    if (!b->texts[KILN_SOURCE] &&
        !(b->texts[KILN_SOURCE] = kiln__arena_copy(arena, kiln__span_of(build->unit->text))))
        return KILN_ERROR_MEMORY;
    return status;
}

static void compile_binary(void *context) {
    kiln__binary *b = context;
    const char *log = carry_out(&b->order, inspect, b, &b->arena, &b->failure);
    b->shown.log = log;
}

kiln_status kiln__binaries_compile(const kiln__target *target, size_t count, kiln__binary *const *binaries) {
    for (size_t i = 0; i < count; i++)
        binaries[i]->target = target;
    kiln_status status = run_on_workers(compile_binary, count, (void *const *)binaries);
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        status = binaries[i]->failure ? kiln__failure_raise(binaries[i]->failure) : KILN_OK;
    return status;
}

/* ---- Users' kernels ---- */

kiln__binary *kiln__binary_new(void) { return kiln__zeroed(sizeof(kiln__binary)); }

void kiln_binary_free(kiln_binary *binary) {
    kiln__binary *b = (kiln__binary *)binary;
    if (!b)
        return;
    for (size_t i = 0; i < b->shown.part_count; i++)
        kiln_binary_free(&b->parts[i]->shown);
    kiln__failure_release(b->failure);
    kiln__arena_free(&b->arena);
    free(b);
}

static kiln_binary *finish(kiln__binary *b, kiln__target *target, bool ordered) {
    b->order.signatures = true;
    bool compiled = ordered && kiln__binaries_compile(target, 1, &b) == KILN_OK;
    kiln__target_close(target);
    if (compiled)
        return &b->shown;
    kiln_binary_free(&b->shown);
    return NULL;
}

static kiln_binary *compile_for(const char *name, const char *source, const char *path,
                                const kiln_options *options) {
    kiln__binary *b = kiln__binary_new();
    if (!b)
        return NULL;
    kiln__target target;
    bool failed = kiln__target_open(name, &target) ||
                  kiln__order_read(&b->arena, &target.traits, source, path, options, &b->order) ||
                  kiln__order_check_kernels(&b->order);
    return finish(b, &target, !failed);
}

kiln_binary *kiln_compile_for(const char *target, const char *source, const kiln_options *options) {
    return compile_for(target, source, NULL, options);
}

kiln_binary *kiln_compile_file_for(const char *target, const char *path, const kiln_options *options) {
    return compile_for(target, NULL, path, options);
}

kiln_binary *kiln_binary_of(kiln_kernel *kernel) {
    kiln_device *dev = kernel ? kernel->dev : NULL;
    if (kiln__device_check(dev, __func__) || !kernel)
        return NULL;
    kiln__binary *b = kiln__device_report_made(dev, kiln__binary_new());
    if (!b)
        return NULL;
    kiln__target target;
    b->order = kernel->part->order;
    bool failed = kiln__target_of(dev, &target) || kiln__order_narrow(&b->arena, &b->order, kernel->name);
    b->order.name_count = b->order.kernel_count;
    return kiln__device_report_made(dev, finish(b, &target, !failed));
}

/* ---- Generated kernels ---- */

kiln__binary *kiln__binary_add_part(kiln__binary *whole, const kiln__target *target, const char *source,
                                    const char *label) {
    size_t count = whole->shown.part_count;
    kiln__binary **parts = kiln__arena_grow(&whole->arena, (void *)whole->parts, count, sizeof *parts);
    kiln__binary *part = parts ? kiln__binary_new() : NULL;
    if (!part)
        return NULL;
    whole->parts = parts;
    parts[whole->shown.part_count++] = part;
    bool ordered = (part->texts[KILN_SOURCE] = kiln__arena_copy(&part->arena, kiln__span_of(source))) &&
                   kiln__order_generated(&part->arena, &part->arena, &target->traits, source, "kiln_main",
                                         label, &part->order) == KILN_OK;
    return ordered ? part : NULL;
}

kiln_status kiln__binary_gather(kiln__binary *whole, const kiln__target *target) {
    kiln_binary *shown = &whole->shown;
    const kiln_resources **kernels = KILN__NEW(&whole->arena, const kiln_resources *, shown->part_count + 1);
    if (!kernels || !(shown->target = kiln__arena_copy(&whole->arena, kiln__span_of(target->traits.target))))
        return KILN_ERROR_MEMORY;
    kiln__text log = {0};
    for (size_t i = 0; i < shown->part_count; i++) {
        kiln__binary *part = whole->parts[i];
        part->kernels->name = part->order.label;
        kernels[i] = part->kernels;
        kiln__text_add(&log, part->shown.log);
    }
    shown->kernel_count = shown->part_count;
    shown->kernels = kernels;
    shown->parts = (kiln_binary *const *)whole->parts;
    shown->ptx = "";
    shown->log = kiln__arena_take(&whole->arena, &log);
    return shown->log ? KILN_OK : KILN_ERROR_MEMORY;
}

/* ---- Bundles ---- */

typedef struct shipment {
    kiln__target target;
    kiln__arena *arena;
    kiln__order order;
    kiln__shipped *shipped;
    const char *log;
    kiln__failure *failure;
} shipment;

static kiln_status ship(void *context, const kiln__build *build, kiln__text *log) {
    shipment *s = context;
    return s->target.backend->ship(s->target.context, build, s->arena, s->shipped, log);
}

static void compile_shipment(void *context) {
    shipment *s = context;
    s->order.signatures = true;
    s->log = carry_out(&s->order, ship, s, s->arena, &s->failure);
}

kiln_status kiln__bundle_add_target(kiln__arena *arena, kiln__bundle *bundle, const char *target,
                                    const char **log) {
    if (!kiln__target_backend(target)->ship)
        return kiln__fail(KILN_ERROR_ARGUMENT, "a bundle holds no code for %s, which compiles its source",
                          target);
    if (!(bundle->images =
              kiln__arena_grow(arena, bundle->images, bundle->image_count, sizeof *bundle->images)))
        return KILN_ERROR_MEMORY;
    const kiln_options options = {.defines = bundle->defines, .kernels = bundle->kernels};
    shipment s = {.arena = arena, .shipped = &bundle->images[bundle->image_count]};
    bool failed =
        kiln__target_open(target, &s.target) ||
        kiln__order_replay(arena, &s.target.traits, &bundle->snapshot, &options, &s.order) ||
        kiln__order_widen(arena, &s.order, options.kernels) || kiln__order_check_kernels(&s.order) ||
        run_on_workers(compile_shipment, 1, (void *[]){&s}) || (s.failure && kiln__failure_raise(s.failure));
    kiln_status status = failed ? kiln__last_status() : KILN_OK;
    kiln__failure_release(s.failure);
    kiln__target_close(&s.target);
    bundle->image_count += !failed;
    *log = s.log;
    return status;
}
