/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens iWARP connections, with MPA's request and reply. */
#include "transport/iwarp/connection.h"
#include "transport/iwarp/transport.h"

static bool offer_is_valid(const HcaOffer *offer)
{
    return offer->ird <= HCA_MAX_READS && offer->ord <= HCA_MAX_READS &&
           offer->private_length <= HCA_MAX_PRIVATE_DATA;
}

static HcaResult check_qp(const HcaQp *qp)
{
    if (qp->transport != &hca_iwarp_transport) {
        return HCA_BAD_PARAMETER;
    }
    return hca_iwarp_qp(qp)->connection || qp->attr.state >= HCA_QPS_RTS
               ? HCA_BAD_STATE
               : HCA_OK;
}

static void attach(HcaConnection *connection, HcaQp *qp)
{
    connection->qp = qp;
    hca_iwarp_qp(qp)->connection = connection;
}

static void fill_mpa_frame(HcaMpaFrame *frame, const HcaOffer *offer)
{
    frame->ird = offer->ird;
    frame->ord = offer->ord;
    frame->private_length = offer->private_length;
    if (offer->private_length) {
        memcpy(frame->private_data, offer->private_data, offer->private_length);
    }
}

static void send_frame(HcaConnection *connection, const HcaMpaFrame *frame)
{
    uint8_t bytes[HCA_MPA_MAX_FRAME];

    hca_tcp_write(&connection->tcp, bytes, hca_mpa_build(frame, bytes));
}

static bool route_is_valid(const HcaRoute *route)
{
    return route->local.port && route->remote.port &&
           !hca_socket_is_wildcard(&route->local) &&
           !hca_socket_is_wildcard(&route->remote) &&
           hca_socket_is_ipv4(&route->local) ==
               hca_socket_is_ipv4(&route->remote) &&
           hca_mac_is_valid(&route->ethernet.destination);
}

HcaResult hca_connect(HcaQp *qp, unsigned port, const HcaRoute *route,
                      const HcaOffer *offer, uint32_t *handle)
{
    HcaRnic *rnic = qp->object.function->rnic;
    HcaResult result = check_qp(qp);
    HcaConnection *connection;

    if (result != HCA_OK) {
        return result;
    }
    if (!hca_adapter_port(hca_qp_adapter(qp), port) || !route_is_valid(route) ||
        !offer_is_valid(offer) ||
        (offer->revision != 2 &&
         (offer->revision != 1 || offer->peer_to_peer))) {
        return HCA_BAD_PARAMETER;
    }
    if (hca_connection_exists(rnic, port, route)) {
        return HCA_BUSY;
    }
    connection = hca_connection_new(rnic, port, route);
    if (!connection) {
        return HCA_LIMIT_REACHED;
    }
    result =
        hca_endpoint_add(rnic, &connection->endpoint, HCA_CONNECTION_CHARGE);
    if (result != HCA_OK) {
        hca_connection_drop_tcp(connection);
        hca_connection_reap(connection);
        return result;
    }
    connection->initiates = true;
    connection->own = g_new(HcaMpaFrame, 1);
    *connection->own = (HcaMpaFrame){
        .revision = offer->revision,
        .enhanced = offer->revision == 2,
        .peer_to_peer = offer->peer_to_peer,
        .ready_by = offer->peer_to_peer ? HCA_READY_BY_WRITE : 0,
    };
    fill_mpa_frame(connection->own, offer);
    attach(connection, qp);
    hca_tcp_open(&connection->tcp, route->local.port, route->remote.port);
    *handle = connection->endpoint.handle;
    return HCA_OK;
}

/* It sends no more reads than the peer takes, and takes all that it can. */
static void agree_on_depths(HcaMpaFrame *own, const HcaMpaFrame *peer)
{
    if (peer->enhanced) {
        own->ord = MIN(own->ord, peer->ird);
        if (peer->ord != HCA_MPA_ANY_DEPTH) {
            own->ird = MAX(own->ird, MIN(peer->ord, HCA_MAX_READS));
        }
    }
}

static uint8_t choose_ready_message(const HcaMpaFrame *request)
{
    if (!request->peer_to_peer) {
        return 0;
    }
    /* With nothing offered, the initiator learns what would do. */
    if (request->ready_by & HCA_READY_BY_WRITE || !request->ready_by) {
        return HCA_READY_BY_WRITE;
    }
    return request->ready_by & HCA_READY_BY_READ ? HCA_READY_BY_READ
                                                 : HCA_READY_BY_SEND;
}

