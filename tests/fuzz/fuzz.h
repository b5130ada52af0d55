/* Fuzz targets for kiln's own parsers. libFuzzer drives them for long runs, and seeded.c in the tests. */
#ifndef KILN_TESTS_FUZZ_H
#define KILN_TESTS_FUZZ_H

#include "support/support.h"

#include "base/system.h"

typedef void fuzz_sink(kiln__span seed);

typedef struct fuzz_target {
    const char *name;
    void (*start)(fuzz_sink *sow); /* sets up, in the repository's root, and gives the seeds */
    void (*run)(kiln__span input);
} fuzz_target;

extern const fuzz_target fuzz_includes, fuzz_idioms, fuzz_heads, fuzz_npy, fuzz_entries, fuzz_bundles;

/* Ends the program, naming the targets, if there is none of that name. */
const fuzz_target *fuzz_target_named(const char *name);

/* Gives each file that matches to `sow`. */
void fuzz_sow_files(const char *pattern, fuzz_sink *sow);

void fuzz_write_file(const char *path, kiln__span bytes);

/* Both drivers take an abort for a finding. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

#endif
