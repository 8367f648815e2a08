/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Multiplexes the functions' QP1s onto the port's, and filters what VFs send.
 */
#include "sriov/shared_gsi.h"

#include "function/function.h"
#include "sriov/alias_guid.h"
#include "sriov/cm_ids.h"

#define CLASS_COMMUNICATION 0x07
#define FIRST_CM_ATTRIBUTE 0x10

/* Offsets in a CM message. */
enum {
    CM_FIRST_ID = 24,
    CM_SECOND_ID = 28,
    REQ_SENDER_GID = 80,
    REQ_RECEIVER_GID = 96,
};

/* Where a message has the communication IDs; 0 where it has none. */
typedef struct CmMessage {
    uint8_t sender_id;
    uint8_t receiver_id;
    bool ends;
    bool has_path;
} CmMessage;

static const CmMessage cm_messages[] = {
    { CM_FIRST_ID, 0, false, true },             /* REQ */
    { CM_FIRST_ID, CM_SECOND_ID, false, false }, /* MRA */
    { CM_FIRST_ID, CM_SECOND_ID, true, false },  /* REJ */
    { CM_FIRST_ID, CM_SECOND_ID, false, false }, /* REP */
    { CM_FIRST_ID, CM_SECOND_ID, false, false }, /* RTU */
    { CM_FIRST_ID, CM_SECOND_ID, true, false },  /* DREQ */
    { CM_FIRST_ID, CM_SECOND_ID, true, false },  /* DREP */
    { CM_FIRST_ID, 0, false, false },            /* SIDR_REQ */
    { 0, CM_FIRST_ID, true, false },             /* SIDR_REP */
    { CM_FIRST_ID, CM_SECOND_ID, false, false }, /* LAP */
    { CM_FIRST_ID, CM_SECOND_ID, false, false }, /* APR */
};

static const CmMessage *cm_message(const uint8_t *mad)
{
    unsigned row = hca_get16(mad + HCA_MAD_ATTRIBUTE) - FIRST_CM_ATTRIBUTE;

    return mad[HCA_MAD_CLASS] == CLASS_COMMUNICATION &&
                   row < G_N_ELEMENTS(cm_messages)
               ? &cm_messages[row]
               : NULL;
}

static bool is_response(const uint8_t *mad)
{
    return mad[HCA_MAD_METHOD] & HCA_METHOD_RESPONSE ||
           mad[HCA_MAD_METHOD] == HCA_METHOD_TRAP_REPRESS;
}

static bool is_about_membership(const uint8_t *mad)
{
    return mad[HCA_MAD_CLASS] == HCA_CLASS_ADMINISTRATION &&
           hca_get16(mad + HCA_MAD_ATTRIBUTE) == HCA_ATTR_MEMBER_RECORD;
}

static bool admit_membership_change(HcaVport *vport, const uint8_t *mad)
{
    HcaMembership membership;

    hca_sa_membership_of(mad, &membership);
    /* A join is noted now, in case the VF is gone when the answer comes. */
    return hca_vport_has_gid(vport, &membership.member) &&
           (mad[HCA_MAD_METHOD] != HCA_METHOD_SET ||
            hca_alias_joins(vport, &membership));
}

/* A VF may not speak for another function, the port or the administrator. */
static bool admit_from_vf(HcaVport *vport, const uint8_t *mad)
{
    const CmMessage *message = cm_message(mad);
    bool changes = mad[HCA_MAD_METHOD] == HCA_METHOD_SET ||
                   mad[HCA_MAD_METHOD] == HCA_METHOD_DELETE;

    switch (mad[HCA_MAD_CLASS]) {
    case HCA_CLASS_ADMINISTRATION:
        if (changes && is_about_membership(mad)) {
            return admit_membership_change(vport, mad);
        }
        return !is_response(mad) &&
               !(changes &&
                 hca_get16(mad + HCA_MAD_ATTRIBUTE) == HCA_ATTR_GUID_RECORD);
    case HCA_CLASS_PERFORMANCE:
        return !changes;
    default:
        return !message || !message->has_path ||
               hca_vport_has_gid(vport, (const HcaGid *)(mad + REQ_SENDER_GID));
    }
}

