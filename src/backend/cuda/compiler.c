/* Runs NVRTC. Kernels' and variables' symbols come from its name expressions. So do the answers to questions:
 * they are the template arguments of one more kernel, and so are spelled out in that kernel's symbol. */
#include "backend/cuda/compiler.h"

#include "backend/cuda/exchange.h"
#include "base/store.h"
#include "base/workers.h"
#include "source/tokens.h"

#include <stdio.h>
#include <string.h>

#define ANSWERS "&" KILN__CUDA_TELLER "<kiln__answers>"

enum { FIRST_FOR_ARRAYS = 70, LONGEST_SUM = 16 };

kiln_status kiln__cuda_compiler_open(kiln__cuda_compiler *compiler, int arch, int newest_toolkit,
                                     kiln__traits *traits) {
    if (kiln__toolkit_find(&compiler->toolkit, newest_toolkit))
        return kiln__last_status();
    compiler->arch = arch;
    snprintf(compiler->target, sizeof compiler->target, "%s", traits->target);
    traits->skeletons = KILN__GPU_SKELETONS;
    traits->links = true;
    traits->compiler = compiler->toolkit.identity;
    traits->toolkit_dirs = compiler->toolkit.include_dirs;
    traits->embedded_dir = "kiln/cuda";
    traits->prelude = "kiln/cuda/prelude.cuh";
    return KILN_OK;
}

void kiln__cuda_compiler_close(kiln__cuda_compiler *compiler) {
    kiln__servers_close(&compiler->servers);
    kiln__precompiled_clear(&compiler->precompiled);
    kiln__arena_free(&compiler->toolkit.arena);
}

/* ---- Options ---- */

/* A GPU that is newer than NVRTC gets PTX, which its driver compiles. */
static kiln_status choose_arch(kiln__cuda_job *job) {
    const kiln__cuda_compiler *compiler = job->compiler;
    const kiln__nvrtc *nvrtc = &job->nvrtc;
    int nearest = 0;
    for (int i = 0; i < nvrtc->arch_count; i++)
        if (nvrtc->archs[i] <= compiler->arch && nvrtc->archs[i] > nearest)
            nearest = nvrtc->archs[i];
    if (nearest == compiler->arch)
        snprintf(job->arch_option, sizeof job->arch_option, "-arch=%s", compiler->target);
    else if (nearest && !job->inspecting && !job->build->link_count)
        snprintf(job->arch_option, sizeof job->arch_option, "-arch=compute_%d", nearest);
    else {
        kiln__text known = {0};
        for (int i = 0; i < nvrtc->arch_count; i++)
            kiln__text_printf(&known, " sm_%d", nvrtc->archs[i]);
        kiln__fail(KILN_ERROR_UNAVAILABLE, "NVRTC %d.%d cannot compile for %s, only for%s",
                   nvrtc->version / 100, nvrtc->version % 100, compiler->target, kiln__text_string(&known));
        kiln__text_free(&known);
        return KILN_ERROR_UNAVAILABLE;
    }
    return KILN_OK;
}

static bool has_flag(const kiln__build *build, const char *start, const char *other_start) {
    for (const char *const *flag = build->flags; flag && *flag; flag++)
        if (strncmp(*flag, start, strlen(start)) == 0 ||
            strncmp(*flag, other_start, strlen(other_start)) == 0)
            return true;
    return false;
}

static bool has_word(const char *text, const char *start, const char *next) {
    for (const char *at = text; (at = strstr(at, start)); at++)
        if (at[strlen(start)] && strchr(next, at[strlen(start)]))
            return true;
    return false;
}

/* --minimal starts sooner, but leaves out textures, surfaces and the runtime's names. */
static bool needs_everything(const char *text) {
    return has_word(text, "cuda", "ABCDEFGHIJKLMNOPQRSTUVWXYZ") || has_word(text, "tex", "123C") ||
           has_word(text, "surf", "123C") || has_word(text, "CUDART", "_");
}

static bool can_be_minimal(const kiln__unit *unit) {
    bool can = !unit->uses_toolkit && !needs_everything(unit->text);
    for (size_t i = 0; i < unit->header_count && can; i++)
        can = !needs_everything(unit->headers[i].text);
    return can;
}

static bool may_have_structs(const kiln__unit *unit) {
    bool may = unit->uses_toolkit || strstr(unit->text, "struct");
    for (size_t i = 0; i < unit->header_count && !may; i++)
        may = strncmp(unit->headers[i].name, "kiln/", 5) != 0 && strstr(unit->headers[i].text, "struct");
    return may;
}

