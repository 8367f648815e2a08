/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends a MAD again until its reply comes, or the tries run out. */
#include "mad/transaction.h"

/* All tries together outlast the response time that agents advertise. */
#define TIMEOUT (500 * HCA_MS)
#define TRIES 4
#define STATUS_BUSY 1

static void try_again(void *opaque)
{
    HcaTransaction *transaction = opaque;
    HcaMachine *machine = transaction->machine;

    if (!transaction->tries_left) {
        transaction->pending = false;
        transaction->ops->ended(transaction, NULL);
        return;
    }
    transaction->tries_left--;
    machine->timer_set(transaction->timer, hca_now(machine) + TIMEOUT);
    transaction->ops->send(transaction);
}

void hca_transaction_init(HcaTransaction *transaction, HcaMachine *machine,
                          const HcaTransactionOps *ops, uint64_t first_id)
{
    *transaction = (HcaTransaction){
        .ops = ops,
        .machine = machine,
        .timer = machine->timer_new(machine, HCA_CLOCK_VIRTUAL, try_again,
                                    transaction),
        .id = first_id,
    };
}

void hca_transaction_fini(HcaTransaction *transaction)
{
    transaction->machine->timer_free(transaction->timer);
}

void hca_transaction_start(HcaTransaction *transaction)
{
    hca_put64(transaction->request + HCA_MAD_TRANSACTION, ++transaction->id);
    transaction->pending = true;
    transaction->tries_left = TRIES;
    try_again(transaction);
}

void hca_transaction_cancel(HcaTransaction *transaction)
{
    transaction->pending = false;
    transaction->machine->timer_cancel(transaction->timer);
}

void hca_transaction_offer(HcaTransaction *transaction, const uint8_t *mad)
{
    if (transaction->pending &&
        mad[HCA_MAD_CLASS] == transaction->request[HCA_MAD_CLASS] &&
        hca_get64(mad + HCA_MAD_TRANSACTION) == transaction->id &&
        !(hca_get16(mad + HCA_MAD_STATUS) & STATUS_BUSY)) {
        hca_transaction_cancel(transaction);
        transaction->ops->ended(transaction, mad);
    }
}

static bool wait_again(HcaLoader *loader, void *owner)
{
    HcaTransaction *transaction = owner;
    HcaMachine *machine = transaction->machine;

    if (transaction->pending) {
        machine->timer_set(transaction->timer, hca_now(machine) + TIMEOUT);
    }
    return true;
}

const HcaStateField hca_transaction_fields[] = {
    HCA_NUMBER("id", HcaTransaction, id),
    HCA_UP_TO("tries_left", HcaTransaction, tries_left, TRIES),
    HCA_NUMBER("pending", HcaTransaction, pending),
    HCA_ARRAY("request", HcaTransaction, request),
    HCA_POST_LOAD(wait_again),
    HCA_REBUILT(HcaTransaction, ops, machine, timer),
    { 0 },
};
