/* field.h - one value of an answer, and how people read it. */
#pragma once

#include "aggregatord/analysis/views/column.h"
#include "proto/limits.h"

#include <jansson.h>
#include <stdint.h>

/* A key is a member's name, or a path such as "summary.wall_s". NULL if it is absent or null. */
json_t *field_get(const json_t *object, const char *key);

/* "" and 0 for a value that is absent. */
const char *field_text(const json_t *object, const char *key);
uint64_t field_count(const json_t *object, const char *key);

/* Returned by value, so that field_show(...).text can be an argument of printf. */
struct shown {
    char text[LIMIT_TEXT_BYTES];
};

/* Rounded, with its unit, and safe for a terminal; "-" if it was not measured. */
struct shown field_show(const json_t *object, const char *key, enum unit unit);
struct shown value_show(const json_t *value, enum unit unit);
