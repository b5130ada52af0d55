/* Opens the driver at run time. It is never closed: it has threads and exit handlers of its own. */
#include "backend/cuda/driver.h"

#include "base/log.h"
#include "base/system.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <string.h>

enum { OLDEST_DRIVER = 12000, NONE = 0, UNUSABLE = -1 };

/* One more than the fork count at which the driver was started. */
static atomic_uint started_in;

static kiln__library *open_library(void) {
    const char *path = kiln__environment("KILN_CUDA_DRIVER");
    return kiln__library_open(path ? path : "libcuda.so.1"); /* libcuda.so may be the toolkit's stub */
}

static kiln__cu_result read_version(kiln__library *library, int *version) {
    kiln__cu_get_version *get = (kiln__cu_get_version *)kiln__library_symbol(library, "cuDriverGetVersion");
    *version = 0;
    kiln__cu_result result = get ? get(version) : 0;
    kiln__log(KILN__LOG_API, "cuDriverGetVersion(-> %d) = %u", *version, result);
    return result;
}

static bool started_before_fork(void) { return started_in && started_in != kiln__fork_count() + 1; }

int kiln__cu_driver_version(void) {
    int version = 0;
    kiln__library *library = started_before_fork() ? NULL : open_library();
    return library && read_version(library, &version) == 0 ? version : 0;
}

kiln_status kiln__cu_fail(const kiln__cu_driver *driver, kiln_status status, const char *action,
                          kiln__cu_result result) {
    const char *name = NULL, *words = NULL;
    driver->cuGetErrorName(result, &name);
    driver->cuGetErrorString(result, &words);
    return kiln__fail(status, "%s failed: %s (%s, %u)", action, words ? words : "unknown error",
                      name ? name : "CUDA", result);
}

static kiln_status find_functions(kiln__library *library, kiln__cu_driver *driver) {
#define ROW(name, since, parameters) {#name, since, offsetof(kiln__cu_driver, name)},
    static const struct {
        const char *name;
        int since;
        size_t offset;
    } rows[] = {KILN__CU_FUNCTIONS(ROW)};
    kiln__cu_get_function *get =
        (kiln__cu_get_function *)kiln__library_symbol(library, "cuGetProcAddress_v2");
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        void *function = NULL;
        unsigned found;
        if (get && rows[i].since <= driver->version &&
            get(rows[i].name, &function, rows[i].since, KILN__CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found))
            function = NULL;
        if (!function)
            kiln__log(KILN__LOG_API, "the driver has no %s", rows[i].name);
        if (!function && rows[i].since <= OLDEST_DRIVER && !strstr(rows[i].name, "Graphics"))
            return kiln__fail(KILN_ERROR_UNAVAILABLE, "the NVIDIA driver lacks %s: reinstall the driver",
                              rows[i].name);
        memcpy((char *)driver + rows[i].offset, &function, sizeof function);
    }
    return KILN_OK;
}

static int refuse(int count, const char *reason) {
    kiln__fail(KILN_ERROR_UNAVAILABLE, "%s", reason);
    return count;
}

static int explain_start(const kiln__cu_driver *driver, kiln__cu_result result) {
    switch (result) {
    case KILN__CUDA_ERROR_STUB_LIBRARY:
        return refuse(NONE, "libcuda.so.1 is the toolkit's stub: install NVIDIA's driver, and take the stubs "
                            "folder out of $LD_LIBRARY_PATH");
    case KILN__CUDA_ERROR_NO_DEVICE:
        return refuse(NONE, "the NVIDIA driver finds no GPU: check nvidia-smi and $CUDA_VISIBLE_DEVICES");
    case KILN__CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return refuse(UNUSABLE, "the NVIDIA driver's library and its kernel module differ in version: "
                                "reboot, or reinstall the driver");
    default:
        kiln__cu_fail(driver, KILN_ERROR_UNAVAILABLE, "starting the NVIDIA driver", result);
        return UNUSABLE;
    }
}

int kiln__cu_driver_start(kiln__cu_driver *driver) {
    if (started_before_fork())
        return refuse(
            UNUSABLE,
            "CUDA cannot be used after a fork by a process that had started it: fork first, or exec");
    kiln__library *library = open_library();
    if (!library) {
        kiln__fail(
            KILN_ERROR_UNAVAILABLE,
            "no NVIDIA driver (%s): for a GPU, install driver 525 or later; in a container, pass --gpus all",
            kiln_error());
        return NONE;
    }
    kiln__cu_result result = read_version(library, &driver->version);
    if (result == KILN__CUDA_ERROR_STUB_LIBRARY)
        return explain_start(driver, result);
    if (driver->version < OLDEST_DRIVER) {
        kiln__fail(KILN_ERROR_UNAVAILABLE,
                   "the NVIDIA driver supports CUDA %d.%d, and kiln needs 12.0: install driver 525 or later",
                   driver->version / 1000, driver->version % 1000 / 10);
        return UNUSABLE;
    }
    if (find_functions(library, driver))
        return UNUSABLE;
    if (kiln__logging(KILN__LOG_API))
        kiln__cu_driver_log(driver);
    int count = 0;
    if ((result = driver->cuInit(0)) || (result = driver->cuDeviceGetCount(&count)))
        return explain_start(driver, result);
    started_in = kiln__fork_count() + 1;
    return count ? count : explain_start(driver, KILN__CUDA_ERROR_NO_DEVICE);
}
