#include "common/tls.h"

#include "common/log.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const char *reason_of(unsigned long code)
{
    if (ERR_GET_LIB(code) == ERR_LIB_SYS)
        return strerror(ERR_GET_REASON(code));
    const char *reason = ERR_reason_error_string(code);
    return reason ? reason : "the connection was closed";
}

static int refuse_file(const char *what, const char *path, struct error *err)
{
    error_describe(err, "cannot use %s as the TLS %s: %s; 'aggctl certs' makes these files", path,
                   what, reason_of(ERR_peek_error()));
    ERR_clear_error();
    return -1;
}

static int load_files(SSL_CTX *context, const struct tls_files *files, struct error *err)
{
    if (SSL_CTX_load_verify_locations(context, files->ca, NULL) != 1)
        return refuse_file("CA", files->ca, err);
    if (SSL_CTX_use_certificate_chain_file(context, files->certificate) != 1)
        return refuse_file("certificate", files->certificate, err);
    if (SSL_CTX_use_PrivateKey_file(context, files->key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse_file("key", files->key, err);
    return 0;
}

static bool kernel_is_in_fips_mode(void)
{
    FILE *flag = fopen("/proc/sys/crypto/fips_enabled", "re");
    const bool is_set = flag && fgetc(flag) == '1';
    if (flag)
        fclose(flag);
    return is_set;
}

SSL_CTX *tls_context_create(enum tls_role role, const struct tls_files *files, struct error *err)
{
    SSL_CTX *context = SSL_CTX_new(role == TLS_AGENT ? TLS_client_method() : TLS_server_method());
    if (!context || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1) {
        error_describe(err, "cannot set up TLS 1.3: %s", reason_of(ERR_get_error()));
        SSL_CTX_free(context);
        return NULL;
    }
    if (role != TLS_API)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    /* An empty passphrase, so that an encrypted key fails instead of prompting. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)"");
    if (load_files(context, files, err) != 0) {
        SSL_CTX_free(context);
        return NULL;
    }
    /* Only some distributions patch OpenSSL to follow the kernel. */
    if (kernel_is_in_fips_mode() && !EVP_default_properties_is_fips_enabled(NULL))
        log_line("the kernel is in FIPS mode, but %s is not: this OpenSSL does not follow it",
                 role == TLS_API ? "HTTPS" : "TLS between agents and aggregator");
    return context;
}

SSL *tls_client_create(SSL_CTX *context, const char *host, struct error *err)
{
    SSL *ssl = SSL_new(context);
    if (ssl && SSL_set1_host(ssl, host) == 1)
        return ssl;
    error_describe(err, "cannot set up TLS to %s: %s", host, reason_of(ERR_get_error()));
    SSL_free(ssl);
    return NULL;
}

static uint64_t end_of(const X509 *certificate)
{
    struct tm end;
    const time_t unix_s = ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end) ? timegm(&end) : 0;
    return unix_s > 0 ? (uint64_t)unix_s : 1;
}

struct tls_expiry tls_expiry_of(const SSL_CTX *context)
{
    if (!context)
        return (struct tls_expiry){0};
    X509 *own = SSL_CTX_get0_certificate(context);
    const STACK_OF(X509_OBJECT) *trusted = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
    uint64_t of_issuer = 0, of_others = 0;
    for (int i = 0; i < sk_X509_OBJECT_num(trusted); i++) {
        X509 *ca = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(trusted, i));
        uint64_t *latest = ca && X509_check_issued(ca, own) == X509_V_OK ? &of_issuer : &of_others;
        if (ca && end_of(ca) > *latest)
            *latest = end_of(ca);
    }
    return (struct tls_expiry){end_of(own), of_issuer ? of_issuer : of_others};
}

const char *tls_failure(const SSL *ssl, unsigned long code)
{
    const long verdict = SSL_get_verify_result(ssl);
    return verdict == X509_V_OK ? reason_of(code) : X509_verify_cert_error_string(verdict);
}
