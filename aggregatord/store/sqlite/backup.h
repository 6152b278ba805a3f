/* backup.h - a consistent copy of a database that another process may be writing. */
#pragma once

#include "common/error.h"

#include <stdint.h>

struct backup;

/* `copy_fd` is an empty file, which stays the caller's; `copy_name` stands for it in messages. */
struct backup *backup_create(const char *database, int copy_fd, const char *copy_name,
                             struct error *err);
void backup_destroy(struct backup *backup);

enum backup_progress { BACKUP_FAILED = -1, BACKUP_UNFINISHED, BACKUP_WHOLE };

/* Copies what has been committed since the last step, and up to `pages` more. The writer may have
 * to wait for the next few steps, so do not sleep between them. Once whole, the copy is the
 * database as of the last step, in one file that is not in WAL mode and is not yet synced. */
enum backup_progress backup_step(struct backup *backup, uint32_t pages, struct error *err);
