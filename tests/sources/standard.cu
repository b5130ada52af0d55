// kiln's standard headers. Each CHECK that fails leaves its line in `failed`.
// clang-format off
#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuComplex.h>
#include <cuda.h>
#include <cuda/std/limits>
#include <cuda_runtime.h>
#include <limits>
#include <math_constants.h>
#include <numeric>
#include <stdbool.h>
#include <type_traits>
#include <utility>

#define CHECK(...) do { if (!(__VA_ARGS__) && !*failed) *failed = __LINE__; ++*count; } while (0)

using namespace std;
enum class tiny : uint8_t { one = 1 };
struct base {};
struct derived : base { int x; };

static_assert(is_same_v<decay_t<const int (&)[3]>, const int *> && is_same_v<remove_cvref_t<const int &>, int>);
static_assert(is_same_v<make_unsigned_t<int64_t>, uint64_t> && is_same_v<make_signed_t<const unsigned char>, const int8_t>);
static_assert(is_same_v<common_type_t<char, int, float>, float> && is_same_v<underlying_type_t<tiny>, uint8_t>);
static_assert(is_integral_v<const bool> && !is_integral_v<tiny> && is_floating_point_v<double> && is_scalar_v<tiny>);
static_assert(is_signed_v<float> && is_unsigned_v<bool> && !is_signed_v<base> && is_pointer_v<int *const>);
static_assert(is_base_of_v<base, derived> && is_convertible_v<derived *, base *> && !is_convertible_v<tiny, int>);
static_assert(is_trivially_copyable_v<half> && is_trivially_copyable_v<complex<float>> && is_function_v<int(int)>);
static_assert(conjunction_v<true_type, negation<false_type>> && !disjunction_v<> && is_rvalue_reference_v<int &&>);
static_assert(is_same_v<make_index_sequence<5>, index_sequence<0, 1, 2, 3, 4>> && make_index_sequence<2000>::size() == 2000);
static_assert(numeric_limits<int64_t>::min() == INT64_MIN && numeric_limits<unsigned>::max() == UINT_MAX);
static_assert(numeric_limits<signed char>::lowest() == SCHAR_MIN && numeric_limits<bool>::max() && numeric_limits<int>::digits10 == 9);
static_assert(numeric_limits<float>::max() == FLT_MAX && numeric_limits<float>::epsilon() == FLT_EPSILON);
static_assert(numeric_limits<double>::min() == DBL_MIN && numeric_limits<double>::infinity() > DBL_MAX);
static_assert(cuda::std::numeric_limits<short>::max() == SHRT_MAX && std::max({1, 5, 2}) == 5);

static bool near(complex<float> a, complex<float> b) { return abs(a - b) < 1e-5F; }

__global__ void standard(int three, int *failed, int *count) {
    array<int, 7> a = {5, 1, three, 9, 1, 0, 7};
    sort(a.begin(), a.end());
    CHECK(a == array{0, 1, 1, 3, 5, 7, 9} && accumulate(a.begin(), a.end(), 0) == 26);
    CHECK(lower_bound(a.begin(), a.end(), 1) == &a[1] && upper_bound(a.begin(), a.end(), 1) == &a[3]);
    CHECK(binary_search(a.begin(), a.end(), three) && std::count(a.begin(), a.end(), 1) == 2);
    reverse(a.begin(), a.end());
    CHECK(a.front() == 9 && max_element(a.begin(), a.end()) == a.data() && find(a.begin(), a.end(), 0) == &a.back());
    auto [low, high] = make_pair(three, 4.5F);
    auto [x, y] = array<int, 2>{1, three};
    swap(x, y);
    CHECK(low == 3 && high == 4.5F && x == 3 && clamp(9, 0, three) == 3 && min(three, 2) == 2 && std::min<float>(1, 2) == 1);

    CHECK(std::sqrt(float(three + 1)) == 2 && sizeof(std::exp(1.0F)) == 4 && std::abs(-three) == 3 && std::abs(-0.5) == 0.5);
    CHECK(std::isnan(numeric_limits<float>::quiet_NaN()) && std::isinf(CUDART_INF_F) && CUDART_PI_F == float(M_PI));
    complex<float> z(three, 4), i(0, 1);
    CHECK(abs(z) == 5 && z * conj(z) == 25.0F && near(z / i, {4, -3}) && near(sqrt(z), {2, 1}) && near(1.0F + i * i, 0));
    CHECK(near(exp(i * float(M_PI)), -1) && near(pow(i, 2), -1) && near(sin(i) * sin(i) + cos(i) * cos(i), 1));
    CHECK(near(complex<float>(1e30F, 1e30F) / complex<float>(1e30F, 1e30F), 1));
    CHECK(cuCimagf(cuCmulf(make_cuComplex(three, 4), make_cuComplex(0, 1))) == 3);

    char text[8] = "abcd";
    memmove(text + 1, text, 5);
    CHECK(strlen(text) == 5 && strcmp(text, "aabcd") == 0 && memcmp(text, "ab", 2) < 0 && sizeof PRId64 == 4);
    assert(three == 3);
}
