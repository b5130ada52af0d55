// The end of the prelude under KILN_CHECK. The unit is compiled as for ThreadSanitizer and for two of UBSan's
// checks, but linked with neither: the functions that the compiler calls are these, which tell the host.

#ifdef __clang__
#if __clang_major__ < 14
#error "KILN_CHECK needs gcc, or clang 14 or later"
#endif
#define KILN__UNCHECKED __attribute__((no_sanitize("thread"), disable_sanitizer_instrumentation))
#else
#define KILN__UNCHECKED __attribute__((no_sanitize("thread")))
#endif
#define KILN__CALLBACK extern "C" KILN__UNCHECKED __attribute__((used, noinline))

// There is no worker while the module loads.
#define KILN__CHECKS (kiln__worker ? kiln__worker->checks : nullptr)
#define KILN__TELL(call, ...)                                                                                \
    if (const kiln__cpu_checks *checks = KILN__CHECKS)                                                       \
    checks->call(__VA_ARGS__)

// Most accesses are to threadIdx and its kin, or to the worker.
#define KILN__IS_IN(at, start, bytes) (size_t(at) - size_t(start) < (bytes))
#define KILN__TELL_ACCESS(at, bytes, how)                                                                    \
    if (!KILN__IS_IN(at, &kiln__shared_end, 256) && !KILN__IS_IN(at, kiln__worker, sizeof *kiln__worker))    \
    KILN__TELL(access, __builtin_frame_address(0), at, bytes, how)

// gcc misses the structs that a call takes and returns, so as few calls as possible are left.
#undef __noinline__
#define __noinline__

// Sorted by alignment, the shared variables come first and far apart, then this, then the prelude's own.
#undef __shared__
#define __shared__ __attribute__((used, aligned(KILN__CPU_SHARED_SPACING))) thread_local
__attribute__((used, aligned(KILN__CPU_SHARED_SPACING / 2))) static __thread char kiln__shared_end;

// The same for __device__ arrays, with and without initial values.
__attribute__((used, aligned(32768))) static char kiln__zeros_end, kiln__data_end = 1;

KILN__CALLBACK void __tsan_init() {}
KILN__CALLBACK void __tsan_func_entry(void *) {}
KILN__CALLBACK void __tsan_func_exit(void *) {}
KILN__CALLBACK void __tsan_vptr_read(void *) {}
KILN__CALLBACK void __tsan_vptr_update(void *, void *) {}

// ---- Loads and stores ----

#define KILN__ACCESSOR(name, bytes, how)                                                                     \
    KILN__CALLBACK void __tsan_##name##bytes(void *at) { KILN__TELL_ACCESS(at, bytes, how); }
#define KILN__ACCESSORS(name, how)                                                                           \
    KILN__ACCESSOR(name, 1, how)                                                                             \
    KILN__ACCESSOR(name, 2, how)                                                                             \
    KILN__ACCESSOR(name, 4, how) KILN__ACCESSOR(name, 8, how) KILN__ACCESSOR(name, 16, how)
KILN__ACCESSORS(read, KILN__READ)
KILN__ACCESSORS(write, KILN__WRITE)
KILN__ACCESSORS(volatile_read, KILN__ATOMIC_READ)
KILN__ACCESSORS(volatile_write, KILN__VOLATILE_WRITE)
#ifdef __clang__
KILN__ACCESSORS(unaligned_read, KILN__READ)
KILN__ACCESSORS(unaligned_write, KILN__WRITE)
KILN__ACCESSORS(unaligned_volatile_read, KILN__ATOMIC_READ)
KILN__ACCESSORS(unaligned_volatile_write, KILN__VOLATILE_WRITE)
#endif
KILN__CALLBACK void __tsan_read_range(void *at, long bytes) { KILN__TELL_ACCESS(at, bytes, KILN__READ); }
KILN__CALLBACK void __tsan_write_range(void *at, long bytes) { KILN__TELL_ACCESS(at, bytes, KILN__WRITE); }

// The bytes are volatile, or the loops would become calls of these same functions.
#define KILN__COPY(name)                                                                                     \
    KILN__CALLBACK void *name(void *to, const void *from, size_t count) noexcept {                           \
        KILN__TELL_ACCESS(from, count, KILN__READ);                                                          \
        KILN__TELL_ACCESS(to, count, KILN__WRITE);                                                           \
        for (size_t step = 0; step < count; step++) {                                                        \
            const size_t i = to < from ? step : count - 1 - step;                                            \
            ((volatile char *)to)[i] = ((const char *)from)[i];                                              \
        }                                                                                                    \
        return to;                                                                                           \
    }
#define KILN__FILL(name)                                                                                     \
    KILN__CALLBACK void *name(void *to, int value, size_t count) noexcept {                                  \
        KILN__TELL_ACCESS(to, count, KILN__WRITE);                                                           \
        for (size_t i = 0; i < count; i++)                                                                   \
            ((volatile char *)to)[i] = char(value);                                                          \
        return to;                                                                                           \
    }
KILN__COPY(memcpy)
KILN__COPY(__tsan_memcpy)
KILN__COPY(__tsan_memmove)
KILN__FILL(memset)
KILN__FILL(__tsan_memset)

KILN__CALLBACK void *malloc(size_t bytes) noexcept {
    return KILN__CHECKS ? kiln__worker->checks->allocate(bytes) : nullptr;
}
KILN__CALLBACK void free(void *memory) noexcept { KILN__TELL(release, __builtin_frame_address(0), memory); }

// ---- Atomics ----

