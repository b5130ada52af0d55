/* The one list of back ends. */
#include "backend/backend.h"

const kiln__backend *const kiln__backends[] = {&kiln__cuda_backend, &kiln__cpu_backend, NULL};
