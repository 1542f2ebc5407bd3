/*
 * Tells the simulated kernel of this very process, and of SPE records on one of its heap blocks.
 * It then lives until the recorder has them. The file "template" holds one entry of the feed.
 */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <unistd.h>

enum { COMM = 3, MMAP2 = 10, SWITCH = 14, RECORDS = 400 };

struct entry {
    uint64_t config;
    uint32_t type, misc, pid, tid, cpu, size;
};

__attribute__((noinline)) static long *make_counters(void)
{
    long *counters = aligned_alloc(64, 64);
    counters[0] = 0;
    return counters;
}

static void tell_mappings(FILE *feed, uint32_t pid)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; fgets(line, sizeof(line), maps);) {
        struct {
            uint32_t pid, tid;
            unsigned long start, size, offset, file[3];
            uint32_t prot, flags;
            char path[256];
        } map = {pid, pid, .flags = 2, .path = "//anon"};
        char rights[5];
        sscanf(line, "%lx-%lx %4s %lx %*s %*s %255s", &map.start, &map.size, rights, &map.offset,
               map.path);
        map.size -= map.start;
        map.prot = 1 | (rights[1] == 'w') << 1 | (rights[2] == 'x') << 2;
        fwrite(&(struct entry){0, MMAP2, 2, pid, pid, 0, sizeof(map)}, sizeof(struct entry), 1,
               feed);
        fwrite(&map, sizeof(map), 1, feed);
    }
}

static void wait_for_recorder(FILE *feed, char name)
{
    static char seen[1 << 20];
    const char body[16] = {1, 0, 0, 0, 1, 0, 0, 0, 'm', 'a', 'r', 'k', '-', name};
    fwrite(&(struct entry){0, COMM, 0, 1, 1, 0, sizeof(body)}, sizeof(struct entry), 1, feed);
    fwrite(body, sizeof(body), 1, feed);
    fflush(feed);
    for (size_t size = 0; !memmem(seen, size, body, sizeof(body)); usleep(5000)) {
        FILE *recording = fopen("memprof.data", "r");
        size = recording ? fread(seen, 1, sizeof(seen), recording) : 0;
        if (recording)
            fclose(recording);
    }
}

int main(void)
{
    struct {
        struct entry entry;
        char packets[64];
    } record;
    FILE *feed = fopen("feed", "w"), *template = fopen("template", "r");
    uint32_t pid = (uint32_t)getpid();
    if (!feed || !template || !fread(&record, sizeof(record), 1, template))
        return 1;
    char *ip = memmem(record.packets, 64, "\x11\x11\x11\x11\x11", 5);
    char *address = memmem(record.packets, 64, "\x22\x22\x22\x22\x22", 5);
    tell_mappings(feed, pid);
    fflush(feed);
    usleep(100000);
    long *counters = make_counters();
    usleep(50000); /* a block must be older than its samples by more than the ledger's clock step */
    for (uint32_t i = 0; i < RECORDS; i++) {
        uint32_t cpu = record.entry.cpu = i % 2;
        if (i < 2)
            fwrite(&(struct entry){0, SWITCH, 0, pid, pid + cpu, cpu}, sizeof(struct entry), 1,
                   feed);
        memcpy(ip, &(uintptr_t){(uintptr_t)main}, 7);
        memcpy(address, &(long *){counters + cpu}, 8);
        fwrite(&record, sizeof(record), 1, feed);
        fflush(feed);
        usleep(20);
    }
    /* The recorder writes the other records before it looks at the packets that it took with them.
     */
    for (int name = 'a'; name <= 'c'; name++)
        wait_for_recorder(feed, name);
    return 0;
}
