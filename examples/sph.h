/* What sph.c and sph.cu share. Lengths are in metres, and water's density is 1. */
#ifndef EXAMPLES_SPH_H
#define EXAMPLES_SPH_H

typedef struct sph_settings {
    float width, height; /* of the tank */
    float mass;          /* of a particle */
    float reach;         /* of a particle's forces, and so the side of a cell */
    float sound;         /* its speed, which sets how stiff the water is */
    float viscosity, gravity, time_step;
    int columns, rows; /* of cells */
} sph_settings;

#endif
