/* verdict.h - the one sentence that says what limits a run. */
#pragma once

#include "aggregatord/analysis/findings/evidence.h"

/* Fills findings->verdict from the rows. */
void verdict_give(struct findings *findings, const struct evidence *evidence);
