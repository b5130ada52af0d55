/* DLPack. A tensor that comes in is wrapped. One that goes out holds a buffer and the device below its
 * arrays, and no node or handle, so its deleter needs neither the graph nor an open device. */
#include "array/interop/dlpack.h"

#include "array/interop/interop.h"
#include "runtime/foreign.h"

#include <stdlib.h>

static const struct {
    uint8_t code;
    kiln__kind kind;
} kinds[] = {{KILN__DL_INT, KILN__SIGNED}, {KILN__DL_UINT, KILN__UNSIGNED},
             {KILN__DL_FLOAT, KILN__REAL}, {KILN__DL_BFLOAT, KILN__BRAIN},
             {KILN__DL_BOOL, KILN__BOOL},  {KILN__DL_COMPLEX, KILN__VECTOR}};

/* ---- In ---- */

static const kiln__type *type_of(const kiln__dl_tensor *t) {
    if (t->code == KILN__DL_COMPLEX)
        return t->bits == 64    ? kiln__type_built_in("float2")
               : t->bits == 128 ? kiln__type_built_in("double2")
                                : NULL;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (kinds[i].code == t->code && t->bits % 8 == 0)
            return kiln__type_arithmetic(kinds[i].kind, t->bits / 8);
    return NULL;
}

static bool check_place(kiln_device *dev, const kiln__dl_tensor *t) {
    bool on_host = t->device_type == KILN__DL_CPU, on_gpu = t->device_type == KILN__DL_CUDA;
    if (t->device_type == KILN__DL_CUDA_HOST || t->device_type == KILN__DL_CUDA_MANAGED ||
        (dev->traits.host_memory ? on_host : on_gpu && t->device_id == dev->ordinal))
        return true;
    kiln_properties device = kiln_properties_of(dev);
    if (on_host)
        return kiln__reject("the tensor is on the cpu, and the device is %s", device.name);
    if (on_gpu)
        return kiln__reject("the tensor is on cuda:%d, and the device is %s", t->device_id, device.name);
    return kiln__reject("the tensor is on the unsupported DLPack device type %d", t->device_type);
}

static bool read_form(const kiln__dl_tensor *t, kiln__form *form) {
    if (t->rank > 0 && !t->shape)
        return kiln__reject("the tensor's shape is NULL");
    kiln_shape shape = t->rank < 0 ? (kiln_shape){.rank = t->rank} : kiln__shape((size_t)t->rank, t->shape);
    if (!kiln__shape_read(&shape, form))
        return false;
    form->type = t->lanes == 1 ? type_of(t) : NULL;
    return form->type || kiln__reject("the tensor's type is unsupported: DLPack code %d, %d bits, %d lanes",
                                      t->code, t->bits, t->lanes);
}

/* `t` is NULL after a failure. */
static kiln_array *take(kiln__call *call, const kiln__dl_tensor *t, kiln_wrap_options options) {
    kiln__form form;
    kiln_array *a = NULL;
    if (t && check_place(call->dev, t) && read_form(t, &form)) {
        options.strides = t->strides;
        a = kiln__wrap(call, &form, t->data ? (char *)t->data + t->byte_offset : NULL, &options, false);
    }
    kiln__call_end(call, a ? KILN_OK : kiln__last_status());
    return a;
}

static void delete_versioned(void *user) {
    kiln__dl_versioned *managed = user;
    if (managed->deleter)
        managed->deleter(managed);
}

static void delete_legacy(void *user) {
    kiln__dl_legacy *managed = user;
    if (managed->deleter)
        managed->deleter(managed);
}

kiln_array *kiln_from_dlpack(kiln_device *dev, struct DLManagedTensorVersioned *tensor, kiln_stream *stream) {
    kiln__call call;
    kiln__dl_versioned *managed = (kiln__dl_versioned *)tensor;
    if (!kiln__call_on_device(&call, __func__, dev, 0, NULL))
        return NULL;
    if (!managed)
        kiln__fail_null(__func__);
    else if (managed->major != KILN__DL_MAJOR)
        kiln__reject("the tensor is of DLPack %u.%u, and kiln knows %d.x", managed->major, managed->minor,
                     KILN__DL_MAJOR);
    else
        return take(&call, &managed->tensor,
                    (kiln_wrap_options){.read_only = managed->flags & KILN__DL_READ_ONLY,
                                        .stream = stream,
                                        .release = delete_versioned,
                                        .user = managed});
    return kiln__call_give(&call, NULL);
}

