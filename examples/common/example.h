/* What the examples share: options, and what to do at a failure and at the end. */
#ifndef EXAMPLES_EXAMPLE_H
#define EXAMPLES_EXAMPLE_H

#include <kiln.h>

/* An option points to its variable, which holds the default. A name in capitals is given by position, and is
 * required if its default is NULL; any other is given as --name VALUE. */
typedef struct option_spec {
    const char *name, *help;
    int *size;        /* a whole number from 1 */
    int *count;       /* a whole number from 0 */
    double *number;   /* a finite number */
    double *positive; /* one above zero */
    const char **text;
} option_spec;

/* Fills in the variables, or prints the usage and exits. The list ends with {0}. */
void parse_options(int argc, char **argv, const char *about, const option_spec *options);

/* Prints the message after the program's name, and exits with status 1. */
__attribute__((format(printf, 1, 2))) _Noreturn void die(const char *format, ...);

/* Dies with kiln's message after a failure. */
void check(kiln_status status);

/* As realloc for `count` elements, but dies where there is no room. */
void *resize(void *memory, size_t count, size_t size);

/* Writes a .npy file, unless the path is "". */
void save_array(const char *path, kiln_array *a);

/* Where each key's elements start once they are sorted by key, and then where the last ones end. */
kiln_array *key_offsets(kiln_device *dev, kiln_array *keys, int64_t key_count);

/* Waits, and prints to stderr the device, the time since the options, and the counts of kernels. */
void report(kiln_device *dev);

/* What happens between these two is left out of that time: they stand round work on files. */
void pause_clock(void);
void resume_clock(void);

#endif
