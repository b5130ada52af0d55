/* What goes wrong on one rank, the last, is one error on all, and the world works afterwards. */
#include "mpi/ranks.h"

#include <kiln/extend.h>
#include <stdio.h>
#include <string.h>

static const char smooth[] = "int (const int w[3]) { return w[0] + w[2] - w[1]; }";

static bool is_last(kiln_mpi *world) { return kiln_mpi_rank(world) == kiln_mpi_ranks(world) - 1; }

static kiln_mpi_array *counting(kiln_mpi *world, int64_t length) {
    return kiln_mpi_generate(world, KILN_SHAPE(length), "int (int i) { return i; }");
}

static kiln_status total_of(kiln_mpi_array *a, int *total) {
    return kiln_mpi_read(kiln_mpi_fold("+", 0, a, 0), total, sizeof *total);
}

static void assert_works(kiln_mpi_array *twenty) {
    int total;
    assert_ok(total_of(twenty, &total));
    assert_int_equal(total, 190);
}

static void assert_one_error(kiln_status found, kiln_status wanted, const char *part) {
    char first[1024];
    snprintf(first, sizeof first, "%s", kiln_error());
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
    assert_error_has(first);
    assert_error_has(part);
    assert_int_equal(found, wanted);
}

static void assert_last_failed(kiln_mpi *world, kiln_status found, kiln_status wanted, const char *part) {
    assert_one_error(found, wanted, part);
    char start[32];
    snprintf(start, sizeof start, "rank %d: ", kiln_mpi_ranks(world) - 1);
    assert_memory_equal(kiln_error(), start, strlen(start));
}

static void a_bad_argument_spoils_only_what_came_after(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_array *x = counting(world, 20), *waiting = kiln_mpi_stencil(smooth, KILN_WRAP, x);
    kiln_mpi_array *y =
        kiln_mpi_map(is_last(world) ? "float (float a) { return a; }" : "int (int a) { return a; }", x);
    assert_non_null(y);
    int total;
    assert_last_failed(world, total_of(y, &total), KILN_ERROR_ARGUMENT, "kiln_mpi_map: parameter 1 (a)");
    assert_error_has("int[20]");
    assert_works(x);
    assert_works(waiting);
    assert_last_failed(world, total_of(y, &total), KILN_ERROR_ARGUMENT, "kiln_mpi_map: parameter 1 (a)");
    assert_int_equal(kiln_mpi_shape_of(y).rank, -1);
}

static void null_handles_are_bad_arguments(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_array *x = counting(world, 20);
    int total;
    assert_last_failed(world, total_of(is_last(world) ? NULL : x, &total), KILN_ERROR_ARGUMENT, "NULL");
    assert_last_failed(world, kiln_mpi_wait(is_last(world) ? NULL : world), KILN_ERROR_ARGUMENT, "NULL");
    kiln_array *plain = kiln_zeros(kiln_mpi_device(world), is_last(world) ? "itn" : "int", KILN_SHAPE(20));
    assert_last_failed(world, total_of(kiln_mpi_map("+", x, plain), &total), KILN_ERROR_ARGUMENT, "itn");
    assert_works(x);
}

static void the_roots_memory_is_checked(void **state) {
    kiln_mpi *world = *state;
    int root = kiln_mpi_ranks(world) - 1, values[20] = {0};
    float wrong[20];
    kiln_mpi_array *x = counting(world, 20);
    assert_last_failed(world, kiln_mpi_read_to(root, x, values, 8), KILN_ERROR_ARGUMENT,
                       "int[20] takes 80 bytes, not 8");
    assert_last_failed(world, kiln_mpi_read_to(root, x, wrong, sizeof wrong), KILN_ERROR_ARGUMENT,
                       "pointer is to float");
    assert_last_failed(world,
                       kiln_mpi_eval(kiln_mpi_upload_from(root, world, "int", KILN_SHAPE(20), NULL, 80)),
                       KILN_ERROR_ARGUMENT, "kiln_mpi_upload: the pointer is NULL");
    assert_one_error(kiln_mpi_read_to(9, x, values, sizeof values), KILN_ERROR_ARGUMENT,
                     "the root is rank 9");
    kiln_mpi_set_shares(world, (size_t)root + 1, (int64_t[4]){0});
    assert_one_error(kiln_mpi_wait(world), KILN_ERROR_ARGUMENT, "every share is zero");
    assert_works(x);
}

