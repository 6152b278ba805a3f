#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* The length of the UTF-8 character at `text`, or 0. libc decodes only in a UTF-8 locale, which a
 * daemon may not have and a launcher must not set. */
static size_t character_at(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t lead = (uint8_t)text[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead >= 0xf8)
        return 0;
    const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | ((uint8_t)text[i] & 0x3fU);
    }
    const bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_all(const char *text, bool (*suits)(uint32_t))
{
    uint32_t code;
    for (size_t length; *text; text += length) {
        length = character_at(text, &code);
        if (length == 0 || !suits(code))
            return false;
    }
    return true;
}

static bool any_character(uint32_t code)
{
    (void)code;
    return true;
}

bool text_is_utf8(const char *text)
{
    return is_all(text, any_character);
}

static bool is_printable(uint32_t code)
{
    const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    const bool reorders = (code >= 0x2028 && code <= 0x202e) ||
                          (code >= 0x2066 && code <= 0x206f) || code == 0x061c || code == 0x200e ||
                          code == 0x200f;
    /* Not the joiners, which Persian and emoji need. */
    const bool hides = code == 0x200b || code == 0x2060 || code == 0xfeff;
    return !control && !reorders && !hides;
}

static bool suits_file_name(uint32_t code)
{
    return code < 0x80 ? strchr(ALPHANUMERIC "._-+", (int)code) != NULL : is_printable(code);
}

/* Returns how many bytes of `text` fitted. */
static size_t escape(const char *text, bool (*keep)(uint32_t), const char *mark, char *out,
                     size_t size)
{
    size_t read = 0;
    size_t used = 0;
    while (text[read]) {
        uint32_t code;
        const size_t length = character_at(text + read, &code);
        const bool kept = length > 0 && keep(code);
        const size_t width = kept ? length : strlen(mark) + 2;
        if (used + width >= size)
            break;
        if (kept)
            memcpy(out + used, text + read, length);
        else
            snprintf(out + used, size - used, "%s%02X", mark, (uint8_t)text[read]);
        used += width;
        read += kept ? length : 1;
    }
    out[used] = '\0';
    return read;
}

char *text_to_utf8(const char *text, char *out, size_t size)
{
    escape(text, any_character, "\\x", out, size);
    return out;
}

char *text_to_terminal(const char *text, char *out, size_t size)
{
    escape(text, is_printable, "\\x", out, size);
    return out;
}

char *text_to_file_name(const char *text, char *out, size_t size)
{
    enum { HASH_BYTES = 17 };
    if (text[escape(text, suits_file_name, "%", out, size)] != '\0' && size > HASH_BYTES) {
        escape(text, suits_file_name, "%", out, size - HASH_BYTES);
        snprintf(out + strlen(out), HASH_BYTES + 1, "~%016" PRIx64,
                 text_hash(TEXT_HASH_START, text));
    }
    return out;
}

static bool suits_dollar_quotes(uint32_t code)
{
    return is_printable(code) && code != '\'' && code != '\\' && code != '!';
}

char *text_to_shell_word(const char *text, char *out, size_t size)
{
    if (*text && text[strspn(text, ALPHANUMERIC "._-+/:=,@%")] == '\0')
        return text_to_utf8(text, out, size);
    if (!is_all(text, is_printable)) {
        memcpy(out, "$'", sizeof "$'");
        escape(text, suits_dollar_quotes, "\\x", out + strlen("$'"), size - strlen("$''"));
        memcpy(out + strlen(out), "'", sizeof "'");
        return out;
    }
    static const char quote[] = "'\\''";
    size_t used = 0;
    out[used++] = '\'';
    while (*text) {
        uint32_t code;
        const size_t length = character_at(text, &code);
        const size_t width = *text == '\'' ? sizeof quote - 1 : length;
        if (used + width + 2 > size)
            break;
        memcpy(out + used, *text == '\'' ? quote : text, width);
        used += width;
        text += length;
    }
    out[used++] = '\'';
    out[used] = '\0';
    return out;
}

const char *text_skip_space(const char *text)
{
    return text + strspn(text, SPACES);
}

bool text_is_word(const char *text, const char *word)
{
    text = text_skip_space(text);
    return strncasecmp(text, word, strlen(word)) == 0 && !*text_skip_space(text + strlen(word));
}

char *text_trim(char *text)
{
    text += strspn(text, SPACES);
    size_t length = strlen(text);
    while (length > 0 && strchr(SPACES, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

uint64_t text_hash(uint64_t hash, const char *text)
{
    /* The terminator counts, so that "ab" then "c" differs from "a" then "bc". */
    do
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    while (*text++);
    return hash;
}

bool text_is_listed(const char *list, const char *name, size_t length)
{
    for (size_t item; (item = strcspn(list += strspn(list, " "), " ")) > 0; list += item)
        if (item == length && memcmp(list, name, length) == 0)
            return true;
    return false;
}
