/* answers.h - what must hold of the API's answers, whatever is stored and whatever is asked. */
#pragma once

#include "aggregatord/api/request.h"
#include "tests/fuzz/support/input.h"

/* Valid JSON, with its shares in range and no "nan" or "inf" in a sentence. */
void answers_check(const json_t *document);

/* Checks the answer, and returns its document: NULL for a refusal that is not our fault. */
json_t *answers_ask(const struct api_context *api, enum http_method method, const char *target);

/* Prints each view of a report as aggctl would, and sets it against another. */
void answers_render(json_t *report, json_t *other);

/* An empty store, in a transaction. */
struct api_context answers_open(void);
void answers_close(const struct api_context *api);

/* False if the record is refused. */
bool answers_feed(const struct api_context *api, const struct frame *frame);

/* Writes the summaries that are due, and commits. */
void answers_settle(const struct api_context *api);
