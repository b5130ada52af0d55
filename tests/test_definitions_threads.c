/* Threads that define, look up and emit at once lose nothing. */
#include "support/support.h"

#include "runtime/definitions.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 4 };

typedef struct definer {
    kiln_device *dev;
    int length;
    const kiln__type *own, *shared;
    bool emitted;
} definer;

static void *define(void *context) {
    definer *d = context;
    char name[16], source[128];
    (void)snprintf(name, sizeof name, "row%d", d->length);
    (void)snprintf(source, sizeof source,
                   "struct cell { short v; }; typedef struct { struct cell at[%d]; } %s;", d->length, name);
    if (kiln_define(d->dev, source) != KILN_OK)
        return NULL;
    d->own = kiln__type_find(d->dev, name);
    d->shared = kiln__type_find(d->dev, "struct cell");
    kiln__text text = {0};
    kiln__definitions_emit(d->dev, 1, &(kiln__dated_code){name, kiln__definitions_epoch(d->dev)}, &text);
    d->emitted = strstr(kiln__text_string(&text), "short v;") != NULL;
    kiln__text_free(&text);
    return NULL;
}

static void each_thread_adds_its_own(void **state) {
    pthread_t threads[THREADS];
    definer definers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        definers[i] = (definer){.dev = *state, .length = i + 1};
        assert_int_equal(pthread_create(&threads[i], NULL, define, &definers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < THREADS; i++) {
        assert_made(definers[i].own);
        assert_int_equal(definers[i].own->size, sizeof(short) * (i + 1));
        assert_ptr_equal(definers[i].shared, definers[0].shared);
        assert_true(definers[i].emitted);
    }
    assert_int_equal(kiln__definitions_epoch(*state), THREADS);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_thread_adds_its_own)};
    return RUN_ON_EACH_DEVICE(tests);
}
