/* call_names.h - the functions, source lines and communicators that a trace knows by number. */
#pragma once

#include "client/aggctl/source/chosen_trace.h"

/* A function as called from one place, a run of its failed polls there, or one cause of gaps. */
struct call_name {
    const char *title;  /* "MPI_Send", "MPI_Test (polls)", "gap: paused" */
    const char *place;  /* "halo.c:12", else "app+0x1a2b"; it and the next two may be NULL */
    const char *caller; /* the function that has the place */
    const char *file;
    uint32_t line;     /* 0 if unknown */
    uint32_t number;   /* counts names from 0, in the order in which they were first asked for */
    uint16_t function; /* FUNCTION_NONE for a gap */
};

struct call_names;

/* The report gains a note on each file of code that cannot be used. NULL if out of memory. */
struct call_names *call_names_create(const struct chosen_trace *trace, json_t *report);
void call_names_destroy(struct call_names *names);

/* It lasts until the next call, and its texts as long as `names`. NULL if out of memory. */
const struct call_name *call_names_of(struct call_names *names, const struct trace_shape *shape);

struct communicator_name {
    char text[128];
};

/* The name that the program gave it, or else its id as reports show it. */
struct communicator_name call_names_communicator(const struct call_names *names, uint64_t id);

/* Why events are missing, as in "paused". */
const char *gap_cause_name(int32_t cause);
