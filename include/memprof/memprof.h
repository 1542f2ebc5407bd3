/*
 * libmemprof: read a recording of memprof or perf, and find its contended cache lines.
 *
 *     cc program.c $(pkg-config --cflags --libs memprof)
 *
 * The library owns every struct and text that it hands out. Later versions add members at the end
 * of a struct, so never allocate, copy or index one. They may add enumerators too. A text is NULL
 * if unknown. It comes from the recording, and may hold any bytes: escape it before printing.
 *
 * One thread at a time may use a recording. A call may start threads of its own, which end before
 * it returns. It needs 16 KiB of the caller's stack, and uses more only if 1 MiB is left. With less
 * than that, it fails if no thread can start.
 *
 * Lack of memory, a limit on file size, and a recording that is cut while it is read are errors:
 * see memprof_error(). libdw and what it loads do not survive every failed allocation, so it is
 * called only with memory to spare. It can still end the process if another thread takes that
 * memory meanwhile, or if one unit of DWARF needs more than is left.
 *
 * During a call the library handles SIGBUS, and passes on any that it did not cause. Do not change
 * that signal's disposition meanwhile. Dispositions, masks and pending signals are as before when
 * the last call returns.
 */
#ifndef MEMPROF_MEMPROF_H
#define MEMPROF_MEMPROF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct memprof_recording;

enum memprof_op { MEMPROF_OP_NONE, MEMPROF_OP_LOAD, MEMPROF_OP_STORE, MEMPROF_OP_MODIFY };

enum memprof_verdict {
    MEMPROF_UNPROVEN,
    MEMPROF_FALSE_SHARING,
    MEMPROF_TRUE_SHARING,
    MEMPROF_MIXED,
};

/* The one struct that the caller makes. Zero it first. */
struct memprof_options {
    size_t size;       /* sizeof(struct memprof_options) */
    const char *symfs; /* a directory that stands for the recorded machine's root, or NULL */
    const char *build_id_cache; /* NULL for ~/.debug */
};

/* A number that was not sampled is 0, unless it says otherwise. */
struct memprof_sample {
    const char *event, *comm;
    uint64_t time; /* in nanoseconds */
    uint64_t ip, address, physical_address, period;
    uint64_t latency;  /* in cycles */
    uint64_t data_src; /* as in PERF_SAMPLE_DATA_SRC */
    uint32_t pid, tid;
    int32_t cpu;   /* or -1 */
    uint32_t size; /* of the access, in bytes */
    enum memprof_op op;
    const char *level; /* as measured: "l1", "l2", "l3", "ram", "unknown" and so on */
    bool locked, hitm, remote, address_inferred;
};

struct memprof_access {
    uint32_t pid, tid;
    uint32_t offset, size; /* from the finding's address; the size is 0 if unknown */
    enum memprof_op op;
    uint64_t samples; /* 0 if only a watchpoint saw it */
    const char *data, *symbol, *srcline, *allocated_at;
};

struct memprof_finding {
    uint64_t address;
    enum memprof_verdict verdict;
    /* From 0 to 1, of user CPU time or else of sampled latency. */
    double cost;  /* what contention can explain; a fix may save less or more */
    double share; /* what was sampled on the line */
    uint64_t samples;
    const char *object, *advice;
    size_t access_count;
    const struct memprof_access *const *accesses;

    /*
     * What a fix saves, if it was recorded with --measure, and an interval that holds the truth
     * about nine times in ten. Where `gain_unknown` gives a reason, the figures are 0.
     */
    double gain, gain_low, gain_high;
    const char *gain_unknown;
};

const char *memprof_version(void);

/*
 * Always gives a recording, which needs memprof_close(). If it could not be read, it has no samples
 * and memprof_error() says why. `options` may be NULL.
 */
struct memprof_recording *memprof_open(const char *path, const struct memprof_options *options);
/* After lack of memory, a few blocks that other libraries were working on may stay allocated. */
void memprof_close(struct memprof_recording *recording);

/*
 * Why opening it, reading it or finding its contention failed, or NULL. Ask after the last sample
 * or finding. After a cut or lack of memory there are no further samples, but all that was handed
 * out is right, and stays valid.
 */
const char *memprof_error(const struct memprof_recording *recording);
/*
 * What was damaged, lost or missing in all that was read so far, and why finding nothing may mean
 * nothing. Valid until memprof_close(). NULL after the last.
 */
const char *memprof_warning(struct memprof_recording *recording, size_t index);

/* In time order, and valid until the next call. NULL on an error, and after the last; then it
 * starts again. */
const struct memprof_sample *memprof_next_sample(struct memprof_recording *recording);

/*
 * Costliest first, by gain where that is known, and valid until memprof_close(). NULL after the
 * last, or on an error. The first call reads the whole recording, and memprof_next_sample() then
 * starts again.
 */
const struct memprof_finding *memprof_finding_at(struct memprof_recording *recording, size_t index);

#ifdef __cplusplus
}
#endif

#endif
