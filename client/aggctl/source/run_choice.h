/* run_choice.h - which run a command means, and where that is to be found. */
#pragma once

#include "client/aggctl/source/source.h"
#include "client/aggctl/text/format.h"
#include "client/launch/launch.h"

#include <limits.h>

struct inquiry {
    struct source_choice choice;
    const char *job, *run, *ranks, *node, *program, *region;
    const char *format_name;

    enum format format;
    bool job_is_implied;
    struct launch allocation;
    char job_folder[NAME_MAX + 1];
};

// clang-format off
#define INQUIRY_RUN_OPTIONS(inquiry)                                                               \
    {"job", OPTION_TEXT, &(inquiry).job, "ID",                                                     \
     "the job, or ID.STEP (default: the job that you are in, else your latest)", 'j'},             \
    {"run", OPTION_TEXT, &(inquiry).run, "N", "which of the job's runs (default: the largest)", 0}

#define INQUIRY_FILTER_OPTIONS(inquiry)                                                            \
    {"ranks", OPTION_LIST, &(inquiry).ranks, "LIST", "only these ranks, such as 0-15,35", 0},      \
    {"node", OPTION_TEXT, &(inquiry).node, "HOST", "only the ranks on this node", 0},              \
    {"program", OPTION_TEXT, &(inquiry).program, "NAME", "only the ranks of this program", 0},     \
    {"region", OPTION_TEXT, &(inquiry).region, "N", "only this region of MPI_Pcontrol", 0}

#define INQUIRY_LAST_OPTIONS(inquiry)                                                              \
    format_option(&(inquiry).format_name),                                                         \
    source_from_option(&(inquiry).choice),                                                         \
    source_server_option(&(inquiry).choice),                                                       \
    source_timeout_option(&(inquiry).choice)
// clang-format on

/* After the options. A failure is wrong usage. */
int inquiry_settle(struct inquiry *inquiry, char **operands, struct error *err);

/* The source is to be closed even if it fails. */
enum exit_status inquiry_open(struct inquiry *inquiry, struct source *source, struct error *err);

struct answer inquiry_ask(const struct inquiry *inquiry, struct source *source, const char *view,
                          struct error *err);
