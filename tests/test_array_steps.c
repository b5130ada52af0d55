/* Loops of stencil steps, which run several steps a pass, against the same steps evaluated one at a time. */
#include "support/support.h"

#include "runtime/device.h"

#include <stdlib.h>
#include <string.h>

#define FIVE_POINTS                                                                                          \
    "float (const float w[3][3], float k) {"                                                                 \
    "  return k * w[1][1] + 0.1f * (w[0][1] + w[2][1]) + 0.11f * w[1][0] - 0.09f * w[1][2]; }"
#define WIDE                                                                                                 \
    "float (const float w[5][5], float k) { float s = 0;"                                                    \
    "  for (int i = 0; i < 5; i++) for (int j = 0; j < 5; j++) s += w[i][j] * (1 + i + 5 * j);"              \
    "  return s * k / 200; }"
#define LINE                                                                                                 \
    "float (const float w[5], float k) { return k * w[2] + .1f * w[0] + .2f * w[1] - .1f * w[3] + .3f * "    \
    "w[4]; }"
#define SOLID                                                                                                \
    "float (const float w[3][3][3], float k) { return k * w[1][1][1] + .1f * w[0][1][1] + .05f * w[2][1][1]" \
    "  + .04f * w[1][0][1] + .03f * w[1][2][1] + .07f * w[1][1][0] + .06f * w[1][1][2] + .02f * w[0][0][2]"  \
    "  - .01f * w[2][2][0]; }"

typedef struct loop loop;
struct loop {
    const char *type;
    kiln_shape shape;
    int steps;
    void (*step)(const loop *l, kiln_array **u, kiln_array **v, int t);
    const char *fn;
    kiln_boundary boundary;
};

static int64_t size_of(kiln_shape shape) {
    int64_t size = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        size *= shape.dims[axis];
    return size;
}

/* Floats in [0, 4), or what they cast to. */
static kiln_array *noise(kiln_device *dev, const char *type, kiln_shape shape, uint32_t seed) {
    size_t count = (size_t)size_of(shape);
    float *values = malloc(count * sizeof *values);
    assert_made(values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)((seed = seed * 1664525U + 1013904223U) >> 8) / (1 << 22);
    kiln_array *floats = kiln_upload(dev, "float", shape, values, count * sizeof *values),
               *a = kiln_cast(floats, type);
    kiln_release(floats);
    free(values);
    assert_ok(kiln_eval(a));
    return a;
}

static void assert_same_bits(kiln_array *a, kiln_array *b, size_t element_bytes) {
    size_t bytes = (size_t)size_of(kiln_shape_of(a)) * element_bytes;
    char *got = malloc(2 * bytes), *wanted = got + bytes;
    assert_made(got);
    assert_ok(kiln_read(a, (void *)got, bytes));
    assert_ok(kiln_read(b, (void *)wanted, bytes));
    size_t same = 0;
    while (same < bytes && got[same] == wanted[same])
        same++;
    free(got);
    assert_int_equal(same / element_bytes, bytes / element_bytes);
}

/* Runs the loop both ways, and gives the launches that it takes when left alone. */
static int launches_of(kiln_device *dev, loop l) {
    kiln_scope *scope = kiln_scope_begin(dev);
    kiln_array *u[2], *v[2];
    uint64_t before = 0;
    for (int lazy = 0; lazy < 2; lazy++) {
        u[lazy] = noise(dev, l.type, l.shape, 1);
        v[lazy] = noise(dev, l.type, l.shape, 2);
        before = kiln_stats_of(dev).launches;
        for (int t = 0; t < l.steps; t++) {
            l.step(&l, &u[lazy], &v[lazy], t);
            if (!lazy || t == l.steps - 1)
                assert_ok(kiln_eval(u[lazy], v[lazy]));
        }
    }
    int launches = (int)(kiln_stats_of(dev).launches - before);
    size_t bytes = strcmp(l.type, "uint8_t") == 0 ? 1 : strcmp(l.type, "double") == 0 ? 8 : 4;
    assert_same_bits(u[1], u[0], bytes);
    assert_same_bits(v[1], v[0], bytes);
    assert_ok(kiln_scope_end(scope));
    return launches;
}

