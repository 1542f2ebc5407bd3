/* Takes every hardware watchpoint, as a debugger may, and runs a command that inherits them. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_BREAKPOINT,
                                   .size = sizeof(attr),
                                   .bp_type = HW_BREAKPOINT_W,
                                   .bp_addr = 4096,
                                   .bp_len = 8,
                                   .inherit = 1,
                                   .exclude_kernel = 1};
    for (int i = 0; i < 16; i++)
        syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (argc > 1)
        execv(argv[1], argv + 1);
    return 1;
}
