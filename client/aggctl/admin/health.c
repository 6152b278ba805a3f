/* health.c - nodes with the same problem share a row, and an expected node has only its gravest.
 */
#include "client/aggctl/admin/health.h"

#include "client/aggctl/admin/hostlist.h"
#include "client/aggctl/text/field.h"
#include "client/aggctl/text/prose.h"
#include "common/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    MOST_LAG_S = 60,
    MOST_CLOCK_OFFSET_S = 10,
    /* An agent's count of losses never falls, so only a recent one is a problem. */
    RECENT_LOSS_S = 3600,
    EXPIRY_NOTICE_S = 30 * 24 * 3600,
};

enum ailment { REFUSED, NEVER_SEEN, DISCONNECTED, LAGGING, LOSING, MISSING_RANKS, CLOCK_OFF, WELL };

static const char *const ailment_names[] = {
    [REFUSED] = "certificate_refused", [NEVER_SEEN] = "never_seen",
    [DISCONNECTED] = "disconnected",   [LAGGING] = "lagging",
    [LOSING] = "losing_records",       [MISSING_RANKS] = "refusing_ranks",
    [CLOCK_OFF] = "clock_off",
};

struct checkup {
    const json_t *health;
    json_t *problems;
    bool failed; /* for lack of memory */
};

/* A group is {"names": [...], "rows": [...]}: some nodes, and what the aggregator says of each. */
static void join_group(struct checkup *checkup, json_t *groups, const char *key, json_t *name,
                       json_t *row)
{
    if (!json_object_get(groups, key))
        json_object_set_new(groups, key, json_pack("{s[] s[]}", "names", "rows"));
    const json_t *group = json_object_get(groups, key);
    checkup->failed |= json_array_append(field_get(group, "names"), name) != 0 ||
                       json_array_append(field_get(group, "rows"), row ? row : json_null()) != 0;
}

/* A problem of the aggregator's has no group. */
static void add_problem(struct checkup *checkup, const char *problem, const json_t *group,
                        const char *detail)
{
    const json_t *names = field_get(group, "names");
    checkup->failed |= json_array_append_new(checkup->problems,
                                             json_pack("{ss sI so ss}", "problem", problem, "count",
                                                       (json_int_t)json_array_size(names), "nodes",
                                                       group ? hostlist_fold(names) : json_null(),
                                                       "detail", detail)) != 0;
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(field_get(object, key));
}

static struct shown date_ago(struct checkup *checkup, double ago_s)
{
    json_t *unix_s = json_real(number_at(checkup->health, "now_unix_s") - ago_s);
    checkup->failed |= !unix_s;
    const struct shown date = value_show(unix_s, UNIT_DATE);
    json_decref(unix_s);
    return date;
}

/* Of the sizes of one figure over a group. */
struct spread {
    double least, most, sum;
};

static struct spread spread_of(const json_t *group, const char *key)
{
    const json_t *rows = field_get(group, "rows");
    struct spread spread = {INFINITY, 0, 0};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const double size = fabs(number_at(json_array_get(rows, i), key));
        spread =
            (struct spread){fmin(spread.least, size), fmax(spread.most, size), spread.sum + size};
    }
    return spread;
}

static struct prose describe_absence(struct checkup *checkup, const json_t *group)
{
    const struct spread silence = spread_of(group, "last_seen_s");
    const struct shown first = date_ago(checkup, silence.most);
    const struct shown last = date_ago(checkup, silence.least);
    struct prose line = {""};
    if (strcmp(first.text, last.text) == 0)
        prose_append(&line, "disconnected since %s", first.text);
    else
        prose_append(&line, "disconnected, the first since %s and the last since %s", first.text,
                     last.text);
    return line;
}

