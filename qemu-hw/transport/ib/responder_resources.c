/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Executes reads, atomics and flushes, and sends responses and ACKs in order.
 */
#include "transport/ib/responder_resources.h"

#include "base/bytes.h"
#include "base/shared_memory.h"
#include "memory/access.h"
#include "sched/scheduler.h"
#include "strict/transport.h"
#include "transport/ib/egress.h"
#include "transport/ib/qp.h"
#include "transport/ib/responder.h"
#include "wire/atomic.h"

#include <inttypes.h>
#include <string.h>

#define ATOMIC_SIZE 8
#define PLACEMENT_GLOBAL 1
#define PLACEMENT_PERSISTENT 2
#define SELECT_WHOLE_REGION 1

typedef HcaVerdict Executor(HcaQp *qp, HcaObject *pd, const HcaPacket *packet,
                            HcaResponderResource *answer, HcaPageMiss *miss);

static HcaVerdict refuse_form(HcaQp *qp, const char *operation)
{
    return HCA_INVALID(qp,
                       "this adapter does not offer the peer's %s in that form",
                       operation);
}

/* Only checks: the data is fetched as it is sent. */
static HcaVerdict execute_read(HcaQp *qp, HcaObject *pd,
                               const HcaPacket *packet,
                               HcaResponderResource *answer, HcaPageMiss *miss)
{
    HcaMemoryCursor place;

    if (hca_responder_check_rights(qp, HCA_MAY_READ) != HCA_ACCEPTED) {
        return HCA_INVALID_REQUEST;
    }
    if (packet->dma_length > HCA_MAX_MESSAGE) {
        return HCA_INVALID(
            qp, "the peer's read of %u bytes is longer than a message may be",
            packet->dma_length);
    }
    answer->length = packet->dma_length;
    answer->packets = hca_packets_in(answer->length, hca_qp_mtu(qp));
    return !answer->length || hca_check_rkey(&qp->key_user, pd, packet->rkey,
                                             packet->address, answer->length,
                                             HCA_MAY_READ, &place)
               ? HCA_ACCEPTED
               : HCA_ACCESS_DENIED;
}

static HcaVerdict find_word(HcaQp *qp, HcaObject *pd, const HcaPacket *packet,
                            HcaFeature feature, unsigned access, uint32_t size,
                            HcaMemoryCursor *place)
{
    if (!hca_has_feature(hca_qp_adapter(qp), feature)) {
        return refuse_form(qp, "atomic");
    }
    if (hca_responder_check_rights(qp, access) != HCA_ACCEPTED) {
        return HCA_INVALID_REQUEST;
    }
    if (packet->address % size) {
        return HCA_INVALID(
            qp, "the peer's atomic at 0x%" PRIx64 " is not aligned to %u bytes",
            packet->address, size);
    }
    return hca_check_rkey(&qp->key_user, pd, packet->rkey, packet->address,
                          size, access, place)
               ? HCA_ACCEPTED
               : HCA_ACCESS_DENIED;
}

/* A plain atomic is a masked one with the masks that change nothing. */
typedef struct Masks {
    uint64_t swap;
    uint64_t compare;
    uint64_t field_tops;
    uint32_t size;
} Masks;

static bool read_masks(const HcaPacket *packet, Masks *masks)
{
    *masks = (Masks){ UINT64_MAX, UINT64_MAX, 0, ATOMIC_SIZE };
    if (!packet->opcode.masked) {
        return true;
    }
    if (packet->length != HCA_MASKED_PAYLOAD) {
        return false;
    }
    masks->swap = masks->field_tops =
        hca_get64(packet->payload + HCA_MASKED_SWAP_MASK);
    masks->compare = hca_get64(packet->payload + HCA_MASKED_COMPARE_MASK);
    masks->size = hca_get32(packet->payload + HCA_MASKED_SIZE);
    return masks->size == sizeof(uint32_t) || masks->size == sizeof(uint64_t);
}

/* It is charged to no one, being less than the rest of its QP costs. */
static void keep_large_original(HcaQp *qp, const uint64_t *words, uint32_t size)
{
    HcaResponder *responder = &hca_ib_qp(qp)->responder;
    uint8_t *kept;

    if (!responder->large_originals) {
        responder->large_originals = g_malloc0_n(HCA_MAX_READS, HCA_MAX_ATOMIC);
    }
    kept = responder->large_originals[responder->answer_count % HCA_MAX_READS];
    for (size_t i = 0; i < size / sizeof(*words); i++) {
        hca_put64(kept + i * sizeof(*words), GUINT64_FROM_LE(words[i]));
    }
}

