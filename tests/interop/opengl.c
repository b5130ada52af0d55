/* OpenGL buffers as arrays, in a context with no window. What kiln wrote is read back through OpenGL, and
 * once drawn. The same tests run on the fake driver, for the ways in which a GPU reaches a buffer. */
#include "support/arrays.h"
#include "support/fake.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl3.h>
#include <stdio.h>

enum { N = FAKE_GL_BYTES / sizeof(uint32_t), MOST_DISPLAYS = 16 };
#define DOUBLED "uint32_t (uint32_t a) { return 2 * a; }"

static EGLDisplay display;
static EGLContext context;
static fake_controls *fake;

static bool make_current(EGLContext which) {
    return eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, which);
}

/* A GPU's own comes before any software one. */
static bool open_context(void) {
    PFNEGLQUERYDEVICESEXTPROC list = (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[MOST_DISPLAYS];
    EGLint count = 0;
    if (!list || !list(MOST_DISPLAYS, devices, &count))
        return false;
    for (EGLint i = 0; i < count; i++) {
        display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, devices[i], NULL);
        if (!eglInitialize(display, NULL, NULL))
            continue;
        context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT,
                                   (EGLint[]){EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE});
        if (context && make_current(context))
            return true;
        eglTerminate(display);
    }
    return false;
}

static GLuint new_buffer(void) {
    uint32_t values[N];
    for (int i = 0; i < N; i++)
        values[i] = scrambled(i);
    GLuint name;
    glGenBuffers(1, &name);
    glBindBuffer(GL_ARRAY_BUFFER, name);
    glBufferData(GL_ARRAY_BUFFER, sizeof values, values, GL_DYNAMIC_DRAW);
    return name;
}

/* Of the bound buffer. */
static kiln_array *contents(kiln_device *dev) {
    const uint32_t *values = glMapBufferRange(GL_ARRAY_BUFFER, 0, FAKE_GL_BYTES, GL_MAP_READ_BIT);
    kiln_array *a = kiln_upload(dev, "uint32_t", KILN_SHAPE(N), values, FAKE_GL_BYTES);
    glUnmapBuffer(GL_ARRAY_BUFFER);
    assert_int_equal(glGetError(), GL_NO_ERROR);
    return a;
}

static void frames_take_turns_with_opengl(void **state) {
    kiln_gl_buffer *buffer = kiln_gl_register(*state, new_buffer(), eglGetProcAddress);
    kiln_array *first = NULL;
    for (int frame = 0; frame < 3; frame++) {
        kiln_scope *scope = kiln_scope_begin(*state);
        kiln_array *a = kiln_gl_map(buffer, "uint32_t", KILN_SHAPE(N - 1), KILN_READ_WRITE);
        first = first ? first : kiln_keep(kiln_map("+", a, 1));
        assert_ok(kiln_assign(a, kiln_map(DOUBLED, a)));
        assert_ok(frame == 1 ? kiln_scope_end(scope) : kiln_gl_unmap(buffer));
        assert_ok(frame == 1 ? kiln_gl_unmap(buffer) : kiln_scope_end(scope));
        glBufferSubData(GL_ARRAY_BUFFER, 0, sizeof(uint32_t), &(uint32_t){5});
    }
    assert_elements(uint32_t, contents(*state), i == 0 ? 5 : scrambled(i) << (i < N - 1 ? 3 : 0));
    kiln_array *last = kiln_map(DOUBLED, kiln_gl_map(buffer, "uint32_t", KILN_SHAPE(1), KILN_READ));
    assert_ok(kiln_gl_release(buffer));
    glBufferData(GL_ARRAY_BUFFER, 0, NULL, GL_DYNAMIC_DRAW);
    assert_elements(uint32_t, first, scrambled(i) + 1);
    assert_elements(uint32_t, last, 10);
}

