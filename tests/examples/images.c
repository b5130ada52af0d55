/* mandelbrot, ray_tracer and canny. Rounding may flip a few pixels at edges. */
#include "examples.h"

#include <png.h>

void mandelbrot_matches(void **state) {
    (void)state;
    enter_new_folder();
    int width = sized(131, 1600), height = sized(77, 1200), limit = sized(100, 1000);
    run_example("mandelbrot --width %d --height %d --limit %d --x -0.6 --y 0.3 --span 2.5", width, height,
                limit);
    begin_reference();
    uint8_t *wanted = zeroed(width * height, 3), *pixel = wanted;
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column++, pixel += 3) {
            double cx = -0.6 + 2.5 * (column + 0.5 - width / 2.0) / width;
            double cy = 0.3 - 2.5 * (row + 0.5 - height / 2.0) / width, x = 0, y = 0;
            int turns = 0;
            for (; turns < limit && x * x + y * y < 256; turns++) {
                double old = x;
                x = x * x - y * y + cx;
                y = 2 * old * y + cy;
            }
            if (turns == limit)
                continue;
            float smooth = fmaxf(turns + 1 - log2f(log2f((float)(x * x + y * y))), 0);
            for (int k = 0; k < 3; k++)
                pixel[k] =
                    (uint8_t)(128 + 127 * cosf(0.55f * sqrtf(smooth) + (float[]){2.6f, 3.1f, 3.7f}[k]));
        }
    end_reference();
    assert_picture("mandelbrot.png", wanted, width, height, 0.005);
}

/* ---- The ray tracer, by recursion ---- */

typedef float vector __attribute__((vector_size(16)));

enum { SPHERES = 9 };
static struct sphere {
    vector centre, colour;
    float radius, mirror;
} scene[SPHERES];

