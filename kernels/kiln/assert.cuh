// An assert that leaves the device usable. NVRTC's own would ruin the GPU's context.
#pragma once

#ifdef __KILN_CPU__
#define KILN__FAIL(text) kiln__stop("assertion `" text "` failed", {__FILE__, __LINE__})
#else
#include <kiln/origin.cuh>

#define KILN__FAIL(text)                                                                                     \
    (kiln::report_loose(KILN_FAULT_ASSERTION, 0, 0, 0, {__FILE__, __LINE__}, __func__, text), kiln::give_up())
#endif

// The user's macros come after this, so NDEBUG is looked at where assert is used.
#undef assert
#define assert(...) KILN__PICK_ASSERT(NDEBUG)(#__VA_ARGS__, __VA_ARGS__)
#define KILN__PICK_ASSERT(flag) KILN__PICKED_ASSERT(flag)
#define KILN__PICKED_ASSERT(flag) KILN__ASSERT_##flag
#define KILN__ASSERT_NDEBUG(text, ...) ((__VA_ARGS__) ? void() : KILN__FAIL(text))
#define KILN__ASSERT_(...) void()
#define KILN__ASSERT_0(...) void()
#define KILN__ASSERT_1(...) void()
