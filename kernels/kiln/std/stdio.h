// printf is built into both devices.
#pragma once
#include <stddef.h>

// For the host's part of a shared header.
typedef struct kiln__stream FILE;
