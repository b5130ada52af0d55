// C as C programmers write it. Each CHECK that fails leaves its line in `failed`.
// clang-format off
#define CHECK(...) do { if (!(__VA_ARGS__) && !*failed) *failed = __LINE__; ++*count; } while (0)

typedef struct { float a, b; } affine;
struct point { int x, y; };
typedef struct {
    struct point at;
    float m[2][2];
    struct point ends[2];
    char name[6];
    unsigned flag : 3;
    const int *link;
    union { int i; float f; };
} shape;
typedef union { int i; float f; } number;
enum color { RED, GREEN = 2, BLUE, COLORS };
#define LAST (COLORS - 1)

#define ORIGIN {.y = 0, .x = 0}
#define POINT(a, b) ((struct point){.y = (b), .x = (a)})
#define AFFINE(...) (affine){__VA_ARGS__}
#define WITH(...) area((struct point){.x = 2, .y = 3, __VA_ARGS__})
#define MAX(a, b) ({ typeof(a) a_ = (a); __typeof__(b) b_ = (b); a_ > b_ ? a_ : b_; })
#define SUM(...) sum((int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int))

_Static_assert(sizeof(affine) == 8, "two floats");
__device__ const struct point corner = {.y = 7, .x = 5}, origin = ORIGIN, made = POINT(8, 9);
__constant__ int by_color[COLORS] = {[LAST] = 30, [RED] = 10, [GREEN] = 20};

static int area(struct point p) { return p.x * p.y; }
static inline int sum(const int values[static restrict 1], int n) {
    register int total = 0;
    for (int i = 0; i < n; i++)
        total += values[i];
    return total;
}
static void grow(struct point *restrict p) { p->x++; }
static affine compose(affine p, affine q) { return (affine){p.a * q.a, q.a * p.b + q.b}; }
static struct point flip(struct point p) { return (struct point){.x = p.y, .y = p.x}; }
static int replace(int old, int new) { return new - old; }
static float first(const void *data) {
    const float *values = data;
    return values[0];
}

static void literals(int i, int *failed, int *count) {
    affine p = {i, 0.5};
    CHECK(p.a == 3 && p.b == 0.5F);
    p = compose(p, (affine){2, i});
    CHECK(p.a == 6 && p.b == 4);
    CHECK((struct point){i, 2.9}.y == 2);
    CHECK(AFFINE(1, i).b == 3);
    CHECK(SUM(1, 2, i) == 6);
    CHECK((int[]){4, 5, 6, 7}[i] == 7);
    CHECK(sizeof (char[]){1, 2, 3} == 3);
    CHECK((unsigned char){i + 256} == 3);

    struct point *kept = &(struct point){i, 1};
    int *row = (int[]){i, i + 1, [3] = 9};
    float (*grid)[2] = (float[][2]){{1, 2}, {3, i}};
    grow(kept);
    row[2]++;
    CHECK(kept->x == 4 && row[1] == 4 && row[2] == 1 && row[3] == 9 && grid[1][1] == 3);
    if (i < 0)
        kept = 0;
    else
        grow(&(struct point){.x = 1});
    CHECK(kept != 0);
}

