/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that create and destroy QPs, and attach them to groups. */
#include "model/cx4/queue/qp.h"

#include "model/common/snapshot.h"
#include "model/cx4/shared/owner.h"
#include "transport/ib/multicast.h"

#define SEND_RECORD 4 /* behind the receive queue's count */
#define IPOIB_OFFLOADS 1
#define OFFLOADS_RENDEZVOUS 1
#define LOG_PLAIN_ATOMIC 3

/* In the context. */
enum {
    OFFLOAD_TYPE = CX4_FIELD(0x018, 4),
    SIGNATURES = CX4_FIELD(0x020, 1),
    BLOCK_LOOPBACK = CX4_FIELD(0x021, 1),
    PD = CX4_FIELD(0x028, 24),
    LOG_RECV_ENTRIES = CX4_FIELD(0x049, 4),
    LOG_RECV_SEGMENTS = CX4_FIELD(0x04d, 3),
    NO_SEND_QUEUE = CX4_FIELD(0x050, 1),
    LOG_SEND_ENTRIES = CX4_FIELD(0x051, 4),
    OFFLOAD_MODE = CX4_FIELD(0x05c, 4),
    DOORBELL_PAGE = CX4_FIELD(0x068, 24),
    USER_INDEX = CX4_FIELD(0x088, 24),

    PRIVILEGED = CX4_FIELD(0x394, 1),
    SEND_CQ = CX4_FIELD(0x3e8, 24),

    CROSS_CHANNEL = CX4_FIELD(0x49d, 3),
    XRCD = CX4_FIELD(0x4c8, 24),
    RECV_CQ = CX4_FIELD(0x4e8, 24),

    RECV_TYPE = CX4_FIELD(0x565, 3),
    SRQ = CX4_FIELD(0x568, 24),
    ANSWERS_IN_CQE = CX4_FIELD(0x630, 8),
    RECEIVES_IN_CQE = CX4_FIELD(0x638, 8),
};

/* Their values. Each step allows 32 more bytes. */
enum {
    IN_CQE_STEP = 32,
    ANSWERS_UP_TO_32 = 0x11,
    ANSWERS_UP_TO_64 = 0x22,
    RECEIVES_UP_TO_64 = 2,
};

static const HcaCx4BufferLayout layout = {
    .log_page_size = CX4_WITHIN(CX4_QP_CONTEXT, CX4_FIELD(0x0a3, 5)),
    .page_offset = CX4_WITHIN(CX4_QP_CONTEXT, CX4_FIELD(0x494, 6)),
    .record = CX4_WITHIN(CX4_QP_CONTEXT, CX4_FIELD(0x500, 64)),
    .in_umem = CX4_FIELD(0x860, 1),
    .umem = CX4_FIELD(0x840, 32),
    .umem_offset = CX4_FIELD(0x800, 64),
    .record_in_umem = CX4_WITHIN(CX4_QP_CONTEXT, CX4_FIELD(0x683, 1)),
    .record_umem = CX4_WITHIN(CX4_QP_CONTEXT, CX4_FIELD(0x720, 32)),
};

enum {
    RECV_OWN = 0,
    RECV_SHARED = 1,
    RECV_NONE = 3,
};

/* XRC's two ends have one code. The first row that fits counts. */
static const struct {
    uint8_t code;
    HcaQpType type;
} service_types[] = {
    { 0x0, HCA_QPT_RC },         { 0x1, HCA_QPT_UC },
    { 0x2, HCA_QPT_UD },         { 0x3, HCA_QPT_XRC_INITIATOR },
    { 0x3, HCA_QPT_XRC_TARGET }, { 0x5, HCA_QPT_DC_INITIATOR },
    { 0x7, HCA_QPT_SMI },        { 0x8, HCA_QPT_GSI },
    { 0xc, HCA_QPT_LOCAL },
};

uint8_t hca_cx4_service_type(const HcaQp *qp)
{
    for (size_t i = 0; i < G_N_ELEMENTS(service_types); i++) {
        if (service_types[i].type == qp->params.type) {
            return service_types[i].code;
        }
    }
    return UINT8_MAX;
}

HcaFetch hca_cx4_take_recv(HcaQp *core, HcaRecvWork *work)
{
    HcaCx4Qp *qp = hca_cx4_qp(&core->object);
    HcaHost *host = hca_host_of(&core->object);
    HcaWorkQueue *queue = &qp->base.recv;

    return qp->strides.log_size
               ? hca_cx4_take_strides(host, queue, &qp->strides, work)
               : hca_connectx_fetch_recv(host, queue, queue->consumer, NULL, 0,
                                         work);
}

