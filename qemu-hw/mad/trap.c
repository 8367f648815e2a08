/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Traps to the subnet manager, which repeat until it represses them. */
#include "mad/port.h"

#include <string.h>

/* The specification's unit of timeouts, in nanoseconds. */
#define TIMEOUT_UNIT 4096LL
/* Keeps a tiny SubnetTimeOut from flooding the subnet manager with traps. */
#define SHORTEST_INTERVAL (100 * HCA_MS)

/* Offsets in a Notice. */
enum {
    NOTICE_TYPE = 0,
    NOTICE_PRODUCER = 1,
    NOTICE_NUMBER = 4,
    NOTICE_ISSUER = 6,
    NOTICE_LID = 12, /* of the port that changed, or of the offender */

    LINK_STATE_LID = 10,

    CHANGE_HAS_FLAGS = 15,
    CHANGE_CAPABILITIES = 16,
    CHANGE_FLAGS = 20,

    IMAGE_GUID = 16,

    MKEY_DR_SLID = 14,
    MKEY_METHOD = 16,
    MKEY_ATTRIBUTE = 18,
    MKEY_MODIFIER = 20,
    MKEY_KEY = 24,
    MKEY_HOPS = 33,
    MKEY_RETURN_PATH = 34,

    KEY_DLID = 14,
    KEY_KEY = 16,
    KEY_SL = 20,
    KEY_SOURCE_QP = 21,
    KEY_DEST_QP = 25,
    KEY_SGID = 28,
    KEY_DGID = 44,
};

#define GENERIC 0x80
#define URGENT 1
#define SECURITY 2
#define INFORMATIONAL 4
#define DESCRIPTION_CHANGED 1
#define HOPS_DIRECTED 0x80
#define HOPS_TRUNCATED 0x40
#define RETURN_PATH_BYTES (HCA_SMP_DATA_BYTES - MKEY_RETURN_PATH)

static const struct {
    uint16_t number;
    uint8_t type;
} kinds[HCA_TRAP_KINDS] = {
    [HCA_TRAP_LOCAL_CHANGE] = { 144, INFORMATIONAL },
    [HCA_TRAP_SYSTEM_IMAGE] = { 145, INFORMATIONAL },
    [HCA_TRAP_BAD_MKEY] = { 256, SECURITY },
    [HCA_TRAP_BAD_PKEY] = { 257, SECURITY },
    [HCA_TRAP_BAD_QKEY] = { 258, SECURITY },
    [HCA_TRAP_LINK_STATE] = { 128, URGENT },
};

static void set_timer(HcaNodePort *port)
{
    HcaMachine *machine = port->node->machine;
    int64_t next = INT64_MAX;

    for (unsigned i = 0; i < HCA_TRAP_KINDS; i++) {
        if (port->traps[i].transaction) {
            next = MIN(next, port->traps[i].not_before);
        }
    }
    if (next == INT64_MAX) {
        machine->timer_cancel(port->trap_timer);
    } else {
        machine->timer_set(port->trap_timer, MAX(next, hca_now(machine)));
    }
}

static void send_trap(HcaNodePort *port, const HcaTrap *trap)
{
    uint8_t mad[HCA_MAD_BYTES] = {
        [HCA_MAD_BASE_VERSION] = HCA_MAD_VERSION,
        [HCA_MAD_CLASS] = HCA_CLASS_SUBNET,
        [HCA_MAD_CLASS_VERSION] = HCA_MAD_VERSION,
        [HCA_MAD_METHOD] = HCA_METHOD_TRAP,
    };

    hca_put64(mad + HCA_MAD_TRANSACTION, trap->transaction);
    hca_put16(mad + HCA_MAD_ATTRIBUTE, HCA_ATTR_NOTICE);
    hca_put64(mad + HCA_SMP_MKEY, port->mkey);
    memcpy(mad + HCA_MAD_DATA, trap->notice, sizeof(trap->notice));
    hca_put16(mad + HCA_MAD_DATA + NOTICE_ISSUER, port->lid);
    hca_port_send_smp(port, mad, port->sm_lid);
}

void hca_traps_send_due(void *opaque)
{
    HcaNodePort *port = opaque;
    int64_t now = hca_now(port->node->machine);

    for (unsigned i = 0; i < HCA_TRAP_KINDS; i++) {
        HcaTrap *trap = &port->traps[i];

        if (trap->transaction && trap->not_before <= now) {
            trap->not_before = now + MAX(TIMEOUT_UNIT << port->subnet_timeout,
                                         SHORTEST_INTERVAL);
            send_trap(port, trap);
        }
    }
    set_timer(port);
}

/*
 * Returns the notice for the caller to complete: it leaves later, from the
 * timer, so that a trap can be raised in the middle of another packet.
 */
