/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for QPs and their multicast groups. */
#include "model/native/queue/qp.h"

#include "model/common/snapshot.h"
#include "model/native/shared/state.h"
#include "transport/ib/multicast.h"

#include <string.h>

#define DEFINED_FLAGS \
    (HCA_QP_SIGNAL_ALL | HCA_QP_PRIVILEGED | HCA_QP_BLOCK_LOOPBACK)
#define DEFINED_ATTRIBUTES ((HCA_QP_ATTR_DEST_QPN << 1) - 1)

HCA_SAME(HCA_QP_RESET, HCA_QPS_RESET);
HCA_SAME(HCA_QP_INIT, HCA_QPS_INIT);
HCA_SAME(HCA_QP_RTR, HCA_QPS_RTR);
HCA_SAME(HCA_QP_RTS, HCA_QPS_RTS);
HCA_SAME(HCA_QP_SQD, HCA_QPS_SQD);
HCA_SAME(HCA_QP_SQE, HCA_QPS_SQE);
HCA_SAME(HCA_QP_ERROR, HCA_QPS_ERROR);

HCA_SAME(HCA_MIGRATION_MIGRATED, HCA_PATH_MIGRATED);
HCA_SAME(HCA_MIGRATION_REARM, HCA_PATH_REARM);
HCA_SAME(HCA_MIGRATION_ARMED, HCA_PATH_ARMED);

#define SAME_ATTRIBUTE(name) HCA_SAME(HCA_QP_ATTR_##name, HCA_SET_##name)
SAME_ATTRIBUTE(STATE);
SAME_ATTRIBUTE(DRAIN_EVENT);
SAME_ATTRIBUTE(ACCESS);
SAME_ATTRIBUTE(PKEY_INDEX);
SAME_ATTRIBUTE(PORT);
SAME_ATTRIBUTE(QKEY);
HCA_SAME(HCA_QP_ATTR_AV, HCA_SET_ADDRESS);
SAME_ATTRIBUTE(MTU);
SAME_ATTRIBUTE(TIMEOUT);
SAME_ATTRIBUTE(RETRIES);
SAME_ATTRIBUTE(RNR_RETRIES);
SAME_ATTRIBUTE(RECV_PSN);
SAME_ATTRIBUTE(INITIATOR_DEPTH);
SAME_ATTRIBUTE(ALTERNATE);
SAME_ATTRIBUTE(RNR_TIMER);
SAME_ATTRIBUTE(SEND_PSN);
SAME_ATTRIBUTE(RESPONDER_DEPTH);
SAME_ATTRIBUTE(MIGRATION);
SAME_ATTRIBUTE(DEST_QPN);

static const HcaQpType types[] = {
    [HCA_QP_RC] = HCA_QPT_RC,
    [HCA_QP_UC] = HCA_QPT_UC,
    [HCA_QP_UD] = HCA_QPT_UD,
    [HCA_QP_SMI] = HCA_QPT_SMI,
    [HCA_QP_GSI] = HCA_QPT_GSI,
    [HCA_QP_XRC_INITIATOR] = HCA_QPT_XRC_INITIATOR,
    [HCA_QP_XRC_TARGET] = HCA_QPT_XRC_TARGET,
    [HCA_QP_RAW] = HCA_QPT_RAW,
};

HcaFetch hca_native_take_recv(HcaQp *core, HcaRecvWork *work)
{
    return hca_native_recv_queue_take(hca_host_of(&core->object),
                                      &hca_native_qp(&core->object)->base.recv,
                                      work);
}

static bool decode_params(HcaCommand *command, HcaQpParams *params)
{
    const struct hca_create_qp *input = command->input;
    uint32_t flags = hca_le32(input->flags);

    if (!hca_command_reserved(command, !(flags & ~DEFINED_FLAGS)) ||
        !hca_command_check(command,
                           input->type && input->type < G_N_ELEMENTS(types),
                           HCA_CMD_STAT_BAD_PARAMETER)) {
        return false;
    }
    *params = (HcaQpParams){
        .type = types[input->type],
        .port = input->port,
        .pd = hca_command_optional(command, HCA_KIND_PD, input->pd),
        .xrcd = hca_command_optional(command, HCA_KIND_XRCD, input->xrcd),
        .send_cq = hca_command_optional(command, HCA_KIND_CQ, input->send_cq),
        .recv_cq = hca_command_optional(command, HCA_KIND_CQ, input->recv_cq),
        .srq =
            (HcaSrq *)hca_command_optional(command, HCA_KIND_SRQ, input->srq),
        .signal_all = flags & HCA_QP_SIGNAL_ALL,
        .privileged = flags & HCA_QP_PRIVILEGED,
        .block_loopback = flags & HCA_QP_BLOCK_LOOPBACK,
    };
    return hca_command_ok(command);
}

