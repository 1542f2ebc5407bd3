/* A program with every kind of branch and no library, for tests/programs/stepper.c to follow. */
#define APART __attribute__((noinline, noipa))

static volatile long sink;

static long call_kernel(long number, long argument)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(argument) : "rcx", "r11", "memory");
    return number;
}

APART static long twice(long n)
{
    return 2 * n;
}

APART static long less(long n)
{
    return n - 1;
}

APART static long fibonacci(long n) /* NOLINT(misc-no-recursion) */
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

APART static void choose(long n)
{
    switch (n % 6) {
    case 0: sink = twice(n); break;
    case 1: sink = less(n); break;
    case 2: sink = call_kernel(39, 0); break;
    case 3: sink = 7; break;
    case 4: sink += 3; break;
    default: sink = fibonacci(5);
    }
}

/* Never run: tests write its trace by hand, since few CPUs have these instructions. */
__asm__(".text\n"
        "rare: nop\n"
        "rare_log: ptwrite %rdi\n"
        "rare_begin: xbegin rare_handler\n"
        "rare_inside: nop\n"
        "rare_commit: xend\n"
        "rare_after: jmp *%rax\n"
        "rare_handler: jmp *%rbx\n"
        "rare_forever: jmp rare_forever\n");

void start(void);
void start(void)
{
    long (*volatile functions[])(long) = {twice, less};
    for (long i = 0; i < 40; i++) {
        choose(i);
        sink = functions[i % 2](i);
    }
    call_kernel(60, 0);
}
