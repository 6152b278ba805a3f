#include "aggregatord/analysis/network/mpi_settings.h"

#include "aggregatord/analysis/model/membership.h"
#include "proto/limits.h"

#include <string.h>

static int add_launch(json_t *settings, const Wire__Launch *launch)
{
    for (size_t i = 0; i < launch->n_network_settings; i++) {
        const char *setting = launch->network_settings[i];
        const size_t length = strcspn(setting, "=");
        if (setting[length] && json_object_size(settings) < LIMIT_NETWORK_SETTINGS &&
            !json_object_getn(settings, setting, length) &&
            json_object_setn_new(settings, setting, length, json_string(setting + length + 1)) != 0)
            return -1;
    }
    return 0;
}

json_t *mpi_settings_of(const struct figures *figures)
{
    json_t *settings = json_object();
    const Wire__Launch *previous = NULL;
    for (size_t r = 0; settings && r < figures->group.ranks; r++) {
        const Wire__Launch *launch = part_rank_detail(figures->ranks[r].member)->launch;
        if (launch != previous && add_launch(settings, launch) != 0) {
            json_decref(settings);
            return NULL;
        }
        previous = launch;
    }
    return settings;
}

/* Empty if it is not set. */
static const char *value_of(const Wire__Launch *launch, const char *name)
{
    const size_t length = strlen(name);
    for (size_t i = 0; i < launch->n_network_settings; i++) {
        const char *setting = launch->network_settings[i];
        if (strncmp(setting, name, length) == 0 && setting[length] == '=')
            return setting + length + 1;
    }
    return "";
}

/* A site may set a transport's ports for all jobs, so they count only where it alone is in use. */
static const char *port_variable(const Wire__Launch *launch)
{
    const char *layer = value_of(launch, "OMPI_MCA_pml");
    const char *transports = value_of(launch, "OMPI_MCA_btl");
    if (strcmp(layer, "ob1") == 0) {
        const bool only_tcp = strstr(transports, "tcp") && !strchr(transports, '^') &&
                              !strstr(transports, "openib") && !strstr(transports, "uct") &&
                              !strstr(transports, "ofi") && !strstr(transports, "usnic");
        return only_tcp ? "OMPI_MCA_btl_tcp_if_include" : NULL;
    }
    if (strcmp(value_of(launch, "FI_PROVIDER"), "tcp") == 0)
        return "FI_TCP_IFACE";
    return strcmp(layer, "ucx") == 0 || *value_of(launch, "UCX_TLS") ? "UCX_NET_DEVICES" : NULL;
}

static uint32_t kind_of_port(const struct node_figures *node, const char *name, size_t length)
{
    for (size_t p = 0; p < node->port_count; p++)
        if (strncmp(node->ports[p].name, name, length) == 0 && !node->ports[p].name[length])
            return node->ports[p].kind;
    return WIRE__PORT_KIND__PORT_UNKNOWN;
}

/* Unknown unless every name in the list is one of the node's ports, and all are of one kind. */
static uint32_t kind_of_list(const struct node_figures *node, const char *list)
{
    const size_t length = strcspn(list, ",");
    const uint32_t kind = kind_of_port(node, list, length);
    for (list += length; *list; list += 1 + strcspn(list + 1, ","))
        if (kind_of_port(node, list + 1, strcspn(list + 1, ",")) != kind)
            return WIRE__PORT_KIND__PORT_UNKNOWN;
    return kind;
}

struct port_choice mpi_settings_port_choice(const struct figures *whole)
{
    struct port_choice choice = {0};
    for (size_t n = 0; n < whole->node_count; n++) {
        const Wire__Launch *launch = part_launch(whole->nodes[n].run_node->placed_parts->part);
        const char *variable = port_variable(launch);
        const uint32_t kind = variable ? kind_of_list(&whole->nodes[n], value_of(launch, variable))
                                       : WIRE__PORT_KIND__PORT_UNKNOWN;
        if (kind == WIRE__PORT_KIND__PORT_UNKNOWN || (n > 0 && kind != choice.kind))
            return (struct port_choice){0};
        choice = (struct port_choice){variable, kind};
    }
    return choice;
}
