/* Leaves out the host's functions, so that a header shared with host code compiles, and so does a whole CUDA
 * program with its main. A function goes only if it is not marked for the device, plainly needs the host, and
 * cannot be reached from what stays. */
#include "source/builder.h"

typedef struct function {
    kiln__token *first, *name, *last; /* a macro counts as one */
    bool needs_host, reached;
    struct function *next, *namesake;
} function;

typedef struct sieve {
    kiln__builder *builder;
    function *functions;
    kiln__names by_name;
} sieve;

bool kiln__is_host_only(const kiln__token *t) {
    if (t->length > 5 && strncmp(t->start, "cuda", 4) == 0 && t->start[4] >= 'A' && t->start[4] <= 'Z')
        return true;
    if (kiln__is(t - 1, "::") && kiln__is(t - 2, "std"))
        return kiln__is_any(t, "cout cerr ostream vector string chrono ifstream ofstream mt19937 map thread "
                               "runtime_error unique_ptr rand exit fprintf");
    if (kiln__is(t + 1, "("))
        return kiln__is_any(
            t, "fprintf snprintf sprintf puts fputs putchar fputc getchar fgetc fgets perror fopen fread "
               "fwrite fclose fflush fseek ftell scanf fscanf sscanf exit abort system rand srand drand48 "
               "calloc "
               "realloc strdup atoi atol atof strtol strtod getenv getpid sleep usleep qsort bsearch time "
               "gettimeofday clock_gettime");
    return kiln__is_any(t, "FILE stderr stdout throw cout cerr");
}

static bool needs_host(const sieve *s, const kiln__token *t) {
    if (!kiln__is_word(t))
        return kiln__is(t, "<<") && kiln__is(t + 1, "<") && !kiln__is(t - 1, "operator");
    if (kiln__is_any(t - 1, ". ->") || kiln__names_have(&s->builder->declared, t))
        return false;
    return !(kiln__is(t + 1, "(") && kiln__names_have(&s->by_name, t)) && kiln__is_host_only(t);
}

/* The user's own prototype for a function of the C library. It goes even if a kernel reaches it, so that the
 * call is an error at its line: a GPU's assembler would give no line, and the CPU would make the call. */
static bool is_librarys(const sieve *s, const function *f) {
    for (const function *same = kiln__names_get(&s->by_name, kiln__token_span(f->name)); same;
         same = same->namesake)
        if (!kiln__is(same->last, ";"))
            return false;
    return kiln__is_host_only(f->name);
}

static void add_function(sieve *s, kiln__token *first, kiln__token *name, kiln__token *last) {
    function *f = KILN__NEW(s->builder->arena, function, 1);
    *f = (function){.first = first, .name = name, .last = last, .next = s->functions};
    f->namesake = kiln__names_get(&s->by_name, kiln__token_span(name));
    kiln__names_put(s->builder->arena, &s->by_name, kiln__token_span(name), f);
    s->functions = f;
}

/* Notes the declaration at `first` if it is an unmarked function, and returns its last token. */
static kiln__token *read_declaration(sieve *s, kiln__token *first) {
    kiln__token *open = kiln__seek(first, "( ; { = __global__ __device__ typedef");
    kiln__token *end = kiln__seek(open, "; {");
    if (kiln__is(end, "{") && kiln__brace_kind(end) == KILN__BRACE_SPACE)
        return end;
    kiln__token *last = kiln__is(end, "{") && end->partner ? end->partner : end;
    kiln__token *name = kiln__seek(first, "operator (");
    name = name == open ? open - 1 : name;
    bool plain = kiln__is(open, "(") && name > first && kiln__is_word(name) && !kiln__is_attribute(name);
    for (const kiln__token *t = first; plain && t < end; t++)
        plain = !kiln__is_limit(t) && !kiln__is_any(t, "__global__ __device__") &&
                (t == name || t->parent != first->parent || !kiln__names_have(&s->builder->macros, t));
    if (plain && !kiln__is_limit(last))
        add_function(s, first, name, last);
    return last;
}

static void find_functions(sieve *s, const kiln__tokens *tokens) {
    for (kiln__token *t = tokens->first; t < tokens->end; t++) {
        if (kiln__is_directive(t, "define") && kiln__is_word(t + 2))
            add_function(s, t, t + 2, t->partner);
        t = t->kind == KILN__TOKEN_DIRECTIVE ? t->partner : read_declaration(s, t);
    }
}

static function *named_by(const sieve *s, const kiln__token *t) {
    return kiln__is_word(t) ? kiln__names_get(&s->by_name, kiln__token_span(t)) : NULL;
}

/* Returns whether it found any more. */
static bool find_host_functions(const sieve *s) {
    bool found = false;
    for (function *f = s->functions; f; f = f->next) {
        for (const kiln__token *t = f->first; t < f->last && !f->needs_host; t++) {
            f->needs_host = needs_host(s, t) || (t == f->name && (kiln__is(t, "main") || is_librarys(s, f)));
            for (const function *callee = named_by(s, t); callee; callee = callee->namesake)
                f->needs_host |= callee->needs_host;
            found |= f->needs_host;
        }
    }
    return found;
}

static void reach(const sieve *s, const kiln__token *t) {
    for (function *f = named_by(s, t); f && !f->reached; f = f->namesake) {
        f->reached = true;
        for (const kiln__token *inner = f->first; inner < f->last; inner++)
            reach(s, inner);
    }
}

static void reach_from_the_rest(const sieve *s, const kiln__tokens *tokens) {
    for (const kiln__token *t = tokens->first; t < tokens->end; t++) {
        const function *f = named_by(s, t);
        while (f && f->name != t)
            f = f->namesake;
        if (f)
            t = f->last;
        else
            reach(s, t);
    }
}

void kiln__host_code_remove(kiln__builder *builder) {
    sieve s = {.builder = builder};
    for (const kiln__file *file = builder->main; file; file = file->next)
        find_functions(&s, &file->tokens);
    if (!find_host_functions(&s))
        return;
    while (find_host_functions(&s)) {
    }
    for (const kiln__file *file = builder->main; file; file = file->next)
        reach_from_the_rest(&s, &file->tokens);
    for (const function *f = s.functions; f; f = f->next)
        for (kiln__token *t = f->first;
             f->needs_host && (!f->reached || is_librarys(&s, f)) && t <= f->last && !kiln__is_limit(t);
             t = kiln__next(t))
            kiln__replace(builder->arena, t, "");
}
