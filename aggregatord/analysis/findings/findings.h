/* findings.h - what limits a run, and what to try; docs/reference/methods.md has the formulas. */
#pragma once

#include "aggregatord/analysis/model/figures.h"
#include "common/sentence.h"

enum { FINDINGS_MOST = 5, FINDING_MOST_BLAMED = 16 };

struct finding {
    const char *kind;
    const char *cause;      /* what has the cost, as a sentence's subject */
    double cost_s;          /* NaN for how a run ended, which comes before any cost */
    struct sentence claim;  /* a clause with the evidence; it opens with a word of ours */
    struct sentence advice; /* whole sentences */
    /* Where the cause is, the likeliest first. None for a cause that is everywhere. */
    uint32_t ranks[FINDING_MOST_BLAMED];
    const char *nodes[FINDING_MOST_BLAMED];
    size_t rank_count, node_count;
};

struct findings {
    struct finding rows[FINDINGS_MOST]; /* costliest first */
    size_t count;
    struct sentence verdict;
};

/* `whole` is the run without a filter. */
int findings_of(const struct figures *figures, const struct figures *whole,
                struct findings *findings, struct error *err);

/* These ignore a repeat, and what does not fit. A rank's node is blamed with it. */
void finding_blame_rank(struct finding *finding, const struct figures *figures,
                        const struct rank_figures *rank);
void finding_blame_node(struct finding *finding, const char *node);

struct sentence finding_text(const struct finding *finding);
