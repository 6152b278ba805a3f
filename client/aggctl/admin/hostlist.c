#include "client/aggctl/admin/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
#define SEPARATORS ", \t\r\n"

enum { MOST_DIGITS = 18 };

struct range {
    uint64_t first, last;
    int width;
};

struct expansion {
    json_t *names;
    char name[HOSTLIST_NAME_BYTES];
    struct error *err;
};

static bool take_number(const char **text, uint64_t *number, int *width)
{
    *text += strspn(*text, " ");
    const size_t digits = strspn(*text, DIGITS);
    if (digits == 0 || digits > MOST_DIGITS)
        return false;
    *number = strtoull(*text, NULL, 10);
    *width = (int)digits;
    *text += digits + strspn(*text + digits, " ");
    return true;
}

/* Leaves *text at the comma or bracket after the range. */
static int take_range(const char **text, struct range *range, struct error *err)
{
    const char *start = *text;
    bool sound = take_number(text, &range->first, &range->width);
    range->last = range->first;
    if (sound && **text == '-') {
        ++*text;
        sound = take_number(text, &range->last, &(int){0});
    }
    const int length = (int)strcspn(start, ",]");
    if (!sound || (**text != ',' && **text != ']'))
        return error_set(err, "'%.*s' is not a number or a range, as in node[001-200,300]", length,
                         start);
    if (range->last < range->first)
        return error_set(err, "the range '%.*s' runs backwards", length, start);
    return 0;
}

static int add_name(struct expansion *expansion, size_t length)
{
    if (json_array_size(expansion->names) == HOSTLIST_MOST_NAMES)
        return error_set(expansion->err, "it has over %d names", HOSTLIST_MOST_NAMES);
    return json_array_append_new(expansion->names, json_stringn(expansion->name, length)) == 0
               ? 0
               : error_set(expansion->err, "out of memory");
}

/* Adds every ending that `rest` gives to the first `used` bytes of the name. Returns where the
 * entry ends, or NULL. */
static const char *expand(struct expansion *expansion, size_t used, const char *rest)
{
    struct error *err = expansion->err;
    const size_t plain = strspn(rest, NAME_CHARACTERS);
    if (used + plain >= HOSTLIST_NAME_BYTES) {
        error_describe(err, "a name is over %d bytes", HOSTLIST_NAME_BYTES - 1);
        return NULL;
    }
    memcpy(expansion->name + used, rest, plain);
    used += plain;
    rest += plain;
    if (!*rest || strchr(SEPARATORS, *rest))
        return add_name(expansion, used) == 0 ? rest : NULL;
    const char *closing = strchr(rest, ']');
    if (*rest != '[' || !closing) {
        error_describe(err,
                       *rest == '[' ? "the bracket of '%.40s' is not closed"
                                    : "'%.40s' cannot be part of a host's name",
                       rest);
        return NULL;
    }
    const char *end = NULL;
    while (rest++ != closing) {
        struct range range = {0};
        if (take_range(&rest, &range, err) != 0)
            return NULL;
        for (uint64_t number = range.first; number <= range.last; number++) {
            const int digits = snprintf(expansion->name + used, HOSTLIST_NAME_BYTES - used,
                                        "%0*" PRIu64, range.width, number);
            end = expand(expansion, used + (size_t)digits, closing + 1);
            if (!end)
                return NULL;
        }
    }
    return end;
}

json_t *hostlist_expand(const char *list, struct error *err)
{
    struct expansion expansion = {.names = json_array(), .err = err};
    while (list && *(list += strspn(list, SEPARATORS)))
        list = expand(&expansion, 0, list);
    if (list && json_array_size(expansion.names) > 0)
        return expansion.names;
    if (list)
        error_describe(err, "it names no host");
    json_decref(expansion.names);
    return NULL;
}

/* Folding goes from the right, a number at a time: entries that differ only in that number
 * become one. */
struct entry {
    char *text;
    size_t start, end; /* of the number in hand; both 0 if none is left */
};

/* Moves to the number on the left of the current one. False if there is none. */
static bool find_next_number(struct entry *entry)
{
    size_t at = entry->start;
    while (at > 0 && !isdigit((unsigned char)entry->text[at - 1]))
        at--;
    entry->end = at;
    while (at > 0 && entry->end - at < MOST_DIGITS && isdigit((unsigned char)entry->text[at - 1]))
        at--;
    entry->start = at;
    return entry->end > 0;
}

static int width_of(const struct entry *entry)
{
    return (int)(entry->end - entry->start);
}

