/* Runs the system's C++ compiler, gcc or clang, on a translated unit in a private folder. */
#include "backend/cpu/cpu.h"

#include <stdlib.h>

#define LIMIT_SECONDS 900.0

typedef struct attempt {
    const kiln__cpu_compiler *compiler;
    const kiln__build *build;
    const char *folder;
    bool is_plain;
    kiln__cpu_command command;
    kiln__cpu_source source;
    const char **argv;
    const char *setting;
} attempt;

static kiln_status write_file(const char *path, const char *text) {
    kiln__span contents = kiln__span_of(text);
    return kiln__file_publish(path, 1, &contents, true);
}

static kiln_status prepare(kiln__arena *arena, void *context) {
    attempt *a = context;
    a->command.input = kiln__arena_printf(arena, "%s/unit.cpp", a->folder);
    a->command.output = kiln__arena_printf(arena, "%s/unit.so", a->folder);
    /* A compiler that is stopped, or crashes, does not remove its own temporary files. */
    a->setting = kiln__arena_printf(arena, "TMPDIR=%s", a->folder);
    kiln_status status = write_file(a->command.input, a->source.text);
    for (size_t i = 0; i < a->build->unit->header_count && status == KILN_OK; i++)
        status = write_file(kiln__arena_printf(arena, "%s/%s", a->folder, a->source.headers[i].name),
                            a->source.headers[i].text);
    a->argv = kiln__cpu_command_line(arena, &a->command, &a->source);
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
    for (size_t i = 0; i < sizeof troubles / sizeof *troubles; i++)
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
    kiln__text_free(image);
    kiln__text_free(log);
    kiln_status status = kiln__cpu_translate(&arena, a->build, a->is_plain, a->compiler->checks, &a->source);
    if (status == KILN_OK)
        status = kiln__guarded(&arena, prepare, a);
    if (status == KILN_OK)
        status = kiln__process_run_with(a->setting, a->argv, LIMIT_SECONDS, log, &exit_code);
    if (status == KILN_OK && exit_code != 0)
        status = fail_for_exit(a->compiler->path, exit_code, kiln__text_string(log));
    if (status == KILN_OK)
        status = kiln__file_read(a->command.output, image);
    kiln__arena_free(&arena);
    return status;
}

/* Leaves out the trail through kiln's templates, and an error that is repeated for each copy of a kernel. */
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
    attempt a = {.compiler = compiler,
                 .build = build,
                 .is_plain = kiln__cpu_asks_for_debugging(build->flags) && !compiler->checks,
                 .command = {.program = compiler->path, .flags = build->flags}};
    kiln_status status = kiln__cpu_compiler_ready(compiler, &a.command.is_clang);
    char *folder = status == KILN_OK ? kiln__scratch_folder_new() : NULL;
    if (!folder)
        return kiln__last_status();
    a.folder = folder;

    kiln__text words = {0};
    status = try_compile(&a, image, &words);
    if (status == KILN_ERROR_COMPILE && strstr(kiln__text_string(&words), "--param=tsan")) {
        a.command.is_old_gcc = true;
        status = try_compile(&a, image, &words);
    }
    /* A macro can paste together a name from a part of the prelude that was left out, and a
     * grid-stride loop may turn out to carry a variable from turn to turn. */
    if (status == KILN_ERROR_COMPILE && a.source.is_thrifty) {
        a.is_plain = true;
        status = try_compile(&a, image, &words);
    }
    if (status == KILN_OK && strstr(kiln__text_string(&words), "[-Wreturn-type]")) {
        a.command.checks_returns = true;
        status = try_compile(&a, image, &words);
    }
    if (status == KILN_OK)
        kiln__cpu_compiler_note(compiler);
    copy_messages(words.data, log);
    kiln__text_free(&words);
    kiln__scratch_folder_remove(folder);
    free(folder);
    return status;
}
