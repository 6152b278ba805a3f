#include "aggregatord/settings.h"

#include "aggregatord/defaults.h"

#include <string.h>

static int parse_address(const char *option, const char *text, struct address *address,
                         struct error *err)
{
    if (address_parse(address, text, err) != 0)
        return error_set(err, "--%s: %s", option, err->text);
    if (address->is_unix && *address->path == '@')
        return error_set(err, "--%s: any user can open an abstract socket; name a file", option);
    return 0;
}

/* `chosen` has the HTTPS address and the Unix socket that the same source gave before. */
static int choose_api(struct aggregator_settings *settings, const char *text, const char *chosen[2],
                      struct error *err)
{
    struct address address;
    if (parse_address("api", text, &address, err) != 0)
        return -1;
    const char **earlier = &chosen[address.is_unix];
    if (*earlier && strcmp(*earlier, text) != 0)
        return error_set(err, "--api is given twice for %s, as '%.100s' and as '%.100s'; keep one",
                         address.is_unix ? "the Unix socket" : "HTTPS", *earlier, text);
    *(address.is_unix ? &settings->api : &settings->https) = *earlier = text;
    *(address.is_unix ? &settings->api_address : &settings->https_address) = address;
    return 0;
}

/* `apis` has the file's values, then `flags` values from the command line, which override those of
 * the same kind. A bad value is left last, where config_blame looks. */
static int choose_apis(struct aggregator_settings *settings, struct option_texts *apis,
                       size_t flags, struct error *err)
{
    const char *of_default[2] = {0}, *of_file[2] = {0}, *of_flags[2] = {0};
    settings->https_address.port = ADDRESS_DEFAULT_HTTPS_PORT;
    for (size_t i = 0; i < apis->count; i++)
        if (choose_api(settings, apis->items[i], i + flags < apis->count ? of_file : of_flags,
                       err) != 0) {
            apis->count = i + 1;
            return -1;
        }
    return settings->api ? 0 : choose_api(settings, ADDRESS_DEFAULT_API, of_default, err);
}

static int check(struct aggregator_settings *settings, struct option_texts *apis, size_t api_flags,
                 struct error *err)
{
    if ((settings->ingest &&
         parse_address("ingest", settings->ingest, &settings->ingest_address, err) != 0) ||
        choose_apis(settings, apis, api_flags, err) != 0 ||
        authenticate_check_rules(&settings->rules, err) != 0)
        return -1;
    if (settings->max_age &&
        units_parse_long_duration(settings->max_age, &settings->limits.max_age_ns, err) != 0)
        return error_set(err, "--max-age: %s", err->text);
    return limits_check(&settings->limits, err);
}

int settings_read(struct aggregator_settings *settings, int argc, char **argv,
                  enum exit_status *status, struct error *err)
{
    *settings = (struct aggregator_settings){
        .database = AGGREGATOR_DEFAULT_DATABASE,
        .tls = {"/etc/mpiwatch/ca.pem", "/etc/mpiwatch/aggregator.pem",
                "/etc/mpiwatch/aggregator.key"},
        .limits = LIMITS_DEFAULT,
    };
    struct option_texts apis = {0};
    const struct option_spec options[] = {
        {"ingest", OPTION_TEXT, &settings->ingest, "ADDRESS",
         "where agents connect: HOST:PORT, with TLS, or unix:PATH", 0},
        {"api", OPTION_TEXTS, &apis, "ADDRESS",
         "where aggctl connects: unix:PATH, and given again,\nHOST:PORT for HTTPS beside it\n"
         "(default " ADDRESS_DEFAULT_API ")",
         0},
        {"admin-group", OPTION_TEXT, &settings->rules.admin_group, "GROUP",
         "its members see all jobs and manage tokens, as root does", 0},
        {"munge-socket", OPTION_TEXT, &settings->rules.munge_socket, "PATH",
         "where munged listens (default: MUNGE's own)", 0},
        {"db", OPTION_TEXT, &settings->database, "FILE",
         "the database, on a local disk\n(default " AGGREGATOR_DEFAULT_DATABASE ")", 0},
        {"max-size", OPTION_SIZE, &settings->limits.max_bytes, "SIZE",
         "the most that the database's files take together, at\n"
         "least 4M (default: half of the room on their disk)",
         0},
        {"max-age", OPTION_TEXT, &settings->max_age, "DURATION",
         "delete a run this long after its end, such as 90d or\n6mo (default 1y, at least 1s)", 0},
        {"tls-ca", OPTION_TEXT, &settings->tls.ca, "FILE",
         "the CA of the agents' certificates\n(default /etc/mpiwatch/ca.pem)", 0},
        {"tls-cert", OPTION_TEXT, &settings->tls.certificate, "FILE",
         "our certificate (default /etc/mpiwatch/aggregator.pem)", 0},
        {"tls-key", OPTION_TEXT, &settings->tls.key, "FILE",
         "its key (default /etc/mpiwatch/aggregator.key)", 0},
        {"config", OPTION_TEXT, &settings->config, "FILE",
         "an INI file with any of these options as keys\n(default " AGGREGATOR_DEFAULT_CONFIG ")",
         0},
        {0},
    };
    const struct command_spec command = {
        .name = "mpiwatch-aggregatord",
        .about = "Stores what the nodes' agents send, and answers aggctl. Stays in the foreground.",
        .example = "mpiwatch-aggregatord --db runs.db --ingest 0.0.0.0:7420 --api unix:api.sock",
        .options = options,
    };
    *err->text = '\0';
    if (options_parse(&command, argc, argv, status) < 0)
        return -1;
    const size_t api_flags = apis.count;
    apis.count = 0; /* the flags are read again, after the file */
    settings->texts =
        config_create_under_flags(&command, argc, argv, AGGREGATOR_DEFAULT_CONFIG, err);
    *status =
        settings->texts && check(settings, &apis, api_flags, err) == 0 ? EXIT_DONE : EXIT_USAGE;
    if (*status != EXIT_DONE && settings->texts)
        config_blame(settings->texts, err);
    return *status == EXIT_DONE ? 0 : -1;
}

void settings_clear(struct aggregator_settings *settings)
{
    config_destroy(settings->texts);
    *settings = (struct aggregator_settings){0};
}
