/* certs.c - aggctl certs. Everything is read, checked and made in memory before the first file is
 * written, so a refusal changes nothing. */
#include "client/aggctl/admin/install_certs.h"
#include "client/aggctl/admin/keyring.h"
#include "client/aggctl/command.h"
#include "client/aggctl/text/csv.h"
#include "client/aggctl/text/format.h"
#include "client/aggctl/text/prose.h"
#include "common/path.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROLES = CERTIFICATE_AGENT + 1, COMMON_NAME_BYTES = 64 };

struct holder {
    const char *stem; /* of its files here; NULL if it was not asked for */
    const char *installed_stem;
    const char *machine;
    struct subject subject;
    struct credential credential;
    bool had_key, had_certificate, issued;
};

struct certs_request {
    const char *folder, *aggregator, *agent, *destination, *format_name;
    bool renew;

    enum format format;
    struct holder holders[ROLES];
    bool wrote_aggctl_conf;
};

/* The groups of deploy/systemd/sysusers.conf. */
static const char *const daemon_groups[ROLES] = {
    [CERTIFICATE_AGGREGATOR] = "mpiwatch", [CERTIFICATE_AGENT] = "mpiwatch-agent"};

static const struct column file_columns[] = {
    {"file", "File", UNIT_ID, SHOW_ALWAYS},
    {"state", "State", UNIT_TEXT, SHOW_ALWAYS},
    {"machine", "Copy to", UNIT_TEXT, SHOW_ALWAYS},
    {"path", "As", UNIT_ID, SHOW_ALWAYS},
    {0},
};

static int take_agent(struct holder *holder, const char *name, struct error *err)
{
    holder->subject.hosts = certificate_parse_hosts(name, err);
    if (!holder->subject.hosts)
        return error_set(err, "--agent: %s", err->text);
    if (strpbrk(name, ", \t\r\n") || strlen(name) > COMMON_NAME_BYTES)
        return error_set(err, "--agent takes one node's name, of at most %d bytes",
                         COMMON_NAME_BYTES);
    if (strcasecmp(name, "ca") == 0 || strcasecmp(name, "aggregator") == 0)
        return error_set(err, "--agent: %s.pem is taken; give the node's full name", name);
    holder->stem = holder->machine = holder->subject.common_name = name;
    return 0;
}

static int check_options(struct certs_request *request, struct error *err)
{
    if (!request->folder || (!request->aggregator && !request->agent && !request->renew))
        return error_set(err, "give --dir DIR and --aggregator HOST, the name that agents will "
                              "connect to; see 'aggctl certs --help'");
    struct holder *holders = request->holders;
    holders[CERTIFICATE_CA] = (struct holder){"ca", "ca", "all machines",
                                              .subject = {CERTIFICATE_CA, "mpiwatch CA", NULL}};
    holders[CERTIFICATE_AGENT] = (struct holder){
        "agent", "agent", "every node", .subject = {CERTIFICATE_AGENT, "mpiwatch agent", NULL}};
    if (request->aggregator || !request->agent) {
        GENERAL_NAMES *hosts =
            request->aggregator ? certificate_parse_hosts(request->aggregator, err) : NULL;
        if (request->aggregator && !hosts)
            return error_set(err, "--aggregator: %s", err->text);
        holders[CERTIFICATE_AGGREGATOR] =
            (struct holder){"aggregator", "aggregator", "the aggregator",
                            .subject = {CERTIFICATE_AGGREGATOR, "mpiwatch aggregator", hosts}};
    }
    if (request->agent && take_agent(&holders[CERTIFICATE_AGENT], request->agent, err) != 0)
        return -1;
    return format_parse(request->format_name, &request->format, err);
}

static int keep_hosts(const struct certs_request *request, struct holder *holder, struct error *err)
{
    if (holder->had_certificate)
        holder->subject.hosts =
            X509_get_ext_d2i(holder->credential.certificate, NID_subject_alt_name, NULL, NULL);
    return holder->subject.hosts
               ? 0
               : error_set(err,
                           "%s has no aggregator.pem to renew; check --dir, or give "
                           "--aggregator HOST",
                           request->folder);
}

