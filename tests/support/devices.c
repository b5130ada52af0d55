/* Runs one list of tests as a cmocka group for each device. */
#include "support/support.h"

#include "base/system.h"
#include "runtime/device.h"

#include <stdlib.h>

static const char *device_name = "cpu";

const char *support_device_name(void) { return device_name; }

static int open_device(void **state) {
    *state = kiln_open(device_name);
    if (!*state)
        print_error("%s\n", kiln_error());
    return *state ? 0 : -1;
}

static int close_device(void **state) {
    kiln_close(*state);
    return 0;
}

/* Returns whether any test failed. */
static bool run_on(const char *name, bool required, const struct CMUnitTest *tests, size_t count) {
    /* Held throughout, so that a GPU's context is made once and not for each test. */
    kiln_device *held = kiln_open(name);
    if (held && held->traits.no_compiler) {
        kiln__fail(KILN_ERROR_UNAVAILABLE, "%s", held->traits.no_compiler);
        kiln_close(held);
        held = NULL;
    }
    if (!held) {
        print_message("[ %s ] %zu test(s) on %s: %s\n", required ? " FAILED " : " SKIPPED", count, name,
                      kiln_error());
        return required;
    }
    device_name = name;
    print_message("[  DEVICE  ] %s\n", name);
    struct CMUnitTest *group = calloc(count, sizeof *group);
    for (size_t i = 0; group && i < count; i++)
        group[i] = (struct CMUnitTest){tests[i].name, tests[i].test_func, open_device, close_device, NULL};
    bool failed = !group || _cmocka_run_group_tests(name, group, count, NULL, NULL) != 0;
    free(group);
    kiln_close(held);
    return failed;
}

int support_run_on_each_device(const struct CMUnitTest *tests, size_t count) {
    const char *chosen = kiln__environment("KILN_DEVICE");
    if (chosen)
        return run_on(chosen, true, tests, count);
    bool failed = run_on("cpu", true, tests, count);
    return run_on("cuda", false, tests, count) || failed;
}
