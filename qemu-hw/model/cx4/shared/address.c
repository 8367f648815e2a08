/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Converts paths and address vectors to and from HcaAddress. */
#include "model/cx4/shared/address.h"

#include "model/cx4/shared/layout.h"

#define RATE_OFFSET 5
#define ECN_BITS 2

/* In a context's path. */
enum {
    PATH_PKEY_INDEX = CX4_FIELD(0x010, 16),
    PATH_GRH = CX4_FIELD(0x028, 1),
    PATH_BITS = CX4_FIELD(0x029, 7),
    PATH_DLID = CX4_FIELD(0x030, 16),
    PATH_TIMEOUT = CX4_FIELD(0x040, 5),
    PATH_GID_INDEX = CX4_FIELD(0x048, 8),
    PATH_RATE = CX4_FIELD(0x054, 4),
    PATH_HOP_LIMIT = CX4_FIELD(0x058, 8),
    PATH_TRAFFIC_CLASS = CX4_FIELD(0x064, 8),
    PATH_FLOW_LABEL = CX4_FIELD(0x06c, 20),
    PATH_DGID = 0x10,
    PATH_DSCP = CX4_FIELD(0x10a, 6),
    PATH_UDP_PORT = CX4_FIELD(0x110, 16),
    PATH_PRIORITY = CX4_FIELD(0x121, 3),
    PATH_SL = CX4_FIELD(0x124, 4),
    PATH_PORT = CX4_FIELD(0x128, 8),
    PATH_DMAC = 0x26,
};

/* In a work request's vector. */
enum {
    VECTOR_QKEY = CX4_FIELD(0x000, 32),
    VECTOR_DC_KEY = CX4_FIELD(0x000, 64),
    VECTOR_IS_LONG = CX4_FIELD(0x040, 1),
    VECTOR_QPN = CX4_FIELD(0x048, 24),
    VECTOR_RATE = CX4_FIELD(0x060, 4),
    VECTOR_SL = CX4_FIELD(0x064, 4),
    VECTOR_PRIORITY = CX4_FIELD(0x064, 3),
    VECTOR_PATH_BITS = CX4_FIELD(0x069, 7),
    VECTOR_DLID = CX4_FIELD(0x070, 16), /* or the UDP port */
    VECTOR_DMAC = 0x14,
    VECTOR_TRAFFIC_CLASS = CX4_FIELD(0x0d0, 8),
    VECTOR_HOP_LIMIT = CX4_FIELD(0x0d8, 8),
    VECTOR_GRH = CX4_FIELD(0x0e1, 1),
    VECTOR_GID_INDEX = CX4_FIELD(0x0e4, 8),
    VECTOR_FLOW_LABEL = CX4_FIELD(0x0ec, 20),
    VECTOR_DGID = 0x20,
};

/* A path record's codes for the card's first ones. The rest are offset. */
static const uint8_t rates[] = { 0, 12, 15, 16, 17, 20, 21 };

static uint8_t decode_rate(uint32_t code)
{
    return code < sizeof(rates) ? rates[code] : (uint8_t)(code - RATE_OFFSET);
}

static uint32_t encode_rate(uint8_t rate)
{
    const uint8_t *found = memchr(rates, rate, sizeof(rates));

    return found ? (uint32_t)(found - rates) : (uint32_t)rate + RATE_OFFSET;
}

void hca_cx4_decode_path(HcaHost *host, const uint8_t *context, HcaPath *path)
{
    bool ethernet = hca_cx4_is_ethernet(host);

    *path = (HcaPath){
        .pkey_index = (uint16_t)cx4_get(context, PATH_PKEY_INDEX),
        .timeout = (uint8_t)cx4_get(context, PATH_TIMEOUT),
        .address = {
            .port = hca_cx4_decode_port(host, cx4_get(context, PATH_PORT)),
            .sl = (uint8_t)cx4_get(context, ethernet ? PATH_PRIORITY : PATH_SL),
            .static_rate = decode_rate(cx4_get(context, PATH_RATE)),
            .source_path_bits = (uint8_t)cx4_get(context, PATH_BITS),
            .dlid = (uint16_t)cx4_get(context, PATH_DLID),
            .has_grh = ethernet || cx4_get(context, PATH_GRH),
            .sgid_index = (uint8_t)cx4_get(context, PATH_GID_INDEX),
            .traffic_class = (uint8_t)cx4_get(context, PATH_TRAFFIC_CLASS),
            .hop_limit = (uint8_t)cx4_get(context, PATH_HOP_LIMIT),
            .flow_label = cx4_get(context, PATH_FLOW_LABEL),
            .udp_source_port = (uint16_t)cx4_get(context, PATH_UDP_PORT),
        },
    };
    /* For RoCE 2, Linux sets both, and UCX only this. */
    if (ethernet && !path->address.traffic_class) {
        path->address.traffic_class =
            (uint8_t)(cx4_get(context, PATH_DSCP) << ECN_BITS);
    }
    memcpy(&path->address.dgid, context + PATH_DGID, sizeof(HcaGid));
    memcpy(&path->address.dmac, context + PATH_DMAC, sizeof(HcaMac));
}