#define KILN__UPDATE(bits, T, name, how, result)                                                             \
    KILN__CALLBACK T __tsan_atomic##bits##_##name(volatile void *at, T value, int) {                         \
        KILN__TELL_ACCESS(at, sizeof(T), how);                                                               \
        T old = 0;                                                                                           \
        for (T seen; (seen = __sync_val_compare_and_swap((volatile T *)at, old, (T)(result))) != old;)       \
            old = seen;                                                                                      \
        return old;                                                                                          \
    }
#define KILN__ATOMICS(bits, T)                                                                               \
    KILN__UPDATE(bits, T, exchange, KILN__ATOMIC_WRITE, value)                                               \
    KILN__UPDATE(bits, T, fetch_add, KILN__ATOMIC_UPDATE, old + value)                                       \
    KILN__UPDATE(bits, T, fetch_sub, KILN__ATOMIC_UPDATE, old - value)                                       \
    KILN__CALLBACK T __tsan_atomic##bits##_compare_exchange_val(volatile void *at, T old, T value, int,      \
                                                                int) {                                       \
        KILN__TELL_ACCESS(at, sizeof(T), KILN__ATOMIC_UPDATE);                                               \
        return __sync_val_compare_and_swap((volatile T *)at, old, value);                                    \
    }                                                                                                        \
    KILN__CALLBACK bool __tsan_atomic##bits##_compare_exchange_strong(volatile void *at, void *old, T value, \
                                                                      int, int) {                            \
        const T hoped = *(T *)old;                                                                           \
        return hoped == (*(T *)old = __tsan_atomic##bits##_compare_exchange_val(at, hoped, value, 0, 0));    \
    }
#define KILN__WORD_ATOMICS(bits, T)                                                                          \
    KILN__ATOMICS(bits, T)                                                                                   \
    KILN__CALLBACK T __tsan_atomic##bits##_load(const volatile void *at, int) {                              \
        KILN__TELL_ACCESS(at, sizeof(T), KILN__ATOMIC_READ);                                                 \
        return __atomic_load_n((const volatile T *)at, __ATOMIC_SEQ_CST);                                    \
    }                                                                                                        \
    KILN__CALLBACK void __tsan_atomic##bits##_store(volatile void *at, T value, int) {                       \
        __tsan_atomic##bits##_exchange(at, value, 0);                                                        \
    }
KILN__WORD_ATOMICS(8, unsigned char)
KILN__WORD_ATOMICS(16, unsigned short)
KILN__WORD_ATOMICS(32, unsigned)
KILN__WORD_ATOMICS(64, unsigned long)
#ifdef __GCC_HAVE_SYNC_COMPARE_AND_SWAP_16
KILN__ATOMICS(128, kiln__word<16>::type)
#endif

KILN__CALLBACK void __tsan_atomic_signal_fence(int) { KILN__TELL(fence); }
KILN__CALLBACK void __tsan_atomic_thread_fence(int) {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    KILN__TELL(fence);
}

// ---- UBSan ----

struct kiln__checked_type {
    unsigned short kind, traits; // an integer's are twice the logarithm of its bits, and one if it is signed
    char name[];
};
struct kiln__checked_subscript {
    const char *file;
    unsigned line, column;
    const kiln__checked_type *array, *index;
};

KILN__CALLBACK void __ubsan_handle_out_of_bounds(void *data, void *value) {
    const kiln__checked_subscript *subscript = (const kiln__checked_subscript *)data;
    const int traits = subscript->index->traits, unused = 64 - (1 << traits / 2);
    long long index = unused < 0 ? *(long long *)value : (long long)value;
    if (traits % 2 && unused > 0)
        index = (long long)((unsigned long long)index << unused) >> unused;
    KILN__TELL(bad_index, __builtin_frame_address(0), index, subscript->array->name);
}

// Some compilers also call this for the lowest number over -1, which only wraps round.
KILN__CALLBACK void __ubsan_handle_divrem_overflow(void *data, void *, void *divisor) {
    const bool is_wide = ((const kiln__checked_subscript *)data)->array->traits / 2 > 6;
    if (is_wide ? !*(long long *)divisor : !divisor)
        KILN__TELL(bad_division, __builtin_frame_address(0));
}

// ---- What src/backend/cpu/check/rewrite.c writes ----

KILN__UNCHECKED inline void kiln__tell_return() { KILN__TELL(returns); }
constexpr void kiln__returns() {
    if (!__builtin_is_constant_evaluated())
        kiln__tell_return();
}

// Moves a local array, for as long as it lives, to a place with nothing near it.
template <class Array> struct kiln__local {
    Array *array;

    KILN__UNCHECKED kiln__local(Array &original, const char *name) : array(&original) {
        if (KILN__CHECKS)
            array = (Array *)kiln__worker->checks->local_begin((void *)array, sizeof(Array), name);
    }
    KILN__UNCHECKED ~kiln__local() { KILN__TELL(local_end, (void *)array); }
};

template <class... A> constexpr unsigned kiln__sizes[] = {sizeof(A)..., 0};
template <class... A> constexpr const unsigned *kiln__sizes_of(void (*)(A...)) { return kiln__sizes<A...>; }
template <auto Kernel, bool Bounded> constexpr kiln__cpu_kernel kiln__checked = {
    kiln__runner<Kernel>::thread, nullptr, Bounded, kiln__attach, kiln__sizes_of(Kernel)};

KILN__UNCHECKED inline void *kiln__find_shared_end() { return &kiln__shared_end; }
