#include "tests/unit/analysis/scene.h"

#include <math.h>

enum { INSTANTS = 100, INSTANTS_A_STEP = 10, WORLD = 1 };

#define LATENCY_S 1e-6
#define BYTES_PER_S 1e9

#define APPEND(table, column, value) ((table)->column[(table)->n_##column++] = (value))

struct sheet {
    Wire__Detail *detail;
    uint64_t id;
    int64_t age_us;
};

static void *empty_table(const ProtobufCMessageDescriptor *type, size_t most_rows)
{
    char *table = malloc(type->sizeof_message);
    cr_assert_not_null(table);
    protobuf_c_message_init(type, table);
    for (size_t f = 0; f < type->n_fields; f++)
        *(void **)(table + type->fields[f].offset) = calloc(most_rows + 1, sizeof(uint64_t));
    return table;
}

/* The columns that no scene sets hold zeroes. */
static void fill_columns(ProtobufCMessage *table, size_t rows)
{
    for (size_t f = 0; f < table->descriptor->n_fields; f++)
        *(size_t *)((char *)table + table->descriptor->fields[f].quantifier_offset) = rows;
}

static uint32_t units(double seconds)
{
    return (uint32_t)fmin(round(seconds * 1e9 / INSTANT_UNIT_NS), UINT32_MAX);
}

static uint32_t add_peers(Wire__InstantPeers *table, const struct scene_peer *peers)
{
    uint32_t count = 0;
    for (; count < SCENE_NOTE_PEERS && (peers->flags || peers->sent || peers->received);
         count++, peers++) {
        APPEND(table, rank, peers->rank);
        APPEND(table, flags, peers->flags);
        APPEND(table, sent, peers->sent);
        APPEND(table, received, peers->received);
    }
    return count;
}

static uint32_t add_group(Wire__InstantGroups *table, const struct scene_group *group)
{
    if (!group->members)
        return 0;
    APPEND(table, id, group->id);
    APPEND(table, members, group->members);
    APPEND(table, collectives, group->collectives);
    APPEND(table, need, group->need);
    APPEND(table, root, group->root);
    APPEND(table, is_open, group->is_open);
    return 1;
}

static void add_note(struct sheet *sheet, uint32_t member, uint64_t id, struct scene_note note)
{
    Wire__Instants *table = sheet->detail->instants;
    const int64_t age_us = llround(note.age_s * 1e6);
    const bool is_file = note.function && function_class(note.function) == CLASS_FILE;
    APPEND(table, member, member);
    APPEND(table, id_step, (int64_t)(id - sheet->id));
    APPEND(table, age_step_us, age_us - sheet->age_us);
    APPEND(table, flags,
           note.flags | (note.function ? INSTANT_IN_MPI : 0U) | (is_file ? INSTANT_IN_FILE : 0U));
    APPEND(table, function, note.function);
    APPEND(table, module, note.module);
    APPEND(table, offset, note.offset);
    APPEND(table, communicator, note.communicator);
    APPEND(table, after, units(note.after_s));
    APPEND(table, to_collective, units(note.to_collective_s));
    APPEND(table, bytes, note.bytes);
    APPEND(table, messages, note.messages);
    APPEND(table, peers, add_peers(sheet->detail->instant_peers, note.peers));
    APPEND(table, groups, add_group(sheet->detail->instant_groups, &note.group));
    sheet->id = id;
    sheet->age_us = age_us;
}

/* What the rank is in at that time of its window, with the time that is left of it. */
static struct scene_spell spell_at(const struct scene_part *part, const struct scene_rank *rank,
                                   double at_s)
{
    double compute_s = rank->compute_s;
    if (rank->busy_shares) {
        const double step_s = (rank->compute_s + rank->mpi_s) / (double)part->steps;
        compute_s = step_s * rank->busy_shares[(size_t)(at_s / step_s)];
        at_s = fmod(at_s, step_s);
    }
    for (size_t s = 0; s < SCENE_SPELLS; s++) {
        struct scene_spell spell = rank->spells[s];
        if (spell.time_s > at_s) {
            spell.time_s -= at_s;
            return spell;
        }
        at_s -= spell.time_s;
    }
    if (!rank->spells->time_s && at_s < compute_s)
        return (struct scene_spell){compute_s - at_s, SPELL_COMPUTE};
    const uint64_t bytes = rank->sent_bytes / (rank->calls ? rank->calls : SCENE_CALLS);
    return (struct scene_spell){.bytes = (uint32_t)fmin((double)bytes, UINT32_MAX)};
}

