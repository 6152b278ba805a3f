#include "client/aggctl/text/field.h"

#include "common/text.h"
#include "common/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

json_t *field_get(const json_t *object, const char *key)
{
    const size_t length = strcspn(key, ".");
    json_t *value = json_object_getn(object, key, length);
    if (key[length])
        return field_get(value, key + length + 1);
    return json_is_null(value) ? NULL : value;
}

const char *field_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(field_get(object, key));
    return text ? text : "";
}

static uint64_t count_of(const json_t *value)
{
    if (json_is_integer(value))
        return (uint64_t)json_integer_value(value);
    const double real = json_real_value(value);
    return real > 0 && real < 0x1p64 ? (uint64_t)real : 0;
}

uint64_t field_count(const json_t *object, const char *key)
{
    return count_of(field_get(object, key));
}

static struct quantity date_of(time_t unix_s)
{
    struct quantity date = {"-"};
    struct tm local;
    if (localtime_r(&unix_s, &local))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M", &local);
    return date;
}

/* Padded, so that the numbers of a column line up whatever their units. */
static struct quantity binary_size_of(uint64_t bytes)
{
    enum { KIBI_BITS = 10 };
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >> KIBI_BITS; bytes >>= KIBI_BITS)
        unit++;
    struct quantity size;
    snprintf(size.text, sizeof size.text, "%4" PRIu64 " %s", bytes, units[unit]);
    return size;
}

static struct quantity quantity_of(const json_t *value, enum unit unit)
{
    const double number = json_number_value(value);
    struct quantity out;
    switch (unit) {
    case UNIT_COUNT:
        return units_count(count_of(value));
    case UNIT_BYTES:
        return units_size(number);
    case UNIT_BINARY_BYTES:
        return binary_size_of(count_of(value));
    case UNIT_RATE:
        return units_rate(number);
    case UNIT_DATE:
        return date_of((time_t)count_of(value));
    case UNIT_SECONDS:
    case UNIT_RANK_SECONDS:
        snprintf(out.text, sizeof out.text, "%s%.30s", number < 0 ? "-" : "",
                 units_duration(fabs(number)).text);
        return out;
    case UNIT_PERCENT:
        snprintf(out.text, sizeof out.text, "%.1f%%", number);
        return out;
    case UNIT_RATIO:
        snprintf(out.text, sizeof out.text, "%.2f", number);
        return out;
    default:
        snprintf(out.text, sizeof out.text, "%.0f", number);
        return out;
    }
}

struct shown field_show(const json_t *object, const char *key, enum unit unit)
{
    return value_show(field_get(object, key), unit);
}

struct shown value_show(const json_t *value, enum unit unit)
{
    struct shown shown = {"-"};
    if (json_string_length(value) > 0)
        text_to_terminal(json_string_value(value), shown.text, sizeof shown.text);
    else if (json_is_boolean(value))
        snprintf(shown.text, sizeof shown.text, "%s", json_is_true(value) ? "yes" : "no");
    else if (json_is_number(value))
        snprintf(shown.text, sizeof shown.text, "%s", quantity_of(value, unit).text);
    return shown;
}
