/* Where the cache lives and how large it may grow, from the environment. */
#include "cache/folder.h"

#include "base/log.h"
#include "base/store.h"
#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_LIMIT ((uint64_t)1 << 30)

/* Everything goes in a folder of kiln's own, so $KILN_CACHE_DIR may name one that holds other things. */
#define OWN_FOLDER "kiln-v1"

enum { LONGEST_NAME = 256 };

static const char *skip_blanks(const char *text) { return text + strspn(text, " \t\r\n"); }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static char upper(char c) { return c >= 'a' && c <= 'z' ? (char)(c - 'a' + 'A') : c; }

/* Reads "1000000", "500M", "1.5 GiB" and the like. By hand, since strtod follows the locale. */
static bool parse_size(const char *text, uint64_t *size) {
    static const char units[] = "KMGT";
    const char *next = skip_blanks(text);
    if (!is_digit(*next))
        return false;
    double value = 0, place = 1;
    for (; is_digit(*next); next++)
        value = 10 * value + (*next - '0');
    for (next += *next == '.'; is_digit(*next); next++) {
        place /= 10;
        value += place * (*next - '0');
    }
    next = skip_blanks(next);
    const char *unit = *next ? strchr(units, upper(*next)) : NULL;
    if (unit) {
        value *= (double)((uint64_t)1024 << (10 * (unit - units)));
        next += upper(next[1]) == 'I' ? 2 : 1;
    }
    next += upper(*next) == 'B';
    if (*skip_blanks(next))
        return false;
    *size = value < 0x1p62 ? (uint64_t)value : (uint64_t)1 << 62;
    return true;
}

static uint64_t choose_limit(void) {
    const char *text = kiln__environment("KILN_CACHE_SIZE");
    uint64_t limit = DEFAULT_LIMIT;
    if (text && !parse_size(text, &limit))
        kiln__log(KILN__LOG_NOTICE, "KILN_CACHE_SIZE is '%s', not a size such as 500M or 2G; using 1G", text);
    return limit;
}

/* Leaves `path` empty if there is no place. Returns the length of the home that it starts with, if any. */
static size_t choose_folder(kiln__text *path) {
    const char *chosen = kiln__environment("KILN_CACHE_DIR");
    const char *caches = kiln__environment("XDG_CACHE_HOME");
    const char *home = kiln__environment("HOME");
    const char *below_home = ".cache/kiln";
    if (chosen && strncmp(chosen, "~/", 2) == 0) {
        below_home = chosen + 2; /* set where no shell expanded it */
    } else if (chosen) {
        if (chosen[0] != '/')
            kiln__store_working_folder(path);
        kiln__text_printf(path, "%s/" OWN_FOLDER, chosen);
        return 0;
    } else if (caches && caches[0] == '/') {
        kiln__text_printf(path, "%s/kiln/" OWN_FOLDER, caches);
        return 0;
    }
    if (!home || home[0] != '/')
        return 0;
    kiln__text_printf(path, "%s/%s/" OWN_FOLDER, home, below_home);
    return strlen(home);
}

kiln__cache *kiln__cache_open(void) {
    kiln__text folder = {0};
    size_t existing = choose_folder(&folder);
    kiln__cache *cache = folder.failed ? NULL : calloc(1, sizeof *cache);
    if (!cache || folder.length + LONGEST_NAME >= KILN__CACHE_PATH_MAX)
        kiln__text_free(&folder);
    if (!cache) {
        kiln__fail_memory();
        return NULL;
    }
    cache->folder = folder.data;
    cache->existing = existing;
    cache->limit = choose_limit();
    if (!cache->folder)
        kiln__log(KILN__LOG_CACHE, "is off: set KILN_CACHE_DIR, XDG_CACHE_HOME or HOME to a usable path");
    return cache;
}

void kiln__cache_close(kiln__cache *cache) {
    if (cache)
        free(cache->folder);
    free(cache);
}

const char *kiln__cache_path_of(const kiln__cache *cache, const char *name, kiln__cache_path *path) {
    snprintf(path->text, sizeof path->text, "%s/%s", cache->folder, name);
    return path->text;
}
