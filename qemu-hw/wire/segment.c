/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Wraps TCP segments in IP and Ethernet, and unwraps them. */
#include "wire/segment.h"

#include "base/bytes.h"
#include "wire/offload.h"
#include "wire/roce.h"

#include <netinet/in.h>

#define IPV4_START 12 /* in its mapped form */
#define IPV4_BYTES 4
#define IPV4_DONT_FRAGMENT 0x4000
#define DEFAULT_HOP_LIMIT 64

enum {
    TCP_DESTINATION = 2,
    TCP_DATA_OFFSET = 12,
    TCP_FLAGS = 13,

    TCP_SYN = 0x02,
    TCP_RST = 0x04,
    TCP_ACK = 0x10,
};

static const HcaGid any_ipv4 = { .raw = { [10] = 0xff, [11] = 0xff } };
static const HcaGid any_ipv6;

bool hca_socket_is_ipv4(const HcaSocket *socket)
{
    return hca_gid_is_ipv4(&socket->address);
}

void hca_socket_make_wildcard(HcaSocket *socket, bool ipv4)
{
    socket->address = ipv4 ? any_ipv4 : any_ipv6;
}

bool hca_socket_is_wildcard(const HcaSocket *socket)
{
    return memcmp(&socket->address,
                  hca_socket_is_ipv4(socket) ? &any_ipv4 : &any_ipv6,
                  sizeof(socket->address)) == 0;
}

static void read_addresses(HcaRoute *back, const uint8_t *ip, bool ipv4)
{
    size_t start = ipv4 ? IPV4_START : 0;
    size_t size = sizeof(HcaGid) - start;
    const uint8_t *source = ip + (ipv4 ? HCA_IP4_ADDRESSES : HCA_IP6_ADDRESSES);

    back->remote.address = back->local.address = any_ipv4;
    memcpy(back->remote.address.raw + start, source, size);
    memcpy(back->local.address.raw + start, source + size, size);
}

bool hca_segment_parse(HcaSegment *segment, const uint8_t *frame,
                       uint32_t length)
{
    HcaRoute *back = &segment->way_back;
    HcaEthernet ethernet;
    HcaHeaders headers;
    const uint8_t *tcp;
    unsigned tcp_header;

    if (!hca_offload_find_headers(HCA_OVER_ETHERNET, frame, length, &headers) ||
        hca_ethernet_parse(&ethernet, frame, length) != headers.ip ||
        headers.protocol != IPPROTO_TCP || headers.end > length ||
        headers.end < headers.transport + HCA_TCP_HEADER) {
        return false;
    }
    tcp = frame + headers.transport;
    *segment = (HcaSegment){
        .way_back = { .ethernet = ethernet,
                      .local.port = hca_get16(tcp + TCP_DESTINATION),
                      .remote.port = hca_get16(tcp) },
        .bytes = tcp,
        .length = (uint16_t)(headers.end - headers.transport),
        .opens = (tcp[TCP_FLAGS] & (TCP_SYN | TCP_RST | TCP_ACK)) == TCP_SYN,
    };
    back->ethernet.source = ethernet.destination;
    back->ethernet.destination = ethernet.source;
    read_addresses(back, frame + headers.ip, headers.ipv4);
    tcp_header = (tcp[TCP_DATA_OFFSET] >> 4) * 4U;
    return tcp_header >= HCA_TCP_HEADER && tcp_header <= segment->length &&
           hca_socket_is_ipv4(&back->local) == headers.ipv4 &&
           hca_socket_is_ipv4(&back->remote) == headers.ipv4;
}

unsigned hca_segment_overhead(const HcaRoute *route)
{
    return HCA_TCP_HEADER +
           (hca_socket_is_ipv4(&route->local) ? HCA_IP4_SIZE : HCA_IP6_SIZE);
}

static uint8_t hop_limit(const HcaRoute *route)
{
    return route->hop_limit ? route->hop_limit : DEFAULT_HOP_LIMIT;
}

static unsigned put_ipv4(const HcaRoute *route, uint32_t length, uint8_t *ip)
{
    uint8_t *source = ip + HCA_IP4_ADDRESSES;

    memset(ip, 0, HCA_IP4_SIZE);
    ip[0] = 4 << 4 | HCA_IP4_SIZE / 4;
    ip[HCA_IP4_TOS] = route->traffic_class;
    hca_put16(ip + HCA_IP4_LENGTH, (uint16_t)(HCA_IP4_SIZE + length));
    hca_put16(ip + HCA_IP4_FRAGMENT, IPV4_DONT_FRAGMENT);
    ip[HCA_IP4_TTL] = hop_limit(route);
    ip[HCA_IP4_PROTOCOL] = IPPROTO_TCP;
    memcpy(source, route->local.address.raw + IPV4_START, IPV4_BYTES);
    memcpy(source + IPV4_BYTES, route->remote.address.raw + IPV4_START,
           IPV4_BYTES);
    return HCA_IP4_SIZE;
}

static unsigned put_ipv6(const HcaRoute *route, uint32_t length, uint8_t *ip)
{
    uint8_t *source = ip + HCA_IP6_ADDRESSES;

    hca_put32(ip, 6U << 28 | (uint32_t)route->traffic_class << 20);
    hca_put16(ip + HCA_IP6_LENGTH, (uint16_t)length);
    ip[HCA_IP6_PROTOCOL] = IPPROTO_TCP;
    ip[HCA_IP6_HOP_LIMIT] = hop_limit(route);
    memcpy(source, &route->local.address, sizeof(HcaGid));
    memcpy(source + sizeof(HcaGid), &route->remote.address, sizeof(HcaGid));
    return HCA_IP6_SIZE;
}

uint32_t hca_segment_wrap(const HcaRoute *route, const uint8_t *segment,
                          uint32_t length, uint8_t frame[HCA_MAX_FRAME])
{
    bool ipv4 = hca_socket_is_ipv4(&route->local);
    HcaEthernet ethernet = route->ethernet;
    uint32_t size;

    ethernet.type = ipv4 ? HCA_ETHERTYPE_IPV4 : HCA_ETHERTYPE_IPV6;
    size = hca_ethernet_build(&ethernet, frame);
    size += (ipv4 ? put_ipv4 : put_ipv6)(route, length, frame + size);
    memcpy(frame + size, segment, length);
    hca_offload_fill_checksums(HCA_OVER_ETHERNET, frame, size + length);
    return size + length;
}
