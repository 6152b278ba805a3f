#include "agentd/settings.h"

#include "agentd/deliver/spool.h"
#include "common/text.h"
#include "common/units.h"
#include "proto/offer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define DEFAULT_CONFIG "/etc/mpiwatch/agentd.conf"
#define DEFAULT_SPOOL "/var/lib/mpiwatch-agent"
#define DEFAULT_CA "/etc/mpiwatch/ca.pem"
#define DEFAULT_CERTIFICATE "/etc/mpiwatch/agent.pem"
#define DEFAULT_KEY "/etc/mpiwatch/agent.key"

enum { DEFAULT_SPOOL_BYTES = 64 * 1000 * 1000 };

static int name_node(const char *chosen, char node[SETTINGS_NODE_BYTES], struct error *err)
{
    struct utsname host;
    if (!chosen && (uname(&host) != 0 || !*host.nodename))
        return error_set(err, "this machine has no host name; give --node NAME");
    if (chosen && (strlen(chosen) >= SETTINGS_NODE_BYTES || !text_is_utf8(chosen)))
        return error_set(err, "--node must be UTF-8 text of under %d bytes", SETTINGS_NODE_BYTES);
    text_to_utf8(chosen ? chosen : host.nodename, node, SETTINGS_NODE_BYTES);
    return 0;
}

static int check_site(struct agent_settings *settings, struct error *err)
{
    struct stat sysfs;
    if (!settings->aggregator)
        return error_set(err, "no aggregator is set; give --aggregator HOST:PORT or unix:PATH, or "
                              "set 'aggregator' in " DEFAULT_CONFIG);
    if (address_parse(&settings->address, settings->aggregator, err) != 0)
        return error_set(err, "--aggregator: %s", err->text);
    if (settings->max_spool_bytes < SPOOL_SMALLEST_BYTES)
        return error_set(err, "--max-spool must be at least %s",
                         units_size(SPOOL_SMALLEST_BYTES).text);
    if (stat(settings->sysfs, &sysfs) != 0 || !S_ISDIR(sysfs.st_mode))
        return error_set(err, "--sysfs: %s is not a folder", settings->sysfs);
    return caps_policy_parse(&settings->caps, &settings->policy, err);
}

static int read_file(struct agent_settings *settings, const struct command_spec *command, int argc,
                     char **argv, struct error *err)
{
    settings->texts = config_create_under_flags(command, argc, argv, DEFAULT_CONFIG, err);
    if (!settings->texts)
        return -1;
    if (settings->results)
        return error_set(err, "%s: 'results' is only for the command line; remove it",
                         settings->config ? settings->config : DEFAULT_CONFIG);
    return check_site(settings, err);
}

int settings_read(struct agent_settings *settings, int argc, char **argv, enum exit_status *status,
                  struct error *err)
{
    *settings = (struct agent_settings){.socket = OFFER_DEFAULT_SOCKET,
                                        .spool = DEFAULT_SPOOL,
                                        .max_spool_bytes = DEFAULT_SPOOL_BYTES,
                                        .tls = {DEFAULT_CA, DEFAULT_CERTIFICATE, DEFAULT_KEY},
                                        .sysfs = "/sys"};
    const struct option_spec options[] = {
        {"aggregator", OPTION_TEXT, &settings->aggregator, "ADDRESS",
         "where to report: HOST:PORT (TLS) or unix:PATH", 0},
        {"socket", OPTION_TEXT, &settings->socket, "PATH",
         "where ranks attach (" OFFER_DEFAULT_SOCKET ")", 0},
        {"spool", OPTION_TEXT, &settings->spool, "DIR",
         "where records wait for delivery (" DEFAULT_SPOOL ")", 0},
        {"max-spool", OPTION_SIZE, &settings->max_spool_bytes, "SIZE",
         "the most that the spool may hold (64MB)", 0},
        {"default-max-time", OPTION_TEXT, &settings->caps.default_max_time, "DURATION",
         "--max-time for a run that gives none", 0},
        {"default-max-bytes", OPTION_TEXT, &settings->caps.default_max_bytes, "SIZE",
         "--max-bytes for a run that gives none", 0},
        {"default-start-after", OPTION_TEXT, &settings->caps.default_start_after, "DURATION",
         "--start-after for a run that gives none", 0},
        {"ceiling-max-time", OPTION_TEXT, &settings->caps.ceiling_max_time, "DURATION",
         "the longest that any run is collected", 0},
        {"ceiling-max-bytes", OPTION_TEXT, &settings->caps.ceiling_max_bytes, "SIZE",
         "the most that any run's records take", 0},
        {"node", OPTION_TEXT, &settings->chosen_node, "NAME",
         "this node's name in reports (its host name)", 0},
        {"sysfs", OPTION_TEXT, &settings->sysfs, "DIR", "where to read port counters (/sys)", 0},
        {"tls-ca", OPTION_TEXT, &settings->tls.ca, "FILE", "the site's CA (" DEFAULT_CA ")", 0},
        {"tls-cert", OPTION_TEXT, &settings->tls.certificate, "FILE",
         "the agent's certificate (" DEFAULT_CERTIFICATE ")", 0},
        {"tls-key", OPTION_TEXT, &settings->tls.key, "FILE", "its key (" DEFAULT_KEY ")", 0},
        {"config", OPTION_TEXT, &settings->config, "FILE",
         "these options as 'key = value' lines (" DEFAULT_CONFIG ")", 0},
        {"results", OPTION_TEXT, &settings->results, "DIR",
         "be a private agent that writes to DIR; mpiwatch uses this", 0},
        {0}};
    const struct command_spec command = {
        .name = "mpiwatch-agentd",
        .about = "Samples the MPI ranks and network ports of this node, and sends the figures to "
                 "the aggregator.",
        .example = "mpiwatch-agentd --aggregator head:7420",
        .options = options};

    *err->text = '\0';
    if (options_parse(&command, argc, argv, status) < 0)
        return -1;
    const char *sysfs = getenv("MPIWATCH_SYSFS");
    if (settings->results && sysfs && *sysfs)
        settings->sysfs = sysfs;
    const bool good = (settings->results || read_file(settings, &command, argc, argv, err) == 0) &&
                      name_node(settings->chosen_node, settings->node, err) == 0;
    if (!good && settings->texts)
        config_blame(settings->texts, err);
    *status = good ? EXIT_DONE : EXIT_USAGE;
    return good ? 0 : -1;
}

void settings_clear(struct agent_settings *settings)
{
    config_destroy(settings->texts);
    *settings = (struct agent_settings){0};
}
