#include "base/file_watch.h"

#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#define CANARY UINT64_C(0x9d3c5a17e8b2f461)

struct mp_file_watch {
    LIST_ENTRY(mp_file_watch) link;
    void *bytes;
    size_t size;
    /*
     * A private copy of the file's last page, with CANARY written in it, or NULL. The kernel drops
     * such copies when it cuts a file.
     */
    volatile uint64_t *canary;
    const void *witness;
    uint8_t expected[MP_WITNESS_SIZE];
    atomic_bool changed;
};

/* For the handler of SIGBUS. It may take the lock, since nothing reads a file while holding it. */
static LIST_HEAD(, mp_file_watch) watches;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static size_t page_size(void)
{
    return (size_t)getpagesize();
}

/* Writable, because libdw writes in its private mappings. */
static bool map_zeros(void *start, size_t size)
{
    return mmap(start, size, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

static void release(void *watch)
{
    mp_file_watch_destroy(watch);
}

struct mp_file_watch *mp_file_watch_create(const void *bytes, size_t size, int fd,
                                           const void *witness)
{
    struct mp_file_watch *watch = mp_zalloc(1, sizeof(*watch));
    watch->bytes = (void *)bytes;
    watch->size = size;
    watch->witness = witness;
    void *page = fd < 0 ? MAP_FAILED
                        : mmap(NULL, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE, fd,
                               (off_t)((size - 1) & -page_size()));
    watch->canary = page == MAP_FAILED ? NULL : page;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&watches, watch, link);
    pthread_mutex_unlock(&lock);
    mp_hold(watch, release);
    if (watch->canary)
        *watch->canary = CANARY;
    if (witness)
        memcpy(watch->expected, witness, MP_WITNESS_SIZE);
    return watch;
}

void mp_file_watch_destroy(struct mp_file_watch *watch)
{
    if (!watch)
        return;
    mp_let_go(watch);
    pthread_mutex_lock(&lock);
    LIST_REMOVE(watch, link);
    pthread_mutex_unlock(&lock);
    if (watch->canary)
        munmap((void *)watch->canary, page_size());
    free(watch);
}

bool mp_file_changed(struct mp_file_watch *watch)
{
    if (!watch)
        return false;
    atomic_signal_fence(memory_order_seq_cst); /* the caller's reads come before these */
    if ((watch->canary && *watch->canary != CANARY) ||
        (watch->witness && memcmp(watch->witness, watch->expected, MP_WITNESS_SIZE) != 0))
        watch->changed = true;
    return watch->changed;
}

void mp_file_blank(struct mp_file_watch *watch)
{
    watch->changed = true;
    map_zeros(watch->bytes, watch->size & -page_size());
}

bool mp_file_mend_fault(void *address)
{
    char *page = (char *)((uintptr_t)address & -page_size());
    size_t size = page_size();
    struct mp_file_watch *watch;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(watch, &watches, link)
    {
        size_t offset = (uintptr_t)page - (uintptr_t)watch->bytes;
        if (offset < watch->size)
            size = watch->size - offset; /* the pages after this one are gone too */
        if (offset < watch->size || page == (char *)watch->canary)
            watch->changed = true;
    }
    pthread_mutex_unlock(&lock);
    return map_zeros(page, size) || map_zeros(page, page_size());
}
