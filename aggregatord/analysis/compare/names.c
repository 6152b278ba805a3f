#include "aggregatord/analysis/compare/names.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_NAME_BYTES = 48 }; /* a verdict must have room for several */

enum naming { BY_LABEL, BY_JOB, BY_RUN, BY_LETTER };

/* Empty if the run has none. */
static struct mention name_by(const struct side *side, enum naming naming)
{
    const char *own = member_text(side->report, naming == BY_LABEL ? "label" : "job");
    struct sentence name = {""};
    if (naming == BY_LETTER)
        sentence_add(&name, "side %s", side->letter);
    else if (own && naming == BY_RUN)
        sentence_add(&name, "%s:%.0f", own, member_number(side->report, "run"));
    else if (own)
        sentence_add(&name, "%s", own);
    return mention(name.text);
}

static bool tells_apart(const char *name, const struct side *side, const struct side *sides,
                        size_t count)
{
    for (size_t s = 0; s < count; s++)
        for (enum naming naming = 0; &sides[s] != side && naming <= BY_LETTER; naming++)
            if (strcmp(name, name_by(&sides[s], naming).text) == 0)
                return false;
    return name[strspn(name, " ")] && strlen(name) <= LONGEST_NAME_BYTES;
}

void compare_name_sides(struct side *sides, size_t count)
{
    for (struct side *side = sides; side < sides + count; side++) {
        enum naming naming = BY_LABEL;
        while (naming < BY_LETTER && !tells_apart(name_by(side, naming).text, side, sides, count))
            naming++;
        const struct mention name = name_by(side, naming);
        /* A bare number would read as one of the sentence's figures. */
        const bool is_number = !name.text[strspn(name.text, "0123456789:._")];
        const char *noun = naming == BY_JOB ? "job " : "run ";
        side->name = name;
        snprintf(side->called.text, sizeof side->called.text, "%s%.*s", is_number ? noun : "",
                 LONGEST_NAME_BYTES, name.text);
    }
}
