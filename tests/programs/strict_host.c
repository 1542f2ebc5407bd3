/*
 * A host of libmemprof: strict_host FILE STEP... It takes the steps in order, on a thread with a
 * small stack. It aborts if a call changes the state of signals, or closing leaves a file open.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <memprof/memprof.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

static atomic_long allocations_left = LONG_MAX, bytes_allowed = LONG_MAX, bytes_used;
static atomic_bool disturb;
static const char *path;
static struct memprof_recording *recording;
static sigjmp_buf before_fault;
static volatile sig_atomic_t own_faults;

static void on_bus_error(int number)
{
    (void)number;
    own_faults++;
    siglongjmp(before_fault, 1);
}

static void *fault(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    int fd = memfd_create("empty", 0);
    volatile char *beyond = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    if (!sigsetjmp(before_fault, 1))
        (void)*beyond;
    return unused;
}

/* The library's allocations are also the moments at which the host can act during a call. */
static bool may_allocate(size_t size)
{
    pthread_t thread;
    if (size > 100000 && atomic_exchange(&disturb, false) &&
        pthread_create(&thread, NULL, fault, NULL) == 0)
        pthread_join(thread, NULL);
    if (allocations_left-- > 0 && (long)size <= bytes_allowed - bytes_used)
        return true;
    errno = ENOMEM;
    return false;
}

static void *counted(void *block)
{
    bytes_used += (long)malloc_usable_size(block);
    return block;
}

void *malloc(size_t size)
{
    return may_allocate(size) ? counted(__libc_malloc(size)) : NULL;
}

void *calloc(size_t nmemb, size_t size)
{
    void *block = may_allocate(nmemb * size) ? counted(__libc_malloc(nmemb * size)) : NULL;
    return block ? memset(block, 0, nmemb * size) : NULL;
}

void *realloc(void *ptr, size_t size)
{
    if (!may_allocate(size))
        return NULL;
    bytes_used -= (long)malloc_usable_size(ptr);
    return counted(__libc_realloc(ptr, size));
}

void free(void *ptr)
{
    bytes_used -= (long)malloc_usable_size(ptr);
    __libc_free(ptr);
}

static int open_files(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof(line), maps))
        count += strchr(line, '/') && !strstr(line, ".so") && !strstr(line, "memfd:empty");
    fclose(maps);
    return count;
}

static unsigned long signal_state(void)
{
    sigset_t blocked, pending;
    unsigned long state = 0;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        state = state * 31 + (unsigned long)action.sa_handler + (action.sa_flags & SA_SIGINFO) +
                (unsigned long)(2 * sigismember(&blocked, number) + sigismember(&pending, number));
    }
    return state;
}

static void read_samples(long most)
{
    long count = 0, blank = 0;
    for (const struct memprof_sample *sample;
         count < most && (sample = memprof_next_sample(recording)); count++)
        blank += !sample->address || !sample->data_src;
    printf("samples %ld %ld\n", count, blank);
}

static void read_findings(void)
{
    const struct memprof_finding *finding;
    for (size_t i = 0; (finding = memprof_finding_at(recording, i)); i++)
        printf("finding %s %s\n", finding->accesses[0]->data, finding->accesses[0]->srcline);
}

static void call(const char *step, long number)
{
    unsigned long signals = signal_state();
    if (strcmp(step, "open") == 0)
        recording = memprof_open(path, NULL);
    else if (strcmp(step, "samples") == 0)
        read_samples(number ? number : LONG_MAX);
    else if (strcmp(step, "findings") == 0)
        read_findings();
    else
        abort();
    assert(recording && signal_state() == signals);
}

static void take_step(const char *step, long number)
{
    if (strcmp(step, "cut") == 0)
        assert(truncate(path, number) == 0); // NOLINT(bugprone-assert-side-effect)
    else if (strcmp(step, "allocations") == 0)
        allocations_left = number;
    else if (strcmp(step, "bytes") == 0)
        bytes_allowed = bytes_used + number;
    else if (strcmp(step, "handle") == 0)
        signal(SIGBUS, on_bus_error);
    else if (strcmp(step, "fault") == 0)
        disturb = true;
    else if (strcmp(step, "send") == 0)
        kill(getpid(), (int)number);
    else
        call(step, number);
}

static void *take_steps(void *words)
{
    int files = open_files();
    long used = bytes_used;
    for (char **word = words; *word; word++) {
        const char *step = strsep(word, "=");
        take_step(step, *word ? atol(*word) : 0);
    }
    if (memprof_error(recording))
        printf("error %s\n", memprof_error(recording));
    memprof_close(recording);
    allocations_left = bytes_allowed = LONG_MAX;
    printf("leaked %ld\nfaults %d\n", bytes_used - used, own_faults);
    assert(open_files() == files);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_t thread;
    assert(argc > 2);
    path = argv[1];
    puts("started"); /* this allocates the buffer of stdout */
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN + (8 << 10));
    if (pthread_create(&thread, &small, take_steps, argv + 2) == 0)
        pthread_join(thread, NULL);
    else
        take_steps(argv + 2);
}
