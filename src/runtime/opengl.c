#include "runtime/opengl.h"

#include "base/log.h"
#include "runtime/memory.h"
#include "runtime/streams.h"

#include <stdlib.h>

/* The target is one that no drawing depends on. */
enum {
    GL_COPY_WRITE_BUFFER = 0x8F37,
    GL_BUFFER_SIZE = 0x8764,
    GL_BUFFER_MAPPED = 0x88BC,
    GL_MAP_READ_BIT = 1,
    GL_MAP_WRITE_BIT = 2
};

/* clang-format off */
#define GL_FUNCTIONS(X)                                                                                      \
    X(unsigned char, glIsBuffer, (unsigned))                                                                 \
    X(void, glGetIntegerv, (unsigned, int *))                                                                \
    X(void, glBindBuffer, (unsigned, unsigned))                                                              \
    X(void, glGetBufferParameteri64v, (unsigned, unsigned, int64_t *))                                       \
    X(void *, glMapBufferRange, (unsigned, intptr_t, intptr_t, unsigned))                                    \
    X(unsigned char, glUnmapBuffer, (unsigned))
/* clang-format on */

struct kiln__gl {
    kiln_device *dev;
    unsigned name;
    int64_t size;
#define DECLARE(result, function, parameters) result(*function) parameters;
    GL_FUNCTIONS(DECLARE)

    kiln__graphics *shared; /* NULL where it is mapped on the host */
    void *host;
    kiln__buffer *copy; /* on a device that cannot reach the host's mapping */
    kiln_access access; /* zero while nothing is mapped, as for an empty array */
};

/* Returns what was bound, for the caller to put back. */
static unsigned rebind(const kiln__gl *gl, unsigned name) {
    int before = 0;
    gl->glGetIntegerv(GL_COPY_WRITE_BUFFER, &before);
    gl->glBindBuffer(GL_COPY_WRITE_BUFFER, name);
    return (unsigned)before;
}

static int64_t ask(const kiln__gl *gl, unsigned what) {
    int64_t answer = 0;
    unsigned before = rebind(gl, gl->name);
    gl->glGetBufferParameteri64v(GL_COPY_WRITE_BUFFER, what, &answer);
    rebind(gl, before);
    return answer;
}

kiln_status kiln__gl_check(const kiln__gl *gl) {
    if (gl->glIsBuffer(gl->name))
        return KILN_OK;
    return kiln__fail(KILN_ERROR_ARGUMENT,
                      "%u is not an OpenGL buffer, or its context is not current on this thread", gl->name);
}

