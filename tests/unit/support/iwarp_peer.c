/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "iwarp_peer.h"

#include "base/bytes.h"
#include "hex.h"
#include "wire/offload.h"

#define CLIENT_PORT 40000
#define MSS 1460
#define CASTAGNOLI 0x82f63b78

static HcaSocket socket_of(unsigned host, uint16_t port, bool ipv6)
{
    static const HcaGid prefixes[] = { { { [10] = 0xff, 0xff, 10 } },
                                       { { 0xfd } } };
    HcaSocket socket = { prefixes[ipv6], port };

    socket.address.raw[15] = (uint8_t)host;
    return socket;
}

HcaRoute route_between(unsigned from, unsigned to, bool ipv6)
{
    return (HcaRoute){
        .ethernet = { .destination = side_mac(to), .source = side_mac(from) },
        .local = socket_of(from, CLIENT_PORT, ipv6),
        .remote = socket_of(to, SERVICE, ipv6),
    };
}

HcaListener *side_listen(Side *side, uint32_t backlog)
{
    HcaRnic *rnic = side->function.rnic;
    HcaListener params = { .socket.port = SERVICE,
                           .dual_stack = true,
                           .backlog = backlog };
    uint32_t handle;

    g_assert_cmpint(hca_listen(rnic, &params, &handle), ==, HCA_OK);
    return (HcaListener *)hca_endpoint_find(rnic, handle);
}

HcaConnection *take_request(HcaListener *listener)
{
    HcaConnection *connection;

    g_assert_cmpint(hca_listener_take(listener, &connection), ==, HCA_OK);
    g_assert_nonnull(connection);
    return connection;
}

HcaConnection *side_dial(Side *side, HcaRoute route, HcaOffer offer)
{
    uint32_t handle;

    g_assert_cmpint(hca_connect(&side->qp, 1, &route, &offer, &handle), ==,
                    HCA_OK);
    return (HcaConnection *)hca_endpoint_find(side->function.rnic, handle);
}

static bool transmit(HcaTcp *tcp, const uint8_t *segment, uint32_t length)
{
    Peer *peer = HCA_CONTAINER(tcp, Peer, tcp);
    uint8_t *room = hca_link_reserve(peer->link, HCA_MAX_FRAME, false);
    g_autofree uint8_t *copy = g_memdup2(segment, length);
    HcaFrame frame = { .payload = room };

    if (!room) {
        return false;
    }
    if (peer->tamper) {
        peer->tamper(copy, length);
    }
    frame.payload_length = hca_segment_wrap(&peer->route, copy, length, room);
    hca_link_commit(peer->link, &frame);
    hca_link_flush(peer->link);
    return true;
}

static bool is_paused(HcaTcp *tcp)
{
    return false;
}

static void expired(HcaTcp *tcp)
{
}

static void receive(void *opaque, const HcaFrame *frame)
{
    Peer *peer = opaque;
    HcaSegment segment;

    g_assert_true(
        hca_segment_parse(&segment, frame->payload, frame->payload_length));
    g_assert_true(hca_offload_checksums_ok(HCA_OVER_ETHERNET, frame->payload,
                                           frame->payload_length));
    if (segment.way_back.local.port == peer->route.local.port) {
        peer->route = segment.way_back;
        hca_tcp_input(&peer->tcp, segment.bytes, segment.length);
        hca_tcp_flush(&peer->tcp);
    }
}

static void ignore(void *opaque)
{
}

static void ignore_carrier(void *opaque, bool present)
{
}

Peer *peer_new(void)
{
    static const HcaLinkOwner link_owner = { receive, ignore, ignore,
                                             ignore_carrier };
    static const HcaTcpOwner tcp_owner = { transmit, is_paused, expired };
    Peer *peer = g_new0(Peer, 1);
    HcaLink *ends[2];

    peer->m = fake_machine_new();
    peer->script = script_open("iwarp");
    hca_local_link_pair(peer->m, ends);
    side_init_rnic(&peer->side, peer->m, ends[0], 1);
    peer->listener = side_listen(&peer->side, 1);
    peer->link = ends[1];
    peer->link->owner = &link_owner;
    peer->link->opaque = peer;
    peer->link->abilities = HCA_ABILITY_ETHERNET;
    hca_link_set_enabled(peer->link, true);
    hca_timer_list_init(&peer->timers, peer->m);
    peer->pool = (HcaTcpPool){ .timers = &peer->timers, .owner = &tcp_owner };
    hca_tcp_init(&peer->tcp, &peer->pool, MSS, 0);
    fake_machine_run(peer->m);
    return peer;
}

