/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Two nodes of two ports. Their first ports are cabled to each other, and their
 * second ones to built-in neighbours. Tests manage `far` from `near`.
 */
#ifndef HCA_TEST_SUBNET_H
#define HCA_TEST_SUBNET_H

#include "fake_machine.h"
#include "hex.h"
#include "mad/mad.h"

#define NEAR_LID 0x10
#define FAR_LID 0x20
#define FAR_GUID 0x0a0b0c0d0e0f2000

/* Fields of PortInfo: the bit offset and the width. */
#define PI_MKEY 0, 64
#define PI_PREFIX 64, 64
#define PI_LID 128, 16
#define PI_SM_LID 144, 16
#define PI_LEASE 208, 16
#define PI_WIDTHS 232, 8
#define PI_STATE 260, 4
#define PI_PHYSICAL 264, 4
#define PI_DOWN_DEFAULT 268, 4
#define PI_PROTECTION 272, 2
#define PI_LMC 277, 3
#define PI_SPEEDS 284, 4
#define PI_MTU 288, 4
#define PI_SM_SL 292, 4
#define PI_VLS 344, 4
#define PI_MKEY_VIOLATIONS 352, 16
#define PI_PKEY_VIOLATIONS 368, 16
#define PI_REREGISTER 408, 1
#define PI_EXTENDED_SPEEDS 507, 5

#define NO_REPLY (-1)

/* A node's owner, which keeps what it last got. */
typedef struct Host {
    HcaNode *node;
    HcaNodePort *port; /* the first */
    unsigned changes;
    unsigned packets;
    unsigned looped_back;
    HcaPacket packet;
    uint8_t mad[HCA_MAD_BYTES];
} Host;

typedef struct Subnet {
    HcaMachine *m;
    Host near;
    Host far;
    uint64_t mkey;              /* for requests */
    uint8_t mad[HCA_MAD_BYTES]; /* the request */
    uint8_t *data;              /* in the request */
    const uint8_t *reply;       /* the data of the reply */
} Subnet;

typedef void SubnetTest(Subnet *s, const void *data);

/* The test starts with all ports in INIT. */
void subnet_add_test(const char *path, SubnetTest *test);
/* Gives the first ports their LIDs, and `near`'s as the SM's. */
void subnet_address(Subnet *s);
void subnet_activate(Subnet *s);

/* Starts a request. A directed one is for the next hop, and on its way. */
void subnet_request(Subnet *s, uint8_t class, uint8_t method,
                    uint16_t attribute, uint32_t modifier);
/* The packet that would carry the request to `far`. */
HcaPacket subnet_packet(Subnet *s);
/* Sends any packet, with zeros if it has no payload, and runs until idle. */
void subnet_transmit(Subnet *s, HcaNodePort *port, const HcaPacket *packet);

/* These return the reply's status, or NO_REPLY. */
int subnet_ask_by(Subnet *s, HcaNodePort *port, const HcaPacket *packet);
int subnet_ask(Subnet *s);
int subnet_get(Subnet *s, uint16_t attribute, uint32_t modifier);
int subnet_set(Subnet *s, uint16_t attribute, uint32_t modifier,
               const char *hex);
/* Reads `far`'s PortInfo, changes one field, and writes it back. */
int subnet_set_field(Subnet *s, unsigned offset, unsigned bits, uint64_t value);
/* The same through the port's own host. */
int subnet_set_own_field(Subnet *s, HcaNodePort *port, unsigned offset,
                         unsigned bits, uint64_t value);

uint64_t subnet_get_field(Subnet *s, unsigned offset, unsigned bits);

#endif
