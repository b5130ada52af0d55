/* A ray tracer. It reads as an array of all rays that takes one bounce at a time, but no ray is ever stored.
 * The geometry and the light are in ray_tracer.cuh. */
#include "common/picture.h"
#include "common/table.h"

static const char to_sphere[] = KILN_C(sphere (int64_t i, kiln_view<double, 2> t) {
    float3 centre = {t(i, 0), t(i, 1), t(i, 2)}, colour = {t(i, 4), t(i, 5), t(i, 6)};
    return (sphere){.centre = centre, .radius = t(i, 3), .colour = colour, .mirror = t(i, 7)};
});

static const char from_eye[] = KILN_C(ray (int64_t row, int64_t column, int64_t k, float width, float height) {
    float x = (column + 0.5f + spread(k).x - width / 2) / height;
    float y = (height / 2 - row - 0.5f - spread(k).y) / height;
    return (ray){.from = {0, 2.2f, -8}, .along = unit({x, y * 0.99f - 0.28f, 1.7f + y * 0.16f}), .weight = 1};
});

static const char follow[] = KILN_C(ray (ray r, int sample, kiln_view<sphere, 1> spheres) {
    if (r.weight == 0)
        return r;
    return bounce(r, sample, spheres.data, spheres.dims[0]);
});

/* The square root stands for a screen's gamma. */
static const char to_pixel[] = KILN_C(uchar3 (float3 sum, float samples) {
    auto level = [=](float light) { return 255 * sqrtf(__saturatef(light / samples)); };
    return make_uchar3(level(sum.x), level(sum.y), level(sum.z));
});

static kiln_array *load_spheres(kiln_device *dev, const char *path) {
    table file = read_table(path);
    if (file.columns != 8)
        die("%s: a sphere needs 8 numbers: x, y, z, radius, red, green, blue and mirror", path);
    kiln_array *spheres = kiln_generate(dev, KILN_SHAPE(file.rows), to_sphere, upload_table(dev, &file));
    free_table(&file);
    return spheres;
}

int main(int argc, char **argv) {
    int width = 1200, height = 800, samples = 16, bounces = 5;
    const char *scene = EXAMPLES_DIR "/data/spheres.txt", *out = "ray_tracer.png";
    const option_spec options[] = {
        {"SCENE", "a text file with a sphere on each line", .text = &scene},
        {"width", "pixels across", .size = &width},
        {"height", "pixels down", .size = &height},
        {"samples", "rays for each pixel", .size = &samples},
        {"bounces", "the most surfaces that a ray meets", .size = &bounces},
        {"out", "the picture to write", .text = &out},
        {0},
    };
    parse_options(argc, argv, "Draws mirror spheres on a chequered floor.", options);

    kiln_device *dev = kiln_open(NULL);
    check(kiln_define(dev, "#include \"" EXAMPLES_DIR "/ray_tracer.cuh\""));
    kiln_array *spheres = load_spheres(dev, scene), *sample = kiln_iota(dev, "int", KILN_SHAPE(samples));

    kiln_array *rays = kiln_generate(dev, KILN_SHAPE(height, width, samples), from_eye, width, height);
    for (int i = 0; i < bounces; i++)
        kiln_set(&rays, kiln_map(follow, rays, sample, spheres));
    kiln_array *light = kiln_fold("+", KILN_NONE, kiln_field(rays, "light"), -1);

    save_png(out, kiln_map(to_pixel, light, samples));
    report(dev);
    kiln_close(dev);
}
