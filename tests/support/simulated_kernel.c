/*
 * Takes the place of src/record/perf/kernel.c: the perf interface of a machine that the environment
 * describes. simulated_machine.py drives it.
 *
 *   SIM_sysfs, SIM_cpu      a sysfs tree, and the CPU whose rules apply
 *   SIM_version             the kernel's, as 612 for 6.12
 *   SIM_privileged          1 for root
 *   SIM_perf_event_...      the settings of those names
 *   SIM_locked_kb           all the memory that rings may lock
 *   SIM_errno, SIM_config   refuse every hardware event so, or only those with this config
 *   SIM_hurry               1 drops the records that do not fit, instead of waiting for room
 *   SIM_no_counter          1 if a trace's timestamps cannot be converted
 *
 * In the working directory, "accepted" logs each event that opened. Records are read from the FIFO
 * "feed", and the FIFO "fed" is opened and closed once they are all in the rings.
 */
#include "record/perf/kernel.h"

#include "base/clock.h"
#include "base/file.h"
#include "perfdata/record.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_EVENTS = 4096, MAX_FED = 64 }; /* only the first descriptors get records */
enum { SPE_PHYSICAL = 2, PT_PTWRITE = 1 << 12, PT_FUP_ON_PTWRITE = 1 << 5 };
/* The kernel's own clock is not the monotonic one, and the counter is twice as slow. */
#define OWN_CLOCK_AHEAD (7 * MP_SECOND)
#define COUNTER_ZERO (3 * MP_SECOND)
enum {
    TYPE_ATOM = 10,
    TYPE_IBS = 11,
    TYPE_SPE = 12,
    TYPE_PT = 14,
    LOADS = 0x1cd,
    LOADS_AUX = 0x8203
};

static struct event {
    struct perf_event_attr attr;
    int pid, cpu, output;
    bool open;
    uint64_t id, lost, lost_untold;
    struct perf_event_mmap_page *ring; /* our own view of it */
    size_t ring_size;
    uint8_t *aux;
    size_t aux_size;
    bool overwrites, full;
    uint64_t aux_written;
} events[MAX_EVENTS]; /* by descriptor */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

long mp_kernel_setting(const char *name, long otherwise)
{
    MP_AUTOFREE char *variable = mp_format("SIM_%s", name);
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 0) : otherwise;
}

const char *mp_kernel_sysfs(void)
{
    return getenv("SIM_sysfs");
}

uint64_t mp_kernel_counter(void)
{
    return (mp_now() + OWN_CLOCK_AHEAD - COUNTER_ZERO) / 2;
}

static uint64_t time_of(const struct event *event)
{
    return mp_now() + (event->attr.use_clockid ? 0 : OWN_CLOCK_AHEAD);
}

static bool traces(const struct event *event)
{
    return event->attr.type >= TYPE_SPE;
}

static bool cpu_is(const char *name)
{
    const char *cpu = getenv("SIM_cpu");
    return cpu && mp_starts_with(cpu, name);
}

static bool older_than(long version)
{
    return mp_kernel_setting("version", 0) < version;
}

static bool forbidden_above(long level)
{
    return !mp_kernel_setting("privileged", 0) &&
           mp_kernel_setting("perf_event_paranoid", 2) > level;
}

static int check_common(const struct perf_event_attr *attr, int pid, int cpu, int leader)
{
    uint64_t fields = attr->sample_type;
    if (forbidden_above(2))
        return EACCES;
    if ((attr->read_format & MP_FORMAT_LOST && older_than(600)) ||
        (fields & PERF_SAMPLE_WEIGHT_STRUCT && older_than(512)) ||
        (fields & PERF_SAMPLE_DATA_PAGE_SIZE && older_than(511)) ||
        (fields & PERF_SAMPLE_PHYS_ADDR && older_than(414)))
        return EINVAL;
    if (forbidden_above(1) && (!attr->exclude_kernel || fields & PERF_SAMPLE_PHYS_ADDR ||
                               attr->branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL ||
                               (fields & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel)))
        return EACCES;
    if (attr->freq && (long)attr->sample_freq > mp_kernel_setting("perf_event_max_sample_rate", 0))
        return EINVAL;
    const struct event *first = leader >= 0 ? &events[leader] : NULL;
    if (first && (first->pid != pid || first->cpu != cpu || first->attr.type != attr->type ||
                  first->attr.inherit != attr->inherit || first->attr.clockid != attr->clockid))
        return EINVAL;
    return 0;
}

