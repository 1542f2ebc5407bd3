#include "output/summary.h"

#include "profile/tracing.h"

#include "output/text.h"

const char *mp_measure_phrase(const struct mp_profile *profile)
{
    static const char *const phrases[] = {"user CPU time", "sampled latency", "sampled events"};
    return profile->measure == MP_MEASURE_LATENCY && !mp_has_latencies(profile)
               ? "sampled accesses"
               : phrases[profile->measure];
}

uint64_t mp_profile_duration(const struct mp_profile *profile)
{
    return profile->run.wall ? profile->run.wall
                             : profile->totals.last_time - profile->totals.first_time;
}

double mp_busy_cpus(const struct mp_profile *profile)
{
    const struct mp_run *run = &profile->run;
    return run->wall && profile->totals.threads > 1
               ? (double)(run->user + run->system) / (double)run->wall
               : 0;
}

double mp_few_busy_cpus(const struct mp_profile *profile)
{
    return mp_busy_cpus(profile) < 1.2 ? mp_busy_cpus(profile) : 0;
}

uint64_t mp_unresolved(const struct mp_profile *profile)
{
    const struct mp_totals *totals = &profile->totals;
    uint64_t count = profile->measure == MP_MEASURE_TIME ? 0 : totals->samples - totals->addressed;
    for (int i = MP_NO_ACCESS + 1; i < MP_RESOLUTION_COUNT && profile->measure == MP_MEASURE_TIME;
         i++)
        count += totals->resolutions[i];
    return count;
}

static uint64_t waiting(const struct mp_run *run)
{
    return run->thread_time - MP_MIN(run->thread_time, run->user + run->system);
}

/* Threads that sleep on locks do so thousands of times a second, and spend that time in the kernel.
 */
static bool waits_dominate(const struct mp_profile *profile)
{
    const struct mp_run *run = &profile->run;
    double busy = (double)(run->user + run->system) / 1e9;
    return profile->totals.threads > 1 && run->system * 4 > run->user + run->system &&
           busy > 0.05 && (double)run->sleeps > 2000 * busy;
}

static void print_times(FILE *out, const struct mp_profile *profile)
{
    const struct mp_run *run = &profile->run;
    if (!run->user && !run->system)
        return;
    fprintf(out, "Shares are of %s. Thread time: %s user, %s system, %s waiting.\n",
            mp_measure_phrase(profile), mp_seconds(run->user).text, mp_seconds(run->system).text,
            mp_seconds(waiting(run)).text);
    if (waits_dominate(profile))
        mp_paragraph(out, 0,
                     "Waits dominate this run: threads went to sleep %s times, as on a contended "
                     "lock, and %s of "
                     "the CPU time was in the kernel. The shares below leave that out.",
                     mp_count(run->sleeps).text,
                     mp_percent((double)run->system / (double)(run->user + run->system)).text);
}

static void print_resolution(FILE *out, const struct mp_profile *profile)
{
    const struct mp_totals *totals = &profile->totals;
    if (profile->measure == MP_MEASURE_LATENCY && totals->addressed < totals->samples)
        fprintf(out, "%s of the samples have no data address.\n",
                mp_count(totals->samples - totals->addressed).text);
    if (profile->measure != MP_MEASURE_TIME || !totals->samples)
        return;
    int commonest = MP_NO_ACCESS + 1;
    for (int i = commonest; i < MP_RESOLUTION_COUNT; i++)
        commonest = totals->resolutions[i] > totals->resolutions[commonest] ? i : commonest;
    MP_AUTOFREE char *inferred =
        mp_format(" (%s of them ~inferred)", mp_count(totals->inferred).text);
    MP_AUTOFREE char *why = mp_format(" (%s %s)", mp_count(totals->resolutions[commonest]).text,
                                      mp_resolution_phrase(commonest));
    mp_paragraph(out, 0, "Samples: %s with an address%s, %s touch no data, %s unresolved%s.",
                 mp_count(totals->addressed).text, totals->inferred ? inferred : "",
                 mp_count(totals->resolutions[MP_NO_ACCESS]).text,
                 mp_count(mp_unresolved(profile)).text, mp_unresolved(profile) ? why : "");
}