static HcaVerdict execute_large_atomic(HcaQp *qp, HcaObject *pd,
                                       const HcaPacket *packet,
                                       HcaResponderResource *answer,
                                       HcaPageMiss *miss)
{
    HcaOperation operation = packet->opcode.operation;
    uint32_t size = hca_get32(packet->payload + HCA_MASKED_SIZE);
    uint32_t largest = (qp->parent ? qp->parent : qp)->largest_atomic;
    uint64_t old[HCA_MAX_ATOMIC / sizeof(uint64_t)];
    uint64_t new[G_N_ELEMENTS(old)];
    HcaMemoryCursor place, source;
    HcaVerdict verdict;

    if (size > largest) {
        return HCA_INVALID(
            qp,
            "the peer's atomic of %u bytes is beyond this QP's atomic mode of %u bytes",
            size, MAX(largest, ATOMIC_SIZE));
    }
    if (size & (size - 1) ||
        packet->length !=
            HCA_MASKED_PAYLOAD + hca_large_operands_length(operation, size)) {
        return refuse_form(qp, "atomic");
    }
    verdict = find_word(qp, pd, packet, HCA_FEATURE_LARGE_ATOMICS,
                        HCA_MAY_ATOMIC, size, &place);
    if (verdict != HCA_ACCEPTED) {
        return verdict;
    }
    source = place;
    if (!hca_memory_read(&source, old, size, miss) ||
        (hca_large_atomic(operation, packet->payload + HCA_MASKED_PAYLOAD, size,
                          old, new) &&
         !hca_memory_write(&place, new, size, miss))) {
        return HCA_ACCESS_DENIED;
    }
    keep_large_original(qp, old, size);
    answer->length = size;
    return HCA_ACCEPTED;
}

static HcaVerdict execute_atomic(HcaQp *qp, HcaObject *pd,
                                 const HcaPacket *packet,
                                 HcaResponderResource *answer,
                                 HcaPageMiss *miss)
{
    HcaFeature feature = packet->opcode.masked ? HCA_FEATURE_MASKED_ATOMICS
                                               : HCA_FEATURE_ATOMICS;
    uint64_t operand = packet->swap_or_add;
    uint64_t word = 0;
    HcaMemoryCursor place, source;
    HcaVerdict verdict;
    Masks masks;

    if (packet->opcode.masked && packet->length > HCA_MASKED_PAYLOAD) {
        return execute_large_atomic(qp, pd, packet, answer, miss);
    }
    if (!read_masks(packet, &masks)) {
        return refuse_form(qp, "atomic");
    }
    verdict =
        find_word(qp, pd, packet, feature, HCA_MAY_ATOMIC, masks.size, &place);
    if (verdict != HCA_ACCEPTED) {
        return verdict;
    }
    source = place;
    if (!hca_memory_read(&source, &word, masks.size, miss)) {
        return HCA_ACCESS_DENIED;
    }
    word = answer->original = GUINT64_FROM_LE(word);
    if (packet->opcode.operation == HCA_OP_FETCH_ADD) {
        word = GUINT64_TO_LE(hca_add_fields(word, operand, masks.field_tops));
    } else if (!((word ^ packet->compare) & masks.compare)) {
        word = GUINT64_TO_LE((word & ~masks.swap) | (operand & masks.swap));
    } else {
        return HCA_ACCEPTED;
    }
    return hca_memory_write(&place, &word, masks.size, miss)
               ? HCA_ACCEPTED
               : HCA_ACCESS_DENIED;
}

static HcaVerdict execute_atomic_write(HcaQp *qp, HcaObject *pd,
                                       const HcaPacket *packet,
                                       HcaResponderResource *answer,
                                       HcaPageMiss *miss)
{
    HcaMemoryCursor place;
    HcaVerdict verdict = find_word(qp, pd, packet, HCA_FEATURE_ATOMIC_WRITE,
                                   HCA_MAY_WRITE, ATOMIC_SIZE, &place);

    if (packet->length != ATOMIC_SIZE || packet->dma_length != ATOMIC_SIZE) {
        return refuse_form(qp, "atomic");
    }
    if (verdict == HCA_ACCEPTED &&
        !hca_memory_write(&place, packet->payload, ATOMIC_SIZE, miss)) {
        return HCA_ACCESS_DENIED;
    }
    return verdict;
}

