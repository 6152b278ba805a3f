/* authenticate.c - no lock is held while munged or NSS is asked, since a reload takes the lock on
 * the ingest thread. No message repeats a credential. */
#include "aggregatord/http/authenticate.h"

#include "aggregatord/api/user_lookup.h"
#include "common/address.h"
#include "common/authorization.h"
#include "common/log_throttle.h"

#include <errno.h>
#include <limits.h>
#include <munge.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#ifndef SO_PEERGROUPS
#define SO_PEERGROUPS 59 /* Linux 4.13, which may be newer than the headers */
#endif

/* An empty text is not set. */
struct rules {
    char admin_group[LOGIN_NAME_MAX];
    char munge_socket[sizeof((struct address){0}.path)];
};

struct authenticator {
    pthread_mutex_t lock;
    struct rules rules;
    SSL_CTX *tls;
    struct user_lookup lookup;
    struct log_throttle missing_group;
};

struct authenticator *authenticate_create(struct error *err)
{
    struct authenticator *auth = malloc(sizeof *auth);
    if (auth)
        *auth = (struct authenticator){.lock = PTHREAD_MUTEX_INITIALIZER,
                                       .lookup.lock = PTHREAD_MUTEX_INITIALIZER};
    else
        error_describe(err, "out of memory");
    return auth;
}

void authenticate_destroy(struct authenticator *auth)
{
    if (!auth)
        return;
    SSL_CTX_free(auth->tls);
    user_lookup_clear(&auth->lookup);
    free(auth);
}

static int copy_rules(struct rules *copy, const struct authenticate_rules *rules, struct error *err)
{
    if (snprintf(copy->admin_group, sizeof copy->admin_group, "%s",
                 rules->admin_group ? rules->admin_group : "") >= (int)sizeof copy->admin_group)
        return error_set(err, "--admin-group: a name has at most %zu bytes",
                         sizeof copy->admin_group - 1);
    if (snprintf(copy->munge_socket, sizeof copy->munge_socket, "%s",
                 rules->munge_socket ? rules->munge_socket : "") >= (int)sizeof copy->munge_socket)
        return error_set(err, "--munge-socket: a socket's path has at most %zu bytes",
                         sizeof copy->munge_socket - 1);
    return 0;
}

int authenticate_check_rules(const struct authenticate_rules *rules, struct error *err)
{
    return copy_rules(&(struct rules){0}, rules, err);
}

void authenticate_configure(struct authenticator *auth, const struct authenticate_rules *rules,
                            SSL_CTX *tls)
{
    pthread_mutex_lock(&auth->lock);
    copy_rules(&auth->rules, rules, &(struct error){0});
    if (tls && SSL_CTX_up_ref(tls) == 1) {
        SSL_CTX_free(auth->tls);
        auth->tls = tls;
    }
    pthread_mutex_unlock(&auth->lock);
}

SSL *authenticate_start_tls(struct authenticator *auth)
{
    pthread_mutex_lock(&auth->lock);
    SSL *ssl = SSL_new(auth->tls);
    pthread_mutex_unlock(&auth->lock);
    return ssl;
}

static struct rules rules_of(struct authenticator *auth)
{
    pthread_mutex_lock(&auth->lock);
    const struct rules rules = auth->rules;
    pthread_mutex_unlock(&auth->lock);
    return rules;
}

static bool find_admin_group(struct authenticator *auth, gid_t *gid)
{
    const struct rules rules = rules_of(auth);
    if (!*rules.admin_group)
        return false;
    if (user_lookup_gid(&auth->lookup, rules.admin_group, gid))
        return true;
    pthread_mutex_lock(&auth->lock);
    log_throttled(&auth->missing_group,
                  "cannot find the admin-group '%s', so its members see only their own jobs; "
                  "check the name and the directory server, or give the gid",
                  rules.admin_group);
    pthread_mutex_unlock(&auth->lock);
    return false;
}

