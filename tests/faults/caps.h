/* Long texts, and a child that has little memory, CPU time and stack in which to deal with them. */
#ifndef KILN_TESTS_CAPS_H
#define KILN_TESTS_CAPS_H

#include "support/children.h"

#include "base/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* Appends `count` copies, in which '$' is the copy's number from 0, and '@' is the next one's. */
static inline void repeat(kiln__text *out, const char *pattern, int count) {
    if (!strpbrk(pattern, "$@")) {
        for (int i = 0; i < count; i++)
            kiln__text_add(out, pattern);
        return;
    }
    for (int i = 0; i < count; i++)
        for (const char *p = pattern; *p; p++)
            if (*p == '$' || *p == '@')
                kiln__text_printf(out, "%d", i + (*p == '@'));
            else
                kiln__text_append(out, p, 1);
}

/* `head`, then `count` of `open`, then `middle`, as many of `close`, and `tail`. Any may be NULL. */
typedef struct text_shape {
    const char *head, *open, *middle, *close, *tail;
} text_shape;

static inline kiln__text text_of_shape(text_shape shape, int count) {
    const char *parts[] = {shape.head, shape.open, shape.middle, shape.close, shape.tail};
    kiln__text text = {0};
    for (int i = 0; i < 5; i++)
        if (parts[i])
            repeat(&text, parts[i], i % 2 ? count : 1);
    return text;
}

typedef struct capped_work {
    bool (*body)(void *context);
    void *context;
    bool passed;
} capped_work;

static inline void *run_capped_work(void *argument) {
    capped_work *work = argument;
    work->passed = work->body(work->context);
    return NULL;
}

/* ASan needs terabytes of addresses, and larger frames. */
static inline bool run_under_caps(void *work) {
    enum { SECONDS = 20, STACK_BYTES = 256 << 10 };
    alarm(0); /* a busy machine may take any time to give those seconds */
    bool capped = setrlimit(RLIMIT_CPU, &(struct rlimit){SECONDS, SECONDS}) == 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
#ifdef __SANITIZE_ADDRESS__
    pthread_attr_setstacksize(&attributes, 4 * (size_t)STACK_BYTES);
#else
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    capped &= setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 30, 1 << 30}) == 0;
#endif
    pthread_t thread;
    return capped && !pthread_create(&thread, &attributes, run_capped_work, work) &&
           !pthread_join(thread, NULL) && ((capped_work *)work)->passed;
}

static inline bool passes_under_caps(bool (*body)(void *context), void *context) {
    return support_child_passed(support_start_child(run_under_caps, &(capped_work){body, context, false}));
}

#endif
