/* meter.c - work is timed, and idleness is what it leaves of a region. So a thread that wakes late
 * is idle until then, and nobody needs to hear when the last barrier ends.
 * One team at a time has the seats. A region inside its region is work of the thread that started
 * it. A team beside it, or one from before MPI_Init, adds only to the parallel time. */
#include "client/openmp/meter.h"

#include "client/preload/openmp_link.h"

#include <pthread.h>

#pragma weak mpiwatch_openmp_host

enum { TICKET_SERIAL, TICKET_NESTED, TICKET_UNSEATED, TICKET_FIRST_SEATED };

/* What a team's threads read. Each write costs all of them a cache miss. */
static struct {
    _Alignas(64) meter_ticket seated; /* the team that has the seats, or had them last */
    struct segment *segment;          /* NULL unless a rank is followed */
    uint32_t seats_backed;
} shared;

static struct {
    _Alignas(64) pthread_mutex_t lock; /* of these, and of changes to the stage */
    meter_ticket next_ticket;
    bool seats_taken;
    uint32_t unseated_teams;
    struct segment_openmp_outline outline;
    bool watches_forks;
} meter = {.lock = PTHREAD_MUTEX_INITIALIZER, .next_ticket = TICKET_FIRST_SEATED};

/* It lapses when the next team is seated, so late news of one region does not touch another. */
static PER_THREAD struct seat {
    meter_ticket ticket;
    uint64_t *work; /* NULL in a thread past the last seat */
    uint32_t threads;
    uint32_t nesting;
    bool working;
} seat;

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
    meter.seats_taken = false;
    meter.unseated_teams = 0;
    shared.segment = NULL;
    shared.seated = 0;
    shared.seats_backed = 0;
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
    if (!shared.seats_backed)
        shown.threads = 0;
    if (shared.segment)
        __atomic_store(&shared.segment->live.openmp, &shown, __ATOMIC_RELEASE);
}

static bool back_seats(uint32_t threads)
{
    const uint32_t seats = threads < SEGMENT_SEATS ? threads : SEGMENT_SEATS;
    if (seats <= shared.seats_backed)
        return true;
    if (!mpiwatch_openmp_host.back(&shared.segment->openmp,
                                   offsetof(struct segment_openmp, seats) +
                                       seats * sizeof(struct segment_seat)))
        return false;
    STORE_RELEASE(shared.seats_backed, seats);
    show_outline();
    return true;
}

static void set_watches(void)
{
    if (!shared.segment || !shared.seats_backed)
        return;
    struct segment_openmp *times = &shared.segment->openmp;
    const bool unseated = meter.unseated_teams > 0, parallel = unseated || meter.seats_taken;
    const uint64_t now = mpiwatch_openmp_host.window_ticks();
    STORE_RELEASE(times->parallel, stopwatch_set(times->parallel, now, parallel));
    STORE_RELEASE(times->parallel_mpi,
                  stopwatch_set(times->parallel_mpi, mpiwatch_openmp_host.mpi_ticks(), parallel));
    STORE_RELEASE(times->unseated, stopwatch_set(times->unseated, now, unseated));
}

void meter_follow(struct segment *segment)
{
    lock();
    STORE_RELEASE(shared.segment, segment);
    if (meter.unseated_teams > 0 && back_seats(1))
        set_watches();
    show_outline();
    unlock();
}

void meter_set_gap(enum segment_openmp_gap gap)
{
    if (LOAD_ACQUIRE(meter.outline.gap) == gap)
        return;
    lock();
    /* That one figure is missing must not hide that all are. */
    if (gap != SEGMENT_GAP_MANY_TASKS || meter.outline.gap == SEGMENT_GAP_NONE)
        STORE_RELEASE(meter.outline.gap, (uint16_t)gap);
    show_outline();
    unlock();
}

static bool is_in_seated_team(void)
{
    return seat.ticket && seat.ticket == LOAD_ACQUIRE(shared.seated);
}

static meter_ticket open_region(uint32_t threads, bool is_one_team)
{
    if (is_in_seated_team()) {
        seat.nesting++;
        return TICKET_NESTED;
    }
    if (threads <= 1)
        return TICKET_SERIAL;
    ended_early <<= 1;
    lock();
    const bool has_seats =
        shared.segment && !meter.seats_taken && back_seats(threads) && is_one_team;
    const meter_ticket ticket = has_seats ? meter.next_ticket++ : TICKET_UNSEATED;
    meter.seats_taken |= has_seats;
    if (has_seats)
        STORE_RELEASE(shared.seated, ticket);
    else
        meter.unseated_teams++;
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
    seat.ticket = 0;
    lock();
    /* After a fork, neither may hold. */
    if (ticket == shared.seated)
        meter.seats_taken = false;
    else if (ticket == TICKET_UNSEATED && meter.unseated_teams > 0)
        meter.unseated_teams--;
    set_watches();
    unlock();
}

void meter_close(meter_ticket ticket)
{
    if (ticket == TICKET_NESTED)
        seat.nesting--;
    if (ticket < TICKET_UNSEATED)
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
    if (ticket == TICKET_UNSEATED)
        note_team(teams);
    return ticket;
}

void meter_take_seat(meter_ticket ticket, uint32_t number, uint32_t threads)
{
    if (ticket < TICKET_UNSEATED)
        return;
    if (threads == 1) {
        end_region(ticket);
        ended_early |= 1;
        return;
    }
    if (number == 0)
        note_team(threads);
    if (ticket != LOAD_ACQUIRE(shared.seated)) {
        seat.ticket = 0;
        return;
    }
    const uint32_t backed = LOAD_ACQUIRE(shared.seats_backed),
                   seats = threads < backed ? threads : backed;
    seat = (struct seat){
        .ticket = ticket,
        .work = number < seats ? &shared.segment->openmp.seats[number].work : NULL,
        .threads = seats,
    };
    meter_work(true);
}

bool meter_is_seated(void)
{
    return is_in_seated_team() && !seat.nesting && seat.work;
}

bool meter_work(bool working)
{
    const bool was_working = seat.working;
    if (working == was_working || !meter_is_seated())
        return was_working;
    const uint64_t now = mpiwatch_openmp_host.window_ticks(), work = LOAD_ACQUIRE(*seat.work);
    STORE_RELEASE(*seat.work,
                  working ? seat_started(work, now, seat.threads) : seat_stopped(work, now));
    seat.working = working;
    return was_working;
}

uintptr_t meter_wait(wait_function wait, uintptr_t argument)
{
    if (!meter_is_seated())
        return wait(argument);
    const bool was_working = meter_work(false);
    const uintptr_t result = wait(argument);
    meter_work(was_working);
    return result;
}
