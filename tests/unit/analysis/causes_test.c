/* Findings from what the kernel, the OpenMP tool and the split of MPI time say of the ranks. */
#include "aggregatord/analysis/figures/blocked.h"
#include "aggregatord/analysis/figures/group.h"
#include "aggregatord/analysis/findings/findings.h"
#include "tests/unit/analysis/scene.h"

static struct run *run;
static struct figures *figures;
static struct findings found;

static void clean_up(void)
{
    figures_destroy(figures);
    run_destroy(run);
}

TestSuite(causes, .fini = clean_up);

/* The ranks, with nothing against them yet. */
static struct rank_figures *stage(const struct scene_part *part)
{
    struct error err;
    clean_up();
    run = scene_run(part, 1);
    figures = figures_create(run, NULL, &err);
    cr_assert_not_null(figures);
    for (size_t r = 0; r < part->rank_count; r++)
        figures->ranks[r].counters = (struct rank_counters){.covered_s = figures->ranks[r].wall_s};
    return figures->ranks;
}

#define STAGE(...) stage(&(struct scene_part){"a", RANKS(__VA_ARGS__)})
#define STAGE_PAIR(...) STAGE({0, __VA_ARGS__}, {1, __VA_ARGS__})

static size_t judge(void)
{
    struct error err;
    cr_assert_eq(findings_of(figures, figures, &found, &err), 0, "%s", err.text);
    return found.count;
}

/* For a run of one program, whose counters say that ranks slept. */
static size_t judge_sleep(void)
{
    struct error err;
    const struct rank_figures *ranks[SCENE_RANKS];
    for (size_t r = 0; r < figures->group.ranks; r++)
        ranks[r] = &figures->ranks[r];
    cr_assert_eq(blocked_find(figures, &err), 0);
    figures->programs->group = figures->group = group_of(ranks, figures->group.ranks);
    return judge();
}

static void expect(size_t row, const char *kind, double cost_s, const char *words)
{
    const struct sentence text = finding_text(&found.rows[row]);
    cr_expect_str_eq(found.rows[row].kind, kind, "%s", text.text);
    cr_expect_float_eq(found.rows[row].cost_s, cost_s, 1e-5, "%s", text.text);
    cr_expect(strstr(text.text, words), "%s", text.text);
}

static void write_for(struct rank_figures *rank, double blocked_s, double bytes)
{
    rank->counters.blocked_s = rank->counters.blocked_max_s = blocked_s;
    rank->counters.file_written_bytes = bytes;
}

Test(causes, a_shared_core_is_named_in_place_of_the_imbalance)
{
    struct rank_figures *ranks = STAGE({0, 10, 0}, {1, 10, 0}, {2, 5, 5}, {3, 5, 5});
    for (size_t r = 0; r < 2; r++) {
        ranks[r].counters.core_wait_s = 5;
        ranks[r].counters.binding = (struct binding){"7", .cpu_count = 1, .ranks_on_cpus = 2};
    }
    cr_assert_eq(judge(), 1);
    expect(0, "shared_core", 5, "2 ranks share CPU 7, which makes it the slowest");
}

Test(causes, ranks_that_lose_their_cores_in_turn_are_no_moving_straggler)
{
    struct rank_figures *ranks = STAGE({0, 8, 2}, {1, 8, 2});
    for (size_t r = 0; r < 2; r++) {
        ranks[r].split = (struct time_split){.wait_s = 2};
        ranks[r].counters.blocked_max_s = 0;
        ranks[r].counters.core_wait_s = 2.5;
    }
    cr_assert_eq(judge(), 1);
    expect(0, "shared_core", 4, "waits 2.50 s for its turn to run, and 1.50 s for others that do");
}

Test(causes, waiting_for_a_core_while_waiting_for_a_rank_costs_nothing)
{
    struct rank_figures *ranks = STAGE({0, 10, 0}, {1, 2, 8});
    ranks[1].counters.core_wait_s = 7;
    cr_assert_eq(judge(), 1);
    expect(0, "imbalance", 4, "rank 0");
}

