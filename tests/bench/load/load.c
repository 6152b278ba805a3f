/* load.c - a cluster's agents in one process, for tests/bench/scale. It sends only to loopback. */
#include "agentd/base/event_loop.h"
#include "common/log.h"
#include "common/options.h"
#include "common/units.h"
#include "tests/bench/load/cluster.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LARGE_AGE_NS (NS_PER_S * 4 * 3600)
#define RAMP_NS_PER_NODE (6 * NS_PER_MS)

enum { MOST_NODES = 100000, MOST_SPEED = 1000, LONGEST_LIFE_S = 1800, RECORDS_AT_A_TIME = 16 };

struct settings {
    uint64_t port, nodes, large_ranks, padding_pct;
    struct tls_files tls;
};

struct load {
    struct network network;
    struct tables *tables;
    struct cluster *cluster;
    struct bufferevent *commands;
};

static json_t *take_readings(struct load *load)
{
    struct network *network = &load->network;
    const struct readings readings = network->readings;
    network->readings = (struct readings){0};
    return json_pack("{sI sI sI sI sI sf sf sf sf}", "connected", (json_int_t)network->connected,
                     "spooled", (json_int_t)network->spooled_records, "refused",
                     (json_int_t)network->refused, "records", (json_int_t)readings.records, "bytes",
                     (json_int_t)readings.bytes, "slowest_ack_s",
                     (double)readings.slowest_ack_ns / NS_PER_S, "oldest_totals_s",
                     (double)readings.oldest_totals_ns / NS_PER_S, "latest_record_s",
                     (double)readings.latest_record_ns / NS_PER_S, "lag_s",
                     (double)cluster_lag_ns(load->cluster) / NS_PER_S);
}

/* NULL for a line that is no command. */
static json_t *obey(struct load *load, const char *line)
{
    static const char speed_word[] = "speed ";
    if (strcmp(line, "read") == 0)
        return take_readings(load);
    if (strcmp(line, "counts") == 0)
        return cluster_counts(load->cluster);
    const double speed = strncmp(line, speed_word, strlen(speed_word)) == 0
                             ? strtod(line + strlen(speed_word), NULL)
                             : 0;
    if (speed >= 1 && speed <= MOST_SPEED)
        cluster_set_speed(load->cluster, speed);
    else if (strcmp(line, "end") == 0)
        cluster_end_large_run(load->cluster);
    else if (strcmp(line, "halt") == 0)
        cluster_halt(load->cluster);
    else
        return NULL;
    return json_object();
}

static void on_commands(struct bufferevent *stream, void *context)
{
    struct load *load = context;
    for (char *line; (line = evbuffer_readln(bufferevent_get_input(stream), NULL, EVBUFFER_EOL_LF));
         free(line)) {
        json_t *answer = obey(load, line);
        if (json_dumpf(answer ? answer : json_null(), stdout, JSON_ENCODE_ANY) != 0 ||
            putchar('\n') == EOF || fflush(stdout) != 0)
            event_base_loopbreak(load->network.base);
        json_decref(answer);
    }
}

static void on_last_command(struct bufferevent *stream, short what, void *context)
{
    (void)what;
    (void)context;
    event_base_loopbreak(bufferevent_get_base(stream));
}

/* A real agent is never kept from its link by other nodes' work. So a few records are made at a
 * time, and only when no link has anything to do. */
static struct event_base *create_base(void)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_max_dispatch_interval(config, NULL, RECORDS_AT_A_TIME, PRIORITY_RECORDS);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    if (base)
        event_base_priority_init(base, PRIORITY_RECORDS + 1);
    return base;
}

static int run(struct load *load, const struct settings *settings, struct error *err)
{
    struct network *network = &load->network;
    const struct cluster_plan plan = {(uint32_t)settings->nodes, (uint32_t)settings->large_ranks,
                                      LARGE_AGE_NS, settings->nodes * RAMP_NS_PER_NODE};
    network->speed = 1;
    network->aggregator = (struct sockaddr_in){.sin_family = AF_INET,
                                               .sin_port = htons((uint16_t)settings->port),
                                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
    network->base = create_base();
    load->commands = network->base ? bufferevent_socket_new(network->base, STDIN_FILENO, 0) : NULL;
    if (!load->commands || bufferevent_enable(load->commands, EV_READ) != 0)
        return error_set(err, "cannot watch standard input; make it a pipe");
    bufferevent_setcb(load->commands, on_commands, NULL, on_last_command, load);
    network->tls = tls_context_create(TLS_AGENT, &settings->tls, err);
    network->codec = network->tls ? codec_create(err) : NULL;
    load->tables = network->codec ? tables_create(settings->padding_pct, err) : NULL;
    load->cluster = load->tables ? cluster_create(&plan, network, load->tables, err) : NULL;
    if (!load->cluster)
        return -1;
    event_base_loopexit(network->base, &(struct timeval){.tv_sec = LONGEST_LIFE_S});
    event_base_dispatch(network->base);
    const char *failure = cluster_failure(load->cluster);
    return *failure ? error_set(err, "%s", failure) : 0;
}

static void release(struct load *load)
{
    cluster_destroy(load->cluster);
    tables_destroy(load->tables);
    codec_destroy(load->network.codec);
    SSL_CTX_free(load->network.tls);
    if (load->commands)
        bufferevent_free(load->commands);
    if (load->network.base)
        event_base_free(load->network.base);
}

int main(int argc, char **argv)
{
    struct settings settings = {.tls = {"ca.pem", "agent.pem", "agent.key"}};
    const struct option_spec options[] = {
        {"port", OPTION_COUNT, &settings.port, "PORT", "the aggregator's, on 127.0.0.1", 0},
        {"nodes", OPTION_COUNT, &settings.nodes, "N", "of 64 ranks each", 0},
        {"large-ranks", OPTION_COUNT, &settings.large_ranks, "N", "of the run of job 1", 0},
        {"padding", OPTION_COUNT, &settings.padding_pct, "PERCENT", "more bytes in records", 0},
        {0}};
    const struct command_spec command = {
        .name = "load",
        .about =
            "Simulates agents, with the certificates in the current folder, for 30 minutes or\n"
            "until standard input ends. Each line there is answered with one of JSON:\n"
            "read, counts, end (the large run), speed FACTOR, halt.",
        .example = "load --port 7420 --nodes 1000 --large-ranks 10000",
        .options = options};
    enum exit_status status;
    if (options_parse(&command, argc, argv, &status) < 0)
        return (int)status;
    if (settings.port == 0 || settings.port > UINT16_MAX || settings.nodes > MOST_NODES ||
        settings.large_ranks == 0 || settings.large_ranks > settings.nodes * NODE_RANKS) {
        log_line("give a --port, up to %d --nodes, and --large-ranks that fit on them", MOST_NODES);
        return EXIT_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN);
    struct load load = {0};
    struct error err;
    const int result = run(&load, &settings, &err);
    if (result != 0)
        log_line("%s", err.text);
    release(&load);
    return result == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
