/* uncollected.h - why a command's ranks may have run without being collected. */
#pragma once

#include "common/error.h"

#include <stdbool.h>

/* Looks at our limits, the command's words, and the scripts and programs that they name. If it
 * finds something that keeps the hook out of a rank, `cause` says what it is and what to do. */
bool uncollected_find_cause(char *const command[], struct error *cause);
