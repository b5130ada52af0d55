// Intrinsics at their edges. `one` is 1, which keeps the compilers from working the answers out themselves.
#define CHECK(fact)                                                                                          \
    if (!(fact) && !*failed)                                                                                 \
    *failed = __LINE__

__device__ bool near(double a, double b) { return fabs(a - b) <= 1e-12 * fabs(b); }

__global__ void intrinsics(int one, int *failed) {
    const float f = one, tiny = f * 0x1p-30f, nan = (f - 1) / (f - 1);
    const double d = one;
    CHECK(__clz(one - 1) == 32 && __clzll(one) == 63 && __ffs(one * 8) == 4 && __popcll(-one) == 64);
    CHECK(__brev(one * 6) == 0x60000000 && __brevll(one) == 1ULL << 63 && __fns(0x34, 0, one + 1) == 4);
    CHECK(__byte_perm(0x33221100, 0x77665544, 0x7410 * one) == 0x77441100);
    CHECK(__funnelshift_l(0x80000000, one, 33) == 3 && __funnelshift_rc(0, one, 40) == 1);
    CHECK(__mulhi(-one, 2) == -1 && __umul64hi(-one, 4) == 3 && __mul24(0xffffff * one, 2) == -2);
    CHECK(__sad(-one, 2, 4) == 7 && __rhadd(one, 2) == 2 && __dp4a(0x02ff * one, 0x0304, 1) == 3);
    CHECK(__float_as_uint(-f) == 0xbf800000 && __hiloint2double(0x3ff00000 * one, 0) == 1);

    CHECK(__float2int_rn(2.5f * f) == 2 && __float2int_ru(tiny) == 1 && __float2int_rd(-tiny) == -1);
    CHECK(__float2int_rz(1e20f * f) == 0x7fffffff && __float2uint_rn(-f) == 0 && __float2int_rn(nan) == 0);
    CHECK(__double2ll_rz(-1e30 * d) == -0x7fffffffffffffff - 1 && __double2ull_rn(1e30 * d) == ~0ULL);
    CHECK(__fadd_ru(f, tiny) > 1 && __fadd_rd(f, tiny) == 1 && __fsub_rz(f, tiny) < 1 && f + tiny == 1);
    CHECK(__int2float_ru(0x1000001 * one) == 0x1000002 && __double2float_rd(0.1 * d) < 0.1);
    CHECK(__fmul_rn(f + 0x1p-12f, f + 0x1p-12f) - (1 + 0x1p-11f) == 0);

    CHECK(fminf(nan, f) == 1 && fmaxf(f, nan) == 1 && min(-one, 2U) == 2 && __saturatef(nan) == 0);
    CHECK(roundf(-2.5f * f) == -3 && roundf(0.49999997f * f) == 0 && isnan(nan) && signbit(-f));
    CHECK(sizeof exp(f) == 4 && sizeof pow(f, f) == 4 && sizeof max(f, d) == 8 && abs(-0.5f * f) == 0.5f);
    CHECK(sinpi(3 * d) == 0 && cospif(f / 2) == 0 && near(sinpi(-5 * d / 6), -0.5) &&
          near(cospi(2 * d / 3), -0.5));
    CHECK(near(erf(erfinv(0.3 * d)), 0.3) && near(erf(erfinv(-0.9 * d)), -0.9));
    CHECK(near(erfc(erfcinv(1e-100 * d)), 1e-100) && near(normcdfinv(0.975 * d), 1.959963984540054));
    CHECK(near(erfcx(30 * d), 0.018795888861416751) && near(cyl_bessel_i0(d), 1.2660658777520084));
    CHECK(alignof(float4) == 16 && alignof(short2) == 4 && alignof(char4) == 4 && sizeof(double3) == 24);
    CHECK(near(lgamma(5 * d), log(24.0)) && near(tgamma(5 * d), 24));

    union {
        struct {
            short low, high;
        };
        int whole;
    } parts;
    parts.low = one, parts.high = 2;
    CHECK(parts.whole == 0x20001);

    __shared__ unsigned word;
    __shared__ unsigned long long wide;
    __shared__ double real;
    word = 0xff, wide = 1ULL << 40, real = 0.5;
    __threadfence_block();
    __threadfence_system();
    CHECK(atomicAnd(&word, 0x3cU * one) == 0xff && atomicAdd_block(&word, 1U) == 0x3c && word == 0x3d);
    CHECK(atomicCAS_block(&word, 0x3dU, 7U) == 0x3d && atomicMax_block(&word, 9U) == 7 && word == 9);
    CHECK(atomicOr(&wide, 1ULL) == 1ULL << 40 && atomicAnd(&wide, 3ULL) > 1 && wide == 1);
    CHECK(atomicAdd(&real, d) == 0.5 && real == 1.5);
    CHECK(atomicAdd_system(failed, 0) == 0);
}
