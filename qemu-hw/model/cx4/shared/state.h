/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the ConnectX-4 interface share. */
#ifndef HCA_CX4_STATE_H
#define HCA_CX4_STATE_H

#include "model/common/cq.h"
#include "model/common/firmware/firmware.h"
#include "model/common/properties.h"
#include "model/cx4/gateway.h"
#include "model/cx4/port/events.h"
#include "model/cx4/queue/compression.h"
#include "model/cx4/shared/layout.h"

#define CX4_BLOCK 64 /* send requests consist of these */
#define CX4_MAX_SEND_WQE 1024
/* Limits that the capabilities announce. Each bounds a copy or a table. */
#define CX4_LOG_MAX_RECV_WQE HCA_LOG_MAX_RECV_WQE
#define CX4_LOG_MAX_RQT_SIZE 9
#define CX4_MAX_FLOW_LEVEL 127
#define CX4_MAX_FDB_LEVEL 255
#define CX4_LOG_MAX_FLOW_TABLE 16
#define CX4_LOG_MAX_FLOWS 14    /* in one table */
#define CX4_MAX_DESTINATIONS 32 /* of an entry, and the RQs of a frame */
#define CX4_LOG_MAX_PF_MACS 10  /* in each of a function's lists */
#define CX4_LOG_MAX_VF_MACS 7
#define CX4_LOG_L2_TABLE 15
/* What the card's MTUs include: a header, a tag and the checksum. */
#define CX4_FRAME_OVERHEAD 22
#define CX4_LOG_USER_CONTEXTS 11
#define CX4_GIDS 8 /* on InfiniBand */
/* The registers before the first doorbell page. */
#define CX4_REGISTERS_END 0x10000
/*
 * The end of the BAR is device memory, and then a window of that size for each
 * of its two atomic operations.
 */
#define CX4_LOG_MEMIC_UNIT 6
#define CX4_MEMIC_SIZE (128U << 10)
#define CX4_MEMIC (HCA_DOORBELL_BAR_SIZE - 3 * CX4_MEMIC_SIZE)
#define CX4_RATE_LIMITS 256
#define CX4_MAX_RATE_LIMIT 100000000 /* kbit/s */
#define CX4_LOG_MAX_COUNTER_QUERY 7

/* A send request that is being written to a BlueFlame register. */
typedef struct HcaBlueFlame {
    uint64_t offset;   /* in the BAR */
    uint32_t received; /* 0 while there is none */
    uint8_t block[CX4_BLOCK];
    HcaSoftTimer timer;
} HcaBlueFlame;

/* What the latest decoded send request points into. */
typedef struct HcaCx4SendCopy {
    uint8_t wqe[CX4_MAX_SEND_WQE];
    uint8_t inline_data[CX4_MAX_SEND_WQE];
    HcaKeyUpdate update;
    HcaSignature signature;
    void *entries;
} HcaCx4SendCopy;

/* What a user context may do. */
enum {
    CX4_CONTEXT_EXISTS = 1 << 0,
    CX4_CONTEXT_SENDS_FRAMES = 1 << 1,
};

typedef enum HcaCx4ListType {
    CX4_UNICASTS,
    CX4_MULTICASTS,
    CX4_LIST_TYPES,
} HcaCx4ListType;

/* Addresses that a function wants, for the driver that programs the FDB. */
typedef struct HcaCx4MacList {
    uint16_t count;
    HcaMac macs[1 << CX4_LOG_MAX_PF_MACS];
} HcaCx4MacList;

/* Of a vport's lists and promiscuity. */
enum {
    CX4_CHANGE_AWAITED = 1 << 0,
    CX4_CHANGE_UNREPORTED = 1 << 1,
};

/* All that a stop of the function forgets. */
typedef struct HcaCx4Setup {
    uint8_t log_doorbell_page_size; /* above 4 KiB */
    bool roce_enabled;
    /*
     * A driver that started on a release without DEVX and the offloads goes on
     * without them.
     */
    bool predates_devx;
    uint8_t
        contexts[1 << CX4_LOG_USER_CONTEXTS]; /* CX4_CONTEXT_ bits, by uid */
    uint32_t context_objects[1 << CX4_LOG_USER_CONTEXTS]; /* that each owns */
    uint32_t port_capabilities; /* those that a VF has claimed */
    uint32_t counter_sets;      /* bit N: set N is allocated */
    uint16_t counter_set_owners[HCA_STAT_SETS];
    /* The flow tables at which frames start, or 0 */
    uint32_t root_table;
    uint32_t rdma_root;
    uint32_t fdb_root;
    uint32_t ingress_acls[HCA_MAX_FUNCTIONS]; /* for what each vport sends */
    uint32_t egress_acls[HCA_MAX_FUNCTIONS];
    HcaCx4MacList lists[CX4_LIST_TYPES];
    HcaCx4MacList contested; /* unicast ones that another function still has */
    uint8_t promiscuity;
    uint8_t vport_changes[HCA_MAX_FUNCTIONS]; /* CX4_CHANGE_ bits */
    uint8_t enabled_vfs[HCA_MAX_FUNCTIONS];   /* by the PF */
    bool memory_faults; /* the driver has chosen that scheme of page faults */
    uint32_t last_fault_token;
    uint32_t memic_pages; /* bit N: that page of device memory is allocated */
    uint32_t rate_limits[CX4_RATE_LIMITS]; /* in kbit/s; 0 if unused */
    uint16_t rate_limit_owners[CX4_RATE_LIMITS];
} HcaCx4Setup;

