#include "tests/fuzz/support/answers.h"

#include "aggregatord/analysis/compare/compare.h"
#include "aggregatord/store/runs/finished_run.h"
#include "aggregatord/store/runs/intake.h"
#include "aggregatord/store/runs/silence.h"
#include "aggregatord/store/sqlite/open.h"
#include "client/aggctl/views/compare_print.h"
#include "client/aggctl/views/hotspots.h"
#include "client/aggctl/views/view.h"
#include "common/text.h"
#include "tests/fuzz/support/samples.h"

#include <stdlib.h>
#include <string.h>

#define ROUNDING 1e-6

enum { ROWS_SHOWN = 5 };

static const struct {
    const char *key;
    double most;
} shares[] = {
    {"mpi_pct", 100},
    {"compute_pct", 100},
    {"load_balance", 1},
    {"load_balance_over_time", 1},
    {"communication_efficiency", 1},
    {"parallel_efficiency", 1},
};

static void check_prose(const char *text)
{
    static const char *const words[] = {" nan", "-nan", " inf ", " inf%", "-inf"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *found = strstr(text, words[i]);
        REQUIRE(!found, "%.200s", found - text > 100 ? found - 100 : text);
    }
}

static void check_value(const char *key, const json_t *value)
{
    for (size_t i = 0; json_is_number(value) && i < COUNT_OF(shares); i++)
        if (strcmp(key, shares[i].key) == 0)
            REQUIRE(json_number_value(value) >= 0 &&
                        json_number_value(value) <= shares[i].most + ROUNDING,
                    "%s is %g", key, json_number_value(value));
    if (json_is_string(value))
        check_prose(json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        check_value(key, json_array_get(value, i));
    const json_t *member;
    json_object_foreach((json_t *)value, key, member)
        check_value(key, member);
}

void answers_check(const json_t *document)
{
    char *text = json_dumps(document, JSON_COMPACT);
    json_t *again = text ? json_loads(text, 0, NULL) : NULL;
    REQUIRE(json_equal(document, again), "it does not survive as JSON");
    json_decref(again);
    free(text);
    check_value("", document);
}

json_t *answers_ask(const struct api_context *api, enum http_method method, const char *target)
{
    struct api_reply reply;
    request_answer(api, method, target, &reply);
    REQUIRE(reply.status < STATUS_FAILED, "%s: %s", target, reply.refusal.text);
    REQUIRE((reply.status == STATUS_OK) == (reply.document != NULL), "%s", target);
    if (fuzz_accepted(reply.document, &reply.refusal))
        answers_check(reply.document);
    else
        REQUIRE(text_is_utf8(reply.refusal.text), "%s", target);
    return reply.document;
}

static void print_comparison(FILE *text, FILE *csv, json_t *report, json_t *other)
{
    struct error err = {""};
    json_t *reports = json_pack("[OO]", other, report);
    json_t *comparison = compare_build(reports, &err);
    REQUIRE(comparison, "%s", err.text);
    compare_print_text(text, comparison, ROWS_SHOWN);
    REQUIRE(compare_print_csv(csv, comparison, &err) == 0, "%s", err.text);
    json_decref(comparison);
    json_decref(reports);
}

void answers_render(json_t *report, json_t *other)
{
    char *shown;
    size_t size;
    struct error err = {""};
    FILE *text = open_memstream(&shown, &size), *csv = fopen("/dev/null", "w");
    REQUIRE(text && csv, "out of memory");
    REQUIRE(hotspots_resolve(report, true, &err) == 0, "%s", err.text);
    REQUIRE(view_print(text, view_find("all", &err), report, FORMAT_TEXT, ROWS_SHOWN, &err) == 0,
            "%s", err.text);
    const struct view_tables tables = view_tables_in_text();
    for (size_t i = 0; i < tables.count; i++)
        REQUIRE(view_print(csv, tables.rows[i].table, report, FORMAT_CSV, 0, &err) == 0, "%s",
                err.text);
    print_comparison(text, csv, report, other);
    fclose(csv);
    fclose(text);
    check_prose(shown);
    REQUIRE(text_is_utf8(shown) && !strchr(shown, '\033'), "it is not safe for a terminal");
    free(shown);
}

struct api_context answers_open(void)
{
    struct error err;
    const struct api_context api = {
        .reader = {.database = open_temporary(&err), .codec = samples_get()->codec},
        .path = "results"};
    REQUIRE(api.reader.database, "%s", err.text);
    database_begin_writing(api.reader.database);
    return api;
}

void answers_close(const struct api_context *api)
{
    database_destroy(api->reader.database);
}

bool answers_feed(const struct api_context *api, const struct frame *frame)
{
    struct error err = {""};
    const struct intake_context intake = {.heard_unix_s = silence_now_unix_s()};
    return fuzz_accepted(
        intake_record(api->reader.database, api->reader.codec, frame, &intake, &err) == 0, &err);
}

void answers_settle(const struct api_context *api)
{
    int64_t ticket = 0;
    for (struct finished_run *summary;
         (summary = finished_run_create_next(&api->reader, &ticket));) {
        finished_run_write_slice(summary, api->reader.database, &(size_t){INT64_MAX});
        finished_run_destroy(summary);
    }
    struct error err;
    REQUIRE(database_commit(api->reader.database, &err) == 0, "%s", err.text);
}