static bool has_quote_in_a_line_directive(const char *text) {
    for (const char *at = text; (at = strstr(at, "#line ")); at++)
        if (memmem(at, strcspn(at, "\n"), "\\\"", 2))
            return true;
    return false;
}

/* NVRTC writes whole paths into its line information, where a quote would end the string and the compile. */
static bool has_quote_in_a_path(const kiln__unit *unit) {
    kiln__text folder = {0};
    kiln__store_working_folder(&folder);
    bool has = strchr(kiln__text_string(&folder), '"') || has_quote_in_a_line_directive(unit->text);
    kiln__text_free(&folder);
    for (size_t i = 0; i < unit->header_count && !has; i++)
        has = has_quote_in_a_line_directive(unit->headers[i].text);
    return has;
}

typedef struct list {
    const char **items;
    size_t count;
} list;

static void add(kiln__arena *arena, list *l, const char *item) {
    l->items = kiln__arena_grow(arena, (void *)l->items, l->count, sizeof item);
    l->items[l->count++] = item;
}

static list choose_options(kiln__arena *arena, const kiln__cuda_job *job, const kiln__unit *unit) {
    const kiln__build *build = job->build;
    int version = job->nvrtc.version;
    list options = {0};
    if (!has_flag(build, "-arch", "--gpu-architecture"))
        add(arena, &options, job->arch_option);
    if (!has_flag(build, "-std", "--std"))
        add(arena, &options, "-std=c++17");
    if (!has_flag(build, "-G", "--device-debug") && !has_flag(build, "-lineinfo", "--generate-line-info") &&
        !has_quote_in_a_path(unit))
        add(arena, &options, "-lineinfo");
    if (!has_flag(build, "-default-device", "--device-as-default"))
        add(arena, &options, "-default-device");
    if (!unit->uses_toolkit) /* whose headers include their neighbours */
        add(arena, &options, "--no-source-include");
    add(arena, &options, "--modify-stack-limit=false");
    if (version >= 1204 && can_be_minimal(unit) && !has_flag(build, "-minimal", "--minimal"))
        add(arena, &options, "--minimal");
    /* As for generated kernels. A precompiled header must serve builds with questions too. */
    if (build->kernel_count && !build->question_count && !unit->uses_toolkit)
        add(arena, &options, "-DKILN__NO_QUESTIONS");
    else if (!may_have_structs(unit))
        add(arena, &options, "-DKILN__NO_MEMBERS");
    if (version >= 1209)
        add(arena, &options, "--no-cache");
    if (build->link_count) {
        add(arena, &options, "-rdc=true");
        add(arena, &options, "-dlto");
    } else if (job->inspecting) {
        add(arena, &options, "--ptxas-options=-v");
    }
    for (const char *const *dir = job->compiler->toolkit.include_dirs;
         *dir && (unit->uses_toolkit || !unit->cacheable); dir++)
        add(arena, &options, kiln__arena_printf(arena, "-I%s", *dir));
    for (const char *const *flag = build->flags; flag && *flag; flag++)
        add(arena, &options, *flag);
    return options;
}

/* ---- One run of NVRTC ---- */

typedef struct run {
    kiln__cuda_job *job;
    const kiln__unit *unit;
    bool is_main; /* it has the build's names and questions */
    const char *precompiled_option;
    list expressions;
    kiln__text request;
} run;

/* One sum of all the answers would copy the list once for each, so a long one is joined from its halves. */
static void write_answers(size_t first, size_t end, kiln__text *source) {
    if (end - first > LONGEST_SUM) {
        kiln__text_add(source, "kiln__join(");
        write_answers(first, (first + end) / 2, source);
        kiln__text_add(source, ", ");
        write_answers((first + end) / 2, end, source);
        kiln__text_add(source, ")");
        return;
    }
    kiln__text_add(source, "kiln__numbers<>()");
    for (size_t i = first; i < end; i++)
        kiln__text_printf(source, " + kiln__question%zu()", i);
}

static void write_questions(const kiln__build *build, kiln__text *source) {
    kiln__text_add(source, "\n\n#line 1 \"kiln-questions\"\n");
    for (size_t i = 0; i < build->question_count; i++)
        kiln__text_printf(source, "using kiln__question%zu = %s;\n", i, build->questions[i]);
    kiln__text_add(source, "using kiln__answers = decltype(");
    write_answers(0, build->question_count, source);
    kiln__text_add(source, ");\n");
}

