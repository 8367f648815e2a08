/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "endpoint.h"

#include <endian.h>
#include <unistd.h>

#include "../common/pattern.h"
#include "../common/util.h"
#include "channel.h"
#include "iwarp.h"

#define WANTED_INLINE 256

enum {
    CARD_DIGEST,
    CARD_MTU,
    CARD_LID,
    CARD_PREFIX,
    CARD_GUID,
    CARD_SRQS,
    CARD_QPS = CARD_SRQS + XRC_SRQS,
    CARD_WORDS = CARD_QPS + 2 * MAX_LINKS
};

static void create_shared_queues(Endpoint *endpoint)
{
    const Adapter *adapter = endpoint->adapter;
    struct ibv_srq_init_attr init = {
        .attr = { .max_wr = MAX_MESSAGES, .max_sge = endpoint->max_segments },
    };

    if (endpoint->options->transport != TRANSPORT_XRC) {
        endpoint->srqs[0] = NEED(ibv_create_srq(adapter->pd, &init));
        return;
    }
    endpoint->xrcd = adapter_open_xrcd(adapter, -1);
    for (int i = 0; i < XRC_SRQS; i++) {
        endpoint->srqs[i] = adapter_create_xrc_srq(
            adapter, endpoint->xrcd, endpoint->completions.cq, init.attr);
    }
}

static struct ibv_qp *create_sender(Endpoint *endpoint)
{
    static const enum ibv_qp_type types[] = {
        [TRANSPORT_RC] = IBV_QPT_RC,
        [TRANSPORT_UC] = IBV_QPT_UC,
        [TRANSPORT_UD] = IBV_QPT_UD,
        [TRANSPORT_XRC] = IBV_QPT_XRC_SEND,
    };
    const Options *options = endpoint->options;
    struct ibv_qp_init_attr_ex init = {
        .qp_type = types[options->transport],
        .send_cq = endpoint->completions.cq,
        .cap = { .max_send_wr = MAX_MESSAGES,
                 .max_send_sge = endpoint->max_segments },
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = endpoint->adapter->pd,
    };

    if (!endpoint->xrcd) {
        init.recv_cq = endpoint->completions.cq;
        init.srq = endpoint->srqs[0];
    }
    if (!options->srq) {
        init.cap.max_recv_wr = MAX_MESSAGES;
        init.cap.max_recv_sge = endpoint->max_segments;
    }
    if (options->wr_interface) {
        init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
        init.send_ops_flags = operations_send_flags(options->ops);
    }
    /* Verbs have no query for the inline limit: find it by trying. */
    for (; endpoint->max_inline; endpoint->max_inline /= 2) {
        struct ibv_qp_init_attr_ex attempt = init;
        struct ibv_qp *qp;

        attempt.cap.max_inline_data = endpoint->max_inline;
        qp = ibv_create_qp_ex(endpoint->adapter->context, &attempt);
        if (qp) {
            return qp;
        }
    }
    return NEED(ibv_create_qp_ex(endpoint->adapter->context, &init));
}

static void create_link(Endpoint *endpoint, Link *link)
{
    struct ibv_qp_init_attr_ex target = {
        .qp_type = IBV_QPT_XRC_RECV,
        .comp_mask = IBV_QP_INIT_ATTR_XRCD,
        .xrcd = endpoint->xrcd,
    };

    link->sender = create_sender(endpoint);
    link->receiver = link->sender;
    if (endpoint->xrcd) {
        link->receiver =
            NEED(ibv_create_qp_ex(endpoint->adapter->context, &target));
    }
}

static void send_card(const Endpoint *endpoint)
{
    const Address *address = &endpoint->adapter->address;
    uint64_t card[CARD_WORDS] = {
        [CARD_DIGEST] = options_digest(endpoint->options),
        [CARD_MTU] = endpoint->mtu,
        [CARD_LID] = address->lid,
        [CARD_PREFIX] = be64toh(address->gid.global.subnet_prefix),
        [CARD_GUID] = be64toh(address->gid.global.interface_id),
    };

    for (int i = 0; endpoint->xrcd && i < XRC_SRQS; i++) {
        uint32_t number = 0;

        MUST(ibv_get_srq_num(endpoint->srqs[i], &number));
        card[CARD_SRQS + i] = number;
    }
    for (size_t i = 0; i < endpoint->options->links; i++) {
        card[CARD_QPS + 2 * i] = endpoint->links[i].sender->qp_num;
        card[CARD_QPS + 2 * i + 1] = endpoint->links[i].receiver->qp_num;
    }
    channel_send(endpoint->channel, card, CARD_WORDS);
}

static void receive_card(Endpoint *endpoint)
{
    uint64_t card[CARD_WORDS];

    channel_receive(endpoint->channel, card, CARD_WORDS);
    if (card[CARD_DIGEST] != options_digest(endpoint->options)) {
        fail_usage(
            "the peer has other options; --help marks those that must agree");
    }
    endpoint->mtu = MIN(endpoint->mtu, card[CARD_MTU]);
    endpoint->peer.lid = card[CARD_LID];
    endpoint->peer.gid.global.subnet_prefix = htobe64(card[CARD_PREFIX]);
    endpoint->peer.gid.global.interface_id = htobe64(card[CARD_GUID]);
    for (int i = 0; i < XRC_SRQS; i++) {
        endpoint->peer_srqs[i] = card[CARD_SRQS + i];
    }
    for (size_t i = 0; i < endpoint->options->links; i++) {
        endpoint->links[i].peer_sender = card[CARD_QPS + 2 * i];
        endpoint->links[i].peer_receiver = card[CARD_QPS + 2 * i + 1];
    }
}

