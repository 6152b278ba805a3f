/* live.c - one fetch at a time is under way, and keys work meanwhile. After a failure the last
 * figures stay, with their age and the cause. */
#include "client/aggctl/top/live.h"

#include "client/aggctl/text/field.h"
#include "client/aggctl/top/terminal.h"
#include "common/clock.h"
#include "common/saturating.h"

#include <stdlib.h>
#include <string.h>

#define LATE_NS (5 * NS_PER_S)

enum { FEWEST_ROWS = 4, LINES_AROUND_ROWS = 3 }; /* a gap, the headings and the foot */

struct live {
    struct screen *screen;
    struct fetch_target target;
    json_t *opened; /* the row that Enter was pressed on, which has the target's id */
    struct shown opened_run;
    struct fetch fetch;
    uint64_t interval_ns, asked_ns, answered_ns, due_ns;
    struct error failure; /* "" after a success */
    size_t rows_shown;
};

static uint64_t now_ns(void)
{
    return clock_ns(CLOCK_BOOTTIME);
}

static struct quantity seconds(uint64_t ns)
{
    struct quantity text;
    snprintf(text.text, sizeof text.text, "%ju s", (uintmax_t)(ns / NS_PER_S));
    return text;
}

static void print_trouble(FILE *out, const struct live *live, const struct style *style)
{
    const bool is_late = live->fetch.child && now_ns() - live->asked_ns >= LATE_NS;
    struct prose line = {""};
    if (*live->failure.text)
        prose_append(&line, "Trying again: %s.", live->failure.text);
    else if (is_late)
        prose_append(&line, "No answer for %s; still waiting.",
                     seconds(now_ns() - live->asked_ns).text);
    else
        return;
    if (live->screen->document)
        prose_append(&line, " What follows is %s old.", seconds(now_ns() - live->answered_ns).text);
    fputs(style_colour(style, COLOUR_ALARM), out);
    prose_print_within(out, style->columns, "", line.text);
    fputs(style_colour(style, COLOUR_PLAIN), out);
}

static void print_foot(FILE *out, const struct live *live, const struct style *style)
{
    struct prose line = {"q quit"};
    prose_append(&line, live->target.job ? "  s sort  Esc jobs" : "  Enter ranks");
    const struct prose extent = screen_extent(live->screen, live->rows_shown);
    if (live->screen->document)
        prose_append(&line, " | read %s ago", seconds(now_ns() - live->answered_ns).text);
    if (*extent.text)
        prose_append(&line, " | %s", extent.text);
    prose_print_line(out, style->columns, "", line.text);
}

/* A screen that is composed in memory before it is drawn. */
struct draft {
    FILE *out;
    char *text;
    size_t size;
};

static size_t lines_in(struct draft *draft)
{
    size_t lines = 0;
    fflush(draft->out);
    for (size_t i = 0; i < draft->size; i++)
        lines += draft->text[i] == '\n';
    return lines;
}

static void scroll_into_view(struct screen *screen, size_t shown)
{
    const size_t total = json_array_size(screen->rows);
    if (screen_is_of_jobs(screen)) {
        screen->chosen = min_u64(screen->chosen, saturating_between(1, total));
        screen->first = min_u64(screen->first, screen->chosen);
        screen->first += saturating_between(screen->first + shown, screen->chosen + 1);
    }
    screen->first = min_u64(screen->first, saturating_between(shown, total));
}

/* Returns 1 if the head has to be brief to leave room for the rows. */
static int compose(struct draft *draft, struct live *live, const struct style *style, bool brief)
{
    struct screen *screen = live->screen;
    print_trouble(draft->out, live, style);
    if (!screen->document)
        fputs(*live->failure.text ? "" : "Reading...\n", draft->out);
    else if (screen_print_head(draft->out, screen, style, brief) != 0)
        return -1;
    const size_t room =
        saturating_between(lines_in(draft) + LINES_AROUND_ROWS, style->screen_lines);
    if (!brief && room < min_u64(FEWEST_ROWS, json_array_size(screen->rows)))
        return 1;
    live->rows_shown = min_u64(room, json_array_size(screen->rows));
    scroll_into_view(screen, live->rows_shown);
    fputc('\n', draft->out);
    if (screen_print_rows(draft->out, screen, style, live->rows_shown, true) != 0)
        return -1;
    for (size_t lines = lines_in(draft); lines + 1 < style->screen_lines; lines++)
        fputc('\n', draft->out);
    print_foot(draft->out, live, style);
    return 0;
}

