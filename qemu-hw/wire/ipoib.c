/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "wire/ipoib.h"

#include "base/bytes.h"

#include <glib.h>
#include <netinet/in.h>
#include <string.h>

#define IP_START 4
#define TYPE_IPV4 0x0800
#define TYPE_IPV6 0x86dd

enum {
    IPV4_LENGTH = 2,
    IPV4_ID = 4,
    IPV4_FRAGMENT = 6,
    IPV4_PROTOCOL = 9,
    IPV4_CHECKSUM = 10,
    IPV4_ADDRESSES = 12,
    IPV4_SIZE = 20,

    IPV6_LENGTH = 4,
    IPV6_PROTOCOL = 6,
    IPV6_ADDRESSES = 8,
    IPV6_SIZE = 40,

    TCP_SEQUENCE = 4,
    TCP_DATA_OFFSET = 12,
    TCP_FLAGS = 13,
    TCP_CHECKSUM = 16,
    TCP_SIZE = 20,

    UDP_LENGTH = 4,
    UDP_CHECKSUM = 6,
    UDP_SIZE = 8,
};

#define IPV4_FRAGMENTED 0x3fff
#define TCP_FIN 0x01
#define TCP_PUSH 0x08
#define TCP_WINDOW_REDUCED 0x80

/* Offsets are from the IPoIB header. */
typedef struct Layout {
    bool ipv4;
    uint8_t protocol; /* IPPROTO_FRAGMENT for any fragment */
    uint32_t transport;
    uint32_t end; /* as the IP header says: not checked */
} Layout;

static bool parse_ip(const uint8_t *data, uint32_t length, Layout *layout)
{
    const uint8_t *ip;

    if (length < IP_START + IPV4_SIZE) {
        return false;
    }
    ip = data + IP_START;
    if (hca_get16(data) == TYPE_IPV4 && ip[0] >> 4 == 4) {
        bool fragment = hca_get16(ip + IPV4_FRAGMENT) & IPV4_FRAGMENTED;

        *layout = (Layout){
            .ipv4 = true,
            .protocol = fragment ? IPPROTO_FRAGMENT : ip[IPV4_PROTOCOL],
            .transport = IP_START + (ip[0] & 0xfU) * 4,
            .end = IP_START + hca_get16(ip + IPV4_LENGTH),
        };
    } else if (hca_get16(data) == TYPE_IPV6 && ip[0] >> 4 == 6) {
        *layout = (Layout){
            .protocol = ip[IPV6_PROTOCOL],
            .transport = IP_START + IPV6_SIZE,
            .end = IP_START + IPV6_SIZE + hca_get16(ip + IPV6_LENGTH),
        };
    } else {
        return false;
    }
    return layout->transport >= IP_START + IPV4_SIZE &&
           layout->transport <= length;
}

/* Where the transport's sum is, or 0 if this is no whole TCP or UDP packet. */
static uint32_t checksum_offset(const uint8_t *data, uint32_t length,
                                const Layout *layout)
{
    uint32_t start = layout->transport;

    if (layout->end > length) {
        return 0;
    }
    if (layout->protocol == IPPROTO_TCP && layout->end >= start + TCP_SIZE) {
        return start + TCP_CHECKSUM;
    }
    if (layout->protocol == IPPROTO_UDP && layout->end >= start + UDP_SIZE &&
        hca_get16(data + start + UDP_LENGTH) == layout->end - start) {
        return start + UDP_CHECKSUM;
    }
    return 0;
}

