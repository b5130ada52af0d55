// An Asian call option: it pays what a share's mean price over a year exceeds the strike by.
#include <curand_kernel.h>

// Adds the payoffs to sums[0] and their squares to sums[1]. Blocks must hold whole warps.
__global__ void simulate(long long paths, int dates, float spot, float strike, float rate, float volatility,
                         unsigned long long seed, double *sums) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    curandState random;
    curand_init(seed, thread, 0, &random);

    float drift = (rate - volatility * volatility / 2) / dates, spread = volatility * rsqrtf(dates);
    double sum = 0, squares = 0;
    for (long long path = thread; path < paths; path += gridDim.x * blockDim.x) {
        float price = spot, total = 0;
        for (int date = 0; date < dates; date++) {
            price *= expf(drift + spread * curand_normal(&random));
            total += price;
        }
        double payoff = fmaxf(total / dates - strike, 0);
        sum += payoff;
        squares += payoff * payoff;
    }

    for (int lanes = 16; lanes > 0; lanes /= 2) {
        sum += __shfl_down_sync(~0U, sum, lanes);
        squares += __shfl_down_sync(~0U, squares, lanes);
    }
    if (threadIdx.x % 32 == 0) {
        atomicAdd(&sums[0], sum);
        atomicAdd(&sums[1], squares);
    }
}
