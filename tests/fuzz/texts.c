/* Targets for what reads source text. NULs cut an input into the source, the headers a.h and b.h on the disk,
 * the header m.h in memory, and a compiler's log. */
#include "fuzz.h"

#include "backend/cpu/cpu.h"
#include "source/declarations.h"

#include <stdlib.h>
#include <unistd.h>

enum { SOURCE, A_H, B_H, M_H, LOG, PARTS };

typedef struct input {
    kiln__arena arena;
    char *parts[PARTS]; /* each is a block of its own, so that a read past its end shows */
} input;

/* The linker sends kiln's searches here, so that no input reaches a file outside the target's folder. */
bool __real_kiln__file_exists(const char *path);
bool __wrap_kiln__file_exists(const char *path) {
    return *path != '/' && !strstr(path, "..") && __real_kiln__file_exists(path);
}

static void run_on_parts(kiln__span bytes, kiln_status (*work)(kiln__arena *, void *)) {
    input in = {0};
    for (int i = 0; i < PARTS; i++) {
        REQUIRE(in.parts[i] = strndup(bytes.start, bytes.length));
        size_t taken = strlen(in.parts[i]);
        taken += taken < bytes.length;
        bytes = (kiln__span){bytes.start + taken, bytes.length - taken};
    }
    kiln_status status = kiln__guarded(&in.arena, work, &in);
    REQUIRE(status == KILN_OK || status == KILN_ERROR_ARGUMENT || status == KILN_ERROR_COMPILE);
    REQUIRE(status == KILN_OK || *kiln_error());
    kiln__arena_free(&in.arena);
    for (int i = 0; i < PARTS; i++)
        free(in.parts[i]);
}

static const char *find_header(void *in, const char *name) {
    return strcmp(name, "m.h") == 0 ? ((input *)in)->parts[M_H] : NULL;
}

static kiln__unit_request request_for(input *in, const char *text) {
    return (kiln__unit_request){.name = "s.cu", .text = text, .find_header = find_header, .user = in};
}

/* ---- Seeds ---- */

static fuzz_sink *sink;

/* Short inputs run far quicker, so a file is sown by the paragraph. */
static void sow_paragraphs(kiln__span file) {
    for (const char *at = file.start, *end; *at; at = end + strspn(end, "\n")) {
        end = strstr(at, "\n\n");
        end = end ? end : at + strlen(at);
        sink((kiln__span){at, (size_t)(end - at)});
    }
}

static void sow_kiln_c(kiln__span file) {
    kiln__arena arena = {0};
    kiln__tokens tokens = kiln__tokenize(&arena, file.start);
    for (const kiln__token *t = tokens.first; t < tokens.end; t++)
        if (kiln__is(t, "KILN_C") && t[1].partner)
            sink((kiln__span){t[2].start, (size_t)(t[1].partner->start - t[2].start)});
        else if (t->kind == KILN__TOKEN_STRING && memchr(t->start, '{', t->length))
            sink((kiln__span){t->start + 1, t->length - 2});
    kiln__arena_free(&arena);
}

#define SOW(text) sink((kiln__span){text, sizeof(text) - 1})

static void sow_sources(fuzz_sink *sow) {
    sink = sow;
    fuzz_sow_files("tests/sources/*.cu", sow_paragraphs);
    fuzz_sow_files("tests/corpus/[bpw]*.cu", sow_paragraphs);
    fuzz_sow_files("tests/test_source_*.c", sow_kiln_c);
    fuzz_sow_files("tests/test_definitions.c", sow_kiln_c);
    SOW("\xEF\xBB\xBF#include \"a.h\"\r\n#define S(x) #x\n#define J(x, ...) x ## __VA_ARGS__\n#include "
        "S(b.h)\n"
        "#if __has_include(<m.h>) && J(1, 0) > (2 << N) || !defined(Q)\n#include <m.h>\n#elif 0\n#endif\n"
        "/*kiln@f.c:7*/ __global__ void k(half *p) { R\"x(a)x\"; _Generic(1); }\n#line 9 \"g.c\"\n"
        "\0#ifndef A\n#define A\n#include \"./b.h\"\nenum { N = 3 };\n#endif\n"
        "\0#pragma once\n#include <stdint.h>\n#include \"a.h\"\ntypedef struct { int x, y[2]; } t;\n"
        "\0namespace n { __constant__ int c; }\n"
        "\0f.c:7:30: error: no\ns.cu(2): warning #1-D: so\n  x\n  ^\na.h:1:1:   required from here\n");
}

/* ---- The tokenizer, includes and declarations ---- */

static void check_tokens(kiln__arena *arena, const char *text) {
    kiln__tokens tokens = kiln__tokenize(arena, text);
    for (const kiln__token *t = tokens.first; t < tokens.end; t++) {
        REQUIRE(t->start + t->length <= t[1].start && (t->length || t->kind == KILN__TOKEN_DIRECTIVE_END));
        REQUIRE(!t->parent || t->parent < t);
        REQUIRE(t->kind != KILN__TOKEN_DIRECTIVE || (t->partner > t && t->partner->partner == t));
    }
}

