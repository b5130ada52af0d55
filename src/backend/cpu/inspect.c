/* What a build becomes on the CPU: its assembly, with the source's lines in comments. */
#include "backend/cpu/cpu.h"

#include <ctype.h>
#include <stdlib.h>

static bool begins(const char *line, const char *start) { return strncmp(line, start, strlen(start)) == 0; }

/* The string that starts at or after `*at`, before `end`; `*at` moves past it. Empty if there is none. */
static kiln__span next_string(const char **at, const char *end) {
    const char *open = memchr(*at, '"', (size_t)(end - *at)), *close = open ? open + 1 : end;
    while (close < end && *close != '"')
        close += *close == '\\' ? 2 : 1;
    *at = close < end ? close + 1 : end;
    return open && close < end ? (kiln__span){open + 1, (size_t)(close - open - 1)} : kiln__span_of("");
}

/* `.file 2 "path"`, or `.file 2 "folder" "name"`, names the file of each `.loc 2 line` that follows. */
static void note_file(kiln__arena *arena, kiln__names *files, const char *number, const char *end) {
    const char *at = number;
    kiln__span first = next_string(&at, end), second = next_string(&at, end);
    kiln__names_put(arena, files, (kiln__span){number, strcspn(number, " \t\n")},
                    kiln__arena_printf(arena, "%.*s%s%.*s", KILN__SPAN(first),
                                       first.length && second.length ? "/" : "", KILN__SPAN(second)));
}

typedef struct listing {
    const char *raw;
    kiln__text *out;
    kiln__names files;
    const char *file, *shown_file;
    long line, shown_line;
    bool in_code, in_macro;
    size_t function_start; /* in the output */
    bool is_plumbing;      /* that function has had no line but the prelude's */
} listing;

static void follow_directive(kiln__arena *arena, listing *l, const char *word, const char *end) {
    const char *rest = word + strcspn(word, " \t\n");
    kiln__span name = {word, (size_t)(rest - word)};
    rest += strspn(rest, " \t");
    if (kiln__span_is(name, ".file")) {
        note_file(arena, &l->files, rest, end);
    } else if (kiln__span_is(name, ".loc")) {
        kiln__span number = {rest, strcspn(rest, " \t")};
        l->file = kiln__names_get(&l->files, number);
        l->line = strtol(rest + number.length, NULL, 10);
    } else if (kiln__span_is(name, ".macro") || kiln__span_is(name, ".endm")) {
        l->in_macro = word[1] == 'm';
    } else if (kiln__span_is(name, ".section") || kiln__span_is(name, ".text") ||
               kiln__span_is(name, ".data") || kiln__span_is(name, ".bss")) {
        l->in_code = kiln__span_is(name, ".text") || begins(rest, ".text");
    }
}

static void end_function(listing *l) {
    if (l->is_plumbing && !l->out->failed && l->out->data)
        l->out->data[l->out->length = l->function_start] = '\0';
    l->function_start = l->out->length;
    l->is_plumbing = true;
    l->shown_file = NULL;
}

/* gcc jumps to labels like .L3, and clang to those like .LBB0_3. Other local ones are for the debugger. */
static void add_label(listing *l, kiln__span label) {
    bool is_local = *label.start == '.';
    if (!is_local)
        end_function(l);
    if (!is_local || isdigit((unsigned char)label.start[2]) ||
        (begins(label.start, ".LBB") && memchr(label.start, '_', label.length)))
        kiln__text_printf(l->out, "%s%.*s\n", is_local || !l->out->length ? "" : "\n", KILN__SPAN(label));
}

static void add_instruction(listing *l, kiln__span instruction) {
    if (l->file && l->line && (l->file != l->shown_file || l->line != l->shown_line)) {
        kiln__text_printf(l->out, "\t# %s:%ld\n", l->file, l->line);
        l->shown_file = l->file;
        l->shown_line = l->line;
        l->is_plumbing &= strstr(l->file, "kiln/cpu/") || strcmp(l->file, "kiln") == 0;
    }
    kiln__text_printf(l->out, "%.*s\n", KILN__SPAN(instruction));
}