static void add_shader(GLuint program, GLenum kind, const char *source) {
    GLuint shader = glCreateShader(kind);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

static void what_kiln_writes_is_drawn(void **state) {
    enum { SIDE = 16 };
    kiln_gl_buffer *buffer = kiln_gl_register(*state, new_buffer(), eglGetProcAddress);
    kiln_array *points = kiln_gl_map(buffer, "float2", KILN_SHAPE(SIDE), KILN_WRITE);
    assert_ok(kiln_assign(points, kiln_generate(*state, KILN_SHAPE(SIDE),
                                                "float2 (int64_t i) { float at = (i + 0.5f) / 8 - 1;"
                                                "return make_float2(at, at); }")));
    assert_ok(kiln_gl_unmap(buffer));

    GLuint program = glCreateProgram(), target, frame;
    add_shader(program, GL_VERTEX_SHADER,
               "attribute vec2 p; void main() { gl_Position = vec4(p, 0, 1); gl_PointSize = 1.0; }");
    add_shader(program, GL_FRAGMENT_SHADER, "void main() { gl_FragColor = vec4(1); }");
    glBindAttribLocation(program, 0, "p");
    glLinkProgram(program);
    glUseProgram(program);
    glGenRenderbuffers(1, &target);
    glBindRenderbuffer(GL_RENDERBUFFER, target);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, SIDE, SIDE);
    glGenFramebuffers(1, &frame);
    glBindFramebuffer(GL_FRAMEBUFFER, frame);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, target);
    glViewport(0, 0, SIDE, SIDE);
    glClear(GL_COLOR_BUFFER_BIT);
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, NULL);
    glEnableVertexAttribArray(0);
    glDrawArrays(GL_POINTS, 0, SIDE);
    uint32_t pixels[SIDE * SIDE];
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    assert_int_equal(glGetError(), GL_NO_ERROR);
    for (int i = 0; i < SIDE * SIDE; i++)
        assert_int_equal(pixels[i], i / SIDE == i % SIDE ? UINT32_MAX : 0);
    assert_ok(kiln_gl_release(buffer));
}

static void the_manual_moves_its_points(void **state) {
    kiln_device *dev = *state;
    const int frames = 4, count = 2;
    GLuint vertex_buffer = new_buffer();
    glBufferSubData(GL_ARRAY_BUFFER, 0, sizeof(float[4]), (float[]){0, 1, 2, 3});
    glVertexAttribPointer(0, 2, GL_FLOAT, GL_FALSE, 0, NULL);
#include <interop.opengl.inc>
    glGetError(); /* there may be nothing to draw to */
    assert_memory_equal(glMapBufferRange(GL_ARRAY_BUFFER, 0, sizeof(float[4]), GL_MAP_READ_BIT),
                        ((float[]){0.5f, 1, 2.5f, 3}), sizeof(float[4]));
    glUnmapBuffer(GL_ARRAY_BUFFER);
}

static void bindings_are_left_as_they_were(void **state) {
    GLuint other = new_buffer();
    glBindBuffer(GL_COPY_WRITE_BUFFER, other);
    kiln_gl_buffer *buffer = kiln_gl_register(*state, new_buffer(), eglGetProcAddress);
    assert_made(kiln_gl_map(buffer, "float", KILN_SHAPE(0), KILN_READ));
    assert_ok(kiln_gl_unmap(buffer));
    assert_made(kiln_gl_map(buffer, "float", KILN_SHAPE(N), KILN_READ));
    assert_ok(kiln_gl_unmap(buffer));
    GLint bound;
    glGetIntegerv(GL_COPY_WRITE_BUFFER_BINDING, &bound);
    assert_int_equal(bound, other);
    assert_int_equal(glGetError(), GL_NO_ERROR);
    assert_made(kiln_gl_map(buffer, "float", KILN_SHAPE(N), KILN_READ)); /* kiln_close ends it */
}

static kiln_gl_function no_functions(const char *name) { return (void)name, NULL; }

