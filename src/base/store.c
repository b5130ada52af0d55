/* The system calls under the disk cache. A file is judged by its open descriptor, so it cannot be swapped
 * between the check and the read. */
#include "base/store.h"

#include "base/descriptor.h"
#include "base/system.h"
#include "base/thread.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

void kiln__store_working_folder(kiln__text *path) {
    char *folder = getcwd(NULL, 0);
    kiln__text_printf(path, "%s/", folder ? folder : ".");
    free(folder);
}

static void make_folders(const char *folder, size_t existing) {
    char *path = strdup(folder);
    if (!path)
        return;
    for (char *slash = strchr(path + existing + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    mkdir(path, 0700);
    free(path);
}

static bool is_trusted(const struct stat *about) {
    return (about->st_uid == geteuid() || about->st_uid == 0) && !(about->st_mode & (S_IWGRP | S_IWOTH));
}

bool kiln__store_prepare(const char *folder, size_t existing) {
    struct stat about;
    if (lstat(folder, &about) != 0) {
        make_folders(folder, existing);
        if (lstat(folder, &about) != 0)
            return false;
    }
    if (!S_ISDIR(about.st_mode) || about.st_uid != geteuid())
        return false;
    return is_trusted(&about) || (chmod(folder, 0700) == 0 && kiln__store_trusts_folder(folder));
}

bool kiln__store_trusts_folder(const char *path) {
    struct stat about;
    return lstat(path, &about) == 0 && S_ISDIR(about.st_mode) && is_trusted(&about);
}

bool kiln__store_trusts_file(const char *path) {
    struct stat about;
    return lstat(path, &about) == 0 && S_ISREG(about.st_mode) && is_trusted(&about);
}

/* -1 unless it is a trusted regular file. O_NONBLOCK is for a named pipe in its place. */
static int open_trusted(const char *path, int flags, struct stat *about) {
    int file = kiln__descriptor_open(path, flags | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (file < 0 || (fstat(file, about) == 0 && S_ISREG(about->st_mode) && is_trusted(about)))
        return file;
    close(file);
    return -1;
}

/* Starts afresh if something unusable has the name. */
static int open_or_make(const char *path, int flags, struct stat *about) {
    int file = open_trusted(path, flags | O_CREAT, about);
    if (file < 0 && !kiln__store_trusts_file(path) && kiln__store_remove(path))
        file = open_trusted(path, flags | O_CREAT, about);
    return file;
}

bool kiln__store_read(const char *path, uint64_t limit, kiln__text *contents) {
    struct stat about;
    int file = open_trusted(path, O_RDONLY, &about);
    if (file < 0)
        return false;
    bool done = kiln__descriptor_read(file, (size_t)about.st_size, limit, contents);
    if (done)
        futimens(file, NULL);
    close(file);
    return done;
}

bool kiln__store_remove(const char *path) {
    if (unlink(path) == 0 || errno == ENOENT)
        return true;
    kiln__scratch_folder_remove(path);
    struct stat about;
    return lstat(path, &about) != 0 && errno == ENOENT;
}

void kiln__store_list(const char *folder, void (*visit)(void *context, const kiln__store_item *item),
                      void *context) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    for (struct dirent *found; (found = readdir(listing));) {
        struct stat about;
        if (fstatat(dirfd(listing), found->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        double idle = (double)(now.tv_sec - about.st_mtim.tv_sec) +
                      1e-9 * (double)(now.tv_nsec - about.st_mtim.tv_nsec);
        visit(context, &(kiln__store_item){found->d_name, (uint64_t)about.st_size, idle});
    }
    closedir(listing);
}

int64_t kiln__store_tally_add(const char *path, uint64_t amount) {
    static const char marks[512];
    struct stat about;
    int file = open_or_make(path, O_WRONLY | O_APPEND, &about);
    if (file < 0)
        return -1;
    bool added = true;
    while (added && amount > 0) {
        size_t count = amount < sizeof marks ? (size_t)amount : sizeof marks;
        added = kiln__descriptor_write(file, marks, count);
        amount -= count;
    }
    int64_t total = added ? lseek(file, 0, SEEK_END) : -1;
    close(file);
    return total;
}

void kiln__store_tally_set(const char *path, uint64_t amount) {
    struct stat about;
    int file = open_or_make(path, O_WRONLY, &about);
    if (file < 0)
        return;
    if (ftruncate(file, (off_t)amount) != 0)
        unlink(path); /* no tally is better than a wrong one */
    close(file);
}

struct kiln__file_lock {
    int file;
    char path[];
};

/* Polls, because a holder that is stopped and not dead must not block others for ever. */
static bool await_lock(int file, double seconds, bool *contended) {
    const double longest_pause = 4e-3;
    double deadline = kiln__now() + seconds;
    double pause = longest_pause / 16;
    while (flock(file, LOCK_EX | LOCK_NB) != 0) {
        *contended = errno == EWOULDBLOCK;
        if (!*contended || kiln__now() >= deadline)
            return false;
        kiln__sleep(pause);
        if (pause < longest_pause)
            pause *= 2;
    }
    /* A holder that finishes removes the file; one that dies leaves it. */
    struct stat about;
    *contended = fstat(file, &about) != 0 || about.st_nlink == 0;
    return !*contended;
}

kiln__file_lock *kiln__file_lock_take(const char *path, double seconds, bool *contended) {
    *contended = false;
    struct stat about;
    int file = open_or_make(path, O_RDWR, &about);
    if (file < 0)
        return NULL;
    size_t size = strlen(path) + 1;
    kiln__file_lock *lock = await_lock(file, seconds, contended) ? malloc(sizeof *lock + size) : NULL;
    if (!lock) {
        flock(file, LOCK_UN);
        close(file);
        return NULL;
    }
    lock->file = file;
    memcpy(lock->path, path, size);
    return lock;
}

void kiln__file_lock_drop(kiln__file_lock *lock) {
    if (!lock)
        return;
    unlink(lock->path);
    flock(lock->file, LOCK_UN); /* closing is not enough while a forked child has the descriptor too */
    close(lock->file);
    free(lock);
}