static void init_queues(HcaCommand *command, HcaNativeQp *qp)
{
    const struct hca_create_qp *input = command->input;
    uint32_t send_pages = hca_le32(input->send_ring.pages);

    qp->base.user_index = hca_le32(input->user_index);
    qp->record = hca_command_record(command, input->record);
    if (send_pages || input->doorbell_page) {
        qp->base.page =
            hca_command_doorbell_page(command, hca_le32(input->doorbell_page));
    }
    if (send_pages) {
        hca_native_queue_init(&qp->base.send, HCA_SENDING, command,
                              &input->send_ring, input->addresses, qp->record);
    }
    if (input->recv_ring.pages) {
        hca_native_queue_init(&qp->base.recv, HCA_RECEIVING, command,
                              &input->recv_ring, input->addresses + send_pages,
                              qp->record);
    }
}

static void create_qp(HcaCommand *command)
{
    const struct hca_create_qp *input = command->input;
    struct hca_created_qp *output = command->output;
    uint64_t length = hca_native_ring_input_length(
        &input->recv_ring,
        hca_native_ring_input_length(&input->send_ring, sizeof(*input)));
    HcaNativeQp *qp = g_new0(HcaNativeQp, 1);
    HcaQpParams params = { 0 };

    if (hca_command_input_ends(command, length) &&
        decode_params(command, &params) &&
        (params.type != HCA_QPT_SMI || hca_command_privileged(command))) {
        init_queues(command, qp);
        params.rendezvous =
            params.srq && params.srq->tags && !input->send_ring.pages;
    }
    if (hca_host_qp_add(command, &qp->base, sizeof(*qp), &params)) {
        output->handle = hca_le32(qp->base.core.object.handle);
        output->qpn = hca_le32(qp->base.core.qpn);
    }
}

static HcaNativeQp *find_qp(HcaCommand *command, __le32 handle)
{
    return hca_native_qp(hca_command_object(command, HCA_KIND_QP, handle));
}

static void destroy_qp(HcaCommand *command)
{
    HcaNativeQp *qp = find_qp(command, hca_command_handle(command));

    if (qp) {
        hca_host_qp_destroy(&qp->base.core.object);
    }
}

static bool decode_path(HcaPath *path, const struct hca_qp_path *input)
{
    path->pkey_index = hca_le16(input->pkey_index);
    path->timeout = input->timeout;
    return hca_decode_address(&path->address, &input->av) &&
           HCA_IS_ZERO(input->reserved);
}

/* Returns false if a reserved field or an undefined bit is set. */
static bool decode_attributes(HcaQpAttributes *attr,
                              const struct hca_qp_attributes *input)
{
    uint32_t access = hca_le32(input->access);

    *attr = (HcaQpAttributes){
        .state = input->state,
        .migration = input->migration,
        .port = input->port,
        .mtu = input->mtu,
        .retries = input->retries,
        .rnr_retries = input->rnr_retries,
        .rnr_timer = input->rnr_timer,
        .initiator_depth = input->initiator_depth,
        .responder_depth = input->responder_depth,
        .access = hca_decode_access(access) & ~HCA_MAY_FLUSH,
        .flush_access = hca_decode_access(access) & HCA_MAY_FLUSH,
        .qkey = hca_le32(input->qkey),
        .dest_qpn = hca_le32(input->dest_qpn),
        .send_psn = hca_le32(input->send_psn),
        .recv_psn = hca_le32(input->recv_psn),
    };
    return !(access & ~HCA_ACCESS_DEFINED) &&
           decode_path(&attr->path, &input->path) &&
           decode_path(&attr->alternate, &input->alternate);
}

static void modify_qp(HcaCommand *command)
{
    const struct hca_modify_qp *input = command->input;
    uint32_t mask = hca_le32(input->mask);
    HcaQpAttributes attr;
    HcaNativeQp *qp;

    hca_command_reserved(command,
                         decode_attributes(&attr, &input->attributes) &&
                             !(mask & ~DEFINED_ATTRIBUTES));
    qp = find_qp(command, input->handle);
    if (qp &&
        hca_command_result(command,
                           hca_qp_modify(&qp->base.core, mask, &attr)) &&
        qp->base.core.attr.state == HCA_QPS_RESET) {
        hca_host_qp_restart(&qp->base);
    }
}

