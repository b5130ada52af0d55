/* On a terminal, a command that has taken a second says what it is doing, on a line that it later erases. */
#include "cli.h"

#include "base/terminal.h"
#include "base/thread.h"
#include "base/workers.h"

#include <stdio.h>
#include <string.h>

#define PATIENCE_SECONDS 1.0
#define TICK_SECONDS 0.25

static struct {
    kiln__mutex lock;
    kiln__condition ending;
    kiln__workers *ticker;
    double start;
    char task[256]; /* empty while the command itself may print */
    bool lasting, ended;
    int shown; /* columns */
} progress = {.lock = KILN__MUTEX_INIT};

static void erase(void) {
    if (progress.shown)
        fprintf(stderr, "\r%*s\r", progress.shown, "");
    progress.shown = 0;
}

/* A line that wrapped could not be erased. */
static void draw(double seconds) {
    char line[sizeof progress.task + 32];
    int room = kiln__terminal_columns() - 1;
    int length = snprintf(line, sizeof line, "kiln: %d s, %s", (int)seconds, progress.task);
    if (room < 1)
        return;
    while (length > room || (line[length] & 0xc0) == 0x80)
        length--;
    if (progress.lasting) {
        fprintf(stderr, "%s\n", line);
        *progress.task = '\0';
        return;
    }
    fprintf(stderr, "\r%.*s", length, line);
    progress.shown = length;
}

static void tick(void *unused) {
    (void)unused;
    kiln__lock(&progress.lock);
    while (!progress.ended) {
        double seconds = kiln__now() - progress.start;
        if (seconds >= PATIENCE_SECONDS && *progress.task)
            draw(seconds);
        kiln__condition_wait_for(&progress.ending, &progress.lock, TICK_SECONDS);
    }
    kiln__unlock(&progress.lock);
}

static void log_above(void *unused, const char *topic, const char *message) {
    (void)unused;
    kiln__lock(&progress.lock);
    erase();
    fprintf(stderr, "kiln: %s %s\n", topic, message);
    kiln__unlock(&progress.lock);
}

void cli_progress_begin(void) {
    if (!kiln__terminal_columns())
        return;
    kiln__condition_init(&progress.ending);
    progress.start = kiln__now();
    kiln_log_to(NULL, log_above, NULL);
    if ((progress.ticker = kiln__workers_new()))
        kiln__workers_submit(progress.ticker, tick, NULL);
}

static void set_task(bool lasting, const char *verb, const char *object) {
    kiln__lock(&progress.lock);
    erase();
    progress.lasting = lasting;
    snprintf(progress.task, sizeof progress.task, "%s%s%s", verb, *object ? " " : "", object);
    for (char *c = progress.task; *c; c++)
        *c = (unsigned char)*c < ' ' ? '?' : *c;
    kiln__unlock(&progress.lock);
}

void cli_progress(const char *verb, const char *object) { set_task(false, verb, object); }
void cli_progress_once(const char *verb, const char *object) { set_task(true, verb, object); }
void cli_progress_hide(void) { set_task(false, "", ""); }

void cli_progress_end(void) {
    cli_progress_hide();
    if (!progress.ticker)
        return;
    kiln__lock(&progress.lock);
    progress.ended = true;
    kiln__condition_wake(&progress.ending);
    kiln__unlock(&progress.lock);
    kiln__workers_free(progress.ticker);
}
