/* clocks.h - from each part's clock to the run's, by the rule that nothing arrives before it was
 * sent. Until the fit, the clocks are lined up at the return of MPI_Init. */
#pragma once

#include "aggregatord/analysis/replay/state.h"

struct clock_fit *clocks_create(struct replay *replay);
void clocks_destroy(struct clock_fit *clocks);

/* For the survey. Returns the part's clock, of which the block is any one. */
uint32_t clocks_add(struct clock_fit *clocks, uint64_t part, const struct trace_block *block);
void clocks_note_time(struct clock_fit *clocks, uint32_t index, int64_t start_ns, int64_t end_ns,
                      bool is_gap);

/* After the survey, and again after the fit. Sets the run's span and origin. Returns how many
 * clocks there are. */
uint32_t clocks_settle(struct clock_fit *clocks);

int64_t clocks_place(const struct clock_fit *clocks, uint32_t index, int64_t ns);

/* Something that one lane saw begin, and another end. The times are placed. */
struct clock_sample {
    const struct lane *from;
    struct lane *to;
    int64_t sent_ns, received_ns;
    int64_t blocked_ns; /* how long the receiver may have been waiting for it */
    bool is_sure;       /* that it waited for nothing else */
};

void clocks_sample(struct clock_fit *clocks, const struct clock_sample *sample);
void clocks_fit(struct clock_fit *clocks);