Test(causes, a_core_lost_inside_mpi_is_not_blamed_on_the_network)
{
    struct rank_figures *ranks = STAGE({0, 2, 8}, {1, 2, 8});
    ranks[0].counters.blocked_max_s = 2;
    ranks[0].counters.core_wait_s = 6;
    cr_assert_eq(judge(), 1);
    expect(0, "shared_core", 6, "other processes");
}

Test(causes, ranks_that_mostly_lack_a_core_are_not_told_to_change_their_messages)
{
    static const uint64_t sizes[] = {8, 1000000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct rank_figures *ranks = STAGE_PAIR(2, 8, .function = FUNCTION_Sendrecv, .calls = 20000,
                                                .sent_bytes = 20000 * sizes[i]);
        ranks[0].counters.core_wait_s = ranks[1].counters.core_wait_s = 7.5;
        cr_assert_eq(judge(), 1);
        expect(0, "shared_core", 7.5, "wait and transfer times say little");

        ranks[0].counters.core_wait_s = ranks[1].counters.core_wait_s = 2.5;
        cr_assert_eq(judge(), 2);
        expect(0, i ? "bandwidth" : "latency", 6, "MPI_Sendrecv");
    }
}

Test(causes, file_output_is_found_behind_an_imbalance_and_in_a_balanced_run)
{
    write_for(STAGE({0, 10, 0}, {1, 4, 6}), 6, 1e9);
    cr_assert_eq(judge(), 1);
    expect(0, "blocked_io", 6, "1.00 GB to or from storage, which makes it the slowest");

    struct rank_figures *ranks = STAGE({0, 10, 0}, {1, 10, 0});
    write_for(&ranks[0], 3, 1e9);
    write_for(&ranks[1], 3, 1e9);
    cr_assert_eq(judge(), 1);
    expect(0, "blocked_io", 3, "storage.");
}

static void sleep_for(struct rank_figures *rank, double blocked_s, double others_cpu_s)
{
    write_for(rank, blocked_s, 0);
    rank->counters.main_cpu_s = rank->wall_s - blocked_s;
    rank->cpu_s = rank->counters.main_cpu_s + others_cpu_s;
}

Test(causes, a_rank_that_others_wait_for_while_it_sleeps_is_blocked_unless_on_a_gpu)
{
    struct rank_figures *ranks = STAGE({0, 4, 6}, {1, 10, 0});
    sleep_for(&ranks[1], 6, 0);
    cr_assert_eq(judge_sleep(), 1);
    expect(0, "blocked", 6, "does not run for 6.00 s of its 10.0 s outside MPI, which makes it");
    cr_expect(found.rows->rank_count == 1 && found.rows->ranks[0] == 1);

    ranks[1].counters.accelerators = WIRE__ACCELERATOR__ACCELERATOR_CUDA;
    cr_assert_eq(judge_sleep(), 1);
    expect(0, "imbalance", 3, "rank 1");
}

Test(causes, ranks_that_all_sleep_are_not_healthy_and_none_is_blamed)
{
    struct rank_figures *ranks = STAGE({0, 10, 0}, {1, 10, 0});
    sleep_for(&ranks[0], 7, 0);
    sleep_for(&ranks[1], 7, 0);
    cr_assert_eq(judge_sleep(), 1);
    expect(0, "blocked", 7, "outside MPI.");
    cr_expect_eq(found.rows->rank_count, 0);
}

Test(causes, a_rank_that_sleeps_while_others_work_and_communicate_is_not_the_slowest)
{
    struct rank_figures *ranks = STAGE({0, 10, 0}, {1, 4, 6}, {2, 4, 6});
    sleep_for(&ranks[0], 10, 0);
    ranks[1].split = ranks[2].split = (struct time_split){.transfer_s = 6};
    judge_sleep();
    cr_expect_eq(figures->group.slowest->rank, 1);
    cr_expect_float_eq(figures->group.load_balance, 2.0 / 3, 1e-9);
    for (size_t row = 0; row < found.count; row++)
        cr_expect_str_neq(found.rows[row].kind, "blocked");
}

