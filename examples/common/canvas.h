/* OpenGL ES 3 without a window, through EGL. A program with a window gets all this from its toolkit. */
#ifndef EXAMPLES_CANVAS_H
#define EXAMPLES_CANVAS_H

#include "picture.h"

#include <EGL/egl.h>
#include <GLES3/gl3.h>

/* Makes a context current, on the GPU that `dev` is if EGL has it, with a square to draw in and these
 * shaders. */
void canvas_open(kiln_device *dev, int side, const char *vertex_shader, const char *fragment_shader);
void canvas_save(const char *path, int side);
void canvas_close(void);

#endif
