/* install_certs.h - puts certificates where the daemons of this machine read them. */
#pragma once

#include "client/aggctl/admin/certificate.h"

/* A NULL group installs no key. Otherwise that group, if it exists, may read the key. */
int install_certs_add(const char *folder, const char *stem, const struct credential *credential,
                      const char *group, struct error *err);

/* Fails if the folder has another key under that stem, since none is ever replaced. */
int install_certs_check(const char *folder, const char *stem, const struct credential *credential,
                        struct error *err);

/* These write an agentd.conf or an aggctl.conf that names the first of `hosts`, and return 1, or 0
 * if there is one. */
int install_certs_configure_agent(const char *folder, const char *hosts, struct error *err);
int install_certs_configure_aggctl(const char *folder, const char *hosts, struct error *err);
