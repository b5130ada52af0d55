// cuRAND's XORWOW generator, with the GPU's state and numbers. Its xorshift part is linear, so n steps are
// the polynomial x^n, reduced by the step's characteristic polynomial and applied to the state.
#pragma once

struct curandStateXORWOW {
    unsigned d, v[5];
    int boxmuller_flag, boxmuller_flag_double;
    float boxmuller_extra;
    double boxmuller_extra_double;
};
typedef curandStateXORWOW curandStateXORWOW_t, curandState, curandState_t;

namespace kiln__xorwow {

// Over GF(2), lowest power first.
struct polynomial {
    unsigned words[5];
    bool has(int power) const { return words[power / 32] >> power % 32 & 1; }
};

constexpr polynomial one = {{1}}, step = {{2}};
constexpr polynomial x_to_160 = {{0x00060001, 0x08610030, 0x00062121, 0x0f3c0035, 0x00000f0e}};
constexpr polynomial sequence_step = {
    {0x26294934, 0x77bbc248, 0x1a87dad0, 0x930052d4, 0x947e6dd2}}; // 2^67 steps
constexpr unsigned counter_step = 362437;

inline void advance(unsigned *v) {
    const unsigned oldest = v[0] ^ v[0] >> 2, newest = v[4];
    for (int i = 0; i < 4; i++)
        v[i] = v[i + 1];
    v[4] = newest ^ newest << 4 ^ oldest ^ oldest << 1;
}

inline void add_if(bool wanted, unsigned *sum, const unsigned *term) {
    for (int i = 0; i < 5; i++)
        sum[i] ^= term[i] & -unsigned(wanted);
}

__noinline__ inline polynomial multiply(polynomial a, polynomial b) {
    polynomial product = {};
    for (int power = 159; power >= 0; power--) {
        const bool overflows = product.has(159);
        for (int i = 4; i >= 0; i--)
            product.words[i] = product.words[i] << 1 | (i ? product.words[i - 1] >> 31 : 0);
        add_if(overflows, product.words, x_to_160.words);
        add_if(b.has(power), product.words, a.words);
    }
    return product;
}

// Neighbouring threads ask for neighbouring powers, so the last one is kept.
template <const polynomial &Base> polynomial raise(unsigned long long exponent) {
#ifdef KILN__CHECKS // which would take these for shared memory
    unsigned long long last = 0;
    polynomial result = one;
#else
    static thread_local unsigned long long last;
    static thread_local polynomial result = one;
#endif
    if (exponent < last)
        last = 0, result = one;
    polynomial square = Base;
    for (unsigned long long rest = exponent - last; rest; rest /= 2) {
        if (rest & 1)
            result = multiply(result, square);
        if (rest > 1)
            square = multiply(square, square);
    }
    last = exponent;
    return result;
}

template <const polynomial &Base> __noinline__ void jump(unsigned *v, unsigned long long count) {
    if (!count)
        return;
    const polynomial steps = raise<Base>(count);
    unsigned sum[5] = {};
    for (int power = 159; power >= 0; power--) {
        advance(sum);
        add_if(steps.has(power), sum, v);
    }
    __builtin_memcpy(v, sum, sizeof sum);
}

// A pair of normal numbers is made at once, and its second waits in the state, marked with its kind.
enum { normal = 1, log_normal = 2 };
template <class T, class Pair> T first_or_kept(int kind, int &flag, T &kept, Pair make_pair) {
    if (flag == kind)
        return flag = 0, kept;
    const auto pair = make_pair();
    flag = kind, kept = pair.y;
    return pair.x;
}

} // namespace kiln__xorwow

inline void skipahead(unsigned long long steps, curandState *state) {
    kiln__xorwow::jump<kiln__xorwow::step>(state->v, steps);
    state->d += kiln__xorwow::counter_step * unsigned(steps);
}

inline void skipahead_sequence(unsigned long long sequences, curandState *state) {
    kiln__xorwow::jump<kiln__xorwow::sequence_step>(state->v, sequences);
}

inline void curand_init(unsigned long long seed, unsigned long long sequence, unsigned long long offset,
                        curandState *state) {
    const unsigned low = (unsigned(seed) ^ 0xaad26b49U) * 1099087573U;
    const unsigned high = (unsigned(seed >> 32) ^ 0xf7dcefddU) * 2591861531U;
    *state = {6615241U + low + high,
              {123456789U + low, 362436069U ^ low, 521288629U + high, 88675123U ^ high, 5783321U + low}};
    skipahead_sequence(sequence, state);
    skipahead(offset, state);
}

inline unsigned curand(curandState *state) {
    kiln__xorwow::advance(state->v);
    return state->v[4] + (state->d += kiln__xorwow::counter_step);
}

inline float curand_uniform(curandState *state) { return float(curand(state)) * 0x1p-32f + 0x1p-33f; }

inline double curand_uniform_double(curandState *state) {
    const unsigned long long low = curand(state), high = curand(state);
    return double(low ^ high << 21) * 0x1p-53 + 0x1p-54;
}

inline float2 curand_normal2(curandState *state) {
    constexpr float unit = 0x1p-32f * 6.2831855f;
    const float radius = sqrtf(-2 * logf(curand_uniform(state)));
    const float angle = fmaf(float(curand(state)), unit, unit / 2);
    return {radius * sinf(angle), radius * cosf(angle)};
}

inline double2 curand_normal2_double(curandState *state) {
    const double radius = sqrt(-2 * log(curand_uniform_double(state)));
    const double angle = curand_uniform_double(state) * 6.283185307179586477;
    return {radius * sin(angle), radius * cos(angle)};
}

inline float2 curand_log_normal2(curandState *state, float mean, float deviation) {
    const float2 pair = curand_normal2(state);
    return {expf(mean + deviation * pair.x), expf(mean + deviation * pair.y)};
}

inline double2 curand_log_normal2_double(curandState *state, double mean, double deviation) {
    const double2 pair = curand_normal2_double(state);
    return {exp(mean + deviation * pair.x), exp(mean + deviation * pair.y)};
}

inline float curand_normal(curandState *state) {
    return kiln__xorwow::first_or_kept(kiln__xorwow::normal, state->boxmuller_flag, state->boxmuller_extra,
                                       [=] { return curand_normal2(state); });
}

inline double curand_normal_double(curandState *state) {
    return kiln__xorwow::first_or_kept(kiln__xorwow::normal, state->boxmuller_flag_double,
                                       state->boxmuller_extra_double,
                                       [=] { return curand_normal2_double(state); });
}

inline float curand_log_normal(curandState *state, float mean, float deviation) {
    return kiln__xorwow::first_or_kept(kiln__xorwow::log_normal, state->boxmuller_flag,
                                       state->boxmuller_extra,
                                       [=] { return curand_log_normal2(state, mean, deviation); });
}

inline double curand_log_normal_double(curandState *state, double mean, double deviation) {
    return kiln__xorwow::first_or_kept(kiln__xorwow::log_normal, state->boxmuller_flag_double,
                                       state->boxmuller_extra_double,
                                       [=] { return curand_log_normal2_double(state, mean, deviation); });
}
