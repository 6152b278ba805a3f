/* identify.c - MPI does not say which network it uses, and ports also carry storage traffic and
 * other jobs, in any amount. So a match of volume alone names nothing: the other kinds must be
 * ruled out, or the timeline or the settings must point the same way. */
#include "aggregatord/analysis/network/identify.h"

#include "aggregatord/analysis/figures/caps.h"
#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/network/mpi_settings.h"
#include "aggregatord/analysis/network/port_evidence.h"
#include "aggregatord/analysis/network/traffic.h"

struct lineup {
    struct payload payload;
    struct suspect suspects[PORT_KIND_COUNT]; /* a kind that no node has is cleared */
    struct choice choice;
};

/* Why this kind and no other, as the end of a sentence; empty if that cannot be said. */
static struct sentence case_for(const struct lineup *lineup, uint32_t kind)
{
    const struct suspect *suspect = &lineup->suspects[kind];
    enum standing rival = STANDING_CLEARED;
    bool rival_follows = false;
    for (uint32_t other = 0; other < PORT_KIND_COUNT; other++) {
        const struct suspect *next = &lineup->suspects[other];
        if (other == kind || next->standing == STANDING_CLEARED)
            continue;
        rival = next->standing > rival ? next->standing : rival;
        rival_follows |= next->follows;
    }
    const bool follows = suspect->follows && !rival_follows;
    const bool chosen = lineup->choice.kind == kind && !rival_follows;
    const bool unchosen = lineup->choice.variable && lineup->choice.kind != kind;

    struct sentence grounds = {""};
    if (kind == WIRE__PORT_KIND__PORT_UNKNOWN || suspect->standing != STANDING_AMPLE ||
        (unchosen && rival != STANDING_CLEARED))
        return grounds;
    if (rival == STANDING_CLEARED ||
        (rival == STANDING_UNLIKELY && (suspect->matches || follows || chosen)))
        sentence_add(&grounds, "no other kind moved enough to have carried it");
    else if (suspect->matches && follows)
        sentence_add(&grounds, "only their traffic rose and fell with it");
    else if (suspect->matches && chosen)
        sentence_add(&grounds, "%s names them", lineup->choice.variable);
    return grounds;
}

static size_t count_standing(const struct lineup *lineup, enum standing least, enum standing most)
{
    size_t count = 0;
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
        count +=
            lineup->suspects[kind].standing >= least && lineup->suspects[kind].standing <= most;
    return count;
}

static void say_kinds(struct sentence *sentence, const struct lineup *lineup, enum standing least,
                      enum standing most)
{
    const size_t count = count_standing(lineup, least, most);
    size_t said = 0;
    sentence_add(sentence, "The ");
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
        if (lineup->suspects[kind].standing >= least && lineup->suspects[kind].standing <= most)
            sentence_add(sentence, "%s%s", sentence_joint(said++, count), port_kind_name(kind));
}

static void say_doubt(struct sentence *reason, const struct lineup *lineup)
{
    if (count_standing(lineup, STANDING_UNREAD, STANDING_UNREAD) > 0) {
        say_kinds(reason, lineup, STANDING_UNREAD, STANDING_UNREAD);
        sentence_add(reason, " ports could not be read throughout, and may have carried the run.");
    } else if (count_standing(lineup, STANDING_BUSY, STANDING_AMPLE) > 1) {
        say_kinds(reason, lineup, STANDING_BUSY, STANDING_AMPLE);
        sentence_add(reason, " ports were each busy enough to have carried the run.");
    } else if (lineup->suspects[WIRE__PORT_KIND__PORT_UNKNOWN].standing == STANDING_AMPLE) {
        sentence_add(reason, "The only ports that were busy enough are of an unknown kind.");
    } else if (count_standing(lineup, STANDING_AMPLE, STANDING_AMPLE) > 0) {
        say_kinds(reason, lineup, STANDING_AMPLE, STANDING_AMPLE);
        sentence_add(reason, " ports were busy, but nothing ties their traffic to this run.");
    } else {
        sentence_add(reason, "No kind of port that was read moved the %s that left the nodes.",
                     units_size(lineup->payload.least_bytes).text);
    }
}

static void judge(struct carrier *carrier, const struct lineup *lineup)
{
    for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++) {
        const struct sentence grounds = case_for(lineup, kind);
        if (!*grounds.text)
            continue;
        carrier->name = port_kind_name(kind);
        carrier->kind = kind;
        sentence_add(&carrier->reason,
                     "The %s ports sent %s for at least %s of payload between nodes, and %s.",
                     carrier->name, units_size(lineup->suspects[kind].tx_bytes).text,
                     units_size(lineup->payload.least_bytes).text, grounds.text);
        return;
    }
    say_doubt(&carrier->reason, lineup);
}

struct carrier carrier_of(const struct figures *whole, const struct timeline *fine)
{
    struct carrier carrier = {0};
    struct lineup lineup = {.payload = payload_of(whole), .choice = settings_choice(whole)};
    if (is_on_one_node(whole)) {
        carrier.name = SHARED_MEMORY;
        sentence_add(&carrier.reason, "All ranks are on one node.");
    } else if (!is_collected(&whole->group)) {
        sentence_add(&carrier.reason, "Nothing was collected.");
    } else if (lineup.payload.least_bytes < LEAST_PAYLOAD_BYTES) {
        sentence_add(&carrier.reason, "Under %s is known to have gone between nodes.",
                     units_size(LEAST_PAYLOAD_BYTES).text);
    } else {
        for (uint32_t kind = 0; kind < PORT_KIND_COUNT; kind++)
            if (traffic_sum_kind(whole->nodes, whole->node_count, kind,
                                 &(struct traffic_figures){0}))
                lineup.suspects[kind] = suspect_of(whole, fine, &lineup.payload, kind);
        judge(&carrier, &lineup);
    }
    return carrier;
}
