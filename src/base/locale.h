/* Keeps the process's locale across calls into a library that changes it. */
#ifndef KILN_BASE_LOCALE_H
#define KILN_BASE_LOCALE_H

/* Pairs may overlap between threads: the first hold notes the locale, and the last restore puts it back. */
void kiln__locale_hold(void);
void kiln__locale_restore(void);

#endif
