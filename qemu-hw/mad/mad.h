/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Management datagrams, and agents as tables of the attributes they serve. */
#ifndef HCA_MAD_MAD_H
#define HCA_MAD_MAD_H

#include "base/bytes.h"
#include "mad/node.h"

/* Offsets in a MAD. */
enum {
    HCA_MAD_BASE_VERSION = 0,
    HCA_MAD_CLASS = 1,
    HCA_MAD_CLASS_VERSION = 2,
    HCA_MAD_METHOD = 3,
    HCA_MAD_STATUS = 4,
    HCA_SMP_HOP_POINTER = 6,
    HCA_SMP_HOP_COUNT = 7,
    HCA_MAD_TRANSACTION = 8,
    HCA_MAD_ATTRIBUTE = 16,
    HCA_MAD_MODIFIER = 20,
    HCA_SMP_MKEY = 24,
    HCA_SMP_DR_SLID = 32,
    HCA_SMP_DR_DLID = 34,
    HCA_MAD_DATA = 64, /* in the classes that have an agent here */
    HCA_SMP_INITIAL_PATH = 128,
    HCA_SMP_RETURN_PATH = 192,
};

#define HCA_MAD_VERSION 1        /* of the base, and of those classes */
#define HCA_SMP_RETURNING 0x8000 /* in the status of a directed SMP */
#define HCA_SMP_MAX_HOPS 63
#define HCA_RESPONSE_TIME 18 /* 4.096 us << this: about a second */

enum {
    HCA_CLASS_SUBNET = 0x01,
    HCA_CLASS_PERFORMANCE = 0x04,
    HCA_CLASS_DIRECTED = 0x81,
};

enum {
    HCA_METHOD_GET = 0x01,
    HCA_METHOD_SET = 0x02,
    HCA_METHOD_SEND = 0x03,
    HCA_METHOD_TRAP = 0x05,
    HCA_METHOD_TRAP_REPRESS = 0x07,
    HCA_METHOD_RESPONSE = 0x80,
    HCA_METHOD_GET_RESPONSE = HCA_METHOD_RESPONSE | HCA_METHOD_GET,
};

typedef enum HcaMadStatus {
    HCA_MAD_OK = 0,
    HCA_MAD_BAD_VERSION = 1 << 2,
    HCA_MAD_BAD_METHOD = 2 << 2,
    HCA_MAD_BAD_ATTRIBUTE = 3 << 2,
    HCA_MAD_BAD_VALUE = 7 << 2,
} HcaMadStatus;

enum {
    HCA_ATTR_CLASS_PORT_INFO = 0x01,
    HCA_ATTR_NOTICE = 0x02,
    /* Subnet management */
    HCA_ATTR_NODE_DESCRIPTION = 0x10,
    HCA_ATTR_NODE_INFO = 0x11,
    HCA_ATTR_SWITCH_INFO = 0x12,
    HCA_ATTR_GUID_INFO = 0x14,
    HCA_ATTR_PORT_INFO = 0x15,
    HCA_ATTR_PKEY_TABLE = 0x16,
    HCA_ATTR_SL_TO_VL = 0x17,
    HCA_ATTR_VL_ARBITRATION = 0x18,
    HCA_ATTR_LINEAR_FORWARDING = 0x19,
    HCA_ATTR_MULTICAST_FORWARDING = 0x1b,
    HCA_ATTR_SM_INFO = 0x20,
    /* Performance management */
    HCA_ATTR_PORT_COUNTERS = 0x12,
    HCA_ATTR_DISCARD_DETAILS = 0x16,
    HCA_ATTR_PORT_COUNTERS_EXTENDED = 0x1d,
};

typedef struct HcaMadRequest {
    HcaNodePort *port; /* where it arrived; on a switch, port 0 */
    const uint8_t *mad;
    uint16_t slid;
    bool ignore_mkey;
} HcaMadRequest;

typedef struct HcaAttribute {
    uint16_t id;
    /* Fills `data`, which starts zeroed. It also makes the reply to a Set. */
    HcaMadStatus (*get)(const HcaMadRequest *request, uint8_t *data);
    /* NULL if it is read-only. One that fails changes nothing. */
    HcaMadStatus (*set)(const HcaMadRequest *request, const uint8_t *data);
} HcaAttribute;

typedef struct HcaAgent {
    const HcaAttribute *attributes;
    size_t attribute_count;
    /* What a switch serves as well, or instead. It ends with an id of 0. */
    const HcaAttribute *switch_attributes;
    size_t data_bytes;
    /* If set, it sees each request first. HCA_MAD_ANSWERED lets it pass. */
    HcaMadOutcome (*screen)(const HcaMadRequest *request);
} HcaAgent;

extern const HcaAgent hca_subnet_agent;
extern const HcaAgent hca_performance_agent;

/* As hca_port_process_mad(), but hca_node_apply_changes() is left to the
 * caller. */
HcaMadOutcome hca_mad_run_agent(HcaNodePort *port, uint8_t *mad, uint16_t slid,
                                bool ignore_mkey);
/* Turns a request's header into its reply's. */
void hca_mad_make_reply(uint8_t *mad, HcaMadStatus status);

/* Bits count from the top of the first byte, as in the specification. */
uint64_t hca_mad_get_bits(const uint8_t *data, unsigned offset, unsigned bits);
void hca_mad_put_bits(uint8_t *data, unsigned offset, unsigned bits,
                      uint64_t value);

/* The node's port of that number, where 0 is the request's own; or NULL. */
HcaNodePort *hca_mad_select_port(const HcaMadRequest *request, uint32_t number);

static inline uint32_t hca_mad_modifier(const HcaMadRequest *request)
{
    return hca_get32(request->mad + HCA_MAD_MODIFIER);
}

static inline bool hca_mad_is_smp(const uint8_t *mad)
{
    return mad[HCA_MAD_CLASS] == HCA_CLASS_SUBNET ||
           mad[HCA_MAD_CLASS] == HCA_CLASS_DIRECTED;
}

static inline bool hca_mad_is_get_or_set(const uint8_t *mad)
{
    return mad[HCA_MAD_METHOD] == HCA_METHOD_GET ||
           mad[HCA_MAD_METHOD] == HCA_METHOD_SET;
}

#endif