typedef struct HcaCx4 {
    HcaFirmware firmware;
    uint32_t queue_high;
    HcaCx4Gateway gateway;
    HcaCx4Setup setup;
    HcaBlueFlame blue_flame;
    HcaCx4PortEvents port_events;
    HcaCx4Session session;
    HcaCx4SendCopy send_copy;
    int64_t bad_fields_paid_at; /* see hca_may_log() */
} HcaCx4;

/* What an event says of the queue that it is about. */
typedef enum HcaCx4Role {
    CX4_ROLE_QP = 0,
    CX4_ROLE_RQ = 1,
    CX4_ROLE_SQ = 2,
    CX4_ROLE_DCT = 6,
} HcaCx4Role;

/* What tools tell the generations of cards by. */
typedef struct HcaCx4Generation {
    uint16_t device_id;
    uint16_t vf_device_id;
    uint16_t hardware_id;
    uint8_t firmware_major;
} HcaCx4Generation;

#define CX4_FIRMWARE_MINOR 28
#define CX4_BOARD_ID "hca-cx4"

extern const HcaPciDescription hca_cx4_pci;
extern const HcaProperty hca_cx4_properties[];
extern const HcaCommandFormat hca_cx4_command_format;
extern const HcaStateField hca_cx4_blue_flame_fields[];

bool hca_cx4_check_options(const HcaOptions *options, GError **error);
/* NULL only for a device ID that the options refuse. */
const HcaCx4Generation *hca_cx4_generation(const HcaConfig *config);
/* Bit N says that the capabilities tell of HcaFeature N, an offload. */
uint64_t hca_cx4_offloads(HcaHost *host);

/* The registers and the doorbell pages. Values are as the CPU has them. */
uint32_t hca_cx4_read_register(HcaHost *host, uint64_t offset, unsigned size);
void hca_cx4_write_register(HcaHost *host, uint64_t offset, uint32_t value,
                            unsigned size);
void hca_cx4_write_doorbell(HcaHost *host, uint64_t offset, uint64_t value,
                            unsigned size);
bool hca_cx4_is_send_doorbell(uint64_t within, unsigned size);
bool hca_cx4_awaits_own_doorbell(HcaQp *qp);
void hca_cx4_blue_flame_reset(HcaCx4 *cx4);

bool hca_cx4_selects_event(const HcaEq *eq, const HcaEvent *event);
bool hca_cx4_write_event(HcaEq *eq, const HcaEvent *event);
void hca_cx4_object_event(HcaObject *object, HcaAsyncEvent event);
void hca_cx4_overheated(HcaFunction *pf);
bool hca_cx4_complete(HcaObject *object, const HcaCompletion *completion);
uint32_t hca_cx4_completion_room(const HcaQp *core, HcaWorkOpcode opcode);
/* From the low 24 bits of a CQ's consumer count. */

static inline HcaCx4 *hca_cx4(HcaHost *host)
{
    return (HcaCx4 *)host;
}

/* Each function of this card has one port. */
static inline HcaVport *hca_cx4_vport(HcaHost *host)
{
    return hca_first_vport(&host->function);
}

static inline HcaCx4Setup *hca_cx4_setup(HcaFunction *function)
{
    return &hca_cx4(hca_function_host(function))->setup;
}

/* The function calls it 1, whichever of the card's it is. */
static inline uint8_t hca_cx4_decode_port(HcaHost *host, uint32_t number)
{
    return number == 1 ? hca_cx4_vport(host)->port->number
           : number    ? UINT8_MAX
                       : 0;
}

/* A VF may start only while the PF's driver lets it. */
static inline bool hca_cx4_is_admitted(HcaHost *host)
{
    HcaFunction *pf = hca_port_vport(hca_cx4_vport(host)->port, 0)->function;

    return !hca_is_vf(&host->function) ||
           hca_cx4_setup(pf)->enabled_vfs[host->function.index];
}

static inline bool hca_cx4_is_ethernet(HcaHost *host)
{
    return hca_port_is_ethernet(hca_cx4_vport(host)->port);
}

/* Whether the capabilities let it set up its port, as for flow control. */
static inline bool hca_cx4_manages_port(HcaHost *host)
{
    return !hca_is_vf(&host->function) && !hca_cx4(host)->setup.predates_devx;
}

static inline bool hca_cx4_manages_eswitch(HcaHost *host)
{
    return hca_cx4_manages_port(host) && hca_cx4_is_ethernet(host) &&
           host->function.adapter->config.vfs;
}

static inline bool hca_cx4_can_bond(HcaHost *host)
{
    const HcaAdapter *adapter = host->function.adapter;

    return hca_cx4_manages_port(host) && adapter->config.ports > 1 &&
           !hca_has_port_of(adapter, HCA_PORT_INFINIBAND);
}

static inline bool hca_cx4_offers(HcaHost *host, HcaFeature offload)
{
    return hca_cx4_offloads(host) >> offload & 1;
}

#endif
