/* definitions.c - readers want each definition before its first use, and those of one kind in the
 * order of their numbers. Strings, regions and source lines are written as they turn up; what
 * refers to a thread waits until its records are counted. */
#include "client/aggctl/trace/otf2/definitions.h"

#include "client/aggctl/text/field.h"
#include "client/aggctl/trace/otf2/collectives.h"
#include "common/array.h"
#include "common/hash.h"
#include "common/units.h"
#include "proto/function.h"

#include <stdlib.h>
#include <string.h>

enum { LOCATIONS_GROUP, WORLD_GROUP, FIRST_OTHER_GROUP };

/* Numbers texts from 0 as they are first seen. */
static uint32_t number_of(struct otf2_definitions *definitions, json_t *numbers, const char *text,
                          bool *is_new)
{
    const json_t *known = json_object_get(numbers, text);
    const json_int_t number =
        known ? json_integer_value(known) : (json_int_t)json_object_size(numbers);
    *is_new = !known;
    if (!known && json_object_set_new_nocheck(numbers, text, json_integer(number)) != 0)
        definitions->failed = true;
    return (uint32_t)number;
}

static OTF2_StringRef string_of(struct otf2_definitions *definitions, const char *text)
{
    bool is_new;
    const OTF2_StringRef string = number_of(definitions, definitions->strings, text, &is_new);
    if (is_new)
        OTF2_GlobalDefWriter_WriteString(definitions->writer, string, text);
    return string;
}

static OTF2_StringRef numbered(struct otf2_definitions *definitions, const char *noun,
                               uint32_t number)
{
    char text[32];
    snprintf(text, sizeof text, "%s %u", noun, number);
    return string_of(definitions, text);
}

static OTF2_RegionRef region_of(struct otf2_definitions *definitions, const char *title,
                                OTF2_RegionRole role, OTF2_Paradigm paradigm)
{
    bool is_new;
    const OTF2_RegionRef region = number_of(definitions, definitions->regions, title, &is_new);
    const OTF2_StringRef name = string_of(definitions, title), none = string_of(definitions, "");
    if (is_new)
        OTF2_GlobalDefWriter_WriteRegion(
            definitions->writer, region, name, name, none, role, paradigm, OTF2_REGION_FLAG_NONE,
            paradigm == OTF2_PARADIGM_MPI ? string_of(definitions, "MPI") : none, 0, 0);
    return region;
}

void otf2_definitions_begin(struct otf2_definitions *definitions, uint64_t span_ns,
                            uint64_t origin_unix_ns)
{
    static const struct {
        const char *name, *description;
        OTF2_Type type;
    } attributes[] = {
        [ATTRIBUTE_SOURCE] = {"SOURCE_CODE_LOCATION", "Where the call was made",
                              OTF2_TYPE_SOURCE_CODE_LOCATION},
        [ATTRIBUTE_CALLER] = {"caller", "The function that made the call", OTF2_TYPE_STRING},
        [ATTRIBUTE_WAIT] = {"wait_ns", "How long the call waited for other ranks",
                            OTF2_TYPE_UINT64},
        [ATTRIBUTE_CAUSE] = {"cause", "The rank that most of the wait is traced to",
                             OTF2_TYPE_UINT32},
        [ATTRIBUTE_POLLS] = {"polls", "How many polls in a row found nothing", OTF2_TYPE_UINT64},
    };
    OTF2_GlobalDefWriter *writer = definitions->writer;
    definitions->strings = json_object();
    definitions->regions = json_object();
    definitions->sources = json_object();
    OTF2_GlobalDefWriter_WriteClockProperties(
        writer, NS_PER_S, 0, span_ns, origin_unix_ns ? origin_unix_ns : OTF2_UNDEFINED_TIMESTAMP);
    string_of(definitions, "");
    OTF2_GlobalDefWriter_WriteParadigm(writer, OTF2_PARADIGM_MPI, string_of(definitions, "MPI"),
                                       OTF2_PARADIGM_CLASS_PROCESS);
    for (uint32_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
        const OTF2_StringRef name = string_of(definitions, attributes[i].name);
        OTF2_GlobalDefWriter_WriteAttribute(
            writer, i, name, string_of(definitions, attributes[i].description), attributes[i].type);
    }
}

static OTF2_RegionRole role_of(uint32_t function)
{
    const OTF2_RegionRole role = otf2_collective_of(function).role;
    switch (function_class(function)) {
    case CLASS_COLLECTIVE:
        return role ? role : OTF2_REGION_ROLE_COLL_OTHER;
    case CLASS_POINT_TO_POINT:
    case CLASS_COMPLETION:
        return OTF2_REGION_ROLE_POINT2POINT;
    case CLASS_ONE_SIDED:
        return OTF2_REGION_ROLE_RMA;
    case CLASS_FILE:
        return OTF2_REGION_ROLE_FILE_IO;
    default:
        return OTF2_REGION_ROLE_FUNCTION;
    }
}

