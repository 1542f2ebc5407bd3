/*
 * churn KIND COUNT [SPINS] does one thing COUNT times, and a quarter as often before that to warm
 * up. After each of the two it prints what its parent, the recorder, holds: the kilobytes of its
 * own memory, and its descriptors.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

static long spins;
static char *spins_text = "0";
static volatile long counter;

static __attribute__((noinline)) void *spin(void *unused)
{
    for (long i = 0; i < spins; i++)
        counter++;
    return unused;
}

static void start_thread(long number)
{
    char name[32];
    snprintf(name, sizeof(name), "worker-%ld", number);
    prctl(PR_SET_NAME, name);
    pthread_t thread;
    if (pthread_create(&thread, NULL, spin, NULL) != 0)
        exit(1);
    pthread_join(thread, NULL);
}

/* The child spins, in `program` unless that is NULL. */
static void run_child(const char *program)
{
    if (!fork()) {
        if (program)
            execl(program, program, "spin", "0", spins_text, NULL);
        spin(NULL);
        _exit(program != NULL);
    }
    int status;
    if (wait(&status) < 0 || status)
        exit(1);
}

static void start_fork(long number)
{
    (void)number;
    run_child(NULL);
}

static void start_exec(long number)
{
    (void)number;
    run_child("/proc/self/exe");
}

/* Runs a copy of this program under a name of its own. */
static void start_binary(long number)
{
    char path[32];
    snprintf(path, sizeof(path), "./copy-%ld", number);
    int from = open("/proc/self/exe", O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0755);
    if (from < 0 || to < 0 || sendfile(to, from, NULL, 1 << 30) < 0)
        exit(1);
    close(from);
    close(to);
    run_child(path);
}

/* Maps a file with a new name at a new address, and unmaps it. */
static void map_file(long number)
{
    char name[32];
    snprintf(name, sizeof(name), "buffer-%ld", number);
    int fd = memfd_create(name, 0);
    void *map = mmap((char *)0x1000000000 + number * 0x20000, 1, PROT_READ, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED)
        exit(1);
    munmap(map, 1);
    close(fd);
    spin(NULL);
}

static void print_parent(void)
{
    char text[256];
    long kilobytes = 0, descriptors = 0;
    snprintf(text, sizeof(text), "/proc/%d/status", getppid());
    FILE *status = fopen(text, "r");
    while (status && fgets(text, sizeof(text), status))
        if (strncmp(text, "RssAnon:", 8) == 0)
            kilobytes = strtol(text + 8, NULL, 10);
    if (status)
        fclose(status);
    snprintf(text, sizeof(text), "/proc/%d/fd", getppid());
    DIR *directory = opendir(text);
    while (directory && readdir(directory))
        descriptors++;
    if (directory)
        closedir(directory);
    printf("%ld %ld\n", kilobytes, descriptors);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long number);
    } kinds[] = {{"thread", start_thread},
                 {"fork", start_fork},
                 {"exec", start_exec},
                 {"binary", start_binary},
                 {"map", map_file}};
    if (argc < 3)
        return 2;
    spins_text = argc > 3 ? argv[3] : spins_text;
    spins = strtol(spins_text, NULL, 10);
    const long count = strtol(argv[2], NULL, 10), warm_up = count / 4;
    for (size_t kind = 0; kind < sizeof(kinds) / sizeof(*kinds); kind++) {
        if (strcmp(argv[1], kinds[kind].name) != 0)
            continue;
        for (long i = 0; i < warm_up + count; i++) {
            if (i == warm_up)
                print_parent();
            kinds[kind].run(i);
        }
        print_parent();
        return 0;
    }
    spin(NULL);
}