static float dot(vector a, vector b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
static vector unit(vector a) { return a / sqrtf(dot(a, a)); }

static const struct sphere *meet(vector from, vector along, float *distance) {
    const struct sphere *met = NULL;
    for (const struct sphere *s = scene; s < scene + SPHERES; s++) {
        vector to = s->centre - from;
        float b = dot(to, along), discriminant = b * b - (dot(to, to) - s->radius * s->radius);
        if (b > 0 && discriminant > 0 && b - sqrtf(discriminant) < *distance) {
            *distance = b - sqrtf(discriminant);
            met = s;
        }
    }
    return met;
}

static vector trace(vector from, vector along, vector sun, int bounces) {
    if (!bounces)
        return (vector){0};
    float up = along[1] > 0 ? sqrtf(along[1]) : 0, distance = 200, to_sun = 200;
    vector sky = (1 - up) * (vector){1, 0.85f, 0.7f} + up * (vector){0.08f, 0.25f, 0.8f};
    if (along[1] < 0 && -from[1] / along[1] < distance)
        distance = -from[1] / along[1];
    const struct sphere *s = meet(from, along, &distance);
    if (distance == 200)
        return sky;
    vector at = from + distance * along, normal = s ? unit(at - s->centre) : (vector){0, 1, 0};
    vector colour = s ? s->colour : (vector){0} + ((int)(floorf(at[0]) + floorf(at[2])) % 2 ? 0.75f : 0.25f);
    vector onward = along - 2 * dot(along, normal) * normal;
    float mirror = s ? s->mirror : 0.15f, matte = 0.16f + 0.08f * normal[1], glint = 0;
    at += 1e-3f * normal;
    if (dot(normal, sun) > 0 && !meet(at, sun, &to_sun)) {
        matte += 0.85f * dot(normal, sun);
        glint = dot(onward, sun) > 0 ? powf(dot(onward, sun), 80) : 0;
    }
    vector seen = (1 - mirror) * matte * colour + glint + mirror * trace(at, onward, sun, bounces - 1);
    return sky + expf(-distance * distance / 1000) * (seen - sky);
}

void ray_tracer_matches(void **state) {
    (void)state;
    enter_new_folder();
    FILE *file = fopen("scene.txt", "w");
    for (int i = 0; i < SPHERES; i++) {
        int row = i / 3;
        float k = (float)i, radius = 0.5f + k / 16;
        struct sphere s = {
            {2.5f * (i % 3 - 1), radius, 2.5f * row - 2}, {k / 8, 1 - k / 8, 0.5f}, radius, k / 16};
        scene[i] = s;
        fprintf(file, "%g %g %g %g %g %g %g %g\n", s.centre[0], s.centre[1], s.centre[2], s.radius,
                s.colour[0], s.colour[1], s.colour[2], s.mirror);
    }
    fclose(file);
    int width = sized(93, 900), height = sized(61, 600), samples = sized(3, 16), bounces = sized(3, 5);
    run_example("ray_tracer scene.txt --width %d --height %d --samples %d --bounces %d", width, height,
                samples, bounces);

    begin_reference();
    uint8_t *wanted = zeroed(width * height, 3), *pixel = wanted;
    for (int row = 0; row < height; row++)
        for (int column = 0; column < width; column++) {
            vector sum = {0};
            for (int i = 0; i < samples; i++) {
                float a = 0.5f + 0.7548777f * i, b = 0.5f + 0.5698403f * i;
                a -= floorf(a);
                b -= floorf(b);
                float x = (column + a - width / 2.0f) / height, y = (height / 2.0f - row - b) / height;
                sum += trace((vector){0, 2.2f, -8}, unit((vector){x, 0.99f * y - 0.28f, 1.7f + 0.16f * y}),
                             unit((vector){0.2f * b - 0.7f, 0.8f, 0.2f * a - 0.55f}), bounces);
            }
            for (int k = 0; k < 3; k++)
                *pixel++ = (uint8_t)(255 * sqrtf(fminf(sum[k] / samples, 1)));
        }
    end_reference();
    assert_picture("ray_tracer.png", wanted, width, height, 0.02);
}

/* ---- Canny ---- */

static void convolve(const float *from, float *to, int width, int height, const float weights[3][3]) {
    for (int y = 0; y < height; y++) {
        const float *rows[] = {from + clamp(y - 1, 0, y) * width, from + y * width,
                               from + clamp(y + 1, y, height - 1) * width};
        for (int x = 0; x < width; x++) {
            int left = x - (x > 0), right = x + (x < width - 1);
            float sum = 0;
            for (int k = 0; k < 3; k++)
                sum += weights[k][0] * rows[k][left] + weights[k][1] * rows[k][x] +
                       weights[k][2] * rows[k][right];
            to[y * width + x] = sum;
        }
    }
}

static uint8_t *canny(const uint8_t *rgb, int width, int height, int blurs, float low, float high) {
    int n = width * height, row = width + 2, top = 0;
    float *grey = zeroed(n, sizeof *grey), *gx = zeroed(n, sizeof *gx), *gy = zeroed(n, sizeof *gy);
    for (int i = 0; i < n; i++)
        grey[i] = (float)(77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) / 256;
    for (int pass = 0; pass < blurs; pass++) {
        convolve(grey, gx, width, height, (const float[3][3]){{1, 2, 1}, {2, 4, 2}, {1, 2, 1}});
        for (int i = 0; i < n; i++)
            grey[i] = gx[i] / 16;
    }
    convolve(grey, gx, width, height, (const float[3][3]){{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}});
    convolve(grey, gy, width, height, (const float[3][3]){{-1, -2, -1}, {0, 0, 0}, {1, 2, 1}});

    /* These have a border of zeros. */
    float *slope = zeroed(row * (height + 2), sizeof *slope);
    enum { WEAK = 1, STRONG } __attribute__((packed)) *edge = zeroed(row * (height + 2), sizeof *edge);
    int *stack = zeroed(n, sizeof *stack);
    for (int y = 0, i = 0; y < height; y++)
        for (int at = (y + 1) * row + 1; at < (y + 2) * row - 1; at++, i++)
            slope[at] = sqrtf(gx[i] * gx[i] + gy[i] * gy[i]) / 8;
    for (int y = 0, i = 0; y < height; y++)
        for (int at = (y + 1) * row + 1; at < (y + 2) * row - 1; at++, i++) {
            if (slope[at] < low)
                continue;
            int way = (int[]){1, row + 1, row, row - 1}[lrintf(atan2f(gy[i], gx[i]) * 4 / (float)M_PI) & 3];
            if (slope[at] > slope[at - way] && slope[at] >= slope[at + way])
                edge[at] = slope[at] < high ? WEAK : STRONG;
            if (edge[at] == STRONG)
                stack[top++] = at;
        }
    while (top)
        for (int at = stack[--top], k = 0; k < 9; k++) {
            int near = at + (k / 3 - 1) * row + k % 3 - 1;
            if (edge[near] == WEAK)
                edge[stack[top++] = near] = STRONG;
        }
    uint8_t *pixels = zeroed(n, 3);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            memset(pixels + 3 * (y * width + x), edge[(y + 1) * row + x + 1] == STRONG ? 0 : 255, 3);
    return pixels;
}

void canny_matches(void **state) {
    (void)state;
    enter_new_folder();
    /* Noisy rings whose contrast fades from left to right, so that long weak edges hang on strong ones. */
    int width = sized(203, 4000), height = sized(101, 3000);
    uint8_t *rgb = zeroed(width * height, 3), *pixel = rgb;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int k = 0; k < 3; k++) {
                double ring = (int)(hypot(x % 203 - 90, 2 * (y % 101 - 50)) / 17) % 2,
                       fade = 1 - x % 203 / 203.0;
                *pixel++ = (uint8_t)(40 * k + 10 * (k + 2) * ring * fade + 6 * uniform());
            }
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_RGB};
    assert_true(png_image_write_to_file(&image, "rings.png", 0, rgb, 0, NULL));
    run_example("canny rings.png --blurs 2 --low 1 --high 5");
    begin_reference();
    uint8_t *wanted = canny(rgb, width, height, 2, 1, 5);
    end_reference();
    assert_picture("canny.png", wanted, width, height, 0.001);

    const uint8_t *strong = canny(rgb, width, height, 2, 5, 5);
    int followed = 0;
    for (int i = 0; i < width * height; i++)
        followed += strong[3 * i] != wanted[3 * i];
    assert_true(followed > 0.02 * width * height);
}

