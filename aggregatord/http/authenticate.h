/* authenticate.h - tells who a caller is. Safe across threads; it may wait for munged or NSS. */
#pragma once

#include "aggregatord/api/tokens.h"

#include <openssl/ssl.h>

struct authenticator;

struct authenticate_rules {
    const char *admin_group;  /* or NULL */
    const char *munge_socket; /* NULL for MUNGE's default */
};

struct authenticator *authenticate_create(struct error *err);
void authenticate_destroy(struct authenticator *auth);

int authenticate_check_rules(const struct authenticate_rules *rules, struct error *err);

/* Copies checked rules, and shares `tls`, which is NULL without HTTPS. It waits for no request. */
void authenticate_configure(struct authenticator *auth, const struct authenticate_rules *rules,
                            SSL_CTX *tls);

/* For a new HTTPS connection; NULL if out of memory. */
SSL *authenticate_start_tls(struct authenticator *auth);

/* These either set *caller, or refuse and return false. `authorization` may be NULL. */
bool authenticate_local(struct authenticator *auth, int fd, struct caller *caller,
                        struct api_reply *reply);
bool authenticate_remote(struct authenticator *auth, struct tokens *tokens,
                         const char *authorization, struct caller *caller, struct api_reply *reply);
