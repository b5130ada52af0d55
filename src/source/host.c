/* Leaves out the host's functions, so that a header shared with host code compiles, and so does a whole CUDA
 * program with its main. A function goes only if it is not marked for the device, plainly needs the host, and
 * cannot be reached from what stays. */
#include "source/builder.h"

typedef struct function {
    kiln__token *first, *name, *last; /* a macro counts as one */
    bool needs_host, reached;
    struct function *next, *namesake;
    struct function *waiting; /* in a list to work through, since chains of calls may be long */
} function;

typedef struct caller {
    function *function;
    struct caller *next;
} caller;

typedef struct sieve {
    kiln__builder *builder;
    function *functions, **end; /* in the order of the text */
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
               "gettimeofday clock_gettime getopt omp_get_wtime");
    return kiln__is_any(t, "FILE stderr stdout throw cout cerr CLOCKS_PER_SEC");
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
    if (!kiln__is_host_only(f->name))
        return false;
    for (const function *same = kiln__names_get(&s->by_name, kiln__token_span(f->name)); same;
         same = same->namesake)
        if (!kiln__is(same->last, ";"))
            return false;
    return true;
}

static void add_function(sieve *s, kiln__token *first, kiln__token *name, kiln__token *last) {
    function *f = KILN__NEW(s->builder->arena, function, 1);
    *f = (function){.first = first, .name = name, .last = last};
    f->namesake = kiln__names_get(&s->by_name, kiln__token_span(name));
    kiln__names_put(s->builder->arena, &s->by_name, kiln__token_span(name), f);
    *s->end = f;
    s->end = &f->next;
}

/* Notes the declaration at `first` if it is an unmarked function, and returns its last token. */
static kiln__token *read_declaration(sieve *s, kiln__token *first) {
    kiln__token *open = kiln__seek(first, "( ; { = __global__ __device__ typedef");
    kiln__token *end = kiln__seek(open, "; {");
    if (kiln__is(end, "{") && kiln__brace_kind(end) == KILN__BRACE_SPACE)
        return end;
    kiln__token *last = kiln__is(end, "{") && end->partner ? end->partner : end;
    kiln__token *name = kiln__seek(first, "operator ( ; {");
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

static void put_off(function **list, function *f) {
    f->waiting = *list;
    *list = f;
}

/* Lists those that need the host for their own words. */
static function *find_host_functions(const sieve *s) {
    function *found = NULL;
    for (function *f = s->functions; f; f = f->next) {
        for (const kiln__token *t = f->first; t < f->last && !f->needs_host; t++)
            f->needs_host = needs_host(s, t) || (t == f->name && (kiln__is(t, "main") || is_librarys(s, f)));
        if (f->needs_host)
            put_off(&found, f);
    }
    return found;
}

static void mark_callers(const sieve *s, function *list) {
    kiln__arena *arena = s->builder->arena;
    kiln__names callers = {0};
    for (function *f = s->functions; f; f = f->next) {
        for (const kiln__token *t = f->first; t < f->last; t++) {
            if (!named_by(s, t))
                continue;
            caller *added = KILN__NEW(arena, caller, 1);
            *added = (caller){f, kiln__names_get(&callers, kiln__token_span(t))};
            kiln__names_put(arena, &callers, kiln__token_span(t), added);
        }
    }
    while (list) {
        kiln__span name = kiln__token_span(list->name);
        list = list->waiting;
        for (const caller *c = kiln__names_get(&callers, name); c; c = c->next) {
            if (!c->function->needs_host)
                put_off(&list, c->function);
            c->function->needs_host = true;
        }
        kiln__names_put(arena, &callers, name, NULL);
    }
}

static void reach(const sieve *s, const kiln__token *t, function **list) {
    for (function *f = named_by(s, t); f && !f->reached; f = f->namesake) {
        f->reached = true;
        put_off(list, f);
    }
}

static void reach_from_the_rest(const sieve *s) {
    function *list = NULL;
    const function *next = s->functions;
    for (const kiln__file *file = s->builder->main; file; file = file->next) {
        for (const kiln__token *t = file->tokens.first; t < file->tokens.end; t++) {
            if (next && next->name == t) {
                t = next->last;
                next = next->next;
            } else {
                reach(s, t, &list);
            }
        }
    }
    while (list) {
        const function *f = list;
        list = f->waiting;
        for (const kiln__token *t = f->first; t < f->last; t++)
            reach(s, t, &list);
    }
}

void kiln__host_code_remove(kiln__builder *builder) {
    sieve s = {.builder = builder, .end = &s.functions};
    for (const kiln__file *file = builder->main; file; file = file->next)
        find_functions(&s, &file->tokens);
    function *found = find_host_functions(&s);
    if (!found)
        return;
    mark_callers(&s, found);
    reach_from_the_rest(&s);
    for (const function *f = s.functions; f; f = f->next)
        for (kiln__token *t = f->first;
             f->needs_host && (!f->reached || is_librarys(&s, f)) && t <= f->last && !kiln__is_limit(t);
             t = kiln__next(t))
            kiln__replace(builder->arena, t, "");
}
