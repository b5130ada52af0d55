/* Makes kiln's calls to the system and the driver fail on demand, and counts its memory. The linker sends
 * those calls to calls.c. */
#ifndef KILN_TESTS_CALLS_H
#define KILN_TESTS_CALLS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum call_kind {
    NO_CALLS,
    MEMORY_CALLS,       /* allocations, mappings and threads */
    FILE_CALLS,         /* files, folders, pipes and processes */
    CACHE_CALLS,        /* those of them that name a path in the disk cache */
    DRIVER_CALLS,       /* the fake's, whose `refusal` must be calls_refuse_driver */
    INTERRUPTIBLE_CALLS /* every other one fails with EINTR */
} call_kind;

/* Calls of the kind are counted from 0, on all threads. Those from `first` up to `end` fail. */
typedef struct call_faults {
    call_kind kind;
    long first, end;
    int error; /* an errno, or the driver's code */
} call_faults;

void calls_arm(call_faults faults);

/* While paused, calls are not counted and none fails. */
void calls_pause(bool paused);

long calls_counted(void);
const char *calls_first_failed(void); /* its name, or NULL */
unsigned calls_refuse_driver(const char *call);

/* What was allocated and has not been freed. */
size_t calls_live_blocks(void);
size_t calls_live_bytes(void);

#endif
