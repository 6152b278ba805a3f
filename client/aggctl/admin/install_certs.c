#include "client/aggctl/admin/install_certs.h"

#include "client/aggctl/admin/keyring.h"
#include "common/address.h"
#include "common/atomic_file.h"
#include "common/text.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The port of mpiwatch-aggregatord.socket. */
enum { INGEST_PORT = 7420 };

int install_certs_check(const char *folder, const char *stem, const struct credential *credential,
                        struct error *err)
{
    struct credential present = {0};
    int result = keyring_load(folder, stem, &present, err);
    if (result == 0 && present.key && EVP_PKEY_eq(present.key, credential->key) != 1)
        result = error_set(err, "%s/%s.key is another key; give its --dir, or move it away", folder,
                           stem);
    EVP_PKEY_free(present.key);
    X509_free(present.certificate);
    return result;
}

static int add_key(const char *folder, const char *stem, const EVP_PKEY *key, const char *group,
                   struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.key", folder, stem);
    if (access(path, F_OK) != 0 && keyring_save_key(folder, stem, key, err) != 0)
        return -1;
    const struct group *readers = geteuid() == 0 ? getgrnam(group) : NULL;
    if (readers && (chown(path, (uid_t)-1, readers->gr_gid) != 0 || chmod(path, 0640) != 0))
        return error_set(err, "cannot give %s to the group %s: %s", path, group, strerror(errno));
    return 0;
}

int install_certs_add(const char *folder, const char *stem, const struct credential *credential,
                      const char *group, struct error *err)
{
    if (group && add_key(folder, stem, credential->key, group, err) != 0)
        return -1;
    return keyring_save_certificate(folder, stem, credential->certificate, err);
}

/* Writes `setting`, the first of `hosts` and the port. Returns 1, or 0 if the file exists. */
static int write_address(const char *folder, const char *name, const char *setting,
                         const char *hosts, int port, struct error *err)
{
    char path[PATH_MAX];
    char first[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    snprintf(first, sizeof first, "%.*s", (int)strcspn(hosts, ","), hosts);
    const char *host = text_trim(first);
    const bool needs_brackets = strchr(host, ':') && *host != '[';
    struct stat status;
    if (lstat(path, &status) == 0)
        return 0;
    char line[2 * PATH_MAX];
    snprintf(line, sizeof line, needs_brackets ? "%s[%s]:%d\n" : "%s%s:%d\n", setting, host, port);
    if (atomic_file_write(path, 0644, line, strlen(line), ATOMIC_FILE_NO_REPLACE) == 0)
        return 1;
    return errno == EEXIST ? 0 : error_set(err, "cannot write %s: %s", path, strerror(errno));
}

int install_certs_configure_agent(const char *folder, const char *hosts, struct error *err)
{
    return write_address(folder, "agentd.conf", "aggregator = ", hosts, INGEST_PORT, err);
}

int install_certs_configure_aggctl(const char *folder, const char *hosts, struct error *err)
{
    return write_address(folder, "aggctl.conf", "server = https://", hosts,
                         ADDRESS_DEFAULT_HTTPS_PORT, err);
}