static void assert_joined(kiln_device *dev, loop l) { assert_in_range(launches_of(dev, l), 1, l.steps / 2); }

static void plain_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    (void)v;
    kiln_set(u, kiln_stencil_v(l->fn, &l->boundary, KILN__ARGS(*u, 0.6f + 0.001f * (float)t)));
}

enum { BOUNDARIES = 5 };

static kiln_boundary boundary_at(int i, int axes) {
    static const char *const outside[] = {
        "float (int64_t x) { return x % 7; }", "float (int64_t y, int64_t x) { return (3 * y + x) % 7; }",
        "float (int64_t z, int64_t y, int64_t x) { return (5 * z + 3 * y + x) % 7; }"};
    return (kiln_boundary[]){KILN_CLAMP, KILN_MIRROR, KILN_WRAP, KILN_FILL(1.5f),
                             KILN_OUTSIDE(outside[axes - 1])}[i];
}

static void lines_with_every_boundary(void **state) {
    for (int i = 0; i < BOUNDARIES; i++)
        assert_joined(*state, (loop){"float", i % 2 ? KILN_SHAPE(2, 4400) : KILN_SHAPE(4401), 4, plain_step,
                                     LINE, boundary_at(i, 1)});
}

static void small_grids_with_every_boundary(void **state) {
    const kiln_device *dev = *state;
    for (int i = 0; i < BOUNDARIES; i++) {
        assert_joined(*state,
                      (loop){"float", KILN_SHAPE(2, 70, 131), 4, plain_step, FIVE_POINTS, boundary_at(i, 2)});
        assert_joined(
            *state, (loop){"float", KILN_SHAPE(2, 21, dev->traits.skeletons == KILN__GPU_SKELETONS ? 37 : 67),
                           4, plain_step, FIVE_POINTS, boundary_at(i, 2)});
    }
}

static void large_grids_with_every_boundary(void **state) {
    for (int i = 0; i < BOUNDARIES; i++)
        assert_joined(*state, (loop){"float", KILN_SHAPE(2, 500, 1100 + i % 2), 2, plain_step, WIDE,
                                     boundary_at(i, 2)});
}

static void solids_with_every_boundary(void **state) {
    const kiln_device *dev = *state;
    int64_t depth = dev->traits.host_memory ? 13 : 199;
    for (int i = 0; i < BOUNDARIES; i++)
        assert_joined(*state, (loop){"float", KILN_SHAPE(2, depth, 41, 140 + i % 2), 2, plain_step, SOLID,
                                     boundary_at(i, 3)});
}

/* Two coupled fields, with rolls both ways along the last two axes, one of them a roll of a roll. */
static void rolled_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    kiln_array *sides = kiln_map(l->fn, kiln_roll(*u, -1, 1), kiln_roll(*u, -1, -2), kiln_roll(*u, -2, 1), t);
    kiln_array *next = kiln_map(l->fn, sides, kiln_roll(kiln_roll(*v, -2, -1), -1, -1), *u, 1);
    kiln_set(v, kiln_map("-", *v, kiln_roll(*u, -2, -1)));
    kiln_set(u, next);
}

static void short_rolls_are_steps_too(void **state) {
    const kiln_device *dev = *state;
    const kiln_shape shapes[] = {KILN_SHAPE(70, 131), KILN_SHAPE(2, 500, 1100), KILN_SHAPE(3, 2)};
    for (int i = 0; i < 3; i++) {
        loop l = {
            "uint32_t",
            shapes[i],
            4,
            rolled_step,
            "uint32_t (uint32_t a, uint32_t b, uint32_t c, uint32_t d) { return 3 * a + 5 * b + 7 * c + d; }",
            KILN_WRAP};
        assert_in_range(launches_of(*state, l), 1,
                        dev->traits.skeletons == KILN__GPU_SKELETONS && i < 2 ? 2 : 8);
    }
}

