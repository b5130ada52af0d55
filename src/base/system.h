/* Files, processes and shared libraries. A failure's message names the path and the system's reason. */
#ifndef KILN_BASE_SYSTEM_H
#define KILN_BASE_SYSTEM_H

#include "base/table.h"
#include "base/text.h"

/* The variable's value, or NULL where it is unset or empty. */
const char *kiln__environment(const char *name);
bool kiln__environment_switch(const char *name);                 /* set, and not to 0, no, off or false */
void kiln__environment_set(const char *name, const char *value); /* before any thread starts */

/* Appends the whole file. */
kiln_status kiln__file_read(const char *path, kiln__text *contents);
kiln_status kiln__file_read_up_to(const char *path, size_t most, kiln__text *contents); /* or fails */

/* Writes the parts beside `path` and renames the result into place, so a reader sees all or nothing. */
kiln_status kiln__file_publish(const char *path, size_t count, const kiln__span *parts, bool private_to_user);

/* The first half of publishing: gives the path, which the caller frees, of a new file beside `path`. Its name
 * starts with KILN__STAGED_PREFIX. */
#define KILN__STAGED_PREFIX ".kiln-staged-"
char *kiln__file_stage(const char *path, size_t count, const kiln__span *parts, bool private_to_user);

/* Whether `path` leads to a regular file. This call and the next four set no failure; they note a mishap
 * where the system could not tell. */
bool kiln__file_exists(const char *path);

/* Changes when the file is replaced or edited: from its real path, size and time. False if it is missing. */
bool kiln__file_identity(const char *path, kiln__digest *identity);

/* These return a string for the caller to free, or NULL without a failure where there is no such file. */
char *kiln__path_real(const char *path);
char *kiln__path_of_program(const char *name); /* searches $PATH */

/* Calls `visit` on each match of a shell pattern, in sorted order, until it returns false. */
void kiln__path_glob(const char *pattern, bool (*visit)(void *context, const char *path), void *context);

/* A new private folder, whose path the caller frees; and its removal with everything in it. */
char *kiln__scratch_folder_new(void);
void kiln__scratch_folder_remove(const char *path);

/* Runs argv[0], without a shell, in the C locale, and appends what it prints on both streams to `output`. A
 * program that cannot start, is killed or runs past `seconds` is a failure; an exit code is not. */
kiln_status kiln__process_run(const char *const *argv, double seconds, kiln__text *output, int *exit_code);
/* The same, with one "NAME=value" set in the program's environment. */
kiln_status kiln__process_run_with(const char *setting, const char *const *argv, double seconds,
                                   kiln__text *output, int *exit_code);

typedef struct kiln__library kiln__library;

kiln__library *kiln__library_open(const char *path);

/* Whether the bytes are a shared object that has not been cut short. Loading one that has would crash. */
bool kiln__library_is_whole(const void *image, size_t size);

/* Loads a shared object from memory, so that no folder needs to allow execution. A debugger can go on reading
 * it only while its file is open: unless it is NULL, `kept` gets that file, for kiln__library_drop_file. */
kiln__library *kiln__library_load(const void *image, size_t size, int *kept);
void kiln__library_drop_file(int file);
void *kiln__library_symbol(kiln__library *library, const char *name); /* NULL sets no failure */
void kiln__library_close(kiln__library *library);

#endif
