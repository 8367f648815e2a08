/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Computes the checksums of packets. */
#include "wire/crc.h"

#include "wire/roce.h"

#include <glib.h>
#include <isa-l/crc.h>
#include <string.h>

#define GRH_HOP_LIMIT 7
#define BTH_RESERVED 4
#define VCRC_POLYNOMIAL 0xd008

/* No library has this one. Bits go from the lowest up, so it is mirrored. */
static uint16_t variant_crc(const uint8_t *bytes, size_t length)
{
    unsigned value = UINT16_MAX;

    for (size_t i = 0; i < length; i++) {
        value ^= bytes[i];
        for (unsigned bit = 0; bit < 8; bit++) {
            value = value >> 1 ^ (value & 1 ? VCRC_POLYNOMIAL : 0);
        }
    }
    return (uint16_t)~value;
}

/* Returns the new length. */
static size_t append(uint8_t *bytes, size_t length, uint32_t crc, size_t size)
{
    uint32_t little_endian = GUINT32_TO_LE(crc);

    memcpy(bytes + length, &little_endian, size);
    return length + size;
}

/* The ICRC reads as ones whatever a switch or a router may change. */
static void mask_variant_fields(uint8_t *header, bool has_grh)
{
    uint8_t *next = header + HCA_LRH_SIZE;

    header[0] |= 0xf0;
    if (has_grh) {
        memset(header, 0xff, HCA_LRH_SIZE);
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
    length =
        append(bytes, length, crc32_gzip_refl(0, bytes, length), HCA_ICRC_SIZE);
    memcpy(bytes, frame.header, frame.header_length);
    return append(bytes, length, variant_crc(bytes, length), sizeof(uint16_t));
}
