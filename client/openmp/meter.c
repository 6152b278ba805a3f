/* meter.c - work is timed, and idleness is what it leaves of a region. So a thread that wakes late
 * is idle until then, and nobody needs to hear when the last barrier ends.
 * One team at a time has the slots. A region inside its region is work of the thread that started
 * it. A team beside it, or one from before MPI_Init, adds only to the parallel time. */
#include "client/openmp/meter.h"

#include "client/preload/openmp_link.h"

#include <pthread.h>

#pragma weak mpiwatch_openmp_host

enum { TICKET_SERIAL, TICKET_NESTED, TICKET_UNSLOTTED, TICKET_FIRST_SLOTTED };

/* What a team's threads read. Each write costs all of them a cache miss. */
static struct {
    _Alignas(64) meter_ticket slotted; /* the team that has the slots, or had them last */
    struct segment *segment;           /* NULL unless a rank is followed */
    uint32_t slots_backed;
} shared;

static struct {
    _Alignas(64) pthread_mutex_t lock; /* guards the members below, and changes to the stage */
    meter_ticket next_ticket;
    bool slots_taken;
    uint32_t unslotted_teams;
    struct segment_openmp_outline outline;
    bool watches_forks;
} meter = {.lock = PTHREAD_MUTEX_INITIALIZER, .next_ticket = TICKET_FIRST_SLOTTED};

/* A thread's slot expires when the next team gets the slots, so that a late event of one region
 * cannot change another. */
static PER_THREAD struct slot {
    meter_ticket ticket;
    uint64_t *work; /* NULL in a thread past the last slot */
    uint32_t threads;
    uint32_t nesting;
    bool working;
} slot;

/* A bit for each timed region that the thread has open, the innermost lowest: whether it was ended
 * at its start, because the runtime gave it only this thread. */
static PER_THREAD uint64_t ended_early;

bool meter_has_hook(void)
{
    enum verdict { UNASKED, ABSENT, PRESENT };
    static enum verdict known;
    enum verdict verdict = LOAD_ACQUIRE(known);
    if (UNLIKELY(verdict == UNASKED)) {
        KEEP_ERRNO;
        const struct openmp_link *hook = &mpiwatch_openmp_host;
        const bool fits = hook && hook->segment_version == SEGMENT_VERSION;
        verdict = fits && !hook->is_disabled() ? PRESENT : ABSENT;
        STORE_RELEASE(known, verdict);
    }
    return verdict == PRESENT;
}

/* A child is no rank, and another thread may have held the lock. */
static void leave_child(void)
{
    meter.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    meter.slots_taken = false;
    meter.unslotted_teams = 0;
    shared.segment = NULL;
    shared.slotted = 0;
    shared.slots_backed = 0;
}

static void lock(void)
{
    if (UNLIKELY(!LOAD_ACQUIRE(meter.watches_forks))) {
        KEEP_ERRNO;
        STORE_RELEASE(meter.watches_forks, pthread_atfork(NULL, NULL, leave_child) == 0);
    }
    pthread_mutex_lock(&meter.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&meter.lock);
}

static void show_outline(void)
{
    struct segment_openmp_outline shown = meter.outline;
    /* Regions from before MPI_Init do not make a rank one that uses OpenMP. */
    if (!shared.slots_backed)
        shown.threads = 0;
    if (shared.segment)
        __atomic_store(&shared.segment->live.openmp, &shown, __ATOMIC_RELEASE);
}

static bool back_slots(uint32_t threads)
{
    const uint32_t slots = threads < SEGMENT_WORK_SLOTS ? threads : SEGMENT_WORK_SLOTS;
    if (slots <= shared.slots_backed)
        return true;
    if (!mpiwatch_openmp_host.back(&shared.segment->openmp,
                                   offsetof(struct segment_openmp, slots) +
                                       slots * sizeof(struct segment_work_slot)))
        return false;
    STORE_RELEASE(shared.slots_backed, slots);
    show_outline();
    return true;
}

static void set_watches(void)
{
    if (!shared.segment || !shared.slots_backed)
        return;
    struct segment_openmp *times = &shared.segment->openmp;
    const bool unslotted = meter.unslotted_teams > 0, parallel = unslotted || meter.slots_taken;
    const uint64_t now = mpiwatch_openmp_host.window_ticks();
    STORE_RELEASE(times->parallel, stopwatch_set(times->parallel, now, parallel));
    STORE_RELEASE(times->parallel_mpi,
                  stopwatch_set(times->parallel_mpi, mpiwatch_openmp_host.mpi_ticks(), parallel));
    STORE_RELEASE(times->unslotted, stopwatch_set(times->unslotted, now, unslotted));
}

