// A check in a loop over threads would keep it from becoming vector code. So where a kernel's views agree on
// their last extents, the threads well inside those get a loop of their own, which tells the views where it
// is. An index that is the thread's own, or near it, is then known to be good, and its check folds away.
#pragma once

// Once told, each index is its margin away from both ends of its extent.
struct kiln__axis {
    long long index, extent;
};
static __thread kiln__axis kiln__along_x, kiln__along_y, kiln__along_z;
static __thread bool kiln__is_told;

struct kiln__interior {
    static constexpr int margins[] = {8, 2, 2};

    // Along x, y and z, which are a view's axes from the last. -1 is for none yet, and 0 for a disagreement.
    long long extents[3] = {-1, -1, -1};

    bool holds(int place, int index) const {
        return extents[place] < 0 || (index >= margins[place] && index < extents[place] - margins[place]);
    }

    // The loop starts past the margin by itself.
    int end_of_row(int last, int y, int z) const {
        const long long end = holds(1, y) && holds(2, z) ? extents[0] - margins[0] : 0;
        return end < last ? int(end) : last;
    }

    void tell(int x, int y, int z) const {
        kiln__along_x = {x, extents[0]}, kiln__along_y = {y, extents[1]}, kiln__along_z = {z, extents[2]};
        kiln__is_told = true;
    }

    static void forget() { kiln__is_told = false; }

    static bool vouches_for(long long index, long long extent, int place) {
        const auto covers = [=](kiln__axis known, unsigned margin) {
            return extent == known.extent && (unsigned long long)index - known.index + margin <= 2 * margin;
        };
        return kiln__is_told && ((place == 0 && covers(kiln__along_x, margins[0])) ||
                                 (place == 1 && covers(kiln__along_y, margins[1])) ||
                                 (place == 2 && covers(kiln__along_z, margins[2])));
    }
};

template <class...> struct kiln__interior_for { using type = kiln__interior; };
template <class T, int Rank> constexpr bool kiln__is_view<kiln_view<T, Rank>> = Rank > 0;

template <class T> void kiln__agree(const T &, kiln__interior &) {}
template <class T, int Rank> void kiln__agree(const kiln_view<T, Rank> &view, kiln__interior &interior) {
    for (int place = 0; place < Rank && place < 3; place++) {
        long long &extent = interior.extents[place];
        extent = extent < 0 || extent == view.dims[Rank - 1 - place] ? view.dims[Rank - 1 - place] : 0;
    }
}

// The same argument, but the compiler can see that its extents are the interior's.
template <class T> const T &kiln__agreed(const T &argument, const kiln__interior &) { return argument; }
template <class T, int Rank>
kiln_view<T, Rank> kiln__agreed(kiln_view<T, Rank> view, const kiln__interior &interior) {
    for (int place = 0; place < Rank && place < 3; place++)
        view.dims[Rank - 1 - place] = interior.extents[place];
    return view;
}
