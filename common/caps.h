/* caps.h - how much of a run is collected: what a user asks for, and what a site allows. */
#pragma once

#include "common/error.h"
#include "common/units.h"

/* Where caps are asked for, 0 leaves the choice to the site, and CAPS_NONE declines its default.
 * Where they are in force, 0 is none. */
#define CAPS_NONE UINT64_MAX

struct caps {
    uint64_t max_time_ns; /* from the window's opening */
    uint64_t max_bytes;   /* for the whole run */
    uint64_t start_after_ns;
};

struct caps_policy {
    struct caps defaults;
    uint64_t ceiling_time_ns;
    uint64_t ceiling_bytes;
};

/* A limit of 0 could mean nothing or everything, so it is refused: no limit is spelt "none". */
int caps_parse_max_time(const char *text, uint64_t *ns, struct error *err);
int caps_parse_max_bytes(const char *text, uint64_t *bytes, struct error *err);
int caps_parse_start_after(const char *text, uint64_t *ns, struct error *err);

struct caps caps_in_force(const struct caps *asked, const struct caps_policy *policy);

/* The tighter of two limits, or 0 if neither is one. */
uint64_t caps_tighter(uint64_t a, uint64_t b);

/* This much for each rank holds its usual totals, even if it has a node to itself. */
enum { CAPS_LEAST_RANK_BYTES = 1000 };

/* Says that a byte cap is too small for the totals, which take `rank_bytes` a rank. */
void caps_describe_shortfall(struct error *message, uint64_t max_bytes, uint64_t ranks,
                             uint64_t rank_bytes);
