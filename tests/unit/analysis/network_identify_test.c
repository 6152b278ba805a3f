#include "tests/unit/analysis/scene.h"

#include <math.h>

enum { ETH, IB, IPOIB, LINKS, NODES = 2, STEPS = 20, SEEDS = 2000 };

#define MB 1e6
#define FRAMING 1.04

static const char *const kinds[LINKS] = {"ethernet", "infiniband", "ipoib"};
static const double bursts[STEPS] = {0, 5, 0, 0, 1, 0, 5, 0, 0, 0, 5, 1, 0, 0, 5, 0, 0, 1, 0, 5};

/* In MB. */
struct noise {
    double tx[NODES];
    double rx[NODES];
    const double *pace;
};

#define BOTH_WAYS(mb) \
    {                 \
        {mb, mb},     \
        {             \
            mb, mb    \
        }             \
    }

/* For 10 s, each of two nodes sends the other `payload` MB over `link`. */
struct story {
    const char *answer;
    size_t link;
    double payload;
    struct noise noise[LINKS];
    bool collective;
    bool stays_on_node; /* the collectives do */
    bool unread[NODES]; /* the InfiniBand port */
    const double *pace;
    const char *settings[SCENE_SETTINGS];
};

static double at_step(double total, const double *pace, size_t step)
{
    double all = 0;
    for (size_t s = 0; pace && s < STEPS; s++)
        all += pace[s];
    return pace ? total * pace[step] / all : total / STEPS;
}

static struct scene_port port_of(const struct story *story, uint32_t node, size_t link,
                                 double *pace)
{
    static const struct scene_port ports[LINKS] = {
        {"eth0", WIRE__PORT_KIND__PORT_ETHERNET, 10, .link_bits_per_s = 10000000000},
        {"mlx5_0:1", WIRE__PORT_KIND__PORT_INFINIBAND, 10, .link_bits_per_s = 100000000000},
        {"ib0", WIRE__PORT_KIND__PORT_IPOIB, 10, .link_bits_per_s = 100000000000},
    };
    const struct noise *noise = &story->noise[link];
    const double own = link == story->link && !story->stays_on_node ? FRAMING * story->payload : 0;
    for (size_t s = 0; s < STEPS; s++)
        pace[s] = at_step(own, story->pace, s) + at_step(noise->tx[node], noise->pace, s);
    struct scene_port port = ports[link];
    port.pace = pace;
    if (link == IB && story->unread[node])
        return (struct scene_port){port.name, port.kind};
    port.tx_bytes = (uint64_t)(MB * (own + noise->tx[node]));
    port.rx_bytes = (uint64_t)(MB * (own + noise->rx[node]));
    return port;
}

static json_t *report_of(const struct story *story)
{
    struct scene_part parts[NODES];
    double paces[NODES][LINKS][STEPS];
    for (uint32_t n = 0; n < NODES; n++) {
        parts[n] =
            (struct scene_part){n ? "b" : "a",
                                .world_size = 4,
                                .steps = STEPS,
                                .pace = story->pace,
                                .library = "Open MPI v4.1.4",
                                RANKS({2 * n, 5, 5, .sent_bytes = (uint64_t)(MB * story->payload),
                                       .has_peer = !story->collective, .peer = n ? 0 : 2},
                                      {2 * n + 1, 5, 5})};
        memcpy((void *)parts[n].settings, (const void *)story->settings, sizeof story->settings);
        for (size_t link = 0; link < LINKS; link++)
            parts[n].ports[link] = port_of(story, n, link, paces[n][link]);
    }
    return scene_report(parts, NODES, (struct report_request){0});
}

#define ONLY_ETH0                                                                       \
    {                                                                                   \
        "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_tcp_if_include=eth0" \
    }