static void reply(HcaConnection *connection, const HcaOffer *offer,
                  bool rejects)
{
    const HcaMpaFrame *request = &connection->peer;
    HcaMpaFrame frame = {
        .is_reply = true,
        .rejects = rejects,
        .revision = request->revision,
        .enhanced = request->enhanced,
        .peer_to_peer = request->peer_to_peer,
        .ready_by = choose_ready_message(request),
    };

    fill_mpa_frame(&frame, offer);
    agree_on_depths(&frame, request);
    if (frame.ready_by == HCA_READY_BY_READ) {
        frame.ird = MAX(frame.ird, 1);
    }
    send_frame(connection, &frame);
    if (rejects) {
        hca_connection_finish(connection, HCA_ENDED_BY_REJECTION);
    } else {
        connection->in.ready_by = frame.ready_by;
        hca_connection_establish(connection, (uint8_t)frame.ird,
                                 (uint8_t)frame.ord);
    }
}

static HcaResult check_answer(const HcaConnection *connection,
                              const HcaOffer *offer)
{
    if (!offer_is_valid(offer)) {
        return HCA_BAD_PARAMETER;
    }
    return connection->state == HCA_CONN_REQUESTED ? HCA_OK : HCA_BAD_STATE;
}

HcaResult hca_connection_accept(HcaConnection *connection, HcaQp *qp,
                                const HcaOffer *offer)
{
    HcaResult result = check_answer(connection, offer);

    if (result == HCA_OK) {
        result = check_qp(qp);
    }
    if (result == HCA_OK) {
        attach(connection, qp);
        reply(connection, offer, false);
    }
    return result;
}

HcaResult hca_connection_reject(HcaConnection *connection,
                                const HcaOffer *offer)
{
    HcaResult result = check_answer(connection, offer);

    if (result == HCA_OK) {
        reply(connection, offer, true);
    }
    return result;
}

static void handle_request(HcaConnection *connection)
{
    if (connection->peer.wants_markers) {
        reply(connection, &(HcaOffer){ 0 }, true);
        return;
    }
    /* From here on, only the initiator has a timeout. */
    hca_soft_timer_cancel(&connection->timer);
    connection->state = HCA_CONN_REQUESTED;
    hca_listener_announce(connection);
}

static HcaTermination check_reply(const HcaMpaFrame *own,
                                  const HcaMpaFrame *peer)
{
    if (!peer->enhanced) {
        return HCA_TERM_NONE;
    }
    if (peer->ord > HCA_MAX_READS && peer->ord != HCA_MPA_ANY_DEPTH) {
        return HCA_TERM_MPA_INSUFFICIENT_IRD;
    }
    return peer->peer_to_peer && !(peer->ready_by & own->ready_by)
               ? HCA_TERM_MPA_NO_READY_MESSAGE
               : HCA_TERM_NONE;
}

static void handle_reply(HcaConnection *connection)
{
    g_autofree HcaMpaFrame *own = g_steal_pointer(&connection->own);
    const HcaMpaFrame *peer = &connection->peer;
    HcaTermination objection = check_reply(own, peer);

    if (peer->rejects) {
        hca_connection_finish(connection, HCA_ENDED_BY_REJECTION);
    } else if (peer->wants_markers || peer->revision > own->revision) {
        hca_connection_abort(connection, HCA_ENDED_BY_BAD_HANDSHAKE);
    } else if (objection != HCA_TERM_NONE) {
        hca_connection_send_terminate(connection, objection, NULL);
        hca_connection_finish(connection, HCA_ENDED_BY_OWN_TERMINATE);
    } else {
        agree_on_depths(own, peer);
        connection->out.allowed = true;
        hca_connection_establish(connection, (uint8_t)own->ird,
                                 (uint8_t)own->ord);
        if (peer->peer_to_peer) {
            hca_rdmap_send_empty_write(connection);
        }
    }
}

static void receive_mpa_frame(HcaConnection *connection)
{
    HcaTcp *tcp = &connection->tcp;
    HcaMpaFrame frame;
    int length = hca_mpa_parse(&frame, tcp->input->data, tcp->input->len);

    if (length < 0 || (length && frame.is_reply != connection->initiates)) {
        hca_connection_abort(connection, HCA_ENDED_BY_BAD_HANDSHAKE);
    } else if (length) {
        connection->peer = frame;
        hca_tcp_consume(tcp, (uint32_t)length);
        (connection->initiates ? handle_reply : handle_request)(connection);
    }
}

void hca_handshake_advance(HcaConnection *connection)
{
    HcaTcp *tcp = &connection->tcp;

    if (connection->own && tcp->state == HCA_TCP_OPEN && !tcp->written) {
        send_frame(connection, connection->own);
    }
    if (connection->state == HCA_CONN_OPENING) {
        receive_mpa_frame(connection);
    }
    if (connection->state >= HCA_CONN_ESTABLISHED) {
        return;
    }
    if (tcp->peer_has_closed) {
        hca_connection_abort(connection, HCA_ENDED_BY_RESET);
    } else if (connection->state == HCA_CONN_REQUESTED && tcp->input->len) {
        hca_connection_abort(connection, HCA_ENDED_BY_BAD_HANDSHAKE);
    }
}
