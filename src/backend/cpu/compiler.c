/* Finds the system's C++ compiler, and tells gcc from clang. */
#include "backend/cpu/cpu.h"

#include "backend/fault.h"
#include "base/host.h"
#include "cache/cache.h"

#include <stdlib.h>

/* The cache notes which compiler filled it, so that its entries still hit where that compiler is absent. With
 * a compiler, this writes the note; without, it reads `identity` from it. */
static void consult_cache(const kiln__cpu_compiler *compiler, kiln__digest *identity) {
    kiln__span asked = kiln__span_of(compiler->asked ? compiler->asked : "");
    kiln__digest key = kiln__digest_add(kiln__host_get()->features, asked.start, asked.length);
    kiln__cache *cache = kiln__cache_open();
    if (!cache)
        return;
    kiln__text note = {0};
    bool found = kiln__cache_get(cache, key, &note) && note.length == sizeof *identity;
    if (found)
        memcpy(identity, note.data, sizeof *identity);
    if (compiler->path && !(found && kiln__digest_equal(*identity, compiler->identity)))
        kiln__cache_put(cache, key, (kiln__span){(const char *)&compiler->identity, sizeof *identity});
    kiln__text_free(&note);
    kiln__cache_close(cache);
}

kiln_status kiln__cpu_compiler_find(kiln__cpu_compiler *compiler, kiln__digest *digest) {
    static const char *const usual[] = {"c++", "g++", "clang++"};
    const char *asked = kiln__environment("KILN_CXX");
    *compiler = (kiln__cpu_compiler){.checks = kiln__checking_asked() == KILN__ALL_CHECKS};
    if (asked && !(compiler->asked = strdup(asked)))
        return kiln__fail_memory();
    kiln__mishaps before = kiln__mishaps_so_far();
    for (size_t i = 0; i < (asked ? 1 : sizeof usual / sizeof *usual) && !compiler->path; i++)
        compiler->path = kiln__path_of_program(asked ? asked : usual[i]);

    const kiln__host *host = kiln__host_get();
    bool found = compiler->path && kiln__file_identity(compiler->path, &compiler->identity);
    if (kiln__search_status(before, "a C++ compiler", found))
        return kiln__last_status();
    if (!compiler->path)
        consult_cache(compiler, &compiler->identity);
    *digest = kiln__digest_add(host->features, &host->glibc_minor, sizeof host->glibc_minor);
    *digest = kiln__digest_add(*digest, &compiler->identity, sizeof compiler->identity);
    *digest = kiln__digest_add(*digest, &compiler->checks, sizeof compiler->checks);
    return KILN_OK;
}

void kiln__cpu_compiler_note(const kiln__cpu_compiler *compiler) {
    consult_cache(compiler, &(kiln__digest){0});
}

void kiln__cpu_compiler_free(kiln__cpu_compiler *compiler) {
    free(compiler->path);
    free(compiler->asked);
}

static kiln_status fail_missing(const kiln__cpu_compiler *compiler) {
    if (compiler->asked)
        return kiln__fail(
            KILN_ERROR_UNAVAILABLE,
            "the CPU device needs a C++ compiler, and KILN_CXX names \"%s\", which is no program",
            compiler->asked);
    return kiln__fail(
        KILN_ERROR_UNAVAILABLE,
        "the CPU device needs a C++ compiler, and there is no c++, g++ or clang++ on PATH: install "
        "g++ or clang, or set KILN_CXX");
}

/* Its real name usually tells. A wrapper has to be asked. */
kiln_status kiln__cpu_compiler_ready(const kiln__cpu_compiler *compiler, bool *is_clang) {
    const char *path = compiler->path;
    if (!path)
        return fail_missing(compiler);
    char *real = kiln__path_real(path);
    const char *name = real ? strrchr(real, '/') : "";
    *is_clang = strstr(name, "/clang") != NULL;
    bool known = *is_clang || strstr(name, "-gnu-g++") || strcmp(name, "/g++") == 0;
    free(real);
    if (known)
        return KILN_OK;
    kiln__text banner = {0};
    int exit_code = 0;
    kiln_status status =
        kiln__process_run((const char *[]){path, "--version", NULL}, 60, &banner, &exit_code);
    *is_clang = strstr(kiln__text_string(&banner), "clang") != NULL;
    kiln__text_free(&banner);
    return status;
}
