#include "tests/bench/load/actor.h"

#include "agentd/base/crowding.h"
#include "agentd/base/schedule.h"
#include "common/saturating.h"
#include "tests/bench/load/noise.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define FIRST_RECORD_NS (250 * NS_PER_MS)

void actor_init(struct actor *actor, const struct subject *subject, uint64_t age_ns,
                uint64_t end_ns, bool past)
{
    *actor = (struct actor){
        .subject = *subject,
        .context = actor->context,
        .due_ns = min_u64(age_ns + FIRST_RECORD_NS, end_ns),
        .point_ns = past ? 0 : age_ns,
        .end_ns = end_ns,
    };
}

void actor_end_at(struct actor *actor, uint64_t end_ns)
{
    actor->end_ns = max_u64(end_ns, actor->age_ns + NS_PER_MS);
    actor->due_ns = min_u64(actor->due_ns, actor->end_ns);
}

bool actor_owes_detail(const struct actor *actor)
{
    return actor->due_ns >= min_u64(actor->detail_due_ns, actor->end_ns);
}

static struct frame_header next_header(struct actor *actor, enum frame_kind kind)
{
    return (struct frame_header){.kind = kind,
                                 .final = kind == FRAME_DETAIL && actor->ended,
                                 .part =
                                     noise_of(actor->subject.job << 32, actor->subject.first_rank),
                                 .sequence = ++actor->sequence};
}

static int emit(struct actor *actor, const struct stage *stage, const struct frame_header *header,
                Wire__Record *record, struct error *err)
{
    struct frame frame;
    record->timelines_before = actor->timelines;
    actor->timelines += header->kind == FRAME_TIMELINE;
    if (codec_encode(stage->codec, header, &record->base, &frame, err) != 0)
        return -1;
    actor->bytes += frame.size;
    return stage->keep(actor->context, &frame, err);
}

static int emit_state(struct actor *actor, const struct stage *stage, enum frame_kind kind,
                      struct error *err)
{
    const struct frame_header header = next_header(actor, kind);
    return emit(actor, stage, &header,
                tables_state(stage->tables, &actor->subject, &header, actor->age_ns), err);
}

/* UINT64_MAX if it is not due yet. A part's last point is at its end. */
static uint64_t next_point_ns(const struct actor *actor)
{
    const uint64_t next_ns = schedule_point_after(actor->point_ns, actor->subject.world_size);
    if (next_ns <= actor->age_ns)
        return next_ns;
    return actor->ended && actor->age_ns >= actor->point_ns + NS_PER_US ? actor->age_ns
                                                                        : UINT64_MAX;
}

/* A record has the points of one interval at most, also when they are of the past. */
static int emit_points(struct actor *actor, const struct stage *stage, struct error *err)
{
    for (uint64_t first_ns; (first_ns = next_point_ns(actor)) != UINT64_MAX;) {
        const uint64_t until_ns =
            first_ns + schedule_totals_gap_ns(first_ns, actor->subject.world_size);
        uint64_t ages_ns[MOST_RECORD_POINTS];
        size_t points = 0;
        while (points < MOST_RECORD_POINTS && next_point_ns(actor) <= until_ns)
            actor->point_ns = ages_ns[points++] = next_point_ns(actor);
        const struct frame_header header = next_header(actor, FRAME_TIMELINE);
        if (emit(actor, stage, &header,
                 tables_timeline(stage->tables, &actor->subject, ages_ns, points), err) != 0)
            return -1;
    }
    return 0;
}

/* The nodes of a run that began before us had their last detail at some earlier time. */
static uint64_t detail_gap_ns(const struct actor *actor, bool first)
{
    const uint64_t gap_ns =
        max_u64(schedule_detail_gap_ns(actor->age_ns, actor->subject.world_size),
                crowding_detail_gap_ns(actor->age_ns, (size_t)actor->subject.ranks * SITES));
    return first && actor->age_ns > FIRST_RECORD_NS
               ? saturating_scaled(gap_ns, noise_share(actor->subject.job, UINT32_MAX - 1))
               : gap_ns;
}

static uint64_t next_record_ns(const struct actor *actor)
{
    const uint32_t world_size = actor->subject.world_size;
    uint64_t due_ns = actor->age_ns;
    do
        due_ns += schedule_totals_gap_ns(due_ns, world_size);
    while (schedule_skips_totals(due_ns, due_ns - actor->age_ns,
                                 saturating_between(due_ns, actor->detail_due_ns), world_size));
    return due_ns;
}

int actor_step(struct actor *actor, const struct stage *stage, struct error *err)
{
    const bool detail = actor_owes_detail(actor);
    actor->age_ns = actor->due_ns;
    actor->ended = actor->age_ns >= actor->end_ns;
    if (actor->ended)
        return emit_points(actor, stage, err) == 0 ? emit_state(actor, stage, FRAME_DETAIL, err)
                                                   : -1;
    if (detail)
        actor->detail_due_ns = actor->age_ns + detail_gap_ns(actor, actor->sequence == 0);
    actor->due_ns = min_u64(next_record_ns(actor), actor->end_ns);
    return emit_state(actor, stage, detail ? FRAME_DETAIL : FRAME_TOTALS, err) == 0
               ? emit_points(actor, stage, err)
               : -1;
}

int actor_write_file(const char *path, const struct stage *stage, const struct subject *subject,
                     uint64_t duration_ns, struct error *err)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return error_set(err, "cannot create %s: %s", path, strerror(errno));
    struct actor actor = {.context = file};
    actor_init(&actor, subject, 0, duration_ns, true);
    int result = 0;
    while (result == 0 && !actor.ended)
        result = actor_step(&actor, stage, err);
    return fclose(file) == 0 ? result : error_set(err, "cannot write: %s", strerror(errno));
}
