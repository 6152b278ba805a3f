/* findings.c - a new kind of finding is a function of find.h and a row of `kinds`. */
#include "aggregatord/analysis/findings/findings.h"

#include "aggregatord/analysis/findings/ending.h"
#include "aggregatord/analysis/findings/kinds.h"
#include "aggregatord/analysis/findings/verdict.h"

static bool find_hung(struct evidence *evidence, struct finding *finding)
{
    return ending_hung(evidence->whole, finding);
}

static bool find_aborted(struct evidence *evidence, struct finding *finding)
{
    return ending_aborted(evidence->whole, finding);
}

static bool find_lost(struct evidence *evidence, struct finding *finding)
{
    return ending_lost(evidence->whole, finding);
}

/* Each takes its cost from what those above it have left, so causes come before their symptoms. */
static const struct kind {
    const char *name;
    bool (*find)(struct evidence *evidence, struct finding *finding);
    bool of_window;   /* its cost is part of the wall time; it can count on costs.lead */
    bool needs_cores; /* ranks or threads that take turns on a core show the same signs */
} kinds[] = {
    {"hang", find_hung, .of_window = false},
    {"aborted", find_aborted, .of_window = false},
    {"lost", find_lost, .of_window = false},
    {"slow_startup", find_slow_startup, .of_window = false},
    {"shared_core", find_shared_core, .of_window = true},
    {"blocked_io", find_blocked_io, .of_window = true},
    {"mpi_io", find_mpi_io, .of_window = true},
    {"openmp_serial", find_openmp_serial, .of_window = true},
    {"openmp_imbalance", find_openmp_imbalance, .of_window = true, .needs_cores = true},
    {"slow_node", find_slow_node, .of_window = true},
    {"imbalance", find_imbalance, .of_window = true},
    {"coupling", find_coupling, .of_window = true},
    {"moving_straggler", find_moving_straggler, .of_window = true, .needs_cores = true},
    {"bandwidth", find_bandwidth, .of_window = true, .needs_cores = true},
    {"latency", find_latency, .of_window = true, .needs_cores = true},
    {"communication", find_communication, .of_window = true},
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
    for (const struct kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        struct finding finding = {.kind = kind->name, .cost_s = NAN};
        if (kind->needs_cores && evidence->starved)
            continue;
        if (kind->of_window == of_window && kind->find(evidence, &finding))
            keep_if_costly(findings, &finding);
    }
}

int findings_of(const struct figures *figures, const struct figures *whole,
                const struct timeline *fine, struct findings *findings, struct error *err)
{
    struct evidence evidence;
    if (evidence_gather(&evidence, figures, whole, fine, err) != 0)
        return -1;
    *findings = (struct findings){0};
    if (evidence_can_be_judged(&evidence))
        find_each(findings, &evidence, true);
    /* Only now is it known how much of the compute time was work. */
    if (evidence_is_healthy(&evidence))
        findings->count = 0;
    find_each(findings, &evidence, false);
    verdict_give(findings, &evidence);
    return 0;
}

struct sentence finding_text(const struct finding *finding)
{
    struct sentence text = finding->claim;
    sentence_finish(&text);
    sentence_add(&text, " %s", finding->advice.text);
    return text;
}