HcaCx4Qp *hca_cx4_command_qp(HcaCommand *command, HcaCx4Role role,
                             uint32_t number)
{
    HcaCx4Qp *qp = hca_cx4_find_qp(&command->host->function, number);

    return hca_command_exists(command, qp && qp->role == role) && qp &&
                   hca_command_owns(command, qp->base.core.object.owner)
               ? qp
               : NULL;
}

void hca_cx4_init_send_queue(HcaCx4Qp *qp, HcaCommand *command,
                             const HcaCx4Buffer *buffer, uint64_t skipped,
                             unsigned log_entries, uint32_t doorbell_page)
{
    qp->base.page = hca_command_doorbell_page(command, doorbell_page);
    qp->base.send.producer_address = buffer->record + SEND_RECORD;
    hca_cx4_ring_init(&qp->base.send.ring, command, buffer, skipped,
                      log_entries, hca_cx4_send_limits.min_log_stride,
                      &hca_cx4_send_limits);
}

void hca_cx4_init_recv_queue(HcaCx4Qp *qp, HcaCommand *command,
                             const HcaCx4Buffer *buffer, unsigned log_entries,
                             unsigned log_stride)
{
    qp->base.recv.producer_address = buffer->record;
    hca_cx4_ring_init(&qp->base.recv.ring, command, buffer, 0, log_entries,
                      log_stride, &hca_cx4_recv_limits);
}

bool hca_cx4_qp_add(HcaCommand *command, HcaCx4Qp *qp, HcaQpParams *params,
                    const uint32_t *umems)
{
    if (!hca_host_qp_add(command, &qp->base, sizeof(*qp), params)) {
        return false;
    }
    hca_cx4_set_owner(command, &qp->base.core.object, umems);
    return true;
}

void hca_cx4_qp_destroy(HcaCommand *command, HcaCx4Qp *qp)
{
    if (qp && hca_cx4_release_owner(command, &qp->base.core.object)) {
        hca_host_qp_destroy(&qp->base.core.object);
    }
}

uint8_t hca_cx4_decode_received_in_cqe(HcaCommand *command, unsigned code)
{
    return hca_cx4_in_range(command, code <= RECEIVES_UP_TO_64, "cs_res")
               ? (uint8_t)(code * IN_CQE_STEP)
               : 0;
}

uint16_t hca_cx4_decode_atomic_mode(HcaCommand *command, unsigned mode)
{
    if (mode <= LOG_PLAIN_ATOMIC) {
        return 0;
    }
    return hca_cx4_supported(
               command,
               1U << mode <= HCA_MAX_ATOMIC &&
                   hca_cx4_offers(command->host, HCA_FEATURE_LARGE_ATOMICS),
               "atomic_mode")
               ? (uint16_t)(1U << mode)
               : 0;
}

static uint8_t decode_answered_in_cqe(HcaCommand *command, unsigned code)
{
    return hca_cx4_in_range(command,
                            !code || code == ANSWERS_UP_TO_32 ||
                                code == ANSWERS_UP_TO_64,
                            "cs_req")
               ? (uint8_t)(code / ANSWERS_UP_TO_32 * IN_CQE_STEP)
               : 0;
}

static HcaQpType decode_type(HcaCommand *command, const uint8_t *context)
{
    for (size_t i = 0; i < G_N_ELEMENTS(service_types); i++) {
        HcaQpType type = service_types[i].type;

        if (service_types[i].code == cx4_get(context, CX4_SERVICE_TYPE) &&
            (type != HCA_QPT_XRC_INITIATOR ||
             !cx4_get(context, NO_SEND_QUEUE))) {
            hca_cx4_supported(command,
                              type != HCA_QPT_DC_INITIATOR ||
                                  !hca_cx4_is_ethernet(command->host),
                              "st");
            hca_cx4_driver_only(command,
                                type == HCA_QPT_SMI || type == HCA_QPT_GSI ||
                                    type == HCA_QPT_LOCAL,
                                "st");
            return type;
        }
    }
    hca_cx4_supported(command, false, "st");
    return HCA_QPT_RC;
}

static HcaObject *find_in_context(HcaCommand *command, HcaKind kind,
                                  unsigned field)
{
    return hca_command_find(
        command, kind, cx4_get(hca_cx4_input(command, CX4_QP_CONTEXT), field));
}

