/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCE's frames, and the converter between a cable and an Ethernet. */
#include "link/converter.h"
#include "support/fake_machine.h"
#include "support/hex.h"
#include "wire/crc.h"
#include "wire/roce.h"

#define MACS "020000000002 020000000001"
#define IPV6_ADDRESSES \
    "20010db8000000000000000000000001 20010db8000000000000000000000002"
#define HELLO "0430ffff 00000123 80000007 68656c6c6f000000"

/* Made with scapy. It has no ICRC beyond IPv4, so the last two used zlib. */
static const struct {
    HcaFraming framing;
    const char *hex;
    /* Offsets behind the Ethernet header of what the ICRC does not cover. */
    uint8_t variant[8];
} examples[] = {
    { HCA_FRAMING_IPV4,
      MACS "81006064 0800 45680034000040000911ed4dc0000201c0000202"
           "c12312b700200000" HELLO "2b163746",
      { 26, 27, 32 } },
    { HCA_FRAMING_IPV4,
      MACS "0800 4568003c000040000911ed45c0000201c0000202 c12312b700280000"
           "8100ffff4000012300000000 00000000000000000000000000000000 6a7bca1b",
      { 26, 27, 32 } },
    { HCA_FRAMING_IPV6,
      MACS "86dd 6681234500201109" IPV6_ADDRESSES "c12312b700200000" HELLO
           "ff760e85",
      { 1, 2, 3, 7, 46, 47, 52 } },
    { HCA_FRAMING_ROCE_V1,
      MACS "8915 6681234500181b09" IPV6_ADDRESSES HELLO "a1e4a42e",
      { 1, 2, 3, 7, 44 } },
};

static uint8_t payload[HCA_MAX_BURST];

/* From a buffer of just that size, so that a read beyond it is caught. */
static HcaRoceVerdict judge(const uint8_t *bytes, size_t length)
{
    g_autofree uint8_t *exact = memcpy(g_malloc(MAX(length, 1)), bytes, length);
    HcaFrame frame = { .payload = exact, .payload_length = (uint32_t)length };
    HcaPacket packet;
    HcaRoceVerdict verdict = hca_roce_parse(&packet, &frame);

    if (verdict == HCA_ROCE_GOOD) {
        g_assert_true(packet.payload + packet.length <= exact + length);
    }
    return verdict;
}

static HcaPacket example(size_t index)
{
    static uint8_t bytes[HCA_MAX_WIRE_BYTES];
    HcaFrame frame = { .payload = bytes };
    HcaPacket packet;

    frame.payload_length =
        (uint32_t)hex_read(examples[index].hex, bytes, sizeof(bytes));
    g_assert_cmpint(hca_roce_parse(&packet, &frame), ==, HCA_ROCE_GOOD);
    return packet;
}

static void test_examples(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        HcaPacket packet = example(i);
        uint8_t bytes[HCA_MAX_WIRE_BYTES];

        g_assert_cmpint(packet.framing, ==, examples[i].framing);
        g_assert_cmphex(packet.traffic_class, ==, 0x68);
        g_assert_cmpuint(packet.hop_limit, ==, 9);
        g_assert_cmpuint(packet.dgid.raw[15], ==, 2);
        g_assert_cmphex(packet.dest_qpn, ==, 0x123);
        if (packet.opcode.transport != HCA_TRANSPORT_CNP) {
            g_assert_cmpmem(packet.payload, packet.length, "hello", 5);
        }
        hex_assert(bytes, hca_packet_seal(&packet, bytes), examples[i].hex);
    }
    g_assert_cmphex(example(0).ethernet.tag, ==, 3 << 13 | 100);
    g_assert_cmpint(example(1).opcode.transport, ==, HCA_TRANSPORT_CNP);
}

static void test_each_byte_is_checked(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        HcaPacket packet = example(i);
        uint8_t bytes[HCA_MAX_WIRE_BYTES];
        size_t length = hca_packet_seal(&packet, bytes);
        size_t start = hca_ethernet_size(&packet.ethernet);

        for (size_t at = start; at < length; at++) {
            bool variant =
                at > start && memchr(examples[i].variant, (int)(at - start), 8);

            bytes[at] ^= 0x40;
            g_assert_cmpint(judge(bytes, length) == HCA_ROCE_GOOD, ==, variant);
            bytes[at] ^= 0x40;
        }
        for (size_t shorter = 0; shorter < length; shorter++) {
            g_assert_cmpint(judge(bytes, shorter), !=, HCA_ROCE_GOOD);
        }
    }
}

