/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates QPs from their contexts, destroys them, and saves them. */
#include "model/cx3/queue/qp.h"

#include "function/snapshot.h"
#include "model/common/connectx/wqe.h"
#include "model/cx3/memory/icm.h"
#include "model/cx3/queue/address.h"
#include "model/cx3/queue/ring.h"
#include "queue/snapshot.h"
#include "queue/srq.h"
#include "transport/raw/raw.h"

#define LOG_SEGMENT 4
/* QP0 of both ports, and then QP1 of both. */
#define SPECIAL_QPS (2 * HCA_MAX_PORTS)

enum {
    PD = CX3_NUMBER(0x04),
    LOG_RECV_ENTRIES = CX3_BITS(0x08, 19, 4),
    LOG_RECV_SEGMENTS = CX3_BITS(0x08, 16, 3),
    LOG_SEND_ENTRIES = CX3_BITS(0x08, 11, 4),
    LOG_SEND_SEGMENTS = CX3_BITS(0x08, 8, 3),
    DOORBELL_PAGE = CX3_NUMBER(0x0c),
    NUMBER = CX3_NUMBER(0x10),
    PRIVILEGED = CX3_BITS(0x70, 11, 1),
    SEND_CQ = CX3_NUMBER(0x7c),
    OFFSET_IN_BLOCKS = CX3_BITS(0x90, 6, 6),
    XRCD = CX3_HALF(0x9a),
    RECV_CQ = CX3_NUMBER(0x9c),
    RECORD = 0xa0, /* 0 without a receive queue */
    HAS_SRQ = CX3_BITS(0xac, 24, 1),
    SRQ = CX3_NUMBER(0xac),
    RECV_COUNTER = CX3_HALF(0xb4),
    SEND_COUNTER = CX3_HALF(0xb6),
    KEEPS_VLAN = CX3_BITS(0xc0, 30, 1),
    KEEPS_FCS = CX3_BITS(0xc0, 29, 1),
    PAGES = 0xc8,
};

/* The context of RSS takes the place of the paths' ends. */
enum {
    DOES_RSS = CX3_BITS(0x00, 13, 1),
    RSS_LOG_COUNT = CX3_BITS(0x3c, 24, 4),
    RSS_FIRST = CX3_NUMBER(0x3c),
    RSS_IS_TOEPLITZ = CX3_BYTE(0x46),
    RSS_FIELDS = CX3_BYTE(0x47),
    RSS_KEY = 0x48,
};

/* An MLX QP with this MTU has Ethernet frames. */
#define RAW_MTU 7
/* The MTU and the longest message of raw packet QPs. */
#define SIZES CX3_BYTE(0x08)
#define SIZES_OF_RAW 0xff
#define MIGRATION CX3_BITS(0x00, 11, 2)

enum {
    SERVICE_RC = 0,
    SERVICE_UC = 1,
    SERVICE_UD = 3,
    SERVICE_XRC = 6,
    SERVICE_MLX = 7,
};

static const HcaRingLimits send_limits = { LOG_SEGMENT, HCA_MAX_LOG_STRIDE,
                                           CX3_LOG_MAX_WQES };
static const HcaRingLimits recv_limits = { LOG_SEGMENT, HCA_LOG_MAX_RECV_WQE,
                                           CX3_LOG_MAX_WQES };

HcaFetch hca_cx3_take_recv(HcaQp *core, HcaRecvWork *work)
{
    HcaWorkQueue *queue = &hca_host_qp(&core->object)->recv;

    return hca_connectx_fetch_recv(hca_host_of(&core->object), queue,
                                   queue->consumer, NULL, 0, work);
}

static void decode_mlx_type(HcaCx3Command *command, HcaQpParams *params)
{
    uint32_t first = hca_cx3_setup(command->base.host)->special_qps;
    uint32_t place = hca_cx3_number(command) - first;

    params->type = HCA_QPT_UD;
    if (cx3_get(command->input + CX3_QP_CONTEXT, CX3_QP_MTU) == RAW_MTU) {
        params->type = HCA_QPT_RAW;
    } else if (first && place < SPECIAL_QPS) {
        params->type = place < HCA_MAX_PORTS ? HCA_QPT_SMI : HCA_QPT_GSI;
        params->port = (uint8_t)(place % HCA_MAX_PORTS + 1);
        hca_command_privileged(&command->base);
    }
}

