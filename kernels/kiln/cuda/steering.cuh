// Decides whether conditional graph nodes run their bodies.
#pragma once
#include <kiln/cuda/steering.h>
#include <kiln/gpu/ptx.cuh>

// The driver supplies it when it loads the module.
extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);

namespace kiln {

KILN_INLINE void steer(const kiln_steering &s) {
    await_inputs();
    const bool holds = (*s.condition != 0) != (s.negated != 0);
    const bool sound = !s.fault || *s.fault == 0;
    if (s.odd)
        *s.odd = s.turn_is_odd;
    cudaGraphSetConditional(s.handles[0], holds && sound);
    if (s.handle_count > 1)
        cudaGraphSetConditional(s.handles[1], holds && sound);
}

} // namespace kiln
