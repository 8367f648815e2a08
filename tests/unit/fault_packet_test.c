/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packet faults strike single packets, though cables carry bursts. */
#include "control/control.h"
#include "fault/frame.h"
#include "support/connection.h"
#include "wire/roce.h"

#include <string.h>

#define MTU_1024 3
#define MTU 1024
#define PACKETS 8

typedef struct Watch {
    HcaTap tap;
    uint32_t first_psn;
    GString *seen; /* a digit for each request packet, by its PSN */
} Watch;

static void see(HcaTap *tap, unsigned port, const HcaPacket *packet, bool sent)
{
    Watch *watch = HCA_CONTAINER(tap, Watch, tap);

    for (uint32_t i = 0; !sent && i < hca_packet_count(packet); i++) {
        g_string_append_printf(watch->seen, "%u",
                               hca_psn_diff(packet->psn, watch->first_psn) + i);
    }
}

static void inject(Side *side, const char *rules)
{
    g_autoptr(GError) error = NULL;

    hca_inject(side->adapter, rules, &error);
    g_assert_no_error(error);
}

static void post_write(Connection *c, uint32_t length)
{
    Side *from = &c->sides[0];

    side_post(from, (HcaSendWork){
                        .opcode = HCA_WORK_WRITE,
                        .signaled = true,
                        .data = side_scatter(from, 0, length, 1),
                        .remote = { SIDE_IOVA, c->sides[1].key },
                    });
}

/* Nothing is sent again on UC, so what arrives is the rule's doing alone. */
static void assert_arrives(const char *rule, const char *expected)
{
    for (unsigned side = 0; side < 2; side++) {
        Connection *c = connection_new(HCA_QPT_UC, MTU_1024, 1);
        g_autofree char *aimed =
            g_strdup_printf("%s dir=%s qp=%u", rule, side ? "in" : "out",
                            c->sides[side].qp.qpn);
        g_autoptr(GString) seen = g_string_new(NULL);
        Watch watch = { { .see = see }, c->sides[0].qp.attr.send_psn, seen };

        c->sides[1].adapter->ports[0].ib->tap = &watch.tap;
        inject(&c->sides[side], aimed);
        post_write(c, PACKETS * MTU);
        connection_run(c, HCA_SECOND);
        g_assert_cmpstr(seen->str, ==, expected);
        connection_free(c);
    }
}

static void test_within_a_burst(void)
{
    assert_arrives("drop nth=4", "0124567");
    assert_arrives("drop every=3", "013467");
    assert_arrives("drop length=0-1000", "01234567");
    assert_arrives("drop length=1024-1100 nth=2", "0234567");
    assert_arrives("drop opcode=0x28", "0123456");
    assert_arrives("drop opcode=send", "01234567");
    assert_arrives("drop type=rc", "01234567");
    assert_arrives("duplicate nth=2", "011234567");
    assert_arrives("reorder nth=3", "01324567");
    assert_arrives("reorder nth=2 by=3", "02341567");
    assert_arrives("reorder nth=6 by=5", "01234675");
    assert_arrives("reorder", "10325476");
    assert_arrives("delay time=1ms nth=2 count=2", "03456712");
}

static void test_delay_keeps_its_time(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);

    inject(&c->sides[1], "delay time=3ms opcode=ack");
    post_write(c, PACKETS * MTU);
    connection_run(c, 3 * HCA_MS - 1);
    g_assert_cmpuint(c->sides[0].sent->len, ==, 0);
    connection_run(c, 1);
    g_assert_cmpuint(c->sides[0].sent->len, ==, 1);
    /* Frames that are still held must go with the adapter. */
    post_write(c, PACKETS * MTU);
    connection_run(c, 0);
    connection_free(c);
}

static void test_corruption(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    const uint8_t *target = c->sides[1].ram;
    unsigned wrong_bits = 0;

    inject(&c->sides[0], "corrupt-data nth=12");
    inject(&c->sides[1], "corrupt nth=2 dir=in");
    post_write(c, PACKETS * MTU);
    connection_run(c, HCA_SECOND);
    g_assert_cmpint(COMPLETION(c->sides[0].sent, 0)->status, ==,
                    HCA_WC_SUCCESS);
    g_assert_cmpuint(
        c->sides[1].adapter->ports[0].ib->counters[HCA_COUNT_RCV_ERRORS], ==,
        1);
    for (size_t i = 0; i < SIDE_RAM; i++) {
        wrong_bits += (unsigned)__builtin_popcount(target[i]);
        g_assert_cmpuint(c->sides[0].ram[i], ==, 0);
    }
    g_assert_cmpuint(wrong_bits, ==, 1);
    connection_free(c);
}

