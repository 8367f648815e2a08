/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Steering and offloads on frames that are cut short or garbled. */
#include "wire/flow.h"
#include "wire/offload.h"

#include <glib.h>

#define TAGS 8
#define ROUNDS 20000

/* Two tags, IPv4 with an option, and TCP from port 0x1234. */
static const uint8_t whole[] = {
    [12] = 0x88, 0xa8,        0,    1,           0x81,     0, 0,
    2,           0x08,        0,    0x46,        0,        0, 48,
    [31] = 6,    [46] = 0x12, 0x34, [58] = 0x50, [69] = 0,
};

/* On a copy of exactly that length, so that a stray access shows. */
static HcaFlowFields examine(const uint8_t *bytes, uint32_t length)
{
    g_autofree uint8_t *frame = g_memdup2(bytes, length);
    HcaFlowFields fields;

    hca_flow_parse(&fields, frame, length);
    hca_offload_checksums_ok(HCA_OVER_ETHERNET, frame, length);
    hca_offload_fill_checksums(HCA_OVER_ETHERNET, frame, length);
    hca_offload_finish_segment(HCA_OVER_ETHERNET, frame, length, length, 1, 1,
                               false);
    return fields;
}

static void test_cut_short(void)
{
    const uint32_t ip_end = HCA_ETHERNET_HEADER + TAGS + 24;

    for (uint32_t length = HCA_ETHERNET_HEADER; length <= sizeof(whole);
         length++) {
        HcaFlowFields fields = examine(whole, length);
        bool has_ports = length >= ip_end + 4;

        g_assert_cmphex(fields.layers, ==,
                        (length >= HCA_ETHERNET_HEADER + HCA_VLAN_TAG
                             ? HCA_FRAME_HAS_VLAN
                             : 0) |
                            (length >= ip_end ? HCA_FRAME_HAS_IPV4 : 0) |
                            (has_ports ? HCA_FRAME_HAS_TCP : 0));
        g_assert_cmphex(fields.source_port, ==, has_ports ? 0x1234 : 0);
    }
}

static void test_garbled(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t frame[sizeof(whole)];
        HcaFlowFields fields;

        memcpy(frame, whole, sizeof(frame));
        if (round % 2) {
            memcpy(frame + 20,
                   (uint8_t[]){ 0x86, 0xdd, 0x60, 0, 0, 0, 0, 8, 17 }, 9);
        }
        for (int i = 0; i < 3; i++) {
            frame[g_test_rand_int_range(0, sizeof(frame))] =
                (uint8_t)g_test_rand_int();
        }
        fields = examine(frame, (uint32_t)g_test_rand_int_range(
                                    HCA_ETHERNET_HEADER, sizeof(frame) + 1));
        g_assert_true(
            fields.layers & (HCA_FRAME_HAS_IPV4 | HCA_FRAME_HAS_IPV6) ||
            !(fields.layers & (HCA_FRAME_HAS_TCP | HCA_FRAME_HAS_UDP)));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flow/cut-short", test_cut_short);
    g_test_add_func("/flow/garbled", test_garbled);
    return g_test_run();
}