Test(network_identify, a_kind_is_named_only_on_evidence)
{
    const struct story stories[] = {
        {"ethernet", ETH, 100},
        {"infiniband", IB, 100, {[ETH] = BOTH_WAYS(1)}},
        {"ipoib", IPOIB, 100, {[IB] = BOTH_WAYS(2)}},
        {"Under 1.00 MB", ETH, 0.1, {[IB] = BOTH_WAYS(50)}},
        {"No kind of port", LINKS, 100},
        {"No kind of port", LINKS, 100, {[IB] = {{9000, 9000}}}},
        /* Storage that writes, reads, or serves one node. */
        {"ethernet", ETH, 100, {[IB] = {{9000, 9000}, {9, 9}}}},
        {"ethernet", ETH, 100, {[IB] = {{104, 104}, {1, 1}}}},
        {"ethernet", ETH, 100, {[IB] = {{1, 1}, {104, 104}}}},
        /* Both ways at once, it could hide the run. */
        {"each busy enough", ETH, 100, {[IB] = BOTH_WAYS(104)}},
        {"each busy enough", IB, 100, {[ETH] = BOTH_WAYS(104), [IB] = BOTH_WAYS(9000)}},
        {"ethernet", ETH, 100, {[IB] = BOTH_WAYS(104)}, .pace = bursts},
        {"each busy enough",
         IB,
         100,
         {[ETH] = BOTH_WAYS(104), [IB] = BOTH_WAYS(9000)},
         .pace = bursts},
        {"ethernet", ETH, 100, {[IB] = BOTH_WAYS(104)}, .settings = ONLY_ETH0},
        {"each busy enough",
         IB,
         100,
         {[ETH] = BOTH_WAYS(104)},
         .settings = {"OMPI_MCA_btl_tcp_if_include=eth0"}},
        {"infiniband", IB, 100, .settings = ONLY_ETH0},
        {"infiniband", IB, 100, {[IB] = {{9000, 500}, {70, 3000}}}},
        {"infiniband", IB, 100, .collective = true},
        {"infiniband", IB, 100, {[IB] = {{9000, 9000}}}, .collective = true, .pace = bursts},
        {"each busy enough", ETH, 100, {[IB] = BOTH_WAYS(9000)}, .collective = true},
        {"nothing ties",
         ETH,
         100,
         {[IB] = {{200, 200}, {60, 60}}},
         .collective = true,
         .stays_on_node = true},
        {"could not be read", IB, 100, {[ETH] = BOTH_WAYS(104)}, .unread = {true, true}},
        {"ethernet", ETH, 100, .unread = {true, true}, .pace = bursts},
        {"ethernet", ETH, 100, .unread = {true, false}},
        {"infiniband", IB, 100, .unread = {true, false}},
    };
    for (size_t i = 0; i < COUNT_OF(stories); i++) {
        json_t *report = report_of(&stories[i]);
        const char *name = json_string_value(at(report, "summary.interconnect"));
        const char *reason = text_at(report, "summary.interconnect_reason");
        const char *answer = stories[i].answer;
        const bool is_doubt = strchr(answer, ' ');
        cr_expect(is_doubt ? !name && strstr(reason, answer) : name && strcmp(name, answer) == 0,
                  "story %zu: %s", i, reason);
        json_decref(report);
    }
}

Test(network_identify, a_faster_port_is_pointed_out_only_to_a_run_that_missed_it)
{
    const struct story stories[] = {
        {"mlx5_0:1 sat idle. Try --mca pml ucx, and -x UCX_NET_DEVICES=mlx5_0:1 before each", ETH,
         100},
        {"mlx5_0:1 was not used for it", ETH, 100, {[IB] = {{9000, 9000}}}},
        {"used ipoib while the faster infiniband", IPOIB, 100},
        {NULL, IB, 100},
        {NULL, ETH, 100, {[IB] = BOTH_WAYS(104)}},
    };
    for (size_t i = 0; i < COUNT_OF(stories); i++) {
        json_t *report = report_of(&stories[i]);
        cr_expect(stories[i].answer ? has_note(report, stories[i].answer)
                                    : !has_note(report, "faster"),
                  "story %zu", i);
        json_decref(report);
    }
}

static double uniform(unsigned *seed)
{
    return rand_r(seed) / (RAND_MAX + 1.0);
}

static const double *random_pace(unsigned *seed, double *pace)
{
    for (size_t s = 0; s < STEPS; s++)
        pace[s] = 0.01 + pow(uniform(seed), 4);
    return uniform(seed) < 0.5 ? pace : NULL;
}

/* Often just what the run itself would cause. */
static double random_amount(unsigned *seed, double payload)
{
    return payload * (uniform(seed) < 0.3 ? FRAMING : pow(10, 5 * uniform(seed) - 3));
}

static struct noise random_noise(unsigned *seed, double payload, double *pace)
{
    const double amount = uniform(seed) < 0.4 ? 0 : random_amount(seed, payload);
    struct noise noise = BOTH_WAYS(amount);
    for (size_t n = 0, uneven = uniform(seed) < 0.5; amount > 0 && uneven && n < NODES; n++) {
        noise.tx[n] = random_amount(seed, payload);
        noise.rx[n] = random_amount(seed, payload);
    }
    noise.pace = random_pace(seed, pace);
    return noise;
}

/* Whatever else its own link carries, such a run must get an answer. */
static bool is_plain(const struct story *story)
{
    for (size_t link = 0; link < LINKS; link++)
        if (link != story->link && story->noise[link].tx[0] > 0)
            return false;
    return !story->collective && !story->unread[0] && !story->unread[1];
}

Test(network_identify, unrelated_traffic_never_makes_the_answer_wrong)
{
    for (unsigned first = 0; first < SEEDS; first++) {
        unsigned seed = first;
        double paces[LINKS + 1][STEPS];
        struct story story = {.link = first % LINKS, .payload = pow(10, 1 + 3 * uniform(&seed))};
        story.collective = uniform(&seed) < 0.3;
        story.pace = random_pace(&seed, paces[LINKS]);
        for (size_t n = 0; n < NODES; n++)
            story.unread[n] = uniform(&seed) < 0.15;
        for (size_t link = 0; link < LINKS; link++)
            story.noise[link] = random_noise(&seed, story.payload, paces[link]);
        json_t *report = report_of(&story);
        const char *name = json_string_value(at(report, "summary.interconnect"));
        cr_expect(!name || strcmp(name, kinds[story.link]) == 0, "seed %u: %s", first,
                  text_at(report, "summary.interconnect_reason"));
        cr_expect(name || !is_plain(&story), "seed %u", first);
        json_decref(report);
    }
}
