#include "canvas.h"

#include <EGL/eglext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_same_gpu(kiln_device *dev, EGLDeviceEXT device) {
    PFNEGLQUERYDEVICEATTRIBEXTPROC query =
        (PFNEGLQUERYDEVICEATTRIBEXTPROC)eglGetProcAddress("eglQueryDeviceAttribEXT");
    EGLAttrib ordinal;
    char name[32];
    if (!query(device, EGL_CUDA_DEVICE_NV, &ordinal))
        return false;
    snprintf(name, sizeof name, "cuda:%d", (int)ordinal);
    return !strcmp(name, kiln_properties_of(dev).name);
}

static bool begin_context(EGLDeviceEXT device, int side) {
    static const EGLint wanted[] = {EGL_SURFACE_TYPE,
                                    EGL_PBUFFER_BIT,
                                    EGL_RENDERABLE_TYPE,
                                    EGL_OPENGL_ES3_BIT,
                                    EGL_RED_SIZE,
                                    8,
                                    EGL_GREEN_SIZE,
                                    8,
                                    EGL_BLUE_SIZE,
                                    8,
                                    EGL_NONE};
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    EGLConfig configs[256];
    EGLint count = 0, red = 0;
    if (!eglInitialize(display, NULL, NULL) || !eglChooseConfig(display, wanted, configs, 256, &count))
        return false;
    /* Deeper colours come first. */
    while (count > 0 && red != 8)
        eglGetConfigAttrib(display, configs[--count], EGL_RED_SIZE, &red);
    if (red != 8)
        return false;
    EGLSurface surface = eglCreatePbufferSurface(display, configs[count],
                                                 (EGLint[]){EGL_WIDTH, side, EGL_HEIGHT, side, EGL_NONE});
    EGLContext context = eglCreateContext(display, configs[count], EGL_NO_CONTEXT,
                                          (EGLint[]){EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE});
    return surface && context && eglMakeCurrent(display, surface, surface, context);
}

static void attach_shader(GLuint program, GLenum kind, const char *body) {
    GLuint shader = glCreateShader(kind);
    glShaderSource(shader, 2, (const char *[]){"#version 300 es\nprecision highp float;\n", body}, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

void canvas_open(kiln_device *dev, int side, const char *vertex_shader, const char *fragment_shader) {
    pause_clock();
    PFNEGLQUERYDEVICESEXTPROC list = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[32];
    EGLint count = 0;
    bool begun = false;
    if (list)
        list(32, devices, &count);
    for (int i = 0; i < 2 * count && !begun; i++)
        begun = (i >= count || is_same_gpu(dev, devices[i])) && begin_context(devices[i % count], side);
    if (!begun)
        die("EGL has no device with OpenGL ES 3 for a picture of this size: install the GPU's EGL driver, or "
            "libegl-mesa0 and libgl1-mesa-dri");
    GLint most[2];
    glGetIntegerv(GL_MAX_VIEWPORT_DIMS, most);
    if (side > most[0] || side > most[1])
        die("this OpenGL draws at most %d by %d pixels", most[0], most[1]);

    GLuint program = glCreateProgram();
    attach_shader(program, GL_VERTEX_SHADER, vertex_shader);
    attach_shader(program, GL_FRAGMENT_SHADER, fragment_shader);
    glLinkProgram(program);
    glUseProgram(program);
    char log[1024] = "";
    if (glGetError() != GL_NO_ERROR) {
        glGetProgramInfoLog(program, sizeof log, NULL, log);
        die("the shaders do not compile: %s", log);
    }
    resume_clock();
}

void canvas_save(const char *path, int side) {
    size_t count = (size_t)side * side;
    uint8_t(*drawn)[4] = resize(NULL, count, 4), (*pixels)[3] = resize(NULL, count, 3);
    glReadPixels(0, 0, side, side, GL_RGBA, GL_UNSIGNED_BYTE, drawn);
    GLenum error = glGetError();
    if (error != GL_NO_ERROR)
        die("OpenGL failed with error 0x%x", error);
    /* OpenGL's rows run upwards. */
    for (size_t i = 0; i < count; i++)
        memcpy(pixels[i], drawn[(side - 1 - i / side) * side + i % side], 3);
    write_png(path, pixels, side, side);
    free(drawn);
    free(pixels);
}

void canvas_close(void) {
    EGLDisplay display = eglGetCurrentDisplay();
    eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    eglTerminate(display);
}