static int prepare(const struct certs_request *request, struct holder *holder, struct error *err)
{
    struct credential *credential = &holder->credential;
    const struct credential *authority = &request->holders[CERTIFICATE_CA].credential;
    const bool is_ca = credential == authority;
    if (keyring_load(request->folder, holder->stem, credential, err) != 0)
        return -1;
    holder->had_key = credential->key != NULL;
    holder->had_certificate = credential->certificate != NULL;
    if (holder->subject.role == CERTIFICATE_AGGREGATOR && !request->aggregator &&
        keep_hosts(request, holder, err) != 0)
        return -1;
    holder->issued =
        !holder->had_certificate ||
        (request->renew && (!is_ca || certificate_ca_is_due(credential, &holder->subject)));
    if (holder->issued)
        return certificate_issue(credential, &holder->subject, authority, err);
    const char *fault = certificate_fault(credential, &holder->subject, authority);
    if (!fault)
        return 0;
    return error_set(err, "%s/%s.pem %s; %s", request->folder, holder->stem, fault,
                     is_ca ? "restore ca.pem and ca.key, or start a new CA in another --dir"
                           : "add --renew to replace it");
}

static int save(const struct certs_request *request, const struct holder *holder, struct error *err)
{
    if (!holder->had_key &&
        keyring_save_key(request->folder, holder->stem, holder->credential.key, err) != 0)
        return -1;
    return holder->issued ? keyring_save_certificate(request->folder, holder->stem,
                                                     holder->credential.certificate, err)
                          : 0;
}

/* aggctl.conf is not installed on the aggregator's machine, where the Unix socket needs no
 * credential. */
static int save_aggctl_conf(struct certs_request *request, struct error *err)
{
    const int written = install_certs_configure_aggctl(request->folder, request->aggregator, err);
    request->wrote_aggctl_conf = written > 0;
    return written < 0 ? -1 : 0;
}

static int make_files(struct certs_request *request, struct error *err)
{
    const int lock = keyring_lock(request->folder, err);
    if (lock < 0)
        return -1;
    int result = 0;
    for (size_t i = 0; result == 0 && i < ROLES; i++)
        result = request->holders[i].stem ? prepare(request, &request->holders[i], err) : 0;
    for (size_t i = 0; result == 0 && i < ROLES; i++)
        result = request->holders[i].stem ? save(request, &request->holders[i], err) : 0;
    if (result == 0 && request->aggregator)
        result = save_aggctl_conf(request, err);
    if (result == 0 && fsync(lock) != 0 && errno != EINVAL)
        result = error_set(err, "cannot write to %s: %s", request->folder, strerror(errno));
    close(lock);
    return result;
}

static int install(const struct certs_request *request, struct error *err)
{
    const char *folder = request->destination;
    const struct holder *holders = request->holders;
    /* The daemons are other users, and must get into a new folder. */
    umask(022);
    int result = path_make_folder(folder, 0755, err);
    for (size_t i = 0; result == 0 && i < ROLES; i++)
        if (holders[i].stem)
            result =
                install_certs_check(folder, holders[i].installed_stem, &holders[i].credential, err);
    for (size_t i = 0; result == 0 && i < ROLES; i++)
        if (holders[i].stem)
            result = install_certs_add(folder, holders[i].installed_stem, &holders[i].credential,
                                       daemon_groups[i], err);
    if (result == 0 && request->aggregator)
        result = install_certs_configure_agent(folder, request->aggregator, err);
    return result < 0 ? -1 : 0;
}

