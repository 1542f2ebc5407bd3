/* Usage: scenes SCENE [ARGUMENT...]. Each scene works on a global that is named after it. */
#define _GNU_SOURCE
#include "busy.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECONDS 0.15

struct {
    long unused[3];
    int count;
} plain;
long in_thread, in_child, in_inlined;
char copy_from[1 << 16], copy_to[1 << 16];
pthread_spinlock_t spinlock;
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void count_plain(double seconds)
{
    BUSY(seconds, BUMP(plain.count)) /* line: plain */
}

static inline __attribute__((always_inline)) void inlined_step(void)
{
    BUMP(in_inlined); /* line: inlined */
}

__attribute__((noinline)) void count_inlined(void)
{
    BUSY(SECONDS, inlined_step())
}

static void *count_in_thread(void *result)
{
    pthread_setname_np(pthread_self(), "helper");
    BUSY(SECONDS, BUMP(in_thread))
    return result;
}

static int threads(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, count_in_thread, NULL))
        return 1;
    count_plain(SECONDS);
    return pthread_join(thread, NULL);
}

static int forks(void)
{
    if (fork() == 0) {
        BUSY(SECONDS, BUMP(in_child))
        _exit(0);
    }
    count_plain(SECONDS);
    return wait(NULL) < 0;
}

static int plugins(char **paths)
{
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);

        if (!library)
            return 1;
        ((void (*)(void))dlsym(library, "plugin_run"))();
        dlclose(library);
    }
    return 0;
}

static void copies(void)
{
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;

    BUSY(SECONDS, copy(copy_to, copy_from, sizeof(copy_to)))
}

static void locks(void)
{
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    BUSY(SECONDS, pthread_spin_lock(&spinlock); pthread_spin_unlock(&spinlock))
    /* With one thread, glibc uses no atomic here, and few samples fall on the mutex. */
    BUSY(3 * SECONDS, pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex))
}

/* Says when it has done enough to be sampled, then goes on until it is stopped. */
static void endless(void)
{
    count_plain(SECONDS);
    printf("%d\n", getpid());
    fflush(stdout);
    count_plain(60);
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "plain";

    if (!strcmp(scene, "threads"))
        return threads();
    if (!strcmp(scene, "fork"))
        return forks();
    if (!strcmp(scene, "dlopen"))
        return plugins(argv + 2);
    if (!strcmp(scene, "inlined"))
        count_inlined();
    else if (!strcmp(scene, "memcpy"))
        copies();
    else if (!strcmp(scene, "locks"))
        locks();
    else if (!strcmp(scene, "endless"))
        endless();
    else
        count_plain(SECONDS);
    return !strcmp(scene, "exec") ? execv(argv[2], argv + 2) : 0;
}
