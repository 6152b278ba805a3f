/* export.c - aggctl export. The cursor moves only once every line has been written, so a failure
 * repeats runs and never skips one. */
#include "client/aggctl/command.h"
#include "client/aggctl/source/source.h"
#include "client/aggctl/text/field.h"
#include "common/atomic_file.h"
#include "common/log.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct cursor {
    const char *path; /* or NULL */
    char text[128];   /* empty at the beginning */
};

static int read_cursor(struct cursor *cursor, struct error *err)
{
    FILE *file = fopen(cursor->path, "re");
    if (!file && errno == ENOENT)
        return 0;
    char text[sizeof cursor->text] = "";
    const bool failed = !file || (fread(text, 1, sizeof text - 1, file) == 0 && ferror(file));
    if (failed)
        error_describe(err, "cannot read the cursor in %s: %s", cursor->path, strerror(errno));
    if (file)
        fclose(file);
    snprintf(cursor->text, sizeof cursor->text, "%s", text_trim(text));
    return failed ? -1 : 0;
}

/* Checked before any output, which would be of no use if the cursor could not be saved. */
static int check_writable(struct cursor *cursor, struct error *err)
{
    struct stat file;
    if (stat(cursor->path, &file) == 0 && !S_ISREG(file.st_mode))
        return error_set(err, "cannot keep a cursor in %s: it is not a file", cursor->path);
    struct atomic_file trial;
    if (atomic_file_open(&trial, cursor->path, 0600) != 0)
        return error_set(err, "cannot keep a cursor in %s: %s", cursor->path, strerror(errno));
    atomic_file_close(&trial, false, 0);
    return 0;
}

static int save_cursor(const struct cursor *cursor, struct error *err)
{
    struct atomic_file file;
    if (atomic_file_open(&file, cursor->path, 0600) == 0 &&
        atomic_file_close(&file, dprintf(file.fd, "%s\n", cursor->text) > 0, ATOMIC_FILE_SYNC) == 0)
        return 0;
    return error_set(err, "cannot keep a cursor in %s: %s; the next export repeats these runs",
                     cursor->path, strerror(errno));
}

/* ASCII, since some readers end a line at other characters than the line feed. */
static bool print_runs(const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (json_dumpf(json_array_get(runs, i), stdout, JSON_COMPACT | JSON_ENSURE_ASCII) != 0 ||
            putchar('\n') == EOF)
            return false;
    return fflush(stdout) == 0;
}

static enum exit_status fail_output(struct error *err)
{
    error_describe(err, "cannot write the output: %s", strerror(errno));
    return EXIT_FAILED;
}

static enum exit_status print_pages(struct source *source, struct cursor *cursor, struct error *err)
{
    const bool resumes = *cursor->text;
    bool missed = false;
    for (bool more = true; more;) {
        const struct parameter parameters[] = {{"cursor", *cursor->text ? cursor->text : NULL},
                                               {0}};
        const struct answer page = source_ask(source, "/v1/export", parameters, err);
        if (!page.document)
            return page.status;
        const enum exit_status status =
            print_runs(field_get(page.document, "runs")) ? EXIT_DONE : fail_output(err);
        more = json_is_true(field_get(page.document, "more"));
        missed |= json_is_true(field_get(page.document, "missed"));
        snprintf(cursor->text, sizeof cursor->text, "%s", field_text(page.document, "cursor"));
        json_decref(page.document);
        if (status != EXIT_DONE)
            return status;
    }
    if (resumes && missed)
        log_line("runs were deleted before they could be exported; export more often, or raise "
                 "the aggregator's --max-size or --max-age");
    return EXIT_DONE;
}

static enum exit_status export_runs(struct source *source, struct cursor *cursor, struct error *err)
{
    if (!cursor->path)
        return print_pages(source, cursor, err);
    if (check_writable(cursor, err) != 0 || read_cursor(cursor, err) != 0)
        return EXIT_FAILED;
    const enum exit_status status = print_pages(source, cursor, err);
    if (status != EXIT_DONE)
        return status;
    /* A pipe or a terminal has nothing to sync. */
    if (fsync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS)
        return fail_output(err);
    return save_cursor(cursor, err) == 0 ? EXIT_DONE : EXIT_FAILED;
}

static int check_options(struct source_choice *choice, const struct cursor *cursor, char **operands,
                         struct error *err)
{
    if (*operands && (operands[1] || choice->from))
        return error_set(err, "give one path to results; see 'aggctl export --help'");
    if (*operands)
        choice->from = *operands;
    struct stat from;
    if (cursor->path && choice->from && stat(choice->from, &from) == 0 && S_ISDIR(from.st_mode))
        return error_set(err, "a results folder has no cursor; leave out --cursor, or 'aggctl "
                              "import' it and export the database");
    return 0;
}

enum exit_status command_export(int argc, char **argv, struct error *err)
{
    struct source_choice choice = {0};
    struct cursor cursor = {0};
    const struct option_spec options[] = {
        {"cursor", OPTION_TEXT, &cursor.path, "FILE",
         "print only what is new since the last export with this file", 0},
        source_from_option(&choice),
        source_server_option(&choice),
        source_timeout_option(&choice),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl export",
        .operands = "[PATH]",
        .about = "Prints each run that has ended as a line of JSON. One that changes later is "
                 "printed again.",
        .example = "aggctl export --cursor runs.cursor >runs-$(date +%s).jsonl",
        .options = options,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (check_options(&choice, &cursor, argv + first, err) != 0)
        return EXIT_USAGE;
    struct source source;
    status = source_open(&source, &choice, err);
    if (status == EXIT_DONE)
        status = export_runs(&source, &cursor, err);
    source_close(&source);
    return status;
}
