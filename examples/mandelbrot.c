/* The Mandelbrot set: an array from a function of its indices. The function is in mandelbrot.h. */
#include "mandelbrot.h"

int main(int argc, char **argv) {
    const char *out;
    mandelbrot_view view = mandelbrot_options(argc, argv, &out);

    kiln_device *dev = kiln_open(NULL);
    check(kiln_define(dev, mandelbrot_types));
    save_png(out,
             kiln_generate(dev, KILN_SHAPE(view.height, view.width), mandelbrot_pixel, KILN_VALUE(view)));
    report(dev);
    kiln_close(dev);
}
