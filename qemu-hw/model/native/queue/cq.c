/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for completion queues, and their entries. */
#include "model/native/queue/qp.h"
#include "model/native/queue/srq.h"
#include "model/native/queue/tag_matching.h"
#include "model/native/shared/state.h"

static const uint8_t opcodes[] = {
    [HCA_WORK_SEND] = HCA_WQE_SEND,
    [HCA_WORK_SEND_IMMEDIATE] = HCA_WQE_SEND_IMMEDIATE,
    [HCA_WORK_SEND_INVALIDATE] = HCA_WQE_SEND_INVALIDATE,
    [HCA_WORK_WRITE] = HCA_WQE_WRITE,
    [HCA_WORK_WRITE_IMMEDIATE] = HCA_WQE_WRITE_IMMEDIATE,
    [HCA_WORK_READ] = HCA_WQE_READ,
    [HCA_WORK_COMPARE_SWAP] = HCA_WQE_COMPARE_SWAP,
    [HCA_WORK_FETCH_ADD] = HCA_WQE_FETCH_ADD,
    [HCA_WORK_ATOMIC_WRITE] = HCA_WQE_ATOMIC_WRITE,
    [HCA_WORK_FLUSH] = HCA_WQE_FLUSH,
    [HCA_WORK_LSO] = HCA_WQE_LSO,
    [HCA_WORK_REGISTER] = HCA_WQE_REGISTER,
    [HCA_WORK_INVALIDATE] = HCA_WQE_INVALIDATE,
    [HCA_WORK_BIND] = HCA_WQE_BIND,
    [HCA_WORK_REGISTER_INTEGRITY] = HCA_WQE_REGISTER_INTEGRITY,
    [HCA_WORK_TAG_ADD] = HCA_WQE_TAG_ADD,
    [HCA_WORK_TAG_REMOVE] = HCA_WQE_TAG_REMOVE,
    [HCA_WORK_TAG_SYNC] = HCA_WQE_TAG_SYNC,
    [HCA_WORK_RECV] = HCA_CQE_RECV,
    [HCA_WORK_RECV_WRITE] = HCA_CQE_RECV_WRITE,
};

static const uint8_t statuses[] = {
    [HCA_WC_SUCCESS] = HCA_CQE_SUCCESS,
    [HCA_WC_LOCAL_LENGTH] = HCA_CQE_LOCAL_LENGTH,
    [HCA_WC_LOCAL_OPERATION] = HCA_CQE_LOCAL_OPERATION,
    [HCA_WC_LOCAL_PROTECTION] = HCA_CQE_LOCAL_PROTECTION,
    [HCA_WC_FLUSHED] = HCA_CQE_FLUSHED,
    [HCA_WC_KEY_OPERATION] = HCA_CQE_KEY_OPERATION,
    [HCA_WC_BAD_RESPONSE] = HCA_CQE_BAD_RESPONSE,
    [HCA_WC_LOCAL_ACCESS] = HCA_CQE_LOCAL_ACCESS,
    [HCA_WC_REMOTE_INVALID] = HCA_CQE_REMOTE_INVALID,
    [HCA_WC_REMOTE_ACCESS] = HCA_CQE_REMOTE_ACCESS,
    [HCA_WC_REMOTE_OPERATION] = HCA_CQE_REMOTE_OPERATION,
    [HCA_WC_RETRIES_EXCEEDED] = HCA_CQE_RETRIES_EXCEEDED,
    [HCA_WC_RNR_RETRIES_EXCEEDED] = HCA_CQE_RNR_RETRIES_EXCEEDED,
};

static const uint16_t hash_flags[] = {
    [HCA_HASHED_ADDRESSES] = HCA_CQE_HASH_L3,
    [HCA_HASHED_PORTS] = HCA_CQE_HASH_L4,
};

static struct hca_cqe encode_cqe(const HcaCompletion *completion)
{
    bool immediate = completion->trailer == HCA_TRAILER_IMMEDIATE;
    const uint8_t *smac = completion->smac.raw;
    bool invalidated = completion->trailer == HCA_TRAILER_INVALIDATE;

    return (struct hca_cqe){
        .opcode = opcodes[completion->opcode],
        .status = statuses[completion->status],
        .flags = hca_le16((completion->has_grh ? HCA_CQE_GRH : 0) |
                          (immediate ? HCA_CQE_IMMEDIATE : 0) |
                          (invalidated ? HCA_CQE_INVALIDATED : 0) |
                          hash_flags[completion->hash.kind] |
                          (completion->checksum_ok ? HCA_CQE_CHECKSUM_OK : 0) |
                          (completion->has_vlan ? HCA_CQE_VLAN : 0) |
                          (completion->solicited ? HCA_CQE_SOLICITED : 0)),
        .wqe = hca_le32(completion->cookie),
        .user_index = hca_le32(hca_completion_user_index(completion)),
        .qpn = hca_le32(completion->qp->qpn),
        .length = hca_le32(completion->length),
        .immediate = immediate ? GUINT32_TO_BE(completion->immediate) : 0,
        .invalidated_key = invalidated ? hca_le32(completion->immediate) : 0,
        .source_qpn = hca_le32(completion->source_qpn),
        .slid = hca_le16(completion->slid),
        .pkey_index = hca_le16(completion->pkey_index),
        .sl = completion->sl,
        .hash = hca_le32(completion->hash.value),
        .dlid_path_bits = completion->dlid_path_bits,
        .smac = { smac[0], smac[1], smac[2], smac[3], smac[4], smac[5] },
        .network = completion->framing,
        .vlan = hca_le16(completion->vlan),
    };
}

