/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The performance management agent. */
#include "mad/mad.h"

/* Offsets in ClassPortInfo, and in the attributes of counters. */
enum {
    CLASS_BASE_VERSION = 0,
    CLASS_VERSION = 1,
    CLASS_CAPABILITIES = 2,
    CLASS_RESPONSE_TIME = 7,

    PORT_SELECT = 1,
    COUNTER_SELECT = 2,
    COUNTER_SELECT2 = 18,
};

#define HAS_EXTENDED_COUNTERS (1 << 9)
#define HAS_XMIT_WAIT (1 << 12)

#define OF(name) (1U << HCA_COUNT_##name)
#define XMIT_PACKETS (OF(UNICAST_XMIT) | OF(MULTICAST_XMIT))
#define RCV_PACKETS (OF(UNICAST_RCV) | OF(MULTICAST_RCV))
#define IN_WORDS (OF(XMIT_BYTES) | OF(RCV_BYTES))

typedef struct Field {
    uint16_t offset;
    uint8_t bits;      /* 0 in a row that is not used */
    uint8_t select;    /* its bit in CounterSelect; CounterSelect2 from 16 */
    unsigned counters; /* whose sum it shows */
} Field;

/* What is left out counts errors that an emulated cable cannot have. */
static const Field views[HCA_COUNTER_VIEWS][HCA_VIEW_FIELDS] = {
    [HCA_VIEW_BASIC] = {
        { 56, 8, 2, OF(LINK_DOWNED) },
        { 64, 16, 3, OF(RCV_ERRORS) },
        { 96, 16, 5, OF(RELAY_ERRORS) },
        { 112, 16, 6, OF(XMIT_DISCARDS) },
        { 128, 8, 7, OF(XMIT_CONSTRAINT) },
        { 136, 8, 8, OF(RCV_CONSTRAINT) },
        { 176, 16, 11, OF(VL15_DROPPED) },
        { 192, 32, 12, OF(XMIT_BYTES) },
        { 224, 32, 13, OF(RCV_BYTES) },
        { 256, 32, 14, XMIT_PACKETS },
        { 288, 32, 15, RCV_PACKETS },
        { 320, 32, 16, OF(XMIT_WAIT) },
        { 32, 16, 0, OF(SYMBOL_ERRORS) },
        { 48, 8, 1, OF(ERROR_RECOVERIES) },
    },
    [HCA_VIEW_EXTENDED] = {
        { 64, 64, 0, OF(XMIT_BYTES) },
        { 128, 64, 1, OF(RCV_BYTES) },
        { 192, 64, 2, XMIT_PACKETS },
        { 256, 64, 3, RCV_PACKETS },
        { 320, 64, 4, OF(UNICAST_XMIT) },
        { 384, 64, 5, OF(UNICAST_RCV) },
        { 448, 64, 6, OF(MULTICAST_XMIT) },
        { 512, 64, 7, OF(MULTICAST_RCV) },
    },
    [HCA_VIEW_DISCARDS] = {
        { 32, 16, 0, OF(INACTIVE_DISCARDS) },
        { 48, 16, 1, OF(MTU_DISCARDS) },
        { 80, 16, 3, OF(LIFETIME_DISCARDS) },
    },
};

static HcaMadStatus get_class_port_info(const HcaMadRequest *request,
                                        uint8_t *data)
{
    data[CLASS_BASE_VERSION] = HCA_MAD_VERSION;
    data[CLASS_VERSION] = HCA_MAD_VERSION;
    hca_put16(data + CLASS_CAPABILITIES, HAS_EXTENDED_COUNTERS | HAS_XMIT_WAIT);
    data[CLASS_RESPONSE_TIME] = HCA_RESPONSE_TIME;
    return HCA_MAD_OK;
}

static uint64_t total(const HcaNodePort *port, const Field *field)
{
    uint64_t sum = 0;

    for (unsigned i = 0; i < HCA_PORT_COUNTERS; i++) {
        sum += field->counters & 1U << i ? port->counters[i] : 0;
    }
    return field->counters & IN_WORDS ? sum / 4 : sum;
}

static HcaCounterView view_of(const HcaMadRequest *request)
{
    switch (hca_get16(request->mad + HCA_MAD_ATTRIBUTE)) {
    case HCA_ATTR_PORT_COUNTERS:
        return HCA_VIEW_BASIC;
    case HCA_ATTR_DISCARD_DETAILS:
        return HCA_VIEW_DISCARDS;
    default:
        return HCA_VIEW_EXTENDED;
    }
}

static HcaMadStatus get_counters(const HcaMadRequest *request, uint8_t *data)
{
    const uint8_t *asked = request->mad + HCA_MAD_DATA;
    const HcaNodePort *port = hca_mad_select_port(request, asked[PORT_SELECT]);
    HcaCounterView view = view_of(request);

    data[PORT_SELECT] = asked[PORT_SELECT];
    hca_put16(data + COUNTER_SELECT, hca_get16(asked + COUNTER_SELECT));
    if (!port) {
        return HCA_MAD_BAD_VALUE;
    }
    for (unsigned i = 0; i < HCA_VIEW_FIELDS && views[view][i].bits; i++) {
        const Field *field = &views[view][i];
        uint64_t count = total(port, field) - port->cleared_at[view][i];

        hca_mad_put_bits(data, field->offset, field->bits,
                         MIN(count, UINT64_MAX >> (64 - field->bits)));
    }
    return HCA_MAD_OK;
}

static HcaMadStatus clear_counters(const HcaMadRequest *request,
                                   const uint8_t *data)
{
    HcaNodePort *port = hca_mad_select_port(request, data[PORT_SELECT]);
    HcaCounterView view = view_of(request);
    uint32_t selected = (uint32_t)data[COUNTER_SELECT2] << 16 |
                        hca_get16(data + COUNTER_SELECT);

    if (!port) {
        return HCA_MAD_BAD_VALUE;
    }
    for (unsigned i = 0; i < HCA_VIEW_FIELDS; i++) {
        if (selected & 1U << views[view][i].select) {
            port->cleared_at[view][i] = total(port, &views[view][i]);
        }
    }
    return HCA_MAD_OK;
}

static const HcaAttribute attributes[] = {
    { HCA_ATTR_CLASS_PORT_INFO, get_class_port_info, NULL },
    { HCA_ATTR_PORT_COUNTERS, get_counters, clear_counters },
    { HCA_ATTR_DISCARD_DETAILS, get_counters, clear_counters },
    { HCA_ATTR_PORT_COUNTERS_EXTENDED, get_counters, clear_counters },
};

const HcaAgent hca_performance_agent = {
    .attributes = attributes,
    .attribute_count = G_N_ELEMENTS(attributes),
    .data_bytes = HCA_MAD_BYTES - HCA_MAD_DATA,
};
