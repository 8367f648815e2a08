/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PCI function: the objects that it owns, and the memory that they cost. */
#ifndef HCA_FUNCTION_FUNCTION_H
#define HCA_FUNCTION_FUNCTION_H

#include "function/switching.h"
#include "function/vport.h"
#include "function/work.h"

#define HCA_MAX_QUOTA 65536 /* so that QP numbers suffice for all VFs */

/* A call that fails changes nothing, so it can be made again. */
typedef enum HcaResult {
    HCA_OK,
    HCA_BAD_PARAMETER,
    HCA_BAD_STATE,
    HCA_BUSY,
    HCA_LIMIT_REACHED,
    HCA_UNSUPPORTED,
    HCA_OVER_BUDGET, /* see HcaFunction.shortfall */
} HcaResult;

/*
 * The start of every object. A model embeds the library's objects in its
 * own, zeroed, and passes `extra`: the bytes that it holds beyond the
 * library's. To the library, a PD, an XRCD and a CQ are no more than this.
 */
typedef struct HcaObject {
    HcaFunction *function;
    HcaKind kind;
    uint32_t handle;
    uint32_t users;
    /* Where processes make objects themselves, the model sets these two. */
    uint16_t owner;            /* 0 is the driver */
    uint32_t user_memories[2]; /* handles of those that it lies in, or 0 */
    size_t charge;
} HcaObject;

typedef struct HcaKey HcaKey;
typedef struct HcaRnic HcaRnic;

/* None of these may call back into the library. */
typedef struct HcaInterfaceOps {
    /* A reset QP starts at cookie 0. An uncompleted one may be asked again. */
    HcaFetch (*fetch_send)(HcaQp *qp, uint32_t cookie, HcaSendWork *work);
    /*
     * Says whether the library will come back to the send queue by itself. When
     * that ends, it asks for a request once more. May be NULL.
     */
    void (*set_send_polled)(HcaQp *qp, HcaDoorbellMode polled);
    /* Of a send queue that has no producer count. It changes nothing. */
    bool (*has_send)(HcaQp *qp, uint32_t cookie);
    /* These consume the entry. */
    HcaFetch (*take_recv)(HcaQp *qp, HcaRecvWork *work);
    HcaFetch (*take_shared_recv)(HcaSrq *srq, HcaRecvWork *work);
    /* Returns false if the CQ has failed; the QP then fails too. */
    bool (*complete)(HcaObject *cq, const HcaCompletion *completion);
    /*
     * How long a received message, or the answer to a request, may be to go
     * into its completion and not into memory. May be NULL.
     */
    uint32_t (*completion_room)(const HcaQp *qp, HcaWorkOpcode opcode);
    void (*event)(HcaObject *object, HcaAsyncEvent event);
    /* Page entries of an on-demand region. False if they are out of reach. */
    bool (*translate)(const HcaKey *region, uint64_t first, uint32_t count,
                      uint64_t *entries);
    /*
     * That HcaSide of the QP has paused. The model may give the fault another
     * token. Returns false if no driver listens, so that the access fails.
     */
    bool (*page_fault)(HcaQp *qp, unsigned side);
    /* Returns false if the guest could not be told. */
    bool (*integrity_error)(HcaObject *key, uint64_t report,
                            const HcaDifError *error);
    /* An iWARP listener has requests, or a connection a new state. */
    void (*endpoint_changed)(HcaFunction *function, uint32_t handle);
    /*
     * If set, it takes the place of flow rules, and returns how many
     * destinations there are. `sender` is NULL unless it is the function's own.
     */
    unsigned (*steer)(HcaFunction *function, const HcaQp *sender,
                      const HcaSwitchFrame *frame,
                      HcaDestination destinations[HCA_MAX_DESTINATIONS]);
    /* Of a PF whose port has flow tables: adds the frame's targets. */
    void (*forward)(HcaFunction *pf, const HcaSwitchFrame *frame,
                    HcaSwitchRoute *route);
    /* Of the same: what becomes of a RoCE packet that has reached it. */
    HcaRoceFate (*steer_roce)(HcaFunction *pf, const HcaSwitchFrame *frame);
    /* Of a PF whose driver keeps the multicast table: adds HcaGroupMembers. */
    void (*list_group)(HcaFunction *pf, const HcaGid *gid, GArray *members);
    /* Of a PF whose driver keeps the port's MACs. Returns how many they are. */
    unsigned (*list_macs)(HcaFunction *pf, unsigned port, const HcaMac **macs);
    /* The card has become too hot. Only with HCA_FEATURE_SENSORS. */
    void (*overheated)(HcaFunction *pf);
    /* With HCA_CHANGED_ bits. */
    void (*port_changed)(HcaFunction *function, unsigned port,
                         unsigned changes);
    /* Whether a CQ has failed for lack of room. May be NULL. */
    bool (*cq_has_overrun)(HcaObject *cq);

    /*
     * For strict mode; each may be NULL. A depth is what the program asked for,
     * if the model can know that. That of a CQ is 0 if it cannot overrun, and
     * that of a send queue is in cookies.
     */
    uint32_t (*cq_depth)(HcaObject *cq);
    bool (*cq_is_full)(HcaObject *cq);
    uint32_t (*send_depth)(HcaQp *qp);
    bool zero_is_2_gib; /* as the length of a scatter entry, on its cards */
    /* Bit N: it makes no key of HcaKeyType N, so no saved state has one. */
    uint32_t foreign_key_types;
} HcaInterfaceOps;