void mp_summary_text(FILE *out, const struct mp_profile *profile)
{
    const struct mp_totals *totals = &profile->totals;
    const char *engine = profile->header->engine;
    mp_paragraph(out, 0, "%s sample%s, %s, %s thread%s.%s%s%s", mp_count(totals->samples).text,
                 mp_plural(totals->samples), mp_seconds(mp_profile_duration(profile)).text,
                 mp_count(totals->threads).text, mp_plural(totals->threads),
                 engine ? " Engine: " : "", engine ? engine : "",
                 profile->measure == MP_MEASURE_TIME
                     ? " (timer samples and watchpoints; see `memprof doctor`)"
                     : "");
    if (profile->filter)
        fputs("These are the samples that pass the filters, and shares are of them alone.\n", out);
    print_times(out, profile);
    print_resolution(out, profile);
    if (totals->lost)
        mp_paragraph(
            out, 0, "%s records were lost while recording (%s). Use a larger -m or a lower -F.",
            mp_count(totals->lost).text,
            mp_percent((double)totals->lost / ((double)totals->lost + (double)totals->samples))
                .text);
    MP_AUTOFREE char *losses = mp_tracing_losses(&totals->trace);
    if (losses)
        mp_paragraph(out, 0, "%s", losses);
    if (totals->throttles)
        mp_paragraph(out, 0, "The kernel throttled sampling %s time%s. Use a lower -F.",
                     mp_count(totals->throttles).text, mp_plural(totals->throttles));
}

void mp_recording_write(struct mp_json *json, const char *key, const struct mp_profile *profile)
{
    static const char *const measures[] = {"user_time", "latency", "period"};
    static const char *const probing[] = {NULL, "on", "off", "refused", "taken"};
    const struct mp_totals *totals = &profile->totals;
    const struct mp_run *run = &profile->run;
    bool timed = run->user || run->system, soft = profile->measure == MP_MEASURE_TIME;
    mp_json_open(json, key, '{');
    mp_json_text(json, "engine", profile->header->engine);
    mp_json_number(json, "samples", totals->samples);
    mp_json_number(json, "lost", totals->lost);
    mp_json_number(json, "throttled", totals->throttles);
    mp_json_number(json, "threads", totals->threads);
    mp_json_text(json, "measure", measures[profile->measure]);
    mp_json_real(json, "seconds", (double)mp_profile_duration(profile) / 1e9);
    mp_json_real_if(json, "user_seconds", timed, (double)run->user / 1e9);
    mp_json_real_if(json, "system_seconds", timed, (double)run->system / 1e9);
    mp_json_real_if(json, "waiting_seconds", timed, (double)waiting(run) / 1e9);
    mp_json_bool(json, "waits_dominate", waits_dominate(profile));
    mp_json_number(json, "with_address", totals->addressed);
    mp_json_number(json, "inferred", totals->inferred);
    mp_json_number(json, "unresolved", mp_unresolved(profile));
    mp_json_open(json, "resolution", '{');
    for (int i = 0; soft && i < MP_RESOLUTION_COUNT; i++)
        mp_json_number(json, mp_resolution_name(i), totals->resolutions[i]);
    mp_json_close(json, '}');
    mp_json_text(json, "watchpoints",
                 run->probing < MP_COUNT(probing) ? probing[run->probing] : NULL);
    mp_json_number(json, "probes", totals->probes);
    mp_json_open(json, "trace", '{');
    mp_json_number(json, "truncated", totals->trace.truncated);
    mp_json_number(json, "partial", totals->trace.partial);
    mp_json_number(json, "collisions", totals->trace.collisions);
    mp_json_number(json, "overflows", totals->trace.overflows);
    mp_json_number(json, "undecodable", totals->trace.undecodable);
    mp_json_number(json, "undecodable_bytes", totals->trace.undecodable_bytes);
    mp_json_number(json, "without_code", totals->trace.without_code);
    mp_json_close(json, '}');
    mp_json_close(json, '}');
}

struct mp_json mp_summary_json(FILE *out, const struct mp_profile *profile)
{
    struct mp_json json = {out, .broken_depth = 2};
    mp_json_open(&json, NULL, '{');
    mp_json_number(&json, "schema", MP_JSON_SCHEMA);
    mp_recording_write(&json, "recording", profile);
    return json;
}
