/* Reads and writes that go on after a signal or a short count. */
#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int kiln__descriptor_open(const char *path, int flags, unsigned mode) {
    int descriptor;
    do
        descriptor = open(path, flags | O_CLOEXEC, mode);
    while (descriptor < 0 && errno == EINTR);
    return kiln__descriptor_lift(descriptor);
}

bool kiln__descriptor_write(int descriptor, const void *bytes, size_t count) {
    const char *next = bytes;
    while (count > 0) {
        ssize_t written = write(descriptor, next, count);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        next += written;
        count -= (size_t)written;
    }
    return true;
}

bool kiln__descriptor_read(int descriptor, size_t expected, size_t most, kiln__text *contents) {
    size_t start = contents->length;
    /* One spare byte lets the read that finds the end do so without growing the text. */
    for (size_t room = expected + 1; expected <= most && contents->length - start <= most; room = 1) {
        if (!kiln__text_reserve(contents, room)) {
            errno = ENOMEM;
            return false;
        }
        ssize_t got =
            read(descriptor, contents->data + contents->length, contents->capacity - contents->length - 1);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got == 0;
        contents->length += (size_t)got;
        contents->data[contents->length] = '\0';
    }
    errno = EFBIG;
    return false;
}

int kiln__descriptor_lift(int descriptor) {
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    int lifted = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return lifted;
}
