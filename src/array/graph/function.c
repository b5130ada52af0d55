#include "array/graph/function.h"

#include "runtime/definitions.h"

#include <ctype.h>
#include <string.h>

#define BUILTIN(name, functor_name, ...)                                                                     \
    {                                                                                                        \
        name, { .label = "\"" name "\"", .functor = "kiln::" functor_name, __VA_ARGS__ }                     \
    }

static const struct {
    const char *name;
    kiln__function function;
} builtins[] = {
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
            return &builtins[i].function;
    return NULL;
}

void kiln__functions_free(kiln__functions *functions) {
    kiln__table_free(&functions->known);
    kiln__arena_free(&functions->arena);
}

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
        function->params[i] = (kiln__parameter){&head->params[i], kiln__type_find(dev, head->params[i].type)};
        if (!function->params[i].type) {
            kiln__fail(kiln__last_status(), "parameter %d of %s: %s", i + 1, function->label, kiln_error());
            return false;
        }
        function->checks |= head->params[i].passing == KILN__BY_VIEW;
    }
    return true;
}

static kiln__digest dated_key(kiln__span text, int epoch, uint64_t purpose) {
    kiln__digest key = kiln__digest_of(text.start, text.length);
    key.high += (uint64_t)epoch * 2 + purpose;
    return key;
}

static kiln__function *read_function(kiln_device *dev, kiln__functions *functions, kiln__mutex *lock,
                                     const char *text, int epoch) {
    kiln__arena *arena = &functions->arena;
    kiln__function *function = KILN__NEW(arena, kiln__function, 1);
    if (!function)
        return NULL;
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
    function->code = kiln__table_get(&functions->known, definition);
    if (function->code)
        return function;
    function->code = function;
    return kiln__table_put(&functions->known, definition, function) == KILN_OK ? function : NULL;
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
    found = kiln__table_get(&functions->known, key);
    if (found)
        return found;
    if (!strchr(text, '(')) {
        if ((found = kiln__table_get(&functions->known, kiln__digest_of(text, strlen(text)))))
            return found; /* a name from kiln_fixed */
        kiln__fail(KILN_ERROR_ARGUMENT,
                   "\"%.80s\" is neither a C function definition nor a built-in "
                   "(+ - * / min max && || & | ^ replace)",
                   text);
        return NULL;
    }
    kiln__function *function = read_function(dev, functions, lock, text, epoch);
    return function && kiln__table_put(&functions->known, key, function) == KILN_OK ? function : NULL;
}

const kiln__function *kiln__function_wrap(kiln__functions *functions, const kiln__function *wrapper,
                                          const kiln__function *inner) {
    const void *pair[] = {wrapper, inner};
    kiln__digest key = kiln__digest_of(pair, sizeof pair);
    kiln__function *wrapped = kiln__table_get(&functions->known, key);
    if (wrapped)
        return wrapped;
    wrapped = KILN__NEW(&functions->arena, kiln__function, 1);
    if (!wrapped)
        return NULL;
    *wrapped = *wrapper;
    wrapped->inner = inner;
    wrapped->label = inner->label;
    wrapped->cost += inner->cost;
    return kiln__table_put(&functions->known, key, wrapped) == KILN_OK ? wrapped : NULL;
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
