/* verdict.h - the sentence that explains a change. */
#pragma once

#include "aggregatord/analysis/compare/change.h"
#include "common/sentence.h"

struct sentence compare_verdict(const struct side *base, const struct side *side,
                                const struct change *change);
