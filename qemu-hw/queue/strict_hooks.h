/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How the queues call up into strict mode, which strict/ implements. The table
 * is HcaAdapter.strict, and that is NULL while the mode is off.
 */
#ifndef HCA_QUEUE_STRICT_HOOKS_H
#define HCA_QUEUE_STRICT_HOOKS_H

#include "queue/qp.h"

struct HcaStrictHooks {
    /* Returns whether the doorbell needs nothing else. */
    bool (*doorbell)(HcaQp *qp);
    /* If the next request may not start yet, this wakes the QP when it may. */
    bool (*may_fetch)(HcaQp *qp);
    /* The current request's scatter list has given these bytes. */
    void (*gathered)(HcaQp *qp, uint32_t offset, const uint8_t *data,
                     uint32_t length);
    /* The oldest request is about to end. */
    void (*retiring)(HcaQp *qp, HcaWorkStatus status);
    void (*took_receive)(HcaQp *qp);
    /* A request of the QP is about to change that list key. */
    void (*updating_key)(HcaQp *qp, uint32_t key);
    /* Returns whether it keeps a copy, for hca_qp_deliver() to get later. */
    bool (*hold_completion)(HcaObject *cq, const HcaCompletion *completion);
    /* Before an event that must follow them, or the end of what they name. */
    void (*release_completions)(HcaAdapter *adapter);
    /* The QP is about to be reset or destroyed. */
    void (*abandoning)(HcaQp *qp);
    /* The QP has left the states in which it works. */
    void (*stopped)(HcaQp *qp);
};

static inline const HcaStrictHooks *hca_qp_strict(const HcaQp *qp)
{
    return hca_qp_adapter(qp)->strict;
}

/* Calls a hook that takes the QP first and returns nothing, if there is one. */
#define HCA_TELL_STRICT(hook, qp, ...)                  \
    do {                                                \
        if (G_UNLIKELY(hca_qp_strict(qp))) {            \
            hca_qp_strict(qp)->hook(qp, ##__VA_ARGS__); \
        }                                               \
    } while (0)

#endif
