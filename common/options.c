#include "common/options.h"

#include "common/log.h"
#include "common/saturating.h"
#include "common/units.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_OPTIONS = 32, MAX_NAME = 32, HELP_COLUMN = 26, KEY_VERSION = 256, KEY_FIRST };

static int parse_flag(const char *value, bool *flag, struct error *err)
{
    static const char *const words[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasecmp(value, words[i]) == 0) {
            *flag = i % 2;
            return 0;
        }
    return error_set(err, "'%.40s' is neither yes nor no", value);
}

static int append_text(const char *value, struct option_texts *texts, struct error *err)
{
    if (texts->count == sizeof texts->items / sizeof *texts->items)
        return error_set(err, "it is given too many times");
    texts->items[texts->count++] = value;
    return 0;
}

int option_assign(const struct option_spec *option, const char *value, struct error *err)
{
    if (value[strspn(value, " \t\r\n")] == '\0')
        return error_set(err, "the value is empty");
    switch (option->type) {
    case OPTION_FLAG:
        return parse_flag(value, option->target, err);
    case OPTION_COUNT:
        return units_parse_count(value, option->target, err);
    case OPTION_DURATION:
        return units_parse_duration(value, option->target, err);
    case OPTION_SIZE:
        return units_parse_size(value, option->target, err);
    case OPTION_TEXTS:
        return append_text(value, option->target, err);
    case OPTION_TEXT:
    case OPTION_SOME:
    case OPTION_LIST:
        break;
    }
    *(const char **)option->target = value;
    return 0;
}

