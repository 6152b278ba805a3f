#include "aggregatord/analysis/views/json.h"

json_t *object_of(const struct field *fields, size_t count)
{
    json_t *object = json_object();
    bool failed = false;
    for (size_t i = 0; i < count; i++)
        failed |= json_object_set_new_nocheck(object, fields[i].key, fields[i].value) != 0;
    if (!failed)
        return object;
    json_decref(object);
    return NULL;
}

json_t *object_with(json_t *object, json_t *members)
{
    if (json_object_update_new(object, members) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *array_with(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *array_of(const void *context, size_t count,
                 json_t *(*row_of)(const void *context, size_t index))
{
    json_t *array = json_array();
    for (size_t i = 0; array && i < count; i++)
        array = array_with(array, row_of(context, i));
    return array;
}

json_t *spread_object(const struct spread *spread)
{
    return OBJECT({"min", spread_end(spread, spread->min)},
                  {"min_rank", spread_rank(spread, spread->min_rank)},
                  {"mean", real(spread_mean(spread))}, {"max", spread_end(spread, spread->max)},
                  {"max_rank", spread_rank(spread, spread->max_rank)});
}

json_t *object_member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

int object_add_real(json_t *object, const char *key, double amount)
{
    return json_object_set_new(object, key,
                               real(json_number_value(json_object_get(object, key)) + amount));
}
