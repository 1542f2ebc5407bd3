/*
 * Prints its pid, and then the number, sender and value of each signal that it gets. It survives
 * them all but SIGRTMAX - 1, at which it exits with 5.
 *
 *   group, session   first moves to a process group or a session of its own
 *   work             computes in shut_down() before it exits
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long flushed;

__attribute__((noinline)) static void shut_down(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (int i = 0; i < 1000000; i++)
            flushed++;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGCONT);
    sigdelset(&all, SIGTSTP);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (strcmp(mode, "group") == 0)
        setpgid(0, 0);
    if (strcmp(mode, "session") == 0)
        setsid();
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    /* A test that fails must not leave it behind for long. */
    for (time_t end = time(NULL) + 120; time(NULL) < end;) {
        siginfo_t info;
        int number = sigtimedwait(&all, &info, &(struct timespec){.tv_sec = 1});
        if (number == SIGRTMAX - 1)
            break;
        if (number > 0)
            dprintf(STDOUT_FILENO, "%d %d %d\n", number, info.si_pid,
                    info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
    }
    if (strcmp(mode, "work") == 0)
        shut_down();
    return 5;
}
