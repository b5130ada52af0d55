// kiln's half and bfloat16. Each CHECK that fails leaves its line in `failed`.
// clang-format off
#define CHECK(...) do { if (!(__VA_ARGS__) && !*failed) *failed = __LINE__; ++*count; } while (0)

template <class T> static void arithmetic(int three, int *failed, int *count) {
    T a = three, b = 0.5, zero = T();
    CHECK(a + b == 3.5F && a * 2 == 6 && 1.0 / b == 2 && a - 1U == 2 && a / b == T(6LL) && !zero && -a < b);
    T c = a++;
    c *= b;
    c -= 1;
    CHECK(a == 4 && c == b && (three > 0 ? a : b) == 4 && sqrtf(a) == 2 && sqrt(a) == 2 && max(a, b) == 4);
    CHECK(__hfma(a, b, c) == 2.5 && __hmax(a, T(NAN)) == 4 && __hisnan(zero / zero) && __hisinf(-a / zero) == -1);
    CHECK(hsqrt(a) == 2 && hexp(zero) == 1 && __habs(-a) == a && __hlt(b, a) && !__hne(a, T(NAN)));
    __shared__ T total[2];
    total[0] = total[1] = 1;
    CHECK(atomicAdd(&total[1], a) == 1 && total[1] == 5 && total[0] == 1 && T(__shfl_sync(1, a, 0)) == a);
}

__global__ void halves(int three, int *failed, int *count) {
    arithmetic<half>(three, failed, count);
    arithmetic<bfloat16>(three, failed, count);
    half2 pair = __floats2half2_rn(1, three);
    pair = __hfma2(pair, pair, __float2half2_rn(1)) * make_half2(2, 1);
    CHECK(__low2float(pair) == 4 && __half22float2(pair).y == 10 && __half_as_ushort(half(three)) == 0x4200);
    CHECK(half(2046 + three) == 2048 && bfloat16(half(254 + three)) == 256 && bfloat16((1LL << 60) + (1LL << 52) + three) > 0x1p60);
}
