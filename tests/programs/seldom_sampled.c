/* Does what a timer on user code hardly sees: many short `threads` or `processes`, or `kernel`. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *nothing(void *argument)
{
    return argument;
}

int main(int argc, char **argv)
{
    static char buffer[1 << 20];
    const char *mode = argc > 1 ? argv[1] : "";
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 1000 && strcmp(mode, "threads") == 0; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    for (int i = 0; i < 300 && strcmp(mode, "processes") == 0; i++) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
    while (strcmp(mode, "kernel") == 0 && clock() < CLOCKS_PER_SEC / 3)
        if (read(zeros, buffer, sizeof(buffer)) < 0)
            return 1;
    return 0;
}
