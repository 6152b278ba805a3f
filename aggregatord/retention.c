#include "aggregatord/retention.h"

#include "aggregatord/store/retention/eviction.h"
#include "aggregatord/store/retention/write_quota.h"
#include "aggregatord/store/traces/stored_trace.h"
#include "common/log.h"

#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>

static int measure_disk(const char *path, struct disk *disk, struct error *err)
{
    struct statvfs status;
    if (statvfs(path, &status) != 0)
        return error_set(err, "cannot tell the size of the disk that has %s: %s; set --max-size",
                         path, strerror(errno));
    disk->total_bytes = (uint64_t)status.f_blocks * status.f_frsize;
    disk->room_bytes = (uint64_t)status.f_bavail * status.f_frsize + database_files_bytes(path);
    return 0;
}

/* `from` is NULL if the last limit is not known. */
static void log_limit(const char *key, const char *from, const char *to, const char *effect)
{
    if (from)
        log_line("%s changes from %s to %s, which deletes %s", key, from, to, effect);
    else
        log_line("%s is %s, which deletes %s", key, to, effect);
}

static void log_size(const struct retention *plan)
{
    const struct store_limits *before = &plan->last, *after = &plan->limits;
    const uint64_t used_bytes = plan->used_bytes, room_bytes = limits_room_bytes(after);
    const bool deletes = used_bytes > room_bytes;
    if (before->max_bytes ? before->max_bytes == after->max_bytes
                          : !deletes && !plan->has_default_size)
        return;
    struct error to, effect = {"nothing now"};
    error_describe(&to, "%s%s", units_size((double)after->max_bytes).text,
                   plan->has_default_size ? " (the default on this disk)" : "");
    if (!deletes && used_bytes + plan->trace_bytes > room_bytes)
        error_describe(&effect, "about %s of the %s of traces",
                       units_size((double)(used_bytes + plan->trace_bytes - room_bytes)).text,
                       units_size((double)plan->trace_bytes).text);
    if (deletes)
        error_describe(
            &effect,
            "%sabout %s of the %s stored: the oldest timelines, per-rank tables and runs "
            "of the users who hold the most",
            plan->trace_bytes ? "the traces, and " : "",
            units_size((double)(used_bytes - room_bytes)).text,
            units_size((double)used_bytes).text);
    log_limit("max-size", before->max_bytes ? units_size((double)before->max_bytes).text : NULL,
              to.text, effect.text);
}

static struct quantity age_of(const struct store_limits *limits)
{
    return units_days((double)limits->max_age_ns / NS_PER_S);
}

static void log_age(const struct retention *plan)
{
    const struct store_limits *before = &plan->last, *after = &plan->limits;
    if (before->max_age_ns ? before->max_age_ns == after->max_age_ns : plan->expired_runs == 0)
        return;
    struct error effect = {"nothing now"};
    if (plan->expired_runs > 0)
        error_describe(&effect, "%s of the %s stored runs",
                       units_count((uint64_t)plan->expired_runs).text,
                       units_count((uint64_t)plan->runs).text);
    log_limit("max-age", before->max_age_ns ? age_of(before).text : NULL, age_of(after).text,
              effect.text);
}

void retention_log(const struct retention *plan)
{
    log_size(plan);
    log_age(plan);
}

static int read_store(struct retention *plan, struct database *database,
                      const struct store_limits *last, struct error *err)
{
    database_begin_reading(database);
    plan->last = last ? *last : write_quota_last_limits(database);
    plan->used_bytes = space_used_bytes(database);
    plan->trace_bytes = stored_trace_folder_bytes(database);
    if (plan->last.max_age_ns != plan->limits.max_age_ns)
        plan->expired_runs =
            eviction_count_expired(database, write_quota_clock_s(database, &plan->limits),
                                   (double)plan->limits.max_age_ns / NS_PER_S);
    if (plan->expired_runs > 0)
        plan->runs = database_integer(database, "SELECT count(*) FROM runs", NULL, 0);
    return database_commit(database, err);
}

int retention_plan(struct retention *plan, const struct owned_file *file,
                   const struct store_limits *asked, const struct store_limits *last,
                   struct error *err)
{
    *plan = (struct retention){.limits = *asked,
                               .has_default_size = asked->max_bytes == LIMITS_SIZE_BY_DISK};
    struct disk disk = {0};
    struct database *database = owned_file_open_reader(file, err);
    const bool good =
        database && read_store(plan, database, last, err) == 0 &&
        (!plan->has_default_size || measure_disk(database_name(database), &disk, err) == 0);
    database_destroy(database);
    disk.room_bytes += plan->trace_bytes;
    plan->limits.default_bytes = plan->last.default_bytes;
    if (good && plan->has_default_size)
        limits_follow_disk(&plan->limits, &plan->last, &disk, plan->used_bytes);
    return good ? 0 : -1;
}