static bool write_entry(HcaCq *cq, const HcaCompletion *completion)
{
    HcaHost *host = hca_host_of(&cq->object);
    struct hca_cqe cqe = encode_cqe(completion);

    if (completion->tag) {
        hca_native_describe_tag(completion, &cqe);
    }
    if (cq->flags & HCA_CQ_FLAG_TIMESTAMPS) {
        cqe.timestamp = hca_le64((uint64_t)hca_host_clock(host));
    }
    return hca_native_ring_produce(host, &cq->ring, cq->producer, &cqe);
}

bool hca_native_complete(HcaObject *object, const HcaCompletion *completion)
{
    return hca_cq_complete(hca_cq(object), completion, write_entry);
}

static void create_cq(HcaCommand *command)
{
    const struct hca_create_cq *input = command->input;
    HcaCq cq = { .flags = hca_le32(input->flags) };

    hca_command_input_ends(
        command, hca_native_ring_input_length(&input->ring, sizeof(*input)));
    hca_command_reserved(command, !(cq.flags & ~HCA_ALL_CQ_FLAGS));
    if (cq.flags & HCA_CQ_FLAG_TIMESTAMPS) {
        hca_command_feature(command, HCA_FEATURE_TIMESTAMPS);
    }
    cq.page =
        hca_command_doorbell_page(command, hca_le32(input->doorbell_page));
    cq.eq = hca_command_eq(command, hca_le32(input->eq));
    cq.record = hca_command_record(command, input->record);
    if (hca_native_ring_init(&cq.ring, command, &input->ring, input->addresses,
                             &hca_host_model(command->host)->cq_limits)) {
        hca_command_return_handle(command, hca_cq_create(command, &cq));
    }
}

static HcaCq *find_cq(HcaCommand *command, __le32 handle)
{
    return hca_cq(hca_command_object(command, HCA_KIND_CQ, handle));
}

static void destroy_cq(HcaCommand *command)
{
    hca_cq_destroy_unused(command, hca_le32(hca_command_handle(command)));
}

static void resize_cq(HcaCommand *command)
{
    const struct hca_resize_ring *input = command->input;
    struct hca_resized_cq *output = command->output;
    HcaCq *cq = find_cq(command, input->handle);
    HcaRing ring = { 0 };

    if (cq && hca_command_feature(command, HCA_FEATURE_CQ_RESIZE) &&
        hca_native_ring_init_resized(&ring, command, &cq->ring,
                                     HCA_LOG_MAX_CQES) &&
        hca_command_check(command, !cq->failed && hca_cq_read_consumer(cq),
                          HCA_CMD_STAT_BAD_OBJECT_STATE) &&
        hca_command_check(command,
                          hca_cq_unconsumed(cq) <= hca_ring_entries(&ring),
                          HCA_CMD_STAT_BAD_PARAMETER) &&
        hca_ring_replace(&cq->ring, &ring, command, &cq->object)) {
        output->producer = hca_le32(cq->producer);
    }
    hca_ring_fini(&ring);
}

static void moderate_cq(HcaCommand *command)
{
    const struct hca_moderate_cq *input = command->input;
    HcaCq *cq = find_cq(command, input->handle);

    if (cq && hca_command_feature(command, HCA_FEATURE_CQ_MODERATION)) {
        hca_cq_moderate(cq, hca_le16(input->count), hca_le16(input->period_us));
    }
}

const HcaCommandType hca_cq_commands[] = {
    {
        .opcode = HCA_CMD_CREATE_CQ,
        .run = create_cq,
        .input = sizeof(struct hca_create_cq),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_create_cq, reserved) },
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_DESTROY_CQ, .run = destroy_cq, HCA_TAKES_HANDLE },
    {
        .opcode = HCA_CMD_RESIZE_CQ,
        .run = resize_cq,
        .input = sizeof(struct hca_resize_ring),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_resize_ring, reserved) },
        .output = sizeof(struct hca_resized_cq),
    },
    {
        .opcode = HCA_CMD_MODERATE_CQ,
        .run = moderate_cq,
        .input = sizeof(struct hca_moderate_cq),
    },
    { 0 },
};