static void designators(int i, int *failed, int *count) {
    shape s = {
        .name = "ab",
        .m = {{1, i}, [1][1] = 4.5},
        .flag = i, // a bit-field
        .at = {.y = i, .x = 1.9},
        .ends[1].y = 8,
        .link = 0,
        .f = 2,
    };
    CHECK(s.at.x == 1 && s.at.y == 3 && s.flag == 3 && !s.link && s.f == 2);
    CHECK(s.m[0][1] == 3 && s.m[1][0] == 0 && s.m[1][1] == 4.5F);
    CHECK(s.ends[0].x == 0 && s.ends[1].y == 8 && s.name[1] == 'b' && s.name[5] == 0);
    s = (shape){{4, 5}, .ends = {{1, 2}, {.y = i}}, .m[0][0] = 1, 2};
    CHECK(s.at.y == 5 && s.ends[0].y == 2 && s.ends[1].y == 3 && s.m[0][1] == 2 && s.flag == 0);

    const number n = {.f = 1};
    CHECK(n.i == 0x3F800000);
    struct point list[] = {{.y = 1}, ORIGIN, POINT(i, 4), [4].x = 6, [4].y = 7};
    CHECK(sizeof list == 5 * sizeof *list && list[0].y == 1 && list[2].x == 3 && area(list[4]) == 42);
    int gaps[] = {[1] = i, 5, [5] = 1}, ranges[6] = {[1 ... 3] = i, [2] = 0};
    CHECK(sizeof gaps == 6 * sizeof(int) && gaps[0] == 0 && gaps[2] == 5 && gaps[5] == 1);
    CHECK(ranges[1] == 3 && ranges[2] == 0 && ranges[3] == 3 && ranges[4] == 0);
    CHECK(flip(corner).x == 7 && origin.x == 0 && made.y == 9 && by_color[i] == 30 && by_color[1] == 0);
    CHECK(WITH() == 6 && WITH(.y = i + 1) == 8 && WITH(.y = 1, .x = 9) == 9);
    typedef struct { enum color c; int n; } tinted;
    tinted none[2] = {0};
    none[0] = (tinted){0};
    float4 v = {.w = i};
    CHECK(v.x == 0 && v.w == 3 && none[0].c == RED && none[1].n == 0);
}

static void words(int i, int *failed, int *count) {
    _Bool yes = i;
    static _Alignas(16) const char aligned[3] = {0};
    _Alignas(double) char local = 0;
    CHECK(yes == 1 && (uintptr_t)aligned % 16 == 0 && (size_t)&local % _Alignof(double) == 0);
    int j = i;
    CHECK(MAX(j++, 1) == 3 && j == 4 && MAX(MAX(1, 2.5), 2) == 2.5);
    CHECK(({ int t = 0; for (int k = 0; ; k++) { if (k > i) break; t += k; } t; }) == 6);
    ({ if (i) j = 9; else j = 8; });
    CHECK(j == 9 && replace(1, i) == 2);
    float value = 1.5F, *back;
    void *untyped = &value;
    back = untyped;
    CHECK(first(back) == 1.5F);
}

static void names(int i, int *failed, int *count) {
    CHECK(sizeof(int64_t) == 8 && (uint8_t)(i + 255) == 2 && INT64_MIN < 0 && UINT32_MAX == 4294967295U);
    CHECK(INFINITY > FLT_MAX && NAN != NAN && (float)M_PI == 3.14159265F && INT_MAX == 2147483647);
    CHECK(offsetof(shape, m) == 8);
    half h = i;
    bfloat16 b = 1.00390625; // a tie, which goes to even
    h = h * h + 0.5F;
    h += 1;
    CHECK(h == 10.5 && b == 1 && (int)-h == -10 && sizeof(h * h) == 2 && h > b);
}

// Valid C++ that looks like the above.
namespace cpp {
template <class T> struct box {
    T value;
    box(T v) : value(v) {}
    T operator()(T) { return value; }
    void operator+(T) {}
    void operator()(T, T) {}
};
template <class T> void nothing(T) {}
template <> void nothing<int>(int) {}
static int both(struct point p) { return p.x + p.y; }
static void passes(int i, int *failed, int *count) {
    auto twice = [&](int) { return 2 * i; };
    int (*table[])(int) = {[](int x) { return x; }};
    if (i) {}
    void *same = &i;
    auto *copy = same;
    CHECK(twice(0) == 6 && table[0](1) == 1 && both({1, i}) == 4 && box<int>{i}(0) == 3 && copy == &i);
    point q{.y = 2};
    CHECK(q.y == 2 && point{.x = 1, .y = i}.y == 3);
}
}

__global__ void idioms(int three, int *failed, int *count) {
    literals(three, failed, count);
    designators(three, failed, count);
    words(three, failed, count);
    names(three, failed, count);
    cpp::passes(three, failed, count);
}
