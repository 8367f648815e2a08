/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "mad/snapshot.h"

#include "mad/port.h"

#define MAX_LMC 7
#define MAX_PROTECTION 3
#define MAX_TIMEOUT_CODE 31

static const HcaRow make_rows[] = {
    HCA_NUMBER(HcaPortMake, guid),
    HCA_SETTING(HcaPortMake, ethernet),
    HCA_REBUILT(HcaPortMake, lid, widths, speeds, extended_speeds),
    { 0 },
};

static const HcaRow trap_rows[] = {
    HCA_NUMBER(HcaTrap, transaction),
    HCA_TIME(HcaTrap, not_before),
    HCA_ARRAY(HcaTrap, notice),
    { 0 },
};

static void save_cleared(HcaSaver *saver, void *owner)
{
    HcaNodePort *port = owner;

    for (unsigned view = 0; view < HCA_COUNTER_VIEWS; view++) {
        hca_save_next(saver);
        hca_save_array(saver, "fields", port->cleared_at[view], HCA_VIEW_FIELDS,
                       sizeof(uint64_t));
    }
}

static bool load_cleared(HcaLoader *loader, void *owner)
{
    HcaNodePort *port = owner;

    return hca_load_array(loader, "fields",
                          port->cleared_at[hca_load_index(loader)],
                          HCA_VIEW_FIELDS, sizeof(uint64_t));
}

static void save_link(HcaSaver *saver, void *owner)
{
    hca_link_save(((HcaNodePort *)owner)->link, saver);
}

static bool load_link(HcaLoader *loader, void *owner)
{
    return hca_link_load(((HcaNodePort *)owner)->link, loader);
}

static void save_neighbour(HcaSaver *saver, void *owner)
{
    HcaNode *neighbour = hca_neighbour_of(((HcaNodePort *)owner)->link);

    if (neighbour) {
        hca_save_rows(saver, hca_node_rows, neighbour);
    }
}

static bool load_neighbour(HcaLoader *loader, void *owner)
{
    HcaNode *neighbour = hca_neighbour_of(((HcaNodePort *)owner)->link);

    if (!neighbour || hca_load_rows(loader, hca_node_rows, neighbour)) {
        return true;
    }
    hca_node_reset(neighbour);
    hca_port_set_enabled(neighbour->ports, true);
    return false;
}

static bool is_subset(unsigned bits, uint8_t of)
{
    return !((uint8_t)bits & ~of);
}

static bool can_train_to(const HcaNodePort *port, unsigned widths,
                         unsigned speeds, unsigned extended_speeds)
{
    return is_subset(widths, port->make.widths) &&
           is_subset(speeds, port->make.speeds) &&
           is_subset(extended_speeds, port->make.extended_speeds);
}

static bool is_one_choice(uint8_t bits)
{
    return bits && !(bits & (bits - 1));
}

static bool check_rates(HcaLoader *loader, void *owner)
{
    const HcaNodePort *port = owner;
    uint32_t offered = port->link->abilities;

    return can_train_to(port, port->enabled_widths, port->enabled_speeds,
                        port->enabled_extended_speeds) &&
           can_train_to(port, port->active_width, port->active_speed,
                        port->active_extended_speed) &&
           can_train_to(port, offered >> HCA_ABILITY_WIDTHS_SHIFT,
                        offered >> HCA_ABILITY_SPEEDS_SHIFT,
                        offered >> HCA_ABILITY_EXTENDED_SPEEDS_SHIFT) &&
           is_one_choice(port->active_width) &&
           is_one_choice(port->active_speed) &&
           (!port->active_extended_speed ||
            is_one_choice(port->active_extended_speed));
}

/* The timer sends those that are due, and then waits for the others. */
static bool watch_traps(HcaLoader *loader, void *owner)
{
    HcaNodePort *port = owner;

    port->node->machine->timer_set(port->trap_timer, 0);
    return true;
}

