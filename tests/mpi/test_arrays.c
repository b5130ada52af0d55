/* Operations on split arrays give what one device gives, however the rows are shared out. */
#include "mpi/ranks.h"

#include "mpi/world.h"
#include "support/affine.h"

#include <math.h>

#define EACH_SPLIT(world)                                                                                    \
    for (int split = 0; split < RANKS_SPLITS && (ranks_use_split(world, split), true); split++)

static kiln_array *affine_array(kiln_device *dev, kiln_shape shape, const affine *values) {
    return kiln_upload(dev, "affine", shape, values, (size_t)elements_in(shape) * sizeof *values);
}

static void rows_go_from_and_to_any_root(void **state) {
    kiln_mpi *world = *state;
    int rank = kiln_mpi_rank(world);
    uint32_t values[37][3], back[37][3];
    for (int i = 0; i < 37 * 3; i++)
        values[i / 3][i % 3] = scrambled(i);
    EACH_SPLIT(world)
        for (int root = KILN_MPI_EVERY_RANK; root < kiln_mpi_ranks(world); root++) {
            bool has = root == rank || root == KILN_MPI_EVERY_RANK;
            kiln_mpi_array *a = kiln_mpi_upload_from(root, world, "uint32_t", KILN_SHAPE(37, 3),
                                                     has ? values : NULL, has ? sizeof values : 0);
            int64_t first = kiln_mpi_first_row(a, rank), end = kiln_mpi_first_row(a, rank + 1);
            kiln_array *part = kiln_mpi_part(a);
            assert_shape(part, end - first, 3);
            assert_elements(uint32_t, part, scrambled(3 * first + i));
            memset(back, 0, sizeof back);
            assert_ok(kiln_mpi_read_to(root, a, has ? back : NULL, has ? sizeof back : 0));
            assert_true(!has || memcmp(back, values, sizeof back) == 0);

            double one = has ? 2.5 : 0;
            kiln_mpi_array *single =
                kiln_mpi_upload_from(root, world, "double", KILN_SHAPE(), &one, sizeof one);
            assert_elements(double, kiln_mpi_whole(single), 2.5);
        }
}

static void parts_are_even_or_as_chosen(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    int rank = kiln_mpi_rank(world), ranks = kiln_mpi_ranks(world), rows = ranks * (ranks + 1) / 2;
    kiln_mpi_array *even = kiln_mpi_split(world, kiln_iota(dev, "int", KILN_SHAPE(3 * ranks + 1)));
    assert_in_range(kiln_shape_of(kiln_mpi_part(even)).dims[0], 3, 4);

    kiln_mpi_set_shares(world, (size_t)ranks, (int64_t[]){1, 2, 3, 4});
    kiln_mpi_array *chosen = kiln_mpi_generate(world, KILN_SHAPE(rows), "int (int i) { return i; }");
    assert_shape(kiln_mpi_part(chosen), rank + 1);

    kiln_mpi_set_shares(world, 0, NULL);
    kiln_array *all = kiln_iota(dev, "int", KILN_SHAPE(rows));
    const char *late = "bool (int i) { return i > 1; }";
    kiln_mpi_array *joined = kiln_mpi_join(world, kiln_filter(late, kiln_mpi_part(chosen)));
    assert_same(joined, kiln_filter(late, all));
    kiln_mpi_array *balanced = kiln_mpi_balance(joined);
    assert_same(balanced, kiln_filter(late, all));
    assert_int_equal(kiln_mpi_first_row(balanced, rank), kiln_mpi_shape_of(joined).dims[0] * rank / ranks);
}

