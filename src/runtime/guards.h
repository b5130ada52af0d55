/* KILN_CHECK on a device that cannot check each access: every launch is waited for, and then the guard zones
 * round all allocations are looked at. */
#ifndef KILN_RUNTIME_GUARDS_H
#define KILN_RUNTIME_GUARDS_H

#include "runtime/device.h"

/* Puts a table that does so in front of the device's back end. Closing comes after the last free. */
kiln_status kiln__guards_open(kiln_device *dev);
void kiln__guards_close(kiln_device *dev);

#endif
