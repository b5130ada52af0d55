/* Pictures are "uchar3" arrays of shape (height, width): red, green and blue, from the top left. */
#ifndef EXAMPLES_PICTURE_H
#define EXAMPLES_PICTURE_H

#include "example.h"

/* Takes any colour type and depth. What is transparent becomes white. */
kiln_array *load_png(kiln_device *dev, const char *path);
void save_png(const char *path, kiln_array *picture);

/* The same for pixels on the host, three bytes each. */
void write_png(const char *path, const void *pixels, int64_t width, int64_t height);

/* Colours "float" levels from 0 to 1: black, violet, red, yellow, white. */
kiln_array *glow(kiln_array *levels);

/* A dark picture with a disc for each "float2" place, which is in pixels from the bottom left. */
kiln_array *draw_dots(kiln_device *dev, int width, int height, kiln_array *places, kiln_array *colours,
                      float radius);

#endif
