#include "common/ranklist.h"

#include "common/text.h"

#include <string.h>

static const char *read_rank(const char *text, uint32_t *rank)
{
    text = text_skip_space(text);
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 9)
        return NULL;
    *rank = 0;
    for (size_t i = 0; i < digits; i++)
        *rank = *rank * 10 + (uint32_t)(text[i] - '0');
    return text_skip_space(text + digits);
}

int ranklist_parse(struct ranklist *list, const char *text, struct error *err)
{
    list->count = 0;
    for (const char *rest = text;; rest++) {
        uint32_t first = 0;
        rest = read_rank(rest, &first);
        uint32_t last = first;
        if (rest && *rest == '-')
            rest = read_rank(rest + 1, &last);
        if (!rest || (*rest && *rest != ',') || last < first)
            return error_set(err, "'%.40s' is not a list of ranks such as 0-15,35", text);
        if (list->count == RANKLIST_MAX_RANGES)
            return error_set(err, "a list of ranks may have at most %d ranges",
                             RANKLIST_MAX_RANGES);
        list->ranges[list->count].first = first;
        list->ranges[list->count++].last = last;
        if (!*rest)
            return 0;
    }
}

int ranklist_parse_choice(struct ranklist *list, const char *text, struct error *err)
{
    return ranklist_parse(list, text_is_word(text, "all") ? "0-999999999" : text, err);
}

bool ranklist_has(const struct ranklist *list, uint32_t rank)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (rank >= list->ranges[i].first && rank <= list->ranges[i].last)
            return true;
    return false;
}

uint32_t ranklist_next(const struct ranklist *list, uint32_t from)
{
    uint32_t next = UINT32_MAX;
    for (uint32_t i = 0; i < list->count; i++) {
        const uint32_t first = list->ranges[i].first > from ? list->ranges[i].first : from;
        if (first <= list->ranges[i].last && first < next)
            next = first;
    }
    return next;
}

uint32_t ranklist_count(const struct ranklist *list, uint32_t world_size)
{
    uint32_t count = 0;
    for (uint32_t first = ranklist_next(list, 0); first < world_size;) {
        uint32_t end = first;
        for (uint32_t i = 0; i < list->count; i++)
            if (list->ranges[i].first <= first && list->ranges[i].last >= end)
                end = list->ranges[i].last + 1;
        count += (end < world_size ? end : world_size) - first;
        first = ranklist_next(list, end);
    }
    return count;
}
