/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes the layouts of integrity regions, and writes their error reports. */
#include "model/native/memory/integrity.h"

#include "model/common/host.h"
#include "model/native/shared/layout.h"

#define DEFINED_FLAGS ((HCA_DOMAIN_REFERENCE_ESCAPE << 1) - 1)

HCA_SAME(HCA_INTEGRITY_EXTENTS, HCA_MAX_EXTENTS);
HCA_SAME(HCA_GUARD_NONE, HCA_DIF_NONE);
HCA_SAME(HCA_GUARD_CRC, HCA_DIF_CRC);
HCA_SAME(HCA_GUARD_IP_CHECKSUM, HCA_DIF_IP_CHECKSUM);

static bool decode_domain(HcaDifDomain *domain,
                          const struct hca_integrity_domain *given)
{
    *domain = (HcaDifDomain){
        .guard = given->guard,
        .block_size = hca_le16(given->block_size),
        .seed = hca_le16(given->seed),
        .application_tag = hca_le16(given->application_tag),
        .application_mask = hca_le16(given->application_mask),
        .reference_tag = hca_le32(given->reference_tag),
        .counts = given->flags & HCA_DOMAIN_COUNTS,
        .application_escape = given->flags & HCA_DOMAIN_APPLICATION_ESCAPE,
        .reference_escape = given->flags & HCA_DOMAIN_REFERENCE_ESCAPE,
    };
    return !(given->flags & ~DEFINED_FLAGS) && !given->reserved;
}

static bool decode_extents(HcaExtent *extents, const struct hca_extent *given,
                           uint32_t count)
{
    uint64_t start = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (given[i].reserved) {
            return false;
        }
        extents[i] = (HcaExtent){ .address = hca_le64(given[i].address),
                                  .start = start,
                                  .length = hca_le32(given[i].length) };
        start += extents[i].length;
    }
    return true;
}

bool hca_read_integrity_layout(HcaHost *host, uint64_t address,
                               HcaIntegrityMapping *mapping)
{
    HcaSignature *signature = &mapping->signature;
    struct hca_extent extents[HCA_INTEGRITY_EXTENTS];
    struct hca_integrity_layout layout;
    uint32_t data, tuples;

    if (!hca_host_read(host, address, &layout, sizeof(layout))) {
        return false;
    }
    data = signature->data_extents = hca_le16(layout.data_extents);
    tuples = signature->tuple_extents = hca_le16(layout.tuple_extents);
    signature->check_mask = layout.check_mask;
    signature->report = hca_le64(layout.report);
    return HCA_IS_ZERO(layout.reserved) &&
           decode_domain(&signature->memory, &layout.memory) &&
           decode_domain(&signature->wire, &layout.wire) &&
           data + tuples <= HCA_INTEGRITY_EXTENTS &&
           hca_host_read(host, address + sizeof(layout), extents,
                         (data + tuples) * sizeof(*extents)) &&
           decode_extents(mapping->extents, extents, data) &&
           decode_extents(mapping->extents + data, extents + data, tuples);
}

bool hca_native_integrity_error(HcaObject *key, uint64_t address,
                                const HcaDifError *error)
{
    static const uint8_t errors[HCA_DIF_FIELDS] = {
        [HCA_DIF_GUARD] = HCA_BAD_GUARD,
        [HCA_DIF_APPLICATION_TAG] = HCA_BAD_APPLICATION_TAG,
        [HCA_DIF_REFERENCE_TAG] = HCA_BAD_REFERENCE_TAG,
    };
    struct hca_integrity_report report = {
        .offset = hca_le64(error->offset),
        .carried = hca_le32(error->carried),
        .computed = hca_le32(error->computed),
        .error = errors[error->field],
    };

    return hca_host_write(hca_host_of(key), address, &report, sizeof(report));
}
