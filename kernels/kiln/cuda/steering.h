/* The argument of the kernel that turns a condition in memory into a graph's decision. The host fills it in.
 */
#ifndef KILN_CUDA_STEERING_H
#define KILN_CUDA_STEERING_H

typedef struct kiln_steering {
    unsigned long long handles[2]; /* of conditional nodes */
    const unsigned char *condition;
    const unsigned *fault; /* may be null; one that is not zero makes the decision a no */
    unsigned char *odd;    /* may be null; it gets `turn_is_odd` */
    unsigned short handle_count, negated;
    unsigned turn_is_odd;
} kiln_steering;

#endif
