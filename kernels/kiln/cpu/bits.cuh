// Integer intrinsics, and casts that keep the bits.
//
// Names: __popc* __clz* __ffs* __brev* __fns __byte_perm __funnelshift_* __mul24 __umul24 __mulhi __umulhi
// __mul64hi __umul64hi __sad __usad __hadd __rhadd __uhadd __urhadd __dp4a __float_as_* __int_as_*
// __uint_as_* __double_as_* __longlong_as_* __double2hiint __double2loint __hiloint2double

inline int __float_as_int(float x) { return kiln__load<int>(&x); }
inline unsigned __float_as_uint(float x) { return kiln__load<unsigned>(&x); }
inline float __int_as_float(int x) { return kiln__load<float>(&x); }
inline float __uint_as_float(unsigned x) { return kiln__load<float>(&x); }
inline long long __double_as_longlong(double x) { return kiln__load<long long>(&x); }
inline double __longlong_as_double(long long x) { return kiln__load<double>(&x); }
inline int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
inline int __double2loint(double x) { return int(__double_as_longlong(x)); }
inline double __hiloint2double(int high, int low) {
    return __longlong_as_double((unsigned long long)high << 32 | unsigned(low));
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }

inline unsigned __brev(unsigned x) {
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}
inline unsigned long long __brevll(unsigned long long x) {
    return (unsigned long long)__brev(unsigned(x)) << 32 | __brev(unsigned(x >> 32));
}

inline unsigned __fns(unsigned mask, unsigned base, int offset) {
    if (offset == 0)
        return mask >> base & 1 ? base : ~0U;
    const int step = offset > 0 ? 1 : -1;
    for (unsigned at = base; at < 32; at += step)
        if (mask >> at & 1 && (offset -= step) == 0)
            return at;
    return ~0U;
}

inline unsigned long long kiln__pair(unsigned low, unsigned high) {
    return (unsigned long long)high << 32 | low;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned result = 0;
    for (int i = 0; i < 4; i++)
        result |= unsigned(kiln__pair(low, high) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return unsigned(kiln__pair(low, high) << (shift < 32 ? shift : 32) >> 32);
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return unsigned(kiln__pair(low, high) >> (shift < 32 ? shift : 32));
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return __funnelshift_lc(low, high, shift & 31);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return __funnelshift_rc(low, high, shift & 31);
}

inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mul24(int a, int b) {
    return int((long long)(int(unsigned(a) << 8) >> 8) * (int(unsigned(b) << 8) >> 8));
}
inline int __mulhi(int a, int b) { return int((long long)a * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned((unsigned long long)a * b >> 32); }
inline long long __mul64hi(long long a, long long b) { return (long long)((__int128)a * b >> 64); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned long long)((unsigned __int128)a * b >> 64);
}

inline unsigned __sad(int a, int b, unsigned sum) {
    return sum + (a > b ? unsigned(a) - b : unsigned(b) - a);
}
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + (a > b ? a - b : b - a); }
inline int __hadd(int a, int b) { return int(((long long)a + b) >> 1); }
inline int __rhadd(int a, int b) { return int(((long long)a + b + 1) >> 1); }
inline unsigned __uhadd(unsigned a, unsigned b) { return unsigned(((long long)a + b) >> 1); }
inline unsigned __urhadd(unsigned a, unsigned b) { return unsigned(((long long)a + b + 1) >> 1); }

template <class Byte> unsigned kiln__dot_bytes(unsigned a, unsigned b, unsigned sum) {
    for (int shift = 0; shift < 32; shift += 8)
        sum += Byte(a >> shift) * Byte(b >> shift);
    return sum;
}
inline int __dp4a(int a, int b, int sum) { return int(kiln__dot_bytes<signed char>(a, b, sum)); }
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    return kiln__dot_bytes<unsigned char>(a, b, sum);
}
