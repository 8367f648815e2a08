/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, resets and frees a node and its ports. */
#include "mad/port.h"

#include <string.h>

#define VENDOR_ID 0x1af4
#define DEVICE_ID 0x10f0

static void init_port(HcaNodePort *port, HcaNode *node, uint8_t number,
                      HcaLink *link)
{
    HcaMachine *machine = node->machine;

    port->node = node;
    port->number = number;
    port->make = (HcaPortHardware){
        .guid = node->guid + number,
        .widths = HCA_SUPPORTED_WIDTHS,
        .speeds = HCA_SUPPORTED_SPEEDS,
        .extended_speeds = HCA_SUPPORTED_EXTENDED_SPEEDS,
    };
    port->trap_timer = machine->timer_new(machine, HCA_CLOCK_VIRTUAL,
                                          hca_traps_send_due, port);
    port->link = link;
    if (link) {
        link->owner = &hca_port_link_owner;
        link->opaque = port;
    }
}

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
        .type = config->type ? config->type : HCA_NODE_ADAPTER,
        .vendor_id = config->vendor_id ? config->vendor_id : VENDOR_ID,
        .device_id = config->vendor_id || config->device_id ? config->device_id
                                                            : DEVICE_ID,
        .path_migration = config->path_migration,
        .earlier_ports = config->earlier_ports,
        .initial_system_image_guid = config->system_image_guid,
    };
    memcpy(node->initial_description, description,
           strnlen(description, HCA_NODE_DESCRIPTION_BYTES));
    if (node->type == HCA_NODE_SWITCH) {
        node->tables = hca_switch_tables_new(config);
    }
    node->ports = g_new0(HcaNodePort, hca_node_all_ports(node));
    for (unsigned i = 0; i < node->port_count; i++) {
        init_port(&node->ports[i], node, (uint8_t)(i + 1), links[i]);
    }
    if (node->tables) {
        init_port(hca_switch_port0(node), node, 0, NULL);
    }
    for (unsigned i = 0; i < hca_node_all_ports(node); i++) {
        node->ports[i].guid_capacity =
            (config->alias_guids / HCA_GUIDS_IN_BLOCK + 1) * HCA_GUIDS_IN_BLOCK;
    }
    hca_node_reset(node);
    return node;
}

void hca_node_free(HcaNode *node)
{
    for (unsigned i = 0; i < hca_node_all_ports(node); i++) {
        node->machine->timer_free(node->ports[i].trap_timer);
        g_clear_pointer(&node->ports[i].link, hca_link_free);
    }
    g_clear_pointer(&node->tables, hca_switch_tables_free);
    g_free(node->ports);
    g_free(node);
}

void hca_node_reset(HcaNode *node)
{
    node->system_image_guid = node->initial_system_image_guid
                                  ? node->initial_system_image_guid
                                  : node->guid;
    memcpy(node->description, node->initial_description,
           HCA_NODE_DESCRIPTION_BYTES);
    for (unsigned i = 0; i < hca_node_all_ports(node); i++) {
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
