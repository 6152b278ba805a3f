/* spool.c - when the budget is spent, the oldest record of the lowest priority is evicted. A record
 * that cannot be written to disk waits in memory, under the same budget. A record that is evicted
 * in flight leaves its entry behind, since acknowledgements count it and it may well arrive. */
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

enum priority {
    PRIORITY_SUPERSEDED,
    PRIORITY_TIMELINE,
    PRIORITY_NEWEST_TOTALS,
    PRIORITY_NEWEST_DETAIL,
    PRIORITIES
};

struct spool_entry {
    TAILQ_ENTRY(spool_entry) in_order;
    TAILQ_ENTRY(spool_entry) by_priority;
    struct frame_header header;
    enum priority priority;
    uint32_t owner; /* 0 for all that an earlier agent left */
    uint64_t number;
    uint64_t made_ns;
    size_t size;
    uint8_t *in_memory; /* its bytes, if they are not on disk */
    bool in_flight;
    bool dropped;
};

TAILQ_HEAD(spool_entries, spool_entry);

struct spool {
    struct spool_files *files;
    struct loss_log *loss_log;
    uint64_t max_bytes;
    uint64_t budget_bytes; /* less what the folder itself takes */
    uint64_t charged_bytes;
    struct spool_usage usage;
    uint64_t next_number;
    struct spool_entries in_order;
    struct spool_entries by_priority[PRIORITIES];
    struct spool_entry *unsent; /* the oldest that is not in flight */
    struct spool_backlog backlog;
    bool disk_fails;
    uint64_t overflow; /* records lost for room since the spool was last empty */
};

