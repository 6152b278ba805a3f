#include "client/aggctl/text/prose.h"

#include "common/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

enum { DOTS = 2 };

/* Returns the length in bytes of the character at `text`. */
static size_t measure_character(const char *text, size_t *width)
{
    wchar_t character;
    const size_t length = mbrtowc(&character, text, strnlen(text, 4), &(mbstate_t){0});
    const int columns = length <= 4 ? wcwidth(character) : -1;
    *width = columns < 0 ? 1 : (size_t)columns;
    return length <= 4 ? length : 1;
}

size_t prose_width(const char *text)
{
    size_t total = 0;
    for (size_t width; *text; total += width)
        text += measure_character(text, &width);
    return total;
}

/* The length in bytes of the longest beginning that fits. */
static size_t fitting_bytes(const char *text, size_t room)
{
    size_t bytes = 0;
    while (text[bytes]) {
        size_t width;
        const size_t length = measure_character(text + bytes, &width);
        if (width > room)
            break;
        room -= width;
        bytes += length;
    }
    return bytes;
}

void prose_shorten(char *text, size_t width)
{
    const size_t whole = prose_width(text);
    if (whole <= width || width < DOTS)
        return;
    const size_t head_width = (width - DOTS) / 2;
    char *gap = text + fitting_bytes(text, head_width);
    const char *tail = text;
    for (size_t left = whole, step; left > width - DOTS - head_width; left -= step)
        tail += measure_character(tail, &step);
    memmove(gap + DOTS, tail, strlen(tail) + 1);
    memset(gap, '.', DOTS);
}

void prose_append(struct prose *prose, const char *format, ...)
{
    const size_t used = strlen(prose->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prose->text + used, sizeof prose->text - used, format, arguments);
    va_end(arguments);
}

/* A line ends between words where it can, but not after a number, whose unit may follow. */
static size_t line_bytes(const char *text, size_t room)
{
    const size_t fitting = fitting_bytes(text, room);
    for (size_t end = fitting; text[fitting] && end > 0; end--)
        if (text[end] == ' ' && !isdigit((unsigned char)text[end - 1]))
            return end;
    return fitting;
}

/* The columns left beside `lead`: at least enough for the widest character, or for an ellipsis. */
static size_t room_beside(const char *lead, size_t columns)
{
    const size_t indent = prose_width(lead);
    return columns > indent + DOTS ? columns - indent : DOTS;
}

void prose_print_line(FILE *out, size_t columns, const char *lead, const char *text)
{
    char safe[4 * sizeof(struct prose)];
    text_to_terminal(text, safe, sizeof safe);
    const size_t room = room_beside(lead, columns);
    const bool fits = prose_width(safe) <= room;
    fprintf(out, "%s%.*s%s\n", lead, (int)fitting_bytes(safe, fits ? room : room - DOTS), safe,
            fits ? "" : "..");
}

void prose_print(FILE *out, const char *lead, const char *text)
{
    prose_print_within(out, PROSE_COLUMNS, lead, text);
}

void prose_print_each(FILE *out, const char *lead, const json_t *sentences)
{
    for (size_t i = 0; i < json_array_size(sentences); i++)
        if (json_is_string(json_array_get(sentences, i)))
            prose_print(out, lead, json_string_value(json_array_get(sentences, i)));
}

void prose_print_within(FILE *out, size_t columns, const char *lead, const char *text)
{
    char safe[4 * sizeof(struct prose)];
    const char *rest = text_to_terminal(text, safe, sizeof safe);
    const size_t indent = prose_width(lead);
    const size_t room = room_beside(lead, columns);
    do {
        const size_t length = line_bytes(rest, room);
        fprintf(out, "%-*s%.*s\n", (int)indent, lead, (int)length, rest);
        rest += length + strspn(rest + length, " ");
        lead = "";
    } while (*rest);
}
