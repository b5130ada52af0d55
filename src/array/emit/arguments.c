/* The members of a kernel's Args. */
#include "array/emit/code.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static size_t index_bytes(const kiln__code *code) { return code->wide ? 8 : 4; }

static void set_member(kiln__code *code, kiln__member member) {
    for (int i = 0; i < code->member_count; i++)
        if (strcmp(code->members[i].name, member.name) == 0) {
            code->members[i] = member;
            return;
        }
    KILN__PUSH(code->arena, code->members, code->member_count, member);
}

static kiln__member pointer(const char *name, const char *type, kiln__patch_kind patch) {
    return (kiln__member){.name = name, .type = type, .size = 8, .align = 8, .patch = patch};
}

void kiln__code_number(kiln__code *code, const char *name, int64_t value) {
    size_t bytes = index_bytes(code);
    set_member(code, (kiln__member){name, "index", bytes, bytes, .words = {value}});
}

/* For n below 2^(bits - 1), n / d is the high word of 2n * ceil(2^(bits - 1 + l) / d), shifted by l, where
 * 2^l is the least power of two that reaches d. Doubling n spares a branch for d = 1, and a compiler shares
 * no work across a branch. */
void kiln__code_divisor(kiln__code *code, const char *name, int64_t value) {
    __extension__ typedef unsigned __int128 wide_product;
    size_t bytes = index_bytes(code);
    uint64_t d = (uint64_t)kiln__most(value, 1);
    int log = __builtin_ctzll((uint64_t)kiln__power_above((int64_t)d));
    wide_product scale = (wide_product)1 << (8 * bytes - 1 + (size_t)log);
    kiln__member member = {name, "kiln::divisor<index>", 3 * bytes, bytes,
                           .words = {value, (int64_t)(uint64_t)((scale + d - 1) / d), log}};
    set_member(code, member);
}

void kiln__code_array(kiln__code *code, const char *name, const kiln__term *term) {
    const char *type = kiln__arena_printf(code->arena, "%s *", kiln__code_type(code, term->form.type));
    kiln__member member = pointer(name, type, term->store ? KILN__PATCH_STORE : KILN__PATCH_READY);
    member.store = term->store;
    member.visit = term->visit;
    set_member(code, member);
}

void kiln__code_memory(kiln__code *code, const char *name, const kiln__store *store) {
    kiln__member member = pointer(name, "void *", KILN__PATCH_STORE);
    member.store = store;
    set_member(code, member);
}

kiln__store *kiln__code_scratch(kiln__code *code, const char *name, size_t bytes) {
    kiln__store *store = kiln__store_new(code->emitter->planner, bytes, code->stage->index);
    kiln__code_memory(code, name, store);
    return store;
}

void kiln__code_zeroed(kiln__code *code, const char *name, size_t bytes) {
    if (bytes > code->emitter->zeroed_bytes)
        code->emitter->zeroed_bytes = bytes;
    set_member(code, pointer(name, "void *", KILN__PATCH_ZEROED));
}

/* The emitter's own members are named by a letter for their role and a number. */
static bool has_role(const kiln__member *member, char role) {
    return member->name[0] == role && member->name[1] == '_';
}

static const char *next_name(kiln__code *code, char role) {
    return kiln__arena_printf(code->arena, "%c_%d", role, code->member_count);
}

static const char *expression_for(kiln__code *code, const char *name) {
    return kiln__arena_printf(code->arena, "a.%s", name);
}

static const char *use_word(kiln__code *code, char role, int64_t value,
                            void (*add)(kiln__code *, const char *, int64_t)) {
    for (int i = 0; i < code->member_count; i++)
        if (has_role(&code->members[i], role) && code->members[i].words[0] == value)
            return expression_for(code, code->members[i].name);
    const char *name = next_name(code, role);
    add(code, name, value);
    return expression_for(code, name);
}

/* Small strides are worth a variant where there is much work: they turn into a load's own offset, or let a
 * CPU's compiler use shuffles. So are the places along a short fold. gcc gives up on a loop whose known
 * stride it has no shuffles for, but fills its vectors lane by lane from an unknown one. */
static bool is_literal(const kiln__code *code, char role, int64_t value) {
    int64_t size = llabs(value);
    bool lacks_shuffles = code->emitter->traits->skeletons == KILN__CPU_SKELETONS && role == 'f' &&
                          size > 4 && size != kiln__power_below(size);
    if (code->elements->unrolls_folds && role != 'e')
        return size <= 32 && !lacks_shuffles;
    return (role == 'f' || role == 'd') && size <= (code->large ? 4 : 1);
}

const char *kiln__use_number(kiln__code *code, char role, int64_t value) {
    if (value == 0 || is_literal(code, role, value))
        return kiln__arena_printf(code->arena, "%" PRId64, value);
    return use_word(code, role, value, kiln__code_number);
}

