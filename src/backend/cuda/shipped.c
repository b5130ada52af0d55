/* Chooses among shipped code: the nearest cubin of the GPU's family, else the nearest PTX below the GPU. */
#include "backend/cuda/architectures.h"
#include "backend/cuda/context.h"

#include "base/log.h"

#include <string.h>

typedef enum form { UNFIT, PTX, CUBIN } form;

/* Each of Tegra's GPUs is a family of its own, whose code no other runs and which runs no other's. */
static bool is_tegra(int arch) {
    return arch == 53 || arch == 62 || arch == 72 || arch == 87 || arch == 88 || arch == 101;
}

/* A target that ends in "a" is for that GPU alone, and one in "f" for its family. A cubin loads on any driver
 * of its toolkit's major version, but PTX needs one that is as new as the toolkit. */
static form best_form(const kiln__shipped *shipped, int gpu, size_t driver) {
    int arch = kiln__cuda_read_arch(shipped->target);
    bool family = arch == gpu || (arch / 10 == gpu / 10 && !is_tegra(arch) && !is_tegra(gpu));
    if (!arch || arch > gpu || (strchr(shipped->target, 'a') && arch != gpu) ||
        (strchr(shipped->target, 'f') && !family))
        return UNFIT;
    if (shipped->cubin.length && family && shipped->toolkit / 1000 <= driver / 1000)
        return CUBIN;
    return shipped->ptx.length && shipped->toolkit <= driver ? PTX : UNFIT;
}

static void fail_to_choose(const kiln__context *context, size_t count, const kiln__shipped *candidates) {
    kiln__text targets = {0};
    const kiln__shipped *too_new = NULL;
    for (size_t i = 0; i < count; i++) {
        kiln__text_printf(&targets, "%s%s", i ? ", " : "", candidates[i].target);
        if (best_form(&candidates[i], context->arch, SIZE_MAX))
            too_new = &candidates[i];
    }
    if (too_new)
        kiln__fail(
            KILN_ERROR_UNAVAILABLE,
            "its code for %s was made by CUDA %zu.%zu, and the driver has only CUDA %d.%d: update the driver",
            too_new->target, too_new->toolkit / 1000, too_new->toolkit % 1000 / 10,
            context->cu.version / 1000, context->cu.version % 1000 / 10);
    else
        kiln__fail(KILN_ERROR_UNAVAILABLE,
                   "it has code for %s, and this GPU is sm_%d: make it with --arch sm_%d",
                   kiln__text_string(&targets), context->arch, context->arch);
    kiln__text_free(&targets);
}

kiln__module *kiln__cuda_load_shipped(kiln__context *context, size_t count, const kiln__shipped *candidates,
                                      const kiln__shipped **chosen) {
    const kiln__shipped *best = NULL;
    form best_so_far = UNFIT;
    int best_rank = 0;
    for (const kiln__shipped *c = candidates; c < candidates + count; c++) {
        form f = best_form(c, context->arch, (size_t)context->cu.version);
        int rank = 2 * kiln__cuda_read_arch(c->target) + (strpbrk(c->target, "af") != NULL);
        if (f > best_so_far || (f && f == best_so_far && rank > best_rank)) {
            best = c;
            best_so_far = f;
            best_rank = rank;
        }
    }
    if (!(*chosen = best)) {
        fail_to_choose(context, count, candidates);
        return NULL;
    }
    kiln__log(KILN__LOG_CACHE, "loading a bundle's %s for %s", best_so_far == CUBIN ? "cubin" : "PTX",
              best->target);
    return kiln__cuda_load_exports(context, best, best_so_far == CUBIN ? best->cubin : best->ptx);
}
