// What every source sees first on a GPU. NVRTC itself supplies the CUDA model.
#pragma once
#include <kiln/questions.cuh>
