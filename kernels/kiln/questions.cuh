// Questions for the compiler. Each is a type that comes to kiln__numbers<...>, and a back end reads the
// numbers out. Every prelude includes this file, so its names keep clear of users' macros.
#pragma once

template <class kiln__T, int kiln__N> struct kiln_view;
struct __half;
struct __nv_bfloat16;

// Reading the rest is a twentieth of a small compile.
#ifndef KILN__NO_QUESTIONS
#include <kiln/signature.h>

template <long long... kiln__N> struct kiln__numbers {};

template <class kiln__T, bool = __is_enum(kiln__T)> struct kiln__kind_of {
    static constexpr long long kiln__value = KILN__ELEMENT_RECORD;
};
template <class kiln__T> struct kiln__kind_of<kiln__T, true> : kiln__kind_of<__underlying_type(kiln__T)> {};
template <class kiln__T> struct kiln__kind_of<kiln__T *, false> {
    static constexpr long long kiln__value = KILN__ELEMENT_POINTER;
};
#define KILN__KIND(type, kind)                                                                               \
    template <> struct kiln__kind_of<type, false> {                                                          \
        static constexpr long long kiln__value = KILN__ELEMENT_##kind;                                       \
    };
KILN__KIND(bool, BOOL)
KILN__KIND(char, CHAR)
KILN__KIND(signed char, SIGNED)
KILN__KIND(short, SIGNED)
KILN__KIND(int, SIGNED)
KILN__KIND(long, SIGNED)
KILN__KIND(long long, SIGNED)
KILN__KIND(unsigned char, UNSIGNED)
KILN__KIND(unsigned short, UNSIGNED)
KILN__KIND(unsigned, UNSIGNED)
KILN__KIND(unsigned long, UNSIGNED)
KILN__KIND(unsigned long long, UNSIGNED)
KILN__KIND(float, REAL)
KILN__KIND(double, REAL)
KILN__KIND(__half, REAL)
KILN__KIND(__nv_bfloat16, BRAIN)
#undef KILN__KIND

template <class kiln__T, class = void> constexpr long long kiln__member_x = 0;
template <class kiln__T> constexpr long long kiln__member_x<kiln__T, decltype(void(sizeof(kiln__T::x)))> =
    kiln__kind_of<decltype(kiln__T::x)>::kiln__value << KILN__PARAM_X_KIND |
    (sizeof(kiln__T::x) <= 8 ? sizeof(kiln__T::x) : 0) << KILN__PARAM_X_SIZE;

template <class kiln__T, class = void> constexpr long long kiln__complete = KILN__ELEMENT_OPAQUE;
template <class kiln__T> constexpr long long kiln__complete<kiln__T, decltype(void(sizeof(kiln__T[1])))> =
    kiln__kind_of<kiln__T>::kiln__value | kiln__member_x<kiln__T> |
    (sizeof(kiln__T) & 0xffffff) << KILN__PARAM_ELEMENT_SIZE;

// Qualifiers and array bounds come off: `const float (*)[3]` leads to constant floats.
template <class kiln__T> constexpr long long kiln__element = kiln__complete<kiln__T>;
template <class kiln__T> constexpr long long kiln__element<const kiln__T> =
    kiln__element<kiln__T> | 1LL << KILN__PARAM_CONST;
template <class kiln__T> constexpr long long kiln__element<volatile kiln__T> = kiln__element<kiln__T>;
template <class kiln__T> constexpr long long kiln__element<const volatile kiln__T> =
    kiln__element<const kiln__T>;
template <class kiln__T, decltype(sizeof 0) kiln__N> constexpr long long kiln__element<kiln__T[kiln__N]> =
    kiln__element<kiln__T>;
template <class kiln__T, decltype(sizeof 0) kiln__N>
constexpr long long kiln__element<const kiln__T[kiln__N]> = kiln__element<const kiln__T>;
template <class kiln__T, decltype(sizeof 0) kiln__N>
constexpr long long kiln__element<volatile kiln__T[kiln__N]> = kiln__element<kiln__T>;

template <class kiln__T> constexpr long long kiln__parameter = kiln__element<kiln__T>;
template <class kiln__T> constexpr long long kiln__parameter<kiln__T *> = kiln__element<kiln__T> |
                                                                          (long long)KILN__PARAM_POINTER
                                                                              << KILN__PARAM_FORM;
template <class kiln__T> constexpr long long kiln__parameter<kiln__T *__restrict__> =
    kiln__parameter<kiln__T *>;
template <class kiln__T, int kiln__N>
constexpr long long kiln__parameter<kiln_view<kiln__T, kiln__N>> = kiln__element<kiln__T> |
                                                                   (long long)KILN__PARAM_VIEW
                                                                       << KILN__PARAM_FORM
                                                                   | (long long)kiln__N << KILN__PARAM_RANK;

template <class kiln__Function> struct kiln__parameters;
template <class... kiln__T> struct kiln__parameters<void (*)(kiln__T...)> {
    using kiln__type =
        kiln__numbers<(kiln__parameter<kiln__T> | (long long)sizeof(kiln__T) << KILN__PARAM_SIZE)...>;
};
template <class... kiln__T> struct kiln__parameters<void (*)(kiln__T...) noexcept>
    : kiln__parameters<void (*)(kiln__T...)> {};

// The question `kiln__signature<decltype(&kernel)>`: one number for each parameter.
template <class kiln__Function> using kiln__signature = typename kiln__parameters<kiln__Function>::kiln__type;
#endif