static bool load_functions(kiln__gl *gl, kiln_gl_loader loader) {
    if (!loader) {
        kiln__fail(KILN_ERROR_ARGUMENT, "the loader is NULL; pass eglGetProcAddress or the like");
        return false;
    }
    const char *missing = NULL;
#define LOAD(result, function, parameters)                                                                   \
    if (!(gl->function = (result(*) parameters)loader(#function)))                                           \
        missing = #function;
    GL_FUNCTIONS(LOAD)
    if (missing)
        kiln__fail(KILN_ERROR_UNAVAILABLE, "the loader lacks %s: kiln needs OpenGL 3.2 or OpenGL ES 3.0",
                   missing);
    return !missing;
}

/* A context on another GPU, or a software one, is no failure. */
static void try_sharing(kiln__gl *gl) {
    static atomic_flag told = ATOMIC_FLAG_INIT;
    kiln_device *dev = gl->dev;
    kiln__failure *before = kiln__failure_save();
    gl->shared = dev->backend->graphics_open(dev->context, gl->name);
    if (!gl->shared && !atomic_flag_test_and_set(&told))
        kiln__log(KILN__LOG_NOTICE, "copying OpenGL buffers through the host: %s", kiln_error());
    kiln__failure_raise(before);
    kiln__failure_release(before);
}

kiln__gl *kiln__gl_open(kiln_device *dev, unsigned name, kiln_gl_loader loader) {
    kiln__gl *gl = calloc(1, sizeof *gl);
    if (!gl) {
        kiln__fail_memory();
        return NULL;
    }
    *gl = (kiln__gl){.dev = dev, .name = name};
    if (!load_functions(gl, loader) || kiln__gl_check(gl) != KILN_OK) {
        free(gl);
        return NULL;
    }
    gl->size = ask(gl, GL_BUFFER_SIZE);
    if (gl->size && dev->backend->graphics_open)
        try_sharing(gl);
    return gl;
}

void kiln__gl_close(kiln__gl *gl) {
    if (gl->shared && gl->access)
        kiln__device_wait(gl->dev);
    if (gl->shared)
        gl->dev->backend->graphics_close(gl->dev->context, gl->shared);
    kiln__buffer_release(gl->dev, gl->copy);
    free(gl);
}

static kiln_status unmap_on_host(kiln__gl *gl) {
    kiln__buffer_release(gl->dev, gl->copy);
    gl->copy = NULL;
    unsigned before = rebind(gl, gl->name);
    bool intact = gl->glUnmapBuffer(GL_COPY_WRITE_BUFFER);
    rebind(gl, before);
    return intact ? KILN_OK
                  : kiln__fail(KILN_ERROR_DEVICE, "OpenGL lost the contents of buffer %u", gl->name);
}

/* Kernels may read what they have written, so the mapping is always readable. */
static void *map_on_host(kiln__gl *gl, size_t bytes) {
    unsigned before = rebind(gl, gl->name);
    gl->host = gl->glMapBufferRange(GL_COPY_WRITE_BUFFER, 0, (intptr_t)bytes,
                                    GL_MAP_READ_BIT | (gl->access & KILN_WRITE ? GL_MAP_WRITE_BIT : 0));
    rebind(gl, before);
    if (!gl->host)
        kiln__fail(KILN_ERROR_DEVICE,
                   "OpenGL cannot map buffer %u; glBufferStorage must allow reading and writing", gl->name);
    if (!gl->host || gl->dev->traits.host_memory)
        return gl->host;
    if ((gl->copy = kiln__buffer_new(gl->dev, bytes)) &&
        (gl->access == KILN_WRITE || kiln__buffer_write(gl->dev, gl->copy, 0, gl->host, bytes) == KILN_OK))
        return gl->copy->address;
    unmap_on_host(gl);
    return NULL;
}

static kiln_status check_mappable(const kiln__gl *gl, size_t bytes) {
    if (kiln__gl_check(gl) != KILN_OK)
        return KILN_ERROR_ARGUMENT;
    if (ask(gl, GL_BUFFER_SIZE) != gl->size)
        return kiln__fail(KILN_ERROR_ARGUMENT, "OpenGL buffer %u has a new size; register it again",
                          gl->name);
    if (bytes > (size_t)gl->size)
        return kiln__fail(KILN_ERROR_ARGUMENT, "the array takes %zu bytes, but OpenGL buffer %u has %zu",
                          bytes, gl->name, (size_t)gl->size);
    if (ask(gl, GL_BUFFER_MAPPED))
        return kiln__fail(KILN_ERROR_ARGUMENT, "OpenGL buffer %u is already mapped", gl->name);
    return KILN_OK;
}

kiln_status kiln__gl_map(kiln__gl *gl, size_t bytes, kiln_access access, void **address) {
    kiln_device *dev = gl->dev;
    kiln_status status = check_mappable(gl, bytes);
    if (status != KILN_OK || bytes == 0)
        return status;
    gl->access = access;
    *address = gl->shared ? dev->backend->graphics_map(dev->context, dev->stream->queue, gl->shared)
                          : map_on_host(gl, bytes);
    gl->access = *address ? access : 0;
    return *address ? KILN_OK : kiln__last_status();
}

kiln_status kiln__gl_unmap(kiln__gl *gl) {
    kiln_device *dev = gl->dev;
    kiln_access access = gl->access;
    gl->access = 0;
    if (!access)
        return KILN_OK;
    if (gl->shared) {
        /* The driver orders drawing after the kernels, but lets a glBufferSubData overtake them. */
        kiln_status unmapped = dev->backend->graphics_unmap(dev->context, dev->stream->queue, gl->shared);
        return unmapped ? unmapped : kiln__device_wait(dev);
    }
    kiln_status status = gl->copy && (access & KILN_WRITE)
                             ? kiln__buffer_read(dev, gl->copy, 0, gl->host, gl->copy->bytes)
                             : KILN_OK;
    kiln_status unmapped = unmap_on_host(gl);
    return unmapped ? unmapped : status;
}
