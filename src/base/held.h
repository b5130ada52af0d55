/* A file that has lost its name, and so goes away with the process however that ends. */
#ifndef KILN_BASE_HELD_H
#define KILN_BASE_HELD_H

#include <stdbool.h>

/* Zero holds nothing. */
typedef struct kiln__held_file {
    int descriptor;
    char path[32]; /* by which this process can still open it */
} kiln__held_file;

/* The caller may then remove `path`. Sets no failure. */
bool kiln__file_hold(const char *path, kiln__held_file *file);
void kiln__file_let_go(kiln__held_file *file);

#endif
