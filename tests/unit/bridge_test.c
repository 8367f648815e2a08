/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The learning Ethernet switch. */
#include "base/bytes.h"
#include "fabric/bridge.h"
#include "support/cable_end.h"
#include "support/fake_machine.h"
#include "wire/roce.h"

#define HOSTS 3
#define LENGTH 9000
#define NUMBER_AT 40
#define BROADCAST 0xffffffffffffULL

typedef struct Host {
    HcaLink *link;
    uint64_t mac;
    uint16_t vlan;
    uint32_t sent;
    unsigned received;
    uint8_t flow_control; /* in the trails of what it sends */
    HcaPause pause;       /* the last that it was sent */
    unsigned marked;
    bool in_order; /* all frames so far had the numbers 0, 1, 2... */
} Host;

typedef struct Lan {
    HcaMachine *m;
    HcaBridge *bridge;
    Host hosts[HOSTS];
    char *paths[HOSTS];
    unsigned tapped;
} Lan;

static void receive(void *opaque, const HcaFrame *frame)
{
    Host *host = opaque;
    uint32_t number = hca_get32(frame->payload + NUMBER_AT);

    if (hca_pause_parse(&host->pause, frame)) {
        return;
    }
    host->marked += frame->payload[HCA_ETHERNET_HEADER + 1] == HCA_ECN_MARKED;
    g_assert_cmpuint(frame->payload_length, ==, LENGTH);
    g_assert_cmpuint(frame->payload[LENGTH - 1], ==, (uint8_t)number);
    host->in_order &= number == host->received++;
}

static void ignore(void *opaque)
{
}

static void ignore_carrier(void *opaque, bool present)
{
}

static void count_tapped(void *lan, const HcaFrame *frame)
{
    ((Lan *)lan)->tapped++;
}

static void start(Lan *lan, bool shared, HcaBridgePolicy policy)
{
    static const HcaLinkOwner owner = { receive, ignore, ignore,
                                        ignore_carrier };

    lan->m = fake_machine_new();
    lan->bridge = hca_bridge_new(lan->m, policy, count_tapped, lan);
    for (unsigned i = 0; i < HOSTS; i++) {
        HcaLink *ends[2];

        lan->paths[i] = cable_to_switch(lan->m, shared, ends);
        hca_bridge_plug(lan->bridge, ends[1]);
        lan->hosts[i] = (Host){ ends[0], 0x020000000001 + i, .in_order = true };
        ends[0]->owner = &owner;
        ends[0]->opaque = &lan->hosts[i];
        ends[0]->abilities = HCA_ABILITY_ETHERNET;
        hca_link_set_enabled(ends[0], true);
    }
    fake_machine_run(lan->m);
}

static void set_up(Lan *lan, const void *shared)
{
    start(lan, shared, (HcaBridgePolicy){ 0 });
}

static void set_up_congesting(Lan *lan, const void *unused)
{
    start(lan, true, (HcaBridgePolicy){ .ecn = true, .lossy = true });
}

static void tear_down(Lan *lan, const void *unused)
{
    hca_bridge_free(lan->bridge);
    for (unsigned i = 0; i < HOSTS; i++) {
        hca_link_free(lan->hosts[i].link);
        g_clear_pointer(&lan->paths[i], cable_path_free);
    }
    fake_machine_free(lan->m);
}

static HcaMac mac_of(uint64_t number)
{
    HcaMac mac;

    hca_put16(mac.raw, (uint16_t)(number >> 32));
    hca_put32(mac.raw + 2, (uint32_t)number);
    return mac;
}

static bool send_part(Host *from, uint64_t to, uint32_t length)
{
    uint8_t *bytes = hca_link_reserve(from->link, LENGTH, false);

    if (!bytes) {
        return false;
    }
    memset(bytes, (uint8_t)from->sent, LENGTH);
    hca_ethernet_build(&(HcaEthernet){ mac_of(to), mac_of(from->mac),
                                       from->vlan != 0, from->vlan,
                                       HCA_ETHERTYPE_IPV4 },
                       bytes);
    hca_put32(bytes + NUMBER_AT, from->sent++);
    hca_put16(bytes + HCA_ETHERNET_HEADER + (from->vlan ? HCA_VLAN_TAG : 0),
              0x4500 | HCA_ECN_CAPABLE);
    hca_link_commit(from->link,
                    &(HcaFrame){ .payload_length = length,
                                 .trail.flow_control = from->flow_control });
    hca_link_flush(from->link);
    return true;
}

