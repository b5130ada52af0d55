// Atomics. One that changes nothing may be a thread's way to wait, so it counts as a poll.
//
// Names: atomicAdd* atomicSub* atomicExch* atomicMin* atomicMax* atomicInc* atomicDec* atomicCAS* atomicAnd*
// atomicOr* atomicXor*

template <size_t Bytes> struct kiln__word;
template <> struct kiln__word<1> { using type = unsigned char; };
template <> struct kiln__word<2> { using type = unsigned short; };
template <> struct kiln__word<4> { using type = unsigned; };
template <> struct kiln__word<8> { using type = unsigned long long; };
template <> struct kiln__word<16> { using type = unsigned __int128; };

template <class T> T kiln__polled(T old, bool idle) {
    if (idle)
        kiln__poll();
    return old;
}

// Locks are made of this and atomicExch, so KILN_CHECK is to see a fence in both.
template <class T> T atomicCAS(T *at, kiln__same<T> expected, kiln__same<T> value) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    using word = typename kiln__word<sizeof(T)>::type;
    const word before = kiln__load<word>(&expected), after = kiln__load<word>(&value);
    const word old = __sync_val_compare_and_swap((word *)at, before, after);
    return kiln__polled(kiln__load<T>(&old), old != before || old == after);
}

// Stores change(old) and returns old. Where that would change nothing, the cache line stays shared.
template <class T, class Change> T kiln__update(T *at, Change change) {
    using word = typename kiln__word<sizeof(T)>::type;
    word seen;
    if constexpr (sizeof(T) <= 8)
        seen = __atomic_load_n((word *)at, __ATOMIC_SEQ_CST);
    else
        seen = __sync_val_compare_and_swap((word *)at, 0, 0);
    for (;;) {
        const T old = kiln__load<T>(&seen), value = change(old);
        const word before = seen, after = kiln__load<word>(&value);
        if (after == before || (seen = __sync_val_compare_and_swap((word *)at, before, after)) == before)
            return kiln__polled(old, after == before);
    }
}

template <class T, class = void> constexpr bool kiln__is_integer = false;
template <class T> constexpr bool kiln__is_integer<T, decltype(void(T() % T()))> = true;

// The 16-bit types bring their own.
template <class T, int = 1 / !__is_class(T)> T atomicAdd(T *at, kiln__same<T> value) {
    if constexpr (kiln__is_integer<T>)
        return kiln__polled(__atomic_fetch_add(at, value, __ATOMIC_SEQ_CST), value == 0);
    else
        return kiln__update(at, [=](T old) { return old + value; });
}

// Each float of a vector is added on its own, as on the GPU.
template <class T, float T::* = &T::y> T atomicAdd(T *at, kiln__same<T> value) {
    for (size_t i = 0; i < sizeof(T) / sizeof(float); i++)
        ((float *)&value)[i] = atomicAdd((float *)at + i, ((float *)&value)[i]);
    return value;
}

template <class T> T atomicSub(T *at, kiln__same<T> value) {
    return kiln__polled(__atomic_fetch_sub(at, value, __ATOMIC_SEQ_CST), value == 0);
}
template <class T> T atomicExch(T *at, kiln__same<T> value) {
#ifdef KILN__CHECKED // the old value need not have been written
    if constexpr (sizeof(T) <= 8) {
        using word = typename kiln__word<sizeof(T)>::type;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        const word after = kiln__load<word>(&value);
        const word old = __atomic_exchange_n((word *)at, after, __ATOMIC_SEQ_CST);
        return kiln__polled(kiln__load<T>(&old), old == after);
    }
#endif
    return kiln__update(at, [=](T) { return value; });
}
template <class T> T atomicMin(T *at, kiln__same<T> value) {
    return kiln__update(at, [=](T old) { return value < old ? value : old; });
}
template <class T> T atomicMax(T *at, kiln__same<T> value) {
    return kiln__update(at, [=](T old) { return value > old ? value : old; });
}
template <class T> T atomicInc(T *at, kiln__same<T> limit) {
    return kiln__update(at, [=](T old) { return old >= limit ? 0 : old + 1; });
}
template <class T> T atomicDec(T *at, kiln__same<T> limit) {
    return kiln__update(at, [=](T old) { return old == 0 || old > limit ? limit : old - 1; });
}
template <class T> T atomicAnd(T *at, kiln__same<T> value) {
    return kiln__update(at, [=](T old) { return old & value; });
}
template <class T> T atomicOr(T *at, kiln__same<T> value) {
    return kiln__update(at, [=](T old) { return old | value; });
}
template <class T> T atomicXor(T *at, kiln__same<T> value) {
    return kiln__update(at, [=](T old) { return old ^ value; });
}

#define KILN__SCOPES(name)                                                                                   \
    template <class T, class... V> T name##_block(T *at, V... values) { return name(at, values...); }        \
    template <class T, class... V> T name##_system(T *at, V... values) { return name(at, values...); }
KILN__SCOPES(atomicAdd)
KILN__SCOPES(atomicSub)
KILN__SCOPES(atomicExch)
KILN__SCOPES(atomicMin)
KILN__SCOPES(atomicMax)
KILN__SCOPES(atomicInc)
KILN__SCOPES(atomicDec)
KILN__SCOPES(atomicCAS)
KILN__SCOPES(atomicAnd)
KILN__SCOPES(atomicOr)
KILN__SCOPES(atomicXor)
#undef KILN__SCOPES