kiln_array *kiln_from_dlpack_legacy(kiln_device *dev, struct DLManagedTensor *tensor, kiln_stream *stream) {
    kiln__call call;
    kiln__dl_legacy *managed = (kiln__dl_legacy *)tensor;
    if (!kiln__call_on_device(&call, __func__, dev, 0, NULL))
        return NULL;
    if (managed)
        return take(&call, &managed->tensor,
                    (kiln_wrap_options){.stream = stream, .release = delete_legacy, .user = managed});
    kiln__fail_null(__func__);
    return kiln__call_give(&call, NULL);
}

/* ---- Out ---- */

typedef struct loan {
    kiln__dl_versioned versioned;
    kiln__dl_legacy legacy;
    kiln_device *dev;
    kiln__buffer *buffer;
    kiln__plain plain;
    int64_t strides[KILN_MAX_RANK + 1];
} loan;

static void end_loan(loan *l) {
    if (!kiln__device_inherited(l->dev)) {
        l->buffer->loans--;
        kiln__buffer_release(l->dev, l->buffer);
        kiln__foreign_collect(l->dev);
        kiln__device_release(l->dev);
    }
    free(l);
}

static void end_versioned(kiln__dl_versioned *self) { end_loan(self->manager); }
static void end_legacy(kiln__dl_legacy *self) { end_loan(self->manager); }

static void describe(loan *l, void *address, bool writes) {
    const kiln__type *type = l->plain.type;
    size_t kind = 0;
    while (kinds[kind].kind != type->kind)
        kind++;
    int64_t stride = 1;
    for (int axis = l->plain.rank - 1; axis >= 0; axis--) {
        l->strides[axis] = stride;
        stride *= l->plain.dims[axis] ? l->plain.dims[axis] : 1;
    }
    bool on_host = l->dev->traits.host_memory;
    kiln__dl_tensor tensor = {.data = address,
                              .device_type = on_host ? KILN__DL_CPU : KILN__DL_CUDA,
                              .device_id = l->dev->ordinal,
                              .rank = l->plain.rank,
                              .code = kinds[kind].code,
                              .bits = (uint8_t)(8 * type->size),
                              .lanes = 1,
                              .shape = l->plain.dims,
                              .strides = l->strides};
    l->legacy = (kiln__dl_legacy){tensor, l, end_legacy};
    l->versioned = (kiln__dl_versioned){
        KILN__DL_MAJOR, KILN__DL_MINOR, l, end_versioned, writes ? 0 : KILN__DL_READ_ONLY, tensor};
}

static kiln_status start_loan(kiln__call *call, loan *l, kiln_array *a, kiln_access access,
                              kiln_stream *stream) {
    const kiln__node *node = kiln__call_array(call, a);
    if (!node || !kiln__plain_of(&node->form, "a DLPack tensor", &l->plain) ||
        kiln__call_lend(call, a, access, stream) != KILN_OK)
        return kiln__last_status();
    l->dev = kiln__device_retain(call->dev);
    l->buffer = kiln__buffer_retain(a->node->buffer);
    describe(l, kiln__node_address(a->node), access & KILN_WRITE);
    return KILN_OK;
}

static loan *lend(const char *name, kiln_array *a, kiln_access access, kiln_stream *stream) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, name, a))
        return NULL;
    loan *l = malloc(sizeof *l);
    if (kiln__call_end(&call, l ? start_loan(&call, l, a, access, stream) : kiln__fail_memory()) == KILN_OK)
        return l;
    free(l);
    return NULL;
}

struct DLManagedTensorVersioned *kiln_to_dlpack(kiln_array *a, kiln_access access, kiln_stream *stream) {
    loan *l = lend(__func__, a, access, stream);
    return l ? (struct DLManagedTensorVersioned *)&l->versioned : NULL;
}

struct DLManagedTensor *kiln_to_dlpack_legacy(kiln_array *a, kiln_access access, kiln_stream *stream) {
    loan *l = lend(__func__, a, access, stream);
    return l ? (struct DLManagedTensor *)&l->legacy : NULL;
}
