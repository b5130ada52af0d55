// Stands for <cuda/std/...> where libcu++ is absent, after kiln's own header of that name.
#pragma once

namespace cuda {
namespace std {
using namespace ::std;
}
} // namespace cuda
