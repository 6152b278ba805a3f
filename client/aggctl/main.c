/* main.c - aggctl, the command line of mpiwatch. */
#include "client/aggctl/command.h"
#include "client/aggctl/text/choice.h"
#include "common/log.h"

#include <errno.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static enum exit_status command_help(int argc, char **argv, struct error *err);

static const struct command {
    const char *name;
    enum exit_status (*run)(int argc, char **argv, struct error *err);
    const char *purpose;
} commands[] = {
    {"run", command_run, "run an MPI job, then print its report; needs no daemon"},
    {"query", command_query, "report on a job, finished or still running"},
    {"report", command_report, "give a job's whole report, as text or as one HTML page"},
    {"compare", command_compare, "set runs side by side, and explain the difference"},
    {"project", command_project,
     "say how long a run would take if balanced, faster or without MPI"},
    {"trace", command_trace, "sum up a run's trace, export it, or take one from a running job"},
    {"top", command_top, "watch the running jobs, or one job's ranks"},
    {"jobs", command_jobs, "list the runs that were collected, or rank them by core-hours lost"},
    {"import", command_import, "add a results folder to a SQLite database"},
    {"export", command_export,
     "print the runs that have ended as JSON Lines, each time the new ones"},
    {"backup", command_backup, "copy the aggregator's database while it is in use"},
    {"status", command_status, "show the aggregator's agents, their lag and their losses"},
    {"certs", command_certs, "make the certificates for the link between agents and aggregator"},
    {"token", command_token, "issue, list and revoke the tokens that open the API"},
    {"help", command_help, "show a command's options and an example"},
};

static void print_overview(FILE *out)
{
    fputs("Usage: aggctl COMMAND [OPTIONS]\n\n"
          "Shows where an MPI job's time goes.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].purpose);
    fputs("\nExample:\n"
          "  aggctl run -- mpirun -n 4 ./app\n"
          "  aggctl query --view ranks\n"
          "  aggctl help query\n",
          out);
}

static enum exit_status command_help(int argc, char **argv, struct error *err)
{
    const bool named = argc > 1 && *argv[1] != '-';
    const struct command *command = CHOICE_FIND(commands, "command", named ? argv[1] : "help", err);
    if (!command)
        return EXIT_USAGE;
    if (command->run != command_help)
        return command->run(2, (char *[]){argv[1], "--help", NULL}, err);
    print_overview(stdout);
    return EXIT_DONE;
}

static enum exit_status dispatch(int argc, char **argv, struct error *err)
{
    if (argc == 0) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(*argv, "--help") == 0 || strcmp(*argv, "-h") == 0)
        return command_help(argc, argv, err);
    if (strcmp(*argv, "--version") == 0) {
        printf("mpiwatch %s\n", MPIWATCH_VERSION);
        return EXIT_DONE;
    }
    if (**argv == '-') {
        error_describe(err, "a command comes before the options, as in 'aggctl query --job 1234'; "
                            "see 'aggctl --help'");
        return EXIT_USAGE;
    }
    const struct command *command = CHOICE_FIND(commands, "command", *argv, err);
    return command ? command->run(argc, argv, err) : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* We write UTF-8 whatever the user's locale, so that is what we must measure. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "en_US.UTF-8"); /* Enterprise Linux 7 has only this one */
    struct error err = {""};
    enum exit_status status = dispatch(argc - 1, argv + 1, &err);
    if (status == EXIT_DONE && (fflush(stdout) != 0 || ferror(stdout))) {
        error_describe(&err, "cannot write the output: %s", strerror(errno));
        status = EXIT_FAILED;
    }
    if (status != EXIT_DONE && *err.text)
        log_line("%s", err.text);
    return (int)status;
}
