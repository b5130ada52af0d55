/* Runs a target on its seeds, on past findings, and on a fixed series of mutations of both. It needs no
 * libFuzzer. Usage: fuzz_seeded TARGET MUTATIONS */
#include "fuzz.h"

#include "source/tokens.h"

#include <stdio.h>
#include <stdlib.h>

static kiln__arena arena;
static kiln__span *seeds;
static size_t seed_count;

static void keep(kiln__span seed) {
    KILN__APPEND(&arena, seeds, seed_count, (kiln__span){kiln__arena_copy(&arena, seed), seed.length});
}

static size_t below(size_t bound) {
    static uint64_t count;
    count++;
    return kiln__digest_of(&count, sizeof count).low % bound;
}

/* Replaces a few bytes, or none, by a piece of some seed. Half the time the length stays. */
static void mutate(kiln__text *input) {
    kiln__span donor = seeds[below(seed_count)];
    size_t at = below(input->length + 1), from = below(donor.length + 1), most = (size_t)2 << below(6);
    size_t added = below(donor.length - from + 1) % most, removed = below(2) ? added : below(most);
    size_t rest = at + removed < input->length ? at + removed : input->length;
    kiln__text changed = {0};
    kiln__text_append(&changed, input->data, at);
    kiln__text_append(&changed, donor.start + from, added);
    kiln__text_append(&changed, input->data + rest, input->length - rest);
    kiln__text_free(input);
    *input = changed;
}

int main(int argc, char **argv) {
    const fuzz_target *target = fuzz_target_named(argc == 3 ? argv[1] : NULL);
    fuzz_sow_files(kiln__arena_printf(&arena, "tests/fuzz/findings/%s-*", target->name), keep);
    target->start(keep);
    REQUIRE(seed_count > 0);
    for (size_t i = 0; i < seed_count; i++)
        target->run(seeds[i]);
    long mutations = strtol(argv[2], NULL, 10);
    for (long i = 0; i < mutations; i++) {
        kiln__span seed = seeds[below(seed_count)];
        kiln__text input = {0};
        kiln__text_append(&input, seed.start, seed.length);
        for (size_t changes = 1 + below(3); changes--;)
            mutate(&input);
        target->run((kiln__span){input.data, input.length});
        kiln__text_free(&input);
    }
    printf("%s: %zu seeds and %ld mutations\n", target->name, seed_count, mutations);
}
