/* Occupancy without a GPU, against known answers and against the toolkit's own calculator. */
#include "support/support.h"

#include "backend/cuda/architectures.h"

#include <stdio.h>
#include <string.h>

#if defined(KILN_HAVE_CUDA_HEADERS) && __has_include(<cuda_occupancy.h>)
#define HAS_CALCULATOR 1
#include <cuda_occupancy.h>
#endif

static void each_limit_is_named(void **state) {
    (void)state;
    static const struct {
        const char *target;
        int registers, barriers, fixed, threads, dynamic, blocks;
        const char *limit;
    } rows[] = {{"sm_90", 32, 1, 0, 256, 0, 8, "threads"},
                {"sm_90a", 33, 1, 0, 256, 0, 6, "registers"},
                {"sm_90", 16, 1, 0, 32, 0, 32, "blocks"},
                {"sm_90", 16, 16, 0, 128, 0, 4, "barriers"},
                {"sm_80", 16, 1, 49152, 256, 0, 3, "shared memory"},
                {"sm_75", 16, 1, 0, 256, 65537, 0, "shared memory"},
                {"sm_90", 65, 1, 0, 1024, 0, 0, "registers"},
                {"sm_90", 16, 1, 0, INT32_MAX, 0, 0, "threads"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        kiln_resources kernel = {.target = rows[i].target,
                                 .registers = rows[i].registers,
                                 .barriers = rows[i].barriers,
                                 .shared_bytes = rows[i].fixed,
                                 .max_block_threads = 1024};
        kiln_occupancy o = kiln_occupancy_for(&kernel, rows[i].threads, (size_t)rows[i].dynamic);
        assert_made(o.limit);
        assert_string_equal(o.limit, rows[i].limit);
        assert_int_equal(o.blocks, rows[i].blocks);
        assert_int_equal(kiln_occupancy_for(&kernel, 32, SIZE_MAX).blocks, 0);
    }
    assert_null(kiln_occupancy_for(&(kiln_resources){.target = "sm_990"}, 32, 0).limit);
    assert_error_has("does not know the limits of sm_990");
    assert_null(kiln_occupancy_for(&(kiln_resources){.target = "cpu"}, 32, 0).limit);
    assert_error_has("only a GPU");
    assert_null(kiln_occupancy_for(&(kiln_resources){.target = "sm_90"}, -1, 0).limit);
    assert_error_has("negative");
}

#ifdef HAS_CALCULATOR
static unsigned flag_of(const char *limit) {
    return !strcmp(limit, "threads")     ? OCC_LIMIT_WARPS
           : !strcmp(limit, "blocks")    ? OCC_LIMIT_BLOCKS
           : !strcmp(limit, "registers") ? OCC_LIMIT_REGISTERS
           : !strcmp(limit, "barriers")  ? OCC_LIMIT_BARRIERS
                                         : OCC_LIMIT_SHARED_MEMORY;
}

static int draw(uint32_t *seed, int below) {
    return (int)((*seed = *seed * 1664525 + 1013904223) >> 8) % below;
}

/* False for an architecture that is newer than the calculator. */
static bool compare(int arch, uint32_t *seed) {
    char target[16];
    snprintf(target, sizeof target, "sm_%d", arch);
    kiln__traits traits;
    kiln__cuda_typical_traits(arch, &traits);
    cudaOccDeviceProp device = {.computeMajor = arch / 10,
                                .computeMinor = arch % 10,
                                .maxThreadsPerBlock = 1024,
                                .maxThreadsPerMultiprocessor = traits.threads_per_processor,
                                .regsPerBlock = arch == 53 || arch == 62 ? 32768 : 65536,
                                .regsPerMultiprocessor = 65536,
                                .warpSize = 32,
                                .sharedMemPerBlock = 48 << 10,
                                .sharedMemPerMultiprocessor = traits.shared_per_processor,
                                .numSms = 1,
                                .sharedMemPerBlockOptin = traits.shared_per_block,
                                .reservedSharedMemPerBlock = arch >= 80 ? 1024 : 0};
    kiln_resources kernel = {.target = target,
                             .registers = 1 + draw(seed, draw(seed, 2) ? 64 : 255),
                             .barriers = draw(seed, 2) ? draw(seed, 2) : draw(seed, 17),
                             .shared_bytes = draw(seed, 2) ? 0 : draw(seed, 1 << draw(seed, 16))};
    kernel.max_block_threads = kiln__cuda_largest_block(arch, kernel.registers);
    int threads = 1 + draw(seed, draw(seed, 2) ? 128 : 1100);
    size_t dynamic = draw(seed, 2) ? 0 : (size_t)draw(seed, 1 << draw(seed, 19));
    cudaOccFuncAttributes function = {.maxThreadsPerBlock = 1024,
                                      .numRegs = (int)kernel.registers,
                                      .sharedSizeBytes = (size_t)kernel.shared_bytes,
                                      .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                      .maxDynamicSharedSizeBytes =
                                          traits.shared_per_block - (size_t)kernel.shared_bytes,
                                      .numBlockBarriers = (int)kernel.barriers};
    cudaOccDeviceState settings = {.cacheConfig = CACHE_PREFER_NONE,
                                   .carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult theirs;
    cudaOccError error =
        cudaOccMaxActiveBlocksPerMultiprocessor(&theirs, &device, &function, &settings, threads, dynamic);
    if (error == CUDA_OCC_ERROR_UNKNOWN_DEVICE)
        return false;
    kiln_occupancy ours = kiln_occupancy_for(&kernel, threads, dynamic);
    if (error || !ours.limit || ours.blocks != theirs.activeBlocksPerMultiprocessor ||
        !(flag_of(ours.limit) & theirs.limitingFactors))
        fail_msg("%s, %d registers, %d threads, %d + %zu bytes: %d blocks by %s, but the toolkit says %d "
                 "(error %d)",
                 target, (int)kernel.registers, threads, (int)kernel.shared_bytes, dynamic, (int)ours.blocks,
                 ours.limit, error ? 0 : theirs.activeBlocksPerMultiprocessor, error);
    return true;
}
#endif

static void the_toolkits_calculator_agrees(void **state) {
    (void)state;
#ifdef HAS_CALCULATOR
    static const int archs[] = {50, 52, 53, 60, 61,  62,  70,  72,  75,  80, 86,
                                87, 88, 89, 90, 100, 101, 103, 110, 120, 121};
    enum { CASES = 5000 };
    uint32_t seed = 1;
    int compared = 0;
    for (size_t a = 0; a < sizeof archs / sizeof *archs; a++)
        for (int i = 0; i < CASES && compare(archs[a], &seed); i++)
            compared++;
    assert_true(compared >= 15 * CASES);
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_limit_is_named),
                                       cmocka_unit_test(the_toolkits_calculator_agrees)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
