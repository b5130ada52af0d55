/* SASS, from the toolkit's nvdisasm. */
#include "backend/cuda/context.h"

#include "base/system.h"

#include <stdlib.h>
#include <string.h>

#define LIMIT_SECONDS 600.0

static char *find_disassembler(const kiln__toolkit *toolkit) {
    const char *const places[][2] = {{kiln__environment("CUDA_HOME"), "bin"},
                                     {kiln__environment("CUDA_PATH"), "bin"},
                                     {toolkit->folder, "../bin"},
                                     {toolkit->folder, "../../../bin"},
                                     {"/usr/local/cuda", "bin"}};
    char *path = kiln__path_of_program("nvdisasm");
    for (size_t i = 0; !path && i < sizeof places / sizeof *places; i++) {
        kiln__text candidate = {0};
        if (places[i][0])
            kiln__text_printf(&candidate, "%s/%s/nvdisasm", places[i][0], places[i][1]);
        path = candidate.length ? kiln__path_of_program(candidate.data) : NULL;
        kiln__text_free(&candidate);
    }
    if (!path)
        kiln__fail(KILN_ERROR_UNAVAILABLE,
                   "SASS needs the CUDA toolkit's nvdisasm, which is not on $PATH "
                   "or in $CUDA_HOME/bin; install it (NVIDIA's package cuda-nvdisasm)");
    return path;
}

static kiln_status run(const char *disassembler, const char *folder, const kiln_binary *binary,
                       kiln__text *listing) {
    kiln__text file = {0};
    kiln__text_printf(&file, "%s/kernels.cubin", folder);
    const char *argv[] = {disassembler, "--print-code", "--print-line-info", file.data, NULL};
    int exit_code = 0;
    kiln_status status = kiln__text_status(&file);
    if (status == KILN_OK)
        status = kiln__file_publish(file.data, 1, &(kiln__span){binary->cubin, binary->cubin_bytes}, true);
    if (status == KILN_OK)
        status = kiln__process_run(argv, LIMIT_SECONDS, listing, &exit_code);
    if (status == KILN_OK && exit_code != 0)
        status =
            kiln__fail(KILN_ERROR_UNAVAILABLE, "%s failed: %s", disassembler, kiln__text_string(listing));
    kiln__text_free(&file);
    return status;
}

/* Leaves out the kernel that only carries answers. */
static void copy_sections(const char *listing, kiln__text *out) {
    static const char heading[] = "//--------------------- ";
    for (const char *at = listing, *end; *at; at = end) {
        end = strstr(at + 1, heading);
        end = end ? end : strchr(at, '\0');
        if (!memmem(at, strcspn(at, "\n"), KILN__CUDA_TELLER, strlen(KILN__CUDA_TELLER)))
            kiln__text_append(out, at, (size_t)(end - at));
    }
}

kiln_status kiln__cuda_disassemble(kiln__context *context, const kiln_binary *binary, kiln__text *out) {
    char *disassembler = find_disassembler(&context->compiler.toolkit);
    char *folder = disassembler ? kiln__scratch_folder_new() : NULL;
    kiln__text listing = {0};
    kiln_status status = folder ? run(disassembler, folder, binary, &listing) : kiln__last_status();
    copy_sections(kiln__text_string(&listing), out);
    kiln__text_free(&listing);
    kiln__scratch_folder_remove(folder);
    free(folder);
    free(disassembler);
    return status;
}