static uint16_t fold(uint64_t sum)
{
    while (sum >> 16) {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    return (uint16_t)sum;
}

/* The ones' complement sum is the same in either byte order, but swapped. */
static uint16_t sum_bytes(const uint8_t *p, uint32_t length)
{
    uint64_t sum = 0;
    uint32_t word;

    for (; length >= sizeof(word); length -= sizeof(word), p += sizeof(word)) {
        memcpy(&word, p, sizeof(word));
        sum += word;
    }
    word = 0;
    memcpy(&word, p, length);
    return GUINT16_FROM_BE(fold(sum + word));
}

/* Both give 0 if the sum in the packet is right. */
static uint16_t ipv4_checksum(const uint8_t *data, const Layout *layout)
{
    return (uint16_t)~sum_bytes(data + IP_START, layout->transport - IP_START);
}

static uint16_t transport_checksum(const uint8_t *data, const Layout *layout)
{
    const uint8_t *ip = data + IP_START;
    uint32_t length = layout->end - layout->transport;
    uint64_t sum =
        layout->ipv4
            ? sum_bytes(ip + IPV4_ADDRESSES, IPV4_SIZE - IPV4_ADDRESSES)
            : sum_bytes(ip + IPV6_ADDRESSES, IPV6_SIZE - IPV6_ADDRESSES);

    sum += layout->protocol + length;
    return (uint16_t)~fold(sum + sum_bytes(data + layout->transport, length));
}

void hca_ipoib_fill_checksums(uint8_t *data, uint32_t length)
{
    Layout layout;
    uint32_t offset;
    uint16_t sum;

    if (!parse_ip(data, length, &layout)) {
        return;
    }
    if (layout.ipv4) {
        uint8_t *field = data + IP_START + IPV4_CHECKSUM;

        hca_put16(field, 0);
        hca_put16(field, ipv4_checksum(data, &layout));
    }
    offset = checksum_offset(data, length, &layout);
    if (!offset) {
        return;
    }
    hca_put16(data + offset, 0);
    sum = transport_checksum(data, &layout);
    /* To UDP, zero means that there is no sum. */
    hca_put16(data + offset,
              sum == 0 && layout.protocol == IPPROTO_UDP ? 0xffff : sum);
}

bool hca_ipoib_checksums_ok(const uint8_t *data, uint32_t length)
{
    Layout layout;
    uint32_t offset;

    if (!parse_ip(data, length, &layout) ||
        (layout.ipv4 && ipv4_checksum(data, &layout))) {
        return false;
    }
    offset = checksum_offset(data, length, &layout);
    return offset &&
           (layout.protocol != IPPROTO_UDP || hca_get16(data + offset)) &&
           transport_checksum(data, &layout) == 0;
}

static bool parse_tcp_headers(const uint8_t *header, uint32_t length,
                              Layout *layout)
{
    return parse_ip(header, length, layout) &&
           layout->protocol == IPPROTO_TCP &&
           length - layout->transport >= TCP_SIZE &&
           length - layout->transport ==
               (header[layout->transport + TCP_DATA_OFFSET] >> 4) * 4U;
}

bool hca_ipoib_can_segment(const uint8_t *header, uint32_t header_length)
{
    Layout layout;

    return parse_tcp_headers(header, header_length, &layout);
}

void hca_ipoib_finish_segment(uint8_t *data, uint32_t header_length,
                              uint32_t length, uint32_t offset, uint32_t index,
                              bool last)
{
    Layout layout;
    uint8_t *ip;
    uint8_t *tcp;

    if (!parse_tcp_headers(data, header_length, &layout)) {
        return;
    }
    ip = data + IP_START;
    tcp = data + layout.transport;
    if (layout.ipv4) {
        hca_put16(ip + IPV4_LENGTH, (uint16_t)(length - IP_START));
        hca_put16(ip + IPV4_ID, (uint16_t)(hca_get16(ip + IPV4_ID) + index));
    } else {
        hca_put16(ip + IPV6_LENGTH, (uint16_t)(length - layout.transport));
    }
    hca_put32(tcp + TCP_SEQUENCE, hca_get32(tcp + TCP_SEQUENCE) + offset);
    if (index) {
        tcp[TCP_FLAGS] &= (uint8_t)~TCP_WINDOW_REDUCED;
    }
    if (!last) {
        tcp[TCP_FLAGS] &= (uint8_t)~(TCP_FIN | TCP_PUSH);
    }
    hca_ipoib_fill_checksums(data, length);
}
