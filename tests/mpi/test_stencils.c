/* Stencils on split arrays give one device's bits, with one exchange for several steps. */
#include "mpi/ranks.h"

static const char lopsided[] =
    "uint32_t (const uint32_t w[3][3]) { return w[0][0] + 3 * w[1][2] + 5 * w[2][1] + 7 * w[1][1]; }";
static const char outside[] = "uint32_t (int64_t i, int64_t j) { return 1000 * i + j; }";

typedef struct field {
    kiln_array *plain;
    kiln_mpi_array *split;
} field;

static field field_new(kiln_mpi *world, kiln_shape shape) {
    kiln_array *plain = scrambled_array(kiln_mpi_device(world), shape);
    return (field){plain, kiln_mpi_split(world, plain)};
}

static void take_steps(field *u, const char *fn, kiln_boundary boundary, int steps) {
    for (int t = 0; t < steps; t++) {
        kiln_set(&u->plain, kiln_stencil(fn, boundary, u->plain));
        kiln_mpi_set(&u->split, kiln_mpi_stencil(fn, boundary, u->split));
    }
}

static kiln_boundary boundary_number(int number) {
    const kiln_boundary all[] = {KILN_CLAMP, KILN_MIRROR, KILN_WRAP, KILN_FILL(77), KILN_OUTSIDE(outside)};
    return all[number];
}
enum { BOUNDARIES = 5 };

static uint64_t exchanges(kiln_mpi *world) { return kiln_mpi_stats_of(world).halo_exchanges; }

/* With 3 rows some parts are empty, and with 23 some are thinner than the halo. */
static void every_boundary_holds_on_every_split(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_set_halo_steps(world, 4);
    for (int split = 0; split < RANKS_SPLITS; split++) {
        ranks_use_split(world, split);
        for (int number = 0; number < 2 * BOUNDARIES; number++) {
            field u = field_new(world, KILN_SHAPE(number < BOUNDARIES ? 23 : 3, 9));
            take_steps(&u, lopsided, boundary_number(number % BOUNDARIES), 9);
            assert_same(u.split, u.plain);
        }
    }
}

static void one_exchange_serves_a_pass_of_several_steps(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    int ranks = kiln_mpi_ranks(world);
    kiln_mpi_set_halo_steps(world, 4);
    for (int number = 0; number < BOUNDARIES; number++) {
        field u = field_new(world, KILN_SHAPE(160, 256));
        take_steps(&u, lopsided, boundary_number(number), 4);
        assert_ok(kiln_mpi_eval(u.split));
        assert_ok(kiln_eval(u.plain));
        uint64_t launches = kiln_stats_of(dev).launches, before = exchanges(world);
        take_steps(&u, lopsided, boundary_number(number), 12);
        assert_ok(kiln_mpi_eval(u.split));
        assert_true(kiln_stats_of(dev).launches - launches <= 3);
        assert_int_equal(exchanges(world) - before, ranks > 1 ? 3 : 0);
        assert_same(u.split, u.plain);
    }
}

static void a_halo_is_as_deep_as_the_steps_need(void **state) {
    kiln_mpi *world = *state;
    int others = kiln_mpi_ranks(world) > 1;
    field u = field_new(world, KILN_SHAPE(200, 9));
    take_steps(&u, lopsided, KILN_WRAP, 1);
    assert_ok(kiln_mpi_eval(u.split));
    assert_int_equal(kiln_mpi_stats_of(world).bytes_sent, (size_t)others * 2 * 9 * sizeof(uint32_t));
    take_steps(&u, lopsided, KILN_WRAP, 100);
    assert_same(u.split, u.plain);
    assert_int_equal(exchanges(world), others * (1 + 5));

    take_steps(&u, "uint32_t (const uint32_t w[3]) { return w[0] + 3 * w[2]; }", KILN_WRAP, 3);
    take_steps(&u, "uint32_t (const uint32_t w[1][3]) { return w[0][0] + 3 * w[0][2]; }",
               KILN_OUTSIDE(outside), 2);
    assert_same(u.split, u.plain);
    assert_int_equal(exchanges(world), others * (1 + 5));
}

