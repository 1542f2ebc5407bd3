/*
 * Takes a burst of page faults, and then fills small arrays with few. It stays on one CPU, since
 * each CPU counts faults for itself. It prints the bounds of each array.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BURST_PAGES = 4000, ARRAYS = 10, ARRAY_PAGES = 7 };

static void fill(size_t pages)
{
    size_t page = (size_t)getpagesize(), size = pages * page;
    char *array = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (array == MAP_FAILED)
        exit(1);
    madvise(array, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += page)
        ((volatile char *)array)[at] = 1;
    printf("%p %p\n", (void *)array, (void *)(array + size));
}

int main(void)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    if (sched_setaffinity(0, sizeof(here), &here))
        return 1;
    fill(BURST_PAGES);
    for (int i = 0; i < ARRAYS; i++)
        fill(ARRAY_PAGES);
}
