/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands on iWARP's listeners and connections. */
#include "transport/iwarp/rnic.h"
#include "model/common/host.h"
#include "model/native/shared/command.h"

#include <hca/iwarp.h>

#define DEFINED_CONNECT_FLAGS \
    (HCA_CONNECT_VLAN | HCA_CONNECT_REVISION_1 | HCA_CONNECT_PEER_TO_PEER)

HCA_SAME(HCA_IWARP_LISTENERS, HCA_MAX_LISTENERS);
HCA_SAME(HCA_IWARP_CONNECTIONS, HCA_MAX_CONNECTIONS);
HCA_SAME(HCA_IWARP_BACKLOG, HCA_MAX_BACKLOG);
HCA_SAME(HCA_IWARP_PRIVATE_DATA, HCA_MAX_PRIVATE_DATA);
HCA_SAME(HCA_IWARP_TIMEOUT, HCA_CONNECTION_TIMEOUT / HCA_SECOND);

HCA_SAME(HCA_CONNECTION_OPENING, HCA_CONN_OPENING);
HCA_SAME(HCA_CONNECTION_REQUESTED, HCA_CONN_REQUESTED);
HCA_SAME(HCA_CONNECTION_ESTABLISHED, HCA_CONN_ESTABLISHED);
HCA_SAME(HCA_CONNECTION_CLOSING, HCA_CONN_CLOSING);
HCA_SAME(HCA_CONNECTION_CLOSED, HCA_CONN_CLOSED);

static const uint8_t ends[] = {
    [HCA_ENDED_IN_ORDER] = HCA_END_IN_ORDER,
    [HCA_ENDED_BY_OWNER] = HCA_END_ABORTED,
    [HCA_ENDED_BY_RESET] = HCA_END_RESET,
    [HCA_ENDED_BY_TIMEOUT] = HCA_END_TIMEOUT,
    [HCA_ENDED_BY_REFUSAL] = HCA_END_REFUSED,
    [HCA_ENDED_BY_REJECTION] = HCA_END_REJECTED,
    [HCA_ENDED_BY_BAD_HANDSHAKE] = HCA_END_BAD_HANDSHAKE,
    [HCA_ENDED_BY_OWN_TERMINATE] = HCA_END_SENT_TERMINATE,
    [HCA_ENDED_BY_PEER_TERMINATE] = HCA_END_GOT_TERMINATE,
};

static HcaSocket decode_socket(const struct hca_socket *input)
{
    HcaSocket socket = { .port = hca_le16(input->port) };

    memcpy(socket.address.raw, input->address, sizeof(input->address));
    return socket;
}

static void encode_socket(struct hca_socket *output, const HcaSocket *socket)
{
    memcpy(output->address, socket->address.raw, sizeof(output->address));
    output->port = hca_le16(socket->port);
}

static HcaOffer decode_offer(const struct hca_offer *input)
{
    return (HcaOffer){
        .ird = hca_le16(input->ird),
        .ord = hca_le16(input->ord),
        .private_length = hca_le16(input->private_length),
        .private_data = input->private_data,
    };
}

static void encode_connection(struct hca_connection *output,
                              const HcaConnection *connection)
{
    const HcaMpaFrame *peer = &connection->peer;

    output->handle = hca_le32(connection->endpoint.handle);
    output->state = connection->state;
    output->end = ends[connection->ending];
    output->flags =
        (connection->was_established ? HCA_CONNECTION_WAS_ESTABLISHED : 0) |
        (peer->enhanced ? HCA_CONNECTION_HAS_DEPTHS : 0);
    output->port = (uint8_t)connection->key.port;
    encode_socket(&output->local, &connection->key.local);
    encode_socket(&output->remote, &connection->key.remote);
    if (connection->termination != HCA_TERM_NONE) {
        output->terminate = hca_le16(connection->termination);
    }
    output->peer.ird = hca_le16(peer->ird);
    output->peer.ord = hca_le16(peer->ord);
    output->peer.private_length = hca_le16(peer->private_length);
    memcpy(output->peer.private_data, peer->private_data, peer->private_length);
}

/* These give NULL on failure. */
static HcaEndpoint *find_endpoint(HcaCommand *command, __le32 handle)
{
    HcaEndpoint *endpoint = NULL;

    if (hca_command_feature(command, HCA_FEATURE_IWARP)) {
        endpoint =
            hca_endpoint_find(command->host->function.rnic, hca_le32(handle));
    }
    return hca_command_exists(command, endpoint) ? endpoint : NULL;
}

static void *find_kind(HcaCommand *command, __le32 handle, bool listens)
{
    HcaEndpoint *endpoint = find_endpoint(command, handle);

    return endpoint && hca_command_exists(command, endpoint->listens == listens)
               ? endpoint
               : NULL;
}

static HcaQp *find_qp(HcaCommand *command, __le32 handle)
{
    return (HcaQp *)hca_command_object(command, HCA_KIND_QP, handle);
}

