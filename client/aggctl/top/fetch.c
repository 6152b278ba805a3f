#include "client/aggctl/top/fetch.h"

#include "client/aggctl/symbols/sites.h"
#include "client/aggctl/text/field.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/memfd.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static struct answer ask_runs(struct source *source, const struct fetch_target *target,
                              const char *state, struct error *err)
{
    const struct parameter parameters[] = {
        {"job", target->job},
        {"user", target->user},
        {"state", state},
        {"sort", target->job ? "start" : "ranks"},
        {"limit", target->job ? "1" : "0"},
        {0},
    };
    return source_ask(source, "/v1/jobs", parameters, err);
}

static void drop_unused_fields(json_t *report)
{
    static const char used[] =
        " rank node program state cap wall_s mpi_s mpi_pct paused_s in_call in_call_s ";
    const json_t *ranks = field_get(report, "ranks");
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        const char *key;
        json_t *value;
        void *next;
        json_object_foreach_safe(json_array_get(ranks, i), next, key, value)
        {
            const char *found = strstr(used, key);
            if (!found || found[-1] != ' ' || found[strlen(key)] != ' ')
                json_object_del(json_array_get(ranks, i), key);
        }
    }
    json_object_del(report, "rank_spreads");
    json_object_del(report, "run_list");
}

/* Where there is no such job, it is the query that says so. */
static struct answer ask_ranks(struct source *source, const struct fetch_target *target,
                               struct error *err)
{
    struct answer runs = {0};
    if (!target->run) {
        runs = ask_runs(source, target, "running", err);
        if (runs.document && field_count(runs.document, "total") == 0) {
            json_decref(runs.document);
            runs = ask_runs(source, target, NULL, err);
        }
        if (!runs.document)
            return runs;
    }
    const json_t *newest = json_array_get(field_get(runs.document, "jobs"), 0);
    const struct shown number = field_show(newest, "run", UNIT_NUMBER);
    const struct parameter parameters[] = {
        {"job", newest ? field_text(newest, "job") : target->job},
        {"run", newest ? number.text : target->run},
        {"view", "ranks,hang"},
        {"node", target->node},
        {"program", target->program},
        {"ranks", target->ranks},
        {0},
    };
    const struct answer answer = source_ask(source, "/v1/query", parameters, err);
    json_decref(runs.document);
    drop_unused_fields(answer.document);
    if (!answer.document || sites_resolve(answer.document, err) == 0)
        return answer;
    json_decref(answer.document);
    return (struct answer){.status = EXIT_FAILED};
}

struct answer fetch_now(const struct fetch_target *target, struct error *err)
{
    struct source source;
    struct answer answer = {.status = source_open(&source, &target->choice, err)};
    if (answer.status == EXIT_DONE)
        answer = target->job ? ask_ranks(&source, target, err)
                             : ask_runs(&source, target, "running", err);
    source_close(&source);
    return answer;
}

static _Noreturn void answer_parent(struct fetch_target target, int fd)
{
    struct error err = {""};
    char text[sizeof err.text];
    target.choice.is_quiet = true;
    json_t *document = fetch_now(&target, &err).document;
    if (!document)
        document = json_pack("{ss}", "error", text_to_utf8(err.text, text, sizeof text));
    FILE *out = fdopen(fd, "w");
    _exit(!out || json_dumpf(document, out, JSON_COMPACT) != 0 || fflush(out) != 0);
}

int fetch_start(struct fetch *fetch, const struct fetch_target *target, void (*prepare)(void),
                struct error *err)
{
    int ends[2] = {-1, -1};
    const int answer = (int)syscall(SYS_memfd_create, "top", MFD_CLOEXEC);
    const pid_t child = answer >= 0 && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prepare();
        answer_parent(*target, answer);
    }
    if (child < 0)
        error_describe(err, "cannot start a process: %s", strerror(errno));
    if (ends[1] >= 0)
        close(ends[1]);
    *fetch = (struct fetch){child < 0 ? 0 : child, ends[0], answer};
    if (child < 0)
        fetch_cancel(fetch);
    return child < 0 ? -1 : 0;
}

json_t *fetch_finish(struct fetch *fetch, struct error *err)
{
    waitpid(fetch->child, NULL, 0);
    fetch->child = 0;
    FILE *in = lseek(fetch->answer, 0, SEEK_SET) == 0 ? fdopen(fetch->answer, "r") : NULL;
    json_t *document = in ? json_loadf(in, 0, NULL) : NULL;
    if (in) {
        fclose(in);
        fetch->answer = -1;
    }
    fetch_cancel(fetch);
    if (document && !field_get(document, "error"))
        return document;
    error_describe(err, "%s",
                   document ? field_text(document, "error")
                            : "the process that was asking ended without an answer");
    json_decref(document);
    return NULL;
}

/* It does not wait for this child, which a dead file server may hold, but reaps earlier ones. */
void fetch_cancel(struct fetch *fetch)
{
    if (fetch->child)
        kill(fetch->child, SIGKILL);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    if (fetch->done >= 0)
        close(fetch->done);
    if (fetch->answer >= 0)
        close(fetch->answer);
    *fetch = FETCH_NONE;
}