static void maps_broadcast_and_gather_as_needed(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    const char *place = "uint32_t (int i, int64_t j, uint32_t k, uint32_t x) { return 100 * i + j + k * x; }";
    const char *mix = "uint32_t (uint32_t a, uint32_t b, uint32_t c, kiln_view<uint32_t, 1> v) { return a * "
                      "b + c + v(a % 5); }";
    kiln_array *grid = scrambled_array(dev, KILN_SHAPE(29, 5)), *row = scrambled_array(dev, KILN_SHAPE(5));
    kiln_array *column = scrambled_array(dev, KILN_SHAPE(29, 1));
    kiln_mpi_array *even = kiln_mpi_split(world, grid);
    EACH_SPLIT(world) {
        kiln_mpi_array *made = kiln_mpi_generate(world, KILN_SHAPE(29, 5), place, 7, even);
        kiln_array *wanted = kiln_generate(dev, KILN_SHAPE(29, 5), place, 7, grid);
        assert_same(made, wanted);
        kiln_mpi_array *split_row = kiln_mpi_split(world, row);
        assert_same(kiln_mpi_map(mix, made, column, split_row, split_row),
                    kiln_map(mix, wanted, column, row, row));
        assert_same(kiln_mpi_map("+", even, made), kiln_map("+", grid, wanted));
        assert_same(kiln_mpi_map("+", grid, split_row), kiln_map("+", grid, row));
        kiln_array *noise = kiln_random_uniform(dev, "uint32_t", KILN_SHAPE(29, 5), 3);
        assert_same(kiln_mpi_split(world, noise), noise);
    }
    assert_ok(kiln_define(dev, "typedef struct { uint32_t of[2]; } pair;"));
    const char *twice = "pair (uint32_t x) { return (pair){{x, 2 * x}}; }";
    assert_same(kiln_mpi_cast(kiln_mpi_field(kiln_mpi_map(twice, even), "of"), "uint8_t"),
                kiln_cast(kiln_field(kiln_map(twice, grid), "of"), "uint8_t"));
}

static void local_work_is_lazy_and_fuses(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    kiln_mpi_array *x = kiln_mpi_generate(world, KILN_SHAPE(1000), "int (int i) { return i; }");
    for (int i = 0; i < 5; i++)
        kiln_mpi_set(&x, kiln_mpi_map("+", x, 2));
    assert_int_equal(kiln_stats_of(dev).launches, 0);
    assert_ok(kiln_mpi_eval(x));
    assert_int_equal(kiln_stats_of(dev).launches, 1);
    assert_int_equal(kiln_mpi_stats_of(world).bytes_sent, 0);
    assert_true(kiln_stats_of(dev).peak_bytes < 4000 / (size_t)kiln_mpi_ranks(world) + 1024);
}

static void folds_and_scans_keep_rank_order(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    assert_ok(kiln_define(dev, affine_source));
    const affine init = {3, 5};
    affine wanted[1026];
    EACH_SPLIT(world)
        for (int length = 0; length <= 1025; length = length < 2 ? length + 2 : length + 1023) {
            affine *values = affine_random(length, split);
            kiln_mpi_array *a =
                kiln_mpi_upload(world, "affine", KILN_SHAPE(length), values, (size_t)length * sizeof *values);
            for (int mode = 0; mode < 8; mode++) {
                const affine *start = mode % 4 == 3 ? NULL : &init; /* 3 is inclusive, with no init */
                int real = start ? mode : mode - 3;
                int64_t count = affine_scan(values, length, 1, start, real, wanted);
                assert_same(kiln_mpi_scan(affine_then, start ? KILN_VALUE(init) : KILN_NONE, a, 0, real),
                            affine_array(dev, KILN_SHAPE(count), wanted));
            }
            affine_scan(values, length, 1, &init, KILN_WITH_TOTAL, wanted);
            assert_same(kiln_mpi_fold(affine_then, KILN_VALUE(init), a, 0),
                        affine_array(dev, KILN_SHAPE(), &wanted[length]));
            free(values);
        }
}

static void folds_and_scans_go_along_any_axis(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    assert_ok(kiln_define(dev, affine_source));
    affine *values = affine_random(35L * 7, 1);
    kiln_array *plain = affine_array(dev, KILN_SHAPE(35, 7), values);
    const int axes[] = {KILN_ALL, -2, 1};
    kiln_array *inits[] = {affine_array(dev, KILN_SHAPE(), values), affine_array(dev, KILN_SHAPE(7), values),
                           affine_array(dev, KILN_SHAPE(35), values)};
    free(values);
    EACH_SPLIT(world) {
        world->small_bytes = split % 2 ? 16 : 1 << 20; /* both ways to join partial results */
        kiln_mpi_array *a = kiln_mpi_split(world, plain);
        for (int i = 0; i < 3; i++) {
            kiln_mpi_array *init = kiln_mpi_split(world, inits[i]);
            assert_same(kiln_mpi_fold(affine_then, init, a, axes[i]),
                        kiln_fold(affine_then, inits[i], plain, axes[i]));
            assert_same(kiln_mpi_scan(affine_then, inits[i], a, axes[i], KILN_WITH_TOTAL),
                        kiln_scan(affine_then, inits[i], plain, axes[i], KILN_WITH_TOTAL));
        }
    }
}

