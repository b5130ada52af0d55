#include "base/timeline.h"

#include "base/descriptor.h"
#include "base/table.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define ENDING "\n]\n"
enum { FLUSH_BYTES = 64 << 10, MOST_NAMED_TRACKS = 4096 };

struct kiln__timeline {
    kiln__mutex lock;
    kiln__text path, waiting;
    int file, error;
    off_t written; /* without the ending, which each flush writes over */
    double origin;
    kiln__table named; /* the groups and tracks that the file has introduced */
};

/* Only a file that nobody else is writing is emptied. One on a system without locks counts as free. */
static bool claim(kiln__timeline *t) {
    t->file = kiln__descriptor_open(t->path.data, O_WRONLY | O_CREAT | O_NONBLOCK, 0666);
    if (t->file < 0)
        return false;
    bool busy = flock(t->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!busy && ftruncate(t->file, 0) == 0)
        return true;
    int reason = busy ? EBUSY : errno == EINVAL ? ESPIPE : errno;
    close(t->file);
    t->file = -1;
    errno = reason;
    return false;
}

static kiln_status start_file(kiln__timeline *t, const char *path, bool step_aside) {
    kiln__text_add(&t->path, path);
    bool claimed = !t->path.failed && claim(t);
    if (!claimed && step_aside && errno == EBUSY) {
        const char *dot = strrchr(path, '.'), *ending = dot && !strchr(dot, '/') ? dot : strchr(path, '\0');
        t->path.length = (size_t)(ending - path);
        kiln__text_printf(&t->path, ".%ld%s", (long)getpid(), ending);
        claimed = !t->path.failed && claim(t);
    }
    if (t->path.failed)
        return kiln__fail_memory();
    if (!claimed && (errno == EBUSY || errno == ESPIPE))
        return kiln__fail(KILN_ERROR_FILE, "cannot write the trace %s: %s", t->path.data,
                          errno == EBUSY ? "another profile is writing it" : "it is not a regular file");
    if (!claimed)
        return kiln__fail_file("write the trace", t->path.data);
    kiln__text_add(&t->waiting, "[");
    return kiln__timeline_flush(t);
}

kiln__timeline *kiln__timeline_open(const char *path, bool step_aside) {
    kiln__timeline *t = kiln__zeroed(sizeof *t);
    if (!t)
        return NULL;
    kiln__mutex_init(&t->lock);
    t->file = -1;
    t->origin = kiln__now();
    if (start_file(t, path, step_aside) == KILN_OK)
        return t;
    kiln__timeline_close(t);
    return NULL;
}

void kiln__timeline_close(kiln__timeline *t) {
    if (!t)
        return;
    if (t->file >= 0) {
        flock(t->file, LOCK_UN); /* closing is not enough while a forked child has the descriptor too */
        close(t->file);
    }
    kiln__text_free(&t->path);
    kiln__text_free(&t->waiting);
    kiln__table_free(&t->named);
    kiln__mutex_destroy(&t->lock);
    free(t);
}

static bool write_at(int file, off_t offset, const char *bytes, size_t count) {
    return lseek(file, offset, SEEK_SET) >= 0 && kiln__descriptor_write(file, bytes, count);
}

/* After a failure the file ends where it was last whole. */
static void write_waiting(kiln__timeline *t) {
    size_t length = t->waiting.length;
    kiln__text_add(&t->waiting, ENDING);
    if (t->waiting.failed) {
        t->error = ENOMEM;
    } else if (write_at(t->file, t->written, t->waiting.data, t->waiting.length)) {
        t->written += (off_t)length;
    } else {
        t->error = errno;
        if (t->written && ftruncate(t->file, t->written) == 0)
            write_at(t->file, t->written, ENDING, strlen(ENDING));
    }
    t->waiting.length = 0;
}

kiln_status kiln__timeline_flush(kiln__timeline *t) {
    kiln__lock(&t->lock);
    if (!t->error)
        write_waiting(t);
    int error = t->error;
    kiln__unlock(&t->lock);
    errno = error;
    return error ? kiln__fail_file("write the trace", t->path.data) : KILN_OK;
}

