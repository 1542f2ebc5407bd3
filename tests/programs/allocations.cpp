// One block from each way to allocate. A line that ends with "site" allocates and touches one.
#include "shapes.h"

#include <cstdlib>
#include <malloc.h>
#include <memory>
#include <sys/mman.h>
#include <vector>

struct alignas(128) Wide {
    long value;
};

#define TOUCH(allocation)                                                                          \
    do {                                                                                           \
        long *block = (long *)(allocation);                                                        \
        HIDE(block);                                                                               \
        HIT(*block);                                                                               \
    } while (0)

SCENE void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

int main()
{
    const int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    void *small = malloc(8), *aligned;
    std::vector<long> numbers;

    TOUCH(malloc(8));                                                // site
    TOUCH((char *)malloc(5000) + 4000);                              // site
    TOUCH((char *)malloc(1 << 22) + (3 << 20));                      // site
    TOUCH(calloc(3, 8));                                             // site
    TOUCH(realloc(small, 200));                                      // site
    TOUCH(aligned_alloc(64, 64));                                    // site
    TOUCH(memalign(256, 100));                                       // site
    TOUCH(posix_memalign(&aligned, 64, 64) ? nullptr : aligned);     // site
    TOUCH(xmalloc(40));                                              // site
    TOUCH(xmalloc(40));                                              // site
    TOUCH(new long);                                                 // site
    TOUCH(new long);                                                 // site
    TOUCH(new long[9] + 8);                                          // site
    TOUCH(new Wide);                                                 // site
    TOUCH(new (std::nothrow) long);                                  // site
    TOUCH((numbers.resize(50), &numbers[20]));                       // site
    TOUCH(std::make_unique<long>().release());                       // site
    TOUCH((char *)mmap(nullptr, 8192, access, flags, -1, 0) + 4096); // site
    linger();
}