static void assert_close(kiln_mpi_array *found, kiln_array *wanted) {
    assert_string_equal(kiln_mpi_type_of(found), kiln_type_of(wanted));
    double *a = read_all(kiln_cast(kiln_mpi_whole(found), "double"), sizeof *a);
    double *b = read_all(kiln_cast(wanted, "double"), sizeof *b);
    for (int64_t i = 0; i < elements_in(kiln_shape_of(wanted)); i++)
        assert_true(fabs(a[i] - b[i]) <= 1e-5 * fabs(b[i]));
    free(a);
    free(b);
}

static void named_reductions_match(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    float values[40][3];
    for (int i = 0; i < 120; i++)
        values[i / 3][i % 3] = 1e6f + (float)(scrambled(i) % 5); /* ties, and a spread far below the mean */
    kiln_array *plain = kiln_upload(dev, "float", KILN_SHAPE(40, 3), values, sizeof values);
    values[21][1] = values[38][1] = NAN;
    kiln_array *spoiled = kiln_upload(dev, "float", KILN_SHAPE(40, 3), values, sizeof values);
    kiln_array *bytes = kiln_cast(scrambled_array(dev, KILN_SHAPE(40, 3)), "uint8_t");
    kiln_array *rare = kiln_map("bool (uint8_t x) { return x < 6; }", bytes);
    assert_ok(kiln_eval(bytes, rare));
    for (int split = RANKS_UNEVEN; split <= RANKS_GAPS; split++) {
        ranks_use_split(world, split);
        kiln_mpi_array *a = kiln_mpi_split(world, plain), *with_nan = kiln_mpi_split(world, spoiled);
        assert_close(kiln_mpi_mean(a, KILN_ALL), kiln_mean(plain, KILN_ALL));
        assert_close(kiln_mpi_variance(a, 0), kiln_variance(plain, 0));
        assert_same(kiln_mpi_min(a, 0), kiln_min(plain, 0));
        assert_same(kiln_mpi_max(a, 0), kiln_max(plain, 0));
        assert_same(kiln_mpi_argmin(with_nan, 0), kiln_argmin(spoiled, 0));
        assert_same(kiln_mpi_argmax(a, KILN_ALL), kiln_argmax(plain, KILN_ALL));
        assert_same(kiln_mpi_sum(kiln_mpi_split(world, bytes), KILN_ALL), kiln_sum(bytes, KILN_ALL));
        assert_same(kiln_mpi_any(kiln_mpi_split(world, rare), 0), kiln_any(rare, 0));
        assert_same(kiln_mpi_all(kiln_mpi_split(world, bytes), 0), kiln_all(bytes, 0));
        assert_same(kiln_mpi_argmax(a, 1), kiln_argmax(plain, 1));
    }
    /* Each rank's sum is beyond a half, and the whole is not. */
    kiln_array *halves =
        kiln_generate(dev, KILN_SHAPE(40), "half (int i) { return half(i < 20 ? 60000.f : -60000.f); }");
    assert_same(kiln_mpi_sum(kiln_mpi_split(world, halves), 0), kiln_sum(halves, 0));
    assert_same(kiln_mpi_argmin(kiln_mpi_split(world, halves), 0), kiln_argmin(halves, 0));
}