void peer_free(Peer *peer)
{
    g_clear_pointer(&peer->script, fclose);
    hca_tcp_fini(&peer->tcp);
    hca_timer_list_fini(&peer->timers);
    side_fini(&peer->side);
    hca_link_free(peer->link);
    fake_machine_free(peer->m);
    g_free(peer);
}

void peer_call(Peer *peer)
{
    script_add(peer->script, (Step){ .kind = STEP_PLUG }, NULL);
    peer->route = route_between(2, 1, false);
    hca_tcp_open(&peer->tcp, CLIENT_PORT, SERVICE);
    fake_machine_run(peer->m);
}

void peer_be_called(Peer *peer, HcaOffer offer)
{
    script_add(peer->script,
               (Step){ STEP_PLUG,
                       .where = offer.peer_to_peer ? 3 : 3 + offer.revision },
               NULL);
    peer->route.local.port = SERVICE;
    hca_tcp_await(&peer->tcp, SERVICE);
    peer->connection =
        side_dial(&peer->side, route_between(1, 2, false), offer);
    fake_machine_run(peer->m);
}

void peer_establish(Peer *peer, const char *request)
{
    peer_call(peer);
    peer_say(peer, request);
    script_add(peer->script, (Step){ .kind = STEP_CONTROL }, NULL);
    peer->connection = take_request(peer->listener);
    g_assert_cmpint(hca_connection_accept(peer->connection, &peer->side.qp,
                                          &(HcaOffer){ .ird = 2, .ord = 2 }),
                    ==, HCA_OK);
    fake_machine_run(peer->m);
}

void peer_write(Peer *peer, const uint8_t *bytes, size_t length)
{
    script_add(peer->script, (Step){ STEP_FRAME, .length = length }, bytes);
    hca_tcp_write(&peer->tcp, bytes, (uint16_t)length);
    fake_machine_run(peer->m);
}

void peer_say(Peer *peer, const char *hex)
{
    uint8_t bytes[MSS];

    peer_write(peer, bytes, hex_read(hex, bytes, sizeof(bytes)));
}

void peer_expect(Peer *peer, const char *hex)
{
    const GByteArray *input = peer->tcp.input;
    uint8_t bytes[MSS];
    size_t length = hex_read(hex, bytes, sizeof(bytes));

    g_assert_cmpmem(input->data, input->len, bytes, length);
    hca_tcp_consume(&peer->tcp, input->len);
}

size_t fpdu_size(const uint8_t *fpdu)
{
    return (2 + hca_get16(fpdu) + 3) / 4 * 4 + 4;
}

void fpdu_seal(uint8_t *fpdu)
{
    size_t length = fpdu_size(fpdu) - 4;
    uint32_t crc = UINT32_MAX;

    for (size_t bit = 0; bit < 8 * length; bit++) {
        crc = crc >> 1 ^ ((crc ^ fpdu[bit / 8] >> bit % 8) & 1) * CASTAGNOLI;
    }
    for (unsigned i = 0; i < 4; i++) {
        fpdu[length + i] = (uint8_t)(~crc >> 8 * i);
    }
}

void fpdu_append(GByteArray *stream, const char *format, ...)
{
    g_autofree char *hex = NULL;
    uint8_t bytes[MSS] = { 0 };
    va_list arguments;
    size_t length;

    va_start(arguments, format);
    hex = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    length = hex_read(hex, bytes + 2, sizeof(bytes) - 10);
    bytes[0] = (uint8_t)(length >> 8);
    bytes[1] = (uint8_t)length;
    fpdu_seal(bytes);
    g_byte_array_append(stream, bytes, (guint)fpdu_size(bytes));
}
