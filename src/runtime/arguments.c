/* Checks arguments against what the compiler said of each parameter. Messages count positions from 1. */
#include "runtime/arguments.h"

#include "kiln/signature.h"
#include "runtime/parts.h"

static size_t field(const kiln__param *param, int from, int to) {
    return (size_t)(param->code >> from & (((uint64_t)1 << (to - from)) - 1));
}

static size_t kind_of(const kiln__param *p) { return field(p, KILN__PARAM_KIND, KILN__PARAM_X_KIND); }
static size_t element_size(const kiln__param *p) {
    return field(p, KILN__PARAM_ELEMENT_SIZE, KILN__PARAM_CONST);
}
static bool is_const(const kiln__param *p) { return field(p, KILN__PARAM_CONST, KILN__PARAM_FORM); }
static size_t form_of(const kiln__param *p) { return field(p, KILN__PARAM_FORM, KILN__PARAM_RANK); }
static int rank_of(const kiln__param *p) { return (int)field(p, KILN__PARAM_RANK, KILN__PARAM_SIZE); }
static size_t size_of(const kiln__param *p) { return field(p, KILN__PARAM_SIZE, KILN__PARAM_END); }

static const kiln__type *element_of(const kiln__param *p) {
    return kiln__type_of_element(kind_of(p), element_size(p));
}

static const kiln__type *member_x_of(const kiln__param *p) {
    return kiln__type_of_element(field(p, KILN__PARAM_X_KIND, KILN__PARAM_X_SIZE),
                                 field(p, KILN__PARAM_X_SIZE, KILN__PARAM_ELEMENT_SIZE));
}

kiln_status kiln__kernel_read_signature(kiln_kernel *kernel, size_t count, const int64_t *codes) {
    bool has_members = kiln__parameter_count(count, codes) < count;
    count = kiln__parameter_count(count, codes);
    if (!(kernel->params = KILN__NEW(&kernel->part->arena, kiln__param, count + 1)))
        return KILN_ERROR_MEMORY;
    kernel->attributes.parameters = (int64_t)count;
    for (size_t i = 0; i < count; i++) {
        kiln__param *param = &kernel->params[i];
        param->code = (uint64_t)codes[i];
        param->members = has_members ? (uint64_t)codes[count + i] >> KILN__PARAM_X_KIND : 0;
        param->type = element_of(param);
    }
    return KILN_OK;
}

/* ---- Messages ---- */

static void spell(const kiln__param *param, kiln__text *out) {
    kiln__text_add(out, form_of(param) == KILN__PARAM_VIEW ? "kiln_view<" : "");
    kiln__text_add(out, is_const(param) ? "const " : "");
    if (param->type)
        kiln__text_add(out, param->type->name);
    else if (kind_of(param) == KILN__ELEMENT_OPAQUE)
        kiln__text_add(out, "void");
    else if (kind_of(param) == KILN__ELEMENT_POINTER)
        kiln__text_add(out, "void *");
    else if (member_x_of(param))
        kiln__text_printf(out, "struct of %zu bytes with %s x", element_size(param),
                          member_x_of(param)->name);
    else
        kiln__text_printf(out, "struct of %zu bytes", element_size(param));
    if (form_of(param) == KILN__PARAM_VIEW)
        kiln__text_printf(out, ", %d>", rank_of(param));
    kiln__text_add(out, form_of(param) == KILN__PARAM_POINTER ? " *" : "");
}

kiln_status kiln__parameter_describe(kiln__arena *arena, int64_t code, kiln_parameter *parameter,
                                     bool *is_exact) {
    kiln__param param = {.code = (uint64_t)code};
    *is_exact = (param.type = element_of(&param)) != NULL;
    kiln__text type = {0};
    spell(&param, &type);
    parameter->bytes = (int64_t)size_of(&param);
    parameter->type = kiln__arena_take(arena, &type);
    return parameter->type ? KILN_OK : KILN_ERROR_MEMORY;
}

