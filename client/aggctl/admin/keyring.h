/* keyring.h - a folder of STEM.key and STEM.pem. A file appears whole or not at all, and a key is
 * never replaced. */
#pragma once

#include "client/aggctl/admin/certificate.h"

/* Makes the folder and waits for its lock. Returns a descriptor to close, or -1. */
int keyring_lock(const char *folder, struct error *err);

/* A file that does not exist leaves its member NULL. */
int keyring_load(const char *folder, const char *stem, struct credential *credential,
                 struct error *err);

int keyring_save_key(const char *folder, const char *stem, const EVP_PKEY *key, struct error *err);
int keyring_save_certificate(const char *folder, const char *stem, const X509 *certificate,
                             struct error *err);
