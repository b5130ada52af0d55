// C++ overloads the maths functions, as these macros would.
#pragma once
#include <math.h>
