/* main.c - simulates a run for `tests/bench/score scale`, writes its results, and prints the truth.
 */
#include "common/log.h"
#include "common/options.h"
#include "common/units.h"
#include "tests/bench/simulated/records.h"
#include "tests/bench/simulated/truth.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_NODE_RANKS = 256, MOST_RANK_STEPS = 20000000, MOST_CYCLE_STEPS = 1000 };
enum { MOST_CYCLES = 1000000 };

static int check(const struct settings *s, struct error *err)
{
    if (s->ranks < 2 || !s->cycle_steps || s->cycle_steps > MOST_CYCLE_STEPS ||
        s->ranks > MOST_RANK_STEPS / s->cycle_steps)
        return error_set(err, "give 2 ranks or more, 1 to %d steps, and at most %d rank-steps",
                         MOST_CYCLE_STEPS, MOST_RANK_STEPS);
    if (!s->node_ranks || s->node_ranks > MOST_NODE_RANKS || s->cycles < 2 ||
        s->cycles > MOST_CYCLES)
        return error_set(err, "give 1 to %d ranks a node, and 2 to %d cycles", MOST_NODE_RANKS,
                         MOST_CYCLES);
    if (!s->network_mb_s || s->noise_pct > 100 || s->drift_ppb > NS_PER_MS)
        return error_set(err, "give a network, noise up to 100%%, and drift up to 1,000,000");
    return 0;
}

static int simulate(const struct settings *settings, struct error *err)
{
    struct program program = {.settings = *settings};
    struct history history = {0};
    double wait_s;
    const bool is_done = check(settings, err) == 0 && program_lay_out(&program, err) == 0 &&
                         history_simulate(&history, &program, err) == 0 &&
                         truth_wait_s(&history, &wait_s, err) == 0 &&
                         records_write(&history, err) == 0;
    if (is_done)
        printf("{\"wait_s\": %.9f}\n", wait_s);
    history_clear(&history);
    program_clear(&program);
    return is_done ? 0 : -1;
}

int main(int argc, char **argv)
{
    struct settings s = {.ranks = 512,
                         .node_ranks = 64,
                         .pattern = "halo6",
                         .cycle_steps = 31,
                         .cycles = 2,
                         .work_ns = NS_PER_MS,
                         .bytes = 1024,
                         .latency_ns = 2000,
                         .network_mb_s = 5000,
                         .exit_spread_ns = 4000};
    const struct option_spec options[] = {
        {"seed", OPTION_COUNT, &s.seed, "N", "of all that is random", 0},
        {"ranks", OPTION_COUNT, &s.ranks, "N", "in all", 0},
        {"node-ranks", OPTION_COUNT, &s.node_ranks, "N", "on a node", 0},
        {"pattern", OPTION_TEXT, &s.pattern, "NAME", "see docs/reference/score.md", 0},
        {"cycle-steps", OPTION_COUNT, &s.cycle_steps, "N", "steps in a cycle", 0},
        {"cycles", OPTION_COUNT, &s.cycles, "N", "the third and later ones repeat the second", 0},
        {"work-ns", OPTION_COUNT, &s.work_ns, "N", "in a step", 0},
        {"noise-pct", OPTION_COUNT, &s.noise_pct, "N", "by which work varies either way", 0},
        {"first-heavy", OPTION_COUNT, &s.first_heavy, "RANK", "of those with more work", 0},
        {"heavy-ranks", OPTION_COUNT, &s.heavy_ranks, "N", "how many they are", 0},
        {"heavy-pct", OPTION_COUNT, &s.heavy_pct, "N", "how much more they have", 0},
        {"heavy-steps", OPTION_COUNT, &s.heavy_steps, "N", "until it moves on; 0 for never", 0},
        {"bytes", OPTION_COUNT, &s.bytes, "N", "of a message", 0},
        {"latency-ns", OPTION_COUNT, &s.latency_ns, "N", "between nodes", 0},
        {"network-mb-s", OPTION_COUNT, &s.network_mb_s, "N", "of a message between nodes", 0},
        {"slow-link", OPTION_COUNT, &s.slow_link, "NODE", "which has another speed", 0},
        {"slow-link-mb-s", OPTION_COUNT, &s.slow_link_mb_s, "N", "that speed; 0 for none", 0},
        {"init-spread-ns", OPTION_COUNT, &s.init_spread_ns, "N", "of returns from MPI_Init", 0},
        {"exit-spread-ns", OPTION_COUNT, &s.exit_spread_ns, "N", "of those from a collective", 0},
        {"clock-spread-ns", OPTION_COUNT, &s.clock_spread_ns, "N", "of the nodes' clocks", 0},
        {"drift-ppb", OPTION_COUNT, &s.drift_ppb, "N", "the most of a node's clock", 0},
        {0}};
    const struct command_spec command = {
        .name = "simulate",
        .about = "Fills the current folder with the results of a simulated run, and prints the "
                 "true wait of its mean rank.",
        .example = "simulate --ranks 10000 --heavy-ranks 1 --heavy-pct 50",
        .options = options};
    enum exit_status status;
    if (options_parse(&command, argc, argv, &status) < 0)
        return (int)status;
    struct error err;
    if (simulate(&s, &err) == 0)
        return EXIT_SUCCESS;
    log_line("%s", err.text);
    return EXIT_FAILURE;
}