/* For the other service types, the QP context's rq_type means nothing. */
static bool context_has_recv_type(HcaQpType type)
{
    return type == HCA_QPT_RC || type == HCA_QPT_UC || type == HCA_QPT_UD ||
           type == HCA_QPT_SMI || type == HCA_QPT_GSI;
}

/* Drivers name a CQ, an SRQ and an XRCD even where none is used. */
static void init_queues(HcaCommand *command, HcaCx4Qp *qp,
                        const HcaCx4Buffer *buffer, HcaQpParams *params)
{
    const uint8_t *context = hca_cx4_input(command, CX4_QP_CONTEXT);
    bool receives = context_has_recv_type(params->type);
    unsigned recv_type = receives ? cx4_get(context, RECV_TYPE) : RECV_NONE;
    unsigned log_entries = cx4_get(context, LOG_RECV_ENTRIES);
    unsigned log_stride = cx4_get(context, LOG_RECV_SEGMENTS) + CX4_LOG_SEGMENT;

    if (recv_type == RECV_OWN) {
        hca_cx4_init_recv_queue(qp, command, buffer, log_entries, log_stride);
    } else if (recv_type == RECV_SHARED) {
        params->srq = (HcaSrq *)find_in_context(command, HCA_KIND_SRQ, SRQ);
    } else {
        hca_cx4_supported(command, recv_type == RECV_NONE, "rq_type");
    }
    if (recv_type != RECV_NONE) {
        params->recv_cq = find_in_context(command, HCA_KIND_CQ, RECV_CQ);
    }
    if (!cx4_get(context, NO_SEND_QUEUE)) {
        params->send_cq = find_in_context(command, HCA_KIND_CQ, SEND_CQ);
        hca_cx4_init_send_queue(qp, command, buffer,
                                (uint64_t)hca_work_queue_depth(&qp->base.recv)
                                    << log_stride,
                                cx4_get(context, LOG_SEND_ENTRIES),
                                cx4_get(context, DOORBELL_PAGE));
    }
}

static void create_qp(HcaCommand *command)
{
    const uint8_t *context = hca_cx4_input(command, CX4_QP_CONTEXT);
    unsigned offloads = cx4_get(context, OFFLOAD_MODE);
    HcaCx4Buffer buffer = hca_cx4_decode_buffer(command, &layout);
    HcaCx4Qp *qp = g_new0(HcaCx4Qp, 1);
    HcaQpParams params = {
        .type = decode_type(command, context),
        .port = hca_cx4_decode_port(command->host, 1),
        .privileged = cx4_get(context, PRIVILEGED),
        .block_loopback = cx4_get(context, BLOCK_LOOPBACK),
        .rendezvous = cx4_get(context, OFFLOAD_TYPE),
    };

    hca_cx4_supported(
        command,
        !params.rendezvous ||
            (cx4_get(context, OFFLOAD_TYPE) == OFFLOADS_RENDEZVOUS &&
             hca_cx4_offers(command->host, HCA_FEATURE_TAG_MATCHING)),
        "offload_type");
    hca_cx4_supported(command, !cx4_get(context, SIGNATURES), "wq_signature");
    hca_cx4_supported(command, !cx4_get(context, CROSS_CHANNEL),
                      "cd_master or cd_slave");
    hca_cx4_supported(command, offloads <= IPOIB_OFFLOADS,
                      "ulp_stateless_offload_mode");
    /* Such a QP can give a key any pages. */
    hca_cx4_driver_only(command, params.privileged, "fre");
    qp->received_in_cqe = hca_cx4_decode_received_in_cqe(
        command, cx4_get(context, RECEIVES_IN_CQE));
    qp->answered_in_cqe =
        decode_answered_in_cqe(command, cx4_get(context, ANSWERS_IN_CQE));
    qp->base.user_index = cx4_get(context, USER_INDEX);
    qp->has_offloads = offloads && params.type == HCA_QPT_UD;
    if (params.type == HCA_QPT_XRC_TARGET) {
        params.xrcd = find_in_context(command, HCA_KIND_XRCD, XRCD);
    } else if (params.type != HCA_QPT_LOCAL) {
        params.pd = find_in_context(command, HCA_KIND_PD, PD);
    }
    init_queues(command, qp, &buffer, &params);
    hca_cx4_qp_add(command, qp, &params, buffer.umems);
}

static HcaCx4Qp *find_qp(HcaCommand *command)
{
    return hca_cx4_command_qp(command, CX4_ROLE_QP, hca_cx4_number(command));
}

