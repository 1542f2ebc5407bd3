#include "cli/screen.h"

#include "base/file.h"
#include "output/text/colour.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/*
 * If the shell cannot run the pager, the text must still appear. And the shell must outlive a
 * Ctrl-C, or the prompt would come back over the pager.
 */
static FILE *open_pager(void)
{
    const char *chosen = getenv("MEMPROF_PAGER") ? getenv("MEMPROF_PAGER") : getenv("PAGER");
    if (chosen && !chosen[strspn(chosen, " \t\n")])
        return NULL;
    MP_AUTOFREE char *command = mp_format("trap : INT; export LESS=\"-R ${LESS--FX}\"; %s\n"
                                          "case $? in 126 | 127) exec cat; esac",
                                          chosen ? chosen : "less 2>/dev/null");
    return popen(command, "we"); /* NOLINT(cert-env33-c): PAGER is a shell command by custom */
}

/* A terminal's own width counts, unless the user has set another. A file or a pipe has none. */
static void set_columns(bool terminal)
{
    struct winsize size;
    char text[16];
    if (!terminal) {
        unsetenv("COLUMNS");
    } else if (!*setting("COLUMNS") && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
               size.ws_col) {
        snprintf(text, sizeof(text), "%u", size.ws_col);
        setenv("COLUMNS", text, 1);
    }
}

struct mp_error *mp_screen_open(struct mp_screen *screen)
{
    screen->terminal = !screen->path && isatty(STDOUT_FILENO);
    set_columns(screen->terminal);
    bool capable = screen->terminal && screen->for_people && *setting("TERM") &&
                   strcmp(setting("TERM"), "dumb") != 0;
    screen->below = screen->path                   ? fopen(screen->path, "we")
                    : capable && !screen->no_pager ? open_pager()
                                                   : NULL;
    if (screen->path && !screen->below)
        return mp_error(MP_ERROR_SYSTEM, "cannot write %s: %m. Choose another place with -o FILE.",
                        screen->path);
    screen->paging = !screen->path && screen->below;
    if (screen->paging)
        signal(SIGINT, SIG_IGN); /* Ctrl-C is meant for the pager, and memprof must outlive it */
    screen->below = screen->below ? screen->below : stdout;
    bool colour = screen->colouring == MP_COLOUR_AUTO
                      ? capable && !*setting("NO_COLOR")
                      : screen->colouring == MP_COLOUR_ALWAYS && screen->for_people;
    screen->out = colour ? mp_colour_open(screen->below) : screen->below;
    return NULL;
}

struct mp_error *mp_screen_close(struct mp_screen *screen)
{
    if (!screen->out)
        return NULL;
    if (screen->out != screen->below)
        fclose(screen->out);
    screen->out = NULL;
    bool failed = fflush(screen->below) != 0 || ferror(screen->below);
    if (screen->paging)
        pclose(screen->below);
    else if (screen->path)
        failed |= fclose(screen->below) != 0;
    if (!failed || screen->paging)
        return NULL;
    return mp_error(MP_ERROR_SYSTEM, "cannot write to %s: %m. %s",
                    screen->path ? screen->path : "standard output",
                    mp_write_remedy("Choose another place with -o FILE."));
}
