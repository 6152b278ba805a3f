/* missing_advice.h - why ranks are missing from an `aggctl run`, and what to type instead. */
#pragma once

#include "client/aggctl/run/launch_line.h"
#include "client/launch/collection.h"

struct run_request {
    struct collection collection;
    char *const *words;   /* all that the user typed, from "aggctl" on */
    char *const *command; /* the end of the words */
    struct launch_line line;
    char **prefixed;         /* the command with `mpiwatch` added for other nodes, or NULL */
    char launcher[PATH_MAX]; /* mpiwatch, by a path that needs no PATH on other nodes */
};

/* Whether the command is known to have, or has been given, `mpiwatch` before every program. */
bool run_request_is_prefixed(const struct run_request *request);

/* Whether the command is known to be a launcher that is given nodes, by its line or a scheduler. */
bool run_request_has_nodes(const struct run_request *request);

/* Says the `fact`, then the likely cause and its remedy. */
void missing_advice_give(const struct run_request *request, const char *fact);

/* The same, for a run that lacks some of its ranks. */
void missing_advice_for_some(const struct run_request *request, uint64_t seen, uint64_t expected,
                             bool aborted_at_once);

/* The same, for a command that has ended with no rank. */
void missing_advice_for_all(const struct run_request *request);
