// How a thread lets the others of its block run: the step that barriers, warp calls and polling loops share.
//
// Names: KILN__SITE kiln__self kiln__poll __nanosleep __threadfence*

// The compiler may not move an access across a wait, even through a restricted pointer. Only clang would.
#ifdef __clang__
#undef KILN__UNIQUE
#define KILN__UNIQUE
#endif

#define KILN__INLINE static inline __attribute__((always_inline))
#define KILN__SITE kiln__cpu_site site = {__builtin_FILE(), __builtin_LINE()}

KILN__INLINE kiln__cpu_fiber *kiln__self() {
    kiln__cpu_worker *w = kiln__worker;
    if (__builtin_expect(!w->current, 0)) {
        kiln__has_waited = true;
        w->at[0] = blockIdx.x;
        w->current = w->split(w, threadIdx.x, threadIdx.y, threadIdx.z);
    }
    return w->current;
}

KILN__INLINE kiln__cpu_fiber *kiln__wait(kiln__cpu_fiber *self) {
    kiln__cpu_fiber *next = self->next;
    if (__builtin_expect(!next, 0))
        next = kiln__worker->schedule(kiln__worker);
    self = kiln__cpu_switch(self, next);
    kiln__worker->current = self;
    threadIdx = {self->index[0], self->index[1], self->index[2]};
    return self;
}

__attribute__((noinline, cold, unused)) static void kiln__yield() {
    kiln__cpu_fiber *self = kiln__self();
    kiln__worker->warps[self->rank / 32].polling |= 1U << self->rank % 32;
    kiln__worker->irregular = 1;
    kiln__wait(self);
    kiln__idle_polls = 0;
}

// Called on each step that a thread might repeat until another has acted.
KILN__INLINE void kiln__poll() {
    if (__builtin_expect(++kiln__idle_polls >= 256, 0))
        kiln__yield();
}

inline void __nanosleep(unsigned) { kiln__yield(); }

// A block's threads share one core, so among them it is enough to stop the compiler.
inline void __threadfence_block() {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    kiln__poll();
}
inline void __threadfence() {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    kiln__poll();
}
inline void __threadfence_system() { __threadfence(); }
