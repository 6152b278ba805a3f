/* settings.h - the MPIWATCH_* variables. We may not print, so a bad one is passed over and named
 * in the run's report. */
#pragma once

#include "proto/segment.h"

#include <stdbool.h>
#include <sys/un.h>

enum hardware_wish { HARDWARE_IF_FREE, HARDWARE_ALWAYS, HARDWARE_NEVER };

struct hook_settings {
    bool disabled;
    bool start_paused;
    enum hardware_wish hardware;
    uint64_t trace;       /* enum segment_trace_mode */
    struct caps caps;     /* as asked for */
    const char *hotspots; /* in the environment; NULL unless some rank is to be sampled */
    char socket[sizeof((struct sockaddr_un *)0)->sun_path];
    char name[SEGMENT_NAME_BYTES];
    char label[SEGMENT_TEXT_BYTES];
    char rank_list[SEGMENT_TEXT_BYTES]; /* empty for all ranks */
    char ignored[SEGMENT_TEXT_BYTES];   /* as many whole lines as fit */
};

/* `environment` is a list like environ, or NULL. */
void settings_read(struct hook_settings *settings, char *const *environment);

/* Reads the environment afresh, so it works before MPI_Init too. */
bool settings_are_disabled(void);

/* How many ranks the list chooses; 0 without one. One that chooses none is dropped as bad. */
uint32_t settings_count_ranks(struct hook_settings *settings, uint32_t world_size);

bool settings_choose_rank(const struct hook_settings *settings, uint32_t world_rank);

/* Drops, as bad, a list for --hotspots that chooses none. */
void settings_check_hotspots(struct hook_settings *settings, uint32_t world_size);

bool settings_sample_rank(const struct hook_settings *settings, uint32_t world_rank);