static size_t edit_distance(const char *from, const char *to)
{
    const size_t length = strnlen(to, MAX_NAME);
    size_t row[MAX_NAME + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *from; from++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t replace = diagonal + ((*from | 0x20) != (to[j - 1] | 0x20));
            diagonal = row[j];
            row[j] = min_u64(replace, min_u64(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const struct option_spec *option_nearest(const struct option_spec *options, const char *name)
{
    const struct option_spec *nearest = NULL;
    size_t least = min_u64(3, strlen(name));
    for (; options->name; options++) {
        const size_t distance = edit_distance(name, options->name);
        if (distance < least) {
            least = distance;
            nearest = options;
        }
    }
    return nearest;
}

static void print_option(const struct option_spec *option)
{
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s", option->name);
    if (option->value_name)
        column += printf(option->type == OPTION_SOME ? "[=%s]" : " %s", option->value_name);
    if (column > HELP_COLUMN - 2) {
        putchar('\n');
        column = 0;
    }
    for (const char *line = option->help; *line; column = 0) {
        const size_t length = strcspn(line, "\n");
        printf("%*s%.*s\n", HELP_COLUMN - column, "", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

static void print_help(const struct command_spec *command)
{
    printf("Usage: %s [OPTIONS]%s%s\n\n%s\n\nOptions:\n", command->name,
           command->operands ? " " : "", command->operands ? command->operands : "",
           command->about);
    for (const struct option_spec *option = command->options; option->name; option++)
        print_option(option);
    print_option(&(struct option_spec){.name = "help", .letter = 'h', .help = "show this text"});
    printf("\nExample:\n");
    for (const char *line = command->example; *line;) {
        const size_t length = strcspn(line, "\n");
        printf("  %.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

struct getopt_tables {
    struct option words[MAX_OPTIONS + 3];
    char letters[2 * MAX_OPTIONS + 4];
};

static void fill_tables(struct getopt_tables *tables, const struct command_spec *command)
{
    char *letter = stpcpy(tables->letters, command->runs_command ? "+:h" : ":h");
    struct option *word = tables->words;
    *word++ = (struct option){"help", no_argument, NULL, 'h'};
    *word++ = (struct option){"version", no_argument, NULL, KEY_VERSION};
    for (int i = 0; i < MAX_OPTIONS && command->options[i].name; i++) {
        const struct option_spec *option = &command->options[i];
        const bool valued = option->type != OPTION_FLAG;
        const int argument = option->type == OPTION_SOME ? optional_argument : required_argument;
        *word++ = (struct option){option->name, valued ? argument : no_argument, NULL,
                                  option->letter ? option->letter : KEY_FIRST + i};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && valued)
            *letter++ = ':';
    }
}

static const struct option_spec *option_of_key(const struct option_spec *options, int key)
{
    for (int i = 0; options[i].name; i++)
        if (key == (options[i].letter ? options[i].letter : KEY_FIRST + i))
            return &options[i];
    return NULL;
}

static int refuse_option(const struct option_spec *options, const char *word, struct error *err)
{
    const struct option_spec *known = option_of_key(options, optopt);
    if (known)
        return error_set(err, "--%s %s", known->name,
                         known->type == OPTION_FLAG ? "takes no value" : "needs a value");
    if (optopt != 0 && optopt < KEY_VERSION && optopt != 'h')
        return error_set(err, "unknown option -%c", optopt);
    char name[MAX_NAME + 1];
    word += strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    const struct option_spec *nearest = option_nearest(options, name);
    if (nearest)
        return error_set(err, "unknown option --%s (did you mean --%s?)", name, nearest->name);
    return error_set(err, "unknown option --%s", name);
}

/* Like argv, a joined list lasts as long as the process. */
static int extend_list(const char *earlier, const char **list, struct error *err)
{
    static struct joined_list {
        struct joined_list *next;
        char text[];
    } * lists;
    const size_t size = strlen(earlier) + strlen(*list) + sizeof ",";
    struct joined_list *joined = malloc(sizeof *joined + size);
    if (!joined)
        return error_set(err, "out of memory");
    snprintf(joined->text, size, "%s,%s", earlier, *list);
    joined->next = lists;
    lists = joined;
    *list = joined->text;
    return 0;
}

/* `given` has the last value of each option. Two names for one target are one option. */
static int check_repeat(const struct option_spec *options, const char *const *given,
                        const struct option_spec *option, const char *value, struct error *err)
{
    if (option->type == OPTION_LIST || option->type == OPTION_TEXTS)
        return 0;
    for (size_t i = 0; i < MAX_OPTIONS; i++)
        if (given[i] && options[i].target == option->target && strcmp(given[i], value) != 0)
            return error_set(err, "--%s is given twice, as '%.100s' and as '%.100s'; keep one",
                             options[i].name, given[i], value);
    return 0;
}

static int take_option(const struct option_spec *options, const char **given, int key,
                       const char *word, struct error *err)
{
    const struct option_spec *option = option_of_key(options, key);
    if (!option)
        return refuse_option(options, word, err);
    const char *value = option->type == OPTION_FLAG ? "yes" : optarg ? optarg : "all";
    if (option_assign(option, value, err) != 0)
        return error_set(err, "--%s: %s", option->name, err->text);
    const char **earlier = &given[option - options];
    if (check_repeat(options, given, option, value, err) != 0 ||
        (option->type == OPTION_LIST && *earlier &&
         extend_list(*earlier, option->target, err) != 0))
        return -1;
    *earlier = option->type == OPTION_LIST ? *(const char **)option->target : value;
    return 0;
}

int options_parse(const struct command_spec *command, int argc, char **argv,
                  enum exit_status *status)
{
    struct getopt_tables tables = {0};
    fill_tables(&tables, command);
    const char *given[MAX_OPTIONS] = {0};
    struct error err;
    int result = 0;
    *status = EXIT_DONE;
    optind = 0;
    while (result == 0) {
        const int key = getopt_long(argc, argv, tables.letters, tables.words, NULL);
        if (key == 'h')
            print_help(command);
        if (key == KEY_VERSION)
            printf("mpiwatch %s\n", MPIWATCH_VERSION);
        if (key == 'h' || key == KEY_VERSION)
            return -1;
        if (key != -1)
            result = take_option(command->options, given, key, argv[optind - 1], &err);
        else if (optind < argc && !command->operands)
            result = error_set(&err, "unexpected argument '%s'", argv[optind]);
        else
            return optind;
    }
    log_line("%s; see '%s --help'", err.text, command->name);
    *status = EXIT_USAGE;
    return -1;
}
