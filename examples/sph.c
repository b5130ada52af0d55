/* A dam breaks. Array calls sort the particles into a grid of cells, and the kernels in sph.cu find each
 * one's neighbours there. The settings go to the device, and the top speed comes back, in device variables.
 */
#include "sph.h"
#include "common/picture.h"

#include <math.h>
#include <stdio.h>

enum { STEPS_PER_CHECK = 20, PIXELS_PER_METRE = 600 };

static void step(kiln_device *dev, kiln_program *program, kiln_array **particles, int count, int cell_count) {
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_grid grid = KILN_GRID(.threads = KILN_DIM(count));
    kiln_array *cells = kiln_zeros(dev, "int", KILN_SHAPE(count));
    kiln_array *pressures = kiln_zeros(dev, "float", KILN_SHAPE(count));

    kiln_launch(kiln_kernel_get(program, "find_cells"), grid, *particles, cells, count);
    kiln_array *sorted = kiln_sort_by(cells, *particles), *starts = key_offsets(dev, cells, cell_count);
    kiln_launch(kiln_kernel_get(program, "find_pressures"), grid, sorted, starts, pressures, count);
    check(kiln_launch(kiln_kernel_get(program, "move"), grid, sorted, starts, pressures, *particles, count));
    kiln_scope_end(scope);
}

static kiln_array *draw(kiln_device *dev, kiln_array *particles, const sph_settings *tank) {
    const char *scale = KILN_C(float2 (float4 p, float by) { return make_float2(by * p.x, by * p.y); });
    kiln_array *places = kiln_map(scale, particles, PIXELS_PER_METRE);
    kiln_array *colours = kiln_map(KILN_C(uchar3 (float4 p) {
        float t = fminf(hypotf(p.z, p.w) / 3.5f, 1);
        return make_uchar3(20 + 235 * t * t, 80 + 175 * t, 200 + 55 * t);
    }), particles);
    return draw_dots(dev, (int)(tank->width * PIXELS_PER_METRE), (int)(tank->height * PIXELS_PER_METRE),
                     places, colours, fmaxf(0.24f * tank->reach * PIXELS_PER_METRE, 1));
}

int main(int argc, char **argv) {
    int across = 56;
    double seconds = 1.5;
    const char *out = "sph.png", *save = "";
    const option_spec options[] = {
        {"across", "particles across the square of water", .size = &across},
        {"seconds", "the time to simulate", .positive = &seconds},
        {"out", "the picture to write", .text = &out},
        {"save", "a .npy file for the places and velocities", .text = &save},
        {0},
    };
    parse_options(argc, argv, "Lets a block of water collapse in a tank.", options);
    if (across > 10000)
        die("--across is at most 10000");

    int count = across * across;
    float gap = 0.75f / (float)across, reach = 2.5f * gap;
    sph_settings tank = {.width = 2,
                         .height = 1,
                         .mass = gap * gap,
                         .reach = reach,
                         .sound = 25,
                         .viscosity = 0.6f * reach,
                         .gravity = 9.81f};
    tank.columns = (int)ceilf(tank.width / reach);
    tank.rows = (int)ceilf(tank.height / reach);

    kiln_device *dev = kiln_open(NULL);
    kiln_program *program = kiln_compile_file(dev, EXAMPLES_DIR "/sph.cu", NULL);
    kiln_array *particles = kiln_generate(dev, KILN_SHAPE(count), KILN_C(float4 (int64_t i, int n, float gap) {
        int row = i / n, column = i % n;
        return make_float4(gap * (column + row % 2 * 0.5f), gap * row, 0, 0);
    }), across, gap);

    /* In a step, no wave may cross more than a part of a particle's reach. */
    float top_speed = 0;
    for (double left = seconds; left > 0;) {
        double span = fmin(STEPS_PER_CHECK * 0.3 * reach / (tank.sound + top_speed), left);
        tank.time_step = (float)(span / STEPS_PER_CHECK);
        check(kiln_variable_write(program, "tank", &tank, sizeof tank));
        check(kiln_variable_write(program, "top_speed", &(float){0}, sizeof top_speed));
        for (int i = 0; i < STEPS_PER_CHECK; i++)
            step(dev, program, &particles, count, tank.columns * tank.rows);
        check(kiln_variable_read(program, "top_speed", &top_speed, sizeof top_speed));
        left -= span;
    }

    printf("top speed at the end: %.4f m/s\n", top_speed);
    save_array(save, particles);
    save_png(out, draw(dev, particles, &tank));
    report(dev);
    kiln_close(dev);
}
