/* Host lists: folding the names and expanding them again gives each of them once. */
#include "client/aggctl/admin/hostlist.h"
#include "tests/fuzz/support/input.h"

#include <stdlib.h>

enum { MOST_NAMES_FOLDED = 300 };

static json_t *set_of(const json_t *names)
{
    json_t *set = json_object();
    for (size_t i = 0; i < json_array_size(names); i++)
        json_object_set_new(set, json_string_value(json_array_get(names, i)), json_true());
    return set;
}

static void check_round_trip(const json_t *names, const char *text)
{
    struct error err = {""};
    json_t *folded = hostlist_fold(names);
    json_t *again = hostlist_expand(json_string_value(folded), &err);
    json_t *before = set_of(names), *after = set_of(again);
    REQUIRE(json_equal(before, after) && json_object_size(after) == json_array_size(again),
            "'%s' is folded to '%s' %s", text, json_string_value(folded), err.text);
    json_decref(folded);
    json_decref(again);
    json_decref(before);
    json_decref(after);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = input_text((struct input){data, size});
    struct error err = {""};
    json_t *names = hostlist_expand(text, &err);
    if (fuzz_accepted(names, &err) && json_array_size(names) <= MOST_NAMES_FOLDED)
        check_round_trip(names, text);
    json_decref(names);
    free(text);
    return 0;
}
