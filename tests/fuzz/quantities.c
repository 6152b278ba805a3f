/* Durations, sizes and counts: what is accepted means the same when it is written out again. */
#include "common/caps.h"
#include "tests/fuzz/support/input.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef int parser(const char *text, uint64_t *value, struct error *err);

static bool parse(parser *read, const char *text, uint64_t *value)
{
    struct error err = {""};
    return fuzz_accepted(read(text, value, &err) == 0, &err);
}

static void check_reads_as(parser *read, const char *text, uint64_t value, double tolerance)
{
    uint64_t again = 0;
    REQUIRE(parse(read, text, &again) &&
                fabs((double)again - (double)value) <= tolerance * (double)value,
            "'%s' is %" PRIu64 ", not %" PRIu64, text, again, value);
}

/* But for the m of minutes, whose capital could be months. */
static void check_letter_case(parser *read, char *text, uint64_t value)
{
    for (char *c = text; *c; c++)
        if (read != units_parse_duration || *c != 'm' || isalpha((unsigned char)c[1]))
            *c = (char)toupper((unsigned char)*c);
    check_reads_as(read, text, value, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = input_text((struct input){data, size});
    uint64_t value;
    /* What we show has three digits, or whole hours after days. */
    if (parse(units_parse_duration, text, &value)) {
        REQUIRE(value <= INT64_MAX / 2, "'%s' leaves no room to add", text);
        if (value >= NS_PER_MS && value < INT64_MAX / 3)
            check_reads_as(units_parse_duration, units_duration((double)value / 1e9).text, value,
                           0.011);
        check_letter_case(units_parse_duration, text, value);
    }
    if (parse(units_parse_size, text, &value)) {
        REQUIRE(value <= INT64_MAX / 2, "'%s' leaves no room to add", text);
        if ((double)value < 999e15)
            check_reads_as(units_parse_size, units_size((double)value).text, value, 0.0051);
        check_letter_case(units_parse_size, text, value);
    }
    if (parse(units_parse_count, text, &value))
        REQUIRE(value == strtoull(text, NULL, 10), "'%s' is read as %" PRIu64, text, value);
    parser *const limits[] = {caps_parse_max_time, caps_parse_max_bytes};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        REQUIRE(!parse(limits[i], text, &value) || value > 0, "'%s' is a limit of 0", text);
    parse(caps_parse_start_after, text, &value);
    free(text);
    return 0;
}
