// The functions that CUDA's maths library has beyond C's. Each is worked out in double precision.
//
// Names: sinpi* cospi* sincospi* rcbrt* rhypot* norm normf rnorm* norm3d* norm4d* normcdf* erfinv* erfcinv*
// erfcx* cyl_bessel_*

constexpr double kiln__pi = 3.14159265358979323846, kiln__root_pi = 1.77245385090551602730;

// The argument is brought within a quarter turn exactly, so whole and half turns give exact results.
inline void sincospi(double x, double *sine, double *cosine) {
    const double turn = remainder(x, 2.0), quarters = nearbyint(2 * turn);
    const double rest = (turn - quarters / 2) * kiln__pi, s = sin(rest), c = cos(rest);
    const bool across = fabs(quarters) == 1, back = fabs(quarters) == 2;
    *sine = across ? quarters * c : back ? 0 - s : s;
    *cosine = across ? 0 - quarters * s : back ? -c : c;
}
inline void sincospif(float x, float *sine, float *cosine) {
    double s, c;
    sincospi(x, &s, &c);
    *sine = float(s), *cosine = float(c);
}
inline void sincospi(float x, float *sine, float *cosine) { sincospif(x, sine, cosine); }
inline double sinpi(double x) {
    double s, c;
    return sincospi(x, &s, &c), s;
}
inline double cospi(double x) {
    double s, c;
    return sincospi(x, &s, &c), c;
}

inline double rcbrt(double x) { return 1 / cbrt(x); }
inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline double norm4d(double x, double y, double z, double w) { return hypot(hypot(x, y), hypot(z, w)); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline double rnorm4d(double x, double y, double z, double w) { return 1 / norm4d(x, y, z, w); }
inline float rhypotf(float x, float y) { return float(rhypot(x, y)); }
inline float norm3df(float x, float y, float z) { return float(norm3d(x, y, z)); }
inline float norm4df(float x, float y, float z, float w) { return float(norm4d(x, y, z, w)); }
inline float rnorm3df(float x, float y, float z) { return float(rnorm3d(x, y, z)); }
inline float rnorm4df(float x, float y, float z, float w) { return float(rnorm4d(x, y, z, w)); }

template <class T> double kiln__length(int count, const T *parts) {
    double length = 0;
    for (int i = 0; i < count; i++)
        length = hypot(length, double(parts[i]));
    return length;
}
inline double norm(int count, const double *parts) { return kiln__length(count, parts); }
inline double rnorm(int count, const double *parts) { return 1 / kiln__length(count, parts); }
inline float normf(int count, const float *parts) { return float(kiln__length(count, parts)); }
inline float rnormf(int count, const float *parts) { return float(1 / kiln__length(count, parts)); }

inline double erfcx(double x) {
    if (x < 25) {
        const double square = x * x;
        return x < -27 ? __builtin_inf() : exp(square) * (1 + fma(x, x, -square)) * erfc(x);
    }
    double sum = 1; // the asymptotic series
    for (int n = 8; n > 0; n--)
        sum = 1 - sum * (2 * n - 1) / (2 * x * x);
    return sum / (x * kiln__root_pi);
}

// Newton's method: on erf near zero, and in the tail on log(erfc), which is close to a parabola.
inline double kiln__erfinv_centre(double y) {
    double x = y * (kiln__root_pi / 2);
    for (int step = 0; step < 5; step++)
        x -= (erf(x) - y) * exp(x * x) * (kiln__root_pi / 2);
    return x;
}
inline double kiln__erfcinv_tail(double y) {
    if (y == 0)
        return __builtin_inf();
    double x = sqrt(-log(y));
    for (int step = 0; step < 6; step++)
        x += (log(erfcx(x)) - x * x - log(y)) * erfcx(x) * (kiln__root_pi / 2);
    return x;
}
inline double erfinv(double y) {
    return fabs(y) <= 0.5 ? kiln__erfinv_centre(y) : copysign(kiln__erfcinv_tail(1 - fabs(y)), y);
}
inline double erfcinv(double y) { return y < 0.5 ? kiln__erfcinv_tail(y) : erfinv(1 - y); }
inline double normcdf(double x) { return erfc(x * -0.70710678118654752440) / 2; }
inline double normcdfinv(double p) { return erfcinv(2 * p) * -1.41421356237309504880; }

// The power series, whose terms all have one sign.
inline double kiln__bessel_i(int order, double x) {
    double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; fabs(term) > fabs(sum) * 1e-17; k++)
        sum += term *= x * x / (4.0 * k * (k + order));
    return isnan(x) ? x : sum;
}
inline double cyl_bessel_i0(double x) { return kiln__bessel_i(0, x); }
inline double cyl_bessel_i1(double x) { return kiln__bessel_i(1, x); }

#define KILN__THROUGH_DOUBLE(name)                                                                           \
    inline float name##f(float x) { return float(name(double(x))); }                                         \
    KILN__FOR_FLOATS(name)
KILN__THROUGH_DOUBLE(sinpi)
KILN__THROUGH_DOUBLE(cospi)
KILN__THROUGH_DOUBLE(rcbrt)
KILN__THROUGH_DOUBLE(erfcx)
KILN__THROUGH_DOUBLE(erfinv)
KILN__THROUGH_DOUBLE(erfcinv)
KILN__THROUGH_DOUBLE(normcdf)
KILN__THROUGH_DOUBLE(normcdfinv)
KILN__THROUGH_DOUBLE(cyl_bessel_i0)
KILN__THROUGH_DOUBLE(cyl_bessel_i1)
#undef KILN__THROUGH_DOUBLE
