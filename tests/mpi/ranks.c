#include "mpi/ranks.h"

#include "support/affine.h"

#include <kiln/extend.h>
#include <stdio.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* Only MPI's own allocations. */
const char *__lsan_default_suppressions(void) {
    return "leak:libmpi.so\nleak:libopen-pal.so\nleak:libopen-rte.so\nleak:libpmix.so\nleak:libevent\n"
           "leak:libhwloc.so\nleak:/openmpi/\nleak:/pmix/\n";
}
#else
#define __lsan_disable()
#define __lsan_enable()
#define __lsan_do_leak_check()
#endif

static const char *device_name;
static kiln_mpi *current;

const char *ranks_device_name(void) { return device_name; }

static int open_world(void **state) {
    *state = current = kiln_mpi_open(MPI_COMM_WORLD, device_name);
    if (!*state)
        print_error("%s\n", kiln_error());
    return *state ? 0 : -1;
}

static int close_world(void **state) {
    kiln_status status = kiln_mpi_close(*state);
    if (status != KILN_OK)
        print_error("%s\n", kiln_error());
    return status == KILN_OK ? 0 : -1;
}

static bool fails_on(const char *name, bool required, const struct CMUnitTest *tests, size_t count) {
    /* Held throughout, so that a GPU's context is made once. */
    kiln_mpi *held = kiln_mpi_open(MPI_COMM_WORLD, device_name = name);
    if (!held) {
        print_message("[ %s ] %zu test(s) on %s: %s\n", required ? " FAILED " : " SKIPPED", count, name,
                      kiln_error());
        return required;
    }
    struct CMUnitTest *group = must_allocate((int64_t)count, sizeof *group);
    for (size_t i = 0; i < count; i++)
        group[i] = (struct CMUnitTest){tests[i].name, tests[i].test_func, open_world, close_world, NULL};
    bool failed = _cmocka_run_group_tests(name, group, count, NULL, NULL) != 0;
    free(group);
    return kiln_mpi_close(held) != KILN_OK || failed;
}

int ranks_run(const struct CMUnitTest *tests, size_t count) {
    /* MPI unloads some plug-ins as it starts and the rest as it ends, and their leaks then have no names. */
    __lsan_disable();
    int rank, provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    __lsan_enable();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank > 0 && !freopen("/dev/null", "w", stdout))
        return EXIT_FAILURE;
    const char *chosen = getenv("KILN_DEVICE");
    bool failed = fails_on(chosen ? chosen : "cpu", true, tests, count);
    failed |= !chosen && fails_on("cuda", false, tests, count);
    __lsan_do_leak_check();
    MPI_Finalize();
    return failed;
}

void ranks_use_split(kiln_mpi *world, int split) {
    int ranks = kiln_mpi_ranks(world);
    int64_t *shares = must_allocate(ranks, sizeof *shares);
    for (int rank = 0; rank < ranks; rank++)
        shares[rank] = split == RANKS_UNEVEN ? (rank % 2 ? 1 : 11 + 9 * rank)
                       : split == RANKS_GAPS ? rank % 2 == 0
                       : split == RANKS_LAST ? rank == ranks - 1
                                             : 1;
    kiln_mpi_set_shares(world, (size_t)ranks, shares);
    free(shares);
}

void ranks_check_same(kiln_mpi_array *found, kiln_array *wanted, const char *file, int line) {
    kiln_array *whole = kiln_mpi_whole(found);
    support_check(whole && wanted, "making the arrays", file, line);
    kiln_shape shape = kiln_shape_of(whole), other = kiln_shape_of(wanted), told = kiln_mpi_shape_of(found);
    support_check(shape.rank == other.rank && memcmp(shape.dims, other.dims, sizeof shape.dims) == 0 &&
                      shape.rank == told.rank && memcmp(shape.dims, told.dims, sizeof shape.dims) == 0,
                  "comparing the shapes", file, line);
    kiln_device *dev = kiln_mpi_device(current);
    size_t size = kiln_type_bytes(dev, kiln_type_of(wanted));
    support_check(size == kiln_type_bytes(dev, kiln_mpi_type_of(found)), "comparing the types", file, line);
    char *values = read_all(wanted, size);
    int64_t differing = first_difference(whole, values, elements_in(shape), size);
    free(values);
    kiln_release(whole);
    if (differing < 0)
        return;
    print_error("element %lld of %lld differs\n", (long long)differing, (long long)elements_in(shape));
    _fail(file, line);
}
