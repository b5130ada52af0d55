/* Compiles without a device: for each kernel's figures in the assembler's report, or for code to ship. */
#include "backend/cuda/architectures.h"
#include "backend/cuda/context.h"
#include "base/integers.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

/* The number before `words` in the report, or 0. */
static int64_t figure(kiln__span report, const char *words) {
    const char *at = kiln__span_find(report, words);
    if (!at)
        return 0;
    while (at > report.start && at[-1] >= '0' && at[-1] <= '9')
        at--;
    return strtoll(at, NULL, 10);
}

static kiln__span report_on(const char *log, const char *symbol) {
    static const char opening[] = "Compiling entry function '";
    size_t length = strlen(symbol);
    for (const char *at = log; (at = strstr(at, opening));) {
        at += sizeof opening - 1;
        if (strncmp(at, symbol, length) == 0 && at[length] == '\'') {
            const char *end = strstr(at, opening);
            return (kiln__span){at, end ? (size_t)(end - at) : strlen(at)};
        }
    }
    return kiln__span_of("");
}

/* From sm_90 the report leaves the user's constants out, so they are measured in the cubin. */
static int64_t section_bytes(const kiln__text *cubin, const char *name) {
    Elf64_Ehdr file;
    Elf64_Shdr names, section;
    if (cubin->length < sizeof file || memcmp(cubin->data, ELFMAG, SELFMAG) != 0)
        return 0;
    memcpy(&file, cubin->data, sizeof file);
    if (file.e_shstrndx >= file.e_shnum || file.e_shoff + file.e_shnum * sizeof section > cubin->length)
        return 0;
    const char *sections = cubin->data + file.e_shoff;
    memcpy(&names, sections + file.e_shstrndx * sizeof section, sizeof section);
    for (size_t i = 0; i < file.e_shnum; i++) {
        memcpy(&section, sections + i * sizeof section, sizeof section);
        size_t at = names.sh_offset + section.sh_name;
        if (at < cubin->length && strcmp(cubin->data + at, name) == 0)
            return (int64_t)section.sh_size;
    }
    return 0;
}

/* A kernel's PTX, from the start of its first line to its closing brace; empty if there is none. */
static kiln__span entry_in(const char *ptx, const char *symbol) {
    static const char opening[] = ".entry ";
    size_t length = strlen(symbol);
    for (const char *at = ptx; (at = strstr(at, opening)); at++) {
        const char *name = at + strlen(opening), *end;
        if (strncmp(name, symbol, length) != 0 || name[length] != '(' || !(end = strstr(name, "\n}\n")))
            continue;
        while (at > ptx && at[-1] != '\n')
            at--;
        return (kiln__span){at, (size_t)(end + 3 - at)};
    }
    return (kiln__span){ptx, 0};
}

/* What __launch_bounds__ or the like allows, or `most`. */
static int64_t bounded(kiln__span entry, int64_t most) {
    const char *body = memchr(entry.start, '{', entry.length);
    const char *at = body ? memmem(entry.start, (size_t)(body - entry.start), "ntid ", 5) : NULL;
    if (!at)
        return most;
    int64_t threads = 1;
    for (char *next = (char *)at + 4; *next == ' ' || *next == ',';)
        threads *= strtoll(next + 1, &next, 10);
    return kiln__least(threads, most);
}

/* Older assemblers do not report them: it is one more than the highest that the kernel names. */
static int64_t barriers_in(kiln__span entry) {
    int64_t count = 0;
    const char *end = entry.start + entry.length;
    for (const char *at = entry.start; (at = memmem(at, (size_t)(end - at), "\tbar", 4)); at++) {
        const char *number = at + 1 + strcspn(at + 1, " \t\n");
        bool is_of_block = strncmp(at, "\tbar.warp", 9) != 0 && strncmp(at, "\tbarrier.cluster", 16) != 0;
        count = is_of_block ? kiln__most(count, strtoll(number, NULL, 10) + 1) : count;
    }
    return count;
}

static void read_resources(const kiln__cuda_job *job, kiln_resources *kernel) {
    kiln__span report = report_on(kiln__text_string(job->log), kernel->symbol);
    kiln__span entry = entry_in(kiln__text_string(&job->ptx), kernel->symbol);
    kernel->registers = figure(report, " registers");
    kernel->barriers =
        kiln__span_find(report, " barriers") ? figure(report, " barriers") : barriers_in(entry);
    kernel->shared_bytes = figure(report, " bytes smem");
    kernel->stack_bytes =
        kiln__most(figure(report, " bytes stack frame"), figure(report, " bytes cumulative stack size"));
    kernel->spill_store_bytes = figure(report, " bytes spill stores");
    kernel->spill_load_bytes = figure(report, " bytes spill loads");
    kernel->max_block_threads =
        bounded(entry, kiln__cuda_largest_block(job->compiler->arch, kernel->registers));
}

/* Whether the line only declares something of the questions': their kernel, or a constant that nothing uses.
 */
static bool serves_questions(kiln__span line, const char *ptx) {
    const char *end = line.start + line.length, *symbol = kiln__span_find(line, "kiln__");
    if (!symbol || kiln__span_find(line, KILN__CUDA_TELLER))
        return symbol != NULL && strncmp(line.start, "\t// .", 5) == 0;
    while (symbol > line.start && symbol[-1] != ' ')
        symbol--;
    return strncmp(line.start, ".global ", 8) == 0 &&
           !memmem(end, strlen(end), symbol, strcspn(symbol, " ;[\n")) &&
           !memmem(ptx, (size_t)(line.start - ptx), symbol, strcspn(symbol, " ;[\n"));
}

