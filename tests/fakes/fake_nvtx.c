/* An NVTX tool that prints each range as it opens and closes. */
#include <stdint.h>
#include <stdio.h>

enum { CALLBACKS_TABLE = 1, CORE = 1, PUSH_ASCII = 9, POP = 11 };
typedef void (*slot)(void);
typedef struct callbacks {
    size_t size;
    int (*module)(unsigned, slot ***, unsigned *);
} callbacks;

static _Thread_local int depth;

static int push(const char *name) {
    printf("push %d %s\n", depth, name);
    return depth++;
}

static int pop(void) {
    printf("pop %d\n", --depth);
    return depth;
}

/* As real tools do, it writes to every slot of every module that it is offered. */
int InitializeInjectionNvtx2(const void *(*table_of)(uint32_t)) {
    const callbacks *offered = table_of(CALLBACKS_TABLE);
    slot **table = NULL;
    unsigned count = 0;
    for (unsigned module = CORE; offered->module(module, &table, &count); module++) {
        printf("module %u has %u slots\n", module, count);
        for (unsigned i = 1; i < count; i++)
            *table[i] = NULL;
    }
    if (!offered->module(CORE, &table, &count) || count <= POP)
        return 0;
    *table[PUSH_ASCII] = (slot)push;
    *table[POP] = (slot)pop;
    return 1;
}