static int draw(struct live *live, bool brief)
{
    struct style style = style_of(stdout);
    style.columns = min_u64(style.columns, style.screen_columns);
    struct draft draft = {0};
    draft.out = open_memstream(&draft.text, &draft.size);
    if (!draft.out)
        return -1;
    int result = compose(&draft, live, &style, brief);
    if (fclose(draft.out) != 0)
        result = -1;
    if (result == 0) {
        terminal_draw(draft.text, style.screen_lines);
        fputs(style_colour(&style, COLOUR_PLAIN), stdout);
        fflush(stdout);
    }
    free(draft.text);
    return result == 1 ? draw(live, true) : result;
}

static void ask(struct live *live)
{
    live->asked_ns = now_ns();
    if (fetch_start(&live->fetch, &live->target, terminal_disown, &live->failure) != 0)
        live->due_ns = live->asked_ns + live->interval_ns;
}

static int take_answer(struct live *live)
{
    json_t *document = fetch_finish(&live->fetch, &live->failure);
    live->due_ns = now_ns() + rates_pause_ns(live->interval_ns, now_ns() - live->asked_ns);
    if (!document)
        return 0;
    *live->failure.text = '\0';
    live->answered_ns = now_ns();
    return screen_update(live->screen, document);
}

static void ask_afresh(struct live *live)
{
    fetch_cancel(&live->fetch);
    live->due_ns = 0;
}

/* A NULL row stands for the list of jobs. */
static void switch_to(struct live *live, json_t *row)
{
    json_decref(live->opened);
    live->opened = json_incref(row);
    live->opened_run = field_show(row, "run", UNIT_NUMBER);
    live->target = (struct fetch_target){.choice = live->target.choice,
                                         .user = live->target.user,
                                         .job = row ? field_text(row, "job") : NULL,
                                         .run = row ? live->opened_run.text : NULL};
    *live->failure.text = '\0';
    screen_release(live->screen);
    ask_afresh(live);
}

static int handle(struct live *live, enum terminal_event event)
{
    struct screen *screen = live->screen;
    size_t *place = live->target.job ? &screen->first : &screen->chosen;
    switch (event) {
    case EVENT_READABLE:
        return take_answer(live);
    case EVENT_RESUMED: /* the time spent stopped says nothing of the aggregator */
        ask_afresh(live);
        break;
    case EVENT_REFRESH:
        live->due_ns = 0;
        break;
    case EVENT_UP:
    case EVENT_PAGE_UP:
        *place = saturating_between(event == EVENT_UP ? 1 : live->rows_shown, *place);
        break;
    case EVENT_DOWN:
    case EVENT_PAGE_DOWN:
        *place += event == EVENT_DOWN ? 1 : live->rows_shown;
        break;
    case EVENT_HOME:
    case EVENT_END:
        *place = event == EVENT_HOME ? 0 : json_array_size(screen->rows);
        break;
    case EVENT_OPEN:
        if (!live->target.job && json_array_size(screen->rows) > 0)
            switch_to(live, json_array_get(screen->rows, screen->chosen));
        break;
    case EVENT_BACK:
        if (live->target.job)
            switch_to(live, NULL);
        break;
    case EVENT_SORT:
        if (!live->target.job || !screen->document)
            break;
        screen->first = 0;
        return screen_sort(screen, (enum rank_order)((screen->order + 1) % ORDER_COUNT));
    default:
        break;
    }
    return 0;
}

/* It wakes every second, for the ages on the screen. */
static int follow(struct live *live)
{
    for (;;) {
        if (!live->fetch.child && now_ns() >= live->due_ns)
            ask(live);
        if (draw(live, false) != 0)
            return -1;
        const uint64_t timeout_ns =
            live->fetch.child ? NS_PER_S
                              : min_u64(NS_PER_S, saturating_between(now_ns(), live->due_ns));
        const enum terminal_event event = terminal_wait(live->fetch.done, timeout_ns);
        if (event == EVENT_QUIT)
            return 0;
        if (handle(live, event) != 0)
            return -1;
    }
}

int live_run(struct screen *screen, const struct fetch_target *target, uint64_t interval_ns,
             uint64_t took_ns, struct error *err)
{
    struct live live = {.screen = screen,
                        .target = *target,
                        .fetch = FETCH_NONE,
                        .interval_ns = interval_ns,
                        .answered_ns = now_ns(),
                        .due_ns = now_ns() + rates_pause_ns(interval_ns, took_ns)};
    if (terminal_open(err) != 0)
        return -1;
    const int result = follow(&live);
    fetch_cancel(&live.fetch);
    json_decref(live.opened);
    terminal_close();
    return result == 0 ? 0 : error_set(err, "out of memory");
}
