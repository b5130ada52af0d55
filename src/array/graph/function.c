#include "array/graph/function.h"

#include "runtime/definitions.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BUILTIN(text, functor_name, ...)                                                                     \
    { .name = text, .label = "\"" text "\"", .functor = "kiln::" functor_name, __VA_ARGS__ }

static const kiln__function builtins[] = {
    BUILTIN("+", "add", .cost = 1, .commutative = true, .operands = KILN__NUMERIC_OPERANDS),
    BUILTIN("*", "multiply", .cost = 1, .commutative = true, .operands = KILN__NUMERIC_OPERANDS),
    BUILTIN("-", "subtract", .cost = 1, .not_associative = true, .operands = KILN__NUMERIC_OPERANDS),
    BUILTIN("/", "divide", .cost = 10, .not_associative = true, .operands = KILN__NUMERIC_OPERANDS),
    BUILTIN("min", "minimum", .cost = 2, .commutative = true, .operands = KILN__NUMERIC_OPERANDS),
    BUILTIN("max", "maximum", .cost = 2, .commutative = true, .operands = KILN__NUMERIC_OPERANDS),
    BUILTIN("&&", "both", .cost = 2, .commutative = true, .operands = KILN__NUMERIC_OPERANDS),
    BUILTIN("||", "either", .cost = 2, .commutative = true, .operands = KILN__NUMERIC_OPERANDS),
    BUILTIN("&", "bit_and", .cost = 1, .commutative = true, .operands = KILN__INTEGER_OPERANDS),
    BUILTIN("|", "bit_or", .cost = 1, .commutative = true, .operands = KILN__INTEGER_OPERANDS),
    BUILTIN("^", "bit_xor", .cost = 1, .commutative = true, .operands = KILN__INTEGER_OPERANDS),
    BUILTIN("replace", "replace", .operands = KILN__ANY_OPERANDS),
};

const kiln__function *kiln__builtin(const char *name) {
    for (size_t i = 0; i < sizeof builtins / sizeof *builtins; i++)
        if (name[0] == builtins[i].name[0] && strcmp(name, builtins[i].name) == 0)
            return &builtins[i];
    return NULL;
}

/* ---- Lifetimes ---- */

enum { FUNCTIONS_IN_AN_ERA = 256 };

typedef struct kiln__owned_function {
    kiln__function function;
    kiln__arena arena;
    kiln__digest keys[3]; /* its text's, its definition's and its name's */
    int key_count, uses;
    unsigned era;                      /* in which it was last asked for */
    struct kiln__owned_function *next; /* an older one */
} owned_function;

static void free_owned(kiln__functions *functions, owned_function *owned) {
    for (int i = 0; i < owned->key_count; i++)
        if (kiln__table_get(&functions->known, owned->keys[i]) == owned)
            kiln__table_remove(&functions->known, owned->keys[i]);
    kiln__function_use(owned->function.inner, -1);
    kiln__function_use(owned->function.code == &owned->function ? NULL : owned->function.code, -1);
    kiln__function_use(owned->function.guarded == &owned->function ? NULL : owned->function.guarded, -1);
    kiln__arena_free(&owned->arena);
    free(owned);
}

static void end_era(kiln__functions *functions) {
    for (owned_function **at = &functions->owned, *owned; (owned = *at);) {
        if (owned->uses || owned->era == functions->era) {
            at = &owned->next;
            continue;
        }
        *at = owned->next;
        free_owned(functions, owned);
    }
    functions->era++;
    functions->made_before_era = functions->made;
}

static owned_function *new_owned(kiln__functions *functions) {
    if (functions->made - functions->made_before_era >= FUNCTIONS_IN_AN_ERA &&
        !functions->calls[(functions->era + 1) % 2])
        end_era(functions);
    owned_function *owned = calloc(1, sizeof *owned);
    if (!owned) {
        kiln__fail_memory();
        return NULL;
    }
    *owned = (owned_function){.era = functions->era, .next = functions->owned};
    owned->function = (kiln__function){.serial = 2 * functions->made++ + 1, .uses = &owned->uses};
    return functions->owned = owned;
}

