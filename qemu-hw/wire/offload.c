/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checksum and segmentation offloads for IP packets. */
#include "wire/offload.h"

#include "base/bytes.h"
#include "wire/ethernet.h"

#include <glib.h>
#include <netinet/in.h>
#include <string.h>

#define IPOIB_HEADER 4
#define ETHERTYPE_OFFSET 12
#define MAX_TAGS 2

enum {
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

bool hca_offload_is_tagged(const uint8_t *frame, uint32_t length)
{
    return length >= HCA_ETHERNET_HEADER + HCA_VLAN_TAG &&
           (hca_get16(frame + ETHERTYPE_OFFSET) == HCA_ETHERTYPE_VLAN ||
            hca_get16(frame + ETHERTYPE_OFFSET) == HCA_ETHERTYPE_SERVICE_VLAN);
}

static HcaHeaders skip_carrier(HcaCarrier carrier, const uint8_t *data,
                               uint32_t length)
{
    uint32_t type = 0;
    uint32_t ip = IPOIB_HEADER;

    if (carrier == HCA_OVER_ETHERNET) {
        uint32_t tags = 0;

        while (tags < MAX_TAGS * HCA_VLAN_TAG &&
               hca_offload_is_tagged(data + tags, length - tags)) {
            tags += HCA_VLAN_TAG;
        }
        type = ETHERTYPE_OFFSET + tags;
        ip = HCA_ETHERNET_HEADER + tags;
    }
    return (HcaHeaders){
        .ethertype = length >= ip ? hca_get16(data + type) : 0,
        .ip = ip,
    };
}

bool hca_offload_find_headers(HcaCarrier carrier, const uint8_t *data,
                              uint32_t length, HcaHeaders *headers)
{
    const uint8_t *ip;

    *headers = skip_carrier(carrier, data, length);
    if (length < headers->ip + HCA_IP4_SIZE) {
        return false;
    }
    ip = data + headers->ip;
    if (headers->ethertype == HCA_ETHERTYPE_IPV4 && ip[0] >> 4 == 4) {
        bool fragment = hca_get16(ip + HCA_IP4_FRAGMENT) & IPV4_FRAGMENTED;

        headers->ipv4 = true;
        headers->protocol = fragment ? IPPROTO_FRAGMENT : ip[HCA_IP4_PROTOCOL];
        headers->transport = headers->ip + (ip[0] & 0xfU) * 4;
        headers->end = headers->ip + hca_get16(ip + HCA_IP4_LENGTH);
    } else if (headers->ethertype == HCA_ETHERTYPE_IPV6 && ip[0] >> 4 == 6) {
        headers->protocol = ip[HCA_IP6_PROTOCOL];
        headers->transport = headers->ip + HCA_IP6_SIZE;
        headers->end = headers->transport + hca_get16(ip + HCA_IP6_LENGTH);
    } else {
        return false;
    }
    return headers->transport >= headers->ip + HCA_IP4_SIZE &&
           headers->transport <= length;
}

/* Where the transport's sum is, or 0 if this is no whole TCP or UDP packet. */
static uint32_t checksum_offset(const uint8_t *data, uint32_t length,
                                const HcaHeaders *headers)
{
    uint32_t start = headers->transport;

    if (headers->end > length) {
        return 0;
    }
    if (headers->protocol == IPPROTO_TCP && headers->end >= start + TCP_SIZE) {
        return start + TCP_CHECKSUM;
    }
    if (headers->protocol == IPPROTO_UDP && headers->end >= start + UDP_SIZE &&
        hca_get16(data + start + UDP_LENGTH) == headers->end - start) {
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

typedef uint64_t Words __attribute__((vector_size(16)));

/* The ones' complement sum is the same in either byte order, but swapped. */
static uint16_t sum_bytes(const uint8_t *p, uint32_t length)
{
    Words low = { 0 }, high = { 0 }, words;
    uint64_t sum = 0;
    uint32_t word;

    for (; length >= sizeof(words); length -= sizeof(words)) {
        memcpy(&words, p, sizeof(words));
        low += words & UINT32_MAX;
        high += words >> 32;
        p += sizeof(words);
    }
    for (size_t i = 0; i < sizeof(words) / sizeof(sum); i++) {
        sum += low[i] + high[i];
    }
    for (; length >= sizeof(word); length -= sizeof(word), p += sizeof(word)) {
        memcpy(&word, p, sizeof(word));
        sum += word;
    }
    word = 0;
    memcpy(&word, p, length);
    return GUINT16_FROM_BE(fold(sum + word));
}

uint16_t hca_ip_checksum(uint16_t seed, const uint8_t *data, uint32_t length)
{
    return (uint16_t)~fold((uint64_t)seed + sum_bytes(data, length));
}

/* Both give 0 if the sum in the packet is right. */
static uint16_t ipv4_checksum(const uint8_t *data, const HcaHeaders *headers)
{
    return hca_ip_checksum(0, data + headers->ip,
                           headers->transport - headers->ip);
}

static uint16_t transport_checksum(const uint8_t *data,
                                   const HcaHeaders *headers)
{
    const uint8_t *ip = data + headers->ip;
    uint32_t length = headers->end - headers->transport;
    uint64_t sum = headers->ipv4 ? sum_bytes(ip + HCA_IP4_ADDRESSES,
                                             HCA_IP4_SIZE - HCA_IP4_ADDRESSES)
                                 : sum_bytes(ip + HCA_IP6_ADDRESSES,
                                             HCA_IP6_SIZE - HCA_IP6_ADDRESSES);

    sum += headers->protocol + length;
    return (uint16_t)~fold(sum + sum_bytes(data + headers->transport, length));
}

void hca_offload_fill_checksums(HcaCarrier carrier, uint8_t *data,
                                uint32_t length)
{
    HcaHeaders headers;
    uint32_t offset;
    uint16_t sum;

    if (!hca_offload_find_headers(carrier, data, length, &headers)) {
        return;
    }
    if (headers.ipv4) {
        uint8_t *field = data + headers.ip + HCA_IP4_CHECKSUM;

        hca_put16(field, 0);
        hca_put16(field, ipv4_checksum(data, &headers));
    }
    offset = checksum_offset(data, length, &headers);
    if (!offset) {
        return;
    }
    hca_put16(data + offset, 0);
    sum = transport_checksum(data, &headers);
    /* To UDP, zero means that there is no sum. */
    hca_put16(data + offset,
              sum == 0 && headers.protocol == IPPROTO_UDP ? 0xffff : sum);
}

bool hca_offload_checksums_ok(HcaCarrier carrier, const uint8_t *data,
                              uint32_t length)
{
    HcaHeaders headers;
    uint32_t offset;

    if (!hca_offload_find_headers(carrier, data, length, &headers) ||
        (headers.ipv4 && ipv4_checksum(data, &headers))) {
        return false;
    }
    offset = checksum_offset(data, length, &headers);
    return offset &&
           (headers.protocol != IPPROTO_UDP || hca_get16(data + offset)) &&
           transport_checksum(data, &headers) == 0;
}

static bool parse_tcp_headers(HcaCarrier carrier, const uint8_t *header,
                              uint32_t length, HcaHeaders *headers)
{
    return hca_offload_find_headers(carrier, header, length, headers) &&
           headers->protocol == IPPROTO_TCP &&
           length - headers->transport >= TCP_SIZE &&
           length - headers->transport ==
               (header[headers->transport + TCP_DATA_OFFSET] >> 4) * 4U;
}

bool hca_offload_can_segment(HcaCarrier carrier, const uint8_t *header,
                             uint32_t header_length)
{
    HcaHeaders headers;

    return parse_tcp_headers(carrier, header, header_length, &headers);
}

static bool parse_udp_headers(HcaCarrier carrier, const uint8_t *header,
                              uint32_t length, HcaHeaders *headers)
{
    return hca_offload_find_headers(carrier, header, length, headers) &&
           headers->protocol == IPPROTO_UDP &&
           length - headers->transport == UDP_SIZE;
}

bool hca_offload_can_segment_udp(HcaCarrier carrier, const uint8_t *header,
                                 uint32_t header_length)
{
    HcaHeaders headers;

    return parse_udp_headers(carrier, header, header_length, &headers);
}

static void finish_tcp(uint8_t *tcp, uint32_t offset, uint32_t index, bool last)
{
    hca_put32(tcp + TCP_SEQUENCE, hca_get32(tcp + TCP_SEQUENCE) + offset);
    if (index) {
        tcp[TCP_FLAGS] &= (uint8_t)~TCP_WINDOW_REDUCED;
    }
    if (!last) {
        tcp[TCP_FLAGS] &= (uint8_t)~(TCP_FIN | TCP_PUSH);
    }
}

void hca_offload_finish_segment(HcaCarrier carrier, uint8_t *data,
                                uint32_t header_length, uint32_t length,
                                uint32_t offset, uint32_t index, bool last)
{
    HcaHeaders headers;
    uint8_t *ip;

    if (!parse_tcp_headers(carrier, data, header_length, &headers) &&
        !parse_udp_headers(carrier, data, header_length, &headers)) {
        return;
    }
    ip = data + headers.ip;
    if (headers.ipv4) {
        hca_put16(ip + HCA_IP4_LENGTH, (uint16_t)(length - headers.ip));
        hca_put16(ip + HCA_IP4_ID,
                  (uint16_t)(hca_get16(ip + HCA_IP4_ID) + index));
    } else {
        hca_put16(ip + HCA_IP6_LENGTH, (uint16_t)(length - headers.transport));
    }
    if (headers.protocol == IPPROTO_TCP) {
        finish_tcp(data + headers.transport, offset, index, last);
    } else {
        hca_put16(data + headers.transport + UDP_LENGTH,
                  (uint16_t)(length - headers.transport));
    }
    hca_offload_fill_checksums(carrier, data, length);
}