static void functions_of_the_maths_library(void **state) {
    static const char *const fn =
        "float (const float w[3][3], float k) {"
        "  return expf(-k * w[0][1]) + sinf(w[1][0]) / sqrtf(1 + w[1][2] * w[1][2]) + tanhf(w[2][1]); }";
    assert_in_range(launches_of(*state, (loop){"float", KILN_SHAPE(67, 131), 2, plain_step, fn, KILN_CLAMP}),
                    1, 2);
}

static void strips_of_any_shape(void **state) {
    assert_joined(*state, (loop){"float", KILN_SHAPE(3, 350001), 3, plain_step, FIVE_POINTS, KILN_MIRROR});
    assert_joined(*state, (loop){"float", KILN_SHAPE(14001, 75), 3, plain_step, FIVE_POINTS, KILN_MIRROR});
    assert_int_equal(
        launches_of(*state, (loop){"float", KILN_SHAPE(5000, 3), 3, plain_step, FIVE_POINTS, KILN_MIRROR}),
        3);
}

static int64_t extent_below(uint32_t *seed, int64_t limit) {
    *seed = *seed * 1664525U + 1013904223U;
    return 2 + (*seed >> 8) % (limit - 2);
}

/* Tiles meet the edges in every way. A GPU sweeps only large grids, so those are left to a real one. */
static void seeded_shapes(void **state) {
    kiln_device *dev = *state;
    uint32_t seed = 1;
    for (int i = 0; i < (dev->traits.host_memory ? 16 : 60); i++) {
        kiln_boundary boundary = i % 2 ? KILN_MIRROR : KILN_WRAP;
        int64_t height = extent_below(&seed, 100), width = extent_below(&seed, 300);
        launches_of(dev, (loop){"float", KILN_SHAPE(height, width), 3, plain_step, FIVE_POINTS, boundary});
        int64_t depth = extent_below(&seed, 12),
                batch = (dev->traits.host_memory ? 1 << 15 : 1 << 21) / (depth * height * width) + 1;
        launches_of(dev,
                    (loop){"float", KILN_SHAPE(batch, depth, height, width), 2, plain_step, SOLID, boundary});
        if (!dev->traits.host_memory)
            launches_of(dev, (loop){"float", KILN_SHAPE((1 << 20) / (height * width) + 1, height, width), 3,
                                    plain_step, WIDE, boundary});
    }
}

static void a_long_loop_is_one_kernel_and_two_buffers(void **state) {
    kiln_device *dev = *state;
    int64_t side = dev->traits.host_memory ? 96 : 2048;
    kiln_array *u = noise(dev, "float", KILN_SHAPE(side, side), 1);
    kiln_stats before = kiln_stats_of(dev);
    for (int t = 0; t < 240; t++)
        kiln_set(&u, kiln_stencil(FIVE_POINTS, KILN_CLAMP, u, 0.5f + 0.001f * (float)t));
    assert_ok(kiln_eval(u));
    kiln_stats after = kiln_stats_of(dev);
    assert_in_range(after.launches - before.launches, 1, dev->traits.host_memory ? 60 : 24);
    assert_in_range(after.compiles - before.compiles, 0, 1);
    /* A small loop also has a workspace, which keeps its addresses steady. */
    assert_in_range(after.peak_bytes - before.peak_bytes, 0,
                    side * side * 4 * (side < 1024 ? 3 : 1) + side * side);
    assert_joined(dev, (loop){"float", KILN_SHAPE(side, side), 127, plain_step, FIVE_POINTS, KILN_CLAMP});
}

/* Large enough to be swept on a GPU. */
#define GRID KILN_SHAPE(1030, 1028)

