/* definitions.h - what an archive's records refer to by number. The library reports its failures
 * to its error callback; a function here fails only when out of memory, and then sets `failed`. */
#pragma once

#include "client/aggctl/trace/replayed/traced_run.h"
#include "common/key_index.h"

#include <otf2/otf2.h>

enum otf2_attribute {
    ATTRIBUTE_SOURCE,
    ATTRIBUTE_CALLER,
    ATTRIBUTE_WAIT,
    ATTRIBUTE_CAUSE,
    ATTRIBUTE_POLLS
};

struct otf2_site {
    OTF2_RegionRef region;
    OTF2_SourceCodeLocationRef source; /* it and the caller may be undefined */
    OTF2_StringRef caller;
};

/* Lists of world ranks, by number. */
struct rank_lists {
    struct key_index index;
    struct rank_list {
        uint64_t *ranks;
        uint32_t count;
    } * lists;
};

struct otf2_definitions {
    struct traced_run *run;
    OTF2_GlobalDefWriter *writer;
    bool failed;
    json_t *strings, *regions, *sources; /* numbers by text */
    struct otf2_site *sites;             /* by the number of their call_name */
    uint32_t site_count;
    struct rank_lists communicators, groups;
    struct key_index memberships, windows;
};

void otf2_definitions_begin(struct otf2_definitions *definitions, uint64_t span_ns,
                            uint64_t origin_unix_ns);

/* An index of `sites`. */
uint32_t otf2_site_of(struct otf2_definitions *definitions, const struct trace_shape *shape);

/* A trace does not list members, so they are those who are seen to use it, and their peers. */
OTF2_CommRef otf2_communicator_of(struct otf2_definitions *definitions,
                                  const struct trace_shape *shape, uint32_t rank);
OTF2_RmaWinRef otf2_window_of(struct otf2_definitions *definitions, const struct trace_shape *shape,
                              uint32_t rank);

/* It sorts the ranks. */
OTF2_GroupRef otf2_group_of(struct otf2_definitions *definitions, uint64_t *ranks, uint32_t count);

static inline OTF2_LocationRef otf2_location_of(uint32_t rank, uint32_t thread)
{
    return (uint64_t)thread << 32 | rank;
}

/* `record_counts` is by lane. */
void otf2_definitions_finish(struct otf2_definitions *definitions, const uint64_t *record_counts);
void otf2_definitions_clear(struct otf2_definitions *definitions);