/* What a FLUSH needs, of its key and of the QP. */
static unsigned flush_rights(const HcaPacket *packet)
{
    unsigned placement = packet->flush_placement;

    return (placement & PLACEMENT_GLOBAL ? HCA_MAY_FLUSH_GLOBAL : 0) |
           (placement & PLACEMENT_PERSISTENT ? HCA_MAY_FLUSH_PERSISTENT : 0);
}

/* Only checks: writes are in memory before the next packet is looked at. */
static HcaVerdict execute_flush(HcaQp *qp, HcaObject *pd,
                                const HcaPacket *packet,
                                HcaResponderResource *answer, HcaPageMiss *miss)
{
    unsigned placement = packet->flush_placement;
    unsigned access = flush_rights(packet);
    const HcaKey *key = hca_key_lookup(pd->function, packet->rkey);
    bool whole = packet->flush_selectivity == SELECT_WHOLE_REGION;
    HcaMemoryCursor place;

    if (!hca_has_feature(hca_qp_adapter(qp), HCA_FEATURE_FLUSH) || !placement ||
        placement & ~(PLACEMENT_GLOBAL | PLACEMENT_PERSISTENT) ||
        packet->flush_selectivity > SELECT_WHOLE_REGION) {
        return refuse_form(qp, "flush");
    }
    if (hca_responder_check_rights(qp, access) != HCA_ACCEPTED) {
        return HCA_INVALID_REQUEST;
    }
    return key && hca_check_rkey(&qp->key_user, pd, packet->rkey,
                                 whole ? key->iova : packet->address,
                                 whole ? 0 : packet->dma_length, access, &place)
               ? HCA_ACCEPTED
               : HCA_ACCESS_DENIED;
}

static Executor *const executors[] = {
    [HCA_OP_READ] = execute_read,
    [HCA_OP_COMPARE_SWAP] = execute_atomic,
    [HCA_OP_FETCH_ADD] = execute_atomic,
    [HCA_OP_FLUSH] = execute_flush,
    [HCA_OP_ATOMIC_WRITE] = execute_atomic_write,
};

static const HcaWorkOpcode opcodes[] = {
    [HCA_OP_READ] = HCA_WORK_READ,
    [HCA_OP_COMPARE_SWAP] = HCA_WORK_COMPARE_SWAP,
    [HCA_OP_FETCH_ADD] = HCA_WORK_FETCH_ADD,
    [HCA_OP_FLUSH] = HCA_WORK_FLUSH,
    [HCA_OP_ATOMIC_WRITE] = HCA_WORK_ATOMIC_WRITE,
};

/* Age 0 is the oldest slot, and the one that the next answer replaces. */
static HcaResponderResource *resource_at(HcaResponder *responder, unsigned age)
{
    return &responder->answers[(responder->answer_count + age) % HCA_MAX_READS];
}

/* For one more read or atomic. */
static bool has_room(HcaQp *qp)
{
    unsigned depth = qp->attr.responder_depth;
    HcaResponder *responder = &hca_ib_qp(qp)->responder;
    const HcaResponderResource *limit =
        responder->answers ? resource_at(responder, HCA_MAX_READS - depth)
                           : NULL;

    return depth && (!limit || !limit->packets || limit->sent_once);
}

HcaVerdict hca_responder_execute_rd_atomic(HcaQp *qp, HcaObject *pd,
                                           const HcaPacket *packet,
                                           HcaPageMiss *miss)
{
    HcaResponder *responder = &hca_ib_qp(qp)->responder;
    HcaResponderResource answer = {
        .operation = packet->opcode.operation,
        .psn = packet->psn,
        .packets = 1,
        .msn = responder->msn + 1,
        .xrc_srq = packet->xrc_srq,
        .rkey = packet->rkey,
        .address = packet->address,
    };
    HcaVerdict verdict;

    if (!responder->answers) {
        responder->answers = g_new0(HcaResponderResource, HCA_MAX_READS);
    }
    if (!has_room(qp)) {
        hca_strict_too_many_reads(qp, opcodes[answer.operation],
                                  packet->address);
        return HCA_INVALID(
            qp,
            "the peer sent more reads and atomics at once than the %u of max_dest_rd_atomic",
            qp->attr.responder_depth);
    }
    hca_shared_flush();
    verdict = executors[answer.operation](qp, pd, packet, &answer, miss);
    if (verdict == HCA_ACCEPTED) {
        *resource_at(responder, 0) = answer;
        responder->answer_count++;
        responder->msn++;
        responder->ack_due = false;
        qp->attr.recv_psn = hca_psn_add(packet->psn, (int32_t)answer.packets);
        hca_qp_wake(qp);
    }
    return verdict;
}