Test(causes, a_main_thread_that_sleeps_has_the_work_of_the_others_however_many)
{
    for (int team = 1; team <= 8; team *= 8) {
        struct rank_figures *ranks = STAGE({0, 9, 0}, {1, 9, 0});
        sleep_for(&ranks[0], 9, 3.0 * team);
        sleep_for(&ranks[1], 9, 9.0 * team);
        cr_assert_eq(judge_sleep(), 1);
        expect(0, "imbalance", 3, "rank 1");
    }
}

Test(causes, main_threads_that_only_communicate_while_others_run_leave_no_balance)
{
    struct rank_figures *ranks = STAGE({0, 0.1, 9.9}, {1, 0.05, 9.95});
    sleep_for(&ranks[0], 0, 3);
    sleep_for(&ranks[1], 0, 9);
    cr_expect_eq(judge_sleep(), 0);
    cr_expect(isnan(figures->group.load_balance));
    cr_expect(strstr(found.verdict.text, "only communicate"), "%s", found.verdict.text);
}

Test(causes, sleep_a_gpu_and_a_little_output_are_no_file_io)
{
    write_for(STAGE({0, 10, 0}), 10, 1e4);
    cr_expect_eq(judge(), 0);
    write_for(figures->ranks, 0.2, 1e9);
    cr_expect_eq(judge(), 0);
    write_for(figures->ranks, 10, 1e9);
    figures->ranks->counters.accelerators = WIRE__ACCELERATOR__ACCELERATOR_CUDA;
    cr_expect_eq(judge(), 0);
}

Test(causes, paging_a_library_in_is_no_finding_but_paging_a_large_file_is)
{
    struct rank_counters *counters = &STAGE({0, 10, 0})->counters;
    counters->blocked_s = counters->blocked_max_s = 8;
    counters->file_read_bytes = 9e6;
    counters->major_faults = 8;
    cr_expect_eq(judge(), 0);
    counters->syscall_read_bytes = 9e6;
    cr_assert_eq(judge(), 1);
    expect(0, "blocked_io", 8, "9.00 MB");

    counters->file_read_bytes = 1e9;
    counters->major_faults = 5000;
    cr_assert_eq(judge(), 1);
    expect(0, "blocked_io", 8, "1.00 GB");
}

Test(causes, serial_time_spent_on_files_is_counted_once)
{
    struct rank_figures *rank = STAGE({0, 10, 0});
    rank->openmp = (struct openmp_figures){8, 2, 0.5, 4};
    write_for(rank, 4, 1e9);
    cr_assert_eq(judge(), 3);
    expect(0, "blocked_io", 4, "");
    expect(1, "openmp_serial", 3, "8.00 s on one of its 4 threads");
    expect(2, "openmp_imbalance", 0.5, "500 ms of the 2.00 s");
}

Test(causes, one_thread_has_no_serial_sections)
{
    STAGE({0, 10, 0})->openmp = (struct openmp_figures){8, 2, 0, 1};
    cr_expect_eq(judge(), 0);
}

Test(causes, ranks_in_a_barrier_wait_for_one_in_mpi_io)
{
    STAGE({0, 5, 5}, {1, 4.9, 5.1, .function = FUNCTION_File_write});
    cr_assert_eq(judge(), 1);
    expect(0, "mpi_io", 5, "rank 1 on a reads and writes for 5.10 s");
}

Test(causes, large_messages_are_bound_by_bandwidth_only_while_they_are_transferred)
{
    STAGE_PAIR(5, 5, .function = FUNCTION_Sendrecv, .calls = 100, .sent_bytes = 100000000);
    cr_assert_eq(judge(), 1);
    expect(0, "bandwidth", 5, "messages of 1.00 MB");

    STAGE({0, 4, 6, .function = FUNCTION_Sendrecv, .calls = 100, .sent_bytes = 100000000},
          {1, 4, 6, .function = FUNCTION_Sendrecv, .calls = 100, .sent_bytes = 100000000,
           .spells = {{4}, {4, SPELL_COMPUTE}}});
    cr_assert_eq(judge(), 2);
    expect(0, "moving_straggler", 4, "while others compute");
    expect(1, "bandwidth", 2, "messages of 1.00 MB");
}

