/* The compiler's command line: the flags that each kind of unit needs from gcc and from clang. */
#include "backend/cpu/cpu.h"

#include "base/host.h"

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

/* For the skeletons' vector loops. These passes turn selects back into branches, or copy loops to no gain.
 * gcc takes a deep loop for a rare one and leaves it unaligned, where it can be half as slow again. */
static const char *const gcc_lane_flags[] = {"-falign-loops=32",
                                             "--param=align-threshold=10000",
                                             "--param=align-loop-iterations=0",
                                             "-fno-tree-pre",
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
static const char *const clang_skeleton_flags[] = {"-mllvm", "-inline-threshold=3000", "-mllvm",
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
 * not. */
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
    for (size_t i = 0; i < sizeof gpu_flags / sizeof *gpu_flags; i++) {
        size_t length = strlen(gpu_flags[i].name);
        if (strncmp(name, gpu_flags[i].name, length) == 0 && (!name[length] || name[length - 1] == '='))
            return gpu_flags[i].host;
    }
    return flag;
}

bool kiln__cpu_asks_for_debugging(const char *const *flags) {
    for (; flags && *flags; flags++) {
        const char *host = host_flag(*flags);
        if (host && host != *flags && strcmp(host, "-g") == 0)
            return true;
    }
    return false;
}

typedef struct words {
    kiln__arena *arena;
    size_t count;
    const char **all;
} words;

static void add_word(words *line, const char *word) {
    KILN__APPEND(line->arena, line->all, line->count, word);
}

static void add(words *line, const char *const *flags) {
    for (; flags && *flags; flags++)
        if (host_flag(*flags))
            add_word(line, host_flag(*flags));
}

const char **kiln__cpu_command_line(kiln__arena *arena, const kiln__cpu_command *c,
                                    const kiln__cpu_source *source) {
    words line = {.arena = arena};
    const kiln__host *host = kiln__host_get();
    int libmvec = strcmp(host->architecture, "x86-64") == 0 ? host->glibc_minor : 0;
    add_word(&line, c->program);
    add(&line, common_flags);
    add(&line, c->is_clang ? clang_flags : gcc_flags);
    if (c->is_clang && source->is_tasks)
        add(&line, clang_skeleton_flags);
    if (!c->is_clang && source->has_lanes)
        add(&line, gcc_lane_flags);
    if (source->has_steady_branches && !c->is_clang)
        add(&line, gcc_branch_flags);
    if (!c->is_clang && source->has_loops)
        add(&line, gcc_loop_flags);
    if (c->checks_returns)
        add(&line, return_flags);
    if (source->divides_wide)
        add(&line, wide_division_flags);
    if (source->is_checked) {
        add(&line, check_flags);
        add(&line, c->is_clang ? clang_check_flags : gcc_check_flags);
        add(&line, c->is_clang || c->is_old_gcc ? NULL : recent_gcc_check_flags);
    } else if (kiln__cpu_asks_for_debugging(c->flags)) {
        add(&line, debug_flags);
    }
    add_word(&line, kiln__arena_printf(arena, "-DKILN__LIBMVEC=%d", libmvec));
    if (c->is_clang && libmvec >= 22)
        add_word(&line, "-fveclib=libmvec");
    add(&line, c->flags);

    add_word(&line, c->input);
    add_word(&line, "-o");
    add_word(&line, c->output);
    add_word(&line, "-lgcc");
    if (source->uses_libm)
        add_word(&line, "-lm");
    add_word(&line, NULL);
    return line.all;
}
