#include "picture.h"

#include <errno.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

static void refuse_png(png_structp png, const char *message) {
    FILE *file = png_get_io_ptr(png);
    die("cannot read %s: %s", (const char *)png_get_error_ptr(png),
        ferror(file) ? strerror(errno)
        : feof(file) ? "it is cut short"
                     : message);
}

static void ignore_warning(png_structp png, const char *message) { (void)png, (void)message; }

/* Not by the simplified API, which in some releases garbles an interlaced file of 16 bits. */
kiln_array *load_png(kiln_device *dev, const char *path) {
    pause_clock();
    FILE *file = fopen(path, "rb");
    png_structp png =
        file ? png_create_read_struct(PNG_LIBPNG_VER_STRING, (void *)path, refuse_png, ignore_warning) : NULL;
    png_infop info = png_create_info_struct(png);
    if (!info)
        die("cannot read %s: %s", path, strerror(errno));
    png_init_io(png, file);
    png_read_info(png, info);
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_background(png, &(png_color_16){0, 255, 255, 255, 255}, PNG_BACKGROUND_GAMMA_SCREEN, 0, 1);

    size_t width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    void *pixels = resize(NULL, height, 3 * width);
    for (int pass = png_set_interlace_handling(png); pass > 0; pass--)
        for (size_t row = 0; row < height; row++)
            png_read_row(png, (png_bytep)pixels + 3 * width * row, NULL);
    png_destroy_read_struct(&png, &info, NULL);
    fclose(file);
    resume_clock();
    kiln_array *picture = kiln_upload(dev, "uchar3", KILN_SHAPE(height, width), pixels, 3 * width * height);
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
        float red = 1.7f * t, green = t * t * (2.2f * t - 0.2f) * (1.5f - t);
        float blue = 0.06f + 5 * t * powf(rest, 4) + 0.8f * powf(t, 8);
        return make_uchar3(255 * __saturatef(red), 255 * __saturatef(green), 255 * __saturatef(blue));
    }), levels);
}

kiln_array *draw_dots(kiln_device *dev, int width, int height, kiln_array *places, kiln_array *colours,
                      float radius) {
    /* Each dot offers its number to the pixels of a square round it, and the highest number is seen. */
    int64_t side = 2 * (int64_t)ceilf(radius) + 1, count = kiln_shape_of(places).dims[0];
    kiln_array *pixels = kiln_generate(dev, KILN_SHAPE(side, side, count), KILN_C(
        int64_t (int64_t row, int64_t column, int64_t dot, float2 at, float radius, int width, int height) {
            float x = floorf(at.x) + column - ceilf(radius), y = floorf(at.y) + row - ceilf(radius);
            float dx = x + 0.5f - at.x, dy = y + 0.5f - at.y;
            bool seen = x >= 0 && x < width && y >= 0 && y < height && dx * dx + dy * dy <= radius * radius;
            return seen ? (height - 1 - (int64_t)y) * width + (int64_t)x : -1;
        }), places, radius, width, height);
    kiln_array *top = kiln_scatter_if("max", kiln_full(dev, "int", KILN_SHAPE((int64_t)width * height), -1),
                                      pixels, kiln_iota(dev, "int", KILN_SHAPE(count)),
                                      kiln_map(KILN_C(bool (int64_t pixel) { return pixel >= 0; }), pixels));
    return kiln_map(KILN_C(uchar3 (int dot, kiln_view<uchar3, 1> colours) {
        if (dot < 0)
            return make_uchar3(14, 16, 28);
        return colours(dot);
    }), kiln_reshape(top, KILN_SHAPE(height, width)), colours);
}