static int compare_surroundings(const struct entry *a, const struct entry *b)
{
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (!a->end != !b->end)
        return a->end ? 1 : -1;
    const int order = strncmp(a->text, b->text, a->start);
    return order ? order : strcmp(a->text + a->end, b->text + b->end);
}

static int compare_for_folding(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = compare_surroundings(a, b);
    if (order == 0)
        order = width_of(a) - width_of(b);
    return order ? order : strcmp(a->text, b->text);
}

static int compare_for_reading(const void *left, const void *right)
{
    return strverscmp(((const struct entry *)left)->text, ((const struct entry *)right)->text);
}

static uint64_t number_of(const struct entry *entry)
{
    uint64_t number = 0;
    for (size_t i = entry->start; i < entry->end; i++)
        number = 10 * number + (uint64_t)(entry->text[i] - '0');
    return number;
}

/* Whether a range whose numbers are padded to `width` can go on from `last` to `next`. */
static bool continues(int width, const struct entry *last, const struct entry *next)
{
    return strcmp(last->text, next->text) == 0 ||
           (number_of(next) == number_of(last) + 1 &&
            snprintf(NULL, 0, "%0*" PRIu64, width, number_of(next)) == width_of(next));
}

static void print_ranges(FILE *out, const struct entry *entries, const struct entry *end)
{
    for (const struct entry *first = entries, *last; first < end; first = last + 1) {
        for (last = first; last + 1 < end && continues(width_of(first), last, last + 1);)
            last++;
        fprintf(out, "%c%.*s", first == entries ? '[' : ',', width_of(first),
                first->text + first->start);
        if (number_of(last) != number_of(first))
            fprintf(out, "-%.*s", width_of(last), last->text + last->start);
    }
    fputc(']', out);
}

static bool close_text(FILE *out)
{
    const bool written = !ferror(out);
    return fclose(out) == 0 && written;
}

/* Slurm 22.05 takes nothing after the last bracket, so a closing number gets its own. */
static void print_ending(FILE *out, const char *ending)
{
    const size_t length = strlen(ending);
    size_t plain = length;
    while (plain > 0 && length - plain < MOST_DIGITS && isdigit((unsigned char)ending[plain - 1]))
        plain--;
    fwrite(ending, 1, plain, out);
    if (plain < length)
        fprintf(out, "[%s]", ending + plain);
}

/* Rewrites the first entry to hold the numbers of all entries up to `end`. */
static bool merge(struct entry *first, const struct entry *end)
{
    if (strcmp(first->text, end[-1].text) == 0)
        return true;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return false;
    fwrite(first->text, 1, first->start, out);
    print_ranges(out, first, end);
    print_ending(out, first->text + first->end);
    const bool merged = close_text(out);
    free(first->text);
    first->text = text;
    return merged;
}

static bool fold_number(struct entry *entries, size_t *count)
{
    qsort(entries, *count, sizeof *entries, compare_for_folding);
    bool merged = true;
    size_t kept = 0;
    for (size_t first = 0, end; first < *count; first = end) {
        for (end = first + 1;
             end < *count && compare_surroundings(&entries[first], &entries[end]) == 0;)
            end++;
        merged &= merge(&entries[first], &entries[end]);
        for (size_t i = first + 1; i < end; i++)
            free(entries[i].text);
        entries[kept++] = entries[first];
    }
    *count = kept;
    return merged;
}

static json_t *join(struct entry *entries, size_t count)
{
    qsort(entries, count, sizeof *entries, compare_for_reading);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t i = 0; out && i < count; i++)
        fprintf(out, "%s%s", i ? "," : "", entries[i].text);
    json_t *list = out && close_text(out) ? json_string(text) : NULL;
    free(text);
    return list;
}

json_t *hostlist_fold(const json_t *names)
{
    struct entry *entries = calloc(json_array_size(names) + 1, sizeof *entries);
    size_t count = 0;
    bool sound = entries != NULL;
    for (; sound && count < json_array_size(names); count++) {
        const json_t *name = json_array_get(names, count);
        entries[count] =
            (struct entry){strdup(json_string_value(name)), json_string_length(name), 0};
        sound = entries[count].text != NULL;
    }
    for (bool numbers_left = true; sound && numbers_left;) {
        numbers_left = false;
        for (size_t i = 0; i < count; i++)
            numbers_left |= find_next_number(&entries[i]);
        sound = fold_number(entries, &count);
    }
    json_t *list = sound ? join(entries, count) : NULL;
    for (size_t i = 0; i < count; i++)
        free(entries[i].text);
    free(entries);
    return list;
}
