/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "rig.h"

#include "cable_end.h"

#include <string.h>

static const char plan[] = "Ca 1 \"a\"\n[1] \"left\"[1]\n"
                           "Ca 1 \"b\"\n[1] \"left\"[2]\n"
                           "Ca 1 \"c\"\n[1] \"right\"[1]\n"
                           "Ca 1 \"d\"\n[1] \"right\"[2]\n"
                           "vendid=2c9\ndevid=1017\ncaguid=abc0\n"
                           "Ca 1 \"idle\"\n[1](abc0) \"left\"[3] s=2\n"
                           "switchguid=5100\nSwitch 20 \"left\"\n"
                           "[7] \"right\"[7] w=12 e=4\n[8] \"right\"[8]\n"
                           "switchguid=5200\nSwitch 8 \"right\"\n";

static uint8_t payload_byte(const HcaPacket *packet, uint32_t offset)
{
    return (uint8_t)(packet->psn + offset % 251);
}

static void receive(void *opaque, HcaNodePort *port, const HcaPacket *packet)
{
    RigHost *host = opaque;
    bool intact = true;

    if (host->takes_any_payload) {
        return;
    }
    g_array_append_val(host->packets, *packet);
    if (packet->dest_qpn <= 1) {
        memcpy(host->mad, packet->payload, HCA_MAD_BYTES);
        return;
    }
    for (uint32_t i = 0; i < packet->length; i++) {
        intact &= packet->payload[i] == payload_byte(packet, i);
    }
    g_assert_true(intact);
}

static void count_tapped(HcaTap *tap, unsigned port, const HcaPacket *packet,
                         bool sent)
{
    HCA_CONTAINER(tap, Rig, tap)->tapped++;
}

static HcaNode *node_of(Rig *r, RigNode node)
{
    return node <= D ? r->hosts[node].node
                     : hca_fabric_node(r->fabric,
                                       r->topology->nodes->pdata[node - 1]);
}

HcaNodePort *rig_port(Rig *r, RigNode node, unsigned port)
{
    return port ? &node_of(r, node)->ports[port - 1]
                : hca_switch_port0(node_of(r, node));
}

uint64_t rig_count(Rig *r, RigNode node, unsigned port, HcaPortCounter counter)
{
    return rig_port(r, node, port)->counters[counter];
}

void rig_request(Rig *r, uint8_t class, uint8_t method, uint16_t attribute,
                 uint32_t modifier)
{
    uint8_t header[] = { HCA_MAD_VERSION, class, HCA_MAD_VERSION, method };

    memset(r->mad, 0, sizeof(r->mad));
    memcpy(r->mad, header, sizeof(header));
    hca_put16(r->mad + HCA_MAD_ATTRIBUTE, attribute);
    hca_put32(r->mad + HCA_MAD_MODIFIER, modifier);
}

static int run_agent(Rig *r, RigNode node)
{
    script_add(r->script, (Step){ STEP_CONTROL, node - A, HCA_MAD_BYTES, 0 },
               r->mad);
    g_assert_cmpint(
        hca_port_process_mad(rig_port(r, node, node < LEFT), r->mad, A, true),
        ==, HCA_MAD_ANSWERED);
    fake_machine_run(r->m);
    return hca_get16(r->mad + HCA_MAD_STATUS);
}

int rig_get(Rig *r, RigNode node, uint16_t attribute, uint32_t modifier)
{
    rig_request(r, HCA_CLASS_SUBNET, HCA_METHOD_GET, attribute, modifier);
    return run_agent(r, node);
}

int rig_set(Rig *r, RigNode node, uint16_t attribute, uint32_t modifier,
            const char *hex)
{
    rig_request(r, HCA_CLASS_SUBNET, HCA_METHOD_SET, attribute, modifier);
    hex_read(hex, r->data, HCA_SMP_DATA_BYTES);
    return run_agent(r, node);
}

