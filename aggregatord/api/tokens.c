/* tokens.c - the file is a JSON object from a secret's SHA-256 to its token's row. A secret is 256
 * random bits, so a slow hash would add nothing. A change counts only once it is on the disk. */
#include "aggregatord/api/tokens.h"

#include "aggregatord/api/user_lookup.h"
#include "common/atomic_file.h"
#include "common/authorization.h"

#include <errno.h>
#include <limits.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

const char *const token_scopes[] = {
    [TOKEN_FOR_USER] = "user", [TOKEN_FOR_ALL] = "all", [TOKEN_FOR_METRICS] = "metrics", NULL};

struct tokens {
    char path[PATH_MAX];
    pthread_mutex_t lock;
    json_t *rows;
    struct user_lookup lookup;
};

struct hexadecimal {
    char text[AUTHORIZATION_TOKEN_DIGITS + 1];
};

_Static_assert(AUTHORIZATION_TOKEN_DIGITS == 2 * SHA256_DIGEST_LENGTH, "one size serves both");

static struct hexadecimal hexadecimal_of(const unsigned char bytes[SHA256_DIGEST_LENGTH])
{
    struct hexadecimal digits;
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        snprintf(digits.text + 2 * i, 3, "%02x", bytes[i]);
    return digits;
}

static int hash_secret(const char *secret, struct hexadecimal *hash)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const unsigned char *)secret, strlen(secret), digest))
        return -1;
    *hash = hexadecimal_of(digest);
    return 0;
}

static int load(struct tokens *tokens, struct error *err)
{
    FILE *file = fopen(tokens->path, "re");
    if (!file && errno != ENOENT)
        return error_set(err, "cannot read %s: %s", tokens->path, strerror(errno));
    tokens->rows = file ? json_loadf(file, 0, NULL) : json_object();
    if (file)
        fclose(file);
    if (json_is_object(tokens->rows))
        return 0;
    return error_set(err, "%s is damaged; restore it, or remove it and issue the tokens again",
                     tokens->path);
}

struct tokens *tokens_create(const char *database, struct error *err)
{
    struct tokens *tokens = malloc(sizeof *tokens);
    if (!tokens) {
        error_describe(err, "out of memory");
        return NULL;
    }
    *tokens = (struct tokens){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .lookup.lock = PTHREAD_MUTEX_INITIALIZER};
    if (snprintf(tokens->path, sizeof tokens->path, "%s.tokens", database) >= PATH_MAX)
        error_describe(err, "the path %.80s... is too long", database);
    else if (load(tokens, err) == 0)
        return tokens;
    tokens_destroy(tokens);
    return NULL;
}

void tokens_destroy(struct tokens *tokens)
{
    if (!tokens)
        return;
    json_decref(tokens->rows);
    user_lookup_clear(&tokens->lookup);
    free(tokens);
}

static bool has_scope(const json_t *row, enum token_scope scope)
{
    const char *name = json_string_value(json_object_get(row, "scope"));
    return name && strcmp(name, token_scopes[scope]) == 0;
}

bool tokens_identify(struct tokens *tokens, const char *secret, struct caller *caller)
{
    struct hexadecimal hash;
    if (hash_secret(secret, &hash) != 0)
        return false;
    pthread_mutex_lock(&tokens->lock);
    const json_t *row = json_object_get(tokens->rows, hash.text);
    const json_t *uid = json_object_get(row, "uid");
    const bool for_all = has_scope(row, TOKEN_FOR_ALL);
    const bool for_user = has_scope(row, TOKEN_FOR_USER) && json_is_integer(uid);
    *caller = (struct caller){
        .is_user = for_user,
        .viewer = {.confined = !for_all,
                   .uid = for_user ? (uint32_t)json_integer_value(uid) : UINT32_MAX},
        .only_scrapes = has_scope(row, TOKEN_FOR_METRICS)};
    pthread_mutex_unlock(&tokens->lock);
    return for_all || for_user || caller->only_scrapes;
}

