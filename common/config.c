/* Keys match whatever their letter case, with _ or a space for -. Sections only group. */
#include "common/config.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define ZERO_WIDTH_SPACE "\u200b"
#define BYTE_ORDER_MARK "\ufeff"

struct setting {
    struct setting *next;
    const struct option_spec *option;
    int32_t line;
    uint64_t meaning; /* to tell whether a flag has overridden it */
    char value[];
};

struct config {
    bool file_found;
    bool has_foreign_keys;
    struct setting *settings;
    char path[];
};

struct reading {
    struct config *config;
    const struct option_spec *options;
    FILE *file;
    int32_t line;
    int32_t failed_line;
    struct error *err;
};

static const struct option_spec *option_named(const struct option_spec *options, const char *name)
{
    for (; options->name; options++)
        if (strcmp(options->name, name) == 0)
            return options;
    return NULL;
}

static const struct option_spec *option_of_key(const struct option_spec *options, const char *key,
                                               struct error *err)
{
    char name[64];
    snprintf(name, sizeof name, "%s", key + strspn(key, "-"));
    for (char *c = name; *c; c++)
        *c = (char)(*c == '_' || *c == ' ' ? '-' : tolower((unsigned char)*c));
    const struct option_spec *option = option_named(options, name);
    if (option && strcmp(name, "config") != 0)
        return option;
    const struct option_spec *nearest = option ? NULL : option_nearest(options, name);
    if (nearest)
        error_describe(err, "unknown key '%s'; did you mean '%s'?", key, nearest->name);
    else
        error_describe(err, "unknown key '%s'; the keys are the options that --help lists", key);
    return NULL;
}

/* Drops a pair of quotes, or a comment that starts with #, which inih leaves in. */
static char *bare_value(char *value)
{
    char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (closing && strchr("#", closing[1 + strspn(closing + 1, " \t")])) {
        *closing = '\0';
        return value + 1;
    }
    char *end = value;
    for (char *c = value; *c && !(*c == '#' && (c == value || isblank(c[-1]))); c++)
        if (!isblank(*c))
            end = c + 1;
    *end = '\0';
    return value;
}

/* What was pasted from a web page or a word processor would else become part of a name. */
static const char *fault_of_value(const char *value)
{
    if (strstr(value, NO_BREAK_SPACE))
        return "has a no-break space; type a plain one";
    if (strstr(value, ZERO_WIDTH_SPACE))
        return "has an invisible character; type it again";
    static const char *const curly_quotes[] = {"\u2018", "\u201c", "\u201d", "\u201e"};
    for (size_t i = 0; i < sizeof curly_quotes / sizeof *curly_quotes; i++)
        if (strncmp(value, curly_quotes[i], strlen(curly_quotes[i])) == 0)
            return "has curly quotes; type plain ones, or none";
    return *value == '"' || *value == '\'' ? "does not end with its quote" : NULL;
}

static uint64_t meaning_of(const struct option_spec *option)
{
    if (option->type == OPTION_FLAG)
        return *(const bool *)option->target;
    if (option->type == OPTION_TEXTS) {
        const struct option_texts *texts = option->target;
        return (uintptr_t)texts->items[texts->count - 1];
    }
    return option->type == OPTION_TEXT ? (uintptr_t)(*(const char *const *)option->target)
                                       : *(const uint64_t *)option->target;
}

static int assign(struct reading *reading, const char *key, const char *value)
{
    struct error *err = reading->err;
    const struct option_spec *option = option_of_key(reading->options, key, err);
    if (!option)
        return reading->config->has_foreign_keys ? 0 : -1;
    for (const struct setting *other = reading->config->settings; other; other = other->next)
        if (other->option == option && option->type != OPTION_TEXTS)
            return error_set(err, "%s is already set on line %d; keep one", key, other->line);
    const size_t size = strlen(value) + 1;
    struct setting *setting = malloc(sizeof *setting + size);
    if (!setting)
        return error_set(err, "out of memory");
    *setting = (struct setting){reading->config->settings, option, reading->line, 0};
    reading->config->settings = setting;
    memcpy(setting->value, value, size);
    const char *bare = bare_value(setting->value);
    const char *fault = fault_of_value(bare);
    if (fault)
        return error_set(err, "%s: the value %s", key, fault);
    if (option_assign(option, bare, err) != 0)
        return error_set(err, "%s: %s", key, err->text);
    setting->meaning = meaning_of(option);
    return 0;
}

static int on_setting(void *context, const char *section, const char *key, const char *value)
{
    struct reading *reading = context;
    (void)section;
    if (assign(reading, key, value) != 0)
        reading->failed_line = reading->line;
    return !reading->failed_line;
}

