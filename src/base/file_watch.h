/*
 * Watches a mapped file that another process may cut or overwrite. Where reading it would raise
 * SIGBUS, it reads as zeros. So use its bytes first, and then ask whether it has changed.
 */
#pragma once

#include "base/memory.h"

enum { MP_WITNESS_SIZE = 8 };

struct mp_file_watch;

/*
 * `bytes` is a mapping of the whole file. Cuts before its last page are noticed through `fd`, even
 * if the file has grown again; it may be -1, and is not kept. `witness` is MP_WITNESS_SIZE bytes of
 * the mapping that other contents would not share, or NULL. Destroy the watch before unmapping.
 */
struct mp_file_watch *mp_file_watch_create(const void *bytes, size_t size, int fd,
                                           const void *witness);
/* Takes NULL too. */
void mp_file_watch_destroy(struct mp_file_watch *watch);

/* It makes no system call, and once true it stays true. False for NULL. */
bool mp_file_changed(struct mp_file_watch *watch);

/* Makes the mapping's whole pages read as zeros from now on, and counts the file as changed. */
void mp_file_blank(struct mp_file_watch *watch);

/*
 * For the handler of SIGBUS: puts zeros at an address that faulted. It may also lie in a file that
 * is not watched, such as one that libdw is just opening. False if that fails.
 */
bool mp_file_mend_fault(void *address);
