/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "support/hex.h"
#include "wire/offload.h"

#include <glib.h>
#include <string.h>

#define ROOM 128
#define IPV4_FLAGS 10
#define IPV4_TTL 12
#define IPV4_SUM 14

typedef struct Sample {
    unsigned addresses; /* from here on, a sum covers every byte */
    unsigned sum;       /* the transport's */
    const char *hex;
} Sample;

enum {
    TCP4,
    UDP4,
    TCP6,
    UDP6,
    SAMPLES
};

/* TCP4 has IP options, and the sum of UDP4 comes out as zero. */
static const Sample samples[SAMPLES] = {
    [TCP4] = { 16, 44,
               "08000000 46000031 ffff4000 400623c4 0a000001 0a000002 "
               "01010100 "
               "04d20050 fffffffe 00000001 50180200 50d10000 68656c6c "
               "6f" },
    [UDP4] = { 16, 30,
               "08000000 4500001e ffff4000 401126cd 0a000001 0a000002 "
               "04d20035 000affff e6d0" },
    [TCP6] = { 12, 60,
               "86dd0000 60000000 00190640 fe800000 00000000 00000000 "
               "00000001 fe800000 00000000 00000000 00000002 "
               "04d20050 fffffffe 00000001 50180200 67cf0000 68656c6c "
               "6f" },
    [UDP6] = { 12, 50,
               "86dd0000 60000000 000b1140 fe800000 00000000 00000000 "
               "00000001 fe800000 00000000 00000000 00000002 "
               "04d20035 000b7463 686921" },
};

/* Nine bytes with CWR, PSH and FIN, in fours. The sequence and the ID wrap. */
typedef struct LargeSend {
    const char *headers;
    const char *segments[3];
} LargeSend;

static const LargeSend over_ipv4 = {
    "08000000 45000000 ffff4000 40060000 0a000001 0a000002 "
    "04d20050 fffffffe 00000001 50990200 12340000",
    {
        "08000000 4500002c ffff4000 400626ca 0a000001 0a000002 "
        "04d20050 fffffffe 00000001 50900200 cf650000 61626364",
        "08000000 4500002c 00004000 400626ca 0a000001 0a000002 "
        "04d20050 00000002 00000001 50100200 c7da0000 65666768",
        "08000000 45000029 00014000 400626cc 0a000001 0a000002 "
        "04d20050 00000006 00000001 50190200 2b9f0000 69",
    },
};

static const LargeSend over_ipv6 = {
    "86dd0000 60000000 00000640 fe800000 00000000 00000000 "
    "00000001 fe800000 00000000 00000000 00000002 "
    "04d20050 fffffffe 00000001 50990200 12340000",
    {
        "86dd0000 60000000 00180640 fe800000 00000000 00000000 "
        "00000001 fe800000 00000000 00000000 00000002 "
        "04d20050 fffffffe 00000001 50900200 e6630000 61626364",
        "86dd0000 60000000 00180640 fe800000 00000000 00000000 "
        "00000001 fe800000 00000000 00000000 00000002 "
        "04d20050 00000002 00000001 50100200 ded80000 65666768",
        "86dd0000 60000000 00150640 fe800000 00000000 00000000 "
        "00000001 fe800000 00000000 00000000 00000002 "
        "04d20050 00000006 00000001 50190200 429d0000 69",
    },
};

static uint32_t load(const char *hex, uint8_t data[ROOM])
{
    return (uint32_t)hex_read(hex, data, ROOM);
}

static void test_fill(void)
{
    for (unsigned i = 0; i < SAMPLES; i++) {
        uint8_t data[ROOM];
        uint32_t length = load(samples[i].hex, data);

        data[samples[i].sum] ^= 0x55;
        if (i <= UDP4) {
            data[IPV4_SUM] ^= 0x55;
        }
        hca_offload_fill_checksums(HCA_OVER_IPOIB, data, length);
        hex_assert(data, length, samples[i].hex);
    }
}

