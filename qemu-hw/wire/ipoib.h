/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Checksum and large-send offload for IP over InfiniBand: TCP and UDP, straight
 * after an IPv4 or IPv6 header. Data starts at the 4-byte IPoIB header.
 */
#ifndef HCA_WIRE_IPOIB_H
#define HCA_WIRE_IPOIB_H

#include <stdbool.h>
#include <stdint.h>

/* Fills the IPv4 header's sum and TCP's or UDP's, where there are such. */
void hca_ipoib_fill_checksums(uint8_t *data, uint32_t length);
/* True only for a whole TCP or UDP packet whose sums are there and right. */
bool hca_ipoib_checksums_ok(const uint8_t *data, uint32_t length);

/* Whether these are the IPoIB, IP and TCP headers, and nothing more. */
bool hca_ipoib_can_segment(const uint8_t *header, uint32_t header_length);
/*
 * Makes a packet of a copy of such headers and one segment's payload, `length`
 * bytes in all. `index` segments with `offset` bytes of payload came before.
 */
void hca_ipoib_finish_segment(uint8_t *data, uint32_t header_length,
                              uint32_t length, uint32_t offset, uint32_t index,
                              bool last);

#endif
