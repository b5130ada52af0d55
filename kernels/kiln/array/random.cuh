// Philox4x32-10 (Salmon and others, 2011). The seed is the key. Block b of four words has the counter (b, 0),
// and an element takes its words in order: one each, or two for an eight-byte type.
#pragma once
#include <kiln/array/operators.cuh>

namespace kiln {

struct philox_block {
    unsigned x, y, z, w;
};

KILN_INLINE philox_block philox(unsigned long long counter, unsigned long long seed) {
    philox_block b = {unsigned(counter), unsigned(counter >> 32), 0, 0};
    unsigned key_low = unsigned(seed), key_high = unsigned(seed >> 32);
    auto round = [&] {
        unsigned long long first = 0xD2511F53ULL * b.x, second = 0xCD9E8D57ULL * b.z;
        b = {unsigned(second >> 32) ^ b.y ^ key_low, unsigned(second), unsigned(first >> 32) ^ b.w ^ key_high,
             unsigned(first)};
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    };
    // Written out, since an inner loop would keep a CPU's compiler from vectorising the outer one.
    round(), round(), round(), round(), round(), round(), round(), round(), round(), round();
    return b;
}

template <class Bits, class I> KILN_INLINE philox_block block_at(I position, unsigned long long seed) {
    constexpr unsigned in_block = 16 / sizeof(Bits);
    auto at = unsigned_like<I>(position);
#ifdef __KILN_CPU__
    at +=
        ~at & (in_block - 1); // by way of the block's last position, gcc sees that neighbours have one block
#endif
    return philox(at / in_block, seed);
}

template <class Bits, class I> KILN_INLINE Bits bits_at(I at, const philox_block &b) {
    if constexpr (sizeof(Bits) == 8)
        return Bits(at & 1 ? b.w : b.y) << 32 | (at & 1 ? b.z : b.x);
    else
        return at & 2 ? (at & 1 ? b.w : b.z) : (at & 1 ? b.y : b.x);
}

template <class T> struct uniform_random {
    template <class I> KILN_INLINE T operator()(I position, unsigned long long seed) const {
        return from(position, block_at<unsigned_like<T>>(position, seed));
    }

    template <class I> KILN_INLINE static T from(I position, const philox_block &block) {
        auto bits = bits_at<unsigned_like<T>>(position, block);
        if constexpr (is_same<T, double>) {
            return double((long long)(bits >> 11)) * 0x1p-53;
        } else if constexpr (is_floating<T>) {
            constexpr int digits = is_same<T, float> ? 24 : is_same<T, __half> ? 11 : 8;
            return T(float(int(bits >> (32 - digits))) * (1.0f / (1 << digits)));
        } else {
            return is_same<T, bool> ? T(bits & 1) : T(bits);
        }
    }
};

// Box and Muller's pair, from the uniform values at an even position and the next.
template <class T> struct normal_random {
    template <class I> KILN_INLINE T operator()(I position, unsigned long long seed) const {
        philox_block block = block_at<unsigned_like<T>>(position, seed);
        T rest = 1 - uniform_random<T>::from(position & ~I(1), block);
        T turn = 2 * uniform_random<T>::from(position | 1, block) - (position & 1 ? T(0.5) : T(0));
#ifdef __KILN_CPU__
        return sqrt(-2 * log(rest)) * cos(T(3.14159265358979323846) * turn); // cospi has no vector form
#else
        if constexpr (is_same<T, float>)
            return sqrtf(-2 * logf(rest)) * cospif(turn);
        else
            return sqrt(-2 * log(rest)) * cospi(turn);
#endif
    }
};

} // namespace kiln