static uint64_t charge_of(const struct spool_entry *entry)
{
    return (entry->size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void drop_bytes(struct spool *spool, struct spool_entry *entry)
{
    if (entry->dropped)
        return;
    if (!entry->in_memory)
        spool_files_remove(spool->files, entry->number);
    free(entry->in_memory);
    entry->in_memory = NULL;
    entry->dropped = true;
    spool->charged_bytes -= charge_of(entry);
    spool_usage_remove(&spool->usage, entry->owner, charge_of(entry));
    TAILQ_REMOVE(&spool->by_priority[entry->priority], entry, by_priority);
}

static void remove_entry(struct spool *spool, struct spool_entry *entry)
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

static void evict(struct spool *spool, struct spool_entry *entry)
{
    if (entry->in_flight) {
        drop_bytes(spool, entry);
        return;
    }
    if (entry->priority != PRIORITY_SUPERSEDED && spool->overflow++ == 0)
        loss_log_lose_record(spool->loss_log, "the spool is full; --max-spool sets its size");
    else if (entry->priority != PRIORITY_SUPERSEDED)
        spool->loss_log->lost_records++;
    remove_entry(spool, entry);
}

/* Superseded records go first, then timelines, starting with those of the user who has most in the
 * spool. Only that user loses totals and details, so that nobody can push out another's. */
static struct spool_entry *least_valuable(struct spool *spool)
{
    const uint32_t largest_user = spool_usage_largest(&spool->usage);
    struct spool_entry *entry;
    for (enum priority priority = 0; priority < PRIORITIES; priority++) {
        TAILQ_FOREACH(entry, &spool->by_priority[priority], by_priority)
            if (priority == PRIORITY_SUPERSEDED || entry->owner == largest_user)
                return entry;
        if (priority == PRIORITY_TIMELINE && !TAILQ_EMPTY(&spool->by_priority[priority]))
            return TAILQ_FIRST(&spool->by_priority[priority]);
    }
    return NULL;
}

/* Returns false if `newest`, which may be NULL, was among those evicted. */
static bool make_room(struct spool *spool, struct spool_entry *newest)
{
    if (newest && charge_of(newest) > spool->budget_bytes) {
        evict(spool, newest);
        return false;
    }
    for (struct spool_entry *entry;
         spool->charged_bytes > spool->budget_bytes && (entry = least_valuable(spool));) {
        const bool is_newest = entry == newest;
        evict(spool, entry);
        if (is_newest)
            return false;
    }
    return true;
}

/* A totals record supersedes the one before it. A detail supersedes that and the last detail. */
static void supersede_older(struct spool *spool, const struct spool_entry *newest)
{
    const struct frame_header *header = &newest->header;
    if (header->kind == FRAME_TIMELINE || header->sequence <= 1 ||
        charge_of(newest) > spool->budget_bytes)
        return;
    for (struct spool_entry *entry = TAILQ_PREV(newest, spool_entries, in_order); entry;
         entry = TAILQ_PREV(entry, spool_entries, in_order)) {
        const enum frame_kind kind = entry->header.kind;
        if (entry->header.part != header->part || kind == FRAME_TIMELINE)
            continue;
        if (kind == FRAME_TOTALS || header->kind == FRAME_DETAIL) {
            if (!entry->dropped) {
                TAILQ_REMOVE(&spool->by_priority[entry->priority], entry, by_priority);
                TAILQ_INSERT_TAIL(&spool->by_priority[PRIORITY_SUPERSEDED], entry, by_priority);
            }
            entry->priority = PRIORITY_SUPERSEDED;
        }
        if (kind == FRAME_DETAIL || header->kind == FRAME_TOTALS)
            return;
    }
}

static struct spool_entry *add_entry(struct spool *spool, const struct frame *frame,
                                     uint64_t age_ns)
{
    static const enum priority priority_of[] = {[FRAME_TOTALS] = PRIORITY_NEWEST_TOTALS,
                                                [FRAME_DETAIL] = PRIORITY_NEWEST_DETAIL,
                                                [FRAME_TIMELINE] = PRIORITY_TIMELINE};
    struct spool_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct spool_entry){.header = frame->header,
                                  .priority = priority_of[frame->header.kind],
                                  .number = spool->next_number++,
                                  /* The time may wrap for a record from before the boot; its age is
                                   * still right. */
                                  .made_ns = clock_ns(CLOCK_MONOTONIC) - age_ns,
                                  .owner = frame->owner,
                                  .size = frame->size};
    if (spool_usage_add(&spool->usage, entry->owner, charge_of(entry)) != 0) {
        free(entry);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&spool->in_order, entry, in_order);
    TAILQ_INSERT_TAIL(&spool->by_priority[entry->priority], entry, by_priority);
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
    const enum spool_files_status status =
        spool_files_get(spool->files, number, &frame, &age_ns, err);
    if (status == SPOOL_FILES_TRY_LATER)
        return -1;
    if (status == SPOOL_FILES_DAMAGED) {
        loss_log_lose_record(spool->loss_log, err->text);
        spool_files_remove(spool->files, spool->next_number++);
        return 0;
    }
    struct spool_entry *entry = add_entry(spool, &frame, age_ns);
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
    for (enum priority priority = 0; priority < PRIORITIES; priority++)
        TAILQ_INIT(&spool->by_priority[priority]);
    spool->files = spool_files_create(folder, err);
    if (spool->files && spool_files_list(spool->files, recover, spool, err) == 0)
        return spool;
    spool_destroy(spool);
    return NULL;
}

static struct frame frame_in_memory(const struct spool_entry *entry)
{
    return (struct frame){entry->header, entry->in_memory, entry->size, entry->owner};
}

static int write_to_disk(struct spool *spool, struct spool_entry *entry, struct error *err)
{
    const struct frame frame = frame_in_memory(entry);
    if (spool_files_put(spool->files, entry->number, &frame, err) != 0)
        return -1;
    free(entry->in_memory);
    entry->in_memory = NULL;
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
    for (struct spool_entry *entry = TAILQ_FIRST(&spool->in_order); spool->disk_fails && entry;
         entry = TAILQ_NEXT(entry, in_order)) {
        struct error err;
        if (!entry->in_memory)
            continue;
        if (write_to_disk(spool, entry, &err) != 0)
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
    for (struct spool_entry *entry = TAILQ_FIRST(&spool->in_order), *next; entry; entry = next) {
        struct error err;
        next = TAILQ_NEXT(entry, in_order);
        if (entry->in_memory && write_to_disk(spool, entry, &err) != 0)
            loss_log_lose_record(spool->loss_log, err.text);
        free(entry->in_memory);
        free(entry);
    }
    spool_usage_clear(&spool->usage);
    spool_files_destroy(spool->files);
    free(spool);
}

int spool_append(struct spool *spool, const struct frame *frame)
{
    const bool none_waits = retry_disk(spool);
    uint8_t *bytes = malloc(frame->size);
    struct spool_entry *entry = bytes ? add_entry(spool, frame, 0) : NULL;
    if (!entry) {
        free(bytes);
        loss_log_lose_record(spool->loss_log, "out of memory");
        return -1;
    }
    entry->in_memory = memcpy(bytes, frame->bytes, frame->size);
    if (!make_room(spool, entry))
        return -1;
    struct error err;
    if (none_waits)
        note_disk(spool, write_to_disk(spool, entry, &err) == 0 ? NULL : err.text);
    return 0;
}

bool spool_next(struct spool *spool, struct frame *frame)
{
    for (struct spool_entry *entry = spool->unsent, *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, in_order);
        struct error err;
        uint64_t age_ns;
        *frame = frame_in_memory(entry);
        const enum spool_files_status status =
            entry->in_memory ? SPOOL_FILES_WHOLE
                             : spool_files_get(spool->files, entry->number, frame, &age_ns, &err);
        if (status == SPOOL_FILES_TRY_LATER)
            return false;
        if (status == SPOOL_FILES_WHOLE) {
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
    struct spool_entry *entry = TAILQ_FIRST(&spool->in_order);
    for (; count > 0 && entry && entry->in_flight; count--) {
        struct spool_entry *next = TAILQ_NEXT(entry, in_order);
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
    for (struct spool_entry *entry = TAILQ_FIRST(&spool->in_order), *next;
         entry && entry->in_flight; entry = next) {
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
    const struct spool_entry *oldest = TAILQ_FIRST(&spool->in_order);
    backlog.oldest_age_ns = oldest ? clock_ns(CLOCK_MONOTONIC) - oldest->made_ns : 0;
    return backlog;
}