/* Leaves unsent what remains of the answers of this age and newer. */
static void abandon_answers(HcaResponder *responder, unsigned age)
{
    for (; age < HCA_MAX_READS; age++) {
        HcaResponderResource *answer = resource_at(responder, age);

        answer->next = answer->packets;
    }
}

void hca_responder_replay(HcaQp *qp, const HcaPacket *packet)
{
    HcaResponder *responder = &hca_ib_qp(qp)->responder;

    /* Newest first, as an old answer's PSNs may have come round again. */
    for (unsigned age = HCA_MAX_READS; responder->answers && age--;) {
        HcaResponderResource *answer = resource_at(responder, age);
        uint32_t index = (packet->psn - answer->psn) & HCA_PSN_MASK;

        if (index < answer->packets) {
            if (answer->operation == packet->opcode.operation) {
                answer->start = index;
                answer->next = index;
                /* The answer acknowledges the duplicates before it. */
                responder->ack_due &= !responder->ack_repeats;
                /*
                 * The requester will ask for later answers again. Sent now,
                 * they would overtake the ACKs of the duplicates in between,
                 * and such an ACK makes Soft-RoCE cut a read short.
                 */
                abandon_answers(responder, age + 1);
            }
            return;
        }
    }
}

static bool read_payload(HcaQp *qp, const HcaResponderResource *answer,
                         uint32_t offset, HcaOutgoing *out, HcaPageMiss *miss)
{
    HcaObject *pd = hca_responder_pd(qp, answer->xrc_srq);
    const HcaResponder *responder = &hca_ib_qp(qp)->responder;
    HcaMemoryCursor place;

    if (hca_operation_is_atomic(answer->operation)) {
        memcpy(out->payload,
               responder->large_originals[answer - responder->answers],
               answer->length);
        return true;
    }
    if (!pd || !hca_check_rkey(&qp->key_user, pd, answer->rkey,
                               answer->address + offset, out->packet.length,
                               HCA_MAY_READ, &place)) {
        return false;
    }
    place.end = place.offset + answer->length - offset;
    return hca_qp_end_access(
        qp, HCA_RESPONDER,
        hca_memory_read(&place, out->payload, out->packet.length, miss));
}

static bool send_syndrome(HcaQp *qp, uint32_t psn, uint8_t syndrome)
{
    HcaOutgoing out;

    hca_outgoing_to_peer(qp, &out);
    out.packet.opcode.operation = HCA_OP_ACK;
    out.packet.psn = psn;
    out.packet.syndrome = syndrome;
    out.packet.msn = hca_ib_qp(qp)->responder.msn;
    if (!hca_outgoing_reserve(qp, &out)) {
        return false;
    }
    hca_outgoing_send(qp, &out);
    return true;
}

/* A read lacks a page. After an RNR NAK, the peer asks for the rest again. */
static bool send_rnr_for_page_fault(HcaQp *qp, HcaResponderResource *answer,
                                    uint32_t psn)
{
    if (!send_syndrome(qp, psn, HCA_AETH_RNR | qp->attr.rnr_timer)) {
        return false;
    }
    answer->next = answer->packets;
    /* Drop the responses behind it too, unless this read was a duplicate. */
    if (!answer->sent_once) {
        abandon_answers(&hca_ib_qp(qp)->responder, 0);
    }
    return true;
}

/* The memory went away under a read. */
static void abort_read(HcaQp *qp, HcaResponderResource *answer)
{
    HcaResponder *responder = &hca_ib_qp(qp)->responder;

    /* A duplicate read must not end a connection that has moved on. */
    if (answer->sent_once) {
        answer->next = answer->packets;
        return;
    }
    qp->attr.recv_psn = hca_psn_add(answer->psn, (int32_t)answer->next);
    memset(responder->answers, 0, HCA_MAX_READS * sizeof(*answer));
    hca_qp_fail(qp, HCA_ASYNC_QP_ACCESS_ERROR);
    responder->nak_due = HCA_NAK_ACCESS;
}

