/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subnet management attributes that only a switch has. */
#include "mad/port.h"

#include <string.h>

#define LIDS_IN_BLOCK 64
#define GROUPS_IN_BLOCK 32
#define PORTS_IN_MASK 16

/* Offsets in SwitchInfo. */
enum {
    INFO_LINEAR_CAPACITY = 0,
    INFO_MULTICAST_CAPACITY = 4,
    INFO_LINEAR_TOP = 6,
    INFO_DEFAULT_PORTS = 8,
    INFO_LIFETIME = 11,
    INFO_ENFORCEMENT_CAPACITY = 14,
    INFO_FLAGS = 16,
};

#define LIFETIME_SHIFT 3
#define PORT_STATE_CHANGED 0x04
#define ENFORCES_BOTH_WAYS 0xc0
#define ENHANCED_PORT0 0x08

enum {
    DEFAULT_PRIMARY = 1,
    DEFAULT_NOT_PRIMARY = 2
};

static unsigned masks_per_group(const HcaSwitchTables *tables)
{
    return tables->ports / PORTS_IN_MASK + 1U;
}

HcaSwitchTables *hca_switch_tables_new(const HcaNodeConfig *config)
{
    HcaSwitchTables *tables = g_new(HcaSwitchTables, 1);

    *tables = (HcaSwitchTables){
        .ports = config->ports,
        .enhanced_port0 = config->enhanced_port0,
        .linear = g_byte_array_new(),
        .multicast = g_array_new(false, true, sizeof(uint16_t)),
        .lanes = g_new0(HcaLaneMap *, config->ports + 1U),
    };
    return tables;
}

void hca_switch_tables_free(HcaSwitchTables *tables)
{
    for (unsigned out = 0; out <= tables->ports; out++) {
        g_free(tables->lanes[out]);
    }
    g_free((void *)tables->lanes);
    g_array_unref(tables->multicast);
    g_byte_array_unref(tables->linear);
    g_free(tables);
}

static uint8_t linear_entry(const HcaSwitchTables *tables, unsigned lid)
{
    return lid < tables->linear->len ? tables->linear->data[lid] : HCA_NO_PORT;
}

uint8_t hca_switch_route(const HcaSwitchTables *tables, uint16_t lid)
{
    return lid && lid <= tables->linear_top ? linear_entry(tables, lid)
                                            : HCA_NO_PORT;
}

static uint16_t group_mask(const HcaSwitchTables *tables, unsigned group,
                           unsigned position)
{
    unsigned index = group * masks_per_group(tables) + position;

    return index < tables->multicast->len
               ? g_array_index(tables->multicast, uint16_t, index)
               : 0;
}

bool hca_switch_replicates(const HcaSwitchTables *tables, uint16_t lid,
                           uint8_t in, uint8_t out)
{
    unsigned group = lid - HCA_FIRST_MULTICAST_LID;
    const uint8_t *defaults = tables->default_ports;

    if (in == out) {
        return false;
    }
    if (group >= HCA_MULTICAST_ENTRIES) {
        return out ==
               defaults[in == defaults[DEFAULT_PRIMARY] ? DEFAULT_NOT_PRIMARY
                                                        : DEFAULT_PRIMARY];
    }
    return group_mask(tables, group, out / PORTS_IN_MASK) >>
               out % PORTS_IN_MASK &
           1;
}

uint8_t hca_switch_lane(const HcaSwitchTables *tables, uint8_t in, uint8_t out,
                        uint8_t sl)
{
    return tables->lanes[out] ? hca_sl_to_vl(tables->lanes[out][in], sl) : 0;
}

static HcaSwitchTables *tables_of(const HcaMadRequest *request)
{
    return request->port->node->tables;
}

static HcaMadStatus get_info(const HcaMadRequest *request, uint8_t *data)
{
    const HcaSwitchTables *tables = tables_of(request);

    hca_put16(data + INFO_LINEAR_CAPACITY, HCA_FIRST_MULTICAST_LID);
    hca_put16(data + INFO_MULTICAST_CAPACITY, HCA_MULTICAST_ENTRIES);
    hca_put16(data + INFO_LINEAR_TOP, tables->linear_top);
    memcpy(data + INFO_DEFAULT_PORTS, tables->default_ports,
           sizeof(tables->default_ports));
    data[INFO_LIFETIME] =
        (uint8_t)(tables->lifetime << LIFETIME_SHIFT |
                  (tables->port_state_changed ? PORT_STATE_CHANGED : 0));
    hca_put16(data + INFO_ENFORCEMENT_CAPACITY, HCA_PORT_PKEYS);
    data[INFO_FLAGS] =
        ENFORCES_BOTH_WAYS | (tables->enhanced_port0 ? ENHANCED_PORT0 : 0);
    return HCA_MAD_OK;
}

static HcaMadStatus set_info(const HcaMadRequest *request, const uint8_t *data)
{
    HcaSwitchTables *tables = tables_of(request);
    uint16_t top = hca_get16(data + INFO_LINEAR_TOP);

    if (top >= HCA_FIRST_MULTICAST_LID) {
        return HCA_MAD_BAD_VALUE;
    }
    tables->linear_top = top;
    memcpy(tables->default_ports, data + INFO_DEFAULT_PORTS,
           sizeof(tables->default_ports));
    tables->lifetime = data[INFO_LIFETIME] >> LIFETIME_SHIFT;
    if (data[INFO_LIFETIME] & PORT_STATE_CHANGED) {
        tables->port_state_changed = false;
    }
    return HCA_MAD_OK;
}

