/* Hot smoke rises, by Stam's stable fluids. Velocities are in cells a step, and y points down. */
#include "common/picture.h"

#include <math.h>

/* A field's value where the fluid at (x, y) was a step ago. */
static const char advect[] = KILN_C(float (int64_t y, int64_t x, kiln_view<float, 2> field, float u, float v) {
    float from_x = fminf(fmaxf(x - u, 0), field.dims[1] - 1);
    float from_y = fminf(fmaxf(y - v, 0), field.dims[0] - 1);
    int column = min((int)from_x, (int)field.dims[1] - 2), row = min((int)from_y, (int)field.dims[0] - 2);
    float s = from_x - column, t = from_y - row;
    return (1 - t) * ((1 - s) * field(row, column) + s * field(row, column + 1)) +
           t * ((1 - s) * field(row + 1, column) + s * field(row + 1, column + 1));
});

/* The smoke cools, and is lost at the edges. Three burners sway. */
static const char burn[] = KILN_C(float (int64_t y, int64_t x, float heat, float size, float sway) {
    heat *= fminf(x, y) > 0 && fmaxf(x, y) < size - 1 ? 0.9985f : 0;
    for (int i = -1; i <= 1; i++) {
        float dx = x / size - 0.5f - 0.2f * i - sway * (i - 0.5f), dy = y / size - 0.9f;
        heat = fmaxf(heat, fminf(4 - 3000 * (dx * dx + dy * dy), 1));
    }
    return heat;
});

static const char lift[] =
    KILN_C(float (float v, float heat, float buoyancy) { return v - buoyancy * heat; });

static const char divergence[] = KILN_C(float (const float u[1][3], const float v[3][1]) {
    float along_x = u[0][2] - u[0][1], along_y = v[2][0] - v[1][0];
    return along_x + along_y;
});

/* One Jacobi step towards the pressure that cancels the divergence. */
static const char relax[] = KILN_C(float (const float p[3][3], float divergence) {
    float around = p[0][1] + p[2][1] + p[1][0] + p[1][2];
    return (around - divergence) / 4;
});

static const char push_u[] = KILN_C(float (float u, const float p[1][3]) { return u - (p[0][1] - p[0][0]); });
static const char push_v[] = KILN_C(float (float v, const float p[3][1]) { return v - (p[1][0] - p[0][0]); });

int main(int argc, char **argv) {
    int size = 512, steps = 480, sweeps = 40;
    const char *out = "fluid.png", *save = "";
    const option_spec options[] = {
        {"size", "cells along a side", .size = &size},
        {"steps", "steps in time", .count = &steps},
        {"sweeps", "Jacobi steps for the pressure, in each", .count = &sweeps},
        {"out", "the picture to write", .text = &out},
        {"save", "a .npy file for the heat", .text = &save},
        {0},
    };
    parse_options(argc, argv, "Lets hot smoke rise from three burners.", options);
    if (size < 2)
        die("--size is at least 2");

    kiln_device *dev = kiln_open(NULL);
    kiln_shape grid = KILN_SHAPE(size, size);
    kiln_array *u = kiln_zeros(dev, "float", grid), *v = kiln_copy(u), *heat = kiln_copy(u),
               *p = kiln_copy(u);

    for (int step = 0; step < steps; step++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        kiln_array *carried = kiln_generate(dev, grid, advect, heat, u, v);
        kiln_set(&heat, kiln_generate(dev, grid, burn, carried, size, 0.015 * sin(0.03 * step)));
        kiln_array *next_u = kiln_generate(dev, grid, advect, u, u, v);
        kiln_array *next_v = kiln_map(lift, kiln_generate(dev, grid, advect, v, u, v), heat, 3e-5 * size);

        /* kiln joins these sweeps, several to a pass over memory. They start from the last step's pressure.
         */
        kiln_array *sources = kiln_stencil(divergence, KILN_CLAMP, next_u, next_v);
        for (int sweep = 0; sweep < sweeps; sweep++)
            kiln_set(&p, kiln_stencil(relax, KILN_FILL(0), p, sources));
        kiln_set(&u, kiln_stencil(push_u, KILN_FILL(0), next_u, p));
        kiln_set(&v, kiln_stencil(push_v, KILN_FILL(0), next_v, p));

        check(kiln_eval(u, v, heat, p));
        kiln_scope_end(scope);
    }

    save_array(save, heat);
    save_png(out, glow(heat));
    report(dev);
    kiln_close(dev);
}
