/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Connects DC initiators, and gives each one a responder at its target. */
#include "transport/ib/dc.h"

#include "fault/error_log.h"
#include "queue/snapshot.h"
#include "transport/ib/egress.h"
#include "transport/ib/qp.h"

#include <inttypes.h>
#include <string.h>

/* A connection that is silent for so long may lose its responder. */
#define LIFETIME (10 * HCA_SECOND)
/* So many serials before a responder's own are of connections that ended. */
#define STALE_SERIALS 0x10000

void hca_dc_drop_responders(HcaQp *target)
{
    HcaQp *responder;

    while ((responder = g_queue_pop_head(&hca_ib_qp(target)->dc.responders))) {
        hca_qp_enter_reset(responder);
        g_free(responder);
    }
}

void hca_dc_reset(HcaQp *qp)
{
    hca_dc_drop_responders(qp);
    hca_ib_qp(qp)->dc = (HcaDc){ 0 };
}

HcaWorkStatus hca_dc_check(HcaQp *initiator, const HcaSendWork *work)
{
    return hca_address_is_valid(initiator->object.function,
                                initiator->attr.port,
                                &work->datagram.address) &&
                   work->datagram.qpn <= HCA_QPN_MASK
               ? HCA_WC_SUCCESS
               : HCA_WC_LOCAL_OPERATION;
}

static bool is_connected_to(const HcaQp *initiator, const HcaSendWork *work)
{
    const HcaAddress *now = &initiator->attr.path.address;
    const HcaAddress *next = &work->datagram.address;

    return hca_ib_qp(initiator)->dc.open &&
           initiator->attr.dest_qpn == work->datagram.qpn &&
           hca_ib_qp(initiator)->dc.key == work->datagram.dc_key &&
           now->dlid == next->dlid && now->sl == next->sl &&
           now->source_path_bits == next->source_path_bits &&
           now->has_grh == next->has_grh &&
           hca_gids_equal(&now->dgid, &next->dgid);
}

void hca_dc_disconnect(HcaQp *initiator)
{
    HcaOutgoing out;

    hca_outgoing_to_peer(initiator, &out);
    out.packet.opcode.operation = HCA_OP_DISCONNECT;
    out.packet.psn = initiator->sq.current_psn;
    if (hca_outgoing_reserve(initiator, &out)) {
        hca_outgoing_send(initiator, &out);
        hca_ib_qp(initiator)->dc.open = false;
    }
}

bool hca_dc_connect(HcaQp *initiator, const HcaSendWork *work)
{
    HcaSendQueue *sq = &initiator->sq;

    if (is_connected_to(initiator, work)) {
        return true;
    }
    if (sq->oldest != sq->current) {
        return false;
    }
    if (hca_ib_qp(initiator)->dc.open) {
        hca_dc_disconnect(initiator);
    }
    initiator->attr.path.address = work->datagram.address;
    initiator->attr.path.address.port = initiator->attr.port;
    initiator->attr.dest_qpn = work->datagram.qpn;
    hca_ib_qp(initiator)->dc = (HcaDc){
        .key = work->datagram.dc_key,
        .open = true,
        .serial = ++hca_qp_adapter(initiator)->last_dc_serial,
        .first_psn = sq->current_psn,
    };
    hca_ib_qp(initiator)->retry.link_mark = 0;
    return true;
}

static HcaQp *add_responder(HcaQp *target)
{
    HcaQp *responder = g_new0(HcaQp, 1);

    hca_qp_init_child(responder, target);
    g_queue_push_tail(&hca_ib_qp(target)->dc.responders, responder);
    return responder;
}

static bool is_recent(const HcaQp *responder, int64_t now)
{
    return now - hca_ib_qp(responder)->dc.heard_at < LIFETIME;
}

static HcaQp *find_responder(HcaQp *target, const HcaPacket *packet)
{
    for (GList *link = hca_ib_qp(target)->dc.responders.head; link;
         link = link->next) {
        HcaQp *responder = link->data;

        if (responder->attr.dest_qpn == packet->source_qpn &&
            responder->attr.path.address.dlid == packet->slid) {
            return responder;
        }
    }
    return NULL;
}

/* A closed responder still detects duplicates, so it is reused last. */
static HcaQp *spare_responder(HcaQp *target, int64_t now)
{
    HcaQp *oldest = NULL;

    if (hca_ib_qp(target)->dc.responders.length < HCA_DC_RESPONDERS) {
        return add_responder(target);
    }
    for (GList *link = hca_ib_qp(target)->dc.responders.head; link;
         link = link->next) {
        HcaQp *responder = link->data;

        if ((!hca_ib_qp(responder)->dc.open || !is_recent(responder, now)) &&
            (!oldest || hca_ib_qp(responder)->dc.heard_at <
                            hca_ib_qp(oldest)->dc.heard_at)) {
            oldest = responder;
        }
    }
    return oldest;
}

