/* The environment, files and paths. */
#include "base/system.h"

#include "base/descriptor.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *kiln__environment(const char *name) {
    /* The variables choose code to run, so a set-user-ID program does not take them from its caller. */
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

bool kiln__environment_switch(const char *name) {
    static const char *const refusals[] = {"0", "no", "off", "false"};
    const char *value = kiln__environment(name);
    for (size_t i = 0; value && i < sizeof refusals / sizeof *refusals; i++)
        if (strcasecmp(value, refusals[i]) == 0)
            return false;
    return value != NULL;
}

void kiln__environment_set(const char *name, const char *value) { setenv(name, value, 1); }

kiln_status kiln__file_read_up_to(const char *path, size_t most, kiln__text *contents) {
    int file = kiln__descriptor_open(path, O_RDONLY, 0);
    if (file < 0)
        return kiln__fail_file("read", path);
    struct stat about;
    kiln_status status = KILN_OK;
    if (fstat(file, &about) != 0 ||
        !kiln__descriptor_read(file, S_ISREG(about.st_mode) ? (size_t)about.st_size : 0, most, contents))
        status = errno == EFBIG
                     ? kiln__fail(KILN_ERROR_FILE, "%s is larger than the limit of %zu MiB", path, most >> 20)
                     : kiln__fail_file("read", path);
    close(file);
    return status;
}

kiln_status kiln__file_read(const char *path, kiln__text *contents) {
    return kiln__file_read_up_to(path, SIZE_MAX, contents);
}

static char *unused_name_beside(const char *path) {
    struct {
        double time;
        uint64_t process, thread;
    } unique = {kiln__now(), (uint64_t)getpid(), kiln__thread_id()};
    const char *slash = strrchr(path, '/');
    kiln__text name = {0};
    kiln__text_append(&name, path, slash ? (size_t)(slash + 1 - path) : 0);
    kiln__text_printf(&name, KILN__STAGED_PREFIX "%016" PRIx64, kiln__digest_of(&unique, sizeof unique).low);
    return kiln__text_take(&name);
}

/* A large file is written faster into reserved blocks. One that replaces another gets none: ext4 would then
 * rename it before its data is on its way to the disk, and a crash could lose both. */
static void reserve_blocks(int file, const char *path, size_t count, const kiln__span *parts) {
    enum { LARGE_FILE = 16 << 20 };
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += parts[i].length;
    if (bytes >= LARGE_FILE && !kiln__file_exists(path))
        (void)fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)bytes);
}

char *kiln__file_stage(const char *path, size_t count, const kiln__span *parts, bool private_to_user) {
    char *staged = unused_name_beside(path);
    if (!staged)
        return NULL;
    int file = kiln__descriptor_open(staged, O_WRONLY | O_CREAT | O_EXCL, private_to_user ? 0600 : 0666);
    bool written = file >= 0;
    if (written)
        reserve_blocks(file, path, count, parts);
    for (size_t i = 0; written && i < count; i++)
        written = kiln__descriptor_write(file, parts[i].start, parts[i].length);
    /* A network file system may report a full disk only at the close. */
    if (file >= 0 && close(file) != 0)
        written = false;
    if (written)
        return staged;
    kiln__fail_file("write", path);
    if (file >= 0)
        unlink(staged);
    free(staged);
    return NULL;
}

kiln_status kiln__file_publish(const char *path, size_t count, const kiln__span *parts,
                               bool private_to_user) {
    char *staged = kiln__file_stage(path, count, parts, private_to_user);
    if (!staged)
        return kiln__last_status();
    kiln_status status = KILN_OK;
    if (rename(staged, path) != 0) {
        status = kiln__fail_file("write", path);
        unlink(staged);
    }
    free(staged);
    return status;
}

static bool means_absent(int error) {
    return error == ENOENT || error == ENOTDIR || error == EACCES || error == EPERM || error == ELOOP ||
           error == ENAMETOOLONG;
}

/* After a look that failed: whether to look again. */
static bool was_interrupted(void) {
    if (errno != EINTR && !means_absent(errno))
        kiln__mishap_note(errno);
    return errno == EINTR;
}

static bool look_at(const char *path, struct stat *about) {
    while (stat(path, about) != 0)
        if (!was_interrupted())
            return false;
    return true;
}

bool kiln__file_exists(const char *path) {
    struct stat about;
    return look_at(path, &about) && S_ISREG(about.st_mode);
}

bool kiln__file_identity(const char *path, kiln__digest *identity) {
    char *real = kiln__path_real(path);
    struct stat about;
    bool found = real && look_at(real, &about);
    if (found) {
        int64_t facts[] = {about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec};
        *identity = kiln__digest_add(kiln__digest_of(real, strlen(real)), facts, sizeof facts);
    }
    free(real);
    return found;
}

char *kiln__path_real(const char *path) {
    char *real;
    while (!(real = realpath(path, NULL)) && was_interrupted()) {
    }
    return real;
}

static bool is_program(const char *path) {
    if (!kiln__file_exists(path))
        return false;
    while (access(path, X_OK) != 0)
        if (!was_interrupted())
            return false;
    return true;
}

char *kiln__path_of_program(const char *name) {
    kiln__text path = {0};
    if (strchr(name, '/')) {
        if (!is_program(name))
            return NULL;
        kiln__text_add(&path, name);
        return kiln__text_take(&path);
    }
    const char *next = kiln__environment("PATH");
    if (!next)
        next = "/usr/local/bin:/usr/bin:/bin";
    while (*next) {
        kiln__span folder = {next, strcspn(next, ":")};
        path.length = 0;
        kiln__text_printf(&path, "%.*s/%s", KILN__SPAN(folder), name);
        if (folder.length > 0 && !path.failed && is_program(path.data))
            return kiln__text_take(&path);
        next += folder.length + (next[folder.length] == ':');
    }
    kiln__text_free(&path);
    return NULL;
}

static int compare_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int note_unread_folder(const char *path, int error) {
    (void)path;
    if (!means_absent(error))
        kiln__mishap_note(error);
    return 0;
}

void kiln__path_glob(const char *pattern, bool (*visit)(void *context, const char *path), void *context) {
    glob_t found = {0};
    int result = glob(pattern, GLOB_NOSORT, note_unread_folder, &found);
    if (result == GLOB_NOSPACE)
        kiln__mishap_note(ENOMEM);
    if (result == 0) {
        /* glob's own order follows the locale. */
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_bytes);
        for (size_t i = 0; i < found.gl_pathc; i++)
            if (!visit(context, found.gl_pathv[i]))
                break;
    }
    globfree(&found);
}

char *kiln__scratch_folder_new(void) {
    const char *parents[] = {kiln__environment("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < sizeof parents / sizeof *parents; i++) {
        if (!parents[i])
            continue;
        kiln__text path = {0};
        kiln__text_printf(&path, "%s/kiln-XXXXXX", parents[i]);
        if (path.failed || mkdtemp(path.data))
            return kiln__text_take(&path);
        kiln__text_free(&path);
    }
    kiln__fail_file("make a folder in", "$TMPDIR, /tmp or /dev/shm");
    return NULL;
}

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    remove(path);
    return 0;
}

void kiln__scratch_folder_remove(const char *path) {
    enum { OPEN_FOLDERS = 8 };
    if (path)
        nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
