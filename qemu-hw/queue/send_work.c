/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks send requests, gathers their payloads, and executes the local ones. */
#include "queue/send_work.h"

#include "memory/access.h"
#include "memory/mutable_key.h"
#include "queue/strict_hooks.h"
#include "queue/tag_list.h"

#include <string.h>

#define WITH(feature) (1ULL << HCA_FEATURE_##feature)
#define INVALIDATION (WITH(FAST_REGISTRATION) | WITH(WINDOWS))
#define ALL_PLACEMENTS 3

static const HcaWorkKind kinds[] = {
    [HCA_WORK_SEND] = { .operation = HCA_OP_SEND },
    [HCA_WORK_SEND_IMMEDIATE] = { .operation = HCA_OP_SEND,
                                  .trailer = HCA_TRAILER_IMMEDIATE },
    [HCA_WORK_SEND_INVALIDATE] = { .features = INVALIDATION,
                                   .operation = HCA_OP_SEND,
                                   .trailer = HCA_TRAILER_INVALIDATE },
    [HCA_WORK_WRITE] = { .operation = HCA_OP_WRITE },
    [HCA_WORK_WRITE_IMMEDIATE] = { .operation = HCA_OP_WRITE,
                                   .trailer = HCA_TRAILER_IMMEDIATE },
    [HCA_WORK_READ] = { .flow = HCA_DATA_IN, .operation = HCA_OP_READ },
    [HCA_WORK_COMPARE_SWAP] = { .features = WITH(ATOMICS),
                                .flow = HCA_DATA_IN,
                                .operation = HCA_OP_COMPARE_SWAP,
                                .fixed_length = 8 },
    [HCA_WORK_FETCH_ADD] = { .features = WITH(ATOMICS),
                             .flow = HCA_DATA_IN,
                             .operation = HCA_OP_FETCH_ADD,
                             .fixed_length = 8 },
    [HCA_WORK_ATOMIC_WRITE] = { .features = WITH(ATOMIC_WRITE),
                                .operation = HCA_OP_ATOMIC_WRITE,
                                .fixed_length = 8 },
    [HCA_WORK_FLUSH] = { .features = WITH(FLUSH),
                         .flow = HCA_DATA_NONE,
                         .operation = HCA_OP_FLUSH },
    [HCA_WORK_LSO] = { .features = WITH(LSO), .operation = HCA_OP_SEND },
    [HCA_WORK_REGISTER] = { .features = WITH(FAST_REGISTRATION),
                            .flow = HCA_LOCAL,
                            .privileged = true },
    [HCA_WORK_REGISTER_INTEGRITY] = { .features = WITH(INTEGRITY),
                                      .flow = HCA_LOCAL,
                                      .privileged = true },
    [HCA_WORK_INVALIDATE] = { .features = INVALIDATION, .flow = HCA_LOCAL },
    [HCA_WORK_BIND] = { .features = WITH(WINDOWS), .flow = HCA_LOCAL },
    [HCA_WORK_MASKED_COMPARE_SWAP] = { .features = WITH(MASKED_ATOMICS),
                                       .flow = HCA_DATA_IN,
                                       .operation = HCA_OP_COMPARE_SWAP,
                                       .masked = true },
    [HCA_WORK_MASKED_FETCH_ADD] = { .features = WITH(MASKED_ATOMICS),
                                    .flow = HCA_DATA_IN,
                                    .operation = HCA_OP_FETCH_ADD,
                                    .masked = true },
    [HCA_WORK_NOP] = { .flow = HCA_LOCAL },
    [HCA_WORK_SET_PSV] = { .features = WITH(INTEGRITY), .flow = HCA_LOCAL },
    [HCA_WORK_TAG_ADD] = { .features = WITH(TAG_MATCHING), .flow = HCA_LOCAL },
    [HCA_WORK_TAG_REMOVE] = { .features = WITH(TAG_MATCHING),
                              .flow = HCA_LOCAL },
    [HCA_WORK_TAG_SYNC] = { .features = WITH(TAG_MATCHING), .flow = HCA_LOCAL },
};