static void expect_verdict(const char *words)
{
    cr_expect(strstr(found.verdict.text, words), "%s", found.verdict.text);
}

Test(causes, no_finding_rests_on_unclassified_time)
{
    STAGE_PAIR(5, 5, .function = FUNCTION_Sendrecv,
               .spells = {{5, SPELL_COMPUTE}, {5, SPELL_UNCLEAR, 1000000}});
    cr_assert_eq(judge(), 0);
    expect_verdict("is in MPI for 50% of the time with no known cause");

    stage(&(struct scene_part){"a", .unsampled = true, RANKS({0, 5, 5}, {1, 5, 5})});
    cr_assert_eq(judge(), 0);
    expect_verdict("is in MPI for 50% of the time with no known cause");
}

Test(causes, a_cost_leads_the_verdict_only_if_less_time_is_unclassified)
{
    for (int known_s = 3; known_s <= 5; known_s += 2) {
        STAGE_PAIR(2, 8, .function = FUNCTION_Sendrecv,
                   .spells = {{2, SPELL_COMPUTE},
                              {known_s, SPELL_CALL, 1000000},
                              {8 - known_s, SPELL_UNCLEAR, 1000000}});
        cr_assert_eq(judge(), 1);
        expect(0, "bandwidth", known_s, "messages of 1.00 MB");
        expect_verdict(known_s == 5 ? "Limited bandwidth costs" : "cannot be told");
    }
}

Test(causes, a_cost_is_listed_from_3_percent_and_a_run_is_healthy_from_90)
{
    STAGE_PAIR(9.8, 0.2);
    cr_expect_eq(judge(), 0);
    expect_verdict("healthy");
    STAGE_PAIR(9.6, 0.4);
    cr_assert_eq(judge(), 1);
    expect(0, "latency", 0.4, "barriers");
    expect_verdict("healthy");
    STAGE_PAIR(8.9, 1.1);
    cr_assert_eq(judge(), 1);
    expect_verdict("costs 1.10 s (11% of the run)");
}

Test(causes, many_small_messages_and_a_few_large_ones_do_not_hide_each_other)
{
    for (int posted = 0; posted < 2; posted++) {
        STAGE_PAIR(2, 8, .function = posted ? FUNCTION_Isend : FUNCTION_Sendrecv,
                   .waitall_s = 8 * posted,
                   .spells = {{2, SPELL_COMPUTE}, {3, SPELL_CALL, 8}, {5, SPELL_CALL, 10000000}});
        cr_assert_eq(judge(), 2);
        expect(0, "bandwidth", 5, "messages of 10.0 MB");
        expect(1, "latency", 3, posted ? "8 B on average, above all in MPI_Waitall" : "8 B");
    }

    /* The large ones may only have waited. */
    STAGE_PAIR(2, 8, .function = FUNCTION_Sendrecv,
               .spells = {{2, SPELL_COMPUTE}, {3, SPELL_CALL, 8}, {5, SPELL_UNCLEAR, 10000000}});
    cr_assert_eq(judge(), 1);
    expect(0, "latency", 3, "8 B");

    STAGE_PAIR(5, 5, .function = FUNCTION_Sendrecv,
               .spells = {{5, SPELL_COMPUTE}, {0.1, SPELL_CALL, 8}, {4.9, SPELL_CALL, 1000000000}});
    cr_assert_eq(judge(), 1);
    expect(0, "bandwidth", 4.9, "messages of 1.00 GB");
}