static void write_string(kiln__text *request, const char *string) {
    kiln__text_append(request, string, strlen(string) + 1);
}

static kiln_status write_request(kiln__arena *arena, void *context) {
    run *r = context;
    const kiln__build *build = r->job->build;
    const kiln__unit *unit = r->unit;
    list options = choose_options(arena, r->job, unit);
    if (r->precompiled_option) {
        add(arena, &options, r->precompiled_option);
        add(arena, &options, "--pch-messages=false");
        add(arena, &options, "--diag-suppress=20283"); /* about a #line that comes after the opening */
    }
    for (size_t i = 0; r->is_main && i < build->kernel_count; i++)
        add(arena, &r->expressions, kiln__arena_printf(arena, "&%s", build->kernels[i]));
    for (size_t i = 0; r->is_main && i < build->variable_count; i++)
        add(arena, &r->expressions, kiln__arena_printf(arena, "&%s", build->variables[i]));
    bool asks = r->is_main && build->question_count;
    if (asks)
        add(arena, &r->expressions, ANSWERS);

    kiln__nvrtc_request head = {(int)unit->header_count, (int)r->expressions.count, (int)options.count,
                                build->link_count > 0, r->job->inspecting};
    kiln__text_append(&r->request, &head, sizeof head);
    kiln__text_add(&r->request, unit->text);
    if (asks)
        write_questions(build, &r->request);
    write_string(&r->request, "");
    write_string(&r->request, unit->name);
    for (size_t i = 0; i < unit->header_count; i++)
        write_string(&r->request, unit->headers[i].text);
    for (size_t i = 0; i < unit->header_count; i++)
        write_string(&r->request, unit->headers[i].name);
    for (size_t i = 0; i < r->expressions.count; i++)
        write_string(&r->request, r->expressions.items[i]);
    for (size_t i = 0; i < options.count; i++)
        write_string(&r->request, options.items[i]);
    return kiln__text_status(&r->request);
}

/* A run goes to a server only while another has the host's NVRTC, and only if it needs nothing else of the
 * host's: its precompiled headers, or its working folder. */
static void obtain_reply(const run *r, kiln__text *reply) {
    kiln__cuda_compiler *compiler = r->job->compiler;
    const char *argv[] = {"kiln-compiler", compiler->toolkit.nvrtc_path, compiler->toolkit.folder, NULL};
    kiln__server_program server = {kiln__cuda_server, argv};
    int ahead = compiler->in_flight++;
    bool crowded = ahead >= KILN__CUDA_CROWD && ahead < KILN__MOST_SERVERS;
    bool here = atomic_compare_exchange_strong(&compiler->in_host, &(int){0}, 1);
    if (!here && (r->precompiled_option || !r->unit->cacheable ||
                  !kiln__servers_ask(&compiler->servers, crowded ? &server : NULL, &r->request, reply))) {
        compiler->in_host++;
        here = true;
    }
    if (here) {
        kiln__nvrtc_answer(&r->job->nvrtc, &r->request, reply);
        compiler->in_host--;
    }
    compiler->in_flight--;
}

static bool has_skeleton(const kiln__unit *unit) {
    bool found = false;
    for (size_t i = 0; i < unit->header_count && !found; i++)
        found = strncmp(unit->headers[i].name, "kiln-gpu-", 9) == 0;
    return found;
}

static kiln_status read_reply(const run *r, const kiln__text *reply, kiln__text *code) {
    kiln__cuda_job *job = r->job;
    if (reply->failed)
        return kiln__fail_memory();
    kiln__nvrtc_reply head;
    memcpy(&head, reply->data, sizeof head);
    kiln__text *outputs[KILN__NVRTC_OUTPUTS] = {job->log, &job->names, code, &job->ptx};
    const char *next = reply->data + sizeof head;
    for (int i = 0; i < KILN__NVRTC_OUTPUTS; next += head.bytes[i++])
        if (head.bytes[i]) /* the log goes without its NUL */
            kiln__text_append(outputs[i], next, head.bytes[i] - (i == KILN__NVRTC_LOG));

    if (head.result == KILN__NVRTC_ERROR_OUT_OF_MEMORY || code->failed || job->names.failed ||
        job->ptx.failed)
        return kiln__fail_memory();
    if (head.result == KILN__NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s cannot work; reinstall it: %s",
                          job->compiler->toolkit.nvrtc_path, kiln__text_string(job->log));
    if (head.result && job->compiler->arch < FIRST_FOR_ARRAYS && has_skeleton(r->unit))
        kiln__text_printf(job->log,
                          "error: some array operations need a GPU of sm_%d or later, and this is for %s\n",
                          FIRST_FOR_ARRAYS, job->compiler->target);
    if (head.result)
        return kiln__fail(KILN_ERROR_COMPILE, "NVRTC cannot compile %s (error %u)", r->unit->name,
                          head.result);
    if (head.symbol_count < r->expressions.count)
        return kiln__fail(KILN_ERROR_COMPILE, "NVRTC gives no symbol for %s",
                          r->expressions.items[head.symbol_count] + 1);
    if (!head.bytes[KILN__NVRTC_CODE])
        return kiln__fail(KILN_ERROR_COMPILE, "NVRTC made no code for %s: check the flags", r->unit->name);
    return KILN_OK;
}

