/* A failure is an immutable, counted message of any length. A thread holds a reference to its last one, so
 * saving and raising copy nothing and cannot fail. */
#include "base/error.h"

#include "base/text.h"
#include "base/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct kiln__failure {
    atomic_size_t references; /* zero in the static ones */
    kiln_status status;
    char *message;
};

static kiln__failure no_failure = {0, KILN_OK, ""};
static kiln__failure no_memory = {0, KILN_ERROR_MEMORY, "the host is out of memory"};
static _Thread_local kiln__failure *last = &no_failure;

/* The key exists for its destructor, which drops the reference when a thread ends. */
static pthread_key_t end_of_thread;
static bool has_key;

static void forget_last(void *unused) {
    (void)unused;
    kiln__failure_release(last);
    last = &no_failure;
}

static void make_key(void) { has_key = pthread_key_create(&end_of_thread, forget_last) == 0; }

/* Takes over the caller's reference. */
static kiln_status set_last(kiln__failure *failure) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, make_key);
    if (has_key)
        pthread_setspecific(end_of_thread, failure);
    kiln__failure *before = last;
    kiln_status status = failure->status;
    last = failure;
    kiln__failure_release(before);
    return status;
}

const char *kiln_error(void) { return last->message; }
kiln_status kiln__last_status(void) { return last->status; }

kiln_status kiln__fail_with_text(kiln_status status, kiln__text *text) {
    char *message = kiln__text_take(text);
    kiln__failure *failure = message ? malloc(sizeof *failure) : NULL;
    if (!failure) {
        free(message);
        return kiln__fail_memory();
    }
    *failure = (kiln__failure){1, status, message};
    return set_last(failure);
}

kiln_status kiln__vfail(kiln_status status, const char *format, va_list args) {
    kiln__text message = {0};
    kiln__text_vprintf(&message, format, args);
    kiln__fail_with_text(status, &message);
    return status;
}

kiln_status kiln__fail(kiln_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    kiln__vfail(status, format, args);
    va_end(args);
    return status;
}

kiln_status kiln__fail_memory(void) {
    kiln__mishap_note(ENOMEM);
    return set_last(&no_memory);
}

void *kiln__zeroed(size_t bytes) {
    void *memory = calloc(1, bytes);
    if (!memory)
        kiln__fail_memory();
    return memory;
}

kiln_status kiln__fail_file(const char *action, const char *path) {
    int number = errno;
    char buffer[128];
    return kiln__fail(number == ENOMEM ? KILN_ERROR_MEMORY : KILN_ERROR_FILE, "cannot %s %s: %s", action,
                      path, strerror_r(number, buffer, sizeof buffer));
}

kiln_status kiln__fail_null(const char *call) {
    if (last->status != KILN_OK)
        return last->status;
    return kiln__fail(KILN_ERROR_ARGUMENT, "%s was given a NULL handle", call);
}

static _Thread_local kiln__mishaps mishaps;
static _Thread_local int last_mishap;

kiln__mishaps kiln__mishaps_so_far(void) { return mishaps; }

void kiln__mishap_note(int error) {
    mishaps.all++;
    mishaps.shortages += error == ENOMEM || error == EMFILE || error == ENFILE;
    last_mishap = error;
}

kiln_status kiln__search_status(kiln__mishaps before, const char *sought, bool settled) {
    if (settled ? mishaps.shortages == before.shortages : mishaps.all == before.all)
        return KILN_OK;
    errno = last_mishap;
    return kiln__fail_file("look for", sought);
}

static bool is_counted(const kiln__failure *failure) {
    return failure && failure != &no_failure && failure != &no_memory;
}

static kiln__failure *retain(kiln__failure *failure) {
    if (is_counted(failure))
        atomic_fetch_add(&failure->references, 1);
    return failure;
}

kiln__failure *kiln__failure_save(void) { return retain(last); }

kiln_status kiln__failure_restore(kiln__failure *failure) { return set_last(failure); }

kiln_status kiln__failure_raise(const kiln__failure *failure) {
    return set_last(retain((kiln__failure *)failure));
}

kiln_status kiln__failure_status(const kiln__failure *failure) { return failure->status; }
const char *kiln__failure_message(const kiln__failure *failure) { return failure->message; }

void kiln__failure_release(kiln__failure *failure) {
    if (is_counted(failure) && atomic_fetch_sub(&failure->references, 1) == 1) {
        free(failure->message);
        free(failure);
    }
}
