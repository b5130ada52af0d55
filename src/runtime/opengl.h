/* An OpenGL buffer's memory. A device that shares memory with the buffer's context maps it there; for any
 * other it is mapped on the host. OpenGL is reached only through the application's loader. */
#ifndef KILN_RUNTIME_OPENGL_H
#define KILN_RUNTIME_OPENGL_H

#include "runtime/device.h"

typedef struct kiln__gl kiln__gl;

kiln__gl *kiln__gl_open(kiln_device *dev, unsigned name, kiln_gl_loader loader);
void kiln__gl_close(kiln__gl *gl); /* makes no call to OpenGL */

/* The first `bytes`, in the order of the device's own stream. */
kiln_status kiln__gl_map(kiln__gl *gl, size_t bytes, kiln_access access, void **address);
kiln_status kiln__gl_unmap(kiln__gl *gl);

/* Fails unless this thread's context has the buffer. */
kiln_status kiln__gl_check(const kiln__gl *gl);

#endif
