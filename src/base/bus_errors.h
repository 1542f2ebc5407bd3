/*
 * The handler of SIGBUS, which a read from a mapped file raises once the file is cut. Faults of our
 * own go to file_watch.h. Any other SIGBUS gets what it would have got without this handler.
 */
#pragma once

enum mp_own_threads { MP_ALL_THREADS, MP_GUARDED_THREADS };

/* Calls may overlap, on any threads. The last to stop puts back the earlier disposition. */
void mp_bus_errors_start(enum mp_own_threads own);
/* Also sends again a SIGBUS that was meant for the host, and reached a guarded thread. */
void mp_bus_errors_stop(void);
