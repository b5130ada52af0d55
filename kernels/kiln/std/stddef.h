// Each definition is one line that needs no other, because kiln copies single lines for a source that uses a
// name without the include. There is no guard: the same definitions may come twice.
typedef decltype(sizeof 0) size_t;
typedef long ptrdiff_t;

#ifndef offsetof
#define offsetof(type, member) KILN__OFFSETOF(type, member)
#endif
