/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers that ACCESS_REG reads and writes. */
#include "model/cx4/port/counters.h"
#include "model/cx4/shared/command.h"

#define REGISTER_ID CX4_FIELD(0x50, 16)
#define LOCAL_PORT CX4_FIELD(0x08, 8)
#define READ 1

typedef struct Register {
    uint16_t id;
    uint16_t size;
    bool of_port;
    /*
     * The value starts with the first word of the input, if that is a port's.
     */
    void (*read)(HcaVport *vport, uint8_t *value);
    void (*write)(HcaCommand *command, const uint8_t *value);
} Register;

static HcaNodePort *port_of(HcaCommand *command)
{
    return hca_cx4_vport(command->host)->port->ib;
}

static void read_description(HcaVport *vport, uint8_t *value)
{
    memcpy(value, vport->port->ib->node->description,
           HCA_NODE_DESCRIPTION_BYTES);
}

static void write_description(HcaCommand *command, const uint8_t *value)
{
    hca_node_set_description(port_of(command)->node, value);
}

static void read_zeroes(HcaVport *vport, uint8_t *value)
{
}

/* Atomics are little-endian. */
static void write_endianness(HcaCommand *command, const uint8_t *value)
{
    hca_cx4_supported(command, !value[0], "the host's endianness");
}

static uint32_t ethernet_protocol(const HcaNodePort *ib)
{
    static const struct {
        uint32_t mbps;
        uint8_t bit;
    } protocols[] = {
        { 100000, 20 }, { 56000, 8 },  { 50000, 30 }, { 40000, 6 },
        { 25000, 27 },  { 10000, 12 }, { 0, 1 },
    };
    size_t i = 0;

    while (protocols[i].mbps > hca_port_rate(ib)) {
        i++;
    }
    return 1U << protocols[i].bit;
}

/* From PortInfo's bits for 1X, 4X, 8X, 12X and 2X. */
static uint32_t widths_of(uint8_t widths)
{
    return (widths & 1U) | (widths & 0xeU) << 1 | (widths & 0x10U) >> 3;
}

enum {
    ETHERNET_CAPABLE = CX4_FIELD(0x060, 32),
    WIDTHS_CAPABLE = CX4_FIELD(0x080, 16),
    SPEEDS_CAPABLE = CX4_FIELD(0x090, 16),
    ETHERNET_ENABLED = CX4_FIELD(0x0c0, 32),
    SPEEDS_ENABLED = CX4_FIELD(0x0f0, 16),
    ETHERNET_ACTIVE = CX4_FIELD(0x120, 32),
    WIDTH_ACTIVE = CX4_FIELD(0x140, 16),
    SPEED_ACTIVE = CX4_FIELD(0x150, 16),
    EXTENDED_SPEED_SHIFT = 4,
};

static void read_speed(HcaVport *vport, uint8_t *value)
{
    const HcaNodePort *ib = vport->port->ib;

    if (hca_port_is_ethernet(vport->port)) {
        cx4_put(value, ETHERNET_CAPABLE, ethernet_protocol(ib));
        cx4_put(value, ETHERNET_ENABLED, ethernet_protocol(ib));
        cx4_put(value, ETHERNET_ACTIVE,
                ib->state == HCA_PORT_ACTIVE ? ethernet_protocol(ib) : 0);
        return;
    }
    cx4_put(value, WIDTHS_CAPABLE, widths_of(ib->make.widths));
    cx4_put(value, SPEEDS_CAPABLE,
            ib->make.speeds | ib->make.extended_speeds << EXTENDED_SPEED_SHIFT);
    cx4_put(value, SPEEDS_ENABLED,
            ib->enabled_speeds | ib->enabled_extended_speeds
                                     << EXTENDED_SPEED_SHIFT);
    cx4_put(value, WIDTH_ACTIVE, widths_of(ib->active_width));
    cx4_put(value, SPEED_ACTIVE,
            ib->active_extended_speed
                ? ib->active_extended_speed << EXTENDED_SPEED_SHIFT
                : ib->active_speed);
}

