/* Hints to the system's allocator. */
#ifndef KILN_BASE_HEAP_H
#define KILN_BASE_HEAP_H

/* For work that frees a few megabytes and soon wants them again, as each run of a compiler does. */
void kiln__heap_keep_warm(void);

/* Gives free memory back to the system. Each thread's part of the heap otherwise keeps the most that it ever
 * held, and what kiln caches drifts from one worker's part to another's. */
void kiln__heap_trim(void);

#endif