/* Leaves out what the questions added, which would clash with a program's own if the two were linked. */
static const char *copy_ptx(kiln__arena *arena, const char *ptx, const char *teller) {
    kiln__span entry = *teller ? entry_in(ptx, teller) : (kiln__span){ptx, 0};
    kiln__text out = {0};
    for (kiln__span line = {ptx, 0}; *line.start; line.start += line.length) {
        bool is_teller = entry.length && line.start == entry.start;
        line.length = is_teller ? entry.length : strcspn(line.start, "\n");
        line.length += line.start[line.length] == '\n';
        if (!is_teller && !serves_questions(line, ptx))
            kiln__text_append(&out, line.start, line.length);
    }
    return kiln__arena_take(arena, &out);
}

static kiln_status fill(const kiln__cuda_job *job, kiln__arena *arena, kiln__inspection *result) {
    const kiln__build *build = job->build;
    const char *symbol =
        kiln__arena_copy(arena, (kiln__span){kiln__text_string(&job->names), job->names.length});
    result->cubin = (kiln__span){kiln__arena_copy(arena, (kiln__span){job->code.data, job->code.length}),
                                 job->code.length};
    if (!symbol || !result->cubin.start)
        return KILN_ERROR_MEMORY;
    int64_t constant_bytes = section_bytes(&job->code, ".nv.constant3");
    for (size_t i = 0; i < build->kernel_count + build->variable_count; i++, symbol += strlen(symbol) + 1) {
        if (i >= build->kernel_count)
            continue;
        result->kernels[i].symbol = symbol;
        result->kernels[i].constant_bytes = constant_bytes;
        read_resources(job, &result->kernels[i]);
    }
    if (!(result->ptx = copy_ptx(arena, kiln__text_string(&job->ptx), symbol)) ||
        !(result->answers = kiln__cuda_read_answers(arena, symbol, build->question_count)))
        return kiln__last_status();
    return KILN_OK;
}

static kiln_status fill_shipped(const kiln__cuda_job *job, kiln__arena *arena, kiln__shipped *shipped) {
    const kiln__build *build = job->build;
    size_t kernels = build->kernel_count, count = kernels + build->variable_count;
    kiln__span ptx = kiln__span_of(kiln__text_string(&job->ptx));
    *shipped = (kiln__shipped){
        .target = kiln__arena_copy(arena, kiln__span_of(job->compiler->target)),
        .toolkit = (size_t)(job->nvrtc.version / 100 * 1000 + job->nvrtc.version % 100 * 10),
        .cubin = {kiln__arena_copy(arena, (kiln__span){job->code.data, job->code.length}), job->code.length},
        .ptx = {kiln__arena_copy(arena, ptx), ptx.length},
        .kernel_count = kernels,
        .variable_count = build->variable_count,
        .exports = KILN__NEW(arena, kiln__export, count + 1),
    };
    const char *symbol =
        kiln__arena_copy(arena, (kiln__span){kiln__text_string(&job->names), job->names.length});
    if (!shipped->target || !shipped->cubin.start || !shipped->ptx.start || !shipped->exports || !symbol)
        return KILN_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++, symbol += strlen(symbol) + 1) {
        shipped->exports[i].name = i < kernels ? build->kernels[i] : build->variables[i - kernels];
        shipped->exports[i].symbol = symbol;
    }
    const int64_t **answers = kiln__cuda_read_answers(arena, symbol, kernels);
    for (size_t i = 0; answers && i < kernels; i++) {
        shipped->exports[i].param_count = kiln__parameter_count((size_t)answers[i][0], answers[i] + 1);
        shipped->exports[i].params = answers[i] + 1;
    }
    return answers ? KILN_OK : kiln__last_status();
}

static void add_without_report(const char *words, kiln__text *log) {
    for (const char *line = words, *end; *line; line = end) {
        end = line + strcspn(line, "\n");
        end += *end != '\0';
        const char *frame = strstr(line, " bytes stack frame, ");
        if (strncmp(line, "ptxas info", 10) != 0 && strncmp(line, "info ", 5) != 0 && !(frame && frame < end))
            kiln__text_append(log, line, (size_t)(end - line));
    }
}

/* Fills in `result`, or else `shipped`. */
static kiln_status compile_exactly(kiln__cuda_compiler *compiler, const kiln__build *build,
                                   kiln__arena *arena, kiln__inspection *result, kiln__shipped *shipped,
                                   kiln__text *log) {
    kiln__text words = {0};
    kiln__cuda_job job = {.compiler = compiler, .build = build, .inspecting = true, .log = &words};
    kiln_status status = kiln__cuda_job_run(&job);
    if (status == KILN_OK)
        status = result ? fill(&job, arena, result) : fill_shipped(&job, arena, shipped);
    add_without_report(kiln__text_string(&words), log);
    kiln__text_free(&words);
    kiln__cuda_job_clear(&job);
    return status;
}

kiln_status kiln__cuda_inspect(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                               kiln__inspection *result, kiln__text *log) {
    return compile_exactly(&context->compiler, build, arena, result, NULL, log);
}

kiln_status kiln__cuda_ship(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                            kiln__shipped *shipped, kiln__text *log) {
    return compile_exactly(&context->compiler, build, arena, NULL, shipped, log);
}