int rig_set_field(Rig *r, RigNode node, unsigned port, unsigned offset,
                  unsigned bits, uint64_t value)
{
    g_assert_cmpint(rig_get(r, node, HCA_ATTR_PORT_INFO, port), ==, 0);
    r->mad[HCA_MAD_METHOD] = HCA_METHOD_SET;
    hca_mad_put_bits(r->data, PI_STATE, 0);
    hca_mad_put_bits(r->data, PI_PHYSICAL, 0);
    hca_mad_put_bits(r->data, offset, bits, value);
    return run_agent(r, node);
}

static void record(Rig *r, RigNode from, const HcaPacket *packet)
{
    struct {
        RigFrame frame;
        uint8_t mad[HCA_MAD_BYTES];
    } data = { 0 };
    HcaFrame frame = { 0 };

    hca_packet_build(packet, &frame);
    data.frame.burst_mtu = frame.burst_mtu;
    data.frame.header_length = frame.header_length;
    memcpy(data.frame.header, frame.header, frame.header_length);
    memcpy(data.mad, r->mad, HCA_MAD_BYTES);
    script_add(r->script,
               (Step){ STEP_FRAME, from - A,
                       packet->dest_qpn <= 1 ? sizeof(data) : sizeof(RigFrame),
                       packet->length },
               &data);
}

static void transmit(Rig *r, RigNode from, const HcaPacket *packet)
{
    HcaNodePort *port = r->hosts[from].port;

    record(r, from, packet);
    hca_port_transmit(port, packet);
    hca_link_flush(port->link);
}

int rig_ask(Rig *r, uint16_t dlid)
{
    RigHost *a = &r->hosts[A];
    HcaPacket packet = rig_packet(A, dlid, HCA_MAD_BYTES);

    packet.opcode.transport = HCA_TRANSPORT_UD;
    packet.opcode.operation = HCA_OP_SEND;
    packet.vl = hca_mad_is_smp(r->mad) ? HCA_MANAGEMENT_VL : 0;
    packet.dest_qpn = packet.source_qpn = !packet.vl;
    packet.qkey = HCA_GSI_QKEY;
    memset(a->mad, 0, sizeof(a->mad));
    memcpy(hca_link_reserve(a->port->link, HCA_MAD_BYTES, true), r->mad,
           HCA_MAD_BYTES);
    transmit(r, A, &packet);
    fake_machine_run(r->m);
    if (!(a->mad[HCA_MAD_METHOD] & HCA_METHOD_RESPONSE)) {
        return NO_REPLY;
    }
    memcpy(r->mad, a->mad, HCA_MAD_BYTES);
    return hca_get16(r->mad + HCA_MAD_STATUS) & ~HCA_SMP_RETURNING;
}

void rig_direct(Rig *r, const char *path)
{
    r->mad[HCA_MAD_CLASS] = HCA_CLASS_DIRECTED;
    r->mad[HCA_SMP_HOP_POINTER] = 1;
    r->mad[HCA_SMP_HOP_COUNT] = (uint8_t)hex_read(
        path, r->mad + HCA_SMP_INITIAL_PATH + 1, HCA_SMP_MAX_HOPS);
    hca_put32(r->mad + HCA_SMP_DR_SLID, UINT32_MAX);
}

HcaPacket rig_packet(RigNode from, uint16_t to, uint32_t length)
{
    HcaPacket packet = {
        .slid = from,
        .dlid = to,
        .opcode = { HCA_TRANSPORT_RC, HCA_OP_WRITE, HCA_TRAILER_NONE, true,
                    true },
        .pkey = HCA_DEFAULT_PKEY,
        .dest_qpn = 2,
    };

    hca_packet_set_length(&packet, length, HCA_MAX_MTU);
    return packet;
}

bool rig_send(Rig *r, const HcaPacket *packet)
{
    HcaNodePort *port = r->hosts[packet->slid].port;
    uint8_t *room = hca_link_reserve(port->link, packet->length, false);

    if (!room) {
        return false;
    }
    for (uint32_t i = 0; i < packet->length; i++) {
        room[i] = payload_byte(packet, i);
    }
    transmit(r, packet->slid, packet);
    return true;
}

