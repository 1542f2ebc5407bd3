/*
 * Cold bytes: each step reads one member of every particle, and so fetches a whole cache line for
 * 4 bytes of it. particles_fixed.c has the fix.
 */
#include <stdio.h>
#include <time.h>

#define PARTICLES 500000
#define STEPS 2500

struct particle {
    float position[3], velocity[3];
    float mass;
    char name[36];
    double history[24];
};

struct particle particles[PARTICLES];

static long count_heavier(float limit)
{
    long count = 0;
    for (int i = 0; i < PARTICLES; i++)
        count += particles[i].mass > limit;
    return count;
}

int main(void)
{
    struct timespec start, end;
    long heavy = 0;

    for (int i = 0; i < PARTICLES; i++)
        particles[i].mass = (float)(i % 1000);

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int step = 0; step < STEPS; step++)
        heavy += count_heavier((float)(step % 1000));
    clock_gettime(CLOCK_MONOTONIC, &end);

    printf("%ld heavy particles counted in %.2f s\n", heavy,
           end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
}