static void boundaries_mix_within_a_step_and_between_steps(void **state) {
    kiln_mpi *world = *state;
    const char *both = "uint32_t (const uint32_t a[3][3], const uint32_t b[5][1]) { return a[0][0] + 3 * "
                       "a[2][2] + 5 * b[0][0] + 7 * b[4][0]; }";
    for (int split = RANKS_EVEN; split <= RANKS_UNEVEN; split++) {
        ranks_use_split(world, split);
        field u = field_new(world, KILN_SHAPE(61, 9)), v = field_new(world, KILN_SHAPE(61, 9));
        for (int t = 0; t < 2 * BOUNDARIES; t++)
            take_steps(&u, lopsided, boundary_number(t * 3 % BOUNDARIES), 1);
        for (int t = 0; t < 4; t++) {
            kiln_boundary first = t < 2 ? KILN_MIRROR : KILN_OUTSIDE(outside);
            kiln_set(&v.plain, kiln_stencil(both, first, u.plain, KILN_BOUNDED(v.plain, KILN_WRAP)));
            kiln_mpi_set(&v.split,
                         kiln_mpi_stencil(both, first, u.split, KILN_MPI_BOUNDED(v.split, KILN_WRAP)));
        }
        assert_same(v.split, v.plain);
    }
}

static void coupled_fields_and_maps_share_an_exchange(void **state) {
    kiln_mpi *world = *state;
    const char *wave = "uint32_t (const uint32_t w[3], uint32_t old, uint32_t k, uint32_t t) { return k * "
                       "w[0] + 3 * w[2] - old + t; }";
    kiln_mpi_set_halo_steps(world, 6);
    ranks_use_split(world, RANKS_UNEVEN);
    field u = field_new(world, KILN_SHAPE(50)), old = field_new(world, KILN_SHAPE(50)),
          k = field_new(world, KILN_SHAPE(50));
    field total = field_new(world, KILN_SHAPE(50));
    for (int t = 0; t < 18; t++) {
        kiln_mpi_scope *scope = kiln_mpi_scope_begin(world);
        field next = {
            kiln_map("^", kiln_stencil(wave, KILN_CLAMP, u.plain, old.plain, k.plain, t), k.plain),
            kiln_mpi_map("^", kiln_mpi_stencil(wave, KILN_CLAMP, u.split, old.split, k.split, t), k.plain)};
        kiln_set(&total.plain, kiln_map("+", total.plain, next.plain));
        kiln_mpi_set(&total.split, kiln_mpi_map("+", total.split, next.split));
        kiln_set(&old.plain, u.plain);
        kiln_mpi_set(&old.split, u.split);
        u = (field){kiln_keep(next.plain), kiln_mpi_keep(next.split)};
        kiln_mpi_scope_end(scope);
    }
    assert_same(total.split, total.plain);
    assert_same(old.split, old.plain);
    assert_int_equal(exchanges(world), kiln_mpi_ranks(world) > 1 ? 3 : 0);
}

static void solids_take_struct_fills(void **state) {
    kiln_mpi *world = *state;
    const char *step =
        "uint2 (const uint2 w[3][3][3]) { return make_uint2(w[0][1][2].y + w[1][1][1].x, w[2][0][1].x); }";
    kiln_array *plain = kiln_map("uint2 (uint32_t x) { return make_uint2(x, ~x); }",
                                 scrambled_array(kiln_mpi_device(world), KILN_SHAPE(14, 3, 5)));
    field u = {plain, kiln_mpi_split(world, plain)};
    for (uint32_t t = 0; t < 3; t++) {
        struct {
            uint32_t x, y;
        } fill = {t, 9};
        take_steps(&u, step, KILN_FILL(KILN_VALUE(fill)), 1);
    }
    assert_same(kiln_mpi_field(u.split, "y"), kiln_field(u.plain, "y"));
}

