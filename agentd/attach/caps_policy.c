#include "agentd/attach/caps_policy.h"

#include "common/atomic_file.h"
#include "common/log.h"
#include "proto/offer.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static int check_below_ceiling(const char *cap, uint64_t value, uint64_t ceiling, struct error *err)
{
    if (value != CAPS_NONE && ceiling && value > ceiling)
        return error_set(
            err, "--default-%s is above --ceiling-%s; lower the one or raise the other", cap, cap);
    return 0;
}

int caps_policy_parse(const struct caps_policy_options *options, struct caps_policy *policy,
                      struct error *err)
{
    struct caps_policy parsed = {0};
    const struct {
        const char *name;
        const char *text;
        int (*parse)(const char *text, uint64_t *value, struct error *err);
        uint64_t *value;
    } rows[] = {
        {"default-max-time", options->default_max_time, caps_parse_max_time,
         &parsed.defaults.max_time_ns},
        {"default-max-bytes", options->default_max_bytes, caps_parse_max_bytes,
         &parsed.defaults.max_bytes},
        {"default-start-after", options->default_start_after, caps_parse_start_after,
         &parsed.defaults.start_after_ns},
        {"ceiling-max-time", options->ceiling_max_time, caps_parse_max_time,
         &parsed.ceiling_time_ns},
        {"ceiling-max-bytes", options->ceiling_max_bytes, caps_parse_max_bytes,
         &parsed.ceiling_bytes},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (rows[i].text && rows[i].parse(rows[i].text, rows[i].value, err) != 0)
            return error_set(err, "--%s: %s", rows[i].name, err->text);
    if (check_below_ceiling("max-time", parsed.defaults.max_time_ns, parsed.ceiling_time_ns, err) !=
            0 ||
        check_below_ceiling("max-bytes", parsed.defaults.max_bytes, parsed.ceiling_bytes, err) != 0)
        return -1;
    *policy = parsed;
    return 0;
}

static int publish(const struct caps_policy *policy, const char *path)
{
    const struct caps usual = caps_in_force(&(struct caps){0}, policy);
    const struct offer_policy content = {OFFER_MAGIC, SEGMENT_VERSION, *policy};
    if (usual.max_time_ns || usual.max_bytes || usual.start_after_ns)
        return atomic_file_write(path, 0644, &content, sizeof content, 0);
    return access(path, F_OK) == 0 ? unlink(path) : 0;
}

void caps_policy_apply(const struct caps_policy *policy, struct node_ranks *node_ranks,
                       int socket_fd)
{
    node_ranks_set_policy(node_ranks, policy);
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address;
    if (getsockname(socket_fd, (struct sockaddr *)&address, &size) != 0 || !*address.sun_path)
        return;
    char path[sizeof address.sun_path + sizeof OFFER_POLICY_SUFFIX];
    snprintf(path, sizeof path, "%.*s" OFFER_POLICY_SUFFIX, (int)sizeof address.sun_path,
             address.sun_path);
    if (publish(policy, path) != 0)
        log_line("cannot replace %s: %s; ranks will not learn of the present --default-start-after "
                 "until the agent may write to that folder",
                 path, strerror(errno));
}
