/* kiln compile --emit bundle, and kiln embed, which writes the same bundle as a C array. */
#include "cli.h"

#include "base/system.h"
#include "base/terminal.h"
#include "runtime/bundle.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES_PER_LINE = 24 };

typedef struct shipment {
    const cli_request *request;
    const char *name; /* of the C array; NULL for a plain bundle */
    kiln__bundle bundle;
    kiln__order order;
    const char **real_paths; /* of the bundle's files */
    kiln__text bytes, array, rule;
} shipment;

bool cli_names_bundle(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strcmp(dot, ".bundle");
}

static const char *output_of(const cli_request *request) {
    const char *output = request->options[CLI_OUTPUT];
    return output && strcmp(output, "-") != 0 ? output : NULL;
}

/* ---- Making the bundle ---- */

static kiln_status read_files(shipment *s) {
    const cli_request *request = s->request;
    kiln__snapshot *snapshot = &s->bundle.snapshot;
    s->bundle.defines = request->defines;
    s->bundle.kernels = request->words + 1;
    kiln_options options = {
        .include_dirs = request->include_dirs, .defines = request->defines, .kernels = request->words + 1};
    kiln_status status = kiln__order_record(request->arena, request->words[0], &options, snapshot, &s->order);
    if (status)
        return status;
    s->real_paths = KILN__NEW(request->arena, const char *, snapshot->file_count);
    for (size_t i = 0; i < snapshot->file_count; i++) {
        char *real = kiln__path_real(snapshot->files[i].name);
        s->real_paths[i] =
            kiln__arena_copy(request->arena, kiln__span_of(real ? real : snapshot->files[i].name));
        free(real);
    }
    return KILN_OK;
}

/* Without a compile, nothing else would notice before run time. */
static void warn_of_missing_headers(const shipment *s) {
    const kiln__snapshot *snapshot = &s->bundle.snapshot;
    for (const kiln__snapshot_include *m = snapshot->missing;
         m && m < snapshot->missing + snapshot->missing_count; m++)
        fprintf(stderr, "%s: warning: %s was not found, so it is not embedded\n",
                snapshot->files[m->from].name, m->header);
    if (!s->order.recipe->unit.cacheable)
        fprintf(stderr,
                "%s: warning: a header that a macro names could not be followed, so it is not embedded\n",
                snapshot->files->name);
}

static bool has_code_for(const kiln__bundle *bundle, const char *stem) {
    for (const kiln__shipped *image = bundle->images; image < bundle->images + bundle->image_count; image++)
        for (const kiln__export *k = image->exports; k < image->exports + image->kernel_count; k++)
            if (kiln__span_is((kiln__span){k->name, strcspn(k->name, "<")}, stem))
                return true;
    return false;
}

static void warn_of_unlisted_kernels(const shipment *s) {
    const kiln__unit *unit = &s->order.recipe->unit;
    for (size_t i = 0; i < unit->template_count; i++)
        if (!has_code_for(&s->bundle, unit->templates[i]))
            fprintf(stderr,
                    "%s: warning: the bundle has no code for %s; if it is a template, name its instances\n",
                    unit->name, unit->templates[i]);
}

static kiln_status compile(shipment *s) {
    const char *const *archs = s->request->archs, *log = "", *shown = "";
    if (!*archs && s->name) {
        warn_of_missing_headers(s);
        return KILN_OK;
    }
    do {
        cli_progress("compiling for", *archs ? *archs : "the GPU");
        kiln_status status = kiln__bundle_add_target(s->request->arena, &s->bundle, *archs, &log);
        cli_progress_hide();
        if (status)
            return status == KILN_ERROR_COMPILE && *archs
                       ? kiln__fail(status, "compiling for %s:\n%s", *archs, kiln_error())
                       : status;
        if (strcmp(log, shown) != 0)
            fputs(shown = log, stderr);
    } while (*archs && *++archs);
    warn_of_unlisted_kernels(s);
    return KILN_OK;
}

/* ---- Outputs ---- */