/* Where a rank's rows are cut off, the window would hold the fill, and the index would be out of range. */
static void no_function_sees_a_spoiled_halo(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    const char *step = KILN_C(int (const int w[3], int i, kiln_view<int, 1> table) { return table(i == 0    ? w[2]
                                             : i == 39 ? w[0]
                                                       : (w[0] + w[2]) / 2);
    });
    kiln_array *table = kiln_reverse(kiln_iota(dev, "int", KILN_SHAPE(40)), 0),
               *places = kiln_iota(dev, "int", KILN_SHAPE(40));
    field u = {kiln_copy(places), kiln_mpi_split(world, places)};
    for (int t = 0; t < 5; t++) {
        kiln_set(&u.plain, kiln_stencil(step, KILN_FILL(-1000), u.plain, places, table));
        kiln_mpi_set(&u.split, kiln_mpi_stencil(step, KILN_FILL(-1000), u.split, places, table));
    }
    assert_same(u.split, u.plain);
    assert_ok(kiln_mpi_wait(world));
    assert_int_equal(exchanges(world), kiln_mpi_ranks(world) > 1);
}

static void a_waiting_step_keeps_what_it_was_given(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    const char *step = "uint32_t (uint32_t a, const uint32_t w[3]) { return GAIN * a + w[0] + 3 * w[2]; }";
    field u = field_new(world, KILN_SHAPE(12));
    kiln_array *side = scrambled_array(dev, KILN_SHAPE(12));
    for (uint32_t t = 0; t < 2; t++) {
        assert_ok(kiln_define(dev, t ? "#undef GAIN\n#define GAIN 7" : "#define GAIN 5"));
        kiln_set(&u.plain, kiln_stencil(step, KILN_WRAP, u.plain, side));
        kiln_mpi_set(&u.split, kiln_mpi_stencil(step, KILN_WRAP, u.split, side));
        assert_ok(kiln_write(side, ((uint32_t[12]){t, 9}), 12 * sizeof t));
    }
    assert_same(u.split, u.plain);
}

static void a_long_loop_of_floats_runs_in_flat_memory(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    const char *diffuse = "float (const float w[3][3]) { return w[1][1] + 0.1f * (w[0][1] + w[2][1] + "
                          "w[1][0] + w[1][2] - 4 * w[1][1]); }";
    const char *start = "float (int i, int j) { return (i * 7 + j * 3) % 11; }";
    kiln_shape shape = KILN_SHAPE(400, 64);
    kiln_mpi_set_halo_steps(world, 4);
    kiln_mpi_array *u = kiln_mpi_generate(world, shape, start);
    for (int t = 0; t < 140; t++)
        kiln_mpi_set(&u, kiln_mpi_stencil(diffuse, KILN_MIRROR, u));
    assert_ok(kiln_mpi_eval(u));
    assert_true(kiln_stats_of(dev).peak_bytes <
                5 * sizeof(float) * 64 * (400 / (size_t)kiln_mpi_ranks(world) + 8));
    kiln_array *plain = kiln_generate(dev, shape, start);
    for (int t = 0; t < 140; t++)
        kiln_set(&plain, kiln_stencil(diffuse, KILN_MIRROR, plain));
    assert_same(u, plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_boundary_holds_on_every_split),
                                       cmocka_unit_test(one_exchange_serves_a_pass_of_several_steps),
                                       cmocka_unit_test(a_halo_is_as_deep_as_the_steps_need),
                                       cmocka_unit_test(boundaries_mix_within_a_step_and_between_steps),
                                       cmocka_unit_test(coupled_fields_and_maps_share_an_exchange),
                                       cmocka_unit_test(solids_take_struct_fills),
                                       cmocka_unit_test(no_function_sees_a_spoiled_halo),
                                       cmocka_unit_test(a_waiting_step_keeps_what_it_was_given),
                                       cmocka_unit_test(a_long_loop_of_floats_runs_in_flat_memory)};
    return RUN_ON_RANKS(tests);
}
