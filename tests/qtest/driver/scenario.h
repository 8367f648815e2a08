/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Set-ups and outcomes that the tests of optional features share. */
#ifndef HCA_QTEST_SCENARIO_H
#define HCA_QTEST_SCENARIO_H

#include "work.h"

/* A path record's code for 2.5 Gb/s, at which SLOW_LENGTH takes over 3 ms. */
#define SLOW_RATE 2
#define SLOW_LENGTH (1 * MiB)

/* Creates two prepared QPs, and leaves them in RESET. */
Pair pair_of(Qp *a, Qp *b);
/* In RTS, both privileged, at the ends of a cable. */
Pair pair_privileged(void);
/* In RTS, both on one card. */
Pair pair_looped(Card *card, enum hca_qp_type type);
/* Gives both ends regions of SLOW_LENGTH bytes. */
void pair_enlarge(Pair *pair);

/* Each takes the failure of a's request, and connects the pair again. */
void pair_expect_failure(Pair *pair, uint8_t status);
void pair_expect_denied(Pair *pair);
void pair_expect_invalid(Pair *pair);

/* A write of `length` new bytes to `target` must land at `offset` of `region`.
 */
void assert_reaches(Pair *pair, struct hca_wqe_remote target, uint32_t length,
                    Region *region, size_t offset);
/* The same write must be denied. */
void assert_denied(Pair *pair, struct hca_wqe_remote target, uint32_t length);

/* A key with nothing but a PD, a type and, if it is fast, a capacity. */
uint8_t key_create_bare(Card *card, enum hca_key_type type, uint32_t capacity,
                        uint32_t *key);
uint32_t key_new_bare(Card *card, enum hca_key_type type, uint32_t capacity);
uint8_t key_destroy(Card *card, uint32_t key);
/* MODIFY_KEY on `handle`, with the context of a prepared region. */
uint8_t key_modify(uint32_t handle, Region *to);

/* RESIZE_CQ or RESIZE_SRQ. */
uint8_t ring_resize(Card *card, uint16_t opcode, uint32_t handle,
                    const Ring *ring, struct hca_resized_cq *output);
uint8_t cq_moderate(Cq *cq, uint16_t count, uint16_t period_us);

/* Advances the clock in steps that are short enough for paced traffic. */
void vm_run_for(Vm *vm, int64_t nanoseconds);

#endif