const HcaWorkKind *hca_work_kind(HcaWorkOpcode opcode)
{
    return &kinds[opcode];
}

uint64_t hca_work_length(const HcaSendWork *work)
{
    return work->inline_length + hca_scatter_length(&work->data);
}

uint32_t hca_work_fixed_length(const HcaSendWork *work)
{
    const HcaWorkKind *kind = hca_work_kind(work->opcode);

    return kind->masked ? work->remote.masked_size : kind->fixed_length;
}

uint32_t hca_work_operands_length(const HcaSendWork *work)
{
    const HcaWorkKind *kind = hca_work_kind(work->opcode);

    return kind->masked ? hca_large_operands_length(kind->operation,
                                                    work->remote.masked_size)
                        : 0;
}

static bool is_offered(HcaQp *qp, const HcaSendWork *work)
{
    const HcaWorkKind *kind = hca_work_kind(work->opcode);
    HcaAdapter *adapter = hca_qp_adapter(qp);

    return qp->info->opcodes & 1U << work->opcode &&
           (!kind->features || kind->features & adapter->config.features) &&
           (!kind->privileged || qp->params.privileged) &&
           (!work->checksum ||
            (qp->info->offloads &&
             hca_has_feature(adapter, HCA_FEATURE_CHECKSUM)));
}

static bool is_well_formed(HcaQp *qp, const HcaSendWork *work)
{
    const HcaConfig *config = &hca_qp_adapter(qp)->config;
    HcaDataFlow flow = hca_work_kind(work->opcode)->flow;
    /* Headers and an atomic write's value do not count as such. */
    bool inline_is_limited = work->opcode != HCA_WORK_LSO &&
                             work->opcode != HCA_WORK_ATOMIC_WRITE &&
                             !qp->params.rendezvous;

    if (work->opcode == HCA_WORK_FLUSH &&
        (!work->remote.flush_placement ||
         work->remote.flush_placement & ~ALL_PLACEMENTS)) {
        return false;
    }
    return work->data.count <= (flow <= HCA_DATA_IN ? config->max_sges : 0) &&
           (flow == HCA_DATA_OUT || !work->inline_length) &&
           (!inline_is_limited || work->inline_length <= config->max_inline);
}

HcaWorkStatus hca_work_check(HcaQp *qp, const HcaSendWork *work)
{
    uint32_t fixed_length = hca_work_fixed_length(work);
    uint64_t length = hca_work_length(work);

    if (!is_offered(qp, work) || !is_well_formed(qp, work)) {
        return HCA_WC_LOCAL_OPERATION;
    }
    if (fixed_length ? length != fixed_length : length > HCA_MAX_MESSAGE) {
        return HCA_WC_LOCAL_LENGTH;
    }
    if (hca_work_operands_length(work) &&
        HCA_MASKED_PAYLOAD + hca_work_operands_length(work) > hca_qp_mtu(qp)) {
        return HCA_WC_LOCAL_LENGTH;
    }
    if (hca_work_kind(work->opcode)->flow == HCA_LOCAL ||
        !qp->info->check_send) {
        return HCA_WC_SUCCESS;
    }
    return qp->info->check_send(qp, work);
}

uint32_t hca_work_packets(HcaQp *qp, const HcaSendWork *work)
{
    uint32_t length = (uint32_t)hca_work_length(work);

    if (hca_work_kind(work->opcode)->flow == HCA_LOCAL) {
        return 0;
    }
    if (work->opcode == HCA_WORK_LSO) {
        return hca_packets_in(length - work->inline_length, work->datagram.mss);
    }
    return hca_qp_has_peer_qp(qp) ? hca_packets_in(length, hca_qp_mtu(qp)) : 1;
}

