/* actor.h - a simulated part, which makes its records when the agent's schedule says. */
#pragma once

#include "tests/bench/load/tables.h"

/* What all actors share. */
struct stage {
    struct tables *tables;
    struct codec *codec;
    int (*keep)(void *context, const struct frame *frame, struct error *err);
};

struct actor {
    struct subject subject;
    void *context; /* for `keep` */
    uint64_t sequence;
    uint64_t timelines;
    uint64_t age_ns; /* of the last totals or detail */
    uint64_t due_ns; /* the age of the next */
    uint64_t detail_due_ns;
    uint64_t point_ns; /* the age of the last point that was sent */
    uint64_t end_ns;
    uint64_t bytes; /* of all its records */
    bool ended;
};

/* Starts at `age_ns`. An older part's earlier points are sent only if it has a `past`. */
void actor_init(struct actor *actor, const struct subject *subject, uint64_t age_ns,
                uint64_t end_ns, bool past);

/* Brings the end forward. */
void actor_end_at(struct actor *actor, uint64_t end_ns);

bool actor_owes_detail(const struct actor *actor);

/* Makes the records that are due at due_ns. */
int actor_step(struct actor *actor, const struct stage *stage, struct error *err);

/* Plays a whole part into a new file, which the stage gets as the context of each frame. */
int actor_write_file(const char *path, const struct stage *stage, const struct subject *subject,
                     uint64_t duration_ns, struct error *err);
