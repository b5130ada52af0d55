/* The code of a pass of stencil steps, as kernels/kiln/array/stencil.cuh describes it. */
#ifndef KILN_ARRAY_EMIT_PASS_H
#define KILN_ARRAY_EMIT_PASS_H

#include "array/emit/code.h"
#include "array/plan/pass.h"

/* Its elements are those of the pass's sources, in rows of the last axis. */
kiln__code *kiln__pass_code(kiln__emitter *emitter, const kiln__stage *stage);

void kiln__print_pass(kiln__code *code, kiln__text *out);

/* Whether the pass's functions do nothing but arithmetic, so that they may run on values that are no array's.
 */
bool kiln__pass_is_harmless(kiln__code *code);
bool kiln__function_is_harmless(kiln_device *dev, kiln__arena *arena, const kiln__function *fn);

/* The text to compile for a function of the user's, which differs only for a stencil. */
const char *kiln__contracted_text(kiln__arena *arena, const kiln__function *fn);

#endif