/* The hybrid CPU has its performance cores on CPUs 0 and 1. */
static int check_intel(const struct perf_event_attr *attr, int cpu, int leader)
{
    bool atom = attr->type == TYPE_ATOM, hybrid = cpu_is("alderlake");
    bool golden_cove = !atom && (hybrid || cpu_is("sapphire"));
    if (hybrid && cpu >= 0 && atom != (cpu > 1))
        return ENOENT;
    if (attr->precise_ip > mp_kernel_setting("max_precise", 3))
        return EOPNOTSUPP;
    if ((attr->precise_ip && !attr->sample_period) || attr->config1 >> 16 ||
        (cpu_is("nehalem") && !attr->freq && attr->sample_period < 32))
        return EINVAL;
    if (golden_cove && attr->config == LOADS) {
        if (leader < 0 || events[leader].attr.config != LOADS_AUX)
            return ENODATA;
        if (attr->precise_ip == 3)
            return EINVAL;
    }
    return 0;
}

static int check_ibs(const struct perf_event_attr *attr, int pid)
{
    bool filtered = attr->config2 & 1 && !older_than(614);
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return EOPNOTSUPP;
    if ((pid >= 0 && older_than(602)) || attr->exclude_guest || attr->exclude_hv ||
        ((attr->exclude_kernel || attr->exclude_user) && !filtered) ||
        (!attr->freq && attr->sample_period < 144) ||
        (attr->config1 && (attr->config1 < 128 || attr->config1 > 2048)))
        return EINVAL;
    return 0;
}

static int check_trace(const struct perf_event_attr *attr)
{
    if (attr->freq || attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
        return EINVAL;
    if (attr->type == TYPE_PT)
        return attr->config & PT_FUP_ON_PTWRITE && !(attr->config & PT_PTWRITE) ? EINVAL : 0;
    return attr->config & SPE_PHYSICAL && forbidden_above(1) ? EACCES : 0;
}

static int check_pmu(const struct perf_event_attr *attr, int pid, int cpu, int leader)
{
    if (attr->type == PERF_TYPE_SOFTWARE)
        return 0;
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return ENOENT;
    if (mp_kernel_setting("errno", 0) &&
        mp_kernel_setting("config", (long)attr->config) == (long)attr->config)
        return (int)mp_kernel_setting("errno", 0);
    if (attr->type >= TYPE_SPE)
        return check_trace(attr);
    if (attr->type == TYPE_IBS)
        return check_ibs(attr, pid);
    return cpu_is("power") ? 0 : check_intel(attr, cpu, leader);
}

static void forget(struct event *event)
{
    if (event->ring)
        munmap(event->ring, event->ring_size);
    if (event->aux)
        munmap(event->aux, event->aux_size);
    *event = (struct event){0};
}

static int fail(int cause)
{
    errno = cause;
    return -1;
}

int mp_kernel_open(struct perf_event_attr *attr, int pid, int cpu, int leader, unsigned long flags)
{
    static FILE *log;
    static uint64_t last_id = 1000;
    int cause = check_common(attr, pid, cpu, leader);
    if (!cause)
        cause = check_pmu(attr, pid, cpu, leader);
    if (!cause && (pid < 0 || flags & PERF_FLAG_PID_CGROUP) && forbidden_above(0))
        cause = EACCES;
    if (cause)
        return fail(cause);
    if (!log && !(log = fopen("accepted", "we")))
        abort();
    int fd = memfd_create("event", MFD_CLOEXEC);
    if (fd >= MAX_EVENTS)
        abort();
    if (fd < 0)
        return -1;
    pthread_mutex_lock(&lock);
    forget(&events[fd]);
    events[fd] = (struct event){*attr, pid, cpu, fd, true, ++last_id};
    pthread_mutex_unlock(&lock);
    fprintf(log, "%d %d %u %llu\n", pid, cpu, attr->type, attr->config);
    fflush(log);
    return fd;
}

/* An area that is overwritten shows its head only when its event stops, and as a position. */
static void set_enabled(struct event *event, bool enabled)
{
    event->attr.disabled = !enabled;
    event->attr.enable_on_exec = event->full = false;
    if (event->overwrites && !enabled)
        event->ring->aux_head = event->aux_written % event->aux_size;
}

int mp_kernel_ioctl(int fd, unsigned long request, unsigned long argument)
{
    struct event *event = &events[fd];
    int cause = 0;
    pthread_mutex_lock(&lock);
    if (request == PERF_EVENT_IOC_ID)
        *(uint64_t *)argument = event->id; /* NOLINT(performance-no-int-to-ptr) */
    else if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)
        set_enabled(event, request == PERF_EVENT_IOC_ENABLE);
    else if (request == PERF_EVENT_IOC_SET_OUTPUT && !event->ring && events[argument].ring &&
             events[argument].cpu == event->cpu &&
             events[argument].attr.use_clockid == event->attr.use_clockid)
        event->output = (int)argument;
    else
        cause = EINVAL;
    pthread_mutex_unlock(&lock);
    return cause ? fail(cause) : 0;
}