static json_t *describe_file(const struct holder *holder, bool is_key)
{
    const char *ending = is_key ? ".key" : ".pem";
    const bool existed = is_key ? holder->had_key : holder->had_certificate;
    const char *state = !existed ? "new" : holder->issued && !is_key ? "renewed" : "kept";
    if (is_key && holder->subject.role == CERTIFICATE_CA)
        return json_pack("{ss+ ss sn sn}", "file", holder->stem, ending, "state", state, "machine",
                         "path");
    return json_pack("{ss+ ss ss ss++}", "file", holder->stem, ending, "state", state, "machine",
                     holder->machine, "path", "/etc/mpiwatch/", holder->installed_stem, ending);
}

static json_t *describe_aggctl_conf(const struct certs_request *request)
{
    return json_pack("{ss ss ss ss}", "file", "aggctl.conf", "state",
                     request->wrote_aggctl_conf ? "new" : "kept", "machine",
                     "all but the aggregator", "path", "/etc/mpiwatch/aggctl.conf");
}

static int print(const struct certs_request *request, struct error *err)
{
    json_t *document = json_pack("{s[]}", "files");
    json_t *files = field_get(document, "files");
    int result = 0;
    for (const struct holder *holder = request->holders; holder < request->holders + ROLES;
         holder++)
        if (holder->stem && (json_array_append_new(files, describe_file(holder, false)) != 0 ||
                             json_array_append_new(files, describe_file(holder, true)) != 0))
            result = error_set(err, "out of memory");
    if (request->aggregator && json_array_append_new(files, describe_aggctl_conf(request)) != 0)
        result = error_set(err, "out of memory");
    if (result == 0 && request->format == FORMAT_JSON)
        result = format_print_json(stdout, document, err);
    else if (result == 0 && request->format == FORMAT_CSV)
        csv_print(stdout, file_columns, files);
    else if (result == 0) {
        prose_print(stdout, "In ", request->folder);
        table_print(stdout, &(struct table){.columns = file_columns, .rows = files});
        puts("\nEach key must be readable by its daemon's user alone.\n"
             "No daemon needs ca.key: keep it off the nodes, and safe, for renewals.");
        if (request->destination)
            prose_print(stdout, "This machine's copies are in ", request->destination);
    }
    json_decref(document);
    return result;
}

enum exit_status command_certs(int argc, char **argv, struct error *err)
{
    struct certs_request request = {0};
    const struct option_spec options[] = {
        {"dir", OPTION_TEXT, &request.folder, "DIR",
         "where the files go; a CA that is there is reused", 0},
        {"aggregator", OPTION_LIST, &request.aggregator, "HOST[,HOST...]",
         "every name or IP address by which agents reach the aggregator", 0},
        {"agent", OPTION_TEXT, &request.agent, "NAME",
         "make NAME.pem for this one node, in place of the shared agent.pem", 0},
        {"renew", OPTION_FLAG, &request.renew, NULL,
         "replace certificates that exist; all keys stay", 0},
        {"install", OPTION_TEXT, &request.destination, "DIR",
         "also copy the daemons' files there, with an agentd.conf if it has none", 0},
        format_option(&request.format_name),
        {0},
    };
    const struct command_spec spec = {
        .name = "aggctl certs",
        .about =
            "Makes a CA, and the certificates with which agents and aggregator prove who they are.",
        .example = "aggctl certs --dir certs --aggregator head.example.org,10.0.0.1\n"
                   "aggctl certs --dir certs --agent node7",
        .options = options,
    };
    enum exit_status status;
    if (options_parse(&spec, argc, argv, &status) < 0)
        return status;
    if (check_options(&request, err) != 0)
        status = EXIT_USAGE;
    else if (make_files(&request, err) != 0 ||
             (request.destination && install(&request, err) != 0) || print(&request, err) != 0)
        status = EXIT_FAILED;
    for (size_t i = 0; i < ROLES; i++) {
        GENERAL_NAMES_free(request.holders[i].subject.hosts);
        EVP_PKEY_free(request.holders[i].credential.key);
        X509_free(request.holders[i].credential.certificate);
    }
    return status;
}
