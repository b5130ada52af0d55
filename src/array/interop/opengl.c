/* OpenGL buffers as wrapped arrays. A mapped buffer holds its handle as a recording does, so that it can take
 * the memory back whenever the handle's scope has ended. */
#include "array/interop/interop.h"

#include "runtime/opengl.h"

#include <stdlib.h>

struct kiln_gl_buffer {
    kiln__link link;
    kiln_device *dev;
    kiln__gl *gl;
    kiln_array *array; /* while it is mapped */
};

kiln_gl_buffer *kiln_gl_register(kiln_device *dev, unsigned name, kiln_gl_loader loader) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_gl_register", dev, 0, NULL))
        return NULL;
    kiln_gl_buffer *buffer = calloc(1, sizeof *buffer);
    kiln__call_unlock(&call);
    kiln__gl *gl = buffer ? kiln__gl_open(dev, name, loader) : NULL;
    kiln__call_lock(&call);
    if (!gl) {
        kiln__call_end(&call, buffer ? kiln__last_status() : kiln__fail_memory());
        free(buffer);
        return NULL;
    }
    *buffer = (kiln_gl_buffer){.dev = dev, .gl = gl};
    kiln__chain_add(&dev->arrays->gl_buffers, &buffer->link);
    kiln__call_end(&call, KILN_OK);
    return buffer;
}

static kiln_array *map(kiln__call *call, kiln_gl_buffer *buffer, const kiln__form *form, kiln_access access) {
    const kiln__node *array = buffer->array ? kiln__reject("the buffer is mapped; call kiln_gl_unmap first")
                                            : kiln__make(&call->builder, form, 0, NULL);
    if (!array || !kiln__access_check(access))
        return NULL;
    size_t bytes = kiln__node_bytes(array);
    kiln__call_unlock(call);
    void *address = NULL;
    kiln_status status = kiln__gl_map(buffer->gl, bytes, access, &address);
    kiln__call_lock(call);
    if (status != KILN_OK)
        return NULL;
    buffer->array =
        kiln__wrap(call, form, address, &(kiln_wrap_options){.read_only = access == KILN_READ}, true);
    if (buffer->array)
        buffer->array->recordings++;
    else
        kiln__gl_unmap(buffer->gl);
    return buffer->array;
}

kiln_array *kiln_gl_map_v(kiln_gl_buffer *buffer, const char *type, const kiln_shape *shape,
                          kiln_access access) {
    kiln__call call;
    kiln__form form;
    if (!kiln__call_on_device(&call, "kiln_gl_map", buffer ? buffer->dev : NULL, 0, NULL) || !buffer)
        return NULL;
    bool sound = kiln__call_form(&call, type, shape, &form);
    kiln_array *a = sound ? map(&call, buffer, &form, access) : NULL;
    kiln__call_end(&call, a ? KILN_OK : kiln__last_status());
    return a;
}

static kiln_status unmap(kiln__call *call, kiln_gl_buffer *buffer) {
    if (kiln__gl_check(buffer->gl) != KILN_OK)
        return KILN_ERROR_ARGUMENT;
    kiln_status status = kiln__unwrap(call, buffer->array);
    if (!buffer->array->unwrapped)
        return status;
    kiln__handle_unrecord(buffer->array);
    buffer->array = NULL;
    kiln__call_unlock(call);
    kiln_status unmapped = kiln__gl_unmap(buffer->gl);
    kiln__call_lock(call);
    return unmapped ? unmapped : status;
}

kiln_status kiln_gl_unmap(kiln_gl_buffer *buffer) {
    kiln__call call;
    if (!kiln__call_on_device(&call, "kiln_gl_unmap", buffer ? buffer->dev : NULL, 0, NULL) || !buffer)
        return kiln__last_status();
    return kiln__call_end(&call, buffer->array ? unmap(&call, buffer)
                                               : kiln__fail(KILN_ERROR_ARGUMENT, "the buffer is not mapped"));
}

static void end_buffer(kiln__arrays *arrays, kiln_gl_buffer *buffer) {
    kiln__chain_remove(&arrays->gl_buffers, &buffer->link);
    kiln__gl_close(buffer->gl);
    free(buffer);
}

kiln_status kiln_gl_release(kiln_gl_buffer *buffer) {
    kiln__call call;
    if (!buffer)
        return KILN_OK;
    if (!kiln__call_on_device(&call, "kiln_gl_release", buffer->dev, 0, NULL))
        return kiln__last_status();
    kiln_status status = buffer->array ? unmap(&call, buffer) : KILN_OK;
    if (!buffer->array)
        end_buffer(call.dev->arrays, buffer);
    return kiln__call_end(&call, status);
}

void kiln__gl_buffers_close(kiln__arrays *arrays) {
    for (kiln__link *link = arrays->gl_buffers.newest, *older; link; link = older) {
        older = link->older;
        kiln_gl_buffer *buffer = (kiln_gl_buffer *)link;
        if (buffer->array)
            kiln__handle_unrecord(buffer->array);
        end_buffer(arrays, buffer);
    }
}
