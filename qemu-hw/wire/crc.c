/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "wire/crc.h"

#include "wire/roce.h"

#include <glib.h>
#include <string.h>

#define LRH_SIZE 8
#define GRH_HOP_LIMIT 7
#define BTH_RESERVED 4

/* Both CRCs take bits from the lowest up, so the polynomials are mirrored. */
typedef struct Crc {
    uint32_t polynomial;
    uint32_t ones;
    uint32_t table[256]; /* filled at its first use */
} Crc;

static Crc invariant = { .polynomial = 0xedb88320, .ones = UINT32_MAX };
static Crc variant = { .polynomial = 0xd008, .ones = UINT16_MAX };

static void fill_table(Crc *crc)
{
    for (uint32_t byte = 0; byte < G_N_ELEMENTS(crc->table); byte++) {
        uint32_t value = byte;

        for (unsigned bit = 0; bit < 8; bit++) {
            value = value >> 1 ^ (value & 1 ? crc->polynomial : 0);
        }
        crc->table[byte] = value;
    }
}

/* Appends the CRC of the bytes to them, and returns the new length. */
static size_t append(Crc *crc, uint8_t *bytes, size_t length)
{
    uint32_t value = crc->ones;

    if (!crc->table[1]) {
        fill_table(crc);
    }
    for (size_t i = 0; i < length; i++) {
        value = value >> 8 ^ crc->table[(value ^ bytes[i]) & 0xff];
    }
    for (uint32_t left = crc->ones; left; left >>= 8, value >>= 8) {
        bytes[length++] = (uint8_t)~value;
    }
    return length;
}

/* The ICRC reads as ones whatever a switch or a router may change. */
static void mask_variant_fields(uint8_t *header, bool has_grh)
{
    uint8_t *next = header + LRH_SIZE;

    header[0] |= 0xf0;
    if (has_grh) {
        memset(header, 0xff, LRH_SIZE);
        next[0] |= 0x0f;
        memset(next + 1, 0xff, 3);
        next[GRH_HOP_LIMIT] = 0xff;
        next += HCA_GRH_SIZE;
    }
    next[BTH_RESERVED] = 0xff;
}

size_t hca_packet_seal(const HcaPacket *packet,
                       uint8_t bytes[HCA_MAX_WIRE_BYTES])
{
    HcaFrame frame;
    size_t length;

    if (hca_packet_is_roce(packet)) {
        return hca_roce_seal(packet, bytes);
    }
    hca_packet_build(packet, &frame);
    memcpy(bytes, frame.header, frame.header_length);
    length = frame.header_length;
    if (packet->length) {
        memcpy(bytes + length, packet->payload, packet->length);
        length += packet->length;
    }
    while (length % 4) {
        bytes[length++] = 0;
    }
    mask_variant_fields(bytes, packet->has_grh);
    length = append(&invariant, bytes, length);
    memcpy(bytes, frame.header, frame.header_length);
    return append(&variant, bytes, length);
}
