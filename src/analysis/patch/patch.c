#include "analysis/patch/patch.h"

#include "analysis/patch/edit_c.h"
#include "analysis/patch/edit_go.h"
#include "analysis/patch/edit_rust.h"
#include "base/file.h"

#include <limits.h>
#include <unistd.h>

/* Each patch may search all of the program's source. */
enum { MOST_PATCHES = 50 };

static void (*const editors[MP_LANGUAGES])(struct mp_editor *editor) = {
    [MP_C] = mp_edit_c, [MP_CPP] = mp_edit_c, [MP_RUST] = mp_edit_rust, [MP_GO] = mp_edit_go};

static int by_place(const void *left, const void *right)
{
    const struct mp_edit *a = left, *b = right;
    if (a->file->path != b->file->path)
        return strcmp(a->file->path, b->file->path);
    if (a->start != b->start)
        return MP_COMPARE(a->start, b->start);
    return a->end != b->end ? MP_COMPARE(a->end, b->end) : MP_COMPARE(a->order, b->order);
}

static bool overlap(const mp_edits *sorted)
{
    for (size_t i = 1; i < sorted->count; i++)
        if (sorted->at[i].file->path == sorted->at[i - 1].file->path &&
            sorted->at[i].start < sorted->at[i - 1].end)
            return true;
    return false;
}

static size_t line_end(const struct mp_source_file *file, size_t offset)
{
    const char *end = strchr(file->text + offset, '\n');
    return end ? (size_t)(end + 1 - file->text) : file->size;
}

/* Drops the lines that both sides start or end with. */
static void trim(struct mp_source_change *change, char *before, char *after)
{
    for (const char *end;
         (end = strchr(before, '\n')) && strncmp(before, after, (size_t)(end + 1 - before)) == 0;) {
        const size_t length = (size_t)(end + 1 - before);
        change->start += length;
        before += length;
        after += length;
    }
    for (size_t kept = strlen(before), added = strlen(after); kept;) {
        const char *end = memrchr(before, '\n', kept - 1);
        const size_t length = kept - (end ? (size_t)(end + 1 - before) : 0);
        if (length > added || memcmp(before + kept - length, after + added - length, length) != 0 ||
            (length < added && after[added - length - 1] != '\n'))
            break;
        before[kept -= length] = after[added -= length] = '\0';
    }
    change->before = before;
    change->after = after;
}

static const char *below(const char *directory, const char *path)
{
    const size_t length = directory ? strlen(directory) - (strcmp(directory, "/") == 0) : 0;
    return directory && strncmp(path, directory, length) == 0 && path[length] == '/'
               ? path + length + 1
               : NULL;
}

/* Edits on one line, or on lines that follow each other, make one change. */
static struct mp_changes changes_of(const mp_edits *edits, const char *directory,
                                    struct mp_arena *arena)
{
    struct mp_changes changes = {mp_arena_alloc(arena, edits->count * sizeof(*changes.at))};
    for (size_t i = 0; i < edits->count;) {
        const struct mp_source_file *file = edits->at[i].file;
        struct mp_source_change *change = &changes.at[changes.count++];
        *change = (struct mp_source_change){file, below(directory, file->path), 1,
                                            mp_line_start(file->text, edits->at[i].start)};
        MP_AUTOVEC mp_bytes after = {0};
        size_t done = change->start, end = done;
        for (; i < edits->count && edits->at[i].file->path == file->path &&
               mp_line_start(file->text, edits->at[i].start) <= end;
             i++) {
            mp_put(&after, file->text + done, edits->at[i].start - done);
            mp_put(&after, edits->at[i].text, strlen(edits->at[i].text));
            done = edits->at[i].end;
            end = line_end(file, done);
        }
        mp_put(&after, file->text + done, end - done);
        mp_put_zeros(&after, 1);
        trim(change, mp_arena_text(arena, file->text + change->start, end - change->start),
             mp_arena_text(arena, (const char *)after.at, after.count - 1));
        for (const char *at = file->text;
             (at = memchr(at, '\n', (size_t)(file->text + change->start - at))); at++)
            change->line++;
    }
    return changes;
}

