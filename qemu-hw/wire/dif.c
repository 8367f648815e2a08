/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Generates, converts and verifies T10-DIF tuples. */
#include "wire/dif.h"

#include "base/bytes.h"
#include "wire/offload.h"

#include <glib.h>
#include <isa-l/crc.h>

/* Where the fields lie in a tuple that is read as one number. */
static const struct {
    uint64_t bits;
    unsigned shift;
} fields[HCA_DIF_FIELDS] = {
    [HCA_DIF_GUARD] = { 0xffffULL << 48, 48 },
    [HCA_DIF_APPLICATION_TAG] = { 0xffffULL << 32, 32 },
    [HCA_DIF_REFERENCE_TAG] = { 0xffffffff, 0 },
};

static uint64_t in_field(HcaDifField field, uint64_t value)
{
    return value << fields[field].shift & fields[field].bits;
}

static uint32_t field_of(HcaDifField field, uint64_t tuple)
{
    return (uint32_t)((tuple & fields[field].bits) >> fields[field].shift);
}

static uint64_t field_if(HcaDifField field, bool condition)
{
    return condition ? fields[field].bits : 0;
}

bool hca_dif_domain_is_valid(const HcaDifDomain *domain)
{
    return domain->guard == HCA_DIF_NONE ||
           (domain->guard <= HCA_DIF_IP_CHECKSUM &&
            (domain->block_size == HCA_DIF_SMALL_BLOCK ||
             domain->block_size == HCA_DIF_LARGE_BLOCK));
}

static bool is_crc32(const HcaDifDomain *domain)
{
    return domain->guard >= HCA_DIF_CRC32;
}

uint32_t hca_dif_tuple_size(const HcaDifDomain *domain)
{
    if (domain->guard == HCA_DIF_NONE) {
        return 0;
    }
    return is_crc32(domain) ? sizeof(uint32_t) : HCA_DIF_TUPLE;
}

void hca_dif_set_start(HcaDifDomain *domain, uint64_t tuple)
{
    domain->seed = (uint16_t)field_of(HCA_DIF_GUARD, tuple);
    domain->application_tag =
        (uint16_t)field_of(HCA_DIF_APPLICATION_TAG, tuple);
    domain->reference_tag = field_of(HCA_DIF_REFERENCE_TAG, tuple);
}

uint16_t hca_dif_guard(HcaDifGuard guard, uint16_t seed, const uint8_t *data,
                       uint32_t length)
{
    return guard == HCA_DIF_CRC ? crc16_t10dif(seed, data, length)
                                : hca_ip_checksum(seed, data, length);
}

/* As Ethernet and iSCSI send them: inverted, and the lowest byte first. */
static uint64_t crc32_tuple(const HcaDifDomain *domain, const uint8_t *data)
{
    uint32_t seed = domain->seed ? UINT32_MAX : 0;
    uint32_t crc =
        domain->guard == HCA_DIF_CRC32
            ? crc32_gzip_refl(~seed, data, domain->block_size)
            : ~crc32_iscsi((uint8_t *)data, domain->block_size, seed);

    return GUINT64_SWAP_LE_BE((uint64_t)crc);
}

static uint64_t tuple_for(const HcaDifDomain *domain, uint32_t block,
                          const uint8_t *data)
{
    uint32_t reference = domain->reference_tag + (domain->counts ? block : 0);

    if (is_crc32(domain)) {
        return crc32_tuple(domain, data);
    }
    return in_field(HCA_DIF_GUARD, hca_dif_guard(domain->guard, domain->seed,
                                                 data, domain->block_size)) |
           in_field(HCA_DIF_APPLICATION_TAG, domain->application_tag) |
           in_field(HCA_DIF_REFERENCE_TAG, reference);
}

void hca_dif_generate(const HcaDifDomain *domain, uint32_t block,
                      const uint8_t *data, uint8_t *tuple)
{
    hca_put64(tuple, tuple_for(domain, block, data));
}

static void merge(const HcaDifDomain *to, uint64_t kept, const uint8_t *old,
                  uint32_t block, const uint8_t *data, uint8_t *tuple)
{
    uint64_t fresh = ~kept ? tuple_for(to, block, data) : 0;

    hca_put64(tuple, (hca_get64(old) & kept) | (fresh & ~kept));
}

void hca_dif_convert(const HcaDifDomain *from, const uint8_t *old,
                     const HcaDifDomain *to, uint32_t block,
                     const uint8_t *data, uint8_t *tuple)
{
    uint64_t kept = field_if(HCA_DIF_GUARD, from->guard == to->guard &&
                                                from->seed == to->seed) |
                    field_if(HCA_DIF_APPLICATION_TAG,
                             from->application_tag == to->application_tag) |
                    field_if(HCA_DIF_REFERENCE_TAG,
                             from->reference_tag == to->reference_tag &&
                                 from->counts == to->counts);

    merge(to, kept, old, block, data, tuple);
}

static uint64_t bits_of(uint8_t byte_mask)
{
    uint64_t bits = 0;

    for (unsigned byte = 0; byte < HCA_DIF_TUPLE; byte++) {
        bits |= byte_mask >> byte & 1 ? 0xffULL << byte * 8 : 0;
    }
    return bits;
}

void hca_dif_copy(const HcaDifDomain *to, uint8_t byte_mask, const uint8_t *old,
                  uint32_t block, const uint8_t *data, uint8_t *tuple)
{
    merge(to, bits_of(byte_mask), old, block, data, tuple);
}

static uint64_t checked_bits(const HcaDifDomain *domain, uint8_t byte_mask,
                             uint64_t tuple)
{
    uint64_t escape =
        field_if(HCA_DIF_APPLICATION_TAG, domain->application_escape) |
        field_if(HCA_DIF_REFERENCE_TAG, domain->reference_escape);

    if (is_crc32(domain)) {
        return bits_of(byte_mask) & ~(uint64_t)UINT32_MAX;
    }
    if (escape && (tuple & escape) == escape) {
        return 0;
    }
    return bits_of(byte_mask) &
           ~in_field(HCA_DIF_APPLICATION_TAG, ~domain->application_mask);
}

bool hca_dif_verify(const HcaDifDomain *domain, uint8_t byte_mask,
                    uint32_t block, const uint8_t *data, const uint8_t *tuple,
                    HcaDifError *error)
{
    uint64_t carried = hca_get64(tuple);
    uint64_t computed = tuple_for(domain, block, data);
    uint64_t wrong =
        (carried ^ computed) & checked_bits(domain, byte_mask, carried);
    HcaDifField field = HCA_DIF_GUARD;

    if (!wrong) {
        return true;
    }
    while (!is_crc32(domain) && !(wrong & fields[field].bits)) {
        field++;
    }
    *error = (HcaDifError){
        .field = field,
        .offset =
            (uint64_t)block * (domain->block_size + hca_dif_tuple_size(domain)),
        .carried = is_crc32(domain) ? (uint32_t)(carried >> 32)
                                    : field_of(field, carried),
        .computed = is_crc32(domain) ? (uint32_t)(computed >> 32)
                                     : field_of(field, computed),
    };
    return false;
}