static void wave_step(const loop *l, kiln_array **u, kiln_array **previous, int t) {
    kiln_array *next = kiln_stencil_v(
        "double (const double w[3][3], double before, double c) {"
        "  return 2 * w[1][1] - before + c * (w[0][1] + w[2][1] + w[1][0] + w[1][2] - 4 * w[1][1]); }",
        &l->boundary, KILN__ARGS(*u, *previous, 0.2 + 0.001 * t));
    kiln_set(previous, kiln_copy(*u));
    kiln_set(u, next);
}

static void a_wave_keeps_both_fields(void **state) {
    assert_joined(*state, (loop){"double", GRID, 4, wave_step, NULL, KILN_FILL(0)});
}

static void reaction_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    static const char *const fn =
        "float (const float a[3][3], const float b[3][3], float k) {"
        "  return k * (a[0][1] + a[2][1] + a[1][0] + b[1][2]) - .01f * a[1][1] * b[0][0]; }";
    (void)l, (void)t;
    kiln_array *next = kiln_stencil(fn, KILN_CLAMP, *u, KILN_BOUNDED(*v, KILN_FILL(2)), 0.2f);
    kiln_set(v, kiln_stencil(fn, KILN_MIRROR, *v, KILN_BOUNDED(*u, KILN_CLAMP), 0.25f));
    kiln_set(u, next);
}

static void two_fields_read_each_other(void **state) {
    assert_joined(*state, (loop){"float", GRID, 4, reaction_step, NULL, KILN_CLAMP});
}

/* Such a loop is evaluated on the way, between the two fields of one step. */
static void long_loops_of_two_fields_repeat_no_steps(void **state) {
    for (int wave = 0; wave < 2; wave++) {
        loop l = {wave ? "double" : "float",
                  KILN_SHAPE(96, 96),
                  96,
                  wave ? wave_step : reaction_step,
                  NULL,
                  KILN_CLAMP};
        int in_one_go = launches_of(*state, l);
        l.steps *= 4;
        assert_in_range(launches_of(*state, l), 1, 5 * in_one_go + 4);
    }
}

/* Each field follows from the other's newest values, by a function of its own. */
static void leapfrog_step(const loop *l, kiln_array **e, kiln_array **h, int t) {
    (void)l, (void)t;
    kiln_set(e, kiln_stencil("float (float e, const float h[3]) { return e + .5f * (h[1] - h[0]); }",
                             KILN_WRAP, *e, *h));
    kiln_set(h, kiln_stencil("float (float h, const float e[3]) { return h + .5f * (e[2] - e[1]); }",
                             KILN_WRAP, *h, *e));
}

static void functions_alternate(void **state) {
    assert_joined(*state, (loop){"float", KILN_SHAPE(5000), 12, leapfrog_step, NULL, KILN_WRAP});
}

/* `v` stays as it is: it is read by value, by window, and as a row that broadcasts. */
static void side_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    (void)t;
    kiln_set(u, kiln_stencil_v(
                    "float (const float w[3][3], float source, const float k[3][1], float row) {"
                    "  return .05f * (k[0][0] * w[0][1] + k[2][0] * w[2][1] + row * w[1][2]) + source; }",
                    &l->boundary, KILN__ARGS(*u, *v, *v, kiln_slice(*v, 0, 7, 8, 1))));
}

static void side_inputs(void **state) {
    assert_joined(*state, (loop){"float", GRID, 4, side_step, NULL, KILN_CLAMP});
}

static void life_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    (void)v, (void)t;
    kiln_set(u, kiln_stencil_v(
                    "uint8_t (const uint8_t w[3][3]) { int n = (w[0][0] & 1) + (w[0][1] & 1) + (w[0][2] & 1)"
                    "  + (w[1][0] & 1) + (w[1][2] & 1) + (w[2][0] & 1) + (w[2][1] & 1) + (w[2][2] & 1);"
                    "  return n == 3 || (n == 2 && (w[1][1] & 1)); }",
                    &l->boundary, KILN__ARGS(*u)));
}

static void life_on_bytes(void **state) {
    assert_joined(*state, (loop){"uint8_t", KILN_SHAPE(1025, 1027), 3, life_step, NULL, KILN_WRAP});
}

