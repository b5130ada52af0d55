// A map whose function has a loop. No compiler makes vector code around such a loop, so a batch of elements
// takes its turns in lockstep, and each turn is a vector loop over the batch.
//
// The function is called up to its loop, then once for each turn, and last from there to its end. A turn that
// leaves the loop, in whatever way, is forgotten, and that last call takes it again.
#pragma once
#include <kiln/host/map.cuh>
#include <kiln/host/pace.cuh>

#define KILN_STEADY_BRANCHES 1 // the device picks compiler flags that suit them

namespace kiln::host {

constexpr int batch = 64, batch_step = 16, few_turns = 3, most_skipped = 15;

#if defined __clang__ || __GNUC__ < 11
constexpr bool lockstep_pays = false; // these keep the state in memory, and are several times slower for it
#else
constexpr bool lockstep_pays = true;
#endif

struct batch_state {
    alignas(64) unsigned word[loop_state::words][batch];
    unsigned long long wide[loop_state::wides][batch];
    int going[batch];
};

// Where S::together, all take a turn or none does, so that it needs no mask and can share its loads.
template <class S> struct lockstep {
    using index = typename S::index;
    const typename S::Args &a;
    batch_state &all;
    index row, first, count;

    // All of the state goes in and out, with no mask. The compiler drops what the function leaves alone.
    template <phase Now, int... Word, int... Wide>
    KILN_INLINE void call(index lane, long long turns, numbers<Word...>, numbers<Wide...>) const {
        loop_state one;
        one.went = 0;
        if constexpr (Now != phase::plain) {
            ((one.word[Word] = all.word[Word][lane]), ...);
            ((one.wide[Wide] = all.wide[Wide][lane]), ...);
        }
        typename S::template Loaded<1> in;
        S::load(a, in, row, first + lane);
        if constexpr (Now == phase::plain || Now == phase::finish) {
            S::compute(a, in, row, first + lane, pace{Now, &one, turns});
        } else {
            if (Now == phase::collect || S::together || all.going[lane])
                S::approach(a, in, row, first + lane, pace{Now, &one, turns});
            ((all.word[Word][lane] = one.word[Word]), ...);
            ((all.wide[Wide][lane] = one.wide[Wide]), ...);
            all.going[lane] = one.went;
        }
    }

    template <phase Now> KILN_INLINE void call(index lane, long long turns = 0) const {
        call<Now>(lane, turns, counting<loop_state::words>(), counting<loop_state::wides>());
    }

    // The last few elements are quicker alone.
    KILN_INLINE bool enough_go_on(index whole) const {
        int sum = 0;
        KILN_SERIAL for (index i = 0; i < whole; i++) sum += all.going[i];
        return S::together ? sum == whole : sum > 2;
    }

    // Returns the turns that were taken. With none, the elements are still to do.
    KILN_INLINE long long run() const {
        const index whole = count & -batch_step; // it is that already, but the compiler must see so
        each_lane(0, whole, [&](index i) { call<phase::collect>(i); });
        long long turns = 0;
        KILN_SERIAL for (; enough_go_on(whole); turns++)
            each_lane(0, whole, [&](index i) { call<phase::turn>(i, turns); });
        KILN_SERIAL for (index i = 0; turns && i < whole; i++) call<phase::finish>(i);
        return turns;
    }
};

// After a batch with few turns, more and more of the next ones go the plain way.
template <class S> KILN_INLINE void map_lockstep(const typename S::Args &shared_args) {
    using index = typename S::index;
    const typename S::Args a = shared_args;
    const rectangle<S> task(a);
    batch_state all;
    int to_skip = 0, patience = 0;
    KILN_SERIAL for (index row = task.top; row < task.bottom; row++) {
        KILN_SERIAL for (index first = task.left, count; first < task.right; first += count) {
            count = least<index>(task.right - first, batch);
            count &= count < batch_step ? -1 : -batch_step;
            const lockstep<S> elements = {a, all, row, first, count};
            long long turns = 0;
            if (lockstep_pays && count >= batch_step && to_skip-- == 0) {
                turns = elements.run();
                to_skip = patience = turns > few_turns ? 0 : least(2 * patience + 1, most_skipped);
            }
            if (turns == 0)
                each_lane(0, count, [&](index i) { elements.template call<phase::plain>(i); });
        }
    }
}

} // namespace kiln::host
