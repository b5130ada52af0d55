/* A program's kernels and variables, by their names in the source. */
#include "runtime/observer.h"
#include "runtime/parts.h"

#include <string.h>

static kiln_status load_kernel(kiln__program_part *part, const char *name) {
    kiln_device *dev = part->program->dev;
    size_t index = part->kernel_count++;
    kiln_kernel *kernel = &part->kernels[index];
    kernel->dev = dev;
    kernel->part = part;
    kernel->name = name;
    if (!(kernel->entry = dev->backend->entry(dev->context, part->module, index)))
        return kiln__last_status();
    if (!part->order.signatures)
        return KILN_OK;
    kernel->attributes = (kiln_attributes){
        .size = sizeof kernel->attributes,
        .max_block_threads = dev->traits.max_block_threads,
        .max_dynamic_shared_bytes = (int64_t)dev->traits.shared_per_block,
    };
    if (dev->backend->describe && dev->backend->describe(dev->context, kernel->entry, &kernel->attributes))
        return kiln__last_status();
    size_t count;
    const int64_t *codes = dev->backend->answer(part->module, index, &count);
    return kiln__kernel_read_signature(kernel, count, codes);
}

/* A variable that no code uses may be missing from the module. */
static void load_variable(kiln__program_part *part, const char *name) {
    kiln_device *dev = part->program->dev;
    size_t index = part->variable_count++;
    kiln__variable *variable = &part->variables[index];
    variable->name = name;
    if (dev->backend->variable)
        variable->address = dev->backend->variable(dev->context, part->module, index, &variable->bytes);
}

kiln_status kiln__part_bind(kiln__program_part *part, const char *kept) {
    const kiln__order *order = &part->order;
    if (!(part->kernels = KILN__NEW(&part->arena, kiln_kernel, order->kernel_count + 1)) ||
        !(part->variables =
              KILN__NEW(&part->arena, kiln__variable, order->name_count - order->kernel_count + 1)))
        return kiln__last_status();
    for (size_t i = 0; i < order->name_count; i++) {
        if (kept && !kept[i])
            continue;
        if (i >= order->kernel_count)
            load_variable(part, order->names[i]);
        else if (load_kernel(part, order->names[i]))
            return kiln__last_status();
    }
    return KILN_OK;
}

/* ---- Kernels ---- */

static bool lists(size_t count, const char *const *names, kiln__span name) {
    for (size_t i = 0; i < count; i++)
        if (kiln__span_is(name, names[i]))
            return true;
    return false;
}

/* A macro can define a kernel whose name is nowhere in the text. Only the compiler can tell. */
static bool may_hide_kernels(const kiln__unit *unit) {
    bool found = strstr(unit->text, "define") != NULL;
    for (size_t i = 0; i < unit->header_count && !found; i++)
        found = strstr(unit->headers[i].text, "define") && strstr(unit->headers[i].text, "__global__") &&
                !strstr(unit->headers[i].name, "kiln/");
    return found || unit->uses_toolkit;
}

static kiln__span stem_of(const char *name) { return (kiln__span){name, strcspn(name, "<")}; }

static bool surely_lacks(const kiln__unit *unit, const char *name) {
    return !lists(unit->template_count, unit->templates, stem_of(name)) &&
           !lists(unit->kernel_count, unit->kernels, stem_of(name)) && !may_hide_kernels(unit);
}

/* Takes over `names`, which lists the plain kernels. */
static kiln_status fail_listing(const kiln__unit *unit, const char *name, kiln__text names) {
    for (size_t i = 0; i < unit->template_count; i++)
        kiln__text_printf(&names, "%s%s", names.length ? ", " : "", unit->templates[i]);

    kiln__fail(KILN_ERROR_ARGUMENT, "%s has no kernel named \"%s\"; %s%s", unit->name, name,
               names.length ? "its kernels are: " : "it has no __global__ function",
               kiln__text_string(&names));
    kiln__text_free(&names);
    return KILN_ERROR_ARGUMENT;
}

kiln_status kiln__order_check_kernels(const kiln__order *order) {
    for (size_t i = order->guessed; i < order->kernel_count; i++) {
        if (!surely_lacks(&order->recipe->unit, order->names[i]))
            continue;
        kiln__text names = {0};
        for (size_t k = 0; k < order->guessed; k++)
            kiln__text_printf(&names, "%s%s", k ? ", " : "", order->names[k]);
        return fail_listing(&order->recipe->unit, order->names[i], names);
    }
    return KILN_OK;
}

static void *fail_missing_kernel(const kiln__program_part *first, const char *name) {
    kiln__text names = {0};
    for (size_t i = 0; i < first->kernel_count; i++)
        kiln__text_printf(&names, "%s%s", i ? ", " : "", first->kernels[i].name);
    fail_listing(&first->order.recipe->unit, name, names);
    return NULL;
}

