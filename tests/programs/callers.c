/* Spends its time in one function, which two others call, in two named threads. */
#include <pthread.h>
#include <sys/prctl.h>

volatile long counters[16];

static void leaf(int slot, long turns)
{
    for (long i = 0; i < turns; i++)
        counters[slot]++;
}

static void often(int slot)
{
    leaf(slot, 12000000);
}

static void seldom(int slot)
{
    leaf(slot, 4000000);
}

static void *helper(void *unused)
{
    prctl(PR_SET_NAME, "helper");
    often(8);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, helper, 0);
    often(0);
    seldom(0);
    return pthread_join(thread, 0);
}
