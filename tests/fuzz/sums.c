/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "sums.h"

#include "base/bytes.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <zlib.h>

enum {
    TYPE_IPV4 = 0x0800,
    TYPE_VLAN = 0x8100,
    TYPE_IPV6 = 0x86dd,
    TYPE_ROCE_V1 = 0x8915,
    PROTOCOL_UDP = 17,
    IPV4_SIZE = 20,
    IPV6_SIZE = 40,
    UDP_SIZE = 8,
    LRH_SIZE = 8,
    BTH_SIZE = 12,
    ICRC_SIZE = 4,
};

static void mend_ipv4(uint8_t *header)
{
    uint32_t sum = 0;

    hca_put16(header + 10, 0);
    for (unsigned i = 0; i < IPV4_SIZE; i += 2) {
        sum += hca_get16(header + i);
    }
    hca_put16(header + 10, (uint16_t)~(sum % 0xffff));
}

/* Fields that may change on the way count as all ones. */
static void mend_icrc(uint8_t *packet, size_t length, bool ipv4, size_t bth)
{
    g_autofree uint8_t *masked = g_malloc(LRH_SIZE + length);
    uint8_t *p = memcpy(masked + LRH_SIZE, packet, length);
    uint32_t crc;

    memset(masked, 0xff, LRH_SIZE);
    if (ipv4) {
        p[1] = p[8] = p[10] = p[11] = 0xff;
    } else {
        p[0] |= 0x0f;
        p[1] = p[2] = p[3] = p[7] = 0xff;
    }
    if (bth != IPV6_SIZE) {
        hca_put16(p + bth - 2, 0xffff);
    }
    p[bth + 4] = 0xff;
    crc = GUINT32_TO_LE(crc32_z(0, masked, LRH_SIZE + length - ICRC_SIZE));
    memcpy(packet + length - ICRC_SIZE, &crc, ICRC_SIZE);
}

void mend_sums(uint8_t *frame, size_t length)
{
    size_t start, stated, bth;
    uint16_t type;
    uint8_t *p;
    bool ipv4;

    if (length < 18 + IPV6_SIZE) {
        return;
    }
    start = hca_get16(frame + 12) == TYPE_VLAN ? 18 : 14;
    p = frame + start;
    type = hca_get16(p - 2);
    ipv4 = type == TYPE_IPV4;
    if (ipv4) {
        mend_ipv4(p);
    }
    if (type != TYPE_ROCE_V1 &&
        !((ipv4 || type == TYPE_IPV6) && p[ipv4 ? 9 : 6] == PROTOCOL_UDP)) {
        return;
    }
    stated = ipv4 ? hca_get16(p + 2) : hca_get16(p + 4) + (size_t)IPV6_SIZE;
    bth =
        (ipv4 ? IPV4_SIZE : IPV6_SIZE) + (type == TYPE_ROCE_V1 ? 0 : UDP_SIZE);
    if (stated <= length - start && stated >= bth + BTH_SIZE + ICRC_SIZE) {
        mend_icrc(p, stated, ipv4, bth);
    }
}