static void misuse_is_named(void **state) {
    GLuint name = new_buffer();
    assert_null(kiln_gl_register(*state, name + 100, eglGetProcAddress));
    assert_error_has("is not an OpenGL buffer");
    assert_null(kiln_gl_register(*state, name, no_functions));
    assert_error_has("the loader lacks");
    kiln_gl_buffer *buffer = kiln_gl_register(*state, name, eglGetProcAddress);
    assert_int_equal(kiln_gl_unmap(buffer), KILN_ERROR_ARGUMENT);
    assert_null(kiln_gl_map(buffer, "double", KILN_SHAPE(N), KILN_READ));
    assert_error_has("the array takes 8192 bytes");

    kiln_array *a = kiln_gl_map(buffer, "float", KILN_SHAPE(N), KILN_READ);
    assert_null(kiln_gl_map(buffer, "float", KILN_SHAPE(N), KILN_READ));
    assert_error_has("is mapped");
    assert_null(kiln_borrow(a, KILN_WRITE, NULL));
    assert_error_has("read-only");
    assert_true(make_current(EGL_NO_CONTEXT));
    assert_int_equal(kiln_gl_unmap(buffer), KILN_ERROR_ARGUMENT);
    assert_true(make_current(context));
    assert_error_has("not current");
    assert_ok(kiln_gl_unmap(buffer));
    assert_null(kiln_sum(a, 0));
    assert_error_has("unmapped");

    glBufferData(GL_ARRAY_BUFFER, 64, NULL, GL_DYNAMIC_DRAW);
    assert_null(kiln_gl_map(buffer, "float", KILN_SHAPE(1), KILN_READ));
    assert_error_has("register it again");
    assert_ok(kiln_gl_release(buffer));
}

/* ---- On the fake driver ---- */

static int open_fake(void **state) {
    *fake = (fake_controls){.version = 13000, .devices = 1, .arch = 90, .memory_bytes = 1 << 26};
    return !(*state = kiln_open("cuda"));
}

static int close_fake(void **state) {
    kiln_close(*state);
    return fake->misuses || fake->objects;
}

static void a_gpu_writes_the_shared_memory(void **state) {
    kiln_gl_buffer *buffer = kiln_gl_register(*state, new_buffer(), eglGetProcAddress);
    kiln_array *a = kiln_gl_map(buffer, "uint32_t", KILN_SHAPE(N), KILN_WRITE);
    kiln_stream *stream = kiln_stream_new(*state);
    uint32_t *memory = kiln_borrow(a, KILN_WRITE, stream), *seven = kiln_pinned_new(*state, sizeof *seven);
    assert_ptr_equal(memory, fake->gl_memory);
    *seven = 7;
    assert_ok(kiln_copy_async(*state, memory, seven, sizeof *seven, stream));
    assert_ok(kiln_return(a, stream));
    int waits = fake->waits;
    assert_ok(kiln_gl_unmap(buffer));
    assert_true(fake->waits > waits);
    assert_int_equal(*memory, 7);
}

static void a_gpu_that_cannot_share_copies(void **state) {
    fake->graphics_result = 999;
    kiln_gl_buffer *buffer = kiln_gl_register(*state, new_buffer(), eglGetProcAddress);
    kiln_array *a = kiln_gl_map(buffer, "uint32_t", KILN_SHAPE(3), KILN_READ_WRITE);
    assert_elements(uint32_t, a, scrambled(i));
    assert_ok(kiln_write(a, ((uint32_t[]){0, 1, 2}), 3 * sizeof(uint32_t)));
    assert_ok(kiln_gl_release(buffer));
    assert_elements(uint32_t, contents(*state), i < 3 ? i : scrambled(i));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_take_turns_with_opengl),
        cmocka_unit_test(what_kiln_writes_is_drawn),
        cmocka_unit_test(the_manual_moves_its_points),
        cmocka_unit_test(bindings_are_left_as_they_were),
        cmocka_unit_test(misuse_is_named),
    };
    const struct CMUnitTest on_fake[] = {
        cmocka_unit_test_setup_teardown(a_gpu_writes_the_shared_memory, open_fake, close_fake),
        cmocka_unit_test_setup_teardown(a_gpu_that_cannot_share_copies, open_fake, close_fake),
        cmocka_unit_test_setup_teardown(bindings_are_left_as_they_were, open_fake, close_fake),
        cmocka_unit_test_setup_teardown(misuse_is_named, open_fake, close_fake),
    };
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
    if (!open_context()) {
        print_message("skipped: EGL gives no OpenGL ES 3 context without a window\n");
        return 77;
    }
    print_message("OpenGL on %s\n", glGetString(GL_RENDERER));
    int failed = RUN_ON_EACH_DEVICE(tests);
    if ((fake = support_load_fake()))
        failed |= cmocka_run_group_tests(on_fake, NULL, NULL);
    make_current(EGL_NO_CONTEXT);
    eglDestroyContext(display, context);
    eglTerminate(display);
    return failed;
}
