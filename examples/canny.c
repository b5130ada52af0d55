/* Canny's edge detector: a chain of stencils, and then a loop that the device ends by itself. */
#include "common/picture.h"

KILN_SHARED(kinds, enum {NO_EDGE, WEAK_EDGE, STRONG_EDGE};)

static const char to_grey[] = KILN_C(float (uchar3 c) { return (77 * c.x + 150 * c.y + 29 * c.z) / 256.0f; });

static const char blur[] = KILN_C(float (const float w[3][3]) {
    float corners = w[0][0] + w[0][2] + w[2][0] + w[2][2], sides = w[0][1] + w[1][0] + w[1][2] + w[2][1];
    return (corners + 2 * sides + 4 * w[1][1]) / 16;
});

/* The slope along x and along y, in grey levels a pixel. */
static const char sobel[] = KILN_C(float2 (const float w[3][3]) {
    return make_float2((w[0][2] - w[0][0] + 2 * (w[1][2] - w[1][0]) + w[2][2] - w[2][0]) / 8,
                       (w[2][0] - w[0][0] + 2 * (w[2][1] - w[0][1]) + w[2][2] - w[0][2]) / 8);
});

static const char steepness[] =
    KILN_C(float (float2 slope) { return sqrtf(slope.x * slope.x + slope.y * slope.y); });

/* An edge is steeper than both its neighbours along the slope, which points one of four ways. */
static const char classify[] = KILN_C(uint8_t (const float w[3][3], float2 slope, float low, float high) {
    bool level = fabsf(slope.y) <= 0.41421356f * fabsf(slope.x);
    bool upright = fabsf(slope.x) < 0.41421356f * fabsf(slope.y);
    bool falling = (slope.x > 0) == (slope.y > 0);
    float before = level ? w[1][0] : upright ? w[0][1] : falling ? w[0][0] : w[0][2];
    float after = level ? w[1][2] : upright ? w[2][1] : falling ? w[2][2] : w[2][0];
    bool peak = w[1][1] > before && w[1][1] >= after;
    return !peak || w[1][1] < low ? NO_EDGE : w[1][1] < high ? WEAK_EDGE : STRONG_EDGE;
});

/* A weak edge that touches a strong one becomes strong. */
static const char spread[] = KILN_C(uint8_t (const uint8_t w[3][3]) {
    int near = w[0][0] | w[0][1] | w[0][2] | w[1][0] | w[1][2] | w[2][0] | w[2][1] | w[2][2];
    return w[1][1] == WEAK_EDGE && (near & STRONG_EDGE) ? STRONG_EDGE : w[1][1];
});

/* The state is (changing, edges). Several steps a turn share a pass over memory. */
static void follow_edges(void *user, kiln_array *const *in, kiln_array **out) {
    (void)user;
    out[1] = in[1];
    for (int step = 0; step < 8; step++)
        out[1] = kiln_stencil(spread, KILN_FILL(NO_EDGE), out[1]);
    out[0] =
        kiln_any(kiln_map(KILN_C(bool (uint8_t a, uint8_t b) { return a != b; }), in[1], out[1]), KILN_ALL);
}

int main(int argc, char **argv) {
    int blurs = 3;
    double low = 1.5, high = 5;
    const char *input = NULL, *out = "canny.png";
    const option_spec options[] = {
        {"PICTURE", "a PNG file", .text = &input},
        {"blurs", "passes of a 3 by 3 blur, against noise", .count = &blurs},
        {"low", "the least slope of an edge, in grey levels a pixel", .positive = &low},
        {"high", "the slope that an edge must reach somewhere", .positive = &high},
        {"out", "the picture to write", .text = &out},
        {0},
    };
    parse_options(argc, argv, "Finds the edges in a picture.", options);

    kiln_device *dev = kiln_open(NULL);
    check(kiln_define(dev, kinds));
    kiln_array *grey = kiln_map(to_grey, load_png(dev, input));
    for (int i = 0; i < blurs; i++)
        kiln_set(&grey, kiln_stencil(blur, KILN_CLAMP, grey));
    kiln_array *slopes = kiln_stencil(sobel, KILN_CLAMP, grey);
    kiln_array *edges = kiln_stencil(classify, KILN_FILL(0), kiln_map(steepness, slopes), slopes, low, high);

    kiln_array *changing = kiln_full(dev, "bool", KILN_SHAPE(), true);
    kiln_while(kiln_function_new(dev, follow_edges, NULL, 2, 2), changing, edges);

    save_png(out, kiln_map(KILN_C(uchar3 (uint8_t edge) {
        uint8_t grey = edge == STRONG_EDGE ? 0 : 255;
        return make_uchar3(grey, grey, grey);
    }), edges));
    report(dev);
    kiln_close(dev);
}
