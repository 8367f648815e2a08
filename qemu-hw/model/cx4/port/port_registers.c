/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers for a port's speed, MTU and state, and for its node. */
#include "model/cx4/shared/register.h"

static HcaNodePort *port_of(HcaCommand *command)
{
    return hca_cx4_port(command)->ib;
}

static void read_description(HcaCommand *command, uint8_t *value)
{
    memcpy(value, port_of(command)->node->description,
           HCA_NODE_DESCRIPTION_BYTES);
}

static void write_description(HcaCommand *command, const uint8_t *value)
{
    hca_node_set_description(port_of(command)->node, value);
}

/* Atomics are little-endian. */
static void write_endianness(HcaCommand *command, const uint8_t *value)
{
    hca_cx4_supported(command, !value[0], "the host's endianness");
}

static uint32_t ethernet_protocol(const HcaNodePort *ib, bool extended)
{
    /* The bits for each rate, in the first mask and in the extended one. */
    static const struct {
        uint32_t mbps;
        uint8_t bits[2];
    } protocols[] = {
        { 400000, { 20, 16 } }, { 200000, { 20, 12 } }, { 100000, { 20, 9 } },
        { 56000, { 8, 8 } },    { 50000, { 30, 8 } },   { 40000, { 6, 5 } },
        { 25000, { 27, 6 } },   { 10000, { 12, 4 } },   { 0, { 1, 1 } },
    };
    size_t i = 0;

    while (protocols[i].mbps > hca_port_rate(ib)) {
        i++;
    }
    return 1U << protocols[i].bits[extended];
}

/* From PortInfo's bits for 1X, 4X, 8X, 12X and 2X. */
static uint32_t widths_of(uint8_t widths)
{
    return (widths & 1U) | (widths & 0xeU) << 1 | (widths & 0x10U) >> 3;
}

enum {
    DATA_RATE = CX4_FIELD(0x030, 16), /* in 100 Mb/s */
    EXTENDED_CAPABLE = CX4_FIELD(0x040, 32),
    ETHERNET_CAPABLE = CX4_FIELD(0x060, 32),
    INFINIBAND_CAPABLE = CX4_FIELD(0x080, 32),
    EXTENDED_ENABLED = CX4_FIELD(0x0a0, 32),
    ETHERNET_ENABLED = CX4_FIELD(0x0c0, 32),
    WIDTHS_ENABLED = CX4_FIELD(0x0e0, 16),
    SPEEDS_ENABLED = CX4_FIELD(0x0f0, 16),
    EXTENDED_ACTIVE = CX4_FIELD(0x100, 32),
    ETHERNET_ACTIVE = CX4_FIELD(0x120, 32),
    INFINIBAND_ACTIVE = CX4_FIELD(0x140, 32),
    CONNECTOR = CX4_FIELD(0x17c, 4),
    DIRECT_ATTACH = 7,
    EXTENDED_SPEED_SHIFT = 4,
    EXTENDED_SPEED_HDR = 4,
    WIDTH_SHIFT = 16,
};

bool hca_cx4_has_extended_protocols(const HcaPort *port)
{
    return hca_port_is_ethernet(port) &&
           port->ib->make.extended_speeds >= EXTENDED_SPEED_HDR;
}

uint32_t hca_cx4_capable_protocols(const HcaPort *port)
{
    const HcaPortHardware *make = &port->ib->make;

    return hca_port_is_ethernet(port)
               ? ethernet_protocol(port->ib,
                                   hca_cx4_has_extended_protocols(port))
               : widths_of(make->widths) << WIDTH_SHIFT | make->speeds |
                     (uint32_t)make->extended_speeds << EXTENDED_SPEED_SHIFT;
}

uint32_t hca_cx4_active_protocol(const HcaPort *port)
{
    const HcaNodePort *ib = port->ib;

    if (hca_port_is_ethernet(port)) {
        return ib->state == HCA_PORT_ACTIVE ? hca_cx4_capable_protocols(port)
                                            : 0;
    }
    return widths_of(ib->active_width) << WIDTH_SHIFT |
           (ib->active_extended_speed
                ? (uint32_t)ib->active_extended_speed << EXTENDED_SPEED_SHIFT
                : ib->active_speed);
}

static void read_speed(HcaCommand *command, uint8_t *value)
{
    const HcaPort *port = hca_cx4_port(command);
    const HcaNodePort *ib = port->ib;
    bool extended = hca_cx4_has_extended_protocols(port);
    uint32_t capable = hca_cx4_capable_protocols(port);
    uint32_t active = hca_cx4_active_protocol(port);

    cx4_put(value, CONNECTOR, DIRECT_ATTACH);
    if (ib->physical_state == HCA_PHYSICAL_LINK_UP) {
        cx4_put(value, DATA_RATE, hca_port_rate(ib) / 100);
    }
    if (hca_port_is_ethernet(port)) {
        cx4_put(value, extended ? EXTENDED_CAPABLE : ETHERNET_CAPABLE, capable);
        cx4_put(value, extended ? EXTENDED_ENABLED : ETHERNET_ENABLED, capable);
        cx4_put(value, extended ? EXTENDED_ACTIVE : ETHERNET_ACTIVE, active);
        return;
    }
    cx4_put(value, INFINIBAND_CAPABLE, capable);
    cx4_put(value, WIDTHS_ENABLED, capable >> WIDTH_SHIFT);
    cx4_put(value, SPEEDS_ENABLED,
            ib->enabled_speeds | ib->enabled_extended_speeds
                                     << EXTENDED_SPEED_SHIFT);
    cx4_put(value, INFINIBAND_ACTIVE, active);
}

