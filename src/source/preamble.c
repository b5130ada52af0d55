/* What goes before the user's text. A standard name that is used without an include is declared on its own,
 * by copying its line from kiln's standard header, unless the user declares it. So the compiler reads nothing
 * that it does not need, and nothing clashes. */
#include "source/builder.h"

#include "base/embedded.h"
#include "base/thread.h"

enum { MAX_LINES = 512, FILTER_SIZE = 2048 };

/* In these headers each typedef and #define is one line that needs no other. */
static const char *const line_headers[] = {"kiln/std/stdint.h",   "kiln/std/limits.h",    "kiln/std/float.h",
                                           "kiln/std/stddef.h",   "kiln/std/sys/types.h", "kiln/std/stdlib.h",
                                           "kiln/std/inttypes.h", "kiln/common_math.h"};

static struct standard_line {
    kiln__span name, text;
    const struct standard_line *next; /* with the same hash */
} lines[MAX_LINES];
static const struct standard_line *buckets[FILTER_SIZE];
static kiln__once indexed = KILN__ONCE_INIT;

/* Every word of the source is looked up, so this is as cheap as a hash can be. */
static size_t bucket_of(kiln__span name) {
    const unsigned char *bytes = (const unsigned char *)name.start;
    return (name.length * 131 + (size_t)bytes[0] * 31 + (size_t)bytes[name.length / 2] * 7 +
            bytes[name.length - 1]) %
           FILTER_SIZE;
}

static kiln__span name_in_line(const char *line, const char *end) {
    const char *start = end = strncmp(line, "#define ", 8) == 0 ? line + 8 : end - 1;
    while (kiln__is_word_byte(start[-1]))
        start--;
    while (kiln__is_word_byte(*end))
        end++;
    return (kiln__span){start, (size_t)(end - start)};
}

static void index_lines(void) {
    size_t count = 0;
    for (size_t i = 0; i < sizeof line_headers / sizeof *line_headers; i++) {
        const char *line = kiln__embedded_find(line_headers[i])->text;
        for (const char *end; (end = strchr(line, '\n')) != NULL && count < MAX_LINES; line = end + 1) {
            if (strncmp(line, "#define ", 8) != 0 && strncmp(line, "typedef ", 8) != 0)
                continue;
            kiln__span name = name_in_line(line, end);
            lines[count] =
                (struct standard_line){name, {line, (size_t)(end + 1 - line)}, buckets[bucket_of(name)]};
            buckets[bucket_of(name)] = &lines[count++];
        }
    }
}

static const struct standard_line *find_line(const kiln__token *t) {
    const struct standard_line *line = buckets[bucket_of(kiln__token_span(t))];
    while (line && (line->name.length != t->length || memcmp(line->name.start, t->start, t->length) != 0))
        line = line->next;
    return line;
}

bool kiln__is_standard_name(const kiln__token *t) {
    kiln__call_once(&indexed, index_lines);
    return kiln__is_word(t) && find_line(t);
}

typedef struct needs {
    kiln__names lines;
    kiln__names variables;        /* standard names that the user gives to something else, as in `int half` */
    const kiln__token *hidden_to; /* the end of the scope of the latest variable called half */
    bool half_name, bfloat16_name, half, bfloat16, intrinsics, view;
    bool asserts, makes_views;
} needs;

static bool is_being_declared(const kiln__token *t) {
    const kiln__token *before = t - 1;
    return kiln__is_word(before) && !kiln__is_word(t + 1) && kiln__is_any(t + 1, "= ; , ) [ (") &&
           !kiln__is_qualifier(before) && !t->in_directive &&
           !kiln__is_any(before, "return else case typedef extern sizeof new operator inline static "
                                 "__device__ __forceinline__");
}

/* As __hadd, __float2half, hsqrt and make_half2 are. A macro may name one without calling it. */
static bool may_be_intrinsic(const kiln__token *t) {
    if (*t->start == '_')
        return t->start[t->length - 1] != '_' &&
               !kiln__is_any(t, "__half __half2 __nv_bfloat16 __nv_bfloat162");
    if (*t->start == 'h')
        return (t->in_directive || kiln__is(t + 1, "(")) && !kiln__is(t, "half");
    return kiln__is(t, "atomicAdd") || kiln__is(t, "make_half2") || kiln__is(t, "make_bfloat162");
}

static void note_word(kiln__builder *builder, needs *n, kiln__token *t) {
    n->asserts |= kiln__is(t, "assert");
    n->makes_views |= kiln__is(t, "kiln_view_of");
    n->intrinsics |= may_be_intrinsic(t);
    const struct standard_line *line = find_line(t);
    bool half = kiln__is(t, "half"), bfloat16 = kiln__is(t, "bfloat16");
    bool reserved =
        t->length > 4 && (*t->start == '_' || *t->start == 'n' || *t->start == 'h' || *t->start == 'm');
    if ((!line && !half && !bfloat16 && !reserved && !kiln__is(t, "kiln_view")) ||
        kiln__names_have(&builder->declared, t) || kiln__is_any(t - 1, ". ->"))
        return;
    if (is_being_declared(t)) {
        if (half && t->parent) {
            const kiln__token *scope = kiln__is(t->parent, "(") ? kiln__after(t->parent) : t->parent;
            n->hidden_to = kiln__is(scope, "{") ? scope->partner : NULL;
        } else if (!t->parent || kiln__is(t + 1, "=")) {
            kiln__names_put(builder->arena, &n->variables, kiln__token_span(t), t);
        }
    } else if (line) {
        kiln__names_put(builder->arena, &n->lines, line->name, (void *)line);
    } else if (half) {
        n->half_name |= !n->hidden_to || t > n->hidden_to;
    } else if (bfloat16) {
        n->bfloat16_name = n->bfloat16 = true;
    } else if (*t->start == 'k') {
        n->view = true;
    } else {
        n->half |= kiln__is_any(t, "half2 make_half2") ||
                   (t->start[1] == '_' && kiln__span_find(kiln__token_span(t), "half"));
        n->bfloat16 |=
            kiln__span_find(kiln__token_span(t), "bfloat16") && (t->start[1] == '_' || t->start[1] == 'v');
    }
}

