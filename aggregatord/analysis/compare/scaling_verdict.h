/* scaling_verdict.h - the sentences on how the larger of two whole runs scales. */
#pragma once

#include "aggregatord/analysis/compare/side.h"
#include "common/sentence.h"

struct sentence scaling_verdict(const struct side *a, const struct side *b);
