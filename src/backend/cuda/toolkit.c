/* Finds NVRTC by its file, in the places where NVIDIA's, Debian's, conda's and pip's packages put it. Asking
 * the system's loader instead would load it, which a process that only hits the cache must not pay for. */
#include "backend/cuda/toolkit.h"

#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
enum { OLDEST_TOOLKIT = 12 };

#if defined(__aarch64__)
#define MULTIARCH "aarch64-linux-gnu"
#else
#define MULTIARCH "x86_64-linux-gnu"
#endif

typedef struct search {
    kiln__toolkit *toolkit;
    int newest;
    const char *too_new; /* one that was passed over */
} search;

static bool keep_last(void *context, const char *path) {
    kiln__text_free(context);
    kiln__text_add(context, path);
    return true;
}

/* The last match of a pattern below a folder whose own name is no pattern; or NULL. */
static char *match(kiln__span folder, const char *pattern) {
    kiln__text full = {0}, found = {0};
    for (size_t i = 0; i < folder.length; i++) {
        kiln__text_add(&full, strchr("*?[\\", folder.start[i]) ? "\\" : "");
        kiln__text_append(&full, folder.start + i, 1);
    }
    kiln__text_printf(&full, "/%s", pattern);
    if (!full.failed)
        kiln__path_glob(full.data, keep_last, &found);
    kiln__text_free(&full);
    return found.length ? kiln__text_take(&found) : NULL;
}

static void take(search *s, const char *path) {
    const char *suffix = strstr(strrchr(path, '/'), ".so.");
    int major = suffix ? (int)strtol(suffix + 4, NULL, 10) : 0;
    if (major > s->newest && !s->too_new)
        s->too_new = kiln__arena_copy(&s->toolkit->arena, kiln__span_of(path));
    if (major < OLDEST_TOOLKIT || major > s->newest)
        return;
    s->toolkit->major = major;
    s->toolkit->nvrtc_path = kiln__arena_copy(&s->toolkit->arena, kiln__span_of(path));
}

static bool take_link(search *s, const char *path) {
    char *real = path ? kiln__path_real(path) : NULL;
    if (real)
        take(s, real);
    free(real);
    return s->toolkit->nvrtc_path != NULL;
}

static bool look_in(search *s, kiln__span folder, const char *below) {
    for (int major = KILN__NEWEST_TOOLKIT; major >= OLDEST_TOOLKIT && !s->toolkit->nvrtc_path; major--) {
        char pattern[128];
        snprintf(pattern, sizeof pattern, "%s/libnvrtc.so.%d", below, major);
        char *path = match(folder, pattern);
        take_link(s, path);
        free(path);
    }
    return s->toolkit->nvrtc_path != NULL;
}

static bool look_below(search *s, const char *prefix) {
    static const char *const layouts[] = {"lib64",
                                          "lib",
                                          "targets/*/lib",
                                          ("lib/" MULTIARCH),
                                          "lib/python3*/*-packages/nvidia/cu1[0-9]/lib",
                                          "lib/python3*/*-packages/nvidia/cuda_nvrtc/lib"};
    for (size_t i = 0; prefix && i < COUNT(layouts); i++)
        if (look_in(s, kiln__span_of(prefix), layouts[i]))
            return true;
    return false;
}

static bool look_along_library_path(search *s) {
    for (const char *at = kiln__environment("LD_LIBRARY_PATH"); at && *at; at += *at == ':') {
        kiln__span folder = {at, strcspn(at, ":")};
        if (folder.length && look_in(s, folder, "."))
            return true;
        at += folder.length;
    }
    return false;
}

static bool look_near(search *s, const char *path, const char *step) {
    const char *prefix = path ? kiln__arena_printf(&s->toolkit->arena, "%s%s", path, step) : NULL;
    return look_below(s, prefix);
}

static bool look_beside_nvcc(search *s) {
    char *program = kiln__path_of_program("nvcc"), *real = program ? kiln__path_real(program) : NULL;
    if (real)
        *strrchr(real, '/') = '\0';
    bool found = look_near(s, real, "/..");
    free(real);
    free(program);
    return found;
}