static KILN__PRINTF(3) kiln_status
    refuse(const kiln_kernel *kernel, size_t position, const char *format, ...) {
    kiln__text text = {0};
    kiln__text_printf(&text, "%s: argument %zu (", kernel->name, position + 1);
    spell(&kernel->params[position], &text);
    kiln__text_add(&text, "): ");
    va_list args;
    va_start(args, format);
    kiln__text_vprintf(&text, format, args);
    va_end(args);
    return kiln__fail_with_text(KILN_ERROR_ARGUMENT, &text);
}

static kiln_status refuse_kind(const kiln_kernel *kernel, size_t position, const char *given) {
    const kiln__param *param = &kernel->params[position];
    const char *wanted = form_of(param) == KILN__PARAM_VIEW      ? "an array"
                         : form_of(param) == KILN__PARAM_POINTER ? "an array or a device pointer"
                         : param->type                           ? "a number"
                                                                 : "KILN_VALUE(...)";
    return refuse(kernel, position, "got %s, but it takes %s", given, wanted);
}

/* ---- Checks ---- */

kiln_device *kiln__kernel_device(const kiln_kernel *kernel) { return kernel->dev; }
const char *kiln__kernel_name(const kiln_kernel *kernel) { return kernel->name; }

kiln_status kiln__kernel_check_count(const kiln_kernel *kernel, size_t count) {
    size_t wanted = (size_t)kernel->attributes.parameters;
    if (count == wanted && count <= KILN__MAX_PARAMS)
        return KILN_OK;
    if (count == wanted)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "%s has %zu parameters, and the most is %d: gather some in a struct", kernel->name,
                          wanted, KILN__MAX_PARAMS);
    kiln__text list = {0};
    for (size_t i = 0; i < wanted; i++) {
        kiln__text_add(&list, i ? ", " : "");
        spell(&kernel->params[i], &list);
    }
    kiln__fail(KILN_ERROR_ARGUMENT, "%s takes %zu argument%s (%s), but got %zu", kernel->name, wanted,
               wanted == 1 ? "" : "s", kiln__text_string(&list), count);
    kiln__text_free(&list);
    return KILN_ERROR_ARGUMENT;
}

static bool same_number(const kiln__type *a, const kiln__type *b) {
    return a && b && a->kind == b->kind && a->size == b->size;
}

static bool holds(const kiln__param *param, const kiln__type *type) {
    switch (kind_of(param)) {
    case KILN__ELEMENT_OPAQUE: return true;
    case KILN__ELEMENT_CHAR: return type->size == 1 && kiln__type_is_integer(type);
    case KILN__ELEMENT_POINTER: return type->size == element_size(param) && kiln__type_is_integer(type);
    case KILN__ELEMENT_RECORD:
        if (kiln__type_is_arithmetic(type) || type->size != element_size(param))
            return false;
        if (type->kind == KILN__VECTOR)
            return same_number(member_x_of(param), type->leaf);
        return !type->leaf || !member_x_of(param) || same_number(member_x_of(param), type->leaf);
    default: return same_number(param->type, type);
    }
}

/* Goes through an element's numbers beside a parameter's list of them, as far as both are known. */
typedef struct comparison {
    uint64_t wanted; /* what is left of the list; zero ends it */
    size_t end;      /* of the last number */
    const char *member;
    const kiln__type *misfit;
} comparison;

static void compare_numbers(comparison *c, const kiln__type *type, size_t offset) {
    /* An overlap is a union's, and a gap may hide a member that is not listed. */
    if (!type || offset < c->end || offset - c->end >= type->align) {
        c->wanted = 0;
    } else if (kiln__type_is_arithmetic(type)) {
        bool fits = c->wanted % (1 << KILN__MEMBER_BITS) ==
                    KILN__MEMBER_CLASS(kiln__type_is_floating(type), type->size);
        c->misfit = fits ? NULL : type;
        c->wanted = fits ? c->wanted >> KILN__MEMBER_BITS : 0;
        c->end = offset + type->size;
    } else {
        c->end = offset;
        for (const kiln__field *f = type->fields; f && f < type->fields + type->field_count; f++)
            for (size_t i = 0; i < (f->length ? f->length : 1) && c->wanted; i++) {
                c->member = f->name;
                compare_numbers(c, f->type, offset + f->offset + (f->type ? i * f->type->size : 0));
            }
    }
}

