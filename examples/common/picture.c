#include "picture.h"

#include <errno.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

kiln_array *load_png(kiln_device *dev, const char *path) {
    pause_clock();
    png_image image = {.version = PNG_IMAGE_VERSION};
    if (!png_image_begin_read_from_file(&image, path))
        die("cannot read %s: %s", path, image.message);
    image.format = PNG_FORMAT_RGB;
    /* Without this, libpng takes 16 bits to mean linear light, and viewers do not. */
    image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    size_t count = (size_t)image.width * image.height;
    void *pixels = resize(NULL, count, 3);
    if (!png_image_finish_read(&image, &(png_color){255, 255, 255}, pixels, 0, NULL))
        die("cannot read %s: %s", path, image.message);
    resume_clock();
    kiln_array *picture =
        kiln_upload(dev, "uchar3", KILN_SHAPE(image.height, image.width), pixels, 3 * count);
    free(pixels);
    return picture;
}

void write_png(const char *path, const void *pixels, int64_t width, int64_t height) {
    pause_clock();
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)width,
                       .height = (png_uint_32)height,
                       .format = PNG_FORMAT_RGB};
    FILE *file = fopen(path, "wb");
    if (file && !png_image_write_to_stdio(&image, file, 0, pixels, 0, NULL))
        die("cannot write %s: %s", path, ferror(file) ? strerror(errno) : image.message);
    if (!file || fclose(file))
        die("cannot write %s: %s", path, strerror(errno));
    resume_clock();
}

void save_png(const char *path, kiln_array *picture) {
    kiln_shape shape = kiln_shape_of(picture);
    size_t count = (size_t)(shape.dims[0] * shape.dims[1]);
    void *pixels = resize(NULL, count, 3);
    check(kiln_read(picture, pixels, 3 * count));
    write_png(path, pixels, shape.dims[1], shape.dims[0]);
    free(pixels);
}

kiln_array *glow(kiln_array *levels) {
    return kiln_map(KILN_C(uchar3 (float level) {
        float t = __saturatef(level), rest = 1 - t;
        return make_uchar3(255 * __saturatef(1.7f * t), 255 * __saturatef(t * t * (2.2f * t - 0.2f) * (1.5f - t)),
                           255 * __saturatef(0.06f + 5 * t * powf(rest, 4) + 0.8f * powf(t, 8)));
    }), levels);
}