void hca_cx4_encode_path(HcaHost *host, uint8_t *context, const HcaPath *path,
                         uint8_t port)
{
    const HcaAddress *address = &path->address;

    cx4_put(context, PATH_PKEY_INDEX, path->pkey_index);
    cx4_put(context, PATH_TIMEOUT, path->timeout);
    cx4_put(context, PATH_PORT, !!port);
    cx4_put(context, PATH_SL, address->sl);
    cx4_put(context, PATH_PRIORITY,
            hca_cx4_is_ethernet(host) ? address->sl : 0);
    cx4_put(context, PATH_RATE, encode_rate(address->static_rate));
    cx4_put(context, PATH_BITS, address->source_path_bits);
    cx4_put(context, PATH_DLID, address->dlid);
    cx4_put(context, PATH_GRH, address->has_grh);
    cx4_put(context, PATH_GID_INDEX, address->sgid_index);
    cx4_put(context, PATH_TRAFFIC_CLASS, address->traffic_class);
    cx4_put(context, PATH_HOP_LIMIT, address->hop_limit);
    cx4_put(context, PATH_FLOW_LABEL, address->flow_label);
    cx4_put(context, PATH_UDP_PORT, address->udp_source_port);
    memcpy(context + PATH_DGID, &address->dgid, sizeof(HcaGid));
    memcpy(context + PATH_DMAC, &address->dmac, sizeof(HcaMac));
}

size_t hca_cx4_av_size(const uint8_t *vector)
{
    return cx4_get(vector, VECTOR_IS_LONG) ? CX4_LONG_AV : CX4_SHORT_AV;
}

void hca_cx4_decode_av(HcaHost *host, const uint8_t *vector, HcaSendWork *work)
{
    HcaAddress *address = &work->datagram.address;
    bool ethernet = hca_cx4_is_ethernet(host);

    work->datagram.qkey = cx4_get(vector, VECTOR_QKEY);
    work->datagram.dc_key = cx4_get64(vector, VECTOR_DC_KEY);
    work->datagram.qpn = cx4_get(vector, VECTOR_QPN);
    address->port = hca_cx4_decode_port(host, 1);
    address->static_rate = decode_rate(cx4_get(vector, VECTOR_RATE));
    if (ethernet) {
        address->sl = (uint8_t)cx4_get(vector, VECTOR_PRIORITY);
        address->udp_source_port = (uint16_t)cx4_get(vector, VECTOR_DLID);
    } else {
        address->sl = (uint8_t)cx4_get(vector, VECTOR_SL);
        address->source_path_bits = (uint8_t)cx4_get(vector, VECTOR_PATH_BITS);
        address->dlid = (uint16_t)cx4_get(vector, VECTOR_DLID);
    }
    address->has_grh = cx4_get(vector, VECTOR_IS_LONG) &&
                       (ethernet || cx4_get(vector, VECTOR_GRH));
    if (address->has_grh) {
        address->traffic_class = (uint8_t)cx4_get(vector, VECTOR_TRAFFIC_CLASS);
        address->hop_limit = (uint8_t)cx4_get(vector, VECTOR_HOP_LIMIT);
        address->sgid_index = (uint8_t)cx4_get(vector, VECTOR_GID_INDEX);
        address->flow_label = cx4_get(vector, VECTOR_FLOW_LABEL);
        memcpy(&address->dgid, vector + VECTOR_DGID, sizeof(HcaGid));
        memcpy(&address->dmac, vector + VECTOR_DMAC, sizeof(HcaMac));
    }
}
