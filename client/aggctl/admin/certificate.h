/* certificate.h - P-256 keys and the X.509 certificates of the agents' link. */
#pragma once

#include "common/error.h"

#include <openssl/x509v3.h>
#include <stdbool.h>

enum certificate_role { CERTIFICATE_CA, CERTIFICATE_AGGREGATOR, CERTIFICATE_AGENT };

struct subject {
    enum certificate_role role;
    const char *common_name;
    GENERAL_NAMES *hosts; /* NULL for none */
};

struct credential {
    EVP_PKEY *key;
    X509 *certificate;
};

/* HOST[,HOST...], each a name or an IP address. The caller calls GENERAL_NAMES_free. */
GENERAL_NAMES *certificate_parse_hosts(const char *list, struct error *err);

/* Gives the credential a new certificate, and a key if it has none. A CA is its own issuer. */
int certificate_issue(struct credential *credential, const struct subject *subject,
                      const struct credential *issuer, struct error *err);

/* Whether a CA of our own making, which has its key, ends before a new certificate would. */
bool certificate_ca_is_due(const struct credential *credential, const struct subject *subject);

/* Why the credential would not do for the subject today, or NULL if it would. */
const char *certificate_fault(const struct credential *credential, const struct subject *subject,
                              const struct credential *issuer);
