/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "subnet.h"

#include <string.h>

static void receive(void *opaque, HcaNodePort *port, const HcaPacket *packet)
{
    Host *host = opaque;

    host->packets++;
    host->packet = *packet;
    memcpy(host->mad, packet->payload, MIN(packet->length, HCA_MAD_BYTES));
}

static void loop_back(void *opaque, HcaNodePort *port, const HcaPacket *packet)
{
    ((Host *)opaque)->looped_back++;
    receive(opaque, port, packet);
}

static void changed(void *opaque, HcaNodePort *port, unsigned changes)
{
    ((Host *)opaque)->changes |= changes;
}

static void ignore_batch(void *opaque)
{
}

static void ignore_room(void *opaque, HcaNodePort *port)
{
}

static void start_host(Subnet *s, Host *host, uint64_t guid, HcaLink *link)
{
    static const HcaNodeOwner owner = { receive, ignore_batch, ignore_room,
                                        changed, loop_back,    NULL };
    HcaNodeConfig config = {
        .guid = guid,
        .ports = 2,
        .max_mtu = 4,
        .path_migration = true,
        .description = "test",
    };
    HcaLink *links[] = { link, hca_neighbour_link_new(s->m, guid + 0x100) };

    host->node = hca_node_new(s->m, &config, links, &owner, host);
    host->port = &host->node->ports[0];
    hca_port_set_enabled(&host->node->ports[0], true);
    hca_port_set_enabled(&host->node->ports[1], true);
}

static void set_up(Subnet *s, const void *unused)
{
    HcaLink *ends[2];

    s->m = fake_machine_new();
    s->data = s->mad + HCA_MAD_DATA;
    s->reply = s->near.mad + HCA_MAD_DATA;
    hca_local_link_pair(s->m, ends);
    start_host(s, &s->near, 0x1000, ends[0]);
    start_host(s, &s->far, FAR_GUID, ends[1]);
    fake_machine_run(s->m);
}

static void tear_down(Subnet *s, const void *unused)
{
    hca_node_free(s->near.node);
    hca_node_free(s->far.node);
    fake_machine_free(s->m);
}

void subnet_add_test(const char *path, SubnetTest *test)
{
    g_test_add(path, Subnet, NULL, set_up, test, tear_down);
}

void subnet_address(Subnet *s)
{
    g_assert_cmpint(subnet_set_own_field(s, s->near.port, PI_LID, NEAR_LID), ==,
                    0);
    g_assert_cmpint(subnet_set_own_field(s, s->near.port, PI_SM_LID, NEAR_LID),
                    ==, 0);
    g_assert_cmpint(subnet_set_field(s, PI_LID, FAR_LID), ==, 0);
    g_assert_cmpint(subnet_set_field(s, PI_SM_LID, NEAR_LID), ==, 0);
    s->near.changes = s->far.changes = s->near.packets = 0;
}

void subnet_activate(Subnet *s)
{
    subnet_address(s);
    for (unsigned state = HCA_PORT_ARMED; state <= HCA_PORT_ACTIVE; state++) {
        g_assert_cmpint(subnet_set_own_field(s, s->near.port, PI_STATE, state),
                        ==, 0);
        g_assert_cmpint(subnet_set_field(s, PI_STATE, state), ==, 0);
    }
    s->near.changes = s->far.changes = s->near.packets = 0;
}

void subnet_request(Subnet *s, uint8_t class, uint8_t method,
                    uint16_t attribute, uint32_t modifier)
{
    memset(s->mad, 0, sizeof(s->mad));
    hex_read("01000100 00000000 1122334455667788", s->mad, sizeof(s->mad));
    s->mad[HCA_MAD_CLASS] = class;
    s->mad[HCA_MAD_METHOD] = method;
    hca_put16(s->mad + HCA_MAD_ATTRIBUTE, attribute);
    hca_put32(s->mad + HCA_MAD_MODIFIER, modifier);
    hca_put64(s->mad + HCA_SMP_MKEY, s->mkey);
    if (class == HCA_CLASS_DIRECTED) {
        s->mad[HCA_SMP_HOP_POINTER] = s->mad[HCA_SMP_HOP_COUNT] = 1;
        s->mad[HCA_SMP_INITIAL_PATH + 1] = 1;
        hca_put32(s->mad + HCA_SMP_DR_SLID, UINT32_MAX);
    }
}

