/* One stencil step against a serial loop. Values are small whole numbers, so every sum is exact. */
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

enum { FILL = 9, BOUNDARIES = 5 };

/* A batch of arrays of three axes, of which the first may have an extent of one. */
typedef struct grid {
    int64_t batch, dims[3];
} grid;

static int64_t size_of(grid g) { return g.batch * g.dims[0] * g.dims[1] * g.dims[2]; }

static int value_at(int64_t position, int seed) {
    return (int)((uint32_t)(position + seed) * 2654435761U >> 27);
}

static kiln_array *array_of(kiln_device *dev, grid g, int axes, int seed) {
    kiln_shape shape = {axes + 1, {g.batch}};
    for (int axis = 0; axis < axes; axis++)
        shape.dims[axis + 1] = g.dims[3 - axes + axis];
    float *values = malloc((size_t)size_of(g) * sizeof *values);
    assert_made(values);
    for (int64_t i = 0; i < size_of(g); i++)
        values[i] = (float)value_at(i, seed);
    kiln_array *a = kiln_upload(dev, "float", shape, values, (size_t)size_of(g) * sizeof *values);
    free(values);
    assert_made(a);
    return a;
}

static kiln_boundary boundary_of(int kind, int axes) {
    static const char *const outside[] = {
        "float (int64_t x) { return x % 5; }", "float (int y, int x) { return 7 * (y % 5) + x % 5; }",
        "float (int64_t z, int64_t y, int64_t x) { return 3 * (z % 5) + 7 * (y % 5) + x % 5; }"};
    return (kiln_boundary[]){KILN_CLAMP, KILN_MIRROR, KILN_WRAP, KILN_FILL(FILL),
                             KILN_OUTSIDE(outside[axes - 1])}[kind];
}

static int64_t brought_in(int kind, int64_t i, int64_t extent) {
    while (i < 0 || i >= extent) {
        if (kind == KILN_BOUNDARY_WRAP)
            i += i < 0 ? extent : -extent;
        else if (kind == KILN_BOUNDARY_MIRROR && extent > 1)
            i = i < 0 ? -i : 2 * (extent - 1) - i;
        else
            i = i < 0 ? 0 : extent - 1;
    }
    return i;
}

/* The element at an offset from the one at `position`. */
static int neighbour(grid g, int seed, int kind, int64_t position, const int offset[3]) {
    int64_t index[3];
    bool outside = false;
    for (int axis = 2; axis >= 0; position /= g.dims[axis--]) {
        index[axis] = position % g.dims[axis] + offset[axis];
        outside |= index[axis] < 0 || index[axis] >= g.dims[axis];
    }
    if (outside && kind == KILN_BOUNDARY_FILL)
        return FILL;
    if (outside && kind == KILN_BOUNDARY_FUNCTION)
        return (int)(3 * (index[0] % 5) + 7 * (index[1] % 5) + index[2] % 5);
    for (int axis = 0; axis < 3; axis++)
        position = position * g.dims[axis] + brought_in(kind, index[axis], g.dims[axis]);
    return value_at(position, seed);
}

static float *read_floats(kiln_array *a, int64_t count) {
    float *values = malloc((size_t)count * sizeof *values);
    assert_made(values);
    assert_ok(kiln_read(a, values, (size_t)count * sizeof *values));
    return values;
}

/* Each element of the window has a weight of its own. */
static void check_weighted(kiln_device *dev, grid g, int axes, int kind) {
    static const int windows[3][3] = {{1, 1, 7}, {1, 3, 5}, {3, 3, 3}};
    static const char *const functions[] = {
        "float (const float w[7]) { float s = 0; for (int i = 0; i < 7; i++) s += (i + 1) * w[i]; return s; "
        "}",
        "float (const float w[3][5]) { float s = 0;"
        "  for (int i = 0; i < 15; i++) s += (i + 1) * w[i / 5][i % 5]; return s; }",
        "float (const float w[3][3][3]) { float s = 0;"
        "  for (int i = 0; i < 27; i++) s += (i + 1) * w[i / 9][i / 3 % 3][i % 3]; return s; }"};
    const int *w = windows[axes - 1];
    kiln_boundary boundary = boundary_of(kind, axes);
    float *got = read_floats(
        kiln_stencil_v(functions[axes - 1], &boundary, KILN__ARGS(array_of(dev, g, axes, 0))), size_of(g));
    for (int64_t at = 0; at < size_of(g); at++) {
        int wanted = 0;
        for (int i = 0; i < w[0] * w[1] * w[2]; i++) {
            int offset[3] = {i / (w[1] * w[2]) - w[0] / 2, i / w[2] % w[1] - w[1] / 2, i % w[2] - w[2] / 2};
            wanted += (i + 1) * neighbour(g, 0, kind, at, offset);
        }
        assert_int_equal((int)got[at], wanted);
    }
    free(got);
}

