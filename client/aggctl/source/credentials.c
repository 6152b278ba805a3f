#include "client/aggctl/source/credentials.h"

#include "common/authorization.h"
#include "common/text.h"

#include <errno.h>
#include <munge.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define TOKEN_VARIABLE "MPIWATCH_TOKEN"
#define FILE_VARIABLE "MPIWATCH_TOKEN_FILE"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MOST_TYPED_BYTES = 256 };

static char *header_of(const char *scheme, const char *credential, struct error *err)
{
    char *header;
    if (asprintf(&header, "Authorization: %s %s", scheme, credential) >= 0)
        return header;
    error_describe(err, "out of memory");
    return NULL;
}

/* Only a well-formed token is sent. Anything else is not shown: it may be another secret. */
static char *token_header(const char *origin, const char *typed, struct error *err)
{
    const size_t prefix = strlen(AUTHORIZATION_TOKEN_PREFIX);
    const size_t mark = strlen(BYTE_ORDER_MARK);
    char copy[MOST_TYPED_BYTES];
    snprintf(copy, sizeof copy, "%s", typed + (strncmp(typed, BYTE_ORDER_MARK, mark) ? 0 : mark));
    const char *token = text_trim(copy);
    if (strlen(token) == prefix + AUTHORIZATION_TOKEN_DIGITS &&
        strncmp(token, AUTHORIZATION_TOKEN_PREFIX, prefix) == 0 &&
        strspn(token + prefix, "0123456789abcdef") == AUTHORIZATION_TOKEN_DIGITS)
        return header_of(AUTHORIZATION_TOKEN, token, err);
    error_describe(err, "%s does not hold a token, which is %s and %d hexadecimal digits", origin,
                   AUTHORIZATION_TOKEN_PREFIX, AUTHORIZATION_TOKEN_DIGITS);
    return NULL;
}

static char *token_file_header(const char *path, struct error *err)
{
    if (strncmp(path, AUTHORIZATION_TOKEN_PREFIX, strlen(AUTHORIZATION_TOKEN_PREFIX)) == 0 &&
        strlen(path) == strlen(AUTHORIZATION_TOKEN_PREFIX) + AUTHORIZATION_TOKEN_DIGITS) {
        error_describe(err, FILE_VARIABLE " names a file; a token itself goes in " TOKEN_VARIABLE);
        return NULL;
    }
    char typed[MOST_TYPED_BYTES] = "";
    char *header = NULL;
    struct stat status;
    FILE *file = fopen(path, "re");
    if (!file || fstat(fileno(file), &status) != 0 ||
        (fread(typed, 1, sizeof typed - 1, file) == 0 && ferror(file)))
        error_describe(err, FILE_VARIABLE ": cannot read %s: %s", path, strerror(errno));
    else if (status.st_mode & S_IROTH)
        error_describe(err, "every user can read the token in %s; close it with chmod 600", path);
    else
        header = token_header(path, typed, err);
    if (file)
        fclose(file);
    return header;
}

static char *munge_header(const char *socket, struct error *err)
{
    static const char payload[] = AUTHORIZATION_MUNGE_PAYLOAD;
    munge_ctx_t context = munge_ctx_create();
    if (!context) {
        error_describe(err, "out of memory");
        return NULL;
    }
    char *credential = NULL;
    char *header = NULL;
    munge_err_t code = *socket ? munge_ctx_set(context, MUNGE_OPT_SOCKET, socket) : EMUNGE_SUCCESS;
    if (code == EMUNGE_SUCCESS)
        code = munge_encode(&credential, context, payload, sizeof payload - 1);
    const char *cause = munge_ctx_strerror(context);
    if (code == EMUNGE_SUCCESS)
        header = header_of(AUTHORIZATION_MUNGE, credential, err);
    else
        error_describe(err,
                       "MUNGE cannot say who you are: %s; without MUNGE, ask an administrator for "
                       "a token, and set " TOKEN_VARIABLE " or " FILE_VARIABLE,
                       cause ? cause : munge_strerror(code));
    free(credential);
    munge_ctx_destroy(context);
    return header;
}

char *credentials_header(const char *munge_socket, struct error *err)
{
    const char *token = getenv(TOKEN_VARIABLE);
    const char *path = getenv(FILE_VARIABLE);
    if (token && *token)
        return token_header(TOKEN_VARIABLE, token, err);
    return path && *path ? token_file_header(path, err) : munge_header(munge_socket, err);
}
