// What every source sees first on a GPU. NVRTC itself supplies the CUDA model.
#pragma once
#include <kiln/questions.cuh>

#ifndef KILN__NO_QUESTIONS
// Joins answers into one list, each after its length. The symbol of kiln__tell<that list> spells it out.
template <long long... kiln__Before, long long... kiln__Next>
kiln__numbers<kiln__Before..., (long long)sizeof...(kiln__Next), kiln__Next...>
operator+(kiln__numbers<kiln__Before...>, kiln__numbers<kiln__Next...>);
template <long long... kiln__Before, long long... kiln__Next> kiln__numbers<kiln__Before..., kiln__Next...>
    kiln__join(kiln__numbers<kiln__Before...>, kiln__numbers<kiln__Next...>);
template <class> __global__ void kiln__tell() {}
#endif