static void destroy_qp(HcaCommand *command)
{
    HcaCx4Qp *qp = find_qp(command);
    bool is_qp1 = qp && qp->base.core.params.type == HCA_QPT_GSI;

    hca_cx4_qp_destroy(command, qp);
    /* mlx5_ib unloads, and may load again. */
    if (is_qp1 && hca_command_ok(command)) {
        hca_cx4_port_events_reset(command->host);
    }
}

/*
 * Linux counts a group once for each LID that it is joined under, and keeps a
 * QP for ever that cannot leave one. So leaving twice is no error.
 */
static void change_group(HcaCommand *command)
{
    HcaCx4Qp *qp = find_qp(command);
    HcaGid gid;

    memcpy(&gid, hca_cx4_input(command, CX4_HEADER), sizeof(gid));
    if (qp && command->opcode == CX4_ATTACH_TO_MCG) {
        HcaResult result = hca_multicast_attach(&qp->base.core, &gid);

        hca_cx4_in_range(command, result != HCA_BAD_PARAMETER,
                         "multicast_gid or the QP's st");
        hca_command_result(command, result);
    } else if (qp) {
        hca_multicast_detach(&qp->base.core, &gid);
    }
}

const HcaCx4Command hca_cx4_qp_commands[] = {
    { CX4_USER_RUNS(CREATE_QP, create_qp), .input = CX4_PAGE_LIST,
      CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DESTROY_QP, destroy_qp), CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(ATTACH_TO_MCG, change_group),
      .input = CX4_HEADER + sizeof(HcaGid) },
    { CX4_USER_RUNS(DETACH_FROM_MCG, change_group),
      .input = CX4_HEADER + sizeof(HcaGid) },
    { 0 },
};

static bool type_matches_role(const HcaCx4Qp *qp)
{
    const HcaQpParams *params = &qp->base.core.params;

    if (qp->strides.log_size && qp->role != CX4_ROLE_RQ) {
        return false;
    }
    switch (qp->role) {
    case CX4_ROLE_QP:
        return hca_cx4_service_type(&qp->base.core) != UINT8_MAX;
    case CX4_ROLE_RQ:
    case CX4_ROLE_SQ:
        return params->type == HCA_QPT_RAW || params->type == HCA_QPT_LOCAL;
    default:
        return qp->role == CX4_ROLE_DCT && params->type == HCA_QPT_DC_TARGET;
    }
}

static bool add_loaded(HcaLoader *loader, void *owner)
{
    HcaHostQp *qp = owner;

    return type_matches_role(owner) &&
           (qp->send.ring.pages
                ? hca_cx4_queue_is_valid(&qp->send, &hca_cx4_send_limits)
                : !qp->page) &&
           (!qp->recv.ring.pages ||
            hca_cx4_queue_is_valid(&qp->recv, &hca_cx4_recv_limits)) &&
           hca_host_qp_add_loaded(loader, qp, sizeof(HcaCx4Qp));
}

static const HcaStateField qp_fields[] = {
    HCA_INCLUDE(HcaCx4Qp, base, hca_host_qp_fields),
    HCA_UP_TO("role", HcaCx4Qp, role, CX4_ROLE_DCT),
    HCA_NUMBER("tis", HcaCx4Qp, tis),
    HCA_NUMBER("transport_domain", HcaCx4Qp, transport_domain),
    HCA_UP_TO("rate_limit", HcaCx4Qp, rate_limit, CX4_RATE_LIMITS - 1),
    HCA_UP_TO("received_in_cqe", HcaCx4Qp, received_in_cqe,
              HCA_MAX_COMPLETION_DATA),
    HCA_UP_TO("answered_in_cqe", HcaCx4Qp, answered_in_cqe,
              HCA_MAX_COMPLETION_DATA),
    HCA_NUMBER("has_offloads", HcaCx4Qp, has_offloads),
    HCA_NUMBER("send_record_is_stale", HcaCx4Qp, send_record_is_stale),
    HCA_RECORD("strides", HcaCx4Qp, strides, hca_cx4_strides_fields),
    HCA_POST_LOAD(add_loaded),
    HCA_INCLUDE(HcaHostQp, core, hca_qp_fields),
    { 0 },
};

static void save_qps(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_QP, qp_fields);
}

static bool load_qp(HcaLoader *loader, void *owner)
{
    return hca_host_qp_load(loader, sizeof(HcaCx4Qp), qp_fields);
}

const HcaStateField hca_cx4_qps_fields[] = {
    HCA_COMPUTED_LIST("qps", HCA_MAX_SAVED_OBJECTS, save_qps, load_qp),
    { 0 },
};
