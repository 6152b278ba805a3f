/* spool.c - when the budget is spent, the least valuable record goes, the oldest of its worth
 * first. One that the disk will not take waits in memory, under the same budget. One that goes
 * while in flight leaves its entry behind, since acknowledgements count it and it may well arrive.
 */
#include "agentd/deliver/spool.h"

#include "agentd/deliver/spool_files.h"
#include "agentd/deliver/spool_usage.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/saturating.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

enum {
    BLOCK_BYTES = 4096,
    /* The folder itself takes a block, and under 64 bytes for each block of records. */
    BUDGET_PER_FOLDER_BYTE = BLOCK_BYTES / 64,
};

enum worth { WORTH_SUPERSEDED, WORTH_TIMELINE, WORTH_NEWEST_TICK, WORTH_NEWEST_DETAIL, WORTHS };

struct entry {
    TAILQ_ENTRY(entry) in_order;
    TAILQ_ENTRY(entry) by_worth;
    struct frame_header header;
    enum worth worth;
    uint32_t owner; /* 0 for all that an earlier agent left */
    uint64_t number;
    uint64_t made_ns;
    size_t size;
    uint8_t *unshelved; /* its bytes, if they are not on disk */
    bool in_flight;
    bool dropped;
};

TAILQ_HEAD(entries, entry);

struct spool {
    struct shelf *shelf;
    struct loss_log *loss_log;
    uint64_t max_bytes;
    uint64_t budget_bytes; /* less what the folder itself takes */
    uint64_t charged_bytes;
    struct holdings holdings;
    uint64_t next_number;
    struct entries in_order;
    struct entries by_worth[WORTHS];
    struct entry *unsent; /* the oldest that is not in flight */
    struct spool_backlog backlog;
    bool disk_fails;
    uint64_t overflow; /* records lost for room since the spool was last empty */
};

