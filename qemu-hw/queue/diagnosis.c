/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Explains why a work request failed, or a QP raised an event. */
#include "queue/diagnosis.h"

#include "fault/fault.h"
#include "memory/diagnosis.h"
#include "memory/mutable_key.h"
#include "queue/qp.h"
#include "queue/send_work.h"
#include "queue/tag_list.h"

#include <inttypes.h>

#define BLAME(qp, ...) hca_blame((qp)->object.function, __VA_ARGS__)

static void blame_length(HcaQp *qp, const HcaSendWork *work)
{
    uint32_t fixed = hca_work_fixed_length(work);
    uint64_t length = hca_work_length(work);
    uint32_t most = HCA_MAX_MESSAGE;

    if (fixed && length == fixed) {
        BLAME(qp, "its %u bytes of operands do not fit the path MTU of %u",
              hca_work_operands_length(work), hca_qp_mtu(qp));
        return;
    }
    if (fixed) {
        BLAME(qp, "it has %" PRIu64 " bytes, and must have exactly %u", length,
              fixed);
        return;
    }
    if (hca_qp_is_raw(qp) && work->opcode != HCA_WORK_LSO) {
        BLAME(qp,
              "it has %" PRIu64
              " bytes, and a frame has from %u to %u with its tags",
              length, HCA_ETHERNET_HEADER, HCA_MAX_FRAME);
        return;
    }
    if (hca_qp_is_datagram(qp) && work->opcode != HCA_WORK_LSO) {
        most = hca_mtu_bytes(hca_qp_adapter(qp)->config.max_mtu);
    }
    if (length > most) {
        BLAME(qp,
              "it has %" PRIu64 " bytes, %" PRIu64 " more than the %u that a "
              "message of this QP may have",
              length, length - most, most);
    } else {
        BLAME(qp,
              "its packets would have %" PRIu64 " bytes, too many for the port",
              hca_work_longest_packet(work));
    }
}

void hca_blame_work(HcaQp *qp, const HcaSendWork *work, HcaWorkStatus status)
{
    const HcaConfig *config = &hca_qp_adapter(qp)->config;
    const HcaWorkKind *kind = hca_work_kind(work->opcode);
    bool offered = qp->info->opcodes & 1U << work->opcode;

    if (status == HCA_WC_LOCAL_LENGTH) {
        blame_length(qp, work);
    } else if (!offered && kind->trailer == HCA_TRAILER_IMMEDIATE &&
               qp->info->why_no_immediate) {
        BLAME(qp, "%s", qp->info->why_no_immediate);
    } else if (!offered) {
        BLAME(qp, "a QP of this type does not have this operation");
    } else if (kind->features && !(kind->features & config->features)) {
        BLAME(qp, "this operation is switched off on the adapter");

    } else if (kind->privileged && !qp->params.privileged) {
        BLAME(qp, "only a QP of the kernel may register memory by a request");
    } else if (work->data.count > config->max_sges) {
        BLAME(qp, "it has %u scatter entries, and the adapter allows %u",
              work->data.count, config->max_sges);
    } else if (work->inline_length > config->max_inline) {
        BLAME(qp, "it has %u inline bytes, and the adapter allows %u",
              work->inline_length, config->max_inline);
    } else if (!qp->transport->blame_send ||
               !qp->transport->blame_send(qp, work)) {
        BLAME(qp, "it has data or flags that this operation does not take");
    }
}

static char *describe_request(HcaQp *qp, const HcaCompletion *completion)
{
    HcaSendWork work = { 0 };

    if (hca_work_fetch(qp, completion->cookie, &work) != HCA_FETCH_OK) {
        return g_strdup("the request");
    }
    if (hca_work_kind(work.opcode)->operation == HCA_OP_SEND) {
        return g_strdup_printf("the send of %" PRIu64 " bytes",
                               hca_work_length(&work));
    }
    return g_strdup_printf(
        "the access to %" PRIu64 " bytes at 0x%" PRIx64 " with rkey 0x%x",
        hca_work_length(&work), work.remote.address, work.remote.key);
}

static void blame_peer(HcaQp *qp, const HcaCompletion *completion,
                       const char *verdict)
{
    g_autofree char *request = describe_request(qp, completion);

    BLAME(qp, "the peer's QP %u %s %s", qp->attr.dest_qpn, verdict, request);
}

/* The latest that has harmed packets, and may still do so. */
static const HcaFault *suspect_fault(const HcaAdapter *adapter)
{
    const GPtrArray *all = adapter->faults->all;

    for (guint i = all->len; i--;) {
        const HcaFault *fault = all->pdata[i];

        if (fault->state == HCA_FAULT_ACTIVE && fault->hits &&
            (1U << fault->kind & HCA_PACKET_FAULTS ||
             fault->kind == HCA_FAULT_LINK_DOWN)) {
            return fault;
        }
    }
    return NULL;
}

