/* net_stats.c with its false sharing fixed: each counter has a cache line to itself. */
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define PACKETS 70000000

struct net_stats {
    atomic_long rx_packets;
    alignas(64) atomic_long tx_packets;
};

struct net_stats stats;

static void *count_rx(void *arg)
{
    for (long i = 0; i < PACKETS; i++)
        stats.rx_packets++;
    return arg;
}

static void *count_tx(void *arg)
{
    for (long i = 0; i < PACKETS; i++)
        stats.tx_packets++;
    return arg;
}

int main(void)
{
    struct timespec start, end;
    pthread_t rx, tx;

    clock_gettime(CLOCK_MONOTONIC, &start);
    if (pthread_create(&rx, NULL, count_rx, NULL) || pthread_create(&tx, NULL, count_tx, NULL))
        return 1;
    pthread_join(rx, NULL);
    pthread_join(tx, NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);

    printf("%ld packets received and %ld sent in %.2f s\n", stats.rx_packets, stats.tx_packets,
           end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
}