/* Only a rank that has rows compiles anything. */
static void a_compile_error_reaches_all(void **state) {
    kiln_mpi *world = *state;
    ranks_use_split(world, RANKS_LAST);
    kiln_mpi_array *x = counting(world, 20),
                   *bad = kiln_mpi_map(KILN_C(int (int a) { return a + missing; }), x);
    int total;
    assert_last_failed(world, total_of(bad, &total), KILN_ERROR_COMPILE, "missing");
    assert_error_has("test_failures.c");
    assert_last_failed(world, total_of(kiln_mpi_stencil(smooth, KILN_CLAMP, bad), &total), KILN_ERROR_COMPILE,
                       "missing");
    assert_works(kiln_mpi_stencil(smooth, KILN_WRAP, x));
}

static void a_bad_index_reaches_all(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_array *x = counting(world, 20);
    kiln_array *bins = kiln_zeros(kiln_mpi_device(world), "int", KILN_SHAPE(19));
    int out[19];
    assert_last_failed(world, kiln_mpi_read(kiln_mpi_scatter("+", bins, x, 1), out, sizeof out),
                       KILN_ERROR_INDEX, "19");
    assert_last_failed(world, kiln_mpi_read(kiln_mpi_scatter("*", bins, x, 1), out, sizeof out),
                       KILN_ERROR_INDEX, "19");
    kiln_mpi_array *looked_up = kiln_mpi_map("int (int i, kiln_view<int, 1> v) { return v(i); }", x, bins);
    assert_null(kiln_mpi_part(looked_up));
    assert_last_failed(world, kiln_error_status(), KILN_ERROR_INDEX, "19");
    assert_works(x);
}

static void running_out_of_memory_reaches_all(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_array *x = counting(world, 20);
    kiln_device *dev = kiln_mpi_device(world);
    assert_ok(kiln_define(dev, "typedef struct { char bytes[1024]; } page;"));
    kiln_array *part = kiln_zeros(dev, "page", KILN_SHAPE(is_last(world) ? INT64_C(1) << 37 : 5));
    kiln_mpi_array *huge = kiln_mpi_join(world, part);
    assert_last_failed(world, kiln_mpi_eval(huge), KILN_ERROR_MEMORY, "memory");
    huge = kiln_mpi_stencil("char (const page w[3]) { return w[0].bytes[0]; }", KILN_CLAMP, huge);
    assert_last_failed(world, kiln_mpi_eval(huge), KILN_ERROR_MEMORY, "memory");
    assert_works(x);
}

/* The others are by then in an exchange of halos, and this rank in a collective of the program's own. */
static void a_failure_in_a_loop_blocks_nobody(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_array *x = counting(world, 20), *u = kiln_mpi_balance(x);
    kiln_mpi_set_halo_steps(world, 2);
    for (int t = 0; t < 300; t++) {
        kiln_mpi_set(&u, kiln_mpi_stencil(t == 5 && is_last(world) ? "-" : smooth, KILN_WRAP, u));
        if (t < 10)
            MPI_Barrier(MPI_COMM_WORLD);
    }
    assert_last_failed(world, kiln_mpi_eval(u), KILN_ERROR_ARGUMENT, "kiln_mpi_stencil: the built-in");
    assert_works(kiln_mpi_stencil(smooth, KILN_WRAP, x));
}

static void a_device_that_does_not_open_opens_nowhere(void **state) {
    assert_null(kiln_mpi_open(MPI_COMM_WORLD, is_last(*state) ? "cpu:7" : ranks_device_name()));
    assert_last_failed(*state, kiln_error_status(), KILN_ERROR_UNAVAILABLE,
                       "kiln_mpi_open: there is no device cpu:7");
    int total;
    assert_int_equal(total_of(counting(NULL, 20), &total), KILN_ERROR_UNAVAILABLE);
    assert_error_has("cpu:7");
    assert_null(kiln_mpi_open(MPI_COMM_NULL, NULL));
}