static void test_check_sees_each_byte(void)
{
    for (unsigned i = 0; i < SAMPLES; i++) {
        uint8_t data[ROOM] = { 0 };
        uint32_t length = load(samples[i].hex, data);

        g_assert_true(hca_offload_checksums_ok(HCA_OVER_IPOIB, data, length));
        g_assert_true(
            hca_offload_checksums_ok(HCA_OVER_IPOIB, data, length + 3));
        for (unsigned at = samples[i].addresses; at < length; at++) {
            data[at] ^= 1;
            g_assert_false(
                hca_offload_checksums_ok(HCA_OVER_IPOIB, data, length));
            data[at] ^= 1;
        }
    }
}

static void test_check_vouches_for_no_more(void)
{
    uint8_t data[ROOM];
    uint32_t length = load(samples[UDP4].hex, data);

    data[IPV4_TTL]--;
    g_assert_false(hca_offload_checksums_ok(HCA_OVER_IPOIB, data, length));
    data[IPV4_TTL]++;
    memset(data + samples[UDP4].sum, 0, 2);
    g_assert_false(hca_offload_checksums_ok(HCA_OVER_IPOIB, data, length));
}

static void test_other_packets_are_left_alone(void)
{
    static const char arp[] =
        "08060000 00200800 14040001 0102030405060708 1112131415161718";
    uint8_t data[ROOM];
    uint32_t length = load(arp, data);

    hca_offload_fill_checksums(HCA_OVER_IPOIB, data, length);
    hex_assert(data, length, arp);
    g_assert_false(hca_offload_checksums_ok(HCA_OVER_IPOIB, data, length));

    length = load(samples[TCP4].hex, data);
    data[IPV4_FLAGS] = 0x20; /* more fragments */
    data[samples[TCP4].sum] = 0x77;
    hca_offload_fill_checksums(HCA_OVER_IPOIB, data, length);
    g_assert_cmphex(data[samples[TCP4].sum], ==, 0x77);
    g_assert_false(hca_offload_checksums_ok(HCA_OVER_IPOIB, data, length));
}

static void test_segments(const void *opaque)
{
    const LargeSend *send = opaque;

    for (uint32_t i = 0; i < 3; i++) {
        uint8_t data[ROOM] = { 0 };
        uint32_t headers = load(send->headers, data);
        uint32_t payload = i == 2 ? 1 : 4;

        for (uint32_t length = 0; length <= ROOM; length++) {
            g_assert_cmpint(
                hca_offload_can_segment(HCA_OVER_IPOIB, data, length), ==,
                length == headers);
        }
        memcpy(data + headers, &"abcdefghi"[i * 4], payload);
        hca_offload_finish_segment(HCA_OVER_IPOIB, data, headers,
                                   headers + payload, i * 4, i, i == 2);
        hex_assert(data, ROOM, send->segments[i]);
    }
}

/* The copies have exact sizes, so that the sanitizer sees any overrun. */
static void test_lying_lengths(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (unsigned i = 0; i < 50000; i++) {
        uint8_t data[ROOM];
        uint32_t whole = load(samples[i % SAMPLES].hex, data);
        uint32_t length = 1 + g_rand_int(random) % whole;
        g_autofree uint8_t *copy = g_memdup2(data, length);

        g_assert_cmpint(hca_offload_checksums_ok(HCA_OVER_IPOIB, copy, length),
                        ==, length == whole);
        copy[g_rand_int(random) % length] = (uint8_t)g_rand_int(random);
        hca_offload_checksums_ok(HCA_OVER_IPOIB, copy, length);
        hca_offload_fill_checksums(HCA_OVER_IPOIB, copy, length);
        if (hca_offload_can_segment(HCA_OVER_IPOIB, copy, length)) {
            hca_offload_finish_segment(HCA_OVER_IPOIB, copy, length, length, 0,
                                       0, true);
            g_assert_true(
                hca_offload_checksums_ok(HCA_OVER_IPOIB, copy, length));
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ipoib/fill", test_fill);
    g_test_add_func("/ipoib/check-sees-each-byte", test_check_sees_each_byte);
    g_test_add_func("/ipoib/check-vouches-for-no-more",
                    test_check_vouches_for_no_more);
    g_test_add_func("/ipoib/other-packets-are-left-alone",
                    test_other_packets_are_left_alone);
    g_test_add_data_func("/ipoib/segments/ipv4", &over_ipv4, test_segments);
    g_test_add_data_func("/ipoib/segments/ipv6", &over_ipv6, test_segments);
    g_test_add_func("/ipoib/lying-lengths", test_lying_lengths);
    return g_test_run();
}