static Address group_of(const Endpoint *endpoint, unsigned id, unsigned link)
{
    Address group = adapter_group(endpoint->adapter, id * MAX_LINKS + link);

    if (endpoint->options->group_lid) {
        group.lid = endpoint->options->group_lid;
    }
    return group;
}

Address endpoint_address(const Endpoint *endpoint, unsigned link)
{
    return endpoint->options->multicast ? group_of(endpoint, endpoint->id, link)
                                        : endpoint->adapter->address;
}

/* Close to the top, so that the sequence numbers wrap during the run. */
static uint32_t first_psn(const Endpoint *endpoint, unsigned id, unsigned link)
{
    uint64_t random = endpoint->options->seed + (uint64_t)id * MAX_LINKS + link;

    return PSN_MASK - random_below(&random, 200);
}

static void connect_link(Endpoint *endpoint, unsigned index)
{
    const Options *options = endpoint->options;
    const Adapter *adapter = endpoint->adapter;
    Link *link = &endpoint->links[index];
    Address to = options->multicast
                     ? group_of(endpoint, endpoint->id ^ 1, index)
                     : endpoint->peer;
    struct ibv_qp_attr attr = adapter_qp_attr(
        adapter, adapter_path(adapter, &to, options->grh), link->peer_receiver);

    if (options->ack_timeout) {
        attr.timeout = options->ack_timeout;
    }
    attr.path_mtu = endpoint->mtu;
    attr.qp_access_flags = operations_remote_access(options->ops);
    attr.sq_psn = first_psn(endpoint, endpoint->id, index);
    attr.rq_psn = first_psn(endpoint, endpoint->id ^ 1, index);
    qp_bring_up(link->sender, attr, IBV_QPS_RTS);
    if (link->receiver != link->sender) {
        attr.dest_qp_num = link->peer_sender;
        qp_bring_up(link->receiver, attr, IBV_QPS_RTR);
    }
    if (options->transport == TRANSPORT_UD) {
        link->ah = NEED(ibv_create_ah(adapter->pd, &attr.ah_attr));
    }
    if (options->multicast) {
        Address group = endpoint_address(endpoint, index);

        MUST(ibv_attach_mcast(link->receiver, &group.gid, group.lid));
        link->peer_receiver = MULTICAST_QPN;
    }
}

void endpoint_connect(Endpoint *endpoint)
{
    const Options *options = endpoint->options;
    const Adapter *adapter = endpoint->adapter;
    const struct ibv_device_attr *device = &adapter->device.orig_attr;
    int segments = MIN(MIN(device->max_sge, device->max_sge_rd), MAX_SEGMENTS);

    endpoint->arena = (Arena){ .options = options,
                               .pd = adapter->pd,
                               .random = options->seed + endpoint->id };
    endpoint->max_segments =
        MAX(options->srq ? MIN(segments, device->max_srq_sge) : segments, 1);
    endpoint->max_inline = WANTED_INLINE;
    endpoint->mtu = adapter->port.active_mtu;
    while (mtu_bytes(endpoint->mtu) > options->mtu) {
        endpoint->mtu--;
    }
    completions_open(&endpoint->completions, options, adapter->context,
                     2 * MAX_MESSAGES, endpoint->id);
    if (options->srq) {
        create_shared_queues(endpoint);
    }
    for (unsigned i = 0; i < options->links; i++) {
        create_link(endpoint, &endpoint->links[i]);
    }
    send_card(endpoint);
    receive_card(endpoint);
    for (unsigned i = 0; i < options->links; i++) {
        if (adapter->context->device->transport_type == IBV_TRANSPORT_IWARP) {
            iwarp_connect(endpoint, &endpoint->links[i]);
        } else {
            connect_link(endpoint, i);
        }
    }
}

static void close_link(Endpoint *endpoint, unsigned index)
{
    Link *link = &endpoint->links[index];

    if (endpoint->options->multicast) {
        Address group = endpoint_address(endpoint, index);

        MUST(ibv_detach_mcast(link->receiver, &group.gid, group.lid));
    }
    if (link->id) {
        iwarp_disconnect(endpoint, link);
    }
    if (link->receiver != link->sender) {
        MUST(ibv_destroy_qp(link->receiver));
    }
    MUST(ibv_destroy_qp(link->sender));
    if (link->ah) {
        MUST(ibv_destroy_ah(link->ah));
    }
}

void endpoint_close(Endpoint *endpoint)
{
    /* The peer's last check counts too. */
    channel_barrier(endpoint->channel);
    close(endpoint->channel);
    for (size_t type = 0; type < ARRAY_SIZE(endpoint->windows); type++) {
        for (int i = 0; i < MAX_MESSAGES; i++) {
            if (endpoint->windows[type][i]) {
                MUST(ibv_dealloc_mw(endpoint->windows[type][i]));
            }
        }
    }
    for (unsigned i = 0; i < endpoint->options->links; i++) {
        close_link(endpoint, i);
    }
    for (int i = 0; i < XRC_SRQS && endpoint->srqs[i]; i++) {
        MUST(ibv_destroy_srq(endpoint->srqs[i]));
    }
    if (endpoint->xrcd) {
        MUST(ibv_close_xrcd(endpoint->xrcd));
    }
    completions_close(&endpoint->completions);
    arena_release(&endpoint->arena);
}