static uint64_t charge_of(const struct entry *entry)
{
    return (entry->size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void drop_bytes(struct spool *spool, struct entry *entry)
{
    if (entry->dropped)
        return;
    if (!entry->unshelved)
        shelf_remove(spool->shelf, entry->number);
    free(entry->unshelved);
    entry->unshelved = NULL;
    entry->dropped = true;
    spool->charged_bytes -= charge_of(entry);
    holdings_remove(&spool->holdings, entry->owner, charge_of(entry));
    TAILQ_REMOVE(&spool->by_worth[entry->worth], entry, by_worth);
}

static void remove_entry(struct spool *spool, struct entry *entry)
{
    drop_bytes(spool, entry);
    if (spool->unsent == entry)
        spool->unsent = TAILQ_NEXT(entry, in_order);
    spool->backlog.records--;
    spool->backlog.bytes -= entry->size;
    if (entry->in_flight) {
        spool->backlog.records_in_flight--;
        spool->backlog.bytes_in_flight -= entry->size;
    }
    TAILQ_REMOVE(&spool->in_order, entry, in_order);
    free(entry);
}

static void evict(struct spool *spool, struct entry *entry)
{
    if (entry->in_flight) {
        drop_bytes(spool, entry);
        return;
    }
    if (entry->worth != WORTH_SUPERSEDED && spool->overflow++ == 0)
        loss_log_lose_record(spool->loss_log, "the spool is full; --max-spool sets its size");
    else if (entry->worth != WORTH_SUPERSEDED)
        spool->loss_log->lost_records++;
    remove_entry(spool, entry);
}

/* The user who has the most gives timelines first, and totals alone, so that nobody can push out
 * another's. */
static struct entry *least_valuable(struct spool *spool)
{
    const uint32_t greediest = holdings_largest(&spool->holdings);
    struct entry *entry;
    for (enum worth worth = 0; worth < WORTHS; worth++) {
        TAILQ_FOREACH(entry, &spool->by_worth[worth], by_worth)
            if (worth == WORTH_SUPERSEDED || entry->owner == greediest)
                return entry;
        if (worth == WORTH_TIMELINE && !TAILQ_EMPTY(&spool->by_worth[worth]))
            return TAILQ_FIRST(&spool->by_worth[worth]);
    }
    return NULL;
}

/* Returns false if `newest`, which may be NULL, was among those evicted. */
static bool make_room(struct spool *spool, struct entry *newest)
{
    if (newest && charge_of(newest) > spool->budget_bytes) {
        evict(spool, newest);
        return false;
    }
    for (struct entry *entry;
         spool->charged_bytes > spool->budget_bytes && (entry = least_valuable(spool));) {
        const bool is_newest = entry == newest;
        evict(spool, entry);
        if (is_newest)
            return false;
    }
    return true;
}

/* A tick replaces the tick before it; a detail, that and the detail before it. */
static void supersede_older(struct spool *spool, const struct entry *newest)
{
    const struct frame_header *header = &newest->header;
    if (header->kind == FRAME_TIMELINE || header->sequence <= 1 ||
        charge_of(newest) > spool->budget_bytes)
        return;
    for (struct entry *entry = TAILQ_PREV(newest, entries, in_order); entry;
         entry = TAILQ_PREV(entry, entries, in_order)) {
        const enum frame_kind kind = entry->header.kind;
        if (entry->header.part != header->part || kind == FRAME_TIMELINE)
            continue;
        if (kind == FRAME_TICK || header->kind == FRAME_DETAIL) {
            if (!entry->dropped) {
                TAILQ_REMOVE(&spool->by_worth[entry->worth], entry, by_worth);
                TAILQ_INSERT_TAIL(&spool->by_worth[WORTH_SUPERSEDED], entry, by_worth);
            }
            entry->worth = WORTH_SUPERSEDED;
        }
        if (kind == FRAME_DETAIL || header->kind == FRAME_TICK)
            return;
    }
}

static struct entry *add_entry(struct spool *spool, const struct frame *frame, uint64_t age_ns)
{
    static const enum worth worth_of[] = {[FRAME_TICK] = WORTH_NEWEST_TICK,
                                          [FRAME_DETAIL] = WORTH_NEWEST_DETAIL,
                                          [FRAME_TIMELINE] = WORTH_TIMELINE};
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct entry){.header = frame->header,
                            .worth = worth_of[frame->header.kind],
                            .number = spool->next_number++,
                            /* May wrap, for one from before the boot; the age still comes out. */
                            .made_ns = clock_ns(CLOCK_MONOTONIC) - age_ns,
                            .owner = frame->owner,
                            .size = frame->size};
    if (holdings_add(&spool->holdings, entry->owner, charge_of(entry)) != 0) {
        free(entry);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&spool->in_order, entry, in_order);
    TAILQ_INSERT_TAIL(&spool->by_worth[entry->worth], entry, by_worth);
    if (!spool->unsent)
        spool->unsent = entry;
    spool->charged_bytes += charge_of(entry);
    spool->backlog.records++;
    spool->backlog.bytes += entry->size;
    supersede_older(spool, entry);
    return entry;
}

static int recover(void *context, uint64_t number, struct error *err)
{
    struct spool *spool = context;
    struct frame frame;
    uint64_t age_ns;
    spool->next_number = number;
    const enum shelf_status status = shelf_get(spool->shelf, number, &frame, &age_ns, err);
    if (status == SHELF_TRY_LATER)
        return -1;
    if (status == SHELF_DAMAGED) {
        loss_log_lose_record(spool->loss_log, err->text);
        shelf_remove(spool->shelf, spool->next_number++);
        return 0;
    }
    struct entry *entry = add_entry(spool, &frame, age_ns);
    if (!entry)
        return error_set(err, "out of memory");
    make_room(spool, entry);
    return 0;
}

static void set_budget(struct spool *spool, uint64_t max_bytes)
{
    spool->max_bytes = max_bytes;
    spool->budget_bytes =
        saturating_between(BLOCK_BYTES + max_bytes / BUDGET_PER_FOLDER_BYTE, max_bytes);
}

void spool_set_budget(struct spool *spool, uint64_t max_bytes)
{
    const uint64_t last_bytes = spool->max_bytes, lost_before = spool->loss_log->lost_records;
    if (max_bytes == last_bytes)
        return;
    set_budget(spool, max_bytes);
    make_room(spool, NULL);
    const uint64_t lost = spool->loss_log->lost_records - lost_before;
    log_line("max-spool changes from %s to %s, which deletes %s undelivered record%s",
             units_size((double)last_bytes).text, units_size((double)max_bytes).text,
             lost ? units_count(lost).text : "no", lost == 1 ? "" : "s");
}

uint64_t spool_largest_record_bytes(const struct spool *spool)
{
    return spool->budget_bytes / BLOCK_BYTES * BLOCK_BYTES;
}

struct spool *spool_create(const char *folder, uint64_t max_bytes, struct loss_log *loss_log,
                           struct error *err)
{
    struct spool *spool = calloc(1, sizeof *spool);
    if (!spool) {
        error_describe(err, "out of memory");
        return NULL;
    }
    spool->loss_log = loss_log;
    set_budget(spool, max_bytes);
    TAILQ_INIT(&spool->in_order);
    for (enum worth worth = 0; worth < WORTHS; worth++)
        TAILQ_INIT(&spool->by_worth[worth]);
    spool->shelf = shelf_create(folder, err);
    if (spool->shelf && shelf_list(spool->shelf, recover, spool, err) == 0)
        return spool;
    spool_destroy(spool);
    return NULL;
}

static struct frame unshelved_frame(const struct entry *entry)
{
    return (struct frame){entry->header, entry->unshelved, entry->size, entry->owner};
}

static int shelve(struct spool *spool, struct entry *entry, struct error *err)
{
    const struct frame frame = unshelved_frame(entry);
    if (shelf_put(spool->shelf, entry->number, &frame, err) != 0)
        return -1;
    free(entry->unshelved);
    entry->unshelved = NULL;
    return 0;
}

/* `failure` is NULL after a good write. */
static void note_disk(struct spool *spool, const char *failure)
{
    if (failure && !spool->disk_fails)
        loss_log_line(spool->loss_log, "%s; records wait in memory", failure);
    if (!failure && spool->disk_fails)
        loss_log_line(spool->loss_log, "the spool's disk takes records again");
    spool->disk_fails = failure != NULL;
}

/* Returns true if no record is left waiting in memory. */
static bool retry_disk(struct spool *spool)
{
    bool wrote = false;
    for (struct entry *entry = TAILQ_FIRST(&spool->in_order); spool->disk_fails && entry;
         entry = TAILQ_NEXT(entry, in_order)) {
        struct error err;
        if (!entry->unshelved)
            continue;
        if (shelve(spool, entry, &err) != 0)
            return false;
        wrote = true;
    }
    if (wrote)
        note_disk(spool, NULL);
    return true;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    for (struct entry *entry = TAILQ_FIRST(&spool->in_order), *next; entry; entry = next) {
        struct error err;
        next = TAILQ_NEXT(entry, in_order);
        if (entry->unshelved && shelve(spool, entry, &err) != 0)
            loss_log_lose_record(spool->loss_log, err.text);
        free(entry->unshelved);
        free(entry);
    }
    holdings_clear(&spool->holdings);
    shelf_destroy(spool->shelf);
    free(spool);
}

int spool_append(struct spool *spool, const struct frame *frame)
{
    const bool none_waits = retry_disk(spool);
    uint8_t *bytes = malloc(frame->size);
    struct entry *entry = bytes ? add_entry(spool, frame, 0) : NULL;
    if (!entry) {
        free(bytes);
        loss_log_lose_record(spool->loss_log, "out of memory");
        return -1;
    }
    entry->unshelved = memcpy(bytes, frame->bytes, frame->size);
    if (!make_room(spool, entry))
        return -1;
    struct error err;
    if (none_waits)
        note_disk(spool, shelve(spool, entry, &err) == 0 ? NULL : err.text);
    return 0;
}

bool spool_next(struct spool *spool, struct frame *frame)
{
    for (struct entry *entry = spool->unsent, *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, in_order);
        struct error err;
        uint64_t age_ns;
        *frame = unshelved_frame(entry);
        const enum shelf_status status =
            entry->unshelved ? SHELF_WHOLE
                             : shelf_get(spool->shelf, entry->number, frame, &age_ns, &err);
        if (status == SHELF_TRY_LATER)
            return false;
        if (status == SHELF_WHOLE) {
            entry->in_flight = true;
            spool->unsent = next;
            spool->backlog.records_in_flight++;
            spool->backlog.bytes_in_flight += entry->size;
            return true;
        }
        loss_log_lose_record(spool->loss_log, err.text);
        remove_entry(spool, entry);
    }
    return false;
}

