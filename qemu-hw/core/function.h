/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PCI function: the objects that it owns, and the memory that they cost. */
#ifndef HCA_CORE_FUNCTION_H
#define HCA_CORE_FUNCTION_H

#include "core/work.h"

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

typedef struct HcaFunction HcaFunction;

/*
 * The start of every object. A host interface embeds the core's objects in its
 * own, zeroed, and passes `extra`: the bytes that it holds beyond the core's.
 * To the core, a PD, an XRCD and a CQ are no more than this.
 */
typedef struct HcaObject {
    HcaFunction *function;
    HcaKind kind;
    uint32_t handle;
    uint32_t users;
    size_t charge;
} HcaObject;

/* None of these may call back into the core. */
typedef struct HcaInterfaceOps {
    /* A reset QP starts at cookie 0. An uncompleted one may be asked again. */
    HcaFetch (*fetch_send)(HcaQp *qp, uint32_t cookie, HcaSendWork *work);
    /*
     * While `polled`, the core will come back to the send queue by itself. When
     * that ends, it asks for a request once more.
     */
    void (*set_send_polled)(HcaQp *qp, bool polled);
    /* These consume the entry. */
    HcaFetch (*take_recv)(HcaQp *qp, HcaRecvWork *work);
    HcaFetch (*take_shared_recv)(HcaSrq *srq, HcaRecvWork *work);
    /* Returns false if the CQ has failed; the QP then fails too. */
    bool (*complete)(HcaObject *cq, const HcaCompletion *completion);
    void (*event)(HcaObject *object, HcaAsyncEvent event);
    /* With HCA_CHANGED_ bits. */
    void (*port_changed)(HcaFunction *function, unsigned port,
                         unsigned changes);
} HcaInterfaceOps;

struct HcaFunction {
    HcaAdapter *adapter;
    HcaBus *bus;
    const HcaInterfaceOps *ops;
    uint8_t *device_memory; /* set by the interface, if there is any */
    uint32_t device_memory_size;

    uint64_t budget;    /* host bytes that objects may cost; the interface's */
    uint64_t charged;   /* host bytes that they do cost */
    uint64_t shortfall; /* what the last HCA_OVER_BUDGET lacked */

    HcaTable tables[HCA_KINDS];
    uint32_t counts[HCA_KINDS];
};

void hca_function_init(HcaFunction *function, HcaAdapter *adapter, HcaBus *bus,
                       const HcaInterfaceOps *ops);
/* Its objects must be gone. */
void hca_function_fini(HcaFunction *function);
/* Changes a charge from one size to another. Lowering it cannot fail. */
HcaResult hca_function_charge(HcaFunction *function, size_t from, size_t to);

/* Gives the object a handle, and charges `bytes` for it. */
HcaResult hca_object_add(HcaFunction *function, HcaObject *object, HcaKind kind,
                         size_t bytes);
/* HCA_BUSY while it has users. */
HcaResult hca_object_remove(HcaObject *object);
HcaResult hca_object_recharge(HcaObject *object, size_t bytes);

/* Kinds that share their handles are found and listed together. */
HcaObject *hca_object_find(HcaFunction *function, HcaKind kind,
                           uint32_t handle);
/* The caller frees the list. */
GList *hca_object_list(HcaFunction *function, HcaKind kind);

/* Both accept NULL. */
void hca_object_hold(HcaObject *object);
void hca_object_release(HcaObject *object);

#endif
