#include "common/ranklist.h"
#include "common/units.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

static struct error err;

Test(units, durations_read_as_typed)
{
    static const struct {
        const char *text;
        uint64_t ms;
    } cases[] = {
        {"90s", 90000},
        {"1.5h", 5400000},
        {"1h30m", 5400000},
        {" 1 H 30 Min\r\n", 5400000},
        {"30d", 2592000000},
        {"01:00:00", 3600000},
        {"2-00:00:00", 172800000},
        {"250ms", 250},
        {".5s", 500},
        {"12m", 720000},
        {"12 MIN", 720000},
        {"1H30M", 5400000},
        {"2M30S", 150000},
        {"1d12m", 87120000},
        {"1y", 31536000000},
        {"12mo", 31536000000},
        {"6 Months", 15768000000},
        {"1 year 6 MO\r\n", 47304000000},
        {"2 yrs", 63072000000},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t ns = 0;
        cr_assert_eq(units_parse_duration(cases[i].text, &ns, &err), 0, "%s", err.text);
        cr_assert_eq(ns, cases[i].ms * NS_PER_MS, "%s", cases[i].text);
    }
}

Test(units, unclear_durations_are_refused)
{
    static const char *const cases[] = {"",   "60",    "-1s",     "1,5h", "1h30",
                                        "1x", "01:30", "1:2:3:4", "1e3s", "99999999999999d"};
    uint64_t ns;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_assert_eq(units_parse_duration(cases[i], &ns, &err), -1, "%s", cases[i]);
    units_parse_duration("60", &ns, &err);
    cr_assert(strstr(err.text, "needs a unit"));
}

Test(units, an_m_that_may_be_minutes_or_months_is_refused)
{
    static const char *const cases[] = {"12M",  " 12 M\r\n", "1.5M", "1Y6M",
                                        "1y6m", "6m2w",      "1M2H", "1m15d"};
    uint64_t ns;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cr_assert_eq(units_parse_duration(cases[i], &ns, &err), -1, "%s", cases[i]);
        cr_assert(strstr(err.text, "minutes or months"), "%s", err.text);
    }
    cr_assert_eq(units_parse_long_duration("12m", &ns, &err), -1);
    cr_assert_eq(units_parse_long_duration("1h30m", &ns, &err), 0);
    cr_assert_eq(ns, 5400 * NS_PER_S);
}

Test(units, sizes_read_as_typed)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"4096B", 4096},   {"500M", 500000000},        {"100gb", 100000000000},
        {"64 KIB", 65536}, {"1.5 TiB", 1649267441664},
    };
    uint64_t bytes = 0;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cr_assert_eq(units_parse_size(cases[i].text, &bytes, &err), 0, "%s", err.text);
        cr_assert_eq(bytes, cases[i].bytes, "%s", cases[i].text);
    }
    cr_assert_eq(units_parse_size("100", &bytes, &err), -1);
    cr_assert_eq(units_parse_size("1G1M", &bytes, &err), -1);
    cr_assert_eq(units_parse_size("9000PB", &bytes, &err), -1);
}

Test(units, figures_round_into_the_next_unit)
{
    cr_assert_str_eq(units_size(999).text, "999 B");
    cr_assert_str_eq(units_size(999999).text, "1.00 MB");
    cr_assert_str_eq(units_size(60100000).text, "60.1 MB");
    cr_assert_str_eq(units_rate(1.25e9).text, "1.25 GB/s");
    cr_assert_str_eq(units_duration(0.99999).text, "1.00 s");
    cr_assert_str_eq(units_duration(185).text, "3m 05s");
    cr_assert_str_eq(units_duration(3599.7).text, "1h 00m");
    cr_assert_str_eq(units_duration(200000).text, "2d 08h");
    cr_assert_str_eq(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

Test(units, a_shown_size_reads_back_within_its_rounding)
{
    srand48(1);
    for (int i = 0; i < 2000; i++) {
        const uint64_t bytes = (uint64_t)lrand48() << (lrand48() % 24) >> (lrand48() % 30);
        uint64_t read = 0;
        cr_assert_eq(units_parse_size(units_size((double)bytes).text, &read, &err), 0);
        cr_assert_float_eq((double)read, (double)bytes, 0.005 * (double)bytes);
    }
}

Test(ranklist, holds_what_was_listed)
{
    struct ranklist list;
    cr_assert_eq(ranklist_parse(&list, " 0 - 15, 35\r\n", &err), 0);
    for (uint32_t rank = 0; rank < 40; rank++)
        cr_assert_eq(ranklist_has(&list, rank), rank <= 15 || rank == 35);
    static const char *const bad[] = {"", "3-1", "1,", "1 2", "-1", "a", "1-", "99999999999"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        cr_assert_eq(ranklist_parse(&list, bad[i], &err), -1, "%s", bad[i]);
}

Test(units, a_long_count_keeps_every_digit)
{
    uint64_t count;
    struct error err;
    cr_assert_eq(units_parse_count(" 12345678901234567 ", &count, &err), 0);
    cr_assert_eq(count, UINT64_C(12345678901234567));
}
