/* The list of targets, and what they share. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const fuzz_target *fuzz_target_named(const char *name) {
    static const fuzz_target *const all[] = {&fuzz_includes, &fuzz_idioms,  &fuzz_heads, &fuzz_npy,
                                             &fuzz_entries,  &fuzz_bundles, NULL};
    for (const fuzz_target *const *target = all; name && *target; target++)
        if (strcmp((*target)->name, name) == 0)
            return *target;
    fputs("name a target:", stderr);
    for (const fuzz_target *const *target = all; *target; target++)
        fprintf(stderr, " %s", (*target)->name);
    fputs("\n", stderr);
    exit(2);
}

static bool sow_file(void *sow, const char *path) {
    kiln__text text = {0};
    REQUIRE(kiln__file_read(path, &text) == KILN_OK);
    (*(fuzz_sink **)sow)((kiln__span){text.data, text.length});
    kiln__text_free(&text);
    return true;
}

void fuzz_sow_files(const char *pattern, fuzz_sink *sow) { kiln__path_glob(pattern, sow_file, &sow); }

/* Not by a rename, which makes some file systems flush. */
void fuzz_write_file(const char *path, kiln__span bytes) {
    remove(path);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes.start, 1, bytes.length, file) == bytes.length && fclose(file) == 0);
}

void fuzz_fail(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: %s does not hold; the last failure was: %s\n", file, line, condition,
            kiln_error());
    abort();
}
