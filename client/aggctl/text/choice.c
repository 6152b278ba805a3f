#include "client/aggctl/text/choice.h"

#include "client/aggctl/text/prose.h"
#include "common/options.h"
#include "common/text.h"

#include <strings.h>

enum { MAX_CHOICES = 256 };

const void *choice_find(const void *rows, size_t count, size_t row_size, const char *what,
                        const char *word, struct error *err)
{
    char copy[64];
    snprintf(copy, sizeof copy, "%s", word);
    word = text_trim(copy);
    struct option_spec names[MAX_CHOICES + 1] = {0};
    struct prose list = {""};
    for (size_t i = 0; i < count && i < MAX_CHOICES; i++) {
        const void *row = (const char *)rows + i * row_size;
        names[i].name = *(const char *const *)row;
        if (strcasecmp(names[i].name, word) == 0)
            return row;
        prose_append(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", names[i].name);
    }
    const struct option_spec *nearest = option_nearest(names, word);
    if (nearest)
        error_describe(err, "unknown %s '%s'; did you mean '%s'?", what, word, nearest->name);
    else
        error_describe(err, "unknown %s '%s'; choose %s", what, word, list.text);
    return NULL;
}
