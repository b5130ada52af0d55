/* k-means in any number of dimensions. The array of all points less all centres is never stored. */
#include "common/picture.h"
#include "common/table.h"

#include <stdio.h>
#include <stdlib.h>

/* Squared distances between rows, whose other axes broadcast. */
static kiln_array *distances(kiln_array *a, kiln_array *b) {
    return kiln_sum(kiln_map(KILN_C(double (double a, double b) { return (a - b) * (a - b); }), a, b), -1);
}

static kiln_array *nearest_centres(kiln_array *points, kiln_array *centres) {
    return kiln_argmin(distances(kiln_replicate(points, 1, 1), centres), 1);
}

/* k-means++: a point's chance to be the next centre goes by its squared distance from those so far. */
static kiln_array *choose_centres(kiln_device *dev, kiln_array *points, int k, int seed) {
    kiln_shape shape = kiln_shape_of(points), each = KILN_SHAPE(shape.dims[0]);
    kiln_array *centres = kiln_zeros(dev, "double", KILN_SHAPE(k, shape.dims[1]));
    kiln_array *gaps = kiln_full(dev, "double", each, 1e300);
    check(kiln_eval(centres, gaps));
    for (int i = 0; i < k; i++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        kiln_array *luck = kiln_random_uniform(dev, "float", each, (uint64_t)seed << 32 | i);
        kiln_array *bids =
            kiln_map(KILN_C(double (double gap, float luck) { return gap / -logf(luck); }), gaps, luck);
        kiln_array *chosen = kiln_gather(points, kiln_argmax(bids, 0));
        kiln_set(&centres, kiln_scatter("replace", centres, i, chosen));
        kiln_set(&gaps, kiln_map("min", gaps, distances(points, chosen)));
        check(kiln_eval(centres, gaps));
        kiln_scope_end(scope);
    }
    return centres;
}

static kiln_array *count_members(kiln_device *dev, kiln_array *nearest, int64_t k) {
    return kiln_scatter("+", kiln_zeros(dev, "int", KILN_SHAPE(k)), nearest, 1);
}

/* Each centre moves to the mean of its points, or stays if it has none. */
static kiln_array *move_centres(kiln_device *dev, kiln_array *points, kiln_array *centres,
                                kiln_array *nearest) {
    kiln_shape shape = kiln_shape_of(centres);
    kiln_array *sums = kiln_scatter("+", kiln_zeros(dev, "double", shape), nearest, points);
    kiln_array *counts = kiln_replicate(count_members(dev, nearest, shape.dims[0]), 1, 1);
    const char *mean = KILN_C(double (double sum, int n, double old) { return n ? sum / n : old; });
    return kiln_map(mean, sums, counts, centres);
}

/* Seven round clouds along a spiral. */
static kiln_array *make_points(kiln_device *dev, int count) {
    kiln_shape shape = KILN_SHAPE(count, 2);
    return kiln_generate(dev, shape, KILN_C(double (int64_t i, int64_t axis, double noise) {
        double angle = 2.4 * (i % 7), radius = 4 * sqrt(i % 7 + 0.3);
        return radius * (axis ? sin(angle) : cos(angle)) + 1.3 * noise;
    }), kiln_random_normal(dev, "double", shape, 0));
}

/* The first coordinate runs across the picture, and the second one up. */
static kiln_array *draw(kiln_device *dev, kiln_array *points, kiln_array *nearest, int k) {
    enum { SIDE = 800 };
    kiln_shape shape = kiln_shape_of(points);
    kiln_array *scaled = kiln_map(KILN_C(float (double x, double least, double most, int side) {
        double share = most > least ? (x - least) / (most - least) : 0.5;
        return side * (0.03 + 0.94 * share);
    }), points, kiln_min(points, 0), kiln_max(points, 0), SIDE);
    const char *pair = KILN_C(float2 (float x, float y) { return make_float2(x, y); });
    kiln_array *places = kiln_map(pair, kiln_pick(scaled, 1, 0), kiln_pick(scaled, 1, shape.dims[1] > 1));
    kiln_array *colours = kiln_map(KILN_C(uchar3 (int64_t centre, int k) {
        float hue = 6.283f * centre / k;
        return make_uchar3(160 + 95 * cosf(hue), 160 + 95 * cosf(hue + 2.1f), 160 + 95 * cosf(hue + 4.2f));
    }), nearest, k);
    return draw_dots(dev, SIDE, SIDE, places, colours, shape.dims[0] < 5000 ? 4 : 1);
}

static void print_centres(kiln_array *centres, kiln_array *counts) {
    kiln_shape shape = kiln_shape_of(centres);
    int64_t k = shape.dims[0], d = shape.dims[1];
    double *at = resize(NULL, k * d, sizeof *at);
    int *members = resize(NULL, k, sizeof *members);
    check(kiln_read(centres, at, k * d * sizeof *at));
    check(kiln_read(counts, members, k * sizeof *members));
    for (int64_t i = 0; i < k; i++) {
        printf("%9d points at", members[i]);
        for (int64_t axis = 0; axis < d; axis++)
            printf(" %.9g", at[i * d + axis]);
        putchar('\n');
    }
    free(at);
    free(members);
}

int main(int argc, char **argv) {
    int k = 7, steps = 100, count = 30000, seed = 1;
    const char *input = "", *out = "kmeans.png";
    const option_spec options[] = {
        {"POINTS", "a text file with a point's coordinates on each line", .text = &input},
        {"points", "how many to make up, without a file", .size = &count},
        {"clusters", "how many to find", .size = &k},
        {"steps", "the most moves of the centres", .count = &steps},
        {"seed", "for the first centres", .count = &seed},
        {"out", "the picture to write", .text = &out},
        {0},
    };
    parse_options(argc, argv, "Sorts points into clusters, and prints their centres.", options);

    kiln_device *dev = kiln_open(NULL);
    table file = *input ? read_table(input) : (table){.rows = count};
    if (file.rows < k)
        die("there are %d points, too few for %d clusters", (int)file.rows, k);
    kiln_array *points = *input ? upload_table(dev, &file) : make_points(dev, count);
    check(kiln_eval(points));
    free_table(&file);

    kiln_array *centres = choose_centres(dev, points, k, seed), *nearest = nearest_centres(points, centres);
    int step = 0;
    for (bool changed = true; changed && step < steps; step++) {
        kiln_scope *scope = kiln_scope_begin(dev);
        kiln_set(&centres, move_centres(dev, points, centres, nearest));
        kiln_array *next = nearest_centres(points, centres);
        kiln_array *moved =
            kiln_any(kiln_map(KILN_C(bool (int64_t a, int64_t b) { return a != b; }), nearest, next), 0);
        kiln_set(&nearest, next);
        kiln_eval(centres, nearest, moved);
        check(kiln_read(moved, &changed, sizeof changed));
        kiln_scope_end(scope);
    }

    printf("after %d steps:\n", step);
    print_centres(centres, count_members(dev, nearest, k));
    save_png(out, draw(dev, points, nearest, k));
    report(dev);
    kiln_close(dev);
}
