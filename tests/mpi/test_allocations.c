/* Each allocation of a program fails in turn, on one rank. All ranks must then give one status, and the right
 * result if it is KILN_OK. The program is linked with --wrap. */
#include "mpi/ranks.h"

#include <string.h>

static _Thread_local long countdown; /* to the allocation that fails; zero for none */

static bool fails(void) { return countdown > 0 && --countdown == 0; }

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t bytes);
void *__wrap_malloc(size_t bytes) { return fails() ? NULL : __real_malloc(bytes); }
void *__wrap_calloc(size_t count, size_t size) { return fails() ? NULL : __real_calloc(count, size); }
void *__wrap_realloc(void *memory, size_t bytes) { return fails() ? NULL : __real_realloc(memory, bytes); }

enum { LENGTH = 24 };

static kiln_status run_program(kiln_mpi *world, kiln_mpi_array *x, int *out) {
    kiln_mpi_scope *scope = kiln_mpi_scope_begin(world);
    kiln_mpi_array *u = kiln_mpi_balance(x);
    for (int t = 0; t < 3; t++)
        kiln_mpi_set(
            &u, kiln_mpi_stencil("int (const int w[3], int x) { return w[0] + w[2] + x; }", KILN_WRAP, u, x));
    kiln_mpi_array *sums = kiln_mpi_scan("+", kiln_mpi_max(x, 0), u, 0, KILN_EXCLUSIVE);
    kiln_status status = kiln_mpi_read(kiln_mpi_scatter("*", sums, x, 3), out, LENGTH * sizeof *out);
    kiln_mpi_scope_end(scope);
    return status;
}

static void any_allocation_may_fail(void **state) {
    kiln_mpi *world = *state;
    kiln_mpi_set_halo_steps(world, 2);
    kiln_mpi_array *x = kiln_mpi_generate(world, KILN_SHAPE(LENGTH), "int (int i) { return i; }");
    int wanted[LENGTH], found[LENGTH], failures = 0;
    for (int warm = 0; warm < 3; warm++)
        assert_ok(run_program(world, x, wanted));
    for (int place = 1, reached = 1; reached; place++) {
        countdown = kiln_mpi_rank(world) == 1 ? place : 0;
        memset(found, 0, sizeof found);
        int status = run_program(world, x, found), first = status;
        reached = countdown == 0;
        countdown = 0;
        MPI_Bcast(&reached, 1, MPI_INT, 1, MPI_COMM_WORLD);
        MPI_Bcast(&first, 1, MPI_INT, 0, MPI_COMM_WORLD);
        assert_int_equal(status, first);
        failures += status != KILN_OK;
        if (status == KILN_OK)
            assert_memory_equal(found, wanted, sizeof found);
        else
            assert_error_has("out of memory");
    }
    assert_true(failures > 20);
    assert_ok(run_program(world, x, found));
    assert_memory_equal(found, wanted, sizeof found);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail)};
    return RUN_ON_RANKS(tests);
}
