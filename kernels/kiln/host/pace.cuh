// What src/array/emit/lockstep.c gives to a function with a loop. It sees all the function's variables before
// each turn, and so can stop the function, and make a later call go on from there.
//
// Places are template arguments throughout, or the variables would stay in memory.
#pragma once
#include <kiln/host/lanes.cuh>

struct float2;
struct float4;
struct double2;
struct double3;
struct double4;

namespace kiln::host {

// A variable that only the loop's step should change, by one; and one that nothing in the loop should change.
// The compiler can see when these are the same for all elements.
template <class T> struct counts { T &value; };
template <class T> struct stays { T &value; };
template <class T> KILN_INLINE counts<T> counter(T &value) { return {value}; }
template <class T> KILN_INLINE stays<T> steady(T &value) { return {value}; }

// How a variable of type T is taken apart.
template <class T> struct parts_of {
    using leaf = T;
    // What might hold an address cannot be carried to another call. It is held, to see that it stays the
    // same.
    static constexpr bool is_carried = is_number<T> || alignof(T) < sizeof(void *) ||
                                       is_one_of<T, float2, float4, double2, double3, double4>;
    static constexpr int size = is_one_of<T, float2, float4> ? 4 : alignof(T) < 8 ? alignof(T) : 8;
    static constexpr int carried = is_carried ? sizeof(T) / size : 0,
                         held = is_carried ? 0 : sizeof(T) / size;
};
template <class T, size_t N> struct parts_of<T[N]> : parts_of<T> {
    static constexpr int carried = N * parts_of<T>::carried, held = N * parts_of<T>::held;
};
// A constant number is carried to save working it out again. Any other may lie in read-only memory.
template <class T> struct parts_of<const T> : parts_of<T> {
    static constexpr int carried = is_number<T>, held = 0;
};
template <class T, size_t N> struct parts_of<const T[N]> : parts_of<T> {
    static constexpr int carried = 0, held = 0;
};
template <class T> struct parts_of<T &> : parts_of<T> {};
template <class T> struct parts_of<counts<T>> : parts_of<T> { static constexpr int held = 1; };
template <class T> struct parts_of<stays<T>> : parts_of<T> { static constexpr int carried = 0, held = 1; };

struct loop_state {
    static constexpr int words = 24, wides = 12, helds = 24;
    unsigned word[words];
    unsigned long long wide[wides], held[helds];
    int went; // the loop was reached, or the turn was whole
};

enum class phase {
    plain,
    collect, // up to the loop
    turn,
    finish // from the last whole turn to the end
};

struct pace {
    phase now;
    loop_state *state;
    long long turns;
    bool entered = false;

    KILN_INLINE bool is_turn() const { return now == phase::turn; }
    KILN_INLINE bool stops() const { return now == phase::collect || now == phase::turn; }

    template <class... V> KILN_INLINE bool goes_on(V &&...variables) {
        if constexpr ((words_in<V> + ...) > loop_state::words || (wides_in<V> + ...) > loop_state::wides ||
                      (parts_of<V>::held + ...) > loop_state::helds) {
            return !stops();
        } else {
            if (now == phase::plain || (now == phase::finish && entered))
                return true;
            if (now != phase::collect && !entered)
                return entered = visit<enter, 0, 0, 0>(variables...);
            if (now == phase::collect || visit<compare, 0, 0, 0>(variables...))
                state->went = visit<leave, 0, 0, 0>(variables...);
            return false;
        }
    }

  private:
    enum action { enter, compare, leave };
    template <class V> static constexpr int words_in = parts_of<V>::size < 8 ? parts_of<V>::carried : 0;
    template <class V> static constexpr int wides_in = parts_of<V>::size < 8 ? 0 : parts_of<V>::carried;

    template <action, int, int, int> KILN_INLINE bool visit() { return true; }
    template <action A, int Word, int Wide, int Held, class V, class... Rest>
    KILN_INLINE bool visit(V &variable, Rest &...rest) {
        return act<A, (parts_of<V>::size == 8 ? Wide : Word), Held>(variable) &
               visit<A, Word + words_in<V>, Wide + wides_in<V>, Held + parts_of<V>::held>(rest...);
    }

    template <int Part, class T> KILN_INLINE static auto part(const T &value) {
        unsigned_of<parts_of<T>::size> bits;
        __builtin_memcpy(&bits, (const char *)&value + Part * sizeof bits, sizeof bits);
        return bits;
    }

    template <action A, int Place, int Part = 0, class T> KILN_INLINE void carry(T &value) {
        if constexpr (A != compare && Part < parts_of<T>::carried) {
            constexpr bool is_wide = parts_of<T>::size == 8;
            auto &place =
                ((pick<is_wide, unsigned long long, unsigned> *)(is_wide ? (void *)state->wide
                                                                         : state->word))[Place + Part];
            using Leaf = typename parts_of<T>::leaf;
            if constexpr (A == leave && is_same<const T, const bool>) {
                place = value;
            } else if constexpr (A == leave) {
                place = part<Part>(value);
            } else if constexpr (is_same<const T, const bool>) {
                const_cast<bool &>(value) = place != 0;
            } else if constexpr (is_number<Leaf> && !is_short_float<Leaf>) {
                const auto bits = unsigned_of<sizeof(Leaf)>(place);
                ((Leaf *)&value)[Part] = kiln__load<Leaf>(&bits);
            } else {
                const auto bits = unsigned_of<parts_of<T>::size>(place);
                __builtin_memcpy((char *)&value + Part * sizeof bits, &bits, sizeof bits);
            }
            carry<A, Place, Part + 1>(value);
        }
    }

    // Whether the turn has left it as it was. If not, the turn does not count.
    template <action A, int Held, int Count, int Part = 0, class T> KILN_INLINE bool hold(const T &value) {
        if constexpr (A == leave || Part == Count) {
            return true;
        } else {
            if constexpr (A == enter)
                state->held[Held + Part] = part<Part>(value);
            return (state->held[Held + Part] == part<Part>(value)) & hold<A, Held, Count, Part + 1>(value);
        }
    }

    template <action A, int Place, int Held, class T> KILN_INLINE bool act(T &value) {
        carry<A, Place>(value);
        return hold<A, Held, parts_of<T>::held>(value);
    }

    template <action A, int, int Held, class T> KILN_INLINE bool act(stays<T> &v) {
        return hold<A, Held, 1>(v.value);
    }

    template <action A, int Place, int Held, class T> KILN_INLINE bool act(counts<T> &v) {
        if (A == enter && is_turn())
            v.value += T(turns);
        else
            carry<A, Place>(v.value);
        return hold<A, Held, 1>(T(v.value - (A == compare)));
    }
};

} // namespace kiln::host