kiln_status kiln__kernel_check_array(const kiln_kernel *kernel, size_t position, const kiln__type *type,
                                     int rank, kiln__array_use *use) {
    const kiln__param *param = &kernel->params[position];
    if (form_of(param) == KILN__PARAM_VALUE)
        return refuse_kind(kernel, position, "an array");
    if (!holds(param, type))
        return refuse(kernel, position, "got an array of %s", type->name);
    comparison c = {.wanted = param->members};
    if (c.wanted)
        compare_numbers(&c, type, 0);
    if (c.misfit)
        return refuse(kernel, position,
                      "got an array of %s, whose member %s is %s where the kernel's has another type",
                      type->name, c.member, c.misfit->name);
    use->writes = !is_const(param);
    use->view_rank = form_of(param) == KILN__PARAM_VIEW ? rank_of(param) : -1;
    if (use->view_rank >= 0 && use->view_rank != rank)
        return refuse(kernel, position, "got an array of rank %d", rank);
    return KILN_OK;
}

kiln_status kiln__kernel_check_pointer(const kiln_kernel *kernel, size_t position, const void *address) {
    const kiln_device *dev = kernel->dev;
    if (!address || !dev->backend->can_reach || form_of(&kernel->params[position]) != KILN__PARAM_POINTER ||
        dev->backend->can_reach(dev->context, address))
        return KILN_OK;
    return refuse(kernel, position,
                  "got %p, which is host memory that the device cannot reach: upload it first", address);
}

static const char *describe(const kiln_arg *arg) {
    switch (arg->kind) {
    case KILN_ARG_SIGNED:
    case KILN_ARG_UNSIGNED:
    case KILN_ARG_REAL: return "a number";
    case KILN_ARG_VALUE: return "a KILN_VALUE";
    case KILN_ARG_POINTER: return "a pointer";
    case KILN_ARG_NONE: return "KILN_NONE";
    default: return "an unknown kind of argument";
    }
}

static kiln_status pack(const kiln_kernel *kernel, size_t position, const kiln_arg *arg,
                        kiln__packed *packed) {
    const kiln__param *param = &kernel->params[position];
    bool by_pointer = form_of(param) == KILN__PARAM_POINTER;
    if (by_pointer && arg->kind == KILN_ARG_POINTER) {
        packed->addresses[position] = (void *)&arg->as.pointer;
        return KILN_OK;
    }
    if (!by_pointer && arg->kind == KILN_ARG_VALUE && arg->as.pointer) {
        packed->addresses[position] = (void *)arg->as.pointer;
        return arg->size == size_of(param) ? KILN_OK
                                           : refuse(kernel, position, "got a value of %u bytes", arg->size);
    }
    bool is_number =
        arg->kind == KILN_ARG_SIGNED || arg->kind == KILN_ARG_UNSIGNED || arg->kind == KILN_ARG_REAL;
    if (!is_number || !param->type || form_of(param) != KILN__PARAM_VALUE)
        return refuse_kind(kernel, position, describe(arg));
    packed->addresses[position] = &packed->numbers[position];
    if (kiln__type_convert(param->type, arg, &packed->numbers[position]))
        return refuse(kernel, position, "%s", kiln_error());
    return KILN_OK;
}

size_t kiln__argument_size(const kiln_kernel *kernel, size_t position) {
    return size_of(&kernel->params[position]);
}

kiln_status kiln__arguments_pack(const kiln_kernel *kernel, size_t count, const kiln_arg *args,
                                 kiln__packed *packed) {
    kiln_status status = kiln__kernel_check_count(kernel, count);
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        status = pack(kernel, i, &args[i], packed);
    return status;
}
