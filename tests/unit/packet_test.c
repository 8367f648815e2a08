/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packets against the layouts and opcodes of the InfiniBand specification. */
#include "support/hex.h"
#include "wire/packet.h"

#include <glib.h>
#include <string.h>

#define ONLY(transport, operation, trailer) \
    { HCA_TRANSPORT_##transport,            \
      HCA_OP_##operation,                   \
      HCA_TRAILER_##trailer,                \
      true,                                 \
      true,                                 \
      false }
#define ROUTE                                                             \
    .dlid = 0x0102, .slid = 0x0304, .pkey = 0x8005, .dest_qpn = 0x060708, \
    .psn = 0x090a0b
#define REMOTE .address = 0x1112131415161718, .rkey = 0x21222324

typedef struct Layout {
    HcaPacket packet;
    const char *header;
} Layout;

static const Layout layouts[] = {
    { { ROUTE, .opcode = ONLY(RC, SEND, NONE), .vl = 3, .sl = 9,
        .solicited = true, .ack_request = true, .length = 5 },
      "30920102 00080304  04b08005 00060708 80090a0b" },
    { { ROUTE, .opcode = ONLY(RC, SEND, INVALIDATE), .migrated = true,
        .immediate = 0x31323334 },
      "00020102 00070304  17408005 00060708 00090a0b  31323334" },
    { { ROUTE, REMOTE, .opcode = ONLY(UC, WRITE, IMMEDIATE), .dma_length = 4096,
        .immediate = 0x31323334, .length = 4096 },
      "00020102 040b0304  2b008005 00060708 00090a0b "
      "1112131415161718 21222324 00001000  31323334" },
    { { ROUTE, REMOTE, .opcode = ONLY(XRC, READ, NONE), .xrc_srq = 0x414243,
        .dma_length = 7 },
      "00020102 000b0304  ac008005 00060708 00090a0b  00414243 "
      "1112131415161718 21222324 00000007" },
    { { ROUTE, REMOTE, .opcode = ONLY(RC, COMPARE_SWAP, NONE),
        .swap_or_add = 0x51, .compare = 0x61 },
      "00020102 000d0304  13008005 00060708 00090a0b "
      "1112131415161718 21222324 0000000000000051 0000000000000061" },
    { { ROUTE, .opcode = ONLY(XRC, ATOMIC_ACK, NONE), .syndrome = 0x1f,
        .msn = 0x717273, .original = 0x8182 },
      "00020102 00090304  b2008005 00060708 00090a0b  1f717273 "
      "0000000000008182" },
    { { ROUTE, REMOTE, .opcode = ONLY(RC, FLUSH, NONE), .flush_selectivity = 1,
        .flush_placement = 2, .dma_length = 9 },
      "00020102 000b0304  1c008005 00060708 00090a0b  00000012 "
      "1112131415161718 21222324 00000009" },
    { { ROUTE, .opcode = ONLY(UD, SEND, IMMEDIATE), .has_grh = true,
        .traffic_class = 0xab, .flow_label = 0xcdef1, .hop_limit = 2,
        .sgid = { { 0xfe, 0x80, [15] = 1 } },
        .dgid = { { 0xff, 0x12, [15] = 2 } }, .qkey = 0x80010000,
        .source_qpn = 0x919293, .immediate = 0x31323334, .length = 2 },
      "00030102 00140304  6abcdef1 00201b02 "
      "fe800000000000000000000000000001 ff120000000000000000000000000002 "
      "65208005 00060708 00090a0b  80010000 00919293  31323334" },
};

static uint8_t payload[HCA_MAX_BURST];

static void assert_builds(const HcaPacket *packet, const HcaFrame *expected)
{
    HcaFrame frame;

    hca_packet_build(packet, &frame);
    g_assert_cmpmem(frame.header, frame.header_length, expected->header,
                    expected->header_length);
}

static HcaFrame frame_of(const Layout *layout)
{
    HcaFrame frame = { .payload_length = layout->packet.length };

    frame.header_length =
        (uint16_t)hex_read(layout->header, frame.header, HCA_MAX_HEADER);
    return frame;
}

