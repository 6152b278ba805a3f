/* Open MPI's mpirun sends only variables named OMPI_* to other nodes, so each of ours is also
 * exported under that prefix, and taken back from there where it is missing. */
#include "client/launch/collection.h"

#include "client/launch/job_link.h"
#include "client/launch/trace_mode.h"
#include "common/caps.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/path.h"
#include "common/ranklist.h"
#include "common/text.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INVOCATION_VARIABLE "MPIWATCH_INVOCATION"
#define DISABLE_VARIABLE "MPIWATCH_DISABLE"

static int parse_ranks(const char *text, uint64_t *lowest, struct error *err)
{
    struct ranklist list;
    if (ranklist_parse(&list, text, err) != 0)
        return -1;
    *lowest = ranklist_next(&list, 0);
    return 0;
}

static int parse_hotspots(const char *text, uint64_t *lowest, struct error *err)
{
    struct ranklist list;
    if (ranklist_parse_choice(&list, text, err) != 0)
        return -1;
    *lowest = ranklist_next(&list, 0);
    return 0;
}

static const struct setting {
    const char *name;
    const char *variable;
    const char *value_name;
    const char *help;
    size_t size;
    int (*parse)(const char *text, uint64_t *value, struct error *err); /* NULL for a text */
} settings[SETTING_COUNT] = {
    [SETTING_DIR] = {"dir", "MPIWATCH_DIR", "DIR", "the results folder (default ./mpiwatch-JOB)",
                     PATH_MAX, NULL},
    [SETTING_JOB] = {"job", "MPIWATCH_JOB", "ID",
                     "the job's id (default: the scheduler's, else a short one)",
                     SEGMENT_NAME_BYTES, NULL},
    [SETTING_LABEL] = {"label", "MPIWATCH_LABEL", "TEXT", "shown in lists and reports",
                       SEGMENT_TEXT_BYTES, NULL},
    [SETTING_NAME] = {"name", "MPIWATCH_NAME", "NAME", "this program's name in an MPMD run",
                      SEGMENT_NAME_BYTES, NULL},
    [SETTING_MAX_TIME] = {"max-time", "MPIWATCH_MAX_TIME", "DURATION",
                          "stop collecting after this long, as in 1h; the job runs on",
                          SEGMENT_NAME_BYTES, caps_parse_max_time},
    [SETTING_MAX_BYTES] = {"max-bytes", "MPIWATCH_MAX_BYTES", "SIZE",
                           "stop before the run's records pass this size, as in 100G",
                           SEGMENT_NAME_BYTES, caps_parse_max_bytes},
    [SETTING_START_AFTER] = {"start-after", "MPIWATCH_START_AFTER", "DURATION",
                             "skip this much after MPI_Init, as in 10m", SEGMENT_NAME_BYTES,
                             caps_parse_start_after},
    [SETTING_RANKS] = {"ranks", "MPIWATCH_RANKS", "LIST",
                       "collect only these world ranks, as in 0-15,35", SEGMENT_TEXT_BYTES,
                       parse_ranks},
    [SETTING_START_PAUSED] = {"start-paused", "MPIWATCH_START_PAUSED", NULL,
                              "collect nothing until the program calls MPI_Pcontrol(1)",
                              SEGMENT_NAME_BYTES, NULL},
    [SETTING_HOTSPOTS] = {"hotspots", "MPIWATCH_HOTSPOTS", "RANKS",
                          "also sample where compute time goes, on all ranks or these",
                          SEGMENT_TEXT_BYTES, parse_hotspots},
    [SETTING_TRACE] = {"trace", "MPIWATCH_TRACE", "last",
                       "also record every MPI call, up to 1 GB or half of --max-bytes;\n"
                       "or only each rank's last ones, when it ends, dies or hangs",
                       SEGMENT_NAME_BYTES, trace_mode_parse},
};

struct mirror {
    char name[64];
};

static struct mirror mirror_of(const char *variable)
{
    struct mirror mirror;
    snprintf(mirror.name, sizeof mirror.name, "OMPI_%s", variable);
    return mirror;
}

static int export(const char *variable, const char *value, struct error *err)
{
    if (setenv(variable, value, 1) != 0 || setenv(mirror_of(variable).name, value, 1) != 0)
        return error_set(err, "cannot set %s: %s", variable, strerror(errno));
    return 0;
}

static const char *inherited(const char *variable)
{
    const char *value = getenv(variable);
    if (!value)
        value = getenv(mirror_of(variable).name);
    return value && *text_skip_space(value) ? value : NULL;
}

