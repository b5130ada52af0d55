// Stores that go past the caches. An ordinary store first reads its line from memory, which is wasted on an
// output too large to stay in any cache.
#pragma once
#include <kiln/host/lanes.cuh>

namespace kiln::host {

KILN_INLINE void copy_past_caches(char *to, const char *from, long long bytes) {
#if defined(__AVX__)
    typedef long long word __attribute__((vector_size(32)));
    constexpr long long line = 64;
    const long long head = least(bytes, -(long long)to & (line - 1)), end = bytes - (bytes - head) % line;
    for (long long at = head; at < end; at += sizeof(word)) {
        word value;
        __builtin_memcpy(&value, from + at, sizeof value);
#ifdef __clang__
        __builtin_nontemporal_store(value, (word *)(to + at));
#else
        __builtin_ia32_movntdq256((word *)(to + at), value);
#endif
    }
    if (head > 0)
        memcpy(to, from, head);
    if (end < bytes)
        memcpy(to + end, from + end, bytes - end);
#else
    memcpy(to, from, bytes); // Arm's cores notice a stream of whole lines for themselves
#endif
}

// Has `work(from, to)` make a row's columns from `left` to `right`. Where S::streams, the stage's one output
// is a.p_out, which points into a small buffer for the while.
template <class S, class I, class Work>
KILN_INLINE void make_columns(typename S::Args &a, I row, I left, I right, Work work) {
    if constexpr (!S::streams) {
        work(left, right);
    } else {
        auto *const out = a.p_out;
        constexpr I size = sizeof *out, chunk = size <= 4 ? 256 : 64;
        alignas(256) char buffer[chunk * size];
        KILN_SERIAL while (left < right) {
            const I at = row * a.columns + left, count = least(right - left, chunk - at % chunk);
            char *origin = buffer;
            asm("" : "+r"(origin)); // the compiler must not know which array the address below falls outside
            a.p_out = decltype(a.p_out)(origin - at * size);
            work(left, left + count);
            copy_past_caches((char *)(out + at), origin, count * size);
            left += count;
        }
        a.p_out = out;
    }
}

// Such stores are not ordered with the one that says that the task has ended.
template <class S> KILN_INLINE void end_streaming() {
#if defined(__AVX__)
    if constexpr (S::streams)
        __builtin_ia32_sfence();
#endif
}

} // namespace kiln::host