/* The new speed applies when the link next trains. */
static void write_speed(HcaCommand *command, const uint8_t *value)
{
    HcaNodePort *ib = port_of(command);
    uint32_t wanted = cx4_get(value, SPEEDS_ENABLED);

    if (hca_cx4_is_ethernet(command->host)) {
        const HcaPort *port = hca_cx4_port(command);

        hca_cx4_in_range(command,
                         cx4_get(value, hca_cx4_has_extended_protocols(port)
                                            ? EXTENDED_ENABLED
                                            : ETHERNET_ENABLED) &
                             hca_cx4_capable_protocols(port),
                         "eth_proto_admin");
    } else if (hca_cx4_in_range(command, wanted & ib->make.speeds,
                                "ib_proto_admin")) {
        ib->enabled_speeds = wanted & ib->make.speeds;
        ib->enabled_extended_speeds =
            wanted >> EXTENDED_SPEED_SHIFT & ib->make.extended_speeds;
    }
}

enum {
    MAX_MTU = CX4_FIELD(0x20, 16),
    ENABLED_MTU = CX4_FIELD(0x40, 16),
    ACTIVE_MTU = CX4_FIELD(0x60, 16),
};

static void read_mtu(HcaCommand *command, uint8_t *value)
{
    const HcaVport *vport = hca_cx4_vport(command->host);
    const HcaNodePort *ib = port_of(command);
    bool ethernet = hca_port_is_ethernet(vport->port);
    uint32_t active = ethernet ? vport->ethernet.mtu + CX4_FRAME_OVERHEAD
                               : hca_mtu_bytes(ib->neighbour_mtu);

    cx4_put(value, MAX_MTU,
            ethernet ? HCA_MAX_LINK_MTU + CX4_FRAME_OVERHEAD
                     : hca_mtu_bytes(ib->node->max_mtu));
    cx4_put(value, ENABLED_MTU, active);
    cx4_put(value, ACTIVE_MTU, active);
}

static void write_mtu(HcaCommand *command, const uint8_t *value)
{
    if (hca_cx4_supported(command, hca_cx4_is_ethernet(command->host),
                          "admin_mtu")) {
        hca_cx4_set_mtu(command, cx4_get(value, ENABLED_MTU));
    }
}

enum {
    ADMIN_STATUS = CX4_FIELD(0x14, 4),
    STATUS = CX4_FIELD(0x1c, 4),
    SETS_ADMIN_STATUS = CX4_FIELD(0x20, 1),
    UP = 1,
    DOWN = 2,
};

static void read_status(HcaCommand *command, uint8_t *value)
{
    const HcaNodePort *ib = port_of(command);

    cx4_put(value, ADMIN_STATUS, hca_port_is_enabled(ib) ? UP : DOWN);
    cx4_put(value, STATUS,
            ib->physical_state == HCA_PHYSICAL_LINK_UP ? UP : DOWN);
}

/* A VF's driver sets it too, and must not take the port from the others. */
static void write_status(HcaCommand *command, const uint8_t *value)
{
    unsigned status = cx4_get(value, ADMIN_STATUS);

    if (cx4_get(value, SETS_ADMIN_STATUS) &&
        hca_cx4_in_range(command, status == UP || status == DOWN,
                         "admin_status") &&
        !hca_is_vf(&command->host->function)) {
        hca_port_set_enabled(port_of(command), status == UP);
    }
}

/* From PortInfo's code to a count. */
static void read_lanes(HcaCommand *command, uint8_t *value)
{
    uint32_t lanes = 1U << (MAX(port_of(command)->vl_capability, 1) - 1);

    cx4_put(value, CX4_FIELD(0x3c, 4), MIN(lanes, 15));
}

const HcaCx4Register hca_cx4_port_registers[] = {
    /* PMTU, PTYS, PAOS and PVLC */
    { 0x5003, 0x10, 4, CX4_OF_PORT | CX4_WRITTEN_BY_VFS, read_mtu, write_mtu },
    { 0x5004, 0x40, 4, CX4_OF_PORT, read_speed, write_speed },
    { 0x5006, 0x10, 4, CX4_OF_PORT | CX4_WRITTEN_BY_VFS, read_status,
      write_status },
    { 0x500f, 0x10, 4, CX4_OF_PORT, read_lanes, NULL },
    { 0x6001, HCA_NODE_DESCRIPTION_BYTES, 0, 0, read_description,
      write_description },
    { 0x7004, 0x10, 0, 0, NULL, write_endianness },
    { 0 },
};
