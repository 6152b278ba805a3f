/* tallies.h - each call's time, summed for the result and handed to the visitor. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

enum { TALLY_CAUSES = 4 };

/* Of the call that a lane is in. */
struct call_tally {
    int64_t since_ns; /* of its present standing */
    double scale;     /* from the run's clock to what the call measured */
    int64_t whole_ns[ACTIVITY_COUNT];
    struct time_split kept; /* inside the chosen stretch */
    struct blamed_rank {
        const struct traced_rank *rank;
        int64_t ns;
    } causes[TALLY_CAUSES];
};

struct tallies *tallies_create(struct replay *replay);
void tallies_destroy(struct tallies *tallies);

/* The lane has had its present standing until now. */
void tallies_add_time(struct tallies *tallies, struct lane *lane, int64_t now_ns);

/* The lane's first call has ended. */
void tallies_add_call(struct tallies *tallies, struct lane *lane);

void tallies_add_unreceived(struct tallies *tallies, struct replayed_unreceived messages);

/* NULL when out of memory. */
struct replayed *tallies_result(struct tallies *tallies);
