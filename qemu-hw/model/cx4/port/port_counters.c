/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The register PPCNT, which has the physical port's counters in groups. */
#include "model/cx4/shared/register.h"

#include "mad/mad.h"
#include "port/mac.h"

enum {
    GROUP = CX4_FIELD(0x1a, 6),
    PRIORITY = CX4_FIELD(0x3b, 5),
    GROUP_DATA = 8,
};

enum {
    GROUP_IEEE_802_3 = 0x00,
    GROUP_RFC_2863 = 0x01,
    GROUP_RFC_2819 = 0x02,
    GROUP_RFC_3635 = 0x03,
    GROUP_EXTENDED = 0x05,
    GROUP_PRIORITY = 0x10,
    GROUP_PHYSICAL = 0x12,
    GROUP_STATISTICAL = 0x16,
    GROUP_INFINIBAND = 0x20,
};

/* Most groups are arrays of 64-bit counters. */
#define PUT_COUNTERS(data, ...)                           \
    put_counters(data, (const uint64_t[]){ __VA_ARGS__ }, \
                 sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

static void put_counters(uint8_t *data, const uint64_t *counters, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hca_put64(data + i * sizeof(uint64_t), counters[i]);
    }
}

static uint64_t frames_received(const HcaPort *port)
{
    return port->ib->counters[HCA_COUNT_UNICAST_RCV] +
           port->ib->counters[HCA_COUNT_MULTICAST_RCV];
}

static uint64_t multicasts_received(const HcaPort *port)
{
    return port->ib->counters[HCA_COUNT_MULTICAST_RCV] -
           port->ethernet.counters[HCA_ETH_BROADCASTS_RECEIVED];
}

static uint64_t multicasts_sent(const HcaPort *port)
{
    return port->ib->counters[HCA_COUNT_MULTICAST_XMIT] -
           port->ethernet.counters[HCA_ETH_BROADCASTS_SENT];
}

static void read_ieee_802_3(const HcaVport *vport, uint8_t *data)
{
    const uint64_t *port = vport->port->ib->counters;
    const uint64_t *mac = vport->port->ethernet.counters;

    PUT_COUNTERS(
        data,
        [0] = port[HCA_COUNT_UNICAST_XMIT] + port[HCA_COUNT_MULTICAST_XMIT],
        [1] = frames_received(vport->port), [2] = mac[HCA_ETH_FCS_ERRORS],
        [4] = port[HCA_COUNT_XMIT_BYTES], [5] = port[HCA_COUNT_RCV_BYTES],
        [6] = multicasts_sent(vport->port), [7] = mac[HCA_ETH_BROADCASTS_SENT],
        [8] = multicasts_received(vport->port),
        [9] = mac[HCA_ETH_BROADCASTS_RECEIVED],
        [10] = vport->ethernet.counters[HCA_ETH_TOO_SHORT],
        [12] = vport->ethernet.counters[HCA_ETH_TOO_LONG],
        [13] = port[HCA_COUNT_SYMBOL_ERRORS], [14] = mac[HCA_ETH_PAUSES_SENT],
        [15] = mac[HCA_ETH_PAUSES_RECEIVED],
        [17] = mac[HCA_ETH_PAUSES_RECEIVED], [18] = mac[HCA_ETH_PAUSES_SENT]);
}

static void read_rfc_2863(const HcaVport *vport, uint8_t *data)
{
    const uint64_t *port = vport->port->ib->counters;
    const uint64_t *mac = vport->port->ethernet.counters;

    PUT_COUNTERS(
        data, [0] = port[HCA_COUNT_RCV_BYTES],
        [1] = port[HCA_COUNT_UNICAST_RCV], [3] = port[HCA_COUNT_RCV_ERRORS],
        [5] = port[HCA_COUNT_XMIT_BYTES], [6] = port[HCA_COUNT_UNICAST_XMIT],
        [7] = vport->ethernet.counters[HCA_ETH_SEND_DISCARDS],
        [9] = multicasts_received(vport->port),
        [10] = mac[HCA_ETH_BROADCASTS_RECEIVED],
        [11] = multicasts_sent(vport->port),
        [12] = mac[HCA_ETH_BROADCASTS_SENT]);
}

static void read_rfc_2819(const HcaVport *vport, uint8_t *data)
{
    enum {
        LENGTHS = 11 * sizeof(uint64_t)
    };
    const HcaPort *port = vport->port;

    PUT_COUNTERS(data, [1] = port->ib->counters[HCA_COUNT_RCV_BYTES],
                 [2] = frames_received(port),
                 [3] = port->ethernet.counters[HCA_ETH_BROADCASTS_RECEIVED],
                 [4] = multicasts_received(port),
                 [5] = port->ethernet.counters[HCA_ETH_FCS_ERRORS],
                 [6] = vport->ethernet.counters[HCA_ETH_TOO_SHORT],
                 [7] = vport->ethernet.counters[HCA_ETH_TOO_LONG]);
    put_counters(data + LENGTHS, port->ethernet.lengths, HCA_LENGTH_CLASSES);
}

