// memcpy and memset are built into both devices.
#pragma once
#include <stddef.h>

inline size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

inline int strncmp(const char *a, const char *b, size_t most) {
    for (size_t i = 0; i < most; i++)
        if (a[i] != b[i] || !a[i])
            return (unsigned char)a[i] - (unsigned char)b[i];
    return 0;
}

inline int strcmp(const char *a, const char *b) { return strncmp(a, b, ~size_t(0)); }

inline int memcmp(const void *a, const void *b, size_t count) {
    const unsigned char *left = (const unsigned char *)a, *right = (const unsigned char *)b;
    for (size_t i = 0; i < count; i++)
        if (left[i] != right[i])
            return left[i] - right[i];
    return 0;
}

inline void *memmove(void *to, const void *from, size_t count) {
    for (size_t step = 0; step < count; step++) {
        size_t i = to < from ? step : count - 1 - step;
        ((char *)to)[i] = ((const char *)from)[i];
    }
    return to;
}