static void test_layouts(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        HcaFrame frame = frame_of(&layouts[i]);
        HcaPacket parsed;

        assert_builds(&layouts[i].packet, &frame);
        g_assert_true(hca_packet_parse(&parsed, &frame));
        assert_builds(&parsed, &frame);
        g_assert_cmpuint(hca_packet_wire_bytes(&parsed), ==,
                         (frame.header[4] << 8 | frame.header[5]) * 4U);
    }
}

/* The bytes that follow the BTH for each RC opcode, or -1 if it is reserved. */
static const int rc_extensions[32] = {
    0, 0, 0,  4,  0,  4,  16, 0, 0,  4,  16, 20, 16, 4,  0,  4,
    4, 4, 12, 28, 28, -1, 4,  4, -1, -1, -1, -1, 20, 16, 28, 28,
};

static int extension_bytes(unsigned byte)
{
    unsigned low = byte & 0x1f;
    bool is_response = low >= 0x0d && low <= 0x12;
    int bytes = rc_extensions[low];

    switch (byte >> 5) {
    case HCA_TRANSPORT_RC:
        return bytes;
    case HCA_TRANSPORT_UC:
        return low <= 0x0b ? bytes : -1;
    case HCA_TRANSPORT_UD:
        return low == 4 || low == 5 ? bytes + 8 : -1;
    case HCA_TRANSPORT_XRC:
        return bytes < 0 || is_response ? bytes : bytes + 4;
    case HCA_TRANSPORT_DC:
        bytes = low == 0x15 ? 0 : bytes;
        return bytes < 0 || is_response ? bytes : bytes + 20;
    default:
        return -1;
    }
}

static void test_opcodes(void)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        HcaPacket packet = { 0 };
        HcaFrame frame;
        bool known = hca_opcode_decode((uint8_t)byte, &packet.opcode);

        g_assert_cmpint(known, ==, extension_bytes(byte) >= 0);
        if (known) {
            hca_packet_build(&packet, &frame);
            g_assert_cmphex(frame.header[8], ==, byte);
            g_assert_cmpint(frame.header_length, ==,
                            20 + extension_bytes(byte));
        }
    }
}

static void test_bad_headers(void)
{
    static const struct {
        unsigned offset;
        uint8_t value;
    } faults[] = {
        { 0, 0x01 },  /* link version */
        { 1, 0x00 },  /* raw packet */
        { 1, 0x02 },  /* no GRH after all */
        { 5, 0x15 },  /* packet length */
        { 8, 0x4a },  /* IP version */
        { 14, 0x11 }, /* next header */
        { 48, 0x66 }, /* a write on UD */
        { 48, 0x64 }, /* no immediate after all */
        { 49, 0x10 }, /* pad count */
        { 49, 0x21 }, /* transport version */
    };
    const HcaFrame good = frame_of(&layouts[G_N_ELEMENTS(layouts) - 1]);
    HcaPacket packet;

    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        HcaFrame frame = good;

        frame.header[faults[i].offset] = faults[i].value;
        g_assert_false(hca_packet_parse(&packet, &frame));
    }
    for (uint16_t length = 0; length <= HCA_MAX_HEADER; length++) {
        HcaFrame frame = good;

        frame.header_length = length;
        g_assert_cmpint(hca_packet_parse(&packet, &frame), ==,
                        length == good.header_length);
    }
}

static void test_payload_limits(void)
{
    static const struct {
        HcaOpcode opcode;
        uint32_t length;
        uint16_t burst_mtu;
        bool valid;
    } cases[] = {
        { ONLY(RC, SEND, NONE), 4096, 0, true },
        { ONLY(RC, SEND, NONE), 4097, 0, false },
        { ONLY(RC, ACK, NONE), 4, 0, false },
        { ONLY(RC, READ, NONE), 4, 0, false },
        { ONLY(RC, SEND, NONE), HCA_MAX_BURST, 256, true },
        { ONLY(RC, SEND, NONE), HCA_MAX_BURST + 1, 4096, false },
        { ONLY(RC, SEND, NONE), 1024, 1024, false },
        { ONLY(RC, SEND, NONE), 9000, 128, false },
        { ONLY(RC, SEND, NONE), 9000, 1000, false },
        { ONLY(RC, SEND, NONE), 9000, 8192, false },
        { ONLY(UD, SEND, NONE), 9000, 1024, false },
        { ONLY(RC, ATOMIC_WRITE, NONE), 9000, 1024, false },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        HcaPacket packet = { .opcode = cases[i].opcode,
                             .length = cases[i].length,
                             .burst_mtu = cases[i].burst_mtu };
        HcaFrame frame;

        hca_packet_build(&packet, &frame);
        g_assert_cmpint(hca_packet_parse(&packet, &frame), ==, cases[i].valid);
    }
}

