/* options.h - one table gives a command its flags, its --help and its configuration keys. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>

enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char *, never empty */
    OPTION_SOME,     /* likewise: the text after "=", or "all" where the option stands alone */
    OPTION_LIST,     /* likewise: the values of a repeated option are joined with commas */
    OPTION_COUNT,    /* uint64_t */
    OPTION_DURATION, /* uint64_t, nanoseconds */
    OPTION_SIZE,     /* uint64_t, bytes */
    OPTION_TEXTS,    /* struct option_texts: the option may be repeated */
};

/* In the order in which they were assigned. */
struct option_texts {
    const char *items[16];
    size_t count;
};

struct option_spec {
    const char *name; /* NULL ends the table */
    enum option_type type;
    void *target; /* holds the default, and is left alone unless the option is given */
    const char *value_name;
    const char *help; /* may hold newlines */
    char letter;
};

struct command_spec {
    const char *name;     /* "aggctl query" */
    const char *operands; /* "[JOB]", or NULL if it takes none */
    const char *about;
    const char *example;
    const struct option_spec *options;
    bool runs_command; /* the options end at the first operand */
};

/* Returns the index of the first operand in argv, which it may reorder. Returns -1 when the
 * caller should exit with *status: --help or --version was answered, or wrong usage was logged.
 * An option of one value may be repeated only with the same text. */
int options_parse(const struct command_spec *command, int argc, char **argv,
                  enum exit_status *status);

/* Gives an option a value. A text keeps pointing at `value`. */
int option_assign(const struct option_spec *option, const char *value, struct error *err);

/* The option whose name is a likely meaning of the misspelt `name`, or NULL. */
const struct option_spec *option_nearest(const struct option_spec *options, const char *name);