const char *kiln__use_divisor(kiln__code *code, int64_t value) {
    if (is_literal(code, 'd', value))
        return kiln__arena_printf(code->arena, "kiln::fixed<%" PRId64 ">()", value);
    return use_word(code, 'd', value, kiln__code_divisor);
}

static const char *find_term(kiln__code *code, char role, const kiln__store *store, int visit) {
    for (int i = 0; i < code->member_count; i++) {
        const kiln__member *member = &code->members[i];
        if (has_role(member, role) && member->store == store && member->visit == visit)
            return member->name;
    }
    return NULL;
}

const char *kiln__use_term(kiln__code *code, const kiln__term *term) {
    const char *name = find_term(code, 'p', term->store, term->visit);
    if (!name)
        kiln__code_array(code, name = next_name(code, 'p'), term);
    return expression_for(code, name);
}

static const char *use_deferred(kiln__code *code, const kiln__term *fold) {
    const char *name = find_term(code, 't', NULL, fold->visit);
    if (name)
        return expression_for(code, name);
    const kiln__type *type = fold->form.type;
    set_member(code, (kiln__member){name = next_name(code, 't'), kiln__code_type(code, type), type->size,
                                    type->align, .patch = KILN__PATCH_LOCAL, .visit = fold->visit});
    const char *partials = kiln__use_term(code, fold),
               *count = use_word(code, 'n', fold->partial_count, kiln__code_number);
    code->prologue =
        kiln__arena_printf(code->arena, "%s        a.%s = kiln::gpu::fold_partials(%s, int(%s), %s());\n",
                           code->prologue ? code->prologue : "", name, partials, count,
                           kiln__code_functor(code, fold->form.fn, type));
    return expression_for(code, name);
}

const char *kiln__use_scalar(kiln__code *code, const kiln__term *scalar) {
    if (scalar->deferred)
        return use_deferred(code, scalar);
    const char *name = find_term(code, 's', NULL, scalar->visit);
    const kiln__type *type = scalar->form.type;
    if (!name)
        set_member(code, (kiln__member){name = next_name(code, 's'), kiln__code_type(code, type), type->size,
                                        type->align, .patch = KILN__PATCH_SCALAR, .visit = scalar->visit});
    return expression_for(code, name);
}

const char *kiln__use_fault(kiln__code *code, int record) {
    kiln__member fault = pointer("fault", "kiln_fault *", KILN__PATCH_FAULT);
    fault.visit = record;
    for (int i = 0; i < code->member_count; i++) {
        const kiln__member *known = &code->members[i];
        if (known->patch == KILN__PATCH_FAULT && known->visit == record)
            return expression_for(code, known->name);
        fault.name = known->patch == KILN__PATCH_FAULT ? next_name(code, 'r') : fault.name;
    }
    set_member(code, fault);
    return expression_for(code, fault.name);
}

const char *kiln__use_whole(kiln__code *code, const kiln__term *term, const kiln__type *element, bool as_view,
                            int record) {
    const char *type = kiln__code_type(code, element), *dims = "";
    const char *address = kiln__arena_printf(code->arena, "(%s *)%s", type, kiln__use_term(code, term));
    if (!as_view)
        return address;
    const char *fault = kiln__use_fault(code, record);
    set_member(code, pointer("spare", "void *", KILN__PATCH_SPARE));
    for (int axis = 0; axis < term->form.rank; axis++)
        dims = kiln__arena_printf(code->arena, "%s%s%s", dims, axis ? ", " : "",
                                  kiln__use_number(code, 'e', term->form.dims[axis]));
    return kiln__arena_printf(code->arena, "{%s, (%s *)a.spare, %s, {%s}}", address, type, fault, dims);
}

void *kiln__code_lay_out(kiln__code *code, kiln__member *members, size_t *size) {
    size_t widest = 8, offset = 0;
    for (int i = 0; i < code->member_count; i++)
        widest = code->members[i].align > widest ? code->members[i].align : widest;
    int placed = 0;
    for (size_t align = widest; align; align /= 2)
        for (int i = 0; i < code->member_count; i++)
            if (code->members[i].align == align) {
                members[placed] = code->members[i];
                members[placed++].offset = offset;
                offset += code->members[i].size;
            }
    *size = kiln__align(offset, members[0].align);
    char *bytes = KILN__NEW(code->arena, char, *size);
    for (const kiln__member *member = members; member < members + placed; member++)
        for (size_t at = 0; at < member->size && member->patch == KILN__PATCH_NONE; at += member->align) {
            int64_t word = member->words[at / member->align];
            int32_t half = (int32_t)(uint32_t)word;
            memcpy(bytes + member->offset + at, member->align == 8 ? (void *)&word : &half, member->align);
        }
    return bytes;
}
