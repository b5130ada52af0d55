// What every unit starts with, on either device.
#pragma once

// C lets a brace initialiser narrow its values.
#ifdef __CUDACC_RTC__
#pragma nv_diag_suppress 2361, 2362, 2363
// A toolkit header may define a standard macro that kiln has defined already, with the same value.
#pragma nv_diag_suppress 47
#define KILN__INFINITY __INFINITY__
#define KILN__NAN __NAN__
#define KILN__OFFSETOF(type, member) ((decltype(sizeof 0))__INTADDR__(&((type *)0)->member))
#else
#pragma GCC diagnostic ignored "-Wnarrowing"
#define KILN__INFINITY __builtin_inff()
#define KILN__NAN __builtin_nanf("")
#define KILN__OFFSETOF(type, member) __builtin_offsetof(type, member)
#endif
