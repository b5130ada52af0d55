/* Makes programs from bundles. The source is always read, so that an instance that was not shipped can be
 * compiled later, as in any other program. */
#include "base/log.h"
#include "base/system.h"
#include "runtime/bundle.h"
#include "runtime/parts.h"

#include <string.h>

/* Whether the list has an item that is the same up to any '='. */
static bool has_like(const char *const *list, const char *item) {
    size_t length = strcspn(item, "=");
    for (; list && *list; list++)
        if (strcspn(*list, "=") == length && strncmp(*list, item, length) == 0)
            return true;
    return false;
}

/* The bundle's items and then the caller's. A macro of the caller's replaces the bundle's. */
static const char **merge(kiln__arena *arena, const char *const *own, const char *const *given, bool macros) {
    const char **merged =
        KILN__NEW(arena, const char *, kiln__list_length(own) + kiln__list_length(given) + 1);
    size_t count = 0;
    for (; merged && own && *own; own++)
        if (!macros || !has_like(given, *own))
            merged[count++] = *own;
    for (; merged && given && *given; given++)
        merged[count++] = *given;
    return merged;
}

static bool changes_the_code(const kiln_options *o) {
    return kiln__list_length(o->defines) || kiln__list_length(o->flags) ||
           kiln__list_length(o->include_dirs) || (o->headers && o->headers->name) || o->find_header ||
           o->debug || (o->link && o->link->name);
}

/* Gives the first part a module, or leaves it to be compiled. */
static kiln_status take_shipped_code(kiln_program *program, const char *name, const kiln__bundle *bundle) {
    kiln_device *dev = program->dev;
    kiln__program_part *part = &program->first;
    const kiln__shipped *chosen = NULL;
    if (!(part->module =
              dev->backend->load_shipped(dev->context, bundle->image_count, bundle->images, &chosen))) {
        if (chosen)
            return kiln__fail(kiln__last_status(), "%s, for %s: %s", name, chosen->target, kiln_error());
        if (dev->traits.no_compiler)
            return kiln__fail(KILN_ERROR_UNAVAILABLE,
                              "cannot run %s: %s. Its source cannot be compiled either: %s", name,
                              kiln_error(), dev->traits.no_compiler);
        kiln__log(KILN__LOG_COMPILE, "compiling the source of %s, since %s", name, kiln_error());
        return KILN_OK;
    }
    program->shipped = true;
    kiln__order *order = &part->order;
    order->kernel_count = chosen->kernel_count;
    order->name_count = chosen->kernel_count + chosen->variable_count;
    if (!(order->names = KILN__NEW(&program->arena, const char *, order->name_count + 1)))
        return KILN_ERROR_MEMORY;
    for (size_t i = 0; i < order->name_count; i++)
        order->names[i] = chosen->exports[i].name;
    return KILN_OK;
}

static kiln_status open_bundle(kiln_program *program, const char *name, kiln__span bytes,
                               kiln_options options) {
    kiln_device *dev = program->dev;
    kiln__arena *arena = &program->arena;
    kiln__bundle bundle;
    bool as_shipped = dev->backend->load_shipped && !changes_the_code(&options);
    if (kiln__bundle_read(arena, name, bytes, &bundle) ||
        !(options.defines = merge(arena, bundle.defines, options.defines, true)) ||
        !(options.kernels = merge(arena, bundle.kernels, options.kernels, false)) ||
        kiln__order_replay(arena, &dev->traits, &bundle.snapshot, &options, &program->first.order))
        return kiln__last_status();
    return as_shipped && bundle.image_count ? take_shipped_code(program, name, &bundle) : KILN_OK;
}

kiln_program *kiln_load(kiln_device *dev, const void *bundle, size_t bytes, const kiln_options *options) {
    kiln_program *program = kiln__program_new(dev, __func__);
    if (!program)
        return kiln__device_report_made(dev, NULL);
    kiln_status status =
        bundle ? open_bundle(program, "the bundle", (kiln__span){bundle, bytes}, kiln__options_of(options))
               : kiln__fail(KILN_ERROR_ARGUMENT, "%s: the bundle is NULL", __func__);
    return kiln__program_begin(program, status);
}

kiln_program *kiln_load_file(kiln_device *dev, const char *path, const kiln_options *options) {
    kiln_program *program = kiln__program_new(dev, __func__);
    if (!program)
        return kiln__device_report_made(dev, NULL);
    kiln__text file = {0};
    kiln_status status = path ? kiln__file_read_up_to(path, KILN__MAX_BINARY_BYTES, &file)
                              : kiln__fail(KILN_ERROR_ARGUMENT, "%s: the path is NULL", __func__);
    if (status == KILN_OK)
        status = open_bundle(program, path, (kiln__span){file.data, file.length}, kiln__options_of(options));
    kiln__text_free(&file);
    return kiln__program_begin(program, status);
}