static void write_array(shipment *s) {
    kiln__text_printf(&s->array,
                      "/* Written by `kiln embed`, for kiln_load(dev, %s, sizeof %s, NULL). */\n"
                      "static const unsigned char %s[] = {",
                      s->name, s->name, s->name);
    char numbers[256][16];
    for (int value = 0; value < 256; value++)
        snprintf(numbers[value], sizeof *numbers, "\n%d,", value);
    for (size_t i = 0; i < s->bytes.length; i++)
        kiln__text_add(&s->array, numbers[(unsigned char)s->bytes.data[i]] + (i % BYTES_PER_LINE != 0));
    kiln__text_add(&s->array, "\n};\n");
}

static void write_for_make(kiln__text *rule, const char *path, const char *after) {
    for (; *path; path++) {
        kiln__text_add(rule, *path == '$' ? "$" : strchr(" \t#", *path) ? "\\" : "");
        kiln__text_append(rule, path, 1);
    }
    kiln__text_add(rule, after);
}

/* Each header also gets an empty rule, so that make goes on when one is deleted. */
static void write_rule(shipment *s) {
    size_t count = s->bundle.snapshot.file_count;
    write_for_make(&s->rule, output_of(s->request), ": ");
    for (size_t i = 0; i < count; i++)
        write_for_make(&s->rule, s->real_paths[i], i + 1 < count ? " " : "\n");
    for (size_t i = 1; i < count; i++)
        write_for_make(&s->rule, s->real_paths[i], ":\n");
}

static kiln_status resolve(const shipment *s, const char *path, const char **place) {
    if (path && !(*place = cli_resolve_output(s->request, path)))
        return kiln__last_status();
    for (size_t i = 0; path && i < s->bundle.snapshot.file_count; i++)
        if (!strcmp(*place, s->real_paths[i]))
            return kiln__fail(KILN_ERROR_ARGUMENT,
                              "the output %s would overwrite one of the source's headers", path);
    return KILN_OK;
}

static kiln_status make_and_save(shipment *s) {
    const char *output = NULL, *depfile = NULL;
    if (read_files(s) || resolve(s, output_of(s->request), &output) ||
        resolve(s, s->request->options[CLI_DEPFILE], &depfile))
        return kiln__last_status();
    if (output && depfile && !strcmp(output, depfile))
        return kiln__fail(KILN_ERROR_ARGUMENT, "-o and --depfile both name %s", output);
    if (compile(s) || kiln__bundle_write(&s->bundle, &s->bytes))
        return kiln__last_status();
    if (s->name)
        write_array(s);
    if (depfile)
        write_rule(s);
    if (kiln__text_status(&s->array) || kiln__text_status(&s->rule))
        return KILN_ERROR_MEMORY;
    const kiln__text *body = s->name ? &s->array : &s->bytes;
    if (!output) {
        fwrite(body->data, 1, body->length, stdout);
        return KILN_OK;
    }
    const kiln__output outputs[] = {{.path = output, .body = {body->data, body->length}},
                                    {.path = depfile, .body = {s->rule.data, s->rule.length}}};
    return cli_save(depfile ? 2 : 1, outputs);
}

static int ship(const cli_request *request, const char *name) {
    shipment s = {.request = request, .name = name};
    kiln_status status = make_and_save(&s);
    kiln__text_free(&s.bytes);
    kiln__text_free(&s.array);
    kiln__text_free(&s.rule);
    return status == KILN_OK ? CLI_OK : cli_failure();
}

int cli_bundle(const cli_request *request) {
    if (!output_of(request) && kiln__standard_output_is_terminal())
        return cli_usage_error("a bundle is not text; give -o FILE");
    return ship(request, NULL);
}

static const char *as_identifier(kiln__arena *arena, const char *text) {
    char *name = kiln__arena_printf(arena, "%s%s", !*text || isdigit((unsigned char)*text) ? "_" : "", text);
    for (char *p = name; *p; p++)
        if (!isalnum((unsigned char)*p))
            *p = '_';
    return name;
}

int cli_embed(const cli_request *request) {
    const char *given = request->options[CLI_NAME], *slash = strrchr(request->words[0], '/');
    const char *name = as_identifier(request->arena, given ? given : slash ? slash + 1 : request->words[0]);
    if (given && strcmp(given, name) != 0)
        return cli_usage_error("--name takes a C identifier, not '%s'", given);
    if (request->options[CLI_DEPFILE] && !output_of(request))
        return cli_usage_error("--depfile needs -o FILE");
    return ship(request, name);
}
