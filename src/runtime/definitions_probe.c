/* Asks the device's compiler about a layer's types, in one cached compile that also checks the layer's text.
 * A type is matched against a list of known ones, which tells a second name for a type from a new type. */
#include "runtime/definitions_private.h"

#include "kiln/signature.h"
#include "runtime/program.h"

/* The numbers of one answer, as kernels/kiln/common_layout.cuh gives them. */
enum { KIND, SIZE, ALIGN, IS_ENUM, KNOWN_INDEX, LENGTH, OFFSET, ANSWER_COUNT };

enum { MAX_SUBJECTS = 4096 };

typedef struct subject {
    kiln__defined_type *defined;
    const kiln__members *members;
    size_t question; /* its own; those of its members follow */
    bool usable;
} subject;

typedef struct probe {
    kiln__layer *layer;
    kiln__arena *arena, *kept; /* the layer's scratch, and its own */
    size_t subject_count, known_count, question_count;
    subject *subjects;
    const kiln__type **known; /* the subjects come last, in their order */
    kiln__names listed;
    const char **questions;
    kiln__answer *answers;
} probe;

const char *kiln__type_alias(kiln__arena *arena, const kiln__layer *layer, const char *name) {
    kiln__tokens tokens = kiln__tokenize(arena, name);
    kiln__digest digest = kiln__digest_of(name, strlen(name));
    kiln__span word = kiln__span_of("type");
    for (const kiln__token *t = tokens.end - 1; t >= tokens.first; t--) {
        const kiln__binding *binding = kiln__binding_find(layer, kiln__token_span(t));
        int generation = binding ? binding->generation : 0;
        digest = kiln__digest_add(digest, &generation, sizeof generation);
        word = binding ? binding->given.name : word;
    }
    return kiln__arena_printf(arena, "kiln_%.*s_%012llx", KILN__SPAN(word),
                              (unsigned long long)digest.low >> 16);
}

/* ---- The questions ---- */

/* A typedef has the members of what it is made from. */
static const kiln__members *find_members(const kiln__layer *top, const kiln__given_type *type) {
    for (int hops = 0; type && !type->body && type->base.length && hops < 16; hops++) {
        kiln__span base = type->base;
        type = NULL;
        for (const kiln__layer *layer = top; layer && !type; layer = layer->below)
            type = kiln__names_get(&layer->shapes, base);
    }
    return type ? type->body : NULL;
}

static void add_alias(probe *p, const char *alias, const char *meaning) {
    kiln__declaration d = {.text = kiln__arena_printf(p->kept, "typedef %s %s;\n", meaning, alias),
                           .name_count = 1};
    kiln__tokens tokens = kiln__tokenize(p->arena, kiln__arena_copy(p->kept, kiln__span_of(meaning)));
    d.uses = kiln__uses_of(p->kept, p->arena, tokens.first, tokens.end);
    d.names = KILN__NEW(p->kept, kiln__given_name, 1);
    *d.names = (kiln__given_name){.name = kiln__span_of(alias), .kind = KILN__NAME_OTHER};
    kiln__layer_add(p->layer, &d);
}

/* A struct written inside another comes first, so that its layout is known by the time the outer needs it. */
static void add_subject(probe *p, const char *name, const char *meaning, const kiln__members *members,
                        bool has_origin) {
    const char *alias = kiln__arena_copy(p->kept, kiln__span_of(kiln__type_alias(p->arena, p->layer, name)));
    if (kiln__names_get(&p->listed, kiln__span_of(alias)))
        return;
    kiln__defined_type *defined = KILN__NEW(p->kept, kiln__defined_type, 1);
    *defined = (kiln__defined_type){
        .type = {.name = name, .spelling = alias}, .alias = alias, .has_no_origin = !has_origin};
    kiln__names_put(p->arena, &p->listed, kiln__span_of(alias), defined);
    if (!kiln__binding_find(p->layer, kiln__span_of(alias)))
        add_alias(p, alias, meaning);

    for (size_t i = 0; members && i < members->count; i++) {
        const kiln__member *m = &members->items[i];
        if (!m->body)
            continue;
        const char *element = "";
        for (int axis = 0; axis < m->rank; axis++)
            element = kiln__arena_printf(p->arena, "%s[0]", element);
        const char *inner =
            kiln__arena_printf(p->arena, "__typeof__(((%s *)0)->%s%s)", alias, m->name, element);
        add_subject(p, m->tag ? m->tag : kiln__arena_printf(p->kept, "%s.%s", name, m->name), inner, m->body,
                    true);
    }
    if (p->subject_count == MAX_SUBJECTS) {
        kiln__fail(KILN_ERROR_ARGUMENT,
                   "kiln_define: the text names more than the limit of %d types: split it", MAX_SUBJECTS);
        kiln__give_up(p->arena);
    }
    KILN__APPEND(p->arena, p->subjects, p->subject_count, (subject){.defined = defined, .members = members});
}

