/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps flow rules in order of priority, and applies them to frames. */
#include "transport/raw/steering.h"

#include "transport/raw/raw.h"
#include "wire/roce.h"

/* Its places in the lists of its port and its QP. */
#define LINK_BYTES (2 * sizeof(GSList))

static uint64_t rank(const HcaFlowRule *rule)
{
    return (uint64_t)rule->type << 32 | rule->priority;
}

static int compare(const void *first, const void *second)
{
    uint64_t a = rank(&((const HcaFlow *)first)->rule);
    uint64_t b = rank(&((const HcaFlow *)second)->rule);

    return (a > b) - (a < b);
}

static GSList **list_of(const HcaFlow *flow)
{
    return &flow->object.function->vports[flow->rule.port - 1].flows;
}

static bool rule_is_valid(HcaQp *qp, const HcaFlowRule *rule)
{
    static const HcaFlowFields nothing;
    const HcaPort *port = hca_adapter_port(hca_qp_adapter(qp), rule->port);

    return port && hca_port_is_ethernet(port) &&
           (rule->type == HCA_STEER_NORMAL ||
            !memcmp(&rule->mask, &nothing, sizeof(nothing)));
}

HcaResult hca_flow_create(HcaQp *qp, const HcaFlowRule *rule, uint32_t *handle)
{
    HcaResult result;
    HcaFlow *flow;

    if (!rule_is_valid(qp, rule)) {
        return HCA_BAD_PARAMETER;
    }
    flow = g_new0(HcaFlow, 1);
    result = hca_object_add(qp->object.function, &flow->object, HCA_KIND_FLOW,
                            sizeof(*flow) + LINK_BYTES);
    if (result != HCA_OK) {
        g_free(flow);
        return result;
    }
    flow->qp = qp;
    flow->rule = *rule;
    *list_of(flow) = g_slist_insert_sorted(*list_of(flow), flow, compare);
    hca_raw_qp(qp)->flows = g_slist_prepend(hca_raw_qp(qp)->flows, flow);
    *handle = flow->object.handle;
    return HCA_OK;
}

void hca_flow_destroy(HcaFlow *flow)
{
    *list_of(flow) = g_slist_remove(*list_of(flow), flow);
    hca_raw_qp(flow->qp)->flows =
        g_slist_remove(hca_raw_qp(flow->qp)->flows, flow);
    hca_object_remove(&flow->object);
    g_free(flow);
}

static bool matches(const HcaFlowRule *rule, const HcaFlowFields *fields)
{
    if (rule->type == HCA_STEER_MULTICAST_DEFAULT) {
        return hca_mac_is_multicast(&fields->destination_mac);
    }
    return hca_flow_matches(fields, &rule->value, &rule->mask);
}

/* Applies the rules of the types from `first` to `last`. */
static bool apply_rules(HcaVport *vport, HcaFlowType first, HcaFlowType last,
                        const uint8_t *frame, uint32_t length)
{
    uint64_t last_rank = (uint64_t)last << 32 | UINT32_MAX;
    bool matched = false;
    HcaFlowFields fields;
    const GSList *end;

    hca_flow_parse(&fields, frame, length);
    for (end = vport->flows; end; end = end->next) {
        const HcaFlow *flow = end->data;
        const HcaFlowRule *rule = &flow->rule;

        if (rank(rule) > last_rank) {
            break;
        }
        if (rule->type < first || !matches(rule, &fields)) {
            continue;
        }
        hca_raw_qp(flow->qp)->chosen = true;
        matched = true;
        if (rule->type != HCA_STEER_SNIFFER && !rule->pass_on) {
            last_rank = rank(rule);
        }
    }
    /* In a pass of its own, so that a QP with several rules gets one copy. */
    for (const GSList *link = vport->flows; link != end; link = link->next) {
        HcaQp *qp = ((const HcaFlow *)link->data)->qp;

        if (hca_raw_qp(qp)->chosen) {
            hca_raw_qp(qp)->chosen = false;
            hca_raw_receive(qp, &fields, frame, length);
        }
    }
    return matched;
}

bool hca_steer(HcaVport *vport, const uint8_t *frame, uint32_t length)
{
    return apply_rules(vport, HCA_STEER_NORMAL, HCA_STEER_DEFAULT, frame,
                       length);
}

static bool is_sniffed(const HcaVport *vport)
{
    const HcaFlow *first = vport->flows ? vport->flows->data : NULL;

    return first && first->rule.type == HCA_STEER_SNIFFER;
}

void hca_sniff(HcaVport *vport, const uint8_t *frame, uint32_t length)
{
    if (is_sniffed(vport)) {
        apply_rules(vport, HCA_STEER_SNIFFER, HCA_STEER_SNIFFER, frame, length);
    }
}

static void sniff_part(void *vport, const uint8_t *bytes, size_t length)
{
    hca_sniff(vport, bytes, (uint32_t)length);
}

void hca_sniff_roce(HcaVport *vport, const HcaFrame *frame)
{
    if (vport && is_sniffed(vport)) {
        hca_ethernet_cut(frame, sniff_part, vport);
    }
}