/* Without a line, the file is the module and offset. */
static OTF2_SourceCodeLocationRef source_of(struct otf2_definitions *definitions,
                                            const struct call_name *name)
{
    if (!name->place)
        return OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
    const OTF2_StringRef file = string_of(definitions, name->line ? name->file : name->place);
    char key[32];
    snprintf(key, sizeof key, "%u:%u", file, name->line);
    bool is_new;
    const uint32_t source = number_of(definitions, definitions->sources, key, &is_new);
    if (is_new)
        OTF2_GlobalDefWriter_WriteSourceCodeLocation(definitions->writer, source, file, name->line);
    return source;
}

uint32_t otf2_site_of(struct otf2_definitions *definitions, const struct trace_shape *shape)
{
    const struct call_name *name = call_names_of(definitions->run->names, shape);
    if (name && name->number < definitions->site_count &&
        definitions->sites[name->number].region != OTF2_UNDEFINED_REGION)
        return name->number;
    for (; name && definitions->site_count <= name->number &&
           ARRAY_RESERVE(definitions->sites, definitions->site_count, 1);)
        definitions->sites[definitions->site_count++].region = OTF2_UNDEFINED_REGION;
    if (!name || name->number >= definitions->site_count) {
        definitions->failed = true;
        return 0;
    }
    struct otf2_site *site = &definitions->sites[name->number];
    site->region =
        shape->operation == TRACE_GAP
            ? region_of(definitions, name->title, OTF2_REGION_ROLE_ARTIFICIAL,
                        OTF2_PARADIGM_MEASUREMENT_SYSTEM)
            : region_of(definitions, name->title, role_of(name->function), OTF2_PARADIGM_MPI);
    site->source = source_of(definitions, name);
    site->caller = name->caller ? string_of(definitions, name->caller) : OTF2_UNDEFINED_STRING;
    return name->number;
}

/* A new list is empty. NULL if out of memory. */
static struct rank_list *list_of(struct otf2_definitions *definitions, struct rank_lists *lists,
                                 uint64_t first, uint64_t second)
{
    const uint32_t known = lists->index.count;
    const uint32_t number = ARRAY_RESERVE(lists->lists, known, 1)
                                ? key_index_of(&lists->index, first, second)
                                : KEY_INDEX_FAILED;
    if (number == KEY_INDEX_FAILED) {
        definitions->failed = true;
        return NULL;
    }
    if (number == known)
        lists->lists[number] = (struct rank_list){0};
    return &lists->lists[number];
}

static void append(struct otf2_definitions *definitions, struct rank_list *list, uint64_t rank)
{
    if (ARRAY_RESERVE(list->ranks, list->count, 1))
        list->ranks[list->count++] = rank;
    else
        definitions->failed = true;
}

static void add_member(struct otf2_definitions *definitions, struct rank_list *members,
                       uint64_t communicator, uint32_t rank)
{
    const uint32_t known = definitions->memberships.count;
    const uint32_t number = key_index_of(&definitions->memberships, communicator, rank);
    definitions->failed |= number == KEY_INDEX_FAILED;
    if (number == known)
        append(definitions, members, rank);
}

/* One that has all ranks, or whose id is unknown, keeps an empty list. */
OTF2_CommRef otf2_communicator_of(struct otf2_definitions *definitions,
                                  const struct trace_shape *shape, uint32_t rank)
{
    const uint32_t world_size = definitions->run->source->world_size;
    struct rank_list *members =
        list_of(definitions, &definitions->communicators, shape->communicator, 0);
    if (!members)
        return 0;
    if (shape->communicator && shape->members != world_size) {
        add_member(definitions, members, shape->communicator, rank);
        if ((uint32_t)shape->peer < world_size)
            add_member(definitions, members, shape->communicator, (uint32_t)shape->peer);
    }
    return (OTF2_CommRef)(members - definitions->communicators.lists);
}

OTF2_RmaWinRef otf2_window_of(struct otf2_definitions *definitions, const struct trace_shape *shape,
                              uint32_t rank)
{
    const uint32_t window = key_index_of(&definitions->windows, shape->communicator,
                                         otf2_communicator_of(definitions, shape, rank));
    definitions->failed |= window == KEY_INDEX_FAILED;
    return window;
}

