// printf is built into both devices. FILE lets a header that is shared with host code declare its functions.
#pragma once
#include <stddef.h>

typedef struct kiln__stream FILE;

#ifndef EOF
#define EOF (-1)
#endif