static void decode_type(HcaCx3Command *command, const uint8_t *context,
                        HcaQpParams *params)
{
    switch (cx3_get(context, CX3_QP_SERVICE_TYPE)) {
    case SERVICE_RC:
        params->type = HCA_QPT_RC;
        break;
    case SERVICE_UC:
        params->type = HCA_QPT_UC;
        break;
    case SERVICE_UD:
        params->type = HCA_QPT_UD;
        break;
    case SERVICE_XRC:
        params->type =
            cx3_get(context, XRCD) ? HCA_QPT_XRC_TARGET : HCA_QPT_XRC_INITIATOR;
        break;
    case SERVICE_MLX:
        decode_mlx_type(command, params);
        break;
    default:
        hca_cx3_valid(command, false);
    }
}

uint8_t hca_cx3_service_type(const HcaCx3Qp *qp)
{
    static const uint8_t types[HCA_QP_TYPES] = {
        [HCA_QPT_RC] = SERVICE_RC,
        [HCA_QPT_UC] = SERVICE_UC,
        [HCA_QPT_UD] = SERVICE_UD,
        [HCA_QPT_XRC_INITIATOR] = SERVICE_XRC,
        [HCA_QPT_XRC_TARGET] = SERVICE_XRC,
        [HCA_QPT_RAW] = SERVICE_MLX,
    };

    return qp->builds_headers ? SERVICE_MLX : types[qp->base.core.params.type];
}

static HcaObject *find(HcaCx3Command *command, HcaKind kind, unsigned field)
{
    return hca_command_find(&command->base, kind,
                            cx3_get(command->input + CX3_QP_CONTEXT, field));
}

static uint32_t bytes_of(const HcaRing *ring)
{
    return hca_ring_entries(ring) << ring->log_stride;
}

/* mlx4_ib gives its own a migration state, and mlx4_en does not. */
static bool is_of_interface(const uint8_t *context)
{
    return cx3_get(context, SIZES) == SIZES_OF_RAW &&
           !cx3_get(context, MIGRATION);
}

/* The QPs that mlx4_en sends on name a record, and have no room for a ring. */
static bool has_recv_queue(const uint8_t *context, HcaQpType type)
{
    return hca_get64(context + RECORD) && type != HCA_QPT_XRC_INITIATOR &&
           (!is_of_interface(context) || cx3_get(context, LOG_RECV_ENTRIES));
}

static void decode_rss(HcaCx3Command *command, HcaQpType type, HcaCx3Rss *rss)
{
    const uint8_t *context = command->input + CX3_QP_CONTEXT;

    rss->first = cx3_get(context, RSS_FIRST);
    rss->log_count = (uint8_t)cx3_get(context, RSS_LOG_COUNT);
    rss->fields = (uint8_t)cx3_get(context, RSS_FIELDS);
    memcpy(rss->key, context + RSS_KEY, sizeof(rss->key));
    hca_cx3_valid(command, type == HCA_QPT_RAW && rss->first &&
                               rss->log_count <= CX3_LOG_MAX_RSS &&
                               cx3_get(context, RSS_IS_TOEPLITZ) == 1);
}

/* Both rings lie in one buffer, and the one with longer entries comes first. */
static void init_queues(HcaCx3Command *command, HcaHostQp *qp,
                        HcaQpParams *params)
{
    const uint8_t *context = command->input + CX3_QP_CONTEXT;
    HcaCx3Placement of_send = { context + PAGES,
                                cx3_get(context, OFFSET_IN_BLOCKS) * CX3_BLOCK,
                                0 };
    HcaCx3Placement of_recv = of_send;
    HcaRing *send = &qp->send.ring;
    HcaRing *recv = &qp->recv.ring;

    send->log_entries = (uint8_t)cx3_get(context, LOG_SEND_ENTRIES);
    send->log_stride =
        (uint8_t)(cx3_get(context, LOG_SEND_SEGMENTS) + LOG_SEGMENT);
    params->send_cq = find(command, HCA_KIND_CQ, SEND_CQ);
    if (cx3_get(context, HAS_SRQ)) {
        params->srq = (HcaSrq *)find(command, HCA_KIND_SRQ, SRQ);
        params->recv_cq = find(command, HCA_KIND_CQ, RECV_CQ);
    } else if (has_recv_queue(context, params->type)) {
        recv->log_entries = (uint8_t)cx3_get(context, LOG_RECV_ENTRIES);
        recv->log_stride =
            (uint8_t)(cx3_get(context, LOG_RECV_SEGMENTS) + LOG_SEGMENT);
        if (recv->log_stride > send->log_stride) {
            of_send.skipped = bytes_of(recv);
        } else {
            of_recv.skipped = bytes_of(send);
        }
        params->recv_cq = find(command, HCA_KIND_CQ, RECV_CQ);
        qp->recv.producer_address = hca_get64(context + RECORD);
        hca_cx3_ring_init(recv, command, &of_recv, &recv_limits);
    }
    hca_cx3_ring_init(send, command, &of_send, &send_limits);
    qp->page = hca_doorbell_page_claim(&command->base,
                                       cx3_get(context, DOORBELL_PAGE));
}

