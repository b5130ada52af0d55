#include "backend/fault.h"

#include "base/system.h"

#include <string.h>

/* source/places.c numbers the pieces of text that share a name: "main.c #2". */
void kiln__place_write(const char *file, long line, kiln__text *out) {
    const char *mark = strrchr(file, '#');
    bool is_numbered = mark && mark > file && mark[-1] == ' ' && !mark[1 + strspn(mark + 1, "0123456789")];
    kiln__text_append(out, file, is_numbered ? (size_t)(mark - 1 - file) : strlen(file));
    kiln__text_printf(out, ":%ld", line);
}

void kiln__thread_write(const unsigned *thread, const unsigned *block, const char *kernel, kiln__text *out) {
    kiln__text_printf(out, ", in thread (%u, %u, %u) of block (%u, %u, %u) of %s", thread[0], thread[1],
                      thread[2], block[0], block[1], block[2], kernel ? kernel : "a kernel");
}

kiln_status kiln__fail_with_text(kiln_status status, kiln__text *text) {
    status = text->failed ? kiln__fail_memory() : kiln__fail(status, "%s", kiln__text_string(text));
    kiln__text_free(text);
    return status;
}

kiln__checking kiln__checking_asked(void) {
    const char *value = kiln__environment("KILN_CHECK");
    if (!value || strcmp(value, "0") == 0)
        return KILN__NO_CHECKS;
    return strcmp(value, "guards") == 0 ? KILN__GUARD_ZONES : KILN__ALL_CHECKS;
}
