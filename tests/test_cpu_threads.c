/* Several host threads launch one kernel with barriers at once, and end with their fibers. */
#include "support/support.h"

#include "base/workers.h"

enum { THREADS = 4, LAUNCHES = 20, BLOCKS = 8, BLOCK = 96 };

static kiln_kernel *kernel;
static int sums[THREADS], failures[THREADS];

static void launch_many(void *context, int rank) {
    (void)context;
    for (int i = 0; i < LAUNCHES; i++)
        failures[rank] += kiln_launch(kernel, KILN_GRID(.blocks = KILN_DIM(BLOCKS), .block = KILN_DIM(BLOCK)),
                                      &sums[rank], rank + 1) != KILN_OK;
}

static void launches_share_nothing(void **state) {
    (void)state;
    kiln_device *dev = kiln_open("cpu");
    kernel = kiln_kernel_get(kiln_compile(dev, KILN_C(
        __global__ void k(int *sum, int value) {
            __shared__ int passed;
            if (threadIdx.x == blockDim.x - 1) passed = value;
            __syncthreads();
            atomicAdd(sum, passed);
        }), NULL), "k");
    assert_made(kernel);
    assert_ok(kiln__threads_run(THREADS, launch_many, NULL));
    for (int rank = 0; rank < THREADS; rank++) {
        assert_int_equal(failures[rank], 0);
        assert_int_equal(sums[rank], (rank + 1) * LAUNCHES * BLOCKS * BLOCK);
    }
    kiln_close(dev);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(launches_share_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