Test(causes, a_wait_for_many_requests_goes_by_the_size_of_one)
{
    static const struct {
        uint32_t bytes, messages;
        const char *kind;
    } cases[] = {{100 * 1000, 100, "latency"},
                 {10 * 8192, 10, "communication"},
                 {40960, 1, "communication"},
                 {2 * 1000000, 2, "bandwidth"},
                 {200 * 8 + 10000000, 201, "bandwidth"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        STAGE_PAIR(
            2, 8, .function = FUNCTION_Startall, .waitall_s = 8,
            .spells = {{2, SPELL_COMPUTE}, {8, SPELL_CALL, cases[i].bytes, cases[i].messages}});
        cr_assert_eq(judge(), 1);
        expect(0, cases[i].kind, 8, "MPI_Waitall");
    }
}

Test(causes, time_in_any_test_or_nonblocking_probe_gets_the_advice_on_polling)
{
    static const uint32_t polls[] = {FUNCTION_Test,
                                     FUNCTION_Testall,
                                     FUNCTION_Testany,
                                     FUNCTION_Testsome,
                                     FUNCTION_Iprobe,
                                     FUNCTION_Improbe,
                                     FUNCTION_Parrived,
                                     FUNCTION_Win_test,
                                     FUNCTION_Request_get_status,
                                     FUNCTION_Request_get_status_all,
                                     FUNCTION_Request_get_status_any,
                                     FUNCTION_Request_get_status_some};
    for (size_t i = 0; i < COUNT_OF(polls); i++) {
        STAGE_PAIR(2, 8, .function = polls[i], .calls = 100000000);
        cr_assert_eq(judge(), 1);
        expect(0, "latency", 8, "Test less often");
    }
}

Test(causes, small_messages_and_barriers_are_bound_by_latency)
{
    STAGE_PAIR(0.1, 9.9, .function = FUNCTION_Send, .calls = 1000000, .sent_bytes = 8000000);
    cr_assert_eq(judge(), 1);
    expect(0, "latency", 9.9, "messages of 8 B");

    STAGE_PAIR(3, 7, .calls = 1000000);
    cr_assert_eq(judge(), 1);
    expect(0, "latency", 7, "barriers");
}

static double some_of(double whole, unsigned short *seed)
{
    return erand48(seed) < 0.3 ? 0 : erand48(seed) * whole;
}

static void stage_at_random(unsigned short *seed)
{
    static const uint32_t functions[] = {FUNCTION_Send, FUNCTION_Allreduce, FUNCTION_File_write};
    struct scene_part part = {"a", .rank_count = 1 + (size_t)nrand48(seed) % 5};
    for (uint32_t r = 0; r < part.rank_count; r++) {
        const double mpi_s = some_of(9.9, seed), first_s = some_of(mpi_s, seed) + 1e-3;
        part.ranks[r] = (struct scene_rank){
            r,
            10 - mpi_s,
            mpi_s,
            .calls = 100000,
            .function = functions[nrand48(seed) % 3],
            .sent_bytes = UINT64_C(1) << nrand48(seed) % 40,
            .spells = {{first_s, nrand48(seed) % 3 ? SPELL_CALL : SPELL_UNCLEAR},
                       {10 - mpi_s, SPELL_COMPUTE}}};
    }
    struct rank_figures *ranks = stage(&part);
    for (struct rank_figures *rank = ranks; rank < ranks + part.rank_count; rank++) {
        const double serial_s = some_of(rank->compute_s, seed);
        const double parallel_s = rank->compute_s - serial_s;
        rank->openmp = (struct openmp_figures){serial_s, parallel_s, some_of(parallel_s, seed), 4};
        write_for(rank, some_of(rank->compute_s, seed), some_of(1e7, seed));
        rank->counters.core_wait_s = some_of(10 - rank->counters.blocked_s, seed);
    }
}

Test(causes, the_costs_are_ranked_and_never_exceed_the_wall_time)
{
    unsigned short seed[3] = {7};
    size_t most = 0;
    for (size_t round = 0; round < 500; round++) {
        stage_at_random(seed);
        const size_t count = judge();
        double total_s = 0;
        for (size_t row = 0; row < count; row++) {
            total_s += found.rows[row].cost_s;
            cr_assert(found.rows[row].cost_s >= 0.3 && *found.rows[row].advice.text);
            cr_assert(row == 0 || found.rows[row].cost_s <= found.rows[row - 1].cost_s);
        }
        cr_assert_leq(total_s, 10 + 1e-9);
        cr_assert(!strstr(found.verdict.text, "healthy") || figures->group.compute_s >= 9, "%s",
                  found.verdict.text);
        most = count > most ? count : most;
    }
    cr_assert_eq(most, FINDINGS_MOST);
}
