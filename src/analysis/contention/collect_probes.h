/* What probes add to the evidence. Their hits show who is on a line, and are never cost. */
#pragma once

#include "analysis/contention/candidates.h"
#include "analysis/contention/evidence.h"

/* Takes a probe, or a note on a store that may be behind a routine's stalls. */
void mp_collect_note(struct mp_evidence *evidence, const struct mp_candidates *candidates,
                     const struct mp_record *note);