bool hca_work_gather(HcaQp *qp, const HcaSendWork *work, uint32_t offset,
                     uint8_t *data, uint32_t length, HcaPageMiss *miss)
{
    uint32_t copied = 0;

    if (offset < work->inline_length) {
        copied = MIN(length, work->inline_length - offset);
        memcpy(data, work->inline_data + offset, copied);
    }
    if (copied == length) {
        return true;
    }
    offset += copied - work->inline_length;
    if (!hca_qp_end_access(qp, HCA_REQUESTER,
                           hca_scatter_read(qp->params.pd, &work->data, offset,
                                            data + copied, length - copied,
                                            miss))) {
        return false;
    }
    HCA_TELL_STRICT(gathered, qp, offset, data + copied, length - copied);
    return true;
}

uint64_t hca_work_longest_packet(const HcaSendWork *work)
{
    uint64_t length = hca_work_length(work);

    return work->opcode == HCA_WORK_LSO && length <= HCA_MAX_LARGE_SEND
               ? MIN(length, work->inline_length + work->datagram.mss)
               : length;
}

uint32_t hca_work_packet_length(const HcaRequest *request,
                                const HcaSendWork *work, uint32_t index)
{
    uint32_t mss = work->datagram.mss;

    return work->opcode == HCA_WORK_LSO
               ? MIN(request->length - index * mss, work->inline_length + mss)
               : request->length;
}

bool hca_work_build_packet(HcaQp *qp, const HcaRequest *request,
                           const HcaSendWork *work, HcaCarrier carrier,
                           uint32_t index, uint8_t *packet, HcaPageMiss *miss)
{
    uint32_t length = hca_work_packet_length(request, work, index);
    uint32_t header = work->inline_length;
    uint32_t offset = index * work->datagram.mss;

    if (work->opcode != HCA_WORK_LSO) {
        if (!hca_work_gather(qp, work, 0, packet, length, miss)) {
            return false;
        }
        if (work->checksum) {
            hca_offload_fill_checksums(carrier, packet, length);
        }
        return true;
    }
    memcpy(packet, work->inline_data, header);
    if (!hca_work_gather(qp, work, header + offset, packet + header,
                         length - header, miss)) {
        return false;
    }
    hca_offload_finish_segment(carrier, packet, header, length, offset, index,
                               index + 1 == request->packets);
    return true;
}

uint32_t hca_work_key_entries(const HcaSendWork *work)
{
    if (work->update) {
        return work->update->count;
    }
    return work->opcode == HCA_WORK_REGISTER ? work->mapping.page_count : 0;
}

HcaWorkStatus hca_work_execute_local(HcaQp *qp, const HcaSendWork *work)
{
    bool done;

    if (hca_work_is_tag_operation(work->opcode)) {
        return hca_tags_operate(qp, work) ? HCA_WC_SUCCESS
                                          : HCA_WC_LOCAL_OPERATION;
    }
    if (work->update) {
        HCA_TELL_STRICT(updating_key, qp, work->key);
        done = hca_key_update_by(&qp->key_user, work->key, work->update);
    } else if (work->opcode == HCA_WORK_NOP ||
               work->opcode == HCA_WORK_SET_PSV) {
        done = true; /* no key has that PSV */
    } else if (work->opcode == HCA_WORK_REGISTER) {
        done = hca_key_register(&qp->key_user, work->key, &work->mapping);
    } else if (work->opcode == HCA_WORK_REGISTER_INTEGRITY) {
        done = hca_key_register_integrity(&qp->key_user, work->key,
                                          work->integrity);
    } else if (work->opcode == HCA_WORK_BIND) {
        done = hca_key_bind(&qp->key_user, work->key, &work->binding);
    } else {
        done =
            hca_key_invalidate(&qp->key_user, qp->params.pd, work->key, false);
    }
    return done ? HCA_WC_SUCCESS : HCA_WC_KEY_OPERATION;
}
