// The functions are built into both devices.
#pragma once
#include <kiln/common_math.h>
