/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The views with a row for each object of a kind. */
#include "control/names.h"
#include "control/show.h"
#include "memory/integrity.h"
#include "memory/key.h"
#include "queue/qp.h"
#include "queue/tag_list.h"
#include "model/common/cq.h"
#include "model/common/srq.h"

typedef void Shower(HcaObject *object, HcaReport *report);

static void show_each(HcaAdapter *adapter, HcaKind kind, Shower *show,
                      HcaReport *report)
{
    for (unsigned index = 0; index < HCA_MAX_FUNCTIONS; index++) {
        HcaFunction *function = adapter->functions[index];
        g_autoptr(GList) objects =
            function ? hca_object_list_sorted(function, kind) : NULL;

        for (GList *entry = objects; entry; entry = entry->next) {
            report->row(report);
            hca_report_function(report, hca_function_id(function));
            show(entry->data, report);
        }
    }
}

static void show_handle(HcaReport *report, const char *column,
                        const HcaObject *object)
{
    if (object) {
        report->number(report, column, object->handle);
    }
}

static const char *type_name(HcaQpType type)
{
    if (type == HCA_QPT_XRC_TARGET || type == HCA_QPT_DC_TARGET) {
        return type == HCA_QPT_XRC_TARGET ? "xrc-target" : "dc-target";
    }
    return hca_name_of(hca_qp_type_names, type);
}

static void show_qp(HcaObject *object, HcaReport *report)
{
    const HcaQp *qp = HCA_CONTAINER(object, HcaQp, object);
    const HcaQpParams *params = &qp->params;

    report->number(report, "qp", qp->qpn);
    report->text(report, "type", type_name(params->type));
    report->text(report, "state",
                 hca_name_of(hca_qp_state_names, qp->attr.state));
    if (qp->attr.port) {
        report->number(report, "port", qp->attr.port);
    }
    show_handle(report, "pd", params->pd);
    show_handle(report, "send-cq", params->send_cq);
    show_handle(report, "recv-cq", params->recv_cq);
    show_handle(report, "srq", params->srq ? &params->srq->object : NULL);
    if (hca_qp_has_peer_qp(qp) && qp->attr.state >= HCA_QPS_RTR &&
        qp->attr.mtu) {
        report->number(report, "peer-qp", qp->attr.dest_qpn);
        report->number(report, "mtu", hca_qp_mtu(qp));
        report->number(report, "send-psn", qp->attr.send_psn);
        report->number(report, "recv-psn", qp->attr.recv_psn);
    }
    report->number(report, "in-flight", qp->sq.end - qp->sq.oldest);
}

void hca_show_qps(HcaAdapter *adapter, HcaReport *report)
{
    show_each(adapter, HCA_KIND_QP, show_qp, report);
}

static void show_cq(HcaObject *object, HcaReport *report)
{
    static const char *const armings[] = {
        [HCA_NOT_ARMED] = "no",
        [HCA_ARMED_FOR_SOLICITED] = "solicited",
        [HCA_ARMED_FOR_ANY] = "any",
    };
    const HcaCq *cq = hca_cq(object);

    report->number(report, "cq", object->handle);
    report->text(report, "state", cq->failed ? "ERROR" : "OK");
    report->number(report, "entries", hca_ring_entries(&cq->ring));
    report->number(report, "written", cq->producer);
    report->text(report, "armed", armings[cq->arming]);
    report->number(report, "vector", cq->eq->vector);
    report->number(report, "users", object->users);
}

void hca_show_cqs(HcaAdapter *adapter, HcaReport *report)
{
    show_each(adapter, HCA_KIND_CQ, show_cq, report);
}

static void show_srq(HcaObject *object, HcaReport *report)
{
    const HcaSrq *srq = HCA_CONTAINER(object, HcaSrq, object);

    report->number(report, "srq", object->handle);
    report->text(report, "type",
                 srq->xrcd   ? "xrc"
                 : srq->tags ? "tag-matching"
                             : "basic");
    report->text(report, "state", srq->failed ? "ERROR" : "OK");
    show_handle(report, "pd", srq->pd);
    report->number(report, "entries",
                   hca_work_queue_depth(&hca_host_srq(object)->queue));
    report->number(report, "limit", srq->limit);
    report->number(report, "users", object->users);
    if (srq->tags) {
        report->number(report, "tags", srq->tags->listed.length);
        report->number(report, "unhandled",
                       (uint16_t)(srq->tags->unexpected - srq->tags->handled));
    }
}

void hca_show_srqs(HcaAdapter *adapter, HcaReport *report)
{
    show_each(adapter, HCA_KIND_SRQ, show_srq, report);
}

static void show_access(HcaReport *report, unsigned access)
{
    static const HcaName rights[] = {
        { "local-write", HCA_MAY_WRITE_LOCALLY },
        { "write", HCA_MAY_WRITE },
        { "read", HCA_MAY_READ },
        { "atomic", HCA_MAY_ATOMIC },
        { "bind", HCA_MAY_BIND },
        { "flush", HCA_MAY_FLUSH_GLOBAL | HCA_MAY_FLUSH_PERSISTENT },
        { 0 },
    };
    g_autoptr(GString) list = g_string_new(NULL);

    for (const HcaName *right = rights; right->name; right++) {
        if (access & right->value) {
            g_string_append_printf(list, "%s%s", list->len ? "," : "",
                                   right->name);
        }
    }
    report->text(report, "access", list->len ? list->str : "local-read");
}

static void show_absent_pages(HcaReport *report, const HcaKey *key)
{
    uint64_t last = (key->first_byte + key->length - 1) >> key->log_page_size;
    uint32_t absent = 0;

    for (uint32_t i = 0; key->length && i <= last && i < key->capacity; i++) {
        absent += !(key->pages[i] & HCA_PAGE_ENTRY_PRESENT);
    }
    if (absent) {
        report->number(report, "absent-pages", absent);
    }
}

static void show_key(HcaObject *object, HcaReport *report)
{
    static const HcaName types[] = {
        { "region", HCA_PAGED_REGION },
        { "physical", HCA_PHYSICAL_REGION },
        { "device", HCA_DEVICE_REGION },
        { "fast", HCA_FAST_REGION },
        { "window-1", HCA_WINDOW_1 },
        { "window-2", HCA_WINDOW_2 },
        { "on-demand", HCA_TABLE_REGION },
        { "integrity", HCA_INTEGRITY_REGION },
        { "region", HCA_LIST_KEY },
        { 0 },
    };
    const HcaKey *key = HCA_CONTAINER(object, HcaKey, object);

    hca_report_hex(report, "key", hca_key_value(key));
    report->text(report, "type",
                 key->indirect ? "indirect" : hca_name_of(types, key->type));
    report->text(report, "state", key->valid ? "valid" : "free");
    show_handle(report, "pd", key->pd);
    if (key->valid) {
        hca_report_hex(report, "address", key->iova);
        if (key->length <= INT64_MAX) {
            report->number(report, "length", key->length);
        }
        show_access(report, key->access);
    }
    if (key->valid && key->type == HCA_LIST_KEY && key->on_demand &&
        !key->indirect) {
        show_absent_pages(report, key);
    }
    if (key->valid && key->is_signed) {
        report->text(report, "signature",
                     key->integrity->failed ? "failed" : "good");
    }
}

void hca_show_keys(HcaAdapter *adapter, HcaReport *report)
{
    show_each(adapter, HCA_KIND_REGION, show_key, report);
}