static kiln_kernel *find_kernel(kiln_program *program, const char *name) {
    kiln__program_part *first = &program->first;
    for (size_t i = 0; i < first->kernel_count; i++)
        if (strcmp(first->kernels[i].name, name) == 0)
            return &first->kernels[i];

    const kiln__unit *unit = &first->order.recipe->unit;
    kiln__span stem = stem_of(name);
    bool is_template = lists(unit->template_count, unit->templates, stem);
    if (surely_lacks(unit, name))
        return fail_missing_kernel(first, name);
    const char *no_compiler = program->dev->traits.no_compiler;
    if (program->shipped && no_compiler) {
        if (!is_template)
            return fail_missing_kernel(first, name);
        kiln__fail(KILN_ERROR_UNAVAILABLE,
                   "%s is not among the kernels that were shipped with %s, so it needs a compiler: %s", name,
                   unit->name, no_compiler);
        return NULL;
    }
    kiln__program_part *part = kiln__part_for(program, name);
    kiln_status status = part ? kiln__part_await(part) : kiln__last_status();
    if (status != KILN_ERROR_COMPILE)
        return part && !status ? part->kernels : NULL;
    if (!is_template)
        return fail_missing_kernel(first, name);
    if (name[stem.length])
        kiln__fail(status, "cannot instantiate %s:\n%s", name, kiln_error());
    else
        kiln__fail(KILN_ERROR_ARGUMENT,
                   "%s does not name one kernel: it is a template that needs arguments, as in \"%s<float>\", "
                   "or is overloaded, or stands under a false #if",
                   name, name);
    return NULL;
}

/* Waits for the program, and puts the name in its plain form. */
static kiln_status begin_search(kiln_program *program, const char *name, kiln__text *plain,
                                const char *call) {
    if (kiln__part_await(&program->first))
        return kiln__last_status();
    return name ? kiln__name_normalize(name, plain)
                : kiln__fail(KILN_ERROR_ARGUMENT, "%s: the name is NULL", call);
}

kiln_kernel *kiln_kernel_get(kiln_program *program, const char *name) {
    if (!program) {
        kiln__fail_null(__func__);
        return NULL;
    }
    kiln__text plain = {0};
    kiln_kernel *kernel = begin_search(program, name, &plain, __func__)
                              ? NULL
                              : find_kernel(program, kiln__text_string(&plain));
    kiln__text_free(&plain);
    return kiln__device_report_made(program->dev, kernel);
}

/* ---- Variables ---- */

static const kiln__variable *find_variable(const kiln__program_part *part, const char *name) {
    for (size_t i = 0; i < part->variable_count; i++)
        if (part->variables[i].address && strcmp(part->variables[i].name, name) == 0)
            return &part->variables[i];
    return NULL;
}

/* Each module has its own copy of the source's variables, and the user must see just one. */
kiln_status kiln__part_take_variables(kiln__program_part *part) {
    kiln_device *dev = part->program->dev;
    const kiln__program_part *holder = part->program->holder;
    if (holder == part)
        return KILN_OK;
    kiln_status status = kiln__device_wait(dev);
    for (size_t i = 0; i < part->variable_count && status == KILN_OK; i++) {
        const kiln__variable *to = &part->variables[i], *from = find_variable(holder, to->name);
        if (to->address && from)
            status = kiln__transfer(dev->stream, KILN_COPY, false, to->address, from->address, to->bytes);
    }
    if (status || (status = kiln__device_wait(dev)))
        return status;
    part->program->holder = part;
    return KILN_OK;
}

static void fail_missing_variable(const kiln__program_part *part, const char *name) {
    kiln__text names = {0};
    for (size_t i = 0; i < part->variable_count; i++)
        if (part->variables[i].address)
            kiln__text_printf(&names, "%s%s", names.length ? ", " : "", part->variables[i].name);
    kiln__fail(KILN_ERROR_ARGUMENT,
               "%s has no __device__ or __constant__ variable named \"%s\" that is not const%s%s",
               part->order.recipe->unit.name, name, names.length ? "; its variables are: " : "",
               kiln__text_string(&names));
    kiln__text_free(&names);
}

/* The variable's address, once all launched work has ended. */
static void *reach_variable(kiln_program *program, const char *name, const void *data, size_t bytes,
                            const char *call) {
    kiln__text plain = {0};
    const kiln__variable *variable = NULL;
    if (begin_search(program, name, &plain, call) == KILN_OK &&
        !(variable = find_variable(program->holder, kiln__text_string(&plain))))
        fail_missing_variable(program->holder, name);
    kiln__text_free(&plain);
    if (!variable)
        return NULL;
    if (bytes != variable->bytes)
        kiln__fail(KILN_ERROR_ARGUMENT, "%s: %s has %zu bytes, not %zu", call, name, variable->bytes, bytes);
    else if (!data)
        kiln__fail(KILN_ERROR_ARGUMENT, "%s: the pointer for %s is NULL", call, name);
    else if (kiln__device_wait(program->dev) == KILN_OK)
        return variable->address;
    return NULL;
}

kiln_status kiln_variable_write(kiln_program *program, const char *name, const void *data, size_t bytes) {
    if (!program)
        return kiln__fail_null(__func__);
    kiln_device *dev = program->dev;
    void *address = reach_variable(program, name, data, bytes, __func__);
    if (!address || kiln__transfer(dev->stream, KILN_UPLOAD, false, address, data, bytes))
        return kiln__device_report(dev, kiln__last_status());
    return kiln__device_report(dev, kiln__device_wait(dev));
}

kiln_status kiln_variable_read(kiln_program *program, const char *name, void *out, size_t bytes) {
    if (!program)
        return kiln__fail_null(__func__);
    kiln_device *dev = program->dev;
    void *address = reach_variable(program, name, out, bytes, __func__);
    if (!address)
        return kiln__device_report(dev, kiln__last_status());
    return kiln__device_report(dev, kiln__transfer(dev->stream, KILN_DOWNLOAD, false, out, address, bytes));
}
