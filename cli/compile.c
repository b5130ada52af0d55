/* kiln compile: what a source file becomes, with no GPU needed. */
#include "cli.h"

#include "base/terminal.h"
#include "runtime/recipe.h"
#include "runtime/report.h"

#include <stdio.h>
#include <string.h>

enum { CUBIN = -1, NO_FORM = -2 }; /* beside kiln_text_form */

typedef struct emission {
    const cli_request *request;
    int form;
    int64_t block_threads, shared;
    kiln__text text;
} emission;

static int form_named(const char *name) {
    static const struct {
        const char *name;
        int form;
    } forms[] = {{"stats", KILN_STATS},       {"source", KILN_SOURCE}, {"ptx", KILN_PTX},   {"cubin", CUBIN},
                 {"assembly", KILN_ASSEMBLY}, {"sass", KILN_ASSEMBLY}, {"s", KILN_ASSEMBLY}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (!strcmp(name, forms[i].name))
            return forms[i].form;
    return NO_FORM;
}

static int default_form(const char *output) {
    if (!output)
        return KILN_STATS;
    const char *dot = strrchr(output, '.');
    int by_extension = dot ? form_named(dot + 1) : NO_FORM;
    return by_extension == NO_FORM ? CUBIN : by_extension;
}

static bool is_chosen(const cli_request *request, const char *kernel) {
    bool chosen = request->word_count == 1;
    for (size_t i = 1; i < request->word_count && !chosen; i++) {
        kiln__text name = {0};
        chosen = kiln__name_normalize(request->words[i], &name) == KILN_OK && !strcmp(name.data, kernel);
        kiln__text_free(&name);
    }
    return chosen;
}

static kiln_status emit(emission *e, kiln_binary *binary) {
    if (e->form == KILN_STATS) {
        for (size_t i = 0; i < binary->kernel_count; i++)
            if (is_chosen(e->request, binary->kernels[i]->name))
                kiln__stats_print(binary->kernels[i], (int)e->block_threads, (size_t)e->shared, &e->text);
    } else if (e->form == CUBIN) {
        if (!binary->cubin)
            return kiln__fail(KILN_ERROR_ARGUMENT, "code for the CPU has no cubin; use --emit assembly");
        kiln__text_append(&e->text, binary->cubin, binary->cubin_bytes);
    } else {
        cli_progress("listing", e->request->words[0]);
        const char *text = kiln_binary_text(binary, (kiln_text_form)e->form);
        cli_progress_hide();
        if (!text)
            return kiln__last_status();
        kiln__text_add(&e->text, text);
    }
    return kiln__text_status(&e->text);
}

static int read_launch(emission *e) {
    kiln_grid grid = {0};
    if (cli_parse_block(e->request->options, &grid))
        return CLI_USAGE;
    double threads = (double)grid.block.x * (double)grid.block.y * (double)grid.block.z;
    if (e->request->options[CLI_BLOCK] && (threads < 1 || threads > INT32_MAX))
        return cli_usage_error("--block %s is out of range", e->request->options[CLI_BLOCK]);
    e->block_threads = (int64_t)threads;
    e->shared = (int64_t)grid.shared;
    return CLI_OK;
}

int cli_compile(const cli_request *request) {
    const char *form = request->options[CLI_EMIT], *output = request->options[CLI_OUTPUT];
    if (output && !strcmp(output, "-"))
        output = NULL;
    bool bundles = form ? !strcmp(form, "bundle") : output && cli_names_bundle(output);
    emission e = {.request = request, .form = form ? form_named(form) : default_form(output)};
    if (e.form == NO_FORM && !bundles)
        return cli_usage_error("--emit takes stats, source, ptx, assembly, sass, cubin or bundle, not '%s'",
                               form);
    if (e.form != KILN_STATS && (request->options[CLI_BLOCK] || request->options[CLI_SHARED]))
        return cli_usage_error("--block and --shared are for the occupancy in --emit stats");
    if (bundles)
        return cli_bundle(request);
    if (request->archs[0] && request->archs[1])
        return cli_usage_error("only --emit bundle takes more than one --arch");
    if (e.form == CUBIN && !output && kiln__standard_output_is_terminal())
        return cli_usage_error("a cubin is not text; give -o FILE");
    if (read_launch(&e))
        return CLI_USAGE;
    if (output && !(output = cli_resolve_output(request, output)))
        return cli_failure();

    kiln_options options = {
        .include_dirs = request->include_dirs, .defines = request->defines, .kernels = request->words + 1};
    cli_progress("compiling", request->words[0]);
    kiln_binary *binary = kiln_compile_file_for(request->options[CLI_ARCH], request->words[0], &options);
    cli_progress_hide();
    if (!binary)
        return cli_failure();
    fputs(binary->log, stderr);

    kiln_status status = emit(&e, binary);
    if (status == KILN_OK && output)
        status = cli_save(1, &(kiln__output){.path = output, .body = {e.text.data, e.text.length}});
    else if (status == KILN_OK)
        fwrite(kiln__text_string(&e.text), 1, e.text.length, stdout);
    kiln__text_free(&e.text);
    kiln_binary_free(binary);
    return status == KILN_OK ? CLI_OK : cli_failure();
}