unsigned rig_deliver(Rig *r, const HcaPacket *packet, RigNode to)
{
    g_array_set_size(r->hosts[to].packets, 0);
    g_assert_true(rig_send(r, packet));
    fake_machine_run(r->m);
    return r->hosts[to].packets->len;
}

unsigned rig_flood(Rig *r, HcaPacket packet, unsigned most)
{
    unsigned sent = 0;

    for (; sent < most && rig_send(r, &packet); sent++, packet.psn++) {
        fake_machine_run(r->m);
    }
    return sent;
}

static void add_host(Rig *r, RigNode name, bool shared)
{
    static HcaNodeOwner owner;
    HcaNodeConfig config = { .guid = name << 8, .ports = 1, .max_mtu = 5 };
    RigHost *host = &r->hosts[name];
    HcaLink *ends[2];

    owner = hca_hostless_owner;
    owner.receive = receive;
    host->path = cable_to_switch(r->m, shared, ends);
    host->node = hca_node_new(r->m, &config, ends, &owner, host);
    host->port = host->node->ports;
    host->packets = g_array_new(false, false, sizeof(HcaPacket));
    hca_port_set_enabled(host->port, true);
    g_assert_true(hca_fabric_plug(
        r->fabric, r->topology->nodes->pdata[name - 1], 1, ends[1], NULL));
}

static void manage(Rig *r, RigNode node)
{
    for (unsigned port = 1; port <= node_of(r, node)->port_count; port++) {
        if (rig_port(r, node, port)->state == HCA_PORT_INIT) {
            g_assert_cmpint(
                rig_set_field(r, node, port, PI_STATE, HCA_PORT_ARMED), ==, 0);
            g_assert_cmpint(
                rig_set_field(r, node, port, PI_STATE, HCA_PORT_ACTIVE), ==, 0);
        }
    }
    g_assert_cmpint(rig_set_field(r, node, 0, PI_LID, node), ==, 0);
    g_assert_cmpint(rig_set_field(r, node, 0, PI_SM_LID, A), ==, 0);
    if (node >= LEFT) {
        g_assert_cmpint(rig_set(r, node, HCA_ATTR_SWITCH_INFO, 0,
                                "000000000000 003f 000000 04"),
                        ==, 0);
        g_assert_cmpint(rig_set(r, node, HCA_ATTR_LINEAR_FORWARDING, 0,
                                node == LEFT ? "ff 01 02 07 07 03 00 07"
                                             : "ff 07 07 01 02 07 07 00"),
                        ==, 0);
    }
}

void rig_set_up(Rig *r, const void *shared)
{
    r->m = fake_machine_new();
    r->data = r->mad + HCA_MAD_DATA;
    r->topology = hca_topology_parse("rig", plan, strlen(plan), NULL);
    r->fabric = hca_fabric_new(r->m, r->topology);
    r->tap.see = count_tapped;
    for (RigNode host = A; host <= D; host++) {
        add_host(r, host, shared);
    }
    hca_fabric_start(r->fabric, &r->tap);
    fake_machine_run(r->m);
    for (RigNode node = A; node <= RIGHT; node++) {
        manage(r, node);
    }
    r->script = script_open("switch");
}

void rig_tear_down(Rig *r, const void *unused)
{
    g_clear_pointer(&r->script, fclose);
    hca_fabric_free(r->fabric);
    for (RigNode host = A; host <= D; host++) {
        g_clear_pointer(&r->hosts[host].node, hca_node_free);
        g_array_unref(r->hosts[host].packets);
        g_clear_pointer(&r->hosts[host].path, cable_path_free);
    }
    hca_topology_free(r->topology);
    fake_machine_free(r->m);
}

void rig_add_test(const char *path, RigTest *test)
{
    g_test_add(path, Rig, NULL, rig_set_up, test, rig_tear_down);
}