static const kiln__function *recall(kiln__functions *functions, kiln__digest key) {
    owned_function *owned = kiln__table_get(&functions->known, key);
    if (!owned)
        return NULL;
    owned->era = functions->era;
    return &owned->function;
}

static const kiln__function *remember(kiln__functions *functions, kiln__digest key, owned_function *owned) {
    if (kiln__table_put(&functions->known, key, owned) != KILN_OK)
        return NULL;
    owned->keys[owned->key_count++] = key;
    return &owned->function;
}

void kiln__functions_free(kiln__functions *functions) {
    for (owned_function *owned = functions->owned, *next; owned; owned = next) {
        next = owned->next;
        kiln__arena_free(&owned->arena);
        free(owned);
    }
    kiln__table_free(&functions->known);
    kiln__arena_free(&functions->arena);
}

/* ---- Reading ---- */

static const char *label_of(kiln__arena *arena, const kiln__head *head) {
    if (head->place)
        return kiln__arena_printf(arena, "%s at %s", head->name ? head->name : "the function", head->place);
    if (head->name)
        return head->name;
    kiln__span text = head->text;
    while (text.length && isspace((unsigned char)*text.start))
        text.start++, text.length--;
    size_t length = strcspn(text.start, "{\r\n");
    while (length && text.start[length - 1] == ' ')
        length--;
    return kiln__arena_printf(arena, "the function \"%.*s\"", (int)(length < 80 ? length : 80), text.start);
}

static bool find_types(kiln_device *dev, kiln__function *function) {
    const kiln__head *head = &function->head;
    function->result = kiln__type_find(dev, head->result);
    if (!function->result) {
        kiln__fail(kiln__last_status(), "the result of %s: %s", function->label, kiln_error());
        return false;
    }
    for (int i = 0; i < head->param_count; i++) {
        const kiln__head_param *param = &head->params[i];
        function->params[i] =
            (kiln__parameter){param, kiln__type_find(dev, param->type),
                              param->passing == KILN__BY_POINTER || param->passing == KILN__BY_VIEW};
        if (!function->params[i].type) {
            kiln__fail(kiln__last_status(), "parameter %d of %s: %s", i + 1, function->label, kiln_error());
            return false;
        }
        function->checks |= param->passing == KILN__BY_VIEW;
    }
    return true;
}

static kiln__digest dated_key(kiln__span text, int epoch, uint64_t purpose) {
    kiln__digest key = kiln__digest_of(text.start, text.length);
    key.high += (uint64_t)epoch * 2 + purpose;
    return key;
}

static owned_function *read_function(kiln_device *dev, kiln__functions *functions, kiln__mutex *lock,
                                     const char *text, int epoch) {
    owned_function *owned = new_owned(functions);
    if (!owned)
        return NULL;
    kiln__arena *arena = &owned->arena;
    kiln__function *function = &owned->function;
    function->text = kiln__arena_copy(arena, kiln__span_of(text));
    if (!function->text || kiln__head_read(arena, function->text, &function->head) != KILN_OK)
        return NULL;
    function->label = label_of(arena, &function->head);
    function->params = KILN__NEW(arena, kiln__parameter, (size_t)function->head.param_count + 1);
    if (!function->label || !function->params)
        return NULL;
    kiln__unlock(lock);
    bool typed = find_types(dev, function);
    kiln__lock(lock);
    if (!typed)
        return NULL;
    /* Compilers only warn of this, and the elements would be whatever lay in memory. */
    if (!function->head.returns) {
        kiln__fail(KILN_ERROR_ARGUMENT, "%s has no return statement", function->label);
        return NULL;
    }
    function->epoch = epoch;
    function->cost = 1 + function->head.cost + kiln__definitions_cost(dev, function->text);
    function->commutative = function->head.commutative && kiln__type_is_arithmetic(function->result);

    kiln__digest definition = dated_key(function->head.text, epoch, 1);
    function->code = recall(functions, definition);
    kiln__function_use(function->code, 1);
    if (!function->code)
        function->code = remember(functions, definition, owned);
    return function->code ? owned : NULL;
}

