#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/prose.h"
#include "client/aggctl/views/view.h"

#include <criterion/criterion.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static char printed[1 << 16];
static FILE *out;
static json_t *rows;

static void set_up(void)
{
    cr_assert(setlocale(LC_CTYPE, "C.UTF-8"));
    out = fmemopen(printed, sizeof printed, "w");
    cr_assert(out);
}

static void tear_down(void)
{
    fclose(out);
    json_decref(rows);
}

TestSuite(rendering, .init = set_up, .fini = tear_down);

static const json_t *rows_of(const char *text)
{
    rows = json_loads(text, 0, NULL);
    cr_assert(rows);
    return rows;
}

/* What was printed since the last call. */
static char *output(void)
{
    fputc('\0', out);
    rewind(out);
    return printed;
}

static const struct column columns[] = {
    {"name", "Name", UNIT_TEXT, SHOW_ALWAYS},
    {"time_s", "Time", UNIT_SECONDS, SHOW_ALWAYS},
    {"kind", "Kind", UNIT_TEXT, SHOW_IF_VARIED},
    {"bytes", "Size", UNIT_BYTES, SHOW_IF_KNOWN},
    {0},
};

Test(rendering, wide_and_combining_characters_line_up)
{
    rows_of("[{\"name\": \"\\u6d77\\u6d0b\\u5b66\", \"time_s\": 1.5},"
            " {\"name\": \"e\\u0301\", \"time_s\": null}]");
    table_print(out, &(struct table){.columns = columns, .rows = rows});
    cr_assert_str_eq(output(), "  Name      Time\n"
                               "  \u6d77\u6d0b\u5b66  1.50 s\n"
                               "  e\u0301            -\n");
}

Test(rendering, a_column_appears_when_it_has_something_to_say)
{
    rows_of("[{\"name\": \"a\", \"time_s\": -0.25, \"kind\": \"x\"},"
            " {\"name\": \"b\", \"time_s\": 0, \"kind\": \"y\", \"bytes\": 60100000}]");
    table_print(out, &(struct table){.columns = columns, .rows = rows});
    cr_assert_str_eq(output(), "  Name     Time  Kind     Size\n"
                               "  a     -250 ms  x           -\n"
                               "  b         0 s  y     60.1 MB\n");
}

Test(rendering, a_spread_table_keeps_its_first_and_last_rows)
{
    rows_of("[{\"name\":\"a\"}, {\"name\":\"b\"}, {\"name\":\"c\"}, {\"name\":\"d\"}, "
            "{\"name\":\"e\"}]");
    table_print_remainder(out, table_print(out, &(struct table){columns, rows, 3, true}), 5);
    cr_assert_str_eq(output(), "  Name  Time\n  a        -\n  c        -\n  e        -\n"
                               "  2 of 5 rows left out; --limit 0 shows them all.\n");
}

Test(rendering, a_shortened_name_keeps_both_ends)
{
    char name[] = "compute-rack12-node0042";
    prose_shorten(name, 12);
    cr_assert_str_eq(name, "compu..e0042");
}

Test(rendering, a_number_stays_with_its_unit)
{
    char text[128];
    snprintf(text, sizeof text, "%95s 353 ms", "mean");
    prose_print(out, "", text);
    cr_assert_str_eq(strchr(output(), 'm'), "mean\n353 ms\n");
}

static void random_text(char *text, unsigned *seed)
{
    static const char *const pieces[] = {"a", " ", "\u6d77", "e\u0301", "\033", "\n", "\U0001F600"};
    *text = '\0';
    for (int count = rand_r(seed) % 150; count > 0; count--)
        text = stpcpy(text, pieces[(size_t)rand_r(seed) % (sizeof pieces / sizeof *pieces)]);
}

Test(rendering, any_text_stays_within_the_screen_and_cannot_steer_it)
{
    unsigned seed = 7;
    for (int round = 0; round < 300; round++) {
        char name[1024];
        char kind[1024];
        random_text(name, &seed);
        random_text(kind, &seed);
        json_decref(rows);
        rows = json_pack("[{ss ss si} {ss ss si}]", "name", name, "kind", kind, "bytes", 1, "name",
                         kind, "kind", "k", "bytes", 2);
        table_print(out, &(struct table){.columns = columns, .rows = rows});
        prose_print(out, "Note: ", name);
        char *rest = output();
        cr_assert_null(strchr(rest, '\033'));
        const size_t table_width = prose_width(strsep(&rest, "\n"));
        cr_assert_leq(table_width, PROSE_COLUMNS);
        cr_assert_eq(prose_width(strsep(&rest, "\n")), table_width);
        cr_assert_eq(prose_width(strsep(&rest, "\n")), table_width);
        while (rest)
            cr_assert_leq(prose_width(strsep(&rest, "\n")), PROSE_COLUMNS);
    }
}

Test(rendering, csv_is_quoted_unrounded_and_harmless)
{
    csv_print(out, columns,
              rows_of("[{\"name\": \"a,\\\"b\\\"\\n\", \"time_s\": 0.1, \"kind\": \" =1+1\","
                      "  \"bytes\": 9007199254740993},"
                      " {\"name\": \"@x\", \"time_s\": -0.30000000000000004, \"kind\": null}]"));
    cr_assert_str_eq(output(), "name,time_s,kind,bytes\r\n"
                               "\"a,\"\"b\"\"\n\",0.1,' =1+1,9007199254740993\r\n"
                               "'@x,-0.30000000000000004,,\r\n");
}

Test(rendering, a_figure_that_was_not_measured_is_never_shown_as_zero)
{
    struct error err;
    rows_of("{\"job\": \"j\", \"state\": \"lost\", \"summary\": {\"wall_s\": null}}");
    cr_assert_eq(view_print(out, view_find(" ALL", &err), rows, FORMAT_TEXT, 0, &err), 0);
    cr_assert(strstr(output(), "Wall time     -\n"), "%s", printed);
    cr_assert_null(strchr(printed, '0'), "%s", printed);
}