static void test_slices(void)
{
    static const struct {
        uint8_t opcode;
        uint32_t psn;
        uint32_t length;
    } packets[] = { { 0x06, 0xfffffe, 256 },
                    { 0x07, 0xffffff, 256 },
                    { 0x07, 0, 256 },
                    { 0x09, 1, 3 } };
    HcaPacket burst = { .opcode = ONLY(RC, WRITE, IMMEDIATE),
                        .psn = 0xfffffe,
                        .solicited = true,
                        .ack_request = true,
                        .payload = payload };
    uint32_t wire_bytes = 0;
    HcaPacket slice;

    hca_packet_set_length(&burst, 3 * 256 + 3, 256);
    g_assert_cmpuint(hca_packet_count(&burst), ==, 4);
    for (uint32_t i = 0; i < 4; i++) {
        hca_packet_slice(&burst, i, 1, &slice);
        g_assert_cmphex(hca_opcode_encode(&slice.opcode), ==,
                        packets[i].opcode);
        g_assert_cmphex(slice.psn, ==, packets[i].psn);
        g_assert_cmpuint(slice.length, ==, packets[i].length);
        g_assert_cmpuint(slice.burst_mtu, ==, 0);
        g_assert_true(slice.payload == payload + i * 256);
        g_assert_cmpint(slice.solicited, ==, i == 3);
        g_assert_cmpint(slice.ack_request, ==, i == 3);
        wire_bytes += hca_packet_wire_bytes(&slice);
    }
    g_assert_cmpuint(hca_packet_wire_bytes(&burst), ==, wire_bytes);

    hca_packet_slice(&burst, 1, 2, &slice);
    g_assert_cmphex(hca_opcode_encode(&slice.opcode), ==, 0x07);
    g_assert_cmpuint(hca_packet_count(&slice), ==, 2);
}

/* Whatever parses is safe to count, and survives being built again. */
static void test_mutations(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned accepted = 0;

    for (unsigned i = 0; i < 50000; i++) {
        HcaFrame frame = frame_of(&layouts[i % G_N_ELEMENTS(layouts)]);
        HcaPacket packet;

        frame.header[g_rand_int(random) % frame.header_length] =
            (uint8_t)g_rand_int(random);
        if (hca_packet_parse(&packet, &frame)) {
            g_assert_cmpuint(hca_packet_wire_bytes(&packet), >, packet.length);
            hca_packet_build(&packet, &frame);
            g_assert_true(hca_packet_parse(&packet, &frame));
            accepted++;
        }
    }
    g_assert_cmpuint(accepted, >, 0);
}

static void test_numbers(void)
{
    g_assert_cmpint(hca_psn_diff(1, 0xffffff), ==, 2);
    g_assert_cmpint(hca_psn_diff(0xffffff, 1), ==, -2);
    g_assert_cmphex(hca_psn_add(0, -1), ==, 0xffffff);
    g_assert_true(hca_pkeys_match(0xffff, 0x7fff));
    g_assert_false(hca_pkeys_match(0x7fff, 0x7fff));
    g_assert_false(hca_pkeys_match(0x8001, 0x8002));
    g_assert_false(hca_pkeys_match(0x8000, 0x8000));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/packet/layouts", test_layouts);
    g_test_add_func("/packet/opcodes", test_opcodes);
    g_test_add_func("/packet/bad-headers", test_bad_headers);
    g_test_add_func("/packet/payload-limits", test_payload_limits);
    g_test_add_func("/packet/slices", test_slices);
    g_test_add_func("/packet/mutations", test_mutations);
    g_test_add_func("/packet/numbers", test_numbers);
    return g_test_run();
}
