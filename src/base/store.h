/* Files in a private folder that several processes share. Nothing here sets a failure, follows a link in a
 * path's last part, or waits without a limit. */
#ifndef KILN_BASE_STORE_H
#define KILN_BASE_STORE_H

#include "base/text.h"

/* Appends the working folder and a slash. */
void kiln__store_working_folder(kiln__text *path);

/* Makes the folder and any parent whose path is longer than `existing` bytes, and takes away the right of
 * others to write in it. False if it cannot be made this user's own. */
bool kiln__store_prepare(const char *folder, size_t existing);

/* Trusted means that nobody but this user or the superuser could have written it. */
bool kiln__store_trusts_folder(const char *path);
bool kiln__store_trusts_file(const char *path);

/* Appends a trusted file of at most `limit` bytes, and marks it as used now. */
bool kiln__store_read(const char *path, uint64_t limit, kiln__text *contents);

/* Removes a file, or a folder with all in it. True if it is gone. */
bool kiln__store_remove(const char *path);

typedef struct kiln__store_item {
    const char *name;
    uint64_t bytes;
    double idle_seconds; /* since it was written or used */
} kiln__store_item;

void kiln__store_list(const char *folder, void (*visit)(void *context, const kiln__store_item *item),
                      void *context);

/* A tally is a number kept as a file's length. Appends are atomic, so adding needs no lock. Gives the new
 * number, or -1. */
int64_t kiln__store_tally_add(const char *path, uint64_t amount);
void kiln__store_tally_set(const char *path, uint64_t amount);

/* A lock between threads and processes, which ends when its holder does. */
typedef struct kiln__file_lock kiln__file_lock;

/* Waits at most `seconds` for a holder. NULL if the holder finished meanwhile or is still at work, which sets
 * `*contended`, or if there can be no lock here. */
kiln__file_lock *kiln__file_lock_take(const char *path, double seconds, bool *contended);
void kiln__file_lock_drop(kiln__file_lock *lock); /* NULL is ignored */

#endif
