#include "mem/pairs.h"

#include "mem/constants.h"
#include "mem/interval.h"

static bool run_is_turn(const struct mp_pair_counter *counter, uint64_t moment)
{
    return counter->run_samples >= MP_TURN_SAMPLES &&
           counter->time - counter->run_start > 2 * moment;
}

bool mp_line_is_crowded(const struct mp_pair_counter *counter)
{
    return (counter->tied_pairs >= MP_WITNESSES &&
            mp_proportion(counter->tied_pairs, counter->ties).low > MP_REFUTED) ||
           mp_count_interval(counter->samples).low * (double)counter->weight >
               counter->samples * (double)(counter->time - counter->first_time + 2 * MP_MOMENT);
}

bool mp_pair_counter_add(struct mp_pair_counter *counter, const struct mp_line_sample *sample)
{
    /* A thread that migrates, or that follows another on its core, takes the line from nobody. */
    bool switches = counter->samples && sample->cpu != counter->cpu && sample->tid != counter->tid;
    bool close = switches && sample->time - counter->time <= sample->moment &&
                 sample->running_since <= counter->time;
    bool pair = close && (sample->writes || counter->wrote);
    if (switches || !counter->samples) {
        counter->after_turn = run_is_turn(counter, sample->moment);
        counter->run_began_with_pair = pair;
        counter->run_start = sample->time;
        counter->run_samples = 0;
    }
    if (pair) {
        counter->first_pair = counter->first_pair ? counter->first_pair : sample->time;
        counter->last_pair = sample->time;
    }
    counter->first_time = counter->samples ? counter->first_time : sample->time;
    counter->weight += sample->weight;
    counter->samples++;
    counter->run_samples++;
    counter->switches += switches;
    counter->pairs += pair;
    counter->ties += sample->tied;
    counter->tied_pairs += sample->tied && pair && sample->time - counter->time <= MP_TIE;
    counter->close_switches += close;
    counter->time = sample->time;
    counter->tid = sample->tid;
    counter->cpu = sample->cpu;
    counter->wrote = sample->writes;

    /* From one core's turn to another's the line moved once, so that switch is taken back. */
    if (counter->after_turn && run_is_turn(counter, sample->moment)) {
        counter->after_turn = false;
        counter->switches--;
        counter->pairs -= counter->run_began_with_pair;
    }
    return pair;
}
