/* API requests, about the sample runs: none is a fault of ours, and none shows a stranger a run. */
#include "aggregatord/api/tokens.h"
#include "tests/fuzz/support/answers.h"
#include "tests/fuzz/support/samples.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { STRANGER_UID = 54321 };

static struct api_context sample_source(void)
{
    static struct api_context source;
    if (source.reader.database)
        return source;
    source = answers_open();
    const struct samples *samples = samples_get();
    for (size_t i = 0; i < samples->count; i++)
        REQUIRE(answers_feed(&source, &samples->records[i].frame), "a sample is refused");
    answers_settle(&source);
    return source;
}

static void check_stranger(struct api_context source, const char *target)
{
    source.caller = (struct caller){.is_user = true, .viewer = {true, STRANGER_UID}};
    json_t *document = answers_ask(&source, METHOD_GET, target);
    REQUIRE(!json_object_get(document, "job") && !json_object_get(document, "tokens") &&
                json_array_size(json_object_get(document, "jobs")) == 0 &&
                json_array_size(json_object_get(document, "rows")) == 0 &&
                json_array_size(json_object_get(document, "runs")) == 0,
            "%s", target);
    json_decref(document);
}

/* Each input starts with no tokens. */
static void check_other_methods(struct api_context source, const char *target)
{
    char database[PATH_MAX], file[PATH_MAX + 8];
    snprintf(database, sizeof database, "%s/runs.db", fuzz_scratch());
    snprintf(file, sizeof file, "%s.tokens", database);
    struct error err;
    source.tokens = tokens_create(database, &err);
    REQUIRE(source.tokens, "%s", err.text);
    source.caller.manages_tokens = true;
    static const enum http_method methods[] = {METHOD_POST, METHOD_GET, METHOD_DELETE};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        json_decref(answers_ask(&source, methods[i], target));
    tokens_destroy(source.tokens);
    remove(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *target = input_text((struct input){data, size});
    check_stranger(sample_source(), target);
    check_other_methods(sample_source(), target);
    free(target);
    return 0;
}
