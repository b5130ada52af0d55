// One turn of a grid-stride loop. The host runs every thread for round 0, then for round 1, and so on while
// any has a turn left.
//
// Names: kiln__take_turn

// Calls `body` with this round's value of `i`, if the loop gets that far. The limit comes down to meet the
// first value, so nothing overflows and only the comparison differs between threads.
template <class T, class Limit, class Stride, class Body>
__attribute__((always_inline)) inline void kiln__take_turn(T i, Limit limit, Stride stride, Body body) {
    using Compared = decltype(i % limit % stride, i % limit);

    // An unsigned index might wrap, for all the compiler knows, so a wider one counts where it cannot.
    if constexpr (sizeof(T) == sizeof(int) && T(-1) > 0) {
        if (Compared(limit) >= 0 && Compared(limit) <= 0x7fffffff && int(i) >= 0)
            return kiln__take_turn((long long)int(i), (long long)int(limit), stride, [&](long long fitting) {
                __builtin_assume(fitting >= 0 && fitting <= 0x7fffffff);
                body(T(fitting));
            });
    }

    constexpr Compared lowest = Compared(-1) < 0 ? Compared(1ULL << (8 * sizeof(Compared) - 1)) : 0;
    const auto lowered = [=](unsigned long long by) {
        const unsigned long long top = Compared(limit);
        return by < top - lowest ? Compared(top - by) : lowest;
    };
    const unsigned long long offset = kiln__round * stride;
    kiln__has_turns |= Compared(i) < lowered(offset + stride);
    if (Compared(i) < lowered(offset))
        body(T(i + T(offset)));
}
