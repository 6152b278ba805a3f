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

enum node_problem {
    REFUSED,
    NEVER_SEEN,
    DISCONNECTED,
    LAGGING,
    LOSING,
    MISSING_RANKS,
    CLOCK_OFF,
    HEALTHY
};

static const char *const problem_names[] = {
    [REFUSED] = "certificate_refused", [NEVER_SEEN] = "never_seen",
    [DISCONNECTED] = "disconnected",   [LAGGING] = "lagging",
    [LOSING] = "losing_records",       [MISSING_RANKS] = "refusing_ranks",
    [CLOCK_OFF] = "clock_off",
};

struct health_check {
    const json_t *health;
    json_t *problems;
    bool failed; /* for lack of memory */
};

/* A group is {"names": [...], "rows": [...]}: some nodes, and what the aggregator says of each. */
static void join_group(struct health_check *check, json_t *groups, const char *key, json_t *name,
                       json_t *row)
{
    if (!json_object_get(groups, key))
        json_object_set_new(groups, key, json_pack("{s[] s[]}", "names", "rows"));
    const json_t *group = json_object_get(groups, key);
    check->failed |= json_array_append(field_get(group, "names"), name) != 0 ||
                     json_array_append(field_get(group, "rows"), row ? row : json_null()) != 0;
}

/* A problem of the aggregator's has no group. */
static void add_problem(struct health_check *check, const char *problem, const json_t *group,
                        const char *detail)
{
    const json_t *names = field_get(group, "names");
    check->failed |= json_array_append_new(check->problems,
                                           json_pack("{ss sI so ss}", "problem", problem, "count",
                                                     (json_int_t)json_array_size(names), "nodes",
                                                     group ? hostlist_fold(names) : json_null(),
                                                     "detail", detail)) != 0;
}

static double number_at(const json_t *object, const char *key)
{
    return json_number_value(field_get(object, key));
}

static struct shown date_ago(struct health_check *check, double ago_s)
{
    json_t *unix_s = json_real(number_at(check->health, "now_unix_s") - ago_s);
    check->failed |= !unix_s;
    const struct shown date = value_show(unix_s, UNIT_DATE);
    json_decref(unix_s);
    return date;
}

/* The spread of the absolute values of one figure over a group. */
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

static struct prose describe_absence(struct health_check *check, const json_t *group)
{
    const struct spread silence = spread_of(group, "last_seen_s");
    const struct shown first = date_ago(check, silence.most);
    const struct shown last = date_ago(check, silence.least);
    struct prose line = {""};
    if (strcmp(first.text, last.text) == 0)
        prose_append(&line, "disconnected since %s", first.text);
    else
        prose_append(&line, "disconnected, the first since %s and the last since %s", first.text,
                     last.text);
    return line;
}

static struct prose describe(struct health_check *check, enum node_problem problem,
                             const json_t *group)
{
    const json_t *rows = field_get(group, "rows");
    const char *up_to = json_array_size(rows) > 1 ? "up to " : "";
    struct prose line = {""};
    if (problem == DISCONNECTED)
        return describe_absence(check, group);
    if (problem == REFUSED)
        prose_append(&line, "%s", field_show(json_array_get(rows, 0), "reason", UNIT_TEXT).text);
    else if (problem == NEVER_SEEN)
        prose_append(&line, "never seen since the aggregator started at %s",
                     field_show(check->health, "started_unix_s", UNIT_DATE).text);
    else if (problem == LAGGING)
        prose_append(&line, "lagging by %s%s, with %s spooled", up_to,
                     units_duration(spread_of(group, "lag_s").most).text,
                     units_size(spread_of(group, "spool_bytes").sum).text);
    else if (problem == LOSING)
        prose_append(&line, "losing records: %.0f lost and %.0f refused, last noticed at %s",
                     spread_of(group, "lost_records").sum, spread_of(group, "refused_records").sum,
                     date_ago(check, spread_of(group, "last_loss_s").least).text);
    else if (problem == MISSING_RANKS)
        prose_append(&line,
                     "refusing ranks: %.0f so far, last noticed at %s; the agent's log says why",
                     spread_of(group, "refused_ranks").sum,
                     date_ago(check, spread_of(group, "last_refused_rank_s").least).text);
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

/* A backlog delays Hellos and so looks like a slow clock. Hence lag is checked first. */
static enum node_problem problem_of(const json_t *row)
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
    return fabs(number_at(row, "clock_offset_s")) > MOST_CLOCK_OFFSET_S ? CLOCK_OFF : HEALTHY;
}

/* The more recent of two rows for one node. Either may be NULL. */
static json_t *fresher(json_t *a, json_t *b)
{
    if (!a || !b)
        return a ? a : b;
    if (health_is_connected(a) != health_is_connected(b))
        return health_is_connected(a) ? a : b;
    return number_at(a, "last_seen_s") <= number_at(b, "last_seen_s") ? a : b;
}

struct node_name {
    char name[HOSTLIST_NAME_BYTES]; /* in lower case */
    size_t length, short_length;
};

static struct node_name node_name_of(const char *name)
{
    struct node_name node = {.name = ""};
    for (; name[node.length] && node.length < sizeof node.name - 1; node.length++)
        node.name[node.length] = (char)tolower((unsigned char)name[node.length]);
    node.short_length = strcspn(node.name, ".");
    return node;
}

