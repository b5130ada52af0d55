// Each definition is one line that needs no other, because kiln copies single lines for a source that uses a
// name without the include. There is no guard: the same definitions may come twice.
typedef long ssize_t;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
