/* kiln compile: a source file's PTX, cubin, machine code or resource use, with no GPU needed. */
#include "cli.h"

#include "base/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DISASSEMBLY_SECONDS 600.0

typedef kiln_status emitter(const cli_request *request, const kiln_binary *binary, kiln__text *out);

static kiln_status emit_ptx(const cli_request *request, const kiln_binary *binary, kiln__text *out) {
    (void)request;
    kiln__text_add(out, binary->ptx);
    return KILN_OK;
}

static kiln_status emit_cubin(const cli_request *request, const kiln_binary *binary, kiln__text *out) {
    (void)request;
    kiln__text_append(out, binary->cubin, binary->cubin_bytes);
    return KILN_OK;
}

static char *find_disassembler(kiln__arena *arena) {
    const char *toolkits[] = {kiln__environment("CUDA_HOME"), kiln__environment("CUDA_PATH"),
                              "/usr/local/cuda"};
    char *path = kiln__path_of_program("nvdisasm");
    for (size_t i = 0; !path && i < sizeof toolkits / sizeof *toolkits; i++)
        if (toolkits[i])
            path = kiln__path_of_program(kiln__arena_printf(arena, "%s/bin/nvdisasm", toolkits[i]));
    if (!path)
        kiln__fail(KILN_ERROR_UNAVAILABLE,
                   "--emit sass needs the CUDA toolkit's nvdisasm, which is not on $PATH "
                   "or in $CUDA_HOME/bin; install it (NVIDIA's package cuda-nvdisasm)");
    return path;
}

static kiln_status emit_sass(const cli_request *request, const kiln_binary *binary, kiln__text *out) {
    char *disassembler = find_disassembler(request->arena);
    char *folder = disassembler ? kiln__scratch_folder_new() : NULL;
    kiln_status status = kiln__last_status();
    if (folder) {
        const char *cubin = kiln__arena_printf(request->arena, "%s/kernels.cubin", folder);
        const char *argv[] = {disassembler, "--print-code", cubin, NULL};
        int exit_code = 0;
        status = kiln__file_publish(cubin, 1, &(kiln__span){binary->cubin, binary->cubin_bytes}, true);
        if (status == KILN_OK)
            status = kiln__process_run(argv, DISASSEMBLY_SECONDS, out, &exit_code);
        if (status == KILN_OK && exit_code != 0)
            status =
                kiln__fail(KILN_ERROR_UNAVAILABLE, "%s failed: %s", disassembler, kiln__text_string(out));
    }
    kiln__scratch_folder_remove(folder);
    free(folder);
    free(disassembler);
    return status;
}

static bool is_chosen(const cli_request *request, const char *kernel) {
    for (size_t i = 1; i < request->word_count; i++)
        if (!strcmp(request->words[i], kernel))
            return true;
    return request->word_count == 1;
}

static kiln_status emit_stats(const cli_request *request, const kiln_binary *binary, kiln__text *out) {
    kiln__text_printf(out, "%-7s %9s %8s %8s %8s %12s %11s  %s\n", "target", "registers", "barriers",
                      "shared", "stack", "spill-stores", "spill-loads", "kernel");
    for (size_t i = 0; i < binary->kernel_count; i++) {
        const kiln_resources *kernel = binary->kernels[i];
        if (is_chosen(request, kernel->name))
            kiln__text_printf(
                out,
                "%-7s %9" PRId64 " %8" PRId64 " %8" PRId64 " %8" PRId64 " %12" PRId64 " %11" PRId64 "  %s\n",
                binary->target, kernel->registers, kernel->barriers, kernel->shared_bytes,
                kernel->stack_bytes, kernel->spill_store_bytes, kernel->spill_load_bytes, kernel->name);
    }
    return KILN_OK;
}

static emitter *emitter_named(const char *name) {
    static const struct {
        const char *name;
        emitter *emit;
    } forms[] = {{"ptx", emit_ptx}, {"cubin", emit_cubin}, {"sass", emit_sass}, {"stats", emit_stats}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (!strcmp(name, forms[i].name))
            return forms[i].emit;
    return NULL;
}

static emitter *default_emitter(const char *output) {
    if (!output)
        return emit_stats;
    const char *dot = strrchr(output, '.');
    emitter *by_extension = dot ? emitter_named(dot + 1) : NULL;
    return by_extension ? by_extension : emit_cubin;
}

int cli_compile(const cli_request *request) {
    const char *form = request->options[CLI_EMIT], *output = request->options[CLI_OUTPUT];
    if (output && !strcmp(output, "-"))
        output = NULL;
    if (form ? !strcmp(form, "bundle") : output && cli_names_bundle(output))
        return cli_bundle(request);
    if (request->archs[0] && request->archs[1])
        return cli_usage_error("only --emit bundle takes more than one --arch");
    emitter *emit = form ? emitter_named(form) : default_emitter(output);
    if (!emit)
        return cli_usage_error("--emit takes ptx, cubin, sass, stats or bundle, not '%s'", form);
    if (emit == emit_cubin && !output && kiln__standard_output_is_terminal())
        return cli_usage_error("a cubin is not text; give -o FILE");
    if (output && !(output = cli_resolve_output(request, output)))
        return cli_failure();

    kiln_options options = {
        .include_dirs = request->include_dirs, .defines = request->defines, .kernels = request->words + 1};
    kiln_binary *binary = kiln_compile_file_for(request->options[CLI_ARCH], request->words[0], &options);
    if (!binary)
        return cli_failure();
    fputs(binary->log, stderr);

    kiln__text text = {0};
    kiln_status status = emit(request, binary, &text);
    if (status == KILN_OK)
        status = kiln__text_status(&text);
    if (status == KILN_OK && output)
        status = cli_save(1, &(kiln__output){.path = output, .body = {text.data, text.length}});
    else if (status == KILN_OK)
        fwrite(kiln__text_string(&text), 1, text.length, stdout);
    kiln__text_free(&text);
    kiln_binary_free(binary);
    return status == KILN_OK ? CLI_OK : cli_failure();
}
