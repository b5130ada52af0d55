/* An option's price by Monte Carlo. The kernel, in monte_carlo.cu, draws from cuRAND on either device. */
#include "common/example.h"

#include <math.h>
#include <stdio.h>

int main(int argc, char **argv) {
    int paths = 1000000, dates = 52, seed = 1;
    double spot = 100, strike = 100, rate = 0.05, volatility = 0.2;
    const option_spec options[] = {
        {"paths", "years to simulate", .size = &paths},
        {"dates", "prices in a year's mean", .size = &dates},
        {"spot", "the share's price now", .positive = &spot},
        {"strike", "the option's strike", .positive = &strike},
        {"rate", "interest for a year", .number = &rate},
        {"volatility", "the share's, for a year", .positive = &volatility},
        {"seed", "for the random numbers", .count = &seed},
        {0},
    };
    parse_options(argc, argv, "Prices an Asian call option that runs for a year.", options);

    kiln_device *dev = kiln_open(NULL);
    kiln_program *program = kiln_compile_file(dev, EXAMPLES_DIR "/monte_carlo.cu", NULL);
    kiln_array *sums = kiln_zeros(dev, "double", KILN_SHAPE(2));

    /* Seeding a generator is costly, so there are just enough threads to fill the device. */
    kiln_grid grid =
        KILN_GRID(.blocks = KILN_DIM(4 * kiln_properties_of(dev).processors), .block = KILN_DIM(256));
    kiln_launch(kiln_kernel_get(program, "simulate"), grid, paths, dates, spot, strike, rate, volatility,
                seed, sums);
    double total[2];
    check(kiln_read(sums, total, sizeof total));

    double mean = total[0] / paths, variance = fmax(total[1] / paths - mean * mean, 0);
    printf("price: %.5f\nstandard error: %.5f\n", exp(-rate) * mean, exp(-rate) * sqrt(variance / paths));
    report(dev);
    kiln_close(dev);
}
