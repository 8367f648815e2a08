/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of raw packet QPs and of flow rules. */
#include "core/snapshot.h"
#include "core/steering.h"

static const HcaRow rss_rows[] = {
    HCA_NUMBER(HcaRss, fields),
    HCA_ARRAY(HcaRss, key),
    HCA_BY_HOOK(HcaRss, count, qps),
    { 0 },
};

static void save_rss(HcaSaver *saver, void *owner)
{
    HcaRss *rss = ((HcaRaw *)owner)->rss;

    if (rss) {
        hca_save_number(saver, "count", rss->count);
        hca_save_array(saver, "qps", rss->qps, rss->count, sizeof(*rss->qps));
        hca_save_rows(saver, rss_rows, rss);
    }
}

/* Its entries are not checked, as they may name QPs that have gone. */
static bool load_rss(HcaLoader *loader, void *owner)
{
    HcaQp *qp = HCA_CONTAINER(owner, HcaQp, raw);
    uint32_t count =
        (uint32_t)hca_load_number(loader, "count", HCA_MAX_RSS_QUEUES);
    HcaRss *rss;

    if (!count) {
        return true;
    }
    if (!hca_qp_is_raw(qp) || count & (count - 1) ||
        !hca_load_result(loader, hca_function_charge(qp->object.function, 0,
                                                     hca_rss_size(count)))) {
        return false;
    }
    rss = qp->raw.rss = g_malloc0(hca_rss_size(count));
    rss->count = count;
    return hca_load_array(loader, "qps", rss->qps, count, sizeof(*rss->qps)) &&
           hca_load_rows(loader, rss_rows, rss);
}

const HcaRow hca_raw_rows[] = {
    HCA_NUMBER(HcaRaw, strip_vlan),
    HCA_NUMBER(HcaRaw, drops),
    HCA_CUSTOM(HcaRaw, rss, save_rss, load_rss),
    HCA_REBUILT(HcaRaw, flows, chosen),
    { 0 },
};

static const HcaRow field_rows[] = {
    HCA_BYTES(HcaFlowFields, destination_mac),
    HCA_BYTES(HcaFlowFields, source_mac),
    HCA_NUMBER(HcaFlowFields, vlan),
    HCA_NUMBER(HcaFlowFields, ethertype),
    HCA_ARRAY(HcaFlowFields, source_ip),
    HCA_ARRAY(HcaFlowFields, destination_ip),
    HCA_NUMBER(HcaFlowFields, source_port),
    HCA_NUMBER(HcaFlowFields, destination_port),
    HCA_NUMBER(HcaFlowFields, flow_label),
    HCA_NUMBER(HcaFlowFields, layers),
    HCA_NUMBER(HcaFlowFields, protocol),
    HCA_NUMBER(HcaFlowFields, traffic_class),
    HCA_NUMBER(HcaFlowFields, hop_limit),
    HCA_NUMBER(HcaFlowFields, ipv4_flags),
    { 0 },
};

static const HcaRow rule_rows[] = {
    HCA_UP_TO(HcaFlowRule, type, HCA_STEER_DEFAULT),
    HCA_NUMBER(HcaFlowRule, priority),
    HCA_NUMBER(HcaFlowRule, port),
    HCA_NUMBER(HcaFlowRule, pass_on),
    HCA_RECORD(HcaFlowRule, value, field_rows),
    HCA_RECORD(HcaFlowRule, mask, field_rows),
    { 0 },
};

static const HcaRow flow_rows[] = {
    HCA_OBJECT(HcaFlow, qp, QP),
    HCA_RECORD(HcaFlow, rule, rule_rows),
    HCA_BY_HOOK(HcaFlow, object),
    { 0 },
};

static void save_flows(HcaSaver *saver, void *function)
{
    hca_save_objects(saver, HCA_KIND_FLOW, flow_rows);
}

static bool load_flow(HcaLoader *loader, void *function)
{
    g_autofree HcaFlow *plan = g_new0(HcaFlow, 1);
    uint32_t handle;

    return hca_load_rows(loader, flow_rows, plan) && plan->qp &&
           hca_qp_is_raw(plan->qp) && hca_load_handle(loader, HCA_KIND_FLOW) &&
           hca_load_result(loader,
                           hca_flow_create(plan->qp, &plan->rule, &handle));
}

const HcaRow hca_flows_rows[] = {
    HCA_NAMED_LIST("flows", HCA_MAX_SAVED_OBJECTS, save_flows, load_flow),
    { 0 },
};
