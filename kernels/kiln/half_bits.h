/* Conversions to and from the 16-bit formats, to nearest and ties to even. The host uses them too, so this is
 * both C and C++. They select and never branch, so that a CPU's loops become vector code. */
#ifndef KILN_HALF_BITS_H
#define KILN_HALF_BITS_H

typedef union kiln__float_bits {
    float real;
    unsigned bits;
} kiln__float_bits;

static inline unsigned kiln__bits_of(float real) {
    kiln__float_bits both = {real};
    return both.bits;
}

static inline float kiln__float_of(unsigned bits) {
    kiln__float_bits both;
    both.bits = bits;
    return both.real;
}

static inline unsigned short kiln__half_from_float(float real) {
    unsigned bits = kiln__bits_of(real), size = bits & 0x7FFFFFFFU;
    unsigned normal = (size - (112U << 23) + 0xFFFU + ((size >> 13) & 1U)) >> 13;
    /* Floats near one half are spaced as half's denormals are, so this sum does the rounding. */
    unsigned denormal = kiln__bits_of(kiln__float_of(size) + 0.5F) - kiln__bits_of(0.5F);
    unsigned rounded = size < (113U << 23) ? denormal : size < (143U << 23) ? normal : 0x7C00U;
    return (unsigned short)(size > 0x7F800000U ? 0x7FFFU : rounded | ((bits >> 16) & 0x8000U));
}

static inline float kiln__half_to_float(unsigned short half_bits) {
    unsigned size = half_bits & 0x7FFFU;
    unsigned normal = (size << 13) + ((size < 0x7C00U ? 112U : 224U) << 23);
    unsigned denormal = kiln__bits_of((float)(int)size * 0x1p-24F);
    return kiln__float_of((size < 0x400U ? denormal : normal) | ((half_bits & 0x8000U) << 16));
}

static inline unsigned short kiln__bfloat16_from_float(float real) {
    unsigned bits = kiln__bits_of(real);
    unsigned rounded = (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
    return (unsigned short)((bits & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FFFU : rounded);
}

/* These two round to odd: they cut the number short, and set the last bit if anything was lost. Rounding the
 * result to a shorter format then equals rounding the number itself. */
static inline float kiln__odd_float(double real) {
    float nearest = (float)real;
    unsigned too_far = real > 0 ? (double)nearest > real : (double)nearest < real;
    unsigned inexact = (double)nearest > real || (double)nearest < real;
    return kiln__float_of((kiln__bits_of(nearest) - too_far) | inexact);
}

static inline double kiln__odd_double(unsigned long long size) {
    return (double)(size >> 53 && (size & 0x7FFU) ? (size & ~0x7FFULL) | 0x800U : size);
}

#endif