void spool_acknowledge(struct spool *spool, size_t count)
{
    struct entry *entry = TAILQ_FIRST(&spool->in_order);
    for (; count > 0 && entry && entry->in_flight; count--) {
        struct entry *next = TAILQ_NEXT(entry, in_order);
        remove_entry(spool, entry);
        entry = next;
    }
    if (spool->overflow > 0 && spool->backlog.records == 0) {
        loss_log_line(spool->loss_log, "the spool has room again; records lost: %" PRIu64,
                      spool->overflow);
        spool->overflow = 0;
    }
}

void spool_rewind(struct spool *spool)
{
    retry_disk(spool);
    for (struct entry *entry = TAILQ_FIRST(&spool->in_order), *next; entry && entry->in_flight;
         entry = next) {
        next = TAILQ_NEXT(entry, in_order);
        entry->in_flight = false;
        if (entry->dropped)
            evict(spool, entry);
    }
    spool->unsent = TAILQ_FIRST(&spool->in_order);
    spool->backlog.records_in_flight = 0;
    spool->backlog.bytes_in_flight = 0;
}

struct spool_backlog spool_backlog(const struct spool *spool)
{
    struct spool_backlog backlog = spool->backlog;
    const struct entry *oldest = TAILQ_FIRST(&spool->in_order);
    backlog.oldest_age_ns = oldest ? clock_ns(CLOCK_MONOTONIC) - oldest->made_ns : 0;
    return backlog;
}
