/* Memory that is freed all at once. */
#ifndef KILN_BASE_ARENA_H
#define KILN_BASE_ARENA_H

#include "base/text.h"

#include <setjmp.h>

/* Zero is empty. When memory runs out, a call sets the failure and then jumps to `escape`, or returns NULL if
 * there is none. */
typedef struct kiln__arena {
    struct kiln__arena_block *blocks;
    jmp_buf *escape;
    size_t held, budget; /* in bytes. Memory also runs out when `held` would pass a budget that is not zero */
} kiln__arena;

/* Zeroed, and aligned for any type. */
void *kiln__arena_alloc(kiln__arena *arena, size_t count, size_t size);
#define KILN__NEW(arena, type, count) ((type *)kiln__arena_alloc(arena, count, sizeof(type)))

/* `items` holds `count` and was grown by this call alone, from NULL. Returns it with room for one more. */
void *kiln__arena_grow(kiln__arena *arena, void *items, size_t count, size_t size);

char *kiln__arena_copy(kiln__arena *arena, kiln__span span);
char *kiln__arena_take(kiln__arena *arena, kiln__text *text); /* frees the text, and fails if that had */
char *kiln__arena_printf(kiln__arena *arena, const char *format, ...) KILN__PRINTF(2);
void kiln__arena_free(kiln__arena *arena);

#endif