static void every_boundary_in_every_rank_with_a_batch(void **state) {
    static const grid grids[] = {{3, {1, 1, 41}}, {3, {1, 11, 37}}, {2, {5, 7, 19}}};
    for (int axes = 1; axes <= 3; axes++)
        for (int kind = 0; kind < BOUNDARIES; kind++)
            check_weighted(*state, grids[axes - 1], axes, kind);
}

static void arrays_smaller_than_the_window(void **state) {
    for (int kind = 0; kind < BOUNDARIES; kind++) {
        check_weighted(*state, (grid){2, {1, 1, 2}}, 1, kind);
        check_weighted(*state, (grid){1, {1, 1, 1}}, 2, kind);
    }
    check_weighted(*state, (grid){1, {2, 1, 2}}, 3, KILN_BOUNDARY_MIRROR);
    kiln_array *empty = kiln_zeros(*state, "float", KILN_SHAPE(0, 4));
    empty = kiln_stencil("float (const float w[3][3]) { return w[0][0]; }", KILN_WRAP, empty);
    assert_ok(kiln_eval(empty));
    assert_int_equal(kiln_shape_of(empty).dims[1], 4);
}

static void large_arrays_of_every_shape(void **state) {
    check_weighted(*state, (grid){1, {1, 1030, 1028}}, 2, KILN_BOUNDARY_FUNCTION);
    check_weighted(*state, (grid){1, {1, 1025, 1027}}, 2, KILN_BOUNDARY_MIRROR);
    check_weighted(*state, (grid){1, {1, 3, 900001}}, 2, KILN_BOUNDARY_CLAMP);
    check_weighted(*state, (grid){1, {1, 90001, 3}}, 2, KILN_BOUNDARY_WRAP);
    check_weighted(*state, (grid){2, {20, 50, 136}}, 3, KILN_BOUNDARY_MIRROR);
}

static void each_input_has_its_own_boundary(void **state) {
    grid g = {1, {1, 9, 13}};
    kiln_array *a = array_of(*state, g, 2, 0), *b = array_of(*state, g, 2, 5);
    float *got = read_floats(
        kiln_stencil("float (const float a[3][3], const float b[5], const float c[3][1], float d) {"
                     "  return a[0][2] + 32 * b[0] + 1024 * c[2][0] + 32768 * d; }",
                     KILN_WRAP, a, KILN_BOUNDED(b, KILN_MIRROR), KILN_BOUNDED(a, KILN_FILL(FILL)), b),
        size_of(g));
    for (int64_t at = 0; at < size_of(g); at++)
        assert_int_equal((int)got[at], neighbour(g, 0, KILN_BOUNDARY_WRAP, at, (int[]){0, -1, 1}) +
                                           32 * neighbour(g, 5, KILN_BOUNDARY_MIRROR, at, (int[]){0, 0, -2}) +
                                           1024 * neighbour(g, 0, KILN_BOUNDARY_FILL, at, (int[]){0, 1, 0}) +
                                           32768 * value_at(at, 5));
    free(got);
}

KILN_SHARED(
    cell_text, typedef struct {
        float mass;
        short tag;
        char flags[5];
    } cell;)

