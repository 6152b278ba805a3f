#include "client/hook/counters/deltas.h"

#include "common/clock.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum state { RUNS, WAITS_FOR_CORE, SLEEPS, STATES };
enum place { COMPUTE, MPI, PAUSE, PLACES };

static void live(struct thread_reading *thread, enum state state, enum place place, uint64_t ns)
{
    thread->at_ns += ns;
    thread->window_ns += place != PAUSE ? ns : 0;
    thread->mpi_ns += place == MPI ? ns : 0;
    thread->cpu_ns += state == RUNS ? ns : 0;
    thread->core_wait_ns += state == WAITS_FOR_CORE ? ns : 0;
    thread->sleeps += state == SLEEPS;
}

static void check_bounds(unsigned seed, int steps_a_reading)
{
    struct segment_main_thread sums = {0};
    struct thread_reading thread = {0}, last = thread;
    uint64_t blocked_ns = 0;
    for (int step = 1; step <= 60; step++) {
        const enum state state = (enum state)(rand_r(&seed) % STATES);
        const enum place place = (enum place)(rand_r(&seed) % PLACES);
        const uint64_t ns = (uint64_t)rand_r(&seed) % NS_PER_S;
        live(&thread, state, place, ns);
        blocked_ns += state == SLEEPS && place == COMPUTE ? ns : 0;
        if (step % steps_a_reading == 0) {
            deltas_add_thread(&sums, &last, &thread);
            last = thread;
        }
    }
    const uint64_t most_ns = thread.window_ns - thread.mpi_ns - sums.awake_ns;
    cr_assert(sums.blocked_ns <= blocked_ns && blocked_ns <= most_ns);
    cr_assert(steps_a_reading > 1 || sums.blocked_ns == most_ns);
}

Test(deltas, the_bounds_hold_and_meet_when_each_step_is_read)
{
    for (unsigned seed = 0; seed < 600; seed++)
        check_bounds(seed, 1 + (int)(seed % 6));
}

Test(deltas, time_stolen_without_a_sleep_is_not_blocked)
{
    struct segment_main_thread sums = {0};
    const struct thread_reading from = {0}, to = {.at_ns = 900, .window_ns = 900, .cpu_ns = 500};
    deltas_add_thread(&sums, &from, &to);
    cr_assert(sums.blocked_ns == 0 && sums.awake_ns == 900);
}

Test(deltas, one_that_spans_an_edge_is_left_out)
{
    cr_assert(deltas_count_in_window(NS_PER_S, NS_PER_S - NS_PER_MS));
    cr_assert_not(deltas_count_in_window(NS_PER_S, NS_PER_S * 9 / 10));
    cr_assert_not(deltas_count_in_window(100, 0));
}

Test(deltas, a_count_that_was_once_unknown_stays_so)
{
    struct segment_counts sums = {0};
    const struct segment_counts none = {.file_read_bytes = SEGMENT_UNKNOWN_COUNT},
                                some = {.minor_faults = 5, .file_read_bytes = 7};
    deltas_add_counts(&sums, &none, &some);
    deltas_add_counts(&sums, &some, &some);
    cr_assert(sums.minor_faults == 5 && sums.file_read_bytes == SEGMENT_UNKNOWN_COUNT);
}
