/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of a QP, but for the work in flight. */
#include "core/multicast.h"
#include "core/qp.h"
#include "core/scheduler.h"
#include "core/snapshot.h"
#include "wire/roce.h"

static const HcaRow params_rows[] = {
    HCA_UP_TO(HcaQpParams, type, HCA_QP_TYPES - 1),
    HCA_NUMBER(HcaQpParams, port),
    HCA_OBJECT(HcaQpParams, pd, PD),
    HCA_OBJECT(HcaQpParams, xrcd, XRCD),
    HCA_OBJECT(HcaQpParams, send_cq, CQ),
    HCA_OBJECT(HcaQpParams, recv_cq, CQ),
    HCA_OBJECT(HcaQpParams, srq, SRQ),
    HCA_NUMBER(HcaQpParams, send_depth),
    HCA_NUMBER(HcaQpParams, has_recv_queue),
    HCA_NUMBER(HcaQpParams, signal_all),
    HCA_NUMBER(HcaQpParams, privileged),
    HCA_NUMBER(HcaQpParams, block_loopback),
    { 0 },
};

const HcaRow hca_qp_params_rows[] = {
    HCA_RECORD(HcaQp, params, params_rows),
    HCA_NUMBER(HcaQp, qpn),
    HCA_BY_HOOK(HcaQp, object),
    { 0 },
};

bool hca_load_qp(HcaLoader *loader, HcaQp *qp, size_t extra)
{
    HcaFunction *function = hca_load_scope(loader);
    HcaQpParams params = qp->params;

    return hca_load_check(loader,
                          hca_qp_is_special(qp) ||
                              hca_table_aim(&function->adapter->qps, qp->qpn),
                          "the QP number is impossible or taken") &&
           hca_load_handle(loader, HCA_KIND_QP) &&
           hca_load_result(loader, hca_qp_init(function, qp, &params, extra));
}

static const HcaRow address_rows[] = {
    HCA_NUMBER(HcaAddress, port),
    HCA_NUMBER(HcaAddress, sl),
    HCA_NUMBER(HcaAddress, static_rate),
    HCA_NUMBER(HcaAddress, source_path_bits),
    HCA_NUMBER(HcaAddress, dlid),
    HCA_NUMBER(HcaAddress, has_grh),
    HCA_NUMBER(HcaAddress, sgid_index),
    HCA_NUMBER(HcaAddress, traffic_class),
    HCA_NUMBER(HcaAddress, hop_limit),
    HCA_NUMBER(HcaAddress, flow_label),
    HCA_BYTES(HcaAddress, dgid),
    HCA_BYTES(HcaAddress, dmac),
    HCA_NUMBER(HcaAddress, udp_source_port),
    { 0 },
};

static const HcaRow path_rows[] = {
    HCA_RECORD(HcaPath, address, address_rows),
    HCA_NUMBER(HcaPath, pkey_index),
    HCA_NUMBER(HcaPath, timeout),
    { 0 },
};

static const HcaRow attribute_rows[] = {
    HCA_UP_TO(HcaQpAttributes, state, HCA_QP_STATES - 1),
    HCA_UP_TO(HcaQpAttributes, migration, HCA_PATH_ARMED),
    HCA_NUMBER(HcaQpAttributes, port),
    HCA_NUMBER(HcaQpAttributes, mtu),
    HCA_NUMBER(HcaQpAttributes, retries),
    HCA_NUMBER(HcaQpAttributes, rnr_retries),
    HCA_NUMBER(HcaQpAttributes, rnr_timer),
    HCA_NUMBER(HcaQpAttributes, initiator_depth),
    HCA_NUMBER(HcaQpAttributes, responder_depth),
    HCA_NUMBER(HcaQpAttributes, access),
    HCA_ADDED(HcaQpAttributes, flush_access, 0, HCA_MAY_FLUSH, HCA_MAY_FLUSH),
    HCA_NUMBER(HcaQpAttributes, qkey),
    HCA_NUMBER(HcaQpAttributes, dest_qpn),
    HCA_NUMBER(HcaQpAttributes, send_psn),
    HCA_NUMBER(HcaQpAttributes, recv_psn),
    HCA_RECORD(HcaQpAttributes, path, path_rows),
    HCA_RECORD(HcaQpAttributes, alternate, path_rows),
    { 0 },
};

static bool check_attributes(HcaLoader *loader, void *owner)
{
    return hca_load_check(loader, hca_qp_attributes_are_sound(owner),
                          "no driver could have set these attributes");
}

