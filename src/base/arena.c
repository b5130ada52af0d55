/* A list of blocks, newest first. Blocks start small and double, so a small job makes one small malloc. */
#include "base/arena.h"

#include "base/integers.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_ITEMS = 4 };

/* ASan sees an overrun only at the end of a block, so there each allocation has its own. */
#if defined(__SANITIZE_ADDRESS__)
#define EXACT_BLOCKS
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define EXACT_BLOCKS
#endif
#endif

#ifdef EXACT_BLOCKS
enum { FIRST_BLOCK = 0, LARGEST_BLOCK = 0, ALIGNMENT = 1 };
#else
enum { FIRST_BLOCK = 4000, LARGEST_BLOCK = 1 << 20, ALIGNMENT = alignof(max_align_t) };
#endif

struct kiln__arena_block {
    struct kiln__arena_block *next;
    size_t used, capacity;
    alignas(max_align_t) char bytes[];
};

static void *run_out(kiln__arena *arena) {
    kiln__fail_memory();
    if (arena->escape)
        longjmp(*arena->escape, 1);
    return NULL;
}

void *kiln__arena_alloc(kiln__arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        return run_out(arena);
    bytes = kiln__align(bytes, ALIGNMENT);

    struct kiln__arena_block *block = arena->blocks;
    if (!block || bytes > block->capacity - block->used) {
        size_t capacity = block ? 2 * block->capacity : FIRST_BLOCK;
        if (capacity > LARGEST_BLOCK)
            capacity = LARGEST_BLOCK;
        if (capacity < bytes)
            capacity = bytes;
        arena->held += sizeof *block + capacity;
        block = arena->budget && arena->held > arena->budget ? NULL : malloc(sizeof *block + capacity);
        if (!block)
            return run_out(arena);
        block->next = arena->blocks;
        block->used = 0;
        block->capacity = capacity;
        arena->blocks = block;
    }
    void *memory = block->bytes + block->used;
    block->used += bytes;
    return memset(memory, 0, bytes);
}

void *kiln__arena_grow(kiln__arena *arena, void *items, size_t count, size_t size) {
    /* The capacity is implied: a list is full when its count is a power of two. */
    bool full = count >= FIRST_ITEMS && (count & (count - 1)) == 0;
    if (items && !full)
        return items;
    void *grown = kiln__arena_alloc(arena, count ? 2 * count : FIRST_ITEMS, size);
    if (grown && items)
        memcpy(grown, items, count * size);
    return grown;
}

char *kiln__arena_copy(kiln__arena *arena, kiln__span span) {
    char *copy = kiln__arena_alloc(arena, span.length + 1, 1);
    if (copy && span.length > 0)
        memcpy(copy, span.start, span.length);
    return copy;
}

char *kiln__arena_printf(kiln__arena *arena, const char *format, ...) {
    char usual[256]; /* to measure with no room takes longer than to print */
    va_list args;
    va_start(args, format);
    int length = vsnprintf(usual, sizeof usual, format, args);
    va_end(args);
    if (length >= 0 && (size_t)length < sizeof usual)
        return kiln__arena_copy(arena, (kiln__span){usual, (size_t)length});
    char *string = length < 0 ? run_out(arena) : kiln__arena_alloc(arena, (size_t)length + 1, 1);
    if (string) {
        va_start(args, format);
        vsnprintf(string, (size_t)length + 1, format, args);
        va_end(args);
    }
    return string;
}

void kiln__arena_free(kiln__arena *arena) {
    while (arena->blocks) {
        struct kiln__arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    arena->held = 0;
}

char *kiln__arena_take(kiln__arena *arena, kiln__text *text) {
    jmp_buf *escape = arena->escape;
    arena->escape = NULL;
    char *copy = kiln__text_status(text)
                     ? NULL
                     : kiln__arena_copy(arena, (kiln__span){kiln__text_string(text), text->length});
    arena->escape = escape;
    kiln__text_free(text);
    if (!copy && escape)
        longjmp(*escape, 1);
    return copy;
}
