// The toolkit's complex numbers, for where its headers are absent.
#pragma once
#include <complex>

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

// clang-format off
#define KILN__COMPLEX(Z, T, f)                                                                               \
    inline Z make_##Z(T re, T im) { return {re, im}; }                                                       \
    inline T cuCreal##f(Z a) { return a.x; }                                                                 \
    inline T cuCimag##f(Z a) { return a.y; }                                                                 \
    inline T cuCabs##f(Z a) { return hypot##f(a.x, a.y); }                                                   \
    inline Z cuConj##f(Z a) { return {a.x, -a.y}; }                                                          \
    inline Z cuCadd##f(Z a, Z b) { return {a.x + b.x, a.y + b.y}; }                                          \
    inline Z cuCsub##f(Z a, Z b) { return {a.x - b.x, a.y - b.y}; }                                          \
    inline Z cuCmul##f(Z a, Z b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }                  \
    inline Z cuCfma##f(Z a, Z b, Z c) { return cuCadd##f(cuCmul##f(a, b), c); }                              \
    inline Z cuCdiv##f(Z a, Z b) {                                                                           \
        std::complex<T> quotient = std::complex<T>(a.x, a.y) / std::complex<T>(b.x, b.y);                    \
        return {quotient.real(), quotient.imag()};                                                           \
    }

KILN__COMPLEX(cuFloatComplex, float, f)
KILN__COMPLEX(cuDoubleComplex, double, )
#undef KILN__COMPLEX
// clang-format on

inline cuComplex make_cuComplex(float re, float im) { return {re, im}; }
inline cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex a) { return {a.x, a.y}; }
inline cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return {float(a.x), float(a.y)}; }