/* Takes `rows`, and makes them the tokens unless it refuses. */
static void replace_rows(struct tokens *tokens, json_t *rows, struct api_reply *reply)
{
    struct atomic_file file;
    if (atomic_file_open(&file, tokens->path, 0600) == 0 &&
        atomic_file_close(&file, json_dumpfd(rows, file.fd, JSON_INDENT(1)) == 0,
                          ATOMIC_FILE_SYNC) == 0) {
        json_decref(tokens->rows);
        tokens->rows = rows;
    } else {
        reply_refuse(reply, STATUS_FAILED, "cannot write %s: %s; no token has changed",
                     tokens->path, strerror(errno));
        json_decref(rows);
    }
}

static const char *hash_named(const struct tokens *tokens, const char *name)
{
    const char *hash;
    json_t *row;
    json_object_foreach(tokens->rows, hash, row) {
        const char *taken = json_string_value(json_object_get(row, "name"));
        if (taken && strcmp(taken, name) == 0)
            return hash;
    }
    return NULL;
}

/* Returns the row with its secret, and sets *hash. */
static json_t *make_secret(json_t *row, struct hexadecimal *hash)
{
    unsigned char random[SHA256_DIGEST_LENGTH];
    if (RAND_bytes(random, sizeof random) != 1)
        return NULL;
    char secret[sizeof AUTHORIZATION_TOKEN_PREFIX + AUTHORIZATION_TOKEN_DIGITS];
    snprintf(secret, sizeof secret, AUTHORIZATION_TOKEN_PREFIX "%s", hexadecimal_of(random).text);
    json_t *shown = json_deep_copy(row);
    if (hash_secret(secret, hash) == 0 &&
        json_object_set_new(shown, "token", json_string(secret)) == 0)
        return shown;
    json_decref(shown);
    return NULL;
}

static void add_row(struct tokens *tokens, json_t *row, struct api_reply *reply)
{
    struct hexadecimal hash;
    reply->document = make_secret(row, &hash);
    json_t *rows = reply->document ? json_copy(tokens->rows) : NULL;
    if (rows && json_object_set(rows, hash.text, row) == 0) {
        replace_rows(tokens, rows, reply);
        return;
    }
    json_decref(rows);
    reply_refuse(reply, STATUS_FAILED, "out of memory, or of random numbers");
}

void tokens_issue(struct tokens *tokens, const char *name, enum token_scope scope, const char *user,
                  struct api_reply *reply)
{
    uid_t uid = 0;
    if (user && !user_lookup_uid(&tokens->lookup, user, &uid)) {
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "the aggregator's machine knows no user '%.100s'; give the uid", user);
        return;
    }
    json_t *row = json_pack("{ss ss ss? so sI}", "name", name, "scope", token_scopes[scope], "user",
                            user, "uid", user ? json_integer(uid) : json_null(), "issued_unix_s",
                            (json_int_t)time(NULL));
    pthread_mutex_lock(&tokens->lock);
    if (hash_named(tokens, name))
        reply_refuse(reply, STATUS_CONFLICT,
                     "there is a token '%s' already; revoke it, or choose another name", name);
    else
        add_row(tokens, row, reply);
    pthread_mutex_unlock(&tokens->lock);
    json_decref(row);
}

void tokens_revoke(struct tokens *tokens, const char *name, struct api_reply *reply)
{
    pthread_mutex_lock(&tokens->lock);
    const char *hash = hash_named(tokens, name);
    if (hash)
        reply->document = json_deep_copy(json_object_get(tokens->rows, hash));
    json_t *rows = reply->document ? json_copy(tokens->rows) : NULL;
    if (rows) {
        json_object_del(rows, hash);
        replace_rows(tokens, rows, reply);
    } else if (hash) {
        reply_refuse(reply, STATUS_FAILED, "out of memory");
    } else {
        reply_refuse(reply, STATUS_NOT_FOUND,
                     "there is no token of that name; 'aggctl token list' lists them");
    }
    pthread_mutex_unlock(&tokens->lock);
}

void tokens_list(struct tokens *tokens, struct api_reply *reply)
{
    json_t *list = json_array();
    bool whole = true;
    const char *hash;
    json_t *row;
    pthread_mutex_lock(&tokens->lock);
    json_object_foreach(tokens->rows, hash, row) {
        whole &= json_array_append_new(list, json_deep_copy(row)) == 0;
    }
    pthread_mutex_unlock(&tokens->lock);
    reply->document = json_pack("{so}", "tokens", list);
    if (!whole)
        reply_refuse(reply, STATUS_FAILED, "out of memory");
}
