#include "client/aggctl/admin/hostlist.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct error err;

static json_t *expanded(const char *list)
{
    json_t *names = hostlist_expand(list, &err);
    cr_assert(names, "%s: %s", list, err.text);
    return names;
}

Test(hostlist, lists_expand_in_order)
{
    static const char *const cases[][2] = {
        {"n[08-10]", "[\"n08\",\"n09\",\"n10\"]"},
        {"n[9-10,007],login", "[\"n9\",\"n10\",\"n007\",\"login\"]"},
        {"r[1-2]n[3,5].x", "[\"r1n3.x\",\"r1n5.x\",\"r2n3.x\",\"r2n5.x\"]"},
        {" a, b[ 1 - 2, 4 ]\r\nc,", "[\"a\",\"b1\",\"b2\",\"b4\",\"c\"]"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        json_t *names = expanded(cases[i][0]), *known = json_loads(cases[i][1], 0, NULL);
        cr_assert(json_equal(names, known), "%s", cases[i][0]);
        json_decref(names);
        json_decref(known);
    }
}

Test(hostlist, a_fault_is_named)
{
    char long_name[300];
    snprintf(long_name, sizeof long_name, "%0250d[1000000-1000001]", 0);
    const char *const cases[][2] = {
        {"n[1-2", "not closed"},
        {"n1]", "']' cannot be part"},
        {"n[]", "'' is not a number"},
        {"n[1,]", "'' is not a number"},
        {"n[1-]", "'1-' is not a number"},
        {"n[a-c]", "'a-c' is not a number"},
        {"n[[1]]", "'[1' is not a number"},
        {"n[5-1]", "'5-1' runs backwards"},
        {"n[1-99999999999999999999]", "is not a number"},
        {"n[1-999999999999]", "over 100000 names"},
        {"a[1-999]b[1-999]c[1-999]", "over 100000 names"},
        {"n*", "'*' cannot be part"},
        {" , ", "names no host"},
        {long_name, "over 255 bytes"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cr_assert_null(hostlist_expand(cases[i][0], &err), "%s", cases[i][0]);
        cr_assert(strstr(err.text, cases[i][1]), "%s: %s", cases[i][0], err.text);
    }
}

Test(hostlist, names_fold_to_what_a_person_would_write)
{
    static const char *const cases[][2] = {
        {"n3,n1,n2,n2,n7", "n[1-3,7]"},
        {"n[1-2000]", "n[1-2000]"},
        {"n[098-101],login,gpu1,login", "gpu1,login,n[098-101]"},
        {"n9,n10,n011", "n[9-10,011]"},
        {"r[1-40]n[01-50]", "r[1-40]n[01-50]"},
        {"n[1-4].example.org", "n[1-4].example.org"},
        {"r1n07,r2n07", "r[1-2]n[07]"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        json_t *names = expanded(cases[i][0]), *list = hostlist_fold(names);
        cr_assert_str_eq(json_string_value(list), cases[i][1]);
        json_decref(names);
        json_decref(list);
    }
}

static json_t *set_of(const json_t *names)
{
    json_t *set = json_object();
    for (size_t i = 0; i < json_array_size(names); i++)
        json_object_set(set, json_string_value(json_array_get(names, i)), json_true());
    return set;
}

static json_t *random_name(unsigned *seed)
{
    static const char *const pieces[] = {"n", "n", "r", "-", ".x", "0",  "0",
                                         "1", "2", "3", "9", "10", "99", "99999999999999999"};
    char name[HOSTLIST_NAME_BYTES];
    int length = 0;
    for (int count = 1 + rand_r(seed) % 4; count > 0; count--)
        length +=
            sprintf(name + length, "%s", pieces[rand_r(seed) % (sizeof pieces / sizeof *pieces)]);
    return json_string(name);
}

Test(hostlist, a_folded_list_expands_to_each_name_once)
{
    for (unsigned round = 0; round < 500; round++) {
        unsigned seed = round;
        json_t *names = json_array();
        for (unsigned i = 0; i <= round; i++)
            json_array_append_new(names, random_name(&seed));
        json_t *list = hostlist_fold(names), *again = expanded(json_string_value(list));
        json_t *before = set_of(names), *after = set_of(again);
        cr_assert(json_equal(before, after), "seed %u: %s", round, json_string_value(list));
        cr_assert_eq(json_array_size(again), json_object_size(before), "seed %u", round);
        json_decref(json_pack("[ooooo]", names, list, again, before, after));
    }
}
