#include "aggregatord/analysis/findings/findings.h"

#include "aggregatord/analysis/figures/functions.h"
#include "aggregatord/analysis/findings/kinds.h"
#include "aggregatord/analysis/findings/verdict.h"

#include <string.h>

static const struct kind {
    const char *name;
    bool (*find)(struct evidence *evidence, struct finding *finding);
    uint32_t scope; /* enum finding_scope */
} kinds[] = {
#define FINDING(kind, scope) {#kind, find_##kind, scope},
#include "aggregatord/analysis/findings/kinds.def"
#undef FINDING
};

static void keep_if_costly(struct findings *findings, const struct finding *finding)
{
    const double cost_s = isnan(finding->cost_s) ? INFINITY : finding->cost_s;
    size_t row = findings->count;
    for (; row > 0 && cost_s > findings->rows[row - 1].cost_s; row--)
        if (row < FINDINGS_MOST)
            findings->rows[row] = findings->rows[row - 1];
    if (row < FINDINGS_MOST)
        findings->rows[row] = *finding;
    if (findings->count < FINDINGS_MOST)
        findings->count++;
}

static void find_each(struct findings *findings, struct evidence *evidence, bool of_window)
{
    const uint32_t lacks_calls = functions_silent_ranks(evidence->figures) ? SCOPE_WITH_CALLS : 0;
    for (const struct kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        struct finding finding = {.kind = kind->name, .cost_s = NAN};
        if (kind->scope & (lacks_calls | (evidence->starved ? SCOPE_WITH_CORES : 0)))
            continue;
        if ((kind->scope != SCOPE_RUN) == of_window && kind->find(evidence, &finding))
            keep_if_costly(findings, &finding);
    }
}

int findings_of(const struct figures *figures, const struct figures *whole,
                struct findings *findings, struct error *err)
{
    struct evidence evidence;
    if (evidence_gather(&evidence, figures, whole, err) != 0)
        return -1;
    *findings = (struct findings){0};
    if (evidence_can_be_judged(&evidence))
        find_each(findings, &evidence, true);
    find_each(findings, &evidence, false);
    verdict_give(findings, &evidence);
    return 0;
}

void finding_blame_node(struct finding *finding, const char *node)
{
    for (size_t n = 0; n < finding->node_count; n++)
        if (strcmp(finding->nodes[n], node) == 0)
            return;
    if (finding->node_count < FINDING_MOST_BLAMED)
        finding->nodes[finding->node_count++] = node;
}

void finding_blame_rank(struct finding *finding, const struct figures *figures,
                        const struct rank_figures *rank)
{
    finding_blame_node(finding, figures->nodes[rank->node].name);
    for (size_t r = 0; r < finding->rank_count; r++)
        if (finding->ranks[r] == rank->rank)
            return;
    if (finding->rank_count < FINDING_MOST_BLAMED)
        finding->ranks[finding->rank_count++] = rank->rank;
}

struct sentence finding_text(const struct finding *finding)
{
    struct sentence text = finding->claim;
    sentence_finish(&text);
    sentence_add(&text, " %s", finding->advice.text);
    return text;
}