/* More than a cable holds, all released at once. */
static void test_delay_loses_nothing(void)
{
    Connection *c = connection_new(HCA_QPT_UC, MTU_1024, 1);
    uint32_t length = 10 << 20;

    inject(&c->sides[0], "delay time=1ms");
    post_write(c, length);
    connection_run(c, HCA_SECOND);
    g_assert_cmpuint(c->sides[1].bytes_written, ==, length);
    connection_free(c);
}

static void test_roce_damage(void)
{
    static const uint8_t zeros[64];
    HcaPacket packet = {
        .framing = HCA_FRAMING_IPV6,
        .has_grh = true,
        .opcode = { .operation = HCA_OP_SEND, .first = true, .last = true },
        .payload = zeros,
        .length = sizeof(zeros),
    };
    uint8_t bytes[512];
    HcaFrame forms[2] = { { .payload = bytes } };

    forms[0].payload_length = (uint32_t)hca_roce_seal(&packet, bytes);
    hca_packet_build(&packet, &forms[1]);
    for (uint64_t dice = 0; dice < 2000; dice++) {
        g_autofree HcaFrameCopy *spoiled = NULL;
        g_autofree HcaFrameCopy *falsified = NULL;
        HcaFrameView view;

        hca_frame_view(&view, &forms[dice % 2], true);
        spoiled = hca_frame_corrupt(&view, dice / 2);
        falsified = hca_frame_corrupt_silently(&view, dice / 2);
        g_assert_cmpint(hca_roce_parse(&packet, &spoiled->frame), ==,
                        HCA_ROCE_BAD_ICRC);
        g_assert_cmpint(hca_roce_parse(&packet, &falsified->frame), ==,
                        HCA_ROCE_GOOD);
        g_assert_cmpint(memcmp(packet.payload, zeros, sizeof(zeros)), !=, 0);
    }
}

static void test_plain_frames(void)
{
    /* TCP with four bytes of data, and then padding. */
    uint8_t bytes[60] = {
        [12] = 0x08, [14] = 0x45, [17] = 44, [23] = 6, [46] = 0x50,
        [54] = 1,    2,           3,         4,        9,
    };
    HcaFrame frame = { .payload = bytes };
    HcaTraits traits = { 0 };
    HcaFrameView view;

    for (uint32_t length = 0; length <= sizeof(bytes); length++) {
        g_autofree uint8_t *exact = g_memdup2(bytes, MAX(length, 1));
        g_autofree HcaFrameCopy *falsified = NULL;

        frame = (HcaFrame){ .payload = exact, .payload_length = length };
        hca_frame_view(&view, &frame, true);
        hca_frame_traits(&view, 0, &traits);
        g_assert_cmpuint(traits.values[HCA_TRAIT_PROTOCOL], ==,
                         length < 54 ? HCA_PROTOCOL_OTHER : HCA_PROTOCOL_TCP);
        falsified = hca_frame_corrupt_silently(&view, length);
        g_assert_cmpmem(falsified->payload, MIN(length, 54), bytes,
                        MIN(length, 54));
        if (length == sizeof(bytes)) {
            g_assert_cmpmem(falsified->payload + 54, 5, "\3\4\1\2\11", 5);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/fault_packet/within_a_burst", test_within_a_burst);
    g_test_add_func("/fault_packet/delay_keeps_its_time",
                    test_delay_keeps_its_time);
    g_test_add_func("/fault_packet/delay_loses_nothing",
                    test_delay_loses_nothing);
    g_test_add_func("/fault_packet/corruption", test_corruption);
    g_test_add_func("/fault_packet/roce_damage", test_roce_damage);
    g_test_add_func("/fault_packet/plain_frames", test_plain_frames);
    return g_test_run();
}