bool hca_shared_gsi_mux(HcaVport *vport, uint8_t *mad)
{
    const HcaFunction *function = vport->function;
    const CmMessage *message = cm_message(mad);

    if (hca_is_vf(function) && !admit_from_vf(vport, mad)) {
        return false;
    }
    if (!message && !is_response(mad)) {
        mad[HCA_MAD_TRANSACTION] = function->index;
    } else if (message && message->sender_id) {
        uint8_t *id = mad + message->sender_id;

        /* The rejection of a request for which nobody listens has none. */
        if (hca_get32(id)) {
            hca_put32(id, hca_cm_id_to_wire(
                              function->adapter->cm_ids[function->pf],
                              function->index, hca_get32(id), message->ends));
        }
    }
    return true;
}

/* The PF takes what no VF claims. */
static unsigned owner_of_gid(HcaPort *port, const HcaGid *gid)
{
    for (unsigned index = 0; index <= port->adapter->config.vfs; index++) {
        const HcaVport *vport = hca_port_vport(port, index);

        if (vport && hca_vport_is_open(vport) &&
            hca_vport_has_gid(vport, gid)) {
            return index;
        }
    }
    return 0;
}

static unsigned demux_cm(HcaPort *port, const HcaPacket *packet,
                         const CmMessage *message, uint8_t *mad)
{
    HcaCmIds *ids = port->adapter->cm_ids[port->pf];
    uint32_t peer_id = hca_get32(mad + CM_FIRST_ID);
    uint32_t id = hca_get32(mad + message->receiver_id);
    unsigned owner;

    if (message->has_path) {
        owner = owner_of_gid(port, (const HcaGid *)(mad + REQ_RECEIVER_GID));
        hca_cm_note_request(ids, packet->slid, peer_id, owner);
        return owner;
    }
    if (!id) {
        return hca_cm_find_request(ids, packet->slid, peer_id);
    }
    owner = hca_cm_id_from_wire(ids, &id, message->ends);
    hca_put32(mad + message->receiver_id, id);
    return owner;
}

static void note_membership(HcaVport *vport, const uint8_t *mad)
{
    HcaMembership membership;

    hca_sa_membership_of(mad, &membership);
    if (hca_get16(mad + HCA_MAD_STATUS) ||
        !hca_vport_has_gid(vport, &membership.member)) {
        return;
    }
    /* Only the answer names a group whose GID the administrator chose. */
    if (mad[HCA_MAD_METHOD] == HCA_METHOD_GET_RESPONSE) {
        hca_alias_joins(vport, &membership);
    } else if (mad[HCA_MAD_METHOD] ==
               (HCA_METHOD_RESPONSE | HCA_METHOD_DELETE)) {
        hca_alias_left(vport, &membership);
    }
}

static HcaVport *demux_response(HcaPort *port, const HcaPacket *packet,
                                uint8_t *mad)
{
    unsigned owner = mad[HCA_MAD_TRANSACTION];
    HcaVport *vport = hca_port_vport(port, owner);

    if (owner == HCA_OWN_TRANSACTION) {
        hca_aliases_take_reply(port, packet);
    }
    mad[HCA_MAD_TRANSACTION] = 0;
    if (vport && owner && vport->function->running &&
        is_about_membership(mad)) {
        note_membership(vport, mad);
    }
    return vport;
}

HcaVport *hca_shared_gsi_demux(HcaPort *port, const HcaPacket *packet,
                               uint8_t *mad)
{
    const CmMessage *message = cm_message(mad);

    if (message && (message->has_path || message->receiver_id)) {
        return hca_port_vport(port, demux_cm(port, packet, message, mad));
    }
    if (!message && is_response(mad)) {
        return demux_response(port, packet, mad);
    }
    return hca_port_vport(
        port, packet->has_grh ? owner_of_gid(port, &packet->dgid) : 0);
}
