#include "client/aggctl/source/progress.h"

#include "client/aggctl/text/chart.h"
#include "common/clock.h"

#include <unistd.h>

#define DELAY_NS (300 * NS_PER_MS)
#define PERIOD_NS (100 * NS_PER_MS)

enum { MANY_FILES = 100, BAR_COLUMNS = 20, LINE_COLUMNS = 50 };

/* A job in the background must not write over the prompt. */
static bool is_in_background(void)
{
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void show(void *context, size_t files, double share)
{
    struct progress_line *progress = context;
    const uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns < progress->next_ns && (progress->is_shown || files < MANY_FILES))
        return;
    progress->next_ns = now_ns + PERIOD_NS;
    const struct style style = style_of(stderr);
    if (is_in_background() || style.screen_columns < LINE_COLUMNS)
        return;
    progress->is_shown = true;
    fputs("\rReading the results ", stderr);
    chart_bar(stderr, &style, share, BAR_COLUMNS);
    fprintf(stderr, " %3.0f%%", 100 * share);
    fflush(stderr);
}

const struct folder_observer *progress_begin(struct progress_line *progress)
{
    *progress = (struct progress_line){.observer = {show, progress},
                                       .next_ns = clock_ns(CLOCK_MONOTONIC) + DELAY_NS};
    return style_of(stderr).cursor ? &progress->observer : NULL;
}

void progress_end(const struct progress_line *progress)
{
    if (!progress->is_shown)
        return;
    fputs("\r\033[K", stderr);
    fflush(stderr);
}
