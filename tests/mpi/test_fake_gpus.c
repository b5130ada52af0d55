/* Ranks on the fake driver's GPUs, which copy as late as they may but run no array code. */
#include "mpi/ranks.h"

#include "support/fake.h"

#include <stdio.h>

enum { GPUS = 3 };

static int takes_device_memory;

/* In place of MPI's own. */
int MPIX_Query_cuda_support(void);
int MPIX_Query_cuda_support(void) { return takes_device_memory; }

static void ranks_take_the_gpus_in_turn(void **state) {
    char name[16];
    snprintf(name, sizeof name, "cuda:%d", kiln_mpi_rank(*state) % GPUS);
    assert_string_equal(kiln_properties_of(kiln_mpi_device(*state)).name, name);
    kiln_mpi *named = kiln_mpi_open(MPI_COMM_WORLD, "cuda:1");
    assert_string_equal(kiln_properties_of(kiln_mpi_device(named)).name, "cuda:1");
    assert_ok(kiln_mpi_close(named));
}

/* Rows go from a host to the GPUs, between them, and back to every host. */
static uint64_t bytes_staged_on_a_round_trip(void) {
    kiln_mpi *world = kiln_mpi_open(MPI_COMM_WORLD, "cuda");
    uint32_t values[400], back[400];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 400; i++)
            values[i] = scrambled(i + round);
        ranks_use_split(world, RANKS_UNEVEN);
        kiln_mpi_array *a =
            kiln_mpi_upload_from(round, world, "uint32_t", KILN_SHAPE(400), values, sizeof values);
        ranks_use_split(world, RANKS_EVEN);
        a = kiln_mpi_balance(a);
        assert_ok(kiln_mpi_read(a, back, sizeof back));
        assert_memory_equal(back, values, sizeof back);
        assert_elements(uint32_t, kiln_mpi_whole(a), values[i]);
    }
    uint64_t staged = kiln_mpi_stats_of(world).bytes_staged;
    assert_ok(kiln_mpi_close(world));
    return staged;
}

static void buffers_go_straight_only_to_an_mpi_that_takes_them(void **state) {
    (void)state;
    assert_true(bytes_staged_on_a_round_trip() > 0);
#ifdef OPEN_MPI
    takes_device_memory = 1;
    assert_int_equal(bytes_staged_on_a_round_trip(), 0);
#endif
}

int main(void) {
    fake_controls *fake = support_load_fake();
    if (!fake)
        return EXIT_FAILURE;
    *fake = (fake_controls){
        .version = 13000, .devices = GPUS, .arch = 90, .has_pools = 1, .memory_bytes = 1 << 28};
    setenv("KILN_DEVICE", "cuda", 1);
    const struct CMUnitTest tests[] = {cmocka_unit_test(ranks_take_the_gpus_in_turn),
                                       cmocka_unit_test(buffers_go_straight_only_to_an_mpi_that_takes_them)};
    return RUN_ON_RANKS(tests) || fake->misuses || fake->objects;
}