static uint8_t gid_index_of(const HcaVport *vport, const HcaGid *gid)
{
    for (unsigned index = hca_vport_gids(vport); --index;) {
        HcaGid own;

        hca_vport_gid(vport, index, &own);
        if (hca_gids_equal(&own, gid)) {
            return (uint8_t)index;
        }
    }
    return 0;
}

static void open_connection(HcaQp *responder, const HcaPacket *packet)
{
    HcaQp *target = responder->parent;

    hca_qp_count(target, HCA_STAT_DC_CONNECTS);
    hca_qp_enter_reset(responder);
    responder->attr = target->attr;
    responder->attr.dest_qpn = packet->source_qpn;
    responder->attr.recv_psn = packet->dc_first_psn;
    responder->attr.path.address = (HcaAddress){
        .port = target->attr.port,
        .sl = packet->sl,
        .source_path_bits = (uint8_t)packet->dlid,
        .dlid = packet->slid,
        .has_grh = packet->has_grh,
        .sgid_index = gid_index_of(hca_qp_vport(target), &packet->dgid),
        .traffic_class = packet->traffic_class,
        .hop_limit = UINT8_MAX,
        .flow_label = packet->flow_label,
        .dgid = packet->sgid,
    };
    responder->statistic_set = target->statistic_set;
    responder->last_error = 0;
    hca_ib_qp(responder)->dc.open = true;
    hca_ib_qp(responder)->dc.serial = packet->dc_serial;
}

/* NULL if the packet is stale, or all responders are busy. */
static HcaQp *responder_for(HcaQp *target, const HcaPacket *packet, int64_t now)
{
    HcaQp *responder = find_responder(target, packet);
    uint32_t age =
        responder ? hca_ib_qp(responder)->dc.serial - packet->dc_serial : 0;

    if (responder && !age) {
        return responder;
    }
    if (packet->opcode.operation == HCA_OP_DISCONNECT ||
        (responder && age < STALE_SERIALS && is_recent(responder, now))) {
        return NULL;
    }
    responder = responder ? responder : spare_responder(target, now);
    if (responder) {
        open_connection(responder, packet);
    }
    return responder;
}

bool hca_dc_receive(HcaQp *target, const HcaPacket *packet)
{
    int64_t now = hca_now(hca_qp_adapter(target)->machine);
    HcaQp *responder = responder_for(target, packet, now);

    if (!responder || !hca_qp_is_receiving(responder) || responder->cq_failed) {
        return false;
    }
    hca_ib_qp(responder)->dc.heard_at = now;
    if (packet->opcode.operation == HCA_OP_DISCONNECT) {
        hca_ib_qp(responder)->dc.open = false;
    } else if (packet->dc_key == hca_ib_qp(target)->dc.key) {
        hca_responder_receive(responder, packet);
    } else {
        hca_blame(target->object.function,
                  "the initiator's DC key 0x%" PRIx64 " is not the target's",
                  packet->dc_key);
        hca_responder_refuse(responder, HCA_ACCESS_DENIED);
    }
    hca_ib_qp(responder)->dc.open &= hca_qp_is_receiving(responder);
    return true;
}

static void save_responders(HcaSaver *saver, void *owner)
{
    for (GList *link = ((HcaDc *)owner)->responders.head; link;
         link = link->next) {
        hca_save_next(saver);
        hca_save_fields(saver, hca_qp_fields, link->data);
    }
}

static bool load_responder(HcaLoader *loader, void *owner)
{
    HcaQp *target = hca_qp_of_ib(HCA_CONTAINER(owner, HcaIbQp, dc));

    return target->params.type == HCA_QPT_DC_TARGET && !target->parent &&
           hca_qp_is_receiving(target) &&
           hca_load_fields(loader, hca_qp_fields, add_responder(target));
}

static bool check_connection(HcaLoader *loader, void *owner)
{
    const HcaQp *qp = hca_qp_of_ib(HCA_CONTAINER(owner, HcaIbQp, dc));

    return !hca_ib_qp(qp)->dc.open ||
           (hca_qp_is_dc(qp) && qp->attr.path.address.port);
}

const HcaStateField hca_dc_fields[] = {
    HCA_NUMBER("key", HcaDc, key),
    HCA_NUMBER("open", HcaDc, open),
    HCA_NUMBER("serial", HcaDc, serial),
    HCA_UP_TO("first_psn", HcaDc, first_psn, HCA_PSN_MASK),
    HCA_TIME("heard_at", HcaDc, heard_at),
    HCA_POST_LOAD(check_connection),
    HCA_LIST("responders", HcaDc, responders, HCA_DC_RESPONDERS,
             save_responders, load_responder),

    { 0 },
};
