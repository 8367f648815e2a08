/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Converts access rights, address vectors, page lists and SGEs. */
#include "model/native/shared/layout.h"

#include <string.h>

HCA_SAME(HCA_PAGE_PRESENT, HCA_PAGE_ENTRY_PRESENT);

static const struct {
    uint32_t access;
    unsigned right;
} access_bits[] = {
    { HCA_ACCESS_LOCAL_WRITE, HCA_MAY_WRITE_LOCALLY },
    { HCA_ACCESS_REMOTE_WRITE, HCA_MAY_WRITE },
    { HCA_ACCESS_REMOTE_READ, HCA_MAY_READ },
    { HCA_ACCESS_REMOTE_ATOMIC, HCA_MAY_ATOMIC },
    { HCA_ACCESS_BIND, HCA_MAY_BIND },
    { HCA_ACCESS_FLUSH_GLOBAL, HCA_MAY_FLUSH_GLOBAL },
    { HCA_ACCESS_FLUSH_PERSISTENT, HCA_MAY_FLUSH_PERSISTENT },
    { HCA_ACCESS_RELAXED_ORDERING, HCA_MAY_RELAX },
};

unsigned hca_decode_access(uint32_t access)
{
    unsigned rights = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(access_bits); i++) {
        if (access & access_bits[i].access) {
            rights |= access_bits[i].right;
        }
    }
    return rights;
}

uint32_t hca_encode_access(unsigned rights)
{
    uint32_t access = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(access_bits); i++) {
        if (rights & access_bits[i].right) {
            access |= access_bits[i].access;
        }
    }
    return access;
}

void hca_decode_access_and_iova(HcaMapping *mapping, uint32_t access,
                                uint64_t iova)
{
    mapping->access = hca_decode_access(access);
    mapping->iova = access & HCA_ACCESS_ZERO_BASED ? 0 : iova;
}

void hca_decode_pages(HcaMapping *mapping, void *entries, uint32_t count)
{
    uint64_t *pages = entries;

    for (uint32_t i = 0; i < count; i++) {
        pages[i] = hca_le64(pages[i]);
    }
    mapping->pages = pages;
    mapping->page_count = count;
}

bool hca_decode_address(HcaAddress *address,
                        const struct hca_address_vector *av)
{
    *address = (HcaAddress){
        .port = av->port,
        .sl = av->sl,
        .static_rate = av->static_rate,
        .source_path_bits = av->source_path_bits,
        .dlid = hca_le16(av->dlid),
        .has_grh = av->flags & HCA_AV_GRH,
        .sgid_index = av->sgid_index,
        .traffic_class = av->traffic_class,
        .hop_limit = av->hop_limit,
        .flow_label = hca_le32(av->flow_label),
        .udp_source_port = hca_le16(av->udp_source_port),
    };
    memcpy(address->dgid.raw, av->dgid, sizeof(av->dgid));
    memcpy(address->dmac.raw, av->dmac, sizeof(av->dmac));
    return !(av->flags & ~HCA_AV_GRH) && HCA_IS_ZERO(av->reserved1);
}

void hca_encode_address(struct hca_address_vector *av,
                        const HcaAddress *address)
{
    *av = (struct hca_address_vector){
        .port = address->port,
        .flags = address->has_grh ? HCA_AV_GRH : 0,
        .sl = address->sl,
        .static_rate = address->static_rate,
        .dlid = hca_le16(address->dlid),
        .source_path_bits = address->source_path_bits,
        .sgid_index = address->sgid_index,
        .flow_label = hca_le32(address->flow_label),
        .traffic_class = address->traffic_class,
        .hop_limit = address->hop_limit,
        .udp_source_port = hca_le16(address->udp_source_port),
    };
    memcpy(av->dmac, address->dmac.raw, sizeof(av->dmac));
    memcpy(av->dgid, address->dgid.raw, sizeof(av->dgid));
}

bool hca_decode_sges(HcaScatter *scatter, const void *entries, uint32_t count,
                     size_t room)
{
    const struct hca_sge *sges = entries;

    if (count > HCA_MAX_SGES || count * sizeof(*sges) > room) {
        return false;
    }
    scatter->count = count;
    for (uint32_t i = 0; i < count; i++) {
        scatter->sges[i] = (HcaSge){
            .address = hca_le64(sges[i].address),
            .length = hca_le32(sges[i].length),
            .key = hca_le32(sges[i].key),
        };
    }
    return true;
}

uint64_t *hca_decode_addresses(const __le64 *addresses, uint32_t count)
{
    uint64_t *decoded = g_new(uint64_t, count);

    for (uint32_t i = 0; i < count; i++) {
        decoded[i] = hca_le64(addresses[i]);
    }
    return decoded;
}