static uint8_t *raise_trap(HcaNodePort *port, HcaTrapKind kind, uint16_t lid)
{
    HcaTrap *trap = &port->traps[kind];

    memset(trap->notice, 0, sizeof(trap->notice));
    trap->notice[NOTICE_TYPE] = GENERIC | kinds[kind].type;
    hca_put24(trap->notice + NOTICE_PRODUCER, port->node->type);
    hca_put16(trap->notice + NOTICE_NUMBER, kinds[kind].number);
    hca_put16(trap->notice + NOTICE_LID, lid);
    if (port->state != HCA_PORT_DOWN && port->lid && port->sm_lid) {
        trap->transaction = ++port->node->last_transaction;
        set_timer(port);
    }
    return trap->notice;
}

void hca_trap_repress(HcaNodePort *port, uint64_t transaction)
{
    for (unsigned i = 0; i < HCA_TRAP_KINDS; i++) {
        /* The upper half belongs to the sender's MAD layer, which may set it.
         */
        if ((uint32_t)port->traps[i].transaction == (uint32_t)transaction) {
            port->traps[i].transaction = 0;
        }
    }
    set_timer(port);
}

void hca_traps_forget(HcaNodePort *port)
{
    memset(port->traps, 0, sizeof(port->traps));
    set_timer(port);
}

void hca_trap_local_change(HcaNodePort *port, bool description_changed)
{
    const HcaTrap *earlier = &port->traps[HCA_TRAP_LOCAL_CHANGE];
    bool unheard = earlier->transaction && earlier->notice[CHANGE_HAS_FLAGS];
    uint8_t *notice = raise_trap(port, HCA_TRAP_LOCAL_CHANGE, port->lid);

    hca_put32(notice + CHANGE_CAPABILITIES, port->capability_mask);
    if (description_changed || unheard) {
        notice[CHANGE_HAS_FLAGS] = 1;
        hca_put16(notice + CHANGE_FLAGS, DESCRIPTION_CHANGED);
    }
}

void hca_trap_link_state(HcaNodePort *port0)
{
    hca_put16(raise_trap(port0, HCA_TRAP_LINK_STATE, 0) + LINK_STATE_LID,
              port0->lid);
}

void hca_trap_system_image(HcaNodePort *port)
{
    uint8_t *notice = raise_trap(port, HCA_TRAP_SYSTEM_IMAGE, port->lid);

    hca_put64(notice + IMAGE_GUID, port->node->system_image_guid);
}

void hca_trap_bad_mkey(HcaNodePort *port, const HcaMadRequest *request)
{
    uint8_t *notice = raise_trap(port, HCA_TRAP_BAD_MKEY, request->slid);
    const uint8_t *smp = request->mad;
    unsigned hops = MIN(smp[HCA_SMP_HOP_COUNT], RETURN_PATH_BYTES - 1);

    notice[MKEY_METHOD] = smp[HCA_MAD_METHOD];
    hca_put16(notice + MKEY_ATTRIBUTE, hca_get16(smp + HCA_MAD_ATTRIBUTE));
    hca_put32(notice + MKEY_MODIFIER, hca_mad_modifier(request));
    hca_put64(notice + MKEY_KEY, hca_get64(smp + HCA_SMP_MKEY));
    if (smp[HCA_MAD_CLASS] == HCA_CLASS_DIRECTED) {
        hca_put16(notice + MKEY_DR_SLID, hca_get16(smp + HCA_SMP_DR_SLID));
        notice[MKEY_HOPS] =
            (uint8_t)(HOPS_DIRECTED | hops |
                      (hops < smp[HCA_SMP_HOP_COUNT] ? HOPS_TRUNCATED : 0));
        memcpy(notice + MKEY_RETURN_PATH, smp + HCA_SMP_RETURN_PATH, hops + 1);
    }
}

static void raise_bad_key(HcaNodePort *port, HcaTrapKind kind,
                          const HcaPacket *packet, uint32_t key)
{
    uint8_t *notice = raise_trap(port, kind, packet->slid);

    hca_put16(notice + KEY_DLID, packet->dlid);
    hca_put32(notice + KEY_KEY, key);
    notice[KEY_SL] = (uint8_t)(packet->sl << 4);
    hca_put24(notice + KEY_SOURCE_QP, packet->source_qpn);
    hca_put24(notice + KEY_DEST_QP, packet->dest_qpn);
    if (packet->has_grh) {
        memcpy(notice + KEY_SGID, &packet->sgid, sizeof(HcaGid));
        memcpy(notice + KEY_DGID, &packet->dgid, sizeof(HcaGid));
    }
}

void hca_port_bad_pkey(HcaNodePort *port, const HcaPacket *packet)
{
    hca_count_violation(&port->pkey_violations);
    raise_bad_key(port, HCA_TRAP_BAD_PKEY, packet, packet->pkey);
}

void hca_port_bad_qkey(HcaNodePort *port, const HcaPacket *packet)
{
    hca_count_violation(&port->qkey_violations);
    raise_bad_key(port, HCA_TRAP_BAD_QKEY, packet, packet->qkey);
}