static void make_edits(struct mp_editor *editor)
{
    const struct mp_finding *finding = editor->finding;
    if (!finding->fix_count)
        mp_decline(editor, "memprof knows of no declaration whose change would part these data");
    mp_array_each (fix, finding->fixes, finding->fix_count) {
        editor->fix = *fix;
        if (fix->language && !editors[fix->language->id])
            mp_decline(editor, "memprof writes none for %s", fix->language->name);
        else if (!fix->language || !fix->binary)
            mp_decline(editor, "the program has no debug information for this data. Build with -g");
        else if (!editor->declined)
            editors[fix->language->id](editor);
    }
    if (!editor->edits.count)
        mp_decline(editor, "the source has this layout already");
}

/* Adds a finding's edits to those of the costlier ones, unless they are in each other's way. */
static bool join(mp_edits *all, const mp_edits *own)
{
    MP_AUTOVEC mp_edits joined = {0};
    mp_vec_each (edit, all)
        mp_vec_push(&joined, *edit);
    mp_vec_each (edit, own)
        if (!mp_has_edit(all, edit))
            mp_vec_push(&joined, *edit)->order += all->count;
    mp_vec_sort(&joined, by_place);
    if (overlap(&joined))
        return false;
    all->count = 0;
    mp_vec_each (edit, &joined)
        mp_vec_push(all, *edit);
    return true;
}

/* A diff cannot escape anything, so what would control a terminal, or break a file's header, is
 * out. */
static bool is_plain(const struct mp_changes *changes)
{
    mp_array_each (change, changes->at, changes->count) {
        for (const char *at = change->path; at && *at; at++)
            if ((unsigned char)*at < ' ' || strchr("\"\\\x7f", *at))
                return false;
        for (const char *at = change->file->text; *at; at++)
            if ((unsigned char)*at < ' ' && !strchr("\t\n\v\f\r", *at))
                return false;
    }
    return true;
}

struct patcher {
    struct mp_contention *contention;
    const char *directory;
    mp_edits all;
    size_t count;
};

static void write_patch(struct patcher *patcher, struct mp_finding *finding, uint64_t line_size)
{
    struct mp_arena *arena = &patcher->contention->arena;
    if (finding->verdict != MP_FALSE_SHARING && finding->verdict != MP_MIXED)
        return;
    struct mp_editor editor = {arena, line_size, finding};
    struct mp_patch *patch = mp_arena_alloc(arena, sizeof(*patch));
    if (finding->accepted)
        mp_decline(&editor, "a suppression accepts this finding");
    else if (finding->fix_count && ++patcher->count > MOST_PATCHES)
        mp_decline(&editor, "only the %d costliest findings get one", MOST_PATCHES);
    else
        make_edits(&editor);
    mp_vec_sort(&editor.edits, by_place);
    if (!editor.declined && overlap(&editor.edits))
        mp_decline(&editor, "its changes would overlap");
    if (!editor.declined)
        patch->changes = changes_of(&editor.edits, patcher->directory, arena);
    if (!is_plain(&patch->changes))
        mp_decline(&editor, "the file has control characters in its name or its text");
    if (!editor.declined && mp_changes_are_below(&patch->changes) &&
        !join(&patcher->all, &editor.edits))
        mp_decline(&editor, "it would change the same text as that of a costlier finding");
    if (editor.declined)
        *patch = (struct mp_patch){.declined = editor.declined};
    else
        patch->caution = editor.caution;
    finding->patch = patch;
    mp_vec_deinit(&editor.edits);
}

void mp_write_patches(struct mp_contention *contention)
{
    char directory[PATH_MAX];
    const uint64_t line_size = contention->summary.recording->line_size;
    struct patcher patcher = {contention, getcwd(directory, sizeof(directory))};
    mp_vec_each (finding, &contention->findings)
        write_patch(&patcher, finding, line_size);
    mp_vec_each (finding, &contention->neighbours)
        write_patch(&patcher, finding, 2 * line_size);
    contention->changes = changes_of(&patcher.all, patcher.directory, &contention->arena);
    mp_vec_deinit(&patcher.all);
}
