/*
 * Runs one loop, named by its argument, whose only real accesses are to `target`. Whatever the
 * profiler charges to `decoy` is a wrong address. x86-64 only.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { WORDS = 1 << 21, ROUNDS = 20000 };

uint64_t target[WORDS], decoy[WORDS];
__thread uint64_t own;

#define LOOP(body)                                                                                 \
    __asm__ volatile("mov %2, %%ebx\n1: " body "\ndec %%ebx\njnz 1b"                               \
                     :                                                                             \
                     : "r"(target), "r"(decoy), "i"(ROUNDS)                                        \
                     : "rax", "rbx", "rcx", "rsi", "rdi", "memory", "cc")

static void callee(void)
{
}

static inline void call_through(void (*volatile *slot)(void))
{
    *slot = callee;
    __asm__ volatile("clflush %0\nmfence\ncall *%0" : : "m"(*slot) : "memory");
}

static __attribute__((noinline)) void run(const char *name, void (*generated)(void *))
{
    if (strcmp(name, "previous") == 0) /* the instruction after the stall names the decoy */
        LOOP("lock incq 8(%0)\nlea 8(%1), %%rax\nprefetcht0 (%1)");
    if (strcmp(name, "overwritten") == 0) /* the load leaves a pointer to the decoy in its base */
        LOOP("mov %1, 16(%0)\nclflush 16(%0)\nmfence\nlea 8(%0), %%rax\nmov 8(%%rax), %%rax");
    if (strcmp(name, "skipped") == 0) /* the store before the busy label never runs */
        LOOP("lock incq (%0)\ntest %%ebx, %%ebx\njnz 2f\nlock incq (%1)\n2: nop");
    if (strcmp(name, "string") == 0)
        LOOP("mov %0, %%rdi\nmov $4096, %%ecx\nrep stosq");
    if (strcmp(name, "chase") == 0)
        for (uint64_t *at = target, i = 0; i < ROUNDS; i++)
            __asm__ volatile("mov (%0), %0" : "+r"(at));
    if (strcmp(name, "index") == 0) /* no arithmetic gives back the index that the load overwrote */
        LOOP("imul $0x9e3779b1, %%eax, %%eax\nadd %%ebx, %%eax\nbswap %%eax\nand $0x1fffff, %%eax\n"
             "mov (%0,%%rax,8), %%rax");
    if (strcmp(name, "join") == 0) /* the flags do not tell which path led to the label */
        LOOP("test $1, %%bl\njnz 2f\nlock incq 32(%0)\n2: nop");
    if (strcmp(name, "call") == 0) /* the stall is sampled in the callee */
        for (int i = 0; i < ROUNDS; i++)
            call_through((void (*volatile *)(void))(target + 5));
    if (strcmp(name, "tls") == 0)
        LOOP("lock incq %%fs:own@tpoff");
    if (strcmp(name, "generated") == 0)
        generated(target + 3);
}

int main(int argc, char **argv)
{
    /* Padding, then: mov $20000, %ecx; lock incq (%rdi); dec %ecx; jnz back; ret. */
    static const uint8_t code[] = {0xb9, 0x20, 0x4e, 0,    0,    0xf0, 0x48,
                                   0xff, 0x07, 0xff, 0xc9, 0x75, 0xf8, 0xc3};
    uint8_t *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(page, 0x90, 256);
    memcpy(page + 256, code, sizeof(code));
    for (uint64_t i = 0; argc > 1 && strstr("chase index", argv[1]) && i < WORDS; i++)
        target[i] = (uintptr_t)&target[(i * 1664525 + 1013904223) % WORDS];
    while (argc > 1 && clock() < CLOCKS_PER_SEC / 4)
        run(argv[1], (void (*)(void *))(page + 256));
}
