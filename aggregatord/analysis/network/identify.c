/* identify.c - MPI does not say which network it uses, and ports also carry storage traffic and
 * other jobs, in any amount. So a match of volume alone names nothing: the other kinds must be
 * ruled out, or the timeline or the settings must point the same way. */
#include "aggregatord/analysis/network/identify.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/network/mpi_settings.h"
#include "aggregatord/analysis/network/port_evidence.h"
#include "aggregatord/analysis/network/traffic.h"

struct candidates {
    struct payload payload;
    struct port_evidence kinds[PORT_KIND_COUNT]; /* a kind that no node has is ruled out */
    struct port_choice choice;
};

/* Why this kind and no other, as the end of a sentence; empty if that cannot be said. */
static struct sentence grounds_for(const struct candidates *candidates, uint32_t kind)
{
    const struct port_evidence *evidence = &candidates->kinds[kind];
    enum rating rival = RATING_RULED_OUT;
    bool rival_follows = false;
    for (uint32_t other = 0; other < PORT_KIND_COUNT; other++) {
        const struct port_evidence *next = &candidates->kinds[other];
        if (other == kind || next->rating == RATING_RULED_OUT)
            continue;
        rival = next->rating > rival ? next->rating : rival;
        rival_follows |= next->follows;
    }
    const bool follows = evidence->follows && !rival_follows;
    const bool chosen = candidates->choice.kind == kind && !rival_follows;
    const bool unchosen = candidates->choice.variable && candidates->choice.kind != kind;

    struct sentence grounds = {""};
    if (kind == WIRE__PORT_KIND__PORT_UNKNOWN || evidence->rating != RATING_AMPLE ||
        (unchosen && rival != RATING_RULED_OUT))
        return grounds;
    if (rival == RATING_RULED_OUT ||
        (rival == RATING_UNLIKELY && (evidence->matches || follows || chosen)))
        sentence_add(&grounds, "no other kind moved enough to have carried it");
    else if (evidence->matches && follows)
        sentence_add(&grounds, "only their traffic rose and fell with it");
    else if (evidence->matches && chosen)
        sentence_add(&grounds, "%s names them", candidates->choice.variable);
    return grounds;
}

static size_t count_rated(const struct candidates *candidates, enum rating least, enum rating most)
{
    size_t count = 0;
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
        count += candidates->kinds[kind].rating >= least && candidates->kinds[kind].rating <= most;
    return count;
}

static void say_kinds(struct sentence *sentence, const struct candidates *candidates,
                      enum rating least, enum rating most)
{
    const size_t count = count_rated(candidates, least, most);
    size_t said = 0;
    sentence_add(sentence, "The ");
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
        if (candidates->kinds[kind].rating >= least && candidates->kinds[kind].rating <= most)
            sentence_add(sentence, "%s%s", sentence_joint(said++, count), port_kind_name(kind));
}

static void say_doubt(struct sentence *reason, const struct candidates *candidates)
{
    if (count_rated(candidates, RATING_UNREAD, RATING_UNREAD) > 0) {
        say_kinds(reason, candidates, RATING_UNREAD, RATING_UNREAD);
        sentence_add(reason, " ports could not be read throughout, and may have carried the run.");
    } else if (count_rated(candidates, RATING_BUSY, RATING_AMPLE) > 1) {
        say_kinds(reason, candidates, RATING_BUSY, RATING_AMPLE);
        sentence_add(reason, " ports were each busy enough to have carried the run.");
    } else if (candidates->kinds[WIRE__PORT_KIND__PORT_UNKNOWN].rating == RATING_AMPLE) {
        sentence_add(reason, "The only ports that were busy enough are of an unknown kind.");
    } else if (count_rated(candidates, RATING_AMPLE, RATING_AMPLE) > 0) {
        say_kinds(reason, candidates, RATING_AMPLE, RATING_AMPLE);
        sentence_add(reason, " ports were busy, but nothing ties their traffic to this run.");
    } else {
        sentence_add(reason, "No kind of port that was read moved the %s that left the nodes.",
                     units_size(candidates->payload.least_bytes).text);
    }
}

static void judge(struct identified_network *network, const struct candidates *candidates)
{
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++) {
        const struct sentence grounds = grounds_for(candidates, kind);
        if (!*grounds.text)
            continue;
        network->name = port_kind_name(kind);
        network->kind = kind;
        sentence_add(&network->reason,
                     "The %s ports sent %s for at least %s of payload between nodes, and %s.",
                     network->name, units_size(candidates->kinds[kind].tx_bytes).text,
                     units_size(candidates->payload.least_bytes).text, grounds.text);
        return;
    }
    say_doubt(&network->reason, candidates);
}

struct identified_network identify_network(const struct figures *whole, const struct timeline *fine)
{
    struct identified_network network = {0};
    struct candidates candidates = {.payload = port_evidence_payload(whole),
                                    .choice = mpi_settings_port_choice(whole)};
    if (is_on_one_node(whole)) {
        network.name = SHARED_MEMORY;
        sentence_add(&network.reason, "All ranks are on one node.");
    } else if (!is_collected(&whole->group)) {
        sentence_add(&network.reason, "Nothing was collected.");
    } else if (candidates.payload.least_bytes < LEAST_PAYLOAD_BYTES) {
        sentence_add(&network.reason, "Under %s is known to have gone between nodes.",
                     units_size(LEAST_PAYLOAD_BYTES).text);
    } else {
        for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
            if (traffic_sum_kind(whole->nodes, whole->node_count, kind,
                                 &(struct traffic_figures){0}))
                candidates.kinds[kind] = port_evidence_of(whole, fine, &candidates.payload, kind);
        judge(&network, &candidates);
    }
    return network;
}
