/* sentence.h - prose put together piece by piece. It is always valid UTF-8. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sentence {
    char text[1024];
};

void sentence_add(struct sentence *sentence, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Makes a clause a sentence: a capital letter and a full stop. */
void sentence_finish(struct sentence *sentence);

/* The joint before item `index` of `count` in "a, b and c". */
const char *sentence_joint(size_t index, size_t count);

/* The ending of a regular noun. */
const char *plural(uint64_t count);

/* A user's text, cut to a length that leaves room for the rest of a sentence. */
struct mention {
    char text[128];
};

struct mention mention(const char *text);
