/* The locale belongs to the process, and so must this state. */
#include "base/locale.h"

#include "base/thread.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

static kiln__mutex lock = KILN__MUTEX_INIT;
static int holders;
static char *noted;

void kiln__locale_hold(void) {
    kiln__lock(&lock);
    if (holders++ == 0)
        noted = strdup(setlocale(LC_ALL, NULL));
    kiln__unlock(&lock);
}

void kiln__locale_restore(void) {
    kiln__lock(&lock);
    if (--holders == 0 && noted) {
        if (strcmp(noted, setlocale(LC_ALL, NULL)) != 0)
            setlocale(LC_ALL, noted);
        free(noted);
    }
    kiln__unlock(&lock);
}
