#include "aggregatord/analysis/findings/transfers.h"

#include "aggregatord/analysis/figures/group.h"
#include "proto/limits.h"

#include <stdlib.h>

/* Latency outweighs fewer bytes than the first on any fabric, and bytes outweigh it from the
 * second.
 */
#define SMALL_BYTES (1 << LIMIT_SMALL_SIZE_CLASS)
#define LARGE_BYTES 65536

/* Of the time that large messages have to go. */
#define QUEUED_SHARE 0.25

static double message_bytes(const struct instant_note *note)
{
    return NOTE_VALUE(note, bytes) / fmax(NOTE_VALUE(note, messages), 1);
}

/* Other than the call's own, which may be a small synchronous send. */
static bool has_large_request(const struct instant_note *note)
{
    for (uint32_t row = note->first_peer; row < note->first_peer + note->peer_count; row++)
        if ((note_peers(note)->flags[row] & (PEER_UNFINISHED | PEER_LARGE_ONES)) == PEER_UNFINISHED)
            return true;
    return false;
}

/* Among many small messages a large one still takes the time. */
static bool is_large(const struct instant_note *note)
{
    const double small_bytes = SMALL_BYTES * fmax(NOTE_VALUE(note, messages) - 1.0, 0);
    return NOTE_VALUE(note, bytes) - small_bytes >= LARGE_BYTES;
}

static double remaining_s(const struct instant_note *note)
{
    return (double)NOTE_VALUE(note, after) * INSTANT_UNIT_NS / NS_PER_S;
}

/* Any call moves the data of the requests that are under way. */
enum transfer_size transfers_size_of(const struct transfers *transfers,
                                     const struct instant_note *origin)
{
    if (is_large(origin) || remaining_s(origin) >= transfers->queued_s)
        return TRANSFER_LARGE;
    return message_bytes(origin) >= SMALL_BYTES || has_large_request(origin) ? TRANSFER_MIDDLING
                                                                             : TRANSFER_SMALL;
}

static bool is_paced_transfer(const struct pace *pace, const struct figures *figures,
                              const struct instant_note *note)
{
    return note->part == PART_TRANSFER && pace_has_note(pace, figures, note);
}

/* Infinite unless large messages have a good part of the time. */
static double queued_s(const struct pace *pace, const struct figures *figures)
{
    const struct waits *waits = &figures->waits;
    double all_s = 0, large_s = 0, remaining = 0;
    for (const struct instant_note *note = waits->notes; note < waits->notes + waits->note_count;
         note++) {
        if (!is_paced_transfer(pace, figures, note))
            continue;
        all_s += note->weight_s;
        if (is_large(note->origin)) {
            large_s += note->weight_s;
            remaining += note->weight_s * remaining_s(note->origin);
        }
    }
    return large_s > QUEUED_SHARE * all_s ? QUEUED_SHARE * remaining / large_s : INFINITY;
}

int transfers_of(struct transfers *transfers, const struct pace *pace,
                 const struct figures *figures, struct error *err)
{
    const struct waits *waits = &figures->waits;
    double(*by_function_s)[FUNCTION_ID_LIMIT] =
        rows_create(TRANSFER_SIZES, sizeof *by_function_s, err);
    if (!by_function_s)
        return -1;
    *transfers = (struct transfers){.queued_s = queued_s(pace, figures)};
    double all_s = 0, sized_s[TRANSFER_SIZES] = {0};
    for (const struct instant_note *note = waits->notes; note < waits->notes + waits->note_count;
         note++) {
        if (!is_paced_transfer(pace, figures, note))
            continue;
        const enum transfer_size size = transfers_size_of(transfers, note->origin);
        const uint32_t function = NOTE_VALUE(note->origin, function);
        struct transfer_kind *kind = &transfers->of[size];
        all_s += note->weight_s;
        kind->share += note->weight_s;
        if (size != TRANSFER_LARGE || is_large(note->origin)) {
            sized_s[size] += note->weight_s;
            kind->mean_bytes += note->weight_s * message_bytes(note->origin);
        }
        by_function_s[size][function] += note->weight_s;
        if (by_function_s[size][function] > by_function_s[size][kind->function])
            kind->function = function;
    }
    for (size_t size = 0; size < TRANSFER_SIZES && all_s > 0; size++) {
        transfers->of[size].share /= all_s;
        transfers->of[size].mean_bytes = ratio(transfers->of[size].mean_bytes, sized_s[size]);
    }
    free(by_function_s);
    return 0;
}
