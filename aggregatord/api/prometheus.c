#include "aggregatord/api/prometheus.h"

#include <math.h>
#include <string.h>

#define PREFIX "mpiwatch_"
#define LARGEST_EXACT 0x1p53

void prometheus_begin_family(struct prometheus_page *page, const char *name, const char *help)
{
    if (!page->text)
        page->text = sqlite3_str_new(NULL);
    const char *ending = strrchr(name, '_');
    sqlite3_str_appendf(page->text, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help,
                        name, ending && strcmp(ending, "_total") == 0 ? "counter" : "gauge");
    page->family = name;
}

/* No more is escaped than the format asks, so that different texts stay different series. */
static void append_escaped(sqlite3_str *text, const char *value)
{
    for (;; value++) {
        const size_t plain = strcspn(value, "\\\"\n");
        sqlite3_str_append(text, value, (int)plain);
        value += plain;
        if (!*value)
            return;
        sqlite3_str_appendf(text, "\\%c", *value == '\n' ? 'n' : *value);
    }
}

void prometheus_add(struct prometheus_page *page, const char *const *labels, double value)
{
    if (!isfinite(value))
        return;
    sqlite3_str *text = page->text;
    sqlite3_str_appendall(text, PREFIX);
    sqlite3_str_appendall(text, page->family);
    for (const char *const *label = labels; label && *label; label += 2) {
        sqlite3_str_appendall(text, label == labels ? "{" : ",");
        sqlite3_str_appendall(text, label[0]);
        sqlite3_str_appendall(text, "=\"");
        append_escaped(text, label[1]);
        sqlite3_str_appendall(text, label[2] ? "\"" : "\"}");
    }
    if (value == floor(value) && fabs(value) < LARGEST_EXACT)
        sqlite3_str_appendf(text, " %lld\n", (long long)value);
    else
        sqlite3_str_appendf(text, " %.16g\n", value);
}

json_t *prometheus_finish(struct prometheus_page *page)
{
    const size_t length = (size_t)sqlite3_str_length(page->text);
    char *text = sqlite3_str_finish(page->text);
    json_t *string = text ? json_stringn_nocheck(text, length) : NULL;
    sqlite3_free(text);
    *page = (struct prometheus_page){0};
    return string;
}
