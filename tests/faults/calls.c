/* CMakeLists.txt takes the list of wrapped calls from the lines below that start with WRAP. */
#include "calls.h"

#include "base/table.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static call_faults armed;
static atomic_long counted;
static atomic_bool is_paused;
static const char *_Atomic first_failed;
static _Thread_local bool is_counting; /* the table of blocks allocates too */

void calls_arm(call_faults faults) {
    armed = faults;
    counted = 0;
    first_failed = NULL;
    is_paused = false;
}

void calls_pause(bool paused) { is_paused = paused; }
long calls_counted(void) { return counted; }
const char *calls_first_failed(void) { return first_failed; }

static bool fails(call_kind kind, const char *name) {
    static _Thread_local bool interrupted;
    if (is_paused || is_counting || kind != armed.kind)
        return false;
    long number = counted++;
    if (kind == INTERRUPTIBLE_CALLS ? !(interrupted = !interrupted)
                                    : number < armed.first || number >= armed.end)
        return false;
    atomic_compare_exchange_strong(&first_failed, &(const char *){NULL}, name);
    errno = armed.error;
    return true;
}

unsigned calls_refuse_driver(const char *call) {
    return fails(DRIVER_CALLS, call) ? (unsigned)armed.error : 0;
}

/* ---- Live blocks ---- */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kiln__table blocks;
static size_t live_bytes;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }
__attribute__((constructor)) static void survive_forks(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* The table holds no address, which would hide a leak from LeakSanitizer. */
static void *note(void *block, bool is_live) {
    if (!block || is_counting)
        return block;
    kiln__digest key = {~(uintptr_t)block, 0};
    is_counting = true;
    take_lock();
    if (is_live && kiln__table_put(&blocks, key, &blocks) == KILN_OK)
        live_bytes += malloc_usable_size(block);
    else if (!is_live && kiln__table_remove(&blocks, key))
        live_bytes -= malloc_usable_size(block);
    drop_lock();
    is_counting = false;
    return block;
}

size_t calls_live_blocks(void) { return blocks.count; }
size_t calls_live_bytes(void) { return live_bytes; }

/* ---- The calls ---- */

/* clang-format off */
#define WRAP(result, name, parameters, ...) \
    result __real_##name parameters; \
    result __wrap_##name parameters { const char *call = #name; (void)call; __VA_ARGS__; }

#define NO_MEMORY fails(MEMORY_CALLS, call)
#define REFUSED fails(FILE_CALLS, call)
#define STOPPED (REFUSED || fails(INTERRUPTIBLE_CALLS, call))
#define LOST(path) (strstr(path, "/kiln-v1") && fails(CACHE_CALLS, call))
#define BLOCK(failure, real) return (failure) ? NULL : note(real, true)

WRAP(void *, malloc, (size_t n), BLOCK(NO_MEMORY, __real_malloc(n)))
WRAP(void *, calloc, (size_t n, size_t size), BLOCK(NO_MEMORY, __real_calloc(n, size)))
WRAP(void *, realloc, (void *old, size_t n), BLOCK(NO_MEMORY, __real_realloc(note(old, false), n)))
WRAP(void *, aligned_alloc, (size_t unit, size_t n), BLOCK(NO_MEMORY, __real_aligned_alloc(unit, n)))
WRAP(char *, strdup, (const char *s), BLOCK(NO_MEMORY, __real_strdup(s)))
WRAP(char *, strndup, (const char *s, size_t n), BLOCK(NO_MEMORY, __real_strndup(s, n)))
WRAP(char *, realpath, (const char *p, char *out), BLOCK(NO_MEMORY || STOPPED, __real_realpath(p, out)))
WRAP(char *, getcwd, (char *out, size_t n), BLOCK(NO_MEMORY || REFUSED, __real_getcwd(out, n)))
WRAP(void, free, (void *block), __real_free(note(block, false)))
WRAP(void *, mmap, (void *at, size_t n, int rights, int flags, int f, off_t offset),
     return NO_MEMORY ? MAP_FAILED : __real_mmap(at, n, rights, flags, f, offset))
WRAP(int, pthread_create, (pthread_t *t, const pthread_attr_t *a, void *(*run)(void *), void *context),
     return NO_MEMORY ? errno : __real_pthread_create(t, a, run, context))
WRAP(int, glob, (const char *p, int flags, int (*failed)(const char *, int), glob_t *found),
     return NO_MEMORY ? GLOB_NOSPACE : __real_glob(p, flags, failed, found))

WRAP(int, open, (const char *p, int flags, mode_t mode), return STOPPED || LOST(p) ? -1 : __real_open(p, flags, mode))
WRAP(ssize_t, read, (int f, void *to, size_t n), return STOPPED ? -1 : __real_read(f, to, n))
WRAP(ssize_t, pread, (int f, void *to, size_t n, off_t at), return STOPPED ? -1 : __real_pread(f, to, n, at))
WRAP(ssize_t, write, (int f, const void *from, size_t n), return STOPPED ? -1 : __real_write(f, from, n))
WRAP(int, poll, (struct pollfd *p, nfds_t n, int ms), return STOPPED ? -1 : __real_poll(p, n, ms))
WRAP(int, stat, (const char *p, struct stat *out), return REFUSED ? -1 : __real_stat(p, out))
WRAP(int, lstat, (const char *p, struct stat *out), return REFUSED || LOST(p) ? -1 : __real_lstat(p, out))
WRAP(int, fstat, (int f, struct stat *out), return REFUSED ? -1 : __real_fstat(f, out))
WRAP(int, access, (const char *p, int mode), return REFUSED ? -1 : __real_access(p, mode))
WRAP(ssize_t, readlink, (const char *p, char *to, size_t n), return REFUSED ? -1 : __real_readlink(p, to, n))
WRAP(int, close, (int f), int result = __real_close(f); return REFUSED ? -1 : result)
WRAP(int, rename, (const char *from, const char *to), return REFUSED || LOST(to) ? -1 : __real_rename(from, to))
WRAP(int, link, (const char *from, const char *to), return REFUSED ? -1 : __real_link(from, to))
WRAP(int, unlink, (const char *p), return REFUSED || LOST(p) ? -1 : __real_unlink(p))
WRAP(int, chmod, (const char *p, mode_t mode), return REFUSED ? -1 : __real_chmod(p, mode))
WRAP(int, mkdir, (const char *p, mode_t mode), return REFUSED || LOST(p) ? -1 : __real_mkdir(p, mode))
WRAP(char *, mkdtemp, (char *p), return REFUSED ? NULL : __real_mkdtemp(p))
WRAP(DIR *, opendir, (const char *p), return REFUSED || LOST(p) ? NULL : __real_opendir(p))
WRAP(int, flock, (int f, int how), return REFUSED ? -1 : __real_flock(f, how))
WRAP(int, ftruncate, (int f, off_t n), return REFUSED ? -1 : __real_ftruncate(f, n))
WRAP(off_t, lseek, (int f, off_t n, int from), return REFUSED ? -1 : __real_lseek(f, n, from))
WRAP(int, memfd_create, (const char *name, unsigned flags), return REFUSED ? -1 : __real_memfd_create(name, flags))
WRAP(int, pipe2, (int *ends, int flags), return REFUSED ? -1 : __real_pipe2(ends, flags))
WRAP(pid_t, waitpid, (pid_t child, int *status, int flags),
     return fails(INTERRUPTIBLE_CALLS, call) ? -1 : __real_waitpid(child, status, flags))
WRAP(void *, dlopen, (const char *p, int flags), return __real_dlopen(REFUSED ? "/proc/self/fd/refused" : p, flags))
WRAP(int, posix_spawnp, (pid_t *child, const char *p, const posix_spawn_file_actions_t *files,
                         const posix_spawnattr_t *a, char *const *argv, char *const *environment),
     return REFUSED ? errno : __real_posix_spawnp(child, p, files, a, argv, environment))
/* clang-format on */
