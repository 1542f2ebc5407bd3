/* Threads of our own that keep to one CPU. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a thread that runs on that CPU alone, and takes no signals. The caller joins it. */
bool mp_start_thread_on(uint32_t cpu, pthread_t *thread, void *(*run)(void *), void *argument);

/* Keeps the calling thread to that CPU. */
bool mp_move_to(uint32_t cpu);
