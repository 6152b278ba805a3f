/* The hook parses with these too, so the parsers use no locale, heap or floating point. */
#include "common/units.h"

#include "common/text.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Leaves room to add two results, and to hold one in a signed integer. */
#define LARGEST_VALUE UINT64_C(4000000000000000000)
#define FRACTION_PARTS UINT64_C(1000000000000000000)

#define KILO UINT64_C(1000)
#define KIBI UINT64_C(1024)
#define NS_PER_DAY (86400 * NS_PER_S)

struct unit {
    const char *names; /* each between spaces */
    uint64_t scale;
};

enum time_unit { MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS, WEEKS, MONTHS, YEARS, NO_TIME_UNIT };

static const struct unit time_units[] = {
    [MILLISECONDS] = {" ms ", NS_PER_MS},
    [SECONDS] = {" s sec secs second seconds ", NS_PER_S},
    [MINUTES] = {" m min mins minute minutes ", 60 * NS_PER_S},
    [HOURS] = {" h hr hrs hour hours ", 3600 * NS_PER_S},
    [DAYS] = {" d day days ", NS_PER_DAY},
    [WEEKS] = {" w wk wks week weeks ", 7 * NS_PER_DAY},
    [MONTHS] = {" mo mos mon mth mths month months ", 365 * NS_PER_DAY / 12},
    [YEARS] = {" y yr yrs year years ", 365 * NS_PER_DAY},
    [NO_TIME_UNIT] = {NULL, 0},
};

static const struct unit size_units[] = {
    {" b byte bytes ", 1},
    {" k kb ", KILO},
    {" m mb ", 1000 * KILO},
    {" g gb ", 1000000 * KILO},
    {" t tb ", 1000000000 * KILO},
    {" p pb ", 1000000000000 * KILO},
    {" ki kib ", KIBI},
    {" mi mib ", KIBI << 10},
    {" gi gib ", KIBI << 20},
    {" ti tib ", KIBI << 30},
    {" pi pib ", KIBI << 40},
    {NULL, 0},
};

