/* run_choice.h - which run a command means, and where that is to be found. */
#pragma once

#include "client/aggctl/source/source.h"
#include "client/aggctl/text/format.h"
#include "client/launch/launch.h"

#include <limits.h>

struct run_choice {
    struct source_choice choice;
    const char *job, *run, *ranks, *node, *program, *region;
    const char *format_name;
    enum format_set formats;
    bool estimate; /* as if the run had no trace */

    enum format format;
    bool job_is_implied;
    struct launch allocation;
    char job_folder[NAME_MAX + 1];
};

// clang-format off
#define RUN_CHOICE_RUN_OPTIONS(wanted)                                                               \
    {"job", OPTION_TEXT, &(wanted).job, "ID",                                                     \
     "the job, or ID.STEP (default: the job that you are in, else your latest)", 'j'},             \
    {"run", OPTION_TEXT, &(wanted).run, "N", "which of the job's runs (default: the largest)", 0}

#define RUN_CHOICE_FILTER_OPTIONS(wanted)                                                            \
    {"ranks", OPTION_LIST, &(wanted).ranks, "LIST", "only these ranks, such as 0-15,35", 0},      \
    {"node", OPTION_TEXT, &(wanted).node, "HOST", "only the ranks on this node", 0},              \
    {"program", OPTION_TEXT, &(wanted).program, "NAME", "only the ranks of this program", 0},     \
    {"region", OPTION_TEXT, &(wanted).region, "N", "only this region of MPI_Pcontrol", 0}

#define RUN_CHOICE_LAST_OPTIONS(wanted)                                                              \
    format_option_in((wanted).formats, &(wanted).format_name),                                    \
    source_from_option(&(wanted).choice),                                                         \
    source_server_option(&(wanted).choice),                                                       \
    source_timeout_option(&(wanted).choice)
// clang-format on

/* After the options. A failure is wrong usage. */
int run_choice_settle(struct run_choice *wanted, char **operands, struct error *err);

/* The source is to be closed even if it fails. */
enum exit_status run_choice_open(struct run_choice *wanted, struct source *source,
                                 struct error *err);

struct answer run_choice_ask(const struct run_choice *wanted, struct source *source,
                             const char *view, struct error *err);
