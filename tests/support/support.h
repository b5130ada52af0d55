/* What every test includes: cmocka, kiln's assertions, scratch files, and a runner for each device. Tests use
 * $KILN_CACHE_DIR, or else a cache in the build tree; never the user's own. */
#ifndef KILN_TESTS_SUPPORT_H
#define KILN_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <cmocka.h>
#ifdef __cplusplus
}
#endif

#include <kiln.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Runs each test with a freshly opened device in *state, for each device present or only $KILN_DEVICE. A test
 * that closes the device itself sets *state to NULL. $KILN_TEST is a pattern that picks tests by name. */
#define RUN_ON_EACH_DEVICE(tests) support_run_on_each_device(tests, sizeof(tests) / sizeof((tests)[0]))
int support_run_on_each_device(const struct CMUnitTest *tests, size_t count);

/* The name that the current device was opened by. */
const char *support_device_name(void);

#define assert_ok(status) support_check((status) == KILN_OK, #status, __FILE__, __LINE__)
#define assert_made(pointer) support_check((pointer) != NULL, #pointer, __FILE__, __LINE__)
#define assert_error_has(part) support_check_contains(kiln_error(), part, __FILE__, __LINE__)
#define assert_contains(text, part) support_check_contains(text, part, __FILE__, __LINE__)

__attribute__((noreturn)) void support_fail(const char *expression, const char *file, int line);
static inline void support_check(bool passed, const char *expression, const char *file, int line) {
    if (!passed)
        support_fail(expression, file, line);
}
void support_check_contains(const char *text, const char *part, const char *file, int line);

/* The strings that these return are not the caller's to free, and last until the program ends. */

/* A new empty folder, removed at exit. */
const char *support_temp_dir(void);
const char *support_path(const char *dir, const char *name);

/* Makes any folders in `name`, and returns the file's path. */
const char *support_write_file(const char *dir, const char *name, const char *text);
const char *support_write_bytes(const char *dir, const char *name, const void *bytes, size_t count);

#ifdef __cplusplus
}
#endif

#endif