/* The bits above the table's size are part of the number on the wire. */
static void claim_number(HcaCx3Command *command)
{
    HcaHost *host = command->base.host;
    uint32_t number = hca_cx3_number(command);

    if (hca_cx3_check_entry(command, CX3_QP_TABLE,
                            number %
                                hca_cx3_table_entries(host, CX3_QP_TABLE)) &&
        hca_cx3_claim_number(command, HCA_KIND_QP, number)) {
        hca_cx3_valid(command, hca_table_set_next_handle(
                                   &host->function.adapter->qps, number));
    }
}

static void drop_unused(HcaHost *host, const HcaQpParams *params,
                        HcaDoorbellPage *page)
{
    hca_cx3_drop_domain(params->pd);
    hca_cx3_drop_domain(params->xrcd);
    hca_doorbell_page_drop_unused(host, page);
}

HcaCx3Qp *hca_cx3_qp_create(HcaCx3Command *command)
{
    const uint8_t *context = command->input + CX3_QP_CONTEXT;
    HcaQpParams params = { .privileged = cx3_get(context, PRIVILEGED) ||
                                         is_of_interface(context) };
    HcaCx3Qp *qp = g_new0(HcaCx3Qp, 1);
    HcaDoorbellPage *page;

    decode_type(command, context, &params);
    qp->builds_headers = cx3_get(context, CX3_QP_SERVICE_TYPE) == SERVICE_MLX &&
                         params.type != HCA_QPT_RAW;
    qp->counter = CX3_COUNTERS - 1;
    if (params.type == HCA_QPT_XRC_TARGET) {
        params.xrcd =
            hca_cx3_domain(command, HCA_KIND_XRCD, cx3_get(context, XRCD));
    } else {
        params.pd = hca_cx3_domain(command, HCA_KIND_PD, cx3_get(context, PD));
    }
    if (cx3_get(context, DOES_RSS)) {
        decode_rss(command, params.type, &qp->rss);
    } else if (params.type != HCA_QPT_XRC_TARGET) {
        init_queues(command, &qp->base, &params);
    }
    page = qp->base.page;
    claim_number(command);
    if (!hca_host_qp_add(&command->base, &qp->base, sizeof(*qp), &params)) {
        drop_unused(command->base.host, &params, page);
        return NULL;
    }
    if (params.type == HCA_QPT_RAW) {
        hca_raw_set_strip_vlan(&qp->base.core, !cx3_get(context, KEEPS_VLAN));
        hca_raw_qp(&qp->base.core)->keeps_fcs = cx3_get(context, KEEPS_FCS);
    }
    return qp;
}

void hca_cx3_qp_destroy(HcaCx3Qp *qp)
{
    HcaHost *host = hca_host_of(&qp->base.core.object);
    HcaQpParams params = qp->base.core.params;
    HcaDoorbellPage *page = qp->base.page;

    hca_host_qp_destroy(&qp->base.core.object);
    drop_unused(host, &params, page);
}

void hca_cx3_qp_set_counter(HcaCx3Qp *qp, unsigned counter)
{
    HcaCx3Setup *setup = hca_cx3_setup(hca_host_of(&qp->base.core.object));

    qp->counter = (uint8_t)MIN(counter, CX3_COUNTERS - 1);
    qp->base.core.meter = &setup->counters[qp->counter];
}