/* Bit N says that host N got the frame. */
static unsigned reached_by(Lan *lan, Host *from, uint64_t to, uint32_t length)
{
    unsigned reached = 0;

    g_assert_true(send_part(from, to, length));
    fake_machine_run(lan->m);
    for (unsigned i = 0; i < HOSTS; i++) {
        g_assert_cmpuint(lan->hosts[i].received, <=, 1);
        reached |= lan->hosts[i].received << i;
        lan->hosts[i].received = 0;
    }
    return reached;
}

#define assert_reaches(from, to, hosts) \
    g_assert_cmphex(reached_by(lan, from, to, LENGTH), ==, hosts)

static void test_learning(Lan *lan, const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1, *c = a + 2;

    assert_reaches(a, b->mac, 0x6);
    assert_reaches(b, a->mac, 0x1);
    assert_reaches(a, b->mac, 0x2);
    assert_reaches(a, BROADCAST, 0x6);
    assert_reaches(a, a->mac, 0);

    a->vlan = 5;
    assert_reaches(a, b->mac, 0x6);
    a->vlan = 0;

    c->mac = b->mac;
    assert_reaches(c, a->mac, 0x1);
    assert_reaches(a, b->mac, 0x4);
    hca_link_set_enabled(c->link, false);
    fake_machine_run(lan->m);
    assert_reaches(a, b->mac, 0x2);
}

static void test_frames_that_end_here(Lan *lan, const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1;

    assert_reaches(a, 0x0180c2000001, 0);
    g_assert_cmphex(reached_by(lan, a, BROADCAST, HCA_ETHERNET_HEADER - 1), ==,
                    0);
    a->mac = BROADCAST;
    assert_reaches(a, b->mac, 0);

    hca_link_set_enabled(b->link, false);
    b->link->abilities = 0;
    hca_link_set_enabled(b->link, true);
    fake_machine_run(lan->m);
    assert_reaches(b, BROADCAST, 0);
    assert_reaches(&lan->hosts[2], BROADCAST, 0x1);
}

static void test_addresses_crowd_out_only_their_own(Lan *lan,
                                                    const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1, *c = a + 2;
    uint64_t first = a->mac = 0x020000010000;

    assert_reaches(b, BROADCAST, 0x5);
    for (unsigned i = 0; i <= HCA_BRIDGE_FDB_ENTRIES; i++, a->mac++) {
        assert_reaches(a, b->mac, 0x2);
    }
    assert_reaches(c, first, 0x3);
    assert_reaches(c, first + 1, 0x1);
}

/* Sends until the cable stays full. */
static void congest(Lan *lan, Host *from, Host *to)
{
    assert_reaches(to, BROADCAST, 0x5);
    hca_link_set_held(to->link, true);
    while (send_part(from, to->mac, LENGTH)) {
        g_assert_cmpuint(from->sent, <, 10000);
        fake_machine_run(lan->m);
    }
}

static void test_congestion_loses_nothing(Lan *lan, const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1;

    congest(lan, a, b);
    g_assert_cmpuint(a->pause.quanta[0], ==, HCA_XOFF);
    fake_machine_advance(lan->m, HCA_BRIDGE_STALL_TIMEOUT - 1);
    b->in_order = true;
    hca_link_set_held(b->link, false);
    fake_machine_run(lan->m);
    g_assert_cmpuint(b->received, ==, a->sent);
    g_assert_true(b->in_order);
    g_assert_cmpuint(a->pause.quanta[0], ==, HCA_XON);
    g_assert_cmpuint(b->marked, ==, 0);
}

static void tell_pause(Lan *lan, Host *host, uint8_t priorities,
                       uint16_t quanta)
{
    HcaPause pause = hca_pause_of(true, priorities, quanta);

    hca_pause_build(&pause, &(HcaMac){ { 2 } },
                    hca_link_reserve(host->link, HCA_MIN_FRAME, true));
    hca_link_commit(host->link, &(HcaFrame){ .payload_length = HCA_MIN_FRAME });
    hca_link_flush(host->link);
    fake_machine_run(lan->m);
}

