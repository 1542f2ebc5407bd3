/* Correct programs that a careless heap hook would harm. The first argument names one. */
#define _GNU_SOURCE
#include "shapes.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { PAGE = 65536 }; /* a whole number of pages on any kernel */

static void *allocate(size_t size)
{
    void *block = malloc(size);

    HIDE(block);
    return block;
}

static void say(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

static char *map_pages(size_t count)
{
    return mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static char *stack_between_guards(void)
{
    char *pages = map_pages(3);

    mprotect(pages, PAGE, PROT_NONE);
    mprotect(pages + (size_t)2 * PAGE, PAGE, PROT_NONE);
    return pages + PAGE;
}

SCENE static void coroutine_body(void)
{
    for (int i = 0; i < 5000; i++)
        free(allocate(32));
    say("the coroutine ran\n");
    _exit(0);
}

/* Enters the body with a made-up return address and frame pointer. */
static void jump_onto(uint64_t *top, uint64_t nonsense)
{
#ifdef __aarch64__
    __asm__ volatile("mov sp, %0; mov x29, %2; mov x30, %2; br %1"
                     :
                     : "r"(top), "r"(coroutine_body), "r"(nonsense)
                     : "x30", "memory");
#else
    __asm__ volatile("mov %0, %%rsp; mov %2, %%rbp; jmp *%1"
                     :
                     : "a"(top), "c"(coroutine_body), "d"(nonsense)
                     : "memory");
#endif
}

static void enter_below(uint64_t nonsense)
{
    uint64_t *top = (uint64_t *)(stack_between_guards() + PAGE);

    top[-1] = nonsense;
#ifdef __aarch64__
    jump_onto(top, nonsense);
#else
    jump_onto(top - 1, nonsense);
#endif
}

static void sentinel(void)
{
    enter_below(0xdeaddeaddeaddead);
}

static uint64_t return_address;

SCENE static void note_return_address(void)
{
    return_address = (uint64_t)__builtin_return_address(0);
}

SCENE static void with_a_large_frame(void)
{
    char room[3000], *pointer = room;

    HIDE(pointer);
    note_return_address();
    HIDE(pointer);
}

/* The first frame claims a real caller, whose frame would lie in the guard page. */
static void false_caller(void)
{
    with_a_large_frame();
    enter_below(return_address);
}

static void report_crash(int number)
{
    char *text;

    /* NOLINTNEXTLINE(bugprone-signal-handler): crash reporters do this. */
    if (asprintf(&text, "crashed with signal %d\n", number) > 0)
        say(text);
    _exit(70);
}

static void wild_call(void)
{
    void (*volatile nowhere)(void) = (void (*)(void))0x1230;

    sigaltstack(&(stack_t){stack_between_guards(), 0, PAGE}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report_crash, .sa_flags = SA_ONSTACK},
              NULL);
    nowhere();
}

static void allocate_in_every_way(void)
{
    free(realloc(allocate(24), 40));
    munmap(map_pages(1), PAGE);
}

/* Prints the bytes of stack that allocating takes. Link it with -z now. */
static void stack_use(void)
{
    static ucontext_t outer, inner;
    char *stack = memset(stack_between_guards(), 0x5a, PAGE);
    size_t untouched = 0;

    free(allocate(24));
    getcontext(&inner);
    inner.uc_stack = (stack_t){stack, 0, PAGE};
    inner.uc_link = &outer;
    makecontext(&inner, allocate_in_every_way, 0);
    swapcontext(&outer, &inner);
    while (stack[untouched] == 0x5a)
        untouched++;
    printf("%zu\n", PAGE - untouched);
}

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void sandbox(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), ALLOW(brk),
        ALLOW(write), ALLOW(exit_group), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};

    allocate(1);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){sizeof(rules) / sizeof(*rules), rules}))
        exit(1);
    for (int i = 0; i < 300000; i++)
        allocate(100);
    say("the sandbox held\n");
    _exit(0);
}

/* Strict mode also takes the time-stamp counter away. */
static void strict_sandbox(void)
{
    free(allocate(1));
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
        exit(1);
    for (int i = 0; i < 300000; i++)
        free(allocate(16 + i % 500));
    say("the sandbox held\n");
    syscall(SYS_exit, 0);
}

static void fill(long blocks, size_t size)
{
    for (long i = 0; i < blocks; i++) {
        char *block = allocate(size);
        if (!block)
            exit(2);
        block[0] = 1;
    }
}

static void locked_memory(void)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE))
        exit(1);
    fill(2000, 1000);
    say("it fits\n");
}

/* 96 MB of small blocks. It prints its peak size in KiB. */
static void small_blocks(void)
{
    struct rusage usage;

    fill(3000000, 24);
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

static void distances(void)
{
    char *last = allocate(1 << 20);

    for (int i = 0; i < 6; i++) {
        fill(100000, 64);
        char *next = allocate(1 << 20);
        printf("%td\n", last - next);
        last = next;
    }
}

static void pending_dlerror(void)
{
    printf("%s\n", dlerror() ? "an error from before main" : "no error");
    dlopen("/nonexistent/plugin.so", RTLD_NOW);
    allocate_in_every_way();
    free(aligned_alloc(64, 64));
    printf("%s\n", dlerror());
}

extern void *operator_new(size_t size) __asm__("_Znwm") __attribute__((weak));

static void weak_new(void)
{
    free(operator_new ? operator_new(8) : allocate(8));
    say("it allocated\n");
}

static void map_in_handler(int number)
{
    munmap(map_pages((size_t)number), (size_t)number * PAGE);
}

static void *churn(void *stop)
{
    for (size_t i = 0; !__atomic_load_n((int *)stop, __ATOMIC_RELAXED); i++)
        free(allocate(i % 3 ? i % 700 : 200000));
    return NULL;
}

/* Forks and signal handlers catch other threads, and this one, anywhere within the hook. */
static void interrupted(void)
{
    pthread_t threads[3];
    int stop = 0, failed = 0, status;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = map_in_handler, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (size_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, churn, &stop);
    for (int i = 0; i < 40; i++) {
        if (!fork()) {
            fill(1000, 200);
            _exit(0);
        }
        failed += wait(&status) < 0 || status;
    }
    __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("%d children failed\n", failed);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"sentinel", sentinel},       {"false-caller", false_caller},
                  {"wild-call", wild_call},     {"stack-use", stack_use},
                  {"sandbox", sandbox},         {"strict-sandbox", strict_sandbox},
                  {"locked", locked_memory},    {"small-blocks", small_blocks},
                  {"distances", distances},     {"dlerror", pending_dlerror},
                  {"interrupted", interrupted}, {"weak-new", weak_new}};

    if (argc > 2 && strcmp(argv[1], "exec") == 0)
        execv(argv[2], argv + 2);
    for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++)
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run();
            return 0;
        }
    return 2;
}
