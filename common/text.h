/* text.h - keep users' text (job ids, labels, paths, node names) as text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool text_is_utf8(const char *text);

/* Each of these writes at most `size` bytes with the terminator, never half a character,
 * and returns `out`. */

/* Valid UTF-8: a byte that is not becomes the four characters \xNN. */
char *text_to_utf8(const char *text, char *out, size_t size);

/* As text_to_utf8, and so do the bytes of control, direction and zero-width characters. */
char *text_to_terminal(const char *text, char *out, size_t size);

/* One path component, different for different texts: unsafe bytes become %NN. */
char *text_to_file_name(const char *text, char *out, size_t size);

/* One shell word, quoted where it needs to be, for commands that we suggest. It is safe for a
 * terminal: what is not becomes $'\xNN', which the shell reads back. */
char *text_to_shell_word(const char *text, char *out, size_t size);

const char *text_skip_space(const char *text);

/* Whether it is `word`, in any letter case and with any white space around it. */
bool text_is_word(const char *text, const char *word);

/* Cuts the white space from both ends, in place. */
char *text_trim(char *text);

/* Whether the first `length` bytes of `name` are an item of a list such as " one two ". */
bool text_is_listed(const char *list, const char *name, size_t length);

/* FNV-1a, continued from `hash`. For names, not for secrets. */
#define TEXT_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t text_hash(uint64_t hash, const char *text);
