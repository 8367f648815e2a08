/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Dispatches a MAD to the agent of its class, and to its attribute's handler.
 */
#include "mad/mad.h"

#include "mad/port.h"

#include <string.h>

static const struct {
    uint8_t class;
    const HcaAgent *agent;
} agents[] = {
    { HCA_CLASS_SUBNET, &hca_subnet_agent },
    { HCA_CLASS_DIRECTED, &hca_subnet_agent },
    { HCA_CLASS_PERFORMANCE, &hca_performance_agent },
};

uint64_t hca_mad_get_bits(const uint8_t *data, unsigned offset, unsigned bits)
{
    uint64_t value = 0;

    for (unsigned i = offset; i < offset + bits; i++) {
        value = value << 1 | (data[i / 8] >> (7 - i % 8) & 1);
    }
    return value;
}

void hca_mad_put_bits(uint8_t *data, unsigned offset, unsigned bits,
                      uint64_t value)
{
    for (unsigned i = offset + bits; i-- > offset; value >>= 1) {
        unsigned mask = 0x80U >> i % 8;

        data[i / 8] = (uint8_t)((data[i / 8] & ~mask) | (value & 1 ? mask : 0));
    }
}

HcaNodePort *hca_mad_select_port(const HcaMadRequest *request, uint32_t number)
{
    HcaNode *node = request->port->node;

    if (number > node->port_count) {
        return NULL;
    }
    return number ? &node->ports[number - 1] : request->port;
}

void hca_mad_make_reply(uint8_t *mad, HcaMadStatus status)
{
    bool directed = mad[HCA_MAD_CLASS] == HCA_CLASS_DIRECTED;

    mad[HCA_MAD_METHOD] = hca_mad_is_get_or_set(mad)
                              ? HCA_METHOD_GET_RESPONSE
                              : mad[HCA_MAD_METHOD] | HCA_METHOD_RESPONSE;
    hca_put16(mad + HCA_MAD_STATUS,
              status | (directed ? HCA_SMP_RETURNING : 0));
}

static const HcaAgent *find_agent(uint8_t class)
{
    for (size_t i = 0; i < G_N_ELEMENTS(agents); i++) {
        if (agents[i].class == class) {
            return agents[i].agent;
        }
    }
    return NULL;
}

static const HcaAttribute *find_attribute(const HcaAgent *agent,
                                          const HcaNode *node, uint16_t id)
{
    for (const HcaAttribute *row = agent->switch_attributes;
         node->tables && row && row->id; row++) {
        if (row->id == id) {
            return row;
        }
    }
    for (size_t i = 0; i < agent->attribute_count; i++) {
        if (agent->attributes[i].id == id) {
            return &agent->attributes[i];
        }
    }
    return NULL;
}

static HcaMadStatus serve(const HcaAgent *agent, const HcaMadRequest *request,
                          uint8_t *reply_data)
{
    const uint8_t *mad = request->mad;
    const HcaAttribute *attribute = find_attribute(
        agent, request->port->node, hca_get16(mad + HCA_MAD_ATTRIBUTE));
    bool is_set = mad[HCA_MAD_METHOD] == HCA_METHOD_SET;
    HcaMadStatus set_status;
    HcaMadStatus get_status;

    if (mad[HCA_MAD_BASE_VERSION] != HCA_MAD_VERSION ||
        mad[HCA_MAD_CLASS_VERSION] != HCA_MAD_VERSION) {
        return HCA_MAD_BAD_VERSION;
    }
    if (!hca_mad_is_get_or_set(mad)) {
        return HCA_MAD_BAD_METHOD;
    }
    if (!attribute || (is_set && !attribute->set)) {
        return HCA_MAD_BAD_ATTRIBUTE;
    }
    set_status =
        is_set ? attribute->set(request, mad + HCA_MAD_DATA) : HCA_MAD_OK;
    memset(reply_data, 0, agent->data_bytes);
    get_status = attribute->get(request, reply_data);
    return set_status != HCA_MAD_OK ? set_status : get_status;
}

HcaMadOutcome hca_mad_run_agent(HcaNodePort *port, uint8_t *mad, uint16_t slid,
                                bool ignore_mkey)
{
    const HcaAgent *agent = find_agent(mad[HCA_MAD_CLASS]);
    uint8_t method = mad[HCA_MAD_METHOD];
    uint8_t original[HCA_MAD_BYTES];
    HcaMadRequest request = { port, original, slid, ignore_mkey };
    HcaMadOutcome outcome;

    if (!agent || method & HCA_METHOD_RESPONSE || method == HCA_METHOD_TRAP) {
        return HCA_MAD_FOR_SOFTWARE;
    }
    memcpy(original, mad, sizeof(original));
    outcome = agent->screen ? agent->screen(&request) : HCA_MAD_ANSWERED;
    if (outcome != HCA_MAD_ANSWERED) {
        return outcome;
    }
    if (method == HCA_METHOD_SEND || method == HCA_METHOD_TRAP_REPRESS) {
        return HCA_MAD_HANDLED;
    }
    hca_mad_make_reply(mad, serve(agent, &request, mad + HCA_MAD_DATA));
    return HCA_MAD_ANSWERED;
}

HcaMadOutcome hca_port_process_mad(HcaNodePort *port, uint8_t *mad,
                                   uint16_t slid, bool ignore_mkey)
{
    HcaMadOutcome outcome = hca_mad_run_agent(port, mad, slid, ignore_mkey);

    hca_node_apply_changes(port->node);
    return outcome;
}
