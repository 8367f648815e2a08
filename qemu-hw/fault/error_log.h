/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The latest errors, each with its cause in words. Whoever finds something
 * wrong calls hca_blame(), and the completion or event that follows takes the
 * cause from there.
 */
#ifndef HCA_FAULT_ERROR_LOG_H
#define HCA_FAULT_ERROR_LOG_H

#include "function/function.h"

#define HCA_MAX_ERRORS 1024
/* How far back a flush looks for the entry of its queue. */
#define HCA_FLUSH_MEMORY 64

typedef enum HcaErrorKind {
    HCA_ERROR_COMPLETION,
    HCA_ERROR_EVENT,
    HCA_ERROR_DROP, /* of an unreliable request, of which nobody hears */
} HcaErrorKind;

typedef struct HcaError {
    uint64_t id;
    int64_t time;
    HcaErrorKind kind;
    uint8_t function;
    uint32_t qpn;
    bool connected;
    uint32_t peer_qpn;
    uint32_t psn; /* the same at both ends of a refused request */
    uint32_t cookie;
    HcaWorkOpcode opcode;
    HcaWorkStatus status;
    HcaAsyncEvent event;
    uint64_t count;    /* the flushes of one queue share an entry */
    uint64_t after_id; /* of a flush: the error that led to it, or 0 */
    char *why;
} HcaError;

struct HcaErrors {
    GQueue latest; /* oldest first */
    uint64_t last_id;
    char *cause;
    GQueue refusals; /* see refusals.h */
};

HcaErrors *hca_errors_new(void);
void hca_errors_free(HcaErrors *errors);

void hca_blame(const HcaFunction *function, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
/* Drops a cause that has led to no error. */
void hca_errors_forget_cause(HcaAdapter *adapter);

/* Adds a copy, with the next id and the pending cause. */
void hca_errors_add(HcaAdapter *adapter, const HcaError *error);

#endif