HcaPacket subnet_packet(Subnet *s)
{
    bool directed = s->mad[HCA_MAD_CLASS] == HCA_CLASS_DIRECTED;
    bool general = !hca_mad_is_smp(s->mad);

    return (HcaPacket){
        .vl = general ? 0 : HCA_MANAGEMENT_VL,
        .dlid = directed ? HCA_PERMISSIVE_LID : FAR_LID,
        .slid = directed ? HCA_PERMISSIVE_LID : NEAR_LID,
        .opcode = { HCA_TRANSPORT_UD, HCA_OP_SEND, HCA_TRAILER_NONE, true,
                    true },
        .pkey = HCA_DEFAULT_PKEY,
        .dest_qpn = general,
        .source_qpn = general,
        .qkey = general ? HCA_GSI_QKEY : 0,
        .payload = s->mad,
        .length = HCA_MAD_BYTES,
    };
}

void subnet_transmit(Subnet *s, HcaNodePort *port, const HcaPacket *packet)
{
    uint8_t *room = hca_link_reserve(port->link, packet->length, false);

    if (packet->payload) {
        memcpy(room, packet->payload, packet->length);
    } else {
        memset(room, 0, packet->length);
    }
    hca_port_transmit(port, packet);
    hca_link_flush(port->link);
    fake_machine_run(s->m);
}

static int status_of(const uint8_t *reply)
{
    uint16_t status = hca_get16(reply + HCA_MAD_STATUS);

    g_assert_cmphex(hca_get64(reply + HCA_MAD_TRANSACTION), ==,
                    0x1122334455667788);
    g_assert_cmpint(!!(status & HCA_SMP_RETURNING), ==,
                    reply[HCA_MAD_CLASS] == HCA_CLASS_DIRECTED);
    return status & ~HCA_SMP_RETURNING;
}

int subnet_ask_by(Subnet *s, HcaNodePort *port, const HcaPacket *packet)
{
    s->near.mad[HCA_MAD_METHOD] = 0;
    subnet_transmit(s, port, packet);
    return s->near.mad[HCA_MAD_METHOD] & HCA_METHOD_RESPONSE
               ? status_of(s->near.mad)
               : NO_REPLY;
}

int subnet_ask(Subnet *s)
{
    HcaPacket packet = subnet_packet(s);

    return subnet_ask_by(s, s->near.port, &packet);
}

int subnet_get(Subnet *s, uint16_t attribute, uint32_t modifier)
{
    subnet_request(s, HCA_CLASS_DIRECTED, HCA_METHOD_GET, attribute, modifier);
    return subnet_ask(s);
}

int subnet_set(Subnet *s, uint16_t attribute, uint32_t modifier,
               const char *hex)
{
    subnet_request(s, HCA_CLASS_DIRECTED, HCA_METHOD_SET, attribute, modifier);
    hex_read(hex, s->data, HCA_SMP_DATA_BYTES);
    return subnet_ask(s);
}

static void request_change(Subnet *s, HcaNodePort *port, unsigned offset,
                           unsigned bits, uint64_t value)
{
    uint8_t current[HCA_MAD_BYTES];

    subnet_request(s, HCA_CLASS_DIRECTED, HCA_METHOD_GET, HCA_ATTR_PORT_INFO,
                   0);
    memcpy(current, s->mad, sizeof(current));
    g_assert_cmpint(hca_port_process_mad(port, current, 0, true), ==,
                    HCA_MAD_ANSWERED);
    s->mad[HCA_MAD_METHOD] = HCA_METHOD_SET;
    memcpy(s->data, current + HCA_MAD_DATA, HCA_SMP_DATA_BYTES);
    hca_mad_put_bits(s->data, PI_STATE, 0);
    hca_mad_put_bits(s->data, PI_PHYSICAL, 0);
    hca_mad_put_bits(s->data, offset, bits, value);
}

int subnet_set_field(Subnet *s, unsigned offset, unsigned bits, uint64_t value)
{
    request_change(s, s->far.port, offset, bits, value);
    return subnet_ask(s);
}

int subnet_set_own_field(Subnet *s, HcaNodePort *port, unsigned offset,
                         unsigned bits, uint64_t value)
{
    HcaMadOutcome outcome;

    request_change(s, port, offset, bits, value);
    outcome = hca_port_process_mad(port, s->mad, HCA_PERMISSIVE_LID, false);
    fake_machine_run(s->m);
    return outcome == HCA_MAD_ANSWERED ? status_of(s->mad) : NO_REPLY;
}

uint64_t subnet_get_field(Subnet *s, unsigned offset, unsigned bits)
{
    g_assert_cmpint(subnet_get(s, HCA_ATTR_PORT_INFO, 0), ==, 0);
    return hca_mad_get_bits(s->reply, offset, bits);
}
