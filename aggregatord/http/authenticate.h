/* authenticate.h - tells who a caller is. Safe across threads; it may wait for munged or the
 * directory. */
#pragma once

#include "aggregatord/api/tokens.h"

#include <openssl/ssl.h>

struct gate;

struct gate_rules {
    const char *admin_group;  /* or NULL */
    const char *munge_socket; /* NULL for MUNGE's default */
};

struct gate *gate_create(struct error *err);
void gate_destroy(struct gate *gate);

int gate_check_rules(const struct gate_rules *rules, struct error *err);

/* Copies checked rules, and shares `tls`, which is NULL without HTTPS. It waits for no request. */
void gate_configure(struct gate *gate, const struct gate_rules *rules, SSL_CTX *tls);

/* For a new HTTPS connection; NULL if out of memory. */
SSL *gate_start_tls(struct gate *gate);

/* These either set *caller, or refuse and return false. `authorization` may be NULL. */
bool gate_admit_local(struct gate *gate, int fd, struct caller *caller, struct api_reply *answer);
bool gate_admit_remote(struct gate *gate, struct tokens *tokens, const char *authorization,
                       struct caller *caller, struct api_reply *answer);
