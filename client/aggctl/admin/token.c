/* token.c - aggctl token. */
#include "client/aggctl/command.h"
#include "client/aggctl/source/source.h"
#include "client/aggctl/text/choice.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/format.h"
#include "common/log.h"

struct token_request {
    struct source_choice choice;
    const char *user, *format_name;
    bool all, metrics;

    const struct action *action;
    const char *name;
    enum format format;
};

static const struct column columns[] = {
    {"name", "Name", UNIT_ID, SHOW_ALWAYS},
    {"scope", "Scope", UNIT_TEXT, SHOW_ALWAYS},
    {"user", "User", UNIT_TEXT, SHOW_IF_KNOWN},
    {"uid", "Uid", UNIT_NUMBER, SHOW_IF_KNOWN},
    {"issued_unix_s", "Issued", UNIT_DATE, SHOW_ALWAYS},
    {0},
};

static void print_issued(const json_t *token, enum format format)
{
    if (format == FORMAT_CSV)
        puts("token\r");
    printf("%s%s\n", field_show(token, "token", UNIT_ID).text, format == FORMAT_CSV ? "\r" : "");
    log_line("this token is shown only now; its bearer sets MPIWATCH_TOKEN or MPIWATCH_TOKEN_FILE");
}

static void print_list(const json_t *list, enum format format)
{
    const json_t *rows = field_get(list, "tokens");
    if (format == FORMAT_CSV)
        csv_print(stdout, columns, rows);
    else if (json_array_size(rows) > 0)
        table_print(stdout, &(struct table){.columns = columns, .rows = rows});
    else
        puts("There are no tokens.");
}

static void print_revoked(const json_t *token, enum format format)
{
    if (format == FORMAT_CSV) {
        csv_print_header(stdout, columns);
        csv_print_row(stdout, columns, token);
    } else {
        printf("Revoked %s.\n", field_show(token, "name", UNIT_ID).text);
    }
}

static const struct action {
    const char *name;
    const char *method;
    bool takes_name, takes_scope;
    void (*print)(const json_t *document, enum format format);
} actions[] = {
    {"issue", "POST", true, true, print_issued},
    {"list", "GET", false, false, print_list},
    {"revoke", "DELETE", true, false, print_revoked},
};

static int check_options(struct token_request *request, int count, char **operands,
                         struct error *err)
{
    if (count == 0)
        return error_set(err, "say what to do: issue, list or revoke; see 'aggctl help token'");
    const struct action *action = CHOICE_FIND(actions, "action", *operands, err);
    if (!action)
        return -1;
    if (count != 1 + action->takes_name)
        return error_set(err, "'aggctl token %s' takes %s", action->name,
                         action->takes_name ? "one name, that of the token" : "no name");
    if (action->takes_scope && request->all + request->metrics + (request->user != NULL) != 1)
        return error_set(err, "say whose jobs the token shows, with either --user USER or --all, "
                              "or give --metrics alone");
    if (!action->takes_scope && (request->all || request->metrics || request->user))
        return error_set(err, "--metrics, --user and --all are for 'aggctl token issue'");
    request->action = action;
    request->name = action->takes_name ? operands[1] : NULL;
    return format_parse(request->format_name, &request->format, err);
}

static enum exit_status send_request(const struct token_request *request, struct source *source,
                                     struct error *err)
{
    const char *scope = request->metrics ? "metrics" : request->all ? "all" : NULL;
    const struct parameter parameters[] = {
        {"name", request->name}, {"user", request->user}, {"scope", scope}, {0}};
    struct answer answer =
        source_request(source, request->action->method, "/v1/tokens", parameters, err);
    if (answer.document && request->format != FORMAT_JSON)
        request->action->print(answer.document, request->format);
    else if (answer.document && format_print_json(stdout, answer.document, err) != 0)
        answer.status = EXIT_FAILED;
    json_decref(answer.document);
    return answer.status;
}

enum exit_status command_token(int argc, char **argv, struct error *err)
{
    struct token_request request = {0};
    const struct option_spec options[] = {
        {"user", OPTION_TEXT, &request.user, "USER", "the new token shows this user's jobs", 0},
        {"all", OPTION_FLAG, &request.all, NULL, "the new token shows everyone's jobs", 0},
        {"metrics", OPTION_FLAG, &request.metrics, NULL,
         "the new token opens /metrics, and nothing else", 0},
        source_server_option(&request.choice),
        source_timeout_option(&request.choice),
        format_option(&request.format_name),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl token",
        .operands = "issue NAME | list | revoke NAME",
        .about = "Manages the tokens that open the API over HTTPS without MUNGE. For "
                 "administrators.",
        .example = "aggctl token issue ada-laptop --user ada\n"
                   "aggctl token issue dashboard --all\n"
                   "aggctl token issue prometheus --metrics\n"
                   "aggctl token revoke ada-laptop",
        .options = options,
    };
    enum exit_status status;
    const int first = options_parse(&spec, argc, argv, &status);
    if (first < 0)
        return status;
    if (check_options(&request, argc - first, argv + first, err) != 0)
        return EXIT_USAGE;
    struct source source;
    status = source_open(&source, &request.choice, err);
    if (status == EXIT_DONE)
        status = send_request(&request, &source, err);
    source_close(&source);
    return status;
}
