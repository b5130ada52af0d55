/* Builds a translation unit by running the stages of builder.h. */
#include "source/builder.h"

#include "base/embedded.h"

/* The build's own hash stands for the text of kiln's headers. */
static void collect_headers(kiln__builder *builder) {
    kiln__unit *unit = builder->unit;
    kiln__digest digest = kiln__digest_add_string(builder->toolkit_digest, kiln__build_id);
    digest = kiln__digest_add_string(kiln__digest_add_string(digest, unit->name), unit->text);

    kiln__source_file *header = unit->headers =
        KILN__NEW(builder->arena, kiln__source_file, unit->header_count);
    for (kiln__file *file = builder->main->next; file; file = file->next) {
        digest = kiln__digest_add_string(digest, file->name);
        if (!file->embedded) {
            kiln__writer out = {.arena = builder->arena};
            kiln__file_write(builder, file, &out);
            file->text = out.data;
            digest = kiln__digest_add_string(digest, file->text);
        }
        *header++ = (kiln__source_file){file->name, file->text};
    }
    unit->digest = digest;
}

/* As a header, the macros reach the user's text and none of kiln's preludes. */
static void add_defines(kiln__builder *builder) {
    kiln__writer text = {.arena = builder->arena};
    for (const char *const *option = builder->request->defines; option && *option; option++) {
        int name = (int)strcspn(*option, "=");
        char *line = kiln__arena_printf(builder->arena, "#define %.*s %s", name, *option,
                                        (*option)[name] ? *option + name + 1 : "1");
        for (char *p = line; (p = strpbrk(p, "\r\n")) != NULL;)
            *p = ' ';
        kiln__write(&text, line);
        kiln__write(&text, "\n\n"); /* a last backslash must not join two of them */
    }
    if (text.data)
        builder->defines = kiln__file_add(
            builder, (kiln__file){.name = "kiln-defines",
                                  .path = "defines",
                                  .tokens = kiln__admit(builder->arena, "defines", text.data)});
}

void kiln__builder_load(kiln__builder *builder) {
    kiln__arena *arena = builder->arena;
    const kiln__unit_request *request = builder->request;
    kiln__unit *unit = builder->unit;
    unit->name = kiln__arena_copy(arena, kiln__span_of(request->name ? request->name : "source"));
    const char *text = kiln__normalize(arena, kiln__span_of(request->text));
    builder->main = kiln__file_add(builder, (kiln__file){.path = unit->name,
                                                         .folder = request->folder,
                                                         .place = 1,
                                                         .tokens = kiln__admit(arena, unit->name, text)});
    builder->source_bytes = builder->main->tokens.text.length;
    kiln__file_record(builder, builder->main, text);

    add_defines(builder);
    kiln__includes_follow(builder, builder->main);
    kiln__survey(builder);
}

static kiln_status build(kiln__arena *arena, void *context) {
    kiln__builder *builder = context;
    kiln__builder_load(builder);
    kiln__host_code_remove(builder);
    kiln__idioms_translate(builder);

    kiln__writer out = {.arena = arena};
    kiln__preamble_write(builder, &out);
    kiln__file_write(builder, builder->main, &out);
    builder->unit->text = out.data;
    collect_headers(builder);
    return KILN_OK;
}

kiln_status kiln__unit_build(kiln__arena *arena, const kiln__unit_request *request, kiln__unit *unit) {
    *unit = (kiln__unit){.cacheable = true};
    kiln__builder builder = {.arena = arena, .request = request, .unit = unit};
    return kiln__guarded(arena, build, &builder);
}
