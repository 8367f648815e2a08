/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "mad/port.h"

#include <string.h>

HcaNode *hca_node_new(HcaMachine *machine, const HcaNodeConfig *config,
                      HcaLink **links, const HcaNodeOwner *owner, void *opaque)
{
    HcaNode *node = g_new(HcaNode, 1);
    const char *description = config->description ? config->description : "";

    *node = (HcaNode){
        .machine = machine,
        .owner = owner,
        .opaque = opaque,
        .guid = config->guid,
        .max_mtu = config->max_mtu,
        .port_count = config->ports,
        .ports = g_new0(HcaNodePort, config->ports),
        .path_migration = config->path_migration,
    };
    memcpy(node->initial_description, description,
           strnlen(description, HCA_NODE_DESCRIPTION_BYTES));
    for (unsigned i = 0; i < node->port_count; i++) {
        HcaNodePort *port = &node->ports[i];

        port->node = node;
        port->number = (uint8_t)(i + 1);
        port->guid_capacity =
            (config->alias_guids / HCA_GUIDS_IN_BLOCK + 1) * HCA_GUIDS_IN_BLOCK;
        port->link = links[i];
        port->link->owner = &hca_port_link_owner;
        port->link->opaque = port;
        port->trap_timer = machine->timer_new(machine, HCA_CLOCK_VIRTUAL,
                                              hca_traps_send_due, port);
    }
    hca_node_reset(node);
    return node;
}

void hca_node_free(HcaNode *node)
{
    for (unsigned i = 0; i < node->port_count; i++) {
        node->machine->timer_free(node->ports[i].trap_timer);
        hca_link_free(node->ports[i].link);
    }
    g_free(node->ports);
    g_free(node);
}

void hca_node_reset(HcaNode *node)
{
    node->system_image_guid = node->guid;
    memcpy(node->description, node->initial_description,
           HCA_NODE_DESCRIPTION_BYTES);
    for (unsigned i = 0; i < node->port_count; i++) {
        hca_port_reset(&node->ports[i]);
    }
}

void hca_node_set_description(HcaNode *node, const uint8_t *text)
{
    if (!memcmp(node->description, text, HCA_NODE_DESCRIPTION_BYTES)) {
        return;
    }
    memcpy(node->description, text, HCA_NODE_DESCRIPTION_BYTES);
    for (unsigned i = 0; i < node->port_count; i++) {
        hca_trap_local_change(&node->ports[i], true);
    }
}

void hca_node_set_system_image_guid(HcaNode *node, uint64_t guid)
{
    if (node->system_image_guid == guid) {
        return;
    }
    node->system_image_guid = guid;
    for (unsigned i = 0; i < node->port_count; i++) {
        hca_trap_system_image(&node->ports[i]);
    }
}
