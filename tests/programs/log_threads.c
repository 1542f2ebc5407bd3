/*
 * Preloaded, it adds a byte to the file "threads" for each thread that a program starts. With
 * REFUSE_THREADS set, pthread_create fails as it does at the limit on processes.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/types.h>
#include <unistd.h>

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *),
                   void *argument)
{
    if (getenv("REFUSE_THREADS"))
        return EAGAIN;
    __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
    int error = create(thread, attr, run, argument);
    int log = open("threads", O_WRONLY | O_APPEND);
    if (!error && write(log, "+", 1) != 1)
        abort();
    close(log);
    return error;
}
