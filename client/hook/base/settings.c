#include "client/hook/base/settings.h"

#include "client/launch/trace_mode.h"
#include "common/caps.h"
#include "common/options.h"
#include "common/ranklist.h"
#include "common/text.h"
#include "proto/offer.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "MPIWATCH_"
#define OF_OTHER_PROGRAMS \
    " DIR SERVER INVOCATION SYSFS TOKEN TOKEN_FILE TLS_CA MUNGE_SOCKET ARRAY_TASK "

enum { SHOWN_NAME_BYTES = 48, PROBLEM_BYTES = 64 };

struct variable {
    const char *name; /* not terminated */
    size_t name_length;
    const char *value;
};

static bool is_named(struct variable variable, const char *name)
{
    return strlen(name) == variable.name_length &&
           memcmp(variable.name, name, variable.name_length) == 0;
}

/* Values stay out of the line: a misspelt name may hold anything. */
static void ignore(struct hook_settings *settings, struct variable variable, const char *problem)
{
    size_t used = strlen(settings->ignored), room = sizeof settings->ignored - used;
    int shown =
        variable.name_length < SHOWN_NAME_BYTES ? (int)variable.name_length : SHOWN_NAME_BYTES;
    if ((size_t)snprintf(settings->ignored + used, room, "%s" PREFIX "%.*s %s", used ? "\n" : "",
                         shown, variable.name, problem) >= room)
        settings->ignored[used] = '\0';
}

/* Leaves `out` as it is unless the value is good. */
static void read_text(struct hook_settings *settings, struct variable variable, char *out,
                      size_t size)
{
    char copy[SEGMENT_TEXT_BYTES];
    if ((size_t)snprintf(copy, size, "%s", variable.value) >= size) {
        char problem[PROBLEM_BYTES];
        snprintf(problem, sizeof problem, "is longer than %zu bytes", size - 1);
        ignore(settings, variable, problem);
        return;
    }
    const char *text = text_trim(copy);
    if (*text)
        memcpy(out, text, strlen(text) + 1);
    else
        ignore(settings, variable, "is empty");
}

/* Returns false, and leaves `on` as it is, unless the value is good. */
static bool read_switch(struct hook_settings *settings, struct variable variable, bool *on)
{
    struct option_spec option = {.type = OPTION_FLAG};
    option.target = on;
    struct error err;
    char word[SEGMENT_NAME_BYTES] = "";
    read_text(settings, variable, word, sizeof word);
    const bool good = *word && option_assign(&option, word, &err) == 0;
    if (*word && !good)
        ignore(settings, variable, "is neither 1 nor 0");
    return good;
}

static void read_hardware_wish(struct hook_settings *settings, struct variable variable)
{
    bool on = false;
    if (read_switch(settings, variable, &on))
        settings->hardware = on ? HARDWARE_ALWAYS : HARDWARE_NEVER;
}

static void read_value(struct hook_settings *settings, struct variable variable,
                       int (*parse)(const char *, uint64_t *, struct error *), uint64_t *out,
                       const char *problem)
{
    struct error err;
    char word[SEGMENT_NAME_BYTES] = "";
    read_text(settings, variable, word, sizeof word);
    if (*word && parse(word, out, &err) < 0)
        ignore(settings, variable, problem);
}

static void read_ranks(struct hook_settings *settings, struct variable variable)
{
    struct ranklist list;
    struct error err;
    read_text(settings, variable, settings->rank_list, sizeof settings->rank_list);
    if (*settings->rank_list && ranklist_parse(&list, settings->rank_list, &err) < 0) {
        *settings->rank_list = '\0';
        ignore(settings, variable, "is not a list of ranks such as 0-15,35");
    }
}

static void read_hotspots(struct hook_settings *settings, struct variable variable)
{
    struct ranklist list;
    struct error err;
    if (ranklist_parse_choice(&list, variable.value, &err) == 0)
        settings->hotspots = variable.value;
    else
        ignore(settings, variable, "is neither 'all' nor a list of ranks such as 0-15,35");
}