const kiln__function *kiln__function_find(kiln_device *dev, kiln__functions *functions, kiln__mutex *lock,
                                          const char *text) {
    if (!text) {
        kiln__fail(KILN_ERROR_ARGUMENT, "the function is NULL");
        return NULL;
    }
    const kiln__function *found = kiln__builtin(text);
    if (found)
        return found;
    int epoch = kiln__definitions_epoch(dev);
    kiln__digest key = dated_key(kiln__span_of(text), epoch, 0);
    found = recall(functions, key);
    if (found)
        return found;
    if (!strchr(text, '(')) {
        if ((found = recall(functions, kiln__digest_of(text, strlen(text)))))
            return found; /* by its name */
        kiln__fail(KILN_ERROR_ARGUMENT,
                   "\"%.80s\" is neither a C function definition nor a built-in "
                   "(+ - * / min max && || & | ^ replace)",
                   text);
        return NULL;
    }
    owned_function *owned = read_function(dev, functions, lock, text, epoch);
    return owned ? remember(functions, key, owned) : NULL;
}

const char *kiln__function_name(kiln__functions *functions, const kiln__function *function) {
    if (function->name)
        return function->name;
    owned_function *owned = (owned_function *)function;
    const char *name =
        kiln__arena_printf(&owned->arena, "function %llu", (unsigned long long)function->serial);
    if (name && remember(functions, kiln__digest_of(name, strlen(name)), owned))
        owned->function.name = name;
    return function->name;
}

const kiln__function *kiln__function_wrap(kiln__functions *functions, const kiln__function *wrapper,
                                          const kiln__function *inner) {
    const void *pair[] = {wrapper, inner};
    kiln__digest key = kiln__digest_of(pair, sizeof pair);
    const kiln__function *found = recall(functions, key);
    owned_function *owned = found ? NULL : new_owned(functions);
    if (!owned)
        return found;
    kiln__function wrapped = *wrapper;
    wrapped.inner = inner;
    wrapped.label = inner->label;
    wrapped.cost += inner->cost;
    wrapped.serial = owned->function.serial;
    wrapped.uses = owned->function.uses;
    owned->function = wrapped;
    kiln__function_use(inner, 1);
    return remember(functions, key, owned);
}

const kiln__type *kiln__record_type(kiln__functions *functions, const char *template_name, const char *header,
                                    size_t count, const kiln__field *members) {
    kiln__digest key = kiln__digest_add(kiln__digest_of(template_name, strlen(template_name)), members,
                                        count * sizeof *members);
    kiln__type *type = kiln__table_get(&functions->known, key);
    if (type)
        return type;
    type = KILN__NEW(&functions->arena, kiln__type, 1);
    kiln__field *fields = KILN__NEW(&functions->arena, kiln__field, count);
    if (!type || !fields)
        return NULL;
    *type = (kiln__type){.name = template_name,
                         .align = 1,
                         .same = type,
                         .kind = KILN__RECORD,
                         .field_count = count,
                         .fields = fields,
                         .header = header};
    for (size_t i = 0; i < count; i++) {
        const kiln__type *member = members[i].type;
        fields[i] = members[i];
        fields[i].offset = kiln__align(type->size, member->align);
        type->size = fields[i].offset + member->size;
        type->align = member->align > type->align ? member->align : type->align;
    }
    type->size = kiln__align(type->size, type->align);
    return kiln__table_put(&functions->known, key, type) == KILN_OK ? type : NULL;
}