static void blame_silence(HcaQp *qp)
{
    const HcaFault *fault = suspect_fault(hca_qp_adapter(qp));
    g_autoptr(GString) why = g_string_new(NULL);

    g_string_printf(why,
                    "the peer's QP %u did not acknowledge PSN %u in %u tries "
                    "with timeout %u",
                    qp->attr.dest_qpn, qp->sq.unacked_psn,
                    qp->attr.retries + 1U, qp->attr.path.timeout);
    if (!hca_qp_adapter(qp)->lag.active &&
        hca_vport_state(hca_qp_vport(qp)) != HCA_PORT_ACTIVE) {
        g_string_append_printf(why, "; port %u is not ACTIVE", qp->attr.port);
    }
    if (fault) {
        g_string_append_printf(why, "; fault %u (%s) is active", fault->id,
                               fault->rule);
    }
    BLAME(qp, "%s", why->str);
}

void hca_blame_completion(const HcaCompletion *completion, bool sending)
{
    HcaQp *qp = completion->qp;

    switch (completion->status) {
    case HCA_WC_REMOTE_ACCESS:
        blame_peer(qp, completion, "denied");
        break;
    case HCA_WC_REMOTE_OPERATION:
        blame_peer(qp, completion, "could not carry out");
        break;
    case HCA_WC_REMOTE_INVALID:
        if (sending) {
            blame_peer(qp, completion, "refused as invalid");
        } else {
            BLAME(qp, "the peer sent an invalid request");
        }
        break;
    case HCA_WC_RETRIES_EXCEEDED:
        blame_silence(qp);
        break;
    case HCA_WC_RNR_RETRIES_EXCEEDED:
        BLAME(qp,
              "the peer's QP %u had no receive ready in %u tries: post "
              "receives sooner, or raise rnr_retry",
              qp->attr.dest_qpn, qp->attr.rnr_retries + 1U);
        break;
    case HCA_WC_BAD_RESPONSE:
        BLAME(qp,
              "the peer's response does not fit the request, as happens "
              "if its path MTU is not %u",
              hca_qp_mtu(qp));
        break;
    case HCA_WC_LOCAL_PROTECTION:
    case HCA_WC_LOCAL_ACCESS:
        BLAME(qp, "its key is good, but a page of its memory could not be "
                  "reached or brought in");
        break;
    case HCA_WC_LOCAL_LENGTH:
        BLAME(qp, "the message does not fit its buffers or the port");
        break;
    case HCA_WC_FLUSHED:
        BLAME(qp, "flushed, as the QP was reset or destroyed");
        break;
    default:
        BLAME(qp, "its queue entry is malformed");
    }
}

static bool has_overrun(const HcaQp *qp, HcaObject *cq)
{
    return cq && hca_qp_ops(qp)->cq_has_overrun &&
           hca_qp_ops(qp)->cq_has_overrun(cq);
}

void hca_blame_event(HcaQp *qp, HcaAsyncEvent event)
{
    if (event == HCA_ASYNC_QP_ACCESS_ERROR) {
        BLAME(qp, "the peer asked for memory that could not be reached");
    } else if (event == HCA_ASYNC_QP_REQUEST_ERROR) {
        BLAME(qp, "the peer sent an invalid request");
    } else if (qp->cq_failed) {
        BLAME(qp, "%s",
              has_overrun(qp, qp->params.send_cq) ||
                      has_overrun(qp, qp->params.recv_cq)
                  ? "a CQ of the QP overran: poll it more often, or "
                    "make it larger"
                  : "a CQ of the QP has failed");
    } else if (qp->params.srq && qp->params.srq->failed) {
        BLAME(qp, "its SRQ %u has failed", qp->params.srq->object.handle);
    } else if (hca_has_feature(hca_qp_adapter(qp), HCA_FEATURE_IWARP)) {
        BLAME(qp, "its connection broke");
    } else {
        BLAME(qp, "one of its queues is unusable: QEMU's log of guest errors "
                  "has the rule that was broken");
    }
}

static const char *explain_registration(HcaQp *qp, const HcaSendWork *work)
{
    const HcaKey *key = hca_key_find_any(qp->object.function, work->key);
    bool is_plain = work->opcode == HCA_WORK_REGISTER;

    if (!key || key->pd != qp->params.pd) {
        return key ? "it is in another PD than the QP" : "it does not exist";
    }
    if (key->type != (is_plain ? HCA_FAST_REGION : HCA_INTEGRITY_REGION)) {
        return "it is no region of this kind";
    }
    if (!is_plain) {
        return "its signature, extents and rights do not go together";
    }
    if (key->object.users) {
        return "it has windows";
    }
    return work->mapping.page_count > key->capacity
               ? "it cannot hold so many pages"
               : "its range, pages and rights do not go together";
}

void hca_blame_key_work(HcaQp *qp, const HcaSendWork *work)
{
    HcaFunction *function = qp->object.function;

    if (hca_work_is_tag_operation(work->opcode)) {
        hca_blame(function, "the list of tags could not be changed: %s",
                  hca_tags_check_operation(qp, work));
    } else if (work->update) {
        hca_blame(function, "key 0x%x could not be updated: %s", work->key,
                  hca_key_check_update(&qp->key_user, work->key, work->update));
    } else if (work->opcode == HCA_WORK_INVALIDATE) {
        hca_blame_invalidation(&qp->key_user, qp->params.pd, work->key);
    } else if (work->opcode == HCA_WORK_BIND) {
        hca_blame_binding(&qp->key_user, work->key, &work->binding);
    } else {
        hca_blame(function, "key 0x%x could not be registered: %s", work->key,
                  explain_registration(qp, work));
    }
}
