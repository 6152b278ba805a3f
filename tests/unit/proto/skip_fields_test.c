#include "proto/skip_fields.h"

#include <criterion/criterion.h>
#include <string.h>
#include <wire.pb-c.h>

enum { ROWS = 200, ROOM = 2048 };

static size_t skip_all(uint8_t *bytes, size_t size)
{
    return skip_fields(&wire__record__descriptor, &wire__breakdowns__descriptor, bytes, size);
}

static size_t pack_record(uint8_t *bytes)
{
    static uint64_t calls[ROWS];
    Wire__Breakdown table = WIRE__BREAKDOWN__INIT;
    table.n_calls = ROWS;
    table.calls = calls;
    Wire__Breakdowns tables = WIRE__BREAKDOWNS__INIT;
    tables.by_size = &table;
    Wire__Region region = WIRE__REGION__INIT;
    region.number = 7;
    region.breakdowns = &tables;
    Wire__Detail detail = WIRE__DETAIL__INIT;
    detail.n_regions = 2;
    detail.regions = (Wire__Region *[]){&region, &region};
    detail.breakdowns = &tables;
    Wire__Record record = WIRE__RECORD__INIT;
    record.age_ns = 1000;
    record.detail = &detail;
    record.timelines_before = 5;
    return wire__record__pack(&record, bytes);
}

Test(skip_fields, tables_go_at_every_depth_and_the_rest_stays)
{
    uint8_t bytes[ROOM];
    const size_t size = skip_all(bytes, pack_record(bytes));
    Wire__Record *record = wire__record__unpack(NULL, size, bytes);
    cr_assert(record && record->age_ns == 1000 && record->timelines_before == 5);
    cr_assert(record->detail->n_regions == 2 && !record->detail->breakdowns);
    cr_assert(record->detail->regions[1]->number == 7 && !record->detail->regions[1]->breakdowns);
    wire__record__free_unpacked(record, NULL);
}

Test(skip_fields, a_message_cut_inside_a_field_stays_as_it_is)
{
    uint8_t whole[ROOM], bytes[ROOM];
    const size_t size = pack_record(whole);
    for (size_t cut = 0; cut < size - 2; cut++) {
        memcpy(bytes, whole, size);
        cr_assert_eq(skip_all(bytes, cut), cut);
        cr_assert_arr_eq(bytes, whole, size);
    }
}
