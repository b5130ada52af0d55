// Where the toolkit's header is absent, kiln's own type stands in.
#pragma once
#include <kiln/half_intrinsics.cuh>

typedef __half half;
