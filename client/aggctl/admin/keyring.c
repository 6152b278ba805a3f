#include "client/aggctl/admin/keyring.h"

#include "common/atomic_file.h"
#include "common/path.h"

#include <errno.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

int keyring_lock(const char *folder, struct error *err)
{
    if (path_make_folder(folder, 0755, err) != 0)
        return error_set(err, "%s; choose another with --dir", err->text);
    const int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, "cannot open %s: %s", folder, strerror(errno));
    /* Some network file systems have no flock. A key is never replaced even without the lock. */
    flock(fd, LOCK_EX);
    return fd;
}

static int path_of(char out[PATH_MAX], const char *folder, const char *stem, const char *ending,
                   struct error *err)
{
    if (snprintf(out, PATH_MAX, "%s/%s%s", folder, stem, ending) >= PATH_MAX)
        return error_set(err, "the path %.80s... is too long", folder);
    return 0;
}

static int load(const char *folder, const char *stem, bool is_key, struct credential *credential,
                struct error *err)
{
    char path[PATH_MAX];
    if (path_of(path, folder, stem, is_key ? ".key" : ".pem", err) != 0)
        return -1;
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : error_set(err, "cannot read %s: %s", path, strerror(errno));
    /* An empty passphrase, so that an encrypted key fails instead of prompting. */
    const bool read = is_key ? PEM_read_PrivateKey(file, &credential->key, NULL, "") != NULL
                             : PEM_read_X509(file, &credential->certificate, NULL, "") != NULL;
    fclose(file);
    if (!read)
        return error_set(err, "%s is not %s in PEM; restore it, or move it away", path,
                         is_key ? "an unencrypted key" : "a certificate");
    return 0;
}

int keyring_load(const char *folder, const char *stem, struct credential *credential,
                 struct error *err)
{
    return load(folder, stem, true, credential, err) == 0
               ? load(folder, stem, false, credential, err)
               : -1;
}

/* Exactly one of `key` and `certificate` is given. */
static bool write_pem(int fd, const EVP_PKEY *key, const X509 *certificate)
{
    BIO *file = BIO_new_fd(fd, BIO_NOCLOSE);
    const bool written =
        file && (key ? PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL)
                     : PEM_write_bio_X509(file, certificate)) == 1;
    BIO_free(file);
    return written;
}

static int save(const char *folder, const char *stem, const EVP_PKEY *key, const X509 *certificate,
                struct error *err)
{
    char path[PATH_MAX];
    struct atomic_file file;
    if (path_of(path, folder, stem, key ? ".key" : ".pem", err) != 0)
        return -1;
    if (atomic_file_open(&file, path, key ? 0600 : 0644) == 0 &&
        atomic_file_close(&file, write_pem(file.fd, key, certificate),
                          ATOMIC_FILE_SYNC | (key ? ATOMIC_FILE_NO_REPLACE : 0)) == 0)
        return 0;
    return error_set(err, "cannot write %s: %s; put that right, or choose another --dir", path,
                     strerror(errno));
}

int keyring_save_key(const char *folder, const char *stem, const EVP_PKEY *key, struct error *err)
{
    return save(folder, stem, key, NULL, err);
}

int keyring_save_certificate(const char *folder, const char *stem, const X509 *certificate,
                             struct error *err)
{
    return save(folder, stem, NULL, certificate, err);
}