static void add_known(probe *p, const kiln__type *type) {
    if (!type || kiln__names_get(&p->listed, kiln__span_of(type->spelling)))
        return;
    kiln__names_put(p->arena, &p->listed, kiln__span_of(type->spelling), (void *)type);
    KILN__APPEND(p->arena, p->known, p->known_count, type);
}

/* Only the types that the layer's text can reach, so that the probe's cache key ignores the others. */
static void list_known(probe *p) {
    add_known(p, kiln__type_built_in("long"));
    add_known(p, kiln__type_built_in("unsigned long"));
    add_known(p, kiln__type_built_in("char"));

    kiln__writer reached = {.arena = p->arena};
    kiln__layer_emit(p->arena, p->layer, true, 1, &(kiln__dated_code){"", p->layer->epoch}, &reached);
    kiln__tokens tokens = kiln__tokenize(p->arena, reached.data);
    kiln__names words = {0};
    for (kiln__token *t = tokens.first; t < tokens.end; t++) {
        if (!kiln__is_word(t) || kiln__names_have(&words, t))
            continue;
        kiln__names_put(p->arena, &words, kiln__token_span(t), t);
        const kiln__type *type = kiln__type_built_in(kiln__arena_copy(p->arena, kiln__token_span(t)));
        add_known(p, type && type->kind == KILN__VECTOR ? type : NULL);
    }
    for (const kiln__layer *layer = p->layer->below; layer; layer = layer->below) {
        for (const kiln__defined_type *t = layer->type_list; t; t = t->next) {
            const char *space = strrchr(t->type.name, ' ');
            bool named = kiln__names_get(&words, kiln__span_of(space ? space + 1 : t->type.name)) &&
                         strcmp(t->alias, kiln__type_alias(p->arena, p->layer, t->type.name)) == 0;
            if (t->type.kind == KILN__RECORD && (named || (t->has_no_origin && t->type.same == &t->type)))
                add_known(p, t->type.same);
        }
    }
    for (size_t i = 0; i < p->subject_count; i++)
        KILN__APPEND(p->arena, p->known, p->known_count, &p->subjects[i].defined->type);
}

static const char *write_source(probe *p) {
    kiln__arena *arena = p->arena;
    kiln__writer text = {.arena = arena};

    for (size_t i = 0; i < p->known_count; i++)
        kiln__write(&text, kiln__arena_printf(arena, "KILN__KNOWN(%zu, %s)\n", i + 1, p->known[i]->spelling));

    for (subject *s = p->subjects; s < p->subjects + p->subject_count; s++) {
        const char *alias = s->defined->alias;
        s->question = p->question_count;
        KILN__APPEND(arena, p->questions, p->question_count,
                     kiln__arena_printf(arena, "kiln__layout<%s>::kiln__answer", alias));
        for (size_t i = 0; s->members && i < s->members->count; i++) {
            const char *question = kiln__arena_printf(arena, "kiln__field_%zu", p->question_count);
            kiln__write(&text, kiln__arena_printf(arena, "KILN__FIELD_QUESTION(%s, %s)\n", question,
                                                  s->members->items[i].name));
            KILN__APPEND(arena, p->questions, p->question_count,
                         kiln__arena_printf(arena, "%s<%s>::kiln__answer", question, alias));
        }
    }

    kiln__writer source = {.arena = arena};
    kiln__write(&source, "#include <kiln/common_layout.cuh>\n");
    kiln__layer_emit(arena, p->layer, true, 1, &(kiln__dated_code){text.data, p->layer->epoch}, &source);
    return source.data;
}

/* ---- The answers ---- */

/* The type that an answer describes, if it is one that is known already. */
static const kiln__type *type_in(const probe *p, const kiln__answer *answer) {
    const int64_t *n = answer->numbers;
    const kiln__type *known = n[KNOWN_INDEX] ? p->known[n[KNOWN_INDEX] - 1] : NULL;
    if (known && known->same)
        return known;
    return n[KIND] == KILN__ELEMENT_CHAR ? kiln__type_built_in("char")
                                         : kiln__type_of_element((size_t)n[KIND], (size_t)n[SIZE]);
}