static void encode_path(struct hca_qp_path *output, const HcaPath *path)
{
    hca_encode_address(&output->av, &path->address);
    output->pkey_index = hca_le16(path->pkey_index);
    output->timeout = path->timeout;
}

static void query_qp(HcaCommand *command)
{
    struct hca_qp_attributes *output = command->output;
    HcaNativeQp *qp = find_qp(command, hca_command_handle(command));
    const HcaQpAttributes *attr;

    if (!qp) {
        return;
    }
    attr = &qp->base.core.attr;
    *output = (struct hca_qp_attributes){
        .state = attr->state,
        .draining = qp->base.core.draining,
        .port = attr->port,
        .mtu = attr->mtu,
        .retries = attr->retries,
        .rnr_retries = attr->rnr_retries,
        .rnr_timer = attr->rnr_timer,
        .migration = attr->migration,
        .initiator_depth = attr->initiator_depth,
        .responder_depth = attr->responder_depth,
        .access =
            hca_le32(hca_encode_access(attr->access | attr->flush_access)),
        .qkey = hca_le32(attr->qkey),
        .dest_qpn = hca_le32(attr->dest_qpn),
        .send_psn = hca_le32(attr->send_psn),
        .recv_psn = hca_le32(attr->recv_psn),
    };
    encode_path(&output->path, &attr->path);
    encode_path(&output->alternate, &attr->alternate);
}

static void change_group(HcaCommand *command,
                         HcaResult (*change)(HcaQp *qp, const HcaGid *gid))
{
    const struct hca_multicast *input = command->input;
    HcaNativeQp *qp = find_qp(command, input->qp);
    HcaGid gid;

    if (qp) {
        memcpy(gid.raw, input->gid, sizeof(gid.raw));
        hca_command_result(command, change(&qp->base.core, &gid));
    }
}

static void attach_multicast(HcaCommand *command)
{
    change_group(command, hca_multicast_attach);
}

static void detach_multicast(HcaCommand *command)
{
    change_group(command, hca_multicast_detach);
}

const HcaCommandType hca_qp_commands[] = {
    {
        .opcode = HCA_CMD_CREATE_QP,
        .run = create_qp,
        .input = sizeof(struct hca_create_qp),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_create_qp, reserved) },
        .output = sizeof(struct hca_created_qp),
    },
    { .opcode = HCA_CMD_DESTROY_QP, .run = destroy_qp, HCA_TAKES_HANDLE },
    {
        .opcode = HCA_CMD_MODIFY_QP,
        .run = modify_qp,
        .input = sizeof(struct hca_modify_qp),
        .reserved = { HCA_FIELD(hca_modify_qp, reserved),
                      HCA_FIELD(hca_modify_qp, attributes.reserved0),
                      HCA_FIELD(hca_modify_qp, attributes.reserved1) },
    },
    {
        .opcode = HCA_CMD_QUERY_QP,
        .run = query_qp,
        HCA_TAKES_HANDLE,
        .output = sizeof(struct hca_qp_attributes),
    },
    {
        .opcode = HCA_CMD_ATTACH_MULTICAST,
        .run = attach_multicast,
        .input = sizeof(struct hca_multicast),
        .reserved = { HCA_FIELD(hca_multicast, reserved) },
    },
    {
        .opcode = HCA_CMD_DETACH_MULTICAST,
        .run = detach_multicast,
        .input = sizeof(struct hca_multicast),
        .reserved = { HCA_FIELD(hca_multicast, reserved) },
    },
    { 0 },
};

static bool add_loaded(HcaLoader *loader, void *owner)
{
    HcaHostQp *qp = owner;

    return (!qp->send.ring.pages ||
            hca_native_queue_is_valid(&qp->send, HCA_SENDING)) &&
           (!qp->recv.ring.pages ||
            hca_native_queue_is_valid(&qp->recv, HCA_RECEIVING)) &&
           (qp->core.params.type != HCA_QPT_SMI ||
            !hca_is_vf(hca_load_scope(loader))) &&
           hca_host_qp_add_loaded(loader, qp, sizeof(HcaNativeQp));
}

static const HcaStateField qp_fields[] = {
    HCA_INCLUDE(HcaNativeQp, base, hca_host_qp_fields),
    HCA_NUMBER("record", HcaNativeQp, record),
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
    return hca_host_qp_load(loader, sizeof(HcaNativeQp), qp_fields);
}

const HcaStateField hca_native_qps_fields[] = {
    HCA_COMPUTED_LIST("qps", HCA_MAX_SAVED_OBJECTS, save_qps, load_qp),
    { 0 },
};