static uint32_t handle_of(const HcaObject *object)
{
    return object ? object->handle : 0;
}

void hca_cx3_qp_describe(const HcaCx3Qp *qp, uint8_t *context)
{
    const HcaQp *core = &qp->base.core;
    const HcaQpParams *params = &core->params;

    cx3_put(context, CX3_QP_SERVICE_TYPE, hca_cx3_service_type(qp));
    cx3_put(context, NUMBER, core->object.handle);
    cx3_put(context, PD, handle_of(params->pd));
    cx3_put(context, PRIVILEGED, params->privileged);
    cx3_put(context, SEND_CQ, handle_of(params->send_cq));
    cx3_put(context, RECV_CQ, handle_of(params->recv_cq));
    cx3_put(context, HAS_SRQ, params->srq != NULL);
    cx3_put(context, SRQ, params->srq ? params->srq->object.handle : 0);
    cx3_put(context, RECV_COUNTER, qp->base.recv.consumer);
    cx3_put(context, SEND_COUNTER, core->sq.next_cookie);
    cx3_put(context + CX3_QP_PATH, CX3_PATH_COUNTER, qp->counter);
}

static bool has_type_of_card(const HcaCx3Qp *qp)
{
    switch (qp->base.core.params.type) {
    case HCA_QPT_UD:
        return true;
    case HCA_QPT_SMI:
    case HCA_QPT_GSI:
        return qp->builds_headers;
    case HCA_QPT_RC:
    case HCA_QPT_UC:
    case HCA_QPT_XRC_INITIATOR:
    case HCA_QPT_XRC_TARGET:
    case HCA_QPT_RAW:
        return !qp->builds_headers;
    default:
        return false;
    }
}

static bool add_loaded(HcaLoader *loader, void *owner)
{
    HcaCx3Qp *qp = owner;
    HcaHostQp *base = &qp->base;

    if (!has_type_of_card(qp) ||
        (base->send.ring.pages
             ? !hca_work_queue_is_valid(&base->send, &send_limits)
             : base->page != NULL) ||
        (base->recv.ring.pages &&
         !hca_work_queue_is_valid(&base->recv, &recv_limits)) ||
        !hca_host_qp_add_loaded(loader, base, sizeof(*qp))) {
        return false;
    }
    hca_cx3_qp_set_counter(qp, qp->counter);
    return true;
}

/* The card knows no QP in RESET. */
static bool has_port(HcaLoader *loader, void *owner)
{
    return ((HcaCx3Qp *)owner)->base.core.attr.port;
}

static const HcaStateField rss_fields[] = {
    HCA_UP_TO("first", HcaCx3Rss, first, HCA_HANDLE_MASK),
    HCA_UP_TO("log_count", HcaCx3Rss, log_count, CX3_LOG_MAX_RSS),
    HCA_NUMBER("fields", HcaCx3Rss, fields),
    HCA_ARRAY("key", HcaCx3Rss, key),
    { 0 },
};

static const HcaStateField qp_fields[] = {
    HCA_INCLUDE(HcaCx3Qp, base, hca_host_qp_fields),
    HCA_NUMBER("builds_headers", HcaCx3Qp, builds_headers),
    HCA_NUMBER("has_own_gid", HcaCx3Qp, has_own_gid),
    HCA_NUMBER("gid_index", HcaCx3Qp, gid_index),
    HCA_NUMBER("mac_index", HcaCx3Qp, mac_index),
    HCA_NUMBER("counter", HcaCx3Qp, counter),
    HCA_RECORD("rss", HcaCx3Qp, rss, rss_fields),
    HCA_POST_LOAD(add_loaded),
    HCA_INCLUDE(HcaHostQp, core, hca_qp_fields),
    HCA_POST_LOAD(has_port),
    { 0 },
};

static void save_qps(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_QP, qp_fields);
}

static bool load_qp(HcaLoader *loader, void *owner)
{
    return hca_host_qp_load(loader, sizeof(HcaCx3Qp), qp_fields);
}

const HcaStateField hca_cx3_qps_fields[] = {
    HCA_COMPUTED_LIST("qps", HCA_MAX_SAVED_OBJECTS, save_qps, load_qp),
    { 0 },
};
