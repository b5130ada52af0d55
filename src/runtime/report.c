#include "runtime/report.h"

#include "base/integers.h"
#include "runtime/offline.h"
#include "runtime/parts.h"

#include <inttypes.h>
#include <string.h>

/* ---- Occupancy ---- */

static kiln_status check_block(int block_threads, const char *call) {
    return block_threads < 0 ? kiln__fail(KILN_ERROR_ARGUMENT, "%s: the block has a negative size", call)
                             : KILN_OK;
}

kiln_status kiln_occupancy_for_v(const kiln_resources *kernel, int block_threads, size_t shared,
                                 kiln_occupancy *occupancy) {
    static const char call[] = "kiln_occupancy_for";
    if (!kernel)
        return kiln__fail_null(call);
    if (!kernel->target)
        return kiln__fail(KILN_ERROR_ARGUMENT, "%s: the kernel has no target", call);
    const kiln__backend *backend = kiln__target_backend(kernel->target);
    if (!backend->occupancy)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s: only a GPU has occupancy, and this code is for %s",
                          call, kernel->target);
    kiln_occupancy found;
    if (check_block(block_threads, call) || backend->occupancy(kernel, block_threads, shared, &found))
        return kiln__last_status();
    return kiln__sized_copy_out(occupancy, &found, call);
}

/* The device counts the blocks. It knows of barriers and of kiln_prefer_shared, and the attributes do not. */
static kiln_status measure(kiln_kernel *kernel, int threads, size_t shared, kiln_occupancy *found) {
    enum { WARP = 32 };
    const kiln_device *dev = kernel->dev;
    int blocks = threads < 0 ? -1 : kiln_resident_blocks(kernel, threads, shared);
    if (blocks < 0)
        return kiln__last_status();
    *found = (kiln_occupancy){sizeof *found, threads, blocks, 1, "cores"};
    if (!dev->backend->occupancy)
        return KILN_OK;
    kiln_resources resources = {.target = dev->traits.target,
                                .registers = kernel->attributes.registers,
                                .shared_bytes = kernel->attributes.static_shared_bytes,
                                .max_block_threads = kernel->attributes.max_block_threads};
    kiln_occupancy modelled;
    found->fraction = (double)(blocks * kiln__round_up(threads, WARP)) / dev->traits.threads_per_processor;
    found->limit = dev->backend->occupancy(&resources, threads, shared, &modelled) ? "unknown"
                   : modelled.blocks > blocks ? "barriers or the share of the cache"
                                              : modelled.limit;
    return KILN_OK;
}

kiln_status kiln_occupancy_of_v(kiln_kernel *kernel, int block_threads, size_t shared,
                                kiln_occupancy *occupancy) {
    static const char call[] = "kiln_occupancy_of";
    if (!kernel)
        return kiln__fail_null(call);
    kiln_occupancy found;
    bool failed =
        check_block(block_threads, call) ||
        measure(kernel, block_threads ? block_threads : kiln_best_block(kernel, shared), shared, &found) ||
        kiln__sized_copy_out(occupancy, &found, call);
    return failed ? kiln__device_report(kernel->dev, kiln__last_status()) : KILN_OK;
}

/* ---- Figures ---- */

static void print_parameters(const kiln_resources *kernel, kiln__text *out) {
    enum { WIDTH = 96 };
    size_t line_start = out->length;
    kiln__text_printf(out, "  parameters %s", kernel->parameter_count ? "" : " none");
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const kiln_parameter *p = &kernel->parameters[i];
        if (i && out->length - line_start + strlen(p->name) + strlen(p->type) > WIDTH) {
            line_start = out->length;
            kiln__text_printf(out, "\n%13s", "");
        }
        kiln__text_printf(out, " %s%s%s%s", p->name, *p->name ? ": " : "", p->type,
                          i + 1 < kernel->parameter_count ? "," : "");
    }
    kiln__text_add(out, "\n");
}