static struct prose describe(struct checkup *checkup, enum ailment ailment, const json_t *group)
{
    const json_t *rows = field_get(group, "rows");
    const char *up_to = json_array_size(rows) > 1 ? "up to " : "";
    struct prose line = {""};
    if (ailment == DISCONNECTED)
        return describe_absence(checkup, group);
    if (ailment == REFUSED)
        prose_append(&line, "%s", field_show(json_array_get(rows, 0), "reason", UNIT_TEXT).text);
    else if (ailment == NEVER_SEEN)
        prose_append(&line, "never seen since the aggregator started at %s",
                     field_show(checkup->health, "started_unix_s", UNIT_DATE).text);
    else if (ailment == LAGGING)
        prose_append(&line, "lagging by %s%s, with %s spooled", up_to,
                     units_duration(spread_of(group, "lag_s").most).text,
                     units_size(spread_of(group, "spool_bytes").sum).text);
    else if (ailment == LOSING)
        prose_append(&line, "losing records: %.0f lost and %.0f refused, last noticed at %s",
                     spread_of(group, "lost_records").sum, spread_of(group, "refused_records").sum,
                     date_ago(checkup, spread_of(group, "last_loss_s").least).text);
    else if (ailment == MISSING_RANKS)
        prose_append(&line,
                     "refusing ranks: %.0f so far, last noticed at %s; the agent's log says why",
                     spread_of(group, "refused_ranks").sum,
                     date_ago(checkup, spread_of(group, "last_refused_rank_s").least).text);
    else
        prose_append(&line, "clock off by %s%s", up_to,
                     units_duration(spread_of(group, "clock_offset_s").most).text);
    return line;
}

bool health_is_connected(const json_t *agent)
{
    return json_is_true(field_get(agent, "connected"));
}

static bool is_recent(const json_t *row, const char *key)
{
    return field_get(row, key) && number_at(row, key) < RECENT_LOSS_S;
}

/* A backlog delays Hellos and so passes for a slow clock: lag comes first. */
static enum ailment ailment_of(const json_t *row)
{
    if (!row)
        return NEVER_SEEN;
    if (!health_is_connected(row))
        return field_get(row, "reason") ? REFUSED : DISCONNECTED;
    if (number_at(row, "lag_s") > MOST_LAG_S)
        return LAGGING;
    if (is_recent(row, "last_loss_s"))
        return LOSING;
    if (is_recent(row, "last_refused_rank_s"))
        return MISSING_RANKS;
    return fabs(number_at(row, "clock_offset_s")) > MOST_CLOCK_OFFSET_S ? CLOCK_OFF : WELL;
}

/* Which of two rows, each of which may be NULL, tells of a node as it is now. */
static json_t *fresher(json_t *a, json_t *b)
{
    if (!a || !b)
        return a ? a : b;
    if (health_is_connected(a) != health_is_connected(b))
        return health_is_connected(a) ? a : b;
    return number_at(a, "last_seen_s") <= number_at(b, "last_seen_s") ? a : b;
}

struct host {
    char name[HOSTLIST_NAME_BYTES]; /* in lower case */
    size_t length, short_length;
};

static struct host host_of(const char *name)
{
    struct host host = {.name = ""};
    for (; name[host.length] && host.length < sizeof host.name - 1; host.length++)
        host.name[host.length] = (char)tolower((unsigned char)name[host.length]);
    host.short_length = strcspn(host.name, ".");
    return host;
}

/* Rows by their node's whole name, and by the part before its first dot. */
struct directory {
    json_t *by_name, *by_short_name;
};

static void enter(struct checkup *checkup, json_t *index, const char *key, size_t length,
                  json_t *row)
{
    checkup->failed |=
        json_object_setn_nocheck(index, key, length,
                                 fresher(json_object_getn(index, key, length), row)) != 0;
}

static void enter_all(struct checkup *checkup, const struct directory *directory, const char *table)
{
    const json_t *rows = field_get(checkup->health, table);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const struct host host = host_of(field_text(row, "node"));
        enter(checkup, directory->by_name, host.name, host.length, row);
        enter(checkup, directory->by_short_name, host.name, host.short_length, row);
    }
}

/* A short name matches a full one either way round, but two domains never match. */
static json_t *look_up(const struct directory *directory, const struct host *host)
{
    if (host->short_length == host->length)
        return json_object_get(directory->by_short_name, host->name);
    return fresher(json_object_get(directory->by_name, host->name),
                   json_object_getn(directory->by_name, host->name, host->short_length));
}

