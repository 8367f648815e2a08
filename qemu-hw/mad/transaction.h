/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A request of the device's own, which is repeated until it is answered. */
#ifndef HCA_MAD_TRANSACTION_H
#define HCA_MAD_TRANSACTION_H

#include "mad/mad.h"

typedef struct HcaTransaction HcaTransaction;

typedef struct HcaTransactionOps {
    void (*send)(HcaTransaction *transaction);
    /* `reply` is NULL if none came. The next request may start from here. */
    void (*ended)(HcaTransaction *transaction, const uint8_t *reply);
} HcaTransactionOps;

struct HcaTransaction {
    const HcaTransactionOps *ops;
    HcaMachine *machine;
    HcaTimer *timer;
    uint64_t id;
    unsigned tries_left;
    bool pending;
    uint8_t request[HCA_MAD_BYTES];
};

/* Its transaction IDs count up from `first_id`. */
void hca_transaction_init(HcaTransaction *transaction, HcaMachine *machine,
                          const HcaTransactionOps *ops, uint64_t first_id);
void hca_transaction_fini(HcaTransaction *transaction);

/* Sends `request`, which the caller has filled in but for the ID. */
void hca_transaction_start(HcaTransaction *transaction);
/* Without a call of ended(). */
void hca_transaction_cancel(HcaTransaction *transaction);
/* Ignores a MAD that is not the reply. */
void hca_transaction_offer(HcaTransaction *transaction, const uint8_t *mad);

extern const HcaStateField hca_transaction_fields[];

#endif