static void print_occupancy(const kiln_resources *kernel, int block_threads, size_t shared, kiln__text *out) {
    kiln_occupancy o = {.size = sizeof o};
    if (kiln_occupancy_for_v(kernel, block_threads, shared, &o))
        kiln__text_printf(out, "  occupancy   unknown: %s\n", kiln_error());
    else if (!o.blocks)
        kiln__text_printf(out, "  occupancy   none: a block of %" PRId64 " threads is over the limit on %s\n",
                          o.block_threads, o.limit);
    else
        kiln__text_printf(out, "  occupancy   %.0f%%: %" PRId64 " block%s of %" PRId64 " threads%s%s\n",
                          100 * o.fraction, o.blocks, o.blocks == 1 ? "" : "s", o.block_threads,
                          o.fraction < 1 ? ", limited by " : "", o.fraction < 1 ? o.limit : "");
}

void kiln__stats_print(const kiln_resources *kernel, int block_threads, size_t shared, kiln__text *out) {
    kiln__text_printf(out, "%s%s, for %s\n", out->length ? "\n" : "", kernel->name, kernel->target);
    print_parameters(kernel, out);
    if (kernel->blocks)
        kiln__text_printf(out, "  launch      %" PRId64 " block%s of %" PRId64 " thread%s\n", kernel->blocks,
                          kernel->blocks == 1 ? "" : "s", kernel->block_threads,
                          kernel->block_threads == 1 ? "" : "s");
    if (!kiln__target_backend(kernel->target)->occupancy)
        return;
    kiln__text_printf(out, "  registers   %" PRId64 "\n  barriers    %" PRId64 "\n", kernel->registers,
                      kernel->barriers);
    kiln__text_printf(out, "  shared      %" PRId64 " bytes", kernel->shared_bytes);
    if (shared)
        kiln__text_printf(out, ", and %zu dynamic", shared);
    kiln__text_printf(out, "\n  local       %" PRId64 " bytes\n  constant    %" PRId64 " bytes\n",
                      kernel->stack_bytes, kernel->constant_bytes);
    kiln__text_printf(out, "  spills      %" PRId64 " bytes stored, %" PRId64 " loaded\n",
                      kernel->spill_store_bytes, kernel->spill_load_bytes);
    print_occupancy(kernel, block_threads, shared, out);
}

/* ---- Texts ---- */

static kiln_status disassemble(const kiln_binary *binary, kiln__text *out) {
    kiln__target target;
    kiln_status status = kiln__target_open(binary->target, &target);
    if (status == KILN_OK)
        status = target.backend->disassemble(target.context, binary, out);
    kiln__target_close(&target);
    return status;
}

static kiln_status join_parts(const kiln__binary *b, kiln_text_form form, kiln__text *out) {
    for (size_t i = 0; i < b->shown.part_count; i++) {
        const char *text = kiln_binary_text(&b->parts[i]->shown, form);
        if (!text)
            return kiln__last_status();
        kiln__text_printf(out, "%s// ---- %s ----\n%s", i ? "\n" : "", b->shown.kernels[i]->name, text);
    }
    return KILN_OK;
}

static kiln_status make_text(const kiln__binary *b, kiln_text_form form, kiln__text *out) {
    const kiln_binary *shown = &b->shown;
    if (form == KILN_STATS) {
        for (const kiln_resources *const *k = shown->kernels; k < shown->kernels + shown->kernel_count; k++)
            kiln__stats_print(*k, (int)(*k)->block_threads, (size_t)(*k)->dynamic_shared_bytes, out);
        return KILN_OK;
    }
    if (!b->order.recipe)
        return join_parts(b, form, out);
    if (form == KILN_ASSEMBLY)
        return disassemble(shown, out);
    if (!*shown->ptx)
        return kiln__fail(KILN_ERROR_UNAVAILABLE, "%s has no PTX; ask for its assembly",
                          shown->cubin ? "a linked program" : "code for the CPU");
    kiln__text_add(out, shown->ptx);
    return KILN_OK;
}

const char *kiln_binary_text(kiln_binary *binary, kiln_text_form form) {
    kiln__binary *b = (kiln__binary *)binary;
    if (!b) {
        kiln__fail_null(__func__);
        return NULL;
    }
    if ((unsigned)form > KILN_STATS) {
        kiln__fail(KILN_ERROR_ARGUMENT,
                   "%s: the form must be KILN_SOURCE, KILN_PTX, KILN_ASSEMBLY or KILN_STATS", __func__);
        return NULL;
    }
    kiln__text text = {0};
    if (!b->texts[form] && make_text(b, form, &text) == KILN_OK)
        b->texts[form] = kiln__arena_take(&b->arena, &text);
    kiln__text_free(&text);
    return b->texts[form];
}