/* Returns the counts. */
static json_t *check_nodes(struct checkup *checkup, const json_t *names)
{
    const struct directory directory = {json_object(), json_object()};
    enter_all(checkup, &directory, "agents");
    enter_all(checkup, &directory, "refused_agents");
    json_t *checked = json_object();
    json_t *groups[WELL];
    for (enum ailment ailment = 0; ailment < WELL; ailment++)
        groups[ailment] = json_object();
    json_int_t well = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        json_t *name = json_array_get(names, i);
        const struct host host = host_of(json_string_value(name));
        if (json_object_get(checked, host.name))
            continue;
        checkup->failed |= json_object_set(checked, host.name, json_true()) != 0;
        json_t *row = look_up(&directory, &host);
        const enum ailment ailment = ailment_of(row);
        if (ailment == WELL)
            well++;
        else
            join_group(checkup, groups[ailment], field_text(row, "reason"), name, row);
    }
    for (enum ailment ailment = 0; ailment < WELL; ailment++) {
        const char *reason;
        const json_t *group;
        json_object_foreach(groups[ailment], reason, group)
            add_problem(checkup, ailment_names[ailment], group,
                        describe(checkup, ailment, group).text);
        json_decref(groups[ailment]);
    }
    json_t *counts =
        json_pack("{sI sI}", "nodes", (json_int_t)json_object_size(checked), "well", well);
    json_decref(checked);
    json_decref(directory.by_name);
    json_decref(directory.by_short_name);
    return counts;
}

/* Empty unless the time at `key` is near or past. It names only the day, so that the certificates
 * which were made together share a row. */
static struct prose describe_expiry(const struct checkup *checkup, const json_t *holder,
                                    const char *key, const char *what)
{
    struct prose line = {""};
    const double left_s = number_at(holder, key) - number_at(checkup->health, "now_unix_s");
    if (field_get(holder, key) && left_s <= EXPIRY_NOTICE_S)
        prose_append(&line, "%s %s on %.10s; 'aggctl certs --renew', then reload", what,
                     left_s < 0 ? "expired" : "expires", field_show(holder, key, UNIT_DATE).text);
    return line;
}

static void check_expiry(struct checkup *checkup, const char *key, const char *problem,
                         const char *aggregators, const char *agents_own)
{
    const struct prose own = describe_expiry(checkup, checkup->health, key, aggregators);
    if (*own.text)
        add_problem(checkup, problem, NULL, own.text);
    const json_t *agents = field_get(checkup->health, "agents");
    json_t *groups = json_object();
    for (size_t i = 0; i < json_array_size(agents); i++) {
        json_t *agent = json_array_get(agents, i);
        const struct prose line = describe_expiry(checkup, agent, key, agents_own);
        json_t *name = field_get(agent, "node");
        if (*line.text && health_is_connected(agent) && json_is_string(name))
            join_group(checkup, groups, line.text, name, agent);
    }
    for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at))
        add_problem(checkup, problem, json_object_iter_value(at), json_object_iter_key(at));
    json_decref(groups);
}

static void check_store(struct checkup *checkup)
{
    if (!field_get(checkup->health, "store.failure"))
        return;
    struct prose line = {""};
    prose_append(&line, "nothing can be stored: %s; agents keep their records meanwhile",
                 field_show(checkup->health, "store.failure", UNIT_TEXT).text);
    add_problem(checkup, CHECKUP_STORE_FAILING, NULL, line.text);
}

int checkup_add(json_t *health, const json_t *expected)
{
    struct checkup checkup = {health, json_array(), false};
    check_store(&checkup);
    if (expected)
        checkup.failed |=
            json_object_set_new(health, "expected", check_nodes(&checkup, expected)) != 0;
    check_expiry(&checkup, "ca_expires_unix_s", "ca_expiry", "the aggregator's ca.pem", "ca.pem");
    check_expiry(&checkup, "certificate_expires_unix_s", "certificate_expiry",
                 "the aggregator's certificate", "the agent's certificate");
    return json_object_set_new(health, "problems", checkup.problems) != 0 || checkup.failed ? -1
                                                                                            : 0;
}