static const HcaRow miss_rows[] = {
    HCA_NUMBER(HcaPageMiss, key),
    HCA_NUMBER(HcaPageMiss, pages),
    HCA_NUMBER(HcaPageMiss, page),
    HCA_NUMBER(HcaPageMiss, write),
    { 0 },
};

static const HcaRow page_fault_rows[] = {
    HCA_UP_TO(HcaPageFault, state, HCA_PAGE_FAULT_FAILED),
    HCA_NUMBER(HcaPageFault, token),
    HCA_NUMBER(HcaPageFault, psn),
    HCA_RECORD(HcaPageFault, miss, miss_rows),
    { 0 },
};

static void save_held(HcaSaver *saver, void *owner)
{
    HcaPaging *paging = owner;

    for (GList *entry = paging->held.head; entry; entry = entry->next) {
        const HcaHeldDatagram *held = entry->data;
        HcaFrame frame;

        hca_packet_build(&held->packet, &frame);
        hca_save_next(saver);
        hca_save_frame(saver, &frame);
        hca_save_number(saver, "pkey_index", held->pkey_index);
    }
}

static bool load_held(HcaLoader *loader, void *owner)
{
    HcaQp *qp = HCA_CONTAINER(owner, HcaQp, paging);
    uint64_t pkey_index = hca_load_number(loader, "pkey_index", UINT16_MAX);
    uint8_t payload[HCA_MAX_MTU] = { 0 };
    HcaFrame frame;
    HcaPacket packet;

    return hca_load_frame(loader, &frame, payload, sizeof(payload)) &&
           hca_qp_is_datagram(qp) && qp->attr.port &&
           (hca_port_is_ethernet(hca_qp_port(qp))
                ? hca_roce_parse(&packet, &frame) == HCA_ROCE_GOOD
                : hca_packet_parse(&packet, &frame)) &&
           packet.opcode.transport == HCA_TRANSPORT_UD &&
           hca_paging_hold(qp, &packet, (uint16_t)pkey_index);
}

static const HcaRow paging_rows[] = {
    HCA_RECORDS(HcaPaging, faults, page_fault_rows),
    HCA_NUMBER(HcaPaging, last_token),
    HCA_LIST(HcaPaging, held, HCA_MAX_HELD_OF_QP, save_held, load_held),
    HCA_BY_HOOK(HcaHeldDatagram, packet, pkey_index, payload),
    { 0 },
};

/* One that waited for room tries again, and finds out that it must wait. */
static void save_turn(HcaSaver *saver, void *owner)
{
    HcaQp *qp = owner;

    hca_save_number(saver, "runnable", qp->runnable.queue || qp->waiting.queue);
}

static bool load_turn(HcaLoader *loader, void *owner)
{
    HcaQp *qp = owner;

    if (hca_load_number(loader, "runnable", 1)) {
        hca_qp_wake(qp);
    }
    if (qp->attr.state == HCA_QPS_ERROR && qp->params.has_recv_queue) {
        hca_qp_poll_receives(qp);
    }
    return true;
}

const HcaRow hca_qp_rows[] = {
    HCA_RECORD(HcaQp, attr, attribute_rows),
    HCA_THEN(check_attributes),
    HCA_NUMBER(HcaQp, draining),
    HCA_NUMBER(HcaQp, wants_drain_event),
    HCA_NUMBER(HcaQp, established),
    HCA_NUMBER(HcaQp, migration_refused),
    HCA_NUMBER(HcaQp, cq_failed),
    HCA_UP_TO(HcaQp, statistic_set, HCA_STAT_SETS - 1),
    HCA_NUMBER(HcaQp, speaks_for_qp1),
    HCA_ALSO(hca_transport_rows),
    HCA_RECORD(HcaQp, dc, hca_dc_rows),
    HCA_RECORD(HcaQp, paging, paging_rows),
    HCA_RECORD(HcaQp, raw, hca_raw_rows),
    HCA_TIME(HcaQp, paced_until),
    HCA_ALARM(HcaQp, pace_alarm),
    HCA_TIME(HcaQp, next_cnp),
    HCA_LIST(HcaQp, groups, HCA_MAX_GROUPS, hca_multicast_save,
             hca_multicast_load),
    HCA_SAVING(save_turn),
    HCA_THEN(load_turn),
    HCA_BY_HOOK(HcaQp, runnable, waiting),
    HCA_REBUILT(HcaQp, flushing, windows, last_error, connection),
    { 0 },
};

void hca_qp_forget(HcaQp *qp)
{
    for (GList *link = qp->dc.responders.head; link; link = link->next) {
        hca_responder_reset(link->data);
    }
    hca_responder_reset(qp);
    hca_qp_enter_reset(qp);
}
