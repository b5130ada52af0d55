/* Reaction and diffusion with tiles in shared memory. The kernel is read from diffusion.cu at each run. */
#include "common/picture.h"

enum { TILE = 48, STEPS_PER_LAUNCH = 4 };

int main(int argc, char **argv) {
    int size = 320, steps = 3000;
    double feed = 0.046, kill = 0.062;
    const char *out = "diffusion.png", *save = "";
    const option_spec options[] = {
        {"size", "cells along a side", .size = &size},
        {"steps", "steps in time", .count = &steps},
        {"feed", "the rate at which the first chemical comes in", .positive = &feed},
        {"kill", "the rate at which the second one decays", .positive = &kill},
        {"out", "the picture to write", .text = &out},
        {"save", "a .npy file for both concentrations", .text = &save},
        {0},
    };
    parse_options(argc, argv, "Grows a pattern from two chemicals that diffuse and react.", options);

    kiln_device *dev = kiln_open(NULL);
    kiln_kernel *diffuse =
        kiln_kernel_get(kiln_compile_file(dev, EXAMPLES_DIR "/diffusion.cu", NULL), "diffuse");

    /* Drops of the second chemical, in a sea of the first. */
    kiln_array *cells = kiln_generate(dev, KILN_SHAPE(size, size), KILN_C(float2 (int64_t y, int64_t x) {
        bool drop = cosf(0.11f * x + 2 * sinf(0.05f * y)) + cosf(0.09f * y + 2 * sinf(0.04f * x)) > 1.85f;
        return drop ? make_float2(0.5f, 0.3f) : make_float2(1, 0);
    }));
    kiln_array *spare = kiln_zeros(dev, "float2", KILN_SHAPE(size, size));

    for (int left = steps; left > 0; left -= STEPS_PER_LAUNCH) {
        int now = left < STEPS_PER_LAUNCH ? left : STEPS_PER_LAUNCH;
        int tiles = (size - 1) / (TILE - 2 * now) + 1;
        kiln_grid grid = KILN_GRID(.blocks = KILN_DIM(tiles, tiles), .block = KILN_DIM(128),
                                   .shared = 2 * sizeof(float[TILE][TILE][2]));
        check(kiln_launch(diffuse, grid, cells, spare, size, TILE, now, feed, kill));
        kiln_array *written = spare;
        spare = cells;
        cells = written;
    }

    save_array(save, cells);
    save_png(out, glow(kiln_map("*", kiln_field(cells, "y"), 2.4f)));
    report(dev);
    kiln_close(dev);
}
