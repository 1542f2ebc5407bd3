/* Threads that work in the background. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts one that takes no signals. `attributes` may be NULL. The caller joins it. */
bool mp_start_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                     void *argument);
