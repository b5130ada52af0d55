// Loads and stores with cache hints, and the C library's memory functions.
//
// Names: __ldg __ldca __ldcg __ldcs __ldlu __ldcv __stwb __stcg __stcs __stwt memcpy memset malloc free
// alloca new delete kiln__dynamic_shared

extern "C" {
void *memcpy(void *, const void *, size_t) noexcept;
void *memset(void *, int, size_t) noexcept;
void *malloc(size_t) noexcept;
void free(void *) noexcept;
}
inline void *operator new(size_t, void *place) noexcept { return place; }
inline void *operator new[](size_t, void *place) noexcept { return place; }
void *operator new(size_t bytes) { return malloc(bytes); }
void *operator new[](size_t bytes) { return malloc(bytes); }
void operator delete(void *memory) noexcept { free(memory); }
void operator delete[](void *memory) noexcept { free(memory); }
void operator delete(void *memory, size_t) noexcept { free(memory); }
void operator delete[](void *memory, size_t) noexcept { free(memory); }
#define alloca(bytes) __builtin_alloca(bytes)

template <class T> T __ldg(const T *at) { return *at; }
template <class T> T __ldca(const T *at) { return *at; }
template <class T> T __ldcs(const T *at) { return *at; }
template <class T> T __ldlu(const T *at) { return *at; }
template <class T> void __stwb(T *at, kiln__same<T> value) { *at = value; }
template <class T> void __stcs(T *at, kiln__same<T> value) { *at = value; }

// These pass the GPU's first cache, so kernels use them to talk to other blocks.
template <class T> T __ldcg(const T *at) { return __atomic_signal_fence(__ATOMIC_SEQ_CST), *at; }
template <class T> T __ldcv(const T *at) { return __ldcg(at); }
template <class T> void __stcg(T *at, kiln__same<T> value) {
    *at = value;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}
template <class T> void __stwt(T *at, kiln__same<T> value) { __stcg(at, value); }

// Each `extern __shared__` array becomes a reference, which is bound to one of these.
struct kiln__dynamic_shared {
    template <class T> operator T &() const { return *(T *)kiln__worker->shared; }
};
