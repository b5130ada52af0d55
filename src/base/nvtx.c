/* NVTX has no library to link. Each user of it loads the tool and hands over tables of empty function
 * pointers, and the tool fills in those that it wants called. This is that handshake, at version 3. */
#include "base/nvtx.h"

#include "base/log.h"
#include "base/system.h"
#include "base/thread.h"

enum { VERSION = 3, CALLBACKS_TABLE = 1, VERSION_TABLE = 3 };
enum { CORE = 1, MODULE_COUNT = 7, MOST_SLOTS = 16, PUSH_ASCII = 9, POP = 11 };

typedef void (*slot)(void);

/* A module's first entry is unused, and its table has one more, empty, after the last. */
static const unsigned slot_counts[MODULE_COUNT] = {0, 16, 9, 15, 7, 16, 7};
static slot slots[MODULE_COUNT][MOST_SLOTS];
static slot *tables[MODULE_COUNT][MOST_SLOTS + 1];
static atomic_bool attached;

static int give_module(unsigned module, slot ***table, unsigned *count) {
    if (module < CORE || module >= MODULE_COUNT)
        return 0;
    for (unsigned i = 1; i < slot_counts[module]; i++)
        tables[module][i] = &slots[module][i];
    if (table)
        *table = tables[module];
    if (count)
        *count = slot_counts[module];
    return 1;
}

static void hear_version(uint32_t version) { (void)version; }

static const void *give_table(uint32_t which) {
    static const struct {
        size_t size;
        int (*give_module)(unsigned, slot ***, unsigned *);
    } callbacks = {sizeof callbacks, give_module};
    static const struct {
        size_t size;
        uint32_t version, reserved;
        void (*hear_version)(uint32_t);
    } version = {sizeof version, VERSION, 0, hear_version};
    if (which == CALLBACKS_TABLE)
        return &callbacks;
    return which == VERSION_TABLE ? &version : NULL;
}

static void attach(void) {
    typedef int starter(const void *(*)(uint32_t));
    const char *path = kiln__environment("NVTX_INJECTION64_PATH");
    if (!path)
        return;
    kiln__failure *before = kiln__failure_save();
    kiln__library *tool = kiln__library_open(path);
    starter *start = tool ? (starter *)kiln__library_symbol(tool, "InitializeInjectionNvtx2") : NULL;
    if (!start)
        kiln__log(KILN__LOG_NOTICE, "$NVTX_INJECTION64_PATH: %s", tool ? "it is no NVTX tool" : kiln_error());
    attached = start && start(give_table) && slots[CORE][PUSH_ASCII] && slots[CORE][POP];
    kiln__count_observers(attached);
    kiln__failure_restore(before);
}

void kiln__nvtx_attach(void) {
    static kiln__once once = KILN__ONCE_INIT;
    kiln__call_once(&once, attach);
}

bool kiln__nvtx_push(const char *name) {
    if (!attached)
        return false;
    ((int (*)(const char *))slots[CORE][PUSH_ASCII])(name);
    return true;
}

void kiln__nvtx_pop(void) { ((int (*)(void))slots[CORE][POP])(); }
