/* particles.c, with the masses in an array of their own. */
#include <stdio.h>
#include <time.h>

#define PARTICLES 500000
#define STEPS 2500

struct particle {
    float position[3], velocity[3];
    char name[36];
    double history[24];
};

struct particle particles[PARTICLES];
float masses[PARTICLES];

static long count_heavier(float limit)
{
    long count = 0;
    for (int i = 0; i < PARTICLES; i++)
        count += masses[i] > limit;
    return count;
}

int main(void)
{
    struct timespec start, end;
    long heavy = 0;

    for (int i = 0; i < PARTICLES; i++)
        masses[i] = (float)(i % 1000);

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int step = 0; step < STEPS; step++)
        heavy += count_heavier((float)(step % 1000));
    clock_gettime(CLOCK_MONOTONIC, &end);

    printf("%ld heavy particles counted in %.2f s\n", heavy,
           end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
}
