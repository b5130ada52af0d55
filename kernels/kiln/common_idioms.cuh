// What C's idioms become in C++; src/source/idioms.c writes the calls. All of it inlines to nothing.
#pragma once

template <class T> using kiln__type = T;

template <class T> struct kiln__unreferenced { using type = T; };
template <class T> struct kiln__unreferenced<T &> { using type = T; };
template <class T> using kiln__typeof = typename kiln__unreferenced<T>::type;

template <class T> struct kiln__unqualified { using type = T; };
template <class T> struct kiln__unqualified<const T> { using type = T; };
template <class T> using kiln__mutable = typename kiln__unqualified<kiln__typeof<T>>::type;

// ---- Designated initialisers ----

// Braces evaluate their items in order.
struct kiln__steps {
    template <class... Step> __device__ constexpr kiln__steps(Step...) {}
};

template <class T, class Fill> __device__ constexpr kiln__mutable<T> kiln__make(Fill fill) {
    kiln__mutable<T> value{};
    fill(value);
    return value;
}

// Becomes whatever type it initialises.
template <class Fill> struct kiln__designation {
    Fill fill;
    template <class T> __device__ constexpr operator T() const { return kiln__make<T>(fill); }
};

template <class Fill> __device__ constexpr kiln__designation<Fill> kiln__designated(Fill fill) {
    return {fill};
}

// Assignment that also takes arrays, and strings that are shorter or lose their NUL.
template <class T, class U> __device__ constexpr void kiln__assign(T &to, const U &from) { to = from; }

template <class T, class U, decltype(sizeof 0) N, decltype(sizeof 0) M>
__device__ constexpr void kiln__assign(T (&to)[N], const U (&from)[M]) {
    const T zero{};
    for (decltype(N) i = 0; i < N; i++) {
        if (i < M)
            kiln__assign(to[i], from[i]);
        else
            kiln__assign(to[i], zero);
    }
}

template <class T, class Fill>
__device__ constexpr void kiln__assign(T &to, const kiln__designation<Fill> &from) {
    const T zero{};
    kiln__assign(to, zero);
    from.fill(to);
}

// ---- Compound literals whose address is taken ----

template <class T> struct kiln__storage { kiln__mutable<T> value; };

template <class T, class U> __device__ inline T &kiln__keep(kiln__storage<T> &storage, const U &literal) {
    kiln__assign(storage.value, literal);
    return storage.value;
}

template <class T> __device__ constexpr T &kiln__lvalue(T &&literal) { return static_cast<T &>(literal); }

// ---- Pointers to void ----

template <class Void> struct kiln__void_pointer {
    Void *address;
    template <class T> __device__ constexpr operator T *() const { return static_cast<T *>(address); }
};

template <class T> struct kiln__pointer_result { using type = T; };
template <> struct kiln__pointer_result<void *> { using type = kiln__void_pointer<void>; };
template <> struct kiln__pointer_result<const void *> { using type = kiln__void_pointer<const void>; };

template <class T> __device__ constexpr typename kiln__pointer_result<T>::type kiln__any_pointer(T value) {
    return {value};
}
