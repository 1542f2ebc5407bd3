/* Runs a program an instruction at a time, and prints the address of each. */
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    pid_t child = argc > 1 ? fork() : -1;
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execv(argv[1], argv + 1);
        _exit(127);
    }
    int status = -1;
    struct user_regs_struct registers;
    while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) {
        ptrace(PTRACE_GETREGS, child, NULL, &registers);
        printf("%llx\n", registers.rip);
        ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
    }
    return status != 0;
}