static void scatters_count_the_base_once(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    enum { UPDATES = 90, BINS = 64 };
    const char *const functions[] = {"+", "max",
                                     "uint32_t (uint32_t a, uint32_t b) { return a * b + a + b; }"};
    uint32_t bins[UPDATES];
    bool kept[UPDATES];
    for (int i = 0; i < UPDATES; i++)
        bins[i] = (kept[i] = i % 7) ? scrambled(i) % BINS : 1000;
    kiln_array *indices = kiln_upload(dev, "uint32_t", KILN_SHAPE(UPDATES), bins, sizeof bins);
    kiln_array *mask = kiln_upload(dev, "bool", KILN_SHAPE(UPDATES), kept, sizeof kept);
    kiln_array *values = scrambled_array(dev, KILN_SHAPE(UPDATES, 2)),
               *base = scrambled_array(dev, KILN_SHAPE(BINS, 2));
    kiln_array *inside = kiln_map("&", indices, BINS - 1), *counts = scrambled_array(dev, KILN_SHAPE(BINS));
    assert_ok(kiln_eval(inside));
    EACH_SPLIT(world) {
        world->small_bytes = split % 2 ? 16 : 1 << 20;
        kiln_mpi_array *own = kiln_mpi_split(world, indices), *own_inside = kiln_mpi_split(world, inside);
        for (int i = 0; i < 3; i++)
            assert_same(kiln_mpi_scatter_if(functions[i], kiln_mpi_split(world, base), own, values, mask),
                        kiln_scatter_if(functions[i], base, indices, values, mask));
        assert_same(kiln_mpi_scatter("+", counts, own_inside, 1), kiln_scatter("+", counts, inside, 1));
        assert_same(kiln_mpi_scatter("replace", counts, own_inside, 9),
                    kiln_scatter("replace", counts, inside, 9));
    }
}

static void long_runs_go_as_several_messages(void **state) {
    kiln_mpi *world = *state;
    world->most_bytes = 100;
    uint32_t values[999], back[999];
    for (int i = 0; i < 999; i++)
        values[i] = scrambled(i);
    ranks_use_split(world, RANKS_UNEVEN);
    kiln_mpi_array *a = kiln_mpi_upload_from(0, world, "uint32_t", KILN_SHAPE(333, 3), values, sizeof values);
    ranks_use_split(world, RANKS_EVEN);
    assert_ok(kiln_mpi_read(kiln_mpi_balance(a), back, sizeof back));
    assert_memory_equal(back, values, sizeof back);
    assert_elements(uint32_t, kiln_mpi_whole(a), values[i]);
}

static void scopes_and_loops_hold_no_memory(void **state) {
    kiln_mpi *world = *state;
    kiln_device *dev = kiln_mpi_device(world);
    kiln_mpi_array *x = kiln_mpi_generate(world, KILN_SHAPE(1 << 16), "int (int i) { return i; }"),
                   *kept = NULL;
    for (int step = 0; step < 600; step++) {
        kiln_mpi_scope *scope = kiln_mpi_scope_begin(world);
        kiln_mpi_array *next = kiln_mpi_map("+", x, 1);
        if (step % 120 == 0)
            assert_made(kiln_mpi_part(next));
        kiln_mpi_set(&x, next);
        kept = step == 599 ? kiln_mpi_keep(kiln_mpi_min(x, 0)) : NULL;
        kiln_mpi_scope_end(scope);
    }
    assert_elements(int, kiln_mpi_whole(kept), 600);
    assert_true(kiln_stats_of(dev).peak_bytes <= (3 * sizeof(int) << 16) / (size_t)kiln_mpi_ranks(world));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rows_go_from_and_to_any_root),
                                       cmocka_unit_test(parts_are_even_or_as_chosen),
                                       cmocka_unit_test(maps_broadcast_and_gather_as_needed),
                                       cmocka_unit_test(local_work_is_lazy_and_fuses),
                                       cmocka_unit_test(folds_and_scans_keep_rank_order),
                                       cmocka_unit_test(folds_and_scans_go_along_any_axis),
                                       cmocka_unit_test(named_reductions_match),
                                       cmocka_unit_test(scatters_count_the_base_once),
                                       cmocka_unit_test(long_runs_go_as_several_messages),
                                       cmocka_unit_test(scopes_and_loops_hold_no_memory)};
    return RUN_ON_RANKS(tests);
}
