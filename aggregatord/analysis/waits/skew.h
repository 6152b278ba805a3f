/* skew.h - finds the nodes whose instants were not the same moments as the other nodes'.
 *
 * A rank cannot have received more messages than its peer has sent. If it seems to have, the peer's
 * instant came earlier. That lasts until the next anchor of the run's clock. */
#pragma once

#include "aggregatord/analysis/model/instant_note.h"
#include "common/key_index.h"

/* Zeroes make an empty one. */
struct skew {
    struct key_index stretches; /* of one node, between two anchors */
    struct skew_count {
        uint32_t compared;
        uint32_t impossible;
    } * counts;
    bool is_complete;
    bool lacks_memory;
};

/* The counts of two notes of different nodes have been compared. */
void skew_add(struct skew *skew, const struct instant_note *a, const struct instant_note *b,
              bool is_impossible);

void skew_merge(struct skew *skew, const struct skew *other);

/* Once all have been added. The next two need it. */
void skew_complete(struct skew *skew);

bool skew_spoils(struct skew *skew, const struct instant_note *note);

/* Whether it spoils any node's notes of the instant with this id. */
bool skew_spoils_some(struct skew *skew, uint64_t id);

void skew_clear(struct skew *skew);
