/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CRCs, and the records of a capture. */
#include "base/bytes.h"
#include "link/capture.h"
#include "support/fake_machine.h"
#include "support/hex.h"
#include "wire/crc.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* The example of the InfiniBand specification's section on CRCs. */
#define HEADER \
    "7012375c000e17d2 0a2024870087b1b3000dec2a 01710a1c015d400238f27a050000000e"
#define PAYLOAD "bb884d85fd5cfba4728bc0690ed4"

static HcaPacket example(void)
{
    static uint8_t payload[HCA_MAX_BURST];
    HcaFrame frame = { .payload = payload };
    HcaPacket packet;

    frame.header_length =
        (uint16_t)hex_read(HEADER, frame.header, HCA_MAX_HEADER);
    frame.payload_length =
        (uint32_t)hex_read(PAYLOAD, payload, sizeof(payload));
    g_assert_true(hca_packet_parse(&packet, &frame));
    return packet;
}

static void test_known_crcs(void)
{
    HcaPacket packet = example();
    uint8_t bytes[HCA_MAX_WIRE_BYTES];

    hex_assert(bytes, hca_packet_seal(&packet, bytes),
               HEADER PAYLOAD "0000 9625b75a 45fa");
}

static uint32_t icrc(const HcaPacket *packet)
{
    uint8_t bytes[HCA_MAX_WIRE_BYTES];

    return hca_get32(bytes + hca_packet_seal(packet, bytes) - 6);
}

static void test_routers_keep_the_icrc(void)
{
    HcaPacket packet = example();
    uint32_t before;

    packet.has_grh = true;
    before = icrc(&packet);
    packet.slid = packet.dlid = packet.sl = packet.vl = 3;
    packet.traffic_class = packet.hop_limit = 0x99;
    packet.flow_label = 0xabcde;
    g_assert_cmphex(icrc(&packet), ==, before);
    packet.dgid.raw[0]++;
    g_assert_cmphex(icrc(&packet), !=, before);
}

typedef struct File {
    HcaMachine *m;
    char *path;
    HcaCapture *capture;
} File;

static void set_up(File *f, const void *unused)
{
    f->m = fake_machine_new();
    g_close(g_file_open_tmp(NULL, &f->path, NULL), NULL);
    f->capture = hca_capture_open(f->m, f->path, NULL);
}

static void tear_down(File *f, const void *unused)
{
    hca_capture_close(f->capture);
    g_unlink(f->path);
    g_free(f->path);
    fake_machine_free(f->m);
}

static void test_burst_becomes_packets(File *f, const void *unused)
{
    static const struct {
        uint8_t opcode;
        unsigned length;
    } due[] = { { 6, 36 + 256 + 6 }, { 7, 20 + 256 + 6 }, { 8, 20 + 4 + 6 } };
    HcaPacket burst = example();
    g_autofree uint8_t *bytes = NULL;
    size_t at = 24;
    size_t size;

    hca_packet_set_length(&burst, 513, 256);
    hca_capture_packet(f->capture, 1, &burst);
    g_assert_true(g_file_get_contents(f->path, (char **)&bytes, &size, NULL));
    for (unsigned i = 0; i < G_N_ELEMENTS(due); i++) {
        const uint8_t *erf = bytes + at + 16;

        hex_assert(erf + 8, 2, "15 05");
        g_assert_cmpuint(hca_get16(erf + 14), ==, due[i].length);
        g_assert_cmpuint(hca_get16(erf + 16 + 4) * 4 + 2, ==, due[i].length);
        g_assert_cmpuint(erf[16 + 8], ==, due[i].opcode);
        g_assert_cmpuint(hca_get24(erf + 16 + 17), ==, burst.psn + i);
        at += 32 + due[i].length;
    }
    g_assert_cmpuint(at, ==, size);
}

static void test_refusals(File *f, const void *unused)
{
    const char *cases[][2] = { { f->path, "another capture" },
                               { "/dev/null", "not a regular file" },
                               { "/dev/null/x", "Not a directory" } };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(hca_capture_open(f->m, cases[i][0], &error));
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static void test_full_disk(File *f, const void *unused)
{
    HcaPacket packet = example();
    struct rlimit usual;
    GStatBuf file;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 150, usual.rlim_max });
    for (unsigned i = 0; i < 3; i++) {
        hca_capture_packet(f->capture, 0, &packet);
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    g_assert_cmpint(g_stat(f->path, &file), ==, 0);
    g_assert_cmpint(file.st_size, ==, 24 + 32 + 58);
    g_assert_cmpuint(fake_machine_logged(f->m, "has stopped"), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/capture/known-crcs", test_known_crcs);
    g_test_add_func("/capture/routers-keep-the-icrc",
                    test_routers_keep_the_icrc);
    g_test_add("/capture/burst-becomes-packets", File, NULL, set_up,
               test_burst_becomes_packets, tear_down);
    g_test_add("/capture/refusals", File, NULL, set_up, test_refusals,
               tear_down);
    g_test_add("/capture/full-disk", File, NULL, set_up, test_full_disk,
               tear_down);
    return g_test_run();
}
