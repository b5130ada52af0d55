/* The Mandelbrot set as a function of a pixel, for mandelbrot.c and for its version over MPI ranks. */
#ifndef EXAMPLES_MANDELBROT_H
#define EXAMPLES_MANDELBROT_H

#include "common/picture.h"

/* The picture's centre and its extent along the real axis are in the complex plane. */
KILN_SHARED(
    mandelbrot_types, typedef struct {
        double x, y, span;
        int width, height, limit;
    } mandelbrot_view;)

/* For kiln_generate, with KILN_VALUE(view), after kiln_define(dev, mandelbrot_types). */
static const char mandelbrot_pixel[] = KILN_C(uchar3 (int64_t row, int64_t column, mandelbrot_view view) {
    double step = view.span / view.width;
    double cx = view.x + step * (column - 0.5 * (view.width - 1));
    double cy = view.y - step * (row - 0.5 * (view.height - 1));
    double x = 0, y = 0;
    int turns = 0, limit = view.limit;
    for (; turns < limit && x * x + y * y < 256; turns++) {
        double next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
    }
    if (turns == limit)
        return make_uchar3(0, 0, 0);
    /* How far the last turn overshot smooths the bands. */
    float phase = 0.55f * sqrtf(fmaxf(turns + 1 - log2f(log2f(x * x + y * y)), 0)) + 2.6f;
    return make_uchar3(128 + 127 * cosf(phase), 128 + 127 * cosf(phase + 0.5f), 128 + 127 * cosf(phase + 1.1f));
});

static inline mandelbrot_view mandelbrot_options(int argc, char **argv, const char **out) {
    mandelbrot_view view = {.x = -0.7, .span = 3.2, .width = 1600, .height = 1200, .limit = 1000};
    *out = "mandelbrot.png";
    const option_spec options[] = {
        {"width", "pixels across", .size = &view.width},
        {"height", "pixels down", .size = &view.height},
        {"x", "the centre's real part", .number = &view.x},
        {"y", "the centre's imaginary part", .number = &view.y},
        {"span", "the width in the complex plane", .positive = &view.span},
        {"limit", "the most turns for a pixel", .size = &view.limit},
        {"out", "the picture to write", .text = out},
        {0},
    };
    parse_options(argc, argv, "Draws the Mandelbrot set.", options);
    return view;
}

#endif
