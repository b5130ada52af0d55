// Barriers of a block. A thread that has returned counts as having arrived.
//
// Names: __syncthreads*

KILN__INLINE void __syncthreads(KILN__SITE) {
    kiln__cpu_fiber *self = kiln__self();
    self->site.file = site.file, self->site.line = site.line;
    kiln__wait(self);
}

KILN__INLINE int __syncthreads_count(int predicate, KILN__SITE) {
    kiln__worker->votes += predicate != 0;
    __syncthreads(site);
    return int(kiln__worker->tally);
}

KILN__INLINE int __syncthreads_or(int predicate, KILN__SITE) {
    return __syncthreads_count(predicate, site) != 0;
}
KILN__INLINE int __syncthreads_and(int predicate, KILN__SITE) { return !__syncthreads_or(!predicate, site); }
