/* Two galaxies pass. The bodies live in an OpenGL vertex buffer: the kernels in nbody.cu move them there,
 * and OpenGL draws them from there. */
#include "common/canvas.h"

#define GLSL(...) #__VA_ARGS__

static const char vertex_shader[] = GLSL(layout(location = 0) in vec4 body; out vec3 colour; void main() {
    gl_Position = vec4(body.xy / 2.5, 0.0, 1.0);
    gl_PointSize = body.w > 0.5 ? 40.0 : 5.0;
    colour = gl_VertexID % 2 == 0 ? vec3(1.0, 0.6, 0.25) : vec3(0.3, 0.55, 1.0);
});

static const char fragment_shader[] = GLSL(in vec3 colour; out vec4 light; void main() {
    float glow = max(1.0 - 2.0 * length(gl_PointCoord - 0.5), 0.0);
    light = vec4(colour * glow, glow);
});

int main(int argc, char **argv) {
    int count = 4096, steps = 350, side = 800;
    const char *out = "nbody.png", *save = "";
    const option_spec options[] = {
        {"bodies", "in both galaxies together", .size = &count},
        {"steps", "steps in time, each of which is drawn", .count = &steps},
        {"size", "pixels along a side", .size = &side},
        {"out", "the picture to write, of the last step", .text = &out},
        {"save", "a .npy file for the places and masses", .text = &save},
        {0},
    };
    parse_options(argc, argv, "Lets two galaxies pull each other apart.", options);

    kiln_device *dev = kiln_open(NULL);
    kiln_program *program = kiln_compile_file(dev, EXAMPLES_DIR "/nbody.cu", NULL);
    canvas_open(dev, side, vertex_shader, fragment_shader);

    GLuint name;
    glGenBuffers(1, &name);
    glBindBuffer(GL_ARRAY_BUFFER, name);
    glBufferData(GL_ARRAY_BUFFER, count * (GLsizeiptr)sizeof(float[4]), NULL, GL_DYNAMIC_DRAW);
    glVertexAttribPointer(0, 4, GL_FLOAT, GL_FALSE, 0, NULL);
    glEnableVertexAttribArray(0);
    glEnable(GL_BLEND);
    glBlendFunc(GL_ONE, GL_ONE);

    kiln_gl_buffer *buffer = kiln_gl_register(dev, name, eglGetProcAddress);
    kiln_array *velocities = kiln_zeros(dev, "float4", KILN_SHAPE(count));
    kiln_grid grid = KILN_GRID(.threads = KILN_DIM(count), .block = KILN_DIM(256));
    const float dt = 0.01f;

    for (int step = 0; step <= steps; step++) {
        kiln_array *bodies =
            kiln_gl_map(buffer, "float4", KILN_SHAPE(count), step ? KILN_READ_WRITE : KILN_WRITE);
        if (step == 0) {
            kiln_launch(kiln_kernel_get(program, "start"), grid, bodies, velocities, count);
        } else {
            kiln_launch(kiln_kernel_get(program, "accelerate"), grid, bodies, velocities, count, dt);
            kiln_launch(kiln_kernel_get(program, "drift"), grid, bodies, velocities, count, dt);
        }
        if (step == steps)
            save_array(save, bodies);
        check(kiln_gl_unmap(buffer));

        glClear(GL_COLOR_BUFFER_BIT);
        glDrawArrays(GL_POINTS, 0, count);
    }

    canvas_save(out, side);
    check(kiln_gl_release(buffer));
    report(dev);
    canvas_close();
    kiln_close(dev);
}
