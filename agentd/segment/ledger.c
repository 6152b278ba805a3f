#include "agentd/segment/ledger.h"

#include <string.h>

uint64_t ledger_stopped_ticks(const struct segment_suspension_ledger *ledger, uint64_t from_ticks,
                              uint64_t until_ticks)
{
    uint64_t ticks = 0;
    for (uint32_t i = 0; ledger && i < ledger->suspension_count; i++) {
        const struct segment_suspension *stop = &ledger->suspensions[i];
        const uint64_t shared = saturating_between(max_u64(from_ticks, stop->from_ticks),
                                                   min_u64(until_ticks, stop->until_ticks));
        const double share =
            saturating_share(0, stop->stopped_ticks, stop->until_ticks - stop->from_ticks);
        ticks = saturating_sum(ticks, saturating_towards(0, shared, share));
    }
    return ticks;
}

uint64_t ledger_running_ticks(const struct segment_suspension_ledger *ledger, uint64_t from_ticks,
                              uint64_t until_ticks)
{
    return saturating_between(ledger_stopped_ticks(ledger, from_ticks, until_ticks),
                              saturating_between(from_ticks, until_ticks));
}

/* All that still spans the oldest two takes them whole, so their sum is enough. */
void ledger_add(struct segment_suspension_ledger *ledger, uint64_t from_ticks, uint64_t until_ticks)
{
    struct segment_suspension *stops = ledger->suspensions;
    if (ledger->suspension_count == SEGMENT_SUSPENSIONS) {
        stops[1].from_ticks = stops[0].from_ticks;
        stops[1].stopped_ticks = saturating_sum(stops[0].stopped_ticks, stops[1].stopped_ticks);
        memmove(stops, stops + 1, --ledger->suspension_count * sizeof *stops);
    }
    stops[ledger->suspension_count++] =
        (struct segment_suspension){from_ticks, until_ticks, until_ticks - from_ticks};
}

/* NULL once all have been seen. */
static const struct segment_stretch *next_unseen(const struct segment_stretches *stretches,
                                                 uint64_t *seen)
{
    *seen = max_u64(*seen, saturating_between(SEGMENT_STRETCHES, stretches->count));
    return *seen < stretches->count ? &stretches->latest[(*seen)++ % SEGMENT_STRETCHES] : NULL;
}

static void add_stretch(struct suspended_times *times,
                        const struct segment_suspension_ledger *ledger,
                        const struct segment_window *window, const struct segment_stretch *stretch)
{
    const uint64_t ticks =
        ledger_stopped_ticks(ledger, max_u64(stretch->from_ticks, window->from_ticks),
                             min_u64(stretch->until_ticks, window->until_ticks));
    times->window_ticks = saturating_sum(times->window_ticks, ticks);
    for (size_t i = 0; i < SEGMENT_REGIONS; i++)
        if (stretch->counted_in >> i & 1)
            times->region_ticks[i] = saturating_sum(times->region_ticks[i], ticks);
}

struct suspended_times ledger_follow_marks(struct segment_suspension_ledger *ledger,
                                           const struct segment_marks *marks,
                                           const struct segment_clocks *clocks, uint64_t at_ticks)
{
    struct suspended_times times = {0};
    if (!ledger)
        return times;
    times.window_ticks = ledger->window_ticks;
    memcpy(times.region_ticks, ledger->region_ticks, sizeof times.region_ticks);
    for (const struct segment_stretch *stretch;
         (stretch = next_unseen(&marks->long_stretches, &ledger->stretches_seen));)
        add_stretch(&times, ledger, &clocks->window, stretch);
    ledger->window_ticks = times.window_ticks;
    memcpy(ledger->region_ticks, times.region_ticks, sizeof times.region_ticks);
    if (!clocks->paused)
        add_stretch(&times, ledger, &clocks->window,
                    &(struct segment_stretch){marks->changed_ticks, at_ticks, marks->open_regions});
    return times;
}

/* With no room, the row that has least to lose gives way. */
static void book_row(struct segment_suspension_ledger *ledger, struct segment_suspended_row added)
{
    struct segment_suspended_row *least = ledger->rows;
    for (struct segment_suspended_row *row = ledger->rows; row < ledger->rows + ledger->row_count;
         row++) {
        if (row->thread == added.thread && row->row == added.row) {
            row->ticks = saturating_sum(row->ticks, added.ticks);
            return;
        }
        least = row->ticks < least->ticks ? row : least;
    }
    if (ledger->row_count < SEGMENT_SUSPENDED_ROWS)
        ledger->rows[ledger->row_count++] = added;
    else if (least->ticks < added.ticks)
        *least = added;
}

void ledger_follow_calls(struct segment_suspension_ledger *ledger, uint32_t thread,
                         const struct segment_stretches *calls)
{
    for (const struct segment_stretch *call;
         ledger && (call = next_unseen(calls, &ledger->calls_seen[thread]));) {
        const uint64_t ticks = ledger_stopped_ticks(ledger, call->from_ticks, call->until_ticks);
        ledger->thread_ticks[thread] = saturating_sum(ledger->thread_ticks[thread], ticks);
        if (ticks)
            book_row(ledger,
                     (struct segment_suspended_row){thread, (uint32_t)call->counted_in, ticks});
    }
}

void ledger_correct_rows(const struct segment_suspension_ledger *ledger, uint32_t thread,
                         struct segment_call_row *rows, size_t count)
{
    for (uint32_t i = 0; ledger && i < ledger->row_count; i++) {
        const struct segment_suspended_row *booked = &ledger->rows[i];
        if (booked->thread == thread && booked->row < count)
            rows[booked->row].ticks = saturating_between(booked->ticks, rows[booked->row].ticks);
    }
}
