/* libFuzzer's entry points. $KILN_FUZZ_TARGET names the target, and the folder $KILN_FUZZ_SEEDS, if set, gets
 * its seeds. */
#include "fuzz.h"

#include <inttypes.h>
#include <stdio.h>

static const fuzz_target *target;

static void save(kiln__span seed) {
    const char *folder = kiln__environment("KILN_FUZZ_SEEDS");
    char name[32];
    snprintf(name, sizeof name, "seed-%016" PRIx64, kiln__digest_of(seed.start, seed.length).low);
    if (folder)
        fuzz_write_file(support_path(folder, name), seed);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    target = fuzz_target_named(kiln__environment("KILN_FUZZ_TARGET"));
    target->start(save);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    target->run((kiln__span){(const char *)data, size});
    return 0;
}