/* NSS answers for a caller on another machine (fd -1), and for an older kernel. */
static bool has_supplementary_group(struct authenticator *auth, int fd, uid_t uid, gid_t gid)
{
    socklen_t size = NGROUPS_MAX * sizeof(gid_t);
    gid_t *groups = fd >= 0 ? malloc(size) : NULL;
    bool member = false;
    if (groups && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
        for (size_t i = 0; i < size / sizeof *groups; i++)
            member |= groups[i] == gid;
    else
        member = user_lookup_is_member(&auth->lookup, uid, gid);
    free(groups);
    return member;
}

/* Each machine numbers its system users itself, so elsewhere our uid may be anyone's. */
static struct caller caller_of(struct authenticator *auth, const struct ucred *user, int fd)
{
    gid_t admins;
    const bool admin =
        user->uid == 0 || (fd >= 0 && user->uid == geteuid()) ||
        (find_admin_group(auth, &admins) &&
         (user->gid == admins || has_supplementary_group(auth, fd, user->uid, admins)));
    return (struct caller){
        .is_user = true, .viewer = {.confined = !admin, .uid = user->uid}, .manages_tokens = admin};
}

bool authenticate_local(struct authenticator *auth, int fd, struct caller *caller,
                        struct api_reply *reply)
{
    struct ucred user;
    socklen_t size = sizeof user;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &size) != 0) {
        reply_refuse(reply, STATUS_FAILED, "cannot tell who is asking: %s", strerror(errno));
        return false;
    }
    *caller = caller_of(auth, &user, fd);
    return true;
}

static void refuse_munge(munge_err_t code, struct api_reply *reply)
{
    if (code == EMUNGE_SOCKET || code == EMUNGE_TIMEOUT || code == EMUNGE_NO_MEMORY)
        reply_refuse(reply, STATUS_UNAVAILABLE,
                     "the aggregator gets no answer from its munged; tell an administrator, or "
                     "use a token, in MPIWATCH_TOKEN");
    else
        reply_refuse(reply, STATUS_UNAUTHORIZED, "the MUNGE credential was refused: %s; %s",
                     munge_strerror(code),
                     code == EMUNGE_CRED_REPLAYED ? "make a new one for each request"
                     : code == EMUNGE_CRED_EXPIRED || code == EMUNGE_CRED_REWOUND
                         ? "check this machine's clock against the aggregator's"
                         : "this machine needs the same MUNGE key as the aggregator's");
}

/* munged itself refuses a credential that has expired, or that it has seen before. */
static bool decode_munge(struct authenticator *auth, const char *credential, struct ucred *user,
                         struct api_reply *reply)
{
    static const char wanted[] = AUTHORIZATION_MUNGE_PAYLOAD;
    const struct rules rules = rules_of(auth);
    void *payload = NULL;
    int size = 0;
    munge_ctx_t context = munge_ctx_create();
    munge_err_t code = context ? EMUNGE_SUCCESS : EMUNGE_NO_MEMORY;
    if (code == EMUNGE_SUCCESS && *rules.munge_socket)
        code = munge_ctx_set(context, MUNGE_OPT_SOCKET, rules.munge_socket);
    if (code == EMUNGE_SUCCESS)
        code = munge_decode(credential, context, &payload, &size, &user->uid, &user->gid);
    const bool ours = code == EMUNGE_SUCCESS && size == sizeof wanted - 1 &&
                      memcmp(payload, wanted, sizeof wanted - 1) == 0;
    if (code != EMUNGE_SUCCESS)
        refuse_munge(code, reply);
    else if (!ours)
        reply_refuse(reply, STATUS_UNAUTHORIZED,
                     "the MUNGE credential was made for another service; its payload must be '%s'",
                     wanted);
    free(payload);
    if (context)
        munge_ctx_destroy(context);
    return ours;
}

static const char *credential_of(const char *authorization, const char *scheme)
{
    const size_t length = strlen(scheme);
    if (!authorization || strncasecmp(authorization, scheme, length) != 0 ||
        authorization[length] != ' ')
        return NULL;
    return authorization + length + strspn(authorization + length, " ");
}

bool authenticate_remote(struct authenticator *auth, struct tokens *tokens,
                         const char *authorization, struct caller *caller, struct api_reply *reply)
{
    const char *token = credential_of(authorization, AUTHORIZATION_TOKEN);
    const char *munge = credential_of(authorization, AUTHORIZATION_MUNGE);
    struct ucred user;
    if (token && tokens_identify(tokens, token, caller))
        return true;
    if (munge && decode_munge(auth, munge, &user, reply)) {
        *caller = caller_of(auth, &user, -1);
        return true;
    }
    if (token)
        reply_refuse(reply, STATUS_UNAUTHORIZED,
                     "the token is unknown, or was revoked; ask an administrator for a new one");
    else if (!munge)
        reply_refuse(reply, STATUS_UNAUTHORIZED,
                     "say who you are, with 'Authorization: " AUTHORIZATION_TOKEN
                     " TOKEN' or 'Authorization: " AUTHORIZATION_MUNGE " CREDENTIAL'");
    return false;
}