ssize_t mp_kernel_read(int fd, void *to, size_t size)
{
    pthread_mutex_lock(&lock);
    uint64_t values[] = {0, events[fd].lost};
    size = MP_MIN(size, events[fd].attr.read_format & MP_FORMAT_LOST ? 16U : 8U);
    pthread_mutex_unlock(&lock);
    memcpy(to, values, size);
    return (ssize_t)size;
}

/* In the feed, this comes before each record's body. A sample's body is a struct access. */
struct entry {
    uint64_t config;
    uint32_t type, misc, pid, tid, cpu, size;
};

struct access {
    uint64_t ip, addr, period, weight, data_src, phys_addr, ibs_data3;
};

static void put_sample(mp_bytes *out, const struct event *event, const struct entry *entry,
                       const struct access *access)
{
    uint64_t fields = event->attr.sample_type;
    mp_put(out, (uint64_t[]){event->id, access->ip}, 16);
    mp_put(out, (uint32_t[]){entry->pid, entry->tid}, 8);
    mp_put_u64(out, time_of(event));
    if (fields & PERF_SAMPLE_ADDR)
        mp_put_u64(out, access->addr);
    mp_put(out, (uint32_t[]){entry->cpu, 0}, 8);
    mp_put_u64(out, access->period);
    if (fields & PERF_SAMPLE_RAW) {
        mp_put(out, (uint32_t[]){60, 0x3ff}, 8); /* the size, and IBS's capabilities */
        mp_put(out, (uint64_t[]){0, access->ip, 0, 0, access->ibs_data3, access->addr, 0}, 56);
    }
    if (fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT))
        mp_put_u64(out, access->weight);
    if (fields & PERF_SAMPLE_DATA_SRC)
        mp_put_u64(out, access->data_src);
    if (fields & PERF_SAMPLE_PHYS_ADDR)
        mp_put_u64(out, access->phys_addr);
}

static void put_record(mp_bytes *out, const struct event *event, const struct entry *entry,
                       const void *body)
{
    size_t start = mp_record_begin(out, entry->type, (uint16_t)entry->misc);
    if (entry->type == PERF_RECORD_SAMPLE) {
        put_sample(out, event, entry, body);
    } else {
        mp_put(out, body, entry->size);
        mp_put(out, (uint32_t[]){entry->pid, entry->tid}, 8);
        mp_put_u64(out, time_of(event));
        mp_put(out, (uint32_t[]){entry->cpu, 0}, 8);
        mp_put_u64(out, event->id);
    }
    mp_record_end(out, start);
}

static bool write_ring(const struct event *owner, const mp_bytes *bytes)
{
    struct perf_event_mmap_page *ring = owner->ring;
    uint8_t *data = (uint8_t *)ring + ring->data_offset;
    uint64_t head = ring->data_head;
    if (head + bytes->count - __atomic_load_n(&ring->data_tail, __ATOMIC_ACQUIRE) > ring->data_size)
        return false;
    for (size_t i = 0; i < bytes->count; i++)
        data[head++ % ring->data_size] = bytes->at[i];
    __atomic_store_n(&ring->data_head, head, __ATOMIC_RELEASE);
    return true;
}

/* The newest event that would produce this record. */
static struct event *find_source(const struct entry *entry)
{
    struct event *found = NULL;
    for (struct event *event = events; event < events + MAX_FED; event++)
        if (event->open && event->cpu == (int)entry->cpu && events[event->output].ring &&
            (!event->attr.disabled || event->attr.enable_on_exec) &&
            (entry->type == PERF_RECORD_SAMPLE   ? event->attr.config == entry->config
             : entry->type == MP_TYPE_AUXTRACE   ? traces(event)
             : entry->type == PERF_RECORD_SWITCH ? event->attr.context_switch
                                                 : event->attr.mmap) &&
            (!found || event->id > found->id))
            found = event;
    return found;
}

static bool deliver(const struct entry *entry, const void *body);

/* `config` is where the packets' timestamp begins and how many bytes it has, times 65536. */
static bool deliver_packets(struct event *event, const struct entry *entry, const uint8_t *packets)
{
    struct event *owner = &events[event->output];
    struct perf_event_mmap_page *ring = owner->ring;
    uint64_t head = owner->aux_written, ticks = mp_kernel_counter();
    uint64_t used = head - __atomic_load_n(&ring->aux_tail, __ATOMIC_ACQUIRE);
    bool fits = owner->overwrites || used + entry->size <= owner->aux_size;
    if (event->full || (!fits && !mp_kernel_setting("hurry", 0)))
        return false;
    size_t stamp = entry->config & 0xffff, stamp_size = entry->config >> 16;
    for (size_t i = 0; fits && i < entry->size; i++)
        owner->aux[owner->aux_written++ % owner->aux_size] =
            i - stamp < stamp_size ? (uint8_t)(ticks >> 8 * (i - stamp)) : packets[i];
    if (!owner->overwrites)
        __atomic_store_n(&ring->aux_head, owner->aux_written, __ATOMIC_RELEASE);
    event->full = !fits;
    struct entry report = {0, PERF_RECORD_AUX, 0, entry->pid, entry->tid, entry->cpu, 24};
    if (!fits)
        deliver(&report, (uint64_t[]){head, 0, PERF_AUX_FLAG_TRUNCATED});
    return true;
}

