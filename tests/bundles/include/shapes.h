#pragma once

typedef struct {
    int scale, offset;
} weights;

static inline int apply(weights w, int x) { return w.scale * x + w.offset; }
