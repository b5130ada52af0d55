// The GPU's quick and rough functions, which here are the accurate ones.
//
// Names: __expf __exp10f __logf __log2f __log10f __sinf __cosf __tanf __tanhf __sincosf __powf __fdividef
// fdividef fdivide __saturatef __frsqrt_rn __isnan* __isinf* __finite* __signbit*

inline float __expf(float x) { return expf(x); }
inline float __exp10f(float x) { return exp10f(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __log10f(float x) { return log10f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline float __tanf(float x) { return tanf(x); }
inline float __tanhf(float x) { return tanhf(x); }
inline void __sincosf(float x, float *sine, float *cosine) { sincosf(x, sine, cosine); }
inline float __powf(float x, float y) { return powf(x, y); }
inline float __fdividef(float x, float y) { return x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline double fdivide(double x, double y) { return x / y; }
inline float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
inline float __frsqrt_rn(float x) { return float(rsqrt(double(x))); }

inline int __isnanf(float x) { return isnan(x); }
inline int __isnan(double x) { return isnan(x); }
inline int __isinff(float x) { return isinf(x); }
inline int __isinf(double x) { return isinf(x); }
inline int __finitef(float x) { return isfinite(x); }
inline int __finite(double x) { return isfinite(x); }
inline int __signbitf(float x) { return signbit(x); }
inline int __signbit(double x) { return signbit(x); }
