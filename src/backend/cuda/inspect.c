/* Compiles without a device: for each kernel's figures in the assembler's report, or for code to ship. */
#include "backend/cuda/context.h"

#include <stdlib.h>
#include <string.h>

/* The number before `words` in the report, or 0. */
static int64_t figure(kiln__span report, const char *words) {
    const char *at = strstr(report.start, words);
    if (!at || at >= report.start + report.length)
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

static const kiln_resources *read_resources(kiln__arena *arena, const char *name, const char *symbol,
                                            const char *log) {
    kiln_resources *resources = KILN__NEW(arena, kiln_resources, 1);
    if (!resources)
        return NULL;
    kiln__span report = report_on(log, symbol);
    *resources = (kiln_resources){
        .name = name,
        .symbol = kiln__arena_copy(arena, kiln__span_of(symbol)),
        .registers = figure(report, " registers"),
        .barriers = figure(report, " barriers"),
        .shared_bytes = figure(report, " bytes smem"),
        .stack_bytes = figure(report, " bytes stack frame"),
        .spill_store_bytes = figure(report, " bytes spill stores"),
        .spill_load_bytes = figure(report, " bytes spill loads"),
    };
    return resources->symbol ? resources : NULL;
}

static kiln_status fill(const kiln__cuda_job *job, kiln__arena *arena, kiln_binary *binary) {
    const kiln__build *build = job->build;
    const kiln_resources **kernels = KILN__NEW(arena, const kiln_resources *, build->kernel_count + 1);
    *binary = (kiln_binary){
        .target = kiln__arena_copy(arena, kiln__span_of(job->compiler->target)),
        .ptx = kiln__arena_copy(arena, kiln__span_of(kiln__text_string(&job->ptx))),
        .cubin = kiln__arena_copy(arena, (kiln__span){job->code.data, job->code.length}),
        .cubin_bytes = job->code.length,
        .kernel_count = build->kernel_count,
        .kernels = kernels,
    };
    if (!kernels || !binary->target || !binary->ptx || !binary->cubin)
        return KILN_ERROR_MEMORY;
    const char *symbol = job->names.data;
    for (size_t i = 0; i < build->kernel_count; i++, symbol += strlen(symbol) + 1)
        if (!(kernels[i] = read_resources(arena, build->kernels[i], symbol, kiln__text_string(job->log))))
            return KILN_ERROR_MEMORY;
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
        shipped->exports[i].param_count = (size_t)answers[i][0] / 2; /* without the members */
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

/* Fills in `binary`, or else `shipped`. */
static kiln_status compile_exactly(kiln__cuda_compiler *compiler, const kiln__build *build,
                                   kiln__arena *arena, kiln_binary *binary, kiln__shipped *shipped,
                                   kiln__text *log) {
    kiln__text words = {0};
    kiln__cuda_job job = {.compiler = compiler, .build = build, .inspecting = true, .log = &words};
    kiln_status status = kiln__cuda_job_run(&job);
    if (status == KILN_OK)
        status = binary ? fill(&job, arena, binary) : fill_shipped(&job, arena, shipped);
    add_without_report(kiln__text_string(&words), log);
    kiln__text_free(&words);
    kiln__cuda_job_clear(&job);
    return status;
}

kiln_status kiln__cuda_inspect(kiln__cuda_compiler *compiler, const kiln__build *build, kiln__arena *arena,
                               kiln_binary *binary, kiln__text *log) {
    return compile_exactly(compiler, build, arena, binary, NULL, log);
}

kiln_status kiln__cuda_ship(kiln__context *context, const kiln__build *build, kiln__arena *arena,
                            kiln__shipped *shipped, kiln__text *log) {
    return compile_exactly(&context->compiler, build, arena, NULL, shipped, log);
}
