// The part of the CPU's prelude that every unit gets: CUDA's keywords and built-in variables, and the loops
// that run a kernel. Each other part lists the names that it defines, and goes only to units that use one.

#define __KILN_CPU__ 1
#define __CUDACC__ 1
#define __CUDA_ARCH__ 700 // the first whose lanes run on their own, as fibers do

#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __shared__ thread_local
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define KILN__UNIQUE __restrict__ // takes its place in the user's text
#define NULL __null

#ifdef __clang__
#define __forceinline__ __attribute__((always_inline))
#define KILN__EXPORT __attribute__((visibility("default")))
// clang would take a promise of independence to cover each thread's local arrays too.
#define KILN__INDEPENDENT
#else
#define __forceinline__ // `flatten` inlines all that a kernel calls
#define __builtin_assume(fact) ((fact) ? void() : __builtin_unreachable())
#define KILN__EXPORT __attribute__((visibility("default"), externally_visible))
#define KILN__INDEPENDENT _Pragma("GCC ivdep")
#endif
#define __assume(fact) __builtin_assume(fact)

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

struct uint3 {
    unsigned x, y, z;
};
struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

// Nothing outside the module can reach these, so in a loop without calls they live in registers.
static __thread uint3 threadIdx, blockIdx;
static __thread dim3 blockDim(0, 0, 0), gridDim(0, 0, 0);
// LeakSanitizer crashes on thread-local memory that starts 16 bytes into a page, so the whole is aligned.
alignas(64) static __thread kiln__cpu_worker *kiln__worker;
static __thread bool kiln__has_waited;
static __thread unsigned kiln__idle_polls, kiln__has_turns, *kiln__bound;
static __thread unsigned long long kiln__round;
constexpr int warpSize = 32;

static void kiln__attach(kiln__cpu_worker *w) {
    *(kiln__cpu_worker *volatile *)&kiln__worker = w;
    kiln__has_turns = 0; // a fault may have left it set
}

[[noreturn]] __attribute__((always_inline)) inline void kiln__stop(const char *what, kiln__cpu_site site) {
    const unsigned thread[] = {threadIdx.x, threadIdx.y, threadIdx.z};
    kiln__worker->at[0] = blockIdx.x;
    kiln__worker->fail(kiln__worker, thread, what, site);
    __builtin_unreachable();
}

#ifdef KILN__CHECKS_RETURNS
// -fsanitize=return calls this with the function's file and line.
extern "C" __attribute__((used)) void __ubsan_handle_missing_return(void *site) {
    kiln__stop("the function ended without returning a value", *(kiln__cpu_site *)site);
}
#endif

template <class T> struct kiln__identity { using type = T; };
template <class T> using kiln__same = typename kiln__identity<T>::type;

// NVRTC has these built in.
namespace std {
template <class T> class initializer_list {
    const T *first = nullptr;
    size_t count = 0;
    constexpr initializer_list(const T *first, size_t count) : first(first), count(count) {}

  public:
    using value_type = T;
    constexpr initializer_list() = default;
    constexpr size_t size() const { return count; }
    constexpr const T *begin() const { return first; }
    constexpr const T *end() const { return first + count; }
};
template <class T> struct kiln__referred { using type = T; };
template <class T> struct kiln__referred<T &> { using type = T; };
template <class T> struct kiln__referred<T &&> { using type = T; };
template <class T> constexpr typename kiln__referred<T>::type &&move(T &&value) noexcept {
    return static_cast<typename kiln__referred<T>::type &&>(value);
}
template <class T> constexpr T &&forward(typename kiln__referred<T>::type &value) noexcept {
    return static_cast<T &&>(value);
}
} // namespace std

// A kernel that takes views has a second loop, for the threads well inside them. See kiln/cpu/interior.cuh.
template <class T> constexpr bool kiln__is_view = false;
template <class...> struct kiln__interior_for;

// Reads a T from bytes of any alignment.
template <class T> T kiln__load(const void *bytes) {
    if constexpr (kiln__is_view<T>) // gcc would load it as one wide integer, and pick that apart in the loop
        return *(const T *)bytes;
    union holder {
        T value;
        holder() {}
    } held;
    __builtin_memcpy((void *)&held, bytes, sizeof(T));
    return held.value;
}

template <class T, T...> struct kiln__sequence {};
#ifdef __clang__
template <int N> using kiln__indices = __make_integer_seq<kiln__sequence, int, N>;
#else
template <int N> using kiln__indices = kiln__sequence<int, __integer_pack(N)...>;
#endif
template <class... A> kiln__indices<sizeof...(A)> kiln__indices_of(void (*)(A...));
template <class... A> auto kiln__plain(void (*)(A...)) -> void (*)(A...);

#define KILN__RUN_THREAD(...)                                                                                \
    blockIdx.x = block, blockDim.x = width;                                                                  \
    threadIdx.x = i - base, threadIdx.y = y, threadIdx.z = z;                                                \
    kiln__idle_polls = 0;                                                                                    \
    kiln__bound = nullptr;                                                                                   \
    kiln__has_waited = false;                                                                                \
    Kernel(__VA_ARGS__);                                                                                     \
    if (kiln__has_waited)                                                                                    \
        return;

