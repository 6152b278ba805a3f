#include "proto/check.h"

#include "proto/function.h"
#include "proto/instant.h"

#include <criterion/criterion.h>
#include <string.h>

static const char *refusal_of(Wire__Record *record)
{
    static struct error err;
    return check_record(&(struct frame_header){.kind = FRAME_DETAIL}, record, &err) ? err.text : "";
}

static void *table_of(const ProtobufCMessageDescriptor *type, size_t rows)
{
    static _Alignas(uint64_t) char room[32][1024];
    static const uint64_t zeros[INSTANTS_MOST + 1];
    static const char *const texts[] = {"", ""};
    static size_t used;
    char *table = room[used++];
    protobuf_c_message_init(type, table);
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field < type->fields + type->n_fields; field++) {
        const void *column = field->type == PROTOBUF_C_TYPE_STRING ? (const void *)texts : zeros;
        memcpy(table + field->offset, &column, sizeof column);
        memcpy(table + field->quantifier_offset, &rows, sizeof rows);
    }
    return table;
}

static Wire__Launch launch = WIRE__LAUNCH__INIT;
static Wire__Detail detail = WIRE__DETAIL__INIT;
static Wire__Record record = WIRE__RECORD__INIT;

static void make_detail_of_one_rank(void)
{
    launch.job = launch.node = "1";
    launch.world_size = 1;
    detail.launch = &launch;
    detail.programs = table_of(&wire__programs__descriptor, 1);
    detail.members = table_of(&wire__members__descriptor, 1);
    detail.functions = table_of(&wire__functions__descriptor, 0);
    detail.peers = table_of(&wire__peers__descriptor, 0);
    detail.counters = table_of(&wire__counters__descriptor, 1);
    record.totals = table_of(&wire__totals__descriptor, 1);
    record.ports = table_of(&wire__ports__descriptor, 0);
    record.detail = &detail;
    cr_assert_str_empty(refusal_of(&record));
}

TestSuite(check, .init = make_detail_of_one_rank);

Test(check, each_counter_that_an_older_agent_lacks_may_be_empty_and_no_other)
{
    const ProtobufCMessageDescriptor *type = &wire__counters__descriptor;
    const uint32_t first =
        protobuf_c_message_descriptor_get_field_by_name(type, "others_rss_bytes")->id;
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field < type->fields + type->n_fields; field++) {
        size_t *rows = (size_t *)((char *)detail.counters + field->quantifier_offset);
        *rows = 0;
        cr_assert_eq(*refusal_of(&record) == '\0', field->id >= first, "%s", field->name);
        *rows = 2;
        cr_assert_str_not_empty(refusal_of(&record), "%s", field->name);
        *rows = 1;
    }
}

Test(check, the_columns_of_calls_in_progress_are_empty_together)
{
    Wire__Totals *totals = record.totals;
    totals->n_awaited_rank = 0;
    cr_assert_str_eq(refusal_of(&record), "Totals.awaited_rank does not have 1 rows");
    totals->n_in_module = 0;
    cr_assert_str_eq(refusal_of(&record), "Totals.in_offset does not have 0 rows");
    totals->n_in_offset = totals->n_in_communicator = totals->n_awaited = 0;
    cr_assert_str_empty(refusal_of(&record));
}

Test(check, an_enum_ends_at_its_last_value)
{
    uint32_t hardware = WIRE__HARDWARE__HARDWARE_FAILED;
    detail.counters->hardware = &hardware;
    cr_assert_str_empty(refusal_of(&record));
    hardware = (uint32_t)wire__hardware__descriptor.n_values;
    cr_assert(strstr(refusal_of(&record), "hardware"));
}

static void add_instants(size_t rows)
{
    detail.instant_ranks = table_of(&wire__instant_ranks__descriptor, 1);
    detail.instants = table_of(&wire__instants__descriptor, rows);
    detail.instant_peers = table_of(&wire__instant_peers__descriptor, 0);
    detail.instant_groups = table_of(&wire__instant_groups__descriptor, 0);
}

Test(check, the_tables_of_instants_come_together)
{
    add_instants(2);
    const Wire__Detail whole = detail;
    cr_assert_str_empty(refusal_of(&record));
    for (int absent = 0; absent < 3; absent++) {
        detail.instants = absent == 0 ? NULL : whole.instants;
        detail.instant_peers = absent == 1 ? NULL : whole.instant_peers;
        detail.instant_groups = absent == 2 ? NULL : whole.instant_groups;
        cr_expect_str_not_empty(refusal_of(&record));
    }
    detail = whole;
    detail.instant_ranks = table_of(&wire__instant_ranks__descriptor, 2);
    cr_expect_str_not_empty(refusal_of(&record));
}

Test(check, instants_that_would_be_read_out_of_range_are_refused)
{
    add_instants(2);
    const struct {
        uint32_t **column;
        uint32_t values[2];
        const char *words;
    } cases[] = {
        {&detail.instant_ranks->threshold, {INSTANT_RARITY_LIMIT}, "threshold"},
        {&detail.instants->member, {0, 1}, "member"},
        {&detail.instants->function, {0, FUNCTION_ID_LIMIT}, "function"},
        {&detail.instants->peers, {0, INSTANT_PEERS_MOST + 1}, "peers 65"},
        {&detail.instants->groups, {INSTANT_GROUPS_MOST + 1, 0}, "groups 17"},
        {&detail.instants->peers, {1, 0}, "do not match"},
        {&detail.instants->groups, {0, 1}, "do not match"},
        {&detail.instants->flags, {0, INSTANT_AS_NEXT}, "cannot share"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint32_t *sound = *cases[i].column, values[2] = {cases[i].values[0], cases[i].values[1]};
        *cases[i].column = values;
        cr_expect(strstr(refusal_of(&record), cases[i].words), "%s", refusal_of(&record));
        *cases[i].column = sound;
    }
}

Test(check, an_instant_that_shares_peers_has_none_of_its_own)
{
    static uint32_t flags[] = {INSTANT_AS_NEXT, 0}, peers[] = {0, 1};
    add_instants(2);
    detail.instant_peers = table_of(&wire__instant_peers__descriptor, 1);
    detail.instants->flags = flags;
    detail.instants->peers = peers;
    cr_assert_str_empty(refusal_of(&record));
    peers[0] = 1;
    peers[1] = 0;
    cr_assert(strstr(refusal_of(&record), "cannot share"));
}

Test(check, a_ranks_instants_are_adjacent_and_limited_in_number)
{
    static uint32_t ranks[] = {0, 1}, members[] = {1, 0};
    add_instants(INSTANTS_MOST);
    cr_assert_str_empty(refusal_of(&record));
    detail.instants = table_of(&wire__instants__descriptor, INSTANTS_MOST + 1);
    cr_assert(strstr(refusal_of(&record), "has over"));

    launch.world_size = 2;
    record.totals = table_of(&wire__totals__descriptor, 2);
    record.totals->rank = ranks;
    detail.counters = NULL;
    detail.members = table_of(&wire__members__descriptor, 2);
    detail.instant_ranks = table_of(&wire__instant_ranks__descriptor, 2);
    detail.instants = table_of(&wire__instants__descriptor, 2);
    detail.instants->member = members;
    cr_assert(strstr(refusal_of(&record), "do not ascend"), "%s", refusal_of(&record));
}
