/* Arrays that come from nothing but a shape. */
#include "array/calls/call.h"
#include "kiln/extend.h"

static const kiln__function uniform = {.label = "uniform values",
                                       .functor = "kiln::uniform_random",
                                       .header = "kiln/array/random.cuh",
                                       .typed = true,
                                       .shares_work = true,
                                       .cost = 24};
static const kiln__function normal = {.label = "normal values",
                                      .functor = "kiln::normal_random",
                                      .header = "kiln/array/random.cuh",
                                      .typed = true,
                                      .shares_work = true,
                                      .cost = 80};

/* Begins the call and reads the form. Where it returns false, the call is over. */
static bool begin_source(kiln__call *call, const char *name, kiln_device *dev, const char *type,
                         const kiln_shape *shape, const kiln_arg *value, kiln__form *form) {
    if (!kiln__call_on_device(call, name, dev, value != NULL, value))
        return false;
    if (kiln__call_form(call, type, shape, form))
        return true;
    kiln__call_give(call, NULL);
    return false;
}

kiln_array *kiln_unfilled(kiln_device *dev, const char *type, const kiln_shape *shape) {
    kiln__call call;
    kiln__form form;
    return begin_source(&call, __func__, dev, type, shape, NULL, &form)
               ? kiln__call_give(&call, kiln__call_unfilled(&call, &form))
               : NULL;
}

kiln_array *kiln_zeros_v(kiln_device *dev, const char *type, const kiln_shape *shape) {
    kiln__call call;
    kiln__form form;
    if (!begin_source(&call, "kiln_zeros", dev, type, shape, NULL, &form))
        return NULL;
    /* A device that runs only bundles cannot compile a kernel to fill them. */
    if (dev->traits.no_compiler)
        return kiln__call_give(&call, kiln__call_cleared(&call, &form));
    return kiln__call_give(
        &call, kiln__broadcast(&call.builder, kiln__scalar(&call.builder, form.type, NULL), &form));
}

kiln_array *kiln_full_v(kiln_device *dev, const char *type, const kiln_shape *shape, const kiln_arg *value) {
    kiln__call call;
    kiln__form form;
    if (!begin_source(&call, "kiln_full", dev, type, shape, kiln__given(value), &form))
        return NULL;
    kiln__node *element = kiln__call_operand(&call, kiln__given(value), form.type, "the value");
    return kiln__call_give(&call, kiln__broadcast(&call.builder, element, &form));
}

static bool is_arithmetic(const kiln__type *type) {
    return kiln__type_is_arithmetic(type) || kiln__reject("%s is not an arithmetic type", type->name);
}

kiln_array *kiln_iota_v(kiln_device *dev, const char *type, const kiln_shape *shape) {
    kiln__call call;
    kiln__form form;
    if (!begin_source(&call, "kiln_iota", dev, type, shape, NULL, &form))
        return NULL;
    return kiln__call_give(&call,
                           is_arithmetic(form.type) ? kiln__position(&call.builder, form.type, &form) : NULL);
}

static kiln__node *draw(kiln__builder *builder, const kiln__function *distribution, const kiln__form *form,
                        uint64_t seed) {
    kiln__node *wide = kiln__position(builder, kiln__int64(), form);
    /* A CPU's indices are wide, and narrowing them would hide that neighbours share a block. */
    bool narrows = wide && builder->graph->dev->traits.skeletons == KILN__GPU_SKELETONS;
    kiln__node *position = narrows ? kiln__position(builder, kiln__counter_type(wide->size), form) : wide;
    kiln__node *key = kiln__scalar(builder, kiln__type_arithmetic(KILN__UNSIGNED, 8), KILN__ARG(seed));
    return kiln__apply(builder, distribution, form->type, KILN__NODES(position, key));
}

kiln_array *kiln_random_uniform_v(kiln_device *dev, const char *type, const kiln_shape *shape,
                                  uint64_t seed) {
    kiln__call call;
    kiln__form form;
    if (!begin_source(&call, "kiln_random_uniform", dev, type, shape, NULL, &form))
        return NULL;
    return kiln__call_give(&call,
                           is_arithmetic(form.type) ? draw(&call.builder, &uniform, &form, seed) : NULL);
}

kiln_array *kiln_random_normal_v(kiln_device *dev, const char *type, const kiln_shape *shape, uint64_t seed) {
    kiln__call call;
    kiln__form form;
    if (!begin_source(&call, "kiln_random_normal", dev, type, shape, NULL, &form))
        return NULL;
    if (form.type->kind != KILN__REAL || form.type->size < 4)
        return kiln__call_give(&call,
                               kiln__reject("normal values are float or double, not %s", form.type->name));
    return kiln__call_give(&call, draw(&call.builder, &normal, &form, seed));
}
