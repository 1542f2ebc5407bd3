#include "cli/patch_status.h"

#include "base/file.h"
#include "cli/tell.h"
#include "output/wording.h"

enum { MOST_TOLD = 60 };

/* Tells whether the finding is in the patch. */
static bool tell_finding(const struct mp_finding *finding, size_t rank)
{
    const struct mp_patch *patch = finding->patch;
    const char *object = finding->object ? finding->object : "unnamed data", *outside = NULL;
    mp_array_each (change, patch ? patch->changes.at : NULL, patch->changes.count)
        outside = change->path ? outside : change->file->path;
    if (rank > MOST_TOLD)
        return patch && !patch->declined && !outside;
    if (!patch)
        mp_tell("#%zu (%s) is left out: %s.", rank, object,
                finding->verdict == MP_TRUE_SHARING ? "it is true sharing, which no layout mends"
                                                    : "its kind is unproven");
    else if (patch->declined)
        mp_tell("#%zu (%s) is left out: %s.", rank, object, patch->declined);
    else if (outside)
        mp_tell("#%zu (%s) is left out: %s is not below the current directory. Run memprof from a "
                "directory above it.",
                rank, object, outside);
    else
        mp_tell("#%zu (%s) is in the patch%s.%s%s", rank, object,
                finding->verdict == MP_MIXED ? ", but for its true sharing" : "",
                patch->caution ? " " : "", patch->caution ? patch->caution : "");
    return patch && !patch->declined && !outside;
}

void mp_tell_patches(const struct mp_contention *contention)
{
    size_t rank = 0, patched = 0;
    mp_vec_each (finding, &contention->findings)
        patched += tell_finding(finding, ++rank);
    mp_vec_each (finding, &contention->neighbours)
        patched += tell_finding(finding, ++rank);
    if (rank > MOST_TOLD)
        mp_tell("%zu of %zu findings are in the patch. --format json has the reason for each.",
                patched, rank);
    if (patched)
        mp_tell("warning: %s", MP_LAYOUT_WARNING);
    else
        mp_tell("the patch is empty%s.",
                rank ? "" : ": no contention was found. The text report says how sure that is");
}
