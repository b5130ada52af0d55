/* Guards on the CPU, for when it runs the GPU's skeletons: with them all that leads up to a GPU's conditional
 * graph can be tested and debugged without one. A script is just the commands that were last prepared. */
#include "backend/cpu/cpu.h"

#include <stdlib.h>

const char kiln__cpu_steering[] = "__global__ void kiln_main(int) {}\n";

struct kiln__script {
    size_t count;
    const kiln__command *commands;
    kiln__guard guard;
};

bool kiln__cpu_script_prepare(kiln__context *context, size_t count, const kiln__command *commands,
                              const kiln__guard *guard, kiln__script **script) {
    (void)context;
    if (!guard || (!*script && !(*script = malloc(sizeof **script))))
        return false;
    **script = (kiln__script){count, commands, *guard};
    return true;
}

static bool decide(const kiln__guard *guard, bool second) {
    if (guard->odd)
        *(bool *)guard->odd = second;
    bool sound = !guard->fault || *(const unsigned *)guard->fault == 0;
    return sound && (*(const unsigned char *)guard->conditions[second] != 0) != guard->negated;
}

kiln_status kiln__cpu_script_run(kiln__context *context, kiln__queue *queue, kiln__script *script) {
    const kiln__guard *guard = &script->guard;
    size_t count = guard->loops ? script->count / 2 : script->count;
    for (bool second = false; decide(guard, second); second = !second) {
        const kiln__command *half = script->commands + (second ? count : 0);
        for (size_t i = 0; i < count; i++)
            if (half[i].launch.blocks[0] && kiln__cpu_backend.launch(context, queue, &half[i].launch))
                return kiln__last_status();
        if (!guard->loops)
            break;
    }
    return KILN_OK;
}

void kiln__cpu_script_free(kiln__context *context, kiln__script *script) {
    (void)context;
    free(script);
}
