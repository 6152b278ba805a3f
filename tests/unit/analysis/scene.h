/* scene.h - describe a run in seconds and bytes, and read its report as a client would. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "aggregatord/analysis/views/report.h"
#include "proto/function.h"
#include "tests/unit/analysis/scene_instants.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

/* Scenes give their first fields by position, and leave out those that do not matter. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

enum { SCENE_RANKS = 64, SCENE_PORTS = 4, SCENE_STEPS = 64, SCENE_SETTINGS = 3, SCENE_CALLS = 10 };

/* A zero field means the plain case: a finished rank of ./app that computes, and then is in
 * MPI_Barrier. */
struct scene_rank {
    uint32_t rank;
    double compute_s;
    double mpi_s;
    bool running;
    bool aborted;
    uint32_t in_call;
    uint32_t function; /* has all of the MPI time and the bytes */
    uint64_t calls;
    uint64_t other_thread_calls;
    uint64_t sent_bytes;
    bool has_peer; /* the bytes went to it, not into a collective */
    int32_t peer;
    const char *name;
    const char *executable;
    uint32_t appnum;
    double startup_s;
    double cpu_s;
    double late_s;             /* the part's age when it left MPI_Init */
    const double *busy_shares; /* of each of the part's steps; else it computes evenly */
    double skipped_s;          /* before its window */
    double after_s;            /* and after it */
    uint32_t cap;
    double in_call_s; /* or outside MPI */
    uint32_t awaited; /* a Wire__Awaited, of `peer` */
    uint64_t communicator;
    double waitall_s;      /* of mpi_s; the rank then has no row for MPI_Init */
    double other_thread_s; /* in `function` */
    uint64_t received_bytes;
    struct scene_spell spells[SCENE_SPELLS]; /* in order; calls of the mean size fill the rest */
    const struct scene_note *notes;          /* in place of those that the spells give */
    size_t note_count;
    uint32_t threshold;
    bool has_stopped;
    double suspended_s;
    uint32_t cpu_use; /* a Wire__CpuUse */
    double cpu_use_s;
    bool is_unseen; /* it has no calls */
};

struct scene_port {
    const char *name;
    uint32_t kind;
    double covered_s;
    uint64_t tx_bytes;
    uint64_t rx_bytes;
    uint64_t link_bits_per_s;
    uint64_t peak_tx_bytes_per_s;
    int64_t errors;
    int64_t xmit_wait;
    const double *pace; /* weights of the part's steps; else it sends evenly */
};

struct scene_part {
    const char *node;
    uint64_t id; /* else one from the node and the ranks */
    uint32_t world_size;
    bool silent;
    bool guessed;
    bool lacks_functions;
    const char *ignored_setting;
    double detail_share;  /* of the totals that the detail has, when newer totals follow it */
    size_t steps;         /* equal ones in the timeline, which has none without */
    size_t steps_a_point; /* if several; they are then slices, of the first rank's program */
    size_t first_step;    /* those before it were seen by an earlier part */
    const double *pace;   /* weights of the steps in the ranks' bytes; else they send evenly */
    const char *library;
    const char *settings[SCENE_SETTINGS];
    double max_time_s;
    double start_after_s;
    bool shared;
    double start_unix_s;
    bool unsampled; /* it has no instants */
    void (*amend)(Wire__Detail *detail);
    size_t rank_count;
    struct scene_rank ranks[SCENE_RANKS];
    struct scene_port ports[SCENE_PORTS];
};

#define RANKS(...)                                                                        \
    .rank_count = sizeof((struct scene_rank[]){__VA_ARGS__}) / sizeof(struct scene_rank), \
    .ranks = {__VA_ARGS__}

/* Every record passes check_record on its way in. */
void scene_add(struct run *run, const struct scene_part *part);
struct run *scene_run(const struct scene_part *parts, size_t count);
json_t *scene_report(const struct scene_part *parts, size_t count, struct report_request request);

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define REPORT(parts) scene_report(parts, COUNT_OF(parts), (struct report_request){.view = "all"})

/* `path` is like "nodes.0.ports.1.kind". These fail the test if it is absent or of another type. */
json_t *at(json_t *document, const char *path);
double number_at(json_t *document, const char *path);
const char *text_at(json_t *document, const char *path);

bool has_note(json_t *document, const char *words);

#define EXPECT_NUMBER(document, path, value)                                       \
    cr_expect_float_eq(number_at(document, path), value, 1e-5, "%s is %.9g", path, \
                       number_at(document, path))
#define EXPECT_NULL(document, path) cr_expect(json_is_null(at(document, path)), "%s is set", path)
#define EXPECT_TEXT(document, path, text) cr_expect_str_eq(text_at(document, path), text)
#define EXPECT_WORDS(document, path, words) \
    cr_expect(strstr(text_at(document, path), words), "%s is: %s", path, text_at(document, path))
#define EXPECT_ROWS(document, path, count)                                            \
    cr_expect_eq(json_array_size(at(document, path)), count, "%s has %zu rows", path, \
                 json_array_size(at(document, path)))
