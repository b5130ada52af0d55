/* Assertions, scratch files and the suite's environment. */
#include "support/support.h"

#include "base/arena.h"
#include "base/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static kiln__arena strings;
static char *scratch;
static pid_t scratch_owner;

__attribute__((constructor)) static void set_up(void) {
    if (!kiln__environment("KILN_CACHE_DIR"))
        setenv("KILN_CACHE_DIR", SUPPORT_CACHE_DIR, 1);
    if (kiln__environment("KILN_TEST"))
        cmocka_set_test_filter(kiln__environment("KILN_TEST"));
}

__attribute__((destructor)) static void clean_up(void) {
    if (scratch_owner == getpid())
        kiln__scratch_folder_remove(scratch);
}

/* ThreadSanitizer sees the copies inside NVIDIA's libraries, but not the locks around them. */
const char *__tsan_default_suppressions(void) { return "race:libnvrtc.so\nrace:libcuda.so\n"; }

void support_fail(const char *expression, const char *file, int line) {
    print_error("%s failed: %s\n", expression, kiln_error());
    _fail(file, line);
    abort();
}

void support_check_contains(const char *text, const char *part, const char *file, int line) {
    if (text && strstr(text, part))
        return;
    print_error("expected \"%s\" in: %s\n", part, text ? text : "NULL");
    _fail(file, line);
}

const char *support_temp_dir(void) {
    if (!scratch) {
        scratch = kiln__scratch_folder_new();
        assert_made(scratch);
        scratch_owner = getpid();
    }
    char *path = kiln__arena_printf(&strings, "%s/XXXXXX", scratch);
    assert_made(path);
    assert_non_null(mkdtemp(path));
    return path;
}

const char *support_path(const char *dir, const char *name) {
    const char *path = kiln__arena_printf(&strings, "%s/%s", dir, name);
    assert_made(path);
    return path;
}

const char *support_write_bytes(const char *dir, const char *name, const void *bytes, size_t count) {
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(support_path(dir, kiln__arena_copy(&strings, (kiln__span){name, (size_t)(slash - name)})),
              0700);
    const char *path = support_path(dir, name);
    assert_ok(kiln__file_publish(path, 1, &(kiln__span){bytes, count}, true));
    return path;
}

const char *support_write_file(const char *dir, const char *name, const char *text) {
    return support_write_bytes(dir, name, text, strlen(text));
}
