#include "aggregatord/analysis/views/report.h"

#include "aggregatord/analysis/model/membership.h"
#include "aggregatord/analysis/views/rows.h"
#include "common/text.h"
#include "common/units.h"
#include "proto/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NAMES_LISTED = 6 };

struct query {
    uint64_t views;
    bool is_open_ended;
    size_t most_sites;
    struct rank_filter filter;
    struct ranklist ranks;
    char node[LIMIT_TEXT_BYTES];
    char program[LIMIT_TEXT_BYTES];
};

static const char *trimmed(const char *typed, char *out, size_t size)
{
    if (!typed)
        return NULL;
    return text_trim(text_to_utf8(typed, out, size));
}

/* The default view brings along others, "all" has every one that is not binned, and "page" has what
 * the HTML page draws. */
static int add_view(struct query *query, const char *name, struct error *err)
{
    const bool all = strcasecmp(name, "all") == 0;
    const bool page = strcasecmp(name, "page") == 0;
    const bool summary = page || strcasecmp(name, views[0]->name) == 0;
    uint64_t wanted = 0;
    struct sentence names = {""};
    for (size_t v = 0; views[v]; v++) {
        const struct view *view = views[v];
        const bool named = strcasecmp(name, view->name) == 0;
        const bool kept = !query->filter.region || !view->whole_run_only;
        if (named && !kept)
            return error_set(err, "the view '%s' is not kept by region; leave the region out",
                             view->name);
        const bool included =
            (all && !view->is_binned) || (summary && view->in_summary) || (page && view->in_page);
        if (named || (included && kept))
            wanted |= view_bit(v);
        sentence_add(&names, "%s%s", v ? ", " : "", view->name);
    }
    if (!wanted)
        return error_set(err, "there is no view '%s'; choose %s or all", mention(name).text,
                         names.text);
    query->views |= wanted;
    query->is_open_ended |= all || page;
    return 0;
}

static int parse_view(struct query *query, const struct report_request *request, struct error *err)
{
    char buffer[LIMIT_TEXT_BYTES];
    text_to_utf8(request->view ? request->view : views[0]->name, buffer, sizeof buffer);
    query->views = request->views;
    for (char *rest = buffer; rest && !request->views;)
        if (add_view(query, text_trim(strsep(&rest, ",")), err) != 0)
            return -1;
    return 0;
}

static int parse_region(struct query *query, const char *typed, struct error *err)
{
    uint64_t number;
    if (!typed)
        return 0;
    if (units_parse_count(typed, &number, err) != 0 || number == 0 || number > INT32_MAX)
        return error_set(err, "'%s' is not a region's number; --view regions lists them",
                         mention(typed).text);
    query->filter.region = (uint32_t)number;
    return 0;
}

static int parse_query(struct query *query, const struct report_request *request, struct error *err)
{
    *query = (struct query){.most_sites = request->most_sites};
    if (parse_region(query, request->region, err) != 0 || parse_view(query, request, err) != 0 ||
        (request->ranks && ranklist_parse(&query->ranks, request->ranks, err) != 0))
        return -1;
    query->views |= request->views ? 0 : views_brought(query->views);
    struct rank_filter *filter = &query->filter;
    filter->ranks = request->ranks ? &query->ranks : NULL;
    filter->node = trimmed(request->node, query->node, sizeof query->node);
    filter->program = trimmed(request->program, query->program, sizeof query->program);
    if (filter->node && !*filter->node)
        return error_set(err, "the node's name is empty; name a node, or leave the filter out");
    if (filter->program && !*filter->program)
        return error_set(err, "the program's name is empty; name one, or leave the filter out");
    return 0;
}

int report_check(const struct report_request *request, struct error *err)
{
    struct query query;
    return parse_query(&query, request, err);
}

bool report_is_filtered(const struct report_request *request)
{
    return request->ranks || request->node || request->program || request->region;
}

uint64_t report_views(const struct report_request *request, bool *is_open_ended)
{
    struct query query = {0};
    struct error err;
    const bool known = parse_view(&query, request, &err) == 0;
    *is_open_ended = query.is_open_ended;
    return known ? query.views : 0;
}

static bool needs_timeline(uint64_t set)
{
    return views_needs(set) & (USES_TIMELINE | NEEDS_TIMELINE);
}

bool report_needs_timeline(const struct report_request *request)
{
    return !request->region && needs_timeline(report_views(request, &(bool){0}));
}

bool report_needs_breakdowns(const struct report_request *request)
{
    return views_needs(report_views(request, &(bool){0})) & NEEDS_BREAKDOWNS;
}

static void list_name(struct sentence *list, const char *name, size_t index, size_t count)
{
    if (index < NAMES_LISTED)
        sentence_add(list, "%s%s", sentence_joint(index, count), mention(name).text);
    else if (index == NAMES_LISTED)
        sentence_add(list, " and %zu more", count - index);
}

