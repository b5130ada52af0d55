/* Copies that leave a device: for another device, or for a .npy file. */
#include "array/interop/interop.h"

#include "array/interop/loading.h"
#include "runtime/foreign.h"

#include <stdlib.h>

/* The handle's node, evaluated, found sound and pinned; or NULL. */
static kiln__node *pin(kiln__call *call, kiln_array *a) {
    kiln__node *node = kiln__call_array(call, a);
    if (!node || kiln__call_settle(call, node) != KILN_OK)
        return NULL;
    kiln__node_pin(node, 1);
    return node;
}

/* ---- Between devices ---- */

static bool laid_out_alike(const kiln__type *a, const kiln__type *b) {
    if (!a || !b || a->kind != KILN__RECORD || b->kind != KILN__RECORD)
        return (a ? a->same : NULL) == (b ? b->same : NULL);
    bool alike = a->size == b->size && a->field_count == b->field_count;
    for (size_t i = 0; i < a->field_count && alike; i++) {
        const kiln__field *x = &a->fields[i], *y = &b->fields[i];
        alike = strcmp(x->name, y->name) == 0 && x->offset == y->offset && x->length == y->length &&
                laid_out_alike(x->type, y->type);
    }
    return alike;
}

static const kiln__type *counterpart(kiln__call *call, const kiln__type *type) {
    const kiln__type *found = kiln__call_type(call, type->name);
    if (found && laid_out_alike(found, type))
        return found;
    if (!found && type->kind != KILN__RECORD)
        return type->same; /* a typedef of a built-in type */
    if (found)
        kiln__reject("the two devices define %s differently", type->name);
    else
        kiln__reject("%s is not defined on the device to copy to; give both the same kiln_define",
                     type->name);
    return NULL;
}

static kiln_array *receive(kiln_device *dev, kiln_device *source, const kiln__node *from) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_copy_to", dev, 0, NULL))
        return NULL;
    kiln__form form = kiln__form_like(&from->form, KILN__STORED);
    kiln__node *node = (form.type = counterpart(&call, form.type)) ? kiln__call_unfilled(&call, &form) : NULL;
    if (node && node->size) {
        kiln__call_unlock(&call);
        if (kiln__buffer_copy_across(dev, node->buffer, source, from->buffer, from->offset) != KILN_OK)
            node = NULL;
        kiln__call_lock(&call);
    }
    return kiln__call_give(&call, node);
}

/* The two graphs' locks are never held together. */
kiln_array *kiln_copy_to(kiln_device *dev, kiln_array *a) {
    kiln__call call;
    if (kiln__device_check(dev, "kiln_copy_to") != KILN_OK || !KILN__CALL_ON(&call, "kiln_copy_to", a))
        return NULL;
    if (dev == call.dev)
        return kiln__call_give(&call, a->node);
    kiln__node *node = pin(&call, a);
    kiln_array *copy = NULL;
    if (node) {
        kiln__call_unlock(&call);
        copy = receive(dev, call.dev, node);
        kiln__call_lock(&call);
        kiln__node_pin(node, -1);
    }
    kiln__call_end(&call, copy ? KILN_OK : kiln__last_status());
    return copy;
}

/* ---- Files ---- */

bool kiln__plain_of(const kiln__form *form, const char *format, kiln__plain *plain) {
    const kiln__type *type = form->type->same;
    if (type->kind == KILN__RECORD)
        return kiln__reject("%s cannot hold the struct %s; take each member with kiln_field", format,
                            form->type->name);
    *plain = (kiln__plain){type, form->rank, {0}};
    memcpy(plain->dims, form->dims, sizeof form->dims);
    bool is_complex = type == kiln__type_built_in("float2") || type == kiln__type_built_in("double2");
    if (type->kind == KILN__VECTOR && !is_complex) {
        plain->dims[plain->rank++] = (int64_t)(type->size / type->leaf->size);
        plain->type = type->leaf;
    }
    return true;
}

/* Without the lock. The CPU device's memory is read into directly. */
static kiln_status fill_from_file(kiln_device *dev, kiln__buffer *buffer, kiln__npy_file *file) {
    bool staged = !dev->traits.host_memory && buffer->bytes;
    void *memory = staged ? malloc(buffer->bytes) : buffer->address;
    if (staged && !memory)
        return kiln__fail_memory();
    kiln_status status = kiln__npy_fill(file, memory);
    if (staged) {
        status = status ? status : kiln__buffer_write(dev, buffer, 0, memory, buffer->bytes);
        free(memory);
    }
    return status;
}

kiln_array *kiln__npy_load(kiln_device *dev, kiln__npy_file *file, const kiln__npy *array) {
    kiln__call call;
    kiln__form form;
    if (!kiln__call_on_device(&call, "kiln_load_npy", dev, 0, NULL))
        return NULL;
    kiln__node *node = NULL;
    if (kiln__shape_read(&array->shape, &form) && (form.type = kiln__type_built_in(array->type)) &&
        (node = kiln__call_unfilled(&call, &form))) {
        kiln__call_unlock(&call);
        if (fill_from_file(dev, node->buffer, file) != KILN_OK)
            node = NULL;
        kiln__call_lock(&call);
    }
    return kiln__call_give(&call, node);
}

kiln_array *kiln_load_npy(kiln_device *dev, const char *path) {
    if (kiln__device_check(dev, __func__) != KILN_OK)
        return NULL;
    kiln__npy array;
    kiln__npy_file *file = path ? kiln__npy_open(path, &array) : NULL;
    if (!path)
        kiln__reject("%s: the path is NULL", __func__);
    kiln_array *a = file ? kiln__npy_load(dev, file, &array) : kiln__device_report_made(dev, NULL);
    kiln__npy_close(file);
    return a;
}

/* Without the lock. */
static kiln_status write_file(kiln_device *dev, const kiln__node *node, const char *path, kiln__span header) {
    size_t bytes = kiln__node_bytes(node);
    bool staged = !dev->traits.host_memory && bytes;
    char *memory = staged ? malloc(bytes) : kiln__node_address(node);
    if (staged && !memory)
        return kiln__fail_memory();
    kiln_status status = staged ? kiln__buffer_read(dev, node->buffer, node->offset, memory, bytes) : KILN_OK;
    if (status == KILN_OK)
        status = kiln__npy_write(path, header, (kiln__span){memory, bytes});
    if (staged)
        free(memory);
    return status;
}

static kiln_status save(kiln__call *call, kiln_array *a, const char *path, kiln__text *header) {
    kiln__plain plain;
    kiln__node *node = kiln__call_array(call, a);
    if (!node || !kiln__plain_of(&node->form, "a .npy file", &plain) ||
        kiln__npy_describe(plain.type->name, plain.rank, plain.dims, header) != KILN_OK)
        return kiln__last_status();
    if (!(node = pin(call, a)))
        return kiln__last_status();
    kiln__call_unlock(call);
    kiln_status status = write_file(call->dev, node, path, (kiln__span){header->data, header->length});
    kiln__call_lock(call);
    kiln__node_pin(node, -1);
    return status;
}

kiln_status kiln_save_npy(kiln_array *a, const char *path) {
    kiln__call call;
    if (!KILN__CALL_ON(&call, "kiln_save_npy", a))
        return kiln__last_status();
    if (!path)
        return kiln__call_end(&call, kiln__fail(KILN_ERROR_ARGUMENT, "the path is NULL"));
    kiln__text header = {0};
    kiln_status status = save(&call, a, path, &header);
    kiln__text_free(&header);
    return kiln__call_end(&call, status);
}