static bool send_response_burst(HcaQp *qp, HcaResponderResource *answer)
{
    uint32_t offset = answer->next * hca_qp_mtu(qp);
    uint32_t left = answer->length - offset;
    HcaOutgoing out;
    HcaPacket *packet = &out.packet;
    HcaPageMiss miss = { 0 };

    hca_outgoing_to_peer(qp, &out);
    hca_packet_set_length(packet, MIN(left, HCA_MAX_BURST), hca_qp_mtu(qp));
    packet->opcode.operation =
        hca_operation_is_atomic(answer->operation) && !answer->length
            ? HCA_OP_ATOMIC_ACK
            : HCA_OP_READ_RESPONSE;
    packet->opcode.first = answer->next == answer->start;
    packet->opcode.last = packet->length == left;
    packet->psn = hca_psn_add(answer->psn, (int32_t)answer->next);
    packet->syndrome = HCA_ACK_NO_CREDITS;
    packet->msn = answer->msn;
    packet->original = answer->original;
    if (!hca_outgoing_reserve(qp, &out)) {
        return false;
    }
    if (packet->length && !read_payload(qp, answer, offset, &out, &miss)) {
        if (hca_paging_pause(qp, HCA_RESPONDER, packet->psn, &miss)) {
            return send_rnr_for_page_fault(qp, answer, packet->psn);
        }
        abort_read(qp, answer);
        return true;
    }
    hca_outgoing_send(qp, &out);
    answer->next += hca_packet_count(packet);
    answer->sent_once |= packet->opcode.last;
    return true;
}

/*
 * A duplicate's ACK stops short of the next read or atomic, whose answer the
 * requester may lack. One beyond it would cause a needless retry, and Soft-RoCE
 * would take one with its very PSN for the answer.
 */
static uint32_t acknowledged_psn(HcaQp *qp)
{
    HcaResponder *responder = &hca_ib_qp(qp)->responder;
    bool limited = responder->ack_repeats && responder->answers;
    uint32_t end = qp->attr.recv_psn;

    for (unsigned age = HCA_MAX_READS; limited && age--;) {
        const HcaResponderResource *answer = resource_at(responder, age);

        if (!answer->packets || hca_psn_diff(end, answer->psn) <= 0 ||
            hca_psn_diff(answer->psn, responder->repeated_psn) <= 0) {
            break;
        }
        end = answer->psn;
    }
    return hca_psn_add(end, -1);
}

static void send_acknowledgement(HcaQp *qp)
{
    HcaResponder *responder = &hca_ib_qp(qp)->responder;
    uint8_t nak = responder->nak_due;

    if (send_syndrome(qp, nak ? qp->attr.recv_psn : acknowledged_psn(qp),
                      nak ? nak : HCA_ACK_NO_CREDITS)) {
        responder->ack_due = false;
        responder->nak_due = 0;
    }
}

void hca_responder_serve(HcaQp *qp)
{
    HcaResponder *responder = &hca_ib_qp(qp)->responder;
    /* In ERROR, only the responses that precede a fatal NAK are still sent. */
    bool answering = qp->attr.state != HCA_QPS_ERROR ||
                     responder->nak_due > HCA_NAK_SEQUENCE;

    if (hca_qp_strict(qp) && !hca_strict_may_answer(qp)) {
        return;
    }
    for (unsigned age = 0; responder->answers && age < HCA_MAX_READS; age++) {
        HcaResponderResource *answer = resource_at(responder, age);

        while (answer->next < answer->packets) {
            if (!answering || hca_sched_must_yield(&qp->sched) ||
                !send_response_burst(qp, answer)) {
                return;
            }
        }
    }
    if (responder->ack_due || responder->nak_due) {
        send_acknowledgement(qp);
    }
}

void hca_responder_flush_ack(HcaQp *qp)
{
    const HcaResponder *responder = &hca_ib_qp(qp)->responder;

    for (unsigned i = 0; responder->answers && i < HCA_MAX_READS; i++) {
        if (responder->answers[i].next < responder->answers[i].packets) {
            return;
        }
    }
    if (responder->ack_due || responder->nak_due) {
        send_acknowledgement(qp);
        hca_link_flush(hca_qp_egress(qp)->link);
    }
}
