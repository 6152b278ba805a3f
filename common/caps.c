#include "common/caps.h"

#include "common/text.h"

#include <inttypes.h>

static int parse_limit(int (*parse)(const char *, uint64_t *, struct error *), const char *text,
                       uint64_t *limit, struct error *err)
{
    uint64_t value = 0;
    if (text_is_word(text, "none"))
        value = CAPS_NONE;
    else if (!text_is_word(text, "0") && parse(text, &value, err) != 0)
        return -1;
    if (value == 0)
        return error_set(err, "0 would collect nothing; for no limit, say 'none'");
    *limit = value;
    return 0;
}

int caps_parse_max_time(const char *text, uint64_t *ns, struct error *err)
{
    return parse_limit(units_parse_duration, text, ns, err);
}

int caps_parse_max_bytes(const char *text, uint64_t *bytes, struct error *err)
{
    return parse_limit(units_parse_size, text, bytes, err);
}

int caps_parse_start_after(const char *text, uint64_t *ns, struct error *err)
{
    uint64_t value = 0;
    if (!text_is_word(text, "0") && !text_is_word(text, "none") &&
        units_parse_duration(text, &value, err) != 0)
        return -1;
    *ns = value ? value : CAPS_NONE;
    return 0;
}

uint64_t caps_tighter(uint64_t a, uint64_t b)
{
    const uint64_t tighter = a && (!b || a < b) ? a : b;
    return tighter == CAPS_NONE ? 0 : tighter;
}

static uint64_t choose(uint64_t asked, uint64_t usual, uint64_t ceiling)
{
    return caps_tighter(asked ? asked : usual, ceiling);
}

struct caps caps_in_force(const struct caps *asked, const struct caps_policy *policy)
{
    const struct caps *usual = &policy->defaults;
    return (struct caps){
        .max_time_ns = choose(asked->max_time_ns, usual->max_time_ns, policy->ceiling_time_ns),
        .max_bytes = choose(asked->max_bytes, usual->max_bytes, policy->ceiling_bytes),
        .start_after_ns = choose(asked->start_after_ns, usual->start_after_ns, 0)};
}

void caps_describe_shortfall(struct error *message, uint64_t max_bytes, uint64_t ranks,
                             uint64_t rank_bytes)
{
    error_describe(
        message,
        "--max-bytes of %s is too small for the totals of %s rank%s; give at least %" PRIu64 "kB",
        units_size((double)max_bytes).text, units_count(ranks).text, ranks == 1 ? "" : "s",
        (ranks * rank_bytes + 999) / 1000);
}
