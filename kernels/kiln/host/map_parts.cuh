// A map over a concatenation. Its branches go one way through a whole loop, and each way is worth a loop of
// its own.
#pragma once
#include <kiln/host/map.cuh>

#define KILN_STEADY_BRANCHES 1 // the device picks compiler flags that suit them
