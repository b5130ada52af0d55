// One turn of a grid-stride loop. The host runs every thread for round 0, then for round 1, and so on while
// any has a turn left.
//
// Names: kiln__take_turn

// Moves `i` from its first value to this round's, if the loop gets that far. The limit comes down to meet it,
// so nothing overflows and only the comparison differs between threads.
template <class T, class Limit, class Stride>
__attribute__((always_inline)) inline bool kiln__take_turn(T &i, Limit limit, Stride stride) {
    using Compared = decltype(i % limit % stride, i % limit);
    constexpr Compared lowest = Compared(-1) < 0 ? Compared(1ULL << (8 * sizeof(Compared) - 1)) : 0;
    const auto lowered = [=](unsigned long long by) {
        const unsigned long long top = Compared(limit);
        return by < top - lowest ? Compared(top - by) : lowest;
    };
    const unsigned long long offset = kiln__round * stride;
    kiln__has_turns |= Compared(i) < lowered(offset + stride);
    if (!(Compared(i) < lowered(offset)))
        return false;
    i += T(offset);
    return true;
}
