#include "client/aggctl/reports/speedups.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static json_t *row(const char *function, const char *kind, double first_s, double second_s)
{
    return json_pack("{ss ss s[ff]}", "function", function, "kind", kind, "main_by_rank_s", first_s,
                     second_s);
}

static json_t *rank(int number, double compute_s, double sampled_pct)
{
    return json_pack("{si sf sf}", "rank", number, "compute_s", compute_s, "sampled_pct",
                     sampled_pct);
}

/* `expected` is the parts, or words of the refusal. */
static void expect(struct option_texts typed, const char *expected)
{
    json_t *report =
        json_pack("{s[ooo] s[ooooooo]}", "hotspot_ranks", rank(0, 10, 100), rank(7, 5, 95),
                  rank(9, 5, 60), "hotspots", row("md::Pair::compute", "code", 4, 0),
                  row("md::Bond::compute", "code", 1, 1), row("solve", "code", 1, 1),
                  row("solve", "code", 1, 1), row("md::Cell::operator+=", "code", 1, 0),
                  row("MPI_Send", "mpi", 1, 1), row("worker", "code", 0, 0));
    struct speedups speedups = {0};
    struct error err;
    cr_assert_eq(speedups_parse(&speedups, &typed, &err), 0, "%s", err.text);
    char *parts = speedups_to_parts(&speedups, report, &err);
    cr_expect(parts ? strcmp(parts, expected) == 0 : strstr(err.text, expected) != NULL, "%s",
              parts ? parts : err.text);
    free(parts);
    json_decref(report);
}

Test(speedups, names_become_each_ranks_share)
{
    expect((struct option_texts){{"md::Pair::compute=4"}, 1}, "0:0.4:4,7:0:1");
    expect((struct option_texts){{" pair::compute = 4x"}, 1}, "0:0.4:4,7:0:1");
    expect((struct option_texts){{"operator+==2"}, 1}, "0:0.1:2,7:0:1");
    expect((struct option_texts){{"Pair::compute=4", "SOLVE=2"}, 2}, "0:0.6:3,7:0.4:2");
}

Test(speedups, a_name_must_mean_one_function_of_the_application)
{
    expect((struct option_texts){{"compute=2"}, 1}, "md::Pair::compute or md::Bond::compute");
    expect((struct option_texts){{"air::compute=2"}, 1}, "the longest are md::Pair::compute, ");
    expect((struct option_texts){{"MPI_Send=2"}, 1}, "no function 'MPI_Send'");
    expect((struct option_texts){{"worker=2"}, 1}, "only in other threads");
    expect((struct option_texts){{"solve=2", "Solve=3"}, 2}, "solve is given twice");
}