static void elements_may_be_structs(void **state) {
    grid g = {1, {1, 40, 70}};
    assert_ok(kiln_define(*state, cell_text));
    kiln_array *cells =
        kiln_map("cell (float x) { cell c = {x, (short)(2 * x), {0, 0, 0, 0, 1}}; return c; }",
                 array_of(*state, g, 2, 0));
    cell wall = {FILL, 2 * FILL, {0, 0, 0, 0, 1}};
    for (int step = 0; step < 2; step++)
        cells = kiln_stencil(
            "cell (const cell w[3][3]) {"
            "  cell c = w[0][1]; c.tag = w[1][2].tag; c.flags[4] += w[2][0].flags[4]; return c; }",
            KILN_FILL(KILN_VALUE(wall)), cells);
    cell got[40 * 70];
    assert_ok(kiln_read(cells, (void *)got, sizeof got));
    for (int64_t at = 0; at < size_of(g); at++) {
        assert_int_equal((int)got[at].mass, neighbour(g, 0, KILN_BOUNDARY_FILL, at, (int[]){0, -2, 0}));
        assert_int_equal(got[at].tag, 2 * neighbour(g, 0, KILN_BOUNDARY_FILL, at, (int[]){0, 0, 2}));
    }
    assert_int_equal(got[20 * 70 + 30].flags[4], 4);
}

static void producers_and_folds_fuse_with_it(void **state) {
    grid g = {1, {1, 1, 3000}};
    kiln_array *doubled = kiln_map("*", kiln_slice(array_of(*state, g, 1, 0), 1, KILN_END, KILN_END, -1), 2);
    kiln_array *jumps =
        kiln_stencil("float (const float w[3]) { return fabsf(w[2] - w[1]) + w[0]; }", KILN_CLAMP, doubled);
    uint64_t launches = kiln_stats_of(*state).launches;
    float total;
    assert_ok(kiln_read(kiln_sum(jumps, KILN_ALL), &total, sizeof total));
    assert_int_equal(kiln_stats_of(*state).launches - launches, 1);
    int wanted = 0;
    for (int64_t at = 0; at < size_of(g); at++)
        wanted += 2 * abs(neighbour(g, 0, KILN_BOUNDARY_CLAMP, at, (int[]){0, 0, -1}) - value_at(at, 0)) +
                  2 * neighbour(g, 0, KILN_BOUNDARY_CLAMP, at, (int[]){0, 0, 1});
    assert_int_equal((int)total, wanted);
}

static void a_smaller_window_input_broadcasts(void **state) {
    grid g = {1, {1, 6, 13}}, row = {1, {1, 1, 13}};
    float *got = read_floats(kiln_stencil("float (const float r[3], float a) { return r[0] + 32 * a; }",
                                          KILN_WRAP, array_of(*state, row, 1, 5), array_of(*state, g, 2, 0)),
                             size_of(g));
    for (int64_t at = 0; at < size_of(g); at++)
        assert_int_equal((int)got[at], value_at((at + 12) % 13, 5) + 32 * value_at(at, 0));
    free(got);
}

/* Each statement keeps its meaning, whether or not its product is fused with the sum. */
static void sums_of_products_mean_what_they_say(void **state) {
    assert_ok(kiln_define(*state, "#define ONE_MORE 1 + 2"));
    kiln_array *a =
        kiln_stencil("float (const float w[3], float k) {"
                     "  float s = 0; int n = 0; double d = 0; const float *p = &w[1];"
                     "  s += k * w[1]; s += 12 / k * w[1]; s += k * w[1] / 3; s += (k - 1) * (w[1] + 1);"
                     "  s += k * w[1] - 1; s += ONE_MORE * w[1]; s += w[1] * ONE_MORE; s += (const float)*p;"
                     "  n += 0.75f * w[1]; d += k * w[1]; d += 0.5 * w[1];"
                     "  if (k < 0) s += k * k; else s += 2 * k;"
                     "  return s + n + d; }",
                     KILN_CLAMP, kiln_cast(kiln_iota(*state, "int", KILN_SHAPE(3)), "float"), 3);
    float got[3];
    assert_ok(kiln_read(a, got, sizeof got));
    assert_int_equal((int)got[2], 6 + 8 + 2 + 6 + 5 + 5 + 4 + 2 + 1 + 6 + 1 + 6);

    a = kiln_stencil("float (const float w[3]) { float s = 0; s += 2 * w[oops]; return s; }", KILN_CLAMP, a);
    assert_int_equal(kiln_eval(a), KILN_ERROR_COMPILE);
    assert_error_has("s += 2 * w[oops];");
}

