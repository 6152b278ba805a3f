/* results_file.h - a private agent's own file in a results folder. */
#pragma once

#include "proto/frame.h"

struct results;

/* Touches nothing until the first record. The texts must outlive the results. */
struct results *results_create(const char *folder, const char *node, struct error *err);
void results_destroy(struct results *results);

int results_append(struct results *results, const struct frame *frame);

/* Shows readers that the agent is alive, without growing the file. */
void results_touch(struct results *results);

/* Why the folder lacks the latest counts of some rank, or "". */
const char *results_failure(const struct results *results);
