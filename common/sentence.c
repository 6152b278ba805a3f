#include "common/sentence.h"

#include "common/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sentence_add(struct sentence *sentence, const char *format, ...)
{
    /* Larger than the room left, so that the cut is made below, between characters. */
    char piece[2 * sizeof sentence->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    const size_t used = strlen(sentence->text);
    text_to_utf8(piece, sentence->text + used, sizeof sentence->text - used);
}

void sentence_finish(struct sentence *sentence)
{
    sentence->text[0] = (char)toupper((unsigned char)sentence->text[0]);
    sentence_add(sentence, ".");
}

const char *sentence_joint(size_t index, size_t count)
{
    return index == 0 ? "" : index + 1 == count ? " and " : ", ";
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

struct mention mention(const char *text)
{
    struct mention out;
    text_to_terminal(text, out.text, sizeof out.text);
    return out;
}