static kiln_status read_includes(kiln__arena *arena, void *context) {
    input *in = context;
    check_tokens(arena, in->parts[SOURCE]);
    fuzz_write_file("a.h", kiln__span_of(in->parts[A_H]));
    fuzz_write_file("b.h", kiln__span_of(in->parts[B_H]));

    kiln__snapshot snapshot = {0};
    kiln__unit unit, replayed;
    kiln__unit_request request = request_for(in, in->parts[SOURCE]);
    request.folder = "";
    request.record = &snapshot;
    if (kiln__unit_build(arena, &request, &unit))
        return kiln__last_status();
    request = (kiln__unit_request){.name = "s.cu", .text = in->parts[SOURCE], .replay = &snapshot};
    REQUIRE(kiln__unit_build(arena, &request, &replayed) == KILN_OK);
    REQUIRE(replayed.header_count == unit.header_count && replayed.kernel_count == unit.kernel_count);

    size_t count = 0;
    kiln__declaration *declarations = NULL;
    const char *text = kiln__inline_headers(arena, "d", in->parts[SOURCE]);
    return kiln__declarations_read(arena, arena, text, &count, &declarations);
}

static void start_includes(fuzz_sink *sow) {
    sow_sources(sow);
    REQUIRE(chdir(support_temp_dir()) == 0);
}

static void run_includes(kiln__span bytes) { run_on_parts(bytes, read_includes); }

const fuzz_target fuzz_includes = {"includes", start_includes, run_includes};

/* ---- C's idioms, the CPU's translation and messages ---- */

static kiln_status translate(kiln__arena *arena, void *context) {
    input *in = context;
    kiln__unit unit;
    kiln__unit_request request = request_for(in, in->parts[SOURCE]);
    if (kiln__unit_build(arena, &request, &unit))
        return kiln__last_status();
    kiln__text messages = {0};
    kiln__diagnostics_format(&unit, in->parts[LOG], &messages);
    kiln__diagnostics_format(&unit, "s.cu:1:9: error: a\ns.cu:2:200: error: b\ns.cu(3): error: c\n",
                             &messages);
    REQUIRE(messages.length > 0);
    kiln__text_free(&messages);

    /* The prelude takes far longer than the input, so only a source with CUDA's words pays for it. */
    if (!strstr(in->parts[SOURCE], "__global__") && !strstr(in->parts[SOURCE], "__shared__"))
        return KILN_OK;
    unit.header_count = 0;
    kiln__build build = {.unit = &unit, .kernel_count = unit.kernel_count, .kernels = unit.kernels};
    kiln_status unchecked = kiln__cpu_translate(arena, &build, false, false, &(kiln__cpu_source){0});
    return unchecked ? unchecked : kiln__cpu_translate(arena, &build, false, true, &(kiln__cpu_source){0});
}

static void run_idioms(kiln__span bytes) { run_on_parts(bytes, translate); }

const fuzz_target fuzz_idioms = {"idioms", sow_sources, run_idioms};

/* ---- Function heads ---- */

static kiln_status read_head(kiln__arena *arena, void *context) {
    input *in = context;
    kiln__head head;
    if (kiln__head_read(arena, in->parts[SOURCE], &head))
        return kiln__last_status();
    REQUIRE(*head.result && head.cost >= 0 && (!head.commutative || head.param_count == 2));
    for (const kiln__head_param *p = head.params; head.params && p < head.params + head.param_count; p++)
        REQUIRE(*p->type && p->name && p->rank >= 0 &&
                p->rank <= (p->passing == KILN__BY_WINDOW ? 3 : KILN_MAX_RANK));
    kiln__text emitted = {0};
    kiln__head_emit(in->parts[SOURCE], &head, "renamed", &emitted);
    REQUIRE(!emitted.failed && strstr(emitted.data, "renamed"));
    kiln__unit_request request = request_for(in, kiln__arena_copy(arena, kiln__span_of(emitted.data)));
    kiln__text_free(&emitted);
    return kiln__unit_build(arena, &request, &(kiln__unit){0});
}

static void start_heads(fuzz_sink *sow) {
    sink = sow;
    fuzz_sow_files("tests/test_array_[est]*.c", sow_kiln_c);
    fuzz_sow_files("tests/test_source_*.c", sow_kiln_c);
    SOW("/*kiln@f.c:7*/#define K 2\nstatic ns::t<a<1>> f(const float w[3][5], kiln_view<int, 2> v) noexcept "
        "{}");
}

static void run_heads(kiln__span bytes) { run_on_parts(bytes, read_head); }

const fuzz_target fuzz_heads = {"heads", start_heads, run_heads};