static int ascending(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

OTF2_GroupRef otf2_group_of(struct otf2_definitions *definitions, uint64_t *ranks, uint32_t count)
{
    uint64_t hash = 0;
    if (count)
        qsort(ranks, count, sizeof *ranks, ascending);
    for (uint32_t i = 0; i < count; i++)
        hash = hash_mix_word(hash, ranks[i]);
    struct rank_list *group = list_of(definitions, &definitions->groups, hash, count);
    if (!group)
        return 0;
    for (uint32_t i = group->count; i < count; i++)
        append(definitions, group, ranks[i]);
    return FIRST_OTHER_GROUP + (OTF2_GroupRef)(group - definitions->groups.lists);
}

static OTF2_SystemTreeNodeRef node_of(struct otf2_definitions *definitions, json_t *nodes,
                                      const char *name)
{
    bool is_new;
    const OTF2_SystemTreeNodeRef node = 1 + number_of(definitions, nodes, name, &is_new);
    if (!is_new)
        return node;
    const OTF2_StringRef string = string_of(definitions, name);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definitions->writer, node, string,
                                             string_of(definitions, "node"), 0);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(definitions->writer, node,
                                                   OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
    return node;
}

static void write_locations(struct otf2_definitions *definitions, const uint64_t *record_counts)
{
    const struct traced_run *run = definitions->run;
    OTF2_GlobalDefWriter *writer = definitions->writer;
    const OTF2_StringRef job = string_of(definitions, run->title);
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, 0, job, string_of(definitions, "machine"),
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    json_t *nodes = json_object();
    for (const struct trace_lane *lane = run->lanes; lane < run->lanes + run->lane_count; lane++) {
        if (lane->thread == 0) {
            const OTF2_SystemTreeNodeRef node =
                node_of(definitions, nodes, lane->node ? lane->node : "not traced");
            OTF2_GlobalDefWriter_WriteLocationGroup(
                writer, lane->rank, numbered(definitions, "rank", lane->rank),
                OTF2_LOCATION_GROUP_TYPE_PROCESS, node, OTF2_UNDEFINED_LOCATION_GROUP);
        }
        OTF2_GlobalDefWriter_WriteLocation(writer, otf2_location_of(lane->rank, lane->thread),
                                           numbered(definitions, "thread", lane->thread),
                                           OTF2_LOCATION_TYPE_CPU_THREAD,
                                           record_counts[lane - run->lanes], lane->rank);
    }
    json_decref(nodes);
}

/* A trace has world ranks, and not the order of a communicator's members. The flag says so. */
static void write_group(struct otf2_definitions *definitions, OTF2_GroupRef group,
                        const struct rank_list *list)
{
    const bool of_locations = group == LOCATIONS_GROUP;
    OTF2_GlobalDefWriter_WriteGroup(
        definitions->writer, group, string_of(definitions, ""),
        of_locations ? OTF2_GROUP_TYPE_COMM_LOCATIONS : OTF2_GROUP_TYPE_COMM_GROUP,
        OTF2_PARADIGM_MPI,
        group < FIRST_OTHER_GROUP ? OTF2_GROUP_FLAG_NONE : OTF2_GROUP_FLAG_GLOBAL_MEMBERS,
        list->count, list->ranks);
}

static OTF2_GroupRef group_of_members(struct otf2_definitions *definitions,
                                      struct rank_list *members)
{
    return members->count ? otf2_group_of(definitions, members->ranks, members->count)
                          : WORLD_GROUP;
}

static void write_groups(struct otf2_definitions *definitions)
{
    struct rank_list world = {0};
    for (uint32_t rank = 0; rank < definitions->run->source->world_size; rank++)
        append(definitions, &world, rank);
    write_group(definitions, LOCATIONS_GROUP, &world);
    write_group(definitions, WORLD_GROUP, &world);
    free(world.ranks);
    for (uint32_t i = 0; i < definitions->communicators.index.count; i++)
        group_of_members(definitions, &definitions->communicators.lists[i]);
    for (uint32_t i = 0; i < definitions->groups.index.count; i++)
        write_group(definitions, FIRST_OTHER_GROUP + i, &definitions->groups.lists[i]);
}

static OTF2_StringRef name_of(struct otf2_definitions *definitions, struct key_index_key key)
{
    return string_of(definitions, call_names_communicator(definitions->run->names, key.first).text);
}

void otf2_definitions_finish(struct otf2_definitions *definitions, const uint64_t *record_counts)
{
    write_locations(definitions, record_counts);
    write_groups(definitions);
    const struct rank_lists *communicators = &definitions->communicators;
    for (uint32_t i = 0; i < communicators->index.count; i++)
        OTF2_GlobalDefWriter_WriteComm(definitions->writer, i,
                                       name_of(definitions, communicators->index.keys[i]),
                                       group_of_members(definitions, &communicators->lists[i]),
                                       OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
    for (uint32_t i = 0; i < definitions->windows.count; i++) {
        const struct key_index_key key = definitions->windows.keys[i];
        OTF2_GlobalDefWriter_WriteRmaWin(definitions->writer, i, name_of(definitions, key),
                                         (OTF2_CommRef)key.second, OTF2_RMA_WIN_FLAG_NONE);
    }
}

static void clear_lists(struct rank_lists *lists)
{
    for (uint32_t i = 0; i < lists->index.count; i++)
        free(lists->lists[i].ranks);
    free(lists->lists);
    key_index_clear(&lists->index);
}

void otf2_definitions_clear(struct otf2_definitions *definitions)
{
    json_decref(definitions->strings);
    json_decref(definitions->regions);
    json_decref(definitions->sources);
    free(definitions->sites);
    clear_lists(&definitions->communicators);
    clear_lists(&definitions->groups);
    key_index_clear(&definitions->memberships);
    key_index_clear(&definitions->windows);
}
