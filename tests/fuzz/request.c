/* API requests, about the sample runs: none is a fault of ours, and none shows a stranger a run. */
#include "aggregatord/api/tokens.h"
#include "tests/fuzz/support/answers.h"
#include "tests/fuzz/support/samples.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { STRANGER_UID = 54321 };

static struct api_context sample_api(void)
{
    static struct api_context api;
    if (api.reader.database)
        return api;
    api = answers_open();
    const struct samples *samples = samples_get();
    for (size_t i = 0; i < samples->count; i++)
        REQUIRE(answers_feed(&api, &samples->records[i].frame), "a sample is refused");
    answers_settle(&api);
    return api;
}

static void check_stranger(struct api_context api, const char *target)
{
    api.caller = (struct caller){.is_user = true, .viewer = {true, STRANGER_UID}};
    json_t *document = answers_ask(&api, METHOD_GET, target);
    REQUIRE(!json_object_get(document, "job") && !json_object_get(document, "tokens") &&
                json_array_size(json_object_get(document, "jobs")) == 0 &&
                json_array_size(json_object_get(document, "rows")) == 0 &&
                json_array_size(json_object_get(document, "runs")) == 0,
            "%s", target);
    json_decref(document);
}

/* Each input starts with no tokens. */
static void check_other_methods(struct api_context api, const char *target)
{
    char database[PATH_MAX], file[PATH_MAX + 8];
    snprintf(database, sizeof database, "%s/runs.db", fuzz_scratch());
    snprintf(file, sizeof file, "%s.tokens", database);
    struct error err;
    api.tokens = tokens_create(database, &err);
    REQUIRE(api.tokens, "%s", err.text);
    api.caller.manages_tokens = true;
    static const enum http_method methods[] = {METHOD_POST, METHOD_GET, METHOD_DELETE};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        json_decref(answers_ask(&api, methods[i], target));
    tokens_destroy(api.tokens);
    remove(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *target = input_text((struct input){data, size});
    check_stranger(sample_api(), target);
    check_other_methods(sample_api(), target);
    free(target);
    return 0;
}