/* For a VF, the PF decides them. */
typedef struct HcaFunctionSettings {
    uint64_t node_guid;
    uint32_t max_objects[HCA_KINDS];
} HcaFunctionSettings;

struct HcaFunction {
    HcaAdapter *adapter;
    uint8_t pf;    /* that it is, or belongs to; from 0 */
    uint8_t index; /* 0 for the PF, and N + 1 for VF N */
    bool running;
    HcaFunctionSettings settings;
    HcaVport vports[HCA_MAX_PORTS]; /* port N is at N - 1 */
    HcaBus *bus;
    const HcaInterfaceOps *ops;
    uint8_t *device_memory; /* set by the model, if there is any */
    uint32_t device_memory_size;

    uint64_t budget;    /* host bytes that objects may cost; the model's */
    uint64_t charged;   /* host bytes that they do cost */
    uint64_t shortfall; /* what the last HCA_OVER_BUDGET lacked */

    HcaTable tables[HCA_KINDS];
    uint32_t counts[HCA_KINDS];
    uint32_t groups; /* multicast groups that it has a QP in */
    HcaRnic *rnic;   /* only with iWARP */

    uint32_t held_datagrams;
    /* HcaBadBlocks, from an access until its QP reports them, right after. */
    GSList *bad_blocks;
};

/* Such as "pf", "vf0", and of a second PF "pf2" and "pf2vf0". The caller frees
 * it. */
char *hca_function_name(uint8_t id);
uint64_t hca_default_guid(const HcaFunction *function);
bool hca_vf_settings_are_valid(const HcaAdapter *adapter,
                               const HcaFunctionSettings *settings);
/* Of the port's PF or one of its VFs. NULL if there is no such function. */
HcaVport *hca_port_vport(const HcaPort *port, unsigned function_index);

/* The vport whose Ethernet addresses and MTU hold for this one. */
static inline HcaVport *hca_vport_station(HcaVport *vport)
{
    return vport->port->adapter->config.driver_shares_ports
               ? hca_port_vport(vport->port, 0)
               : vport;
}

/* Changes a charge from one size to another. Lowering it cannot fail. */
HcaResult hca_function_charge(HcaFunction *function, size_t from, size_t to);

/* Gives the object a handle, and charges `bytes` for it. */
HcaResult hca_object_add(HcaFunction *function, HcaObject *object, HcaKind kind,
                         size_t bytes);
/* For the next object of that kind. False if it is taken or impossible. */
bool hca_object_choose_handle(HcaFunction *function, HcaKind kind,
                              uint32_t handle);
/* HCA_BUSY while it has users. */
HcaResult hca_object_remove(HcaObject *object);
HcaResult hca_object_recharge(HcaObject *object, size_t bytes);

/* Kinds that share their handles are found and listed together. */
HcaObject *hca_object_find(HcaFunction *function, HcaKind kind,
                           uint32_t handle);
/* The caller frees the list. */
GList *hca_object_list(HcaFunction *function, HcaKind kind);
GList *hca_object_list_sorted(HcaFunction *function, HcaKind kind);

/* Both accept NULL. */
void hca_object_hold(HcaObject *object);
void hca_object_release(HcaObject *object);

static inline bool hca_is_vf(const HcaFunction *function)
{
    return function->index != 0;
}

/* For records that outlive it. */
static inline uint8_t hca_function_id(const HcaFunction *function)
{
    return (uint8_t)(function->pf * HCA_MAX_FUNCTIONS + function->index);
}

static inline bool hca_vf_guid_is_valid(const HcaAdapter *adapter,
                                        uint64_t guid)
{
    return guid ? guid != UINT64_MAX : adapter->config.zero_vf_guids;
}

/* Its only one, if each port has a PF. */
static inline HcaVport *hca_first_vport(HcaFunction *function)
{
    return &function->vports[function->pf];
}

static inline bool hca_function_has_port(const HcaFunction *function,
                                         unsigned number)
{
    return number >= 1 && number <= function->adapter->config.ports &&
           function->adapter->ports[number - 1].pf == function->pf;
}

#define HCA_FOR_EACH_VPORT(function, vport)                                  \
    for (HcaVport *vport = hca_first_vport(function); hca_function_has_port( \
             function, (unsigned)(vport - (function)->vports) + 1);          \
         vport++)

#endif
