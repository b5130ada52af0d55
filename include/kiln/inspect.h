/* The log and the profile. Part of kiln.h. */
#ifndef KILN_INSPECT_H
#define KILN_INSPECT_H

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The log ---- */

/* It gets one message at a time, on any thread, perhaps while kiln holds a lock: it must not call kiln. */
typedef void kiln_log_callback(void *user, const char *topic, const char *message);

/* Sets the whole process's log. `topics` lists any of "compile", "cache", "plan", "launch", "api" and "all";
 * NULL means $KILN_LOG. "notice" and "profile" are always on, and "api" holds for devices opened afterwards.
 * A NULL `callback` means the standard error stream. On return, the earlier callback has had its last call.
 */
KILN_API kiln_status kiln_log_to(const char *topics, kiln_log_callback *callback, void *user);

/* ---- The profile ---- */

typedef enum kiln_activity {
    KILN_KERNEL,
    KILN_UPLOAD,   /* from the host */
    KILN_DOWNLOAD, /* to the host */
    KILN_COPY,     /* between device addresses, or from kiln_copy_async */
    KILN_CLEAR,
    KILN_COMPILE /* on the host, beside the device's work */
} kiln_activity;

typedef struct kiln_profile_row {
    const char *name;
    kiln_activity activity;
    uint64_t calls;
    uint64_t bytes; /* of all calls. A kernel's are those of the arrays that it takes, each counted once. */
    double milliseconds, shortest, longest;
} kiln_profile_row;

typedef struct kiln_profile {
    const char *table;   /* the rows, as text */
    double milliseconds; /* of all rows but the compiles' */
    size_t row_count;
    const kiln_profile_row *const *rows; /* by falling time, and the compiles' last */
} kiln_profile;

/* Times each kernel, copy and compile on `dev`, from any thread and on any stream, until kiln_profile_stop.
 * `trace` is NULL, or the path of a file to write for Perfetto or chrome://tracing. Lazy arrays count when
 * they are evaluated. Replays and loops run kernel by kernel meanwhile. */
KILN_API kiln_status kiln_profile_start(kiln_device *dev, const char *trace);

/* Waits for the work that was timed. The result outlasts the device. */
KILN_API kiln_profile *kiln_profile_stop(kiln_device *dev);
KILN_API void kiln_profile_free(kiln_profile *profile); /* NULL is ignored */

#ifdef __cplusplus
}
#endif

#endif