static void start_listening(HcaCommand *command)
{
    const struct hca_listen *input = command->input;
    HcaListener params = {
        .socket = decode_socket(&input->local),
        .dual_stack = input->flags & HCA_LISTEN_DUAL_STACK,
        .traffic_class = input->traffic_class,
        .backlog = hca_le16(input->backlog),
    };
    uint32_t handle;

    if (hca_command_feature(command, HCA_FEATURE_IWARP) &&
        hca_command_reserved(command,
                             !(input->flags & ~HCA_LISTEN_DUAL_STACK)) &&
        hca_command_result(command, hca_listen(command->host->function.rnic,
                                               &params, &handle))) {
        hca_command_return_handle(command, handle);
    }
}

static void take_request(HcaCommand *command)
{
    HcaListener *listener =
        find_kind(command, hca_command_handle(command), true);
    HcaConnection *connection;

    if (listener &&
        hca_command_result(command, hca_listener_take(listener, &connection)) &&
        connection) {
        encode_connection(command->output, connection);
    }
}

static void start_connecting(HcaCommand *command)
{
    const struct hca_connect *input = command->input;
    HcaOffer offer = decode_offer(&input->offer);
    HcaRoute route = {
        .ethernet = { .tagged = input->flags & HCA_CONNECT_VLAN,
                      .tag = hca_le16(input->vlan) },
        .local = decode_socket(&input->local),
        .remote = decode_socket(&input->remote),
        .traffic_class = input->traffic_class,
        .hop_limit = input->hop_limit,
    };
    uint32_t handle;
    HcaQp *qp;

    memcpy(route.ethernet.destination.raw, input->dmac, sizeof(input->dmac));
    offer.revision = input->flags & HCA_CONNECT_REVISION_1 ? 1 : 2;
    offer.peer_to_peer = input->flags & HCA_CONNECT_PEER_TO_PEER;
    hca_command_feature(command, HCA_FEATURE_IWARP);
    hca_command_reserved(command, !(input->flags & ~DEFINED_CONNECT_FLAGS));
    qp = find_qp(command, input->qp);
    if (qp && hca_command_result(command, hca_connect(qp, input->port, &route,
                                                      &offer, &handle))) {
        hca_command_return_handle(command, handle);
    }
}

static void accept_request(HcaCommand *command)
{
    const struct hca_answer *input = command->input;
    HcaConnection *connection = find_kind(command, input->connection, false);
    HcaQp *qp = find_qp(command, input->qp);
    HcaOffer offer = decode_offer(&input->offer);

    if (qp) {
        hca_command_result(command,
                           hca_connection_accept(connection, qp, &offer));
    }
}

static void reject_request(HcaCommand *command)
{
    const struct hca_answer *input = command->input;
    HcaConnection *connection = find_kind(command, input->connection, false);
    HcaOffer offer = decode_offer(&input->offer);

    if (connection) {
        hca_command_result(command, hca_connection_reject(connection, &offer));
    }
}

static void query_connection(HcaCommand *command)
{
    HcaConnection *connection =
        find_kind(command, hca_command_handle(command), false);

    if (connection) {
        encode_connection(command->output, connection);
    }
}

static void release_endpoint(HcaCommand *command)
{
    HcaEndpoint *endpoint = find_endpoint(command, hca_command_handle(command));

    if (endpoint) {
        hca_endpoint_release(endpoint);
    }
}

const HcaCommandType hca_iwarp_commands[] = {
    {
        .opcode = HCA_CMD_LISTEN,
        .run = start_listening,
        .input = sizeof(struct hca_listen),
        .reserved = { HCA_FIELD(hca_listen, local.reserved),
                      HCA_FIELD(hca_listen, reserved) },
        .output = sizeof(struct hca_handle),
    },
    {
        .opcode = HCA_CMD_TAKE_REQUEST,
        .run = take_request,
        HCA_TAKES_HANDLE,
        .output = sizeof(struct hca_connection),
    },
    {
        .opcode = HCA_CMD_CONNECT,
        .run = start_connecting,
        .input = sizeof(struct hca_connect),
        .reserved = { HCA_FIELD(hca_connect, local.reserved),
                      HCA_FIELD(hca_connect, remote.reserved),
                      HCA_FIELD(hca_connect, reserved),
                      HCA_FIELD(hca_connect, offer.reserved) },
        .output = sizeof(struct hca_handle),
    },
    {
        .opcode = HCA_CMD_ACCEPT,
        .run = accept_request,
        .input = sizeof(struct hca_answer),
        .reserved = { HCA_FIELD(hca_answer, offer.reserved) },
    },
    {
        .opcode = HCA_CMD_REJECT,
        .run = reject_request,
        .input = sizeof(struct hca_answer),
        .reserved = { HCA_FIELD(hca_answer, qp),
                      HCA_FIELD(hca_answer, offer.reserved) },
    },
    {
        .opcode = HCA_CMD_QUERY_CONNECTION,
        .run = query_connection,
        HCA_TAKES_HANDLE,
        .output = sizeof(struct hca_connection),
    },
    {
        .opcode = HCA_CMD_RELEASE_ENDPOINT,
        .run = release_endpoint,
        HCA_TAKES_HANDLE,
    },
    { 0 },
};
