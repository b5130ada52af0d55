/* Runs the system's C++ compiler, gcc or clang, on a translated unit in a private folder. */
#include "backend/cpu/cpu.h"

#include "backend/fault.h"
#include "base/host.h"
#include "cache/cache.h"

#include <stdlib.h>

#define LIMIT_SECONDS 900.0
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* ---- Finding the compiler ---- */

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
    for (size_t i = 0; i < (asked ? 1 : LENGTH(usual)) && !compiler->path; i++)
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
static kiln_status detect_clang(const char *path, bool *is_clang) {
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

/* ---- The command ---- */

/* CUDA code puns types freely and relies on fused multiply-add. The two maths options change no result: they
 * only let loops with a condition or a call become vector code. */
static const char *const common_flags[] = {"-x",
                                           "c++",
                                           "-std=gnu++17",
                                           "-O3",
                                           "-shared",
                                           "-fPIC",
                                           "-pipe",
                                           "-nostdinc",
                                           "-nostdlib",
                                           "-fvisibility=hidden",
                                           "-fno-exceptions",
                                           "-fno-rtti",
                                           "-fno-threadsafe-statics",
                                           "-fno-stack-protector",
                                           "-fno-asynchronous-unwind-tables",
                                           "-fno-strict-aliasing",
                                           "-ffp-contract=fast",
                                           "-fno-math-errno",
                                           "-fno-trapping-math",
                                           "-fopenmp-simd",
                                           "-fdiagnostics-color=never",
                                           "-Wno-attributes",
                                           "-Wno-psabi",
                                           "-Wno-register",
#ifdef __x86_64__
                                           "-march=native",
                                           "-mprefer-vector-width=512",
                                           "-fcf-protection=none",
#else
                                           "-mcpu=native",
#endif
                                           NULL};

/* `flatten` stops at the clones that the two IPA passes make, which would leave calls in vector loops. An
 * "erroneous path", such as one that divides by zero, would become a trap. */
static const char *const gcc_flags[] = {"-fwhole-program",
                                        "-fno-ipa-cp",
                                        "-fno-ipa-sra",
                                        "-fno-isolate-erroneous-paths-dereference",
                                        "-fno-extern-tls-init",
                                        "-fno-diagnostics-show-caret",
                                        "-ftabstop=1",
#ifdef __x86_64__
                                        "-mtls-dialect=gnu2",
#endif
                                        NULL};

/* These keep a kernel's guards apart, so that gcc can end the loop over threads at one. Left in the loop, a
 * guard would make its indices look as if they could wrap. */
static const char *const gcc_loop_flags[] = {"--param=logical-op-non-short-circuit=0", "-fno-tree-reassoc",
                                             NULL};

/* For the skeletons' vector loops. These passes turn selects back into branches, or copy loops to no gain. */
static const char *const gcc_lane_flags[] = {"-fno-tree-pre",
                                             "-fno-code-hoisting",
                                             "-fno-split-paths",
                                             "-fno-loop-unroll-and-jam",
                                             "-fno-loop-interchange",
                                             "-fno-version-loops-for-strides",
                                             "-fsimd-cost-model=dynamic",
                                             "-fno-tree-sink",
                                             NULL};
static const char *const gcc_branch_flags[] = {"--param=max-unswitch-insns=300", NULL};
/* clang has no attribute that inlines all that a kernel calls, and checks few pointers for overlap. */
static const char *const clang_lane_flags[] = {"-mllvm", "-inline-threshold=3000", "-mllvm",
                                               "-runtime-memory-check-threshold=64", NULL};
static const char *const clang_flags[] = {
    "-ffunction-sections",
    "-Wl,--gc-sections",
    "-fno-caret-diagnostics",
    "-Wno-pass-failed",
    "-Wno-unknown-pragmas",
    "-Wno-c99-designator",
    "-Wno-assume",
#ifdef __x86_64__
    "-fno-integrated-as", /* which would pass the macros of division.cuh by */
#endif
    NULL};

/* Code that runs off the end of a function with a result would run whatever follows it. The check costs
 * speed, so only a unit that the compiler has warned of gets it. Its handler must be the unit's own, even in
 * a host that has UBSan's. */
static const char *const return_flags[] = {"-fsanitize=return", "-DKILN__CHECKS_RETURNS", "-Wl,-Bsymbolic",
                                           NULL};

static const char *const wide_division_flags[] = {"-Wl,--wrap=__divti3,--wrap=__modti3,--wrap=__divmodti4",
                                                  "-Wl,--wrap=__udivti3,--wrap=__umodti3,--wrap=__udivmodti4",
                                                  NULL};

static const char *const debug_flags[] = {"-O0", "-fasynchronous-unwind-tables", NULL};

/* For kiln/cpu/checks.cuh. gcc inlines only when it optimises, and clang keeps all lines only when it does
 * not.
 */
static const char *const check_flags[] = {"-DKILN__CHECKED",
                                          "-fsanitize=thread,integer-divide-by-zero",
                                          "-gdwarf-4",
                                          "-fno-omit-frame-pointer",
                                          "-fno-builtin-memcpy",
                                          "-fno-builtin-memset",
                                          "-fdata-sections",
                                          "-Wl,--sort-section=alignment,-Bsymbolic",
                                          NULL};
static const char *const gcc_check_flags[] = {"-Og", "-fsanitize=bounds", "-Wno-builtin-declaration-mismatch",
                                              NULL};
static const char *const clang_check_flags[] = {"-O0",
                                                "-fsanitize=array-bounds",
                                                "-mllvm",
                                                "-tsan-distinguish-volatile",
                                                "-mllvm",
                                                "-tsan-instrument-read-before-write",
                                                "-Wl,--no-gc-sections",
                                                NULL};

/* gcc 10 lacks these, so a second attempt does without. */
static const char *const recent_gcc_check_flags[] = {
    "--param=tsan-distinguish-volatile=1", "--param=tsan-instrument-func-entry-exit=0", "-Wno-tsan", NULL};

/* NVRTC's options, without their dashes, so that one list of flags serves every device. A name that ends in
 * '=' takes any value. Each becomes `host`, or nothing. */
static const struct {
    const char *name, *host;
} gpu_flags[] = {
    {"fmad=false", "-ffp-contract=off"},
    {"G", "-g"},
    {"device-debug", "-g"},
    {"lineinfo", "-g1"},
    {"generate-line-info", "-g1"},
    {"disable-warnings", "-w"},
    {"std=c++11", NULL},
    {"std=c++14", NULL},
    {"std=c++17", NULL},
    {"std=c++20", "-std=gnu++20"},
    {"use_fast_math", NULL},
    {"fmad=", NULL},
    {"ftz=", NULL},
    {"prec-div=", NULL},
    {"prec-sqrt=", NULL},
    {"arch=", NULL},
    {"gpu-architecture=", NULL},
    {"maxrregcount=", NULL},
    {"ptxas-options=", NULL},
    {"Xptxas=", NULL},
    {"diag-suppress=", NULL},
    {"dopt=", NULL},
    {"restrict", NULL},
    {"default-device", NULL},
    {"device-as-default-execution-space", NULL},
    {"device-int128", NULL},
    {"extra-device-vectorization", NULL},
    {"minimal", NULL},
};

static const char *host_flag(const char *flag) {
    const char *name = flag + strspn(flag, "-");
    for (size_t i = 0; i < LENGTH(gpu_flags); i++) {
        size_t length = strlen(gpu_flags[i].name);
        if (strncmp(name, gpu_flags[i].name, length) == 0 && (!name[length] || name[length - 1] == '='))
            return gpu_flags[i].host;
    }
    return flag;
}

typedef struct attempt {
    const kiln__cpu_compiler *compiler;
    const kiln__build *build;
    const char *folder, *output;
    bool is_clang, is_old_gcc, is_plain, is_debug, checks_returns;
    kiln__cpu_source source;
    size_t count;
    const char **argv;
} attempt;

static void add_flags(kiln__arena *arena, attempt *a, const char *const *flags) {
    for (; flags && *flags; flags++)
        if (host_flag(*flags))
            KILN__APPEND(arena, a->argv, a->count, host_flag(*flags));
}

static bool asks_for_debugging(const char *const *flags) {
    for (; flags && *flags; flags++)
        if (host_flag(*flags) != *flags && host_flag(*flags) && strcmp(host_flag(*flags), "-g") == 0)
            return true;
    return false;
}

static kiln_status write_file(const char *path, const char *text) {
    kiln__span contents = kiln__span_of(text);
    return kiln__file_publish(path, 1, &contents, true);
}

static kiln_status prepare(kiln__arena *arena, void *context) {
    attempt *a = context;
    const char *input = kiln__arena_printf(arena, "%s/unit.cpp", a->folder);
    a->output = kiln__arena_printf(arena, "%s/unit.so", a->folder);
    kiln_status status = write_file(input, a->source.text);
    for (size_t i = 0; i < a->build->unit->header_count && status == KILN_OK; i++)
        status = write_file(kiln__arena_printf(arena, "%s/%s", a->folder, a->source.headers[i].name),
                            a->source.headers[i].text);

    const kiln__host *host = kiln__host_get();
    int libmvec = strcmp(host->architecture, "x86-64") == 0 ? host->glibc_minor : 0;
    KILN__APPEND(arena, a->argv, a->count, a->compiler->path);
    add_flags(arena, a, common_flags);
    add_flags(arena, a, a->is_clang ? clang_flags : gcc_flags);
    if (a->source.has_lanes)
        add_flags(arena, a, a->is_clang ? clang_lane_flags : gcc_lane_flags);
    if (a->source.has_steady_branches && !a->is_clang)
        add_flags(arena, a, gcc_branch_flags);
    if (!a->is_clang && a->source.has_loops)
        add_flags(arena, a, gcc_loop_flags);
    if (a->checks_returns)
        add_flags(arena, a, return_flags);
    if (a->source.divides_wide)
        add_flags(arena, a, wide_division_flags);
    if (a->source.is_checked) {
        add_flags(arena, a, check_flags);
        add_flags(arena, a, a->is_clang ? clang_check_flags : gcc_check_flags);
        add_flags(arena, a, a->is_clang || a->is_old_gcc ? NULL : recent_gcc_check_flags);
    } else if (a->is_debug) {
        add_flags(arena, a, debug_flags);
    }
    KILN__APPEND(arena, a->argv, a->count, kiln__arena_printf(arena, "-DKILN__LIBMVEC=%d", libmvec));
    if (a->is_clang && libmvec >= 22)
        KILN__APPEND(arena, a->argv, a->count, "-fveclib=libmvec");
    add_flags(arena, a, a->build->flags);

    const char *const rest[] = {input, "-o", a->output, "-lgcc", a->source.uses_libm ? "-lm" : NULL, NULL};
    for (size_t i = 0; i < LENGTH(rest); i++)
        KILN__APPEND(arena, a->argv, a->count, rest[i]);
    return status;
}

/* A fault of the source is remembered, but trouble of the compiler's own may pass. */
static kiln_status fail_for_exit(const char *path, int exit_code, const char *words) {
    static const char *const troubles[] = {
        "internal compiler error", "signal terminated program", "command failed due to signal",
        "cannot execute",          "unable to execute",         "out of memory allocating",
        "memory exhausted",        "Cannot allocate memory",    "No space left on device",
        "Disk quota exceeded",     "Too many open files",       "Input/output error"};
    bool troubled = exit_code != 1 || !*words;
    for (size_t i = 0; i < LENGTH(troubles); i++)
        troubled |= strstr(words, troubles[i]) != NULL;
    if (troubled)
        return kiln__fail(KILN_ERROR_UNAVAILABLE,
                          "%s could not do its work, and gave exit status %d%s%.2000s", path, exit_code,
                          *words ? ":\n" : "", words);
    return kiln__fail(KILN_ERROR_COMPILE, "%s failed with exit status %d", path, exit_code);
}

static kiln_status try_compile(attempt *a, kiln__text *image, kiln__text *log) {
    kiln__arena arena = {0};
    int exit_code = 0;
    a->count = 0;
    a->argv = NULL;
    kiln__text_free(image);
    kiln__text_free(log);
    kiln_status status = kiln__cpu_translate(&arena, a->build, a->is_plain, a->compiler->checks, &a->source);
    if (status == KILN_OK)
        status = kiln__guarded(&arena, prepare, a);
    if (status == KILN_OK)
        status = kiln__process_run(a->argv, LIMIT_SECONDS, log, &exit_code);
    if (status == KILN_OK && exit_code != 0)
        status = fail_for_exit(a->compiler->path, exit_code, kiln__text_string(log));
    if (status == KILN_OK)
        status = kiln__file_read(a->output, image);
    kiln__arena_free(&arena);
    return status;
}

/* Leaves out the trail through kiln's own templates, and an error that is repeated for each copy of a kernel.
 */
static void copy_messages(char *words, kiln__text *log) {
    char *rest = NULL;
    for (char *line = words ? strtok_r(words, "\n", &rest) : NULL; line; line = strtok_r(NULL, "\n", &rest)) {
        bool is_trail = *line == '&' || strstr(line, "kiln__runner") || strstr(line, "looped<") ||
                        strstr(line, " inlined from ");
        if (strstr(line, "error: ") ? !strstr(kiln__text_string(log), line) : !is_trail)
            kiln__text_printf(log, "%s\n", line);
    }
}

kiln_status kiln__cpu_compile(const kiln__cpu_compiler *compiler, const kiln__build *build, kiln__text *image,
                              kiln__text *log) {
    attempt a = {.compiler = compiler, .build = build};
    a.is_debug = asks_for_debugging(build->flags);
    a.is_plain = a.is_debug && !compiler->checks;
    if (!compiler->path)
        return fail_missing(compiler);
    kiln_status status = detect_clang(compiler->path, &a.is_clang);
    char *folder = status == KILN_OK ? kiln__scratch_folder_new() : NULL;
    if (!folder)
        return kiln__last_status();
    a.folder = folder;

    /* A macro can paste together a name from a part of the prelude that was left out, and a
     * grid-stride loop may turn out to carry a variable from turn to turn. */
    kiln__text words = {0};
    status = try_compile(&a, image, &words);
    if (status == KILN_ERROR_COMPILE && strstr(kiln__text_string(&words), "--param=tsan")) {
        a.is_old_gcc = true;
        status = try_compile(&a, image, &words);
    }
    if (status == KILN_ERROR_COMPILE && a.source.is_thrifty) {
        a.is_plain = true;
        status = try_compile(&a, image, &words);
    }
    if (status == KILN_OK && strstr(kiln__text_string(&words), "[-Wreturn-type]")) {
        a.checks_returns = true;
        status = try_compile(&a, image, &words);
    }
    if (status == KILN_OK)
        consult_cache(compiler, &(kiln__digest){0});
    copy_messages(words.data, log);
    kiln__text_free(&words);
    kiln__scratch_folder_remove(folder);
    free(folder);
    return status;
}