static const HcaRow port_rows[] = {
    HCA_RECORD(HcaNodePort, make, make_rows),
    HCA_SETTING(HcaNodePort, guid_capacity),
    HCA_SETTING(HcaNodePort, vl_capability),
    HCA_CUSTOM(HcaNodePort, link, save_link, load_link),
    HCA_NAMED_CUSTOM("neighbour", save_neighbour, load_neighbour),
    HCA_BETWEEN(HcaNodePort, state, HCA_PORT_DOWN, HCA_PORT_ACTIVE),
    HCA_BETWEEN(HcaNodePort, physical_state, HCA_PHYSICAL_SLEEP,
                HCA_PHYSICAL_LINK_UP),
    HCA_NUMBER(HcaNodePort, enabled),
    HCA_BETWEEN(HcaNodePort, down_default_state, HCA_PHYSICAL_SLEEP,
                HCA_PHYSICAL_POLLING),
    HCA_NUMBER(HcaNodePort, changes),
    HCA_NUMBER(HcaNodePort, must_retrain),
    HCA_UP_TO(HcaNodePort, lid, HCA_FIRST_MULTICAST_LID - 1),
    HCA_UP_TO(HcaNodePort, lmc, MAX_LMC),
    HCA_UP_TO(HcaNodePort, sm_lid, HCA_FIRST_MULTICAST_LID - 1),
    HCA_UP_TO(HcaNodePort, sm_sl, HCA_SERVICE_LEVELS - 1),
    HCA_UP_TO(HcaNodePort, subnet_timeout, MAX_TIMEOUT_CODE),
    HCA_BETWEEN(HcaNodePort, neighbour_mtu, 1, HCA_MAX_MTU_CODE),
    HCA_NUMBER(HcaNodePort, active_width),
    HCA_NUMBER(HcaNodePort, active_speed),
    HCA_NUMBER(HcaNodePort, active_extended_speed),
    HCA_NUMBER(HcaNodePort, enabled_widths),
    HCA_NUMBER(HcaNodePort, enabled_speeds),
    HCA_NUMBER(HcaNodePort, enabled_extended_speeds),
    HCA_THEN(check_rates),
    HCA_NUMBER(HcaNodePort, init_type_reply),
    HCA_NUMBER(HcaNodePort, capability_mask),
    HCA_NUMBER(HcaNodePort, capability_mask2),
    HCA_NUMBER(HcaNodePort, pkey_violations),
    HCA_NUMBER(HcaNodePort, qkey_violations),
    HCA_NUMBER(HcaNodePort, subnet_prefix),
    HCA_ARRAY(HcaNodePort, guids),
    HCA_ARRAY(HcaNodePort, pkeys),
    HCA_ARRAY(HcaNodePort, counters),
    HCA_LIST(HcaNodePort, cleared_at, HCA_COUNTER_VIEWS, save_cleared,
             load_cleared),
    HCA_NUMBER(HcaNodePort, vl_high_limit),
    HCA_BYTES(HcaNodePort, arbitration),
    HCA_BETWEEN(HcaNodePort, operational_vls, 1, HCA_SUPPORTED_VLS),
    HCA_NUMBER(HcaNodePort, error_thresholds),
    HCA_ARRAY(HcaNodePort, sl_to_vl),
    HCA_NUMBER(HcaNodePort, mkey),
    HCA_UP_TO(HcaNodePort, mkey_protection, MAX_PROTECTION),
    HCA_NUMBER(HcaNodePort, mkey_lease_period),
    HCA_NUMBER(HcaNodePort, mkey_violations),
    HCA_TIME(HcaNodePort, mkey_lease_end),
    HCA_RECORDS(HcaNodePort, traps, trap_rows),
    HCA_THEN(watch_traps),
    HCA_REBUILT(HcaNodePort, node, number, tap, trap_timer),
    /* Only a switch's ports use these. */
    HCA_REBUILT(HcaNodePort, queue_lifetime, stall_count, enforces_inbound,
                enforces_outbound),
    { 0 },
};

static void save_ports(HcaSaver *saver, void *owner)
{
    HcaNode *node = owner;

    for (unsigned i = 0; i < node->port_count; i++) {
        hca_save_next(saver);
        hca_save_rows(saver, port_rows, &node->ports[i]);
    }
}

static bool load_port(HcaLoader *loader, void *owner)
{
    HcaNode *node = owner;
    unsigned index = hca_load_index(loader);

    return index < node->port_count &&
           hca_load_rows(loader, port_rows, &node->ports[index]);
}

const HcaRow hca_node_rows[] = {
    HCA_SETTING(HcaNode, port_count),
    HCA_SETTING(HcaNode, max_mtu),
    HCA_NUMBER(HcaNode, guid),
    HCA_NUMBER(HcaNode, system_image_guid),
    HCA_ARRAY(HcaNode, description),
    HCA_NUMBER(HcaNode, last_transaction),
    HCA_LIST(HcaNode, ports, UINT8_MAX, save_ports, load_port),
    HCA_REBUILT(HcaNode, machine, owner, opaque, tables, type, vendor_id,
                device_id, path_migration, initial_description),
    { 0 },
};
