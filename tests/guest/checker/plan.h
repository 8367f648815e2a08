/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The messages that one end sends in one round. Both ends derive them from the
 * seed, so each knows what must arrive without being told.
 */
#ifndef CHECKER_PLAN_H
#define CHECKER_PLAN_H

#include "options.h"

#define MAX_PICKS 40
/* Each pick may have a prelude, and may be the only one on its link. */
#define MAX_MESSAGES (3 * MAX_PICKS)
#define XRC_SRQS 2

typedef struct Message {
    const Operation *op;
    uint64_t key; /* of the payload's pattern, and of other operands */
    uint32_t length;
    unsigned link;
    unsigned srq;
    unsigned send_flags;
} Message;

typedef struct Plan {
    Message messages[MAX_MESSAGES];
    unsigned count;
} Plan;

/* The operands of an atomic message, and its target before and after. */
typedef struct Atomic {
    uint64_t compare_add;
    uint64_t swap;
    uint64_t before;
    uint64_t after;
} Atomic;

/* `sender` tells apart the ends and their threads. */
void plan_round(Plan *plan, const Options *options, uint32_t mtu,
                unsigned sender, uint32_t round);

Atomic message_atomic(const Message *message);
uint32_t message_immediate(const Message *message);

#endif