void meter_follow(struct segment *segment)
{
    lock();
    STORE_RELEASE(shared.segment, segment);
    if (meter.unslotted_teams > 0 && back_slots(1))
        set_watches();
    show_outline();
    unlock();
}

void meter_set_gap(enum segment_openmp_gap gap)
{
    if (LOAD_ACQUIRE(meter.outline.gap) == gap)
        return;
    lock();
    /* A gap in one figure must not overwrite a gap in all of them. */
    if (gap != SEGMENT_GAP_MANY_TASKS || meter.outline.gap == SEGMENT_GAP_NONE)
        STORE_RELEASE(meter.outline.gap, (uint16_t)gap);
    show_outline();
    unlock();
}

static bool is_in_slotted_team(void)
{
    return slot.ticket && slot.ticket == LOAD_ACQUIRE(shared.slotted);
}

static meter_ticket open_region(uint32_t threads, bool is_one_team)
{
    if (is_in_slotted_team()) {
        slot.nesting++;
        return TICKET_NESTED;
    }
    if (threads <= 1)
        return TICKET_SERIAL;
    ended_early <<= 1;
    lock();
    const bool has_slots =
        shared.segment && !meter.slots_taken && back_slots(threads) && is_one_team;
    const meter_ticket ticket = has_slots ? meter.next_ticket++ : TICKET_UNSLOTTED;
    meter.slots_taken |= has_slots;
    if (has_slots)
        STORE_RELEASE(shared.slotted, ticket);
    else
        meter.unslotted_teams++;
    set_watches();
    unlock();
    return ticket;
}

meter_ticket meter_open(uint32_t threads)
{
    return open_region(threads, true);
}

static void end_region(meter_ticket ticket)
{
    meter_work(false);
    slot.ticket = 0;
    lock();
    /* After a fork, the ticket may match neither case. */
    if (ticket == shared.slotted)
        meter.slots_taken = false;
    else if (ticket == TICKET_UNSLOTTED && meter.unslotted_teams > 0)
        meter.unslotted_teams--;
    set_watches();
    unlock();
}

void meter_close(meter_ticket ticket)
{
    if (ticket == TICKET_NESTED)
        slot.nesting--;
    if (ticket < TICKET_UNSLOTTED)
        return;
    if (!(ended_early & 1))
        end_region(ticket);
    ended_early >>= 1;
}

static COLD void raise_largest_team(uint16_t threads)
{
    lock();
    if (threads > meter.outline.threads)
        STORE_RELEASE(meter.outline.threads, threads);
    show_outline();
    unlock();
}

static void note_team(uint32_t threads)
{
    const uint16_t shown = threads < UINT16_MAX ? (uint16_t)threads : UINT16_MAX;
    if (shown > LOAD_ACQUIRE(meter.outline.threads))
        raise_largest_team(shown);
}

meter_ticket meter_open_league(uint32_t teams)
{
    const meter_ticket ticket = open_region(teams, false);
    if (ticket == TICKET_UNSLOTTED)
        note_team(teams);
    return ticket;
}

void meter_take_slot(meter_ticket ticket, uint32_t number, uint32_t threads)
{
    if (ticket < TICKET_UNSLOTTED)
        return;
    if (threads == 1) {
        end_region(ticket);
        ended_early |= 1;
        return;
    }
    if (number == 0)
        note_team(threads);
    if (ticket != LOAD_ACQUIRE(shared.slotted)) {
        slot.ticket = 0;
        return;
    }
    const uint32_t backed = LOAD_ACQUIRE(shared.slots_backed),
                   slots = threads < backed ? threads : backed;
    slot = (struct slot){
        .ticket = ticket,
        .work = number < slots ? &shared.segment->openmp.slots[number].work : NULL,
        .threads = slots,
    };
    meter_work(true);
}

bool meter_has_slot(void)
{
    return is_in_slotted_team() && !slot.nesting && slot.work;
}

bool meter_work(bool working)
{
    const bool was_working = slot.working;
    if (working == was_working || !meter_has_slot())
        return was_working;
    const uint64_t now = mpiwatch_openmp_host.window_ticks(), work = LOAD_ACQUIRE(*slot.work);
    STORE_RELEASE(*slot.work,
                  working ? slot_started(work, now, slot.threads) : slot_stopped(work, now));
    slot.working = working;
    return was_working;
}

uintptr_t meter_wait(wait_function wait, uintptr_t argument)
{
    if (!meter_has_slot())
        return wait(argument);
    const bool was_working = meter_work(false);
    const uintptr_t result = wait(argument);
    meter_work(was_working);
    return result;
}
