#include "client/aggctl/views/flame.h"

#include "aggregatord/analysis/views/json.h"
#include "client/aggctl/symbols/paths.h"
#include "client/aggctl/text/field.h"

static int add_figure(json_t *node, const char *key, const json_t *value, double ranks)
{
    return value ? object_add_real(node, key, json_number_value(value) / ranks) : 0;
}

static json_t *add_to(json_t *node, const json_t *path, double ranks)
{
    return (add_figure(node, "time_s", field_get(path, "time_s"), ranks) |
            add_figure(node, "wait_s", field_get(path, "wait_s"), ranks) |
            add_figure(node, "extra_s", field_get(path, "slowest_extra_s"), 1)) == 0
               ? node
               : NULL;
}

static json_t *descend(json_t *node, const char *name, const json_t *path, double ranks)
{
    return add_to(object_member(object_member(node, "callees"), name), path, ranks);
}

static int add_path(json_t *root, const json_t *path, double ranks)
{
    const json_t *frames = field_get(path, "frames");
    json_t *node = add_to(root, path, ranks);
    if (json_is_true(field_get(path, "is_cut")))
        node = descend(node, PATHS_CUT, path, ranks);
    for (size_t f = json_array_size(frames); f-- > 0;)
        node = descend(node, field_text(json_array_get(frames, f), "caller"), path, ranks);
    if (!field_get(path, "function"))
        return node ? 0 : -1;
    return json_object_set_new(descend(node, field_text(path, "function"), path, ranks), "is_mpi",
                               json_true());
}

json_t *flame_tree(const json_t *report)
{
    json_t *root = json_object(), *path;
    size_t p;
    json_array_foreach(field_get(report, "paths"), p, path) {
        const uint64_t ranks = field_count(
            report, field_get(path, "function") ? "coverage.ranks_selected" : "stack_ranks");
        if (ranks && add_path(root, path, (double)ranks) != 0) {
            json_decref(root);
            return NULL;
        }
    }
    return root;
}