enum { WIDTH = 45, HEIGHT = 27 };

/* Greys that the depth can hold. With `clear`, white is stored as a transparent colour. */
static void write_greys(const uint8_t *rgb, int type, int depth, int interlace, bool clear) {
    FILE *file = fopen("in.png", "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, WIDTH, HEIGHT, depth, type, interlace, 0, 0);
    int most = depth < 8 ? (1 << depth) - 1 : 255, channels = png_get_channels(png, info);
    bool has_alpha = type & PNG_COLOR_MASK_ALPHA;
    png_color palette[256];
    for (int i = 0; i <= most; i++)
        palette[i].red = palette[i].green = palette[i].blue = (png_byte)(255 - i * 255 / most);
    if (type == PNG_COLOR_TYPE_PALETTE) {
        palette[0].green = clear ? 0 : 255;
        png_set_PLTE(png, info, palette, most + 1);
    }
    int key = depth == 16 ? 257 : 1;
    if (clear && !has_alpha)
        png_set_tRNS(png, info, (png_byte[]){0}, 1, &(png_color_16){0, key, key, key, key});
    png_write_info(png, info);
    png_set_packing(png);

    png_byte bytes[HEIGHT][8 * WIDTH], *rows[HEIGHT];
    for (int y = 0; y < HEIGHT; y++) {
        png_byte *byte = rows[y] = bytes[y];
        for (int i = 0; i < WIDTH * channels; i++) {
            int level = rgb[3 * (y * WIDTH + i / channels)] * most / 255;
            bool hidden = clear && level == most;
            int value = type == PNG_COLOR_TYPE_PALETTE              ? most - level
                        : has_alpha && i % channels == channels - 1 ? 255 * !hidden
                        : hidden                                    ? 1
                                                                    : level;
            for (int k = 0; k < depth; k += 8)
                *byte++ = (png_byte)value;
        }
    }
    png_write_image(png, rows);
    png_write_end(png, info);
    png_destroy_write_struct(&png, &info);
    fclose(file);
}

void canny_reads_every_kind_of_png(void **state) {
    (void)state;
    enter_new_folder();
    static const struct {
        int type, least_depth, most_depth;
    } kinds[] = {{PNG_COLOR_TYPE_GRAY, 1, 16},
                 {PNG_COLOR_TYPE_PALETTE, 1, 8},
                 {PNG_COLOR_TYPE_RGB, 8, 16},
                 {PNG_COLOR_TYPE_GRAY_ALPHA, 8, 16},
                 {PNG_COLOR_TYPE_RGB_ALPHA, 8, 16}};
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++)
        for (int depth = kinds[kind].least_depth; depth <= kinds[kind].most_depth; depth *= 2) {
            /* Every step between these greys is an edge, unless they are taken for linear light. */
            uint8_t rgb[3 * WIDTH * HEIGHT];
            for (int i = 0; i < 3 * WIDTH * HEIGHT; i++) {
                int band = (i / 3 % WIDTH / 6 + i / 3 / WIDTH / 9) % 4;
                rgb[i] = (uint8_t)(depth == 1 ? band % 2 * 255 : band * 85);
            }
            const uint8_t *wanted = canny(rgb, WIDTH, HEIGHT, 0, 40, 40);
            for (int form = 0; form < 4; form++) {
                bool can_hide = depth > 2 || kinds[kind].type == PNG_COLOR_TYPE_PALETTE;
                write_greys(rgb, kinds[kind].type, depth, form % 2, form / 2 && can_hide);
                run_example("canny in.png --blurs 0 --low 40 --high 40");
                assert_picture("canny.png", wanted, WIDTH, HEIGHT, 0);
            }
        }
}