static kiln_status carry_out(run r, kiln__text *code) {
    kiln__arena arena = {0};
    kiln__text reply = {0};
    kiln_status status = kiln__guarded(&arena, write_request, &r);
    if (status == KILN_OK) {
        obtain_reply(&r, &reply);
        status = read_reply(&r, &reply, code);
    }
    kiln__text_free(&reply);
    kiln__text_free(&r.request);
    kiln__arena_free(&arena);
    return status;
}

kiln_status kiln__cuda_compile_unit(kiln__cuda_job *job, const kiln__unit *unit, kiln__text *code) {
    return carry_out((run){.job = job, .unit = unit, .is_main = unit == job->build->unit}, code);
}

/* ---- Jobs ---- */

static kiln_status attempt(void *context, const kiln__unit *unit, const char *option) {
    kiln__cuda_job *job = context;
    kiln__cuda_job_clear(job);
    kiln__text_free(job->log);
    return carry_out((run){.job = job, .unit = unit, .is_main = true, .precompiled_option = option},
                     &job->code);
}

static kiln_status make_code(kiln__cuda_job *job) {
    const kiln__build *build = job->build;
    if (build->link_count)
        return kiln__cuda_link(job);
    if (!build->unit->uses_toolkit || !build->unit->cacheable || job->nvrtc.version < 1208)
        return attempt(job, build->unit, NULL);
    kiln__digest flags = {0};
    for (const char *const *flag = build->flags; flag && *flag; flag++)
        flags = kiln__digest_add_string(flags, *flag);
    return kiln__precompiled_compile(&job->compiler->precompiled, build->unit, flags, attempt, job);
}

/* NVRTC adds exit handlers as it loads, and again as a compile first reaches each of its parts. */
kiln_status kiln__cuda_job_run(kiln__cuda_job *job) {
    if (kiln__nvrtc_load(&job->compiler->toolkit, &job->nvrtc) || choose_arch(job))
        return KILN_ERROR_UNAVAILABLE;
    kiln__exit_wait_first();
    kiln_status status = make_code(job);
    kiln__exit_wait_first();
    return status;
}

void kiln__cuda_job_clear(kiln__cuda_job *job) {
    kiln__text_free(&job->code);
    kiln__text_free(&job->ptx);
    kiln__text_free(&job->names);
}

kiln_status kiln__cuda_compile(kiln__cuda_compiler *compiler, const kiln__build *build, kiln__text *image,
                               kiln__text *log) {
    kiln__cuda_job job = {.compiler = compiler, .build = build, .log = log};
    kiln_status status = kiln__cuda_job_run(&job);
    if (status == KILN_OK) {
        kiln__cuda_image header = {job.code.length, build->kernel_count, build->variable_count,
                                   build->question_count};
        kiln__text_append(image, &header, sizeof header);
        kiln__text_append(image, job.code.data, job.code.length);
        kiln__text_append(image, kiln__text_string(&job.names), job.names.length + 1);
        status = kiln__text_status(image);
    }
    kiln__cuda_job_clear(&job);
    return status;
}

void kiln__cuda_compiler_warm_up(int newest_toolkit) {
    const kiln__unit unit = {.name = "warm-up.cu",
                             .text = "__global__ void k(float *y) { y[threadIdx.x] += 1; }",
                             .cacheable = true};
    kiln__cuda_compiler compiler = {0};
    kiln__traits traits = {.target = "sm_90"};
    kiln__text image = {0}, log = {0};
    if (kiln__cuda_compiler_open(&compiler, 90, newest_toolkit, &traits) == KILN_OK)
        kiln__cuda_compile(&compiler, &(kiln__build){.unit = &unit}, &image, &log);
    kiln__text_free(&image);
    kiln__text_free(&log);
    kiln__cuda_compiler_close(&compiler);
}