static void arrays_keep_to_their_world(void **state) {
    kiln_mpi *world = *state, *other = kiln_mpi_open(MPI_COMM_WORLD, ranks_device_name());
    assert_one_error(kiln_mpi_eval(kiln_mpi_map("+", counting(world, 20), counting(other, 20))),
                     KILN_ERROR_ARGUMENT, "different worlds");
    kiln_array *foreign = kiln_zeros(kiln_mpi_device(other), "int", KILN_SHAPE(4));
    assert_one_error(kiln_mpi_eval(kiln_mpi_join(world, foreign)), KILN_ERROR_ARGUMENT, "different devices");
    assert_ok(kiln_mpi_close(other));
}

static void ranks_that_differ_are_told_how(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_array *x = counting(world, 20), *y = kiln_mpi_map("*", x, 1);
    bool last = is_last(world), alone = kiln_mpi_ranks(world) == 1;
    int total;
    if (!alone) {
        assert_one_error(total_of(counting(world, 20 + last), &total), KILN_ERROR_ARGUMENT,
                         "called kiln_mpi_generate for int[21]");
        assert_error_has("rank 0 called kiln_mpi_generate for int[20]");
        assert_one_error(kiln_mpi_eval(last ? kiln_mpi_min(x, 0) : kiln_mpi_max(x, 0)), KILN_ERROR_ARGUMENT,
                         "kiln_mpi_min");
        assert_one_error(total_of(kiln_mpi_map("+", x, last), &total), KILN_ERROR_ARGUMENT,
                         "kiln_mpi_map for int[20] with different");
        assert_one_error(total_of(last ? x : y, &total), KILN_ERROR_ARGUMENT, "with different arguments");
        assert_one_error(total_of(last ? kiln_mpi_stencil(smooth, KILN_WRAP, x) : x, &total),
                         KILN_ERROR_ARGUMENT, "kiln_mpi_stencil");
        kiln_array *part = kiln_zeros(kiln_mpi_device(world), "int", KILN_SHAPE(2, 3 + last));
        assert_one_error(kiln_mpi_eval(kiln_mpi_join(world, part)), KILN_ERROR_ARGUMENT, "int[*,4]");
        assert_ok(kiln_define(kiln_mpi_device(world), last ? "typedef double real;" : "typedef float real;"));
        assert_null(kiln_mpi_whole(kiln_mpi_cast(x, "real")));
        assert_one_error(kiln_error_status(), KILN_ERROR_ARGUMENT, "differ");
    }
    assert_works(kiln_mpi_stencil(smooth, KILN_WRAP, y));
}

static void a_rank_that_leaves_early_stops_the_others(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_array *x = counting(world, 20);
    bool alone = kiln_mpi_ranks(world) == 1;
    *state = NULL;
    if (is_last(world)) {
        assert_int_equal(kiln_mpi_close(world), alone ? KILN_OK : KILN_ERROR_ARGUMENT);
        return;
    }
    int total;
    assert_int_equal(total_of(x, &total), KILN_ERROR_ARGUMENT);
    assert_error_has("called kiln_mpi_close");
    assert_int_equal(total_of(x, &total), KILN_ERROR_ARGUMENT);
    assert_error_has("a rank has left");
    assert_ok(kiln_mpi_close(world));
}

static void closing_reports_what_nothing_else_has(void **state) {
    kiln_mpi *world = *state;
    *state = NULL;
    kiln_mpi_cast(counting(world, 20), is_last(world) ? "flaot" : "float");
    assert_one_error(kiln_mpi_close(world), KILN_ERROR_ARGUMENT, "flaot");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_bad_argument_spoils_only_what_came_after),
                                       cmocka_unit_test(null_handles_are_bad_arguments),
                                       cmocka_unit_test(the_roots_memory_is_checked),
                                       cmocka_unit_test(a_compile_error_reaches_all),
                                       cmocka_unit_test(a_bad_index_reaches_all),
                                       cmocka_unit_test(running_out_of_memory_reaches_all),
                                       cmocka_unit_test(a_failure_in_a_loop_blocks_nobody),
                                       cmocka_unit_test(a_device_that_does_not_open_opens_nowhere),
                                       cmocka_unit_test(arrays_keep_to_their_world),
                                       cmocka_unit_test(ranks_that_differ_are_told_how),
                                       cmocka_unit_test(a_rank_that_leaves_early_stops_the_others),
                                       cmocka_unit_test(closing_reports_what_nothing_else_has)};
    return RUN_ON_RANKS(tests);
}
