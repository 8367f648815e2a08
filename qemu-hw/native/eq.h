/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues. */
#ifndef HCA_NATIVE_EQ_H
#define HCA_NATIVE_EQ_H

#include "native/ring.h"

#include <hca/events.h>

#define HCA_MAX_EQS 128
#define HCA_LOG_MAX_EQES 20

typedef struct HcaEq {
    HcaNative *native;
    uint32_t number;
    uint32_t classes;
    uint16_t vector;
    uint32_t users; /* CQs */
    HcaRing ring;
    uint32_t producer;
    uint32_t consumer;
    bool armed;
    GQueue backlog;        /* events that found no room, oldest first */
    GHashTable *mergeable; /* those of them that merge, by type and object */
} HcaEq;

/* NULL if no EQ has the class. */
HcaEq *hca_eq_of_class(HcaNative *native, enum hca_event_class event_class);
/* NULL on failure. */
HcaEq *hca_command_eq(HcaCommand *command, __le32 number);
void hca_eqs_destroy_all(HcaNative *native);

/* To the EQ that has the type's class. Without one, the event is lost. */
void hca_raise_event(HcaNative *native, enum hca_event_type type,
                     uint32_t object, uint32_t data);
void hca_eq_raise_completion(HcaEq *eq, uint32_t cq);
/* Drops a completion event that still waits. */
void hca_eq_forget_completion(HcaEq *eq, uint32_t cq);

/* The two doorbells. */
void hca_eq_update(HcaNative *native, uint32_t value);
void hca_eq_arm(HcaNative *native, uint32_t value);

#endif