static void read_rfc_3635(const HcaVport *vport, uint8_t *data)
{
    const uint64_t *mac = vport->port->ethernet.counters;

    PUT_COUNTERS(
        data, [1] = mac[HCA_ETH_FCS_ERRORS],
        [10] = vport->ethernet.counters[HCA_ETH_TOO_LONG],
        [12] = vport->port->ib->counters[HCA_COUNT_SYMBOL_ERRORS],
        [14] = mac[HCA_ETH_PAUSES_RECEIVED], [15] = mac[HCA_ETH_PAUSES_SENT]);
}

static void read_priority(const HcaPort *port, unsigned priority, uint8_t *data)
{
    const uint64_t *own = port->ethernet.priorities[priority].counters;

    PUT_COUNTERS(
        data, [0] = own[HCA_PRIORITY_BYTES_RECEIVED],
        [4] = own[HCA_PRIORITY_FRAMES_RECEIVED],
        [5] = own[HCA_PRIORITY_BYTES_SENT], [9] = own[HCA_PRIORITY_FRAMES_SENT],
        [10] = own[HCA_PRIORITY_PAUSES_RECEIVED],
        [11] = hca_mac_paused_time(port, priority) / HCA_US,
        [12] = own[HCA_PRIORITY_PAUSES_SENT],
        [14] = own[HCA_PRIORITY_TRANSITIONS]);
}

/* The time is in milliseconds, and tools divide the errors by the bits. */
static void read_physical(HcaHost *host, unsigned group, uint8_t *data)
{
    enum {
        LINKS_DOWNED = CX4_FIELD(0x600, 32),
        RECOVERIES = CX4_FIELD(0x620, 32),
    };
    const HcaNodePort *ib = hca_cx4_vport(host)->port->ib;
    uint64_t time = (uint64_t)hca_host_clock(host) / HCA_MS;
    uint64_t errors = ib->counters[HCA_COUNT_SYMBOL_ERRORS];

    if (group == GROUP_STATISTICAL) {
        PUT_COUNTERS(data, time, time * hca_port_rate(ib) * 1000, errors);
        return;
    }
    PUT_COUNTERS(data, time, errors);
    cx4_put(data, LINKS_DOWNED, (uint32_t)ib->counters[HCA_COUNT_LINK_DOWNED]);
    cx4_put(data, RECOVERIES,
            (uint32_t)ib->counters[HCA_COUNT_ERROR_RECOVERIES]);
}

/* The group is the agent's PortCounters, without its first word. */
static void read_infiniband(const HcaVport *vport, uint8_t *data)
{
    enum {
        PORT_SELECT = 1,
        FIRST_COUNTER = 4,
        COUNTERS_SIZE = 0x28
    };
    uint8_t mad[HCA_MAD_BYTES] = {
        [HCA_MAD_BASE_VERSION] = HCA_MAD_VERSION,
        [HCA_MAD_CLASS] = HCA_CLASS_PERFORMANCE,
        [HCA_MAD_CLASS_VERSION] = HCA_MAD_VERSION,
        [HCA_MAD_METHOD] = HCA_METHOD_GET,
        [HCA_MAD_DATA + PORT_SELECT] = 1,
    };

    hca_put16(mad + HCA_MAD_ATTRIBUTE, HCA_ATTR_PORT_COUNTERS);
    hca_port_process_mad(vport->port->ib, mad, 0, true);
    memcpy(data, mad + HCA_MAD_DATA + FIRST_COUNTER, COUNTERS_SIZE);
}

/* The other groups count what an emulated port does not have, and stay zero. */
static void read_counters(HcaCommand *command, uint8_t *value)
{
    const HcaVport *vport = hca_cx4_vport(command->host);
    unsigned priority = cx4_get(value, PRIORITY);
    uint8_t *data = value + GROUP_DATA;

    switch (cx4_get(value, GROUP)) {
    case GROUP_IEEE_802_3:
        read_ieee_802_3(vport, data);
        break;
    case GROUP_RFC_2863:
        read_rfc_2863(vport, data);
        break;
    case GROUP_RFC_2819:
        read_rfc_2819(vport, data);
        break;
    case GROUP_RFC_3635:
        read_rfc_3635(vport, data);
        break;
    case GROUP_EXTENDED:
        PUT_COUNTERS(data, [7] = vport->ethernet.counters[HCA_ETH_BAD_ICRC]);
        break;
    case GROUP_PRIORITY:
        if (hca_cx4_in_range(command, priority < HCA_PRIORITIES, "prio_tc")) {
            read_priority(vport->port, priority, data);
        }
        break;
    case GROUP_PHYSICAL:
    case GROUP_STATISTICAL:
        read_physical(command->host, cx4_get(value, GROUP), data);
        break;
    case GROUP_INFINIBAND:
        read_infiniband(vport, data);
        break;
    }
}

const HcaCx4Register hca_cx4_counter_registers[] = {
    { 0x5008, 0x100, GROUP_DATA, CX4_OF_PORT, read_counters, NULL },
    { 0 },
};
