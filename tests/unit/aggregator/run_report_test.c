/* What the API says of a run that has ended, from its stored reports and what is left of its
 * records. */
#include "aggregatord/analysis/views/view.h"
#include "aggregatord/api/request.h"
#include "aggregatord/store/runs/thinning.h"
#include "tests/unit/aggregator/store_rig.h"

#include <string.h>

static struct api_context api = {.path = "runs.db"};

static void start(void)
{
    api.reader = rig_open();
    rig_place(&api.reader, (struct rig_part){.id = 1, .ranks = 2, .world_size = 2});
    rig_write_summaries(&api.reader);
}

static void stop(void)
{
    rig_close(&api.reader);
}

TestSuite(run_report, .init = start, .fini = stop);

/* Outside the rig's transaction, since a request begins its own. */
static struct api_reply ask(const char *view)
{
    char target[128];
    struct error err;
    struct api_reply reply;
    snprintf(target, sizeof target, "/v1/query?view=%s", view);
    cr_assert_eq(database_commit(api.reader.database, &err), 0, "%s", err.text);
    request_answer(&api, METHOD_GET, target, &reply);
    database_begin_writing(api.reader.database);
    return reply;
}

Test(run_report, a_refusal_names_exactly_the_views_that_remain)
{
    thinning_apply(api.reader.database, rig_integer(&api.reader, "SELECT id FROM runs"),
                   THINNED_TO_SUMMARY);
    const struct api_reply refused = ask("ranks");
    cr_assert_eq(refused.status, STATUS_NOT_FOUND);
    const char *remaining = strstr(refused.refusal.text, "the views ");
    cr_assert(remaining && strstr(remaining, "late-ranks"), "%s", refused.refusal.text);
    for (size_t v = 0; views[v]; v++) {
        char word[64];
        snprintf(word, sizeof word, " %s", views[v]->name);
        const struct api_reply reply = ask(views[v]->name);
        cr_expect_eq(reply.status, strstr(remaining, word) ? STATUS_OK : STATUS_NOT_FOUND, "%s: %s",
                     views[v]->name, reply.refusal.text);
        json_decref(reply.document);
    }
}

Test(run_report, a_view_that_the_stored_report_lacks_comes_from_the_records)
{
    database_run(api.reader.database,
                 "UPDATE documents SET body = (SELECT body FROM documents WHERE view = 'nodes')",
                 NULL);
    const struct api_reply reply = ask("functions");
    cr_assert_eq(reply.status, STATUS_OK, "%s", reply.refusal.text);
    cr_expect(json_is_array(json_object_get(reply.document, "functions")));
    json_decref(reply.document);
}
