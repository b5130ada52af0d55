/* Compiles without a device, and reads each kernel's figures from the assembler's report. */
#include "backend/cuda/compiler.h"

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

static void add_without_report(const char *words, kiln__text *log) {
    for (const char *line = words, *end; *line; line = end) {
        end = line + strcspn(line, "\n");
        end += *end != '\0';
        const char *frame = strstr(line, " bytes stack frame, ");
        if (strncmp(line, "ptxas info", 10) != 0 && strncmp(line, "info ", 5) != 0 && !(frame && frame < end))
            kiln__text_append(log, line, (size_t)(end - line));
    }
}

kiln_status kiln__cuda_inspect(kiln__cuda_compiler *compiler, const kiln__build *build, kiln__arena *arena,
                               kiln_binary *binary, kiln__text *log) {
    kiln__text words = {0};
    kiln__cuda_job job = {.compiler = compiler, .build = build, .inspecting = true, .log = &words};
    kiln_status status = kiln__cuda_job_run(&job);
    if (status == KILN_OK)
        status = fill(&job, arena, binary);
    add_without_report(kiln__text_string(&words), log);
    kiln__text_free(&words);
    kiln__cuda_job_clear(&job);
    return status;
}
