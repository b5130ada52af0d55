/* Chooses the parts of the prelude that a unit needs, since reading all of them would double the time of a
 * small compile. A part's opening comment lists its names after "Names:", up to a blank line. There, a last
 * '*' stands for any ending and a last '#' for one digit. */
#include "backend/cpu/cpu.h"

#include "base/embedded.h"

/* Each part uses only those before it. */
static const char *const parts[] = {
    "kiln/cpu/abi.h",       "kiln/cpu/core.cuh",     "kiln/cpu/vectors.cuh",       "kiln/cpu/extremes.cuh",
    "kiln/cpu/maths.cuh",   "kiln/cpu/special.cuh",  "kiln/cpu/approximate.cuh",   "kiln/cpu/rounding.cuh",
    "kiln/cpu/bits.cuh",    "kiln/cpu/memory.cuh",   "kiln/cpu/reports.cuh",       "kiln/cpu/switch.h",
    "kiln/cpu/waiting.cuh", "kiln/cpu/barriers.cuh", "kiln/cpu/warps.cuh",         "kiln/cpu/atomics.cuh",
    "kiln/cpu/strides.cuh", "kiln/cpu/division.cuh", "kiln/cpu/wide_division.cuh", "kiln/cpu/checks.cuh",
};
enum { PART_COUNT = sizeof parts / sizeof *parts };

static bool has_match(const kiln__names *words, kiln__span pattern) {
    size_t stem = pattern.length - 1;
    char last = pattern.start[stem];
    if (last != '*' && last != '#')
        return kiln__names_get(words, pattern) != NULL;
    for (size_t i = 0; i < words->capacity; i++) {
        kiln__span word = words->slots[i].name;
        if (words->slots[i].value && word.length >= stem && *word.start == *pattern.start &&
            memcmp(word.start, pattern.start, stem) == 0 &&
            (last == '*' || (word.length == stem + 1 && strchr("1234", word.start[stem]))))
            return true;
    }
    return false;
}

static bool is_needed(const char *text, const kiln__names *words) {
    const char *at = strstr(text, "Names:");
    if (!at)
        return true;
    for (const char *end = strstr(at, "\n\n"); (at += strspn(at, " \n/*")) < end;) {
        kiln__span pattern = {at, strcspn(at, " \n")};
        if (has_match(words, pattern))
            return true;
        at += pattern.length;
    }
    return false;
}

void kiln__cpu_prelude_write(kiln__writer *out, kiln__names *words, bool whole, kiln__cpu_source *source) {
    const char *texts[PART_COUNT] = {0};
    for (size_t i = PART_COUNT; i--;) {
        const char *text = kiln__embedded_find(parts[i])->text;
        if (!source->is_checked && strstr(parts[i], "checks"))
            continue;
        if (!whole && !is_needed(text, words)) {
            source->is_thrifty = true;
            continue;
        }
        texts[i] = text;
        source->uses_libm |= strstr(parts[i], "maths") != NULL;
        source->divides_wide |= strstr(parts[i], "wide_division") != NULL;
        kiln__tokens tokens = kiln__tokenize(out->arena, text);
        for (kiln__token *t = tokens.first; t < tokens.end; t++)
            if (kiln__is_word(t))
                kiln__names_put(out->arena, words, kiln__token_span(t), t);
    }
    for (size_t i = 0; i < PART_COUNT; i++) {
        if (texts[i]) {
            kiln__write(out, kiln__arena_printf(out->arena, "#line 1 \"%s\"\n", parts[i]));
            kiln__write(out, texts[i]);
        }
    }
}
