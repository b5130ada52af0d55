// The questions that kiln_define asks about a type. src/runtime/definitions_probe.c reads the answers.
#pragma once
#include <kiln/questions.cuh>

// Each pair of types is compared, and the compiler's own test needs no instance for each.
#ifdef __has_builtin
#if __has_builtin(__is_same)
#define KILN__IS_SAME(a, b) __is_same(a, b)
#endif
#endif
#ifndef KILN__IS_SAME
template <class, class> constexpr bool kiln__is_same = false;
template <class kiln__T> constexpr bool kiln__is_same<kiln__T, kiln__T> = true;
#define KILN__IS_SAME(a, b) kiln__is_same<a, b>
#endif

// Counts from 1 through the types that the host knows; 0 is none of them.
template <class... kiln__Known> struct kiln__known_types {
    template <class kiln__T> static constexpr long long kiln__index() {
        constexpr bool same[] = {KILN__IS_SAME(kiln__T, kiln__Known)...};
        for (unsigned i = 0; i < sizeof...(kiln__Known); i++)
            if (same[i])
                return i + 1;
        return 0;
    }
};

// A type without its qualifiers and array bounds.
template <class kiln__T> struct kiln__bare { using kiln__type = kiln__T; };
template <class kiln__T> struct kiln__bare<const kiln__T> : kiln__bare<kiln__T> {};
template <class kiln__T> struct kiln__bare<volatile kiln__T> : kiln__bare<kiln__T> {};
template <class kiln__T> struct kiln__bare<const volatile kiln__T> : kiln__bare<kiln__T> {};
template <class kiln__T, decltype(sizeof 0) kiln__N> struct kiln__bare<kiln__T[kiln__N]>
    : kiln__bare<kiln__T> {};
template <class kiln__T, decltype(sizeof 0) kiln__N> struct kiln__bare<const kiln__T[kiln__N]>
    : kiln__bare<kiln__T> {};
template <class kiln__T, decltype(sizeof 0) kiln__N> struct kiln__bare<volatile kiln__T[kiln__N]>
    : kiln__bare<kiln__T> {};

template <class kiln__T, class = void> constexpr bool kiln__is_array = true;
template <class kiln__T> constexpr bool kiln__is_array<kiln__T, decltype(void((kiln__T(*)())0))> = false;

// Compilers differ on the sign of a plain enum. Here it is signed on every device, as its constants are in C.
template <class kiln__T, class = void>
constexpr long long kiln__element_kind_of = __is_enum(kiln__T) ? KILN__ELEMENT_SIGNED
                                                               : kiln__kind_of<kiln__T>::kiln__value;
template <class kiln__T> constexpr long long kiln__element_kind_of<kiln__T, decltype(void(kiln__T{0}))> =
    kiln__kind_of<kiln__T>::kiln__value;

// The answer is empty for a type that is incomplete, and for a field that is absent or has no address.
template <class kiln__Known, class kiln__T, long long kiln__Offset = 0, class = void> struct kiln__layout {
    using kiln__answer = kiln__numbers<>;
};
template <class kiln__Known, class kiln__T, long long kiln__Offset>
struct kiln__layout<kiln__Known, kiln__T, kiln__Offset, decltype(void(sizeof(kiln__T[1])))> {
    using kiln__Element = typename kiln__bare<kiln__T>::kiln__type;
    using kiln__answer =
        kiln__numbers<kiln__element_kind_of<kiln__Element>, sizeof(kiln__Element), alignof(kiln__T),
                      __is_enum(kiln__Element), kiln__Known::template kiln__index<kiln__Element>(),
                      kiln__is_array<kiln__T> ? sizeof(kiln__T) / sizeof(kiln__Element) : 0, kiln__Offset>;
};

// clang-format off
#define KILN__FIELD_QUESTION(question, field)                                                                 \
    template <class kiln__T, class = void> struct question : kiln__layout<void, void> {};                     \
    template <class kiln__T> struct question<kiln__T, decltype(void(&((kiln__T *)0)->field))> {               \
        static constexpr long long kiln__offset = KILN__OFFSETOF(kiln__T, field);                             \
        using kiln__answer =                                                                                  \
            typename kiln__layout<kiln__known, decltype(kiln__T::field), kiln__offset>::kiln__answer;         \
    };
// clang-format on