static void test_padding(void)
{
    HcaPacket packet = example(0);
    uint8_t bytes[HCA_MAX_WIRE_BYTES];

    packet.ethernet.tagged = false;
    packet.length = 0;
    g_assert_cmpuint(hca_packet_seal(&packet, bytes), ==, HCA_MIN_FRAME);
    g_assert_cmpint(judge(bytes, HCA_MIN_FRAME), ==, HCA_ROCE_GOOD);
    g_assert_cmpint(judge(bytes, HCA_MIN_FRAME - 2), ==, HCA_ROCE_GOOD);
}

static void test_other_traffic(void)
{
    /* ARP, IP options, a fragment, TCP, and another UDP port */
    static const uint8_t changes[][2] = {
        { 17, 0x06 }, { 18, 0x46 }, { 24, 0x20 }, { 27, 6 }, { 41, 0 },
    };
    uint8_t bytes[HCA_MAX_WIRE_BYTES];

    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        size_t length = hex_read(examples[0].hex, bytes, sizeof(bytes));

        bytes[changes[i][0]] = changes[i][1];
        g_assert_cmpint(judge(bytes, length), ==, HCA_NOT_ROCE);
    }
}

/* The longest headers that there are must fit in an HcaFrame. */
static void test_every_opcode_in_both_forms(void)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        HcaPacket packet = example(2);
        uint8_t bytes[HCA_MAX_WIRE_BYTES];
        HcaPacket parsed;
        HcaFrame frame;

        packet.ethernet.tagged = true;
        packet.length = 0;
        if (hca_opcode_decode((uint8_t)byte, &packet.opcode) &&
            packet.opcode.transport != HCA_TRANSPORT_DC) {
            hca_packet_build(&packet, &frame);
            g_assert_cmpuint(frame.header_length, <=, HCA_MAX_HEADER);
            g_assert_cmpint(hca_roce_parse(&parsed, &frame), ==, HCA_ROCE_GOOD);
            g_assert_cmphex(hca_opcode_encode(&parsed.opcode), ==, byte);
            g_assert_cmpint(judge(bytes, hca_packet_seal(&packet, bytes)), ==,
                            HCA_ROCE_GOOD);
        }
    }
}

static void assert_good(void *opaque, const uint8_t *bytes, size_t length)
{
    g_assert_cmpint(judge(bytes, length), ==, HCA_ROCE_GOOD);
    ++*(unsigned *)opaque;
}

/* A cable's peer can write anything, and needs no ICRC to be heard. */
static void test_scribbled_bursts(void)
{
    unsigned survivors = 0;

    for (unsigned round = 0; round < 20000; round++) {
        HcaPacket packet = example(round % G_N_ELEMENTS(examples));
        HcaFrame frame;

        packet.payload = payload;
        hca_packet_set_length(&packet, (uint32_t)g_test_rand_int_range(0, 600),
                              256);
        hca_packet_build(&packet, &frame);
        frame.header[g_test_rand_int_range(0, frame.header_length)] =
            (uint8_t)g_test_rand_int();
        if (round % 16 == 0) {
            frame.header_length =
                (uint16_t)g_test_rand_int_range(1, frame.header_length);
        }
        hca_ethernet_cut(&frame, assert_good, &survivors);
    }
    g_assert_cmpuint(survivors, >, 1000);
}

/* A port at one end of a converter, and an Ethernet at the other. */
typedef struct Bench {
    HcaMachine *m;
    HcaConverter *converter;
    HcaLink *link;
    bool stalled;
    unsigned queued;
    uint32_t next_psn;
    unsigned received;
    unsigned invitations;
    bool carrier;
} Bench;

static bool ethernet_send(void *opaque, const uint8_t *bytes, size_t length)
{
    HcaFrame frame = { .payload = bytes, .payload_length = (uint32_t)length };
    Bench *b = opaque;
    HcaPacket packet;

    g_assert_cmpint(hca_roce_parse(&packet, &frame), ==, HCA_ROCE_GOOD);
    g_assert_cmpuint(packet.psn, ==, b->next_psn);
    g_assert_cmpmem(packet.payload, packet.length,
                    payload + (size_t)(b->next_psn++ % 64) * 1024, 1024);
    b->queued += b->stalled;
    return !b->stalled;
}