/* inih would silently ignore text after a section's heading. */
static bool has_text_after_section(const char *line)
{
    const char *closing = *line == '[' ? strchr(line, ']') : NULL;
    return closing && !strchr("#;", closing[1 + strspn(closing + 1, " \t\r\n")]);
}

/* Feeds inih whole lines without their indentation, which it would take for a continued value. */
static char *next_line(char *line, int size, void *context)
{
    struct reading *reading = context;
    if (reading->failed_line || !fgets(line, size, reading->file))
        return NULL;
    reading->line++;
    const char *carriage_return = strchr(line, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, "\r\n")]) {
        error_describe(reading->err, "a line ends in CR alone; save the file with LF or CRLF");
        reading->failed_line = reading->line;
        return NULL;
    }
    /* Concatenated files may have a byte order mark on a later line too. */
    const size_t mark =
        strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0 ? strlen(BYTE_ORDER_MARK) : 0;
    const size_t indent = mark + strspn(line + mark, " \t");
    if (has_text_after_section(line + indent)) {
        error_describe(reading->err, "a [section] needs a line of its own");
        reading->failed_line = reading->line;
        return NULL;
    }
    if (!strchr(line, '\n') && !feof(reading->file)) {
        if (line[indent] == '#' || line[indent] == ';') {
            for (int c = 0; c != '\n' && c != EOF;)
                c = getc(reading->file);
        } else {
            error_describe(reading->err, "the line is over %d bytes, or is not UTF-8 text",
                           size - 2);
            reading->failed_line = reading->line;
            return NULL;
        }
    }
    return memmove(line, line + indent, strlen(line + indent) + 1);
}

static int read_file(struct config *config, const char *path, bool required,
                     const struct option_spec *options, struct error *err)
{
    struct reading reading = {config, options, fopen(path, "re"), .err = err};
    if (!reading.file)
        return errno == ENOENT && !required
                   ? 0
                   : error_set(err, "cannot read %s: %s", path, strerror(errno));
    config->file_found = true;
    const int bad_line = ini_parse_stream(next_line, &reading, on_setting, &reading);
    const int read_errno = ferror(reading.file) ? errno : 0;
    fclose(reading.file);
    if (read_errno)
        return error_set(err, "cannot read %s: %s", path, strerror(read_errno));
    if (bad_line != 0 && bad_line != reading.failed_line)
        return error_set(err, "%s line %d: expected 'key = value'", path, bad_line);
    if (reading.failed_line)
        return error_set(err, "%s line %d: %s", path, reading.failed_line, err->text);
    return 0;
}

static struct config *create(const char *path, bool required, bool has_foreign_keys,
                             const struct option_spec *options, struct error *err)
{
    const size_t path_bytes = path ? strlen(path) : 0;
    struct config *config = calloc(1, sizeof *config + path_bytes + 1);
    if (!config) {
        error_describe(err, "out of memory");
        return NULL;
    }
    config->has_foreign_keys = has_foreign_keys;
    if (path)
        memcpy(config->path, path, path_bytes + 1);
    if (!path || read_file(config, path, required, options, err) == 0)
        return config;
    config_destroy(config);
    return NULL;
}

struct config *config_create(const char *path, bool required, const struct option_spec *options,
                             struct error *err)
{
    return create(path, required, false, options, err);
}

struct config *config_create_for_some(const char *path, bool required,
                                      const struct option_spec *options, struct error *err)
{
    return create(path, required, true, options, err);
}

struct config *config_create_under_flags(const struct command_spec *command, int argc, char **argv,
                                         const char *default_path, struct error *err)
{
    const char *path = *(const char *const *)option_named(command->options, "config")->target;
    struct config *config =
        config_create(path ? path : default_path, path != NULL, command->options, err);
    enum exit_status status;
    if (config)
        options_parse(command, argc, argv, &status);
    return config;
}

void config_blame(const struct config *config, struct error *err)
{
    if (strncmp(err->text, "--", 2) != 0)
        return;
    const char *name = err->text + 2;
    const size_t length = strcspn(name, ": ");
    for (const struct setting *setting = config->settings; setting; setting = setting->next)
        if (strlen(setting->option->name) == length &&
            strncmp(setting->option->name, name, length) == 0 &&
            meaning_of(setting->option) == setting->meaning) {
            error_describe(err, "%s line %d: %s", config->path, setting->line, name);
            return;
        }
}

int config_check_kept(const struct config *first, const struct config *fresh, struct error *err)
{
    if (first->file_found && !fresh->file_found)
        return error_set(err, "the configuration file has gone; put it back, or restart");
    return 0;
}

void config_destroy(struct config *config)
{
    if (!config)
        return;
    while (config->settings) {
        struct setting *next = config->settings->next;
        free(config->settings);
        config->settings = next;
    }
    free(config);
}