/* a * b + c, saturating. */
static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c)
{
    const unsigned __int128 value = (unsigned __int128)a * b + c;
    return value > LARGEST_VALUE ? LARGEST_VALUE + 1 : (uint64_t)value;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The readers return what follows, or NULL if it is not there or `text` is NULL. */
static const char *read_digits(const char *text, uint64_t *value)
{
    if (!text || !is_digit(*text))
        return NULL;
    for (*value = 0; is_digit(*text); text++)
        *value = multiply_add(*value, 10, (uint64_t)(*text - '0'));
    return text;
}

struct decimal {
    uint64_t whole;
    uint64_t fraction; /* of FRACTION_PARTS */
};

static const char *read_decimal(const char *text, struct decimal *number)
{
    *number = (struct decimal){0};
    if (*text != '.')
        text = read_digits(text, &number->whole);
    if (!text || *text != '.')
        return text;
    if (!is_digit(*++text))
        return NULL;
    for (uint64_t place = FRACTION_PARTS / 10; is_digit(*text); text++, place /= 10)
        number->fraction += place * (uint64_t)(*text - '0');
    return text;
}

static uint64_t rounded_product(struct decimal number, uint64_t scale)
{
    const unsigned __int128 parts = (unsigned __int128)number.fraction * scale + FRACTION_PARTS / 2;
    return multiply_add(number.whole, scale, (uint64_t)(parts / FRACTION_PARTS));
}

struct term {
    uint64_t value;
    size_t unit;
    char letter; /* as typed, if that is all of the unit's name */
};

static const char *read_term(const char *text, const struct unit *units, struct term *term)
{
    struct decimal number;
    text = read_decimal(text, &number);
    if (!text)
        return NULL;
    char name[16] = " ";
    size_t length = 1;
    for (text = text_skip_space(text); (*text | 0x20) >= 'a' && (*text | 0x20) <= 'z'; text++)
        if (length < sizeof name - 2)
            name[length++] = (char)(*text | 0x20);
    name[length] = ' ';
    term->letter = (char)(length == 2 ? text[-1] : '\0');
    for (term->unit = 0; units[term->unit].names; term->unit++)
        if (strstr(units[term->unit].names, name)) {
            term->value = rounded_product(number, units[term->unit].scale);
            return text_skip_space(text);
        }
    return NULL;
}

/* People write m and M for months too. The neighbouring terms may show that minutes are meant, as
 * in 1H30M, or suggest months, as in 1y6m. Otherwise the unit is ambiguous if it is among
 * `doubtful`. */
static bool may_be_months(size_t before, const struct term *term, size_t after,
                          const char *doubtful)
{
    if (term->unit != MINUTES || !term->letter || before == HOURS || after == SECONDS)
        return false;
    return before == YEARS || after == WEEKS || after == DAYS || strchr(doubtful, term->letter);
}

static const char *read_terms(const char *text, const char *doubtful, uint64_t *ns, bool *unclear)
{
    size_t before = NO_TIME_UNIT;
    struct term term = {.unit = NO_TIME_UNIT};
    do {
        struct term next;
        text = read_term(text, time_units, &next);
        if (!text)
            return NULL;
        *unclear |= may_be_months(before, &term, next.unit, doubtful);
        *ns = multiply_add(*ns, 1, next.value);
        before = term.unit;
        term = next;
    } while (*text);
    *unclear |= may_be_months(before, &term, NO_TIME_UNIT, doubtful);
    return text;
}

static const char *read_after(const char *text, char mark, uint64_t *value)
{
    return text && *text == mark ? read_digits(text + 1, value) : NULL;
}

/* Only [DAYS-]HH:MM:SS. Slurm reads 01:30 as a minute and a half; many people would not. */
static const char *read_clock_time(const char *text, uint64_t *ns)
{
    uint64_t days = 0;
    uint64_t hours = 0;
    uint64_t minutes = 0;
    uint64_t seconds = 0;
    if (strchr(text, '-'))
        text = read_after(read_digits(text, &days), '-', &hours);
    else
        text = read_digits(text, &hours);
    text = read_after(read_after(text, ':', &minutes), ':', &seconds);
    minutes = multiply_add(multiply_add(days, 24, hours), 60, minutes);
    *ns = multiply_add(multiply_add(minutes, 60, seconds), NS_PER_S, 0);
    return text ? text_skip_space(text) : NULL;
}

static bool is_bare_number(const char *text)
{
    struct decimal number;
    text = read_decimal(text_skip_space(text), &number);
    return text && *text_skip_space(text) == '\0';
}

static int give_value(const char *text, uint64_t value, uint64_t *out, struct error *err)
{
    if (value > LARGEST_VALUE)
        return error_set(err, "'%.40s' is too large", text);
    *out = value;
    return 0;
}

static int parse_duration(const char *text, const char *doubtful, uint64_t *ns, struct error *err)
{
    if (is_bare_number(text))
        return error_set(err, "'%.40s' needs a unit, as in 90s, 10min, 1.5h, 30d or 6mo", text);
    uint64_t total = 0;
    bool unclear = false;
    const char *rest = text_skip_space(text);
    rest = strchr(rest, ':') ? read_clock_time(rest, &total)
                             : read_terms(rest, doubtful, &total, &unclear);
    if (!rest || *rest)
        return error_set(
            err, "'%.40s' is not a duration such as 90s, 1h30m, 30d, 6mo, 1y or 01:00:00", text);
    if (unclear)
        return error_set(err, "'%.40s' could mean minutes or months; write min or mo", text);
    return give_value(text, total, ns, err);
}

int units_parse_duration(const char *text, uint64_t *ns, struct error *err)
{
    return parse_duration(text, "M", ns, err);
}

int units_parse_long_duration(const char *text, uint64_t *ns, struct error *err)
{
    return parse_duration(text, "Mm", ns, err);
}

int units_parse_size(const char *text, uint64_t *bytes, struct error *err)
{
    if (is_bare_number(text))
        return error_set(err, "'%.40s' needs a unit, as in 4096B, 500M or 100G", text);
    struct term term;
    const char *rest = read_term(text_skip_space(text), size_units, &term);
    if (!rest || *rest)
        return error_set(err, "'%.40s' is not a size such as 4096B, 500M, 100GB or 1.5TiB", text);
    return give_value(text, term.value, bytes, err);
}

int units_parse_count(const char *text, uint64_t *count, struct error *err)
{
    uint64_t value;
    const char *rest = read_digits(text_skip_space(text), &value);
    if (!rest || *text_skip_space(rest))
        return error_set(err, "'%.40s' is not a whole number of 0 or more", text);
    return give_value(text, value, count, err);
}

/* Three significant digits, in the largest of `names` (each 1000 times the last) that fits. */
static struct quantity scaled(double value, const char *const *names, bool whole_first,
                              const char *suffix)
{
    size_t step = 0;
    for (; value >= 999.5 && names[step + 1]; step++)
        value /= 1000;
    const int decimals = (whole_first && step == 0) || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct quantity out;
    snprintf(out.text, sizeof out.text, "%.*f %s%s", decimals, value, names[step], suffix);
    return out;
}

struct quantity units_duration(double seconds)
{
    static const char *const names[] = {"ns", "us", "ms", "s", NULL};
    struct quantity out = {"0 s"};
    if (!(seconds > 0))
        return out;
    if (seconds < 119.5 || seconds > (double)LARGEST_VALUE)
        return scaled(seconds * 1e9, names, true, "");
    const uint64_t whole = (uint64_t)(seconds + 0.5);
    const uint64_t minutes = (whole + 30) / 60;
    const uint64_t hours = (whole + 1800) / 3600;
    if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%" PRIu64 "m %02" PRIu64 "s", whole / 60, whole % 60);
    else if (hours < 48)
        snprintf(out.text, sizeof out.text, "%" PRIu64 "h %02" PRIu64 "m", minutes / 60,
                 minutes % 60);
    else
        snprintf(out.text, sizeof out.text, "%" PRIu64 "d %02" PRIu64 "h", hours / 24, hours % 24);
    return out;
}

struct quantity units_days(double seconds)
{
    const double days = seconds / 86400;
    if (!(days >= 2))
        return units_duration(seconds);
    struct quantity out;
    snprintf(out.text, sizeof out.text, days < 99.95 ? "%.3g days" : "%.0f days", days);
    return out;
}

static const char *const size_names[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB", NULL};

struct quantity units_size(double bytes)
{
    return scaled(bytes, size_names, true, "");
}

struct quantity units_rate(double bytes_per_s)
{
    return scaled(bytes_per_s, size_names, true, "/s");
}

struct quantity units_count(uint64_t count)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct quantity out = {{0}};
    size_t used = 0;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            out.text[used++] = ',';
        out.text[used++] = digits[i];
    }
    return out;
}
