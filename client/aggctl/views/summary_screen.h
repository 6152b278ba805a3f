/* summary_screen.h - the summary, made to fit one screen. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* All that follows the heading. Fails only for lack of memory. */
int summary_screen_print(FILE *out, const json_t *report, uint64_t limit);
