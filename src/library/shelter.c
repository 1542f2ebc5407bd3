#include "library/shelter.h"

#include "base/bus_errors.h"
#include "base/memory.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

/* libdw and the demangler keep large arrays on the stack. OWN_STACK is what the program has. */
enum { OWN_STACK = 8 << 20, LEAST_BORROWED_STACK = 1 << 20 };

struct task {
    struct mp_guard *guard;
    void (*work)(void *);
    void *context;
};

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* The host's handlers for crashes and for seccomp keep working. */
static void block_signals(sigset_t *earlier)
{
    static const int faults[] = {SIGSEGV, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < MP_COUNT(faults); i++)
        sigdelset(&set, faults[i]);
    pthread_sigmask(SIG_BLOCK, &set, earlier);
}

static void block_bus_errors(void *unused)
{
    (void)unused;
    const sigset_t bus = only(SIGBUS);
    pthread_sigmask(SIG_BLOCK, &bus, NULL);
}

/* SIGBUS is let in only under the guard, by which the handler knows the thread as ours. */
static void work_with_bus_errors(void *context)
{
    const struct task *task = context;
    const sigset_t bus = only(SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
    mp_hold(context, block_bus_errors);
    task->work(task->context);
    mp_let_go(context);
    block_bus_errors(context);
}

static void *perform(void *context)
{
    const struct task *task = context;
    mp_guard_run(task->guard, work_with_bus_errors, context);
    return NULL;
}

/* The thread takes none of the host's signals. A SIGXFSZ that it causes ends with it, unseen. */
static bool perform_on_thread(struct task *task)
{
    sigset_t earlier;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, OWN_STACK);
    block_signals(&earlier);
    bool started = pthread_create(&thread, &attributes, perform, task) == 0;
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    pthread_attr_destroy(&attributes);
    if (started)
        pthread_join(thread, NULL);
    return started;
}

/* For the main thread glibc reads /proc/self/maps, so that answer is kept. */
static size_t stack_left(struct mp_stack *main_stack)
{
    struct mp_stack other = {0}, *stack = gettid() == getpid() ? main_stack : &other;
    pthread_attr_t attributes;
    if (!stack->size && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &stack->bottom, &stack->size);
        pthread_attr_destroy(&attributes);
    }
    size_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->bottom;
    return left <= stack->size ? left : 0; /* a coroutine's stack is elsewhere */
}

static bool is_pending(int number)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, number);
}

/* The thread's signals wait until the work is done. */
static bool perform_in_place(struct task *task, struct mp_stack *main_stack)
{
    if (stack_left(main_stack) < LEAST_BORROWED_STACK)
        return false;
    sigset_t earlier, too_large = only(SIGXFSZ);
    block_signals(&earlier);
    bool was_pending = is_pending(SIGXFSZ);
    perform(task);
    if (!was_pending)
        sigtimedwait(&too_large, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return true;
}

bool mp_run_sheltered(struct mp_shelter *shelter, enum mp_duration duration, void (*work)(void *),
                      void *context)
{
    struct mp_guard *guard = &shelter->guard;
    struct task task = {guard, work, context};
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    mp_bus_errors_start(MP_GUARDED_THREADS);
    bool done = duration == MP_BRIEF && perform_in_place(&task, &shelter->main_stack);
    if (!done && !perform_on_thread(&task) && !perform_in_place(&task, &shelter->main_stack)) {
        snprintf(guard->failure, sizeof(guard->failure),
                 "cannot start a thread: out of memory, or of threads. Raise ulimit -v or -u.");
        guard->failed = true;
    }
    mp_bus_errors_stop();
    pthread_setcancelstate(cancellation, NULL);
    return !guard->failed;
}
