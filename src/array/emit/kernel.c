/* Puts a kernel together: the skeletons' headers, the user's part, a struct for each stage, and the entry
 * point. */
#include "array/emit/code.h"

#include "runtime/program.h"

#include <string.h>

/* A stencil must give the same bits whether or not a pass takes it. A compiler's choice of products to fuse
 * with sums depends on the code around them, even where it knows nothing of their operands. */
static bool has_stencil(const kiln__emitter *emitter) {
    for (int i = 0; i < emitter->part_count; i++) {
        const kiln__code *code = emitter->parts[i].code;
        if (code->elements->has_stencil || (code->inits && code->inits->has_stencil) ||
            (code->results && code->results->has_stencil))
            return true;
    }
    return false;
}

static void print_includes(const kiln__code *code, kiln__text *out) {
    const kiln__emitter *emitter = code->emitter;
    if (has_stencil(emitter))
        kiln__text_add(out, KILN__UNCONTRACTED);
    if (emitter->traits->skeletons == KILN__CPU_SKELETONS)
        kiln__text_add(out, "#define KILN_TASKS 1\n");
    for (int i = 0; i < emitter->part_count; i++)
        kiln__text_printf(out, "#include <%s>\n%s", emitter->parts[i].header,
                          emitter->parts[i].code->prologue ? "#include <kiln/gpu/partials.cuh>\n" : "");
    for (int i = 0; i < code->header_count; i++)
        kiln__text_printf(out, "#include <%s>\n", code->headers[i]);
}

static const char *label_of(kiln__code *code) {
    const char *name = kiln__stage_name(code->stage);
    for (int i = code->function_count - 1; i >= 0; i--)
        if (!code->functions[i]->functor)
            return kiln__arena_printf(code->arena, "%s with %s", name, code->functions[i]->label);
    const char *builtin = code->function_count ? code->functions[0]->label : NULL;
    return builtin ? kiln__arena_printf(code->arena, "%s with %s", name, builtin) : name;
}

static void add_part(kiln__code *code, const kiln__geometry *geometry) {
    kiln__code_constant(code, "threads", geometry->threads);
    kiln__code_constant(code, "lanes", code->lanes);
    kiln__code_number(code, "rows", kiln__rows(code->elements->domain));
    kiln__code_number(code, "columns", code->elements->domain.length);
    kiln__part part = {code, geometry->header, geometry->skeleton, kiln__print_stage(code), NULL, NULL, 0};
    part.members = KILN__NEW(code->arena, kiln__member, (size_t)code->member_count);
    part.args = kiln__code_lay_out(code, part.members, &part.arg_bytes);
    KILN__PUSH(code->arena, code->emitter->parts, code->emitter->part_count, part);
}

static void print_part(const kiln__part *part, int number, kiln__text *out) {
    kiln__text_printf(out, "struct kiln_stage%d {\n    typedef %s index;\n    struct Args {\n", number,
                      part->code->wide ? "long long" : "int");
    for (int i = 0; i < part->code->member_count; i++)
        kiln__text_printf(out, "        %s %s;\n", part->members[i].type, part->members[i].name);
    kiln__text_printf(
        out, "    };\n    static_assert(sizeof(Args) == %zu, \"the host lays Args out alike\");\n%s};\n",
        part->arg_bytes, part->text);
}

static void print_entry(const kiln__emitter *emitter, const kiln__geometry *geometry, kiln__text *out) {
    kiln__text_add(out, "struct kiln_arguments {");
    for (int i = 0; i < emitter->part_count; i++)
        kiln__text_printf(out, " kiln_stage%d::Args stage%d;", i, i);
    kiln__text_printf(out, " };\nextern \"C\" __global__ void __launch_bounds__(%d", geometry->threads);
    if (geometry->min_blocks)
        kiln__text_printf(out, ", %d", geometry->min_blocks);
    kiln__text_add(out, ") kiln_main(const kiln_arguments a) {\n");
    bool barriers = emitter->traits->skeletons == KILN__GPU_SKELETONS;
    for (int i = 0; i < emitter->part_count; i++) {
        kiln__text_printf(out, "%s    %s<kiln_stage%d>(", i && barriers ? "    __syncthreads();\n" : "",
                          emitter->parts[i].skeleton, i);
        if (emitter->parts[i].code->prologue && !emitter->parts[i].code->prepares_itself)
            kiln__text_printf(out, "kiln_stage%d::prepare", i);
        kiln__text_printf(out, "(a.stage%d));\n", i);
    }
    kiln__text_add(out, "}\n");
}

/* A part's first member is its most aligned. */
static void join_arguments(kiln__code *code, kiln__kernel *kernel) {
    const kiln__emitter *emitter = code->emitter;
    char *args = KILN__NEW(code->arena, char, KILN__MAX_PARAM_BYTES);
    kiln__member *members = NULL;
    size_t size = 0, widest = 1;
    for (const kiln__part *part = emitter->parts; part < emitter->parts + emitter->part_count; part++) {
        size = kiln__align(size, part->members->align);
        widest = part->members->align > widest ? part->members->align : widest;
        if (size + part->arg_bytes > KILN__MAX_PARAM_BYTES)
            kiln__code_fail(code, "one operation has more than 4,096 bytes of inputs and values");
        memcpy(args + size, part->args, part->arg_bytes);
        for (int i = 0; i < part->code->member_count; i++) {
            KILN__PUSH(code->arena, members, kernel->member_count, part->members[i]);
            members[kernel->member_count - 1].offset += size;
        }
        size += part->arg_bytes;
    }
    kernel->members = members;
    kernel->step.args = args;
    kernel->step.arg_bytes = (uint32_t)kiln__align(size, widest);
}

static bool is_continued(const kiln__planner *planner, const kiln__stage *stage) {
    for (int s = stage->index; stage->shares_launch && s + 1 < planner->stage_count; s++)
        if (planner->stages[s] == stage)
            return planner->stages[s + 1]->index == stage->index;
    return false;
}

void kiln__code_launch(kiln__code *code, const kiln__geometry *geometry) {
    kiln__emitter *emitter = code->emitter;
    if (geometry->blocks > INT32_MAX)
        kiln__code_fail(code, "the operation has too many elements for one launch");
    add_part(code, geometry);
    if (is_continued(emitter->planner, code->stage))
        return;

    const char *users_part = kiln__print_users_part(code);
    kiln__text *out = &emitter->source;
    print_includes(code, out);
    kiln__text_printf(out, "%s\n#line 1 \"fused kernel\"\n", users_part);
    for (int i = 0; i < emitter->part_count; i++)
        print_part(&emitter->parts[i], i, out);
    print_entry(emitter, geometry, out);

    kiln__kernel kernel = {.source = kiln__code_take(code, out),
                           .step = {NULL, label_of(code), (uint32_t)geometry->blocks,
                                    (uint32_t)geometry->threads, (uint32_t)geometry->shared, 0, NULL, 0}};
    join_arguments(code, &kernel);
    KILN__PUSH(code->arena, emitter->kernels, emitter->kernel_count, kernel);
    emitter->parts = NULL;
    emitter->part_count = 0;
}