static void read_variable(struct hook_settings *settings, struct variable variable)
{
    char job[SEGMENT_NAME_BYTES]; /* launch_identify takes it: we only say if it is bad */
    if (is_named(variable, "DISABLE"))
        read_switch(settings, variable, &settings->disabled);
    else if (is_named(variable, "SOCKET"))
        read_text(settings, variable, settings->socket, sizeof settings->socket);
    else if (is_named(variable, "JOB"))
        read_text(settings, variable, job, sizeof job);
    else if (is_named(variable, "NAME"))
        read_text(settings, variable, settings->name, sizeof settings->name);
    else if (is_named(variable, "LABEL"))
        read_text(settings, variable, settings->label, sizeof settings->label);
    else if (is_named(variable, "MAX_TIME"))
        read_value(settings, variable, caps_parse_max_time, &settings->caps.max_time_ns,
                   "is neither a duration above 0, such as 90s, 10min or 6mo (M could be either), "
                   "nor 'none'");
    else if (is_named(variable, "MAX_BYTES"))
        read_value(settings, variable, caps_parse_max_bytes, &settings->caps.max_bytes,
                   "is neither a size above 0, such as 500M or 100G, nor 'none'");
    else if (is_named(variable, "START_AFTER"))
        read_value(settings, variable, caps_parse_start_after, &settings->caps.start_after_ns,
                   "is not a duration such as 90s, 10min or 6mo (M could be either)");
    else if (is_named(variable, "START_PAUSED"))
        read_switch(settings, variable, &settings->start_paused);
    else if (is_named(variable, "HARDWARE_COUNTERS"))
        read_hardware_wish(settings, variable);
    else if (is_named(variable, "RANKS"))
        read_ranks(settings, variable);
    else if (is_named(variable, "TRACE"))
        read_value(settings, variable, trace_mode_parse, &settings->trace,
                   "is not 'all', 'last' or 'none'");
    else if (is_named(variable, "HOTSPOTS"))
        read_hotspots(settings, variable);
    else if (!text_is_listed(OF_OTHER_PROGRAMS, variable.name, variable.name_length))
        ignore(settings, variable, "is not a setting of this version");
}

void settings_read(struct hook_settings *settings, char *const *environment)
{
    *settings = (struct hook_settings){.socket = OFFER_DEFAULT_SOCKET};
    for (; environment && *environment; environment++) {
        const char *equals = strchr(*environment, '=');
        if (!equals || strncmp(*environment, PREFIX, strlen(PREFIX)) != 0)
            continue;
        const char *name = *environment + strlen(PREFIX);
        read_variable(settings, (struct variable){name, (size_t)(equals - name), equals + 1});
    }
}

bool settings_are_disabled(void)
{
    struct hook_settings settings;
    settings_read(&settings, environ);
    return settings.disabled;
}

static void ignore_empty_choice(struct hook_settings *settings, const char *name,
                                uint32_t world_size)
{
    char problem[PROBLEM_BYTES];
    snprintf(problem, sizeof problem, "chooses none of the ranks, 0 to %u", world_size - 1);
    ignore(settings, (struct variable){name, strlen(name), NULL}, problem);
}

static bool parse_ranks(const struct hook_settings *settings, struct ranklist *list)
{
    struct error err;
    return *settings->rank_list && ranklist_parse(list, settings->rank_list, &err) == 0;
}

uint32_t settings_count_ranks(struct hook_settings *settings, uint32_t world_size)
{
    struct ranklist list;
    if (!parse_ranks(settings, &list))
        return 0;
    const uint32_t count = ranklist_count(&list, world_size);
    if (count == 0) {
        ignore_empty_choice(settings, "RANKS", world_size);
        *settings->rank_list = '\0';
    }
    return count;
}

bool settings_choose_rank(const struct hook_settings *settings, uint32_t world_rank)
{
    struct ranklist list;
    return !parse_ranks(settings, &list) || ranklist_has(&list, world_rank);
}

static __attribute__((noinline)) bool samples_any(const struct hook_settings *settings,
                                                  uint32_t from, uint32_t until)
{
    struct ranklist list;
    struct error err;
    return ranklist_parse_choice(&list, settings->hotspots, &err) == 0 &&
           ranklist_count(&list, until) > ranklist_count(&list, from);
}

void settings_check_hotspots(struct hook_settings *settings, uint32_t world_size)
{
    if (!settings->hotspots || samples_any(settings, 0, world_size))
        return;
    ignore_empty_choice(settings, "HOTSPOTS", world_size);
    settings->hotspots = NULL;
}

bool settings_sample_rank(const struct hook_settings *settings, uint32_t world_rank)
{
    return settings->hotspots && samples_any(settings, world_rank, world_rank + 1) &&
           settings_choose_rank(settings, world_rank);
}