template <auto Kernel, class = decltype(kiln__plain(Kernel)), class = decltype(kiln__indices_of(Kernel))>
struct kiln__runner;

template <auto Kernel, class... A, int... I>
struct kiln__runner<Kernel, void (*)(A...), kiln__sequence<int, I...>> {
    __attribute__((always_inline)) static void enter(kiln__cpu_worker *w) {
        kiln__round = w->round;
        gridDim.x = w->grid[0], gridDim.y = w->grid[1], gridDim.z = w->grid[2];
        blockDim.x = w->block[0], blockDim.y = w->block[1], blockDim.z = w->block[2];
        blockIdx = {w->at[0], w->at[1], w->at[2]};
    }

    __attribute__((always_inline)) static void leave(kiln__cpu_worker *w) {
        w->has_turns |= kiln__has_turns;
        kiln__has_turns = 0;
    }

    __attribute__((always_inline)) static void call(kiln__cpu_worker *w, uint3 thread) {
        enter(w);
        threadIdx = thread;
        kiln__idle_polls = 0;
        kiln__bound = w->bound;
        Kernel(kiln__load<A>(w->args[I])...);
        leave(w);
    }

    // The only way to run a kernel that has no loop.
    __attribute__((flatten)) static void thread(kiln__cpu_worker *w, unsigned x, unsigned y, unsigned z) {
        call(w, {x, y, z});
    }

    // Beside a loop: for fibers, for the first threads of a row, and for the far end of a huge grid.
    __attribute__((noinline)) static void spare_thread(kiln__cpu_worker *w, unsigned x, unsigned y,
                                                       unsigned z) {
        call(w, {x, y, z});
    }

    // Where the kernel cannot wait, the test of kiln__has_waited folds away and the inner loop is plain C. It
    // counts the index that kernels work out, so that the compiler can end it at a guard such as `i < n`. It
    // starts past `margin`, so that a stencil's guard on the other side folds away.
    __attribute__((always_inline)) static void loop(kiln__cpu_worker *w, A... args) {
        constexpr int margin = 8;
        enter(w);
        const unsigned width = blockDim.x, height = blockDim.y, depth = blockDim.z, end = w->end;
        __builtin_assume(width >= 1 && width <= 1024);
        unsigned block = blockIdx.x, y = 0, z = 0;
        do {
            const unsigned base = block * width;
            __builtin_assume(block < KILN__CPU_LOOP_BLOCKS);
            __builtin_assume(base <= KILN__CPU_LOOP_THREADS);
            const int last = int(base) + int(width);
            for (int i = base; __builtin_expect(i < margin, 0) && i < last; i++) {
                w->at[0] = block;
                spare_thread(w, i - base, y, z);
                if (w->current)
                    return;
            }
            int first = int(base) < margin ? margin : int(base);
            if constexpr ((kiln__is_view<A> || ...)) {
                typename kiln__interior_for<A...>::type interior;
                (kiln__agree(args, interior), ...);
                const unsigned row = w->at[1], layer = w->at[2];
                const int end_x = interior.end_of_row(last, int(row * height + y), int(layer * depth + z));
                KILN__INDEPENDENT
                for (int i = first; i < end_x; i++) {
                    blockIdx.y = row, blockIdx.z = layer, blockDim.y = height, blockDim.z = depth;
                    interior.tell(i, int(row * height + y), int(layer * depth + z));
                    KILN__RUN_THREAD(kiln__agreed(args, interior)...)
                }
                first = first < end_x ? end_x : first;
            }
            KILN__INDEPENDENT
            for (int i = first; i < last; i++) {
                if constexpr ((kiln__is_view<A> || ...))
                    kiln__interior_for<A...>::type::forget();
                KILN__RUN_THREAD(args...)
            }
            if (++y == height)
                y = 0, z++;
            if (z == depth)
                z = 0, block++;
        } while (block < end);
    }

    __attribute__((flatten)) static void blocks(kiln__cpu_worker *w) {
        loop(w, kiln__load<A>(w->args[I])...);
        leave(w);
    }
};

template <auto Kernel, bool Bounded> constexpr kiln__cpu_kernel kiln__looped = {
    kiln__runner<Kernel>::spare_thread, kiln__runner<Kernel>::blocks, Bounded, kiln__attach};
template <auto Kernel, bool Bounded>
constexpr kiln__cpu_kernel kiln__unlooped = {kiln__runner<Kernel>::thread, nullptr, Bounded, kiln__attach};

// Opens the body of a kernel with __launch_bounds__, where its template's parameters have values.
#define KILN__TELL_BOUND(...)                                                                                \
    if (kiln__bound) {                                                                                       \
        const long long kiln__bounds[] = {__VA_ARGS__};                                                      \
        *kiln__bound = unsigned(kiln__bounds[0]);                                                            \
        return;                                                                                              \
    }

template <class> struct kiln__answer_to;
template <template <long long...> class List, long long... N> struct kiln__answer_to<List<N...>> {
    static constexpr long long kiln__values[] = {N..., 0};
    static constexpr kiln__cpu_datum kiln__datum = {kiln__values, sizeof...(N)};
};
