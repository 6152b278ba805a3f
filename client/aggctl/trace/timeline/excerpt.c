#include "client/aggctl/trace/timeline/excerpt.h"

#include "common/array.h"
#include "common/bisect.h"

#include <stdlib.h>

static void set_reach(struct excerpt *excerpt, uint64_t reach_ns)
{
    excerpt->has_shrunk = true;
    excerpt->from_ns = excerpt->focus_ns > reach_ns ? excerpt->focus_ns - reach_ns : 0;
    excerpt->until_ns = excerpt->focus_ns + reach_ns;
}

static bool is_inside(const struct excerpt *excerpt, const struct excerpt_entry *entry)
{
    return !excerpt->has_shrunk ||
           (entry->end_ns >= excerpt->from_ns && entry->start_ns <= excerpt->until_ns);
}

static bool holds_message(const struct excerpt *excerpt, const struct excerpt_message *message)
{
    return !excerpt->has_shrunk ||
           (message->sent_ns >= excerpt->from_ns && message->received_ns <= excerpt->until_ns);
}

static bool can_be_summed(const struct excerpt *excerpt, const struct excerpt_entry *entry)
{
    return entry->kind == ENTRY_SUM ||
           (!is_inside(excerpt, entry) && entry->end_ns - entry->start_ns < excerpt->interval_ns);
}

/* The row has room for it. */
static void append(const struct excerpt *excerpt, struct excerpt_row *row,
                   struct excerpt_entry entry)
{
    struct excerpt_entry *last = row->count ? &row->entries[row->count - 1] : NULL;
    if (!last || !can_be_summed(excerpt, &entry) || !can_be_summed(excerpt, last) ||
        last->start_ns / excerpt->interval_ns != entry.start_ns / excerpt->interval_ns) {
        row->entries[row->count++] = entry;
        return;
    }
    last->count =
        (last->kind == ENTRY_SUM ? last->count : 1) + (entry.kind == ENTRY_SUM ? entry.count : 1);
    last->kind = ENTRY_SUM;
    last->peer = last->tag = last->cause = TRACE_UNKNOWN;
    last->bytes = 0;
    last->end_ns = entry.end_ns;
    for (size_t part = 0; part < ENTRY_PART_COUNT; part++)
        last->parts_ns[part] += entry.parts_ns[part];
}

static size_t calls_within(struct excerpt *excerpt, uint64_t reach_ns)
{
    set_reach(excerpt, reach_ns);
    size_t calls = 0;
    for (const struct excerpt_row *row = excerpt->rows; row < excerpt->rows + excerpt->row_count;
         row++) {
        const size_t first = BISECT(i, 0, row->count, row->entries[i].end_ns < excerpt->from_ns);
        calls +=
            BISECT(i, first, row->count, row->entries[i].start_ns <= excerpt->until_ns) - first;
    }
    return calls;
}

static size_t messages_within(const struct excerpt *excerpt)
{
    size_t count = 0;
    for (size_t i = 0; i < excerpt->message_count; i++)
        count += holds_message(excerpt, &excerpt->messages[i]);
    return count;
}

/* One call may start thousands of messages, so those have the same limit. */
static bool fits(struct excerpt *excerpt, uint64_t reach_ns)
{
    return calls_within(excerpt, reach_ns) <= excerpt->most_calls &&
           (excerpt->message_count <= excerpt->most_calls ||
            messages_within(excerpt) <= excerpt->most_calls);
}

static void sum_outside(const struct excerpt *excerpt, struct excerpt_row *row)
{
    const size_t count = row->count;
    row->count = 0;
    for (size_t i = 0; i < count; i++)
        append(excerpt, row, row->entries[i]);
    struct excerpt_entry *less =
        count ? reallocarray(row->entries, array_capacity(row->count), sizeof *less) : NULL;
    if (less)
        row->entries = less;
}

static void shrink(struct excerpt *excerpt)
{
    const uint64_t widest_ns =
        excerpt->has_shrunk ? excerpt->until_ns - excerpt->focus_ns : INT64_MAX;
    /* It is the first too wide, less one. */
    const uint64_t reach_ns = BISECT(ns, 1, widest_ns + 1, fits(excerpt, ns)) - 1;
    excerpt->calls = calls_within(excerpt, reach_ns);
    for (size_t i = 0; i < excerpt->row_count; i++)
        sum_outside(excerpt, &excerpt->rows[i]);
    const size_t count = excerpt->message_count;
    excerpt->message_count = 0;
    for (size_t i = 0; i < count; i++)
        if (holds_message(excerpt, &excerpt->messages[i]))
            excerpt->messages[excerpt->message_count++] = excerpt->messages[i];
    /* Even one instant may hold too much, and must not make every further call shrink it again. */
    if (excerpt->calls > excerpt->most_calls)
        excerpt->most_calls = excerpt->calls;
    if (excerpt->message_count > excerpt->most_calls)
        excerpt->most_calls = excerpt->message_count;
}

static void shrink_past(struct excerpt *excerpt, size_t limit)
{
    if (excerpt->calls > limit || excerpt->message_count > limit)
        shrink(excerpt);
}

int excerpt_add_entry(struct excerpt *excerpt, size_t row_index, const struct excerpt_entry *entry)
{
    struct excerpt_row *row = &excerpt->rows[row_index];
    if (!ARRAY_RESERVE(row->entries, row->count, 1))
        return -1;
    excerpt->calls += is_inside(excerpt, entry);
    append(excerpt, row, *entry);
    shrink_past(excerpt, excerpt->most_calls + excerpt->most_calls / 2);
    return 0;
}

int excerpt_add_message(struct excerpt *excerpt, const struct excerpt_message *message)
{
    if (!holds_message(excerpt, message))
        return 0;
    if (!ARRAY_RESERVE(excerpt->messages, excerpt->message_count, 1))
        return -1;
    excerpt->messages[excerpt->message_count++] = *message;
    return 0;
}

void excerpt_finish(struct excerpt *excerpt)
{
    shrink_past(excerpt, excerpt->most_calls);
}

void excerpt_clear(struct excerpt *excerpt)
{
    for (size_t i = 0; excerpt->rows && i < excerpt->row_count; i++)
        free(excerpt->rows[i].entries);
    free(excerpt->rows);
    free(excerpt->messages);
}