/* False if it has to be tried again. */
static bool deliver(const struct entry *entry, const void *body)
{
    struct event *event = find_source(entry);
    if (!event)
        return entry->type != MP_TYPE_AUXTRACE;
    if (entry->type == MP_TYPE_AUXTRACE)
        return deliver_packets(event, entry, body);
    struct event *owner = &events[event->output];
    MP_AUTOVEC mp_bytes bytes = {0};
    if (owner->lost_untold)
        put_record(&bytes, event, &(struct entry){.type = PERF_RECORD_LOST, .size = 16},
                   (uint64_t[]){event->id, owner->lost_untold});
    put_record(&bytes, event, entry, body);
    if (write_ring(owner, &bytes)) {
        owner->lost_untold = 0;
        return true;
    }
    bool hurry = mp_kernel_setting("hurry", 0);
    owner->lost_untold += hurry;
    event->lost += hurry;
    return hurry;
}

static void *feed(void *unused)
{
    static uint64_t body[1024];
    FILE *input = fopen("feed", "re");
    struct entry entry;
    while (input && fread(&entry, sizeof(entry), 1, input) && entry.size <= sizeof(body) &&
           (!entry.size || fread(body, entry.size, 1, input))) {
        for (bool done = false; !done;) {
            pthread_mutex_lock(&lock);
            done = deliver(&entry, body);
            pthread_mutex_unlock(&lock);
            if (!done)
                usleep(500);
        }
    }
    if (input)
        fclose(input);
    close(open("fed", O_WRONLY | O_CLOEXEC));
    return unused;
}

/* Closing does not go through the seam, so it shows only in the descriptor. */
static size_t locked_bytes(void)
{
    size_t sum = 0;
    for (int fd = 0; fd < MAX_EVENTS; fd++) {
        if (events[fd].open && fcntl(fd, F_GETFD) < 0)
            forget(&events[fd]);
        sum += events[fd].ring_size + events[fd].aux_size;
    }
    return sum;
}

static int make_ring(struct event *event, int fd, size_t size)
{
    size_t page = (size_t)getpagesize(), data = size - page;
    if (data & (data - 1) || (event->attr.inherit && event->cpu < 0))
        return EINVAL;
    if ((locked_bytes() + size) >> 10 > (size_t)mp_kernel_setting("locked_kb", 1 << 30))
        return EPERM;
    if (ftruncate(fd, (off_t)size))
        return errno;
    event->ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    event->ring_size = size;
    event->ring->data_offset = page;
    event->ring->data_size = data;
    event->ring->cap_user_time_zero =
        !event->attr.use_clockid && !mp_kernel_setting("no_counter", 0);
    event->ring->time_shift = 10;
    event->ring->time_mult = 2 << 10;
    event->ring->time_zero = COUNTER_ZERO;
    return 0;
}

static int make_aux(struct event *event, int fd, size_t size, off_t offset, int protection)
{
    if (!event->ring || !traces(event) || size & (size - 1) || event->ring->aux_size != size ||
        event->ring->aux_offset != (uint64_t)offset || (size_t)offset < event->ring_size ||
        event->attr.aux_watermark > size / 2)
        return EINVAL;
    if ((locked_bytes() + size) >> 10 > (size_t)mp_kernel_setting("locked_kb", 1 << 30))
        return EPERM;
    if (ftruncate(fd, offset + (off_t)size))
        return errno;
    event->aux = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    event->aux_size = size;
    event->overwrites = !(protection & PROT_WRITE);
    return 0;
}

void *mp_kernel_map(int fd, size_t size, off_t offset, int protection)
{
    static pthread_t feeder;
    if (!feeder && access("feed", F_OK) == 0 && !pthread_create(&feeder, NULL, feed, NULL))
        pthread_detach(feeder);
    pthread_mutex_lock(&lock);
    int cause = offset ? make_aux(&events[fd], fd, size, offset, protection)
                       : make_ring(&events[fd], fd, size);
    pthread_mutex_unlock(&lock);
    errno = cause;
    return cause ? NULL : mmap(NULL, size, protection, MAP_SHARED, fd, offset);
}