/* Rows by their node's whole name, and by the part before its first dot. */
struct node_index {
    json_t *by_name, *by_short_name;
};

static void index_row(struct health_check *check, json_t *index, const char *key, size_t length,
                      json_t *row)
{
    check->failed |=
        json_object_setn_nocheck(index, key, length,
                                 fresher(json_object_getn(index, key, length), row)) != 0;
}

static void index_rows(struct health_check *check, const struct node_index *nodes,
                       const char *table)
{
    const json_t *rows = field_get(check->health, table);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const struct node_name node = node_name_of(field_text(row, "node"));
        index_row(check, nodes->by_name, node.name, node.length, row);
        index_row(check, nodes->by_short_name, node.name, node.short_length, row);
    }
}

/* A short name matches a full one either way round, but two domains never match. */
static json_t *look_up(const struct node_index *nodes, const struct node_name *node)
{
    if (node->short_length == node->length)
        return json_object_get(nodes->by_short_name, node->name);
    return fresher(json_object_get(nodes->by_name, node->name),
                   json_object_getn(nodes->by_name, node->name, node->short_length));
}

/* Returns the counts. */
static json_t *check_nodes(struct health_check *check, const json_t *names)
{
    const struct node_index nodes = {json_object(), json_object()};
    index_rows(check, &nodes, "agents");
    index_rows(check, &nodes, "refused_agents");
    json_t *checked = json_object();
    json_t *groups[HEALTHY];
    for (enum node_problem problem = 0; problem < HEALTHY; problem++)
        groups[problem] = json_object();
    json_int_t well = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        json_t *name = json_array_get(names, i);
        const struct node_name node = node_name_of(json_string_value(name));
        if (json_object_get(checked, node.name))
            continue;
        check->failed |= json_object_set(checked, node.name, json_true()) != 0;
        json_t *row = look_up(&nodes, &node);
        const enum node_problem problem = problem_of(row);
        if (problem == HEALTHY)
            well++;
        else
            join_group(check, groups[problem], field_text(row, "reason"), name, row);
    }
    for (enum node_problem problem = 0; problem < HEALTHY; problem++) {
        const char *reason;
        const json_t *group;
        json_object_foreach(groups[problem], reason, group)
            add_problem(check, problem_names[problem], group, describe(check, problem, group).text);
        json_decref(groups[problem]);
    }
    json_t *counts =
        json_pack("{sI sI}", "nodes", (json_int_t)json_object_size(checked), "well", well);
    json_decref(checked);
    json_decref(nodes.by_name);
    json_decref(nodes.by_short_name);
    return counts;
}

/* Empty unless the time at `key` is near or past. It names only the day, so that the certificates
 * which were made together share a row. */
static struct prose describe_expiry(const struct health_check *check, const json_t *holder,
                                    const char *key, const char *what)
{
    struct prose line = {""};
    const double left_s = number_at(holder, key) - number_at(check->health, "now_unix_s");
    if (field_get(holder, key) && left_s <= EXPIRY_NOTICE_S)
        prose_append(&line, "%s %s on %.10s; 'aggctl certs --renew', then reload", what,
                     left_s < 0 ? "expired" : "expires", field_show(holder, key, UNIT_DATE).text);
    return line;
}

static void check_expiry(struct health_check *check, const char *key, const char *problem,
                         const char *aggregators, const char *agents_own)
{
    const struct prose own = describe_expiry(check, check->health, key, aggregators);
    if (*own.text)
        add_problem(check, problem, NULL, own.text);
    const json_t *agents = field_get(check->health, "agents");
    json_t *groups = json_object();
    for (size_t i = 0; i < json_array_size(agents); i++) {
        json_t *agent = json_array_get(agents, i);
        const struct prose line = describe_expiry(check, agent, key, agents_own);
        json_t *name = field_get(agent, "node");
        if (*line.text && health_is_connected(agent) && json_is_string(name))
            join_group(check, groups, line.text, name, agent);
    }
    for (void *at = json_object_iter(groups); at; at = json_object_iter_next(groups, at))
        add_problem(check, problem, json_object_iter_value(at), json_object_iter_key(at));
    json_decref(groups);
}

static void check_store(struct health_check *check)
{
    if (!field_get(check->health, "store.failure"))
        return;
    struct prose line = {""};
    prose_append(&line, "nothing can be stored: %s; agents keep their records meanwhile",
                 field_show(check->health, "store.failure", UNIT_TEXT).text);
    add_problem(check, HEALTH_STORE_FAILING, NULL, line.text);
}

int health_add_problems(json_t *health, const json_t *expected)
{
    struct health_check check = {health, json_array(), false};
    check_store(&check);
    if (expected)
        check.failed |= json_object_set_new(health, "expected", check_nodes(&check, expected)) != 0;
    check_expiry(&check, "ca_expires_unix_s", "ca_expiry", "the aggregator's ca.pem", "ca.pem");
    check_expiry(&check, "certificate_expires_unix_s", "certificate_expiry",
                 "the aggregator's certificate", "the agent's certificate");
    return json_object_set_new(health, "problems", check.problems) != 0 || check.failed ? -1 : 0;
}