static bool look_everywhere(search *s) {
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"};
    for (size_t i = 0; i < COUNT(variables); i++)
        if (look_below(s, kiln__environment(variables[i])))
            return true;
    return look_along_library_path(s) || look_below(s, "/usr/local/cuda") || look_beside_nvcc(s) ||
           look_in(s, kiln__span_of("/usr/local"), "cuda-*/lib64") || look_below(s, "/opt/cuda") ||
           look_below(s, "/usr") || look_below(s, "/usr/local") ||
           look_near(s, kiln__environment("HOME"), "/.local");
}

/* A folder counts if it has a header that only the toolkit puts there. */
static void find_headers(kiln__toolkit *toolkit) {
    static const char *const places[][2] = {
        {"../include", "cuda_fp16.h"},
        {"../../include", "cuda_fp16.h"},
        {"../targets/*/include", "cuda_fp16.h"},
        {"../include/cccl", "cuda/std/version"},
        {"../../include/cccl", "cuda/std/version"},
        {"../targets/*/include/cccl", "cuda/std/version"},
        {"../../cuda_runtime/include", "cuda_fp16.h"},
        {"../../cuda_cccl/include", "cuda/std/version"},
        {"../../cuda_nvcc/include", "crt/mma.h"},
        {"../../curand/include", "curand_kernel.h"},
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT(places) && count < KILN__TOOLKIT_DIRS; i++) {
        char pattern[128];
        snprintf(pattern, sizeof pattern, "%s/%s", places[i][0], places[i][1]);
        char *header = match(kiln__span_of(toolkit->folder), pattern);
        if (header)
            header[strlen(header) - strlen(places[i][1])] = '\0';
        char *folder = header ? kiln__path_real(header) : NULL;
        bool is_new = folder != NULL;
        for (size_t k = 0; k < count && is_new; k++)
            is_new = strcmp(toolkit->include_dirs[k], folder) != 0;
        if (is_new &&
            (toolkit->include_dirs[count] = kiln__arena_copy(&toolkit->arena, kiln__span_of(folder))))
            count++;
        free(folder);
        free(header);
    }
}

static void find_linker(kiln__toolkit *toolkit) {
    static const char *const places[] = {".", "../../nvjitlink/lib"};
    for (size_t i = 0; i < COUNT(places) && !toolkit->linker_path; i++) {
        char *path = kiln__arena_printf(&toolkit->arena, "%s/%s/libnvJitLink.so.%d", toolkit->folder,
                                        places[i], toolkit->major);
        kiln__digest identity;
        if (path && kiln__file_identity(path, &identity)) {
            toolkit->linker_path = path;
            toolkit->identity = kiln__digest_add(toolkit->identity, &identity, sizeof identity);
        }
    }
}

/* NVRTC's own file may have only the major version in its name, but its neighbour has both. */
static void find_minor(kiln__toolkit *toolkit) {
    char pattern[64];
    int length = snprintf(pattern, sizeof pattern, "libnvrtc-builtins.so.%d.*", toolkit->major);
    char *path = match(kiln__span_of(toolkit->folder), pattern);
    toolkit->minor = path ? (int)strtol(strrchr(path, '/') + length, NULL, 10) : -1;
    free(path);
}

static kiln_status fail_to_find(const search *s, const char *chosen) {
    if (s->too_new)
        return kiln__fail(KILN_ERROR_UNAVAILABLE,
                          "%s is too new for this driver or architecture, since it needs driver 580 and "
                          "sm_75: install NVRTC %d (pip install nvidia-cuda-nvrtc-cu12)",
                          s->too_new, s->newest);
    if (chosen)
        return kiln__fail(KILN_ERROR_UNAVAILABLE,
                          "$KILN_NVRTC is %s, which is no libnvrtc.so.12 or libnvrtc.so.13", chosen);
    return kiln__fail(
        KILN_ERROR_UNAVAILABLE,
        "NVRTC 12 or 13 was not found: install the CUDA toolkit, or only NVRTC (apt install libnvrtc12, "
        "conda install cuda-nvrtc, or pip install nvidia-cuda-nvrtc-cu12), or set $KILN_NVRTC to its file");
}