/* ---- JSON ---- */

/* The length of the well-formed UTF-8 character that starts here, or 0. */
static size_t character_length(const unsigned char *at) {
    size_t length = *at < 0x80 ? 1 : *at < 0xc2 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : *at < 0xf5 ? 4 : 0;
    unsigned low = *at == 0xe0 ? 0xa0 : *at == 0xf0 ? 0x90 : 0x80;
    unsigned high = *at == 0xed ? 0x9f : *at == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++, low = 0x80, high = 0xbf)
        if (at[i] < low || at[i] > high)
            return 0;
    return length;
}

/* A byte that is not UTF-8 is taken as Latin-1. */
static void add_string(kiln__text *out, const char *string) {
    kiln__text_add(out, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at;) {
        size_t length = character_length(at);
        if (!length || *at < ' ' || *at == '"' || *at == '\\') {
            kiln__text_printf(out, "\\u%04x", *at++);
        } else {
            kiln__text_append(out, at, length);
            at += length;
        }
    }
    kiln__text_add(out, "\"");
}

/* In whole numbers, since a locale may print a decimal comma. */
static void add_microseconds(kiln__text *out, const char *key, double seconds) {
    uint64_t nanoseconds = seconds > 0 ? (uint64_t)(seconds * 1e9) : 0;
    kiln__text_printf(out, ",\"%s\":%" PRIu64 ".%03u", key, nanoseconds / 1000,
                      (unsigned)(nanoseconds % 1000));
}

static void begin_record(kiln__timeline *t, char phase, unsigned group, unsigned track, const char *name) {
    kiln__text_printf(&t->waiting,
                      "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"name\":", t->named.count ? "," : "", phase,
                      group, track);
    add_string(&t->waiting, name);
}

static unsigned number_of(const kiln__timeline *t, kiln__digest key) {
    return (unsigned)(uintptr_t)kiln__table_get(&t->named, key);
}

/* Gives the next number to a group, for which `group` is 0, or to one of its tracks. */
static unsigned introduce(kiln__timeline *t, kiln__digest key, unsigned group,
                          const kiln__timeline_event *e) {
    unsigned number = (unsigned)t->named.count + 1;
    if (number > MOST_NAMED_TRACKS)
        return 0;
    begin_record(t, 'M', group ? group : number, group ? number : 0, group ? "thread_name" : "process_name");
    if (group)
        kiln__text_printf(&t->waiting, ",\"args\":{\"name\":\"%s %" PRIu64 "\"}}", e->track_kind, e->track);
    else
        kiln__text_printf(&t->waiting, ",\"args\":{\"name\":\"%s\"}}", e->group);
    t->waiting.failed |= kiln__table_put(&t->named, key, (void *)(uintptr_t)number) != KILN_OK;
    return number;
}

void kiln__timeline_add(kiln__timeline *t, const kiln__timeline_event *event) {
    kiln__digest group_key = kiln__digest_of(event->group, strlen(event->group));
    kiln__digest track_key = kiln__digest_add_string(group_key, event->track_kind);
    track_key = kiln__digest_add(track_key, &event->track, sizeof event->track);
    kiln__lock(&t->lock);
    if (!t->error) {
        unsigned group = number_of(t, group_key), track = number_of(t, track_key);
        group = group ? group : introduce(t, group_key, 0, event);
        track = track ? track : introduce(t, track_key, group, event);
        begin_record(t, 'X', group, track, event->name);
        add_microseconds(&t->waiting, "ts", event->start - t->origin);
        add_microseconds(&t->waiting, "dur", event->seconds);
        kiln__text_printf(&t->waiting, ",\"cat\":\"%s\",\"args\":{\"bytes\":%" PRIu64 "}}", event->category,
                          event->bytes);
        if (t->waiting.length >= FLUSH_BYTES || t->waiting.failed)
            write_waiting(t);
    }
    kiln__unlock(&t->lock);
}
