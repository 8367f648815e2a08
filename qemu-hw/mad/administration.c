/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds and reads the subnet administrator's GUIDInfo and MCMember records. */
#include "mad/administration.h"

#include <string.h>

#define CLASS_VERSION 2
#define JOIN_STATE_MASK 0xf

/* Offsets in the MAD. */
enum {
    COMPONENTS = 48,
    RECORD = 56,

    GUID_LID = RECORD,
    GUID_BLOCK = RECORD + 2,
    GUID_TABLE = RECORD + 8,

    MEMBER_GROUP = RECORD,
    MEMBER_GID = RECORD + 16,
    MEMBER_JOIN_STATE = RECORD + 48,
};

/* Bits of the component mask. */
enum {
    HAS_LID_AND_BLOCK = 3,
    HAS_FIRST_GUID = 1 << 4,
    HAS_GROUP_AND_GID = 3,
    HAS_JOIN_STATE = 1 << 16,
};

static void start_request(uint8_t *mad, uint8_t method, uint16_t attribute,
                          uint64_t components)
{
    memset(mad, 0, HCA_MAD_BYTES);
    mad[HCA_MAD_BASE_VERSION] = HCA_MAD_VERSION;
    mad[HCA_MAD_CLASS] = HCA_CLASS_ADMINISTRATION;
    mad[HCA_MAD_CLASS_VERSION] = CLASS_VERSION;
    mad[HCA_MAD_METHOD] = method;
    hca_put16(mad + HCA_MAD_ATTRIBUTE, attribute);
    hca_put64(mad + COMPONENTS, components);
}

static size_t guid_offset(unsigned index)
{
    return GUID_TABLE + index % HCA_GUIDS_IN_BLOCK * sizeof(uint64_t);
}

void hca_sa_guid_request(uint8_t *mad, uint16_t lid, unsigned index,
                         uint64_t guid)
{
    start_request(
        mad, guid ? HCA_METHOD_SET : HCA_METHOD_DELETE, HCA_ATTR_GUID_RECORD,
        HAS_LID_AND_BLOCK | HAS_FIRST_GUID << index % HCA_GUIDS_IN_BLOCK);
    hca_put16(mad + GUID_LID, lid);
    mad[GUID_BLOCK] = (uint8_t)(index / HCA_GUIDS_IN_BLOCK);
    hca_put64(mad + guid_offset(index), guid);
}

uint64_t hca_sa_guid_of(const uint8_t *mad, unsigned index)
{
    return hca_get64(mad + guid_offset(index));
}

void hca_sa_leave_request(uint8_t *mad, const HcaMembership *membership)
{
    start_request(mad, HCA_METHOD_DELETE, HCA_ATTR_MEMBER_RECORD,
                  HAS_GROUP_AND_GID | HAS_JOIN_STATE);
    memcpy(mad + MEMBER_GROUP, &membership->group, sizeof(HcaGid));
    memcpy(mad + MEMBER_GID, &membership->member, sizeof(HcaGid));
    mad[MEMBER_JOIN_STATE] = membership->join_state;
}

void hca_sa_membership_of(const uint8_t *mad, HcaMembership *membership)
{
    memcpy(&membership->group, mad + MEMBER_GROUP, sizeof(HcaGid));
    memcpy(&membership->member, mad + MEMBER_GID, sizeof(HcaGid));
    membership->join_state = mad[MEMBER_JOIN_STATE] & JOIN_STATE_MASK;
}
