/* What the ranks of a host share: its compiler, its cores and its memory. */
#include "mpi/ranks.h"

#include "base/system.h"
#include "base/thread.h"

#include <stdio.h>
#include <string.h>

static bool count_file(void *count, const char *path) {
    (void)path;
    return ++*(uint64_t *)count;
}

/* The dump has one file for each different kernel, whichever ranks wanted it. */
static void each_kernel_is_compiled_once(void **state) {
    char folder[4096] = "";
    if (kiln_mpi_rank(*state) == 0)
        snprintf(folder, sizeof folder, "%s", support_temp_dir());
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD);
    const char *cache = support_path(getenv("KILN_CACHE_DIR"), ".");
    setenv("KILN_CACHE_DIR", support_path(folder, "cache"), 1);
    setenv("KILN_DUMP_DIR", folder, 1);
    kiln_mpi *world = kiln_mpi_open(MPI_COMM_WORLD, ranks_device_name());
    ranks_use_split(world, RANKS_UNEVEN);
    kiln_mpi_array *u = kiln_mpi_generate(world, KILN_SHAPE(1000, 8), "int (int i, int j) { return i; }");
    u = kiln_mpi_stencil("int (const int w[3][3]) { return w[2][1] - w[1][1]; }", KILN_CLAMP, u);
    int64_t total;
    kiln_status status = kiln_mpi_read(kiln_mpi_sum(u, KILN_ALL), &total, sizeof total);
    kiln_stats stats = kiln_stats_of(kiln_mpi_device(world));
    kiln_mpi_close(world);
    setenv("KILN_CACHE_DIR", cache, 1);
    unsetenv("KILN_DUMP_DIR");

    uint64_t sums[] = {stats.compiles, stats.cache_hits}, kernels = 0;
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    kiln__path_glob(support_path(folder, "*.cu"), count_file, &kernels);
    assert_ok(kiln_mpi_wait(*state));
    assert_ok(status);
    assert_int_equal(total, 999 * 8);
    assert_int_equal(sums[0], kernels);
    assert_true(sums[1] >= (uint64_t)kiln_mpi_ranks(*state) - 1);
}

static void the_cores_are_shared_out(void **state) {
    kiln_properties device = kiln_properties_of(kiln_mpi_device(*state));
    if (!device.host_memory || getenv("OMP_NUM_THREADS") || getenv("KILN_SKELETONS"))
        skip();
    int share = kiln__core_count() / kiln_mpi_ranks(*state);
    assert_int_equal(device.processors, share ? share : 1);
}

static void a_world_can_be_some_of_the_ranks(void **state) {
    int rank = kiln_mpi_rank(*state), total;
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    kiln_mpi *world = kiln_mpi_open(half, ranks_device_name());
    MPI_Comm_free(&half);
    kiln_mpi_array *x = kiln_mpi_generate(world, KILN_SHAPE(20 + rank % 2), "int (int i) { return i; }");
    assert_ok(kiln_mpi_read(kiln_mpi_fold("+", 0, x, 0), &total, sizeof total));
    assert_int_equal(total, rank % 2 ? 210 : 190);
    assert_ok(kiln_mpi_close(world));
}

static void a_part_may_pass_two_gigabytes(void **state) {
    kiln_mpi *world = *state;
    const int64_t length = (INT64_C(1) << 28) + 1001;
    if (!getenv("KILN_TEST_LARGE")) /* it takes 4 GiB and ten seconds */
        skip();
    ranks_use_split(world, RANKS_LAST);
    kiln_mpi_array *x = kiln_mpi_generate(world, KILN_SHAPE(length), "int64_t (int64_t i) { return i; }");
    bool is_root = kiln_mpi_rank(world) == 0;
    int64_t *values = must_allocate(is_root ? length : 0, sizeof *values), right = 0;
    assert_ok(kiln_mpi_read_to(0, x, values, (size_t)length * sizeof *values));
    while (is_root && right < length && values[right] == right)
        right++;
    free(values);
    assert_int_equal(right, is_root ? length : 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kernel_is_compiled_once), cmocka_unit_test(the_cores_are_shared_out),
        cmocka_unit_test(a_world_can_be_some_of_the_ranks), cmocka_unit_test(a_part_may_pass_two_gigabytes)};
    return RUN_ON_RANKS(tests);
}