static bool explain_no_region(const struct figures *whole, uint32_t number, struct error *err)
{
    struct sentence regions = {""};
    for (size_t i = 0; i < whole->region_count; i++) {
        if (whole->regions[i].number == number)
            return false;
        char name[sizeof "4294967295"];
        snprintf(name, sizeof name, "%" PRIu32, whole->regions[i].number);
        list_name(&regions, name, i, whole->region_count);
    }
    error_describe(err, "the run has no region %" PRIu32 "; it has %s", number,
                   whole->region_count
                       ? regions.text
                       : "none, which MPI_Pcontrol would mark with a level of 5 or more");
    return true;
}

static void explain_no_match(const struct figures *whole, const struct rank_filter *filter,
                             struct error *err)
{
    if (filter->region && explain_no_region(whole, filter->region, err))
        return;
    struct sentence nodes = {""}, programs = {""};
    bool has_node = !filter->node, has_program = !filter->program;
    for (size_t n = 0; n < whole->node_count; n++) {
        has_node = has_node || strcasecmp(filter->node, whole->nodes[n].name) == 0;
        list_name(&nodes, whole->nodes[n].name, n, whole->node_count);
    }
    for (size_t p = 0; p < whole->program_count; p++) {
        has_program = has_program || strcmp(filter->program, whole->programs[p].name) == 0;
        list_name(&programs, whole->programs[p].name, p, whole->program_count);
    }
    if (!has_node)
        error_describe(err, "no rank reported from node '%s'; the run has %s",
                       mention(filter->node).text, nodes.text);
    else if (!has_program)
        error_describe(err, "the run has no program '%s'; it has %s", mention(filter->program).text,
                       programs.text);
    else
        error_describe(err,
                       "no rank matches the filter%s; %" PRIu32 " reported, from rank %" PRIu32
                       " to %" PRIu32 " (--view ranks lists them)",
                       filter->node || filter->program || filter->region ? "s together" : "",
                       whole->ranks_seen, whole->ranks[0].rank,
                       whole->ranks[whole->group.ranks - 1].rank);
}

static json_t *document_of(const struct analysis *analysis, const struct query *query)
{
    json_t *document = rows_heading(analysis);
    for (size_t v = 0; document && views[v]; v++)
        if (query->views & view_bit(v))
            document = object_with(document, views[v]->build(analysis));
    return document;
}

static int find_carrier(const struct analysis *analysis, struct identified_network *network,
                        struct error *err)
{
    if (analysis->figures->region && !is_on_one_node(analysis->whole)) {
        *network = (struct identified_network){.reason = {"Ports are not counted by region."}};
        return 0;
    }
    const bool filtered = analysis->figures != analysis->whole;
    struct timeline *own =
        filtered ? timeline_create(analysis->whole, EVERY_PROGRAM, TIMELINE_FINE, err) : NULL;
    if (filtered && !own)
        return -1;
    *network = identify_network(analysis->whole, filtered ? own : analysis->fine);
    free(own);
    return 0;
}

static enum report_status report_figures(const struct figures *figures, const struct figures *whole,
                                         const struct query *query, json_t **document,
                                         struct error *err)
{
    if (figures->group.ranks == 0) {
        explain_no_match(whole, &query->filter, err);
        return REPORT_NO_MATCH;
    }
    struct breakdowns *breakdowns = NULL;
    if (views_needs(query->views) & NEEDS_BREAKDOWNS &&
        !(breakdowns = breakdowns_create(figures, err)))
        return REPORT_FAILED;
    struct timeline *fine = NULL;
    struct identified_network network;
    struct analysis analysis = {.figures = figures,
                                .whole = whole,
                                .breakdowns = breakdowns,
                                .most_sites = query->most_sites};
    if (needs_timeline(query->views)) {
        analysis.fine = fine = timeline_create(figures, EVERY_PROGRAM, TIMELINE_FINE, err);
        analysis.network = &network;
        if (!fine || find_carrier(&analysis, &network, err) != 0) {
            free(fine);
            breakdowns_destroy(breakdowns);
            return REPORT_FAILED;
        }
    }
    *document = document_of(&analysis, query);
    free(fine);
    breakdowns_destroy(breakdowns);
    if (*document)
        return REPORT_DONE;
    error_describe(err, "out of memory for the report; ask for one view, or for fewer ranks");
    return REPORT_FAILED;
}

enum report_status report_build(const struct run *run, const struct report_request *request,
                                json_t **document, struct error *err)
{
    *document = NULL;
    struct query query;
    if (parse_query(&query, request, err) != 0)
        return REPORT_BAD_PARAMETER;
    const bool filtered = report_is_filtered(request);
    struct figures *whole = figures_create(run, NULL, err);
    query.filter.whole = whole;
    struct figures *part = whole && filtered ? figures_create(run, &query.filter, err) : NULL;
    const struct figures *figures = filtered ? part : whole;
    const enum report_status status =
        figures ? report_figures(figures, whole, &query, document, err) : REPORT_FAILED;
    figures_destroy(part);
    figures_destroy(whole);
    return status;
}

enum report_status report_of_whole(const struct figures *whole,
                                   const struct report_request *request, json_t **document,
                                   struct error *err)
{
    *document = NULL;
    struct query query;
    return parse_query(&query, request, err) == 0
               ? report_figures(whole, whole, &query, document, err)
               : REPORT_BAD_PARAMETER;
}
