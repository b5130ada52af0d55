#include "backend/fault.h"

#include "base/system.h"

#include <stdio.h>
#include <string.h>

/* source/places.c tells pieces of text that share a name apart by steps that lead nowhere: "./", "//.". */
void kiln__place_write(const char *file, long line, kiln__text *out) {
    bool is_relative = *file != '/';
    while (strncmp(file + strspn(file, "/"), "./", 2) == 0)
        file += strspn(file, "/") + 1;
    kiln__text_printf(out, "%s:%ld", is_relative ? file + strspn(file, "/") : file, line);
}

void kiln__thread_write(const unsigned *thread, const unsigned *block, const char *kernel, kiln__text *out) {
    kiln__text_printf(out, ", in thread (%u, %u, %u) of block (%u, %u, %u) of %s", thread[0], thread[1],
                      thread[2], block[0], block[1], block[2], kernel ? kernel : "a kernel");
}

/* The threads of an array operation are kiln's own affair. */
static kiln_status fail_at_place(const kiln_fault *fault, const char *assertion, const char *kernel) {
    kiln__text text = {0};
    if (fault->line) {
        char file[sizeof fault->file + 1] = "";
        kiln__place_write(memcpy(file, fault->file, sizeof fault->file), fault->line, &text);
        kiln__text_add(&text, ": ");
    }
    if (fault->kind == KILN_FAULT_ASSERTION)
        kiln__text_printf(&text, "assertion `%s` failed", assertion ? assertion : "");
    else
        kiln__text_printf(&text,
                          "index %lld is out of range for axis %d of a kiln_view, whose extent is %lld",
                          fault->value, fault->axis, fault->limit);
    if (fault->line && kernel)
        kiln__thread_write(fault->thread, fault->block, kernel, &text);
    else
        kiln__text_printf(&text, ", in %s", kernel ? kernel : "an array function");
    return kiln__fail_with_text(fault->kind == KILN_FAULT_VIEW ? KILN_ERROR_INDEX : KILN_ERROR_DEVICE, &text);
}

kiln_status kiln__fail_with_fault(const kiln_fault *fault, const char *assertion, const char *kernel) {
    char value[24];
    snprintf(value, sizeof value, fault->is_unsigned ? "%llu" : "%lld", fault->value);
    long long limit = fault->limit;
    switch (fault->kind) {
    case KILN_FAULT_VIEW:
    case KILN_FAULT_ASSERTION: return fail_at_place(fault, assertion, kernel);
    case KILN_FAULT_GATHER:
    case KILN_FAULT_SCATTER:
        return kiln__fail(KILN_ERROR_INDEX, "%s: index %s is out of range for an axis of %lld",
                          fault->kind == KILN_FAULT_GATHER ? "kiln_gather" : "kiln_scatter", value, limit);
    case KILN_FAULT_OFFSET_RANGE:
        return kiln__fail(KILN_ERROR_INDEX, "segment offset %s is out of range for an axis of %lld", value,
                          limit);
    case KILN_FAULT_OFFSET_ORDER:
        return kiln__fail(KILN_ERROR_INDEX, "segment offsets must rise, but %s follows %lld", value, limit);
    default:
        return kiln__fail(KILN_ERROR_INDEX, "segment %s is empty, and its fold has no init (KILN_NONE)",
                          value);
    }
}

kiln__checking kiln__checking_asked(void) {
    const char *value = kiln__environment("KILN_CHECK");
    if (!value || !kiln__environment_switch("KILN_CHECK"))
        return KILN__NO_CHECKS;
    return strcmp(value, "guards") == 0 ? KILN__GUARD_ZONES : KILN__ALL_CHECKS;
}
