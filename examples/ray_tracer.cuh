// Mirror spheres on a chequered floor, under a sun and a sky.

struct sphere {
    float3 centre;
    float radius;
    float3 colour;
    float mirror; // the share of light that it reflects
};

// `light` has reached the eye along the ray so far, and `weight` is the share of what comes next that will.
struct ray {
    float3 from, along, light;
    float weight;
};

float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
float3 operator*(float k, float3 a) { return {k * a.x, k * a.y, k * a.z}; }
float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
float3 unit(float3 a) { return rsqrtf(dot(a, a)) * a; }

// Evenly spread points of a square round zero, for places in a pixel and on the sun.
float2 spread(int sample) {
    float x = 0.5f + 0.7548777f * sample, y = 0.5f + 0.5698403f * sample;
    return {x - floorf(x) - 0.5f, y - floorf(y) - 0.5f};
}

// The nearest sphere that is met before `distance`, which becomes the distance to it; or -1.
int nearest_sphere(float3 from, float3 along, const sphere *spheres, int count, float &distance) {
    int nearest = -1;
    for (int i = 0; i < count; i++) {
        float3 to = spheres[i].centre - from;
        float middle = dot(to, along),
              half = middle * middle - dot(to, to) + spheres[i].radius * spheres[i].radius;
        if (half > 0 && middle > 0 && middle - sqrtf(half) < distance) {
            distance = middle - sqrtf(half);
            nearest = i;
        }
    }
    return nearest;
}

float3 sky(float3 along) {
    float up = sqrtf(fmaxf(along.y, 0));
    return (1 - up) * float3{1, 0.85f, 0.7f} + up * float3{0.08f, 0.25f, 0.8f};
}

// Follows the ray to what it meets, adds that surface's own light, and turns it as a mirror would.
ray bounce(ray r, int sample, const sphere *spheres, int count) {
    const float far = 200;
    float distance = r.along.y < 0 ? fminf(-r.from.y / r.along.y, far) : far;
    int met = nearest_sphere(r.from, r.along, spheres, count, distance);
    if (distance == far)
        return {r.from, r.along, r.light + r.weight * sky(r.along), 0};

    float3 at = r.from + distance * r.along,
           normal = met < 0 ? float3{0, 1, 0} : unit(at - spheres[met].centre);
    float tile = (int(floorf(at.x)) + int(floorf(at.z))) & 1 ? 0.75f : 0.25f;
    float3 colour = met < 0 ? float3{tile, tile, tile} : spheres[met].colour;
    float mirror = met < 0 ? 0.15f : spheres[met].mirror;
    at = at + 1e-3f * normal;

    float3 sun = unit(float3{-0.6f + 0.2f * spread(sample).y, 0.8f, -0.45f + 0.2f * spread(sample).x});
    float3 onward = r.along - 2 * dot(r.along, normal) * normal;
    float to_sun = far, sunlit = dot(normal, sun) > 0 && nearest_sphere(at, sun, spheres, count, to_sun) < 0;
    float matte = 0.16f + 0.08f * normal.y + 0.85f * sunlit * dot(normal, sun);
    float glint = sunlit * powf(fmaxf(dot(onward, sun), 0), 80), clear = expf(-1e-3f * distance * distance);
    float3 surface = (1 - mirror) * matte * colour + float3{glint, glint, glint};
    return {at, onward, r.light + r.weight * (clear * surface + (1 - clear) * sky(r.along)),
            r.weight * clear * mirror};
}