static int pass_down(const char *variable, struct error *err)
{
    const char *value = inherited(variable);
    return value ? export(variable, value, err) : 0;
}

void collection_init(struct collection *collection)
{
    *collection = (struct collection){0};
    for (size_t i = 0; i < SETTING_COUNT; i++)
        collection->options[i] = (struct option_spec){
            .name = settings[i].name,
            .type = OPTION_TEXT,
            .target = &collection->given[i],
            .value_name = settings[i].value_name,
            .help = settings[i].help,
            .letter = i == SETTING_JOB ? 'j' : '\0',
        };
    collection->options[SETTING_RANKS].type = OPTION_LIST;
    collection->options[SETTING_HOTSPOTS].type = OPTION_SOME;
    collection->options[SETTING_TRACE].type = OPTION_SOME;
    collection->options[SETTING_START_PAUSED].type = OPTION_FLAG;
    collection->options[SETTING_START_PAUSED].target = &collection->start_paused;
}

/* An option may be abbreviated. */
static bool is_option(const char *word, const char *option)
{
    return strlen(word) > strlen("--") && strncmp(word, option, strlen(word)) == 0;
}

int collection_check_command(char *const command[], struct error *err)
{
    uint64_t lowest;
    if (is_option(command[-1], "--trace") &&
        (text_is_word(*command, "last") || text_is_word(*command, "all")))
        return error_set(err, "--trace takes its value after '=': write --trace=%.100s", *command);
    if (is_option(command[-1], "--hotspots") && parse_hotspots(*command, &lowest, err) == 0)
        return error_set(err, "--hotspots takes its ranks after '=': write --hotspots=%.100s",
                         *command);
    return 0;
}

static int check_value(const struct setting *setting, const char *value, struct error *err)
{
    if (strlen(value) >= setting->size)
        return error_set(err, "the value is longer than %zu bytes", setting->size - 1);
    uint64_t parsed;
    return setting->parse ? setting->parse(value, &parsed, err) : 0;
}

static bool read_first_count(const char *const *variables, uint64_t *count)
{
    struct error err;
    for (; *variables; variables++) {
        const char *value = getenv(*variables);
        if (value && units_parse_count(value, count, &err) == 0)
            return true;
    }
    return false;
}

/* 0 where the launcher does not say. */
static uint64_t launched_ranks(void)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE",
                                            "SLURM_STEP_NUM_TASKS", NULL};
    uint64_t ranks;
    return read_first_count(variables, &ranks) && ranks > 0 && ranks <= UINT32_MAX ? ranks : 0;
}

/* 0 if that is not known, or if the list chooses none. */
static uint64_t chosen_ranks(void)
{
    const char *text = getenv(settings[SETTING_RANKS].variable);
    struct ranklist list;
    struct error err;
    if (!text || ranklist_parse(&list, text, &err) != 0)
        return launched_ranks();
    return ranklist_count(&list, (uint32_t)launched_ranks());
}

static void warn_of_no_rank(void)
{
    uint64_t rank;
    if (collection_is_rank(&rank) && rank == 0 && launched_ranks() > 0 && chosen_ranks() == 0 &&
        !collection_is_disabled())
        log_line("--ranks chooses none of the ranks, 0 to %" PRIu64 ", so all are collected",
                 launched_ranks() - 1);
}

/* Once for a launch: from rank 0, unless `aggctl run` could already tell. */
static void warn_of_small_cap(void)
{
    const char *text = getenv(settings[SETTING_MAX_BYTES].variable);
    uint64_t bytes, rank = 0;
    struct error message;
    if (!text || caps_parse_max_bytes(text, &bytes, &message) != 0 || collection_is_disabled())
        return;
    const uint64_t chosen = collection_is_rank(&rank) ? chosen_ranks() : 0;
    const uint64_t ranks = chosen ? chosen : 1;
    const bool said = getenv(INVOCATION_VARIABLE) && bytes < CAPS_LEAST_RANK_BYTES;
    if (rank != 0 || said || bytes / ranks >= CAPS_LEAST_RANK_BYTES)
        return;
    caps_describe_shortfall(&message, bytes, ranks, CAPS_LEAST_RANK_BYTES);
    log_line("%s. The job runs on, and may get no report", message.text);
}