/* The lookup is in range only for neighbours of the same step. */
static void lookup_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    if (t == 0)
        kiln_set(u, kiln_map("int (int x) { return x + 1000; }", *u));
    kiln_set(u, kiln_stencil_v("int (const int w[3][3], kiln_view<int, 2> table, int level) {"
                               "  return level + 1000 + table(w[0][0] - level, w[2][2] - level); }",
                               &l->boundary, KILN__ARGS(*u, *v, 1000 * (t + 1))));
}

static void functions_see_only_real_values(void **state) {
    assert_joined(*state, (loop){"int", GRID, 4, lookup_step, NULL, KILN_MIRROR});
    assert_joined(*state, (loop){"int", KILN_SHAPE(45, 77), 4, lookup_step, NULL, KILN_CLAMP});
}

static void mapped_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    static const char *const pair =
        "float2 (const float w[3][3]) { return make_float2(w[0][1] + w[1][0], w[2][2]); }";
    (void)v;
    if (t == 0)
        kiln_set(u, kiln_map("+", *u, 1));
    kiln_array *both = kiln_stencil_v(pair, &l->boundary, KILN__ARGS(*u));
    kiln_set(u, kiln_map("-", kiln_field(both, "x"), kiln_field(both, "y")));
    if (t == l->steps - 1)
        kiln_set(u, kiln_map("*", *u, 3));
}

static void maps_before_between_and_after_cost_no_pass(void **state) {
    assert_int_equal(
        launches_of(*state, (loop){"float", KILN_SHAPE(90, 100), 3, mapped_step, NULL, KILN_CLAMP}), 1);
}

static void sampled_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    plain_step(l, u, v, t);
    if (t == 1)
        kiln_set(v, kiln_map("-", kiln_transpose(*u), kiln_max(*u, KILN_ALL)));
}

static void an_intermediate_is_read_elsewhere(void **state) {
    assert_in_range(
        launches_of(*state, (loop){"float", KILN_SHAPE(96, 96), 8, sampled_step, FIVE_POINTS, KILN_CLAMP}), 3,
        5);
}

static void mixed_step(const loop *l, kiln_array **u, kiln_array **v, int t) {
    (void)l, (void)t;
    kiln_set(u, kiln_stencil(
                    "float (const float a[3], const float b[3]) { return .5f * a[0] + .3f * b[2] - b[0]; }",
                    KILN_WRAP, *u, KILN_BOUNDED(*v, KILN_CLAMP)));
}

static void wrapping_only_some_inputs_is_right(void **state) {
    assert_in_range(launches_of(*state, (loop){"float", KILN_SHAPE(999), 4, mixed_step, NULL, KILN_WRAP}), 1,
                    4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_with_every_boundary),
        cmocka_unit_test(small_grids_with_every_boundary),
        cmocka_unit_test(large_grids_with_every_boundary),
        cmocka_unit_test(solids_with_every_boundary),
        cmocka_unit_test(short_rolls_are_steps_too),
        cmocka_unit_test(functions_of_the_maths_library),
        cmocka_unit_test(strips_of_any_shape),
        cmocka_unit_test(seeded_shapes),
        cmocka_unit_test(a_long_loop_is_one_kernel_and_two_buffers),
        cmocka_unit_test(a_wave_keeps_both_fields),
        cmocka_unit_test(two_fields_read_each_other),
        cmocka_unit_test(long_loops_of_two_fields_repeat_no_steps),
        cmocka_unit_test(functions_alternate),
        cmocka_unit_test(side_inputs),
        cmocka_unit_test(life_on_bytes),
        cmocka_unit_test(functions_see_only_real_values),
        cmocka_unit_test(maps_before_between_and_after_cost_no_pass),
        cmocka_unit_test(an_intermediate_is_read_elsewhere),
        cmocka_unit_test(wrapping_only_some_inputs_is_right),
    };
    return RUN_ON_EACH_DEVICE(tests);
}