static void write_include(kiln__builder *builder, kiln__writer *out, const char *header) {
    const kiln__file *file = kiln__include_find(builder, NULL, kiln__span_of(header));
    kiln__write(out, file ? "#include \"" : "#include ");
    kiln__write(out, file ? file->name : header);
    kiln__write(out, file ? "\"\n" : "\n");
}

static void write_lines(const needs *n, kiln__writer *out) {
    for (size_t i = 0; i < n->lines.capacity; i++) {
        const struct standard_line *line = n->lines.slots[i].value;
        if (!line || kiln__names_get(&n->variables, line->name))
            continue;
        kiln__write(out, "#ifndef ");
        kiln__write_span(out, line->name.start, line->name.start + line->name.length);
        kiln__write(out, "\n");
        kiln__write_span(out, line->text.start, line->text.start + line->text.length);
        kiln__write(out, "#endif\n");
    }
}

/* kiln's types have the toolkit's names, so a unit can have only one of the two. */
static void write_small_floats(kiln__builder *builder, const needs *n, kiln__writer *out) {
    bool toolkit = builder->toolkit_halves;
    const char *own = n->intrinsics ? "<kiln/half_intrinsics.cuh>" : "<kiln/half.cuh>";
    bool half_name = n->half_name && !kiln__names_get(&n->variables, kiln__span_of("half"));
    if (n->half || half_name)
        write_include(builder, out, toolkit ? "<cuda_fp16.h>" : own);
    if (n->bfloat16)
        write_include(builder, out, toolkit ? "<cuda_bf16.h>" : own);
    if (half_name)
        kiln__write(out, "typedef __half half;\n");
    if (n->bfloat16_name)
        kiln__write(out, "typedef __nv_bfloat16 bfloat16;\n");
}

/* Whether a thread may wait for one of another block, or for a lock. */
static bool may_wait(const kiln__builder *builder) {
    bool polls = false, loops = false;
    for (const kiln__file *file = builder->main; file; file = file->next) {
        for (const kiln__token *t = file->tokens.first; t < file->tokens.end; t++) {
            if (kiln__is_any(t, "kiln_main this_grid this_cluster asm __asm__"))
                return true;
            polls |= strncmp(t->start, "atomic", 6) == 0 || kiln__is_any(t, "volatile __ldcg __ldcv");
            loops |= kiln__is_any(t, "while break goto") || (kiln__is(t, ";") && kiln__is(t + 1, ")"));
        }
    }
    return builder->unit->uses_toolkit || (polls && loops);
}

static void write_checks(kiln__builder *builder, const needs *n, kiln__writer *out) {
    if (n->asserts || n->makes_views)
        kiln__write(out, "#define KILN__LOOSE_FAULTS\n");
    if ((n->asserts || n->makes_views || n->view) && may_wait(builder))
        kiln__write(out, "#define KILN__THREADS_MAY_WAIT\n");
    if (n->asserts)
        write_include(builder, out, "<kiln/assert.cuh>");
    if (n->view || n->makes_views)
        write_include(builder, out, "<kiln/view.cuh>");
}

void kiln__preamble_write(kiln__builder *builder, kiln__writer *out) {
    kiln__call_once(&indexed, index_lines);

    needs n = {0};
    for (const kiln__file *file = builder->main; file; file = file->next) {
        n.hidden_to = NULL;
        for (kiln__token *t = file->tokens.first; t < file->tokens.end; t++)
            if (kiln__is_word(t))
                note_word(builder, &n, t);
    }

    if (builder->request->prelude)
        write_include(builder, out, kiln__arena_printf(builder->arena, "<%s>", builder->request->prelude));
    write_include(builder, out, "<kiln/common.cuh>");
    if (builder->needs_idioms)
        write_include(builder, out, "<kiln/common_idioms.cuh>");
    write_checks(builder, &n, out);
    write_small_floats(builder, &n, out);
    write_lines(&n, out);
    if (builder->defines)
        kiln__write(out, kiln__arena_printf(builder->arena, "#include \"%s\"\n", builder->defines->name));

    /* Some of the toolkit's headers include these, even under NVRTC. */
    static const char *const expected[] = {"<float.h>",  "<limits.h>", "<math.h>",   "<stddef.h>",
                                           "<stdint.h>", "<stdio.h>",  "<stdlib.h>", "<string.h>"};
    for (size_t i = 0; builder->unit->uses_toolkit && i < sizeof expected / sizeof *expected; i++)
        kiln__include_find(builder, NULL, kiln__span_of(expected[i]));
}
