/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rings, EQs and CQs.
 *
 * Each kind of object has X_prepare(), which fills in the input of its command
 * for a test to change; X_create(), which returns the command's status; and
 * X_new(), which does both and must succeed.
 */
#ifndef HCA_QTEST_QUEUES_H
#define HCA_QTEST_QUEUES_H

#include "card.h"

/* Its pages lie in reverse order, so the device has to follow their list. */
typedef struct Ring {
    struct hca_ring shape;
    uint8_t *memory;
    uint32_t count; /* entries that the driver has posted or consumed */
} Ring;

Ring ring_new(Card *card, unsigned log_entries, unsigned log_stride);
void *ring_entry(const Ring *ring, uint32_t count);
void ring_list_pages(Card *card, const Ring *ring, __le64 *addresses);
/* The length of an input of `size` bytes that ends with this ring's pages. */
size_t ring_input_length(const struct hca_ring *shape, size_t size);
/* Such an input, which also begins with the ring's shape. */
void *ring_input_new(Card *card, const Ring *ring, size_t size);
struct hca_doorbell_record *record_new(Card *card, __le64 *address);

struct Eq {
    Card *card;
    struct hca_create_eq *input;
    Ring ring;
    uint32_t number;
};

Eq *eq_prepare(Card *card, unsigned log_entries, uint32_t classes,
               unsigned vector);
uint8_t eq_create(Eq *eq);
Eq *eq_new(Card *card, unsigned log_entries, uint32_t classes, unsigned vector);
/* Takes the next event, if there is one, and reports the consumer count. */
bool eq_poll(Eq *eq, struct hca_eqe *event);
void eq_arm(Eq *eq);

/* The next event must be this one. It returns the event's data. */
uint32_t eq_expect(Eq *eq, uint8_t type, uint32_t object);
void eq_expect_none(Eq *eq);
/* Takes whatever events there are. */
void eq_drain(Eq *eq);
/* For test_defer(), with an Eq. */
void assert_only_port_changes(void *opaque);

/* On the card's asynchronous EQ. */
#define expect_event(card, type, object) \
    eq_expect((card)->async, HCA_EVENT_##type, object)

typedef struct Cq {
    Card *card;
    struct hca_create_cq *input;
    Ring ring;
    struct hca_doorbell_record *record;
    uint32_t handle;
} Cq;

Cq *cq_prepare(Card *card, unsigned log_entries);
uint8_t cq_create(Cq *cq);
Cq *cq_new(Card *card, unsigned log_entries);
/* Takes the next completion, if there is one. */
bool cq_poll(Cq *cq, struct hca_cqe *cqe);
/* Waits until `count` completions are there, and takes none. */
void cq_await(Cq *cq, unsigned count);
struct hca_cqe cq_next(Cq *cq);
void cq_expect_none(Cq *cq);
void cq_arm(Cq *cq);
void cq_arm_solicited(Cq *cq);

#endif