static bool first_lid(const HcaMadRequest *request, unsigned *lid)
{
    *lid = hca_mad_modifier(request) * LIDS_IN_BLOCK;
    return hca_mad_modifier(request) < HCA_FIRST_MULTICAST_LID / LIDS_IN_BLOCK;
}

static HcaMadStatus get_linear(const HcaMadRequest *request, uint8_t *data)
{
    unsigned first;

    if (!first_lid(request, &first)) {
        return HCA_MAD_BAD_VALUE;
    }
    for (unsigned i = 0; i < LIDS_IN_BLOCK; i++) {
        data[i] = linear_entry(tables_of(request), first + i);
    }
    return HCA_MAD_OK;
}

static HcaMadStatus set_linear(const HcaMadRequest *request,
                               const uint8_t *data)
{
    GByteArray *linear = tables_of(request)->linear;
    unsigned written = linear->len;
    unsigned first;

    if (!first_lid(request, &first)) {
        return HCA_MAD_BAD_VALUE;
    }
    if (written <= first) {
        g_byte_array_set_size(linear, first + LIDS_IN_BLOCK);
        memset(linear->data + written, HCA_NO_PORT, first - written);
    }
    memcpy(linear->data + first, data, LIDS_IN_BLOCK);
    return HCA_MAD_OK;
}

static bool first_group(const HcaMadRequest *request, unsigned *group,
                        unsigned *position)
{
    *group = (hca_mad_modifier(request) & 0x1ff) * GROUPS_IN_BLOCK;
    *position = hca_mad_modifier(request) >> 28;
    return *group < HCA_MULTICAST_ENTRIES &&
           *position < masks_per_group(tables_of(request));
}

static HcaMadStatus get_multicast(const HcaMadRequest *request, uint8_t *data)
{
    unsigned first;
    unsigned position;

    if (!first_group(request, &first, &position)) {
        return HCA_MAD_BAD_VALUE;
    }
    for (unsigned i = 0; i < GROUPS_IN_BLOCK; i++) {
        hca_put16(data + i * sizeof(uint16_t),
                  group_mask(tables_of(request), first + i, position));
    }
    return HCA_MAD_OK;
}

static HcaMadStatus set_multicast(const HcaMadRequest *request,
                                  const uint8_t *data)
{
    HcaSwitchTables *tables = tables_of(request);
    unsigned masks = masks_per_group(tables);
    unsigned first;
    unsigned position;
    unsigned present;

    if (!first_group(request, &first, &position)) {
        return HCA_MAD_BAD_VALUE;
    }
    present = MIN(tables->ports + 1U - position * PORTS_IN_MASK, PORTS_IN_MASK);
    g_array_set_size(tables->multicast, MAX(tables->multicast->len,
                                            (first + GROUPS_IN_BLOCK) * masks));
    for (unsigned i = 0; i < GROUPS_IN_BLOCK; i++) {
        g_array_index(tables->multicast, uint16_t,
                      (first + i) * masks + position) =
            hca_get16(data + i * sizeof(uint16_t)) & ((1U << present) - 1);
    }
    return HCA_MAD_OK;
}

static bool port_pair(const HcaMadRequest *request, unsigned *in, unsigned *out)
{
    *in = hca_mad_modifier(request) >> 8;
    *out = hca_mad_modifier(request) & 0xff;
    return MAX(*in, *out) <= tables_of(request)->ports;
}

static HcaMadStatus get_lanes(const HcaMadRequest *request, uint8_t *data)
{
    const HcaSwitchTables *tables = tables_of(request);
    unsigned in;
    unsigned out;

    if (!port_pair(request, &in, &out)) {
        return HCA_MAD_BAD_VALUE;
    }
    if (tables->lanes[out]) {
        memcpy(data, tables->lanes[out][in], sizeof(HcaLaneMap));
    }
    return HCA_MAD_OK;
}

static HcaMadStatus set_lanes(const HcaMadRequest *request, const uint8_t *data)
{
    HcaSwitchTables *tables = tables_of(request);
    unsigned in;
    unsigned out;

    if (!port_pair(request, &in, &out)) {
        return HCA_MAD_BAD_VALUE;
    }
    if (!tables->lanes[out]) {
        tables->lanes[out] = g_new0(HcaLaneMap, tables->ports + 1U);
    }
    memcpy(tables->lanes[out][in], data, sizeof(HcaLaneMap));
    return HCA_MAD_OK;
}

const HcaAttribute hca_switch_attributes[] = {
    { HCA_ATTR_SWITCH_INFO, get_info, set_info },
    { HCA_ATTR_SL_TO_VL, get_lanes, set_lanes },
    { HCA_ATTR_LINEAR_FORWARDING, get_linear, set_linear },
    { HCA_ATTR_MULTICAST_FORWARDING, get_multicast, set_multicast },
    { 0, NULL, NULL },
};
