/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the reason why each QP's requests were last refused. */
#include "fault/refusals.h"

/* It becomes the newest. */
static HcaRefusal *entry_for(GQueue *refusals, uint32_t qpn)
{
    GList *link = refusals->tail;

    while (link && ((HcaRefusal *)link->data)->qpn != qpn) {
        link = link->prev;
    }
    if (link) {
        g_queue_unlink(refusals, link);
        g_queue_push_tail_link(refusals, link);
        return link->data;
    }
    if (refusals->length == HCA_MAX_REFUSALS) {
        g_free(g_queue_pop_head(refusals));
    }
    g_queue_push_tail(refusals, g_new0(HcaRefusal, 1));
    return refusals->tail->data;
}

void hca_refusals_add(HcaAdapter *adapter, const HcaPacket *packet, bool starts,
                      const char *format, ...)
{
    HcaRefusal *refusal =
        entry_for(&adapter->errors->refusals, packet->dest_qpn);
    va_list arguments;

    starts |=
        !refusal->why[0] || hca_psn_diff(packet->psn, refusal->last_psn) <= 0;
    refusal->qpn = packet->dest_qpn;
    refusal->last_psn = packet->psn;
    if (starts) {
        refusal->psn = packet->psn;
        va_start(arguments, format);
        g_vsnprintf(refusal->why, sizeof(refusal->why), format, arguments);
        va_end(arguments);
    }
}