static void ethernet_has_room(void *opaque)
{
    ((Bench *)opaque)->invitations++;
}

static void port_receive(void *opaque, const HcaFrame *frame)
{
    Bench *b = opaque;

    g_assert_cmpmem(frame->payload, frame->payload_length,
                    payload + b->received++, 9000);
}

static void port_ignore(void *opaque)
{
}

static void port_carrier(void *opaque, bool present)
{
    ((Bench *)opaque)->carrier = present;
}

static void set_up(Bench *b, const void *unused)
{
    static const HcaConverterOps ops = { ethernet_send, ethernet_has_room };
    static const HcaLinkOwner owner = {
        .receive = port_receive,
        .received = port_ignore,
        .writable = port_ignore,
        .carrier = port_carrier,
    };

    b->m = fake_machine_new();
    b->converter = hca_converter_new(b->m, b->m, &ops, b);
    b->link = hca_converter_link(b->converter);
    b->link->owner = &owner;
    b->link->opaque = b;
    hca_link_set_enabled(b->link, true);
    fake_machine_run(b->m);
    g_assert_false(b->carrier);
    hca_converter_set_carrier(b->converter, true);
    fake_machine_run(b->m);
    g_assert_true(b->carrier);
}

static void tear_down(Bench *b, const void *unused)
{
    hca_link_free(b->link);
    fake_machine_free(b->m);
}

static bool send_burst(Bench *b, uint32_t psn)
{
    uint8_t *room = hca_link_reserve(b->link, HCA_MAX_BURST, false);
    HcaPacket packet = example(0);
    HcaFrame frame;

    if (room) {
        packet.psn = psn;
        packet.payload = memcpy(room, payload, HCA_MAX_BURST);
        hca_packet_set_length(&packet, HCA_MAX_BURST, 1024);
        hca_packet_build(&packet, &frame);
        hca_link_commit(b->link, &frame);
        hca_link_flush(b->link);
        fake_machine_run(b->m);
    }
    return room;
}

static void test_stalled_ethernet(Bench *b, const void *unused)
{
    uint32_t psn = 0;

    b->stalled = true;
    while (send_burst(b, psn)) {
        psn += 64;
    }
    g_assert_cmpuint(b->queued, ==, 64);
    g_assert_false(hca_link_delivered(b->link, hca_link_mark(b->link)));
    b->stalled = false;
    for (; b->queued; b->queued--) {
        g_assert_cmpuint(b->next_psn, ==, 64);
        hca_converter_sent(b->converter);
        fake_machine_run(b->m);
    }
    g_assert_cmpuint(b->next_psn, ==, psn);
}

static void test_paused_port(Bench *b, const void *unused)
{
    unsigned taken = 0;

    hca_link_set_paused(b->link, true);
    while (hca_converter_take(b->converter, payload + taken, 9000)) {
        taken++;
    }
    fake_machine_run(b->m);
    g_assert_cmpuint(b->invitations, ==, 0);
    hca_link_set_paused(b->link, false);
    fake_machine_run(b->m);
    g_assert_cmpuint(b->invitations, ==, 1);
    g_assert_cmpuint(b->received, ==, taken);
    g_assert_cmpuint(taken, >, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < sizeof(payload); i++) {
        payload[i] = (uint8_t)(i % 251);
    }
    g_test_add_func("/roce/examples", test_examples);
    g_test_add_func("/roce/each-byte-is-checked", test_each_byte_is_checked);
    g_test_add_func("/roce/padding", test_padding);
    g_test_add_func("/roce/other-traffic", test_other_traffic);
    g_test_add_func("/roce/every-opcode-in-both-forms",
                    test_every_opcode_in_both_forms);
    g_test_add_func("/roce/scribbled-bursts", test_scribbled_bursts);
    g_test_add("/roce/converter/stalled-ethernet", Bench, NULL, set_up,
               test_stalled_ethernet, tear_down);
    g_test_add("/roce/converter/paused-port", Bench, NULL, set_up,
               test_paused_port, tear_down);
    return g_test_run();
}