static kiln_status find(kiln__toolkit *toolkit, int newest) {
    search s = {toolkit, newest < KILN__NEWEST_TOOLKIT ? newest : KILN__NEWEST_TOOLKIT, NULL};
    const char *chosen = kiln__environment("KILN_NVRTC");
    if (!(chosen ? take_link(&s, chosen) : look_everywhere(&s)) ||
        !kiln__file_identity(toolkit->nvrtc_path, &toolkit->identity))
        return fail_to_find(&s, chosen);
    const char *path = toolkit->nvrtc_path;
    if (!(toolkit->folder =
              kiln__arena_copy(&toolkit->arena, (kiln__span){path, (size_t)(strrchr(path, '/') - path)})))
        return KILN_ERROR_MEMORY;
    find_headers(toolkit);
    find_linker(toolkit);
    find_minor(toolkit);
    return KILN_OK;
}

kiln_status kiln__toolkit_find(kiln__toolkit *toolkit, int newest) {
    kiln__mishaps before = kiln__mishaps_so_far();
    kiln_status status = find(toolkit, newest);
    return kiln__search_status(before, "NVRTC", status == KILN_OK) ? kiln__last_status() : status;
}

/* ---- Loading ---- */

typedef struct row {
    const char *name;
    size_t offset;
} row;

static kiln_status find_functions(kiln__library *library, const char *prefix, const char *suffix,
                                  size_t count, const row *rows, void *table) {
    for (size_t i = 0; i < count; i++) {
        char name[96];
        snprintf(name, sizeof name, "%s%s%s", prefix, rows[i].name, suffix);
        void *function = kiln__library_symbol(library, name);
        if (!function)
            return kiln__fail(KILN_ERROR_UNAVAILABLE, "the CUDA toolkit's library lacks %s: reinstall it",
                              name);
        memcpy((char *)table + rows[i].offset, &function, sizeof function);
    }
    return KILN_OK;
}

kiln_status kiln__nvrtc_load(const kiln__toolkit *toolkit, kiln__nvrtc *nvrtc) {
#define NVRTC_ROW(name, parameters) {#name, offsetof(kiln__nvrtc, name)},
    static const row rows[] = {KILN__NVRTC_FUNCTIONS(NVRTC_ROW)};
    kiln__library *library = kiln__library_open(toolkit->nvrtc_path);
    if (!library || find_functions(library, "nvrtc", "", COUNT(rows), rows, nvrtc))
        return KILN_ERROR_UNAVAILABLE;
    int major = 0, minor = 0;
    if (nvrtc->Version(&major, &minor) || nvrtc->GetNumSupportedArchs(&nvrtc->arch_count) ||
        nvrtc->arch_count < 1 || nvrtc->arch_count > (int)COUNT(nvrtc->archs) ||
        nvrtc->GetSupportedArchs(nvrtc->archs))
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s does not say which GPUs it supports",
                          toolkit->nvrtc_path);
    nvrtc->version = 100 * major + minor;

    /* NVRTC looks for this one on the loader's path, and not beside itself. */
    char builtins[64];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
    char *path = match(kiln__span_of(toolkit->folder), builtins);
    if (path)
        kiln__library_open(path);
    free(path);
    return KILN_OK;
}

kiln_status kiln__nvjitlink_load(const kiln__toolkit *toolkit, kiln__nvjitlink *linker) {
#define LINKER_ROW(name, parameters) {#name, offsetof(kiln__nvjitlink, name)},
    static const row rows[] = {KILN__LINKER_FUNCTIONS(LINKER_ROW)};
    char name[32], suffix[16];
    snprintf(name, sizeof name, "libnvJitLink.so.%d", toolkit->major);

    snprintf(suffix, sizeof suffix, "_%d_0", toolkit->major);
    kiln__library *library = kiln__library_open(toolkit->linker_path ? toolkit->linker_path : name);
    if (!library)
        return kiln__fail(KILN_ERROR_UNAVAILABLE,
                          "linking needs nvJitLink %d (%s): install the package libnvjitlink", toolkit->major,
                          kiln_error());
    return find_functions(library, "__nvJitLink", suffix, COUNT(rows), rows, linker);
}
