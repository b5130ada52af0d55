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

template <class kiln__T> constexpr long long kiln__members = 0;

#ifndef KILN__NO_MEMBERS
// A struct's members show in what can initialise it: each kiln__number converts to one class of number alone.
// Its deleted conversion stops the list at a member whose constructor would take anything.
template <class kiln__T, class = void> constexpr int kiln__class_of = 0;
template <class kiln__T> constexpr int kiln__class_of<kiln__T, decltype(void(sizeof(kiln__T[1])))> =
    kiln__kind_of<kiln__T>::kiln__value == KILN__ELEMENT_RECORD
        ? -!__is_aggregate(kiln__T)
        : (int)KILN__MEMBER_CLASS(kiln__kind_of<kiln__T>::kiln__value == KILN__ELEMENT_REAL ||
                                      kiln__kind_of<kiln__T>::kiln__value == KILN__ELEMENT_BRAIN,
                                  sizeof(kiln__T));
template <int kiln__Class> struct kiln__number {
    template <class kiln__T, char (*)[kiln__class_of<kiln__T> == kiln__Class] = nullptr>
    operator kiln__T() &&;
    template <class kiln__T, int (*)[kiln__class_of<kiln__T> == -1] = nullptr> operator kiln__T() && = delete;
};

// The classes after those in the list. Each try is costly, so the guess starts as the last member's class.
template <class kiln__T, class kiln__List, int kiln__Guess, int kiln__Tries, class = void>
constexpr long long kiln__classes =
    kiln__classes<kiln__T, kiln__List, (kiln__Guess + 3) % 7 + 1, kiln__Tries - 1>;
template <class kiln__T, class kiln__List, int kiln__Guess>
constexpr long long kiln__classes<kiln__T, kiln__List, kiln__Guess, 0> = 0;
template <class kiln__T, long long... kiln__N, int kiln__Guess, int kiln__Tries>
constexpr long long kiln__classes<kiln__T, kiln__numbers<kiln__N...>, kiln__Guess, kiln__Tries,
                                  decltype(void(sizeof(char[kiln__Tries])),
                                           void(kiln__T{kiln__number<kiln__N>()...,
                                                        kiln__number<kiln__Guess>()}))> =
    kiln__Guess |
    kiln__classes<kiln__T, kiln__numbers<kiln__N..., kiln__Guess>, kiln__Guess, sizeof...(kiln__N) + 1 == KILN__LISTED_MEMBERS ? 0 : 7> << KILN__MEMBER_BITS;

// What looks like a vector type is left out, since kernels often read any struct of 16 bytes as a float4.
template <class kiln__T, long long = kiln__element<kiln__T> & 15> constexpr long long kiln__record = 0;
template <class kiln__T> constexpr long long kiln__record<kiln__T, KILN__ELEMENT_RECORD> =
    kiln__classes<kiln__T, kiln__numbers<>, KILN__MEMBER_CLASS(true, 4),
                  __is_aggregate(kiln__T) && !__is_union(kiln__T) && sizeof(kiln__T) <= 1024 &&
                          !(kiln__member_x<kiln__T> && alignof(kiln__T) == sizeof(kiln__T))
                      ? 7
                      : 0>;
template <class kiln__T> constexpr long long kiln__members<kiln__T *> = kiln__record<kiln__T>;
template <class kiln__T> constexpr long long kiln__members<kiln__T *__restrict__> = kiln__record<kiln__T>;
template <class kiln__T, int kiln__N> constexpr long long kiln__members<kiln_view<kiln__T, kiln__N>> =
    kiln__record<kiln__T>;
#endif

template <class kiln__Function> struct kiln__parameters;
template <class... kiln__T> struct kiln__parameters<void (*)(kiln__T...)> {
    using kiln__type =
        kiln__numbers<(kiln__parameter<kiln__T> | (long long)sizeof(kiln__T) << KILN__PARAM_SIZE)...,
                      (KILN__ELEMENT_MEMBERS | kiln__members<kiln__T> << KILN__PARAM_X_KIND)...>;
};
template <class... kiln__T> struct kiln__parameters<void (*)(kiln__T...) noexcept>
    : kiln__parameters<void (*)(kiln__T...)> {};

// The question `kiln__signature<decltype(&kernel)>`: the numbers of kiln/signature.h.
template <class kiln__Function> using kiln__signature = typename kiln__parameters<kiln__Function>::kiln__type;
#endif
