/* trace_mode.h - the value of --trace and MPIWATCH_TRACE. */
#pragma once

#include "common/options.h"
#include "common/text.h"
#include "proto/segment.h"

/* Gives an enum segment_trace_mode. */
static inline int trace_mode_parse(const char *text, uint64_t *mode, struct error *err)
{
    bool on = false;
    const struct option_spec flag = {.type = OPTION_FLAG, .target = &on};
    if (text_is_word(text, "last"))
        *mode = SEGMENT_TRACE_LAST;
    else if (text_is_word(text, "all") || text_is_word(text, "whole") || text_is_word(text, "full"))
        *mode = SEGMENT_TRACE_WHOLE;
    else if (text_is_word(text, "none") || option_assign(&flag, text, err) == 0)
        *mode = on ? SEGMENT_TRACE_WHOLE : SEGMENT_TRACE_NONE;
    else
        return error_set(err, "'%.60s' is not 'all', 'last' or 'none'", text);
    return 0;
}
