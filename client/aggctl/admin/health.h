/* health.h - what needs an administrator's attention, judged from an answer of /v1/status. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define HEALTH_STORE_FAILING "store_failing"

/* Adds problems[] to `health`, and `expected` if that array of names is given. Returns -1 if out
 * of memory. */
int health_add_problems(json_t *health, const json_t *expected);

/* Of a row of `agents`. */
bool health_is_connected(const json_t *agent);
