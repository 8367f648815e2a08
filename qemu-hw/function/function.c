/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function's default GUID, the limits on its settings, and its vports. */
#include "function/function.h"

#include <string.h>

/* Far from the bits in which the GUIDs that users choose tend to differ. */
#define GUID_INDEX_SHIFT 48

char *hca_function_name(uint8_t id)
{
    bool second = id >= HCA_MAX_FUNCTIONS;
    unsigned index = id % HCA_MAX_FUNCTIONS;

    return index ? g_strdup_printf("%svf%u", second ? "pf2" : "", index - 1)
                 : g_strdup(second ? "pf2" : "pf");
}

uint64_t hca_default_guid(const HcaFunction *function)
{
    return function->adapter->nodes[function->pf]->guid ^
           (uint64_t)function->index << GUID_INDEX_SHIFT;
}

bool hca_vf_settings_are_valid(const HcaAdapter *adapter,
                               const HcaFunctionSettings *settings)
{
    for (unsigned kind = 0; kind < HCA_KINDS; kind++) {
        if (!settings->max_objects[kind] ||
            settings->max_objects[kind] > HCA_MAX_QUOTA) {
            return false;
        }
    }
    return hca_vf_guid_is_valid(adapter, settings->node_guid);
}

HcaVport *hca_port_vport(const HcaPort *port, unsigned function_index)
{
    const HcaConfig *config = &port->adapter->config;
    HcaFunction *function =
        function_index <= config->vfs
            ? port->adapter
                  ->functions[hca_slot_of(config, port->pf, function_index)]
            : NULL;

    return function ? &function->vports[port->number - 1] : NULL;
}
