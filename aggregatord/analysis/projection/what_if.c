#include "aggregatord/analysis/projection/what_if.h"

#include "common/sentence.h"
#include "common/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_SPEEDUP 1e-3
#define MOST_SPEEDUP 1e6

/* strtod alone would also take "nan" and "0x10". */
int what_if_parse_times(const char *typed, double *times, struct error *err)
{
    const char *start = text_skip_space(typed);
    char *end;
    *times = strtod(start, &end);
    const bool is_decimal = (size_t)(end - start) <= strspn(start, "0123456789.eE+-");
    const char *rest = text_skip_space(end);
    rest = text_skip_space(rest + (*rest == 'x' || *rest == 'X'));
    if (!is_decimal || *rest || !(*times >= LEAST_SPEEDUP && *times <= MOST_SPEEDUP))
        return error_set(err,
                         "'%s' is not a speed-up; say how many times faster, such as 2 or 1.5, "
                         "from %g to %.0f",
                         mention(typed).text, LEAST_SPEEDUP, MOST_SPEEDUP);
    return 0;
}

void faster_part_add(struct faster_part *part, double time_s, double compute_s, double times)
{
    if (!(time_s > 0 && compute_s > 0))
        return;
    /* Samples can come to a little more than the time that was measured. */
    const double share = fmin(time_s / compute_s, 1 - part->share);
    const double left = (part->share > 0 ? part->share / part->times : 0) + share / times;
    part->share += share;
    part->times = part->share / left;
}

static bool read_number(const char **text, char joint, double least, double most, double *number)
{
    char *end;
    *number = strtod(*text, &end);
    const bool is_last = joint == ',' && !*end;
    if (end == *text || !(*number >= least && *number <= most) || (*end != joint && !is_last))
        return false;
    *text = end + !is_last;
    return true;
}

/* Moves past one RANK:SHARE:X. */
static bool read_part(const char **text, double *rank, struct faster_part *part)
{
    return read_number(text, ':', 0, INT32_MAX, rank) && *rank == floor(*rank) &&
           read_number(text, ':', 0, 1, &part->share) &&
           read_number(text, ',', LEAST_SPEEDUP, MOST_SPEEDUP, &part->times);
}

static int check_parts(const char *text, struct error *err)
{
    double rank = -1;
    for (struct faster_part part; text && *text;) {
        const double last = rank;
        if (!read_part(&text, &rank, &part) || rank <= last)
            return error_set(err, "parts: write RANK:SHARE:X,... with the ranks in ascending "
                                  "order, shares from 0 to 1, and speed-ups such as 2");
    }
    return 0;
}

double what_if_factor(const struct what_if *what_if, uint32_t rank, const char **cursor)
{
    if (!what_if->parts)
        return 1 / what_if->speedup;
    double next;
    struct faster_part part;
    for (const char *text = *cursor; read_part(&text, &next, &part) && next <= rank; *cursor = text)
        if (next == rank)
            return part.share / part.times + (1 - part.share) / what_if->speedup;
    return NAN;
}

int what_if_parse(struct what_if *what_if, const struct what_if_request *request, struct error *err)
{
    *what_if = (struct what_if){.balanced = request->balanced,
                                .ignores_mpi = request->ignores_mpi,
                                .has_speedup = request->speedup != NULL,
                                .speedup = 1,
                                .parts = request->parts,
                                .rank_list = request->ranks};
    if (!request->balanced && !request->ignores_mpi && !request->speedup && !request->parts)
        return error_set(err, "say what would change: --balanced, --ignore-mpi or --speedup X");
    if (request->ranks && ranklist_parse(&what_if->ranks, request->ranks, err) != 0)
        return -1;
    if (request->speedup && what_if_parse_times(request->speedup, &what_if->speedup, err) != 0)
        return -1;
    return check_parts(request->parts, err);
}
