#include "base/reader.h"

#include "base/descriptor.h"
#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIECE ((size_t)8 << 20)
enum { MOST_THREADS = 8, ENDED_EARLY = -1 };

kiln_status kiln__reader_open(kiln__reader *reader, const char *path) {
    *reader = (kiln__reader){.path = path, .descriptor = kiln__descriptor_open(path, O_RDONLY, 0)};
    struct stat about;
    if (reader->descriptor < 0 || fstat(reader->descriptor, &about) != 0)
        return kiln__fail_file("read", path);
    reader->size = (size_t)about.st_size;
    if (S_ISREG(about.st_mode))
        return KILN_OK;
    if (!kiln__descriptor_read(reader->descriptor, 0, SIZE_MAX, &reader->contents))
        return kiln__fail_file("read", path);
    close(reader->descriptor);
    reader->descriptor = -1;
    reader->size = reader->contents.length;
    return KILN_OK;
}

void kiln__reader_close(kiln__reader *reader) {
    if (reader->descriptor >= 0)
        close(reader->descriptor);
    kiln__text_free(&reader->contents);
}

typedef struct long_read {
    int descriptor;
    size_t offset, bytes;
    char *to;
    atomic_size_t claimed;
    atomic_int error;
} long_read;

static void read_pieces(void *context, int rank) {
    (void)rank;
    long_read *r = context;
    for (size_t at; !r->error && (at = atomic_fetch_add(&r->claimed, PIECE)) < r->bytes;) {
        for (size_t end = r->bytes - at < PIECE ? r->bytes : at + PIECE; at < end && !r->error;) {
            ssize_t got = pread(r->descriptor, r->to + at, end - at, (off_t)(r->offset + at));
            if (got > 0)
                at += (size_t)got;
            else if (got == 0 || errno != EINTR)
                r->error = got == 0 ? ENDED_EARLY : errno;
        }
    }
}

kiln_status kiln__reader_read(const kiln__reader *reader, size_t offset, void *to, size_t bytes) {
    if (reader->descriptor < 0) {
        if (bytes)
            memcpy(to, reader->contents.data + offset, bytes);
        return KILN_OK;
    }
    long_read r = {.descriptor = reader->descriptor, .offset = offset, .bytes = bytes, .to = to};
    size_t wanted = bytes / PIECE < MOST_THREADS ? bytes / PIECE + 1 : MOST_THREADS;
    kiln__team_run(wanted > 1 && (int)wanted > kiln__team_size() ? kiln__team_size() : (int)wanted,
                   read_pieces, &r);
    if (r.error == ENDED_EARLY)
        return kiln__fail(KILN_ERROR_FILE, "%s was cut short while it was being read", reader->path);
    errno = r.error;
    return r.error ? kiln__fail_file("read", reader->path) : KILN_OK;
}