static struct scene_note note_at(const struct scene_part *part, const struct scene_rank *rank,
                                 uint32_t world_size, double at_s)
{
    const struct scene_spell spell = spell_at(part, rank, at_s);
    struct scene_note note = {.after_s = spell.time_s,
                              .group = {WORLD, world_size},
                              .age_s = rank->late_s + rank->skipped_s + at_s};
    if (spell.kind == SPELL_COMPUTE)
        return note;
    note.function = rank->waitall_s > 0 ? FUNCTION_Waitall
                    : rank->function    ? rank->function
                                        : FUNCTION_Barrier;
    note.after_s = LATENCY_S + spell.bytes / BYTES_PER_S;
    note.bytes = spell.bytes;
    note.messages = spell.messages ? spell.messages : 1;
    note.flags = spell.kind == SPELL_UNCLEAR ? INSTANT_PARTIAL : 0;
    if (function_class(note.function) != CLASS_FILE)
        note.group = (struct scene_group){WORLD, world_size, 1, COLLECTIVE_NEEDS_ALL};
    return note;
}

static size_t count_of(const struct scene_part *part, uint32_t world_size)
{
    size_t count = part->ranks->busy_shares ? INSTANTS_A_STEP * part->steps : INSTANTS;
    if (count > instant_room_of(world_size).instants)
        count = instant_room_of(world_size).instants;
    for (size_t r = 0; r < part->rank_count; r++)
        if (part->ranks[r].note_count > count)
            count = part->ranks[r].note_count;
    return count;
}

void scene_instants_add(Wire__Detail *detail, const struct scene_part *part, double share)
{
    const uint32_t world_size = detail->launch->world_size;
    const size_t count = count_of(part, world_size), rows = count * part->rank_count;
    detail->instant_ranks = empty_table(&wire__instant_ranks__descriptor, part->rank_count);
    detail->instants = empty_table(&wire__instants__descriptor, rows);
    detail->instant_peers = empty_table(&wire__instant_peers__descriptor, rows * SCENE_NOTE_PEERS);
    detail->instant_groups = empty_table(&wire__instant_groups__descriptor, rows);
    struct sheet sheet = {detail};
    for (uint32_t r = 0; r < part->rank_count; r++) {
        const struct scene_rank *rank = &part->ranks[r];
        const double window_s = rank->compute_s + rank->mpi_s;
        APPEND(detail->instant_ranks, threshold, rank->threshold);
        APPEND(detail->instant_ranks, has_stopped, rank->has_stopped);
        for (uint64_t n = 0, id = 0; n < rank->note_count; n++) {
            id = rank->notes[n].id ? rank->notes[n].id : id + 1;
            add_note(&sheet, r, id, rank->notes[n]);
        }
        for (size_t n = 0; !rank->notes && window_s > 0 && n < count; n++) {
            struct scene_note note =
                note_at(part, rank, world_size, window_s * ((double)n + 0.5) / (double)count);
            note.age_s *= share;
            add_note(&sheet, r, n + 1, note);
        }
    }
    fill_columns(&detail->instant_ranks->base, part->rank_count);
    fill_columns(&detail->instants->base, detail->instants->n_member);
    fill_columns(&detail->instant_peers->base, detail->instant_peers->n_rank);
    fill_columns(&detail->instant_groups->base, detail->instant_groups->n_id);
}

void scene_instants_free(Wire__Detail *detail)
{
    protobuf_c_message_free_unpacked((ProtobufCMessage *)detail->instant_ranks, NULL);
    protobuf_c_message_free_unpacked((ProtobufCMessage *)detail->instants, NULL);
    protobuf_c_message_free_unpacked((ProtobufCMessage *)detail->instant_peers, NULL);
    protobuf_c_message_free_unpacked((ProtobufCMessage *)detail->instant_groups, NULL);
}
