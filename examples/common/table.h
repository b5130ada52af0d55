/* Numbers from a text file, as people and spreadsheets save them. */
#ifndef EXAMPLES_TABLE_H
#define EXAMPLES_TABLE_H

#include "example.h"

typedef struct table {
    double *values;    /* row after row */
    int64_t *lines;    /* each row's line in the file, for messages */
    char (*names)[32]; /* each column's in the header, or "" */
    int64_t rows, columns;
    bool has_early_label; /* before the second column of numbers */
} table;

/* Reads UTF-8 whose fields are separated by commas, semicolons, tabs or spaces. With semicolons, the decimal
 * mark may be a comma. It passes over empty lines, lines that start with # or %, a header, a column of
 * labels, and an index column that has no name. Anything else that is no finite number ends the program,
 * naming the line. */
table read_table(const char *path);
void free_table(table *t);

/* The same in two steps, for a look at the text between them. The second frees it. */
char *read_text(const char *path);
table parse_table(const char *path, char *text);

/* The first column with one of these names, which end with NULL; or -1. */
int find_column(const table *t, const char *const *names);

/* Ends the program unless this value is a whole number from `least` to `most`. */
void require_whole(const table *t, const char *path, int64_t row, int64_t column, int64_t least,
                   int64_t most);

/* A "double" array of shape (rows, columns). */
kiln_array *upload_table(kiln_device *dev, const table *t);

#endif
