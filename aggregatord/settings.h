/* settings.h - the aggregator's flags and configuration file. */
#pragma once

#include "aggregatord/http/authenticate.h"
#include "aggregatord/store/retention/limits.h"
#include "common/address.h"
#include "common/config.h"
#include "common/tls.h"

struct aggregator_settings {
    const char *config;
    const char *database;
    const char *ingest; /* NULL if only a service manager says where agents connect */
    const char *api;
    const char *https;   /* NULL unless 'api' names a HOST:PORT too */
    const char *max_age; /* as typed, or NULL */
    struct authenticate_rules rules;
    struct tls_files tls;
    struct store_limits limits;

    struct address ingest_address;
    struct address api_address;
    struct address https_address;
    struct config *texts;
};

/* On failure the caller exits with *status, and logs the error unless it is empty: what concerns
 * the flags, such as --help, has been answered. Clear the settings either way. */
int settings_read(struct aggregator_settings *settings, int argc, char **argv,
                  enum exit_status *status, struct error *err);
void settings_clear(struct aggregator_settings *settings);
