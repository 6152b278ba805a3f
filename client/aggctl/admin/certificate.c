#include "client/aggctl/admin/certificate.h"

#include "common/text.h"

#include <openssl/err.h>
#include <string.h>

enum {
    /* A node whose clock is behind must still accept a fresh certificate. */
    BACKDATE_DAYS = 1,
    SERIAL_BITS = 127,
    HOST_NAME_BYTES = 253,
};

static const struct profile {
    int days;
    const char *constraints;
    const char *key_usage;
    const char *extended_usage;
    int purpose;
} profiles[] = {
    [CERTIFICATE_CA] = {20 * 365, "critical,CA:TRUE,pathlen:0", "critical,keyCertSign,cRLSign",
                        NULL, X509_PURPOSE_ANY},
    [CERTIFICATE_AGGREGATOR] = {5 * 365, "critical,CA:FALSE", "critical,digitalSignature",
                                "serverAuth", X509_PURPOSE_SSL_SERVER},
    [CERTIFICATE_AGENT] = {5 * 365, "critical,CA:FALSE", "critical,digitalSignature", "clientAuth",
                           X509_PURPOSE_SSL_CLIENT},
};

static bool is_host_name(const char *host)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const bool mistyped_address = strchr(host, '.') && !host[strspn(host, "0123456789.")];
    return !strchr(".-", *host) && !host[strspn(host, allowed)] &&
           strlen(host) <= HOST_NAME_BYTES && !strstr(host, "..") && !mistyped_address;
}

static int add_host(GENERAL_NAMES *hosts, char *host, struct error *err)
{
    const size_t length = strlen(host);
    if (*host == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        host++;
    }
    GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, GEN_IPADD, host, 0);
    ERR_clear_error();
    if (!name && !is_host_name(host))
        return error_set(err, "'%.80s' is not a host name or an IP address%s", host,
                         strchr(host, ':') ? "; leave out the port" : "");
    if (!name)
        name = a2i_GENERAL_NAME(NULL, NULL, NULL, GEN_DNS, host, 0);
    if (name && sk_GENERAL_NAME_push(hosts, name) > 0)
        return 0;
    GENERAL_NAME_free(name);
    return error_set(err, "out of memory");
}

GENERAL_NAMES *certificate_parse_hosts(const char *list, struct error *err)
{
    GENERAL_NAMES *hosts = GENERAL_NAMES_new();
    char *copy = strdup(list);
    int result = hosts && copy ? 0 : error_set(err, "out of memory");
    for (char *rest = copy; result == 0 && rest;)
        result = add_host(hosts, text_trim(strsep(&rest, ",")), err);
    free(copy);
    if (result == 0)
        return hosts;
    GENERAL_NAMES_free(hosts);
    return NULL;
}

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    const bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct subject *subject)
{
    const struct profile *profile = &profiles[subject->role];
    return add_extension(certificate, issuer, NID_basic_constraints, profile->constraints) &&
           add_extension(certificate, issuer, NID_key_usage, profile->key_usage) &&
           add_extension(certificate, issuer, NID_subject_key_identifier, "hash") &&
           add_extension(certificate, issuer, NID_authority_key_identifier, "keyid") &&
           (!profile->extended_usage ||
            add_extension(certificate, issuer, NID_ext_key_usage, profile->extended_usage)) &&
           (!subject->hosts ||
            X509_add1_ext_i2d(certificate, NID_subject_alt_name, subject->hosts, 0, 0) == 1);
}

static bool set_serial(X509 *certificate)
{
    BIGNUM *serial = BN_new();
    const bool set = serial && BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                     BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return set;
}

static bool describe(X509 *certificate, const struct subject *subject)
{
    return X509_set_version(certificate, X509_VERSION_3) && set_serial(certificate) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATE_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), profiles[subject->role].days, 0,
                            NULL) &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                      MBSTRING_UTF8, (const unsigned char *)subject->common_name,
                                      -1, -1, 0);
}

int certificate_issue(struct credential *credential, const struct subject *subject,
                      const struct credential *issuer, struct error *err)
{
    if (!credential->key)
        credential->key = EVP_EC_gen("P-256");
    X509_free(credential->certificate);
    X509 *certificate = credential->certificate = X509_new();
    if (credential->key && certificate && describe(certificate, subject) &&
        X509_set_pubkey(certificate, credential->key) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate)) &&
        add_extensions(certificate, issuer->certificate, subject) &&
        X509_sign(certificate, issuer->key, EVP_sha256()) > 0)
        return 0;
    const char *reason = ERR_reason_error_string(ERR_get_error());
    return error_set(err, "cannot make the certificate of %s: %s", subject->common_name,
                     reason ? reason : "out of memory");
}

bool certificate_ca_is_due(const struct credential *credential, const struct subject *subject)
{
    X509 *certificate = credential->certificate;
    const X509_NAME *name = X509_get_subject_name(certificate);
    char common_name[64] = "";
    X509_NAME_get_text_by_NID(name, NID_commonName, common_name, sizeof common_name);
    int days_left = 0;
    return X509_NAME_entry_count(name) == 1 && strcmp(common_name, subject->common_name) == 0 &&
           credential->key && X509_check_private_key(certificate, credential->key) == 1 &&
           ASN1_TIME_diff(&days_left, &(int){0}, NULL, X509_get0_notAfter(certificate)) &&
           days_left < profiles[CERTIFICATE_AGENT].days;
}

static bool names_hosts(X509 *certificate, const GENERAL_NAMES *hosts)
{
    for (int i = 0; i < sk_GENERAL_NAME_num(hosts); i++) {
        int type;
        const ASN1_STRING *host = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(hosts, i), &type);
        const unsigned char *bytes = ASN1_STRING_get0_data(host);
        const size_t length = (size_t)ASN1_STRING_length(host);
        if ((type == GEN_IPADD
                 ? X509_check_ip(certificate, bytes, length, 0)
                 : X509_check_host(certificate, (const char *)bytes, length, 0, NULL)) != 1)
            return false;
    }
    return true;
}

const char *certificate_fault(const struct credential *credential, const struct subject *subject,
                              const struct credential *issuer)
{
    X509 *certificate = credential->certificate;
    if (!credential->key || X509_check_private_key(certificate, credential->key) != 1)
        return "has lost its key";
    if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0)
        return "has expired";
    if (X509_check_purpose(certificate, profiles[subject->role].purpose, 0) != 1 ||
        (subject->role == CERTIFICATE_CA && !X509_check_ca(certificate)))
        return "was made for another purpose";
    if (subject->role != CERTIFICATE_CA && X509_verify(certificate, issuer->key) != 1)
        return "is from another CA";
    return names_hosts(certificate, subject->hosts) ? NULL : "names other hosts";
}