/* Keeps the functions' labels and instructions, with a comment wherever the source's line changes. */
static kiln_status tidy(kiln__arena *arena, void *context) {
    listing *l = context;
    for (const char *line = l->raw, *end; *line; line = end + (*end != '\0')) {
        end = line + strcspn(line, "\n");
        kiln__span word = {line + strspn(line, " \t"), 0};
        word.length = strcspn(word.start, " \t\n");
        bool is_label = word.length && word.start[word.length - 1] == ':';
        if (*word.start == '.' && !is_label)
            follow_directive(arena, l, word.start, end);
        else if (!l->in_code || l->in_macro || !word.length || *word.start == '#' || *word.start == '/')
            continue;
        else if (is_label && !isdigit((unsigned char)*word.start))
            add_label(l, word);
        else
            add_instruction(l, (kiln__span){line, (size_t)(end - line)});
    }
    end_function(l);
    return kiln__text_status(l->out);
}

static kiln_status compile_to_assembly(kiln__context *context, kiln__build build, kiln__arena *arena,
                                       kiln__inspection *result, kiln__text *log) {
    static const char *const own_flags[] = {"-S", "-g1", "-Wno-unused-command-line-argument"};
    size_t count = 0;
    while (build.flags && build.flags[count])
        count++;
    const char **flags = KILN__NEW(arena, const char *, count + 4);
    if (!flags)
        return KILN_ERROR_MEMORY;
    for (size_t i = 0; i < count + 3; i++)
        flags[i] = i < count ? build.flags[i] : own_flags[i - count];
    build.flags = flags;
    kiln__text raw = {0}, tidied = {0};
    kiln__arena scratch = {0};
    kiln_status status = kiln__cpu_compile(kiln__cpu_compiler_of(context), &build, &raw, log);
    if (status == KILN_OK)
        status = kiln__guarded(&scratch, tidy, &(listing){.raw = kiln__text_string(&raw), .out = &tidied});
    if (status == KILN_OK && !(result->assembly = kiln__arena_take(arena, &tidied)))
        status = KILN_ERROR_MEMORY;
    kiln__arena_free(&scratch);
    kiln__text_free(&raw);
    kiln__text_free(&tidied);
    return status;
}

/* The answers and the kernels' bounds are data of the loaded code, so they take a compile of their own. */
static kiln_status read_module(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                               kiln__inspection *result, kiln__text *log) {
    const kiln__backend *cpu = &kiln__cpu_backend;
    kiln__text image = {0};
    kiln__module *module = cpu->compile(context, build, &image, log)
                               ? NULL
                               : cpu->load(context, (kiln__span){image.data, image.length});
    kiln__text_free(&image);
    if (!module)
        return kiln__last_status();
    bool copied = (result->answers = KILN__NEW(arena, const int64_t *, build->question_count)) != NULL;
    for (size_t i = 0; i < build->question_count && copied; i++) {
        size_t count;
        const int64_t *numbers = cpu->answer(module, i, &count);
        int64_t *answer = KILN__NEW(arena, int64_t, count + 1);
        for (size_t k = 0; answer && k <= count; k++)
            answer[k] = k ? numbers[k - 1] : (int64_t)count;
        copied = (result->answers[i] = answer) != NULL;
    }
    for (size_t i = 0; i < build->kernel_count; i++)
        result->kernels[i].max_block_threads =
            ((kiln__cpu_entry *)cpu->entry(context, module, i))->max_threads;
    cpu->unload(context, module);
    return copied ? KILN_OK : KILN_ERROR_MEMORY;
}

kiln_status kiln__cpu_inspect(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                              kiln__inspection *result, kiln__text *log) {
    if (build->question_count) {
        if (read_module(context, build, arena, result, log))
            return kiln__last_status();
        kiln__text_free(log);
    }
    return compile_to_assembly(context, *build, arena, result, log);
}
