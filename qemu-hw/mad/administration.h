/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The records of the subnet administrator that the device itself deals in. */
#ifndef HCA_MAD_ADMINISTRATION_H
#define HCA_MAD_ADMINISTRATION_H

#include "mad/mad.h"

enum {
    HCA_CLASS_ADMINISTRATION = 0x03,
    HCA_METHOD_DELETE = 0x15,
    HCA_ATTR_GUID_RECORD = 0x30,
    HCA_ATTR_MEMBER_RECORD = 0x38,
};

/* What names a member of a multicast group, from an MCMemberRecord. */
typedef struct HcaMembership {
    HcaGid group;
    HcaGid member;
    uint8_t join_state;
} HcaMembership;

/* Sets entry `index` of the port's GUID table; a zero GUID deletes it. */
void hca_sa_guid_request(uint8_t *mad, uint16_t lid, unsigned index,
                         uint64_t guid);
uint64_t hca_sa_guid_of(const uint8_t *mad, unsigned index);

void hca_sa_leave_request(uint8_t *mad, const HcaMembership *membership);
void hca_sa_membership_of(const uint8_t *mad, HcaMembership *membership);

#endif
