// The questions that kiln_define asks about a type. src/runtime/definitions_probe.c reads the answers.
#pragma once
#include <kiln/questions.cuh>

// Numbers the types that the host knows, from 1; 0 is none of them. Each is a specialisation, which a
// compiler finds without a search. Of two names for one type the first counts, and the second specialises a
// stand-in.
template <class> struct kiln__known;
template <class kiln__T, int, class = void> struct kiln__if_new { using kiln__type = kiln__T; };
template <class kiln__T, int kiln__N>
struct kiln__if_new<kiln__T, kiln__N, decltype(void(sizeof(kiln__known<kiln__T>)))> {
    using kiln__type = kiln__numbers<kiln__N>;
};
#define KILN__KNOWN(number, type)                                                                            \
    template <> struct kiln__known<kiln__if_new<type, number>::kiln__type> {                                 \
        static constexpr long long kiln__value = number;                                                     \
    };
template <class, class = void> constexpr long long kiln__index = 0;
template <class kiln__T>
constexpr long long kiln__index<kiln__T, decltype(void(sizeof(kiln__known<kiln__T>)))> =
    kiln__known<kiln__T>::kiln__value;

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
template <class kiln__T, long long kiln__Offset = 0, class = void> struct kiln__layout {
    using kiln__answer = kiln__numbers<>;
};
template <class kiln__T, long long kiln__Offset>
struct kiln__layout<kiln__T, kiln__Offset, decltype(void(sizeof(kiln__T[1])))> {
    using kiln__Element = typename kiln__bare<kiln__T>::kiln__type;
    using kiln__answer =
        kiln__numbers<kiln__element_kind_of<kiln__Element>, sizeof(kiln__Element), alignof(kiln__T),
                      __is_enum(kiln__Element), kiln__index<kiln__Element>,
                      kiln__is_array<kiln__T> ? sizeof(kiln__T) / sizeof(kiln__Element) : 0, kiln__Offset>;
};

// clang-format off
#define KILN__FIELD_QUESTION(question, field)                                                                 \
    template <class kiln__T, class = void> struct question : kiln__layout<void> {};                           \
    template <class kiln__T> struct question<kiln__T, decltype(void(&((kiln__T *)0)->field))> {               \
        static constexpr long long kiln__offset = KILN__OFFSETOF(kiln__T, field);                             \
        using kiln__answer =                                                                                  \
            typename kiln__layout<decltype(kiln__T::field), kiln__offset>::kiln__answer;                      \
    };
// clang-format on
