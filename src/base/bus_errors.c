#include "base/bus_errors.h"

#include "base/file_watch.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EMPTY, BUSY, FULL };

static struct {
    pthread_mutex_t lock;
    unsigned users;
    enum mp_own_threads own;
    struct sigaction earlier;
    siginfo_t misdelivered;
    atomic_int slot; /* the state of `misdelivered` */
} handling = {PTHREAD_MUTEX_INITIALIZER};

/* Whether the kernel raised it for the thread's own access, which would fault again. */
static bool is_fault(const siginfo_t *info)
{
    return info->si_code > 0 && info->si_code != BUS_MCEERR_AO;
}

static void pass_on(siginfo_t *info, void *context)
{
    const struct sigaction earlier = handling.earlier;
    if (earlier.sa_handler == SIG_IGN && !is_fault(info))
        return;
    if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
        signal(SIGBUS, SIG_DFL);
        if (!is_fault(info))
            raise(SIGBUS);
        return;
    }
    if (earlier.sa_flags & SA_RESETHAND)
        handling.earlier.sa_handler = SIG_DFL;
    if (earlier.sa_flags & SA_SIGINFO)
        earlier.sa_sigaction(SIGBUS, info, context);
    else
        earlier.sa_handler(SIGBUS);
}

/* A second one merges with the first, as pending signals do. */
static void keep_for_host(const siginfo_t *info)
{
    int state = EMPTY;
    if (atomic_compare_exchange_strong(&handling.slot, &state, BUSY)) {
        handling.misdelivered = *info;
        handling.slot = FULL;
    }
}

static void handle(int number, siginfo_t *info, void *context)
{
    (void)number;
    int cause = errno;
    bool guarded = mp_guard_current(), own = guarded || handling.own == MP_ALL_THREADS;
    if (guarded && !is_fault(info))
        keep_for_host(info);
    else if (!own || info->si_code != BUS_ADRERR || !mp_file_mend_fault(info->si_addr))
        pass_on(info, context);
    errno = cause;
}

void mp_bus_errors_start(enum mp_own_threads own)
{
    pthread_mutex_lock(&handling.lock);
    struct sigaction action;
    if (!handling.users++ && sigaction(SIGBUS, NULL, &action) == 0 &&
        action.sa_sigaction != handle) {
        handling.own = own;
        handling.earlier = action;
        /* The earlier handler keeps its mask and its stack. */
        action.sa_flags = (int)(action.sa_flags & ~SA_RESETHAND) | SA_SIGINFO |
                          (action.sa_handler == SIG_IGN ? SA_RESTART : 0);
        action.sa_sigaction = handle;
        sigaction(SIGBUS, &action, NULL);
    }
    pthread_mutex_unlock(&handling.lock);
}

static void send_to_host(void)
{
    int state = FULL;
    if (!atomic_compare_exchange_strong(&handling.slot, &state, BUSY))
        return;
    siginfo_t info = handling.misdelivered;
    handling.slot = EMPTY;
    /* The kernel lets only the main thread name another process as the sender of a kill(). */
    if (info.si_code == SI_TKILL)
        raise(SIGBUS);
    else if (syscall(SYS_rt_sigqueueinfo, getpid(), SIGBUS, &info) != 0)
        kill(getpid(), SIGBUS);
}

void mp_bus_errors_stop(void)
{
    pthread_mutex_lock(&handling.lock);
    struct sigaction now;
    /* A handler that the host installed meanwhile stays. */
    if (!--handling.users && sigaction(SIGBUS, NULL, &now) == 0 && now.sa_sigaction == handle)
        sigaction(SIGBUS, &handling.earlier, NULL);
    pthread_mutex_unlock(&handling.lock);
    send_to_host();
}