static void assert_refused(const kiln_array *made, const char *cause) {
    assert_null(made);
    assert_error_has(cause);
}

static void subscripts_that_only_look_outside_are_taken(void **state) {
    static const char text[] = KILN_C(int (const int w[3]) {
        struct { int w[5]; } s = {{1, 2, 3, 4, 5}};
        int sum = w[3 - 1] + w[-1 + 2] + s.w[4] + (int)(&w[3] - w);
        { int w[4] = {0, 0, 0, 100}; sum += w[3]; }
        return sum;
    });
    int got[2];
    assert_ok(
        kiln_read(kiln_stencil(text, KILN_CLAMP, kiln_iota(*state, "int", KILN_SHAPE(2))), got, sizeof got));
    assert_int_equal(got[0], 109);
    assert_int_equal(got[1], 110);
}

static void bad_input_is_refused(void **state) {
    static const char *const line = "float (const float w[3]) { return w[0]; }";
    kiln_array *a = kiln_zeros(*state, "float", KILN_SHAPE(8));
    assert_refused(kiln_stencil("float (const float w[4]) { return w[0]; }", KILN_CLAMP, a), "must be odd");
    assert_refused(kiln_stencil("float (const float w[4097]) { return w[0]; }", KILN_CLAMP, a),
                   "at most 4096");
    assert_refused(kiln_stencil("float (const float w[3][3]) { return 0; }", KILN_CLAMP, a), "has 2 axes");
    assert_refused(kiln_stencil("int (const int w[3]) { return w[0]; }", KILN_CLAMP, a), "it is int");
    assert_refused(kiln_stencil(line, KILN_CLAMP, a, a), "has 1 parameter,");
    assert_refused(kiln_stencil(line, KILN_FILL(a), a), "not an array");
    assert_refused(kiln_stencil(line, KILN_OUTSIDE("float (float x) { return x; }"), a), "as a boundary");
    assert_refused(kiln_stencil(line, KILN_OUTSIDE("int (int x) { return x; }"), a), "return float");
    assert_refused(kiln_stencil(line, KILN_OUTSIDE(NULL), a), "NULL");
    assert_refused(kiln_stencil_v(line, NULL, KILN__ARGS(a)), "the boundary is NULL");
    assert_refused(kiln_stencil_v(line, &(kiln_boundary){.kind = 7}, KILN__ARGS(a)), "no kind of boundary");
    assert_refused(kiln_map(line, a), "only kiln_stencil");
    assert_refused(kiln_stencil("int (const int w[3]) { return w[0]; }", KILN_FILL(0.5), kiln_cast(a, "int")),
                   "KILN_FILL");
    assert_refused(kiln_stencil("float (const float v[3], const float w[3]) { return 0; }", KILN_CLAMP, a,
                                kiln_zeros(*state, "float", KILN_SHAPE(9))),
                   "float[9]");
    assert_refused(kiln_stencil("float (float x, const float w[3]) { return x; }", KILN_CLAMP, a, 1),
                   "has 1 axes");
    assert_refused(kiln_stencil(line, KILN_OUTSIDE("float (int8_t x) { return x; }"),
                                kiln_zeros(*state, "float", KILN_SHAPE(200))),
                   "cannot hold");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_boundary_in_every_rank_with_a_batch),
        cmocka_unit_test(arrays_smaller_than_the_window),
        cmocka_unit_test(large_arrays_of_every_shape),
        cmocka_unit_test(each_input_has_its_own_boundary),
        cmocka_unit_test(elements_may_be_structs),
        cmocka_unit_test(producers_and_folds_fuse_with_it),
        cmocka_unit_test(a_smaller_window_input_broadcasts),
        cmocka_unit_test(sums_of_products_mean_what_they_say),
        cmocka_unit_test(subscripts_that_only_look_outside_are_taken),
        cmocka_unit_test(bad_input_is_refused),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
