/* A compile server: a program of its own, which the library holds as bytes. Its arguments are NVRTC's file
 * and folder. */
#include "backend/cuda/exchange.h"
#include "base/servers.h"

static void answer(void *toolkit, const kiln__text *request, kiln__text *reply) {
    static kiln__nvrtc nvrtc;
    if (nvrtc.version || kiln__nvrtc_load(toolkit, &nvrtc) == KILN_OK)
        kiln__nvrtc_answer(&nvrtc, request, reply);
    else
        reply->failed = true;
}

int main(int argc, char **argv) {
    if (argc == 3)
        kiln__serve(answer, &(kiln__toolkit){.nvrtc_path = argv[1], .folder = argv[2]});
    return 2;
}