static void test_pfc_holds_one_priority(Lan *lan, const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1;
    unsigned held = 0;

    assert_reaches(b, BROADCAST, 0x5);
    tell_pause(lan, b, 1 << 3, HCA_XOFF);
    a->flow_control = HCA_HELD_BY_PFC | 3;
    for (; !a->pause.quanta[3]; held++) {
        assert_reaches(a, b->mac, 0);
    }
    g_assert_cmphex(a->pause.priorities, ==, 1 << 3);
    g_assert_cmpuint(held, <=, HCA_BRIDGE_XOFF_BYTES / LENGTH + 1);
    a->flow_control = HCA_HELD_BY_NOTHING;
    assert_reaches(a, b->mac, 0x2);

    /* Nobody sends XON, so the pause runs out. */
    fake_machine_advance(lan->m, HCA_XOFF * HCA_PAUSE_QUANTUM);
    g_assert_cmpuint(b->received, ==, held);
    g_assert_cmpuint(a->pause.quanta[3], ==, HCA_XON);
}

static void test_sender_that_ignores_pfc_is_held(Lan *lan, const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1;

    a->flow_control = HCA_HELD_BY_PFC | 3;
    congest(lan, a, b);
    hca_link_set_held(b->link, false);
    fake_machine_run(lan->m);
    g_assert_cmpuint(b->received, ==, a->sent);
}

static void test_marks_and_drops(Lan *lan, const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1;

    assert_reaches(b, BROADCAST, 0x5);
    hca_link_set_held(b->link, true);
    for (unsigned i = 0; i < 1000; i++) {
        g_assert_true(send_part(a, b->mac, LENGTH));
        fake_machine_run(lan->m);
    }
    hca_link_set_held(b->link, false);
    fake_machine_run(lan->m);
    g_assert_cmpuint(b->received, <, a->sent);
    g_assert_cmpuint(b->marked, >, HCA_BRIDGE_ECN_MAX / LENGTH / 2);
    g_assert_cmpuint(b->marked, <, HCA_INGRESS_BYTES / LENGTH);
    g_assert_cmphex(a->pause.priorities, ==, 0);
}

static void test_stalled_host_blocks_no_other(Lan *lan, const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1;

    congest(lan, a, b);
    fake_machine_advance(lan->m, HCA_BRIDGE_STALL_TIMEOUT);
    assert_reaches(a, BROADCAST, 0x4);

    hca_link_set_held(b->link, false);
    fake_machine_run(lan->m);
    g_assert_cmpuint(b->received, <, a->sent);
    b->received = 0;
    assert_reaches(a, b->mac, 0x2);
}

static void test_shortcut_follows_a_station(Lan *lan, const void *unused)
{
    Host *a = &lan->hosts[0], *b = a + 1, *c = a + 2;

    assert_reaches(b, BROADCAST, 0x5);
    for (unsigned i = 0; i < 100; i++) {
        assert_reaches(a, b->mac, 0x2);
    }
    g_assert_cmpuint(lan->tapped, <, 2 * HCA_BUSY_FRAMES);
    assert_reaches(a, BROADCAST, 0x6);
    c->mac = b->mac;
    assert_reaches(c, a->mac, 0x1);
    assert_reaches(a, b->mac, 0x4);
}

#define ADD_SHARED(name)                                                    \
    g_test_add("/bridge/shared/" #name, Lan, "shared", set_up, test_##name, \
               tear_down)
#define ADD(name)                                                            \
    g_test_add("/bridge/" #name, Lan, NULL, set_up, test_##name, tear_down); \
    ADD_SHARED(name)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD(learning);
    ADD(frames_that_end_here);
    ADD(addresses_crowd_out_only_their_own);
    ADD(congestion_loses_nothing);
    ADD(stalled_host_blocks_no_other);
    ADD(pfc_holds_one_priority);
    ADD(sender_that_ignores_pfc_is_held);
    g_test_add("/bridge/marks_and_drops", Lan, NULL, set_up_congesting,
               test_marks_and_drops, tear_down);
    ADD_SHARED(shortcut_follows_a_station);
    return g_test_run();
}
