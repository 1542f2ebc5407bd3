/* Choosing the engine. */
#include "record/recorder.h"

struct mp_error *mp_try_engine(const struct mp_engine *engine,
                               const struct mp_record_options *options,
                               const struct mp_target *target, struct mp_plan *plan,
                               struct mp_session *session)
{
    mp_session_deinit(session);
    mp_plan_deinit(plan);
    MP_TRY(mp_plan_init(plan, engine, options));
    return target ? mp_session_init(session, plan, target, options) : NULL;
}

struct mp_error *mp_open_engine(const struct mp_record_options *options,
                                const struct mp_target *target, struct mp_plan *plan,
                                struct mp_session *session)
{
    if (options->engine) {
        struct mp_error *error = mp_try_engine(options->engine, options, target, plan, session);
        if (!error || error->code != MP_ERROR_UNSUPPORTED || options->engine->timer)
            return error;
        MP_AUTOFREE struct mp_error *reason = error;
        return mp_error(MP_ERROR_UNSUPPORTED,
                        "cannot use the engine %s: %s Leave out %s, or see memprof doctor.",
                        options->engine->name, reason->message,
                        options->pt_terms ? "--intel-pt" : "--engine");
    }
    MP_AUTOFREE struct mp_error *refusal = NULL; /* of hardware that is there */
    const struct mp_engine *refused = NULL;
    for (const struct mp_engine *const *engine = mp_engines;; engine++) {
        struct mp_error *error = mp_try_engine(*engine, options, target, plan, session);
        if (!error && refusal)
            mp_plan_remark(plan, "using the engine %s, because %s did not open: %s",
                           (*engine)->name, refused->name, refusal->message);
        if (!error || error->code == MP_ERROR_USAGE)
            return error;
        if (!engine[1] && (error->code != MP_ERROR_UNSUPPORTED || !refusal))
            return error;
        if (error->code != MP_ERROR_UNSUPPORTED && !refusal) {
            refusal = error;
            refused = *engine;
        } else {
            free(error);
        }
        if (!engine[1])
            return mp_error(refusal->code, "%s", refusal->message);
    }
}