int collection_export(const struct collection *collection, struct error *err)
{
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        /* A bad variable does not stop the job: the hook passes over it, and the report says so. */
        const char *value = collection->given[i];
        if (i == SETTING_START_PAUSED && collection->start_paused)
            value = "1";
        if (value && check_value(&settings[i], value, err) != 0)
            return error_set(err, "--%s: %s", settings[i].name, err->text);
        if (!value)
            value = inherited(settings[i].variable);
        if (value && export(settings[i].variable, value, err) != 0)
            return -1;
    }
    if (pass_down(INVOCATION_VARIABLE, err) != 0 || pass_down(DISABLE_VARIABLE, err) != 0)
        return -1;
    warn_of_no_rank();
    warn_of_small_cap();
    return 0;
}

/* The id need not be unpredictable, only different between processes. */
static uint64_t fresh_id(void)
{
    char seed[320] = {0};
    const int length =
        snprintf(seed, sizeof seed, "%d %" PRIu64, getpid(), clock_ns(CLOCK_REALTIME));
    gethostname(seed + length, sizeof seed - (size_t)length - 1);
    return text_hash(TEXT_HASH_START, seed) | 1;
}

uint64_t collection_start_invocation(void)
{
    const uint64_t invocation = fresh_id();
    char text[24];
    struct error err;
    snprintf(text, sizeof text, "%016" PRIx64, invocation);
    if (export(INVOCATION_VARIABLE, text, &err) != 0)
        log_line("%s", err.text);
    return invocation;
}

bool collection_is_disabled(void)
{
    bool disabled = false;
    struct error err;
    const char *value = getenv(DISABLE_VARIABLE);
    const struct option_spec option = {.type = OPTION_FLAG, .target = &disabled};
    return value && option_assign(&option, value, &err) == 0 && disabled;
}

bool collection_chooses_ranks(void)
{
    return inherited(settings[SETTING_RANKS].variable);
}

bool collection_is_rank(uint64_t *rank)
{
    static const char *const variables[] = {
        "OMPI_COMM_WORLD_RANK", "PMI_RANK",    "PMIX_RANK",    "PMI_ID",
        "FLUX_TASK_RANK",       "PALS_RANKID", "SLURM_PROCID", NULL};
    return read_first_count(variables, rank);
}

char *collection_default_folder(const char *job, char out[NAME_MAX + 1])
{
    char *end = stpcpy(out, "mpiwatch-");
    text_to_file_name(job, end, NAME_MAX + 1 - (size_t)(end - out));
    return out;
}

static void settle_job(struct launch *launch)
{
    launch_identify(launch);
    uint64_t rank;
    if (launch->guessed && !collection_is_rank(&rank))
        launch_make_single(launch, fresh_id());
    job_link_share(launch);
    const char *wanted = inherited(settings[SETTING_JOB].variable);
    struct error err;
    if (wanted && check_value(&settings[SETTING_JOB], wanted, &err) != 0)
        log_line("MPIWATCH_JOB: %s; the job is %s", err.text, launch->job);
}

/* The length of the absolute path of the deepest folder of `path` that exists. */
static size_t existing_length(const char *path)
{
    char copy[PATH_MAX];
    char absolute[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    for (char *rest = copy; !realpath(rest, absolute); rest = dirname(rest))
        if (strcmp(rest, ".") == 0 || strcmp(rest, "/") == 0)
            return PATH_MAX;
    return strlen(absolute);
}

static int make_folder(struct collection *collection, const char *path, struct error *err)
{
    collection->existing_length = existing_length(path);
    if (path_make_folder(path, 0777, err) != 0)
        return -1;
    if (!realpath(path, collection->folder) || access(path, W_OK | X_OK) != 0)
        return error_set(err, "cannot write to the folder %s: %s", path, strerror(errno));
    return 0;
}

int collection_open_folder(struct collection *collection, struct error *err)
{
    settle_job(&collection->launch);
    char fallback[NAME_MAX + 1];
    const char *path = inherited(settings[SETTING_DIR].variable);
    if (!path)
        path = collection_default_folder(collection->launch.job, fallback);
    if (make_folder(collection, path, err) != 0)
        return error_set(err, "%s; choose another with --dir", err->text);
    if (export(settings[SETTING_DIR].variable, collection->folder, err) != 0)
        return -1;
    return export(settings[SETTING_JOB].variable, collection->launch.job, err);
}

void collection_drop_empty_folder(const struct collection *collection)
{
    char copy[PATH_MAX];
    memcpy(copy, collection->folder, sizeof copy);
    for (char *path = copy; strlen(path) > collection->existing_length && rmdir(path) == 0;)
        path = dirname(path);
}

const char *collection_short_folder(const struct collection *collection)
{
    char here[PATH_MAX];
    const size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    const bool below = length > 1 && strncmp(collection->folder, here, length) == 0 &&
                       collection->folder[length] == '/';
    return below ? collection->folder + length + 1 : collection->folder;
}