/* The new speed applies when the link next trains. */
static void write_speed(HcaCommand *command, const uint8_t *value)
{
    HcaNodePort *ib = port_of(command);
    uint32_t wanted = cx4_get(value, SPEEDS_ENABLED);

    if (hca_cx4_is_ethernet(command->host)) {
        hca_cx4_in_range(
            command, cx4_get(value, ETHERNET_ENABLED) & ethernet_protocol(ib),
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

static void read_mtu(HcaVport *vport, uint8_t *value)
{
    const HcaNodePort *ib = vport->port->ib;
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

static void read_status(HcaVport *vport, uint8_t *value)
{
    const HcaNodePort *ib = vport->port->ib;

    cx4_put(value, ADMIN_STATUS, hca_port_is_enabled(ib) ? UP : DOWN);
    cx4_put(value, STATUS,
            ib->physical_state == HCA_PHYSICAL_LINK_UP ? UP : DOWN);
}

static void write_status(HcaCommand *command, const uint8_t *value)
{
    unsigned status = cx4_get(value, ADMIN_STATUS);

    if (cx4_get(value, SETS_ADMIN_STATUS) &&
        hca_cx4_in_range(command, status == UP || status == DOWN,
                         "admin_status")) {
        hca_port_set_enabled(port_of(command), status == UP);
    }
}

/* From PortInfo's code to a count. */
static void read_lanes(HcaVport *vport, uint8_t *value)
{
    uint32_t lanes = 1U << (MAX(vport->port->ib->vl_capability, 1) - 1);

    cx4_put(value, CX4_FIELD(0x3c, 4), MIN(lanes, 15));
}

static const Register registers[] = {
    { 0x5003, 0x10, true, read_mtu, write_mtu },       /* PMTU */
    { 0x5004, 0x40, true, read_speed, write_speed },   /* PTYS */
    { 0x5006, 0x10, true, read_status, write_status }, /* PAOS */
    { 0x5007, 0x20, true, read_zeroes, NULL },         /* PFCC: no pauses */
    { 0x5008, CX4_PORT_COUNTERS_SIZE, true, hca_cx4_read_port_counters,
      NULL },                                 /* PPCNT */
    { 0x500f, 0x10, true, read_lanes, NULL }, /* PVLC */
    { 0x6001, HCA_NODE_DESCRIPTION_BYTES, false, read_description,
      write_description },
    { 0x7004, 0x10, false, read_zeroes, write_endianness },
};

static const Register *find_register(HcaCommand *command, uint16_t id)
{
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
        if (registers[i].id == id) {
            return &registers[i];
        }
    }
    hca_cx4_supported(command, false, "register_id");
    return NULL;
}

void hca_cx4_access_register(HcaCommand *command, uint16_t id, bool writes)
{
    const uint8_t *input = hca_cx4_input(command, CX4_HEADER);
    uint8_t *output = hca_cx4_output(command, CX4_HEADER);
    const Register *reg = find_register(command, id);

    if (!reg ||
        !hca_command_check_input_length(command, CX4_HEADER + reg->size) ||
        !hca_cx4_in_range(command,
                          !reg->of_port || cx4_get(input, LOCAL_PORT) <= 1,
                          "local_port")) {
        return;
    }
    if (writes) {
        /* Not a broken rule: drivers pass on what their users ask for. */
        if (hca_cx4_supported(
                command, reg->write && !hca_is_vf(&command->host->function),
                "writing that register") &&
            reg->write) {
            reg->write(command, input);
        }
    } else if (hca_command_check_output_length(command,
                                               CX4_HEADER + reg->size)) {
        memcpy(output, input, reg->of_port ? sizeof(uint32_t) : 0);
        reg->read(hca_cx4_vport(command->host), output);
    }
}

static void access_register(HcaCommand *command)
{
    unsigned action = cx4_get(command->input, CX4_MODIFIER);

    if (hca_cx4_in_range(command, action <= READ, "op_mod")) {
        hca_cx4_access_register(command,
                                (uint16_t)cx4_get(command->input, REGISTER_ID),
                                action != READ);
    }
}

const HcaCx4Command hca_cx4_register_commands[] = {
    { CX4_RUNS(ACCESS_REG, access_register), .states = CX4_ONCE_ENABLED,
      .input = CX4_HEADER },
    { 0 },
};