static void read_type(const probe *p, subject *s) {
    const kiln__answer *answer = &p->answers[s->question];
    if (answer->count != ANSWER_COUNT || answer->numbers[LENGTH] ||
        answer->numbers[KIND] == KILN__ELEMENT_POINTER)
        return;
    kiln__type *type = &s->defined->type;
    const kiln__type *known = type_in(p, answer);
    s->usable = true;
    if (!known) {
        type->same = type;
        type->kind = KILN__RECORD;
        type->size = (size_t)answer->numbers[SIZE];
        type->align = (size_t)answer->numbers[ALIGN];
        return;
    }
    const char *name = type->name;
    *type = *known;
    type->name = name;
    if (answer->numbers[IS_ENUM])
        type->spelling = s->defined->alias;
}

static void read_fields(const probe *p, const subject *s) {
    kiln__type *type = &s->defined->type;
    kiln__field *fields = KILN__NEW(p->kept, kiln__field, s->members->count);
    type->fields = fields;
    for (size_t i = 0; i < s->members->count; i++) {
        const kiln__answer *answer = &p->answers[s->question + 1 + i];
        kiln__field *field = &fields[type->field_count++];
        field->name = s->members->items[i].name;
        if (answer->count == ANSWER_COUNT) {
            field->type = type_in(p, answer);
            field->offset = (size_t)answer->numbers[OFFSET];
            field->length = (size_t)answer->numbers[LENGTH];
        }
    }
}

/* Only where the fields are all of one kind and follow each other without a gap or an overlap. */
static const kiln__type *leaf_of(const kiln__type *type) {
    if (type->kind != KILN__RECORD || type->leaf)
        return type->leaf;
    type = type->same;
    const kiln__type *leaf = NULL;
    size_t end = 0;
    for (const kiln__field *f = type->fields; f && f < type->fields + type->field_count; f++) {
        const kiln__type *own = f->type ? leaf_of(f->type) : NULL;
        if (!own || (leaf && own != leaf) || f->offset != end)
            return NULL;
        leaf = own;
        end += f->type->size * (f->length ? f->length : 1);
    }
    return end == type->size ? leaf : NULL;
}

static kiln_status publish(const probe *p, kiln__defined_type *defined) {
    kiln__type *type = &defined->type;
    const kiln__type *built_in = kiln__type_built_in(type->name);
    if (built_in && built_in->same != type->same)
        return kiln__fail(KILN_ERROR_ARGUMENT,
                          "kiln_define: \"%s\" is a built-in type; give yours another name", type->name);
    if (type->kind == KILN__RECORD) {
        type->field_count = type->same->field_count;
        type->fields = type->same->fields;
        type->leaf = leaf_of(type);
    }
    kiln__names_put(p->kept, &p->layer->types, kiln__span_of(type->name), defined);
    kiln__names_put(p->kept, &p->layer->types, kiln__span_of(defined->alias), defined);
    defined->next = p->layer->type_list;
    p->layer->type_list = defined;
    return KILN_OK;
}

kiln_status kiln__layer_probe(kiln_device *dev, kiln__layer *layer, size_t count,
                              const kiln__given_type *types) {
    probe p = {.layer = layer, .arena = &layer->scratch, .kept = &layer->arena};
    for (const kiln__given_type *t = types; t && t < types + count; t++)
        add_subject(&p, t->name, t->name, find_members(layer, t), t->body != NULL);
    list_known(&p);
    const char *source = write_source(&p);
    p.answers = KILN__NEW(p.arena, kiln__answer, p.question_count);

    /* A jump out of the runtime would lose its program. */
    jmp_buf *escape = p.arena->escape;
    p.arena->escape = NULL;
    kiln_status status = kiln__program_ask(dev, source, p.question_count, p.questions, p.arena, p.answers);
    p.arena->escape = escape;

    for (size_t i = 0; status == KILN_OK && i < p.subject_count; i++)
        read_type(&p, &p.subjects[i]);
    for (size_t i = 0; status == KILN_OK && i < p.subject_count; i++)
        if (p.subjects[i].members && p.subjects[i].defined->type.same == &p.subjects[i].defined->type)
            read_fields(&p, &p.subjects[i]);
    for (size_t i = 0; status == KILN_OK && i < p.subject_count; i++)
        if (p.subjects[i].usable)
            status = publish(&p, p.subjects[i].defined);
    return status;
}
