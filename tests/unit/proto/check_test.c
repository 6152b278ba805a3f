#include "proto/check.h"

#include <criterion/criterion.h>
#include <string.h>

static const char *refusal_of(Wire__Record *record)
{
    static struct error err;
    return check_record(&(struct frame_header){.kind = FRAME_DETAIL}, record, &err) ? err.text : "";
}

static void *table_of(const ProtobufCMessageDescriptor *type, size_t rows)
{
    static _Alignas(uint64_t) char room[16][1024];
    static const uint64_t zeros[2];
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
