/* results_file.h - a private agent's own file in a results folder. */
#pragma once

#include "proto/frame.h"

struct results_file;

/* Touches nothing until the first record. The texts must outlive the file. */
struct results_file *results_file_create(const char *folder, const char *node, struct error *err);
void results_file_destroy(struct results_file *file);

int results_file_append(struct results_file *file, const struct frame *frame);

/* Shows readers that the agent is alive, without growing the file. */
void results_file_touch(struct results_file *file);

/* Why the folder lacks the latest counts of some rank, or "". */
const char *results_file_failure(const struct results_file *file);
