/* An open descriptor keeps the file, and /proc gives it a path. */
#include "base/held.h"

#include "base/descriptor.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

bool kiln__file_hold(const char *path, kiln__held_file *file) {
    int descriptor = kiln__descriptor_open(path, O_RDONLY, 0);
    if (descriptor < 0)
        return false;
    file->descriptor = descriptor;
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", descriptor);
    return true;
}

void kiln__file_let_go(kiln__held_file *file) {
    if (file->path[0])
        close(file->descriptor);
    *file = (kiln__held_file){0};
}
