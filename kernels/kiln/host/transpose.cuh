// A map on the CPU with loads that run across the rows. Those are made a tile at a time in their own order,
// the tile is turned over in the nearest cache, and the rest runs along the rows.
#pragma once
#include <kiln/host/map.cuh>

namespace kiln::host {

// Deals the four quarters out in turn, which a compiler does with vector shuffles. It moves the top two bits
// of each word's position to the bottom.
template <int N, class Word> KILN_INLINE void interleave(Word (&to)[N], const Word (&from)[N]) {
    each_lane(0, N / 4, [&](int i) {
        for (int k = 0; k < 4; k++)
            to[4 * i + k] = from[k * (N / 4) + i];
    });
}

template <class S> KILN_INLINE void transpose(const typename S::Args &shared_args) {
    using index = typename S::index;
    using Across = typename S::template Across<1>;
    constexpr int height = S::tile_rows, width = 64, bytes = sizeof(Across);
    constexpr bool shuffles = bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
    using Word = pick<shuffles, unsigned_of<bytes>, Across>;
    typename S::Args a = shared_args;
    const rectangle<S> task(a);
    KILN_IN_LINES(Word) loaded[height * width], turned[shuffles ? height * width : 1];

    KILN_SERIAL for (index left = task.left; left < task.right; left += width) {
        KILN_SERIAL for (index top = task.top; top < task.bottom; top += height) {
            const int columns = int(least<index>(task.right - left, width)),
                      rows = int(least<index>(task.bottom - top, height));
            KILN_SERIAL for (index x = 0; x < columns; x++) {
                each_lane(0, rows, [&](index y) {
                    Across across;
                    Word word;
                    S::load_across(a, across, top + y, left + x);
                    __builtin_memcpy((void *)&word, &across, bytes);
                    loaded[x * height + y] = word;
                });
            }
            if constexpr (shuffles) {
                interleave(turned, loaded);
                interleave(loaded, turned);
                interleave(turned, loaded);
            }
            KILN_SERIAL for (index y = 0; y < rows; y++) {
                make_columns<S>(a, top + y, left, left + columns, [&](index from, index to) {
                    each_lane(from - left, to - left, [&](index x) {
                        typename S::template Loaded<1> in;
                        Word word = shuffles ? turned[y * width + x] : loaded[x * height + y];
                        __builtin_memcpy((void *)&in.across, &word, bytes);
                        S::load(a, in, top + y, left + x);
                        S::compute(a, in, top + y, left + x);
                    });
                });
            }
        }
    }
    end_streaming<S>();
}

} // namespace kiln::host
